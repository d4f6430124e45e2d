"""Growing a tree breadth first, sorting at each node, and sending rows down trees."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..protocol import Doubles, Indices, Job, Reals
from ..tree_protocol import ENTROPY, GAIN_RATIO, GINI, LOGWORTH, GrowthRule, Nodes
from .common import in_blocks, kernel, read_only
from .splits import Counts, assign_branches, gain_of, information, logworth, purity

# The fields of a node while it grows. Its value follows them.
COLUMN, THRESHOLD, BRANCHES, MISSING_BRANCH, MISSING_ROWS, ROUTES, ROWS, WEIGHT, IMPURITY = range(9)
CHI_SQUARE, WORTH, DEPTH, LOG_PATHS, VALUE = range(9, 14)


class Grower:
    def __init__(self, rows: Reals, nominal: NDArray[np.bool_], job: Job) -> None:
        self._columns, self._nominal = np.ascontiguousarray(rows.T, np.float64), nominal.copy()

    def grow(
        self, targets: Doubles, weights: Doubles, rule: GrowthRule, seed: int, job: Job
    ) -> Nodes:
        members, levels, routes = np.flatnonzero(weights), [], []
        seeds, nodes = np.array([seed], np.uint64), np.zeros((1, VALUE + max(rule.classes, 1)))
        nodes[0, ROWS] = len(members)
        data = (
            read_only(self._columns),
            self._nominal,
            read_only(targets),
            read_only(weights),
            float(weights.sum()),
        )
        while len(nodes):  # a level at a time, so that Ctrl-C is heard
            levels.append(nodes)
            nodes, seeds, members, level_routes = _grow_level(*data, rule, nodes, seeds, members)
            routes.append(level_routes)
            if job.report:
                job.report(1 - len(members) / len(weights))
        table, (categories, branches) = np.concatenate(levels), np.concatenate(routes).T

        def field(place: int, dtype: Any = np.float64) -> NDArray[Any]:
            return table[:, place].astype(dtype)

        return Nodes(
            field(COLUMN, np.int32),
            field(THRESHOLD),
            field(BRANCHES, np.int32),
            field(MISSING_BRANCH, np.int32),
            field(MISSING_ROWS, np.int64),
            field(ROUTES, np.int32),
            categories.astype(np.int32),
            branches.astype(np.int32),
            field(ROWS, np.int64),
            field(WEIGHT),
            field(IMPURITY),
            table[:, VALUE:].copy(),
            field(CHI_SQUARE),
            field(WORTH),
        )


@kernel
def _draw(seeds: NDArray[np.uint64], node: int) -> np.uint64:
    """SplitMix64."""
    seeds[node] += np.uint64(0x9E3779B97F4A7C15)
    bits: np.uint64 = seeds[node]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@kernel
def _describe(
    rule: GrowthRule, node: Doubles, y: Doubles, w: Doubles
) -> tuple[Doubles, Counts, Doubles]:
    """Fill in a leaf. Returns its tally, and where and what each row adds to a tally."""
    total = np.zeros(1 + max(rule.classes, 1))
    total[0] = w.sum()
    node[COLUMN], node[THRESHOLD], node[WEIGHT] = -1, np.nan, total[0]
    if rule.classes == 0:
        shift = (w * (y - y[0])).sum() / total[0]
        deviations = y - y[0] - shift
        node[VALUE], node[IMPURITY] = y[0] + shift, (w * deviations**2).sum() / total[0]
        return total, np.ones(len(y), np.int64), w * deviations
    places = 1 + y.astype(np.int64)
    for row in range(len(y)):
        total[places[row]] += w[row]
    node[VALUE:] = total[1:] / total[0]
    if np.count_nonzero(total[1:]) > 1:
        by_entropy = rule.criterion in (ENTROPY, GAIN_RATIO)
        node[IMPURITY] = (not by_entropy and rule.classes > 2) - purity(
            ENTROPY if by_entropy else GINI, total, total
        ) / total[0]
    return total, places, w


@kernel
def _distinct(
    x: Doubles, w: Doubles, places: Counts, amounts: Doubles, width: int
) -> tuple[Doubles, Counts, Counts, Doubles]:
    """The rising distinct values, NaN last; each row's place among them; their rows and tallies."""
    values, run_of, count = np.empty(len(x)), np.empty(len(x), np.int64), 0
    for row in np.argsort(x, kind="mergesort"):
        if count == 0 or not (x[row] == values[count - 1] or np.isnan(values[count - 1])):
            values[count] = x[row]
            count += 1
        run_of[row] = count - 1
    tallies = np.zeros((count, width))
    for row in range(len(x)):
        tallies[run_of[row], 0] += w[row]
        tallies[run_of[row], places[row]] += amounts[row]
    return values[:count], run_of, np.bincount(run_of), tallies


@kernel
def _grow_level(
    columns: Doubles,
    nominal: NDArray[np.bool_],
    targets: Doubles,
    weights: Doubles,
    all_weight: float,
    rule: GrowthRule,
    nodes: Doubles,
    seeds: NDArray[np.uint64],
    members: Counts,
) -> tuple[Doubles, NDArray[np.uint64], Counts, Counts]:
    """Split each node that can be. `members` lists the nodes' rows, one node after another."""
    children = [(0, 0.0, 0.0, np.uint64(0)) for _ in range(0)]  # rows, depth, log of paths, seed
    routes = [(0, 0) for _ in range(0)]
    next_members, begin, written = np.empty_like(members), 0, 0
    for index, node in enumerate(nodes):
        rows = members[begin : begin + int(node[ROWS])]
        begin += len(rows)
        w = weights[rows]
        total, places, amounts = _describe(rule, node, targets[rows], w)
        if (
            node[IMPURITY] == 0
            or node[DEPTH] >= rule.max_depth
            or len(rows) < max(rule.min_samples_split, 2 * rule.min_samples_leaf)
        ):
            continue

        scale = 1.0 if rule.classes else node[IMPURITY]
        if rule.criterion == GINI:
            # Its gains shrink with the impurity. Beyond two classes, their rounding does not.
            scale = node[IMPURITY] + 1e-3 * (rule.classes > 2)
        margin = 1e-12 * total[0] * scale
        order, varied, best_worth = np.arange(len(columns)), 0, -np.inf
        best = (-1, w, places, places, np.zeros((0, 0)), 0.0, 0.0)
        for turn in range(len(columns)):
            if varied == rule.max_features:
                break
            if rule.max_features < len(columns):
                other = turn + (
                    np.int64(_draw(seeds, index) >> np.uint64(32)) * (len(columns) - turn) >> 32
                )
                order[turn], order[other] = order[other], order[turn]
            column = order[turn]
            values, run_of, counts, tallies = _distinct(
                columns[column][rows], w, places, amounts, len(total)
            )
            if len(values) < 2:
                continue
            varied += 1
            branch_of, log_choices = assign_branches(
                rule, tallies, counts, nominal[column], np.isnan(values[-1]), total, margin
            )
            if branch_of[0] < 0:
                continue
            branches = np.zeros((branch_of.max() + 1, len(total)))
            for run in range(len(values)):
                for k in range(len(total)):
                    branches[branch_of[run], k] += tallies[run, k]
            worth, chi_square, significance = _worth(
                rule, branches, total, log_choices, node[LOG_PATHS]
            )
            by_gain = rule.criterion not in (GAIN_RATIO, LOGWORTH)
            if worth > best_worth + (margin if by_gain else 1e-12 * (1 + abs(worth))):
                best_worth, best = (
                    worth,
                    (
                        column,
                        values,
                        branch_of,
                        branch_of[run_of],
                        branches,
                        chi_square,
                        significance,
                    ),
                )

        column, values, branch_of, row_branches, branches, chi_square, significance = best
        if column < 0 or (rule.with_logworth and significance < rule.min_logworth):
            continue
        if (
            gain_of(GINI if rule.criterion == LOGWORTH else rule.criterion, branches, total)
            + margin
            < rule.min_gain * all_weight
        ):
            continue
        node[COLUMN], node[BRANCHES], node[CHI_SQUARE], node[WORTH] = (
            column,
            len(branches),
            chi_square,
            significance,
        )
        node[MISSING_ROWS] = np.isnan(columns[column][rows]).sum()
        node[MISSING_BRANCH] = branch_of[-1] if node[MISSING_ROWS] else np.argmax(branches[:, 0])
        present = len(values) - (node[MISSING_ROWS] > 0)
        if nominal[column]:
            node[ROUTES] = present
            routes += [(int(values[run]), branch_of[run]) for run in range(present)]
        else:
            node[THRESHOLD] = _threshold(values[:present], np.int64(np.argmax(branch_of)))
        next_members[written : written + len(rows)] = rows[
            np.argsort(row_branches, kind="mergesort")
        ]
        written += len(rows)
        log_paths = node[LOG_PATHS] + math.log10(len(branches))
        for size in np.bincount(row_branches):
            children.append((size, node[DEPTH] + 1, log_paths, _draw(seeds, index)))  # noqa: PERF401

    next_nodes, next_seeds = (
        np.zeros((len(children), nodes.shape[1])),
        np.empty(len(children), np.uint64),
    )
    for i, child in enumerate(children):
        next_nodes[i, ROWS], next_nodes[i, DEPTH], next_nodes[i, LOG_PATHS], next_seeds[i] = child
    route_table = np.empty((len(routes), 2), np.int64)
    for i, route in enumerate(routes):
        route_table[i, 0], route_table[i, 1] = route
    return next_nodes, next_seeds, next_members[:written], route_table


@kernel
def _worth(
    rule: GrowthRule, branches: Doubles, total: Doubles, log_choices: float, log_paths: float
) -> tuple[float, float, float]:
    """What columns compete by, then chi-square and the logworth."""
    worth, chi_square, significance = gain_of(rule.criterion, branches, total), 0.0, 0.0
    if rule.criterion == GAIN_RATIO:
        spread = information(total[0]) - sum([information(weight) for weight in branches[:, 0]])
        worth = worth / spread if spread > 0 else 0.0
    if rule.with_logworth:
        chi_square = gain_of(LOGWORTH, branches, total)
        significance = logworth(
            chi_square, (len(branches) - 1) * (int(np.count_nonzero(total[1:])) - 1)
        )
        significance -= rule.bonferroni * log_choices + rule.depth_adjustment * log_paths
    return significance if rule.criterion == LOGWORTH else worth, chi_square, significance


@kernel
def _threshold(values: Doubles, cut: np.int64) -> float:
    if cut == len(values):
        return np.inf
    middle = values[cut - 1] / 2 + values[cut] / 2
    return float(middle if values[cut - 1] <= middle < values[cut] else values[cut - 1])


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
        return np.stack([self._leaves_of(tree, rows, job) for tree in self._trees], axis=1)

    def sums(self, rows: Reals, job: Job) -> Doubles:
        sums = np.zeros((len(rows), self._values[0].shape[1]))
        for tree, values in zip(self._trees, self._values, strict=True):
            sums += values.take(self._leaves_of(tree, rows, job), axis=0)
        return sums

    def _leaves_of(self, tree: Any, rows: Reals, job: Job) -> Indices:
        if len(rows) < 4096:
            return _descend(read_only(rows), *tree)
        return np.concatenate(
            in_blocks(len(rows), job, lambda a, b: _descend(read_only(rows[a:b]), *tree))
        )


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
    leaves = np.zeros(len(rows), np.int32)
    for row in range(len(rows)):
        node = 0
        while column[node] >= 0:
            value, branch = rows[row, column[node]], missing_branch[node]
            if np.isnan(threshold[node]):
                begin, end = first_route[node], first_route[node + 1]
                place = begin + np.searchsorted(categories[begin:end], value)
                if place < end and categories[place] == value:
                    branch = branches[place]
            elif not np.isnan(value):
                branch = value > threshold[node]
            node = first_child[node] + branch
        leaves[row] = node
    return leaves
