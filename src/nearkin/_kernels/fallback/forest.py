"""Sending rows down trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..protocol import Doubles, Indices, Job, Reals
from ..tree_protocol import Nodes
from .common import in_blocks, kernel, read_only
from .splits import Counts

_ROWS_AT_ONCE = 64


def _routing(tree: Nodes) -> list[NDArray[Any]]:
    first_route = np.append(0, np.cumsum(tree.route_counts))
    splits: list[NDArray[Any]] = [
        tree.column,
        tree.threshold,
        tree.first_child,
        tree.missing_branch,
    ]
    return [*splits, first_route, tree.route_categories, tree.route_branches]


class Forest:
    def __init__(self, trees: list[Nodes]) -> None:
        self._values = [tree.value for tree in trees]
        self._trees = [[read_only(array) for array in _routing(tree)] for tree in trees]

    def leaves(self, rows: Reals, job: Job) -> Indices:
        def of_block(begin: int, end: int) -> Indices:
            return np.stack([_descend(rows[begin:end], *tree) for tree in self._trees], axis=1)

        rows = read_only(rows)
        return np.concatenate(in_blocks(len(rows), job, of_block, 4 * _ROWS_AT_ONCE))

    def sums(self, rows: Reals, job: Job) -> Doubles:
        def add_block(begin: int, end: int) -> None:
            for tree, values in zip(self._trees, self._values, strict=True):
                sums[begin:end] += values.take(_descend(rows[begin:end], *tree), axis=0)

        rows, sums = read_only(rows), np.zeros((len(rows), self._values[0].shape[1]))
        in_blocks(len(rows), job, add_block, 4 * _ROWS_AT_ONCE)
        return sums


@kernel
def _descend(
    rows: Reals,
    column: Indices,
    threshold: Doubles,
    first_child: Counts,
    missing_branch: Indices,
    first_route: Counts,
    categories: Indices,
    branches: Indices,
) -> Indices:
    """Some rows step down together, so that no row's loads and guesses hold up the next's."""
    leaves, moving = np.zeros(len(rows), np.int32), np.empty(_ROWS_AT_ONCE, np.uint64)
    for first in range(0, len(rows) if column[0] >= 0 else 0, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, len(rows) - first)
        for place in range(count):
            moving[place] = first + place
        while count:
            still = np.uint64(0)
            for place in range(count):
                row = moving[place]
                node = np.uint32(leaves[row])
                value = rows[row, np.uint32(column[node])]
                branch = np.int64(value > threshold[node])
                if np.isnan(value - threshold[node]):  # a missing value, or a nominal split
                    branch, low, high = (
                        missing_branch[node],
                        first_route[node],
                        first_route[node + 1],
                    )
                    while low < high and categories[(low + high) // 2] != value:
                        middle = (low + high) // 2
                        low, high = (
                            (middle + 1, high) if categories[middle] < value else (low, middle)
                        )
                    if low < high:
                        branch = branches[(low + high) // 2]
                leaves[row] = child = np.uint32(first_child[node] + branch)
                moving[still] = row
                still += np.uint64(column[child] >= 0)
            count = int(np.int64(still))
    return leaves
