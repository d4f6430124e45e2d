"""The graph from a Dask frame to blocks of its ratings. Dask moves, spills and recomputes them."""

import warnings
from itertools import pairwise
from typing import Any, NamedTuple

from distributed import Client, get_client

from ..recommenders.columns import Request, Roles
from ..tables.table import SAMPLE_ROWS
from . import clues, partitions
from .partitions import Census

_FAN_IN = 8


def task(function: Any, outputs: int | None = None, traverse: bool = True) -> Any:
    from dask.delayed import delayed

    return delayed(function, nout=outputs, traverse=traverse)


def client() -> Client:
    """The active client, or else one on a local cluster that lasts as long as the process."""
    try:
        return get_client()
    except ValueError:
        # Even without a dashboard, Dask would claim port 8787, and warn if another cluster has it.
        http = {"dashboard_address": "127.0.0.1:0"}
        return Client(threads_per_worker=1, dashboard_address=None, scheduler_kwargs=http)


class Blocks(NamedTuple):
    census: Census
    edges: list[int]
    rows: list[Any]  # a delayed `Rows` for each block
    held: list[Any]  # futures; while they live, the frame need not be read again
    has_ratings: bool


def as_blocks(
    frame: Any, request: Request, binary: bool, side: int, entries: int, least: int
) -> Blocks:
    """Only the frame's distinct ids, and a few cells, come to this process."""
    if not hasattr(frame, "to_delayed") or not hasattr(frame, "columns"):
        raise TypeError(f"expected a Dask DataFrame, not {type(frame).__name__}: use model.fit")
    cluster = client()
    names, roles = partitions.find_columns(_sample(frame), request, binary)
    coded, held = _encoded(frame[names].to_delayed(), roles)
    censuses = [census for _, census in coded]
    while len(censuses) > 1:
        groups = (censuses[n : n + _FAN_IN] for n in range(0, len(censuses), _FAN_IN))
        censuses = [task(partitions.combine)(*group) for group in groups]
    (whole,) = censuses
    # Later graphs name these tasks and not their futures, so whatever is lost can be made again.
    held = cluster.compute([whole, *(part for pair in coded for part in pair)])
    census = held[0].result()
    # As on one machine, times that nobody asked for matter only where ratings conflict.
    if problem := census.rating_problem or (request.time is not None and census.time_problem):
        raise ValueError(problem)

    edges = partitions.cut(census, side, entries, least)
    deal = task(partitions.deal, len(edges) - 1)
    hands = [deal(cells, own, whole, side, edges) for cells, own in coded]
    rows = [
        task(partitions.assemble)([hand[block] for hand in hands], whole, side, first, end)
        for block, (first, end) in enumerate(pairwise(edges))
    ]
    return Blocks(census, edges, rows, held, roles.rating is not None)


def _encoded(parts: list[Any], roles: Roles) -> tuple[list[tuple[Any, Any]], list[Any]]:
    """Each partition's cells and census, and futures that keep those which are already made.

    A partition is read a second time only if it lacks a clue that another has.
    """
    cluster, encode = client(), task(partitions.encode, 3)
    coded = [tuple(encode(part, number, roles, {})) for number, part in enumerate(parts)]
    held = cluster.compute([output for outputs in coded for output in outputs])
    found = cluster.gather(held[2::3])
    known = clues.earliest(found)
    for number, own in enumerate(found):
        if len(own) < len(known):
            coded[number] = tuple(encode(parts[number], number, roles, task(known, traverse=False)))
    return [outputs[:2] for outputs in coded], held


def _sample(frame: Any) -> Any:
    """Its first rows, in which a frame with unusual names shows what its columns hold."""
    with warnings.catch_warnings(action="ignore"):  # of a first partition with fewer
        sample = frame.head(SAMPLE_ROWS)
        return sample if len(sample) else frame.head(SAMPLE_ROWS, npartitions=-1)
