"""The linear machine, for any number of rows: only those near the margin are solved for."""

import math

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._kernels import kernels
from .._kernels.protocol import Doubles, Job
from .._kernels.samples import middle
from .interior import Point, interior_point
from .problem import Machine, Problem, hinges, slackness

_STRIDE = 7  # of the sample whose plane says which rows are near
_ON_THE_MARGIN = 1e-6


def solve_linear(problem: Problem, job: Job) -> Machine:
    rows, signs, costs = problem
    if rows.shape[1] > len(rows):
        return _solve_wide(problem, job)
    checks.fits_in_memory(48 * rows.shape[1] ** 2, "a linear fit of so many inputs", "use fewer")
    origin = middle(rows)
    plane, shares, steps = _solve(problem, origin, 1e-11, job)
    slopes, margins = plane[:-1], _margins(problem, origin, plane, job)
    lack = slopes - _pull(problem, origin, shares, job)[:-1]
    gap = slackness(costs, costs * shares, margins) + float(lack @ lack) / 2
    squared_norm = float(slopes @ slopes)
    converged = gap <= 1e-5 * (squared_norm / 2 + (costs * hinges(margins)).sum())
    shares = np.where(np.abs(margins - 1) <= _ON_THE_MARGIN, shares, margins < 1)
    intercept = float(plane[-1] - slopes @ origin)
    return Machine(
        signs * costs * shares, intercept, slopes, squared_norm, margins, gap, steps, converged
    )


def _solve_wide(problem: Problem, job: Job) -> Machine:
    """The slopes lie in the span of the rows, so solve in a basis of that."""
    origin = problem.rows[0].astype(np.float64)
    basis, triangle = np.linalg.qr((problem.rows - origin).T)
    machine = solve_linear(problem._replace(rows=np.ascontiguousarray(triangle.T)), job)
    slopes = basis @ machine.slopes
    return machine._replace(slopes=slopes, intercept=machine.intercept - float(slopes @ origin))


def _solve(problem: Problem, origin: Doubles, tol: float, job: Job) -> Point:
    count, width = problem.rows.shape
    # A sample's plane is off by about sqrt(width / its rows), so about so many rows are in doubt.
    size = int(2 * math.sqrt(_STRIDE * count * (width + 5)))
    if 2 * size > count or count < 4000:
        return interior_point(problem, origin, np.zeros(width + 1), tol, job)

    plane, _, steps = _solve(_sample(problem), origin, 1e-3, job)
    margins = _margins(problem, origin, plane, job)
    is_open = _nearest(margins, size)
    while True:
        # The other rows are taken to stay on their side, at their whole cost or none.
        shares = ((margins < 1) & ~is_open).astype(np.float64)
        pull, part = _pull(problem, origin, shares, job), problem.part(is_open)
        if (
            -0.9 * part.costs[part.signs > 0].sum()
            <= pull[-1]
            <= 0.9 * part.costs[part.signs < 0].sum()
        ):
            point = interior_point(part, origin, pull, tol, job)
            steps += point.steps
            found = _margins(problem, origin, point.plane, job)
            crossed = np.count_nonzero(((found < 1) != (margins < 1)) & ~is_open)
            if crossed <= tol * size:
                shares[is_open] = point.shares
                return Point(point.plane, shares, steps)
            if crossed < size // 2:
                is_open |= ((found < 1) != (margins < 1)) | _nearest(found, size // 2)
                margins = found
                continue
        size = 2 * int(is_open.sum())
        is_open |= _nearest(margins, size)


def _sample(problem: Problem) -> Problem:
    """Some rows of each class, which bear the costs of all."""
    classes = [np.flatnonzero(problem.signs == sign) for sign in (-1, 1)]
    chosen = [rows[:: _STRIDE if len(rows) > 500 else 1] for rows in classes]
    sample = problem.part(np.concatenate(chosen))
    scales = [
        problem.costs[a].sum() / problem.costs[b].sum()
        for a, b in zip(classes, chosen, strict=True)
    ]
    return sample._replace(costs=sample.costs * np.where(sample.signs < 0, *scales))


def _nearest(margins: Doubles, count: int) -> NDArray[np.bool_]:
    distances, last = np.abs(margins - 1), min(count, len(margins)) - 1
    return np.asarray(~(distances > np.partition(distances, last)[last]))


def _margins(problem: Problem, origin: Doubles, plane: Doubles, job: Job) -> Doubles:
    return problem.signs * kernels().project(problem.rows, origin, plane, job)


def _pull(problem: Problem, origin: Doubles, shares: Doubles, job: Job) -> Doubles:
    multipliers = problem.signs * problem.costs * shares
    return kernels().cross_products(problem.rows, origin, None, multipliers[None], False, job)[:, 0]
