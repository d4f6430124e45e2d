import numpy as np
import pytest


@pytest.fixture
def read(table_of):
    """Reads cells as the numbers or the times of a file's column."""

    def read(kind, cells, separator=",", **options):
        text = "".join(f'x{separator}"{cell}"\n' for cell in cells)
        with table_of(text, header=False, encoding="utf-8", **options) as table:
            return getattr(table, kind)(1)

    return read


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["4", "-0.5", "+1e3", ".5", "", "NaN"], [4, -0.5, 1000, 0.5, np.nan, np.nan]),
        (["4,5", "3", ""], [4.5, 3, np.nan]),
        (["4,5", "1,234"], [4.5, 1.234]),
        (["4.5", "1,234"], [4.5, 1234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1\u00a0234,5", "\u22122"], [1234.5, -2]),
        (["4,5", "3.5"], [4.5, 3.5]),
        (["1.234"], [1.234]),
        (["1.234", "\u22122"], [1.234, -2]),
    ],
)
def test_numbers(read, cells, expected):
    np.testing.assert_array_equal(read("numbers", cells), expected)


@pytest.mark.parametrize(
    ("cell", "separator", "with_point", "with_comma"),
    [("1,234", ",", 1234, 1.234), ("1.234", ";", 1.234, 1234)],
)
def test_an_ambiguous_mark_is_not_guessed(read, cell, separator, with_point, with_comma):
    with pytest.raises(ValueError, match=f"line 2, .*'{cell}' may have a decimal mark"):
        read("numbers", ["5", cell], separator)
    assert read("numbers", ["5", cell], separator, decimal=".").tolist() == [5, with_point]
    assert read("numbers", ["5", cell], separator, decimal=",").tolist() == [5, with_comma]


@pytest.mark.parametrize(
    "cell", ["good", "NA", "1_0", "+-5", "1.2.3", "4,5,6", "4 5", "-", "inf", "1e999"]
)
def test_what_is_no_finite_number_is_refused(read, cell):
    with pytest.raises(ValueError, match=r"line 2, column 1: .* is not a (finite )?number"):
        read("numbers", ["5", cell])


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 15:04",
        "2024-01-31T15:04:00.000Z",
        "2024-01-31T15:04Z",
        "2024-01-31T20:34:00+05:30",
        "2024-01-31T20:34+05:30",
        "2024-01-31 10:04:00 -0500",
        "2024-01-31 15:04:00 UTC",
        "2024-01-31 3:04:00 PM",
        "2024/1/31 15:04",
        "31/01/2024 15:04",
        "31.01.2024 15:04:00",
        "1/31/24 3:04 PM",
        "31 Jan 2024 15:04",
        "31-Jan-24 15:04",
        "January 31, 2024, 3:04 pm",
    ],
)
def test_times(read, cell):
    expected = np.array(["2024-01-31T15:04", "NaT"], "M8[us]")
    np.testing.assert_array_equal(read("times", [cell, ""]), expected, strict=True)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1700000000000000001", "2"], np.array([1700000000000000001, 2])),
        (["45322,5", "2"], np.array([45322.5, 2])),
        (["15e-1", "2"], np.array([1.5, 2])),
        (["5", ""], np.array([5, np.nan])),
        (["01/02/2024", "13/02/2024"], np.array(["2024-02-01", "2024-02-13"], "M8[us]")),
        (["01/02/2024", "02/13/2024"], np.array(["2024-01-02", "2024-02-13"], "M8[us]")),
        (["02/02/2024"], np.array(["2024-02-02"], "M8[us]")),
    ],
)
def test_the_whole_column_decides(read, cells, expected):
    np.testing.assert_array_equal(read("times", cells), expected, strict=True)


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (["02/02/2024", "01/02/2024"], "may have the day or the month first"),
        (["02-02-02", "01-02-03"], "may have the day or the month first"),
        (["13/01/2024", "01/13/2024"], "cannot read '01/13/2024'"),
        (["2024-01-31", "2024-02-31"], "cannot read '2024-02-31'"),
        (["17", "yesterday"], "cannot read 'yesterday'"),
    ],
)
@pytest.mark.parametrize("rows", [1, 5000])
def test_doubtful_times_are_refused(read, cells, problem, rows):
    with pytest.raises(ValueError, match=f"line {rows + 1}, .*{problem}"):
        read("times", cells[:1] * rows + cells[1:])
