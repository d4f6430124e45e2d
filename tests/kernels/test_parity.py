"""Each kernel, on each back end and instruction set, against float64 NumPy."""

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from reference import assert_top, dense, skewed, sparse

import nearkin as nk
from nearkin._kernels import kernels
from nearkin._kernels.protocol import Job, Rows, SimilarityRule

pytestmark = pytest.mark.usefixtures("target")

TOLERANCE = {np.float32: 2e-5, np.float64: 1e-12}
each_dtype = pytest.mark.parametrize("dtype", TOLERANCE)
OPTIONS = [
    {},
    {"shrinkage": 7},
    {"min_overlap": 3},
    {"norms": "co-rated"},
    {"metric": "pearson", "shrinkage": 2.5},
    {"metric": "pearson", "norms": "all"},
    {"metric": "jaccard", "shrinkage": 1, "min_overlap": 2},
    {"weighting": "tfidf"},
    {"weighting": "bm25"},
]


def rows_of(X):
    return Rows.of(sparse(X))


@each_dtype
@pytest.mark.parametrize("values", reference.VALUES)
def test_similarity(values, dtype):
    X = skewed(531, 610, values, dtype)
    for options in OPTIONS:
        if values == "signed" and options.get("weighting") == "bm25":
            continue
        expected = reference.similarity(X, **options)
        for k in (7, None):
            found = nk.pairwise_similarity(sparse(X), k=k, **options)
            assert found.dtype == dtype
            assert found.has_canonical_format
            assert_top(dense(found), expected, k or len(X), TOLERANCE[dtype])


@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=70),
        elements=st.sampled_from([np.nan, 0, 1, 2, 5, -1]),
        fill=st.sampled_from([np.nan, 1, 4]),
    ),
    st.sampled_from(OPTIONS[:-1]),
    st.integers(1, 80),
)
def test_similarity_of_odd_matrices(X, options, k):
    found = nk.pairwise_similarity(sparse(X), k=k, **options)
    assert_top(dense(found), reference.similarity(X, **options), k, 1e-12)


@pytest.mark.parametrize("level", [1, 5, 11, 15])
def test_long_rows_of_the_highest_rating_overflow_no_sum(level):
    X = np.full((70, 3000), float(level))
    X[np.arange(70), np.arange(70)] = 1
    found = nk.pairwise_similarity(X, shrinkage=100)
    assert_top(dense(found), reference.similarity(X, shrinkage=100), 70, 1e-12)


@each_dtype
@pytest.mark.parametrize("length", [2**21 // 15**2, 2**21 // 15**2 + 1, 20_000])
def test_long_rows_of_a_wide_matrix_overflow_no_sum(length, dtype):
    X = np.full((3, 20 * length), np.nan, dtype)  # so wide that no panel pays
    X[:2, :length] = X[2, length // 3 : length // 3 + length] = 7.5
    X[1, 0] = 0.5
    found = nk.pairwise_similarity(sparse(X), shrinkage=100)
    assert_top(dense(found), reference.similarity(X, shrinkage=100), 3, TOLERANCE[dtype])


@each_dtype
@pytest.mark.parametrize("values", ["ones", "stars", "signed"])
@pytest.mark.parametrize("options", [{}, {"shrinkage": 3}, {"norms": "co-rated"}], ids=str)
def test_equal_rows_tie_and_the_lower_index_wins(options, values, dtype):
    X = skewed(130, 300, values, dtype)
    X = np.tile(X, (9, 1))
    full = dense(nk.pairwise_similarity(X, **options))
    np.testing.assert_array_equal(full, full.T)
    np.testing.assert_array_equal(full[:130, 130:260], full[:130, -130:])
    for k in (1, 5, 40):
        expected = np.full_like(full, np.nan)
        best = np.argsort(-full, axis=1, kind="stable")[:, :k]
        np.put_along_axis(expected, best, np.take_along_axis(full, best, 1), 1)
        np.testing.assert_array_equal(dense(nk.pairwise_similarity(X, k=k, **options)), expected)


@pytest.mark.parametrize("values", ["stars", "signed"])
def test_threads_change_no_bit(values):
    X = sparse(skewed(3000, 700, values, np.float32))
    one, *others = (nk.pairwise_similarity(X, k=9, shrinkage=1, n_jobs=n) for n in (1, 2, 7))
    for other in others:
        np.testing.assert_array_equal(other.indices, one.indices)
        np.testing.assert_array_equal(other.data, one.data)


@each_dtype
@pytest.mark.parametrize("options", [{}, {"norms": "co-rated"}, {"metric": "jaccard"}], ids=str)
def test_similarity_to_other_rows(options, dtype):
    jaccard = "metric" in options
    X = skewed(1500, 90, "ones" if jaccard else "signed", dtype)
    queries, known = X[:60], X[60:]
    rule = SimilarityRule(11, jaccard, "norms" in options, 4.0, 2)
    squares = np.nansum(known**2, axis=1)
    selves = np.arange(-1, 59, dtype=np.int32)
    found = kernels().top_similarities_to(
        rows_of(queries), selves, rows_of(known.T), squares, rule, Job(2)
    )
    expected = reference.similarity(X, shrinkage=4, min_overlap=2, **options)[:60, 60:]
    expected[np.arange(1, 60), np.arange(59)] = np.nan
    assert_top(dense(found.to_csr()), expected, 11, TOLERANCE[dtype])


@each_dtype
def test_transpose(dtype):
    X = skewed(2000, 700, "0 to 15", dtype)
    found = kernels().transpose(rows_of(X), Job(3)).to_csr()
    assert found.has_canonical_format
    np.testing.assert_array_equal(dense(found), X.T)


@each_dtype
@pytest.mark.parametrize("n", [1, 10, 700])
@pytest.mark.parametrize("filtered", [False, True])
def test_ranking(n, filtered, dtype):
    # Small whole numbers times powers of two sum exactly, so ties are real and must be kept to.
    rng = np.random.default_rng(1)
    items = 6001
    lists = (skewed(60, items) - 2) * 2.0 ** rng.integers(-9, 1, items)
    weights = skewed(150, 60, seed=1) - 2
    weights[:60][np.diag_indices(60)] = 1
    seen = np.where(rng.random((150, items)) < 0.05, 1, np.nan)
    allowed = rng.random(items) < 0.1 if filtered else np.ones(items, bool)
    fallback = rng.permutation(np.flatnonzero(allowed)).astype(np.int32)
    users = np.append(rng.permutation(150), -1).astype(np.int32)

    ranker = kernels().ranker(rows_of(lists.T.astype(dtype)), Job(2))
    query = (
        rows_of(weights.astype(dtype)),
        rows_of(seen.astype(dtype)),
        fallback,
        allowed if filtered else None,
        n,
    )
    found, scores = ranker.rank(*query, users, Job(2))

    for answer, user in enumerate(users):
        evidence = np.nan_to_num(weights[user]) @ np.nan_to_num(lists) * (user >= 0)
        free = allowed & (np.isnan(seen[user]) | (user < 0))
        order = np.argsort(-evidence, kind="stable")
        expected = np.append(
            order[(free & (evidence > 0))[order]], fallback[(free & (evidence <= 0))[fallback]]
        )[:n]
        assert found[answer].tolist() == expected.tolist() + [-1] * (n - len(expected))
        assert (
            scores[answer, : len(expected)].tolist() == np.maximum(evidence[expected], 0).tolist()
        )
        assert ranker.rank_one(*query, int(user))[0].tolist() == expected.tolist()


@each_dtype
@pytest.mark.parametrize("limit", [2, 1000])
def test_neighbour_sums(limit, dtype):
    rng = np.random.default_rng(2)
    similarity, ratings = (
        skewed(40, 200, dtype=dtype) - 2,
        skewed(50, 200, "0 to 15", dtype, seed=1),
    )
    offsets = rng.normal(size=200)
    targets, others = rng.integers(-1, [[40], [50]], (2, 5000)).astype(np.int32)
    found = kernels().neighbour_sums(
        rows_of(similarity), rows_of(ratings), offsets, targets, others, limit, Job(2)
    )

    usable = (similarity[targets] > 0) & ~np.isnan(ratings[others])
    weights = np.where(usable & ((targets >= 0) & (others >= 0))[:, None], similarity[targets], 0)
    np.put_along_axis(weights, np.argsort(-weights, axis=1, kind="stable")[:, limit:], 0, axis=1)
    expected = (weights * np.nan_to_num(ratings[others] - offsets)).sum(1), weights.sum(1)
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-11)


@each_dtype
@pytest.mark.parametrize("values", ["stars", "signed"])
@pytest.mark.parametrize("options", [{}, {"shrinkage": 9}, {"metric": "pearson"}], ids=str)
def test_panels_too_wide_for_the_cache(options, values, dtype):
    X = skewed(90, 120_000, values, dtype)
    found = nk.pairwise_similarity(sparse(X), k=30, **options)
    assert_top(dense(found), reference.similarity(X, **options), 30, 10 * TOLERANCE[dtype])
