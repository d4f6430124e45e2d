"""What fills and scales the columns of a matrix, in which NaN is a blank."""

import numpy as np
from numpy.typing import NDArray

from .._base.moments import Moments
from .._base.runtime import job_for_cells
from .._kernels.protocol import Doubles, Reals

Counts = NDArray[np.intp]
_CACHED_CELLS = 1 << 15


def medians(values: Reals, blanks: Counts) -> Doubles:
    """0 for a column that is all blank."""
    rows, width = values.shape
    found = np.zeros(width)
    # Selection is vectorised only along contiguous cells, so a band of columns is turned first.
    band = np.empty((min(width, max(16, _CACHED_CELLS // rows)), rows), values.dtype)
    step = max(1, _CACHED_CELLS // len(band))
    for first in range(0, width, len(band)):
        chosen, columns = slice(first, first + len(band)), band[: width - first]
        for begin in range(0, rows, step):
            columns[:, begin : begin + step] = values[begin : begin + step, chosen].T
        if blanks[chosen].any():
            present = (cells[~np.isnan(cells)] for cells in columns)
            found[chosen] = [_median(cells) if len(cells) else 0 for cells in present]
        else:
            found[chosen] = _median(columns)
    return found


def _median(cells: Reals) -> Doubles:
    """Along the last axis, which it reorders. `np.median` asks for several ranks, which is slow."""
    half, is_odd = divmod(cells.shape[-1], 2)
    cells.partition(half)
    upper: Doubles = cells[..., half].astype(np.float64)
    return upper if is_odd else upper / 2 + cells[..., :half].max(axis=-1).astype(np.float64) / 2


def means(values: Reals, blanks: Counts, names: list[str]) -> Doubles:
    """Exact for a constant column, and 0 for one that is all blank."""
    if not blanks.any():
        return _moments(values, names).mean
    origin = np.nan_to_num(np.fmin.reduce(values)).astype(np.float64)
    mean: Doubles = origin + np.nansum(values - origin, axis=0) / (len(values) - blanks).clip(1)
    return mean


def mean_and_deviation(values: Reals, blanks: Counts, names: list[str]) -> tuple[Doubles, Doubles]:
    rows = len(values)
    if blanks.any():  # at the mean, a blank adds nothing to the sum of squares
        values = np.where(np.isnan(values), means(values, blanks, names), values)
    _, mean, variance = _moments(values, names)
    return mean, np.sqrt(variance * (rows / (rows - blanks).clip(1)))


def least_and_range(values: Reals, names: list[str]) -> tuple[Doubles, Doubles]:
    least = np.nan_to_num(np.fmin.reduce(values)).astype(np.float64)
    with np.errstate(over="ignore"):
        span = np.nan_to_num(np.fmax.reduce(values)) - least
    if np.isinf(span).any():
        raise ValueError(f"the range of {names[int(span.argmax())]!r} is too large: rescale it")
    return least, span


def _moments(values: Reals, names: list[str]) -> Moments:
    return Moments.of(values, np.ones(len(values)), names, job_for_cells(values.size))
