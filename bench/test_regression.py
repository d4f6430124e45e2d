"""The logit, least squares and PCA beside scikit-learn, with and without intelex."""

import functools
import importlib

import numpy as np
import pandas as pd
import pytest
import workloads
from sklearn.metrics import log_loss

import nearkin as nk

TABLES = [
    "1M x 50, float64",
    "300k x 17, float32",
    "30k x 300, float64",
    "200k x 21, frame",
    "1k x 8, float64",
]


@functools.lru_cache(maxsize=1)
def data(name):
    rows, columns, kind = (
        name.replace("k", "000").replace("M", "000000").replace(" x", ",").split(", ")
    )
    X, y = workloads.table(int(rows), int(columns))
    return pd.DataFrame(X.astype(float)) if kind == "frame" else X.astype(kind), y


def module(contender, area):
    if contender == "intelex":
        return pytest.importorskip(f"sklearnex.{area}")
    return nk if contender == "nearkin" else importlib.import_module(f"sklearn.{area}")


@pytest.mark.parametrize("contender", ["nearkin", "intelex", "scikit-learn"])
@pytest.mark.parametrize("name", TABLES)
def test_logit(race, name, contender):
    """Only ours gives standard errors."""
    X, y = data(name)
    model = module(contender, "linear_model").LogisticRegression()
    race(f"logit, {name}", contender, lambda: model.fit(X, y))
    loss = log_loss(y, model.predict_proba(X)[:, 1].astype(float), normalize=False)
    assert -nk.LogisticRegression().fit(X, y).log_likelihood_ <= loss * (1 + 1e-7)


@pytest.mark.parametrize("ours", [True, False], ids=["ours", "theirs"])
@pytest.mark.parametrize(
    ("name", "peer"), [*((n, "scikit-learn") for n in TABLES), (TABLES[0], "intelex")]
)
def test_least_squares(race, name, peer, ours):
    X, y = data(name)
    y, contender = y + np.asarray(X)[:, 0], "nearkin" if ours else peer
    model = module(contender, "linear_model").LinearRegression()
    race(f"least squares, {name}, beside {peer}", contender, lambda: model.fit(X, y))
    assert nk.LinearRegression().fit(X, y).rss_ == pytest.approx(
        ((y - model.predict(X)) ** 2).sum()
    )


@pytest.mark.parametrize("contender", ["nearkin", "intelex", "scikit-learn"])
@pytest.mark.parametrize("name", TABLES)
def test_pca(race, name, contender):
    X = data(name)[0]
    model = module(contender, "decomposition").PCA()
    race(f"PCA, {name}", contender, lambda: model.fit(X), rounds=5)
    expected = np.linalg.eigvalsh(np.cov(X, rowvar=False))[::-1]
    np.testing.assert_allclose(model.explained_variance_, expected, 1e-3)
