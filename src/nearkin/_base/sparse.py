"""From any matrix that a user may pass to the checked rows that kernels can trust."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .._kernels import kernels
from .._kernels.protocol import Job, Reals, Rows
from .arrays import as_array, check_indices, check_sparse, check_starts
from .dense import largest_magnitude
from .runtime import job_for_cells, thread_count

MOST_ROWS = 2**31 - 2  # also of columns; entries are not limited


def as_rows(matrix: Any, name: str, job: Job) -> Rows:
    """The checked rows of a sparse or dense matrix. They may share memory with it.

    Of a repeated cell the last value stands. In a dense matrix, NaN and False are absent.
    """
    if not _is_sparse(matrix):
        return _from_dense(matrix, name)
    _check_shape(matrix.shape, name)
    if matrix.format in ("csr", "csc"):
        shape = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
        rows = checked_rows(matrix.indptr, matrix.indices, matrix.data, shape, name)
        if matrix.format == "csc":
            rows = kernels().transpose(rows, job)
    else:
        check_sparse(matrix, name)
        cells = matrix.tocoo()
        rows = _from_cells(cells.row, cells.col, _as_reals(cells.data, name), matrix.shape)
    check_finite(rows, name)
    return rows


def owned_csr(matrix: Any, name: str) -> sp.csr_array:
    """The same as a canonical `csr_array`, which later changes to `matrix` cannot reach."""
    cells = as_rows(matrix, name, Job(thread_count(None))).to_csr()
    if _is_sparse(matrix) and matrix.format == "csr":
        for part in ("data", "indices", "indptr"):
            if np.may_share_memory(getattr(cells, part), getattr(matrix, part)):
                setattr(cells, part, getattr(cells, part).copy())
    return cells


def checked_rows(
    starts: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    shape: tuple[int, int],
    name: str,
) -> Rows:
    """Rows from the arrays of a compressed matrix, with every offset and index checked."""
    check_starts(starts, indices, len(values) if values.ndim == 1 else -1, shape[0], name)
    indices, values = indices[: starts[-1]], values[: starts[-1]]
    if indices.dtype != np.int32:
        check_indices(indices, shape[1], name)
    rows = Rows(
        np.ascontiguousarray(as_array(starts, name), np.int64),
        np.ascontiguousarray(as_array(indices, name), np.int32),
        _as_reals(values, name),
        int(shape[1]),
    )
    if kernels().is_canonical(rows, job_for_cells(len(indices))):
        return rows
    check_indices(indices, shape[1], name)
    row_numbers = np.repeat(np.arange(shape[0], dtype=np.int32), np.diff(rows.starts))
    return _from_cells(row_numbers, rows.indices, rows.values, shape)


def check_finite(rows: Rows, name: str) -> None:
    if len(rows.values) and not largest_magnitude(rows.values) < np.inf:
        entry = int(np.argmin(np.isfinite(rows.values)))
        row = np.searchsorted(rows.starts, entry, side="right") - 1
        raise ValueError(
            f"{name} has {rows.values[entry]} at row {row}, column {rows.indices[entry]}: "
            "give a finite number or leave the cell out"
        )


def arrange_cells(
    rows: NDArray[Any], columns: NDArray[Any], shape: tuple[int, int]
) -> sp.csr_array:
    """A canonical matrix of the given cells, each holding the last position that names it."""
    _check_shape(shape, "the matrix")
    column_bits, position_bits = int(shape[1]).bit_length(), len(rows).bit_length()
    key = rows.astype(np.int64)
    key <<= column_bits
    key |= columns
    if np.all(key[:-1] <= key[1:]):
        source = np.arange(len(key))
    elif int(shape[0]).bit_length() + column_bits + position_bits <= 64:
        # With the position in its low bits a key needs only a plain sort, which is vectorised.
        packed = key.view(np.uint64)
        packed <<= np.uint64(position_bits)
        packed |= np.arange(len(key), dtype=np.min_scalar_type(len(key)))
        packed.sort()
        source = np.empty(len(key), np.int32 if position_bits < 32 else np.int64)
        np.bitwise_and(key, (1 << position_bits) - 1, out=source, casting="unsafe")
        packed >>= np.uint64(position_bits)
    else:
        source = np.argsort(key, kind="stable")
        key = key[source]
    if (repeated := key[:-1] == key[1:]).any():
        last = np.append(~repeated, True)
        key, source = key[last], source[last]
    starts = np.searchsorted(key, np.arange(shape[0] + 1) << column_bits)
    key &= (1 << column_bits) - 1
    return Rows(starts, key.astype(np.int32), source, shape[1]).to_csr()  # type: ignore[arg-type]


def row_blocks(rows: Rows, entries: int = 1 << 16) -> Iterator[tuple[slice, slice]]:
    """Slices of the rows, and of their entries, that keep NumPy's temporaries in the cache."""
    cuts = np.searchsorted(rows.starts, np.arange(entries, len(rows.values), entries))
    edges = np.unique([0, *cuts, rows.height]).tolist()
    for begin, end in pairwise(edges):
        yield slice(begin, end), slice(int(rows.starts[begin]), int(rows.starts[end]))


def refuse_zeros_for_blanks(rows: Rows, otherwise: str) -> None:
    """A full matrix with many zeros nearly always means "none" by them, and would give nonsense."""
    cells = rows.height * rows.columns
    if len(rows.values) == cells > 0 and np.count_nonzero(rows.values) <= 0.75 * cells:
        raise ValueError(
            "every cell has a value, and many are 0. If 0 means none, pass "
            f"scipy.sparse.csr_array(X), or put NaN there; {otherwise}"
        )


def column_counts(rows: Rows) -> NDArray[np.int64]:
    counts = np.zeros(rows.columns, np.int64)
    step = max(1 << 18, 4 * rows.columns)  # bincount copies what it is given to 64 bits
    for begin in range(0, len(rows.indices), step):
        counts += np.bincount(rows.indices[begin : begin + step], minlength=rows.columns)
    return counts


def _is_sparse(matrix: object) -> bool:
    return sp.issparse(matrix)


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(f"{name} must have two dimensions, not the shape {shape}")
    if max(shape) > MOST_ROWS:
        raise ValueError(f"{name} has the shape {shape}; the most rows or columns is {MOST_ROWS:,}")


def _as_reals(values: NDArray[Any], name: str) -> Reals:
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {values.dtype}")
    narrow = values.dtype.kind == "f" and values.dtype.itemsize <= 4
    return np.ascontiguousarray(as_array(values, name), np.float32 if narrow else np.float64)


def _from_cells(
    rows: NDArray[Any], columns: NDArray[Any], values: Reals, shape: tuple[int, int]
) -> Rows:
    cells = arrange_cells(rows, columns, shape)
    cells.data = values[cells.data]
    return Rows.of(cells)


def _from_dense(matrix: Any, name: str) -> Rows:
    try:
        dense = np.asarray(matrix)
        if dense.dtype == object:  # None or pandas' NA among numbers
            dense = np.asarray(
                matrix.astype(float) if hasattr(matrix, "columns") else matrix, float
            )
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must be a sparse matrix or a table of numbers: {error}") from None
    _check_shape(dense.shape, name)
    present = dense.copy() if dense.dtype == bool else dense == dense
    if np.ma.is_masked(matrix):
        present &= ~matrix.mask
    rows = Rows(
        np.concatenate([[0], np.cumsum(np.count_nonzero(present, axis=1))]),
        np.broadcast_to(np.arange(dense.shape[1], dtype=np.int32), dense.shape)[present],
        _as_reals(dense[present], name),
        dense.shape[1],
    )
    check_finite(rows, name)
    return rows
