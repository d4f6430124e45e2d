"""Sums over rows."""

import numpy as np

from ..protocol import Doubles, Job, Reals
from .common import kernel, read_only


def column_sums(rows: Reals, origin: Doubles, weights: Doubles, job: Job) -> Doubles:
    return _column_sums(read_only(rows), read_only(origin), read_only(weights))


@kernel
def _column_sums(rows: Reals, origin: Doubles, weights: Doubles) -> Doubles:
    sums = np.zeros((2, len(origin)))
    for row, weight in enumerate(weights):
        for column in range(len(origin)):
            difference = rows[row, column] - origin[column]
            sums[0, column] += weight * difference
            sums[1, column] += weight * difference * difference
    return sums
