"""From any table of numbers that a user may pass to the checked matrix that kernels can trust."""

import math
import sys
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._kernels import kernels
from .._kernels.protocol import Reals
from . import checks
from .arrays import as_array, as_cells, check_sparse
from .runtime import job_for_cells


class Matrix(NamedTuple):
    """C-contiguous and finite, in float32 or float64. `values` may be the caller's own array."""

    values: Reals
    largest: float  # magnitude


def column_names(X: Any) -> list[Any] | None:
    """Of a pandas, Polars or Arrow table; None for anything else."""
    # Asked of the type, since pandas offers each column as an attribute too.
    names = X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", None)
    return None if names is None else list(names.tolist() if hasattr(names, "tolist") else names)


def as_table(X: Any, name: str = "X") -> Any:
    """A frame as it is, and anything else as an array, with two dimensions that are not empty."""
    if type(X) is np.ndarray:
        X = as_array(X, name)
    elif hasattr(type(X), "collect"):
        raise TypeError(f"{name} is a lazy frame: call its collect() first")
    elif hasattr(type(X), "toarray"):  # SciPy sparse
        checks.fits_in_memory(
            8 * math.prod(X.shape), f"{name} as a dense matrix", "reduce its columns"
        )
        check_sparse(X, name)
        X = as_array(X.toarray(), name)
    elif np.ma.is_masked(X):
        is_real = X.dtype.kind in "biuf"
        X = X.astype(np.float64).filled(np.nan) if is_real else as_cells(X, name)
    elif column_names(X) is None:
        X = as_array(X, name)
    # These messages are worded as scikit-learn's checks of an estimator want them.
    if len(X.shape) != 2:
        raise ValueError(
            f"{name} must have two dimensions, not the shape {X.shape}. Reshape your data: "
            "reshape(-1, 1) for one column, or reshape(1, -1) for one row"
        )
    if 0 in X.shape:
        kind = "sample" if X.shape[0] == 0 else "feature"
        raise ValueError(
            f"{name} has 0 {kind}(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    return X


def is_plain(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind in "biuf"


def holds_only_numbers(table: Any) -> bool:
    """By the types of its columns. One of objects may hold numbers too."""
    if isinstance(table, np.ndarray):
        return is_plain(table)
    if hasattr(table, "iloc"):
        return all(dtype.kind in "biuf" for dtype in set(table.dtypes.tolist()))
    return all(dtype.is_numeric() for dtype in as_narwhals(table).schema.values())


def take_columns(table: Any, places: NDArray[np.intp] | None) -> Any:
    """A table of the same kind. None takes all."""
    if places is None:
        return table
    if isinstance(table, np.ndarray):
        return table[:, places]
    if hasattr(table, "iloc"):
        return table.iloc[:, places]
    return as_narwhals(table)[:, places.tolist()].to_native()


def as_narwhals(frame: Any) -> Any:
    import narwhals as nw

    if type(frame).__name__ == "RecordBatch":  # of Arrow's types, Narwhals takes only tables
        frame = sys.modules["pyarrow"].table(frame)
    return nw.from_native(frame, eager_only=True)


def as_matrix(
    table: Any, name: str = "X", used: NDArray[np.intp] | None = None, any_order: bool = False
) -> Matrix:
    """The `used` columns of what `as_table` gave; the others may hold anything.

    float32 stays float32, and all else becomes float64. With `any_order`, values that are stored
    by column stay so.
    """
    labels = None if isinstance(table, np.ndarray) else column_names(table)
    values = take_columns(table, used)
    if labels is not None:
        values = as_array(_from_frame(values, name), name)
    if values.dtype.kind in "cmM":
        kind = "Complex" if values.dtype.kind == "c" else "Date and time"
        raise ValueError(f"{kind} data not supported: {name} must hold real numbers")
    narrow = values.dtype.kind == "f" and values.dtype.itemsize <= 4
    try:
        values = values.astype(np.float32 if narrow else np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        _name_a_non_number(values, name, labels, used)
        raise

    values = values if any_order and values.flags.f_contiguous else by_row(values)
    largest = largest_magnitude(values)
    if not largest < np.inf:
        row, column = np.argwhere(~np.isfinite(values))[0].tolist()
        what = "NaN" if np.isnan(values[row, column]) else "infinity"
        raise ValueError(
            f"{name} has {what} in {_cell(row, column, labels, used)}: fill it or drop the row"
        )
    return Matrix(values, largest)


def by_row(values: Reals) -> Reals:
    """C-contiguous. NumPy is slow to turn a long table."""
    if values.flags.c_contiguous or len(values) < 512:
        return np.ascontiguousarray(values)
    return kernels().stack_columns(list(values.T), job_for_cells(values.size))


def _cell(row: int, column: int, labels: list[Any] | None, used: NDArray[np.intp] | None) -> str:
    column = column if used is None else int(used[column])
    return f"row {row}, column {labels[column] if labels else column!r}"


def _name_a_non_number(
    values: NDArray[Any], name: str, labels: list[Any] | None, used: NDArray[np.intp] | None
) -> None:
    for row, cells in enumerate(values):
        for column, value in enumerate(cells.tolist()):
            try:
                float("nan" if value is None else value)
            except (TypeError, ValueError, OverflowError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                cell = _cell(row, column, labels, used)
                raise kind(f"{name} needs a number in {cell}: {error}") from None


def largest_magnitude(values: Reals) -> float:
    """NaN if there is one."""
    if values.size <= 1 << 12:
        return float(np.abs(values).max())
    return kernels().largest(values.ravel("K"), job_for_cells(values.size))


def refuse_overflow(results: Reals, what: str, first_row: int = 0) -> None:
    """`results` is C-contiguous, with a row for each of X's from `first_row` on."""
    if not math.isfinite(results.item() if results.size == 1 else largest_magnitude(results)):
        row = first_row + np.argwhere(~np.isfinite(results))[0, 0]
        raise ValueError(f"row {row} of X overflows {what}: its values are too large")


def as_one_block(frame: Any) -> NDArray[Any] | None:
    """The values of a pandas frame, if all are plain numbers."""
    if not hasattr(frame, "iloc"):
        return None
    dtypes = set(frame.dtypes.tolist())
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return None
    block: NDArray[Any] = frame.to_numpy(np.result_type(*dtypes))
    return block


def _from_frame(table: Any, name: str) -> NDArray[Any]:
    if (block := as_one_block(table)) is not None:
        return block
    import narwhals as nw

    frame = as_narwhals(table)
    for column, dtype in frame.schema.items():
        if dtype == nw.Unknown and hasattr(frame.get_column(column).to_native(), "sparse"):
            continue  # pandas' sparse columns, as get_dummies can make them
        if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object)):
            raise ValueError(
                f"column {column!r} of {name} is {dtype}, and distances need numbers: "
                "turn it into dummies or leave it out"
            )
    values: NDArray[Any] = frame.to_numpy()
    if values.dtype == object:  # booleans among numbers, or blanks in integers
        with suppress(TypeError, ValueError, OverflowError):  # the caller names the cell
            values = frame.select(nw.all().cast(nw.Float64)).to_numpy()
    return values
