"""What `recommend` returns."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._kernels.protocol import Indices, Reals
from .lookup import as_ids

if TYPE_CHECKING:
    import pandas as pd


class Recommendations:
    """Ranked items, best first for each user, with users in the order that they were asked for.

    Each attribute is a flat array with one element for each recommended item.

    Attributes:
        users: Whom the item is for; None after `recommend_for`.
        ranks: Its place in that user's list, from 1.
        items: Its id.
        scores: What it was ranked by.
        popular: True where the item is there for its popularity, for want of neighbours' evidence.
    """

    # Serving one user takes microseconds, so columns are only made when they are read.
    __slots__ = ("_found", "_item_ids", "_places", "_popular", "_scores", "_users")

    def __init__(
        self,
        users: Any,
        item_ids: NDArray[Any],
        places: Indices,
        scores: Reals,
        popular: NDArray[np.bool_] | None = None,
    ) -> None:
        """From one user's lists, or from a row for each user that is padded with the place -1."""
        self._users = users
        self._item_ids = item_ids
        self._places = places
        self._scores = scores
        self._popular = popular
        self._found = None if places.ndim == 1 else places >= 0

    @property
    def users(self) -> NDArray[Any]:
        return np.take(*self._users_and_places())

    @property
    def ranks(self) -> NDArray[np.int64]:
        ranks = np.arange(1, self._places.shape[-1] + 1)
        return ranks if self._found is None else self._flat(np.tile(ranks, (len(self._found), 1)))

    @property
    def items(self) -> NDArray[Any]:
        return self._item_ids.take(self._flat(self._places))

    @property
    def scores(self) -> Reals:
        return self._flat(self._scores)

    @property
    def popular(self) -> NDArray[np.bool_]:
        return self._flat(self._scores == 0 if self._popular is None else self._popular)

    def to_frame(self) -> "pd.DataFrame":
        """The columns user, rank, item, score and popular."""
        import pandas as pd

        # pandas converts text one object at a time, so it gets each id once, not each row's.
        def spread(ids: NDArray[Any], places: NDArray[Any]) -> Any:
            if not len(places):  # or pandas could not tell that they are text
                return pd.Index(ids[:1]).array[:0]
            return pd.Index(ids).array.take(places) if len(ids) < len(places) else ids[places]

        return pd.DataFrame(self._columns(spread), copy=False)

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """The same as a dictionary of arrays, which any frame library takes."""
        return self._columns(np.take)

    def _columns(self, spread: Callable[[NDArray[Any], NDArray[Any]], Any]) -> dict[str, Any]:
        return {
            "user": spread(*self._users_and_places()),
            "rank": self.ranks,
            "item": spread(self._item_ids, self._flat(self._places)),
            "score": self.scores,
            "popular": self.popular,
        }

    def __len__(self) -> int:
        return len(self._places) if self._found is None else int(np.count_nonzero(self._found))

    def __repr__(self) -> str:
        return self.to_frame().to_string(index=False, max_rows=40, min_rows=20)

    def _users_and_places(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        users = as_ids(self._users)
        if users.dtype == object and len(users) and not isinstance(users[0], str):
            integers = np.array(users.tolist())
            users = integers if integers.dtype.kind in "iu" else users
        found = self._found
        counts = self._places.shape[-1] if found is None or found.all() else found.sum(axis=1)
        return users, np.repeat(np.arange(len(users)), counts)

    def _flat(self, column: NDArray[Any]) -> NDArray[Any]:
        if self._found is None:
            return column
        # Lists are mostly full, and a copy is several times faster than a choice.
        return column.flatten() if self._found.all() else column[self._found]
