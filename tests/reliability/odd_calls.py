"""Every public call, with clean arguments for it."""

import copy
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import nearkin as nk

ROWS = 40
_random = np.random.default_rng(9)
X = _random.normal(size=(ROWS, 3))
AMOUNTS = X @ [1.0, -2.0, 0.5] + _random.normal(size=ROWS)
CLASSES = (X[:, 0] + 2 * _random.normal(size=ROWS) > 0).astype(np.int64)
WEIGHTS = _random.uniform(0.5, 2, ROWS)
GROUPS = np.arange(ROWS) % 2
STARS = np.where(_random.random((ROWS, 8)) < 0.6, _random.integers(1, 6, (ROWS, 8)), np.nan)
LATER_STARS = np.where(np.isnan(STARS), 4.0, np.nan)
BASKETS = (STARS > 1).astype(np.int64)
IDS = np.arange(ROWS) % 8

EXCUSED = {
    "distributed": "takes Dask frames, whose partitions go through Ratings.from_frame",
    "plot": "takes what evaluate returns; tests/evaluation draws it",
    "datasets": "takes only sizes and a seed",
    "info": "takes no input",
    "progress": "takes no input",
    "save": "takes a model; the tests of saved files give it bad ones",
    "load": "takes a file; the tests of saved files give it bad ones",
    "read_table": "takes a file; tests/tables gives it bad ones",
    "Recommendations": "is a result, which users do not make",
}


class Call(NamedTuple):
    name: str  # the public name, and after a dot what is done with it
    run: Callable
    arguments: dict


def refit(model, probe, *arguments, method="fit", **named):
    """Fits a copy of a fitted model, which a refusal must leave as it was."""
    model = copy.deepcopy(model)
    answers, before = probe(model), dict(vars(model))
    try:
        return getattr(model, method)(*arguments, **named)
    except (ValueError, TypeError):
        assert vars(model).keys() == before.keys()
        assert all(getattr(model, name) is part for name, part in before.items()), "half fitted"
        np.testing.assert_equal(probe(model), answers)
        raise


_SEED, _NETWORK = {"random_state": 0}, {"hidden_layer_sizes": 4, "max_iter": 3, "random_state": 0}
_QUERIES = "predict", "predict_proba", "decision_function", "transform", "kneighbors", "apply"

# A name, its parameters, its target, and whether it takes weights.
_ESTIMATORS = [
    ("CategoryMerger", {"columns": [0], "min_count": 2}, CLASSES, False),
    ("DecisionTreeClassifier", _SEED, CLASSES, True),
    ("DecisionTreeRegressor", _SEED, AMOUNTS, True),
    ("KMeans", {"n_clusters": 2, **_SEED}, None, True),
    ("KNeighborsClassifier", {"weights": "distance"}, CLASSES, False),
    ("KNeighborsRegressor", {}, AMOUNTS, False),
    ("LinearRegression", {}, AMOUNTS, True),
    ("LogisticRegression", {}, CLASSES, True),
    ("MLPClassifier", _NETWORK, CLASSES, True),
    ("MLPRegressor", _NETWORK, AMOUNTS, True),
    ("NearestNeighbors", {}, None, False),
    ("PCA", {}, None, False),
    ("PCA", {"standardize": True, "whiten": True}, None, False),
    ("Perceptron", {"max_iter": 3}, CLASSES, True),
    ("Preprocessor", {}, None, False),
    ("Preprocessor", {"fill": "mean", "scale": "minmax"}, None, False),
    ("Preprocessor", {"bins": 3, "binning": "width"}, None, False),
    ("RandomForestClassifier", {"n_estimators": 3, **_SEED}, CLASSES, True),
    ("RandomForestRegressor", {"n_estimators": 3, **_SEED}, AMOUNTS, True),
    ("SVC", {}, CLASSES, True),
    ("SVC", {"kernel": "linear"}, CLASSES, True),
    ("SVC", {"kernel": "poly", "max_iter": 1000}, CLASSES, True),
    ("SelfOrganizingMap", {"shape": (2, 2), "max_iter": 2}, None, True),
]


def _estimator_calls(name, parameters, y, weighs):
    kind = getattr(nk, name)
    fitted = cache(lambda: kind(**parameters).fit(X, y))
    queries = [query for query in _QUERIES if hasattr(kind, query)]

    def probe(model):
        return getattr(model, queries[0])(X)

    def fit(X, y=None, method="fit", **weights):
        model = refit(fitted(), probe, X, y, method=method, **weights)
        return [getattr(model, query)(X) for query in queries]

    def ask(query, X):
        return getattr(fitted(), query)(X)

    data = {"X": X} | ({} if y is None else {"y": y})
    data |= {"sample_weight": WEIGHTS} if weighs else {}
    yield Call(f"{name}.fit", fit, data)
    if hasattr(kind, "partial_fit"):
        yield Call(f"{name}.partial_fit", partial(fit, method="partial_fit"), data)
    for query in queries + ["inverse_transform"] * hasattr(kind, "inverse_transform"):
        yield Call(f"{name}.{query}", partial(ask, query), {"X": X})


def _recommender_calls(name):
    fitted = cache(lambda: getattr(nk, name)().fit(STARS))

    def fit(ratings, method="fit"):
        model = refit(fitted(), lambda model: model.predict(IDS, IDS), ratings, method=method)
        return model.recommend(n=2).to_frame(), model.predict([0], [0])

    yield Call(f"{name}.fit", fit, {"ratings": STARS})
    yield Call(f"{name}.update", partial(fit, method="update"), {"ratings": LATER_STARS})
    yield Call(
        f"{name}.predict", lambda **ids: fitted().predict(**ids), {"users": IDS, "items": IDS}
    )
    yield Call(
        f"{name}.recommend", lambda users: fitted().recommend(users).to_frame(), {"users": IDS}
    )


def _evaluate(y_true, scores, sample_weight):
    result = nk.evaluate(y_true, scores, sample_weight=sample_weight)
    return result.accuracy, getattr(result, "auc", 0)


def _evaluate_regression(y_true, predicted, sample_weight):
    result = nk.evaluate_regression(y_true, predicted, sample_weight)
    return result.rmse, result.mae, result.r2


def _lr_test(X, y):
    restricted = nk.LinearRegression(fit_intercept=False).fit(X, y)
    return nk.lr_test(restricted, nk.LinearRegression().fit(X, y)).pvalue


def _compare(X, y):
    table = nk.compare(X, y, ["regression"], random_state=0).table
    return table.filter(["rmse", "accuracy"]).dropna()


def _frame(table, names=None):
    """In a form that pandas can work with. What it cannot hold at all is passed on as it is."""
    if not (isinstance(table, np.ndarray) and table.ndim == 2 and table.shape[1]):
        return table
    if table.dtype.kind == "V" or table.dtype == np.longdouble:
        return table
    table = table.astype(table.dtype.newbyteorder("="), copy=False)
    kind = object if table.dtype == object else None
    return pd.DataFrame(table, columns=names, dtype=kind, copy=False)


def _prune(X, y):
    return nk.prune(nk.DecisionTreeRegressor(max_depth=2), X, y, cv=2).model.predict(X)


_SUPERVISED = {"X": X, "y": AMOUNTS}
_FUNCTIONS = [
    Call("Ratings", lambda matrix: nk.Ratings(matrix).matrix, {"matrix": STARS}),
    Call(
        "Ratings.from_wide",
        lambda frame: nk.Ratings.from_wide(_frame(frame)).matrix,
        {"frame": STARS},
    ),
    Call(
        "Ratings.from_frame",
        lambda frame: nk.Ratings.from_frame(_frame(frame, ["user", "item", "rating"])).matrix,
        {"frame": np.c_[np.arange(ROWS) // 8, IDS, WEIGHTS]},
    ),
    Call("association_rules", partial(nk.association_rules, max_length=2), {"baskets": BASKETS}),
    Call("frequent_itemsets", partial(nk.frequent_itemsets, max_length=2), {"baskets": BASKETS}),
    Call(
        "best_splits",
        lambda **data: nk.best_splits(**data)[["gain", "chi_square", "logworth"]],
        {"X": X, "y": CLASSES, "sample_weight": WEIGHTS},
    ),
    Call(
        "break_test",
        lambda **data: nk.break_test(nk.LinearRegression(), **data).pvalue,
        _SUPERVISED | {"groups": GROUPS, "sample_weight": WEIGHTS},
    ),
    Call(
        "choose_k",
        lambda X, y: nk.choose_k(nk.KNeighborsRegressor(), X, y, ks=[1, 3]).table,
        _SUPERVISED,
    ),
    Call("compare", _compare, _SUPERVISED),
    Call("evaluate", _evaluate, {"y_true": CLASSES, "scores": AMOUNTS, "sample_weight": WEIGHTS}),
    Call(
        "evaluate_recommender",
        lambda test: nk.evaluate_recommender(nk.Popular().fit(STARS), test).ndcg,
        {"test": LATER_STARS},
    ),
    Call(
        "evaluate_regression",
        _evaluate_regression,
        {"y_true": AMOUNTS, "predicted": X[:, 0].copy(), "sample_weight": WEIGHTS},
    ),
    Call("lr_test", _lr_test, _SUPERVISED),
    Call("pairwise_distances", nk.pairwise_distances, {"X": X, "Y": X[::-1].copy()}),
    Call("pairwise_similarity", nk.pairwise_similarity, {"X": STARS}),
    Call(
        "pairwise_similarity.pearson",
        partial(nk.pairwise_similarity, metric="pearson"),
        {"X": STARS},
    ),
    Call("prune", _prune, _SUPERVISED),
    Call("split", partial(nk.split, random_state=0), {"data": X}),
    *(
        Call(f"split.{by}", partial(nk.split, X, random_state=0), {by: IDS})
        for by in ("stratify", "groups", "time")
    ),
    Call(
        "tune_recommender",
        lambda **data: nk.tune_recommender(nk.ItemKNN(), **data, k=[2], shrinkage=[0]).table[
            "ndcg"
        ],
        {"train": STARS, "validation": LATER_STARS},
    ),
]

CALLS = [
    *(call for estimator in _ESTIMATORS for call in _estimator_calls(*estimator)),
    *(
        call
        for name in ("EASE", "ItemKNN", "Popular", "UserKNN")
        for call in _recommender_calls(name)
    ),
    *_FUNCTIONS,
]
