"""The passes over a dense table that a back end must make. Sums are in float64."""

from typing import Protocol

import numpy as np

from .protocol import Doubles, Job, Reals

NO_SERIES = np.empty((0, 0))


class StatisticsKernels(Protocol):
    def column_sums(self, rows: Reals, origin: Doubles, weights: Doubles, job: Job) -> Doubles:
        """The weighted sums of row - origin, and below them those of its squares."""

    def stack_columns(self, columns: list[Reals], job: Job) -> Reals:
        """The C-contiguous matrix of columns that have one type."""

    def largest(self, values: Reals, job: Job) -> float:
        """The largest magnitude, or NaN if there is one."""

    def cross_products(
        self,
        rows: Reals,
        origin: Doubles,
        weights: Doubles | None,
        series: Doubles,
        rough: bool,
        job: Job,
    ) -> Doubles:
        """With u = (row - origin, 1), the sum of weight * u u', and beside it u times each series.

        Without weights the square is left out. `series` has a row for each, or none. If `rough`,
        float32 rows may be multiplied as such. Only here may the rows be stored by column.
        """

    def project(self, rows: Reals, origin: Doubles, coefficients: Doubles, job: Job) -> Doubles:
        """The dot product of each (row - origin, 1) with the coefficients."""

    def rescale(self, rows: Reals, steps: Doubles, low: float, results: Reals, job: Job) -> None:
        """Writes (row - origin) / scale + low to the first columns of `results`, of the rows' type.

        `steps` has three rows: what stands in for NaN, the origin and the scale.
        """
