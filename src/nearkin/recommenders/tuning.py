"""Choosing a neighbourhood model's k and shrinkage, from one search for each shrinkage."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._base import charts, checks
from .._base.printing import Printed, rate
from .._base.runtime import running
from .evaluation import ERROR_METRICS, RANKING_METRICS, HeldOut, RecommenderEvaluation, title
from .intake import as_ratings
from .knn import ItemKNN, UserKNN
from .trimming import trimmed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KNN = ItemKNN | UserKNN

_KS = (5, 10, 20, 50, 100, 200)
_SHRINKAGES = (0, 10, 50, 250)
# What a model derives from its ratings, whatever its neighbours are.
_SHARED = (
    "ratings_",
    "_users",
    "_items",
    "_catalogue",
    "_history",
    "_raters",
    "_baseline",
    "_by_popularity",
)


@dataclass(frozen=True, repr=False, eq=False)
class RecommenderTuning(Printed):
    """`table` has a row for each candidate, and `best` is the winner, fitted to `train`."""

    table: pd.DataFrame
    best: KNN
    metric: str
    n: int

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The metric against k, with a line for each shrinkage."""
        ax = charts.axes(ax, "neighbours, k", f"validation {title(self.metric, self.n)}")
        ks = list(dict.fromkeys(self.table["k"]))
        for place, (shrinkage, rows) in enumerate(self.table.groupby("shrinkage")):
            style: dict[str, Any] = {"color": charts.colour(place), "marker": "o", "markersize": 4}
            ax.plot(rows[self.metric].to_numpy(), label=f"shrinkage {shrinkage:g}", **style)
        charts.mark(ax, ks.index(self.best.k), self._best_score, "best")
        ticks = range(0, len(ks), math.ceil(len(ks) / 12))
        ax.set_xticks(ticks, [str(ks[tick] or "all") for tick in ticks])
        charts.legend(ax)
        return ax

    @property
    def _best_score(self) -> float:
        scores = self.table[self.metric]
        return float(scores.min() if self.metric in ERROR_METRICS else scores.max())

    def _figures(self) -> dict[str, str]:
        return {
            "best k": str(self.best.k),
            "best shrinkage": f"{self.best.shrinkage:g}",
            title(self.metric, self.n): rate(self._best_score),
        }

    def _tables(self) -> list[pd.DataFrame]:
        return [self.table.set_index(["shrinkage", "k"]).round(4)]


def tune_recommender(
    model: KNN,
    train: Any,
    validation: Any,
    k: Iterable[int | None] | None = None,
    shrinkage: Iterable[float] | None = None,
    n: int = 10,
    metric: str = "ndcg",
) -> RecommenderTuning:
    """Score every pair of k and shrinkage on `validation`, exactly as a fresh fit would score.

    Args:
        model: An `ItemKNN` or `UserKNN`, which gives the other parameters. It is not changed.
        k, shrinkage: The values to try. One that is left out stays the model's own. With both
            left out, k runs from 5 to 200 and shrinkage from 0 to 250.
        n: The length of the lists.
        metric: What chooses: "ndcg", "precision", "recall", "hit_rate", "coverage", "rmse" or
            "mae". A tie goes to the smaller k, then to the smaller shrinkage.
    """
    if not isinstance(model, KNN):
        raise TypeError(f"tune_recommender takes an ItemKNN or a UserKNN, not {model!r}")
    checks.one_of("metric", metric, RANKING_METRICS + ERROR_METRICS)
    n = checks.whole_number("n", n)
    if k is None and shrinkage is None:
        k, shrinkage = _KS, _SHRINKAGES
    ks, shrinkages = _values(model, "k", k), _values(model, "shrinkage", shrinkage)
    is_error = metric in ERROR_METRICS
    measured = RANKING_METRICS + ERROR_METRICS * is_error  # predicting costs more than ranking

    start = _without_neighbours(model, train)
    held_out = HeldOut(start, validation, "validation")
    if is_error and held_out.values is None:
        raise ValueError(f"metric={metric!r} needs ratings, and these data are binary")
    scores, best, lowest = {}, start, None
    for candidate in _candidates(start, ks, shrinkages):
        result = RecommenderEvaluation(candidate, held_out, n)
        scores[candidate.shrinkage, candidate.k] = [getattr(result, name) for name in measured]
        loss = getattr(result, metric) * (1 if is_error else -1), ks.index(candidate.k)
        if lowest is None or loss < lowest:
            best, lowest = candidate, loss

    grid = [(each, count) for each in shrinkages for count in ks]
    table = pd.DataFrame([scores[pair] for pair in grid], columns=measured)
    table.insert(0, "k", pd.Series(ks * len(shrinkages), dtype=object if None in ks else None))
    table.insert(1, "shrinkage", [each for each, _ in grid])
    return RecommenderTuning(table, best, metric, n)


def _values(model: KNN, name: str, given: Any) -> list[Any]:
    """Checked and rising, with the k of None last."""
    if given is None:
        return [getattr(model, name)]
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise TypeError(f"{name} must list the values to try, as [10, 50] does, not be {given!r}")
    values = {getattr(replace(model, **{name: value}), name) for value in given}
    if not values:
        raise ValueError(f"{name} is empty")
    return sorted(values, key=lambda value: math.inf if value is None else value)


def _without_neighbours(model: KNN, train: Any) -> KNN:
    """A copy that knows the ratings: enough to find fault with the data before any search."""
    ratings, start = as_ratings(train), replace(model)
    if not len(ratings):
        raise ValueError("train has no ratings")
    start._become({"ratings_": ratings})
    start._check_data(start._is_binary)
    return start


def _candidates(start: KNN, ks: list[int | None], shrinkages: list[float]) -> Iterator[KNN]:
    """Fitted models, each of which inherits what the one before has derived from the ratings."""
    model, compared = start, start._compared(start._history, start._quiet_job)
    # Shrinkage reorders all of a row's pairs, not only those kept, so each needs its own search.
    for shrinkage in shrinkages:
        with running("Fitting", model.n_jobs) as job:
            measure = replace(model._measure(), k=ks[-1], shrinkage=shrinkage)
            nearest = measure.between(compared, job)
        for k in reversed(ks):  # The k nearest are among those for any larger k.
            nearest = nearest if k is None else trimmed(nearest, k)
            shared = {name: vars(model)[name] for name in _SHARED if name in vars(model)}
            model = replace(model, k=k, shrinkage=shrinkage)
            model._become(shared | model._keeping(nearest))
            yield model
