"""The kernel machine, by working sets within working sets.

A multiplier may change many times within a set, but the rows outside hear only of its net change.
So no cache of kernel rows is needed, and memory follows the number of rows.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .._kernels import kernels
from .._kernels.margin_protocol import KernelFunction
from .._kernels.protocol import Doubles, Job, Reals
from .._kernels.samples import middle
from .problem import Machine, Problem, slackness

_LEAF = 768  # rows in the innermost set
_SHRINK = 4  # from one set to the next within it
_GAIN = 0.3  # a set is left once it has cut the violation to this share


def solve_with_kernel(
    problem: Problem, function: KernelFunction, tol: float, most_steps: int, job: Job
) -> Machine:
    rows, signs, costs = problem
    bounds = signs * costs
    state = np.array([np.zeros(len(rows)), signs, bounds.clip(max=0), bounds.clip(min=0)])
    # The whole kernel matrix, of up to 400 MB, pays the sooner the more a value costs.
    if len(rows) <= np.clip(40 * rows.shape[1], 1500, 7000):
        steps = kernels().optimise_multipliers(function, rows, state, tol, most_steps, job)
    else:
        steps = _start_in_float32(function, rows, state, max(tol, 1e-3), most_steps // 2, job)
        steps += _optimise(function, rows, state, tol, most_steps - steps, job)
    if not np.isfinite(state[:2]).all():
        raise ValueError(
            "the kernel's values overflow: standardise X, or lower gamma or the degree"
        )

    multipliers, pulls, lower, upper = state
    rising, falling = _movable(state)
    is_free = (lower < multipliers) & (multipliers < upper)
    intercept = pulls[is_free].mean() if is_free.any() else (rising.max() + falling.min()) / 2
    margins = 1 + signs * (intercept - pulls)
    squared_norm = max(float(np.einsum("i,i", multipliers, signs - pulls)), 0.0)
    gap, converged = (
        slackness(costs, np.abs(multipliers), margins),
        rising.max() - falling.min() < tol,
    )
    return Machine(
        multipliers, float(intercept), None, squared_norm, margins, gap, steps, converged
    )


def _start_in_float32(
    function: KernelFunction, rows: Reals, state: Doubles, tol: float, most_steps: int, job: Job
) -> int:
    """At twice the speed. Any feasible multipliers will do, once their pulls are exact."""
    if function.degree or rows.dtype == np.float32:
        return 0
    scaled = (
        ((rows - middle(rows)) * math.sqrt(function.gamma)).clip(-1e15, 1e15).astype(np.float32)
    )
    rough = state.copy()
    steps = _optimise(KernelFunction(0, 1.0), scaled, rough, tol, most_steps, job)
    _move(function, rows, state, np.arange(len(rows)), rough[0], Job(job.threads))
    return steps


def _optimise(
    function: KernelFunction, rows: Reals, state: Doubles, tol: float, most_steps: int, job: Job
) -> int:
    """As the kernel `optimise_multipliers`, for any number of rows."""
    if len(rows) <= _LEAF:
        return kernels().optimise_multipliers(
            function, rows, state, tol, min(most_steps, 20 * _LEAF), job
        )
    quiet, steps, size = Job(job.threads), 0, len(rows) // _SHRINK
    size = _LEAF if size < 2 * _LEAF else size
    fresh = np.empty(0, np.intp)
    while steps < most_steps:
        rising, falling = _movable(state)
        violation = rising.max() - falling.min()
        if not tol <= violation < math.inf:
            break
        if job.report:
            job.report(max(0, math.log(violation / 2) / math.log(tol / 2)))
        chosen, fresh = _working_set(rising, falling, size, fresh)
        part = state[:, chosen].copy()
        steps += _optimise(
            function, rows[chosen], part, max(tol, _GAIN * violation), most_steps - steps, quiet
        )
        if np.array_equal(part[0], state[0, chosen]):
            break
        _move(function, rows, state, chosen, part[0], quiet)
        state[1, chosen] = part[1]  # as the set saw them, so that rounding cannot reopen it
    return steps


def _move(
    function: KernelFunction,
    rows: Reals,
    state: Doubles,
    chosen: NDArray[np.intp],
    multipliers: Doubles,
    job: Job,
) -> None:
    """Give the chosen rows these multipliers, and all rows their new pulls."""
    changes = multipliers - state[0, chosen]
    if len(moved := np.flatnonzero(changes)):
        state[1] -= kernels().kernel_sums(
            function, rows, rows[chosen[moved]], changes[None, moved].copy(), job
        )[0]
    state[0, chosen] = multipliers


def _movable(state: Doubles) -> tuple[Doubles, Doubles]:
    """The pulls of the multipliers that can rise, and of those that can fall."""
    multipliers, pulls, lower, upper = state
    return np.where(multipliers < upper, pulls, -np.inf), np.where(
        multipliers > lower, pulls, np.inf
    )


def _working_set(
    rising: Doubles, falling: Doubles, size: int, kept: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows `kept`, which damps a zigzag, and those pulled hardest each way; then the latter."""
    is_chosen, half = np.zeros(len(rising), bool), (size - len(kept)) // 2
    is_chosen[kept] = True
    fresh = []
    for keys in (-rising, falling):
        fresh.append(np.argpartition(np.where(is_chosen, np.inf, keys), half)[:half])
        is_chosen[fresh[-1]] = True
    return np.flatnonzero(is_chosen), np.concatenate([rows[: size // 4] for rows in fresh])
