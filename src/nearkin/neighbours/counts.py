"""The values of k that a search for the best one tries."""

from collections.abc import Iterable

from .._base import checks


def sorted_counts(ks: object) -> list[int]:
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must list the values to try, as range(1, 11) does, not be {ks!r}")
    counts = sorted({checks.whole_number("each of ks", k) for k in ks})
    if not counts:
        raise ValueError("ks is empty")
    return counts
