"""Which rows of a comparison train, tune, validate and test."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from loans import LOANS
from safetensors import safe_open
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline

import nearkin as nk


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
    files = (safe_open(tmp_path / name, "numpy").metadata() for name in ("before", "after"))
    assert next(files) == next(files)  # whose checksum covers every array
    assert getattr(before.test, before.metric) != getattr(after.test, after.metric)
    assert not set(table.branch[test]) & set(table.branch[before.parts["training"]])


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


@pytest.mark.parametrize("cv", [None, 2])
@pytest.mark.parametrize("kind", ["pandas", "Polars", "Arrow"])
@pytest.mark.parametrize(
    "months", [["10", "11", "12", "1", "2"], ["Oct", "Nov", "Dec", "Jan", "Feb"]]
)
def test_ordered_categories_are_times(months, kind, cv):
    month = pd.Categorical.from_codes(np.arange(200) // 40, months, ordered=True)
    table = LOANS[:200].assign(month=month)
    if kind == "Polars":
        table = pl.from_pandas(table).with_columns(
            pl.col("month").cast(pl.String).cast(pl.Enum(months))
        )
    elif kind == "Arrow":
        table = pa.table(table)
    assert len(nk.split(table, time="month")[2]) == 40
    found = nk.compare(table, "default", ["tree"], time="month", cv=cv)
    assert found.parts["test"].tolist() == list(range(160, 200))


@pytest.mark.parametrize("by", ["time", "groups"])
def test_folds_that_differ_in_their_positives_lend_a_constant_no_skill(by):
    rng = np.random.default_rng(0)
    X, months = rng.normal(size=(1200, 1)), np.arange(1200) // 60
    y = rng.random(1200) < (months + 1) / 22 + X[:, 0] / 20
    result = nk.compare(X, y, ["baseline", "regression"], cv=4, random_state=0, **{by: months})
    assert result.table.auc["baseline"] == 0.5 < result.table.auc["regression"]


@pytest.mark.parametrize("by", ["time", "groups"])
def test_tuning_does_not_reward_learning_related_rows_by_heart(by):
    rng = np.random.default_rng(0)
    patients = np.arange(2400) // 8
    X = rng.normal(size=(300, 4))[patients] + rng.normal(0, 0.01, (2400, 4))
    y = rng.normal(size=300)[patients]  # nothing carries over to another patient

    def fitted(name):
        result = nk.compare(X, y, [name], random_state=0, **{by: patients})
        assert not any("repeat" in note for note in result.notes)
        return result.best[-1]

    assert fitted("knn").n_neighbors >= 25
    assert fitted("tree").get_n_leaves() < 10
    assert fitted("network").n_iter_ < 40


def test_one_group_to_train_on_is_still_tuned():
    X = np.arange(90.0)[:, None] % 30
    result = nk.compare(X, X[:, 0], ["knn"], keep=[0], groups=np.arange(90) // 30, random_state=0)
    assert result.table.note["knn"] == ""


@pytest.mark.parametrize("by", ["time", "groups"])
def test_tuning_learns_from_most_rows_however_uneven_their_periods(by):
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(2500, 2)), np.repeat([0, 1, 2, 3], [30, 1470, 500, 500])
    y = 2 * np.sin(2 * X[:, 0]) + rng.normal(0, 0.3, 2500)
    result = nk.compare(X, y, ["tree", "network"], random_state=0, **{by: years})
    assert result.table.rmse.max() < 0.5  # the noise is 0.3, and a constant is off by 1.4
