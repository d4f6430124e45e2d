"""From the neighbours' targets, nearest first, to a prediction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._kernels.protocol import Doubles

Codes = NDArray[np.intp]
NAMES = ("uniform", "distance", None)


def vote_weights(distances: Doubles, weights: Any) -> Doubles | None:
    """Each neighbour's say, or None if all are equal."""
    if callable(weights):
        given = np.asarray(weights(distances), np.float64)
        if given.shape != distances.shape or not (np.isfinite(given).all() and given.sum(1).all()):
            raise ValueError("weights must return a finite weight for each distance, not all 0")
        return given
    checks.one_of("weights", weights, NAMES)
    if weights != "distance":
        return None
    # Relative to the nearest, so nothing overflows. Neighbours at distance 0 outvote all others.
    nearest = distances[:, :1]
    return np.divide(nearest, distances, out=np.ones_like(distances), where=distances > nearest)


def count_votes(codes: Codes, weights: Doubles | None, classes: int) -> tuple[NDArray[Any], Codes]:
    """Each class's votes, and the winner. A tie goes to the class of the nearest tied neighbour."""
    rows = np.arange(len(codes))
    cells = codes + rows[:, None] * classes
    flat_weights = None if weights is None else weights.ravel()
    votes = np.bincount(cells.ravel(), flat_weights, len(codes) * classes)
    return votes.reshape(-1, classes), codes[rows, votes[cells].argmax(axis=1)]


def winners(codes: Codes, weights: Doubles | None, classes: int) -> Codes:
    """The winners alone, in blocks, so that many classes cost no memory."""
    step = 1 + (1 << 17) // (classes + codes.shape[1])
    if len(codes) <= step:
        return count_votes(codes, weights, classes)[1]
    blocks = (slice(begin, begin + step) for begin in range(0, len(codes), step))
    return np.concatenate(
        [winners(codes[b], None if weights is None else weights[b], classes) for b in blocks]
    )


def shares(codes: Codes, weights: Doubles | None, classes: int) -> Doubles:
    """The classes' shares of the vote. The winner of a tie gets one ulp more, so argmax agrees."""
    checks.rows_fit_in_memory(len(codes), 2 * classes, "votes and shares")
    votes, won = count_votes(codes, weights, classes)
    result: Doubles = votes / votes.sum(axis=1, keepdims=True)
    highest = result.max(axis=1)
    tied = np.flatnonzero((result == highest[:, None]).sum(axis=1) > 1)
    result[tied, won[tied]] = np.nextafter(highest[tied], 2)
    return result


def average(targets: Doubles, weights: Doubles | None) -> Doubles:
    """Of targets that are queries x neighbours, with perhaps a third axis of outputs."""
    if weights is None:
        # Halved as often as it takes, which is exact, so that the sum cannot overflow.
        unit = 0.5 ** targets.shape[1].bit_length()
        return np.asarray(np.einsum("qk...->q...", targets * unit) / (targets.shape[1] * unit))
    return np.asarray(np.einsum("qk...,qk->q...", targets, weights / weights.sum(1, keepdims=True)))
