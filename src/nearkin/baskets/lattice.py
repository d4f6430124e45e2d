"""The frequent itemsets of some baskets, and the way from each to its subsets."""

import gc
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .._base import checks
from .._base.caching import cached_property
from .._base.runtime import running
from .._kernels import kernels
from .._kernels.basket_protocol import MiningRule
from .._kernels.protocol import Indices, Job, Rows
from .contents import Contents

MOST_ITEMSETS = 5_000_000
Places = NDArray[np.intp]


@contextmanager
def _without_collections() -> Iterator[None]:
    """The cycle collector would walk all the new sets again and again, and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Lattice:
    """Itemsets are numbered by length, and then in lexical order. Number 0 is the empty set."""

    def __init__(
        self, contents: Contents, min_support: float, max_length: int | None, n_jobs: int | None
    ) -> None:
        if not 0 < checks.finite_number("min_support", min_support) <= 1:
            raise ValueError(
                f"min_support is a share of the baskets, above 0 and up to 1, not {min_support}"
            )
        if not contents.basket_count:
            raise ValueError("there are no baskets")
        longest = (
            2**30
            if max_length is None
            else min(checks.whole_number("max_length", max_length), 2**30)
        )
        least = math.ceil(min_support * contents.basket_count * (1 - 1e-12))  # 0.28 * 25 is above 7
        rule = MiningRule(least, longest, MOST_ITEMSETS, _most_items(longest))
        with running("Mining", n_jobs) as job:
            found, self.labels = _mine(contents, rule, job)
        if found is None:
            raise ValueError(
                f"there are over {MOST_ITEMSETS:,} frequent itemsets: raise min_support "
                f"({min_support}), or lower max_length ({max_length})"
            )

        lengths = found[:, 0]
        by_length = [np.flatnonzero(lengths == n) for n in range(1, lengths.max(initial=0) + 1)]
        self.edges = np.cumsum([0, 1, *map(len, by_length)])  # where each length begins
        parents, shorter = [np.zeros(1, np.intp)], np.array([-1])
        for start, places in zip(self.edges, by_length, strict=False):
            parents.append(start + np.searchsorted(shorter, places) - 1)
            shorter = places
        self.parents = np.concatenate(parents)
        ordered = np.concatenate([[[0, 0, contents.basket_count]], *(found[p] for p in by_length)])
        self.lengths, self.last_items, self.counts = ordered.T

    @property
    def longest(self) -> int:
        return len(self.edges) - 2

    def of_length(self, length: int) -> Places:
        return np.arange(self.edges[length], self.edges[length + 1])

    def items(self, itemsets: Places, length: int) -> Places:
        """A row for each place in these itemsets, which have one length."""
        items = np.empty((length, len(itemsets)), np.intp)
        for row in items[::-1]:
            row[:], itemsets = self.last_items[itemsets], self.parents[itemsets]
        return items

    def joined(self, itemsets: Places, items: Places) -> Places:
        """Each itemset with one more item, which comes after its own and leaves it frequent."""
        return 1 + np.searchsorted(self._keys, itemsets * len(self.labels) + items)

    @_without_collections()
    def as_sets(self, itemsets: Places) -> NDArray[Any]:
        """Frozensets of the items' labels, each made once."""
        is_wanted, sets = np.zeros(len(self.counts), bool), np.empty(len(self.counts), object)
        is_wanted[itemsets] = True
        for length in range(1, self.longest + 1):
            wanted = self.edges[length] + np.flatnonzero(is_wanted[self.of_length(length)])
            members = zip(*self.labels[self.items(wanted, length)].tolist(), strict=True)
            sets[wanted] = np.fromiter(map(frozenset, members), object, len(wanted))
        return sets[itemsets]

    @cached_property
    def _keys(self) -> Places:
        return np.asarray(self.parents[1:] * len(self.labels) + self.last_items[1:])


def _most_items(max_length: int) -> int:
    """The size of the largest set whose subsets, up to `max_length`, are not too many."""
    if max_length < 3:
        return MOST_ITEMSETS  # pairs are counted, not searched

    def fits(size: int) -> bool:
        return sum(math.comb(size, n) for n in range(1, min(size, max_length) + 1)) <= MOST_ITEMSETS

    return max(takewhile(fits, count(1)))


def _mine(contents: Contents, rule: MiningRule, job: Job) -> tuple[Indices | None, NDArray[Any]]:
    """The kernel's answer, and the labels of its items: the frequent ones, rarest first."""
    owners, items, _, labels = contents
    shape = len(labels), int(owners.max(initial=0)) + 1
    holders = sp.csr_array((np.ones(len(items), np.float32), (items, owners)), shape)
    counts = np.diff(holders.indptr)
    frequent = np.flatnonzero(counts >= rule.least_count)
    if not len(frequent):
        return np.empty((0, 3), np.int32), labels[:0]
    # Ties go by the label, so that the order of the baskets changes nothing.
    frequent = frequent[np.lexsort((np.array(list(map(str, labels[frequent]))), counts[frequent]))]
    by_item = Rows.of(holders[frequent])
    by_basket = kernels().transpose(by_item, Job(job.threads))
    return kernels().itemsets(by_basket, by_item, rule, job), labels[frequent]
