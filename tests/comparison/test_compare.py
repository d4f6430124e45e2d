from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from safetensors import safe_open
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
    assert result.notes == [
        "Column 'loan_id' looks like a row id, and was left out: name it in keep to use it."
    ]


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


def test_a_bad_cell_is_named_by_its_row_in_the_whole_table(result):
    row = result.parts["test"][-1]
    table = LOANS.assign(income=np.where(LOANS.index == row, np.inf, LOANS.income))
    with pytest.raises(ValueError, match=f"infinity in row {row}, column 'income'"):
        nk.compare(table, "default", random_state=0)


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


@pytest.mark.parametrize("origin", [pd.Timedelta(0), pd.Timestamp("2024-01-01")])
def test_times_are_not_taken_for_classes(origin):
    with pytest.raises(ValueError, match="dates or durations"):
        nk.compare(LOANS, origin + pd.to_timedelta(np.arange(len(LOANS)) % 30, "D"))


def test_a_running_total_predicts_its_next_value():
    table = pd.DataFrame({"meter": np.random.default_rng(0).uniform(0, 10, 400).cumsum()})
    found = nk.compare(table, table.meter.shift(-1), ["regression"], random_state=0)
    assert found.test.rmse == pytest.approx(10 / 12**0.5, rel=0.2)


def test_a_predicted_class_that_the_test_rows_lack_is_an_error():
    a = np.random.default_rng(0).normal(size=500)
    y = (a > 0) + ((a > 0.5) & (np.arange(500) < 400)).astype(int)
    result = nk.compare(a[:, None], y, ["tree"], time=np.arange(500), random_state=0)
    assert result.test.accuracy == np.mean(result.best.predict(a[400:, None]) == y[400:]) < 0.9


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


@pytest.mark.parametrize("by", ["time", "groups"])
def test_tuning_learns_from_most_rows_however_uneven_their_periods(by):
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(2500, 2)), np.repeat([0, 1, 2, 3], [30, 1470, 500, 500])
    y = 2 * np.sin(2 * X[:, 0]) + rng.normal(0, 0.3, 2500)
    result = nk.compare(X, y, ["tree", "network"], random_state=0, **{by: years})
    assert result.table.rmse.max() < 0.5  # the noise is 0.3, and a constant is off by 1.4


def test_a_blank_among_numbers_held_as_objects_makes_no_text():
    table = pd.DataFrame({"a": np.linspace(0, 1, 100).astype(object), "b": 0.5})
    table.loc[5, "a"] = pd.NaT
    result = nk.compare(table, np.linspace(0, 2, 100), ["regression"], random_state=0)
    assert result.table.r2.iloc[0] > 0.8
