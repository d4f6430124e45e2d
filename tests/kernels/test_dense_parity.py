"""Each dense kernel and method, on each back end and instruction set, against float64 NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearkin as nk
from nearkin._kernels import kernels
from nearkin._kernels.protocol import Job

pytestmark = pytest.mark.usefixtures("target")
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
METHODS = ["kd_tree", "screened", "plain"]


def distances(X, Y, p=2, weights=1):
    differences = np.abs(X[:, None].astype(float) - Y)
    if p == np.inf:
        return (differences * (np.asarray(weights) > 0)).max(2)
    return (weights * differences**p).sum(2) ** (1 / p)


def one_outlier(rng, shape):
    X = rng.normal(size=shape)
    X[rng.integers(len(X), size=2)] *= 1e30
    return X


# Each is meant to break a bound: by coarse codes, by rounding, by ties, or by range.
SHAPES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "far clusters": lambda rng, shape: (
        rng.normal(size=shape) + 1e6 * rng.integers(-1, 2, (shape[0], 1))
    ),
    "far from the origin": lambda rng, shape: 1e7 + rng.integers(0, 9, shape),
    "outlier": one_outlier,
    "mixed scales": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-6, 7, shape[1])
    ),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "duplicates": lambda rng, shape: rng.normal(size=shape)[rng.integers(7, size=shape[0])],
    "corners": lambda rng, shape: rng.integers(0, 2, shape),
    "between codes": lambda rng, shape: (
        rng.integers(0, 511, shape) / 2 + rng.normal(0, 1e-4, shape)
    ),
    "near ties": lambda rng, shape: (
        (X := rng.normal(size=shape))
        / np.linalg.norm(X, axis=1, keepdims=True)
        * (np.arange(shape[0]) >= 9)[:, None]
    ),
    "on a line": lambda rng, shape: np.sort(rng.random((shape[0], 1)), axis=0) * np.ones(shape[1]),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-25,
    "constant": lambda rng, shape: np.full(shape, 3.7),
}


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32 - 1),
    dtype=st.sampled_from([np.float32, np.float64]),
    rows=st.sampled_from([70, 333, 2500]),
    columns=st.sampled_from([1, 3, 8, 13, 37, 70]),
    queries=st.sampled_from([1, 19, 55]),
    k=st.sampled_from([1, 4, 14]),
    p=st.sampled_from([2, 2, 2, 1, 1.5, 3, np.inf]),
    weighted=st.booleans(),
)
def test_every_method_is_exact(shape, seed, dtype, rows, columns, queries, k, p, weighted):
    rng = np.random.default_rng(seed)
    X = SHAPES[shape](rng, (queries + rows, columns)).astype(dtype)
    Q, X = X[:queries], X[queries:]
    weights = 10.0 ** rng.uniform(-3, 3, columns) if weighted else np.ones(columns)
    expected = distances(Q, X, p, weights)
    models = (
        nk.NearestNeighbors(k, algorithm=method, p=p, feature_weights=weights) for method in METHODS
    )
    (found, indices), *others = (model.fit(X).kneighbors(Q) for model in models)

    np.testing.assert_allclose(found, np.sort(expected)[:, :k], rtol=1e-13)
    np.testing.assert_allclose(found, np.take_along_axis(expected, indices, 1), rtol=1e-13)
    assert np.all((np.diff(found) > 0) | (np.diff(indices) > 0))
    for other in others:
        np.testing.assert_array_equal(other, (found, indices))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("p", [1, 2])
def test_ties_go_to_the_lower_index_and_a_row_is_not_its_own_neighbour(method, p):
    X = np.random.default_rng(0).integers(0, 3, (1500, 5)).astype(np.float32)
    expected = distances(X, X, p)
    np.fill_diagonal(expected, np.inf)
    for n_jobs in (1, 3):
        found = nk.NearestNeighbors(12, algorithm=method, p=p, n_jobs=n_jobs).fit(X).kneighbors()[1]
        np.testing.assert_array_equal(found, np.argsort(expected, kind="stable")[:, :12])


def test_the_widest_screen_overflows_no_total():
    X = np.random.default_rng(0).integers(0, 2, (300, 1)) * np.ones(8192)
    X[np.arange(300), np.arange(300)] = np.linspace(0.1, 0.8, 300)
    found = nk.NearestNeighbors(200, algorithm="screened").fit(X).kneighbors(X[:2])[0]
    np.testing.assert_allclose(found, np.sort(distances(X[:2], X))[:, :200], rtol=1e-13)


@each_dtype
@pytest.mark.parametrize("p", [1, 2, 2.5, np.inf])
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1100, 3), (401, 50)])
def test_pairwise_distances(rows, columns, p, dtype):
    rng = np.random.default_rng(0)
    X, Y = (1000 + rng.normal(size=(count, columns)).astype(dtype) for count in (rows, 77))
    for others, weights in ((Y, rng.random(columns)), (None, np.ones(columns))):
        found = nk.pairwise_distances(X, others, "minkowski", p=p, feature_weights=weights)
        assert found.dtype == dtype
        expected = distances(X, X if others is None else Y, p, weights)
        np.testing.assert_allclose(found, expected, rtol=20 * np.finfo(dtype).eps)


@each_dtype
def test_wide_rows_in_far_clusters_keep_their_small_distances(dtype):
    rng = np.random.default_rng(0)
    X = (1000 * rng.normal(size=(4, 67))[rng.integers(4, size=290)]).astype(dtype)
    X[10:] += rng.normal(size=(280, 67)).astype(dtype)
    square, part = nk.pairwise_distances(X), nk.pairwise_distances(X[:270], X[250:])
    expected = distances(X, X, 2, np.ones(67))
    np.testing.assert_array_equal(square, square.T)
    np.testing.assert_allclose(square, expected, rtol=20 * np.finfo(dtype).eps)
    np.testing.assert_allclose(part, expected[:270, 250:], rtol=20 * np.finfo(dtype).eps)
    nearest = nk.NearestNeighbors(3, algorithm="screened").fit(X).kneighbors(X)[0]
    np.testing.assert_allclose(nearest, np.sort(expected)[:, :3], rtol=1e-14)


@each_dtype
@pytest.mark.parametrize("count", [1, 7, 83])
def test_assigning_rows_to_centres(count, dtype):
    rng = np.random.default_rng(0)
    X, weights = rng.integers(0, 4, (5003, 11)).astype(dtype), rng.integers(0, 5, 5003) / 4
    labels, squares, totals = kernels().assign_to_centres(X, weights, X[:count], Job(3))
    expected = ((X[:, None] - X[:count]) ** 2).sum(2)
    np.testing.assert_array_equal(labels, expected.argmin(1))
    np.testing.assert_array_equal(squares, expected.min(1))
    np.testing.assert_array_equal(
        totals, (np.eye(count)[labels].T * weights) @ np.c_[X, np.ones(5003)]
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_huge_weight_saves_tiny_differences_from_underflow(method):
    X = np.array([[0.0], [3e-161]]) * np.ones(36)
    model = nk.NearestNeighbors(1, algorithm=method, feature_weights=np.full(36, 1e190))
    np.testing.assert_allclose(model.fit(X).kneighbors()[0], 18e-66, rtol=1e-13)
