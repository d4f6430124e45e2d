"""Every estimator's calls beside its scikit-learn namesake, on shapes that nothing was tuned on.

    python bench/everywhere.py [part of a name ...]

NEARKIN_ISA and NEARKIN_BACKEND choose what is timed. Each cell is scikit-learn's time over ours.
"""

import functools
import sys
import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import workloads
from quiet import wait_for_idle_threads
from sklearn import (
    cluster,
    decomposition,
    ensemble,
    impute,
    linear_model,
    metrics,
    model_selection,
    neighbors,
    neural_network,
    pipeline,
    preprocessing,
    svm,
    tree,
)

import nearkin as nk

THREADS = nk.info().threads


class Shape(NamedTuple):
    rows: int
    columns: int
    kind: str

    def __str__(self):
        return f"{self.rows:,} x {self.columns} {self.kind}"


SHAPES = [
    Shape(100, 7, "f64"),
    Shape(1000, 7, "f64"),
    Shape(1000, 23, "frame"),
    Shape(3300, 170, "f32"),
    Shape(3300, 170, "f64"),
    Shape(33_000, 11, "f32"),
    Shape(33_000, 11, "f64"),
    Shape(33_000, 11, "frame"),
]
ONE_ROW = SHAPES[1]


class Pair(NamedTuple):
    module: object
    name: str
    options: dict = {}  # noqa: RUF012
    call: str = "predict"
    peer: object = None  # makes what does the same job, where there is no namesake
    most_rows: int = 10**9  # beyond which the peer takes too long


def fill_and_scale():
    filling = impute.SimpleImputer(strategy="median", add_indicator=True)
    return pipeline.make_pipeline(filling, preprocessing.StandardScaler())


PAIRS = [
    Pair(neighbors, "NearestNeighbors", call="kneighbors"),
    Pair(neighbors, "KNeighborsClassifier"),
    Pair(neighbors, "KNeighborsRegressor"),
    Pair(cluster, "KMeans", {"max_iter": 20, "tol": 0, "random_state": 0}),
    Pair(tree, "DecisionTreeClassifier"),
    Pair(tree, "DecisionTreeRegressor"),
    Pair(ensemble, "RandomForestClassifier", {"n_estimators": 10}),
    Pair(ensemble, "RandomForestRegressor", {"n_estimators": 4}),
    Pair(linear_model, "Perceptron"),
    Pair(neural_network, "MLPClassifier", {"max_iter": 5}),
    Pair(neural_network, "MLPRegressor", {"max_iter": 5}),
    Pair(linear_model, "LinearRegression"),
    Pair(linear_model, "LogisticRegression", {"C": 1.0}, call="predict_proba"),
    Pair(svm, "SVC", most_rows=5000),
    Pair(decomposition, "PCA", {"n_components": 5}, call="transform"),
    Pair(None, "Preprocessor", call="transform", peer=fill_and_scale),
    Pair(None, "Preprocessor", {"fill": None}, "transform", preprocessing.StandardScaler),
]
FUNCTIONS = {
    "pairwise_distances": (
        lambda X, y: nk.pairwise_distances(X[:2000]),
        lambda X, y: metrics.pairwise_distances(X[:2000]),
    ),
    "split": (
        lambda X, y: nk.split(X, (0.8, 0.2), stratify=y),
        lambda X, y: model_selection.train_test_split(X, test_size=0.2, stratify=y),
    ),
    "evaluate": (
        lambda X, y: nk.evaluate(y, np.asarray(X)[:, 0]).auc,
        lambda X, y: metrics.roc_auc_score(y, np.asarray(X)[:, 0]),
    ),
    "evaluate_regression": (
        lambda X, y: nk.evaluate_regression(y, np.asarray(X)[:, 0]),
        lambda X, y: metrics.r2_score(y, np.asarray(X)[:, 0]),
    ),
}


def data(shape):
    X, y = workloads.table(shape.rows, shape.columns, seed=11)
    X = X if shape.kind == "f32" else X.astype(np.float64)
    return pd.DataFrame(X).add_prefix("x") if shape.kind == "frame" else X, y


def seconds(run):
    """The best of the runs that fit in a twentieth of a second, and of two if one takes little."""
    wait_for_idle_threads()
    times = []
    while sum(times) < 0.05 or (len(times) < 2 and times[0] < 1):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def ratio(ours, *theirs):
    ours()  # which may compile or import
    # In two turns, since a virtual machine can be slow to supply memory for a while.
    mine, peer = np.min([(seconds(ours), min(map(seconds, theirs))) for _ in range(2)], axis=0)
    return f"{peer / mine:.1f}"


def of_estimator(pair, shape):
    """The ratios of the fit, and of the call on up to 5,000 rows and on one."""
    X, y = data(shape)
    y = y + np.asarray(X)[:, 0] if pair.name.endswith(("Regressor", "LinearRegression")) else y
    kind = pair.peer or functools.partial(getattr(pair.module, pair.name), **pair.options)
    models = [getattr(nk, pair.name)(**pair.options), kind()]
    if pair.module in (neighbors, ensemble):  # whose threads pay only on larger jobs
        models.append(kind(n_jobs=THREADS))

    def of_call(name, *arguments):
        return ratio(*(lambda model=model: getattr(model, name)(*arguments) for model in models))

    one_row = [X[:1]] * (shape == ONE_ROW)
    return [of_call("fit", X, y), *(of_call(pair.call, rows) for rows in [X[:5000], *one_row])]


def main(wanted):
    def show(name, cells):
        print("|", " | ".join([name, *cells]), "|", flush=True)

    warnings.simplefilter("ignore")
    show("call", [*map(str, SHAPES), "one row"])
    show("---", ["--:"] * (len(SHAPES) + 1))
    for pair in PAIRS:
        name = pair.name + "(fill=None)" * ("fill" in pair.options)
        if any(part in name for part in wanted):
            found = [of_estimator(pair, s) if s.rows <= pair.most_rows else "--" for s in SHAPES]
            show(f"{name}.fit", [*(cells[0] for cells in found), ""])
            show(f"{name}.{pair.call}", [*(cells[1] for cells in found), found[1][2]])
    for name, calls in FUNCTIONS.items():
        if any(part in name for part in wanted):
            inputs = map(data, SHAPES)
            show(name, [*(ratio(*(lambda c=c, i=i: c(*i) for c in calls)) for i in inputs), ""])


if __name__ == "__main__":
    main(sys.argv[1:] or [""])
