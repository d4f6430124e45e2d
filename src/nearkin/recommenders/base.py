"""What all recommenders share: the public calls, ids, filters, cold start and ranking."""

import dataclasses
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.runtime import running, thread_count
from .._kernels.protocol import Doubles, Indices, Job, Reals, Rows
from .intake import LARGEST_RATING, as_ratings, from_series
from .lookup import UNKNOWN, as_ids, is_one_id
from .merging import Change
from .rating_ranking import RatingRanking
from .ratings import Ratings
from .results import Recommendations
from .state import ModelState, Profiles

if TYPE_CHECKING:
    import pandas as pd

Mask = NDArray[np.bool_]


def is_binary(ratings: Ratings) -> bool:
    """Whether the data say only who has what, as a plain matrix of ones does too."""
    values = ratings.matrix.data
    return ratings.binary or bool((values[:1000] == 1).all() and (values == 1).all())


@dataclasses.dataclass(eq=False)
class Recommender(ModelState):
    """A subclass is a dataclass of its parameters, and says where evidence comes from."""

    if TYPE_CHECKING:
        clip: bool = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        self._check_parameters()

    def fit(self, ratings: Any) -> Self:
        """Learn from `Ratings`, or from anything that `Ratings(...)` takes. Rows are users."""
        self._check_parameters()
        ratings = as_ratings(ratings)
        if len(ratings) == 0:
            raise ValueError("there are no ratings to fit")
        with running("Fitting", self.n_jobs) as job:
            learnt = self._learn(ratings, job)
        with self._changing():
            self._become({"ratings_": ratings, **learnt}, ready=True)
        return self

    def update(self, ratings: Any) -> Self:
        """Add or change ratings, users and items, and end where a fit of all of them would.

        Of two ratings of one pair the later stands, and the new one where times do not tell.
        Other threads see the old model until the new one is whole.
        """
        with self._changing(), running("Updating", self.n_jobs) as job:
            old = self._snapshot()
            old._check_parameters()
            known = old._ratings
            if hasattr(ratings, "columns") and not len(ratings):  # a quiet minute of a stream
                return self
            change = Change.of(known, as_ratings(ratings, known, known.binary), Job(job.threads))
            self._become({"ratings_": change.ratings, **old._relearn(change, job)})
        return self

    def predict(self, users: Any, items: Any) -> Doubles:
        """The expected rating of each pair; one id on either side goes with all on the other.

        An unknown user or item is predicted at the baseline. For binary data the result is a
        propensity from 0 to 1.
        """
        self = self._snapshot()
        rows, columns = self._users.places(as_ids(users)), self._items.places(as_ids(items))
        if len(rows) != len(columns) and not (is_one_id(users) or is_one_id(items)):
            raise ValueError(
                f"predict takes pairs, but got {len(rows)} users and {len(columns)} items"
            )
        rows, columns = (side.copy() for side in np.broadcast_arrays(rows, columns))
        with running("Predicting", self.n_jobs) as job:
            return self._clipped(
                self._predict(self._profiles, self._baseline.users, rows, columns, job)
            )

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        by: str = "evidence",
        allowed: Iterable[Any] | None = None,
        blocked: Iterable[Any] | None = None,
    ) -> Recommendations:
        """The `n` best unseen items for one user, for many, or by default for all.

        Args:
            by: Rank by the neighbours' summed "evidence", or by predicted "rating".
            allowed: The only items that may be recommended.
            blocked: Items that may not.

        Popular unseen items, marked in the result, fill the list of an unknown user or of one
        with too few candidates.
        """
        self = self._snapshot()
        if type(users) is int or (users is not None and is_one_id(users)):
            row = self._users.place(users)
            return self._recommend(self._profiles, users, row, n, by, allowed, blocked)
        if users is None:
            ids = self._users.ids
            rows = np.arange(len(ids), dtype=np.int32)
        else:
            ids = as_ids(users)
            rows = self._users.places(ids)
        return self._recommend(self._profiles, ids, rows, n, by, allowed, blocked)

    def recommend_for(
        self,
        ratings: Mapping[Any, float] | Iterable[Any],
        n: int = 10,
        *,
        by: str = "evidence",
        allowed: Iterable[Any] | None = None,
        blocked: Iterable[Any] | None = None,
    ) -> Recommendations:
        """`recommend` for someone unseen at the fit, from {item: rating}.

        A list or a column of items gives each the highest rating. Unknown items are passed over.
        """
        self = self._snapshot()
        history = self._as_history(ratings)
        profiles = Profiles(history, self._weights_for(history))
        row = 0 if len(history.indices) else UNKNOWN
        return self._recommend(profiles, None, row, n, by, allowed, blocked)

    def similar(self, id: Any, n: int = 10) -> "pd.DataFrame":
        """Up to `n` of the neighbours that the model keeps for an id, the most similar first."""
        import pandas as pd

        self = self._snapshot()
        n = checks.whole_number("n", n)
        index = self._similar_index
        if (place := index.place(id)) == UNKNOWN:
            raise ValueError(f"the model knows no {self._similar_noun} {id!r}")
        places, scores = self._neighbours(place)
        best = np.argsort(-scores, kind="stable")[:n]
        return pd.DataFrame(
            {self._similar_noun: index.ids[places[best]], "similarity": scores[best]}
        )

    def explain(self, user: Any, item: Any) -> "pd.DataFrame":
        """The user's items, or the neighbours, behind an item's score, the weightiest first.

        `contribution` sums to the score of `recommend`. An item without positive evidence, which
        is recommended only for its popularity, has no rows.
        """
        import pandas as pd

        self = self._snapshot()
        row, place = self._users.place(user), self._items.place(item)
        if place == UNKNOWN:
            raise ValueError(f"the model knows no item {item!r}")
        terms = self._terms(row, place)
        contributions = terms["contribution"]
        order = np.argsort(-contributions, kind="stable")[: None if contributions.sum() > 0 else 0]
        return pd.DataFrame({name: column[order] for name, column in terms.items()})

    def _terms(self, row: int, item: int) -> dict[str, NDArray[Any]]:
        sources, weights = self._sources(), self._profiles.weights
        of_item = slice(*sources.starts[item : item + 2])
        of_user = slice(0) if row == UNKNOWN else slice(*weights.starts[row : row + 2])
        shared, first, second = np.intersect1d(
            sources.indices[of_item], weights.indices[of_user], True, return_indices=True
        )
        factors = sources.values[of_item][first], weights.values[of_user][second]
        similarities, ratings = factors if self._similar_noun == "item" else factors[::-1]
        return {
            self._similar_noun: self._similar_index.ids[shared],
            "similarity": similarities,
            "rating": ratings,
            "contribution": similarities.astype(np.float64) * ratings,
        }

    # What a subclass provides.

    def _check_parameters(self) -> None:
        thread_count(self.n_jobs)
        checks.true_or_false("clip", self.clip)

    @abstractmethod
    def _learn(self, ratings: Ratings, job: Job) -> dict[str, Any]:
        """The fitted attributes."""

    @abstractmethod
    def _neighbours(self, place: int) -> tuple[Indices, Reals]:
        """The places of one id's neighbours, rising, and their similarities."""

    def _relearn(self, change: Change, job: Job) -> dict[str, Any]:
        """The same after a change to the ratings."""
        return self._learn(change.ratings, job)

    def _weights_for(self, history: Rows) -> Rows:
        return history

    def _predict(
        self, profiles: Profiles, offsets: Doubles, rows: Indices, items: Indices, job: Job
    ) -> Doubles:
        """Unclipped predictions. `offsets` holds the baseline offset of each profile."""
        return self._baseline.predict(offsets[rows], items)

    def _from_evidence(self, users: Any, places: Indices, scores: Reals) -> Recommendations:
        return Recommendations(users, self._items.ids, places, scores)

    # Ranking.

    def _recommend(
        self,
        profiles: Profiles,
        users: Any,
        rows: int | Indices,
        n: int,
        by: str,
        allowed: Any,
        blocked: Any,
    ) -> Recommendations:
        if type(n) is not int or n < 1:
            n = checks.whole_number("n", n)
        fallback, mask = self._by_popularity, None
        n = min(n, len(fallback))
        if allowed is not None or blocked is not None:
            mask = self._permitted(allowed, blocked)
            fallback = fallback[mask[fallback]]
        history, weights = profiles
        if by == "evidence" and type(rows) is int:
            places, scores = self._ranker.rank_one(weights, history, fallback, mask, n, rows)
            return self._from_evidence(users, places, scores)

        checks.one_of("by", by, ("evidence", "rating"))
        rows = np.array(rows, np.int32, ndmin=1)
        checks.fits_in_memory(
            len(rows) * n * 12, f"{n:,} items for {len(rows):,} users", "give a smaller n"
        )
        with running("Ranking items", self.n_jobs) as job:
            if by == "rating":
                return self._recommend_by_rating(profiles, as_ids(users), rows, n, fallback, job)
            places, scores = self._ranker.rank(weights, history, fallback, mask, n, rows, job)
        return self._from_evidence(users, places, scores)

    def _recommend_by_rating(
        self, profiles: Profiles, users: Any, rows: Indices, n: int, permitted: Indices, job: Job
    ) -> Recommendations:
        if self._is_binary:
            raise ValueError("by='rating' needs ratings, and these data are binary")
        offsets = self._baseline.users
        if profiles is not self._profiles:
            offsets = np.array([self._baseline.user_offset(profiles.history), 0])
        ranking = RatingRanking(
            profiles.history,
            profiles.weights,
            self._lists,
            lambda rows, items: self._predict(profiles, offsets, rows, items, Job(job.threads)),
            self._baseline.predict(np.zeros(1), np.arange(self._lists.columns, dtype=np.int32)),
            offsets,
        )
        places, scores, cold = ranking.top(rows, n, permitted, job)
        popular = np.broadcast_to(cold[:, None], places.shape)
        return Recommendations(users, self._items.ids, places, self._clipped(scores), popular)

    def _permitted(self, allowed: Any, blocked: Any) -> Mask:
        mask = np.full(len(self._items.ids) + 1, allowed is None)  # unknown ids land on the last
        if allowed is not None:
            mask[self._items.places(as_ids(allowed))] = True
        if blocked is not None:
            mask[self._items.places(as_ids(blocked))] = False
        return mask[:-1]

    def _as_history(self, ratings: Any) -> Rows:
        if hasattr(ratings, "columns"):
            raise TypeError("give {item: rating}, as from dict(zip(items, ratings)), not a frame")
        if hasattr(ratings, "iloc"):
            ratings = from_series(ratings, self._catalogue)
        if callable(getattr(ratings, "items", None)):
            ratings = dict(ratings.items())
            ids, values = as_ids(ratings), list(ratings.values())
            for item, value in ratings.items():
                if (
                    abs(checks.finite_number(f"the rating of item {item!r}", value))
                    > LARGEST_RATING
                ):
                    raise ValueError(f"the rating of item {item!r}, {value}, is too large")
        else:
            ids = as_ids(ratings)
            values = [self._catalogue.range[1]] * len(ids)
        places, firsts = np.unique(self._items.places(ids), return_index=True)
        known = places != UNKNOWN
        given = np.array(values, self._catalogue.dtype)[firsts[known]]
        if self._is_binary:
            given[:] = 1
        return Rows(np.array([0, len(given)]), places[known], given, len(self._items.ids))

    def _clipped(self, predictions: Doubles) -> Doubles:
        lowest, highest = (0, 1) if self._is_binary else self._catalogue.range
        return np.clip(predictions, lowest, highest) if self.clip else predictions
