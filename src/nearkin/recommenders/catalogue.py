"""What a recommender knows of the items, apart from who has them."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.sparse import column_counts
from .._kernels.protocol import Reals, Rows
from .ratings import Ratings


class Catalogue(NamedTuple):
    items: NDArray[Any]  # sorted ids
    popularity: NDArray[np.int64]  # each one's number of users
    range: Reals  # the lowest and the highest rating

    @classmethod
    def of(cls, ratings: Ratings) -> Self:
        values = ratings.matrix.data
        ends = np.array([values.min(), values.max()])
        return cls(ratings.items, column_counts(Rows.of(ratings.matrix)), ends)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.range.dtype

    @property
    def binary(self) -> bool:
        """Whether the data say only who has what, as a plain matrix of ones does too."""
        return bool(self.range[0] == self.range[1] == 1)
