"""Rows that begin past entry 2^31. The entries before them are never touched, so take no memory."""

import mmap

import numpy as np
import pytest

from nearkin._kernels import kernels
from nearkin._kernels.protocol import Job, Rows, SimilarityRule

FAR = 2**31 + 5
NEAR = Rows(np.array([0, 0, 2, 3]), np.int32([1, 2, 2]), np.float32([3, 4, 12]), 3)


def far_back(array):
    memory = mmap.mmap(-1, 4 * (FAR + len(array)), mmap.MAP_PRIVATE)
    whole = np.frombuffer(memory, array.dtype)
    whole[FAR:] = array
    return whole


@pytest.fixture
def far():
    return Rows(
        np.append(0, FAR + NEAR.starts[1:]), far_back(NEAR.indices), far_back(NEAR.values), 3
    )


def test_searching(backend, far):
    query = Rows(np.array([0, 2]), np.int32([1, 2]), np.float32([4, 3]), 3)
    rule, squares = SimilarityRule(3, False, False, 0.0, 1), np.float32([0, 9, 160])
    found = kernels().top_similarities_to(query, np.int32([-1]), far, squares, rule, Job(1))
    np.testing.assert_allclose(found.values, [0.8, 52 / 5 / 160**0.5], 1e-6)


def test_ranking_and_predicting(backend, far):
    ranker, none = kernels().ranker(NEAR, Job(1)), np.int32([])
    seen = Rows(np.zeros(4, np.int64), none, np.float32([]), 3)
    items, scores = ranker.rank(far, seen, none, None, 2, np.int32([1]), Job(1))
    assert (items.tolist(), scores.tolist()) == ([[2, 1]], [[48, 25]])
    sums = kernels().neighbour_sums(far, far, np.zeros(4), np.int32([1]), np.int32([2]), 9, Job(1))
    assert np.ravel(sums).tolist() == [48, 4]


@pytest.mark.parametrize("backend", ["native"], indirect=True)
def test_editing(backend, far):
    gathered = kernels().gather_rows(far, None, NEAR, np.int32([2, -1, 4]), Job(1))
    assert gathered.to_csr().toarray().tolist() == [[0, 0, 12], [0, 0, 0], [0, 3, 4]]
    assert far.find(np.array([1, 2]), np.array([2, 1])).tolist() == [FAR + 1, -1]
