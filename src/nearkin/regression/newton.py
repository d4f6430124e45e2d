"""The logit's likelihood, maximised by Newton's method."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from .._kernels.protocol import Doubles
from .design import Design

_STRIDE = 17  # of the sample that gives the start; a prime meets few periods of sorted data


class Separated(Exception):
    """The likelihood rises for ever along these parameters."""

    def __init__(self, direction: Doubles) -> None:
        self.direction = direction


class Optimum(NamedTuple):
    parameters: Doubles
    margins: Doubles  # each row's log odds of its own class
    factor: Doubles  # the upper Cholesky factor of the information
    steps: int
    converged: bool


class Likelihood(NamedTuple):
    """Of classes signed -1 and 1, less half the quadratic form `penalty` of the parameters."""

    design: Design
    signs: Doubles
    weights: Doubles
    penalty: Doubles

    def of_margins(self, margins: Doubles) -> float:
        losses = np.log1p(np.exp(-np.abs(margins)))
        losses -= np.minimum(margins, 0)
        return -float(np.einsum("i,i", self.weights, losses))

    def value(self, parameters: Doubles, margins: Doubles) -> float:
        return self.of_margins(margins) - float(parameters @ self.penalty @ parameters) / 2

    def start(self) -> Doubles:
        """Near the optimum, where that costs less than Newton's steps: as a rule, a sample's."""
        count, size = len(self.signs), len(self.penalty)
        if 150 < size < count / 10:
            return self._without_hessians()
        sample = slice(None, None, _STRIDE)
        rarer = min(np.count_nonzero(self.signs[sample] == sign) for sign in (-1, 1))
        if rarer < max(500, 10 * size):
            return np.zeros(size)
        # The sample's classes may be separable: a prior of one row's worth keeps its fit finite.
        penalty = self.penalty / _STRIDE + self.design.gram / (4 * count)
        smaller = Likelihood(
            self.design.of_rows(sample), self.signs[sample], self.weights[sample], penalty
        )
        return smaller.maximise(np.zeros(size), 0.03, 15).parameters

    def _without_hessians(self) -> Doubles:
        """By L-BFGS, in coordinates where the terms are orthonormal; zeros if that is slow."""
        factor, failed = linalg.lapack.dpotrf(self.design.gram / 8 + self.penalty)
        zeros, most = np.zeros(len(factor)), 30
        if failed:
            return zeros

        def solve(values: Doubles, transposed: bool = False) -> Doubles:
            return np.asarray(linalg.lapack.dtrtrs(factor, values, trans=int(transposed))[0])

        def loss(point: Doubles) -> tuple[float, Doubles]:
            parameters = solve(point)
            margins = self.signs * self.design.values(parameters)
            score = self.design.products(self.weights * self.signs * _misses(margins))
            return -self.value(parameters, margins), solve(self.penalty @ parameters - score, True)

        flat = 1e-7 * np.sqrt(self.weights.sum()) / len(factor)
        limits: Any = {"maxfun": most, "ftol": 0, "gtol": flat}
        found = optimize.minimize(loss, zeros, jac=True, method="L-BFGS-B", options=limits)
        return solve(found.x) if found.nfev <= most else zeros

    def maximise(
        self,
        parameters: Doubles,
        tol: float,
        most_steps: int,
        lack_rank: Callable[[NDArray[np.bool_]], bool] | None = None,
    ) -> Optimum:
        """Ends when no row's log odds move by more than `tol`, or that share of themselves.

        Given `lack_rank`, which says whether some rows leave a direction free, it raises Separated.
        """
        margins = self.signs * self.design.values(parameters)
        for steps in range(1, most_steps + 1):
            misses = _misses(margins)
            weighted = self.weights * misses
            information, score = self.design.sums(weighted * (1 - misses), weighted * self.signs)
            information += self.penalty
            factor, is_flat = linalg.lapack.dpotrf(information)
            if is_flat:  # which proves nothing yet: a long step may have overshot
                damping = 1e-10 * information.diagonal() + 1e-30 * self.design.gram.diagonal()
                factor, failed = linalg.lapack.dpotrf(information + np.diag(damping))
                if failed:
                    break
            step = linalg.cho_solve((factor, False), score - self.penalty @ parameters)
            changes = self.signs * self.design.values(step)
            least, most = changes.min(), changes.max()
            reach = max(most, -least)
            if reach <= tol or (
                steps > 5 and (np.abs(changes) <= tol * np.abs(margins).clip(1)).all()
            ):
                if is_flat:
                    break
                return Optimum(parameters + step, margins + changes, factor, steps, True)

            # A step that harms no row, and has a free direction among those that it leaves alone.
            if lack_rank and least > -1e-5 and most > 0.1 and lack_rank(changes < 1e-3):
                raise Separated(step)
            # A step that moves no log odds by more than 1 always gains.
            before = self.value(parameters, margins) if reach > 1 else 0
            while reach > 1 and self.value(parameters + step, margins + changes) < before * (
                1 + 1e-14
            ):
                step, changes, reach = step / 2, changes / 2, reach / 2
            parameters, margins = parameters + step, margins + changes
            if lack_rank and margins.min() > 0:
                raise Separated(parameters)
        if is_flat and lack_rank:
            raise Separated(parameters)
        if is_flat:
            raise ValueError(
                "the penalty is too weak for inputs that are redundant or separate the classes: "
                "lower C, or fit without a penalty to have them named"
            )
        return Optimum(parameters, margins, factor, most_steps, False)


def _misses(margins: Doubles) -> Doubles:
    """Each row's probability of the other class."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(margins)))
