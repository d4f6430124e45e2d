"""Trees and forests beside XGBoost, LightGBM, oneDAL and scikit-learn."""

import functools

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import workloads
import xgboost

import nearkin as nk

THREADS = nk.info().threads


@functools.lru_cache(maxsize=1)
def data(rows, columns):
    X, y = workloads.table(rows + 100_000, columns)
    return X[:rows], y[:rows], X[rows:], y[rows:]


# One round of squared error, without shrinkage or penalty, is one regression tree on 0 and 1.
ONE_ROUND = {
    "n_estimators": 1,
    "learning_rate": 1,
    "reg_lambda": 0,
    "max_depth": 12,
    "n_jobs": THREADS,
}
TREES = {
    "nearkin": lambda: nk.DecisionTreeClassifier(max_depth=12),
    "XGBoost exact": lambda: xgboost.XGBRegressor(tree_method="exact", **ONE_ROUND),
    "LightGBM": lambda: lightgbm.LGBMRegressor(
        num_leaves=4096, min_child_samples=1, verbose=-1, **ONE_ROUND
    ),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("ours", [True, False], ids=["ours", "theirs"])
@pytest.mark.parametrize("peer", ["XGBoost exact", "LightGBM"])
@pytest.mark.parametrize(("rows", "columns"), [(500_000, 30), (60_000, 90)])
def test_tree(race, rows, columns, peer, ours):
    X, y, X_test, y_test = data(rows, columns)
    contender = "nearkin" if ours else peer
    job = f"tree of depth 12, {rows // 1000}k x {columns}, beside {peer}"
    model, _ = race(job, contender, lambda: TREES[contender]().fit(X, y))
    accuracy = np.mean((model.predict(X_test) > 0.5) == y_test)
    print(f"{job}: {contender} has accuracy {accuracy:.4f}")
    assert TREES["nearkin"]().fit(X, y).score(X_test, y_test) > accuracy - 0.005


@pytest.mark.parametrize("contender", ["nearkin", "intelex", "scikit-learn"])
@pytest.mark.parametrize(("rows", "columns"), [(100_000, 30), (20_000, 12)])
def test_forest(race, rows, columns, contender):
    X, y, X_test, y_test = data(rows, columns)
    module = {"nearkin": nk, "scikit-learn": sklearn.ensemble}.get(
        contender
    ) or pytest.importorskip("sklearnex.ensemble")
    forest = module.RandomForestClassifier(50, n_jobs=THREADS, random_state=0)
    job = f"forest of 50, {rows // 1000}k x {columns}"
    model, _ = race(
        f"{job}, fit",
        contender,
        lambda: forest.fit(X, y),
        rounds=1 if contender == "scikit-learn" else 3,
    )
    ours = nk.RandomForestClassifier(50, random_state=0).fit(X, y).score(X_test, y_test)
    accuracy = model.score(X_test, y_test)
    print(f"{job}: {contender} has accuracy {accuracy:.4f}")
    assert ours > accuracy - 0.005


@pytest.mark.parametrize("contender", ["nearkin", "intelex"])
@pytest.mark.parametrize(("rows", "columns"), [(100_000, 30), (20_000, 12)])
def test_forest_predicts(race, rows, columns, contender):
    X, y, X_test, y_test = data(rows, columns)
    module = nk if contender == "nearkin" else pytest.importorskip("sklearnex.ensemble")
    model = module.RandomForestClassifier(50, n_jobs=THREADS, random_state=0).fit(X, y)
    job = f"forest of 50, {rows // 1000}k x {columns}, predict 100k"
    assert np.mean(race(job, contender, lambda: model.predict(X_test), rounds=5)[0] == y_test) > 0.7


VARIANTS = [
    "entropy",
    "weighted entropy",
    "gain_ratio",
    "logworth",
    "regression",
    "nominal",
    "20 classes",
]


@pytest.mark.parametrize("contender", ["nearkin", "gini"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants(race, variant, contender):
    """Each kind of tree beside our own gini tree: the ratio should stay above a third."""
    X, y = data(500_000, 30)[:2]
    model, weights = nk.DecisionTreeClassifier(max_depth=12), None
    if contender == "gini":
        pass
    elif variant == "regression":
        model, y = nk.DecisionTreeRegressor(max_depth=12), y + X[:, 3]
    elif variant == "nominal":
        X = pd.DataFrame(
            {f"x{c}": pd.Categorical((4 * X[:, c]).round().astype(int)) for c in range(30)}
        )
    elif variant == "20 classes":
        y = 10 * y + (2 * X[:, 3] + X[:, 4]).astype(int) % 10
    else:
        model.criterion = variant.split()[-1]
        weights = (
            np.random.default_rng(0).uniform(0.5, 2, len(y)) if "weighted" in variant else None
        )
    race(f"tree of depth 12, {variant}", contender, lambda: model.fit(X, y, weights), rounds=2)
    assert model.get_depth() == 12
