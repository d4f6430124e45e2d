"""Random forests and plain bagging, as scikit-learn estimators."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from .._base import checks
from .._base.runtime import running
from .._base.seeds import as_random_state
from .._kernels import kernels
from .._kernels.protocol import Doubles, Indices, Job
from .._kernels.tree_protocol import Nodes
from .growing import UNLIMITED, Classifying, Regressing, Training, TreeModel


class _Forest(TreeModel):
    n_estimators: int
    bootstrap: bool
    oob_score: bool | Callable[..., float]
    trees_: list[Nodes]
    _balances_weight = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. Text and category columns are nominal, and values may be missing."""
        count = checks.whole_number("n_estimators", self.n_estimators)
        checks.fits_in_memory(2000 * count, f"{count:,} trees", "lower n_estimators")
        if self.oob_score and not self.bootstrap:
            raise ValueError("oob_score needs bootstrap=True, or no row is ever left out")
        with self._fitting(X) as (draft, table), running("Growing trees", self.n_jobs) as job:
            for stale in ("oob_score_", "oob_decision_function_", "oob_prediction_"):
                draft.__dict__.pop(stale, None)
            training = draft._prepare(table, y, sample_weight, Job(job.threads))
            seeds = as_random_state(self.random_state).randint(UNLIMITED, size=count).tolist()
            draft._keep(list(draft._grow_all(training, seeds, job)))
            if self.oob_score:
                draft._score_out_of_bag(training, seeds, Job(job.threads))
        return self

    def apply(self, X: Any) -> Indices:
        """Each row's leaf in each tree."""
        rows, job = self._encode(X)
        checks.rows_fit_in_memory(len(rows), len(self.trees_), "leaves")
        return self._forest.leaves(rows, job)

    def _bag(self, weights: Doubles, seed: int) -> Doubles:
        """The weights of one tree: each row's own, times how often it is drawn."""
        if not self.bootstrap:
            return weights
        counted = np.flatnonzero(weights)
        drawn = counted[np.random.default_rng(seed).integers(len(counted), size=len(counted))]
        return weights * np.bincount(drawn, minlength=len(weights))

    def _grow_all(self, training: Training, seeds: list[int], job: Job) -> Iterator[Nodes]:
        over = False

        def stop_if_over(_: float) -> None:
            if over:  # only the main thread hears Ctrl-C
                raise CancelledError

        def grow() -> None:
            for place, seed in waiting:
                stop_if_over(0)
                weights = self._bag(training.weights, seed)
                grown[place] = self._grow(training, weights, seed, Job(1, stop_if_over))
                if place == 0:  # the others will be about as large
                    size = len(seeds) * sum(getattr(part, "nbytes", 0) for part in grown[0])
                    remedy = "lower n_estimators, or raise min_samples_leaf"
                    checks.fits_in_memory(size, f"{len(seeds):,} such trees", remedy)

        # One task a thread, not one a tree: Ctrl-C during `submit` can leave the pool locked.
        waiting = enumerate(seeds)
        grown: dict[int, Nodes] = {}
        with ThreadPoolExecutor(job.threads) as pool:
            try:
                busy = {pool.submit(grow) for _ in range(job.threads)}
                while busy:
                    done, busy = wait(busy, 0.1, FIRST_EXCEPTION)
                    for task in done:
                        task.result()
                    if job.report:
                        job.report(len(grown) / len(seeds))
            finally:
                over = True
        return map(grown.pop, range(len(seeds)))

    def _score_out_of_bag(self, training: Training, seeds: list[int], job: Job) -> None:
        sums = np.zeros((len(training.rows), self.trees_[0].value.shape[1]))
        votes = np.zeros((len(sums), 1))
        for tree, seed in zip(self.trees_, seeds, strict=True):
            left_out = np.flatnonzero(self._bag(training.weights, seed) == 0)
            sums[left_out] += kernels().forest([tree]).sums(training.rows[left_out], job)
            votes[left_out] += 1
        means = np.divide(sums, votes, out=np.full_like(sums, np.nan), where=votes > 0)
        scored = (votes[:, 0] > 0) & (training.weights > 0)
        if not scored.any():
            raise ValueError("no row was ever out of the bag: grow more trees")
        truth: NDArray[Any]
        if self._classifies:
            self.oob_decision_function_ = means
            truth, answers = training.targets.astype(np.intp), means.argmax(axis=1)
        else:
            self.oob_prediction_ = means[:, 0]
            truth, answers = training.targets, means[:, 0]
        usual = accuracy_score if self._classifies else r2_score
        metric = self.oob_score if callable(self.oob_score) else usual
        self.oob_score_ = float(metric(truth[scored], answers[scored]))

    def _trees(self) -> list[Nodes]:
        return self.trees_

    def _keep(self, trees: list[Nodes]) -> None:
        self.trees_ = trees
        super()._keep(trees)


class RandomForestClassifier(ClassifierMixin, Classifying, _Forest):  # type: ignore[misc]
    """The mean class distribution of trees that are each grown on a bootstrap sample.

    Args:
        n_estimators: How many trees.
        max_features: How many columns a split may choose from; None is plain bagging.
        bootstrap: Whether each tree gets a sample of the rows, drawn with replacement.
        oob_score: Score each row by the trees that did not see it, into `oob_score_`. A function
            of the truth and the predictions replaces accuracy; it gets positions in `classes_`.

    The other parameters are as in `DecisionTreeClassifier`.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        nominal: Any = None,
        class_weight: Any = None,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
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
        self.class_weight = class_weight
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.random_state = random_state
        self.n_jobs = n_jobs


class RandomForestRegressor(RegressorMixin, Regressing, _Forest):  # type: ignore[misc]
    """The mean of regression trees. Its parameters are as in `RandomForestClassifier`."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        nominal: Any = None,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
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
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.random_state = random_state
        self.n_jobs = n_jobs
