"""Numbers and times as people write them. A column is read as a whole, and never by a guess."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .database import Cells
from .layout import DATE
from .table import CellError

# DuckDB would read 1_0 as ten, and +-5 as minus five.
MISCAST = "(contains(cell, '_') OR starts_with(cell, '+-'))"
IS_DATE = f"regexp_matches(cell, '(?i)^({DATE.pattern})')"
_PLAIN_NUMBER = f"CASE WHEN NOT {MISCAST} THEN try_cast(cell AS DOUBLE) END"
_MINUS = "\u2212"
_SPACES = " \u00a0\u202f''\u2019"  # and the Swiss apostrophes, one of them doubled for SQL


def _grouping(decimal: str) -> str:
    return ("," if decimal == "." else ".") + _SPACES


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, as a pattern for both Python and an SQL string."""
    whole = rf"\d+|[1-9]\d{{0,2}}([{_grouping(decimal)}]\d{{3}})+"
    digits = rf"({whole})([{decimal}]\d*)?|[{decimal}]\d+"
    return rf"(?i)[-+{_MINUS}]?(({digits})(e[-+]?\d+)?|nan|inf|infinity)"


def is_number(decimal: str | None) -> str:
    """SQL for whether the cell is a number with this decimal mark, or with either."""
    tests = (f"regexp_full_match(cell, '{number_pattern(mark)}')" for mark in decimal or ".,")
    return f"coalesce({' OR '.join(tests)}, false)"


def marks_needed(cells: Iterable[str]) -> set[str]:
    """Each decimal mark without which one of these cells would be no number."""
    point, comma = (re.compile(number_pattern(mark)).fullmatch for mark in ".,")
    marked = (cell for cell in cells if "." in cell or "," in cell)
    readable = {(bool(point(cell)), bool(comma(cell))) for cell in marked}
    return {"." if by_point else "," for by_point, by_comma in readable if by_point != by_comma}


class Marks(NamedTuple):
    """What is known of a table's decimal mark, and of the order in its dates."""

    given: str | None = None
    shown: str | None = None  # by the first rows, in any column
    points_may_group: bool = False
    day_first: bool | None = None


def _number_with(decimal: str) -> str:
    """SQL for the cell's value under this decimal mark; NULL if it cannot be read so."""
    plain = f"translate(cell, '{_MINUS}{decimal}{_grouping(decimal)}', '-.')"
    return f"CASE WHEN {is_number(decimal)} THEN try_cast({plain} AS DOUBLE) END"


def read_numbers(cells: Cells, marks: Marks) -> NDArray[np.float64]:
    """Text as float64, with NaN for blanks.

    Where no mark is given, cells such as 4,5 settle how to read those such as 1,234. Where no comma
    occurs, 1.234 has a decimal point, unless `points_may_group`. What the column leaves open is an
    error, or is read with the mark that other columns show.
    """
    decimal, shown, points_may_group, _ = marks
    point, comma = _number_with("."), _number_with(",")
    marked = "(contains(cell, '.') OR contains(cell, ','))"
    only_point = f"{marked} AND {comma} IS NULL AND {point} IS NOT NULL"
    only_comma = f"{marked} AND {point} IS NULL AND {comma} IS NOT NULL"
    numbers = None if decimal == "," else cells.read_all(_PLAIN_NUMBER)
    if numbers is not None and (decimal or not points_may_group or cells.any(only_point)):
        return numbers

    if decimal:
        value = point if decimal == "." else comma
    else:
        has_point, has_comma = cells.any(only_point), cells.any(only_comma)
        two_values = f"{marked} AND {point} <> {comma}"
        in_doubt = points_may_group or cells.any("contains(cell, ',')")
        if in_doubt and has_point == has_comma and cells.any(two_values):
            if shown and not has_point:
                return read_numbers(cells, Marks(shown))
            row, cell = cells.first(two_values)
            raise CellError(
                row,
                f"{cell!r} may have a decimal mark or a thousands separator; "
                "give the decimal mark, or save the numbers without separators",
            )
        value = f"coalesce({comma}, {point})" if has_comma else f"coalesce({point}, {comma})"
    if (numbers := cells.read_all(value)) is None:
        row, cell = cells.first(f"{value} IS NULL")
        raise CellError(row, f"{cell!r} is not a number")
    return numbers


def _date_like(*dates: str) -> str:
    """SQL for the cell as one of these dates, whatever parts them, and perhaps a time of day."""
    clocks = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p")
    formats = [date + clock for date in dates for clock in clocks]
    return f"try_strptime(regexp_replace(cell, '[-/., ]+', ' ', 'g'), {formats})"


# The patterns are needed: DuckDB's casts take 01-02-03 for the year 1, and pass over zones and PM.
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?"
_YEAR_FIRST = f"""CASE
    WHEN regexp_full_match(cell, '{_ISO_DATE}([ T][0-9:.]+)?') THEN try_cast(cell AS TIMESTAMP)
    WHEN regexp_full_match(cell, '{_ISO_DATE}[ T][0-9:.]+ ?(Z|UTC|[-+][0-9:]+)')
        THEN make_timestamp(epoch_us(try_cast(
            regexp_replace(replace(cell, 'UTC', 'Z'), ' (Z|[-+][0-9:]+)$', '\\1') AS TIMESTAMPTZ)))
    WHEN regexp_matches(cell, '^\\d{{4}}') THEN {_date_like("%Y %m %d")}
    ELSE {_date_like("%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")}
END"""
_DAY_FIRST = f"coalesce({_date_like('%d %m %y', '%d %m %Y')}, {_YEAR_FIRST})"
_MONTH_FIRST = f"coalesce({_date_like('%m %d %y', '%m %d %Y')}, {_YEAR_FIRST})"
_DECADE = np.timedelta64(3653, "D")
_SAY_THE_ORDER = (
    "write dates as 2024-01-31, or read the file with day_first=True or False (--day-first or "
    "--month-first)"
)


def read_times(cells: Cells, day_first: bool | None = None) -> NDArray[Any]:
    """Text as int64, float64 or datetime64, with NaN or NaT for blanks."""
    # A cast alone would round fractions.
    integer = "CASE WHEN try_cast(cell AS BIGINT)::VARCHAR = cell THEN try_cast(cell AS BIGINT) END"
    number = "try_cast(replace(cell, ',', '.') AS DOUBLE)"
    for reading in (integer, number):
        if (times := cells.read_all(reading)) is not None:
            return times
    return read_dates(cells, day_first, tried=[number])


def read_dates(cells: Cells, day_first: bool | None, tried: Iterable[str] = ()) -> NDArray[Any]:
    """Text as datetime64, with NaT for blanks. `tried` are other readings that have failed."""
    if (times := cells.read_all(_YEAR_FIRST)) is not None:
        return times
    orders = {True: [_DAY_FIRST], False: [_MONTH_FIRST], None: [_DAY_FIRST, _MONTH_FIRST]}[
        day_first
    ]
    found = [times for times in map(cells.read_all, orders) if times is not None]
    if len(found) == 2 and cells.any(differs := f"{_DAY_FIRST} <> {_MONTH_FIRST}"):
        row, cell = cells.first(differs)
        raise CellError(
            row,
            f"{cell!r} may have the day or the month first; {_SAY_THE_ORDER}",
        )
    if found:
        if day_first is None:
            _refuse_other_meanings(cells, found[0])
        return found[0]

    # Blame the cell at which the reading that came furthest gave up.
    readings = (*tried, *orders)
    row, cell = max(cells.first(f"{reading} IS NULL") for reading in readings)
    raise CellError(row, f"cannot read {cell!r} as a time; write numbers, or dates as 2024-01-31")


def _refuse_other_meanings(cells: Cells, times: NDArray[Any]) -> None:
    """With a year of two digits, what can be read as a date may yet be something else."""

    def span(dates: NDArray[Any]) -> Any:
        return np.nanmax(dates) - np.nanmin(dates)

    # Days that are taken for years scatter a table's dates over decades.
    year_first = cells.read_all(_date_like("%y %m %d"))
    if year_first is not None and span(times) > max(4 * span(year_first), _DECADE):
        meaning = "may have the year first"
    elif not cells.any(r"NOT regexp_full_match(cell, '\d\d?\.\d\d?\.\d\d')") and cells.any(
        f"{_DAY_FIRST} IS NULL"
    ):
        meaning = "may be a version or a code, since dates with points have the day first"
    else:
        return
    row, cell = cells.first("true")
    raise CellError(row, f"{cell!r} {meaning}; {_SAY_THE_ORDER}")
