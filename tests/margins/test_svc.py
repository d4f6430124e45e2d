import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import workloads
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk

IRIS, SPECIES = load_iris(return_X_y=True)
LINE, SIDES = np.array([[0.0, 0], [1, 0], [3, 0], [7, 1]]), ["no", "no", "yes", "yes"]


@parametrize_with_checks([nk.SVC(tol=1e-10), nk.SVC(kernel="linear")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def credit(real_data):
    table = pd.read_csv(real_data / "credit-approval.txt", sep="\t")
    X = table.drop(columns="R1")
    return (X - X.mean()) / X.std(), table.R1


@pytest.mark.parametrize("strength", [{"C": 100}, {"lam": 0.005}])
def test_credit_approval_linear(backend, credit, strength):
    X, y = credit
    model = nk.SVC(kernel="linear", **strength).fit(X, y)
    table = model.coefficients()
    assert (model.predict(X) == y).sum() == 565
    assert (table.coef["A9"], model.intercept_[0], model.margin_) == pytest.approx(
        (1.0054, 0.0815, 1.978), abs=0.001
    )
    assert model.objective_ == pytest.approx(17888.0, abs=0.3)
    assert 0 <= model.duality_gap_ < 1e-6
    assert table.index[table.share > 0.01].tolist() == ["A9", "A15"]
    assert nk.SVC(kernel="linear").fit(X, y).objective_ == pytest.approx(179.386, abs=0.005)


def test_credit_approval_rbf(backend, credit):
    X, y = credit
    model = nk.SVC(gamma=0.1).fit(X, y)
    assert (model.predict(X) == y).sum() == 570
    values = [*model.intercept_, *model.decision_function(X[:3])]
    assert values == pytest.approx([0.41874, 1.01792, 1.14745, 0.85399], abs=0.001)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [{"kernel": "linear"}, {"gamma": "auto", "C": 5}, {"kernel": "poly", "degree": 3, "coef0": 1}],
    ids=str,
)
def test_libsvm_agrees(options, classes):
    X, y = workloads.table(240, 4)
    X, y = (
        X.astype(float),
        np.array(list("dcba"))[((X[:, 0] + y > 0.5) + 2 * (X[:, 3] > 0.5)) % classes],
    )
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    # LIBSVM rounds its kernel to float32, which shows in a polynomial's flat optimum.
    common = {"tol": 1e-7, "class_weight": {"c": 2}, **options}
    ours, theirs = (kind.SVC(**common).fit(X, y, weights) for kind in (nk, svm))
    assert np.max(ours.duality_gap_ / ours.objective_) < 1e-6
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_array_equal(ours.n_support_, theirs.n_support_)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=0.05)
    np.testing.assert_array_equal(ours.predict(X), theirs.set_params(break_ties=True).predict(X))
    for shape in ("ovr", "ovo"):
        values = (
            m.set_params(decision_function_shape=shape).decision_function(X) for m in (ours, theirs)
        )
        np.testing.assert_allclose(*values, atol=0.02 if "degree" in options else 1e-4)


def assert_optimal(model, X, y, C, kernel, share):
    """A feasible dual within `share` of the objective proves the optimum."""
    (duals,), signs = model.dual_coef_, np.where(y, 1, -1)
    assert (duals * signs[model.support_] > 0).all()
    assert np.abs(duals).max() <= C * (1 + 1e-12)
    assert abs(duals.sum()) < 1e-7 * C
    sums = kernel(X.astype(float), model.support_vectors_.astype(float), duals)
    half_norm = duals @ sums[model.support_] / 2
    objective = half_norm + C * np.maximum(0, 1 - signs * (sums + model.intercept_)).sum()
    assert objective == pytest.approx(model.objective_, rel=1e-6)
    assert objective - (np.abs(duals).sum() - half_norm) == pytest.approx(
        model.duality_gap_, abs=1e-6 * objective
    )
    assert model.duality_gap_ < share * objective


@pytest.mark.parametrize("case", ["plain", "sorted", "rare", "no signal", "wide"])
def test_the_linear_solver_ends_at_the_optimum(case):
    X, y = workloads.table(*((60, 200) if case == "wide" else (30_000, 4)))
    X = X[np.argsort(y)] if case == "sorted" else X
    y = {
        "sorted": np.sort(y),
        "rare": y * (X[:, 3] > 3),
        "no signal": np.arange(len(y)) % 9 == 0,
    }.get(case, y)
    model = nk.SVC(kernel="linear", C=0.5).fit(X, y)
    assert_optimal(model, X, y, 0.5, lambda rows, vectors, duals: rows @ (duals @ vectors), 1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_working_sets_end_at_the_optimum_for_any_threads(backend, monkeypatch, dtype):
    monkeypatch.setattr("nearkin.margins.decomposition._LEAF", 100)  # so that they nest
    X, y = workloads.table(2500, 4)
    X = X.astype(dtype)
    model, alone = (nk.SVC(C=2, gamma=0.3, n_jobs=threads).fit(X, y) for threads in (3, 1))
    np.testing.assert_array_equal(model.dual_coef_, alone.dual_coef_)

    def kernel(rows, vectors, duals):
        return np.exp(-0.3 * nk.pairwise_distances(rows, vectors) ** 2) @ duals

    assert_optimal(model, X, y, 2, kernel, 1e-4)


@pytest.mark.parametrize("scale", [1, 1e-6, 1e6])
@pytest.mark.parametrize(
    "options", [{"kernel": "linear"}, {"kernel": "poly", "degree": 1, "gamma": 1}], ids=str
)
def test_hard_margin(options, scale):
    model = nk.SVC(C=np.inf, **options).fit(scale * LINE, SIDES)
    np.testing.assert_allclose(model.decision_function(scale * LINE), [-2, -1, 1, 5], atol=1e-4)
    assert (model.margin_ / scale, model.objective_ * scale**2) == pytest.approx((2, 0.5))
    assert model.support_.tolist() == [1, 2]


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_a_hard_margin_on_classes_that_overlap_raises(kernel):
    with pytest.raises(ValueError, match=r"'no' and 'yes' overlap.*finite C"):
        nk.SVC(C=np.inf, kernel=kernel).fit([*LINE, LINE[2]], [*SIDES, "no"])


@pytest.mark.parametrize("C", [1e12, np.inf])
def test_a_huge_c_gives_the_hard_margins_objective(backend, C):
    X, y = IRIS[:100], SPECIES[:100]
    theirs = svm.SVC(C=1e12, tol=1e-9).fit(X, y)
    model = nk.SVC(C=C).fit(X, y)
    assert model.objective_ == pytest.approx(np.abs(theirs.dual_coef_).sum() / 2, rel=3e-3)
    assert np.abs(model.decision_function(X)).min() == pytest.approx(1, abs=1e-9)


def test_a_hard_margin_on_columns_of_unlike_scale_converges():
    X = np.random.default_rng(0).normal(size=(300, 3))
    rows, y = X * [1e5, 1, 1e-5], X[:, 0] + X[:, 1] > 0
    model = nk.SVC(kernel="linear", C=np.inf).fit(rows, y)
    assert model.converged_
    assert (model.decision_function(rows) * np.where(y, 1, -1)).min() == pytest.approx(1)


def test_running_out_of_steps_proves_no_overlap():
    with pytest.raises(ValueError, match=r"2 steps found no hard margin.*max_iter"):
        nk.SVC(C=np.inf, max_iter=2).fit(IRIS[50:], SPECIES[50:])


def test_a_hard_margin_on_credit_approval_raises(credit):
    with pytest.raises(ValueError, match="overlap"):
        nk.SVC(lam=0, kernel="linear").fit(*credit)


def test_unscaled_columns(real_data):
    table = pd.read_csv(real_data / "credit-approval.txt", sep="\t")
    X, y = table.drop(columns="R1"), table.R1
    assert nk.SVC(kernel="linear", C=100).fit(X, y).score(X, y) > 0.86
    with pytest.warns(ConvergenceWarning, match="not converged after 10,000,000 steps"):
        assert not nk.SVC(kernel="poly", gamma=1).fit(X[::4], y[::4]).converged_


def test_far_from_the_origin():
    rows = np.float32(IRIS * 10).round()
    for kernel in ("linear", "rbf"):
        near, far = (
            nk.SVC(kernel=kernel, gamma=0.01).fit(X, SPECIES).decision_function(X)
            for X in (rows, rows + 1e6)
        )
        np.testing.assert_allclose(near, far, atol=1e-6)


def test_the_intercept_shifts_toward_the_cheaper_mistake():
    model = nk.SVC(C=np.inf, kernel="linear").fit(LINE, SIDES)
    careful = model.shifted(costs={"no": 3, "yes": 1})
    assert [m.intercept_[0] for m in (model, careful, careful.shifted(1))] == pytest.approx(
        [-2, -2.5, -1]
    )
    assert [m.predict([[2.2, 0]])[0] for m in (model, careful)] == ["yes", "no"]
    with pytest.raises(ValueError, match="within the margin"):
        model.shifted(1.5)


def test_the_picture_has_the_boundary_and_the_margins():
    ax = nk.SVC(C=np.inf, kernel="linear").fit(LINE, SIDES).plot(LINE, SIDES)
    places = [lines.get_paths()[0].vertices[:, 0].mean() for lines in ax.collections]
    assert places == pytest.approx([1, 2, 3], abs=1e-4)
    assert ax.lines[2].get_xdata().tolist() == [1, 3]
    assert nk.SVC().fit(IRIS, SPECIES).plot(columns=[2, "x3"]).get_ylabel() == "x3"
    ax = nk.SVC().fit(IRIS, SPECIES).plot(IRIS, SPECIES)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x2", "x3")  # the petals
    ax = nk.SVC().fit(IRIS, SPECIES).plot(IRIS, SPECIES, columns=[0, 1])
    assert ax.get_legend().get_texts()[-1].get_text() == "boundary (out of view)"
    plt.close("all")


@pytest.mark.parametrize(
    "damage", [{"n_support_": np.ones(2)}, {"_function": (np.inf, 1, 0)}, {"shift_": "x"}], ids=str
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    model = nk.SVC(C=np.inf, kernel="poly", degree=1).fit(LINE, SIDES)
    vars(model).update(damage)
    nk.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="cannot load"):
        nk.load(tmp_path / "model")


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_saving_and_pickling(kernel, tmp_path):
    X = pd.DataFrame({"a": IRIS[:, 0], "kind": list("uvw") * 50, "b": IRIS[:, 3]})
    model = nk.SVC(kernel=kernel).fit(X, SPECIES)
    nk.save(model, tmp_path / "model")
    for twin in (nk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.decision_function(X), model.decision_function(X))
        np.testing.assert_array_equal(twin.objective_, model.objective_)


@pytest.mark.parametrize(
    "bad",
    [
        {"C": 1, "lam": 1},
        {"C": 0},
        {"C": 1e300},
        {"lam": -1},
        {"kernel": "sigmoid"},
        {"gamma": 0},
        {"tol": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        nk.SVC(**bad).fit(LINE, SIDES)
