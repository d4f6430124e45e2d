"""A Dask frame's partitions as compact codes, and those regrouped into blocks of whole rows."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base import checks
from .._base.sparse import arrange_cells
from .._kernels.protocol import Indices, Rows
from ..recommenders.columns import Request, Roles, find_roles
from ..recommenders.ids import blank_rows, code_ids, sorted_ids
from ..recommenders.tabular import blank_times, prefer_latest, read_times, repeats_of
from ..tables.frames import FrameTable
from ..tables.table import Labels
from . import clues
from .clues import Clue, Clues

USERS, ITEMS = 0, 1


class Side(NamedTuple):
    """Sorted ids, and how many rows of the frame name each."""

    ids: NDArray[Any]
    counts: NDArray[np.int64]


class Census(NamedTuple):
    users: Side
    items: Side
    dropped: int  # rows with a blank
    is_narrow: bool  # whether the ratings are float32
    rating_problem: str  # why the ratings cannot be read, if so
    time_problem: str


class Cells(NamedTuple):
    rows: Indices
    columns: Indices
    values: NDArray[Any]  # bytes where those hold them, since blocks are held and sent
    times: NDArray[Any] | None

    def take(self, places: Any) -> "Cells":
        return Cells(*(None if array is None else array[places] for array in self))  # type: ignore[arg-type]


class Partition(FrameTable):
    """Its numbers and times are read in the light of the `known` clues."""

    def __init__(self, frame: pd.DataFrame, number: int, known: Clues) -> None:
        super().__init__(frame)
        self._cells, self._number, self._known = frame, number, known
        self._labels: dict[int, Labels] = {}
        self._ahead: list[Clue] = []  # of first rows that were brought from elsewhere

    def place(self, row: int) -> str:
        own = row - len(self._ahead)
        number, row = self._ahead[row][:2] if own < 0 else (self._number, own)
        return f"partition {number}, row {row} (both counting from 0)"

    def labels(self, column: int) -> Labels:
        if column not in self._labels:  # finding clues and reading both need them
            self._labels[column] = super().labels(column)
        return self._labels[column]

    def numbers(self, column: int) -> NDArray[Any]:
        return self._read(column, FrameTable.numbers)

    def times(self, column: int) -> NDArray[Any]:
        return self._read(column, FrameTable.times)

    def own_clues(self, roles: Roles) -> Clues:
        tests = dict.fromkeys(roles.times, clues.OF_TIMES) | {roles.rating: clues.OF_NUMBERS}
        return clues.earliest(
            clues.find(self.labels(column), tests[column], self._number, column)
            for column in tests
            if column is not None and self._cells.dtypes.iloc[column].kind in "OU"
        )

    def _read(self, column: int, read: Callable[[FrameTable, int], NDArray[Any]]) -> NDArray[Any]:
        ahead = sorted({clue for (place, _), clue in self._known.items() if place == column})
        if not ahead:
            return read(self, column)
        cells = np.append(
            np.array([clue.text for clue in ahead], object),
            self._cells.iloc[:, column].to_numpy(object),
        )
        joined = Partition(pd.DataFrame({self.keys[column]: cells}, dtype=object), self._number, {})
        joined._ahead = ahead
        return read(joined, 0)[len(ahead) :]


def find_columns(sample: pd.DataFrame, request: Request, binary: bool) -> tuple[list[Any], Roles]:
    """The columns to read, and the role of each among those."""
    roles = find_roles(FrameTable(sample), request, binary)
    # Binary data have no rating that a time could choose.
    used = [roles.user, roles.item, *([] if roles.rating is None else [roles.rating, *roles.times])]
    among = Roles(0, 1, None if roles.rating is None else 2, list(range(3, len(used))))
    return [sample.columns[place] for place in used], among


def encode(
    frame: pd.DataFrame, number: int, roles: Roles, known: Clues
) -> tuple[Cells, Census, Clues]:
    """One partition, with each id as its place among the partition's own.

    A cell that cannot be read is only noted, since another partition may have the clue to it.
    """
    table = Partition(frame, number, known)
    labels = [table.labels(roles.user), table.labels(roles.item)]
    rating_problem = time_problem = ""
    try:
        values = np.ones(len(frame)) if roles.rating is None else table.numbers(roles.rating)
    except ValueError as error:
        values, rating_problem = np.ones(len(frame)), str(error)
    is_blank = blank_rows(labels[0]) | blank_rows(labels[1]) | np.isnan(values)
    dropped = int(is_blank.sum())
    kept = ~is_blank if dropped else slice(None)
    sides, codes = [], []
    for own, role in zip(labels, ("user", "item"), strict=True):
        nothing = np.empty(0, np.int32)
        ids, places = code_ids(own, kept, role) if dropped < len(frame) else (nothing, nothing)
        sides.append(Side(ids, np.bincount(places, minlength=len(ids))))
        codes.append(places)
    values = values[kept]
    try:
        times = read_times(table, roles.times) if len(frame) else None
    except ValueError as error:
        times, time_problem = None, str(error)
    with np.errstate(invalid="ignore"):
        narrow = values.astype(np.int8)
    compact = narrow if np.array_equal(narrow, values) else values.copy()
    cells = Cells(codes[0], codes[1], compact, None if times is None else times[kept].copy())
    is_narrow = values.dtype == np.float32
    census = Census(sides[0], sides[1], dropped, is_narrow, rating_problem, time_problem)
    return cells, census, table.own_clues(roles)


def combine(*parts: Census) -> Census:
    sides = []
    for side, role in ((USERS, "user"), (ITEMS, "item")):
        filled = [own for part in parts if len((own := _side(part, side)).ids)] or [
            _side(parts[0], side)
        ]
        if len({own.ids.dtype for own in filled}) > 1:
            filled = [own._replace(ids=own.ids.astype(object)) for own in filled]
        if len(filled) > 1:
            codes, ids = pd.factorize(np.concatenate([own.ids for own in filled]))
            counts = np.bincount(codes, np.concatenate([own.counts for own in filled]))
            ids, order = sorted_ids(ids, True, role)
            filled = [Side(ids, counts[order].astype(np.int64))]
        sides.append(filled[0])
    is_narrow = all(part.is_narrow or not len(part.users.ids) for part in parts)
    return Census(
        sides[0],
        sides[1],
        sum(part.dropped for part in parts),
        is_narrow,
        next((part.rating_problem for part in parts if part.rating_problem), ""),
        next((part.time_problem for part in parts if part.time_problem), ""),
    )


def _side(census: Census, side: int) -> Side:
    return census.items if side == ITEMS else census.users


def cut(census: Census, side: int, entries: int, least: int) -> list[int]:
    """The edges of at least `least` blocks of one side's ids, each with up to about `entries`."""
    totals = np.cumsum(_side(census, side).counts)
    if not len(totals):
        raise ValueError("the frame has no complete row")
    if census.dropped:
        checks.warn(f"dropped {census.dropped:,} rows with a blank")
    count = max(least, -(-int(totals[-1]) // entries))
    edges = np.searchsorted(totals, np.arange(1, count) * totals[-1] / count) + 1
    return [int(edge) for edge in np.unique([0, *edges, len(totals)])]


def deal(cells: Cells, own: Census, whole: Census, side: int, edges: list[int]) -> list[Cells]:
    """A partition's cells for each block, whose rows are the ids of `side`."""
    moves = [_places(_side(own, s).ids, _side(whole, s).ids) for s in (USERS, ITEMS)]
    codes = cells[:2]
    homes = np.searchsorted(edges, moves[side], side="right") - 1
    homes = homes.astype(np.min_scalar_type(len(edges)))[codes[side]]  # for a radix sort
    rows, columns = (moves[s][codes[s]] for s in (side, 1 - side))
    order = np.argsort(homes, kind="stable")
    ends = np.append(0, np.cumsum(np.bincount(homes, minlength=len(edges) - 1)))
    placed = cells._replace(rows=rows, columns=columns)
    return [placed.take(order[begin:end]) for begin, end in pairwise(ends)]


def _places(ids: NDArray[Any], among: NDArray[Any]) -> Indices:
    known, asked = (pd.Index(values, dtype=among.dtype) for values in (among, ids))
    return np.asarray(known.get_indexer(asked), np.int32)


def assemble(pieces: Sequence[Cells], whole: Census, side: int, first: int, end: int) -> Rows:
    """One block. Of a pair's ratings the latest stands, whatever the order of the rows."""
    rows, columns, values = (np.concatenate([piece[n] for piece in pieces]) for n in range(3))
    rows -= first
    matrix = arrange_cells(rows, columns, (end - first, len(_side(whole, 1 - side).ids)))
    standing = matrix.data
    if matrix.nnz < len(rows):
        repeats, cells = repeats_of(standing, rows, columns)
        rivals, cells = np.append(repeats, standing[cells]), np.tile(cells, 2)
        times = None if whole.time_problem else _times(pieces)
        if times is not None:
            prefer_latest(standing, repeats, cells[: len(repeats)], times)
        conflicts = values[rivals] != values[standing[cells]]
        if times is not None:
            latest = times[standing[cells]]
            conflicts &= (times[rivals] == latest) | np.isnan(latest)
        if conflicts.any():
            row = rivals[conflicts.argmax()]
            user, item = (rows[row] + first, columns[row])[:: 1 if side == USERS else -1]
            remedy = whole.time_problem or (
                "name the column of times with time=" if times is None else "their times are equal"
            )
            raise ValueError(
                f"user {whole.users.ids.item(user)!r} gave item {whole.items.ids.item(item)!r} "
                f"different ratings, and a Dask frame's order cannot say which is later: {remedy}"
            )
    matrix.data = values[standing]
    return Rows.of(matrix)


def _times(pieces: Sequence[Cells]) -> NDArray[Any] | None:
    known = [piece.times for piece in pieces if piece.times is not None]
    if not known:
        return None
    filled, like = [piece for piece in pieces if len(piece.rows)] or pieces, known[0].dtype
    return np.concatenate(
        [blank_times(len(p.rows), like) if p.times is None else p.times for p in filled]
    )
