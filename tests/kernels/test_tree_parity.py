"""Splits against brute force, and the back ends against each other."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import nearkin as nk
from nearkin._kernels.fallback import NumbaKernels
from nearkin._kernels.native import NativeKernels
from nearkin._kernels.protocol import Job
from nearkin._kernels.tree_protocol import GrowthRule

CRITERIA = ["gini", "entropy", "gain_ratio", "logworth", "squared_error"]


def measure(criterion, branch, y, w):
    """The fall in impurity, or chi-square."""
    groups = [branch == b for b in np.unique(branch)]
    if criterion == "logworth":
        table = [[w[rows & (y == k)].sum() for k in np.unique(y)] for rows in groups]
        return stats.chi2_contingency(table, correction=False).statistic

    def impurity(rows):
        if criterion == "squared_error":
            return np.cov(y[rows], aweights=w[rows], ddof=0)
        shares = np.bincount(y[rows], w[rows]) / w[rows].sum()
        return 1 - shares @ shares if criterion == "gini" else stats.entropy(shares, base=2)

    return impurity(w > 0) - sum(w[rows].sum() / w.sum() * impurity(rows) for rows in groups)


def every_split(x, kind):
    missing, values = np.isnan(x), np.unique(x[~np.isnan(x)])
    if kind == "numeric":
        return [np.where(missing, side, x > cut) for cut in values for side in (0, 1)]
    codes = np.searchsorted(values, x)
    if kind == "multiway" and len(values) > 1:
        return [np.where(missing, joined, codes) for joined in range(len(values))]
    return [np.array(sides)[codes] for sides in itertools.product((0, 1), repeat=len(values) + 1)]


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("kind", ["numeric", "subsets", "multiway"])
@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**32 - 1),
    classes=st.sampled_from([2, 4]),
    least=st.sampled_from([1, 4]),
    holes=st.sampled_from([0, 0.2]),
    weighted=st.booleans(),
)
def test_the_split_is_the_best_of_all(criterion, kind, seed, classes, least, holes, weighted):
    rng = np.random.default_rng(seed)
    x = np.where(
        rng.random(40) < holes, np.nan, rng.integers(0, 12 if kind == "numeric" else 5, 40)
    )
    y = rng.normal(size=40) if criterion == "squared_error" else rng.permutation(40) % classes
    w = rng.uniform(0.1, 3, 40) if weighted else np.ones(40)
    tree = nk.DecisionTreeRegressor if criterion == "squared_error" else nk.DecisionTreeClassifier
    model = tree(
        criterion=criterion,
        max_depth=1,
        min_samples_leaf=least,
        multiway=kind == "multiway",
        nominal=None if kind == "numeric" else [0],
    ).fit(x[:, None], y, w)

    sizes = [np.unique(branch, return_counts=True)[1] for branch in every_split(x, kind)]
    allowed = [
        branch
        for branch, size in zip(every_split(x, kind), sizes, strict=True)
        if len(size) > 1 and size.min() >= least
    ]
    leaves = model.apply(x[:, None])
    assert leaves.any() == bool(allowed)
    if allowed:
        found = measure(criterion, leaves, y, w)
        assert found == pytest.approx(max(measure(criterion, b, y, w) for b in allowed), abs=1e-10)
        assert model.tree_.rows[1:].tolist() == np.bincount(leaves)[1:].tolist()
    if allowed and criterion == "logworth":
        freedom = (leaves.max() - 1) * (classes - 1)
        assert model.tree_.logworth[0] == pytest.approx(-np.log10(stats.chi2.sf(found, freedom)))


@pytest.mark.parametrize(("dtype", "features"), [(np.float32, 4), (np.float64, 6), (np.float64, 1)])
@pytest.mark.parametrize("multiway", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), [*itertools.product(range(4), (2, 5)), (4, 0)])
def test_both_back_ends_grow_one_tree_on_any_threads(criterion, classes, multiway, dtype, features):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(16_000, 3)), rng.integers(0, [3, 6, 20], (16_000, 3))].astype(dtype)
    signal = X[:, 0] * X[:, 1] + np.sin(X[:, 5]) + X[:, 4] % 2 + rng.normal(size=16_000)
    y = np.floor(signal) % classes if classes else signal
    X[rng.random(X.shape) < 0.05] = np.nan
    weights, nominal = rng.integers(0, 4, 16_000).astype(float), np.arange(6) >= 3
    rule = GrowthRule(
        criterion, classes, multiway, 8, 30, 7, 1e-5, -9.0, classes > 0, True, True, features, 25.0
    )

    fallback, native = NumbaKernels(), NativeKernels()
    expected = fallback.grower(X, nominal, Job(1)).grow(y, weights, rule, 7, Job(1))
    one, many = (
        native.grower(X, nominal, job).grow(y, weights, rule, 7, job) for job in (Job(1), Job(3))
    )
    assert len(expected.column) > 4
    for name in expected._fields:
        np.testing.assert_array_equal(getattr(one, name), getattr(many, name), name)
        np.testing.assert_allclose(
            getattr(one, name), getattr(expected, name), 1e-8, 1e-8, err_msg=name
        )
    for rows in (X, np.nan_to_num(X, nan=-1)):
        forests = (kernels.forest([one, expected]) for kernels in (native, fallback))
        (leaves, sums), (same_leaves, same_sums) = (
            (f.leaves(rows, Job(2)), f.sums(rows, Job(2))) for f in forests
        )
        np.testing.assert_array_equal(leaves, same_leaves)
        np.testing.assert_array_equal(sums, same_sums)


@pytest.mark.parametrize("whole", [True, False])
def test_columns_spared_by_their_ceiling_change_no_tree(whole):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(6000, 8)), rng.integers(0, [1, 2, 3, 50], (6000, 4))]
    X[:, 7], X[::9, 6] = X[:, 0], np.nan  # a twin, so that gains tie
    y = 1.0 * (X[:, 0] * X[:, 1] + X[:, 9] > rng.normal(size=6000))
    weights = rng.integers(0, 4, 6000) * 1.0 if whole else rng.lognormal(0, 1, 6000)
    rule = GrowthRule(0, 2, False, 99, 16, 2, 0.0, 0.0, False, False, False, 2)
    found, expected = (
        kernels.grower(X, np.arange(12) == 10, Job(1)).grow(y, weights, rule, 1, Job(1))
        for kernels in (NativeKernels(), NumbaKernels())
    )
    np.testing.assert_array_equal(found.column, expected.column)
    np.testing.assert_array_equal(found.threshold, expected.threshold)
