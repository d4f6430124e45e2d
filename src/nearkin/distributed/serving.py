"""Recommendations for every user of a Dask frame, a block of users a task."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base import checks
from .._base.naming import Column
from .._kernels.protocol import Rows
from ..recommenders.columns import Request, still_present
from ..recommenders.knn import ItemKNN
from ..recommenders.state import Profiles
from .blocks import as_blocks, task
from .partitions import USERS


def recommend(
    model: ItemKNN,
    frame: Any,
    n: int = 10,
    *,
    user: Column = None,
    item: Column = None,
    rating: Column = None,
    time: Column = None,
    block_size: int = 4_000_000,
) -> Any:
    """The `n` best unseen items for each user, by the histories in a Dask frame, as a Dask frame.

    The frame need not be that of the fit, but the columns that were named to a fit on Dask are
    used again where it has them. Items that the model does not know are passed over.
    Without a rating column each item has the highest rating, as in `recommend_for`.
    """
    import dask.dataframe as dd

    if not isinstance(model, ItemKNN):
        raise TypeError(f"nk.distributed.recommend takes an ItemKNN, not {type(model).__name__}")
    checks.whole_number("n", n)
    checks.whole_number("block_size", block_size)
    model = model._snapshot()
    catalogue, names = model._catalogue, list(map(str, getattr(frame, "columns", ())))
    named = getattr(model, "columns_", {})
    of_fit = still_present(named, names)
    given = Request(user, item, rating, time)._asdict()
    request = Request(**of_fit | {role: c for role, c in given.items() if c is not None})
    census, edges, blocks, _held, has_ratings = as_blocks(
        frame, request, catalogue.binary, USERS, block_size, least=4
    )
    if has_ratings and request.rating is None and "rating" in named:
        raise ValueError(
            f"the model was fitted on the ratings in {named['rating']!r}, which this frame lacks: "
            "name its rating column, or pass only users and items"
        )
    places, users = model._items.places(census.items.ids), census.users.ids

    server = ItemKNN(**{**model._parameters(), "n_jobs": 1})
    server._become({"catalogue_": catalogue, "similarity_": model.similarity_})
    shared = task(server, traverse=False), task(places, traverse=False)
    lists = [
        task(_rank)(block, task(users[first:end], traverse=False), *shared, n, has_ratings)
        for block, first, end in zip(blocks, edges, edges[1:], strict=False)
    ]
    nobody = Rows(np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0), len(places))
    return dd.from_delayed(lists, _rank(nobody, users[:1], server, places, 1, True)[:0]).persist()


def _rank(
    block: Rows,
    users: NDArray[Any],
    model: ItemKNN,
    places: NDArray[Any],
    n: int,
    has_ratings: bool,
) -> pd.DataFrame:
    indices, starts = places[block.indices], block.starts
    values = block.values.astype(model._catalogue.dtype)
    if not has_ratings:
        values[:] = model._catalogue.range[1]
    if not (is_known := indices >= 0).all():
        starts = np.append(0, np.cumsum(is_known))[starts]
        indices, values = indices[is_known], values[is_known]
    history = Rows(starts, indices, values, len(model._catalogue.items))
    rows = np.arange(len(users), dtype=np.int32)
    return model._recommend(
        Profiles(history, history), users, rows, n, "evidence", None, None
    ).to_frame()
