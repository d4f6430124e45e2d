"""Sparse similarity, one row at a time through the transposed matrix."""

import numpy as np
from numpy.typing import NDArray

from ..protocol import Indices, Job, Reals, Rows, SimilarityRule
from .common import frozen, in_blocks, kernel, places_of_best
from .sparse import transpose


def top_similarities(rows: Rows, rule: SimilarityRule, job: Job) -> Rows:
    selves, squares = np.arange(rows.height, dtype=np.int32), _sums_of_squares(frozen(rows))
    return top_similarities_to(rows, selves, transpose(rows, job), squares, rule, job)


def top_similarities_to(
    queries: Rows, selves: Indices, columns: Rows, squares: Reals, rule: SimilarityRule, job: Job
) -> Rows:
    queries, columns = frozen(queries), frozen(columns)
    own = _sums_of_squares(queries)
    blocks = in_blocks(
        queries.height,
        job,
        lambda begin, end: _search_block(queries, own, columns, squares, rule, selves, begin, end),
    )
    lengths, indices, values = (np.concatenate(part) for part in zip(*blocks, strict=True))
    return Rows(np.concatenate([[0], np.cumsum(lengths)]), indices, values, columns.columns)


@kernel
def _sums_of_squares(rows: Rows) -> Reals:
    squares = np.empty(len(rows.starts) - 1, rows.values.dtype)
    for row in range(len(squares)):
        total = 0.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            total += np.float64(rows.values[entry]) ** 2
        squares[row] = total
    return squares


@kernel
def _search_block(
    queries: Rows,
    query_squares: Reals,
    columns: Rows,
    squares: Reals,
    rule: SimilarityRule,
    selves: Indices,
    begin: int,
    end: int,
) -> tuple[NDArray[np.int64], Indices, Reals]:
    real = squares.dtype.type
    # For each other row: the shared columns, their products, and the squares of either side.
    sums = np.zeros((columns.columns, 4), squares.dtype)
    touched = np.empty(columns.columns + 1, np.int32)
    scores = np.empty(columns.columns, squares.dtype)
    lengths = np.zeros(end - begin, np.int64)
    met_columns = queries.indices[queries.starts[begin] : queries.starts[end]]
    pairs = (columns.starts[met_columns + 1] - columns.starts[met_columns]).sum()
    best_indices = np.empty(min((end - begin) * rule.k, pairs), np.int32)
    best_scores = np.empty(len(best_indices), squares.dtype)
    written = 0
    for query in range(begin, end):
        met = 0
        for entry in range(queries.starts[query], queries.starts[query + 1]):
            column, x = queries.indices[entry], queries.values[entry]
            first, stop = columns.starts[column], columns.starts[column + 1]
            # Unsigned subscripts spare Numba its test for negative ones.
            for place in range(np.uint64(first), np.uint64(stop)):
                row, y = np.uint32(columns.indices[place]), columns.values[place]
                touched[np.uint32(met)] = row
                met += sums[row, 0] == 0
                sums[row, 0] += real(1)
                sums[row, 1] += x * y
                if rule.co_rated:
                    sums[row, 2] += x * x
                    sums[row, 3] += y * y

        kept = 0
        for place in range(met):
            row = touched[place]
            shared, product, own, other = sums[row, 0], sums[row, 1], sums[row, 2], sums[row, 3]
            sums[row, 0] = sums[row, 1] = sums[row, 2] = sums[row, 3] = 0
            if not rule.co_rated:
                own, other = query_squares[query], squares[row]
            if shared < rule.min_overlap or own * other == 0 or row == selves[query]:
                continue
            if rule.jaccard:
                score = shared / (own + other - shared)
            else:
                score = np.sign(product) * np.sqrt(min(real(1), product * product / (own * other)))
            scores[kept] = score * (shared / (shared + real(rule.shrinkage)))
            touched[kept] = row
            kept += 1

        for best in places_of_best(scores[:kept], touched[:kept], rule.k):
            best_indices[written], best_scores[written] = touched[best], scores[best]
            written += 1
        lengths[query - begin] = min(kept, rule.k)
    return lengths, best_indices[:written].copy(), best_scores[:written].copy()
