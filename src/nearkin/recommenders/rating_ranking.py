"""Ranking a whole catalogue by predicted rating."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._kernels.protocol import Doubles, Indices, Job, Rows

BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class RatingRanking:
    """Only items that a user's weights reach through the lists can depart from the baseline."""

    history: Rows
    weights: Rows
    lists: Rows
    predict: Callable[[Indices, Indices], Doubles]
    item_baselines: Doubles
    user_offsets: Doubles

    def top(
        self, rows: Indices, n: int, permitted: Indices, job: Job
    ) -> tuple[Indices, Doubles, NDArray[np.bool_]]:
        """Padded places and predictions, and which users were too unknown to have their own.

        `permitted` is in order of popularity. Those users get its first `n`, ordered by baseline.
        """
        cold = (rows < 0) | (self.history.starts[rows + 1] == self.history.starts[rows])
        places = np.full((len(rows), n), -1, np.int32)
        scores = np.zeros((len(rows), n))
        places[cold], scores[cold] = _best_of_rows(self._baselines_of(permitted[:n])[None], n)

        history, weights, lists = map(Rows.pattern, (self.history, self.weights, self.lists))
        baselines = self._baselines_of(permitted)
        warm = np.flatnonzero(~cold)
        step = max(1, BLOCK_CELLS // len(baselines))
        for begin in range(0, len(warm), step):
            answers = warm[begin : begin + step]
            block = rows[answers]
            predicted = self.user_offsets[block, None] + baselines
            predicted[history[block].nonzero()] = -np.inf
            users, items = (weights[block] @ lists).nonzero()
            wanted = predicted[users, items] > -np.inf
            users, items = users[wanted], items[wanted].astype(np.int32)
            predicted[users, items] = self.predict(block[users], items)
            places[answers], scores[answers] = _best_of_rows(predicted, n)
            if job.report:
                job.report(begin / len(warm))
        return places, scores, cold

    def _baselines_of(self, items: Indices) -> Doubles:
        baselines = np.full(len(self.item_baselines), -np.inf)
        baselines[items] = self.item_baselines[items]
        return baselines


def _best_of_rows(scores: Doubles, n: int) -> tuple[Indices, Doubles]:
    """The places and values of each row's n highest finite scores; ties go to the lower place."""
    floors = np.partition(scores, -n, axis=1)[:, [-n]]
    rows, places = np.nonzero((scores >= floors) & (scores > -np.inf))
    places = places[np.lexsort((-scores[rows, places], rows))]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept = ranks < n
    best = np.full((len(scores), n), -1, np.int32)
    best[rows[kept], ranks[kept]] = places[kept]
    return best, np.take_along_axis(scores, best, axis=1)
