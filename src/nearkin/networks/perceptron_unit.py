"""One threshold unit in training. It stands apart so that Numba is imported only to train."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from .._kernels.blas import one_blas_thread
from .._kernels.fallback.common import read_only, summing_kernel
from .._kernels.protocol import Doubles, Reals

Order = NDArray[np.intp]


class Search(NamedTuple):
    overlap: bool  # whether it proved that no plane parts the classes
    plane: Doubles | None = None  # one that does, with the intercept last


class Unit:
    """Changes `weights` in place; the last is the intercept. A step has the sign of its class.

    On classes that overlap, the rule's weights jump about for ever while their mean over an epoch
    is steady. So each epoch's mean is tried during the next, and the best goes in the pocket.
    """

    def __init__(
        self, rows: Reals, steps: Doubles, weights: Doubles, intercept: bool, tol: float
    ) -> None:
        self._rows, self._steps, self._bias_input = read_only(rows), steps, float(intercept)
        self._weights, self._mean = weights, weights.copy()
        self._pocket, self._least_error = self._mean, math.inf
        self._least_gain = tol * float(np.abs(steps).sum())
        self._rows_passed = 0
        self.stale = 0  # epochs since the last gain
        self._search: Search | None = None
        self.converged = False

    def learn(self, order: Order) -> int:
        """Run an epoch, and count its mistakes."""
        mistakes, mean, error = self._pass(order, self._weights, self._mean)
        self._offer(self._mean, error)
        self._mean, self.converged = mean, mistakes == 0
        self._rows_passed += len(order)
        return mistakes

    def is_hopeless(self, order: Order) -> bool:
        """Whether it is proved that no plane parts the classes, or the proof is not worth it."""
        # The proof's cost is the cube of the width, so it waits until the epochs have cost as much.
        width = len(self._weights)
        if 64 < width < len(order) / 10 and self._least_error > np.abs(self._steps).sum() / 10:
            return True
        if self._search is None and self._rows_passed >= 4 * width * min(width, len(order)):
            biased = bool(self._bias_input or self._weights[-1])
            signs = np.sign(self._steps)
            with one_blas_thread(width):
                self._search = search(self._rows, signs, np.sort(order), self._pocket, biased)
        return self._search is not None and self._search.overlap

    def take_plane(self) -> None:
        """Go on from a plane that parts the classes, if the search for a proof came upon one."""
        plane = self._search.plane if self._search else None
        if plane is not None and (self._bias_input or not self._weights[-1]):
            self._weights[:] = plane

    def best(self, order: Order) -> Doubles:
        if self.converged:
            return self._weights
        for rival in (self._mean, self._weights):
            self._offer(rival, self._pass(order, self._weights.copy(), rival)[-1])
        return self._pocket

    def _pass(self, order: Order, weights: Doubles, rival: Doubles) -> tuple[int, Doubles, float]:
        return _epoch(self._rows, self._steps, order, self._bias_input, weights, rival)

    def _offer(self, weights: Doubles, error: float) -> None:
        gain = self._least_error * (1 - 1e-9) - error  # the order of a sum alone gains nothing
        self.stale = 0 if gain > self._least_gain else self.stale + 1
        if gain > 0:
            self._pocket, self._least_error = weights, error


@summing_kernel
def _epoch(
    rows: Reals, steps: Doubles, order: Order, bias_input: float, weights: Doubles, rival: Doubles
) -> tuple[int, Doubles, float]:
    """The mistakes, the mean of the weights over the pass, and the weighted error of `rival`.

    That is a fixed set of weights, tried on each row while the row is in the cache.
    """
    mistakes, mean, rival_error = 0, weights.copy(), 0.0
    for turn, row in enumerate(order):
        step, total, rival_total = steps[row], weights[-1], rival[-1]
        for column in range(rows.shape[1]):
            total += weights[column] * rows[row, column]
            rival_total += rival[column] * rows[row, column]
        rival_error += abs(step) * ((rival_total > 0) != (step > 0))
        if not np.sign(step) * total > 0:
            mistakes += 1
            lasting = step * (1 - turn / len(order))
            for column in range(rows.shape[1]):
                weights[column] += step * rows[row, column]
                mean[column] += lasting * rows[row, column]
            weights[-1] += step * bias_input
            mean[-1] += lasting * bias_input
    return mistakes, mean, rival_error


def search(rows: Reals, signs: Doubles, used: Order, guess: Doubles, biased: bool) -> Search:
    """For a plane that parts the signs of the `used` rows, or some rows that prove that none does.

    None does if 0 lies in the convex hull of the signed rows (Gordan). A few rows near the plane
    `guess` are tried. If their hull misses 0, its nearest point is the normal of a plane that parts
    them, and the rows which that plane gets most wrong are tried next.
    """

    def margins(normal: Doubles, intercept: float) -> Doubles:
        signed: Doubles = (np.einsum("ij,j->i", rows, normal) + intercept) * signs
        return signed[used]

    batch = 3 * len(guess) + 10
    tried = used[np.argsort(np.abs(margins(guess[:-1], guess[-1])))[:batch]]
    origin = rows[tried[0]].astype(np.float64) * biased
    scales = np.abs(rows[tried] - origin).max(axis=0)
    scales[scales == 0] = 1
    with suppress(RuntimeError):  # nnls did not settle, so nothing is proved
        for _ in range(100):  # each round comes nearer to 0; a handful is usual
            points = np.vstack([((rows[tried] - origin) / scales).T, np.full(len(tried), biased)])
            points *= signs[tried]
            system = np.vstack([points, np.ones(len(tried))])
            shares, distance = nnls(system, np.append(np.zeros(len(points)), 1))
            if distance < 1e-10:
                return Search(True)
            nearest = points @ shares
            normal = nearest[:-1] / scales
            intercept = nearest[-1] - normal @ origin
            found = margins(normal, intercept)
            worst = np.argsort(found)[:batch]
            if found[worst[0]] > 0:
                return Search(False, np.append(normal, intercept) / found[worst[0]])
            tried = np.union1d(tried[shares > 0], used[worst])
    return Search(False)
