"""From a machine's parameters to the solution for one pair of classes."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.moments import Moments
from .._kernels.margin_protocol import KernelFunction
from .._kernels.protocol import Job
from .decomposition import solve_with_kernel
from .linear import solve_linear
from .problem import Machine, Problem, hinges


def as_c(C: float | None, lam: float | None) -> float:
    if lam is not None:
        if C is not None:
            raise ValueError("give either C or lam, not both: C = 1 / (2 lam)")
        checks.non_negative("lam", lam)
        return 0.5 / lam if lam else math.inf
    if C not in (None, math.inf):
        checks.positive("C", C)
    return float(C or 1)


def as_function(
    kernel: str, degree: int, gamma: Any, coef0: float, moments: Moments
) -> KernelFunction | None:
    """None for the linear kernel."""
    checks.one_of("kernel", kernel, ("rbf", "linear", "poly"))
    if kernel == "linear":
        return None
    if isinstance(gamma, str):
        checks.one_of("gamma, if no number,", gamma, ("scale", "auto"))
        variance = moments.variance.mean() + moments.mean.var() if gamma == "scale" else 1
        gamma = 1 / (len(moments.mean) * variance) if variance else 1
    checks.positive("gamma", gamma)
    degree = 0 if kernel == "rbf" else min(checks.whole_number("degree", degree), 2**20)
    return KernelFunction(degree, float(gamma), checks.finite_number("coef0", coef0))


def _cleared(machine: Machine) -> Machine:
    """A machine that parts the classes, scaled until no row is within its margin."""
    scale = 1 / min(float(machine.margins.min()), 1)
    squared_norm = machine.squared_norm * scale**2
    dual = float(np.abs(machine.multipliers).sum()) - machine.squared_norm / 2
    gap = max(squared_norm / 2 - dual, 0.0)
    return Machine(
        machine.multipliers * scale,
        machine.intercept * scale,
        None if machine.slopes is None else machine.slopes * scale,
        squared_norm,
        machine.margins * scale,
        gap,
        machine.steps,
        machine.converged or gap <= 1e-6 * squared_norm,
    )


class Solver(NamedTuple):
    C: float
    function: KernelFunction | None
    tol: float
    max_iter: int
    moments: Moments

    def working_type(self, given: Any) -> Any:
        """float32 is enough for a radial kernel of moderate range, but not for powers."""
        function = self.function
        is_safe = function is None or (not function.degree and 1e-25 < function.gamma < 1e25)
        return given if is_safe else np.float64

    def solve(self, problem: Problem, labels: list[Any], job: Job) -> tuple[Machine, float]:
        """The machine and its objective. The problem's costs are yet to be multiplied by C."""
        if math.inf > self.C:
            if not 1e-100 < self.C * float(problem.costs.max()) < 1e100:
                raise ValueError(
                    "C times the largest weight must lie between 1e-100 and 1e100; "
                    "for the hard margin, give C=inf"
                )
            costs = problem.costs * self.C
            machine = self._solve(problem._replace(costs=costs), job)
            objective = machine.squared_norm / 2 + (costs * hinges(machine.margins)).sum()
            # A huge C makes much of the little that `tol` leaves within the margin.
            if machine.margins.min() > 0.5:
                clear = _cleared(machine)
                if (
                    clear.squared_norm / 2 < 0.99 * objective
                    and (abs(clear.multipliers) <= costs).all()
                ):
                    return clear, clear.squared_norm / 2
            return machine, objective

        costs = np.full(len(problem.rows), self._hard_cost())
        machine = self._solve(problem._replace(costs=costs), job)
        least, classes = machine.margins.min(), f"the classes {labels[0]!r} and {labels[1]!r}"
        if self.function is not None and not machine.converged and not least > 0:
            raise ValueError(
                f"{machine.steps:,} steps found no hard margin, so {classes} may overlap: "
                "give a finite C, or raise max_iter"
            )
        if not least > (0.99 if machine.converged else 0):
            raise ValueError(
                f"{classes} overlap, or all but do, so no hard margin parts them: give a finite C"
            )
        clear = _cleared(machine)
        return clear, clear.squared_norm / 2

    def _solve(self, problem: Problem, job: Job) -> Machine:
        if self.function is None:
            return solve_linear(problem, Job(job.threads))
        steps = max(10**7, 100 * len(problem.rows)) if self.max_iter < 0 else self.max_iter
        return solve_with_kernel(problem, self.function, self.tol, min(steps, 2**62), job)

    def _hard_cost(self) -> float:
        """So high that no multiplier reaches it, unless the margin is a millionth of the spread."""
        _, means, variances = self.moments
        if self.function is None:
            return float(1e12 / variances[variances > 0].min(initial=1e200))
        degree, gamma, offset = self.function
        spread = gamma * variances.sum()
        if not degree:
            return float(1e12 / (min(spread, 1) or 1))
        size = spread + gamma * (means**2).sum() + abs(offset)
        return float(1e12 / (spread * size ** (degree - 1) or 1))
