"""From whatever a user passes to arrays that NumPy, pandas, SciPy and the kernels can all take."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_array(given: Any, name: str) -> NDArray[Any]:
    """Aligned, in this machine's byte order, and no wider than float64. It may be `given`."""
    try:
        values = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{name} must have as many values in each row: {error}") from None
    dtype = values.dtype
    if dtype.char in "Vg":
        if dtype.char == "V":
            raise TypeError(f"{name} is an array of records: make a frame of it, or take a field")
        with np.errstate(over="ignore"):  # the caller names an infinity
            return values.astype(np.float64)
    if dtype.isnative and values.flags.aligned:
        return values
    return values.astype(dtype.newbyteorder("="))


def as_cells(given: Any, name: str) -> NDArray[Any]:
    """The same for values that may be labels or blanks. A masked one becomes None."""
    values = as_array(given, name)
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        return np.where(given.mask, np.array(None), values)
    if values.dtype.kind == "U" and isinstance(given, list | tuple):
        # Among text, NumPy turns NaN into "nan" and 1 into "1".
        objects = np.array(given, object)
        if not all(issubclass(kind, str) for kind in set(map(type, objects.flat))):
            return objects
    return values


def factorize(labels: Any, name: str, **options: bool) -> tuple[NDArray[np.intp], Any]:
    """By pandas: each row's place among the distinct labels, and those labels."""
    import pandas as pd

    try:
        codes, distinct = pd.factorize(labels, **options)
    except TypeError as error:
        raise TypeError(f"the labels in {name} must be numbers or text: {error}") from None
    return codes, distinct


def check_sparse(matrix: Any, name: str) -> None:
    """SciPy's loops trust a matrix's arrays, and write outside their memory if those are wrong."""
    form, (height, width) = getattr(matrix, "format", None), (1, *matrix.shape)[-2:]
    if form in ("csr", "csc", "bsr"):
        _check_lengths(matrix.data.ndim == (3 if form == "bsr" else 1), name)
        if form == "csc":
            height, width = width, height
        elif form == "bsr":
            height, width = height // matrix.blocksize[0], width // matrix.blocksize[1]
        check_starts(matrix.indptr, matrix.indices, len(matrix.data), height, name)
        check_indices(matrix.indices[: matrix.indptr[-1]], width, name)
    elif form == "coo":
        for indices, size in zip(matrix.coords, matrix.shape, strict=True):
            _check_lengths(indices.shape == matrix.data.shape, name)
            check_indices(indices, size, name)
    elif form == "lil":
        lengths = list(map(len, matrix.rows))
        _check_lengths(len(lengths) == height and lengths == list(map(len, matrix.data)), name)
        check_indices(np.fromiter(chain.from_iterable(matrix.rows), np.int64), width, name)
    elif form == "dia":
        _check_lengths(matrix.data.shape[:-1] == matrix.offsets.shape, name)


def check_starts(
    starts: NDArray[Any], indices: NDArray[Any], values: int, height: int, name: str
) -> None:
    if not (
        starts.shape == (height + 1,)
        and starts.dtype.kind in "iu"
        and indices.ndim == 1
        and starts[0] == 0
        and starts[-1] <= min(len(indices), values)
        and np.all(starts[:-1] <= starts[1:])
    ):
        raise ValueError(f"{name} is a broken sparse matrix: its indptr does not fit its entries")


def check_indices(indices: NDArray[Any], size: int, name: str) -> None:
    if indices.dtype.kind not in "iu" or (
        len(indices) and not (indices.min() >= 0 and indices.max() < size)
    ):
        raise ValueError(f"{name} is a broken sparse matrix: an index lies outside its shape")


def _check_lengths(agree: bool, name: str) -> None:
    if not agree:
        raise ValueError(f"{name} is a broken sparse matrix: its arrays differ in length")
