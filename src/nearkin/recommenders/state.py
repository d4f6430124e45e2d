"""What a recommender holds: what a fit leaves, what is derived from that, and its saved form."""

import dataclasses
import os
import threading
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .._base.caching import cached_property
from .._base.runtime import thread_count
from .._base.storage import Arrays, Saveable
from .._kernels import kernels
from .._kernels.protocol import Indices, Job, Ranker, Rows
from . import saving
from .baseline import Baseline
from .catalogue import Catalogue
from .lookup import IdIndex
from .ratings import Ratings

# Kept outside the models, whose attributes are replaced whole.
_LOCKS: "WeakKeyDictionary[ModelState, threading.Lock]" = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LOCKS.clear)  # a child lacks the threads that hold them


class Profiles(NamedTuple):
    """Users as a model sees them, a row each."""

    history: Rows  # their ratings
    weights: Rows  # their evidence for each item is this times the item's sources


@dataclasses.dataclass(eq=False)
class ModelState(Saveable):
    """A fit keeps the ratings and what it has learnt.

    All else is derived from those on first use, so that a model pays only for the calls it gets.
    """

    _similar_noun: ClassVar[str] = "item"

    if TYPE_CHECKING:
        ratings_: ClassVar[Ratings]
        n_jobs: int | None = dataclasses.field(init=False)

    def _changing(self) -> threading.Lock:
        """Held by whoever replaces the state, or an update could undo another, or a fit."""
        return _LOCKS.setdefault(self, threading.Lock())

    def _become(self, state: dict[str, Any], ready: bool = False) -> None:
        fitted = type(self).__new__(type(self))
        fitted.__dict__ = {**self._parameters(), **state}
        if ready:
            fitted._get_ready()
        # One assignment: the model is never half fitted, and keeps nothing of an earlier fit.
        self.__dict__ = fitted.__dict__

    # What a subclass provides.

    @abstractmethod
    def _fit_baseline(self) -> Baseline: ...

    @abstractmethod
    def _sources(self) -> Rows:
        """A row for each item, which times a profile's weights is the evidence for it."""

    def _get_ready(self) -> None:
        """Derive now what is cheap beside the fit and would hold up the first request."""

    def _known_weights(self) -> Rows:
        return self._history

    # Derived on first use.

    @property
    def _ratings(self) -> Ratings:
        if "catalogue_" in self.__dict__:
            raise ValueError(
                "this model was fitted on Dask and holds no user's history: use "
                "nk.distributed.recommend for known users, recommend_for({item: rating}) for one "
                "history, nk.distributed.fit to learn from more, or fit on one machine"
            )
        if "ratings_" not in self.__dict__:
            raise ValueError(f"this {type(self).__name__} is not fitted yet: call fit(ratings)")
        return self.ratings_

    @cached_property
    def _users(self) -> IdIndex:
        return IdIndex(self._ratings.users, "user")

    @cached_property
    def _items(self) -> IdIndex:
        return IdIndex(
            (self._catalogue if "catalogue_" in vars(self) else self._ratings).items, "item"
        )

    @property
    def _quiet_job(self) -> Job:
        return Job(thread_count(self.n_jobs))

    @property
    def _similar_index(self) -> IdIndex:
        return self._users if self._similar_noun == "user" else self._items

    @cached_property
    def _catalogue(self) -> Catalogue:
        return vars(self).get("catalogue_") or Catalogue.of(self._ratings)

    @property
    def _dtype(self) -> np.dtype[Any]:
        """As the catalogue's, without a pass over the ratings."""
        return (self._catalogue if "catalogue_" in vars(self) else self._ratings.matrix).dtype

    @property
    def _is_binary(self) -> bool:
        return self._catalogue.binary

    @cached_property
    def _history(self) -> Rows:
        return Rows.of(self._ratings.matrix)

    @cached_property
    def _profiles(self) -> Profiles:
        return Profiles(self._history, self._known_weights())

    @cached_property
    def _baseline(self) -> Baseline:
        return self._fit_baseline()

    @property
    def _popularity(self) -> NDArray[np.int64]:
        return self._catalogue.popularity

    @cached_property
    def _by_popularity(self) -> Indices:
        return np.argsort(-self._popularity, kind="stable").astype(np.int32)

    @cached_property
    def _lists(self) -> Rows:
        return kernels().transpose(self._sources(), self._quiet_job)

    @cached_property
    def _ranker(self) -> Ranker:
        return kernels().ranker(self._sources(), self._quiet_job)

    # Saving.

    def _parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _to_saved(self) -> tuple[dict[str, Any], Arrays]:
        if "catalogue_" in vars(self):
            facts = {"parameters": self._parameters(), "columns": vars(self).get("columns_", {})}
            return facts, saving.catalogue_to_arrays(self._catalogue)
        facts = {"parameters": self._parameters(), "binary": self._ratings.binary}
        if named := self._ratings._parts.named:
            facts["columns"] = named
        return facts, saving.ratings_to_arrays(self._ratings)

    @classmethod
    def _from_saved(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        model, named = cls(**facts["parameters"]), saving.named_columns(facts)
        if "popularity" in arrays:
            vars(model)["catalogue_"] = saving.catalogue_from_arrays(arrays)
            vars(model)["columns_"] = named
        else:
            vars(model)["ratings_"] = saving.ratings_from_arrays(
                arrays, bool(facts["binary"]), named
            )
        return model
