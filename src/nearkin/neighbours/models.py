"""Exact neighbour search, classification and regression, as scikit-learn estimators."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from .._base import checks
from .._base.dense import as_matrix, as_table, column_names
from .._base.estimator import Estimator
from .._base.runtime import running, thread_count
from .._base.storage import Arrays
from .._base.targets import as_classes, as_numbers
from .._kernels.protocol import Doubles, Job, Neighbours
from . import voting
from .index import ALGORITHMS, Index
from .space import Space


class _Neighbours(Estimator):
    n_neighbors: int
    algorithm: str
    metric: str
    p: float
    feature_weights: Any
    nominal: Any
    n_jobs: int | None

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and the indices of each query's nearest rows, nearest first.

        A tie goes to the lower index. Without `X`, each fitted row is a query and is left out of
        its own answer.
        """
        distances, indices = self._search(X, n_neighbors)
        return (distances, indices) if return_distance else indices

    def _search(self, X: Any, n_neighbors: int | None = None) -> Neighbours:
        self._check_fitted()
        index = self._index
        queries = None if X is None else index.space.points(self._as_fitted_table(X)).values
        k = checks.whole_number(
            "n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors
        )
        if k > index.size - (X is None):
            others = ", and a row is not its own neighbour" if X is None else ""
            raise ValueError(
                f"n_neighbors is {k}, but the fit had only n_samples = {index.size}{others}"
            )
        count = index.size if queries is None else len(queries)
        checks.fits_in_memory(
            16 * k * count, f"{k:,} neighbours of {count:,} rows", "ask for fewer"
        )
        with running("Finding neighbours", self.n_jobs) as job:
            return index.search(queries, k, job)

    def _space_of(self, table: Any) -> Space:
        names, columns = column_names(table), table.shape[1]
        space = Space.of(self.metric, self.p, self.feature_weights, names, columns)
        return space.with_dummies(table, self.nominal)

    def _fit_rows(self, table: Any) -> None:
        checks.whole_number("n_neighbors", self.n_neighbors)
        checks.one_of("algorithm", self.algorithm, ALGORITHMS)
        space = self._space_of(table)
        with running("Arranging rows", self.n_jobs) as job:
            self._index = Index(space.points(table).values, space, self.algorithm, job)
        self.n_samples_fit_ = self._index.size

    def _private_arrays(self) -> Arrays:
        # The metric of the fit: the parameters may have been set anew since.
        space = self._index.space
        return {
            "points": self._index.points(),
            "metric": np.array([space.cosine, space.p]),
            "column weights": space.all_weights(self.n_features_in_),
            **space.dummy_arrays(),
        }

    def _restore(self, arrays: Arrays) -> None:
        checks.one_of("algorithm", self.algorithm, ALGORITHMS)
        cosine, p = arrays["metric"].tolist()
        metric = "cosine" if cosine else "minkowski"
        space = Space.of(metric, p, arrays["column weights"], None, self.n_features_in_)
        space = space.with_saved_dummies(arrays, self.n_features_in_)
        points = as_matrix(as_table(arrays["points"])).values
        if points.shape != (self.n_samples_fit_, space.width(self.n_features_in_)):
            raise ValueError("its rows do not have the shape that it states")
        self._index = Index(points, space, self.algorithm, Job(thread_count(self.n_jobs)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class NearestNeighbors(_Neighbours):
    """Finds each query's nearest rows, exactly.

    Args:
        n_neighbors: How many.
        algorithm: "auto" chooses from the data. "kd_tree", "screened" and "plain" force a method,
            and "brute" is either scan. All give the same answer.
        metric, p, feature_weights: As in `pairwise_distances`.
        nominal: Numeric columns that hold codes. They, and text, become a dummy for each category.
        n_jobs: Threads. No result depends on it.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        algorithm: str = "auto",
        metric: str = "minkowski",
        p: float = 2,
        feature_weights: Any = None,
        nominal: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.metric = metric
        self.p = p
        self.feature_weights = feature_weights
        self.nominal = nominal
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of the rows of `X`."""
        with self._fitting(X) as (draft, table):
            draft._fit_rows(table)
        return self


class Predictor(_Neighbours):
    """A model whose neighbours vote with their targets."""

    _targets: NDArray[Any]

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        metric: str = "minkowski",
        p: float = 2,
        feature_weights: Any = None,
        nominal: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.metric = metric
        self.p = p
        self.feature_weights = feature_weights
        self.nominal = nominal
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows of `X` and their targets."""
        if not callable(self.weights):
            checks.one_of("weights", self.weights, voting.NAMES)
        with self._fitting(X) as (draft, table):
            draft._fit_targets(y, table.shape[0])
            draft._fit_rows(table)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """With `X=None`, each fitted row is predicted from the others."""
        return self._combine(*self._ballots(X))

    def _ballots(self, X: Any) -> tuple[NDArray[Any], Doubles | None]:
        distances, indices = self._search(X)
        return self._targets[indices], voting.vote_weights(distances, self.weights)

    @abstractmethod
    def _fit_targets(self, y: Any, rows: int) -> None: ...

    @abstractmethod
    def _combine(self, targets: NDArray[Any], weights: Doubles | None) -> NDArray[Any]: ...

    def _private_arrays(self) -> Arrays:
        return {**super()._private_arrays(), "targets": self._targets}

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self._targets = arrays["targets"]
        if len(self._targets) != self.n_samples_fit_:
            raise ValueError("its rows and its targets differ in number")


class KNeighborsClassifier(ClassifierMixin, Predictor):  # type: ignore[misc]
    """Predicts the class that most of a row's nearest neighbours have.

    A tied vote goes to the class of the nearest tied neighbour, whatever the classes are called.

    Args:
        weights: Votes are "uniform", by inverse "distance", or by a function of the distances.
        n_neighbors and the rest: As in `NearestNeighbors`.
    """

    def predict_proba(self, X: Any) -> Doubles:
        """Each class's share of the vote, in the order of `classes_`."""
        return voting.shares(*self._ballots(X), len(self.classes_))

    def _fit_targets(self, y: Any, rows: int) -> None:
        self.classes_, self._targets = as_classes(y, rows)

    def _combine(self, targets: NDArray[Any], weights: Doubles | None) -> NDArray[Any]:
        return self.classes_[voting.winners(targets, weights, len(self.classes_))]

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        if (
            self._targets.dtype != np.intp
            or not np.isin(self._targets, range(len(self.classes_))).all()
        ):
            raise ValueError("its targets are not among its classes")


class KNeighborsRegressor(MultiOutputMixin, RegressorMixin, Predictor):  # type: ignore[misc]
    """Predicts the mean of the targets of a row's nearest neighbours, for one or more outputs.

    The parameters are those of `KNeighborsClassifier`.
    """

    def _fit_targets(self, y: Any, rows: int) -> None:
        self._targets = as_numbers(y, rows)

    def _combine(self, targets: NDArray[Any], weights: Doubles | None) -> NDArray[Any]:
        return voting.average(targets, weights)
