from datetime import date, datetime
from enum import Enum

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import nearkin as nk

X = np.array([[0.0, 0], [3, 4]])
FRAME = pd.DataFrame(X, columns=["a", "b"])
LINE, HALVES = np.r_[0:10, 100:110][:, None] * 1.0, np.repeat([0, 1], 10)


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        nk.save(model, tmp_path / "m")
        return nk.load(tmp_path / "m")

    return reload


@pytest.mark.parametrize(
    "table",
    [
        FRAME.set_axis(["a", 1], axis=1),
        FRAME.set_axis(["column_names", "toarray"], axis=1),
        FRAME.astype(pd.SparseDtype(float, 0)),
        FRAME.astype({"b": pd.SparseDtype(int, 0)}),
        pa.record_batch(FRAME),
    ],
)
def test_odd_tables(table):
    assert nk.NearestNeighbors(2).fit(table).kneighbors(table)[0].tolist() == [[0, 5], [0, 5]]


@pytest.mark.parametrize("labels", [[1, 0], [1, 2], [("a", 1), ("a", 2)]])
def test_weights_go_by_labels_that_are_not_text(labels, reloaded):
    frame = FRAME.set_axis(pd.Index(labels), axis=1)
    model = nk.NearestNeighbors(1, feature_weights={labels[0]: 0}).fit(frame)
    for each in (model, reloaded(model)):
        assert each.kneighbors()[0].tolist() == [[4], [4]]


@pytest.mark.parametrize("change", [{"p": 1}, {"metric": "cosine"}, {"feature_weights": range(2)}])
def test_a_saved_model_keeps_the_metric_of_its_fit(change, reloaded):
    model = reloaded(nk.NearestNeighbors(1).fit(X).set_params(**change))
    assert model.kneighbors()[0].tolist() == [[5], [5]]


@pytest.mark.parametrize(
    "y",
    [
        [date(2021, 1, 1), date(2020, 1, 1)],
        [datetime(2021, 1, 1, 5), datetime(2020, 1, 1)],
        pd.Series(pd.to_datetime(["2021-01-01", "2020-01-01"]).tz_localize("Europe/Paris")),
        np.float16([2, 1]),
        np.array([2, 1], ">i4"),
    ],
)
def test_odd_labels_are_saved_and_scored(y, reloaded):
    model = nk.KNeighborsClassifier(1).fit(X, y)
    assert list(reloaded(model).predict(X)) == list(y)
    assert nk.choose_k(model, X, y, validation=(X, y)).table.error[0] == 0


@pytest.mark.parametrize(
    "y", [pd.Series([(1, 2), (0, 1)]), np.array([2**63 + 1, 1], object), np.array([b"b", b"a"])]
)
def test_labels_that_only_pickle_holds(y, reloaded):
    model = nk.KNeighborsClassifier(1).fit(X, y)
    assert model.predict(X).tolist() == y.tolist()
    with pytest.raises(TypeError, match="pickle can"):
        reloaded(model)


@pytest.mark.parametrize(
    ("first", "rows"),
    [
        (TfidfVectorizer(), ["red cat"] * 10 + ["blue eel"] * 10),
        (FunctionTransformer(lambda rows: rows.toarray()), sp.coo_array(LINE)),
    ],
)
def test_choose_k_gives_a_pipeline_the_input_as_it_came(first, rows):
    model = make_pipeline(first, make_pipeline(nk.KNeighborsClassifier()))
    assert nk.choose_k(model, rows, HALVES, ks=[1, 3]).table.error.tolist() == [0, 0]


def test_choose_k_takes_true_for_one():
    choice = nk.choose_k(
        nk.KNeighborsClassifier(), LINE, HALVES, [1], validation=(LINE, HALVES > 0)
    )
    assert choice.table.error.tolist() == [0]


def test_k_means_assigns_a_row_next_to_the_origin():
    assert nk.KMeans(2, init=X[::-1]).fit(X).predict([[1e-200, 0]]).tolist() == [1]


CLASSIFIER, REGRESSOR = nk.KNeighborsClassifier(1), nk.KNeighborsRegressor(1)
GAP = np.where(LINE == 105, np.nan, LINE)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CLASSIFIER.fit(X, ["a", np.nan]), "no label in row 1"),
        (lambda: CLASSIFIER.fit(X, ["1", 1]), "mixes text"),
        (lambda: CLASSIFIER.fit(X, np.ma.array([1, 2], mask=[0, 1])), "no label in row 1"),
        (lambda: CLASSIFIER.fit(X, list(Enum("Kind", "a b"))), "cannot be sorted"),
        (lambda: REGRESSOR.fit(X, np.ma.array([1, 2], mask=[0, 1])), "y has NaN in row 1"),
        (lambda: REGRESSOR.fit(X, ["a", "b"]), "y needs a number in row 0"),
        (lambda: nk.pairwise_distances(FRAME.assign(b=[1, "x"])), "row 1, column 'b'"),
        (lambda: REGRESSOR.fit(FRAME.assign(b=[1, pd.NA]), [1, 2]), "row 1, column 'b'"),
        (lambda: nk.KNeighborsRegressor(1).fit(X, X).set_params(weights="d").predict(X), "one of"),
        (lambda: nk.pairwise_distances([[1, 10**400]]), "row 0, column 1"),
        (lambda: nk.pairwise_distances(pl.LazyFrame({"a": [1]})), "collect"),
        (lambda: nk.pairwise_distances(X, feature_weights="ab"), "feature_weights must be"),
        (lambda: nk.choose_k(REGRESSOR, GAP, HALVES), "X has NaN in row 15"),
        (lambda: nk.choose_k(REGRESSOR, LINE, GAP), "y has NaN in row 15"),
        (lambda: nk.choose_k(REGRESSOR, LINE, HALVES, ks=5), "ks must list"),
        (lambda: nk.choose_k(REGRESSOR, LINE, HALVES, cv=[]), "no folds"),
        (lambda: nk.choose_k(REGRESSOR, LINE, HALVES, validation=LINE), "a pair"),
        (lambda: nk.choose_k(REGRESSOR, X, X, validation=(X, [1, 2])), "number of columns"),
        (lambda: nk.choose_k(CLASSIFIER, X, [0, 1], validation=(X, ["0", "1"])), "none of y's"),
        (lambda: nk.KMeans(2).fit(X, sample_weight=[1e308, 1e308]), "sample_weight goes beyond"),
        (lambda: nk.KMeans(2).fit(X, sample_weight=[1, 0]), "whose sample_weight is not 0"),
        (lambda: nk.KMeans(2, init=FRAME[["b", "a"]]).fit(FRAME), "but init has"),
        (lambda: nk.KMeans(2, init=len).fit(X), "init must be one of"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
