"""The sums over rows and the margin kernels, on every target, against float64 NumPy."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from nearkin._kernels import kernels
from nearkin._kernels.margin_protocol import KernelFunction
from nearkin._kernels.protocol import Job

pytestmark = [
    pytest.mark.usefixtures("target"),
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
]
FUNCTIONS = {
    KernelFunction(0, 0.3): lambda a, b: rbf_kernel(a, b, 0.3),
    KernelFunction(3, 0.2, 1.0): lambda a, b: polynomial_kernel(a, b, 3, 0.2, 1),
}


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (37, 7), (9000, 31), (1100, 131)])
def test_sums_over_rows(rows, columns, dtype):
    rng = np.random.default_rng(0)
    X, origin = (1e6 + rng.random((rows, columns))).astype(dtype), 1e6 - rng.random(columns)
    weights, series, by = rng.random(rows), rng.random((2, rows)), rng.random(columns + 1)
    u = np.c_[X - origin, np.ones(rows)]
    square, rest = u.T * weights @ u, u.T @ series.T
    for name, arguments, expected, close in [
        ("column_sums", (weights,), [square[-1, :-1], square.diagonal()[:-1]], 1e-12),
        ("cross_products", (weights, series, False), np.c_[square, rest], 1e-12),
        ("cross_products", (weights, series[:0], True), square, 100 * np.finfo(dtype).eps),
        ("cross_products", (None, series, False), rest, 1e-12),
        ("project", (by,), u @ by, 1e-13),
    ]:
        alone, shared = (getattr(kernels(), name)(X, origin, *arguments, Job(n)) for n in (1, 3))
        np.testing.assert_allclose(alone, expected, close)
        np.testing.assert_array_equal(alone, shared)
    by_column = kernels().cross_products(X.copy("F"), origin, weights, series, False, Job(3))
    np.testing.assert_allclose(by_column, np.c_[square, rest], 1e-12)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (9000, 31)])
def test_rescale(rows, columns, dtype):
    rng = np.random.default_rng(0)
    X, steps = (1e6 + rng.random((rows, columns))).astype(dtype), 1e6 + rng.random((3, columns))
    X[::3, ::2], results = np.nan, np.zeros((rows, columns + 2), dtype)
    kernels().rescale(X, steps, -1e-7, results, Job(3))
    expected = (np.where(np.isnan(X), steps[0], X) - steps[1]) / steps[2] - 1e-7
    np.testing.assert_array_equal(results, np.pad(expected.astype(dtype), [(0, 0), (0, 2)]))


@pytest.mark.parametrize("value", [-7, np.inf, np.nan, -np.nan])
def test_largest(value, dtype):
    for place in (0, 600_000, -1):
        values = np.ones(1_000_003, dtype)
        values[place] = value
        np.testing.assert_equal(kernels().largest(values, Job(2)), abs(value))


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(("rows", "centres"), [(1, 1), (1001, 203)])
def test_kernel_sums(rows, centres, function, dtype):
    rng = np.random.default_rng(0)
    X, Z = (rng.random((count, 5)).astype(dtype) for count in (rows, centres))
    factors = rng.random((3, centres))
    alone, shared = (kernels().kernel_sums(function, X, Z, factors, Job(n)) for n in (1, 3))
    expected = factors @ FUNCTIONS[function](Z.astype(float), X.astype(float))
    np.testing.assert_allclose(alone, expected, 20 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(alone, shared)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_optimised_multipliers_meet_the_conditions_of_an_optimum(function, dtype):
    rng = np.random.default_rng(0)
    X, signs = rng.normal(size=(77, 3)).astype(dtype), rng.choice([-1.0, 1], 77)
    bounds = signs * rng.uniform(1, 2, 77)
    state = np.array([0 * signs, signs, bounds.clip(max=0), bounds.clip(min=0)])
    assert kernels().optimise_multipliers(function, X, state, 1e-6, 5, Job(1)) == 5
    assert kernels().optimise_multipliers(function, X, state, 1e-6, 10**6, Job(1)) < 10**6
    multipliers, pulls, lower, upper = state
    expected = signs - FUNCTIONS[function](X.astype(float), None) @ multipliers
    np.testing.assert_allclose(pulls, expected, atol=1e-4 if dtype == np.float32 else 1e-10)
    assert pulls[multipliers < upper].max() < pulls[multipliers > lower].min() + 1e-6
    assert (multipliers == multipliers.clip(lower, upper)).all()
    assert multipliers.sum() == pytest.approx(0, abs=1e-11)


def test_stack_columns(dtype):
    X = np.random.default_rng(0).random((9001, 131)).astype(dtype)
    columns = [X[:, 0].copy(), X[::-1, 1], *X.T[2:]]
    np.testing.assert_array_equal(
        kernels().stack_columns(columns, Job(3)), np.column_stack(columns)
    )
