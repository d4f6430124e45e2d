"""What a fit keeps of its data, so that `lr_test` can tell whether two fits are nested."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from .._kernels.protocol import Doubles, Reals
from .design import Survey

_MOST_SUMS, _LEAST_IN_A_SUM, _MOST_IN_A_SUM = 128, 5, 32
_MATCH = 1e-6  # of a column's spread; float32 rounds by less
# Signs, lest balanced rows cancel. Finer factors would let whole numbers be read back.
_SIGNS = 2.0 * np.random.default_rng(1).integers(2, size=_MOST_SUMS * _MOST_IN_A_SUM) - 1


def noise_for(weights: Doubles) -> Doubles:
    """The same for every fit of these rows."""
    noise = np.random.default_rng(0).random(len(weights))
    noise *= weights
    return noise


class Fingerprint(NamedTuple):
    """Marks and sums are linear in the columns: those of a blend are that blend of theirs."""

    of_rows: Doubles  # their number, and the weights' and targets' products with the noise
    means: Doubles
    spreads: Doubles
    marks: Doubles  # each input's covariance with the noise, scaled to about its spread
    sums: Doubles  # of some centred rows, a few in each
    ends: Doubles  # each input's least and greatest value in those rows

    @classmethod
    def of(cls, survey: Survey, noise: Doubles, targets: Doubles) -> Self:
        """The survey must have had the noise as its series."""
        (products,), total, count = survey.products, survey.gram[-1, -1], len(noise)
        covariances = (products[:-1] - products[-1] * survey.gram[-1, :-1] / total) / total
        sample = _sample(survey.rows)
        factors = _SIGNS[: len(sample) * sample.shape[1]].reshape(sample.shape[:2])
        return cls(
            np.array([count, products[-1], np.einsum("i,i", noise, targets)]),
            survey.means,
            survey.spreads,
            covariances * np.sqrt(count),
            np.einsum("ls,lsi->si", factors, sample - survey.means),
            np.array([sample.min(axis=0).min(axis=0), sample.max(axis=0).max(axis=0)], np.float64),
        )

    def has_the_rows_of(self, other: Self) -> bool:
        return np.allclose(self.of_rows, other.of_rows, rtol=1e-11, atol=0)

    def with_ones(self) -> Self:
        """With the intercept's column first."""
        return self._replace(
            means=np.append(1, self.means),
            spreads=np.append(0, self.spreads),
            marks=np.append(0, self.marks),
            sums=np.pad(self.sums, ((0, 0), (1, 0))),
        )

    def spans(
        self, other: Self, place: int, shifts: bool, guesses: list[Doubles], rank: int
    ) -> bool | None:
        """Whether a column of `other` is a blend of these, and of a constant if `shifts`.

        The sums only propose a blend. The marks, which come from every row, must bear it out.
        None if the sums fit many blends of these `rank` independent columns, and so cannot tell.
        """
        ours, theirs = self._figures(shifts), other._figures(shifts)[:, place]
        spread = other.spreads[place]
        reach = _MATCH * (spread if shifts else np.hypot(spread, other.means[place]))
        nearest, seen = _blend(ours[:-1], theirs[:-1])
        for blend in (*guesses, *self._copies(theirs[-1], spread), nearest):
            misses = np.abs(ours @ blend - theirs)
            fits_sums = misses[:-1].max() <= _MOST_IN_A_SUM * reach
            if fits_sums and misses[-1] <= reach:
                return True
        return None if fits_sums and seen < rank else False

    def _figures(self, shifts: bool) -> Doubles:
        return np.vstack([self.sums, self.means * (not shifts), self.marks])

    def _copies(self, mark: float, spread: float) -> Iterator[Doubles]:
        """Single columns in another unit, which the sums miss if they are rare or very many."""
        gaps = np.abs(np.abs(self.marks) * spread - abs(mark) * self.spreads)
        for place in np.flatnonzero(gaps < _MATCH * spread * self.spreads):
            blend = np.zeros(len(gaps))
            blend[place] = np.copysign(spread / self.spreads[place], mark * self.marks[place])
            yield blend


def _sample(rows: Reals) -> Reals:
    """Evenly spaced rows, in layers that are to be added up."""
    width = min(_MOST_SUMS, max(1, len(rows) // _LEAST_IN_A_SUM))
    depth = min(_MOST_IN_A_SUM, len(rows) // width)
    return rows[np.linspace(0, len(rows) - 1, depth * width, dtype=np.intp).reshape(depth, width)]


def _blend(columns: Doubles, wanted: Doubles) -> tuple[Doubles, int]:
    """The nearest, and the columns' rank."""
    norms = np.linalg.norm(columns, axis=0)
    norms[norms == 0] = 1
    blend, _, rank, _ = np.linalg.lstsq(columns / norms, wanted, rcond=1e-12)
    return blend / norms, int(rank)
