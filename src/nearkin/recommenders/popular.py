"""The baseline that every recommender should beat."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._kernels.protocol import Indices, Job, Reals, Rows
from .base import Recommender
from .baseline import Baseline
from .ratings import Ratings
from .results import Recommendations


@dataclass(eq=False)
class Popular(Recommender):
    """Recommends the unseen items that the most users have, and predicts from damped biases.

    A score is the item's number of users. `similar` gives the most popular other items, each with
    its share of all users.

    Args:
        bias_damping: Shrinks a user's or item's bias as if it had this many more average ratings.
        clip: Keep predictions within the range of the ratings.
        n_jobs: Threads. No result depends on it.
    """

    _: KW_ONLY
    bias_damping: float = 3
    clip: bool = True
    n_jobs: int | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        checks.non_negative("bias_damping", self.bias_damping)

    def _learn(self, ratings: Ratings, job: Job) -> dict[str, Any]:
        return {}

    def _fit_baseline(self) -> Baseline:
        damping = self.bias_damping
        return Baseline.fit(self._ratings.matrix, self._is_binary, damping, damping)

    def _sources(self) -> Rows:
        _, indices, values, items = self._history
        return Rows(np.zeros(items + 1, np.int64), indices[:0], values[:0], items)

    def _neighbours(self, place: int) -> tuple[Indices, Reals]:
        others = np.delete(np.arange(len(self._popularity), dtype=np.int32), place)
        return others, self._popularity[others] / self._history.height

    def _terms(self, row: int, item: int) -> dict[str, NDArray[Any]]:
        entries = np.flatnonzero(self._history.indices == item)
        users = np.searchsorted(self._history.starts, entries, side="right") - 1
        ratings, ones = self._history.values[entries], np.ones(len(users))
        return {"user": self._users.ids[users], "rating": ratings, "contribution": ones}

    def _from_evidence(self, users: Any, places: Indices, scores: Reals) -> Recommendations:
        counts = self._popularity[places].astype(np.float64)
        return Recommendations(users, self._items.ids, places, counts, np.ones(places.shape, bool))
