import csv
import datetime as dt
import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.tables.files import open_table

CLEAN = "name,town,size\nJörg,Köln,4.5\nAnn,Leeds,3\n"
CELLS = [["Jörg", "Ann"], ["Köln", "Leeds"], ["4.5", "3"]]


def cells(table):
    columns = map(table.labels, range(len(table.names)))
    return [[None if code < 0 else each.values[code] for code in each.codes] for each in columns]


SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "double colons": CLEAN.replace(",", "::"),
    "padded": CLEAN.replace(",", " , "),
    "padded with no-break spaces": CLEAN.replace("Ann", "\u00a0Ann\u00a0"),
    "quoted": '"name","town","size"\n"Jörg","Köln","4.5"\n"Ann","Leeds","3"',
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Sizes\n\n" + CLEAN,
    "padded title": "Sizes,,\n,,\n" + CLEAN,
    "title with a comma": "Sizes, by town\n" + CLEAN,
    "comments": "# from: a, b, c\n# more\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "two-row header": "Person,,Measures\n" + CLEAN,
    "gzip": gzip.compress(CLEAN.encode("cp1252"), mtime=0),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_way_of_saving_changes_nothing(table_of, form):
    with table_of(SAVED_AS[form]) as table:
        assert table.names == ["name", "town", "size"]
        assert cells(table) == CELLS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(table_of, encoding):
    with table_of(("Ann,1\n" * 60_000 + "Jörg,2\n").encode(encoding)) as table:
        assert table.labels(0).values.tolist() == ["Ann", "Jörg"]


@pytest.mark.parametrize(("name", "encoding"), [("Dvořák", "cp1250"), ("Иван", "cp1251")])
def test_one_name_among_plain_ones_tells_the_encoding(table_of, name, encoding):
    with table_of((f"{name};a;4\n" + "Ann;b;3\n" * 3000).encode(encoding)) as table:
        assert table.labels(0).values.tolist() == ["Ann", name]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a,x;y,1", ["a", "x;y", "1"]),
        ("a,std::map,1", ["a", "std::map", "1"]),
        ("a,x|y|z,1", ["a", "x|y|z", "1"]),
        ("a;x,y,z;4,5", ["a", "x,y,z", "4,5"]),
        ("Ann Lee\tUp, and away", ["Ann Lee", "Up, and away"]),
    ],
)
def test_a_cell_may_hold_another_separator(table_of, line, expected):
    with table_of(line) as table:
        assert cells(table) == [[cell] for cell in expected]


def test_a_given_encoding_is_used(table_of):
    with table_of("Ζωή,1\n".encode("cp1253"), encoding="cp1253") as table:
        assert cells(table) == [["Ζωή"], ["1"]]


def test_only_known_names_or_the_caller_make_a_header_above_text(table_of):
    text = "name,town\nAnn,Leeds\n"
    for options, names in [
        ({}, ["", ""]),
        ({"is_name": "town".__eq__}, ["name", "town"]),
        ({"header": True}, ["name", "town"]),
        ({"is_name": "town".__eq__, "header": False}, ["", ""]),
    ]:
        with table_of(text, **options) as table:
            assert table.names == names
            assert len(table.labels(0).codes) == (1 if any(names) else 2)


def test_a_name_among_the_data_does_not_swallow_the_rows_above(table_of):
    with table_of("Ann,Leeds\nBo,town\nCy,York\n", is_name="town".__eq__) as table:
        assert cells(table)[0] == ["Ann", "Bo", "Cy"]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(*[st.text("ab7 ,;|:'\"\\#é\n", max_size=5)] * 2), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_quotes_comes_back(tmp_path_factory, rows, separator):
    rows = [[f"<{left}>", f"<{right}>"] for left, right in rows]
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    with open_table(path, encoding="utf-8") as table:
        assert cells(table) == [list(column) for column in zip(*rows, strict=True)]


def test_a_cell_of_many_lines_may_cross_the_end_of_the_sample(table_of):
    essay = "line, and; more\n" * 5000 + "end"
    with table_of(f'name,note,size\nAnn,"{essay}",1\nBo,short,2\n') as table:
        assert cells(table) == [["Ann", "Bo"], [essay, "short"], ["1", "2"]]


@pytest.mark.parametrize(
    ("last", "problem"),
    [("a,b", "too few"), ("a,b,1,2", "too many"), ('a,"b,1\nc,d,2', "quotation mark")],
)
@pytest.mark.parametrize("gap", ["", "\n", "\n \n\n"])
def test_a_misfit_is_named_by_its_line_in_the_file(table_of, last, problem, gap):
    text = f'Sizes\n\nname,town,size\n"two\nlines",x,1\nAnn,y,2\n{gap}{last}\n'
    line = 7 + gap.count("\n")
    with table_of(text) as table, pytest.raises(ValueError, match=f"line {line}: .*{problem}"):
        table.labels(0)


def test_a_bad_cell_is_named_by_its_line_in_the_file(table_of):
    text = 'Sizes\n\nname,size\n"two\nlines",1\n\n,\nAnn,big\n'
    message = "line 8, column 'size': 'big' is not a number"
    with table_of(text) as table, pytest.raises(ValueError, match=message):
        table.numbers(1)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows of data"),
        pytest.param('a,b\nc,"d\n' + "e,f\n" * 40_000, {}, "line 2: .* never closed", id="quote"),
        ("name,size\n", {"header": True}, "no rows of data"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "not utf-8 text; name its encoding"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding 'klingon'"),
        (CLEAN, {"decimal": ";"}, "decimal must be"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], {}, "is damaged"),
        (b"PAR1\x15\x00 and no more", {}, "cannot read"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}, "not delimited text"),
    ],
)
def test_an_unreadable_file_gets_one_line(table_of, content, options, message):
    with pytest.raises(ValueError, match=message) as caught, table_of(content, **options):
        pass
    assert "\n" not in str(caught.value)


def test_an_archive_is_no_workbook(table_of):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("table.csv", CLEAN)
    with pytest.raises(ValueError, match="unpack it"), table_of(archive.getvalue()):
        pass


def test_a_path_names_one_local_file(tmp_path):
    for path in (tmp_path / "missing.csv", tmp_path / "*.csv", tmp_path):
        with pytest.raises(OSError, match=r"No such file|not a regular file"), open_table(path):
            pass


@pytest.mark.parametrize("name", ["x[1]", "x*", "x?", "it's", "town=York/x"])
def test_a_parquet_path_is_no_pattern(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({"size": [9]}), tmp_path / "x1")
    with (tmp_path / name).open("wb") as file:
        pq.write_table(pa.table({'the "size"; --': [1]}), file)
    with open_table(tmp_path / name) as table:
        assert table.names == ['the "size"; --']
        assert table.numbers(0).tolist() == [1]


@pytest.mark.parametrize("form", ["text", "Parquet"])
def test_the_labels_of_a_long_file_keep_their_rows(tmp_path, form):
    names = [f"n{number}" for number in np.random.default_rng(0).integers(70_000, size=300_000)]
    path = tmp_path / "table"
    if form == "text":
        path.write_text("".join(f"{name},1\n,\n" for name in names))
    else:
        columns = {"place": names, "file_row_number": np.zeros(len(names), int)}
        pq.write_table(pa.table(columns), path, row_group_size=50_000)
    with open_table(path) as table:
        labels = table.labels(0)
    assert labels.values[labels.codes].tolist() == names


def test_parquet_columns_keep_their_types(tmp_path):
    noon = dt.datetime(2024, 1, 31, 12, tzinfo=dt.timezone(dt.timedelta(hours=2)))
    columns = {
        "large": [2**53 + 1, None],
        "single": pa.array([0.5, None], pa.float32()),
        "text": ["4,5", " "],
        "zoned": [noon, None],
        "day": [dt.date(2024, 1, 31), None],
        "lists": [[1], []],
    }
    pq.write_table(pa.table(columns), tmp_path / "table")
    with open_table(tmp_path / "table") as table:
        assert table.labels(0).values.tolist() == ["9007199254740993"]
        assert table.labels(0).codes.tolist() == [0, -1]
        np.testing.assert_array_equal(table.numbers(1), np.float32([0.5, np.nan]), strict=True)
        np.testing.assert_array_equal(table.numbers(2), [4.5, np.nan])
        np.testing.assert_array_equal(table.times(3), np.array(["2024-01-31T10", "NaT"], "M8"))
        np.testing.assert_array_equal(table.times(4), np.array(["2024-01-31", "NaT"], "M8"))
        with pytest.raises(ValueError, match="'lists' holds several values"):
            table.labels(5)


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the data"])
    sheet = book.create_sheet("Data")
    sheet.append([None, "Sizes"])
    sheet.append([])
    sheet.append([None, "name", "size", "when"])
    sheet.append([None, "007", 4.125, dt.datetime(2024, 1, 31, 8, 30)])
    sheet.append([None, 7, 3, dt.date(2024, 2, 1)])
    sheet.append([None, "NA", None, None])
    other = book.create_sheet("Other")
    for row in (["name", "size"], ["two\nlines", 1], ["b", "#DIV/0!"]):
        other.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_a_workbook_gives_its_first_table(workbook):
    with open_table(workbook) as table:
        assert table.names == ["name", "size", "when"]
        assert cells(table)[0] == ["007", "7", "NA"]
        np.testing.assert_array_equal(table.numbers(1), [4.125, 3, np.nan])
        expected = np.array(["2024-01-31T08:30", "2024-02-01", "NaT"], "M8")
        np.testing.assert_array_equal(table.times(2), expected)
        with pytest.raises(ValueError, match="sheet 'Data', row 6, column 'name'"):
            table.numbers(0)


def test_a_sheet_can_be_named(workbook):
    with open_table(workbook, sheet="Other") as table:
        assert cells(table)[0] == ["two\nlines", "b"]
        with pytest.raises(ValueError, match=r"sheet 'Other', row 3, .*'#DIV/0!' is not a number"):
            table.numbers(1)
    with pytest.raises(ValueError, match="no sheet 'Lost'"), open_table(workbook, sheet="Lost"):
        pass
