"""A regression's columns, in a form whose normal equations are safe to solve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.linalg import lapack

from .._base import checks
from .._kernels import kernels
from .._kernels.protocol import Doubles, Job, Reals
from .._kernels.samples import middle
from .._kernels.statistics_protocol import NO_SERIES

Places = NDArray[np.intp]
_MOST_QUICK_DROPS = 20  # each costs a pass over the rows, and so many cost a QR


@dataclass(frozen=True, eq=False)
class Design:
    """Its terms are the `used` ones of (row - origin, 1). A fit finds a parameter for each."""

    rows: Reals
    origin: Doubles
    used: Places
    gram: Doubles  # the weighted cross products of the terms
    to_coefficients: Doubles  # from parameters to the intercept and the inputs' coefficients
    job: Job

    def values(self, parameters: Doubles) -> Doubles:
        every = np.zeros(len(self.origin) + 1)
        every[self.used] = parameters
        return kernels().project(self.rows, self.origin, every, self.job)

    def sums(self, weights: Doubles, series: Doubles) -> tuple[Doubles, Doubles]:
        """The terms' weighted cross products, and their products with a series."""
        sums = kernels().cross_products(
            self.rows, self.origin, weights, series[None], False, self.job
        )
        return _square(sums, self.used), sums[self.used, -1]

    def products(self, series: Doubles) -> Doubles:
        sums = kernels().column_sums(self.rows, self.origin, series, self.job)[0]
        return np.append(sums, series.sum()).take(self.used)

    def covariance(self, factor: Doubles, meat: Doubles | None = None) -> Doubles:
        """Of the coefficients, from the upper Cholesky factor of the parameters' information."""
        half = lapack.dtrtrs(factor, self.to_coefficients.T, trans=1)[0]
        if meat is None:
            return np.asarray(half.T @ half)
        bread = lapack.dtrtrs(factor, half)[0]
        return np.asarray(bread.T @ meat @ bread)

    def of_rows(self, chosen: slice) -> Self:
        return replace(self, rows=np.ascontiguousarray(self.rows[chosen]))


class Survey:
    """One pass over the rows: the cross products of (row - origin, 1), and those with `series`."""

    def __init__(
        self,
        rows: Reals,
        weights: Doubles,
        series: Doubles,
        intercept: bool,
        names: Sequence[str],
        roundings: Doubles,
        job: Job,
    ) -> None:
        self.rows, self.weights, self.intercept, self.job = rows, weights, intercept, job
        width = rows.shape[1]
        checks.fits_in_memory(64 * width**2, f"a fit of {width:,} inputs", "use fewer")
        self.origin = middle(rows) if intercept else np.zeros(width)
        sums = kernels().cross_products(rows, self.origin, weights, series, False, job)
        self.gram, self.products = sums[:, : width + 1], sums[:, width + 1 :].T

        total, squares = self.gram[-1, -1], self.gram.diagonal()[:-1]
        with np.errstate(all="ignore"):
            shifts = self.gram[-1, :-1] / total
            self.means = self.origin + shifts
            self.spreads = np.sqrt((squares / total - shifts**2).clip(0))
            # How much of each term may be rounding: that of its values, or of the sums over them.
            stored = np.hypot(self.means, self.spreads) * roundings
            self._blurs = np.sqrt(total) * np.append(np.maximum(stored, 1e-12 * self.spreads), 0)
        for column in np.flatnonzero(~((squares > 1e-250) & (squares < 1e250))).tolist():
            if (rows[:, column] != self.origin[column]).any():
                raise ValueError(
                    f"the values of {names[column]!r} are too large or small to square: rescale it"
                )
        self._order = np.array([width] * intercept + list(range(width)), np.intp)

    def whole(self) -> Design:
        """With every input, for a fit that a penalty makes unique."""
        return self._plain(self._order)

    def independent(self) -> Design:
        """Without each input that is a combination of those before it."""
        used = self._well_conditioned()
        return self._orthonormal() if used is None else self._plain(used)

    def _plain(self, used: Places) -> Design:
        width = len(self.origin)
        mapping = np.eye(width + 1, k=-1)
        mapping[0, :width], mapping[0, width] = -self.origin, 1
        gram = _square(self.gram, used)
        return Design(self.rows, self.origin, used, gram, mapping[:, used], self.job)

    def _well_conditioned(self) -> Places | None:
        """The terms to use, if dropping the plainly redundant ones leaves a good condition."""
        used = self._order[self.gram.diagonal()[self._order] > 0]
        for _ in range(_MOST_QUICK_DROPS if len(used) else 0):
            scales = np.sqrt(self.gram.diagonal()[used])
            gram = _square(self.gram, used) / scales / scales[:, None]
            factor, failed = lapack.dpotrf(gram)
            pivots = np.append(factor.diagonal()[: failed - 1 if failed else None], 0)
            weak = int(np.argmax(pivots < 1e-5))
            if (
                blurred := _first_blurred(factor[:weak, :weak] * scales[:weak], self._blurs[used])
            ) < weak:
                weak = blurred
            elif weak == len(used):
                reciprocal_condition = lapack.dpocon(factor, np.abs(gram).sum(axis=0).max())[0]
                return used if reciprocal_condition > 1e-7 else None
            slopes = np.linalg.solve(gram[:weak, :weak], gram[:weak, weak])
            blend = np.append(-slopes * scales[weak] / scales[:weak], 1)
            rest = self._plain(used[: weak + 1]).values(blend)
            blur = blend * self._blurs[used[: weak + 1]]
            if np.einsum("i,i,i", self.weights, rest, rest) > blur @ blur:
                return None
            used = np.delete(used, weak)
        return None

    def _orthonormal(self) -> Design:
        """The slow, sure way: Householder's QR, whose Q then stands in for the rows."""
        used = self._order[self.gram.diagonal()[self._order] > 0]
        if not len(used):
            raise ValueError("there is nothing to fit: every input is 0, and there is no intercept")
        step = max(2048, 4 * len(used))
        blocks = [slice(begin, begin + step) for begin in range(0, len(self.rows), step)]

        def terms(block: slice) -> Doubles:
            centred = self.rows[block] - self.origin
            return np.column_stack([centred, np.ones(len(centred))])[:, used]

        triangle = np.empty((0, len(used)))
        for block in blocks:
            weighted = terms(block) * np.sqrt(self.weights[block, None])
            triangle = _triangle(np.vstack([triangle, weighted]))
        while (rank := _first_blurred(triangle, self._blurs[used])) < min(triangle.shape):
            triangle, used = _triangle(np.delete(triangle, rank, 1)), np.delete(used, rank)
        triangle, used = triangle[:rank, :rank], used[:rank]

        rows = np.empty((len(self.rows), rank))
        for block in blocks:
            rows[block] = linalg.solve_triangular(triangle, terms(block).T, "T").T
        mapping = linalg.solve_triangular(triangle, self._plain(used).to_coefficients.T, "T").T
        origin = np.zeros(rank)
        gram = kernels().cross_products(rows, origin, self.weights, NO_SERIES, False, self.job)
        return Design(rows, origin, np.arange(rank), gram[:-1, :-1], mapping, self.job)


def _first_blurred(triangle: Doubles, blurs: Doubles) -> int:
    """The first term of which the earlier ones leave no more than their and its rounding.

    `triangle` is the R of the terms' QR. If there is no such term, its size is given.
    """
    size = int(
        np.append(np.abs(triangle.diagonal()) <= blurs[: min(triangle.shape)], True).argmax()
    )
    if not size:
        return 0
    # Each column of the inverse is the blend of terms that leaves a rest of norm 1.
    with np.errstate(all="ignore"):
        blends = lapack.dtrtri(triangle[:size, :size])[0] * blurs[:size, None]
        return int(np.append(~(np.einsum("ij,ij->j", blends, blends) < 1), True).argmax())


def _square(matrix: Doubles, places: Places) -> Doubles:
    return matrix.take(places, 0).take(places, 1)


def _triangle(matrix: Doubles) -> Doubles:
    return np.asarray(np.linalg.qr(matrix, mode="r"))
