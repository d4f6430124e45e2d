"""Lists of neighbours after some ratings have changed.

Only a pair with a changed member can have another similarity. A list is found anew if its owner
has changed, or if such a pair crosses its lowest value; in any other, values change in place.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .._kernels import kernels
from .._kernels.protocol import Indices, Job, Reals, Rows
from .merging import Change, Growth, Splice, with_rows
from .similarity import Measure
from .transforms import is_moderate

if TYPE_CHECKING:
    from .knn import _KNN

Flags = NDArray[np.bool_]
_MOST_WORK = 0.02  # of a fit's pairs: beyond that, the fit's denser loops are faster
_LITTLE_WORK = 1e5


def updated_state(model: "_KNN", change: Change, job: Job) -> dict[str, Any] | None:
    """The model's attributes after the change, or None where it must, or had better, refit."""
    measure, columns = model._measure(), Rows.of(change.ratings.matrix)
    dtype, added = columns.values.dtype, change.cells.data
    if measure != model.measure_ or measure.weighting:  # weights move with every rating
        return None
    if dtype != model.similarity_.dtype or not is_moderate(columns.values):
        return None
    by_user = model._similar_noun == "user"
    sides = [(change.users, change.cells.row), (change.items, change.cells.col)]
    (down, rows), (across, owners) = sides[::-1] if by_user else sides
    changed, derived = np.unique(owners).astype(np.int32), {}

    def spliced(old: Rows, values: Reals) -> Rows:
        return Splice(old, down, across, rows, owners, job).apply(old.values, values)

    if by_user:
        columns = derived["_raters"] = spliced(model._raters, added)
    if measure.metric == "pearson":  # a changed mean moves all of its owner's values
        own = measure.prepare(_take_columns(columns, changed, job), None)
        if not own.values.dtype == model._centred.values.dtype == dtype:
            return None
        columns = derived["_centred"] = spliced(model._centred, np.zeros_like(added))
        cells = own.indices, np.repeat(changed, np.diff(own.starts))
        columns.values[columns.find(*cells)] = own.values
    elif measure.metric == "jaccard":
        columns = measure.prepare(columns, None)
    lists = _updated_lists(model._similarity, across, changed, columns, measure, job)
    return None if lists is None else model._keeping(lists) | derived


def _updated_lists(
    lists: Rows, growth: Growth, changed: Indices, columns: Rows, measure: Measure, job: Job
) -> Rows | None:
    """`columns` has a column of prepared values for each owner. None if a refit is faster."""
    size, lengths = columns.columns, np.diff(columns.starts)
    budget = max(_MOST_WORK * float(np.einsum("i,i", lengths, lengths, dtype=float)), _LITTLE_WORK)
    squares = kernels().column_squares(columns, job).astype(columns.values.dtype)

    def nearest(owners: Indices, k: int | None) -> Rows | None:
        queries = _take_columns(columns, owners, job)
        if lengths[queries.indices].sum() > budget:
            return None
        rule = measure.rule(size)._replace(k=min(k or size, size))
        found = kernels().top_similarities_to(queries, owners, columns, squares, rule, job)
        return measure.finished(found, lists.values.dtype)

    if (pairs := nearest(changed, None)) is None:
        return None
    floors = growth.grown(_floors(lists, measure.k), -np.inf)
    is_stale = _flags(changed, size)

    # The pairs that stand in a list: each keeps its place if it stays above that list's floor.
    entries = kernels().entries_in(lists, is_stale[growth.sources >= 0], job)
    owners, members = _owners(lists, entries), lists.indices[entries]
    if growth.moves is not None:
        owners, members = growth.moves[owners], growth.moves[members]
    found = pairs.find(np.searchsorted(changed, members), owners)
    values = np.append(pairs.values, pairs.values.dtype.type(-np.inf))[found]
    is_stale[owners[values <= floors[owners]]] = True

    # The other pairs: each enters a list if it reaches the floor.
    enters = np.append(pairs.values >= floors[pairs.indices], False)
    enters[found] = False
    is_stale[pairs.indices[enters[:-1]]] = True

    stale = np.flatnonzero(is_stale).astype(np.int32)
    if (fresh := nearest(stale, measure.k)) is None:
        return None
    result = with_rows(lists, growth, growth, stale, fresh, job)
    stays = ~is_stale[owners]
    owners, entries = owners[stays], entries[stays]
    shifts = result.starts[owners] - lists.starts[growth.sources[owners]]
    result.values[entries + shifts] = values[stays]
    return result


def _take_columns(rows: Rows, wanted: Indices, job: Job) -> Rows:
    """A row for each of these columns, which rise."""
    entries = kernels().entries_in(rows, _flags(wanted, rows.columns), job)
    places = np.empty(rows.columns, np.int32)
    places[wanted] = np.arange(len(wanted))
    cells = rows.values[entries], (places[rows.indices[entries]], _owners(rows, entries))
    return Rows.of(sp.csr_array(cells, (len(wanted), rows.height)))


def _floors(lists: Rows, k: int | None) -> Reals:
    """The lowest value of each list that is full; minus infinity where one has room."""
    lengths = np.diff(lists.starts)
    floors = np.full(lists.height, -np.inf, lists.values.dtype)
    if k is not None and len(lists.values):
        floors[lengths > 0] = np.minimum.reduceat(lists.values, lists.starts[:-1][lengths > 0])
        floors[lengths < k] = -np.inf
    return floors


def _flags(places: Indices, size: int) -> Flags:
    flags = np.zeros(size, np.bool_)
    flags[places] = True
    return flags


def _owners(rows: Rows, entries: NDArray[np.int64]) -> Indices:
    return (np.searchsorted(rows.starts, entries, side="right") - 1).astype(np.int32)
