"""From a column's labels to sorted ids, and each row's place among them."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..tables.table import Labels


def blank_rows(labels: Labels) -> NDArray[np.bool_]:
    """The rows whose id is missing, or is text with nothing but spaces."""
    if labels.values.dtype == object:
        blank = [isinstance(value, str) and not value.strip() for value in labels.values.tolist()]
        if any(blank):
            return np.array([*blank, True], np.bool_).take(labels.codes)
    return labels.codes < 0


def code_ids(
    labels: Labels, rows: NDArray[np.bool_] | slice, role: str
) -> tuple[NDArray[Any], NDArray[np.signedinteger[Any]]]:
    """The sorted ids of these rows, none of them blank, and the place of each row's id."""
    codes = labels.codes[rows]
    used = np.zeros(len(labels.values), bool)
    used[codes] = True
    ids, order = sorted_ids(
        labels.values if used.all() else labels.values[used], labels.typed, role
    )
    places = np.empty(len(used), np.int32 if len(ids) < 2**31 else np.int64)
    places[np.flatnonzero(used)[order]] = np.arange(len(ids))
    return ids, places[codes]


def sorted_ids(
    distinct: NDArray[Any], typed: bool, role: str
) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The values as sorted ids, and where each came from."""
    ids = _as_ids(distinct, typed, role)
    order = _order(ids)
    return ids[order], order


def _order(ids: NDArray[Any]) -> NDArray[np.intp]:
    """The positions that sort distinct ids."""
    if np.all(ids[:-1] < ids[1:]):
        return np.arange(len(ids))
    if ids.dtype != object:
        return np.argsort(ids)
    # Comparing Python strings is slow. A radix sort by their first letters leaves few out of place.
    letters = ids.astype("<U12").view("<u2").reshape(len(ids), -1)[:, ::2]
    rough = np.lexsort(letters.T[::-1])
    return rough[np.argsort(ids[rough], kind="stable")]


def _as_ids(values: NDArray[Any], typed: bool, role: str) -> NDArray[Any]:
    if values.dtype.kind in "iu":
        return values.astype(np.int64) if values.max() < 2**63 else values
    if values.dtype.kind == "f":
        # Beyond this, neighbouring integers share a float: ids may have merged already.
        exact = np.abs(values) < 2.0 ** (np.finfo(values.dtype).nmant + 1)
        if len(bad := values[~exact | (values != np.rint(values))]):
            raise ValueError(
                f"the {role} id {bad[0]} is a float that stands for no one integer; "
                "give the ids as integers or as text"
            )
        return values.astype(np.int64)

    kinds = set(map(type, values))
    if all(issubclass(kind, str) for kind in kinds):
        if not typed and (integers := _spelled_integers(values)) is not None:
            return integers
        return values if kinds == {str} else np.array(list(map(str.__str__, values)), object)
    if values.dtype == object and bool not in kinds:
        if all(issubclass(kind, int | np.integer) for kind in kinds):
            if (integers := _packed(list(map(int, values)))) is None:
                raise ValueError(f"the {role} ids do not fit in 64 bits; give them as text")
            return integers
        if all(issubclass(kind, int | float | np.integer) for kind in kinds):
            with suppress(OverflowError):
                return _as_ids(values.astype(float), typed, role)
    names = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise TypeError(f"{role} ids must be all integers or all text, not {names}")


def _spelled_integers(texts: NDArray[Any]) -> NDArray[Any] | None:
    """The integers that are written just so, or None: 7 would not give 007 back."""
    try:
        integers = list(map(int, texts))
    except ValueError:
        return None
    return _packed(integers) if all(map(str.__eq__, map(str, integers), texts)) else None


def _packed(integers: list[int]) -> NDArray[Any] | None:
    low, high = min(integers), max(integers)
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return np.array(integers, dtype)
    return None
