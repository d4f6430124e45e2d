"""Decision trees, as scikit-learn estimators."""

import copy
from typing import TYPE_CHECKING, Any, Self

from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils import Bunch

from .._base.runtime import running
from .._base.seeds import as_random_state
from .._kernels.protocol import Indices
from .._kernels.tree_protocol import Nodes
from . import pruning
from .growing import UNLIMITED, Classifying, Regressing, TreeModel
from .reading import TreeView

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class _Tree(TreeModel):
    tree_: Nodes

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. Text and category columns are nominal, and values may be missing."""
        with self._fitting(X) as (draft, table), running("Growing the tree", self.n_jobs) as job:
            training = draft._prepare(table, y, sample_weight, job)
            samples_columns = training.rule.max_features < draft.n_features_in_
            seed = as_random_state(self.random_state).randint(UNLIMITED) if samples_columns else 0
            draft._keep([draft._grow(training, training.weights, int(seed), job)])
        return self

    def apply(self, X: Any) -> Indices:
        """The node that is each row's leaf."""
        rows, job = self._encode(X)
        return self._forest.leaves(rows, job)[:, 0]

    def get_n_leaves(self) -> int:
        return int((self._view.nodes.column < 0).sum())

    def get_depth(self) -> int:
        parents, depth = self._view.nodes.parent, 0
        node = len(parents) - 1  # breadth first, the last node is among the deepest
        while node > 0:
            node, depth = parents[node], depth + 1
        return depth

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The `ccp_alphas` at which the tree of these data shrinks, and its `impurities` then."""
        grown = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning.cost_complexity_path(grown.tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def rules(self) -> str:
        """An if-then rule for each leaf, in the names of columns and categories."""
        return self._view.rules()

    def to_frame(self) -> "pd.DataFrame":
        """A row for each node."""
        return self._view.to_frame()

    def path(self, row: Any) -> "pd.DataFrame":
        """The nodes that a table of one row passes, from the root to its leaf."""
        leaves = self.apply(row)
        if len(leaves) != 1:
            raise ValueError(f"path takes a table of one row, not {len(leaves)}")
        return self._view.path(int(leaves[0]))

    def plot(self, ax: "Axes | None" = None, max_depth: int | None = None) -> "Axes":
        """Draw the tree."""
        from .drawing import draw

        return draw(self._view, ax, max_depth)

    def __str__(self) -> str:
        return self.rules() if "tree_" in vars(self) else repr(self)

    @property
    def _view(self) -> TreeView:
        self._check_fitted()
        return TreeView(self.tree_, self._columns, self.classes_ if self._classifies else None)

    def _trees(self) -> list[Nodes]:
        return [self.tree_]

    def _with_tree(self, nodes: Nodes) -> Self:
        other = copy.copy(self)
        other._keep([nodes])
        return other

    def _keep(self, trees: list[Nodes]) -> None:
        (self.tree_,) = trees
        super()._keep(trees)


class DecisionTreeClassifier(ClassifierMixin, Classifying, _Tree):  # type: ignore[misc]
    """A classification tree with exact splits.

    Args:
        criterion: "gini", "entropy", "gain_ratio" or "logworth".
        max_depth, min_samples_split, min_samples_leaf, max_features, max_leaf_nodes,
            min_weight_fraction_leaf, min_impurity_decrease, ccp_alpha, class_weight: As in
            scikit-learn.
        nominal: The names or positions of numeric columns that hold codes of categories.
        multiway: Give each category a branch, instead of parting them into two subsets.
        min_logworth: The least logworth of a split.
        bonferroni: Adjust a logworth for the number of splits that its column offers (Kass).
        depth_adjustment: Adjust it for the number of branches above the node.
        confidence: Prune by C4.5's error estimate at this level; lower prunes more.
        random_state: Seeds the choice of columns under `max_features`.
        n_jobs: Threads. No result depends on it.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        nominal: Any = None,
        multiway: bool = False,
        class_weight: Any = None,
        min_logworth: float | None = None,
        bonferroni: bool = False,
        depth_adjustment: bool = False,
        confidence: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.nominal = nominal
        self.multiway = multiway
        self.class_weight = class_weight
        self.min_logworth = min_logworth
        self.bonferroni = bonferroni
        self.depth_adjustment = depth_adjustment
        self.confidence = confidence
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def cart(cls, **parameters: Any) -> Self:
        """Gini and two-way splits, pruned by cost-complexity; `prune` finds a better alpha."""
        return cls(criterion="gini", min_samples_leaf=5, ccp_alpha=0.002)._with(parameters)

    @classmethod
    def id3(cls, **parameters: Any) -> Self:
        """Information gain, one branch a category, and no pruning."""
        return cls(criterion="entropy", multiway=True)._with(parameters)

    @classmethod
    def c45(cls, **parameters: Any) -> Self:
        """Gain ratio, one branch a category, thresholds for numbers, and error-based pruning."""
        return cls(criterion="gain_ratio", multiway=True, confidence=0.25)._with(parameters)

    def _with(self, parameters: dict[str, Any]) -> Self:
        self.set_params(**parameters)
        return self


class DecisionTreeRegressor(RegressorMixin, Regressing, _Tree):  # type: ignore[misc]
    """A regression tree by squared error. Its parameters are as in `DecisionTreeClassifier`."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        nominal: Any = None,
        multiway: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.nominal = nominal
        self.multiway = multiway
        self.random_state = random_state
        self.n_jobs = n_jobs
