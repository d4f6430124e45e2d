import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from nearkin._base.columns import Columns

LOANS = {
    "job": ["sales", "clerk", None, "sales"],
    "debt": [1.5, None, 0.1, 4.0],
    "owner": [True, False, None, True],
    "region": [30, 10, 20, None],
}
LOAN_VALUES = [[1, 1.5, 1, 2], [0, nan, 0, 0], [nan, 0.1, nan, 1], [1, 4, 1, nan]]
FRAMES = {
    "pandas": pd.DataFrame,
    "objects": lambda data: pd.DataFrame(data, dtype=object),
    "nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "arrow-backed": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}
each_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


def labels(columns):
    return [None if found is None else found.tolist() for found in columns.categories]


@each_frame
def test_every_kind_of_frame_gives_the_same_matrix(frame):
    columns, values = Columns.fit(frame(LOANS), ["region"])
    assert columns.names == ["job", "debt", "owner", "region"]
    assert labels(columns) == [["clerk", "sales"], None, None, [10, 20, 30]]
    assert columns.nominal.tolist() == [True, False, False, True]
    assert values.flags.c_contiguous
    assert_array_equal(values, np.array(LOAN_VALUES), strict=True)
    for other in FRAMES.values():
        assert_array_equal(columns.encode(other(LOANS)), LOAN_VALUES)


def test_an_object_array_is_read_column_by_column():
    columns, values = Columns.fit(np.array(list(LOANS.values()), object).T, [-1])
    assert columns.names == ["x0", "x1", "x2", "x3"]
    assert_array_equal(values, LOAN_VALUES)


def test_text_of_an_array_is_numeric_only_if_it_all_converts():
    columns, values = Columns.fit(np.array([["7", 1.5], ["a", 2]]), None)
    assert_array_equal(values, [[0, 1.5], [1, 2]])
    assert_array_equal(columns.encode(np.array([["7", "3"]])), [[0, 3]])


@each_frame
def test_digits_in_a_frame_stay_text(frame):
    assert labels(Columns.fit(frame({"zip": ["10", "010"]}), None)[0]) == [["010", "10"]]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"c": pd.Categorical(["b", None, "a"], ["z", "b", "a"])}),
        pd.DataFrame({"c": pd.Categorical([10, None, 9])}),
        pd.DataFrame({"c": pd.cut([2, 9, 1], [0, 1, 2])}),
        pd.DataFrame({"c": ["b", pd.NA, 1]}),
        pl.DataFrame({"c": ["b", None, "a"]}, {"c": pl.Categorical}),
        pl.DataFrame({"c": ["b", None, "a"]}, {"c": pl.Enum(["z", "b", "a"])}),
        pa.table({"c": pa.array(["b", None, "a"]).dictionary_encode()}),
        pa.table({"c": pa.array([10, None, 9]).dictionary_encode()}),
    ],
)
def test_categories_are_those_met_in_sorted_order(table):
    columns, values = Columns.fit(table, None)
    assert len(columns.categories[0]) == 2
    assert_array_equal(values, [[1], [nan], [0]])


@each_frame
def test_new_categories_and_blank_columns_at_prediction(frame):
    columns, _ = Columns.fit(frame(LOANS), ["region"])
    later = {**LOANS, "job": ["a", "pilot", "z", "sales"], "region": [20.0, None, 20.5, 99.0]}
    assert_array_equal(columns.encode(frame(later)).T[[0, 3]], [[-1, -1, -1, 1], [1, nan, -1, -1]])
    assert_array_equal(columns.encode(frame(dict.fromkeys(LOANS, (None,)))), [[nan] * 4])


@pytest.mark.parametrize("kind", ["objects", "arrow-backed", "polars", "arrow"])
def test_long_codes_with_blanks_stay_apart(kind):
    _, values = Columns.fit(FRAMES[kind]({"id": [2**60 + 1, None, 2**60]}), [0])
    assert_array_equal(values, [[1], [nan], [0]])


@each_frame
def test_decimals_are_numbers(frame):
    _, values = Columns.fit(frame({"price": [Decimal("1.25"), None]}), None)
    assert_array_equal(values, [[1.25], [nan]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_float_array_is_not_copied(dtype):
    table = np.array([[1, nan], [3, 4]], dtype)
    columns, values = Columns.fit(table, None)
    assert values is table
    assert columns.encode(table) is table


def test_coding_leaves_the_callers_array_alone():
    table = np.array([[7.0], [5.0]])
    assert_array_equal(Columns.fit(table, [0])[1], [[1], [0]])
    assert_array_equal(table, [[7], [5]])


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [("?", "f4"), ("i2", "f4"), ("f2", "f4"), ("f4", "f4"), ("i4", "f8"), ("f8", "f8")],
)
def test_float32_only_where_it_holds_the_type(dtype, expected):
    numbers = np.ones(5000, dtype)
    assert Columns.fit(numbers[:, None], None)[1].dtype == expected
    _, values = Columns.fit(pd.DataFrame({"n": numbers, "text": "a"}), None)
    assert_array_equal(values, np.tile(np.array([1, 0], expected), (5000, 1)), strict=True)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("nominal", [None, ["b"]])
def test_infinity_is_located(frame, nominal):
    with pytest.raises(ValueError, match="infinity in row 1, column 'b'"):
        Columns.fit(frame({"a": ["u", "v"], "b": [0.5, -np.inf]}), nominal)


@each_frame
@pytest.mark.parametrize("day", [datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2)])
def test_dates_are_refused(frame, day):
    with pytest.raises(ValueError, match="column 'day' of X holds dates"):
        Columns.fit(frame({"day": [day, None]}), None)


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        (np.array([[0, nan], [np.inf, 1]]), ValueError, "infinity in row 1, column 'x0'"),
        (np.array([[1j]]), ValueError, "Complex data not supported"),
        (np.array([[1j]], object), ValueError, "Complex data not supported"),
        (np.array([[{}], [1]], object), TypeError, "argument must be a string or a real number"),
    ],
)
def test_bad_arrays(table, error, message):
    with pytest.raises(error, match=message):
        Columns.fit(table, None)


@each_frame
@pytest.mark.parametrize(
    ("before", "nominal", "now", "message"),
    [
        (1, None, "1", "holds text, but held numbers"),
        (1, [0], "1", "holds text, but held numbers"),
        ("one", None, 1, "holds numbers, but held text"),
    ],
)
def test_a_column_keeps_its_kind(frame, before, nominal, now, message):
    columns, _ = Columns.fit(frame({"a": [before]}), nominal)
    with pytest.raises(ValueError, match=f"column 'a' of X {message}"):
        columns.encode(frame({"a": [now]}))


@pytest.mark.parametrize("kind", [kind for kind in FRAMES if kind != "objects"])
def test_a_column_typed_as_numbers_is_not_taken_for_the_text_of_the_fit(kind):
    frame = FRAMES[kind]
    columns, _ = Columns.fit(frame({"a": ["1"]}))
    with pytest.raises(ValueError, match="column 'a' of X holds numbers, but held text"):
        columns.encode(frame({"a": [1]}))


@pytest.mark.parametrize("dtype", [object, "category"])
def test_rows_of_a_mixed_column_that_hold_only_numbers(dtype):
    frame = pd.DataFrame({"rooms": pd.Series([2, "4+", 1.5, None, 3], dtype=dtype)})
    columns, _ = Columns.fit(frame[:4])
    assert columns.categories[0].tolist() == ["1.5", "2", "4+"]
    np.testing.assert_array_equal(columns.encode(frame.drop(1))[:, 0], [1, 0, np.nan, -1])
    assert columns.encode(frame[4:]).tolist() == [[-1]]


@pytest.mark.parametrize(
    ("nominal", "error"),
    [(["age"], ValueError), ([4], ValueError), ("job", TypeError), ([True], TypeError)],
)
def test_bad_declarations(nominal, error):
    with pytest.raises(error, match="nominal"):
        Columns.fit(pd.DataFrame(LOANS), nominal)


def test_arrays_restore_the_columns():
    arrays = Columns.fit(pd.DataFrame(LOANS), ["region"])[0].to_arrays()
    assert not any(key.endswith("_") for key in arrays)
    assert_array_equal(Columns.from_arrays(arrays).encode(pd.DataFrame(LOANS)), LOAN_VALUES)


@pytest.mark.parametrize(
    "damage",
    [
        {"columns.nominal": np.array([True])},
        {"columns.names": np.arange(4)},
        {"columns.categories.3": np.array([2, 1])},
        {"columns.categories.3": np.array([[1, 2]])},
    ],
)
def test_damaged_arrays_are_refused(damage):
    arrays = Columns.fit(pd.DataFrame(LOANS), ["region"])[0].to_arrays()
    with pytest.raises(ValueError, match=r"do not match|not sorted"):
        Columns.from_arrays(arrays | damage)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("tags", [[["a"], ["b", "c"]], [[1], [2, 3]]])
def test_a_column_of_lists_is_named(frame, tags):
    with pytest.raises(TypeError, match="column 'tags' of X must be numbers or text"):
        Columns.fit(frame({"x": [1, 2], "tags": tags}))
