"""Columns and rows that would flatter or mislead a comparison."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from loans import LOANS
from sklearn.datasets import load_diabetes
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import nearkin as nk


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


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("by_name", [True, False])
def test_no_model_sees_the_target_or_what_is_dropped(frame, by_name):
    table = frame(LOANS)
    y = "default" if by_name else table["default"]
    own = make_pipeline(nk.Preprocessor(), GaussianNB())
    for model in (own, "tree"):
        result = nk.compare(
            table, y, model, drop=["loan_id"], nominal=["late_payments"], random_state=0
        )
        assert list(result.best.feature_names_in_) == list(LOANS.columns[1:-1])
        assert 0.65 < result.test.auc < 0.9
        assert len(result.best.predict(table)) == 1500
    assert "late_payments" in result.best[0].transform(LOANS).select_dtypes("category")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(
    "y", [LOANS[["default"]], LOANS.default.to_numpy(), list(LOANS.default), LOANS.default == "yes"]
)
def test_the_targets_column_is_found_by_its_values(frame, y, result):
    found = nk.compare(frame(LOANS), y, "regression", random_state=0)
    assert found.table.auc["regression"] == pytest.approx(result.table.auc["regression"])
    assert found.notes[0] == "Column 'default' holds the target, and was left out."


def test_no_model_sees_the_target_in_an_array():
    X, y = load_diabetes(return_X_y=True)
    models = {"ours": "regression", "own": make_pipeline(nk.LinearRegression())}
    apart = nk.compare(X, y, "regression", random_state=0).test.r2
    for model in models.values():
        result = nk.compare(np.c_[y, X], y, model, random_state=0)
        assert result.test.r2 == pytest.approx(apart)
        assert len(result.best.predict(np.c_[y, X])) == len(y)
    assert nk.compare(np.c_[y, X], y, "regression", keep=[0]).test.r2 == pytest.approx(1)


def test_a_serial_measurement_is_used_and_an_id_can_be_kept():
    rng = np.random.default_rng(1)

    def compared(name, values, **options):
        table = pd.DataFrame({name: values, "other": rng.random(300)})
        y = 2 * values + rng.normal(0, 20, 300)
        return nk.compare(table, y, "regression", random_state=0, **options)

    doses = np.arange(100, 400)
    for values in (doses, rng.permutation(doses), rng.permutation(300)):
        result = compared("dose", values)
        assert result.test.r2 > 0.95
        assert "'dose' looks like a row id, but was used" in result.notes[0]
    for name, values in {"n": np.arange(300), "CaseNo": rng.permutation(doses)}.items():
        assert compared(name, values).test.r2 < 0.1
        assert compared(name, values, keep=[name]).test.r2 > 0.95


def notes_of(table, target="default"):
    return " ".join(nk.compare(table, target, "baseline", random_state=0).notes)


def test_ids_are_told_from_measurements():
    rng = np.random.default_rng(0)
    table = LOANS[:24].drop(columns="loan_id").assign(default=["no", "yes"] * 12)
    table = table.assign(
        name=[f"firm {n}" for n in range(24)],
        column_1=np.arange(24) * 7,
        price_index=rng.permutation(900)[:24],
    )
    assert notes_of(table) == (
        "Column 'name' looks like a row id, and was left out: name it in keep to use it. "
        "Column 'column_1' looks like a row id, and was left out: name it in keep to use it. "
        "With 24 rows, chance sways the choice and the figures."
    )
    remark = ("call " + LOANS.loan_id.astype(str)).where(LOANS.late_payments > 1)
    assert "remark" not in notes_of(LOANS.assign(remark=remark))


def test_other_reasons_for_care_are_noted():
    table = LOANS[:200].drop(columns="loan_id")
    assert not notes_of(table)
    assert "'amount' alone gives" in notes_of(table.assign(default=table.amount > 30_000))
    assert "repeat another's inputs" in notes_of(pd.concat([table] * 3))
    assert not notes_of(table[["job", "late_payments", "default"]])  # which repeat by chance
    assert "taken for classes" in notes_of(table, "late_payments")
    typed = table.assign(income=[*map(str, np.arange(180) % 60), *["12k"] * 20])
    assert "'income' has '12k' among its numbers" in notes_of(typed)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("amount", np.log),
        ("amount", lambda amount: -amount.clip(upper=amount.median())),
        ("amount", lambda amount: pd.qcut(amount, 3, labels=["low", "mid", "high"])),
        ("amount", lambda amount: amount.between(*amount.quantile([0.3, 0.7]))),
        ("job", lambda job: job.fillna("none").str.len() > 5),
    ],
)
def test_the_column_that_the_target_was_made_from_is_left_out(name, make):
    loans = LOANS[:50]
    found = nk.compare(loans, make(loans[name]), ["tree"], random_state=0)
    assert name not in found.best.feature_names_in_
    assert f"The target was made from column {name!r}, which was left out." in found.notes
    found = nk.compare(loans, make(loans[name]), ["tree"], keep=[name], random_state=0)
    assert name in found.best.feature_names_in_


def test_a_running_total_predicts_its_next_value():
    table = pd.DataFrame({"meter": np.random.default_rng(0).uniform(0, 10, 400).cumsum()})
    found = nk.compare(table, table.meter.shift(-1), ["regression"], random_state=0)
    assert found.test.rmse == pytest.approx(10 / 12**0.5, rel=0.2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("make", [np.log, lambda a: a / 3, lambda a: a > a.median()])
def test_the_source_of_the_target_is_found_in_a_table_sorted_by_it(make, dtype):
    rng = np.random.default_rng(0)
    amounts = np.sort(rng.lognormal(5, 1, 300).round(2)).astype(dtype)
    table = pd.DataFrame({"a": rng.normal(size=300), "amount": amounts})
    result = nk.compare(table, make(table.amount), ["baseline"], random_state=0)
    assert result.notes == ["The target was made from column 'amount', which was left out."]


@pytest.mark.parametrize("row", [0, 150, 199])
def test_a_stray_word_in_a_column_of_objects_may_fall_in_any_part(row):
    table = pd.DataFrame({"size": np.arange(200) % 40, "y": np.arange(200) % 40 > 30}, dtype=object)
    table.loc[row, "size"] = "unknown"
    result = nk.compare(table, "y", ["tree", "knn"], time=np.arange(200), random_state=0)
    assert "Column 'size' has 'unknown' among its numbers" in result.notes[0]
    assert result.table.auc.notna().all()
    np.testing.assert_array_equal(
        result.best.predict(table[1:40]), result.best.predict(table)[1:40]
    )
    assert table.loc[1, "size"] == 1


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_time_column_is_no_row_id(shuffled):
    table = pd.DataFrame({"day": np.arange(1, 301), "a": np.cos(np.arange(300))})
    table = table.assign(y=table.day / 2 + table.a)
    table = table.sample(frac=1, random_state=0) if shuffled else table
    assert nk.compare(table, "y", ["regression"], time="day").test.rmse < 1e-9


def test_a_blank_among_numbers_held_as_objects_makes_no_text():
    table = pd.DataFrame({"a": np.linspace(0, 1, 100).astype(object), "b": 0.5})
    table.loc[5, "a"] = pd.NaT
    result = nk.compare(table, np.linspace(0, 2, 100), ["regression"], random_state=0)
    assert result.table.r2.iloc[0] > 0.8
