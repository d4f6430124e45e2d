"""Numbers and times as people write them. A column is read as a whole, and never by a guess."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .database import Cells
from .table import CellError

# DuckDB would read 1_0 as ten.
_PLAIN_NUMBER = "CASE WHEN NOT contains(cell, '_') THEN try_cast(cell AS DOUBLE) END"
_SPACES = " \u00a0\u202f"


def _number_with(decimal: str) -> str:
    """SQL for the cell's value under this decimal mark; NULL if it cannot be read so."""
    grouping = ("," if decimal == "." else ".") + _SPACES
    whole = rf"\d*|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+"
    pattern = rf"(?i)[-+\x{{2212}}]?(({whole})([{decimal}]\d*)?(e[-+]?\d+)?|nan|inf|infinity)"
    plain = f"translate(cell, '\u2212{decimal}{grouping}', '-.')"
    return f"CASE WHEN regexp_full_match(cell, '{pattern}') THEN try_cast({plain} AS DOUBLE) END"


def read_numbers(
    cells: Cells, decimal: str | None = None, *, points_may_group: bool = False
) -> NDArray[np.float64]:
    """Text as float64, with NaN for blanks.

    Without `decimal`, cells such as 4,5 settle how to read those such as 1,234. Where no comma
    occurs, 1.234 has a decimal point, unless `points_may_group`.
    """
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


def read_times(cells: Cells) -> NDArray[Any]:
    """Text as int64, float64 or datetime64, with NaN or NaT for blanks."""
    # A cast alone would round fractions.
    integer = "CASE WHEN try_cast(cell AS BIGINT)::VARCHAR = cell THEN try_cast(cell AS BIGINT) END"
    number = "try_cast(replace(cell, ',', '.') AS DOUBLE)"
    for reading in (integer, number, _YEAR_FIRST):
        if (times := cells.read_all(reading)) is not None:
            return times

    day_first, month_first = cells.read_all(_DAY_FIRST), cells.read_all(_MONTH_FIRST)
    both = day_first is not None and month_first is not None
    if both and cells.any(differs := f"{_DAY_FIRST} <> {_MONTH_FIRST}"):
        row, cell = cells.first(differs)
        raise CellError(
            row, f"{cell!r} may have the day or the month first; write dates as 2024-01-31"
        )
    if (times := month_first if day_first is None else day_first) is not None:
        return times

    # Blame the cell at which the reading that came furthest gave up.
    readings = (number, _DAY_FIRST, _MONTH_FIRST)
    row, cell = max(cells.first(f"{reading} IS NULL") for reading in readings)
    raise CellError(row, f"cannot read {cell!r} as a time; write numbers, or dates as 2024-01-31")
