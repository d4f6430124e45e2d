"""From baskets as people hold them to a sparse matrix of baskets by items."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from .._base import checks
from .._base.dense import column_names
from .._base.sparse import as_rows
from .._kernels.protocol import Job
from ..tables.frames import FrameTable
from ..tables.table import Table

Column = str | int | None
_USUAL = {
    "basket": "basket invoice transaction order receipt ticket cart session bill trans tid",
    "item": "item product stockcode sku article",
}
_ENDINGS = ("", "id", "no", "number", "code", "name", "description")


class Contents(NamedTuple):
    """Each time that a basket holds an item, which may be more than once."""

    baskets: NDArray[np.integer[Any]]
    items: NDArray[np.integer[Any]]
    basket_count: int
    labels: NDArray[Any]


def as_contents(baskets: Any, basket: Column, item: Column) -> Contents:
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
    return of_lists(baskets.values() if isinstance(baskets, dict) else baskets)


def of_lists(baskets: Any) -> Contents:
    if isinstance(baskets, str) or not isinstance(baskets, Iterable):
        raise TypeError(f"baskets must be lists of items or a frame, not {type(baskets).__name__}")
    lists = list(baskets)
    for kind in set(map(type, lists)):
        if issubclass(kind, str | bytes) or not hasattr(kind, "__len__"):
            raise TypeError(f"each basket must be a list or set of items, not {kind.__name__}")
    sizes = np.fromiter(map(len, lists), np.intp, len(lists))
    codes, labels = pd.factorize(np.fromiter(chain.from_iterable(lists), object, sizes.sum()))
    owners = np.repeat(np.arange(len(lists), dtype=np.int32), sizes)
    return _without_blanks(Contents(owners, codes, len(lists), labels))


def of_table(table: Table, basket: Column, item: Column) -> Contents:
    """A row for each item of a basket; or a row for each basket, and a 0/1 column for each item."""
    names = table.names
    places = [_place(table, "basket", basket), _place(table, "item", item)]
    others = [column for column in range(len(names)) if column != places[0]]
    if item is None and others and all(_look_like_flags(table, column) for column in others[:50]):
        return _of_wide(table, others)
    if len(names) == 2 and None in places:
        first = places[0] if places[0] is not None else 1 - (1 if places[1] is None else places[1])
        places = [first, 1 - first]
    if places[0] is None or places[1] is None or places[0] == places[1]:
        raise ValueError(
            "name the two columns of basket and item, or give only columns of 0 and 1: "
            f"the columns are {checks.listed(names)}"
        )
    table.prepare([places[0], places[1]])
    owners, items = table.labels_of([places[0], places[1]])
    if owners.codes.min(initial=0) < 0:
        raise ValueError(f"{table.place(int(owners.codes.argmin()))} names no basket")
    count = int(np.count_nonzero(np.bincount(owners.codes)))  # some labels may belong to no row
    return _without_blanks(Contents(owners.codes, items.codes, count, items.values))


def is_usual_name(name: str) -> bool:
    return any(_rank(name, role) is not None for role in _USUAL)


def _rank(name: str, role: str) -> int | None:
    key = "".join(filter(str.isalnum, name.casefold()))
    usual = [thing + ending for ending in _ENDINGS for thing in _USUAL[role].split()]
    return usual.index(key) if key in usual else None


def _place(table: Table, role: str, given: Column) -> int | None:
    names = table.names
    if given is None:
        ranks = {c: rank for c, name in enumerate(names) if (rank := _rank(name, role)) is not None}
        return min(ranks, key=ranks.__getitem__, default=None)
    if given in names:
        return names.index(given)
    if str(given).isdecimal() and int(given) < len(names):
        return int(given)
    raise ValueError(f"{role}={given!r} is not among the columns: {checks.listed(names)}")


def _look_like_flags(table: Table, column: int) -> bool:
    return {cell.lower() for cell in table.sample(column)} <= {
        "0",
        "1",
        "0.0",
        "1.0",
        "true",
        "false",
        "nan",
    }


def _of_wide(table: Table, columns: list[int]) -> Contents:
    table.prepare(columns)
    holders = []
    for column in columns:
        flags = table.numbers(column)
        holders.append(np.flatnonzero(flags > 0))
        if not _is_zero_one(flags):
            raise ValueError(
                f"column {table.title(column)} must hold only 0 and 1, as the others do"
            )
    items = np.repeat(np.arange(len(columns)), list(map(len, holders)))
    labels = np.array([table.names[column] or column for column in columns], object)
    return Contents(np.concatenate(holders), items, len(flags), labels)


def _is_zero_one(values: NDArray[Any]) -> bool:
    kind = values.dtype.kind
    return kind == "b" or (
        kind in "iuf" and bool(((values == 0) | (values == 1) | (values != values)).all())
    )


def _without_blanks(contents: Contents) -> Contents:
    if contents.items.min(initial=0) >= 0:
        return contents
    is_item = contents.items >= 0
    return contents._replace(baskets=contents.baskets[is_item], items=contents.items[is_item])
