"""From the categories of a column to the labelled groups that stand for them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base.storage import Arrays
from .base import saved

MISSING, OTHER = "(missing)", "other"


class Grouping(NamedTuple):
    """`groups` has a slot for each category, then one for blanks, and last one for the unseen.

    Each holds a position in `labels`, or -1 for no group.
    """

    groups: NDArray[np.intp]
    labels: NDArray[Any]

    @classmethod
    def of(cls, slots: Sequence[str | None], order: Sequence[str] = ()) -> Self:
        """Slots with the same label are one group. Labels that `order` lacks follow as met."""
        labels = dict.fromkeys(label for label in (*order, *slots) if label is not None)
        places = {None: -1} | {label: place for place, label in enumerate(labels)}
        return cls(np.array([places[label] for label in slots]), np.array(list(labels), object))

    def assign(self, codes: NDArray[Any]) -> NDArray[np.intp]:
        """The group of each code from `Columns`, whose UNSEEN is the position of the last slot."""
        return self.groups[slots_of(codes, len(self.groups) - 2)]

    def categorical(self, codes: NDArray[Any], ordered: bool = False) -> "pd.Categorical[Any]":
        return pd.Categorical.from_codes(self.assign(codes), pd.Index(self.labels), ordered)

    def to_arrays(self, place: int) -> Arrays:
        return {f"groups.{place}": self.groups, f"labels.{place}": self.labels}

    @classmethod
    def from_arrays(cls, arrays: Arrays, place: int, categories: int) -> Self:
        groups = saved(arrays, f"groups.{place}", "i", categories + 2)
        labels = saved(arrays, f"labels.{place}", "O")
        if groups.min() < -1 or groups.max() >= len(labels):
            raise ValueError(f"the groups of its column {place} do not fit their labels")
        return cls(groups, labels)


def slots_of(codes: NDArray[Any], categories: int) -> NDArray[np.intp]:
    return np.where(np.isnan(codes), categories, codes).astype(np.intp)


def spelled(category: Any) -> str:
    """A code reads the same whether or not a blank has made its column one of floats."""
    is_whole = isinstance(category, float | np.floating) and float(category).is_integer()
    return str(int(category) if is_whole else category)


def commonest(
    categories: NDArray[Any], codes: NDArray[Any], most: int | None, label_blanks: bool
) -> Grouping:
    """At most `most` groups, the last of them "other", and one more for blanks."""
    counts = np.bincount(slots_of(codes, len(categories)), minlength=len(categories) + 1)
    labels = [spelled(category) for category in categories.tolist()]
    order = []
    if most is not None and len(labels) > most:
        for place in np.argsort(-counts[:-1], kind="stable")[most - 1 :]:
            labels[place] = OTHER
        order = [label for label in labels if label != OTHER]
    unseen = OTHER if OTHER in labels else None
    blank = MISSING if counts[-1] or MISSING in labels else unseen
    return Grouping.of([*labels, blank if label_blanks else None, unseen], order)
