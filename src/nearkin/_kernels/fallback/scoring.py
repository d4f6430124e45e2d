"""Ranking items by evidence, and summing over the neighbours behind a prediction."""

import threading

import numpy as np
from numpy.typing import NDArray

from ..protocol import Doubles, Indices, Job, Reals, Rows
from .common import frozen, in_blocks, kernel, places_of_best
from .sparse import transpose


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
        lists, weights, seen = self._lists, frozen(weights), frozen(seen)
        mask = self._everything if allowed is None else allowed
        items = np.full((len(users), n), -1, np.int32)
        scores = np.zeros((len(users), n), lists.values.dtype)

        def rank_block(begin: int, end: int) -> None:
            if not hasattr(self._per_thread, "evidence"):
                self._per_thread.evidence = np.zeros(lists.columns, lists.values.dtype)
            evidence, part = self._per_thread.evidence, slice(begin, end)
            _rank(
                lists,
                weights,
                seen,
                fallback,
                mask,
                users[part],
                evidence,
                items[part],
                scores[part],
            )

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
        users = np.array([user], np.int32)
        items, scores = self.rank(weights, seen, fallback, allowed, n, users, Job(1))
        found = items >= 0
        return items[found], scores[found]


@kernel
def _row(rows: Rows, row: int) -> tuple[Indices, Reals]:
    begin, end = (rows.starts[row], rows.starts[row + 1]) if row >= 0 else (0, 0)
    return rows.indices[begin:end], rows.values[begin:end]


@kernel
def _rank(
    lists: Rows,
    weights: Rows,
    seen: Rows,
    fallback: Indices,
    allowed: NDArray[np.bool_],
    users: Indices,
    evidence: Reals,  # zero before and after
    items: Indices,
    scores: Reals,
) -> None:
    n = items.shape[1]
    for answer, user in enumerate(users):
        sources, source_weights = _row(weights, user)
        seen_items = _row(seen, user)[0]
        work = 0
        for place, source in enumerate(sources):
            begin, end = np.uint64(lists.starts[source]), np.uint64(lists.starts[source + 1])
            for entry in range(begin, end):
                evidence[np.uint32(lists.indices[entry])] += (
                    source_weights[place] * lists.values[entry]
                )
            work += int(end - begin)
        evidence[seen_items] = 0

        candidates = np.empty(min(work, lists.columns), np.int32)
        sums = np.empty(len(candidates), evidence.dtype)
        found = 0
        for source in sources:
            for entry in range(
                np.uint64(lists.starts[source]), np.uint64(lists.starts[source + 1])
            ):
                item = np.uint32(lists.indices[entry])
                if evidence[item] > 0 and allowed[item]:
                    candidates[found], sums[found] = item, evidence[item]
                    found += 1
                evidence[item] = 0

        best = places_of_best(sums[:found], candidates[:found], n)
        best = best[np.argsort(-sums[best], kind="mergesort")]
        count = len(best)
        items[answer, :count], scores[answer, :count] = candidates[best], sums[best]

        evidence[seen_items] = evidence[candidates[best]] = 1  # marks what cannot fill the answer
        for filler in fallback:
            if count == n:
                break
            if evidence[filler] == 0:
                items[answer, count] = filler
                count += 1
        evidence[seen_items] = evidence[candidates[best]] = 0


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
