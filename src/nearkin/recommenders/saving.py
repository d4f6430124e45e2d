"""Ratings and sparse matrices as the plain arrays of a saved model."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .._base.sparse import check_finite, checked_rows
from .._base.storage import Arrays
from .catalogue import Catalogue
from .columns import Request
from .ratings import Ratings
from .tabular import Parts


def matrix_to_arrays(name: str, matrix: sp.csr_array) -> dict[str, NDArray[Any]]:
    return {f"{name}.{part}": getattr(matrix, part) for part in ("indptr", "indices", "data")}


def matrix_from_arrays(name: str, arrays: Arrays, shape: tuple[int, int]) -> sp.csr_array:
    starts, indices, values = (arrays[f"{name}.{part}"] for part in ("indptr", "indices", "data"))
    rows = checked_rows(starts, indices, values, shape, name)
    check_finite(rows, name)
    if len(rows.values) != len(values):
        raise ValueError(f"{name} has entries that are repeated or belong to no row")
    return rows.to_csr()


def ratings_to_arrays(ratings: Ratings) -> dict[str, NDArray[Any]]:
    arrays = {"users": ratings.users, "items": ratings.items}
    if ratings.times is not None:
        arrays["times"] = ratings.times
    return arrays | matrix_to_arrays("ratings", ratings.matrix)


def named_columns(facts: dict[str, Any]) -> dict[str, str]:
    named = dict(facts.get("columns", {}))
    if not all(role in Request._fields and isinstance(name, str) for role, name in named.items()):
        raise ValueError("the names of its columns are damaged")
    return named


def ratings_from_arrays(arrays: Arrays, binary: bool, named: dict[str, str]) -> Ratings:
    users, items, times = arrays["users"], arrays["items"], arrays.get("times")
    _check_ids(users)
    _check_ids(items)
    matrix = matrix_from_arrays("ratings", arrays, (len(users), len(items)))
    if matrix.nnz == 0 or (times is not None and times.shape != (matrix.nnz,)):
        raise ValueError("its ratings are missing, or do not fit their times")
    return Ratings._of(Parts(matrix, users, items, binary, times, named=named))


def catalogue_to_arrays(catalogue: Catalogue) -> dict[str, NDArray[Any]]:
    return catalogue._asdict()


def catalogue_from_arrays(arrays: Arrays) -> Catalogue:
    items, popularity, ends = catalogue = Catalogue(*(arrays[name] for name in Catalogue._fields))
    _check_ids(items)
    is_range = (
        ends.shape == (2,) and ends.dtype in (np.float32, np.float64) and np.isfinite(ends).all()
    )
    if not (
        is_range and len(items) and popularity.shape == items.shape and popularity.dtype == np.int64
    ):
        raise ValueError("its items do not fit their counts and range")
    return catalogue


def _check_ids(ids: NDArray[Any]) -> None:
    if (
        ids.ndim != 1
        or ids.dtype not in (np.int64, np.uint64, object)
        or np.any(ids[:-1] >= ids[1:])
    ):
        raise ValueError("its ids are not sorted integers or text")
