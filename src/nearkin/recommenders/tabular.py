"""The parts of a `Ratings`, gathered from a long or a wide table."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .._base.sparse import arrange_cells
from ..tables.table import Labels, Table
from .columns import Request, find_roles, has_usual_name
from .ids import blank_rows, code_ids

if TYPE_CHECKING:
    from ..tables.frames import FrameTable


class Superseded(NamedTuple):
    """Ratings that gave way to later ones of their pairs. A split by date brings them back."""

    entries: NDArray[np.intp]  # of the pairs, in the matrix; each pair's come in order of time
    values: NDArray[Any]
    times: NDArray[Any]

    def chosen(self, which: NDArray[Any]) -> "Superseded":
        return Superseded(*(array[which] for array in self))


class Parts(NamedTuple):
    matrix: sp.csr_array
    users: NDArray[Any]
    items: NDArray[Any]
    binary: bool
    times: NDArray[Any] | None = None
    from_text: bool = False  # whether the source could not tell the id "7" from 7
    named: Mapping[str, str] | None = None  # by role, the columns that the caller gave
    time_problem: str | None = None  # why a column of times was left out
    superseded: Superseded | None = None


def from_long(table: Table, request: Request, binary: bool) -> Parts:
    """Each row of the table is one user's rating of one item. The table is released."""
    roles = find_roles(table, request, binary)
    table.prepare([each for each in (*roles[:3], *roles.times) if each is not None])
    user_labels, item_labels = table.labels_of([roles.user, roles.item])
    values = None if roles.rating is None else table.numbers(roles.rating)
    try:
        times, time_problem = read_times(table, roles.times), None
    except ValueError as error:
        if request.time is not None:
            raise
        times, time_problem = None, str(error)
    table.release()

    blanks = {"user": blank_rows(user_labels), "item": blank_rows(item_labels)}
    if values is not None:
        blanks["rating"] = np.isnan(values)
    kept = _rows_to_keep(blanks)
    users, rows = code_ids(user_labels, kept, "user")
    items, columns = code_ids(item_labels, kept, "item")
    from_text = not (user_labels.typed and item_labels.typed)
    del user_labels, item_labels, blanks
    values = None if values is None else values[kept]
    times = None if times is None else times[kept]

    matrix = arrange_cells(rows, columns, (len(users), len(items)))
    standing: NDArray[Any] = matrix.data  # for each cell, the row that fills it
    superseded = None
    if matrix.nnz < len(rows) and times is not None:
        losers, cells = prefer_latest(standing, *repeats_of(standing, rows, columns), times)
        lost = np.ones(len(losers)) if values is None else values[losers]
        superseded = Superseded(cells, lost, times[losers])
    elif matrix.nnz < len(rows) and time_problem and values is not None:
        repeats, cells = repeats_of(standing, rows, columns)
        if len(conflicts := repeats[values[repeats] != values[standing[cells]]]):
            user, item = users.item(rows[conflicts[0]]), items.item(columns[conflicts[0]])
            raise ValueError(
                f"cannot tell which of user {user!r}'s ratings of item {item!r} is the later: "
                f"{time_problem}"
            )
    matrix.data = np.ones(matrix.nnz) if values is None else values[standing]
    times = None if times is None else times[standing]
    named, binary = request.names_in(table.names), values is None
    return Parts(matrix, users, items, binary, times, from_text, named, time_problem, superseded)


def from_wide(frame: "FrameTable", binary: bool) -> Parts:
    """Each row of the frame is a user, and each column an item."""
    import pandas as pd

    from ..tables.frames import label_pandas

    index = frame.index
    numbered = isinstance(index, pd.RangeIndex) and index.name is None
    first = int(index is None or (numbered and has_usual_name("user", frame.names[:1])))
    if len(frame.keys) <= first:
        raise ValueError("the frame has no item columns")
    user_labels = frame.labels(0) if first else label_pandas(index)
    item_labels = label_pandas(pd.Index(frame.keys[first:]))
    if blank_rows(item_labels).any():
        raise ValueError("every column of a wide frame needs an item as its name")
    kept = _rows_to_keep({"user": blank_rows(user_labels)})
    users, rows = code_ids(user_labels, kept, "user")
    items, columns = code_ids(item_labels, slice(None), "item")
    if len(users) < len(rows):
        user = users.item(np.bincount(rows).argmax())
        where = f"column {frame.title(0)}" if first else "the index"
        raise ValueError(f"a wide frame has one row for each user, but {where} repeats {user!r}")

    raters, values = [], []
    for place in range(first, len(frame.keys)):
        numbers = frame.numbers(place)[kept]
        rated = numbers == 1 if frame.is_boolean(place) and not binary else ~np.isnan(numbers)
        raters.append(rows[rated])
        values.append(numbers[rated])
    rated_items = np.repeat(columns, list(map(len, raters)))
    matrix = arrange_cells(np.concatenate(raters), rated_items, (len(users), len(items)))
    matrix.data = np.concatenate(values)[matrix.data]
    return Parts(interactions(matrix) if binary else matrix, users, items, binary)


def interactions(cells: sp.csr_array) -> sp.csr_array:
    """Ones for the filled cells of a dense table, in which 0 means "none"."""
    values, has_blanks = cells.data, cells.nnz < cells.shape[0] * cells.shape[1]
    if has_blanks and not values.all() and not np.isin(values, (0, 1)).all():
        raise ValueError(
            "this table has blanks and zeros, so 0 could be a rating or no interaction: fill the "
            "blanks with 0 for the second, or read it as ratings and then call "
            "Ratings(ratings, binary=True)"
        )
    ones = cells.copy()
    ones.eliminate_zeros()
    ones.data[:] = 1
    return ones


def with_text_ids(parts: Parts, roles: list[str]) -> Parts:
    """The integer ids of these roles as text, which sorts in another order."""
    cells, sides = parts.matrix.tocoo(), []
    for role, codes, ids in ("user", cells.row, parts.users), ("item", cells.col, parts.items):
        labels = Labels(codes, ids.astype(str).astype(object) if role in roles else ids)
        sides.append(code_ids(labels, slice(None), role))
    (users, rows), (items, columns) = sides
    matrix = arrange_cells(rows, columns, (len(users), len(items)))
    times = None if parts.times is None else parts.times[matrix.data]
    matrix.data = cells.data[matrix.data]
    return Parts(matrix, users, items, parts.binary, times, time_problem=parts.time_problem)


def read_times(table: Table, candidates: list[int]) -> NDArray[Any] | None:
    if len(candidates) > 1:
        choice = " or ".join(map(table.title, candidates))
        raise ValueError(f"name the time column, which may be {choice}")
    if not candidates:
        return None
    times = table.times(candidates[0])
    return None if np.isnan(times).all() else times


def blank_times(count: int, like: np.dtype[Any]) -> NDArray[Any]:
    return np.full(count, np.array("NaT", like) if like.kind == "M" else np.nan)


def _rows_to_keep(blanks: dict[str, NDArray[np.bool_]]) -> NDArray[np.bool_] | slice:
    """The rows that have no blank, after one warning about all the others."""
    rows = len(blanks["user"])
    if not rows:
        raise ValueError("the table has no rows of data")
    counts = {role: np.count_nonzero(blank) for role, blank in blanks.items()}
    if not any(counts.values()):
        return slice(None)
    kept: NDArray[np.bool_] = ~np.logical_or.reduce(list(blanks.values()))
    causes = ", ".join(f"{n:,} with a blank {role}" for role, n in counts.items() if n)
    if not kept.any():
        raise ValueError(f"no row is complete: {causes}")
    dropped = rows - np.count_nonzero(kept)
    warnings.warn(f"dropped {dropped:,} of {rows:,} rows: {causes}", stacklevel=4)
    return kept


def repeats_of(
    standing: NDArray[Any], rows: NDArray[Any], columns: NDArray[Any]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows of the table that fill no cell, in order, and the cells that they belong to."""
    repeated = np.ones(len(rows), bool)
    repeated[standing] = False
    repeats = np.flatnonzero(repeated)
    pairs = rows * np.int64(columns.max() + 1) + columns
    return repeats, np.searchsorted(pairs[standing], pairs[repeats])


def prefer_latest(
    standing: NDArray[Any], repeats: NDArray[np.intp], cells: NDArray[np.intp], times: NDArray[Any]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Give each contested cell to its latest row. Returns the other rows, and their cells."""
    contested = np.unique(cells)  # only the contenders are sorted
    contenders = np.concatenate([repeats, standing[contested]])
    cells = np.concatenate([cells, contested])
    # NaN and NaT would sort last, but a row without a time must lose to one that has it.
    order = np.lexsort((contenders, times[contenders], ~np.isnan(times[contenders]), cells))
    wins = np.diff(cells[order], append=-1) != 0
    standing[cells[order[wins]]] = contenders[order[wins]]
    return contenders[order[~wins]], cells[order[~wins]]
