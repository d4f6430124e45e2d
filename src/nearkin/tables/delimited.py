"""Delimited text: the first lines are studied in Python, and DuckDB parses the rest."""

import csv
import itertools
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from .database import Cells, Database, exact_path, stripped
from .layout import NameTest, find_layout, find_separator, is_one_column, mostly_numbers
from .spellings import Marks, marks_needed, read_numbers, read_times
from .table import SAMPLE_ROWS, FileTable, Labels

_HEAD_CHARACTERS = 1 << 13
_NO_SEPARATOR = "\x1f"
_JSON = re.compile(r'[\s[]*\{\s*"[^"]*"\s*:')


class _Record(NamedTuple):
    cells: list[str]
    rows_before: int
    lines_before: int  # more than the rows, where cells hold line breaks


def _reading_on(head: list[str], text: TextIO) -> Iterator[str]:
    """The lines of `head`, and then those of `text`, which are added to it."""
    yield from head
    for line in text:
        head.append(line)
        yield line


class DelimitedTable(FileTable):
    """A table of text cells, stripped of the spaces around them. Empty rows do not count.

    The rows of data are copied to `scratch` as UTF-8 with one kind of line end, which is all
    that DuckDB reads reliably. It is told the layout and guesses nothing.
    """

    def __init__(
        self,
        database: Database,
        text: TextIO,
        scratch: Path,
        *,
        source: str,
        sheet: str | None,
        is_name: NameTest | None,
        header: bool | None,
        given: Marks,
    ) -> None:
        self._database = database
        self._body = scratch
        self._source = source
        self._sheet = sheet
        self._given = given
        self._loaded: set[int] = set()
        self._above = _Record([], 0, 0)  # how much of the source the copy leaves out

        head = text.readlines(_HEAD_CHARACTERS)
        if _JSON.match("".join(head)):
            raise ValueError(f"{source} is JSON: read it with pandas.read_json, or save it as CSV")
        self._separator = find_separator("".join(head))
        if is_name is None and is_one_column(head, self._separator):
            self._separator = _NO_SEPARATOR
        records = list(itertools.islice(self._records(_reading_on(head, text)), SAMPLE_ROWS))
        rows = [record.cells for record in records]
        self.names, start = find_layout(rows, is_name, header) if rows else ([], 0)
        if start == len(rows):
            raise ValueError(f"{source} has no rows of data")
        self._sample = rows[start:]
        self._above = records[start]
        with scratch.open("w", encoding="utf-8", newline="") as body:
            body.writelines(head[self._above.lines_before :])
            shutil.copyfileobj(text, body, 1 << 18)

    def sample(self, column: int) -> list[str]:
        return [row[column] for row in self._sample if column < len(row) and row[column]]

    def prepare(self, columns: Sequence[int]) -> None:
        every = [f"c{column}" for column in range(len(self.names))]
        kept = ", ".join(f"{stripped(every[column])} AS c{column}" for column in columns)
        filled = " ".join(f"WHEN {stripped(name)} IS NOT NULL THEN true" for name in every)
        self._database.execute(
            f"""CREATE OR REPLACE TABLE body AS SELECT {kept} FROM read_csv(
                ?, sep = ?, quote = '"', escape = '"', new_line = '\\n', header = false,
                columns = {dict.fromkeys(every, "VARCHAR")}, auto_detect = false,
                hive_partitioning = false, store_rejects = true
            ) WHERE CASE {filled} END""",
            [exact_path(self._body), self._separator],
        )
        self._refuse_misfits()
        self._loaded = set(columns)

    def labels(self, column: int) -> Labels:
        return self._cells(column).labels(typed=False)

    def columns(self, text: Collection[int]) -> list[Any]:
        from .inference import typed_columns

        every = range(len(self.names))
        self.prepare(every)
        marks = self._marks(column for column in every if column not in text)
        self.decimal_commas = (marks.given or marks.shown) == ","
        return typed_columns(self._database, self.names, text, marks, self.place)

    def release(self) -> None:
        self._database.close()

    def place(self, row: int) -> str:
        with self._body.open(encoding="utf-8") as body:
            record = next(itertools.islice(self._records(body), row, None))
        if self._sheet is None:
            return self._line(record.lines_before)
        number = self._above.rows_before + record.rows_before + 1
        return f"{self._source}, sheet {self._sheet!r}, row {number}"

    def _numbers(self, column: int) -> NDArray[np.float64]:
        # The other columns are mostly ids, whose marks may raise a doubt but cannot settle it.
        marks = self._marks(range(len(self.names)))._replace(shown=None)
        return read_numbers(self._cells(column), marks)

    def _marks(self, columns: Iterable[int]) -> Marks:
        samples = filter(mostly_numbers, map(self.sample, columns))
        needed = marks_needed({cell for cells in samples for cell in cells})
        # Spreadsheets part cells with semicolons in the countries that write 1.234,5.
        european = self._separator == ";" or needed == {","} or self.decimal_commas
        shown = needed.pop() if len(needed) == 1 else None
        return self._given._replace(shown=shown, points_may_group=european)

    def _times(self, column: int) -> NDArray[Any]:
        return read_times(self._cells(column), self._given.day_first)

    def _cells(self, column: int) -> Cells:
        if column not in self._loaded:
            self.prepare(range(len(self.names)))
        return Cells(self._database, f"SELECT c{column}, rowid AS place FROM body")

    def _line(self, lines_before: int) -> str:
        return f"{self._source}, line {self._above.lines_before + lines_before + 1}"

    def _records(self, lines: Iterable[str]) -> Iterator[_Record]:
        """The rows that are not empty."""
        separator = self._separator
        if len(separator) > 1:  # The csv module takes only one character.
            lines = (line.replace(self._separator, "\x1f") for line in lines)
            separator = "\x1f"
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
        lines_before = 0
        try:
            for rows_before, row in enumerate(reader):
                if any(cells := [cell.strip() for cell in row]):
                    yield _Record(cells, rows_before, lines_before)
                lines_before = reader.line_num
        except csv.Error as error:
            problem = "a cell is very long, or its quotation mark is never closed"
            raise ValueError(f"{self._line(lines_before)}: {problem}") from error

    def _refuse_misfits(self) -> None:
        """Raise for the first line that DuckDB set aside, unless it is just an empty row."""
        misfits = self._database.execute(
            """SELECT line_byte_position, csv_line, error_type FROM reject_errors
            WHERE trim(csv_line, ?) <> '' ORDER BY line_byte_position, byte_position LIMIT 1""",
            [self._separator + " \t\n"],
        ).fetchall()
        if not misfits:
            return
        position, line, kind = misfits[0]
        expected = f"the table has {len(self.names)} columns, but this row has"
        problem = {
            "MISSING COLUMNS": f"{expected} too few cells",
            "TOO MANY COLUMNS": f"{expected} too many cells",
            "UNQUOTED VALUE": "a cell opens with a quotation mark but does not end with one",
        }.get(kind, kind.lower())
        # DuckDB's line numbers miss the line breaks inside cells. Its byte positions count from 1
        # and point at the empty lines before the row.
        start = position - 1 + len(line) - len(line.lstrip("\n"))
        lines_before = np.count_nonzero(np.memmap(self._body, mode="r")[:start] == ord("\n"))
        raise ValueError(f"{self._line(int(lines_before))}: {problem}: {line.strip()[:60]!r}")
