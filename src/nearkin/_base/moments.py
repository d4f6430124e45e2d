"""The means and variances of columns, which can be merged as more rows come."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._kernels import kernels
from .._kernels.protocol import Doubles, Job, Reals


class Moments(NamedTuple):
    """The variance has the divisor `weight`, and is exactly 0 for a constant column."""

    weight: float
    mean: Doubles
    variance: Doubles

    @classmethod
    def of(cls, rows: Reals, weights: Doubles, names: Sequence[str], job: Job) -> Self:
        # Sums about one of the rows lose no digits to a mean that dwarfs the spread.
        origin = rows[weights.argmax()].astype(np.float64)
        total = float(weights.sum())
        shift, squares = kernels().column_sums(rows, origin, weights / total, job)
        with np.errstate(over="ignore", invalid="ignore"):
            variance = squares - shift * shift
        lost = ~np.isfinite(variance) | ((squares < 1e-290) & (shift != 0))
        if lost.any():
            name = names[int(lost.argmax())]
            raise ValueError(f"the values of {name!r} are too large or small to square: rescale it")
        return cls(total, origin + shift, variance.clip(0))

    def merged(self, other: Self) -> Self:
        total = self.weight + other.weight
        share, gap = other.weight / total, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * gap * gap) + share * other.variance
        return type(self)(total, self.mean + share * gap, variance)
