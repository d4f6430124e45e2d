"""From the ids that a caller names to rows and columns of the ratings."""

import numbers
from bisect import bisect_left
from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.caching import cached_property
from .._kernels.protocol import Indices

UNKNOWN = -1


def is_one_id(value: object) -> bool:
    return isinstance(value, str | bytes) or not isinstance(value, Iterable)


def as_ids(values: Any) -> NDArray[Any]:
    """One id or many as a flat array, without NumPy's habit of turning mixed ids into text."""
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    if not hasattr(values, "__array__"):
        values = [values] if is_one_id(values) else list(values)
        return np.fromiter(values, object, len(values))
    ids = np.array(values, ndmin=1)
    if ids.ndim > 1:
        raise ValueError(f"ids must be one id or a flat list, not an array of shape {ids.shape}")
    return ids.astype(np.float32) if ids.dtype == np.float16 else ids  # which pandas cannot index


class IdIndex:
    """The places of sorted ids, which are all integers or all text.

    An id of the right type that is not among them is UNKNOWN. One of the wrong type is an error:
    asking for "7" where ids are integers is a mistake, not a new user.
    """

    def __init__(self, ids: NDArray[Any], noun: str) -> None:
        self.ids = ids
        self._noun = noun
        self._size = len(ids)
        self._text = ids.dtype == object
        self._consecutive = not self._text and int(ids[-1]) - int(ids[0]) == len(ids) - 1
        self._first = ids[0] if self._text else int(ids[0])

    def place(self, one: Any) -> int:
        if self._text:
            if not isinstance(one, str):
                raise self.wrong_type(one)
            return self._text_places.get(one, UNKNOWN)
        if type(one) is not int:
            one = self._as_integer(one)
        if self._consecutive:
            place: int = one - self._first
            return place if 0 <= place < self._size else UNKNOWN
        view = self.ids.data
        place = bisect_left(view, one)
        return place if place < self._size and view[place] == one else UNKNOWN

    def places(self, many: NDArray[Any]) -> Indices:
        if many.dtype.kind in "iu" and not self._text:
            return self._integer_places(many)
        values = many.tolist()
        types = set(map(type, values))
        if self._text and types <= {str}:
            found = map(self._text_places.get, values, repeat(UNKNOWN))
            return np.fromiter(found, np.int32, len(values))
        if not self._text and types == {int} and (array := np.array(values)).dtype.kind in "iu":
            return self._integer_places(array)
        return np.fromiter(map(self.place, values), np.int32, len(values))

    def _integer_places(self, many: NDArray[Any]) -> Indices:
        # Compared in the ids' own type: NumPy would take int64 with uint64 as float64.
        wanted = many.astype(self.ids.dtype, copy=False)
        if self._consecutive:
            places = np.clip(wanted, self.ids[0], self.ids[-1]) - self.ids[0]
        else:
            places = np.minimum(np.searchsorted(self.ids, wanted), self._size - 1)
        found = (self.ids[places] == wanted) & ((many < 0) == (wanted < 0))
        return np.where(found, places.astype(np.int32), UNKNOWN)

    @cached_property
    def _text_places(self) -> dict[str, int]:
        return dict(zip(self.ids.tolist(), range(self._size), strict=True))

    def _as_integer(self, one: Any) -> int:
        if isinstance(one, numbers.Integral) and not isinstance(one, bool):
            return int(one)
        # pandas holds integers as floats in a column with blanks.
        if isinstance(one, float | np.floating) and abs(float(one)) < 2**53 and one == int(one):
            return int(one)
        raise self.wrong_type(one)

    def wrong_type(self, one: object) -> TypeError:
        return TypeError(
            f"this model's {self._noun} ids are {'text' if self._text else 'integers'} such as "
            f"{self._first!r}, but got {one!r} ({type(one).__name__})"
        )
