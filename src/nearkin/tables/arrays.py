"""From the columns of a DuckDB table to those of a pandas frame."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .database import Database

_BATCH_CELLS = 1 << 22
_TEXT: Any = pd.Series([""]).dtype  # `str` from pandas 3 on, and `object` before


def fetch_columns(database: Database, expressions: dict[int, str]) -> Iterator[tuple[int, Any]]:
    """Each expression over the table `body`, as pandas should hold it."""
    [(rows,)] = database.execute("SELECT count(*) FROM body").fetchall()
    # A query for each column is slow in a wide table, and one for all doubles a long one's memory.
    step = max(1, _BATCH_CELLS // max(rows, 1))
    columns = list(expressions)
    for start in range(0, len(columns), step):
        batch = columns[start : start + step]
        wanted = ", ".join(f"{expressions[column]} AS r{column}" for column in batch)
        arrays = database.sql(f"SELECT {wanted} FROM body").fetchnumpy()
        for column in batch:
            yield column, for_pandas(np.asanyarray(arrays.pop(f"r{column}")))


def for_pandas(array: NDArray[Any]) -> Any:
    """The array with its masked cells missing. Integers with gaps are floats, if none rounds."""
    values, blank = np.ma.getdata(array), np.ma.getmaskarray(array)
    kind = values.dtype.kind
    if kind == "O":
        return pd.array(np.where(blank, np.nan, values), dtype=_TEXT)
    if not blank.any():
        return values
    if kind == "b":
        return pd.arrays.BooleanArray(values, blank)
    if kind in "iu" and not blank.all() and max(int(array.max()), -int(array.min())) > 2**53:
        return pd.arrays.IntegerArray(values, blank)
    return np.where(blank, np.datetime64("NaT") if kind == "M" else np.nan, values)
