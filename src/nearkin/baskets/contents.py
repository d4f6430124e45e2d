"""From baskets as people hold them to a sparse matrix of baskets by items."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from .._base import checks
from .._base.arrays import factorize
from .._base.dense import column_names
from .._base.naming import Column, locate, name_key
from .._base.sparse import as_rows
from .._kernels.protocol import Job
from ..tables.frames import FrameTable
from ..tables.layout import ANSWERS
from ..tables.table import Table

_USUAL = {
    "basket": "basket invoice transaction order receipt ticket cart session bill trans tid",
    "item": "item product stockcode sku article",
}
_DIGIT = re.compile(r"([01])([.,]0*)?(e\+?0+)?", re.IGNORECASE)
_ENDINGS = ("", "id", "no", "number", "code", "name", "description")


class Contents(NamedTuple):
    """Each time that a basket holds an item, which may be more than once."""

    baskets: NDArray[np.integer[Any]]
    items: NDArray[np.integer[Any]]
    basket_count: int
    labels: NDArray[Any]


def as_contents(baskets: Any, basket: Column, item: Column) -> Contents:
    if basket is None and item is None and _is_crosstab(baskets):
        return of_table(FrameTable(baskets.reset_index()), 0, None)
    if column_names(baskets) is not None:
        return of_table(FrameTable(baskets), basket, item)
    if basket is not None or item is not None:
        raise TypeError("basket and item name the columns of a frame, and baskets is not one")
    if sp.issparse(baskets):
        cells = as_rows(baskets, "baskets", Job(1)).to_csr().tocoo()
        is_held = cells.data > 0
        rows, columns = cells.shape
        return Contents(cells.row[is_held], cells.col[is_held], rows, np.arange(columns))
    if isinstance(baskets, np.ndarray) and baskets.ndim == 2 and _is_zero_one(baskets):
        owners, items = np.nonzero(baskets)
        return Contents(owners, items, len(baskets), np.arange(baskets.shape[1]))
    contents = _listed(baskets.values() if isinstance(baskets, dict) else baskets)
    sizes = np.bincount(contents.baskets, minlength=1)
    if not 1 < sizes.min() == sizes.max():
        return _without_blanks(contents)
    grid = contents.items.reshape(len(sizes), -1)  # perhaps a matrix, written as lists
    may_be_pairs = grid.shape[1] == 2
    if set() < set(contents.labels) <= {0, 1} and not (may_be_pairs and np.diff(grid).all()):
        return as_contents(np.append(contents.labels.astype(bool), False)[grid], None, None)
    repeats = np.append(contents.labels == 0, False)[grid].sum(axis=1) > 1
    if repeats.any() and not may_be_pairs:
        raise ValueError(
            f"basket {repeats.argmax()} has several zeros, so these seem to be counts or padded "
            "lists: pass counts > 0, or lists of the items alone"
        )
    return _without_blanks(contents)


def _is_crosstab(table: Any) -> bool:
    """Its ids are in the index. A first column of a few counts that differ could pass for them."""
    is_frame = isinstance(table, pd.DataFrame) and table.shape[1] > 1
    return is_frame and None not in (table.index.name, table.columns.name)


def of_lists(baskets: Any) -> Contents:
    return _without_blanks(_listed(baskets))


def _listed(baskets: Any) -> Contents:
    """A blank is the item -1."""
    if isinstance(baskets, str) or not isinstance(baskets, Iterable):
        raise TypeError(f"baskets must be lists of items or a frame, not {type(baskets).__name__}")
    lists = list(baskets)
    for kind in set(map(type, lists)):
        if issubclass(kind, str | bytes) or not hasattr(kind, "__len__"):
            raise TypeError(f"each basket must be a list or set of items, not {kind.__name__}")
    if len(lists) > 1 and all(isinstance(b, dict) and b.keys() == lists[0].keys() for b in lists):
        raise TypeError("these baskets are records with the same keys: make a frame of them")
    sizes = np.fromiter(map(len, lists), np.intp, len(lists))
    items = np.fromiter(chain.from_iterable(lists), object, sizes.sum())
    if pd.api.types.infer_dtype(items, skipna=False) == "integer":
        with suppress(OverflowError):  # Comparing them as objects would miss the cache each time.
            items = items.astype(np.int64)
    codes, labels = factorize(items, "baskets")
    owners = np.repeat(np.arange(len(lists), dtype=np.int32), sizes)
    return Contents(owners, codes, len(lists), labels.astype(object))


def of_table(table: Table, basket: Column, item: Column) -> Contents:
    """A row for each item of a basket; or a row for each basket, and a 0/1 column for each item."""
    names = table.names
    places = [_place(table, "basket", basket), _place(table, "item", item)]
    if item is None and (wide := _as_wide(table, places, basket is not None)):
        return wide
    if len(names) == 2 and None in places:
        first = places[0] if places[0] is not None else 1 - (1 if places[1] is None else places[1])
        places = [first, 1 - first]
    if places[0] is None or places[1] is None or places[0] == places[1]:
        found = f"the columns are {checks.listed(names)}" if any(names) else "no column has a name"
        raise ValueError(
            "name the two columns of basket and item, or give columns of 0 and 1, or lists of "
            f"items (--lists for a file): {found}"
        )
    table.prepare([places[0], places[1]])
    owners, items = table.labels_of([places[0], places[1]])
    count = _basket_count(table, owners.codes)
    return _without_blanks(Contents(owners.codes, items.codes, count, items.values))


def _basket_count(table: Table, owners: NDArray[Any]) -> int:
    if owners.min(initial=0) < 0:
        raise ValueError(f"{table.place(int(owners.argmin()))} names no basket")
    return int(np.count_nonzero(np.bincount(owners)))  # some labels may belong to no row


def is_usual_name(name: str) -> bool:
    return any(_rank(name, role) is not None for role in _USUAL)


def _rank(name: str, role: str) -> int | None:
    key = name_key(name)
    usual = [thing + ending for ending in _ENDINGS for thing in _USUAL[role].split()]
    return usual.index(key) if key in usual else None


def _place(table: Table, role: str, given: Column) -> int | None:
    names = table.names
    if given is None:
        ranks = {c: rank for c, name in enumerate(names) if (rank := _rank(name, role)) is not None}
        return min(ranks, key=ranks.__getitem__, default=None)
    try:
        return locate(names, role, given)
    except ValueError as error:
        raise ValueError(f"{error}; the columns are {checks.listed(names)}") from None


def _as_wide(table: Table, places: list[int | None], is_given: bool) -> Contents | None:
    """If most columns hold 0 and 1. One that does not may hold the baskets' ids."""
    named, width = places[0], len(table.names)
    if named is not None and not is_given and _look_like_flags(table, named):
        named = None  # an item may be called "ticket"
    ids, first = named or 0, table.sample(0)
    has_ids = named is not None or (
        len(set(first)) == len(first) and not _look_like_flags(table, 0)
    )
    columns = [column for column in range(width) if column != ids or not has_ids]
    flagged = [_look_like_flags(table, column) for column in columns[:50]]
    names_items = places[1] is not None and not _look_like_flags(table, places[1])
    if names_items or (has_ids and width == 2) or 2 * sum(flagged) <= len(flagged):
        return None

    table.prepare(range(width))
    holders = []
    for column in columns:
        flags = _holders(table, column)
        holders.append(np.flatnonzero(flags))
    owners, count = np.concatenate(holders), len(flags)
    if has_ids:
        codes = table.labels(ids).codes
        owners, count = codes[owners], _basket_count(table, codes)
    items = np.repeat(np.arange(len(columns)), list(map(len, holders)))
    labels = np.array([table.names[column] or column for column in columns], object)
    return Contents(owners, items, count, labels)


def _flag(cell: object) -> int:
    """1 for a way to say yes, 0 for a way to say no, and -1 for anything else."""
    text = str(cell).strip().lower()
    return int(digit[1]) if (digit := _DIGIT.fullmatch(text)) else ANSWERS.get(text, -1)


def _look_like_flags(table: Table, column: int) -> bool:
    return all(_flag(cell) >= 0 for cell in set(table.sample(column)))


def _holders(table: Table, column: int) -> NDArray[np.bool_]:
    if any(map(_DIGIT.fullmatch, table.sample(column))):  # Numbers are the faster to read.
        numbers = table.numbers(column)
        if _is_zero_one(numbers):
            return np.asarray(numbers > 0)
    codes, values, _ = table.labels(column)
    flags = np.array([*map(_flag, values), 0])[codes]
    if flags.min(initial=0) < 0:
        row = int(flags.argmin())
        raise ValueError(
            f"column {table.title(column)} must hold only 0 and 1, or yes and no, "
            f"but has {values.tolist()[codes[row]]!r} in {table.place(row)}"
        )
    return np.asarray(flags > 0)


def _is_zero_one(values: NDArray[Any]) -> bool:
    kind = values.dtype.kind
    return kind == "b" or (
        kind in "iuf" and bool(((values == 0) | (values == 1) | (values != values)).all())
    )


def _without_blanks(contents: Contents) -> Contents:
    is_blank = [isinstance(label, str) and not label.strip() for label in contents.labels]
    if contents.items.min(initial=0) >= 0 and not any(is_blank):
        return contents
    is_item = ~np.array([*is_blank, True])[contents.items]  # -1 picks the last
    return contents._replace(baskets=contents.baskets[is_item], items=contents.items[is_item])
