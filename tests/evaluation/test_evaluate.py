import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import nearkin as nk


@pytest.fixture
def owners(textbook):
    table = textbook("ownerExample")
    return table["Class"], table["Probability"]


@pytest.mark.parametrize(("cutoff", "right"), [(0.25, 19), (0.5, 21), (0.75, 18)])
def test_the_textbook_accuracies(owners, cutoff, right):
    assert nk.evaluate(*owners, cutoff).accuracy == right / 24
    assert nk.evaluate(*owners).at(cutoff).error_rate == (24 - right) / 24


def test_the_textbook_auc_and_lift(textbook):
    table = textbook("liftExample")
    result = nk.evaluate(table["actual"], table["prob"])
    assert result.auc == pytest.approx(0.9375)
    # A decile is 2.4 rows and the mean is 1.2 positives, counted down the sorted table.
    positives = np.array([2.4, 2.4, 2.2, 1.6, 1.4, 1, 1, 0, 0, 0])
    assert_allclose(result.lift["lift"], positives / 1.2, atol=1e-12)
    assert result.lift["decile"].tolist() == list(range(1, 11))


def test_the_matrix_is_actual_by_predicted(owners):
    result = nk.evaluate(*owners)
    assert result.positive == "owner"
    assert result.confusion.loc["nonowner", "owner"] == 2
    assert result.confusion.loc["owner", "nonowner"] == 1
    assert (result.confusion.index.name, result.confusion.columns.name) == ("actual", "predicted")


@pytest.mark.parametrize("score", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_equal_scores_are_chance_in_any_order(seed, score):
    y = np.random.default_rng(seed).permutation(np.arange(37) < 11)
    result = nk.evaluate(y, np.full(37, score))
    assert result.auc == 0.5
    assert_allclose(result.lift["lift"], np.ones(10))


def test_close_scores_are_not_tied():
    assert nk.evaluate([0, 1], [0, 1e-10]).auc == 1
    assert nk.evaluate([0, 1], [1, np.nextafter(1, 2)]).auc == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_score_at_the_cutoff_is_positive(dtype):
    assert nk.evaluate([0, 1], np.array([0.6, 0.7], dtype), 0.7).accuracy == 1


@given(
    st.integers(0, 10**6), st.sampled_from([1, 2, 9]), st.sampled_from([0.1, 0.8]), st.booleans()
)
def test_scores_agree_with_scikit_learn(seed, digits, share, weighted):
    rng = np.random.default_rng(seed)
    y = np.append([0, 1], rng.random(60) < share)
    scores = (rng.random(62) + 0.3 * y).round(digits)
    weights = np.append([1, 1], rng.choice([0, 0.3, 2.5], 60)) if weighted else None
    result = nk.evaluate(y, scores, sample_weight=weights)
    same = {"sample_weight": weights}
    assert result.auc == pytest.approx(metrics.roc_auc_score(y, scores, **same))
    assert_allclose(result.confusion, metrics.confusion_matrix(y, scores >= 0.5, **same), atol=1e-9)
    assert result.sensitivity == pytest.approx(metrics.recall_score(y, scores >= 0.5, **same))
    assert result.specificity == pytest.approx(metrics.recall_score(1 - y, scores < 0.5, **same))
    assert result.precision == pytest.approx(metrics.precision_score(y, scores >= 0.5, **same))
    false, true, cutoffs = metrics.roc_curve(y, scores, drop_intermediate=False, **same)
    assert_allclose(result.roc, np.column_stack([cutoffs, false, true]))

    each = np.ones(62) if weights is None else weights
    flagged = scores >= cutoffs[:, None]
    assert_allclose(result.gains["rows"], flagged @ each)
    assert_allclose(result.gains["positives"], flagged @ (each * y))
    totals = 2 * (flagged @ (each * (1 - y))) + 7 * (~flagged @ (each * y))
    cutoff, cost = result.cheapest(false_positive=2, false_negative=7)
    assert cost == pytest.approx(totals.min())
    assert totals[cutoffs == cutoff] == pytest.approx([cost])


def test_weights_act_as_repeated_rows(owners):
    times = np.arange(24) % 4
    repeated = nk.evaluate(*(column.repeat(times) for column in owners))
    assert_allclose(nk.evaluate(*owners, sample_weight=times).lift, repeated.lift, atol=1e-12)


def test_the_first_class_may_be_positive(owners):
    y, p = owners
    named = pd.DataFrame({"owner": p, "nonowner": 1 - p})
    for scores in (1 - p, np.column_stack([1 - p, p]), named):
        result = nk.evaluate(y, scores, positive="nonowner")
        assert (result.auc, result.sensitivity) == pytest.approx((0.9375, 10 / 12))
        assert_array_equal(result.confusion, [[10, 2], [1, 11]])


def test_costs_are_shown_and_leave_the_cutoff(owners):
    result = nk.evaluate(*owners, costs={"false_positive": 1, "false_negative": 5})
    assert (result.cutoff, result.cheapest()) == (0.5, (0.2179, 4))
    assert "cost at this cut-off    7\ncheapest cut-off        0.2179" in repr(result)
    assert nk.evaluate(*owners, costs=(1, 5)).at(0.9).cheapest() == (0.2179, 4)


def test_flagging_nobody_may_be_cheapest():
    result = nk.evaluate([1, 0], [0.2, 0.9])
    assert result.cheapest(false_positive=9, false_negative=1) == (np.inf, 1)
    assert_array_equal(result.at(np.inf).confusion, [[1, 0], [1, 0]])
    assert np.isnan(result.at(np.inf).precision)


@pytest.mark.parametrize(
    "pair", [(0, 1), (False, True), (1, 2), (-1, 1), (-1, 0), (1.0, 2.0), (0.0, 1.0), ("n", "y")]
)
@pytest.mark.parametrize("place", [0, 1])
def test_labels_of_two_classes(pair, place):
    y, predicted = np.array(pair)[[[0, 0, 0, 1, 1], [0, 0, 1, 1, 1]]]
    result = nk.evaluate(y, predicted, positive=pair[place])
    assert_array_equal(result.confusion, [[2, 1], [0, 2]])
    assert result.sensitivity == (2 / 3, 1)[place]
    assert result.per_class["count"].tolist() == [3, 2]


@pytest.mark.parametrize(
    ("y", "predicted", "matrix"),
    [
        ([1, 2, 2], [1, 1, 1], [[1, 0], [2, 0]]),
        ([1, 2, 2], [1.0, 2.0, 1.0], [[1, 0], [1, 1]]),
        ([1, 2, 2], [True, True, True], [[0, 1], [0, 2]]),
        ([1, 2, 2], [0.0, 1.0, 1.0], [[1, 0], [0, 2]]),
        ([1, 2, 2], [1, 2, 3], [[1, 0, 0], [0, 1, 1], [0, 0, 0]]),
        (["n", "y", "y"], [0, 1, 0], [[1, 0], [1, 1]]),
        ([1, 1, 1], [0, 1, 1], [[0, 0], [1, 2]]),
    ],
)
def test_numbers_that_could_be_labels_or_scores(y, predicted, matrix):
    assert_array_equal(nk.evaluate(y, predicted).confusion, matrix)


def test_whole_numbers_may_be_scores():
    assert nk.evaluate([0, 0, 1], [1, 2, 5]).auc == 1
    assert nk.evaluate([1, 1, 2], [1, 2, 5], cutoff=3).accuracy == 1
    assert nk.evaluate([0, 0, 1], [1.0, 1.0, 0.0], positive=0).auc == 1


@pytest.mark.parametrize(
    "classes", [["a", "b", "c", "d"], np.array([3, 5, 8, 9], ">i4"), list(range(20))]
)
def test_several_classes_agree_with_scikit_learn(classes):
    rng = np.random.default_rng(0)
    y, table, weights = rng.choice(classes, 400), rng.random((400, len(classes))), rng.random(400)
    predicted = np.array(classes)[table.argmax(axis=1)]
    same = {"sample_weight": weights}
    precision, recall, f1, count = metrics.precision_recall_fscore_support(y, predicted, **same)
    others = metrics.multilabel_confusion_matrix(y, predicted, **same)[:, 0]
    rates = np.column_stack([count, recall, others[:, 0] / others.sum(axis=1), precision, f1])
    named = pl.DataFrame(table, list(map(str, classes)))[:, ::-1]
    for scores in (predicted, table, named):
        result = nk.evaluate(y, scores, **same)
        assert_allclose(result.confusion, metrics.confusion_matrix(y, predicted, **same))
        assert_allclose(result.per_class, rates)
        assert result.accuracy == pytest.approx(metrics.accuracy_score(y, predicted, **same))


def test_named_columns_may_hold_a_class_that_the_rows_lack():
    result = nk.evaluate(["a", "c"], pd.DataFrame(np.eye(3)[:2], columns=["a", "b", "c"]))
    assert_array_equal(result.confusion, [[1, 0, 0], [0, 0, 0], [0, 1, 0]])


CONTAINERS = [
    list,
    np.array,
    pd.Series,
    pl.Series,
    pa.array,
    lambda values: pa.chunked_array([values[:1], values[1:]]),
    lambda values: pd.Series(values, dtype="category"),
    lambda values: pd.Series(values, dtype=object),
    lambda values: pd.Series(values).convert_dtypes(),
    lambda values: pd.DataFrame({"column": values}),
]


@pytest.mark.parametrize("wrap", CONTAINERS)
@pytest.mark.parametrize("y", [["y", "n", "y", "n"], [2, 1, 2, 1], [True, False, True, False]])
def test_any_series_will_do(wrap, y):
    result = nk.evaluate(wrap(y), wrap([0.9, 0.6, 0.4, 0.1]))
    assert (result.auc, result.positive) == (0.75, y[0])
    assert nk.evaluate(wrap(y), wrap(y)).accuracy == 1


@pytest.mark.parametrize("wrap", CONTAINERS)
def test_a_gap_is_named_in_any_series(wrap):
    with pytest.raises(ValueError, match=r"y_true has NaN.* row 1"):
        nk.evaluate(wrap(["a", None, "b"]), [0.1, 0.2, 0.3])
    with pytest.raises(ValueError, match=r"scores has NaN.* row 1"):
        nk.evaluate([0, 1, 1], wrap([0.1, None, 0.3]))


@pytest.mark.parametrize(
    ("y", "scores", "options", "message"),
    [
        ([0, 1], [0.1], {}, "2 rows, but scores has 1"),
        ([], [], {}, "y_true must have a value"),
        ([0, np.nan, 0], [0.1, 0.2, 0.3], {}, "y_true has NaN.* row 1"),
        (["a", np.nan], [0.1, 0.2], {}, "y_true has NaN.* row 1"),
        ([0, 1], np.ma.array([0.1, 0.2], mask=[0, 1]), {}, "scores has NaN in row 1"),
        ([0, 1], [0.1, np.inf], {}, "infinity in row 1"),
        ([0.2, 0.7], [0, 1], {}, "actual classes first"),
        ([1, 1], [0.2, 0.7], {}, "one class"),
        ([1, 1], [[0.2, 0.8], [0.7, 0.3]], {}, "one class"),
        ([0, 1, 2], [0.1, 0.2, 0.3], {}, "only for two classes"),
        ([0, 1], np.eye(3)[:2], {}, "name the columns"),
        ([0, 1], ["0", "1"], {}, "all text or all numbers"),
        (["n", "y"], ["N", "Y"], {}, "spell them alike"),
        (["n", "y"], ["n", "y"], {"cutoff": 0.3}, "need scores"),
        ([0, 1, 2], [0, 1, 2], {"positive": 1}, "needs two classes"),
        ([0, 1], [0.1, 0.2], {"positive": "1"}, "the classes are 0, 1"),
        ([0, 1], [0.1, 0.2], {"cutoff": np.nan}, "cutoff must be finite"),
        ([0, 1], [0.1, 0.2], {"costs": {"fp": 1}}, "costs must be like"),
        ([0, 1], [0.1, 0.2], {"costs": (1, -1)}, "false_negative must be at least 0"),
        ([0, 1], [0.1, 0.2], {"sample_weight": [1, 0]}, "one class"),
        ([0, 1], [0.1, 0.2], {"sample_weight": [1, -1]}, "not negative"),
        ([0, 1], [0.1, 0.2], {"sample_weight": [1]}, "sample_weight has 1"),
    ],
)
def test_bad_input(y, scores, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nk.evaluate(y, scores, **options)


def test_the_result_shares_nothing_with_its_input():
    y, scores = np.array([1, 0, 1]), np.array([0.9, 0.1, 0.4])
    result = nk.evaluate(y, scores)
    assert scores.tolist() == [0.9, 0.1, 0.4]
    y[:], scores[:] = 0, 0
    assert pickle.loads(pickle.dumps(result)).at(0.3).accuracy == 1


@pytest.mark.parametrize("scores", [[0.1, 0.9], ["<a>", "<b>"]])
def test_the_positive_class_is_shown_as_text(scores):
    result = nk.evaluate(["<a>", "<b>"], scores)
    assert repr(result).startswith("positive class  <b>\n")
    assert "<td>&lt;b&gt;</td>" in result._repr_html_()
    assert "<a>" not in result._repr_html_()


@pytest.mark.parametrize("weighted", [False, True])
def test_regression_agrees_with_scikit_learn(weighted):
    rng = np.random.default_rng(0)
    y = rng.normal(1e6, 3, 50)
    predicted, weights = y + rng.normal(size=50), rng.integers(0, 3, 50) if weighted else None
    result = nk.evaluate_regression(pl.Series(y), predicted[:, None], weights)
    references = {
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    for name, reference in references.items():
        assert getattr(result, name) == pytest.approx(
            reference(y, predicted, sample_weight=weights)
        )


def test_regression_on_awkward_numbers():
    assert nk.evaluate_regression([14.62] * 7, [14.62] * 7).r2 == 1
    assert nk.evaluate_regression([14.62] * 7, [14.0] * 7).r2 == 0
    result = nk.evaluate_regression(np.uint8([0, 200]), np.uint8([100, 100]))
    assert repr(result) == "MSE   10,000\nRMSE  100\nMAE   100\nR^2   0.0000"
    with pytest.raises(ValueError, match="predicted has NaN in row 1"):
        nk.evaluate_regression([1, 2], [1, np.nan])
    with pytest.raises(ValueError, match="2 rows, but predicted has 3"):
        nk.evaluate_regression([1, 2], [1, 2, 3])


def test_a_blank_in_a_pandas_array_is_named():
    with pytest.raises(ValueError, match="no label in row 1"):
        nk.evaluate(pd.array([True, None, False]), [0.1, 0.2, 0.3])
