"""What trees and forests share: their data, their rule of growth, and their answers."""

import math
import numbers
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from .._base import checks
from .._base.columns import Columns
from .._base.estimator import Estimator, as_sample_weight
from .._base.runtime import thread_count
from .._base.storage import Arrays
from .._base.targets import as_classes, as_numbers, class_weights
from .._kernels import kernels
from .._kernels import tree_protocol as protocol
from .._kernels.protocol import Doubles, Job, Reals
from .._kernels.tree_protocol import Grower, GrowthRule, Nodes
from . import pruning

CLASS_CRITERIA = {
    "gini": protocol.GINI,
    "entropy": protocol.ENTROPY,
    "log_loss": protocol.ENTROPY,
    "gain_ratio": protocol.GAIN_RATIO,
    "logworth": protocol.LOGWORTH,
}
UNLIMITED = 2**31 - 1


class Training(NamedTuple):
    rows: Reals
    targets: Doubles
    weights: Doubles
    rule: GrowthRule
    grower: Grower


class TreeModel(Estimator):
    """Subclasses set these as parameters. Those with a value here are not common to all."""

    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: Any
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    nominal: Any
    random_state: Any
    n_jobs: int | None
    multiway: bool = False
    class_weight: Any = None
    min_logworth: float | None = None
    bonferroni: bool = False
    depth_adjustment: bool = False
    confidence: float | None = None

    _classifies: bool
    _balances_weight = False  # as in scikit-learn, a tree balances rows and a forest their weight

    @abstractmethod
    def _trees(self) -> list[Nodes]: ...

    def _prepare(self, table: Any, y: Any, sample_weight: Any, job: Job) -> Training:
        """Learn the columns and the classes, and sort the columns."""
        size = table.shape[0]
        weights = as_sample_weight(sample_weight, size)
        if self._classifies:
            self.classes_, codes = as_classes(y, size)
            targets = codes.astype(np.float64)
            balanced = weights if self._balances_weight else None
            factors = class_weights(self.class_weight, self.classes_, codes, balanced)
            weights = weights * factors[codes]
            if not weights.any():
                raise ValueError("class_weight leaves no row any weight")
        else:
            targets = as_numbers(y, size)
            targets = targets if targets.ndim == 1 else column_or_1d(targets, warn=True)
        # Gains are made of squares, which must neither overflow nor vanish.
        if not 1e-50 < weights.max() < 1e50:
            raise ValueError("the weights are too large or small: rescale them")
        if np.abs(targets).max() > 1e80 or 0 < np.ptp(targets) < 1e-80:
            raise ValueError("the targets in y are too large or small: rescale them")
        rule = self._rule(*table.shape)
        if self._classifies:  # a tree that tells its classes apart has a leaf for each
            leaves = min(len(self.classes_), 2 ** min(self.max_depth or 62, 62))
            checks.fits_in_memory(
                16 * leaves * len(self.classes_),
                f"a tree of {len(self.classes_):,} classes",
                "merge some, or use a regressor",
            )
        self._columns, rows = Columns.fit(table, self.nominal)
        return Training(
            rows, targets, weights, rule, kernels().grower(rows, self._columns.nominal, job)
        )

    def _grow(self, training: Training, weights: Doubles, seed: int, job: Job) -> Nodes:
        rule = training.rule._replace(
            min_leaf_weight=self.min_weight_fraction_leaf * float(weights.sum())
        )
        nodes = training.grower.grow(training.targets, weights, rule, seed, job)
        if self.max_leaf_nodes is not None:
            nodes = pruning.best_first(nodes, self.max_leaf_nodes)
        if self.confidence is not None:
            nodes = pruning.by_error_estimate(nodes, self.confidence)
        return pruning.by_cost_complexity(nodes, self.ccp_alpha) if self.ccp_alpha else nodes

    def _rule(self, rows: int, columns: int) -> GrowthRule:
        criteria = CLASS_CRITERIA if self._classifies else {"squared_error": protocol.SQUARED_ERROR}
        checks.one_of("criterion", self.criterion, criteria)
        checks.non_negative("min_impurity_decrease", self.min_impurity_decrease)
        checks.non_negative("min_weight_fraction_leaf", self.min_weight_fraction_leaf)
        if self.min_weight_fraction_leaf > 0.5:
            raise ValueError(
                f"min_weight_fraction_leaf must be at most 0.5, not {self.min_weight_fraction_leaf}"
            )
        for name in ("multiway", "bonferroni", "depth_adjustment"):
            checks.true_or_false(name, getattr(self, name))
        checks.non_negative("ccp_alpha", self.ccp_alpha)
        if (
            self.confidence is not None
            and not 0 < checks.finite_number("confidence", self.confidence) < 1
        ):
            raise ValueError(f"confidence must lie between 0 and 1, not {self.confidence}")
        depth = (
            UNLIMITED
            if self.max_depth is None
            else checks.whole_number("max_depth", self.max_depth)
        )
        if self.max_leaf_nodes is not None:
            depth = min(depth, checks.whole_number("max_leaf_nodes", self.max_leaf_nodes, 2) - 1)
        least = self.min_logworth
        return GrowthRule(
            criterion=criteria[self.criterion],
            classes=len(self.classes_) if self._classifies else 0,
            multiway=bool(self.multiway),
            max_depth=min(depth, UNLIMITED),
            min_samples_split=_count("min_samples_split", self.min_samples_split, rows, 2),
            min_samples_leaf=_count("min_samples_leaf", self.min_samples_leaf, rows, 1),
            min_gain=float(self.min_impurity_decrease),
            min_logworth=-math.inf
            if least is None
            else checks.finite_number("min_logworth", least),
            with_logworth=self.criterion == "logworth" or least is not None,
            bonferroni=bool(self.bonferroni),
            depth_adjustment=bool(self.depth_adjustment),
            max_features=min(self._features(columns), columns),
        )

    def _features(self, columns: int) -> int:
        if self.max_features is None or isinstance(self.max_features, str):
            checks.one_of("max_features, if no number,", self.max_features, (None, "sqrt", "log2"))
            named = {None: columns, "sqrt": math.isqrt(columns), "log2": columns.bit_length() - 1}
            return max(1, named[self.max_features])
        return _count("max_features", self.max_features, columns, 1, math.floor)

    def _keep(self, trees: list[Nodes]) -> None:
        for tree in trees:
            for array in tree:  # kernels follow them unchecked, so nobody may change them
                array.flags.writeable = False
        self._forest = kernels().forest(trees)

    def _encode(self, X: Any) -> tuple[Reals, Job]:
        table = self._as_fitted_table(X)
        rows = self._columns.encode(table)
        return rows, Job(thread_count(self.n_jobs) if len(rows) > 256 else 1)

    def _mean_value(self, X: Any) -> Doubles:
        rows, job = self._encode(X)
        if self._classifies:
            checks.rows_fit_in_memory(len(rows), 2 * len(self.classes_), "sums and shares")
        return self._forest.sums(rows, job) / len(self._trees())

    @property
    def feature_importances_(self) -> Doubles:
        """Each column's share of the fall in impurity, as the mean over the trees."""
        self._check_fitted()
        total = np.zeros(self.n_features_in_)
        for tree in self._trees():
            cost, split = tree.weight * tree.impurity, tree.column >= 0
            falls = cost - np.bincount(tree.parent[1:], cost[1:], len(cost))
            shares = np.bincount(tree.column[split], falls[split].clip(0), len(total))
            total += shares / (shares.sum() or 1)
        return total / float(total.sum() or 1)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_forest"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "n_features_in_" in state:
            self._keep(self._trees())

    def _to_saved(self) -> tuple[dict[str, Any], Arrays]:
        facts, arrays = super()._to_saved()
        for name in ("tree_", "trees_"):  # they are among the arrays
            facts["fitted"].pop(name, None)
        return facts, arrays

    def _private_arrays(self) -> Arrays:
        trees = {
            f"tree {index}.{name}": array
            for index, tree in enumerate(self._trees())
            for name, array in tree._asdict().items()
        }
        return trees | self._columns.to_arrays()

    def _restore(self, arrays: Arrays) -> None:
        self._columns = Columns.from_arrays(arrays)
        count = sum(name.startswith("tree ") for name in arrays) // len(Nodes._fields)
        trees = [
            Nodes(*(arrays[f"tree {index}.{name}"] for name in Nodes._fields))
            for index in range(max(count, 1))
        ]
        width = len(self.classes_) if self._classifies else 1
        sizes = np.array(
            [0 if labels is None else len(labels) for labels in self._columns.categories]
        )
        for tree in trees:
            pruning.check(tree, self.n_features_in_)
            if tree.value.shape[1] != width or len(self._columns.names) != self.n_features_in_:
                raise ValueError("its trees do not fit its classes and columns")
            codes, splits = tree.route_categories, tree.column >= 0
            if np.any(
                (codes < 0) | (codes >= np.repeat(sizes[tree.column], tree.route_counts))
            ) or np.any(
                np.isnan(tree.threshold[splits]) != self._columns.nominal[tree.column[splits]]
            ):
                raise ValueError("its splits do not fit the kinds of its columns")
        self._keep(trees)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


class Classifying(TreeModel):
    _classifies = True

    def predict_proba(self, X: Any) -> Doubles:
        """The class distribution of each row's leaf or leaves, in the order of `classes_`."""
        return self._mean_value(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class; a tie goes to the first."""
        best = self._mean_value(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[best]
        return labels


class Regressing(TreeModel):
    _classifies = False

    def predict(self, X: Any) -> Doubles:
        """The mean target of each row's leaf or leaves."""
        return self._mean_value(X)[:, 0]


def _count(name: str, value: Any, whole: int, least: int, rounding: Any = math.ceil) -> int:
    """A whole number, or a share of `whole`."""
    if isinstance(value, numbers.Integral):
        return min(checks.whole_number(name, value, least), UNLIMITED)
    if not 0 < checks.finite_number(name, value) <= 1:
        raise ValueError(f"{name} must be a whole number or a share up to 1, not {value}")
    return max(least, int(rounding(value * whole)))
