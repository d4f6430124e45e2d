"""Who rated what: the data that every recommender is fitted to."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .._base.naming import Column
from .._base.sparse import owned_csr
from . import splits
from .columns import Request, has_usual_name
from .tabular import Parts, from_long, from_wide, interactions

if TYPE_CHECKING:
    import pandas as pd


class Ratings:
    """A sparse matrix of users by items, with the ids of both.

    `matrix` is SciPy sparse, where a stored 0 is a rating, or dense, where NaN means "unrated".
    It may also be a `Ratings`, or a long frame whose columns have usual names. With `binary`,
    only the fact of a rating counts, and a 0 in a dense matrix is none.

    Attributes:
        matrix: A canonical, read-only `csr_array`: float32 if the input was, else float64.
        users, items: The sorted ids of its rows and columns, all integers or all text.
        binary: Whether the data have no ratings. Every stored value is then 1.
        times: None, or the time of each entry of `matrix.data`.
    """

    matrix: sp.csr_array
    users: NDArray[Any]
    items: NDArray[Any]
    binary: bool
    times: NDArray[Any] | None
    _parts: Parts

    def __init__(self, matrix: Any, *, binary: bool = False) -> None:
        if isinstance(matrix, Ratings):
            parts = matrix._parts
        elif hasattr(matrix, "columns"):
            from ..tables.frames import FrameTable

            table = FrameTable(matrix)
            if not (has_usual_name("user", table.names) and has_usual_name("item", table.names)):
                raise ValueError(
                    "cannot tell this frame's user and item columns: use Ratings.from_frame if "
                    "each row is a rating, or Ratings.from_wide if each row is a user"
                )
            parts = from_long(table, Request(), binary)
        elif isinstance(matrix, str | os.PathLike):
            raise TypeError("Ratings takes a matrix or a frame; use Ratings.read for a file")
        else:
            cells = owned_csr(matrix, "matrix")
            if binary and not sp.issparse(matrix):
                cells = interactions(cells)
            parts = Parts(cells, np.arange(cells.shape[0]), np.arange(cells.shape[1]), False)
        if binary and not parts.binary:
            cells = parts.matrix
            ones = sp.csr_array(
                (np.ones_like(cells.data), cells.indices, cells.indptr), cells.shape
            )
            parts = parts._replace(matrix=ones, binary=True)
        self.__setstate__(parts)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        user: Column = None,
        item: Column = None,
        rating: Column = None,
        time: Column = None,
        binary: bool = False,
    ) -> Self:
        """From a pandas, Polars or Arrow frame with one rating in each row.

        Columns are given by name, in any letter case, or by position from 0; None finds one by
        its usual names. Ids keep their type. Of a user's ratings of one item, the latest stands.
        Rows with a blank id or rating are dropped, with one warning.
        """
        from ..tables.frames import FrameTable

        request = Request(user, item, rating, time)
        return cls._of(from_long(FrameTable(frame), request, binary))

    @classmethod
    def from_wide(cls, frame: Any, *, binary: bool = False) -> Self:
        """From a frame with a row for each user, a column for each item, and blanks for "unrated".

        The users are the index. They are the first column in a frame without one (Polars, Arrow),
        and where that column has a name like "user" and the index only counts the rows. With
        `binary`, a 0 is no interaction.
        """
        from ..tables.frames import FrameTable

        return cls._of(from_wide(FrameTable(frame), binary))

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        user: Column = None,
        item: Column = None,
        rating: Column = None,
        time: Column = None,
        binary: bool = False,
        *,
        encoding: str | None = None,
        header: bool | None = None,
        decimal: str | None = None,
        day_first: bool | None = None,
        sheet: str | None = None,
    ) -> Self:
        """From a local file: delimited text (gzipped or not), Parquet or a workbook.

        Columns are found as in `from_frame`; without a header they are user, item, rating and
        time, in that order. Ids are integers where each reads back unchanged, else text as typed.
        `encoding`, `header` (whether there is one), `decimal` ("." or ","), `day_first` and `sheet`
        are found from the file unless given.
        """
        from ..tables.files import open_table

        request = Request(user, item, rating, time)
        with open_table(
            path,
            is_name=request.knows,
            encoding=encoding,
            header=header,
            decimal=decimal,
            day_first=day_first,
            sheet=sheet,
        ) as table:
            return cls._of(from_long(table, request, binary))

    def to_frame(self) -> "pd.DataFrame":
        """One row for each rating: user, item, rating and, if there are times, time."""
        import pandas as pd

        columns = {
            "user": np.repeat(self.users, np.diff(self.matrix.indptr)),
            "item": self.items[self.matrix.indices],
            "rating": self.matrix.data,
        }
        if self.times is not None:
            columns["time"] = self.times
        return pd.DataFrame(columns)

    def split(self, test_size: float = 0.2, random_state: Any = None) -> tuple[Self, Self]:
        """(train, test), with this share of the ratings, or this many, drawn for the test.

        Here and in the other splits, a part has only the users and items with a rating in it.
        """
        return self._divided(splits.at_random(len(self), test_size, random_state))

    def split_last(self, n: int = 1) -> tuple[Self, Self]:
        """(train, test), with each user's latest `n` ratings held out, but never all of them.

        A fixed draw orders the ratings of one time. Those without a time stay in training.
        """
        return self._divided(splits.latest(self._parts, n))

    def split_at(self, date: Any) -> tuple[Self, Self]:
        """(train, test): the ratings before `date`, or without a time, and those from then on.

        `date` is text, a date, a datetime or a number, in UTC unless it has a zone. Where only one
        of it and the times is a number, that number is Unix time. "2024" and "20240131" are dates,
        unless the times are such numbers. A pair that was rated both before and since is in the
        training part, as it stood then.
        """
        train, test = splits.at_date(self._parts, date)
        return self._of(train), self._of(test)

    def folds(self, k: int = 5, random_state: Any = None) -> Iterator[tuple[Self, Self]]:
        """`k` random pairs (train, test), made one at a time. Each rating is in one test part."""
        numbers = splits.fold_numbers(len(self), k, random_state)
        return (self._divided(numbers == fold) for fold in range(k))

    def __len__(self) -> int:
        """The number of ratings."""
        return int(self.matrix.nnz)

    def __repr__(self) -> str:
        kind = "interactions" if self.binary else "ratings"
        span = ""
        if len(self) and not self.binary:
            span = f" from {self.matrix.data.min():g} to {self.matrix.data.max():g}"
        shape = f"{len(self.users):,} users x {len(self.items):,} items"
        return f"<Ratings: {shape}, {len(self):,} {kind}{span}>"

    @classmethod
    def _of(cls, parts: Parts) -> Self:
        """Take over parts that are already checked, without a copy."""
        ratings = cls.__new__(cls)
        ratings.__setstate__(parts)
        return ratings

    def _divided(self, held_out: splits.Mask) -> tuple[Self, Self]:
        train, test = splits.divided(self._parts, held_out)
        return self._of(train), self._of(test)

    def __getstate__(self) -> tuple[Any, ...]:
        return tuple(self._parts)

    def __setstate__(self, parts: tuple[Any, ...]) -> None:
        self._parts = Parts(*parts)
        self.matrix, self.users, self.items, self.binary, self.times = self._parts[:5]
        cells = self.matrix
        for array in (cells.data, cells.indices, cells.indptr, self.users, self.items, self.times):
            if array is not None:
                array.flags.writeable = False
