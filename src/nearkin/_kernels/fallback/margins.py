"""Kernel functions, and sequential minimal optimisation."""

import threading

import numpy as np

from ..margin_protocol import KernelFunction
from ..protocol import Doubles, Job, Minkowski, Reals
from .common import in_blocks, kernel
from .distances import pairwise_distances

_STEPS_AT_ONCE = 20_000
_kept = threading.local()


def kernel_sums(
    function: KernelFunction, rows: Reals, centres: Reals, factors: Doubles, job: Job
) -> Doubles:
    sums, step = np.empty((len(factors), len(rows))), 64

    def fill(begin: int, end: int) -> None:
        for first in range(begin, end, step):
            block = slice(first, min(first + step, end))
            sums[:, block] = np.einsum(
                "fc,rc->fr", factors, _values(function, rows[block], centres)
            )

    in_blocks(len(rows), job, fill, step)
    return sums


def optimise_multipliers(
    function: KernelFunction, rows: Reals, state: Doubles, tolerance: float, steps: int, job: Job
) -> int:
    # A fit makes many such matrices, and fresh pages can take longer than their values.
    if len(getattr(_kept, "room", ())) < len(rows) ** 2:
        _kept.room = np.empty(len(rows) ** 2)
    matrix = _kept.room[: len(rows) ** 2].reshape(len(rows), len(rows))
    for first in range(0, len(rows), 128):
        band, rest = slice(first, first + 128), slice(first, None)
        matrix[band, rest] = values = _values(function, rows[band], rows[rest])
        matrix[rest, band] = values.T
    done, taken = 0, _STEPS_AT_ONCE
    while taken == _STEPS_AT_ONCE:
        taken = _optimise_pairs(matrix, state, tolerance, min(_STEPS_AT_ONCE, steps - done))
        done += taken
    return done


def _values(function: KernelFunction, rows: Reals, others: Reals) -> Reals:
    values: Reals
    with np.errstate(over="ignore", under="ignore"):
        if function.degree:
            base = values = function.gamma * (rows @ others.T) + function.offset
            for _ in range(function.degree - 1):
                values = values * base
        else:
            values = pairwise_distances(rows, others, Minkowski(2.0), True, False, Job(1))
            values *= -function.gamma
            np.exp(values, out=values)
    return values


@kernel
def _optimise_pairs(matrix: Doubles, state: Doubles, tolerance: float, steps: int) -> int:
    """Raise the multiplier of highest pull, and lower the one with which that gains most."""
    multipliers, pulls, lower, upper = state[0], state[1], state[2], state[3]
    diagonal = np.diag(matrix)
    for step in range(steps):
        i, top, least = 0, -np.inf, np.inf
        for k, pull in enumerate(pulls):
            if pull > top and multipliers[k] < upper[k]:
                i, top = k, pull
            if pull < least and multipliers[k] > lower[k]:
                least = pull
        if not top - least >= tolerance:
            return step

        flattest = 1e-12 * abs(diagonal[i]) + 1e-100
        j, best, change = 0, -np.inf, 0.0
        for k, pull in enumerate(pulls):
            if pull < top and multipliers[k] > lower[k]:
                move = (top - pull) / max(diagonal[i] + diagonal[k] - 2 * matrix[i, k], flattest)
                if move * (top - pull) > best:
                    j, best, change = k, move * (top - pull), move

        above, below = upper[i] - multipliers[i], multipliers[j] - lower[j]
        change = min(change, above, below)
        multipliers[i] = upper[i] if change == above else multipliers[i] + change
        multipliers[j] = lower[j] if change == below else multipliers[j] - change
        for k in range(len(pulls)):
            pulls[k] -= change * (matrix[i, k] - matrix[j, k])
    return steps
