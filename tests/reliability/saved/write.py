"""Writes small models as the installed nearkin saves them, each with its answers beside it.

Later releases must load these files, so none is ever written twice. For a new type of model, add
a case and run this script; for a new format, just run it. Names as arguments choose some cases.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import nearkin as nk
from nearkin._base.tensor_file import FORMAT

# The answers depend on these data, so they come from formulas: random streams may change.
STEP = np.arange(40)
NUMBERS = pd.DataFrame({"debt": np.sin(STEP**2), "age": 2 + np.cos(1.7 * STEP)})
MIXED = NUMBERS.assign(job=np.array(["clerk", "chef", "Bäcker"])[STEP % 3], region=STEP // 3 % 2)
BLANKS = MIXED.mask(np.eye(40, 4, dtype=bool))
AMOUNT = (NUMBERS.debt + NUMBERS.age / 2 + (STEP % 3 == 0) + np.sin(2.3 * STEP)).to_numpy()
TWO = np.where(AMOUNT > 1.4, "bad", "good")
THREE = np.digitize(AMOUNT, [0.8, 2])
RATED = pd.DataFrame(
    {"user": STEP // 5 * 10, "item": (STEP + STEP // 5 * 2) % 9, "rating": 3 + 2 * np.sin(STEP**2)}
)
NAMED = RATED.assign(
    user="üser " + RATED.user.astype(str),
    item="film " + RATED.item.astype(str),
    time=pd.to_datetime(STEP, unit="D"),
)
CODES = {"nominal": ["region"]}
NETWORK = {"hidden_layer_sizes": (3,), "tol": 1, "random_state": 0, **CODES}
FOREST = {"n_estimators": 3, "max_depth": 3, "random_state": 0, **CODES}


def fit_on_dask():
    import dask.dataframe as dd
    from distributed import Client

    with Client(processes=False, dashboard_address=None):
        return nk.distributed.fit(nk.ItemKNN(4), dd.from_pandas(NAMED, 2))


CASES = {
    "item-knn": lambda: nk.ItemKNN(4).fit(RATED),
    "item-knn-text": lambda: nk.ItemKNN(4, "pearson").fit(NAMED),
    "item-knn-binary": lambda: nk.ItemKNN(8, weighting="bm25").fit(RATED[["user", "item"]]),
    "item-knn-dask": fit_on_dask,
    "user-knn": lambda: nk.UserKNN(3).fit(NAMED),
    "ease": lambda: nk.EASE(5).fit(RATED),
    "popular": lambda: nk.Popular().fit(NAMED),
    "neighbours": lambda: nk.NearestNeighbors(3, metric="manhattan").fit(NUMBERS),
    "knn-classifier": lambda: nk.KNeighborsClassifier(3).fit(NUMBERS, TWO),
    "knn-regressor": lambda: nk.KNeighborsRegressor(3, feature_weights=[1, 2]).fit(NUMBERS, AMOUNT),
    "k-means": lambda: nk.KMeans(3, random_state=0).fit(NUMBERS),
    "tree-classifier": lambda: nk.DecisionTreeClassifier(multiway=True, **CODES).fit(MIXED, TWO),
    "tree-regressor": lambda: nk.DecisionTreeRegressor(max_depth=3).fit(BLANKS, AMOUNT),
    "forest-classifier": lambda: nk.RandomForestClassifier(**FOREST).fit(MIXED, THREE),
    "forest-regressor": lambda: nk.RandomForestRegressor(**FOREST).fit(MIXED, AMOUNT),
    "perceptron": lambda: nk.Perceptron(**CODES).fit(MIXED, THREE),
    "mlp-classifier": lambda: nk.MLPClassifier(**NETWORK).fit(MIXED, TWO),
    "mlp-regressor": lambda: nk.MLPRegressor(**NETWORK).fit(MIXED, AMOUNT),
    "map": lambda: nk.SelfOrganizingMap((2, 3), random_state=0, **CODES).fit(MIXED),
    "linear": lambda: nk.LinearRegression(**CODES).fit(MIXED, AMOUNT),
    "logit": lambda: nk.LogisticRegression(**CODES).fit(MIXED, TWO),
    "logit-penalised": lambda: nk.LogisticRegression(C=1).fit(NUMBERS, TWO),
    "pca": lambda: nk.PCA(2, standardize=True, **CODES).fit(MIXED),
    "svc-linear": lambda: nk.SVC(kernel="linear", **CODES).fit(MIXED, TWO),
    "svc-rbf": lambda: nk.SVC(**CODES).fit(MIXED, THREE),
    "svc-poly": lambda: nk.SVC(kernel="poly", degree=2, coef0=1).fit(NUMBERS, TWO),
    "preprocessor": lambda: nk.Preprocessor(bins=3, **CODES).fit(BLANKS),
    "merger": lambda: nk.CategoryMerger(min_count=2, max_groups=2).fit(MIXED, TWO),
    "pipeline": lambda: make_pipeline(
        nk.Preprocessor(), "passthrough", nk.PCA(2), nk.KNeighborsClassifier(3)
    ).fit(BLANKS, TWO),
}
METHODS = ["predict", "predict_proba", "decision_function", "transform", "kneighbors"]


def answers(model):
    """What a model says of a few rows or users, as lists."""
    if hasattr(model, "recommend_for"):
        found = recommendations(model)
    else:
        rows = MIXED.assign(debt=NUMBERS.debt + 0.05)[list(model.feature_names_in_)][5:10]
        found = {name: getattr(model, name)(rows) for name in METHODS if hasattr(model, name)}
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def recommendations(model):
    on_dask = hasattr(model, "catalogue_")
    log = NAMED if on_dask or model.ratings_.items.dtype == object else RATED
    lists = model.recommend_for({log.item[0]: 5, log.item[3]: 2}, n=3)
    found = {"items for a stranger": lists.items, "scores for a stranger": lists.scores}
    if not on_dask:
        lists = model.recommend(n=2)
        predicted = model.predict(log.user[:5], log.item[5:10])
        found |= {"items": lists.items, "scores": lists.scores, "predicted": predicted}
    return found


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{FORMAT}")
    folder.mkdir(exist_ok=True)
    for name in sys.argv[1:] or CASES:
        if not (path := folder / f"{name}.nk").exists():
            model = CASES[name]()
            path.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")
            nk.save(model, path)
