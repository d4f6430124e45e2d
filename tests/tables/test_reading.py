import datetime as dt
import decimal
import importlib.util
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import nearkin as nk

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "table.csv").write_text(content, encoding="utf-8")
        return nk.read_table(tmp_path / "table.csv", **options)

    return read


@pytest.fixture
def column(read):
    def column(cells, separator=",", **options):
        rows = "".join(f'1{separator}"{cell}"\n' for cell in cells)
        return read(f"n{separator}x\n{rows}", **options)["x"]

    return column


def dates(*texts):
    return np.array(texts, "M8[us]")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", "+3", "0"], [1, -2, 3, 0]),
        (["1", "", "NA", "n/a", "?", "null", "NaN", "."], [1, *[NAN] * 7]),
        (["1.0", "2"], [1.0, 2.0]),
        (["1e3", "-inf", "0.5", "?"], [1000, -np.inf, 0.5, NAN]),
        (["1e3", "2"], [1000.0, 2.0]),
        (["4,5", "3", "NA"], [4.5, 3, NAN]),
        (["1.234,5", "", "7"], [1234.5, NAN, 7]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1'234.5", "\u22122"], [1234.5, -2]),
        (["$1,200.50", "-$3", "0"], [1200.5, -3, 0]),
        (["4,5 €", "3 €"], [4.5, 3]),
        (["50%", "12.5 %", ""], [0.5, 0.125, NAN]),
        (["9223372036854775807", "1"], [2**63 - 1, 1]),
        (["9007199254740993", ""], pd.array([2**53 + 1, None], "Int64")),
        (["", "NA"], [NAN, NAN]),
        (["TRUE", "false"], [True, False]),
        (["True", "NA"], pd.array([True, None], "boolean")),
        (
            ["2024-01-31", "?", "2024-02-01T08:30+01:00"],
            dates("2024-01-31", "NaT", "2024-02-01T07:30"),
        ),
        (["01.02.2024", "13.02.2024", ""], dates("2024-02-01", "2024-02-13", "NaT")),
        (["1-May-95", "Jan 2, 2001"], dates("1995-05-01", "2001-01-02")),
        (["007", "12", "", "NA"], ["007", "12", None, "NA"]),
        (["NA", "EU", "", "null"], ["NA", "EU", None, "null"]),
        (["yes", "no", "true"], ["yes", "no", "true"]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["1.2.3", "1_0", "6:30", "0x1F"], ["1.2.3", "1_0", "6:30", "0x1F"]),
        (["a", "b", "7"], ["a", "b", "7"]),
    ],
)
def test_a_column_gets_the_type_of_its_cells(column, cells, expected):
    assert_series_equal(column(cells), pd.Series(expected, name="x"), check_exact=True)


@pytest.mark.parametrize(("last", "expected"), [("4.5", 4.5), ("4,5", 4.5), ("007", "007")])
def test_the_last_cell_counts_too(column, last, expected):
    assert column(["1"] * 30_000 + [last]).iloc[-1] == expected


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (
            ["1", "2.5", "NA", "zero", "3", "about 4"],
            "line 5, column 'x': 'zero' stands among numbers",
        ),
        (["1", "2", "+-5"], "line 4, .* stands among numbers"),
        (["$1", "$2", "€3"], "line 4, .*'€3' stands among numbers"),
        (["5%", "6%", "7"], "line 4, .*'7' stands among numbers"),
        (["2024-01-31", "2024-02-01", "soon"], "line 4, .*'soon' stands among dates"),
        (["2024-01-31", "2024-02-31"], "line 3, .*cannot read '2024-02-31'"),
        (["01/01/2024", "01/02/2024"], "line 3, .*the day or the month first"),
    ],
)
def test_a_stray_cell_is_pointed_out(column, cells, problem):
    with pytest.warns(UserWarning, match=problem) as caught:
        assert column(cells).tolist() == cells
    assert [each.filename for each in caught] == [__file__]
    assert column(cells, text="x").tolist() == cells


def test_text_keeps_a_column_as_typed(read):
    frame = read("a,b,c\n1.50,,2\nNA,,3\n", text=["a", "b"])
    assert frame["a"].tolist() == ["1.50", "NA"]
    assert frame["b"].isna().all()
    assert frame["b"].dtype == frame["a"].dtype
    with pytest.raises(ValueError, match=r"text names 'd', but .* 'a', 'b'"):
        read("a,b\n1,2\n", text=["d"])


def test_another_column_may_show_the_decimal_mark(read):
    assert read("a;b\n1.234;4,5\n")["a"].tolist() == [1234]
    assert read("a;b\n1.234;4.5\n")["a"].tolist() == [1.234]
    assert read('a,b\n"1,234",4.5\n')["a"].tolist() == [1234]
    assert read("a;b\n1.234;4\n", decimal=",")["a"].tolist() == [1234]
    with pytest.raises(ValueError, match=r"line 3, column 'a': '1\.234' may have a decimal mark"):
        read("a;b\n5;4\n1.234;4\n")


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("name,town\nAnn,Leeds\nBo,York\n", ["name", "town"], 2),
        ("Towns,\n\nname,town\nAnn,Leeds\n", ["name", "town"], 1),
        ("Sizes, by town\nname,town,size\nAnn,Leeds,1\n", ["name", "town", "size"], 1),
        ("Person,,Size\nname,town,cm\nAnn,Leeds,1\nBo,York,2\n", ["name", "town", "cm"], 2),
        ("# id,a,b\n1,2,3\n", ["# id", "a", "b"], 1),
        ("land,2019,2020\nPeru,1.5,2\nChad,3,4\n", ["land", "2019", "2020"], 2),
        ("id,10,20\n1,5,6\n2,10,7\n", ["id", "10", "20"], 2),
        ("0,1,2\n5,1,7\n", ["0", "1", "2"], 1),
        (",a,b\nx,NA,NA\ny,1,2\n", ["column_1", "a", "b"], 2),
        (",a,b\nx,p,q\ny,r,s\n", ["column_1", "a", "b"], 2),
        ("a,a,,a_2,A\n1,2,3,4,5\n", ["a", "a_3", "column_3", "a_2", "A"], 1),
        ("1,2.5,a\n3,4.5,b\n", ["column_1", "column_2", "column_3"], 2),
        ("a,?,1\nb,2,3\n", ["column_1", "column_2", "column_3"], 2),
        ("y,red\nn,red\ny,blue\n", ["column_1", "column_2"], 3),
        ("a,b\n1,2,\n3,4,\n", ["a", "b"], 2),
        ("a,b,\n1,2\n3,4\n", ["a", "b"], 2),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n', ["column_1", "a", "b"], 2),
        ("size\n1\n2\n", ["size"], 2),
        ("size\n1,5\n2,5\n", ["size"], 2),
        ("size in cm\n1\n2\n", ["size in cm"], 2),
        ("name\nAnn Lee\nBo Li\n", ["name"], 2),
        ("Sizes\nname size\nAnn 1\nBo 2\n", ["name", "size"], 2),
    ],
)
def test_the_header_is_found(read, text, names, rows):
    frame = read(text)
    assert (list(frame), len(frame)) == (names, rows)


def test_a_header_with_a_name_too_many_is_an_error(read):
    with pytest.raises(ValueError, match=r"line 2: .* too few cells"):
        read("a,b,c\n1,2\n3,4\n")


def test_the_caller_can_settle_the_header(read):
    assert list(read("1,2\n3,4\n", header=True)) == ["1", "2"]
    assert read("a,b\nc,d\n", header=False).shape == (2, 2)
    with pytest.raises(TypeError, match="header must be True or False"):
        read("a,b\n1,2\n", header=0)


def test_a_wide_table(read):
    frame = pd.DataFrame(np.random.default_rng(0).integers(99, size=(5, 300)) / 4).add_prefix("x")
    assert_frame_equal(read(frame.to_csv(index=False)), frame)


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "small": (pa.array([1, 2], pa.int8()), [1, 2]),
        "gaps": ([1, None], [1, NAN]),
        "large": ([2**53 + 1, None], pd.array([2**53 + 1, None], "Int64")),
        "money": ([decimal.Decimal("1.25"), None], [1.25, NAN]),
        "flag": ([True, None], pd.array([True, None], "boolean")),
        "digits": (["7", None], ["7", NAN]),
        "day": ([dt.date(2024, 1, 31), None], dates("2024-01-31", "NaT")),
        "zoned": ([pd.Timestamp("2024-01-31T12:00+02:00"), None], dates("2024-01-31T10", "NaT")),
        "code": ([1, 2], ["1", "2"]),
    }
    pq.write_table(pa.table({name: each[0] for name, each in columns.items()}), tmp_path / "t")
    expected = pd.DataFrame({name: each[1] for name, each in columns.items()})
    assert_frame_equal(nk.read_table(tmp_path / "t", text=["code"]), expected)


@pytest.mark.parametrize("width", [1, 4])
def test_a_workbook(tmp_path, width):
    columns = {"size": [1.234, 3], "code": ["007", "7"], "ok": [True, False]}
    expected = pd.DataFrame(columns | {"day": dates("2024-01-02", "2024-01-03")}).iloc[:, :width]
    book = openpyxl.Workbook()
    for row in [list(expected), *expected.astype(object).to_numpy().tolist()]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert_frame_equal(nk.read_table(tmp_path / "book.xlsx"), expected)


@pytest.mark.parametrize("name", ["Cereals", "Fundraising", "UniversalBank", "eBayAuctions"])
def test_textbook_files_equal_what_pandas_reads(textbook, name):
    folder = Path(importlib.util.find_spec("dmba").origin).parent / "csvFiles"
    assert_frame_equal(nk.read_table(folder / f"{name}.csv.gz"), textbook(name))


@pytest.mark.parametrize(("name", "separator"), [("hmeq.csv", ","), ("credit-approval.txt", "\t")])
def test_public_files_equal_what_pandas_reads(real_data, name, separator):
    assert_frame_equal(
        nk.read_table(real_data / name), pd.read_csv(real_data / name, sep=separator)
    )


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([4.125, "3,5", 2], {}, [4.125, 3.5, 2]),
        ([4.125, "3,5", "2.5"], {}, [4.125, 3.5, 2.5]),
        ([4.125, "3,5", "1.250"], {}, [4.125, 3.5, 1250]),
        ([1.125, 2.375, 1e-7], {"decimal": ","}, [1.125, 2.375, 1e-7]),
        ([1.125, "2,375", 3], {"decimal": "."}, [1.125, 2375, 3]),
    ],
)
def test_a_numeric_cell_keeps_its_value(tmp_path, cells, options, expected):
    book = openpyxl.Workbook()
    book.active.append(["user", "item", "rating", "other"])
    for user, cell in enumerate(cells):
        book.active.append([user, "a", cell, 7.125])
    book.save(tmp_path / "book.xlsx")
    frame = nk.read_table(tmp_path / "book.xlsx", **options)
    assert frame["rating"].tolist() == expected
    assert frame["other"].tolist() == [7.125] * 3
    assert nk.Ratings.read(tmp_path / "book.xlsx", **options).matrix.data.tolist() == expected


@pytest.mark.parametrize("separator", ["\t", ";", ",", "|"])
@pytest.mark.parametrize("rows", [1, 3])
def test_points_group_thousands_beside_decimal_commas(read, separator, rows):
    lines = ["amount_rate", '1.250_"3,5"', '12.500_"4,25"', '950_"2,75"'][: 1 + rows]
    frame = read("\n".join(lines).replace("_", separator))
    assert frame.to_numpy().tolist() == [[1250, 3.5], [12500, 4.25], [950, 2.75]][:rows]


def test_the_index_of_a_parquet_file_is_no_column(tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 3]}, index=[7, 0, 2])
    frame.to_parquet(tmp_path / "table.parquet")
    assert_frame_equal(nk.read_table(tmp_path / "table.parquet"), frame)


@pytest.mark.parametrize(("day_first", "expected"), [(True, "2024-04-03"), (False, "2024-03-04")])
def test_the_order_in_dates_can_be_given(read, tmp_path, day_first, expected):
    frame = read("user,item,time\n1,2,03/04/2024\n", day_first=day_first)
    ratings = nk.Ratings.read(tmp_path / "table.csv", day_first=day_first)
    assert frame["time"][0] == ratings.times[0] == np.datetime64(expected)


def test_a_date_against_the_given_order_is_named(read):
    with pytest.warns(UserWarning, match="line 3, column 'day': cannot read '13/04/2024'"):
        read("a,day\n1,03/04/2024\n2,13/04/2024\n", day_first=False)


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        (["24-01-15", "24-02-20", "24-03-05"], "year first"),
        (["24/01/15", "24/02/20", "24/03/05"], "year first"),
        (["1.2.10", "1.13.11", "2.4.12"], "a version"),
    ],
)
def test_short_years_that_may_be_something_else_stay_text(read, cells, doubt):
    with pytest.warns(UserWarning, match=doubt):
        assert read("\n".join(["day", *cells]))["day"].tolist() == cells


@pytest.mark.parametrize("step", ["3D", "ME", "QE"])
@pytest.mark.parametrize("spelling", ["%d-%m-%y", "%d.%m.%y", "%m/%d/%y"])
def test_ordinary_dates_with_short_years_are_read(read, spelling, step):
    days = pd.date_range("2019-01-01", "2026-01-01", freq=step)
    assert read("\n".join(["day", *days.strftime(spelling)]))["day"].tolist() == days.tolist()


def test_a_given_order_applies_to_text_in_parquet(tmp_path):
    pd.DataFrame({"day": ["01/02/2024", None], "word": "a"}).to_parquet(tmp_path / "file")
    found = nk.read_table(tmp_path / "file", day_first=True)
    assert found["day"].tolist() == [pd.Timestamp("2024-02-01"), pd.NaT]
    assert found["word"].tolist() == ["a", "a"]


@pytest.mark.parametrize("options", [{"lines": True}, {}, {"indent": 2}])
def test_json_is_refused_by_name(read, options):
    with pytest.raises(ValueError, match="is JSON"):
        read(pd.DataFrame({"user": [1, 2], "item": 3}).to_json(orient="records", **options))
