"""A private DuckDB database, and the way from its columns to NumPy."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from .table import SAMPLE_ROWS, Labels

Database = duckdb.DuckDBPyConnection


@contextmanager
def open_database(subject: str, *, small: bool) -> Iterator[Database]:
    """A database in memory that fetches no extension and whose errors are `ValueError`s."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",  # The default spills into the working directory.
    }
    if small:
        config["threads"] = 1  # Starting threads takes longer than reading a small file.
    try:
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false")
            yield database
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # DuckDB's word for Ctrl-C
            raise KeyboardInterrupt from None
        raise
    except duckdb.OutOfMemoryException as error:
        raise MemoryError(f"not enough memory to read {subject}") from error
    except duckdb.Error as error:
        raise ValueError(f"cannot read {subject}: {str(error).splitlines()[0]}") from error


def exact_path(path: Path) -> str:
    """The path in a form that DuckDB takes for neither a pattern nor an address."""
    return glob.escape(str(path.resolve()))


def stripped(text: str) -> str:
    """SQL for the text without the spaces around it, or NULL if nothing is left."""
    # trim is slow, and finds nothing in ASCII without a space.
    spaced = f"contains({text}, ' ') OR strlen({text}) <> length({text})"
    return f"CASE WHEN {spaced} THEN nullif(trim({text}), '') WHEN {text} <> '' THEN {text} END"


class Cells:
    """One column of a DuckDB table. Expressions call its value `cell`; rows keep their order."""

    def __init__(self, database: Database, query: str) -> None:
        self._database = database
        self._source = f"({query}) AS cells(cell)"

    def fetch(self, expression: str = "cell") -> NDArray[Any]:
        """The expression for every row. NULL is NaN or NaT, and turns integers into floats."""
        query = f"SELECT {expression} AS result FROM {self._source}"
        result: NDArray[Any] = np.asanyarray(self._database.sql(query).fetchnumpy()["result"])
        if not isinstance(result, np.ma.MaskedArray):
            return result
        values, blank = np.ma.getdata(result), np.ma.getmaskarray(result)
        if not blank.any():
            return values
        return np.where(blank, np.datetime64("NaT") if values.dtype.kind == "M" else np.nan, values)

    def read_all(self, reading: str) -> NDArray[Any] | None:
        """Like `fetch`, for numbers or times; but None if a filled cell reads as NULL."""
        fails = f"({reading}) IS NULL"
        # A wrong reading mostly fails at once, and a right one then costs a single scan.
        if Cells(self._database, f"FROM {self._source} LIMIT {SAMPLE_ROWS}").any(fails):
            return None
        values = self.fetch(reading)
        return None if np.isnan(values).any() and self.any(fails) else values

    def any(self, condition: str) -> bool:
        """Whether a filled cell meets the condition. The scan stops at the first that does."""
        query = f"SELECT 1 FROM {self._source} WHERE cell IS NOT NULL AND ({condition}) LIMIT 1"
        return bool(self._database.execute(query).fetchall())

    def has_blanks(self) -> bool:
        query = f"SELECT 1 FROM {self._source} WHERE cell IS NULL LIMIT 1"
        return bool(self._database.execute(query).fetchall())

    def first(self, condition: str) -> tuple[int, str]:
        """The row and the text of the first filled cell that meets the condition."""
        row = int(self.fetch(f"coalesce(cell IS NOT NULL AND ({condition}), false)").argmax())
        return row, self.at(row)

    def at(self, row: int) -> str:
        query = f"SELECT cell::VARCHAR FROM {self._source} LIMIT 1 OFFSET {row}"
        return str(self._database.execute(query).fetchall()[0][0])

    def mapped(self, expression: str) -> "Cells":
        return Cells(self._database, f"SELECT {expression} FROM {self._source}")

    def head(self, rows: int) -> list[str]:
        """The filled cells of the first rows, as text."""
        query = f"SELECT cell::VARCHAR FROM {self._source} LIMIT {rows}"
        return [cell for (cell,) in self._database.execute(query).fetchall() if cell]

    def labels(self, *, typed: bool) -> Labels:
        """The labels of the cells as text. Only distinct values become Python objects."""
        with self.distinct() as (codes, distinct):
            return Labels(codes, distinct.fetch(), typed)

    @contextmanager
    def distinct(self) -> Iterator[tuple[NDArray[np.int32], "Cells"]]:
        """Each row's place among the distinct texts (-1 for a blank), and those texts.

        The query must also give each row's number, from 0, as `place`.
        """
        [(count,)] = self._database.execute(
            "CREATE OR REPLACE TABLE labels AS SELECT DISTINCT cell::VARCHAR AS label "
            f"FROM {self._source} WHERE cell IS NOT NULL ORDER BY label"
        ).fetchall()
        # A join is several times faster than a cast to an ENUM, but it shuffles the rows.
        # With the row's number above the code's bits, a plain sort restores them.
        bits = count.bit_length()
        keys = Cells(
            self._database,
            f"SELECT place * {1 << bits} + coalesce(labels.rowid + 1, 0) FROM {self._source} "
            "LEFT JOIN labels ON cell::VARCHAR = label",
        ).fetch()
        keys.sort()
        keys &= (1 << bits) - 1
        yield np.subtract(keys, 1, dtype=np.int32), Cells(self._database, "FROM labels")
        self._database.execute("DROP TABLE labels")
