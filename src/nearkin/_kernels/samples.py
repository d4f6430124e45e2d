"""What a few rows tell of a table."""

import numpy as np

from .protocol import Doubles, Reals


def middle(rows: Reals) -> Doubles:
    """The medians of some rows: an origin near the mean that makes a constant column 0."""
    sample = np.sort(rows[:: (len(rows) // 64) | 1], axis=0)
    medians: Doubles = sample[len(sample) // 2].astype(np.float64)
    return medians
