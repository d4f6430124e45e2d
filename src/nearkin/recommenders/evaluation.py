"""How well a recommender finds, and predicts, ratings that were held out."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base import checks
from .._base.caching import cached_property
from .._base.printing import Printed, amount, rate
from .._base.runtime import running
from .._kernels.protocol import Doubles, Indices, Rows
from .base import Recommender
from .intake import as_ratings
from .lookup import UNKNOWN

RANKING_METRICS = ("ndcg", "precision", "recall", "hit_rate", "coverage")
ERROR_METRICS = ("rmse", "mae")


def evaluate_recommender(model: Recommender, test: Any, n: int = 10) -> "RecommenderEvaluation":
    """Score the `n` items that a fitted model picks from its whole catalogue for each test user.

    Every held-out item is relevant, whatever its rating. Users and items that the model never saw
    count like any other.

    Args:
        test: `Ratings`, or anything that `Ratings(...)` takes, such as a long frame.
    """
    if not isinstance(model, Recommender):
        raise TypeError(f"evaluate_recommender takes a fitted recommender, not {model!r}")
    n = checks.whole_number("n", n)
    model = model._snapshot()  # the errors, computed later, must not see an update
    return RecommenderEvaluation(model, HeldOut(model, test, "test"), n)


class HeldOut:
    """Test ratings at the places of a model's ids. Models of the same ratings can share it."""

    def __init__(self, model: Recommender, test: Any, name: str) -> None:
        self._history = history = model._history
        test = as_ratings(test, model._ratings, model._is_binary)
        if not len(test):
            raise ValueError(f"{name} has no ratings")
        counts = np.diff(test.matrix.indptr)
        self.users, self.counts = test.users[counts > 0], counts[counts > 0].astype(np.int64)
        self.values = None if test.binary or model._is_binary else test.matrix.data
        self.rows = model._users.places(self.users)
        self.columns = model._items.places(test.items)[test.matrix.indices]
        self.is_cold = np.append(np.diff(history.starts), 0)[self.rows] == 0
        self.new_items = int(np.count_nonzero(np.append(model._popularity, 0)[self.columns] == 0))
        # Both sets of ids are sorted, so the known pairs are still in order at their new places.
        owners = np.repeat(np.arange(len(self.users)), self.counts)
        self._keys = self._key(owners, self.columns)[self.columns != UNKNOWN]
        self.seen_pairs = self._count_seen()
        if self.seen_pairs:
            checks.warn(
                f"{self.seen_pairs:,} of the {len(test):,} {name} pairs were also trained on. "
                "They are never recommended, and flatter RMSE and MAE: fit on the other part only"
            )

    def holds(self, places: Indices) -> NDArray[np.bool_]:
        """Which of these items, a row for each user and padded with -1, were held out."""
        if not len(self._keys):
            return np.zeros(places.shape, np.bool_)
        keys = self._key(np.arange(len(places))[:, None], places)
        found = self._keys.take(np.searchsorted(self._keys, keys), mode="clip")
        is_held: NDArray[np.bool_] = (found == keys) & (places != UNKNOWN)
        return is_held

    def per_user_sums(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(values, np.cumsum(self.counts) - self.counts)

    def _key(self, owners: NDArray[np.intp], places: Indices) -> NDArray[np.int64]:
        return owners * np.int64(self._history.columns) + places

    def _count_seen(self) -> int:
        history, rows = self._history, np.repeat(self.rows, self.counts)
        is_known = (rows != UNKNOWN) & (self.columns != UNKNOWN)
        starts = np.searchsorted(rows[is_known], np.arange(history.height + 1, dtype=np.int32))
        known = history._replace(starts=starts, indices=self.columns[is_known])
        return int(Rows.pattern(history).multiply(Rows.pattern(known)).nnz)


class RecommenderEvaluation(Printed):
    """What `evaluate_recommender` returns. The first four are means over the test users.

    Attributes:
        ndcg: The hits, each worth 1 / log2(rank + 1), over the most that the user could get.
        precision: The hits over `n`.
        recall: The hits over the user's held-out items.
        hit_rate: The share of the users with a hit.
        coverage: The share of the model's items that are in any test user's list.
        n: The length of the lists.
        n_users: Those who have a held-out item.
        cold_users: Those of them who have no rating in the model.
        new_item_pairs: The test pairs whose item has no rating in the model.
        seen_pairs: The test pairs that the model was trained on.
    """

    def __init__(self, model: Recommender, held_out: HeldOut, n: int) -> None:
        self._model, self._held_out = model, held_out
        places = model.recommend(held_out.users, n)._places
        is_hit, counts = held_out.holds(places), held_out.counts
        longest = min(n, max(places.shape[1], int(counts.max())))
        gains = 1 / np.log2(np.arange(longest) + 2)
        ideal = np.cumsum(gains)[np.minimum(counts, longest) - 1]
        self._hits = hits = np.count_nonzero(is_hit, axis=1)
        self._scores = {
            "ndcg": np.einsum("ur,r->u", is_hit, gains[: places.shape[1]]) / ideal,
            "precision": hits / n,
            "recall": hits / counts,
            "hit": hits > 0,
        }
        self.ndcg, self.precision, self.recall, self.hit_rate = (
            float(scores.mean()) for scores in self._scores.values()
        )
        is_listed = np.zeros(len(model._items.ids) + 1, np.bool_)  # padding lands on the last
        is_listed[places] = True
        self.coverage = float(is_listed[:-1].mean())
        self.n, self.n_users = n, len(counts)
        self.cold_users = int(np.count_nonzero(held_out.is_cold))
        self.new_item_pairs, self.seen_pairs = held_out.new_items, held_out.seen_pairs

    @property
    def rmse(self) -> float:
        """Of `predict`, over all test pairs; NaN for binary data."""
        return math.sqrt(self._error_sums[0].sum() / self._held_out.counts.sum())

    @property
    def mae(self) -> float:
        """Of `predict`, over all test pairs; NaN for binary data."""
        return float(self._error_sums[1].sum() / self._held_out.counts.sum())

    @cached_property
    def per_user(self) -> pd.DataFrame:
        """The columns user, cold, held_out, hits, ndcg, precision, recall, hit, rmse and mae."""
        held_out, (squares, sizes) = self._held_out, self._error_sums
        return pd.DataFrame(
            {
                "user": held_out.users,
                "cold": held_out.is_cold,
                "held_out": held_out.counts,
                "hits": self._hits,
                **self._scores,
                "rmse": np.sqrt(squares / held_out.counts),
                "mae": sizes / held_out.counts,
            }
        )

    @cached_property
    def _error_sums(self) -> tuple[Doubles, Doubles]:
        """Each user's summed squared errors, and absolute ones."""
        model, held_out = self._model, self._held_out
        if held_out.values is None:
            return (np.full(self.n_users, np.nan),) * 2
        pairs = np.repeat(held_out.rows, held_out.counts), held_out.columns
        with running("Predicting", model.n_jobs) as job:
            predictions = model._predict(model._profiles, model._baseline.users, *pairs, job)
        errors = np.abs(model._clipped(predictions) - held_out.values)
        return held_out.per_user_sums(np.square(errors)), held_out.per_user_sums(errors)

    def _figures(self) -> dict[str, str]:
        pairs = f"{self._held_out.counts.sum():,} ({self.new_item_pairs:,} of new items)"
        figures = {"users": f"{self.n_users:,} ({self.cold_users:,} cold)", "test pairs": pairs}
        if self.seen_pairs:
            figures["also trained on"] = f"{self.seen_pairs:,}"
        figures |= {title(name, self.n): rate(getattr(self, name)) for name in RANKING_METRICS}
        if self._held_out.values is not None:
            figures |= {title(name, self.n): amount(getattr(self, name)) for name in ERROR_METRICS}
        return figures


def title(metric: str, n: int) -> str:
    if metric in ERROR_METRICS:
        return metric.upper()
    return f"{'nDCG' if metric == 'ndcg' else metric.replace('_', ' ')}@{n}"
