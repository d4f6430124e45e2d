"""The linear machine by Mehrotra's interior-point method, a few passes over the rows a step.

For row i with cost c, the multiplier is c * share, and margin + hinge - room = 1. At the optimum
share * room = (1 - share) * hinge = 0; each step brings both products nearer to that together.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._kernels import kernels
from .._kernels.protocol import Doubles, Job
from .problem import Problem

_MOST_STEPS = 200


class Point(NamedTuple):
    plane: Doubles  # the slopes, and the value at the origin
    shares: Doubles
    steps: int


def interior_point(problem: Problem, origin: Doubles, pull: Doubles, tol: float, job: Job) -> Point:
    """`pull` is what rows outside the problem add to the sum of multiplier * (row - origin, 1)."""
    rows, signs, costs = problem
    signed_costs, total_cost = signs * costs, costs.sum()
    plane, penalised = np.zeros(len(pull)), np.append(np.ones(len(origin)), 0)
    # Each of the duals (share, 1 - share) stands above its partner among the slacks (room, hinge).
    duals, slacks = np.full((2, len(rows)), 0.5), np.ones((2, len(rows))) * [[1], [2]]
    infeasibility = 1.0

    def right_side(aims: Doubles) -> Doubles:
        return np.atleast_2d(signed_costs * (duals[0] + stiffness * (aims[0] - aims[1])))

    def direction(aims: Doubles, sums: Doubles) -> tuple[Doubles, Doubles, Doubles, float]:
        """The changes of the plane, duals and slacks, and how many times too long they are."""
        turn = linalg.cho_solve((factor, False), sums + pull - penalised * plane, False, False)
        rise = stiffness * (aims[0] - aims[1] - signs * kernels().project(rows, origin, turn, job))
        of_duals = np.array([rise, -rise])
        of_slacks = aims - ratios * of_duals
        return turn, of_duals, of_slacks, -min((of_duals / duals).min(), (of_slacks / slacks).min())

    steps = 0
    while steps < _MOST_STEPS:
        gap = np.einsum("ij,ij,j", duals, slacks, costs)
        objective = plane[:-1] @ plane[:-1] / 2 + np.einsum("i,i", costs, slacks[1])
        if gap <= tol * objective and infeasibility <= tol:
            break
        ratios = slacks / duals
        stiffness = 1 / (ratios[0] + ratios[1])

        # First aim at products of 0. How far that gets says how much to aim at the centre instead.
        right = right_side(-slacks)
        sums = kernels().cross_products(rows, origin, costs * stiffness, right, False, job)
        normal = sums[:, :-1] + np.diag(penalised + 1e-14 * sums.diagonal())
        factor, failed = linalg.lapack.dpotrf(normal)
        if failed:
            break
        _, of_duals, of_slacks, overshoot = direction(-slacks, sums[:, -1])
        length, second_order = 1 / max(overshoot, 1), of_duals * of_slacks
        reached = (1 - length) * gap + length**2 * np.einsum("ij,j->", second_order, costs)
        centre = (reached / gap) ** 3 * gap / (2 * total_cost)

        aims = (centre - length * second_order) / duals - slacks
        sums = kernels().cross_products(rows, origin, None, right_side(aims), False, job)
        turn, of_duals, of_slacks, overshoot = direction(aims, sums[:, 0])
        length = 1 / max(overshoot / 0.995, 1)
        plane += length * turn
        duals += length * of_duals
        slacks += length * of_slacks
        infeasibility *= 1 - length
        steps += 1
    return Point(plane, duals[0], steps)
