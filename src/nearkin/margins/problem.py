"""One pair of classes, and the machine that parts them."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.protocol import Doubles, Reals


class Problem(NamedTuple):
    """Minimise |a|^2 / 2 + the sum of cost * max(0, 1 - sign * (a.x + intercept))."""

    rows: Reals
    signs: Doubles
    costs: Doubles  # above 0 and finite

    def part(self, chosen: Any) -> Self:
        return type(self)(*(array[chosen] for array in self))


class Machine(NamedTuple):
    multipliers: Doubles  # one for each row, signed by its class; 0 but for support vectors
    intercept: float
    slopes: Doubles | None  # a, if the kernel is linear
    squared_norm: float  # of a
    margins: Doubles  # sign * (a.x + intercept) for each row
    gap: float  # the objective lies no further above the least
    steps: int
    converged: bool


def hinges(margins: Doubles) -> Doubles:
    return np.maximum(1 - margins, 0)


def slackness(costs: Doubles, sizes: Doubles, margins: Doubles) -> float:
    """The objective less the dual's, if multipliers of these sizes make up a."""
    return float(np.maximum((costs - sizes) * (1 - margins), sizes * (margins - 1)).sum())
