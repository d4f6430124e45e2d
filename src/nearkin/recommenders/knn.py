"""Recommenders that ask an item's, or a user's, nearest neighbours."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from .._base import checks
from .._base.storage import Arrays
from .._kernels import kernels
from .._kernels.protocol import Doubles, Indices, Job, Reals, Rows
from . import saving
from .base import Profiles, Recommender, is_binary
from .baseline import Baseline
from .merging import Change, Splice
from .ratings import Ratings
from .similarity import Measure, RowSearch
from .transforms import is_moderate
from .updating import take_columns, updated_lists


@dataclass(eq=False)
class _KNN(Recommender):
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
        similarity_: ClassVar[sp.csr_array]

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

    @staticmethod
    def _keeping(nearest: Rows) -> dict[str, Any]:
        return {"similarity_": _read_only(nearest.to_csr())}

    def _check_data(self, binary: bool) -> None:
        needs_ratings = self.metric == "pearson" or self.norms == "co-rated" or self.max_neighbours
        if needs_ratings and binary:
            raise ValueError(
                "these data are binary, but Pearson, co-rated norms and max_neighbours need "
                "ratings that differ: use cosine or Jaccard, and k"
            )

    def _relearn(self, change: Change, job: Job) -> dict[str, Any]:
        history, quiet = Rows.of(change.ratings.matrix), Job(job.threads)
        values = history.values
        # Weights move with every rating, and so change every pair.
        if self.weighting or values.dtype != self.similarity_.dtype or not is_moderate(values):
            return self._learn(change.ratings, job)
        self._check_data(is_binary(change.ratings))
        by_item = self._similar_noun == "item"
        sides = [(change.users, change.cells.row), (change.items, change.cells.col)]
        (down, rows), (across, owners) = sides if by_item else sides[::-1]
        changed = np.unique(owners).astype(np.int32)

        measure, kept = self._measure(), {}
        if by_item:
            columns = history
        else:
            splice = Splice(self._raters, down, across, rows, owners, quiet)
            columns = kept["_raters"] = splice.apply(self._raters.values, change.cells.data)
        if self.metric == "pearson":  # a changed mean moves all of its owner's values
            splice = Splice(self._centred, down, across, rows, owners, quiet)
            centred = splice.apply(self._centred.values, 0 * change.cells.data)
            own = measure.prepare(take_columns(columns, changed, quiet), None)
            if not own.values.dtype == self._centred.values.dtype == values.dtype:
                return self._learn(change.ratings, job)
            cells = own.indices, np.repeat(changed, np.diff(own.starts))
            centred.values[centred.find(*cells)] = own.values
            columns = kept["_centred"] = centred
        elif self.metric == "jaccard":
            columns = measure.prepare(columns, None)
        lists = updated_lists(self._similarity, across, changed, columns, measure, quiet)
        if lists is None:
            return self._learn(change.ratings, job)
        return self._keeping(lists) | kept

    @cached_property
    def _raters(self) -> Rows:
        return kernels().transpose(self._history, self._quiet_job)

    @cached_property
    def _centred(self) -> Rows:
        """Pearson's values, with a column for each thing that has neighbours."""
        prepared = self._measure().prepare(self._compared(self._history, self._quiet_job), None)
        return kernels().transpose(prepared, self._quiet_job)

    def _fit_baseline(self) -> Baseline:
        users, items = self.bias_damping, self.bias_damping
        if self.baseline == "mean":
            users, items = (0, math.inf) if self._similar_noun == "user" else (math.inf, 0)
        return Baseline.fit(self._ratings.matrix, self._is_binary, users, items)

    def _neighbours(self, place: int) -> tuple[Indices, Reals]:
        entries = slice(*self._similarity.starts[place : place + 2])
        return self._similarity.indices[entries], self._similarity.values[entries]

    def _mean_deviation(
        self,
        similarity: Rows,
        targets: Indices,
        ratings: Rows,
        others: Indices,
        neighbour_offsets: Doubles,
        other_offsets: Doubles,
        job: Job,
    ) -> Doubles:
        """How far, on a damped weighted average, each target's neighbours lie from the baseline.

        For items, the target is an item and the other a user; for users it is the reverse.
        """
        limit = min(int(self.max_neighbours or 2**31), 2**31)
        offsets = np.zeros_like(neighbour_offsets) if self._is_binary else neighbour_offsets
        sums, weights = kernels().neighbour_sums(
            similarity, ratings, offsets, targets, others, limit, job
        )
        if self._is_binary:  # every neighbour counts, as a 0 where its cell is absent
            asked = (targets >= 0) & (others >= 0)
            wanted, back = np.unique(targets, return_inverse=True)
            neighbours = similarity.to_csr()[wanted]
            sums -= (neighbours @ neighbour_offsets[:-1])[back] * asked
            weights = (neighbours @ np.ones(similarity.columns))[back] * asked
        sums -= (self._baseline.mean + other_offsets[others]) * weights
        return np.divide(sums, weights + self.damping, out=np.zeros_like(sums), where=weights > 0)

    @cached_property
    def _similarity(self) -> Rows:
        return Rows.of(self.similarity_)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "similarity_" in state:
            _read_only(self.similarity_)

    def _to_saved(self) -> tuple[dict[str, Any], Arrays]:
        facts, arrays = super()._to_saved()
        return facts, {**arrays, **saving.matrix_to_arrays("similarity", self.similarity_)}

    @classmethod
    def _from_saved(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        model = super()._from_saved(facts, arrays)
        size = len(model._similar_index.ids)
        similarity = saving.matrix_from_arrays("similarity", arrays, (size, size))
        if similarity.dtype != model._dtype:
            raise ValueError("its similarities and its ratings differ in precision")
        vars(model)["similarity_"] = _read_only(similarity)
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
        return RowSearch(self._measure(), self._history, self._quiet_job)


def _read_only(matrix: sp.csr_array) -> sp.csr_array:
    """Kernels read these arrays unchecked, so nobody may change them."""
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix
