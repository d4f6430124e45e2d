"""From any table of numbers that a user may pass to the checked matrix that kernels can trust."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._kernels.protocol import Reals
from . import checks


class Matrix(NamedTuple):
    """C-contiguous and finite, in float32 or float64. `values` may be the caller's own array."""

    values: Reals
    largest: float  # magnitude


def column_names(X: Any) -> list[Any] | None:
    """Of a pandas, Polars or Arrow table; None for anything else."""
    names = getattr(X, "column_names", None) or getattr(X, "columns", None)
    return None if names is None else list(names)


def as_table(X: Any, name: str = "X") -> Any:
    """A frame as it is, and anything else as an array, with two dimensions that are not empty."""
    if hasattr(X, "toarray"):  # SciPy sparse
        checks.fits_in_memory(
            8 * math.prod(X.shape), f"{name} as a dense matrix", "reduce its columns"
        )
        X = X.toarray()
    elif np.ma.is_masked(X):
        X = X.astype(np.float64).filled(np.nan)
    elif type(X) is not np.ndarray and column_names(X) is None:
        X = np.asarray(X)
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


def as_matrix(table: Any, name: str = "X", used: NDArray[np.intp] | None = None) -> Matrix:
    """The `used` columns of what `as_table` gave; the others may hold anything.

    float32 stays float32, and all else becomes float64.
    """
    labels = None if isinstance(table, np.ndarray) else column_names(table)
    if labels is not None:
        values = _from_frame(table, name, used)
    else:
        values = table if used is None else table[:, used]
    if values.dtype.kind in "cmM":
        kind = "Complex" if values.dtype.kind == "c" else "Date and time"
        raise ValueError(f"{kind} data not supported: {name} must hold real numbers")
    narrow = values.dtype.kind == "f" and values.dtype.itemsize <= 4
    values = np.ascontiguousarray(values, np.float32 if narrow else np.float64)

    largest = _largest(values)
    if not largest < np.inf:
        row, column = np.argwhere(~np.isfinite(values))[0].tolist()
        what = "NaN" if np.isnan(values[row, column]) else "infinity"
        column = column if used is None else int(used[column])
        raise ValueError(
            f"{name} has {what} in row {row}, column {labels[column] if labels else column!r}: "
            "fill it or drop the row"
        )
    return Matrix(values, largest)


def _largest(values: Reals) -> float:
    flat, step = (
        values.reshape(-1),
        1 << 17,
    )  # a block is read twice, from the cache the second time
    blocks = (flat[begin : begin + step] for begin in range(0, len(flat), step))
    if len(flat) <= step:
        return float(np.abs(flat).max())
    return float(np.max([(block.max(), -block.min()) for block in blocks]))


def _from_frame(table: Any, name: str, used: NDArray[np.intp] | None) -> NDArray[Any]:
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True)
    frame = frame if used is None else frame[:, used.tolist()]
    for column, dtype in frame.schema.items():
        if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object)):
            raise ValueError(
                f"column {column!r} of {name} is {dtype}, and distances need numbers: "
                "turn it into dummies or leave it out"
            )
    values: NDArray[Any] = frame.to_numpy()
    if values.dtype == object:  # booleans among numbers, or blanks in integers
        values = frame.select(nw.all().cast(nw.Float64)).to_numpy()
    return values
