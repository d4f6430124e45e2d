"""The best split of one node on one column, from tallies of its distinct values.

A tally is some rows' weight, then each class's weight or the weighted sum of their deviations.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..protocol import Doubles
from ..tree_protocol import ENTROPY, GAIN_RATIO, GINI, LOGWORTH, GrowthRule
from .common import kernel, lean_kernel

Counts = NDArray[np.int64]
MOST_TO_ENUMERATE = 8


@lean_kernel
def information(x: float) -> float:
    return x * math.log2(x) if x > 0 else 0.0


@lean_kernel
def purity(criterion: int, tally: Doubles, total: Doubles) -> float:
    """A split's gain is its branches' purity less the node's. Under LOGWORTH that is chi-square."""
    result = 0.0
    if tally[0] <= 0:
        return result
    if criterion == GINI and len(tally) == 3:
        # Less the weight, which no gain depends on, and which would drown a rare class.
        return float(-2 * tally[1] * tally[2] / tally[0])
    for k in range(1, len(tally)):
        if criterion in (ENTROPY, GAIN_RATIO):
            result += information(tally[k])
        elif criterion != LOGWORTH:
            result += tally[k] ** 2
        elif total[k] > 0:
            result += tally[k] ** 2 * total[0] / total[k]
    by_entropy = criterion in (ENTROPY, GAIN_RATIO)
    return float(result - information(tally[0]) if by_entropy else result / tally[0])


@lean_kernel
def gain_of(criterion: int, branches: Doubles, total: Doubles) -> float:
    gain = -purity(criterion, total, total)
    for branch in range(len(branches)):
        gain += purity(criterion, branches[branch], total)
    return max(gain, 0.0)


@kernel
def logworth(statistic: float, freedom: int) -> float:
    """For whole degrees of freedom the tail is a finite sum, added in logarithms."""
    x, half = statistic / 2, freedom % 2 / 2
    if x <= 0 or freedom < 1:
        return 0.0
    total, term = -np.inf, -x
    if half:
        far = -x - math.log(math.pi * x) / 2 + math.log1p((0.75 / x - 0.5) / x) if x >= 600 else 0.0
        total = math.log(math.erfc(math.sqrt(x))) if x < 600 else far
        term += math.log(4 * x / math.pi) / 2
    for j in range(1, freedom // 2 + 1):
        total = np.logaddexp(total, term)
        term += math.log(x / (j + half))
    return max(0.0, -total / math.log(10))


@lean_kernel
def _fits(rule: GrowthRule, rows: int, weight: float) -> bool:
    return rows >= rule.min_samples_leaf and weight >= rule.min_leaf_weight


@lean_kernel
def _best_cut(
    rule: GrowthRule,
    tallies: Doubles,
    rows: Counts,
    order: Counts,
    first: int,
    total: Doubles,
    margin: float,
    best: float,
    branch_of: Counts,
    sides: Doubles,
) -> float:
    """Try each cut of `order` from `first` on. One that beats `best` is written to `branch_of`."""
    low, high, low_rows, all_rows, found = sides[0], sides[1], 0, 0, 0
    low[:] = 0
    for count in rows:
        all_rows += count
    weight = deviations = 0.0
    for cut in range(1, len(order)):
        run = order[cut - 1]
        low_rows += rows[run]
        weight += tallies[run, 0]
        rest = total[0] - weight
        if rule.classes:
            for k in range(len(total)):
                low[k] += tallies[run, k]
                high[k] = total[k] - low[k]
            both = purity(rule.criterion, low, total) + purity(rule.criterion, high, total)
        else:  # the same in registers, since the node's deviations add up to 0
            deviations += tallies[run, 1]
            both = deviations**2 * total[0] / (weight * rest) if rest > 0 else -np.inf
        if (
            both > best + margin
            and cut >= first
            and _fits(rule, min(low_rows, all_rows - low_rows), min(weight, rest))
        ):
            best, found = both, cut
    for place in range(len(order) if found else 0):
        branch_of[order[place]] = place >= found
    return best


@kernel
def _best_subset(
    rule: GrowthRule,
    tallies: Doubles,
    rows: Counts,
    total: Doubles,
    margin: float,
    branch_of: Counts,
) -> float:
    count, best = len(rows), -np.inf
    if count <= MOST_TO_ENUMERATE and (
        rule.classes > 2 or rule.min_samples_leaf > 1 or rule.min_leaf_weight > 0
    ):
        for step in range(1, 1 << (count - 1)):
            is_low = ((step ^ step >> 1) >> np.arange(count)) & 1 == 1
            low = tallies[is_low].sum(axis=0)
            sides = purity(rule.criterion, low, total) + purity(rule.criterion, total - low, total)
            fits = _fits(
                rule, min(rows[is_low].sum(), rows[~is_low].sum()), min(low[0], total[0] - low[0])
            )
            if fits and sides > best + margin:
                best, branch_of[:] = sides, ~is_low
        return best
    for key in range(2 if rule.classes == 2 else 1, len(total)):
        if rule.classes <= 2 or total[key] > 0:
            order = np.argsort(tallies[:, key] / tallies[:, 0], kind="mergesort")
            room = np.empty((2, len(total)))
            best = _best_cut(rule, tallies, rows, order, 1, total, margin, best, branch_of, room)
    return best


@kernel
def _one_branch_each(
    rule: GrowthRule,
    tallies: Doubles,
    rows: Counts,
    missing: bool,
    total: Doubles,
    margin: float,
    branch_of: Counts,
) -> float:
    branch_of[:] = np.arange(len(rows))
    small = (rows < rule.min_samples_leaf) | (tallies[:, 0] < rule.min_leaf_weight)
    if not missing or len(rows) == 2:
        return -np.inf if small.any() else 0.0
    best, too_small = -np.inf, small[:-1].sum()
    for run in range(len(rows) - 1):  # the branch that the missing values join
        if too_small <= (
            small[run] and _fits(rule, rows[run] + rows[-1], tallies[run, 0] + tallies[-1, 0])
        ):
            more = purity(rule.criterion, tallies[run] + tallies[-1], total)
            more -= purity(rule.criterion, tallies[run], total)
            if more > best + margin:
                best, branch_of[-1] = more, run
    return best


@kernel
def assign_categories(
    rule: GrowthRule,
    tallies: Doubles,
    rows: Counts,
    missing: bool,
    total: Doubles,
    margin: float,
    branch_of: Counts,
) -> float:
    """Writes each category's branch. Returns log10 of the splits chosen from, or -1 for no split.

    Missing values, if there are any, are the last category.
    """
    count = len(rows)
    if rule.multiway:
        best = _one_branch_each(rule, tallies, rows, missing, total, margin, branch_of)
        choices = math.log10(count - 1) if missing else 0.0
    else:
        best = _best_subset(rule, tallies, rows, total, margin, branch_of)
        choices = (count - 1) * math.log10(2) + math.log10(1 - 2.0 ** (1 - count))
    return max(choices, 0.0) if best > -np.inf else -1.0


@lean_kernel
def assign_numbers(
    rule: GrowthRule,
    tallies: Doubles,
    rows: Counts,
    missing: bool,
    total: Doubles,
    margin: float,
    to_beat: float,
    branch_of: Counts,
    from_minus_one: Counts,
    sides: Doubles,
) -> float:
    """The same for rising numbers, but only for a cut whose purity is above `to_beat`.

    In the second order, -1 puts the missing values first.
    """
    count = len(rows)
    order = from_minus_one[1 : count + 1]
    best = _best_cut(rule, tallies, rows, order, 1, total, margin, to_beat, branch_of, sides)
    if missing:
        order = from_minus_one[:count]
        best = _best_cut(rule, tallies, rows, order, 2, total, margin, best, branch_of, sides)
    if best == to_beat:
        return -1.0
    return math.log10(2 * count - 3 if missing else count - 1) if rule.bonferroni else 0.0
