"""pandas, Polars and Arrow frames as tables."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import narwhals as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from numpy.typing import NDArray

from .._base.arrays import factorize
from .._base.runtime import thread_count
from .table import SAMPLE_ROWS, CellError, Labels, Table, label_numbers

_LONG = 100_000  # rows that repay the start of threads
_HASH_TRIES = 8
_OBJECTS = ("object", "python")  # pandas' names for a type, and for a storage of text


class FrameTable(Table):
    """The arrays that this hands out may be views of the frame's own: never write to them."""

    def __init__(self, frame: object) -> None:
        try:
            wrapped = nw.from_native(frame, eager_only=True, pass_through=True)
        except DuplicateError as error:
            raise ValueError(" ".join(str(error).split())) from None
        if hasattr(type(frame), "to_delayed"):
            raise TypeError("this is a Dask frame: call its compute() first, or use nk.distributed")
        if not isinstance(wrapped, nw.DataFrame):
            raise TypeError(
                f"expected a pandas, Polars or Arrow frame in memory, not {type(frame).__name__}"
            )
        self._frame = wrapped
        self.keys = cast("list[Any]", wrapped.columns)  # In pandas they need not be text.
        self.index: Any = nw.maybe_get_index(wrapped)
        numbered = self.keys == list(range(len(self.keys)))
        self.names = ["" if numbered else str(key) for key in self.keys]

    def is_boolean(self, column: int) -> bool:
        return self._series(column).dtype == nw.Boolean

    def sample(self, column: int) -> list[str]:
        cells = self._series(column).head(SAMPLE_ROWS).drop_nulls().to_list()
        return [text for cell in cells if (text := str(cell).strip())]

    def labels(self, column: int) -> Labels:
        series = self._series(column)
        if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
            return label_numbers(series.to_numpy())
        if series.dtype.is_nested():
            raise ValueError(f"column {self.title(column)} holds several values in each cell")
        if self.index is not None:
            return label_pandas(series.to_native())
        if series.null_count() == len(series):
            return Labels(np.full(len(series), -1), np.empty(0, object))
        if series.implementation.is_pyarrow():
            return _label_arrow(series.to_native(), series.dtype == nw.Categorical)
        return _label_polars(series.to_native())

    def labels_of(self, columns: Sequence[int]) -> list[Labels]:
        if len(self._frame) < _LONG or any(map(self._holds_objects, columns)):
            return super().labels_of(columns)
        # The frame libraries hash a column on one thread, mostly without the GIL.
        with ThreadPoolExecutor(thread_count(None)) as pool:
            return list(pool.map(self.labels, columns))

    def _numbers(self, column: int) -> NDArray[np.floating[Any]]:
        series = self._series(column)
        if series.dtype.is_float() or series.dtype.is_integer():
            numbers = series.to_numpy()
            return numbers if numbers.dtype == np.float32 else numbers.astype(float, copy=False)
        labels = self.labels(column)
        if labels.values.dtype.kind in "biuf" or self.is_boolean(column):
            return np.append(labels.values.astype(float), np.nan).take(labels.codes)
        from .spellings import Marks, read_numbers

        return _read_as_text(labels, lambda cells: read_numbers(cells, Marks()))

    def _times(self, column: int) -> NDArray[Any]:
        series = self._series(column)
        if series.dtype.is_float() or series.dtype.is_integer():
            times = series.to_numpy()
            return times.astype(np.int64 if times.dtype.kind in "iu" else float, copy=False)
        if isinstance(series.dtype, nw.Datetime):
            if series.dtype.time_zone:
                series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return series.to_numpy()
        from .spellings import read_times

        return _read_as_text(self.labels(column), read_times)

    def _holds_objects(self, column: int) -> bool:
        """Whether the cells are Python objects, which take much memory to hash."""
        dtype = getattr(self._series(column).to_native(), "dtype", None)
        return self.index is not None and getattr(dtype, "storage", str(dtype)) in _OBJECTS

    def _series(self, column: int) -> nw.Series[Any]:
        return self._frame.get_column(self.keys[column])


def label_pandas(values: Any) -> Labels:
    """The labels of a pandas series or index."""
    codes, distinct = factorize(values, "a column")
    return Labels(codes, np.asarray(distinct))


def _label_arrow(column: Any, has_dictionary: bool) -> Labels:
    if has_dictionary:  # It may repeat a value, or hold a null.
        column = column.cast(column.type.value_type)
    encoded = column.dictionary_encode().combine_chunks()
    values = encoded.dictionary.to_numpy(zero_copy_only=False)
    return Labels(encoded.indices.fill_null(-1).to_numpy(), values)


def _label_polars(series: Any) -> Labels:
    """By way of hashes, since Polars joins and replaces far more slowly than it hashes."""
    filled = series.drop_nulls()
    for seed in range(_HASH_TRIES):
        places, hashes, _ = label_numbers(filled.hash(seed).to_numpy())
        rows = np.zeros(len(hashes), np.intp)
        rows[places] = np.arange(len(places))
        values = filled.gather(rows)
        if values.gather(places).equals(filled):  # No two values share a hash.
            codes = np.full(len(series), -1, np.int32)
            codes[series.is_not_null().to_numpy()] = places
            return Labels(codes, values.to_numpy())
    raise TypeError(f"cannot compare the cells of column {series.name!r}")


def _read_as_text(labels: Labels, read: Callable[[Any], NDArray[Any]]) -> NDArray[Any]:
    """Read each distinct value as a file's cell would be read."""
    import pandas as pd

    from .database import Cells, open_database

    texts = [str(value).strip() or None for value in labels.values]
    if (labels.codes < 0).any():
        texts.append(None)  # Code -1 picks the last.
    with open_database("the frame", small=len(texts) < _LONG) as database:
        database.register("texts", pd.DataFrame({"text": texts}, dtype=object))
        try:
            return read(Cells(database, "SELECT text::VARCHAR FROM texts")).take(labels.codes)
        except CellError as error:
            raise CellError(int((labels.codes == error.row).argmax()), error.problem) from None
