"""What a back end must compute for support vector machines with a kernel."""

from typing import NamedTuple, Protocol

from .protocol import Doubles, Job, Reals


class KernelFunction(NamedTuple):
    """exp(-gamma |a - b|^2) if the degree is 0, and else (gamma a.b + offset)^degree."""

    degree: int
    gamma: float
    offset: float = 0.0


class MarginKernels(Protocol):
    def kernel_sums(
        self, function: KernelFunction, rows: Reals, centres: Reals, factors: Doubles, job: Job
    ) -> Doubles:
        """factors @ function(centres, rows), with no more than a tile of that matrix held."""

    def optimise_multipliers(
        self,
        function: KernelFunction,
        rows: Reals,
        state: Doubles,
        tolerance: float,
        steps: int,
        job: Job,
    ) -> int:
        """Sequential minimal optimisation, of so few rows that their kernel matrix is held.

        `state` has four rows. The first two change: the multipliers, each signed by its class, and
        their pulls, each its class's sign less the machine's sum at its row. Then come the lower
        and the upper bounds. It ends when no pull whose multiplier can rise exceeds by `tolerance`
        one whose multiplier can fall, or after `steps`, and returns how many it took.
        """
