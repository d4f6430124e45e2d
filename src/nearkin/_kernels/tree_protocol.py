"""What a back end must compute to grow trees and to send rows down them."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .protocol import Doubles, Indices, Job, Reals

GINI, ENTROPY, GAIN_RATIO, LOGWORTH, SQUARED_ERROR = range(5)


class Nodes(NamedTuple):
    """A tree, breadth first: node 0 is the root, and a node's children are consecutive.

    So `first_child` is 1 plus the `branches` of all earlier nodes. A numeric split sends
    value <= threshold to branch 0 and the rest to branch 1; its threshold is infinite if it only
    parts present values from missing ones. A nominal split lists the categories that it met.
    """

    column: Indices  # -1 at a leaf
    threshold: Doubles  # NaN at a leaf or a nominal split
    branches: Indices  # 0 at a leaf
    missing_branch: Indices  # also for unlisted categories; the heaviest, if no row was missing
    missing_rows: NDArray[np.int64]  # how many of the node's rows lacked the split's column
    route_counts: Indices  # how many of the next two arrays' elements are this node's
    route_categories: Indices  # rising within a node
    route_branches: Indices
    rows: NDArray[np.int64]
    weight: Doubles
    impurity: Doubles  # gini (also under logworth), entropy in bits, or the variance
    value: Doubles  # nodes x classes: each class's share of the weight; or nodes x 1: the mean
    chi_square: Doubles  # of the split, where the rule asks for logworth; else 0
    logworth: Doubles  # adjusted as the rule asks

    @property
    def first_child(self) -> NDArray[np.int64]:
        return 1 + np.cumsum(self.branches, dtype=np.int64) - self.branches

    @property
    def parent(self) -> NDArray[np.int64]:
        """-1 for the root."""
        return np.append(-1, np.repeat(np.arange(len(self.branches)), self.branches))


class GrowthRule(NamedTuple):
    """Within a column the split of highest gain, or chi-square, wins, the lowest on a tie.

    Columns then compete by gain, gain ratio or logworth; a tie goes to the first one tried.
    """

    criterion: int
    classes: int  # 0 for numeric targets
    multiway: bool
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_gain: float  # times the node's share of all weight
    min_logworth: float
    with_logworth: bool
    bonferroni: bool
    depth_adjustment: bool
    max_features: int  # of those that vary within the node
    min_leaf_weight: float = 0.0


class Grower(Protocol):
    """Rows whose columns are sorted once. NaN is missing, and a nominal column holds codes."""

    def grow(
        self, targets: Doubles, weights: Doubles, rule: GrowthRule, seed: int, job: Job, /
    ) -> Nodes:
        """Targets are numbers or class codes. Rows of weight 0 are left out."""


class Forest(Protocol):
    def leaves(self, rows: Reals, job: Job, /) -> Indices:
        """The leaf that each row reaches in each tree: rows x trees."""

    def sums(self, rows: Reals, job: Job, /) -> Doubles:
        """For each row, the values of those leaves, added in the order of the trees."""


class TreeKernels(Protocol):
    def grower(self, rows: Reals, nominal: NDArray[np.bool_], job: Job) -> Grower: ...

    def forest(self, trees: list[Nodes]) -> Forest: ...
