"""Text and category columns, against scikit-learn on pandas' dummies."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import cluster, neighbors

import nearkin as nk

RNG = np.random.default_rng(3)
FRAME = pd.DataFrame(
    {
        "size": RNG.normal(size=90),
        "colour": RNG.choice(["red", "green", "blue"], 90),
        "code": RNG.choice([10, 20, 70], 90),
    }
)
DUMMIES = pd.get_dummies(FRAME, columns=["colour", "code"], prefix_sep="=", dtype=float)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.table, np.asarray])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_neighbours_are_those_of_the_dummies(kind, metric):
    model = nk.NearestNeighbors(4, metric=metric, nominal=[2]).fit(kind(FRAME[:70]))
    expected = neighbors.NearestNeighbors(n_neighbors=4, metric=metric).fit(DUMMIES[:70])
    np.testing.assert_allclose(
        model.kneighbors(kind(FRAME[70:]))[0], expected.kneighbors(DUMMIES[70:])[0], atol=1e-7
    )


def test_a_dummy_has_its_columns_weight_and_a_new_category_has_none(tmp_path):
    table = pd.DataFrame({"day": pd.to_datetime(["2024", None]), "x": [0, 3], "c": ["a", "b"]})
    model = nk.NearestNeighbors(2, feature_weights={"day": 0, "c": 8}).fit(table)
    nk.save(model, tmp_path / "model")
    for each in (model, nk.load(tmp_path / "model")):
        distances, _ = each.kneighbors(table.assign(c=["a", "new"]))
        np.testing.assert_allclose(distances, [[0, 5], [8**0.5, 17**0.5]])


def test_choose_k_takes_text():
    model, y = nk.KNeighborsRegressor(nominal=["code"]), FRAME["size"] ** 2
    expected = nk.choose_k(nk.KNeighborsRegressor(), DUMMIES, y).table
    pd.testing.assert_frame_equal(nk.choose_k(model, FRAME, y).table, expected)


@pytest.mark.parametrize("init", [FRAME[:3], DUMMIES[:3].to_numpy()])
def test_centres_hold_the_categories_shares(init):
    model = nk.KMeans(3, init=init, nominal=["code"], tol=0).fit(FRAME)
    expected = cluster.KMeans(3, init=DUMMIES[:3], tol=0).fit(DUMMIES)
    assert model.input_names_ == list(DUMMIES)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-12)


def test_saved_clusters_keep_their_categories(tmp_path):
    model = nk.KMeans(3, random_state=0).fit(FRAME)
    nk.save(model, tmp_path / "model")
    assert (nk.load(tmp_path / "model").predict(FRAME) == model.labels_).all()


def test_a_blank_category_is_named():
    with pytest.raises(ValueError, match="row 1, column 'c'"):
        nk.KMeans(1).fit(pd.DataFrame({"c": ["a", None]}))
