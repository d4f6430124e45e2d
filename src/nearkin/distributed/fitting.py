"""The items are cut into blocks, and each pair of blocks meets in one task.

An item's k nearest in a block are among its k nearest in any union that holds that block and the
item, so the merged lists are exact.
"""

from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .._base import checks
from .._base.naming import Column
from .._kernels.protocol import Job, Rows
from ..recommenders.catalogue import Catalogue
from ..recommenders.columns import Request
from ..recommenders.knn import ItemKNN
from ..recommenders.similarity import Measure
from ..recommenders.transforms import Tally, Weighting
from ..recommenders.trimming import trimmed
from .blocks import as_blocks, client, task
from .partitions import ITEMS


def fit(
    model: ItemKNN,
    frame: Any,
    user: Column = None,
    item: Column = None,
    rating: Column = None,
    time: Column = None,
    binary: bool = False,
    *,
    block_size: int = 8_000_000,
) -> ItemKNN:
    """Fit an `ItemKNN` to a Dask frame of ratings in any order, on the active client.

    The columns are found as in `Ratings.from_frame`. Different ratings of one pair need times.
    A task holds two blocks of about `block_size` ratings. The model keeps no user's history.
    """
    if not isinstance(model, ItemKNN):
        raise TypeError(f"nk.distributed.fit takes an ItemKNN, not {type(model).__name__}")
    model._check_parameters()
    checks.whole_number("block_size", block_size)
    request, measure = Request(user, item, rating, time), model._measure()
    census, _, blocks, held, _ = as_blocks(frame, request, binary, ITEMS, block_size, least=4)
    dtype = np.float32 if census.is_narrow else np.float64
    cluster, count = client(), len(blocks)
    futures = cluster.compute([*blocks, *(task(_survey)(block) for block in blocks)])
    surveys = cluster.gather(futures[count:])
    held.clear()
    popularity, ends = (np.concatenate(part) for part in zip(*surveys, strict=True))
    catalogue = Catalogue(census.items.ids, popularity, np.array([ends.min(), ends.max()], dtype))
    model._check_data(catalogue.binary)

    weighting = None
    if measure.weighting:
        tallies = [task(Tally.of)(block) for block in blocks]
        weighting = task(Weighting.fit)(measure.weighting, task(Tally.added)(tallies))
    parts: dict[tuple[int, int], Any] = {}
    for members in combinations(range(count), min(count, 2)):
        met = task(_meet, len(members) ** 2)(
            [blocks[n] for n in members], measure, weighting, dtype
        )
        for place, pair in enumerate((own, other) for own in members for other in members):
            parts.setdefault(pair, met[place])
    lists = [
        task(_merge)([parts[own, other] for other in range(count)], measure.k)
        for own in range(count)
    ]
    similarity = sp.vstack(cluster.compute(lists, sync=True), format="csr")
    named = request.names_in(list(map(str, frame.columns)))
    state = {"catalogue_": catalogue, "columns_": named, **model._keeping(Rows.of(similarity))}
    with model._changing():
        model._become(state)
    return model


def _survey(block: Rows) -> tuple[NDArray[np.int64], NDArray[Any]]:
    return np.diff(block.starts), np.array([block.values.min(), block.values.max()])


def _meet(
    blocks: list[Rows], measure: Measure, weighting: Weighting | None, dtype: Any
) -> list[sp.csr_array]:
    """The nearest within the union, cut by the blocks of the owner and of the neighbour."""
    lengths = np.concatenate([np.diff(block.starts) for block in blocks])
    union = Rows(
        np.append(0, np.cumsum(lengths)),
        np.concatenate([block.indices for block in blocks]),
        np.concatenate([block.values for block in blocks], dtype=dtype),
        blocks[0].columns,
    )
    nearest = measure.nearest(union, weighting, Job(1)).to_csr()
    spans = [slice(blocks[0].height), slice(blocks[0].height, None)][: len(blocks)]
    return [nearest[own, other] for own in spans for other in spans]


def _merge(parts: list[sp.csr_array], k: int | None) -> sp.csr_array:
    candidates = sp.hstack(parts, format="csr")
    return trimmed(Rows.of(candidates), k).to_csr() if k else candidates
