"""Dates as days since 1970, and durations and times of day as days."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd

from .._base.columns import TIMES
from .._kernels.protocol import Doubles
from .base import Table, column_of


def days_by_place(table: Table, names: list[str]) -> dict[int, Doubles]:
    """The days of each column that holds dates or times."""
    if isinstance(table, np.ndarray):
        kinds = table.dtype.kind * table.shape[1]
    else:
        kinds = "".join(dtype.kind for dtype in table.dtypes)
    columns = {place: column_of(table, place) for place, kind in enumerate(kinds) if kind in "mMO"}
    return {
        place: _days(cells, names[place]) for place, cells in columns.items() if _has_times(cells)
    }


def _has_times(cells: Any) -> bool:
    if cells.dtype.kind in "mM" or isinstance(cells.dtype, pd.PeriodDtype):
        return True
    if isinstance(cells.dtype, pd.CategoricalDtype | pd.StringDtype):
        return False
    return isinstance(next((cell for cell in cells if pd.isna(cell) is not True), None), TIMES)


def _days(cells: Any, name: str) -> Doubles:
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    elif isinstance(cells.dtype, pd.DatetimeTZDtype):
        cells = cells.dt.tz_convert(None)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "mM":
        return _numpy_days(np.asarray(cells))
    codes, moments = pd.factorize(cells)
    days: Doubles = np.array([*(_object_days(moment, name) for moment in moments), np.nan])[codes]
    return days


def _numpy_days(times: Any) -> Doubles:
    spans = times - np.datetime64(0, "D") if times.dtype.kind == "M" else times
    days: Doubles = spans / np.timedelta64(1, "D")
    return days


def _object_days(moment: Any, name: str) -> float:
    if isinstance(moment, np.datetime64 | np.timedelta64):
        return float(_numpy_days(moment))
    if isinstance(moment, dt.time):
        moment = dt.datetime.combine(dt.date(1970, 1, 1), moment)
    if isinstance(moment, dt.datetime):
        return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp() / 86400
    if isinstance(moment, dt.date):
        return (moment - dt.date(1970, 1, 1)).days
    if isinstance(moment, dt.timedelta):
        return moment / dt.timedelta(days=1)
    raise ValueError(f"column {name!r} of X mixes dates or times with {moment!r}: mend or drop it")
