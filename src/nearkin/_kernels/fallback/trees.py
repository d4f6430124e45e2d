"""Growing a tree breadth first. Each column is sorted once, and stays so within each node."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..protocol import Doubles, Job, Reals
from ..tree_protocol import ENTROPY, GAIN_RATIO, GINI, LOGWORTH, GrowthRule, Nodes
from .common import kernel, lean_kernel, read_only
from .splits import (
    Counts,
    assign_categories,
    assign_numbers,
    gain_of,
    information,
    logworth,
    purity,
)

# The fields of a node while it grows. Its value follows them.
COLUMN, THRESHOLD, BRANCHES, MISSING_BRANCH, MISSING_ROWS, ROUTES, ROWS, WEIGHT, IMPURITY = range(9)
CHI_SQUARE, WORTH, DEPTH, LOG_PATHS, VALUE = range(9, 14)
Order = NDArray[np.uint32]


class Data(NamedTuple):
    columns: Doubles
    nominal: NDArray[np.bool_]
    targets: Doubles
    weights: Doubles
    places: NDArray[np.uint32]  # where each row adds to a tally, besides its weight
    amounts: Doubles  # and what


class Room(NamedTuple):
    """Scratch space. The first five describe the column that was tried last."""

    values: Doubles  # distinct and rising, NaN last
    counts: Counts
    tallies: Doubles
    branch_of: Counts
    branches: Doubles  # their tallies
    from_minus_one: Counts
    homes: Order  # each row's node on the next level, counted from 1; or 0


class Grower:
    def __init__(self, rows: Reals, nominal: NDArray[np.bool_], job: Job) -> None:
        self._columns, self._nominal = np.ascontiguousarray(rows.T, np.float64), nominal.copy()
        self._orders = np.argsort(self._columns, axis=1).astype(np.uint32)

    def grow(
        self, targets: Doubles, weights: Doubles, rule: GrowthRule, seed: int, job: Job
    ) -> Nodes:
        levels, routes, width = [], [], 1 + max(rule.classes, 1)
        seeds, nodes = np.array([seed], np.uint64), np.zeros((1, VALUE + width - 1))
        nodes[0, ROWS] = size = np.count_nonzero(weights)
        orders = self._orders.copy()
        _hand_down(orders, len(weights), (weights > 0).astype(np.uint32), np.array([size]))
        places = 1 + targets.astype(np.uint32) if rule.classes else np.ones(len(targets), np.uint32)
        data = Data(
            read_only(self._columns),
            self._nominal,
            read_only(targets),
            read_only(weights),
            places,
            weights.copy(),
        )
        room = Room(
            np.empty(size),
            np.empty(size, np.int64),
            np.empty((size, width)),
            np.empty(size, np.int64),
            np.empty((size + 1, width)),
            np.arange(-1, size),
            np.empty(len(targets), np.uint32),
        )
        while len(nodes):  # a level at a time, so that Ctrl-C is heard
            levels.append(nodes)
            nodes, seeds, level_routes = _grow_level(data, room, rule, nodes, seeds, orders)
            routes.append(level_routes)
            if job.report:
                job.report(1 - nodes[:, ROWS].sum() / size)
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


@lean_kernel
def _draw(seed: NDArray[np.uint64]) -> np.uint64:
    """SplitMix64."""
    seed[0] += np.uint64(0x9E3779B97F4A7C15)
    bits: np.uint64 = seed[0]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@lean_kernel
def _describe(data: Data, rule: GrowthRule, node: Doubles, rows: Order, total: Doubles) -> None:
    """Fill in a leaf and its tally, and for numeric targets the rows' amounts."""
    total[:], origin = 0, data.targets[rows[0]]
    for row in rows:
        total[0] += data.weights[row]
        total[data.places[row]] += data.weights[row] * (
            1 if rule.classes else data.targets[row] - origin
        )
    node[COLUMN], node[THRESHOLD], node[WEIGHT] = -1, np.nan, total[0]
    if rule.classes == 0:
        shift, total[1] = total[1] / total[0], 0
        node[VALUE] = origin + shift
        for row in rows:
            deviation = data.targets[row] - origin - shift
            data.amounts[row] = data.weights[row] * deviation
            node[IMPURITY] += data.amounts[row] * deviation
        node[IMPURITY] /= total[0]
        return
    for k in range(rule.classes):
        node[VALUE + k] = total[1 + k] / total[0]
    if _classes_in(total) > 1:
        by_entropy = rule.criterion in (ENTROPY, GAIN_RATIO)
        own = purity(ENTROPY if by_entropy else GINI, total, total) / total[0]
        node[IMPURITY] = (not by_entropy and rule.classes > 2) - own


@lean_kernel
def _classes_in(tally: Doubles) -> int:
    count = 0
    for weight in tally[1:]:
        count += weight != 0
    return count


@lean_kernel
def _tally(data: Data, room: Room, column: int, rows: Order) -> int:
    """Of the column's distinct values in these rows, which are in its order. Returns how many."""
    x, run, last = data.columns[column], -1, 0.0
    for row in rows:
        if run < 0 or not (x[row] == last or np.isnan(last)):
            run, last = run + 1, x[row]
            room.values[run], room.counts[run] = last, 0
            for k in range(room.tallies.shape[1]):
                room.tallies[run, k] = 0
        room.counts[run] += 1
        room.tallies[run, 0] += data.weights[row]
        room.tallies[run, data.places[row]] += data.amounts[row]
    return run + 1


@lean_kernel
def _add_up_branches(room: Room, runs: int) -> int:
    count = 0
    for run in range(runs):
        count = max(count, room.branch_of[run] + 1)
    room.branches[:count] = 0
    for run in range(runs):
        for k in range(room.tallies.shape[1]):
            room.branches[room.branch_of[run], k] += room.tallies[run, k]
    return count


@lean_kernel
def _try_column(
    data: Data,
    room: Room,
    rule: GrowthRule,
    column: int,
    rows: Order,
    total: Doubles,
    margin: float,
    to_beat: float,
) -> tuple[int, int, float]:
    """The distinct values, the branches (0 for no split), and log10 of the splits chosen from."""
    runs = _tally(data, room, column, rows)
    if runs < 2:
        return runs, 0, 0.0
    tallies, counts, branch_of = room.tallies[:runs], room.counts[:runs], room.branch_of[:runs]
    missing = np.isnan(room.values[runs - 1])
    if data.nominal[column]:
        choices = assign_categories(rule, tallies, counts, missing, total, margin, branch_of)
    else:
        choices = assign_numbers(
            rule,
            tallies,
            counts,
            missing,
            total,
            margin,
            to_beat,
            branch_of,
            room.from_minus_one,
            room.branches,
        )
    return runs, _add_up_branches(room, runs) if choices >= 0 else 0, choices


@lean_kernel
def _best_column(
    data: Data,
    room: Room,
    rule: GrowthRule,
    node: Doubles,
    orders: Order,
    total: Doubles,
    margin: float,
    seed: NDArray[np.uint64],
    turns: Counts,
) -> int:
    """Or -1. Writes its chi-square and logworth to the node."""
    best, best_worth, varied, count = -1, -np.inf, 0, len(turns)
    by_gain = rule.criterion not in (GAIN_RATIO, LOGWORTH)
    base = purity(rule.criterion, total, total)
    for turn in range(count):
        turns[turn] = turn
    for turn in range(count):
        if varied == rule.max_features:
            break
        if rule.max_features < count:
            other = turn + (np.int64(_draw(seed) >> np.uint64(32)) * (count - turn) >> 32)
            turns[turn], turns[other] = turns[other], turns[turn]
        column, to_beat = turns[turn], base + best_worth if by_gain else -np.inf
        runs, branches, choices = _try_column(
            data, room, rule, column, orders[column], total, margin, to_beat
        )
        varied += runs > 1
        if not branches:
            continue
        worth, chi_square, significance = _worth(
            rule, room.branches[:branches], total, choices, node[LOG_PATHS]
        )
        if worth > best_worth + (margin if by_gain else 1e-12 * (1 + abs(worth))):
            best, best_worth, node[CHI_SQUARE], node[WORTH] = (
                column,
                worth,
                chi_square,
                significance,
            )
    return best


@kernel
def _grow_level(
    data: Data,
    room: Room,
    rule: GrowthRule,
    nodes: Doubles,
    seeds: NDArray[np.uint64],
    orders: Order,
) -> tuple[Doubles, NDArray[np.uint64], Counts]:
    """Split each node that can be. A row of `orders` lists the nodes' rows, node after node."""
    children = [(0, 0.0, 0.0, np.uint64(0)) for _ in range(0)]  # rows, depth, log of paths, seed
    routes = [(0, 0) for _ in range(0)]
    total, turns, end = np.empty(room.tallies.shape[1]), np.empty(len(orders), np.int64), 0
    least_gain = rule.min_gain * data.weights.sum() if rule.min_gain else 0.0
    for index, node in enumerate(nodes):
        own, seed = orders[:, end : end + int(node[ROWS])], seeds[index:]
        end += own.shape[1]
        _describe(data, rule, node, own[0], total)
        for row in own[0]:
            room.homes[row] = 0
        if (
            node[IMPURITY] == 0
            or node[DEPTH] >= rule.max_depth
            or node[ROWS] < max(rule.min_samples_split, 2 * rule.min_samples_leaf)
        ):
            continue

        scale = 1.0 if rule.classes else node[IMPURITY]
        if rule.criterion == GINI:
            # Its gains shrink with the impurity. Beyond two classes, their rounding does not.
            scale = node[IMPURITY] + 1e-3 * (rule.classes > 2)
        margin = 1e-12 * total[0] * scale
        column = _best_column(data, room, rule, node, own, total, margin, seed, turns)
        if column < 0:
            continue
        runs, count, _ = _try_column(data, room, rule, column, own[column], total, margin, -np.inf)
        branches, branch_of = room.branches[:count], room.branch_of[:runs]
        gain = gain_of(GINI if rule.criterion == LOGWORTH else rule.criterion, branches, total)
        if gain + margin < least_gain or (rule.with_logworth and node[WORTH] < rule.min_logworth):
            nodes[index, CHI_SQUARE] = nodes[index, WORTH] = 0  # Numba would drop a store to `node`
            continue

        present = runs - np.isnan(room.values[runs - 1])
        node[COLUMN], node[BRANCHES] = column, count
        node[MISSING_ROWS] = room.counts[present:runs].sum()
        node[MISSING_BRANCH] = branch_of[-1] if present < runs else np.argmax(branches[:, 0])
        if data.nominal[column]:
            node[ROUTES] = present
            routes += [(int(room.values[run]), branch_of[run]) for run in range(present)]
        else:
            node[THRESHOLD] = _threshold(room.values[:present], np.int64(np.argmax(branch_of)))
        sizes, place = np.zeros(count, np.int64), 0
        for run in range(runs):
            sizes[branch_of[run]] += room.counts[run]
            for _ in range(room.counts[run]):
                room.homes[own[column, place]] = 1 + len(children) + branch_of[run]
                place += 1
        log_paths = node[LOG_PATHS] + math.log10(count)
        children += [(int(size), node[DEPTH] + 1, log_paths, _draw(seed)) for size in sizes]

    next_nodes = np.zeros((len(children), nodes.shape[1]))
    next_seeds, route_table = (
        np.empty(len(children), np.uint64),
        np.empty((len(routes), 2), np.int64),
    )
    for i, child in enumerate(children):
        next_nodes[i, ROWS], next_nodes[i, DEPTH], next_nodes[i, LOG_PATHS], next_seeds[i] = child
    for i, route in enumerate(routes):
        route_table[i, 0], route_table[i, 1] = route
    if rule.multiway:
        _hand_down(orders, end, room.homes, next_nodes[:, ROWS].astype(np.int64))
    else:
        _hand_down_in_two(orders, nodes, room.homes)
    return next_nodes, next_seeds, route_table


@kernel
def _hand_down(orders: Order, count: int, homes: Order, sizes: Counts) -> None:
    """Sorts the first rows of each order by their homes, stably. Those without one come last."""
    starts = np.zeros(len(sizes) + 1, np.uint32)
    starts[1:] = np.cumsum(sizes) - sizes
    starts[0] = sizes.sum()
    cursors, given = starts.copy(), np.empty(count, np.uint32)
    for order in orders:
        for home in range(len(starts)):
            cursors[home] = starts[home]
        for place in range(count):
            given[place] = order[place]
        for row in given:
            home = homes[row]
            cursor = cursors[home]
            order[cursor], cursors[home] = row, cursor + np.uint32(1)


@kernel
def _hand_down_in_two(orders: Order, nodes: Doubles, homes: Order) -> None:
    """The same for two-way splits, whose cursors stay in registers. Even homes are high sides."""
    highs, one = np.empty(orders.shape[1], np.uint32), np.uint64(1)
    for order in orders:
        low, end = np.uint64(0), 0
        for node in range(len(nodes)):
            begin, end, high = end, end + int(nodes[node, ROWS]), np.uint64(0)
            if nodes[node, COLUMN] < 0:
                continue
            for row in order[begin:end]:
                is_low = homes[row] & one
                order[low] = highs[high] = row
                low, high = low + is_low, high + one - is_low
            for row in highs[:high]:
                order[low], low = row, low + one


@lean_kernel
def _worth(
    rule: GrowthRule, branches: Doubles, total: Doubles, log_choices: float, log_paths: float
) -> tuple[float, float, float]:
    """What columns compete by, then chi-square and the logworth."""
    worth, chi_square, significance = gain_of(rule.criterion, branches, total), 0.0, 0.0
    if rule.criterion == GAIN_RATIO:
        spread = information(total[0])
        for weight in branches[:, 0]:
            spread -= information(weight)
        worth = worth / spread if spread > 0 else 0.0
    if rule.with_logworth:
        chi_square = gain_of(LOGWORTH, branches, total)
        significance = logworth(chi_square, (len(branches) - 1) * (_classes_in(total) - 1))
        significance -= rule.bonferroni * log_choices + rule.depth_adjustment * log_paths
    return significance if rule.criterion == LOGWORTH else worth, chi_square, significance


@kernel
def _threshold(values: Doubles, cut: np.int64) -> float:
    if cut == len(values):
        return np.inf
    middle = values[cut - 1] / 2 + values[cut] / 2
    return float(middle if values[cut - 1] <= middle < values[cut] else values[cut - 1])
