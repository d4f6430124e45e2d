"""Frequent itemsets, depth first over bitsets of the baskets that hold the first item."""

import numpy as np
from numpy.typing import NDArray

from ..basket_protocol import MiningRule
from ..protocol import Indices, Job, Rows
from .common import frozen, in_blocks, kernel


def itemsets(baskets: Rows, holders: Rows, rule: MiningRule, job: Job) -> Indices | None:
    baskets, holders, sizes = frozen(baskets), frozen(holders), np.zeros(holders.height, np.int64)

    def mine(begin: int, end: int) -> list[Indices]:
        parts = []
        for first in range(begin, end):
            room = rule.most_itemsets - int(sizes.sum())
            own = holders.indices[holders.starts[first] : holders.starts[first + 1]]
            parts.append(_mine(baskets, first, own, rule._replace(most_itemsets=room)))
            sizes[first] = len(parts[-1]) or rule.most_itemsets + 1
        return parts

    parts = [part for block in in_blocks(len(sizes), job, mine) for part in block]
    return None if sizes.sum() > rule.most_itemsets else np.concatenate(parts)


@kernel
def _count_bits(words: NDArray[np.uint64]) -> int:
    count = 0
    for word in words:
        while word:  # which the compiler turns into one instruction
            word &= word - np.uint64(1)
            count += 1
    return count


@kernel
def _project(
    baskets: Rows, first: int, holders: Indices, least: int
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.uint64]]:
    """The later items that are frequent with the first, their counts, and their bitsets."""
    counts = np.zeros(baskets.columns, np.intp)
    for basket in holders:
        for item in baskets.indices[baskets.starts[basket] : baskets.starts[basket + 1]]:
            counts[item] += item > first
    items, slots = np.flatnonzero(counts >= least), np.cumsum(counts >= least) - 1
    bits = np.zeros((len(items), len(holders) // 64 + 1), np.uint64)
    for place, basket in enumerate(holders):
        for item in baskets.indices[baskets.starts[basket] : baskets.starts[basket + 1]]:
            if counts[item] >= least:
                bits[slots[item], place // 64] |= np.uint64(1) << np.uint64(place % 64)
    return items, counts[items], bits


@kernel
def _mine(baskets: Rows, first: int, holders: Indices, rule: MiningRule) -> Indices:
    """The itemsets that begin with one item; none if they are too many."""
    too_many = np.empty((0, 3), np.int32)
    if rule.most_itemsets < 1:
        return too_many
    found = [1, first, len(holders)]
    # For each length from 2: the items that can join, and how many of those are done.
    levels, done = [_project(baskets, first, holders, rule.least_count)], [0]
    while levels and rule.max_length > 1:
        (items, counts, bits), i, length = levels[-1], done[-1], len(levels) + 1
        if i == len(items):
            levels.pop(), done.pop()
            continue
        done[-1] += 1
        found.extend((length, items[i], counts[i]))
        if len(found) > 3 * rule.most_itemsets:
            return too_many
        if length < rule.max_length:
            both = bits[i + 1 :] & bits[i]
            shared = np.array([_count_bits(row) for row in both])
            if length + np.sum(shared == counts[i]) > rule.most_items:
                return too_many
            kept = np.flatnonzero(shared >= rule.least_count)
            levels.append((items[i + 1 :][kept], shared[kept], both[kept]))
            done.append(0)
    return np.array(found, np.int32).reshape(-1, 3)
