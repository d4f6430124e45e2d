"""Single passes over a sparse matrix, by NumPy and SciPy."""

import numpy as np
from numpy.typing import NDArray

from ..protocol import Doubles, Indices, Job, Rows


def is_canonical(rows: Rows, job: Job) -> bool:
    indices, rises = rows.indices, np.ones(len(rows.indices) + 1, np.bool_)
    np.less(indices[:-1], indices[1:], out=rises[1:-1])
    rises[rows.starts] = True
    return bool(
        rises.all() and indices.min(initial=0) >= 0 and indices.max(initial=-1) < rows.columns
    )


def transpose(rows: Rows, job: Job) -> Rows:
    return Rows.of(rows.to_csr().T.tocsr())


def gather_rows(
    first: Rows, moves: Indices | None, second: Rows, sources: Indices, job: Job
) -> Rows:
    ends = first.starts[-1] + second.starts
    stacked = Rows(
        np.concatenate([first.starts[:-1], ends, ends[-1:]]),  # with an empty last row
        np.append(first.indices if moves is None else moves[first.indices], second.indices),
        np.append(first.values, second.values),
        second.columns,
    )
    return Rows.of(stacked.to_csr()[sources])


def entries_in(rows: Rows, is_wanted: NDArray[np.bool_], job: Job) -> NDArray[np.int64]:
    return np.flatnonzero(is_wanted[rows.indices])


def column_squares(rows: Rows, job: Job) -> Doubles:
    squares = np.square(rows.values, dtype=np.float64)
    return np.asarray(np.ones(rows.height) @ rows._replace(values=squares).to_csr())
