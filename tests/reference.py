"""The definitions in dense float64 NumPy, where NaN is an absent cell. Also data to try them on."""

import numpy as np
import scipy.sparse as sp


def similarity(X, metric="cosine", norms=None, shrinkage=0, min_overlap=None, weighting=None):
    has = 1.0 * ~np.isnan(X)
    x = np.nan_to_num(X.astype(float))
    rows, holders, sizes = len(x), has.sum(0), has.sum(1, keepdims=True)
    if weighting == "tfidf":
        x = x * (np.log((1 + rows) / (1 + holders)) + 1)
    if weighting == "bm25":
        length = x.sum(1, keepdims=True) / x.sum(1).mean()
        idf = np.log(1 + (rows - holders + 0.5) / (holders + 0.5))
        x = idf * x * 2.2 / (x + 1.2 * (0.25 + 0.75 * length))
    if metric == "pearson":
        x = has * (x - x.sum(1, keepdims=True) / np.maximum(sizes, 1))
    co_rated = norms == "co-rated" or (norms is None and metric == "pearson")
    shared = has @ has.T
    squares = x**2 @ has.T if co_rated else (x**2).sum(1, keepdims=True)
    with np.errstate(all="ignore"):
        result = x @ x.T / np.sqrt(squares * squares.T)
        if metric == "jaccard":
            result = shared / (sizes + sizes.T - shared)
        result *= shared / (shared + shrinkage)
    result[shared < (min_overlap or 1 + co_rated)] = np.nan
    np.fill_diagonal(result, np.nan)
    return result


def assert_top(found, expected, k, tolerance):
    """Each row of `found` holds the k highest of that row of `expected`, up to near ties."""
    kept = ~np.isnan(found)
    np.testing.assert_array_equal(kept.sum(1), np.minimum((~np.isnan(expected)).sum(1), k))
    np.testing.assert_allclose(found[kept], expected[kept], rtol=tolerance, atol=tolerance)
    worst_kept = np.where(kept, expected, np.inf).min(1)
    best_left = np.where(kept | np.isnan(expected), -np.inf, expected).max(1)
    assert np.all(best_left <= worst_kept + tolerance * np.maximum(1, np.abs(worst_kept)))


def sparse(X):
    rows, columns = np.nonzero(~np.isnan(X))
    return sp.csr_array((X[rows, columns], (rows, columns)), X.shape)


def dense(matrix):
    cells = matrix.tocoo()
    X = np.full(matrix.shape, np.nan)
    X[cells.row, cells.col] = cells.data
    return X


VALUES = {
    "ones": lambda rng, size: np.ones(size),
    "stars": lambda rng, size: rng.integers(1, 6, size),
    "half stars": lambda rng, size: rng.integers(1, 11, size) / 2,
    "0 to 15": lambda rng, size: rng.integers(0, 16, size),
    "positive": lambda rng, size: rng.lognormal(0, 1, size),
    "signed": lambda rng, size: rng.normal(0, 3, size),
}


def skewed(rows, columns, values="stars", dtype=float, seed=0):
    """Rows from nearly full to empty, so that some go into dense panels and some stay sparse."""
    rng = np.random.default_rng(seed)
    density = rng.permutation(np.minimum(0.9, (np.arange(1, rows + 1) / (0.1 * rows)) ** -2.5))
    X = VALUES[values](rng, (rows, columns)).astype(dtype)
    X[rng.random(X.shape) > density[:, None]] = np.nan
    return X
