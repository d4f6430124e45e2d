"""Parquet files, whose columns keep the types that they declare."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .database import Cells, Database, exact_path, stripped
from .spellings import IS_DATE, Marks, read_numbers, read_times
from .table import SAMPLE_ROWS, FileTable, Labels, label_numbers

_SIGNED = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT"}
_INTEGERS = _SIGNED | {f"U{kind}" for kind in _SIGNED}
_FLOATS = {"FLOAT", "DOUBLE"}
_FILE = "read_parquet(getvariable('path'), hive_partitioning = false)"


def _held_as(kind: str) -> str:
    """The type in which a frame gets a column. What is no number, boolean or date is text."""
    if kind in _INTEGERS:
        return kind if kind == "UBIGINT" else "BIGINT"
    if kind.endswith("]"):
        return "VARCHAR"
    if kind.startswith("DECIMAL"):
        return "DOUBLE"
    if kind == "DATE":
        return "TIMESTAMP"
    return kind if kind in {*_FLOATS, "BOOLEAN"} or kind.startswith("TIMESTAMP") else "VARCHAR"


class ParquetTable(FileTable):
    def __init__(self, database: Database, path: Path, marks: Marks) -> None:
        self._database = database
        self._path = path
        self._marks = marks
        database.execute("SET VARIABLE path = ?", [exact_path(path)])
        schema = database.execute(f"DESCRIBE FROM {_FILE}").fetchall()
        self.names = [column[0] for column in schema]
        self._types: list[str] = [column[1] for column in schema]
        # Renamed, no column of the file can hide the row numbers.
        renamed = ", ".join(f"c{column}" for column in range(len(schema)))
        database.execute(
            f"CREATE VIEW body AS SELECT *, file_row_number AS place FROM {_FILE} AS t({renamed})"
        )

    def sample(self, column: int) -> list[str]:
        return self._cells(column).head(SAMPLE_ROWS)

    def labels(self, column: int) -> Labels:
        cells, kind = self._cells(column), self._types[column]
        # Integers with blanks go by way of text, since floats would round the large ones.
        if kind in _FLOATS:
            return label_numbers(cells.fetch())
        if kind in _INTEGERS and not cells.has_blanks():
            is_wide = cells.any("cell NOT BETWEEN 0 AND 2147483647")
            return label_numbers(cells.fetch("cell" if is_wide else "cell::INTEGER"))
        if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
            raise ValueError(f"column {self.title(column)} holds several values in each cell")
        return cells.labels(typed=kind == "VARCHAR")

    def columns(self, text: Collection[int]) -> list[Any]:
        from .arrays import fetch_columns

        readings = {
            column: f"c{column}::{'VARCHAR' if column in text else _held_as(kind)}"
            for column, kind in enumerate(self._types)
        }
        columns = [values for _, values in fetch_columns(self._database, readings)]
        if self._marks.day_first is not None:  # which says that some dates are text
            for column in filter(self._holds_text_dates, readings.keys() - text):
                columns[column] = self.times(column)
        return columns

    def release(self) -> None:
        self._database.close()

    def place(self, row: int) -> str:
        return f"{self._path}, {super().place(row)}"

    def _numbers(self, column: int) -> NDArray[np.floating[Any]]:
        kind = self._types[column]
        if kind in _FLOATS:
            return self._cells(column).fetch()
        if kind in _INTEGERS or kind == "BOOLEAN":
            return self._cells(column).fetch("cell::DOUBLE")
        return read_numbers(self._text(column), self._marks)

    def _times(self, column: int) -> NDArray[Any]:
        cells, kind = self._cells(column), self._types[column]
        if kind in _INTEGERS or kind in _FLOATS:
            return cells.fetch("cell::DOUBLE" if kind in _FLOATS else "cell::BIGINT")
        if kind == "DATE" or kind.startswith("TIMESTAMP"):
            return cells.fetch()
        return read_times(self._text(column), self._marks.day_first)

    def _holds_text_dates(self, column: int) -> bool:
        cells = self._text(column)
        return (
            self._types[column] == "VARCHAR"
            and cells.any("true")
            and not cells.any(f"NOT {IS_DATE}")
        )

    def _cells(self, column: int) -> Cells:
        return Cells(self._database, f"SELECT c{column}, place FROM body")

    def _text(self, column: int) -> Cells:
        return Cells(self._database, f"SELECT {stripped(f'c{column}::VARCHAR')} FROM body")
