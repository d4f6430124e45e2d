"""Recommenders that ask an item's, or a user's, nearest neighbours."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from .._base import checks
from .._base.caching import cached_property
from .._base.storage import Arrays
from .._kernels import kernels
from .._kernels.protocol import Doubles, Indices, Job, Rows
from .base import is_binary
from .baseline import Baseline
from .merging import Change
from .ratings import Ratings
from .similarity import Measure, RowSearch
from .similarity_model import SimilarityModel
from .state import Profiles
from .updating import updated_state


@dataclass(eq=False)
class _KNN(SimilarityModel):
    k: int | None = 20
    metric: str = "cosine"
    _: KW_ONLY
    norms: str | None = None
    shrinkage: float = 10
    min_overlap: int | None = None
    weighting: str | None = None
    baseline: str = "biases"
    bias_damping: float = 3
    damping: float = 0.5
    max_neighbours: int | None = None
    clip: bool = True
    n_jobs: int | None = None

    if TYPE_CHECKING:
        measure_: ClassVar[Measure]  # that of the fit, whatever has been set since

    @abstractmethod
    def _compared(self, history: Rows, job: Job) -> Rows:
        """The ratings with a row for each thing that has neighbours."""

    def _measure(self) -> Measure:
        return Measure(
            self.metric, self.k, self.norms, self.shrinkage, self.min_overlap, self.weighting
        )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._measure()
        checks.one_of("baseline", self.baseline, ("biases", "mean"))
        checks.non_negative("bias_damping", self.bias_damping)
        checks.non_negative("damping", self.damping)
        if self.max_neighbours is not None:
            checks.whole_number("max_neighbours", self.max_neighbours)

    def _learn(self, ratings: Ratings, job: Job) -> dict[str, Any]:
        self._check_data(is_binary(ratings))
        nearest = self._measure().between(self._compared(Rows.of(ratings.matrix), job), job)
        return self._keeping(nearest)

    def _keeping(self, similarity: Rows) -> dict[str, Any]:
        return super()._keeping(similarity) | {"measure_": self._measure()}

    def _check_data(self, binary: bool) -> None:
        needs_ratings = self.metric == "pearson" or self.norms == "co-rated" or self.max_neighbours
        if needs_ratings and binary:
            raise ValueError(
                "these data are binary, but Pearson, co-rated norms and max_neighbours need "
                "ratings that differ: use cosine or Jaccard, and k"
            )

    def _relearn(self, change: Change, job: Job) -> dict[str, Any]:
        self._check_data(is_binary(change.ratings))
        return updated_state(self, change, Job(job.threads)) or self._learn(change.ratings, job)

    @cached_property
    def _raters(self) -> Rows:
        return kernels().transpose(self._history, self._quiet_job)

    @cached_property
    def _centred(self) -> Rows:
        """Pearson's values, with a column for each thing that has neighbours."""
        prepared = self.measure_.prepare(self._compared(self._history, self._quiet_job), None)
        return kernels().transpose(prepared, self._quiet_job)

    def _fit_baseline(self) -> Baseline:
        users, items = self.bias_damping, self.bias_damping
        if self.baseline == "mean":
            users, items = (0, math.inf) if self._similar_noun == "user" else (math.inf, 0)
        return Baseline.fit(self._ratings.matrix, self._is_binary, users, items)

    @property
    def _most_neighbours(self) -> int | None:
        return self.max_neighbours

    def _to_saved(self) -> tuple[dict[str, Any], Arrays]:
        facts, arrays = super()._to_saved()
        if (fitted := vars(self).get("measure_")) not in (None, self._measure()):
            facts["measure"] = vars(fitted)
        return facts, arrays

    @classmethod
    def _from_saved(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        model = super()._from_saved(facts, arrays)
        vars(model)["measure_"] = replace(model._measure(), **facts.get("measure", {}))
        return model


@dataclass(eq=False)
class ItemKNN(_KNN):
    """Scores an item by the user's own ratings of that item's nearest items.

    Args:
        k: How many neighbours each item keeps; None keeps every pair, so suits small data only.
        metric, norms, shrinkage, min_overlap, weighting: As in `pairwise_similarity`.
        baseline: What predictions deviate from: damped user and item "biases", or the plain
            "mean" of each item.
        bias_damping: Shrinks a bias as if it had this many more average ratings.
        damping: Added to the neighbours' summed similarity, so that thin evidence moves a
            prediction less far from the baseline.
        max_neighbours: A prediction uses at most this many: the most similar among those that
            have a rating.
        clip: Keep predictions within the range of the ratings.
        n_jobs: Threads. No result depends on it.

    Attributes:
        ratings_: The `Ratings` that it was fitted to.
        similarity_: A read-only `csr_array` whose row i holds the k nearest items of item i.
    """

    def _compared(self, history: Rows, job: Job) -> Rows:
        return kernels().transpose(history, job)

    def _sources(self) -> Rows:
        return self._similarity

    def _get_ready(self) -> None:
        if self.similarity_.nnz <= len(self.ratings_):
            _ = self._ranker, self._by_popularity

    def _predict(
        self, profiles: Profiles, offsets: Doubles, rows: Indices, items: Indices, job: Job
    ) -> Doubles:
        return super()._predict(profiles, offsets, rows, items, job) + self._mean_deviation(
            self._similarity, items, profiles.history, rows, self._baseline.items, offsets, job
        )


@dataclass(eq=False)
class UserKNN(_KNN):
    """Scores an item by the ratings that the user's nearest users gave it.

    The parameters and attributes are those of `ItemKNN`, with users in place of items. `similar`
    takes a user.
    """

    k: int | None = 50

    _similar_noun = "user"

    def _compared(self, history: Rows, job: Job) -> Rows:
        return history

    def _sources(self) -> Rows:
        return self._raters

    def _known_weights(self) -> Rows:
        return self._similarity

    def _weights_for(self, history: Rows) -> Rows:
        return self._search.nearest(history, Job(1))

    def _predict(
        self, profiles: Profiles, offsets: Doubles, rows: Indices, items: Indices, job: Job
    ) -> Doubles:
        baseline = self._baseline
        return super()._predict(profiles, offsets, rows, items, job) + self._mean_deviation(
            profiles.weights, rows, self._raters, items, baseline.users, baseline.items, job
        )

    @cached_property
    def _search(self) -> RowSearch:
        return RowSearch(self.measure_, self._history, self._quiet_job)
