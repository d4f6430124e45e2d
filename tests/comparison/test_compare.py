from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import nearkin as nk

LOANS = pd.read_csv(Path(__file__).parents[2] / "examples" / "loans.csv")
FIGURES = ["auc", "accuracy", "note"]


@pytest.fixture(scope="module")
def result():
    return nk.compare(LOANS, "default", random_state=0)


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
    assert result.notes == ["Column 'loan_id' looks like a row id, and was left out."]


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("target", ["default", "amount"])
def test_the_test_rows_change_no_fitted_value_and_no_choice(target, cv, tmp_path):
    table = LOANS[:400].assign(
        branch=np.arange(400) % 97
    )  # groups, so the split ignores the target
    before = nk.compare(table, target, cv=cv, groups="branch", random_state=1)
    changed, test = table.copy(), before.parts["test"]
    changed.loc[test, ["income", "amount", "loan_id"]] *= -1000
    changed.loc[test, ["job", "debt_ratio"]] = ["pirate", np.nan]
    changed.loc[test, "default"] = changed.default[test].map({"yes": "no", "no": "yes"})
    after = nk.compare(changed, target, cv=cv, groups="branch", random_state=1)

    pd.testing.assert_frame_equal(
        *(r.table.filter(regex="^(?!.*seconds)") for r in (before, after))
    )
    nk.save(before.best, tmp_path / "before")
    nk.save(after.best, tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()
    assert getattr(before.test, before.metric) != getattr(after.test, after.metric)
    assert not set(table.branch[test]) & set(table.branch[before.parts["training"]])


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


class Broken(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("out of\nluck")

    predict = fit


def test_any_estimator_joins_and_a_failure_shows_its_reason(result):
    own = make_pipeline(nk.Preprocessor(drop=["default", "loan_id"]), GaussianNB())
    models = ["regression", Broken(), GaussianNB(), own, RidgeClassifier()]
    table = nk.compare(LOANS, "default", models, random_state=0).table
    assert table.note.to_dict()["Broken"] == "failed: out of luck"
    assert table.index[-1] == "Broken"
    assert table.auc["GaussianNB"] == table.auc["GaussianNB (4)"] > 0.7
    assert table.auc["regression"] == result.table.auc["regression"]
    assert not hasattr(own[-1], "classes_")
    with pytest.raises(ValueError, match=r"no model could be fitted \(mine: failed: out of luck"):
        nk.compare(LOANS, "default", {"mine": Broken()})


def test_suspect_columns_are_pointed_out():
    table = LOANS.sort_values("default").assign(
        serial=np.arange(1500),
        reference=lambda t: "L" + t.loan_id.astype(str),
        day=pd.date_range("2020-01-01", periods=1500)[np.random.default_rng(0).permutation(1500)],
        written_off=lambda t: t.amount.where(t.default == "yes"),
        default=lambda t: t.default.where(t.loan_id > 1003),
    )
    result = nk.compare(table, "default", ["regression"], random_state=0)
    assert [note.split("'")[1] for note in result.notes[1:]] == [
        "loan_id",
        "serial",
        "reference",
        "written_off",
    ]
    assert result.notes[0].endswith("left out: 3.")
    assert "gives the target away" in result.notes[-1]
    assert "has a penalty, since the classes are separated" in result.table.note["regression"]
    with_tax = nk.compare(LOANS.assign(tax=LOANS.amount * 0.19), "amount", "baseline")
    assert "'tax' alone gives" in with_tax.notes[-1]


def test_in_time_order_no_fold_learns_from_the_future():
    seen = []

    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_, self.last_ = np.unique(y), X.loan_id.max()
            return self

        def predict(self, X):
            seen.append(X.loan_id.min() - self.last_)
            return np.full(len(X), "no")

    shuffled = LOANS.sample(frac=1, random_state=0)
    nk.compare(shuffled, "default", make_pipeline(Spy()), cv=3, time="loan_id")
    assert seen == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "outcome"}, "no column 'outcome'"),
        ({"y": [0, 1]}, "1,500 rows, but y"),
        ({"y": ["a"] * 1500}, "1 distinct value"),
        ({"y": [1] + [0] * 1499}, "only one class"),
        ({"models": ["boosting"]}, "model's name must be one of"),
        ({"models": [GaussianNB]}, "must hold estimators"),
        ({"metric": "rmse"}, "metric must be one of 'auc'"),
        ({"positive": "maybe"}, "one of two classes"),
        ({"sizes": (0.8, 0.2)}, "three shares"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.compare(LOANS, **{"y": "default", **options})
