"""How a network standardises its inputs and its numeric targets."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.caching import cached_property
from .._base.moments import Moments
from .._base.storage import Arrays
from .._kernels.protocol import Doubles


class Change(NamedTuple):
    """An old z-score is the new one times `factor`, plus `shift`."""

    factor: Doubles
    shift: Doubles
    starts_to_vary: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Scaling:
    """Z-scores of all the rows so far, for the columns that are `scaled`."""

    scaled: NDArray[np.bool_]
    moments: Moments

    @classmethod
    def start(cls, scaled: NDArray[np.bool_]) -> Self:
        return cls(scaled, Moments(0.0, np.zeros(len(scaled)), np.zeros(len(scaled))))

    def merged(self, moments: Moments) -> Self:
        if self.moments.weight:
            with np.errstate(over="ignore", invalid="ignore"):
                moments = self.moments.merged(moments)
            if not np.isfinite(moments.variance).all():
                raise ValueError("these rows lie too far from the earlier ones to be scaled alike")
        return type(self)(self.scaled, moments)

    def change_from(self, old: Self) -> Change:
        """No change for a column that was constant, whose weights have learnt nothing."""
        factor = self.spread * old.scale
        counts = factor > 1e-6
        shift = (self.centre - old.centre) * old.scale
        starts_to_vary = (old.scale == 0) & (self.scale > 0)
        return Change(np.where(counts, factor, 1), np.where(counts, shift, 0), starts_to_vary)

    @cached_property
    def centre(self) -> Doubles:
        return np.where(self.scaled, self.moments.mean, 0.0)

    @cached_property
    def spread(self) -> Doubles:
        return np.where(self.scaled, np.sqrt(self.moments.variance), 1.0)

    @cached_property
    def scale(self) -> Doubles:
        """0 for a constant column, whose weights have learnt nothing and must have no effect."""
        return 1 / np.where(self.spread > 0, self.spread, np.inf)

    def to_arrays(self, name: str) -> Arrays:
        weight, mean, variance = self.moments
        moments = np.array([np.full(len(mean), weight), mean, variance])
        return {f"{name}.scaled": self.scaled, f"{name}.moments": moments}

    @classmethod
    def from_arrays(cls, arrays: Arrays, name: str, columns: int) -> Self:
        scaled, moments = arrays[f"{name}.scaled"], arrays[f"{name}.moments"]
        if scaled.shape != (columns,) or moments.shape != (3, columns):
            raise ValueError(f"the scaling of its {name} does not fit its layers")
        if not np.isfinite(moments).all() or (moments[::2] < 0).any():
            raise ValueError(f"the scaling of its {name} is damaged")
        return cls(scaled.astype(bool), Moments(float(moments[0, 0]), moments[1], moments[2]))


class InputScaling(Scaling):
    """A column of 0s and 1s is only centred: the z-score of a rare 1 would swamp the others."""

    @cached_property
    def spread(self) -> Doubles:
        _, mean, variance = self.moments
        share = mean.clip(0, 1)
        is_flag = np.abs(variance - share * (1 - share)) < 1e-6 * variance
        return np.where(self.scaled & ~is_flag, np.sqrt(variance), 1.0)
