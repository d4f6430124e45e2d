"""The scores of two classes in order, from which every cut-off's counts are read."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.caching import cached_property
from .._kernels.protocol import Doubles, Reals


class SortedScores:
    """One class's scores, ascending. Without weights, each row weighs 1."""

    def __init__(self, scores: Reals, members: NDArray[np.bool_], weights: Doubles | None) -> None:
        if weights is None:
            self.scores, self._tails = scores.compress(members), None
            self.scores.sort()  # many times faster than argsort
        else:
            rows = np.flatnonzero(members & (weights > 0))
            rows = rows[scores[rows].argsort()]
            self.scores, self._tails = (
                scores[rows],
                np.append(weights[rows[::-1]].cumsum()[::-1], 0),
            )
        self.total: float = self.weight_from(np.intp(0)).item()

    def weight_from(self, places: Any) -> Any:
        """Of the rows at each place and above."""
        return len(self.scores) - places if self._tails is None else self._tails[places]

    def weight_reaching(self, cutoff: float) -> Any:
        # As in `scores >= cutoff`, a float32 0.7 reaches 0.7.
        with np.errstate(over="ignore"):
            return self.weight_from(self.scores.searchsorted(self.scores.dtype.type(cutoff)))

    def share_outscored_by(self, other: "SortedScores") -> float:
        """Of all pairs of a row here and one there; a tie counts half."""
        starts = _run_starts(self.scores)
        values = self.scores[starts[:-1]]
        reaching = other.scores.searchsorted(values)
        beyond = reaching.copy()
        tied = other.scores.take(reaching, mode="clip") == values
        beyond[tied] = other.scores.searchsorted(values[tied], "right")
        above = (other.weight_from(reaching) + other.weight_from(beyond)) / other.total
        weights = -np.diff(self.weight_from(starts))
        return min(1.0, float((weights * above).sum() / (2 * self.total)))


class Curve(NamedTuple):
    """The weight of each class that reaches infinity, and then each distinct score, descending."""

    cutoffs: Reals
    false_positives: NDArray[Any]
    true_positives: NDArray[Any]


class Ranking:
    def __init__(self, scores: Reals, positive: NDArray[np.bool_], weights: Doubles | None) -> None:
        self.negatives = SortedScores(scores, ~positive, weights)
        self.positives = SortedScores(scores, positive, weights)

    def counts(self, cutoff: float) -> NDArray[Any]:
        """Actual by predicted, the negative class first."""
        sides = self.negatives, self.positives
        reached = np.array([side.weight_reaching(cutoff) for side in sides])
        return np.column_stack([[side.total for side in sides] - reached, reached])

    @cached_property
    def auc(self) -> float:
        # The smaller class is looked up in the larger.
        if len(self.negatives.scores) <= len(self.positives.scores):
            return self.negatives.share_outscored_by(self.positives)
        return 1 - self.positives.share_outscored_by(self.negatives)

    @cached_property
    def curve(self) -> Curve:
        both = np.concatenate([self.negatives.scores, self.positives.scores])
        order = both.argsort(kind="stable")  # which finds the two runs, and only merges them
        merged = np.append(both[order], both.dtype.type(np.inf))
        starts = _run_starts(merged)[-2::-1]
        positives_below = np.append(0, np.cumsum(order >= len(self.negatives.scores)))[starts]
        return Curve(
            merged[starts],
            self.negatives.weight_from(starts - positives_below),
            self.positives.weight_from(positives_below),
        )


def _run_starts(ascending: Reals) -> NDArray[np.intp]:
    """Where each run of equal values starts, and lastly where they all end."""
    return np.flatnonzero(np.concatenate([[True], ascending[1:] != ascending[:-1], [True]]))
