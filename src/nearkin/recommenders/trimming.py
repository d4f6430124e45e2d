"""Shorter lists of neighbours from longer ones."""

import numpy as np
from numpy.typing import NDArray

from .._base.sparse import row_blocks
from .._kernels.protocol import Reals, Rows


def trimmed(rows: Rows, k: int) -> Rows:
    """Each row's k highest entries, still in order of index. A tie goes to the lower index."""
    lengths = np.diff(rows.starts)
    if k >= lengths.max(initial=0):
        return rows
    is_kept = np.ones(len(rows.values), np.bool_)
    for some, entries in row_blocks(rows):
        if (width := lengths[some].max()) <= k:
            continue
        is_entry = np.arange(width) < lengths[some, None]
        values = np.full(is_entry.shape, -np.inf, rows.values.dtype)
        values[is_entry] = rows.values[entries]
        is_kept[entries] = highest(values, k)[is_entry]
    starts = np.append(0, np.cumsum(np.minimum(lengths, k)))
    return Rows(starts, rows.indices[is_kept], rows.values[is_kept], rows.columns)


def highest(values: Reals, k: int) -> NDArray[np.bool_]:
    """Marks the k highest of each row. A tie goes to the lower place."""
    floors = np.partition(values, -k, axis=1)[:, [-k]]
    above, tied = values > floors, values == floors
    room = k - np.count_nonzero(above, axis=1, keepdims=True)
    return np.asarray(above | (tied & (np.cumsum(tied, axis=1) <= room)))
