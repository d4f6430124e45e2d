"""Top-k similarity beside similaripy, sparse_dot_topn and implicit."""

import functools
from dataclasses import dataclass, field

import numpy as np
import pytest
import scipy.sparse as sp
import similaripy
import workloads
from implicit.nearest_neighbours import all_pairs_knn
from sparse_dot_topn import sp_matmul_topn

import nearkin as nk

THREADS = nk.info().threads
# Shapes that no cost in the kernels was tuned on.
BOOKS = workloads.Shape(200_000, 90_000, 2, 14, 1.4, 30, 1.0)
SMALL = workloads.Shape(900, 1_700, 10, 40, 1.1, 60, 1.3)


@dataclass(frozen=True, eq=False)
class Case:
    shape: str | workloads.Shape
    values: str = "stars"
    users: int | None = None  # compare this many users, instead of the items
    k: int = 100
    options: dict = field(default_factory=dict)  # ours only: the peers compute the plain cosine
    rounds: int = 2


CASES = {
    "item cosine, movies-20m": Case("movies-20m"),
    "item cosine, movies-20m, real values": Case("movies-20m", "real"),
    "item Pearson, movies-20m": Case("movies-20m", options={"metric": "pearson"}),
    "item cosine, movies-1m": Case("movies-1m", rounds=5),
    "item cosine, shop-10m": Case("shop-10m"),
    "user cosine, movies-20m, 30,000 users": Case("movies-20m", users=30_000, k=50),
    "item cosine, books-7m, play counts": Case(BOOKS, "counts"),
    "item cosine, small-56k": Case(SMALL, k=20, rounds=20),
}


@functools.lru_cache(maxsize=1)
def rows_to_compare(case):
    ratings = workloads.ratings(case.shape)
    rng = np.random.default_rng(0)
    if case.values == "real":
        ratings.data += rng.uniform(-0.5, 0.5, ratings.nnz).astype(np.float32)
    if case.values == "counts":
        ratings.data[:] = np.ceil(rng.lognormal(1, 1.5, ratings.nnz))
    return ratings[: case.users] if case.users else ratings.T.tocsr()


def unit_rows(X):
    norms = np.sqrt((X * X).sum(axis=1))
    return sp.csr_matrix(
        (X.data / np.repeat(norms, np.diff(X.indptr)), X.indices, X.indptr), X.shape
    )


def by_similaripy(X, k):
    return similaripy.cosine(X, k=k, verbose=False, format_output="csr", num_threads=THREADS)


def by_sparse_dot_topn(X, k):
    unit = unit_rows(X)
    return sp_matmul_topn(unit, unit.T, top_n=k, n_threads=THREADS)


def by_implicit(X, k):
    users = unit_rows(X).T.tocsr().astype(np.float64)
    return all_pairs_knn(users, k, show_progress=False, num_threads=THREADS).tocsr()


PEERS = {
    "similaripy": by_similaripy,
    "sparse_dot_topn": by_sparse_dot_topn,
    "implicit": by_implicit,
}


def exact_row(X, row, metric):
    """One row's similarities in float64 SciPy, with NaN where there is none."""
    ones = sp.csr_array((np.ones(X.nnz), X.indices, X.indptr), X.shape)
    own, has = X[[row]].toarray()[0], ones[[row]].toarray()[0]
    if metric == "pearson":
        norms = (ones @ own**2) * ((X * X) @ has)
    else:
        norms = (own @ own) * (X * X).sum(axis=1)
    defined = (ones @ has >= 1 + (metric == "pearson")) & (norms > 0)
    defined[row] = False
    return np.divide(X @ own, np.sqrt(norms), out=np.full(len(norms), np.nan), where=defined)


@functools.lru_cache(maxsize=2)
def exact_sample(case, metric):
    X = rows_to_compare(case).astype(np.float64)
    lengths = np.diff(X.indptr)
    if metric == "pearson":
        X.data -= np.repeat(X.sum(axis=1) / np.maximum(lengths, 1), lengths)
    by_length = np.argsort(-lengths)
    return {
        row: exact_row(X, row, metric)
        for row in by_length[np.geomspace(1, len(lengths) / 2, 8).astype(int)]
    }


def check(found, case, metric):
    for row, exact in exact_sample(case, metric).items():
        entries = slice(*found.indptr[row : row + 2])
        others = found.indices[entries] != row  # the peers spend one of their k on the diagonal
        indices, scores = found.indices[entries][others], found.data[entries][others]
        np.testing.assert_allclose(scores, exact[indices], atol=2e-4)
        best = -np.sort(-exact[~np.isnan(exact)])[: case.k - 1]
        np.testing.assert_allclose(-np.sort(-scores)[: case.k - 1], best, atol=2e-4)


def megabytes(matrix):
    return (matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes) / 1e6


@pytest.mark.parametrize("contender", ["nearkin", *PEERS])
@pytest.mark.parametrize("job", CASES)
def test_similarity(race, job, contender):
    case = CASES[job]
    X = rows_to_compare(case)
    if contender == "nearkin":
        run = functools.partial(nk.pairwise_similarity, X, k=case.k, **case.options)
        metric = case.options.get("metric", "cosine")
    else:
        run, metric = functools.partial(PEERS[contender], X, case.k), "cosine"
    found, _ = race(job, contender, run, rounds=case.rounds)
    check(found, case, metric)


@pytest.mark.parametrize("contender", ["nearkin", "similaripy"])
@pytest.mark.parametrize("shape", ["movies-20m", "shop-10m"])
def test_fit(race, shape, contender):
    """From a users x items matrix, with our default shrinkage; the peer is spared the counts."""
    ratings = workloads.ratings(shape)
    job = f"ItemKNN(k=100).fit, {shape}"
    if contender == "similaripy":
        found, _ = race(job, contender, lambda: by_similaripy(ratings.T, 100), rounds=2)
    else:
        found, peak = race(
            job, contender, lambda: nk.ItemKNN(k=100).fit(ratings).similarity_, rounds=2
        )
        assert not peak > 3 * megabytes(ratings) + megabytes(found) + 200
    assert found.shape == (ratings.shape[1],) * 2
