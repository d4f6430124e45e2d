"""The fitted rows of a neighbour model, and the choice of how to search them."""

from typing import Any

import numpy as np

from .._base.caching import cached_property
from .._kernels import kernels
from .._kernels.protocol import Job, Neighbours, Reals, Searcher, Tree
from .space import Space, zero_rows

ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute", "screened", "plain")
SCREEN_PAYS_AFTER = 128  # queries; making the screen costs about as much as scanning for so many


class Index:
    """Owns one copy of the points. Every method gives the same bits, so only speed is at stake."""

    def __init__(self, points: Reals, space: Space, algorithm: str, job: Job) -> None:
        self.space, self.algorithm, self.size = space, algorithm, len(points)
        self._dtype, self._job = points.dtype, Job(job.threads)
        self._scanned = 0
        # A zero row's cosine distance from all others is 1: it becomes a unit vector of its own.
        self._has_zeros = space.cosine and len(zero_rows(points)) > 0
        if self._has_zeros:
            points = np.pad(points, [(0, 0), (0, 1)])
            points[zero_rows(points), -1] = 1
        self._tree: Tree | None = None
        if algorithm.endswith("tree") or (algorithm == "auto" and _suits_a_tree(points, space)):
            self._tree = kernels().tree(points, space.minkowski, job)
        else:
            self._points = points if space.cosine else points.copy()

    def points(self) -> Reals:
        points = self._tree.rows() if self._tree else self._points
        return np.ascontiguousarray(points[:, :-1]) if self._has_zeros else points

    def search(self, queries: Reals | None, k: int, job: Job) -> Neighbours:
        """The k nearest of each query or, without queries, of each row but for itself."""
        skip_self = queries is None
        points = self.points() if queries is None else queries
        if points.dtype != self._dtype:
            with np.errstate(over="ignore"):
                cast = points.astype(self._dtype)
            if not np.array_equal(cast, points):
                return self._in_float64.search(points, k, job)
            points = cast
        padded = np.pad(points, [(0, 0), (0, 1)]) if self._has_zeros else points
        distances, indices = self._searcher(len(points)).search(padded, k, skip_self, job)
        if self.space.cosine:
            distances *= distances
            distances *= 0.5
            zeros, firsts = zero_rows(points), np.arange(k)
            distances[zeros], indices[zeros] = 1, firsts + (skip_self & (firsts >= zeros[:, None]))
        return distances, indices

    def _searcher(self, queries: int) -> Searcher:
        if self._tree:
            return self._tree
        self._scanned += max(queries, 16)  # a few queries cost as much as a vector of them
        pays = self._scanned >= SCREEN_PAYS_AFTER and self.size >= 2000 and self._points.size > 1e5
        screened = self.algorithm == "screened" or (pays and self.algorithm != "plain")
        return self._screened_scan if screened else self._plain_scan

    @cached_property
    def _plain_scan(self) -> Searcher:
        return kernels().scan(self._points, self.space.minkowski, False, self._job)

    @cached_property
    def _screened_scan(self) -> Searcher:
        return kernels().scan(self._points, self.space.minkowski, True, self._job)

    @cached_property
    def _in_float64(self) -> "Index":
        """For queries that float32 cannot hold."""
        return Index(self.points().astype(np.float64), self.space, self.algorithm, self._job)

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.points(), self.space, self.algorithm, self._job)


def _suits_a_tree(points: Reals, space: Space) -> bool:
    """A tree's work doubles with each column that counts, and a scan's grows with the rows."""
    rows, columns = points.shape
    if columns > 32 or rows < 256:
        return False
    if columns <= 3:
        return True
    # The spread within a cluster: the median gap between quantiles ignores the gaps between them.
    sample = np.sort(points[:: 1 + rows // 256].astype(np.float64), axis=0)
    spreads = np.median(np.diff(sample[:: len(sample) // 8], axis=0), axis=0)
    # A column of few distinct values has no such gap, and counts in full.
    spreads = np.where(spreads > 0, spreads, (sample[-1] - sample[0]) / 8)
    if (weights := space.minkowski.weights) is not None:
        spreads *= weights ** (1 / space.p)
    counting = int(np.count_nonzero(spreads > spreads.max() / 50))
    screened = space.p not in (1, np.inf)
    return bool(rows >= 2**counting * (300 if screened else 50))
