"""The models that are compared, each with the preparation that it needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline

import nearkin as nk

from .._base import checks
from .._base.folds import take_rows
from ..regression.logit import SeparationError
from .plan import Division, Fold
from .task import Task


class Part(NamedTuple):
    """Rows to fit, and how to part them for tuning."""

    X: Any
    y: NDArray[Any]
    division: Division


Fit = Callable[[Part], Pipeline]
NAMES = ("baseline", "regression", "knn", "tree", "forest", "svm", "network")
_NOTHING: dict[str, Any] = {"fill": None, "dummies": None, "scale": None}
_MOST_DUMMIES = 50  # of one column
_ROWS_A_CATEGORY = 50  # a tree would learn the rows of rarer categories by heart
_MOST_KERNEL_ROWS = 30_000
_MOST_FOLDED_ROWS = 20_000  # beyond which one held-out part is enough to tune on


@dataclass(frozen=True)
class Recipes:
    """Each fits one kind of model. What it tunes, it tunes within the rows that it is given."""

    task: Task
    nominal: Any
    withheld: list[int]  # columns of an array that no model may see
    seed: int
    n_jobs: int | None
    ids: Sequence[str] = ()  # columns that only a pipeline of the user's gets

    def chosen(self, models: Any) -> dict[str, Fit]:
        """From names of recipes and estimators, in a list or by name in a dictionary."""
        if isinstance(models, Mapping):
            return {str(name): self._fit_of(model) for name, model in models.items()}
        if isinstance(models, str) or not isinstance(models, Iterable) or hasattr(models, "fit"):
            models = ["default" if models is None else models]
        defaults = [name for name in NAMES if name != "svm" or self.task.classes is not None]
        fits: dict[str, Fit] = {}
        for entry in models:
            for model in defaults if isinstance(entry, str) and entry == "default" else [entry]:
                last = model[-1] if isinstance(model, Pipeline) else model
                name = model if isinstance(model, str) else type(last).__name__
                name += f" ({len(fits) + 1})" * (name in fits)
                fits[name] = self._fit_of(model)
        return fits

    def _fit_of(self, model: Any) -> Fit:
        if isinstance(model, str):
            checks.one_of("a model's name", model, NAMES)
            fit: Fit = getattr(self, model)
            return fit
        if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise TypeError(
                f"models must hold estimators, or names such as 'forest', not {model!r}"
            )
        return partial(self._given, model)

    def _given(self, model: Any, part: Part) -> Any:
        """A pipeline brings its own preparation, and our trees need no dummies."""
        X, y, _ = part
        last = model[-1] if isinstance(model, Pipeline) else model
        if hasattr(last, "__sklearn_tags__") and is_regressor(last) and not self.task.takes_amounts:
            raise ValueError(
                "it predicts amounts, but the target holds classes: "
                "if those are numbers, set task='regression'"
            )
        if isinstance(model, Pipeline):
            if not self.withheld:
                return clone(model).fit(X, y)
            selection = nk.Preprocessor(drop=self.withheld, **_NOTHING)
            return _pipeline(selection, clone(model)).fit(X, y)
        is_tree = type(model).__module__.startswith("nearkin.trees")
        preparation = self.for_trees(len(y)) if is_tree else self._as_numbers()
        return _pipeline(preparation, clone(model)).fit(X, y)

    def preparation(self, **options: Any) -> Any:
        """One that does only what the options ask."""
        drop = [*self.withheld, *self.ids]
        return nk.Preprocessor(nominal=self.nominal, drop=drop, **_NOTHING | options)

    def for_trees(self, rows: int) -> Any:
        return self.preparation(max_categories=max(20, rows // _ROWS_A_CATEGORY))

    def _as_numbers(self, dummies: str = "all", scale: str | None = "standard") -> Any:
        return self.preparation(
            fill="median", dummies=dummies, scale=scale, max_categories=_MOST_DUMMIES
        )

    def _make(self, family: str, *sizes: Any, **options: Any) -> Any:
        kind = getattr(nk, family + ("Regressor" if self.task.classes is None else "Classifier"))
        return kind(*sizes, n_jobs=self.n_jobs, **options)

    def baseline(self, part: Part) -> Any:
        """The mean, or the classes' shares: a tree that may not split."""
        X, y, _ = part
        root = self._make("DecisionTree", min_samples_split=len(y) + 1)
        return _pipeline(self.for_trees(len(y)), root).fit(X, y)

    def regression(self, part: Part) -> Any:
        X, y, _ = part
        if self.task.classes is not None and not self.task.is_binary:
            softmax = self._make(
                "MLP", (), learning_rate_init=0.03, alpha=0.01, random_state=self.seed
            )
            return _pipeline(self._as_numbers(), softmax.set_params(max_iter=500)).fit(X, y)
        # Unscaled, so that the coefficients are in the user's units.
        plain = self._as_numbers(dummies="drop_first", scale=None)
        if self.task.classes is None:
            return _pipeline(plain, nk.LinearRegression(n_jobs=self.n_jobs)).fit(X, y)
        try:
            return _pipeline(plain, nk.LogisticRegression(n_jobs=self.n_jobs)).fit(X, y)
        except SeparationError as error:
            checks.warn(f"has a penalty, since {error.finding}")
        ridge = nk.LogisticRegression("l2", n_jobs=self.n_jobs)
        return _pipeline(self._as_numbers(), ridge).fit(X, y)

    def knn(self, part: Part) -> Any:
        X, y, division = part
        preparation, folds = self._as_numbers(), _folds(division)
        rows, model = preparation.fit_transform(X), self._make("KNeighbors")
        # A score needs a few neighbours if it is to rank rows.
        counts = [5, 9, 15, 25, 41] if self.task.is_binary else [1, 3, 5, 9, 15, 25, 41]
        counts = [k for k in counts if k <= min(len(train) for train, _ in folds)] or [1]
        model.n_neighbors = nk.choose_k(model, rows, y, counts, folds).best_k
        return _pipeline(preparation, model.fit(rows, y))

    def tree(self, part: Part) -> Any:
        X, y, division = part
        preparation, folds = self.for_trees(len(y)), _folds(division)
        rows, leaf = preparation.fit_transform(X), int(np.clip(len(y) // 100, 1, 10))
        tree = self._make("DecisionTree", min_samples_leaf=leaf)
        if not self.task.is_binary:
            return _pipeline(preparation, nk.prune(tree, rows, y, cv=folds).model)
        # By its error rate, a tree for a rare class is pruned to the root and ranks nothing. So
        # the scores' squared error decides, in a twin: of 0 and 1, gini is twice the variance.
        twin = nk.DecisionTreeRegressor(min_samples_leaf=leaf, n_jobs=self.n_jobs)
        pruning = nk.prune(twin, rows, 1.0 * (y == self.task.positive), cv=folds)
        tree.ccp_alpha = 2 * pruning.model.ccp_alpha
        return _pipeline(preparation, tree.fit(rows, y))

    def forest(self, part: Part) -> Any:
        X, y, _ = part
        forest = self._make("RandomForest", 200 if len(y) < 20_000 else 100, random_state=self.seed)
        forest.min_samples_leaf = 1 + len(y) // 50_000  # which bounds the model's size
        return _pipeline(self.for_trees(len(y)), forest).fit(X, y)

    def svm(self, part: Part) -> Any:
        X, y, _ = part
        if self.task.classes is None:
            raise ValueError("the SVM predicts only classes")
        if len(y) > _MOST_KERNEL_ROWS:
            checks.warn("has a linear kernel, since the rows are many")
        machine = nk.SVC(
            kernel="linear" if len(y) > _MOST_KERNEL_ROWS else "rbf", n_jobs=self.n_jobs
        )
        return _pipeline(self._as_numbers(), machine).fit(X, y)

    def network(self, part: Part) -> Any:
        X, y, division = part
        network = self._make("MLP", (64,), learning_rate_init=0.003, random_state=self.seed)
        # Too few rows to stop on are better held back by a penalty.
        options = {"early_stopping": True} if len(y) >= 1000 else {"alpha": 1.0, "max_iter": 2000}
        preparation = self._as_numbers()
        pipeline = _pipeline(preparation, network.set_params(batch_size=64, **options))
        if not (network.early_stopping and division.rows_are_related):
            return pipeline.fit(X, y)
        rows, [(_, held)] = preparation.fit_transform(X), division.for_tuning(1, 0.1)
        # Weights, and not fewer rows, so that it knows a class that only the held rows have.
        weights = ~np.isin(np.arange(len(y)), held)
        network.fit(rows, y, sample_weight=weights, validation=(take_rows(rows, held), y[held]))
        return pipeline


def _folds(division: Division) -> list[Fold]:
    few = division.size <= _MOST_FOLDED_ROWS
    return division.for_tuning(5 if few else 1, min(0.2, _MOST_FOLDED_ROWS / 5 / division.size))


def _pipeline(preparation: Any, model: Any) -> Any:
    return Pipeline([("prepare", preparation), ("model", model)])
