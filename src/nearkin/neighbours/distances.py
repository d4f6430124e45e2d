"""The distances between all pairs of dense points."""

from typing import Any

import numpy as np

from .._base import checks
from .._base.dense import as_table, column_names
from .._base.runtime import running
from .._kernels import kernels
from .._kernels.protocol import Reals
from .space import Space, zero_rows


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: str = "euclidean",
    *,
    p: float = 2,
    feature_weights: Any = None,
    n_jobs: int | None = None,
) -> Reals:
    """The distance from each row of `X` to each row of `Y`, which by default is `X`.

    Args:
        metric: "euclidean", "manhattan", "chebyshev", "minkowski" with its `p`, or "cosine".
        feature_weights: A weight for each column, or for some by name. Euclidean distance is then
            sqrt(sum of w (x - y)^2). A weight of 0 removes the column.
        n_jobs: Threads. The result does not depend on it.

    Returns:
        A matrix, float32 if both inputs are and it can hold their squares, and else float64. It
        stays accurate far from the origin, and equal rows are at 0.
    """
    table = as_table(X)
    other_table = table if Y is None or Y is X else as_table(Y, "Y")
    names, other_names = column_names(table), column_names(other_table)
    if table.shape[1] != other_table.shape[1]:
        raise ValueError(f"X has {table.shape[1]} columns, but Y has {other_table.shape[1]}")
    if names and other_names and names != other_names:
        raise ValueError(f"X has the columns {names}, but Y has {other_names}")
    space = Space.of(metric, p, feature_weights, names or other_names, table.shape[1])
    rows = space.points(table)
    others = rows if other_table is table else space.points(other_table, "Y")
    dtype = np.result_type(rows.values, others.values)
    size = table.shape[0] * other_table.shape[0] * dtype.itemsize
    checks.fits_in_memory(size, "the matrix of distances", "NearestNeighbors needs no such matrix")

    a, b = rows.values.astype(dtype, copy=False), others.values.astype(dtype, copy=False)
    careful = not space.moderate(max(rows.largest, others.largest), 1e130)
    with running("Measuring distances", n_jobs) as job:
        distances = kernels().pairwise_distances(a, b, space.minkowski, space.cosine, careful, job)
    if space.cosine:
        distances *= 0.5
        distances[zero_rows(a)] = distances[:, zero_rows(b)] = 1
        if others is rows:
            np.fill_diagonal(distances, 0)
    return distances
