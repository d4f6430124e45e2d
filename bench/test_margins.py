"""Support vector machines beside scikit-learn, with and without intelex."""

import numpy as np
import pytest
import sklearn.svm
import workloads
from sklearn.metrics.pairwise import rbf_kernel

import nearkin as nk

OBJECTIVES = {}


def check_objective(job, contender, squared_norm, values, y, C, slack):
    objective = squared_norm / 2 + C * np.maximum(0, 1 - (2 * y - 1) * values.astype(float)).sum()
    print(f"{job}: {contender} has the objective {objective:.3f}")
    if contender == "nearkin":
        OBJECTIVES[job] = objective
    assert OBJECTIVES.get(job, objective) <= objective * (1 + slack)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("contender", ["nearkin", "LinearSVC"])
@pytest.mark.parametrize(("rows", "columns"), [(200_000, 30), (20_000, 150), (1000, 8)])
def test_linear(race, rows, columns, contender):
    X, y = workloads.table(rows, columns)
    ours = contender == "nearkin"
    model = nk.SVC(kernel="linear") if ours else sklearn.svm.LinearSVC(loss="hinge")
    job = f"linear SVM, {rows // 1000}k x {columns}"
    race(job, contender, lambda: model.fit(X, y), rounds=3 if ours or rows < 10_000 else 1)
    check_objective(job, contender, (model.coef_**2).sum(), model.decision_function(X), y, 1, 1e-9)


@pytest.mark.parametrize("contender", ["nearkin", "intelex"])
@pytest.mark.parametrize(
    ("rows", "columns", "C", "dtype"),
    [
        (20_000, 30, 1, "float32"),
        (20_000, 30, 1, "float64"),
        (30_000, 17, 5, "float64"),
        (10_000, 11, 50, "float64"),
        (6000, 400, 3, "float32"),
        (1000, 8, 1, "float64"),
    ],
)
def test_rbf(race, rows, columns, C, dtype, contender):
    X, y = workloads.table(rows, columns)
    X = X.astype(dtype)
    module = nk if contender == "nearkin" else pytest.importorskip("sklearnex.svm")
    model = module.SVC(C=C, gamma=float(1 / columns / X.var()))
    job = f"RBF SVM, {rows // 1000}k x {columns}, {dtype}, C = {C}"
    race(job, contender, lambda: model.fit(X, y))
    values = model.decision_function(X)
    duals = model.dual_coef_[0].astype(float)
    squared_norm = (
        duals @ rbf_kernel(model.support_vectors_.astype(float), None, model.gamma) @ duals
    )
    check_objective(job, contender, squared_norm, values, y, C, 1e-4)


@pytest.mark.parametrize("contender", ["nearkin", "intelex"])
def test_rbf_predicts(race, contender):
    X, y = workloads.table(20_000, 30)
    model = (nk if contender == "nearkin" else pytest.importorskip("sklearnex.svm")).SVC().fit(X, y)
    assert (
        np.mean(race("RBF SVM predicts 20k x 30", contender, lambda: model.predict(X))[0] == y)
        > 0.8
    )
