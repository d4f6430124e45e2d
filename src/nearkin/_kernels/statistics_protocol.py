"""The sums over rows that a back end must compute, all in float64."""

from typing import Protocol

from .protocol import Doubles, Job, Reals


class StatisticsKernels(Protocol):
    def column_sums(self, rows: Reals, origin: Doubles, weights: Doubles, job: Job) -> Doubles:
        """The weighted sums of row - origin, and below them those of its squares."""
