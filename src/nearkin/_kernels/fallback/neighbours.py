"""Neighbour search: a scan, a screen by matrix products, and a k-d tree."""

from contextlib import nullcontext

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ..blas import one_blas_thread
from ..protocol import Doubles, Job, Minkowski, Neighbours, Reals
from ..samples import middle
from .common import in_blocks, kernel, lean_kernel, read_only
from .distances import distance_of, terms_of

LEAF = 32
_QUERIES, _ROWS = 192, 1024  # whose products stay in the cache
Rank = NDArray[np.int64]


@lean_kernel
def _offer(distances: Doubles, indices: Rank, distance: float, row: int) -> None:
    """Insert a row into one query's sorted answer, if it belongs there."""
    place = len(distances)
    while place > 0 and (distance, row) < (distances[place - 1], indices[place - 1]):
        place -= 1
        if place + 1 < len(distances):
            distances[place + 1], indices[place + 1] = distances[place], indices[place]
    if place < len(distances):
        distances[place], indices[place] = distance, row


def _empty_answer(queries: int, k: int) -> Neighbours:
    return np.full((queries, k), np.inf), np.full((queries, k), np.iinfo(np.int64).max)


class Scan:
    """Screens Euclidean pairs by |q - x|^2 = |q|^2 + |x|^2 - 2 q.x, about the rows' median.

    Centring, scaling and the products err by less than (columns + 8) eps (|q|^2 + |x|^2) in all,
    so norms that are shrunk by twice that share give a lower bound.
    """

    def __init__(self, rows: Reals, metric: Minkowski, screened: bool, job: Job) -> None:
        self._rows = read_only(rows)
        self._terms = terms_of(metric, rows.shape[1])
        # Even a few queries repay the screen here, where the plain scan is not vectorised.
        self._fewest_to_screen = np.inf if metric.p != 2 else 1 if screened else 16
        self._centre = middle(rows).astype(rows.dtype)
        self._real = np.float32 if rows.shape[1] > 32 else rows.dtype.type  # of the products
        self._centred: tuple[Reals, Reals] | None = None

    def _for_products(self, points: Reals) -> tuple[Reals, Reals]:
        real = np.finfo(self._real)
        shrink = 1 - 2 * (points.shape[1] + 8) * real.eps
        with np.errstate(all="ignore"):  # what overflows becomes NaN, which rules nothing out
            centred = points - self._centre
            centred *= np.sqrt(self._terms[1]).astype(points.dtype)
            centred = centred.astype(self._real, copy=False)
            norms = shrink * np.einsum("ij,ij->i", centred, centred) - real.tiny
        return centred, np.where(norms < real.max / 8, norms, np.nan)

    def search(self, queries: Reals, k: int, skip_self: bool, job: Job) -> Neighbours:
        queries, answer = read_only(queries), _empty_answer(len(queries), k)
        scan = (self._rows, queries, *self._terms, skip_self, *answer)
        if len(queries) < self._fewest_to_screen:
            in_blocks(len(queries), job, lambda begin, end: _scan(*scan, begin, end))
            return answer
        rows, row_norms = self._centred = self._centred or self._for_products(self._rows)

        def screen(begin: int, end: int) -> None:
            room = np.empty(min(end - begin, _QUERIES) * min(len(rows), _ROWS), rows.dtype)
            for top in range(begin, end, _QUERIES):
                centred, norms = self._for_products(queries[top : min(top + _QUERIES, end)])
                for first in range(0, len(rows), _ROWS):
                    some = slice(first, first + _ROWS)
                    products = room[: len(centred) * len(rows[some])].reshape(len(centred), -1)
                    with np.errstate(all="ignore"):
                        np.matmul(centred, rows[some].T, out=products)
                    _screen(*scan, top, first, products, norms, row_norms[some])

        with one_blas_thread() if len(queries) > _QUERIES else nullcontext():
            in_blocks(len(queries), job, screen, _QUERIES)
        return answer


@lean_kernel
def _scan(
    rows: Reals,
    queries: Reals,
    p: float,
    weights: Doubles,
    skip_self: bool,
    distances: Doubles,
    indices: Rank,
    begin: int,
    end: int,
) -> None:
    for first in range(0, len(rows), 256):  # a block of rows stays in the cache
        for query in range(begin, end):
            for row in range(first, min(first + 256, len(rows))):
                distance = distance_of(queries[query], rows[row], p, weights)
                if distance <= distances[query, -1] and not (skip_self and row == query):
                    _offer(distances[query], indices[query], distance, row)


@lean_kernel
def _screen(
    rows: Reals,
    queries: Reals,
    p: float,
    weights: Doubles,
    skip_self: bool,
    distances: Doubles,
    indices: Rank,
    first_query: int,
    first_row: int,
    products: Reals,
    query_norms: Reals,
    row_norms: Reals,
) -> None:
    real = products.dtype.type
    for i in range(len(products)):
        query = first_query + i
        limit = real(distances[query, -1] ** 2 * 1.000001 - query_norms[i])
        for start in range(0, len(row_norms), 64):
            norms, dots = row_norms[start : start + 64], products[i, start : start + 64]
            candidates = 0
            for j in range(len(dots)):  # this loop is vectorised, and mostly the last word
                candidates |= (not norms[j] - real(2) * dots[j] > limit) << j
            while candidates:
                j = trailing_zeros(candidates)
                candidates &= candidates - 1
                row = first_row + start + j
                if not (norms[j] - real(2) * dots[j] > limit or (skip_self and row == query)):
                    distance = distance_of(queries[query], rows[row], p, weights)
                    _offer(distances[query], indices[query], distance, row)
                    limit = real(distances[query, -1] ** 2 * 1.000001 - query_norms[i])


class Tree:
    """Node i halves its rows between the nodes 2i and 2i + 1, and knows the box around them."""

    def __init__(self, rows: Reals, metric: Minkowski, job: Job) -> None:
        self._terms = terms_of(metric, rows.shape[1])
        self._order, self._boxes = _grow(read_only(rows), self._terms[1] ** (1 / metric.p))
        self._sorted = read_only(rows[self._order])

    def rows(self) -> Reals:
        rows = np.empty_like(self._sorted)
        rows[self._order] = self._sorted
        return rows

    def search(self, queries: Reals, k: int, skip_self: bool, job: Job) -> Neighbours:
        answer = _empty_answer(len(queries), k)
        walk = (
            self._sorted,
            self._order,
            self._boxes,
            read_only(queries),
            *self._terms,
            skip_self,
            *answer,
        )
        in_blocks(len(queries), job, lambda begin, end: _walk(*walk, begin, end))
        return answer


@kernel
def _grow(rows: Reals, scales: Doubles) -> tuple[Rank, Reals]:
    order = np.arange(len(rows))
    boxes = np.empty((4 * (len(rows) // LEAF + 1), 2, rows.shape[1]), rows.dtype)
    parts = [(1, 0, len(rows))]
    while parts:
        node, begin, end = parts.pop()
        boxes[node] = rows[order[begin]]
        for row in order[begin:end]:
            for column in range(rows.shape[1]):
                boxes[node, 0, column] = min(boxes[node, 0, column], rows[row, column])
                boxes[node, 1, column] = max(boxes[node, 1, column], rows[row, column])
        if end - begin > LEAF:
            widest, half = (
                np.argmax((boxes[node, 1] - boxes[node, 0]) * scales),
                (begin + end) // 2,
            )
            _split(order[begin:end], rows[:, widest][order[begin:end]], half - begin)
            parts += [(2 * node, begin, half), (2 * node + 1, half, end)]
    return order, boxes


@kernel
def _split(order: Rank, values: Reals, middle: int) -> None:
    """Reorder so that the values before `middle` are the lowest. Hoare's selection."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[np.random.randint(low, high + 1)], low, high  # noqa: NPY002
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        low, high = left if right < middle else low, right if middle < left else high


@kernel
def _walk(
    rows: Reals,
    order: Rank,
    boxes: Reals,
    queries: Reals,
    p: float,
    weights: Doubles,
    skip_self: bool,
    distances: Doubles,
    indices: Rank,
    first: int,
    last: int,
) -> None:
    corner = np.empty(rows.shape[1], rows.dtype)
    for query in range(first, last):
        point = queries[query]
        parts = [(0.0, 1, 0, len(rows))]
        while parts:
            bound, node, begin, end = parts.pop()
            if bound > distances[query, -1] * (1 + 1e-9):
                continue
            if end - begin <= LEAF:
                for place in range(begin, end):
                    distance = distance_of(point, rows[place], p, weights)
                    if distance <= distances[query, -1] and not (
                        skip_self and order[place] == query
                    ):
                        _offer(distances[query], indices[query], distance, order[place])
                continue
            middle = (begin + end) // 2
            for child, start, stop in ((2 * node, begin, middle), (2 * node + 1, middle, end)):
                for column in range(len(corner)):
                    corner[column] = min(
                        max(point[column], boxes[child, 0, column]), boxes[child, 1, column]
                    )
                parts.append((distance_of(point, corner, p, weights), child, start, stop))
            if parts[-1][0] > parts[-2][0]:  # the nearer child first
                parts[-1], parts[-2] = parts[-2], parts[-1]
