"""More ratings merged into a `Ratings`, at little more than the cost of a copy."""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .._base.sparse import arrange_cells
from .._kernels import kernels
from .._kernels.protocol import Indices, Job, Rows
from .lookup import IdIndex
from .ratings import Ratings
from .tabular import Parts, blank_times

_LEAST_UNIX_TIME = 1e8  # 1973, in seconds


class Growth(NamedTuple):
    """One side's ids after a merge."""

    ids: NDArray[Any]
    sources: Indices  # each id's old place, or -1
    moves: Indices | None  # each old id's new place; None if none has moved
    given: Indices  # the place of each id of the added ratings

    @classmethod
    def of(cls, old: NDArray[Any], added: NDArray[Any], noun: str) -> Self:
        if len(added) and (old.dtype == object) != (added.dtype == object):
            raise IdIndex(old, noun).wrong_type(added.item(0))
        added, asked = added.astype(old.dtype), added
        if added.tolist() != asked.tolist():
            raise ValueError(f"the old and the new {noun} ids do not fit in one type of integer")
        cuts = np.searchsorted(old, added)
        is_new = old.take(cuts, mode="clip") != added
        given = (cuts + np.cumsum(is_new) - is_new).astype(np.int32)
        sources = np.arange(len(old), dtype=np.int32)
        if not is_new.any():
            return cls(old, sources, None, given)
        cuts = cuts[is_new]
        sources = np.insert(sources, cuts, -1)
        moves = np.flatnonzero(sources >= 0).astype(np.int32) if cuts[0] < len(old) else None
        return cls(np.insert(old, cuts, added[is_new]), sources, moves, given)

    def grown(self, values: NDArray[Any], blank: float) -> NDArray[Any]:
        """From a value for each old id to one for each id."""
        return np.append(values, values.dtype.type(blank)).take(self.sources)


def with_rows(old: Rows, down: Growth, across: Growth, places: Any, fresh: Rows, job: Job) -> Rows:
    """A matrix under the new ids, with the `fresh` rows at these places."""
    sources = down.sources.copy()
    sources[places] = old.height + np.arange(fresh.height)
    return kernels().gather_rows(old, across.moves, fresh, sources, job)


class Splice:
    """Puts cells into a matrix. Only the rows that get any are rebuilt."""

    def __init__(
        self, old: Rows, down: Growth, across: Growth, rows: Indices, columns: Indices, job: Job
    ) -> None:
        self._old, self._down, self._across, self._job = old, down, across, job
        self._places, local = np.unique(rows, return_inverse=True)
        sources = down.sources[self._places]
        lengths = np.where(sources < 0, 0, old.starts[sources + 1] - old.starts[sources])
        firsts = np.repeat(old.starts[sources] - np.cumsum(lengths) + lengths, lengths)
        self._entries = firsts + np.arange(len(firsts))
        indices = old.indices[self._entries]
        indices = indices if across.moves is None else across.moves[indices]
        owners = np.repeat(np.arange(len(lengths)), lengths)
        shape = len(lengths), len(across.ids)
        self._cells = Rows.of(
            arrange_cells(np.append(owners, local), np.append(indices, columns), shape)
        )

    def apply(self, old_values: NDArray[Any], added: NDArray[Any]) -> Rows:
        """With these values of the old entries, and of the added cells, which replace any there."""
        values = np.append(old_values[self._entries], added)[self._cells.values.astype(np.intp)]
        old, fresh = self._old._replace(values=old_values), self._cells._replace(values=values)
        return with_rows(old, self._down, self._across, self._places, fresh, self._job)


class Change(NamedTuple):
    ratings: Ratings  # after it
    users: Growth
    items: Growth
    cells: sp.coo_array  # the ratings that stand, at their new places

    @classmethod
    def of(cls, old: Ratings, more: Ratings, job: Job) -> Self:
        if more.binary and not old.binary and (old.matrix.data != 1).any():
            raise ValueError("the model holds ratings, but the new rows have no rating column")
        users, items = (
            Growth.of(old.users, more.users, "user"),
            Growth.of(old.items, more.items, "item"),
        )
        history, cells = Rows.of(old.matrix), more.matrix.tocoo()
        rows, columns = users.given[cells.row], items.given[cells.col]
        values = np.ones_like(cells.data) if old.binary else cells.data
        with np.errstate(over="ignore"):
            is_exact = (values.astype(history.values.dtype) == values).all()
        dtype = history.values.dtype if is_exact else np.float64

        stands = np.ones(len(values), np.bool_)
        if has_times := old.times is not None or more.times is not None:
            old_times, times = _alike(old, more)
            entries = history.find(users.sources[rows], items.sources[columns])
            rivals = old_times[entries]  # as in a fit, a blank time loses to any other
            stands = (entries < 0) | np.isnan(rivals) | (times >= rivals)
        rows, columns, values = rows[stands], columns[stands], values[stands].astype(dtype)
        splice = Splice(history, users, items, rows, columns, job)
        matrix = splice.apply(history.values.astype(dtype, copy=False), values).to_csr()
        all_times = None
        if has_times:  # whose eight bytes the kernel only copies
            moved = splice.apply(old_times.view(np.float64), times[stands].view(np.float64))
            all_times = moved.values.view(times.dtype)
        parts = Parts(matrix, users.ids, items.ids, old.binary, all_times, named=old._parts.named)
        ratings = Ratings._of(parts)
        return cls(ratings, users, items, sp.coo_array((values, (rows, columns)), matrix.shape))


def _alike(old: Ratings, new: Ratings) -> tuple[NDArray[Any], NDArray[Any]]:
    """The times of both, in one type. New ratings without any count as the latest so far."""
    before, after = old.times, new.times
    if before is None:
        assert after is not None
        before = blank_times(len(old), after.dtype)
    elif after is None:
        if (problem := new._parts.time_problem) and not old.binary:
            raise ValueError(f"cannot tell when the new ratings were made: {problem}")
        after = np.full(len(new), np.fmax.reduce(before))
    if (before.dtype.kind == "M") != (after.dtype.kind == "M"):
        raise ValueError("the old and the new ratings need the same kind of time: dates or numbers")
    if before.dtype.kind != "M" and len(after):
        low, high = sorted(np.fmax.reduce(times[:1000]) for times in (before, after))
        if low > _LEAST_UNIX_TIME and high / low > 500:
            raise ValueError(
                f"the old and the new times, such as {low} and {high}, seem to differ in their "
                "unit: bring the new ones to the model's seconds, milliseconds or the like"
            )
    dtype = np.result_type(before, after)
    return before.astype(dtype, copy=False), after.astype(dtype, copy=False)
