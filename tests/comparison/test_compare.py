"""The task, the models and the result of a comparison."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from loans import LOANS
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import nearkin as nk


def test_the_default_models_on_two_classes(result):
    assert set(result.table.index) == {
        "baseline",
        "regression",
        "knn",
        "tree",
        "forest",
        "svm",
        "network",
    }
    assert result.table.auc.is_monotonic_decreasing
    assert result.table.auc["baseline"] == 0.5 < 0.7 < result.table.auc.iloc[-2]
    assert (result.table[["fit_seconds", "predict_seconds"]] > 0).all(axis=None)
    assert [len(rows) for rows in result.parts.values()] == [900, 300, 300]
    assert sorted(np.concatenate(list(result.parts.values()))) == list(range(1500))
    for part, figure in [("validation", result.table.auc.iloc[0]), ("test", result.test.auc)]:
        rows = LOANS.iloc[result.parts[part]]
        scores = result.best.predict_proba(rows.drop(columns="default"))[:, 1]
        assert figure == pytest.approx(roc_auc_score(rows.default, scores))
    assert result.test.accuracy == result.best.score(rows, rows.default)
    assert result.notes == [
        "Column 'loan_id' looks like a row id, and was left out: name it in keep to use it."
    ]


def test_amounts_from_an_array():
    X, y = load_diabetes(return_X_y=True)
    result = nk.compare(X, y, random_state=0, metric="mae")
    assert "svm" not in result.table.index
    assert result.table.mae.is_monotonic_increasing
    assert result.table.r2["baseline"] <= 0 < 0.25 < result.table.r2.iloc[:4].min()
    test = result.parts["test"]
    assert result.test.rmse == pytest.approx(
        root_mean_squared_error(y[test], result.best.predict(X[test]))
    )
    assert not result.notes


def test_several_classes_from_polars(backend):
    X, y = load_wine(return_X_y=True, as_frame=True)
    result = nk.compare(pl.from_pandas(X), y.map(dict(enumerate("abc"))).tolist(), random_state=0)
    assert result.table.accuracy.drop("baseline").min() > 0.8
    assert result.test.confusion.shape == (3, 3)


def test_the_positive_class_turns_the_rates_and_not_the_auc():
    usual, turned = (
        nk.compare(LOANS, "default", "svm", positive=p, random_state=0).test for p in (None, "no")
    )
    assert (usual.positive, turned.positive) == ("yes", "no")
    assert (turned.auc, turned.sensitivity) == pytest.approx((usual.auc, usual.specificity))


@pytest.mark.parametrize(
    ("rare", "common", "positive"), [("late", "on time", "late"), ("No", "Yes", "Yes"), (0, 1, 1)]
)
def test_the_class_of_interest_is_the_rare_one_unless_the_labels_say(rare, common, positive):
    y = LOANS.default.map({"yes": rare, "no": common})
    assert nk.compare(LOANS[["amount"]], y, "baseline").test.positive == positive


def test_the_report_writes_large_deciles_in_full(tmp_path):
    y = np.arange(60_000) % 2
    nk.compare(np.zeros((60_000, 1)), y, "baseline").report(tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count("<td>1,200.00</td>") == 10


class Broken(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("out of\nluck")

    predict = fit


def test_any_estimator_joins_and_a_failure_shows_its_reason(result):
    own = make_pipeline(nk.Preprocessor(drop=["loan_id"]), GaussianNB())
    models = ["regression", Broken(), GaussianNB(), own, RidgeClassifier()]
    table = nk.compare(LOANS, "default", models, random_state=0).table
    assert table.note.to_dict()["Broken"] == "failed: out of luck"
    assert table.index[-1] == "Broken"
    assert table.auc["GaussianNB"] == table.auc["GaussianNB (4)"] > 0.7
    assert table.auc["regression"] == result.table.auc["regression"]
    assert not hasattr(own[-1], "classes_")
    with pytest.raises(ValueError, match=r"no model could be fitted \(mine: failed: out of luck"):
        nk.compare(LOANS, "default", {"mine": Broken()})


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (2, 1), (False, True)])
def test_a_regressor_scores_two_numbered_classes(no, yes):
    X, y = LOANS[["amount", "late_payments"]], np.where(LOANS.default == "yes", yes, no)
    result = nk.compare(X, y, nk.LinearRegression(), positive=yes, random_state=0)
    train, _, test = result.parts.values()
    scores = nk.LinearRegression().fit(X.iloc[train], 1.0 * (y[train] == yes)).predict(X.iloc[test])
    assert result.test.auc == pytest.approx(roc_auc_score(y[test] == yes, scores))
    assert result.test.accuracy == pytest.approx(np.mean((scores >= 0.5) == (y[test] == yes)))


def test_a_column_of_lists_is_named_unless_it_is_dropped():
    table = LOANS.assign(tags=[["a", "b"]] * 1500)
    with pytest.raises(TypeError, match="column 'tags'"):
        nk.compare(table, "default", "baseline")
    assert nk.compare(table, "default", "baseline", drop=["tags"]).test.auc == 0.5


def test_a_tree_for_a_rare_class_still_ranks():
    x = np.arange(2000) % 10
    y = np.random.default_rng(0).random(2000) < np.where(x < 2, 0.4, 0.02)  # never the likelier
    result = nk.compare(x[:, None], y, "tree", random_state=0)
    test = result.parts["test"]
    assert result.test.auc == pytest.approx(roc_auc_score(y[test], x[test] < 2), abs=0.02)


def test_trees_do_not_learn_rare_categories_by_heart():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"street": rng.integers(0, 300, 800).astype(str), "x": rng.random(800)})
    result = nk.compare(table, table.x + rng.normal(0, 0.1, 800), "forest", random_state=0)
    assert result.test.r2 > 0.8  # of a possible 0.89


def test_the_cutoff_of_a_margin_is_zero():
    assert nk.compare(LOANS[:200], "default", "svm", random_state=0).test.cutoff == 0


def test_a_bad_cell_is_named_by_its_row_in_the_whole_table(result):
    row = result.parts["test"][-1]
    table = LOANS.assign(income=np.where(LOANS.index == row, np.inf, LOANS.income))
    with pytest.raises(ValueError, match=f"infinity in row {row}, column 'income'"):
        nk.compare(table, "default", random_state=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "outcome"}, "no column 'outcome'"),
        ({"y": [0, 1]}, "1,500 rows, but y"),
        ({"y": ["a"] * 1500}, "1 distinct value"),
        ({"y": [1] + [0] * 1499}, "only one class: 1 is in 1 of the 1,500 rows"),
        ({"y": [None] * 1500}, "blank in every row"),
        ({"y": [*map(str, np.arange(1499) % 99), "12k"]}, "has '12k' among its numbers"),
        ({"drop": list(LOANS.columns)}, "no column is left"),
        ({"groups": "job", "time": "loan_id"}, "not by both"),
        ({"models": ["boosting"]}, "model's name must be one of"),
        ({"models": [GaussianNB]}, "must hold estimators"),
        ({"models": nk.LinearRegression()}, "predicts amounts, but the target holds classes"),
        ({"metric": "rmse"}, "metric must be one of 'auc'"),
        ({"positive": "maybe"}, "one of two classes"),
        ({"sizes": (0.8, 0.2)}, "three shares"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.compare(LOANS, **{"y": "default", **options})


@pytest.mark.parametrize("origin", [pd.Timedelta(0), pd.Timestamp("2024-01-01")])
def test_times_are_not_taken_for_classes(origin):
    with pytest.raises(ValueError, match="dates or durations"):
        nk.compare(LOANS, origin + pd.to_timedelta(np.arange(len(LOANS)) % 30, "D"))


def test_a_predicted_class_that_the_test_rows_lack_is_an_error():
    a = np.random.default_rng(0).normal(size=500)
    y = (a > 0) + ((a > 0.5) & (np.arange(500) < 400)).astype(int)
    result = nk.compare(a[:, None], y, ["tree"], time=np.arange(500), random_state=0)
    assert result.test.accuracy == np.mean(result.best.predict(a[400:, None]) == y[400:]) < 0.9


def test_categories_of_many_numbers_are_classes():
    a = np.arange(600) % 12
    table = pd.DataFrame({"a": a + 0.5, "y": pd.Categorical(a * 37 % 100)})
    assert nk.compare(table, "y", ["tree"], random_state=0).test.accuracy == 1


def test_what_is_said_of_odd_targets():
    X = np.arange(90.0)[:, None] % 7
    assert "'NA' was taken for a class" in nk.compare(X, ["no", "yes", "NA"] * 30, "tree").notes[0]
    assert nk.compare(X, [True, False] * 45, "tree", positive="false").test.positive is False
    with pytest.raises(ValueError, match="infinity in row 2:"):
        nk.compare(X, [np.nan, 0.5, np.inf, *range(87)])
