import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse as sp
from reference import dense, skewed, sparse

import nearkin as nk

pytestmark = pytest.mark.usefixtures("backend")
_ = np.nan
TEXTBOOK = np.array([[4, 3, 4, 1, 4, 4, _, _], [3, 4, 5, _, _, _, 2, 3]])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"metric": "pearson"}, 0.341882),
        ({"norms": "co-rated"}, 0.971797),
        ({}, 44 / (74 * 63) ** 0.5),
        ({"metric": "jaccard"}, 3 / 8),
        ({"metric": "pearson", "shrinkage": 9}, 0.341882 / 4),
    ],
)
def test_textbook_pair(options, expected):
    found = dense(nk.pairwise_similarity(TEXTBOOK, **options))
    np.testing.assert_allclose(found, [[_, expected], [expected, _]], atol=1e-6)


def test_a_rating_of_zero_counts_in_the_mean_and_the_overlap():
    X = sparse(np.array([[0, 2, 4], [1, 3, _]]))
    # Less their means, 2 and 2, the shared entries are (-2, 0) and (-1, 1).
    assert nk.pairwise_similarity(X, "pearson")[0, 1] == pytest.approx(0.5**0.5)
    assert nk.pairwise_similarity(X, "jaccard")[0, 1] == pytest.approx(2 / 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "row",
    [
        [3, 3, 3, _, _],
        [0.1, 0.1, 0.1, _, _],
        [5, _, _, 1, _],
        [0.2, 0.2, _, 0.1, 0.3],
        [4.2, 4.2, _, 4.1, 4.3],
    ],
)
def test_no_pearson_without_variation_on_two_shared_entries(row, dtype):
    assert nk.pairwise_similarity(np.array([row, [1, 2, 5, _, _]], dtype), "pearson").nnz == 0


def _shuffled_rows(matrix):
    order = np.lexsort((np.random.default_rng(0).random(matrix.nnz), matrix.tocoo().row))
    return sp.csr_array((matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape)


def _wide_indices(matrix):
    parts = matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return sp.csr_array(parts, matrix.shape)


def _strided(matrix):
    matrix = matrix.copy()
    matrix.data = np.repeat(matrix.data, 2)[::2]
    return matrix


FORMS = {
    "csc": lambda m: m.tocsc(),
    "coo": lambda m: m.tocoo(),
    "lil": lambda m: m.tolil(),
    "csr_matrix": sp.csr_matrix,
    "64-bit indices": _wide_indices,
    "unsorted": _shuffled_rows,
    "strided": _strided,
    "int8": lambda m: m.astype(np.int8),
    "float32": lambda m: m.astype(np.float32),
    "dense": dense,
    "fortran": lambda m: np.asfortranarray(dense(m)),
    "masked": lambda m: np.ma.masked_equal(m.toarray(), 0),
    "frame": lambda m: pd.DataFrame(dense(m)).astype("Float64"),
    "Ratings": nk.Ratings,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_one_result(form):
    X = sparse(skewed(200, 60))
    expected, found = nk.pairwise_similarity(X, k=5), nk.pairwise_similarity(FORMS[form](X), k=5)
    np.testing.assert_array_equal(found.indices, expected.indices)
    np.testing.assert_allclose(found.data, expected.data, rtol=1e-6 if form == "float32" else 0)


def test_booleans_are_ones():
    X = skewed(50, 40, "ones")
    for booleans in (sparse(X).astype(bool), X == 1):
        np.testing.assert_allclose(dense(nk.pairwise_similarity(booleans)), reference.similarity(X))


def test_of_a_repeated_cell_the_last_stands_and_the_input_is_untouched():
    X = sp.csr_array(([9.0, 4, 3, 3, 4], [0, 1, 0, 0, 1], [0, 3, 5]), (2, 2))
    for form in (X, sp.coo_array((X.data, ([0, 0, 0, 1, 1], X.indices)))):
        assert nk.pairwise_similarity(form)[0, 1] == 1
    assert (X.data.tolist(), X.indices.tolist()) == ([9, 4, 3, 3, 4], [0, 1, 0, 0, 1])


def test_values_one_ulp_apart_still_differ():
    assert nk.pairwise_similarity([[1, 1 + 2**-52], [3, 4]], "pearson")[0, 1] == 1


def test_jaccard_of_a_dense_matrix_of_zeros_and_ones_is_refused():
    with pytest.raises(ValueError, match="csr_array"):
        nk.pairwise_similarity([[1, 0], [0, 1]], "jaccard")


def test_float64_keeps_its_precision():
    X = 1e9 + np.array([[1, 2, 4], [1, 3, 2]]) / 1024
    assert nk.pairwise_similarity(X, "pearson")[0, 1] == pytest.approx((3 / 28) ** 0.5, rel=1e-12)


@pytest.mark.parametrize("options", [{}, {"metric": "pearson"}, {"weighting": "tfidf"}], ids=str)
@pytest.mark.parametrize(("dtype", "exponent"), [(np.float32, 120), (np.float64, 1000)])
def test_scale_changes_nothing(dtype, exponent, options):
    X = skewed(40, 30, dtype=dtype)
    scaled = np.ldexp(X, np.linspace(-exponent, exponent, 40).astype(int)[:, None])
    found = nk.pairwise_similarity(scaled, **options)
    assert found.dtype == dtype
    np.testing.assert_allclose(dense(found), reference.similarity(X, **options), atol=1e-6)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (1, 4), (5, 5)])
@pytest.mark.parametrize("options", [{}, {"metric": "pearson"}, {"weighting": "bm25"}], ids=str)
def test_no_entries_give_no_similarities(shape, options):
    found = nk.pairwise_similarity(sp.csr_array(shape), **options)
    assert (found.shape, found.nnz) == ((shape[0], shape[0]), 0)


def test_width_costs_nothing():
    X = sp.csr_array(([3.0, 4, 1], [5, 2**31 - 3, 5], [0, 2, 3]), (2, 2**31 - 2))
    assert nk.pairwise_similarity(X)[0, 1] == pytest.approx(0.6)


def test_many_rows_that_rarely_meet_need_no_k():
    rows = np.arange(2_000_000)
    found = nk.pairwise_similarity(sp.csr_array((np.ones(len(rows)), (rows, rows // 2))))
    np.testing.assert_array_equal(found.indices, rows ^ 1)


def test_a_result_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match=r"48,000\.0 GB.*smaller k"):
        nk.pairwise_similarity(sp.csr_array(np.ones((2_000_000, 1))))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "euclid"}, "metric must be one of 'cosine'"),
        ({"k": 0}, "k must be at least 1"),
        ({"k": 2.5}, "k must be a whole number"),
        ({"shrinkage": -1}, "shrinkage must be at least 0"),
        ({"shrinkage": np.nan}, "shrinkage must be finite"),
        ({"min_overlap": 0}, "min_overlap"),
        ({"norms": "some"}, "norms must be"),
        ({"metric": "jaccard", "norms": "co-rated"}, "Jaccard has no norms"),
        ({"metric": "pearson", "weighting": "bm25"}, "weighting is for"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.pairwise_similarity(TEXTBOOK, **options)


def _broken(form, part, place, value):
    matrix = sparse(TEXTBOOK).asformat(form)
    getattr(matrix, part)[place] = value
    return matrix


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (_broken("csr", "indices", 2, 8), "index lies outside"),
        (_broken("csc", "indices", 2, -1), "index lies outside"),
        (_broken("coo", "row", 2, 2), "index lies outside"),
        (_broken("csr", "indptr", 1, 99), "indptr"),
        (_broken("csr", "data", 7, np.nan), "nan at row 1, column 1"),
        ([[1, np.inf]], "inf at row 0, column 1"),
        ([1, 2], "two dimensions"),
        ([["a"]], "real numbers"),
        ([[1, 2], [3]], "table of numbers"),
        (np.ones((2, 2), complex), "real numbers"),
    ],
)
def test_bad_matrices_are_named(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.pairwise_similarity(X)


def test_the_refusal_counts_only_pairs_that_can_reach_min_overlap(backend, monkeypatch):
    monkeypatch.setattr("nearkin._base.checks.physical_memory", lambda: 100_000)
    rows = np.arange(300)
    X = np.full((300, 151), np.nan)
    X[:, 150] = X[rows, rows // 2] = 1  # all share one column, and twins another
    np.testing.assert_array_equal(nk.pairwise_similarity(X, min_overlap=2).indices, rows ^ 1)
    for table, overlap in ((X, 1), (np.ones((300, 2)), 2)):
        with pytest.raises(ValueError, match="smaller k"):
            nk.pairwise_similarity(table, min_overlap=overlap)


@pytest.mark.parametrize("overlap", [1, 6])
def test_the_refusal_follows_the_true_size(backend, monkeypatch, overlap):
    if overlap == 1:  # groups of ten rows, which share thirty columns
        held = np.kron(np.eye(60), np.ones((10, 30)))
    else:
        held = 1.0 * (np.random.default_rng(0).random((600, 60)) < 0.2)
    shared, lengths = held @ held.T * (1 - np.eye(600)), held.sum(axis=1)
    cosines = shared * (shared >= overlap) / np.sqrt(np.outer(lengths, lengths))
    X, pairs = sp.csr_array(held), np.count_nonzero(cosines)
    monkeypatch.setattr("nearkin._base.checks.physical_memory", lambda: 12 * pairs * 1.3)
    np.testing.assert_allclose(nk.pairwise_similarity(X, min_overlap=overlap).toarray(), cosines)
    monkeypatch.setattr("nearkin._base.checks.physical_memory", lambda: 12 * pairs / 1.3)
    with pytest.raises(ValueError, match="smaller k"):
        nk.pairwise_similarity(X, min_overlap=overlap)


@pytest.mark.parametrize("metric", ["cosine", "pearson", "jaccard"])
def test_a_result_made_in_blocks_equals_the_definition(backend, monkeypatch, metric):
    X = np.random.default_rng(0).normal(size=(120, 40))
    X[np.kron(np.eye(10), np.ones((12, 4))) == 0] = np.nan
    monkeypatch.setattr("nearkin._base.checks.physical_memory", lambda: 20_000)
    found = nk.pairwise_similarity(X, metric, shrinkage=3)
    np.testing.assert_allclose(dense(found), reference.similarity(X, metric=metric, shrinkage=3))
