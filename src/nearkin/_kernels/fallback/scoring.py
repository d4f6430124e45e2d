"""Ranking items by evidence, and summing over the neighbours behind a prediction."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..protocol import Doubles, Indices, Job, Reals, Rows
from .common import frozen, in_blocks, kernel, lean_kernel, places_of_best
from .sparse import transpose

Offsets = NDArray[np.int64]


class ListRanker:
    def __init__(self, sources: Rows, job: Job) -> None:
        self._lists = frozen(transpose(sources, job))  # for each source, the items that it adds to
        self._everything = np.ones(sources.height, np.bool_)
        self._per_thread = threading.local()

    def rank(
        self,
        weights: Rows,
        seen: Rows,
        fallback: Indices,
        allowed: NDArray[np.bool_] | None,
        n: int,
        users: Indices,
        job: Job,
    ) -> tuple[Indices, Reals]:
        items = np.full((len(users), n), -1, np.int32)
        scores = np.zeros((len(users), n), self._lists.values.dtype)

        def rank_block(begin: int, end: int) -> None:
            arrays = self._arrays(weights, seen, fallback, allowed)
            _rank_many(arrays, users[begin:end], items[begin:end], scores[begin:end])

        in_blocks(len(users), job, rank_block)
        return items, scores

    def rank_one(
        self,
        weights: Rows,
        seen: Rows,
        fallback: Indices,
        allowed: NDArray[np.bool_] | None,
        n: int,
        user: int,
    ) -> tuple[Indices, Reals]:
        items, scores = np.empty(n, np.int32), np.zeros(n, self._lists.values.dtype)
        arguments: Any = *self._arrays(weights, seen, fallback, allowed), user, items, scores
        count = _rank(*arguments)
        return items[:count], scores[:count]

    def _arrays(
        self, weights: Rows, seen: Rows, fallback: Indices, allowed: Any
    ) -> tuple[Any, ...]:
        """Bare, since Numba takes microseconds to find the type of a named tuple."""
        if not hasattr(self._per_thread, "evidence"):
            self._per_thread.evidence = np.zeros(self._lists.columns, self._lists.values.dtype)
        mask = self._everything if allowed is None else allowed
        return *self._lists[:3], *weights[:3], *seen[:2], fallback, mask, self._per_thread.evidence


@kernel
def _row(rows: Rows, row: int) -> tuple[Indices, Reals]:
    begin, end = (rows.starts[row], rows.starts[row + 1]) if row >= 0 else (0, 0)
    return rows.indices[begin:end], rows.values[begin:end]


@kernel
def _rank_many(arrays: tuple[Any, ...], users: Indices, items: Indices, scores: Reals) -> None:
    for answer, user in enumerate(users):
        _rank(*arrays, np.int64(user), items[answer], scores[answer])  # type: ignore[call-arg]


@lean_kernel
def _rank(
    list_starts: Offsets,
    list_items: Indices,
    list_values: Reals,
    starts: Offsets,
    sources: Indices,
    weights: Reals,
    seen_starts: Offsets,
    seen_items: Indices,
    fallback: Indices,
    allowed: NDArray[np.bool_],
    evidence: Reals,  # zero before and after
    user: int,
    items: Indices,
    scores: Reals,
) -> int:
    """Returns how many items it wrote."""
    first, last = (starts[user], starts[user + 1]) if user >= 0 else (0, 0)
    seen = seen_items[seen_starts[user] : seen_starts[user + 1]] if user >= 0 else seen_items[:0]
    for place in range(first, last):
        begin, end = list_starts[sources[place]], list_starts[sources[place] + 1]
        for entry in range(np.uint64(begin), np.uint64(end)):
            evidence[np.uint32(list_items[entry])] += weights[place] * list_values[entry]
    _mark(evidence, seen, 0)

    count, floor = 0, np.finfo(evidence.dtype).tiny
    for source in sources[first:last]:
        for entry in range(np.uint64(list_starts[source]), np.uint64(list_starts[source + 1])):
            item = np.uint32(list_items[entry])
            score, evidence[item] = evidence[item], 0
            if score >= floor and allowed[item]:
                count = _insert(items, scores, count, item, score)
                floor = scores[-1] if count == len(items) else floor

    found = items[:count]
    _mark(evidence, seen, 1)  # what cannot fill the answer
    _mark(evidence, found, 1)
    for filler in fallback:
        if count == len(items):
            break
        if evidence[filler] == 0:
            items[count] = filler
            count += 1
    _mark(evidence, seen, 0)
    _mark(evidence, found, 0)
    return count


@lean_kernel
def _mark(evidence: Reals, items: Indices, value: int) -> None:
    for item in items:
        evidence[item] = value


@lean_kernel
def _insert(items: Indices, scores: Reals, count: int, item: Any, score: float) -> int:
    """Into the best so far, if it belongs there. Returns how many they then are."""
    place = count
    while place > 0 and (score, -np.int64(item)) > (scores[place - 1], -np.int64(items[place - 1])):
        if place < len(items):
            items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    if place < len(items):
        items[place], scores[place] = item, score
    return min(count + 1, len(items))


def neighbour_sums(
    similarity: Rows,
    ratings: Rows,
    offsets: Doubles,
    targets: Indices,
    others: Indices,
    limit: int,
    job: Job,
) -> tuple[Doubles, Doubles]:
    similarity, ratings = frozen(similarity), frozen(ratings)
    sums = np.zeros((2, len(targets)))
    in_blocks(
        len(targets),
        job,
        lambda begin, end: _sum_neighbours(
            similarity, ratings, offsets, targets, others, limit, sums, begin, end
        ),
    )
    return sums[0], sums[1]


@kernel
def _sum_neighbours(
    similarity: Rows,
    ratings: Rows,
    offsets: Doubles,
    targets: Indices,
    others: Indices,
    limit: int,
    sums: Doubles,
    begin: int,
    end: int,
) -> None:
    for pair in range(begin, end):
        neighbours, similarities = _row(similarity, targets[pair])
        rated, values = _row(ratings, others[pair])
        if len(rated) == 0:
            continue
        places = np.minimum(np.searchsorted(rated, neighbours), len(rated) - 1)
        usable = np.flatnonzero((rated[places] == neighbours) & (similarities > 0))
        for best in usable[places_of_best(similarities[usable], neighbours[usable], limit)]:
            sums[0, pair] += similarities[best] * (values[places[best]] - offsets[neighbours[best]])
            sums[1, pair] += similarities[best]
