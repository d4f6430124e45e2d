"""The types of columns of text, each decided by all of its cells.

One scan notes which kinds of cell every column has. That settles plain numbers, booleans and words,
which are converted many columns at a time. The others are read from their distinct values.
"""

from collections.abc import Callable, Collection
from enum import IntFlag, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .arrays import fetch_columns, for_pandas
from .database import Cells, Database
from .layout import DATE, MISSING
from .spellings import IS_DATE, MISCAST, Marks, is_number, read_dates, read_numbers
from .table import CellError

_UNITS = "$€£¥₹%"
_SPACE = r"[\s\x{a0}\x{202f}]"
_IS_MISSING = (
    f"strlen(cell) <= {max(map(len, MISSING))} AND lower(cell) IN {tuple(sorted(MISSING))}"
)
_IS_CODE = r"regexp_full_match(cell, '0\d+')"
_NUMERIC = (
    rf"[-+\x{{2212}}{_UNITS}.,'' \x{{a0}}\x{{202f}}]*\d([-+\d{_UNITS}.,''\x{{2019}}eE]|{_SPACE})*"
)


class _Kind(IntFlag):
    MISSING = auto()
    INTEGER = auto()
    REAL = auto()
    BOOLEAN = auto()
    WORD = auto()
    OTHER = auto()  # perhaps a code, a date, or a number with separators or a unit


def typed_columns(
    database: Database,
    names: list[str],
    text: Collection[int],
    marks: Marks,
    place: Callable[[int], str],
) -> list[Any]:
    """The columns c0, c1, ... of the table `body`, as arrays for pandas."""
    mark = marks.given or marks.shown or (None if marks.points_may_group else ".")
    kinds = _survey(database, [each for each in range(len(names)) if each not in text], mark)
    readings = {
        column: reading.replace("cell", f"c{column}")
        for column in range(len(names))
        if (reading := _plain_reading(kinds.get(column, _Kind.WORD), mark))
    }
    columns = dict(fetch_columns(database, readings))
    for column in sorted(kinds.keys() - readings.keys()):
        cells = Cells(database, f"SELECT c{column}, rowid AS place FROM body")
        with cells.distinct() as (codes, distinct):
            columns[column] = _Column(distinct, codes, names[column], place).read(marks)
    return [columns[column] for column in range(len(names))]


def _plain_number(mark: str | None) -> str:
    text = "replace(cell, ',', '.')" if mark == "," else "cell"
    return f"try_cast({text} AS DOUBLE)"


def _survey(database: Database, columns: list[int], mark: str | None) -> dict[int, _Kind]:
    if not columns:
        return {}
    # Comparisons and `contains` come first, being several times faster than a pattern.
    kind = f"""CASE
        WHEN cell IS NULL THEN {_Kind.MISSING}
        WHEN cell < ':' AND {_plain_number(mark)} IS NOT NULL THEN CASE
            WHEN (cell >= '00' AND cell < '0:') OR {MISCAST} THEN {_Kind.OTHER}
            WHEN contains(cell, '.') THEN {_Kind.REAL if mark == "." else _Kind.OTHER}
            WHEN contains(cell, ',') THEN {_Kind.REAL}
            WHEN strlen(cell) > 18 OR contains(cell, 'e') OR contains(cell, 'E')
                OR cell[-1] > '9' THEN {_Kind.OTHER}
            ELSE {_Kind.INTEGER} END
        WHEN {_IS_MISSING} THEN {_Kind.MISSING}
        WHEN strlen(cell) <= 5 AND lower(cell) IN ('true', 'false') THEN {_Kind.BOOLEAN}
        WHEN regexp_matches(cell, '(?i)^(({_NUMERIC}|inf|infinity)$|{DATE.pattern})')
            THEN {_Kind.OTHER}
        ELSE {_Kind.WORD} END"""
    # With all cells in one column, the expression is compiled once, however wide the table.
    found = database.execute(
        f"""SELECT position, bit_or({kind}) FROM (
            SELECT unnest({columns}) AS position,
                unnest([{", ".join(f"c{column}" for column in columns)}]) AS cell FROM body
        ) GROUP BY position"""
    ).fetchall()
    return {column: _Kind(flags) for column, flags in found}


def _plain_reading(kinds: _Kind, mark: str | None) -> str | None:
    """SQL for a column with these kinds of cell, unless it needs a closer look."""
    kinds &= ~_Kind.MISSING
    if kinds == _Kind.INTEGER:
        return "try_cast(cell AS BIGINT)"
    if kinds in _Kind.INTEGER | _Kind.REAL:
        return _plain_number(mark)
    if kinds == _Kind.BOOLEAN:
        return "CASE lower(cell) WHEN 'true' THEN true WHEN 'false' THEN false END"
    return "cell" if kinds in _Kind.WORD | _Kind.BOOLEAN else None


class _Column(NamedTuple):
    """A column that may hold numbers or dates, as its distinct cells."""

    cells: Cells
    codes: NDArray[np.int32]  # -1 for a blank
    name: str
    place: Callable[[int], str]

    def read(self, marks: Marks) -> Any:
        filled = self.cells.mapped(f"CASE WHEN NOT ({_IS_MISSING}) THEN cell END")
        if filled.any(_IS_CODE):
            return self._text()
        present = filled.fetch("cell IS NOT NULL")
        bare, unit = _without_unit(filled)
        numbers = bare.fetch(is_number(marks.given))
        if numbers[present].all():
            return self._numbers(bare, unit, marks)
        dates = filled.fetch(f"coalesce({IS_DATE}, false)")
        if dates[present].all():
            return self._dates(filled, marks.day_first)
        for values, kind in ((numbers, "numbers"), (dates, "dates")):
            if 2 * values.sum() >= present.sum():
                row = int(np.append(present & ~values, False)[self.codes].argmax())
                return self._text_despite(
                    row, f"{self.cells.at(self.codes[row])!r} stands among {kind}"
                )
        return self._text()

    def _numbers(self, cells: Cells, unit: str | None, marks: Marks) -> Any:
        whole = r"regexp_full_match(cell, '[-+]?\d+')"
        if unit != "%" and not cells.any(f"NOT {whole}"):
            if cells.any("try_cast(cell AS BIGINT) IS NULL"):
                return self._text()  # Such long numbers are ids, which a float would merge.
            integers = cells.fetch("coalesce(cell::BIGINT, 0)")
            return self._spread(np.ma.masked_array(integers, cells.fetch("cell IS NULL")))
        try:
            numbers = read_numbers(cells, marks)
        except CellError as error:
            raise ValueError(f"{self._where(self._row_of(error))}: {error.problem}") from None
        if unit == "%":
            return self._spread(numbers / 100)
        # Whole numbers that only had their thousands set apart are integers still.
        fraction = r"regexp_matches(cell, '(?i)[a-z]|[.,](\d{0,2}|\d{4,})$')"
        known = np.nan_to_num(numbers)
        if (known % 1 == 0).all() and abs(known).max() <= 2**53 and not cells.any(fraction):
            return self._spread(np.ma.masked_array(known.astype(np.int64), np.isnan(numbers)))
        return self._spread(numbers)

    def _dates(self, cells: Cells, day_first: bool | None) -> Any:
        try:
            return self._spread(read_dates(cells, day_first))
        except CellError as error:
            return self._text_despite(self._row_of(error), error.problem)

    def _text_despite(self, row: int, problem: str) -> Any:
        checks.warn(
            f"{self._where(row)}: {problem}. The column is read as text: "
            f"mend the file or, if text is meant, pass text=[{self.name!r}]"
        )
        return self._text()

    def _text(self) -> Any:
        return for_pandas(self.cells.fetch()).take(self.codes, allow_fill=True)

    def _spread(self, values: NDArray[Any]) -> Any:
        """A value for each row, from one for each distinct cell."""
        rows = np.ma.asarray(values)[self.codes]
        return for_pandas(np.ma.masked_where(self.codes < 0, rows, copy=False))

    def _row_of(self, error: CellError) -> int:
        return int((self.codes == error.row).argmax())

    def _where(self, row: int) -> str:
        return f"{self.place(row)}, column {self.name!r}"


def _without_unit(cells: Cells) -> tuple[Cells, str | None]:
    """The cells without their currency or per cent sign, if they agree on one; and that sign."""
    if not cells.any(marked := f"regexp_matches(cell, '[{_UNITS}]')"):
        return cells, None
    unit = next(sign for sign in cells.first(marked)[1] if sign in _UNITS)
    before, after = rf"^([-+]?)[{unit}]{_SPACE}*", rf"{_SPACE}*[{unit}]$"
    bare = f"regexp_replace(cell, '{before}|{after}', '\\1')"
    if unit == "%":  # Beside 5%, a bare 5 could mean either.
        bare = f"CASE WHEN contains(cell, '%') OR cell = '0' THEN {bare} ELSE cell || '?' END"
    return cells.mapped(bare), unit
