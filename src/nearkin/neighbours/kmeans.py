"""k-means by Lloyd's rounds, as a scikit-learn estimator."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning

from .._base import charts, checks
from .._base.columns import names_of
from .._base.dense import as_matrix, as_table, column_names
from .._base.estimator import Estimator, as_sample_weight
from .._base.runtime import running, thread_count
from .._base.seeds import as_random_state
from .._base.storage import Arrays
from .._kernels import kernels
from .._kernels.protocol import Doubles, Indices, Job, Minkowski, Reals
from .counts import sorted_counts
from .space import Space

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_EUCLIDEAN = Space(cosine=False, p=2, used=None, weights=None)
_HEAVIEST = 1e30  # beyond it a weighted sum of squares could overflow


class Clustering(NamedTuple):
    inertia: float
    centres: Reals
    labels: Indices
    rounds: int


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):  # type: ignore[misc]
    """Parts the rows into clusters around their means. No cluster is empty.

    Args:
        n_clusters: How many. With fewer distinct rows, some centres coincide, with a warning.
        init: "k-means++", "random" rows, or the centres to start from.
        n_init: Restarts, of which the lowest inertia is kept; "auto" is 10 for "random", else 1.
        max_iter: The most rounds of each.
        tol: Stop once the centres' squared moves sum to this share of the columns' mean variance.
        random_state: Seeds the starts.
        nominal: Numeric columns that hold codes. They, and text, become a dummy for each category.
        n_jobs: Threads. No result depends on it.

    Attributes:
        cluster_centers_, labels_, n_iter_: The centres, each row's nearest, and the rounds run.
        inertia_: The weighted sum of the rows' squared distances from their centres.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
        nominal: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.nominal = nominal
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        k = checks.whole_number("n_clusters", self.n_clusters)
        max_iter = checks.whole_number("max_iter", self.max_iter)
        checks.non_negative("tol", self.tol)
        with self._fitting(X) as (draft, table), running("Clustering", self.n_jobs) as job:
            space = draft._space = _EUCLIDEAN.with_dummies(table, self.nominal)
            rows = squarable_points(table, space=space)
            weights = as_sample_weight(sample_weight, len(rows))
            if k > (counted := np.count_nonzero(weights)):
                which = "rows" if counted == len(rows) else "rows whose sample_weight is not 0"
                raise ValueError(f"n_clusters is {k}, but X has only n_samples = {counted} {which}")
            if weights.max() > _HEAVIEST:
                raise ValueError(f"sample_weight goes beyond {_HEAVIEST:g}: rescale it")
            names = None if isinstance(self.init, str) else column_names(self.init)
            if names and column_names(table) not in (None, names):
                raise ValueError(f"X has the columns {column_names(table)}, but init has {names}")
            tolerance = self.tol and self.tol * _mean_variance(rows, weights, job)
            starts = draft._starts(rows, weights, Job(job.threads))
            best = min(
                (_lloyd(rows, weights, start, max_iter, tolerance, job) for start in starts),
                key=lambda run: run.inertia,
            )
            _share_duplicates(rows, weights, best)
            draft.inertia_, draft.cluster_centers_, draft.labels_, draft.n_iter_ = best
        return self

    def predict(self, X: Any) -> Indices:
        """Each row's nearest centre; a tie goes to the lower."""
        rows, centres = self._with_centres(X)
        no_weights, job = np.zeros(len(rows)), Job(thread_count(self.n_jobs))
        return kernels().assign_to_centres(rows, no_weights, centres, job)[0]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The inertia of `X` about the fitted centres, negated."""
        rows, centres = self._with_centres(X)
        weights, job = as_sample_weight(sample_weight, len(rows)), Job(thread_count(self.n_jobs))
        return -_weighted_sum(kernels().assign_to_centres(rows, weights, centres, job)[1], weights)

    def transform(self, X: Any) -> Reals:
        """Each row's distance from each centre."""
        job = Job(thread_count(self.n_jobs))
        rows, centres = self._with_centres(X)
        checks.rows_fit_in_memory(len(rows), len(centres), "distances")
        return kernels().pairwise_distances(rows, centres, Minkowski(2), False, False, job)

    def elbow(self, X: Any, ks: Iterable[int] = range(1, 11), sample_weight: Any = None) -> "Elbow":
        """The inertia of a copy of this model for each number of clusters."""
        import pandas as pd

        counts = sorted_counts(ks)
        fits = (
            clone(self).set_params(n_clusters=k).fit(X, sample_weight=sample_weight) for k in counts
        )
        inertia = np.array([model.inertia_ for model in fits])
        chord = np.interp(counts, [counts[0], counts[-1]], inertia[[0, -1]])
        return Elbow(
            pd.DataFrame({"k": counts, "inertia": inertia}), counts[np.argmax(chord - inertia)]
        )

    def _starts(self, rows: Reals, weights: Doubles, job: Job) -> Iterable[Reals]:
        k, random = self.n_clusters, as_random_state(self.random_state)
        restarts = None if self.n_init == "auto" else checks.whole_number("n_init", self.n_init)
        if not (isinstance(self.init, str) or callable(self.init)):
            given = as_table(self.init, "init")  # rows like those of X, or centres
            space = self._space if given.shape[1] == self.n_features_in_ else _EUCLIDEAN
            centres = squarable_points(given, "init", may_be_tiny=True, space=space)
            if centres.shape != (k, rows.shape[1]):
                raise ValueError(
                    f"init must have the shape {k, rows.shape[1]}, not {centres.shape}"
                )
            return [centres.astype(rows.dtype)]
        checks.one_of("init", self.init, ("k-means++", "random"))
        if self.init == "k-means++":
            return (_spread_out(rows, weights, k, random, job) for _ in range(restarts or 1))
        chances = weights / weights.sum()
        return (
            rows[random.choice(len(rows), k, replace=False, p=chances)]
            for _ in range(restarts or 10)
        )

    def _with_centres(self, X: Any) -> tuple[Reals, Reals]:
        rows = squarable_points(self._as_fitted_table(X), may_be_tiny=True, space=self._space)
        dtype = np.result_type(rows, self.cluster_centers_)
        return rows.astype(dtype, copy=False), np.ascontiguousarray(self.cluster_centers_, dtype)

    @property
    def input_names_(self) -> list[str]:
        """What the centres' coordinates stand for: numeric columns, and dummies."""
        self._check_fitted()
        if self._space.dummies is not None:
            return list(self._space.dummies.names)
        return list(vars(self).get("feature_names_in_", names_of(self.cluster_centers_)))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _private_arrays(self) -> Arrays:
        return self._space.dummy_arrays()

    def _restore(self, arrays: Arrays) -> None:
        self._space = _EUCLIDEAN.with_saved_dummies(arrays, self.n_features_in_)
        width = as_matrix(as_table(self.cluster_centers_)).values.shape[1]
        if width != self._space.width(self.n_features_in_):
            raise ValueError("its centres do not have the columns that it states")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(frozen=True, repr=False)
class Elbow:
    """`table` has each k's inertia. `best_k` lies farthest below the line between its ends."""

    table: "pd.DataFrame"
    best_k: int

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The inertia against the number of clusters."""
        ks, inertia = self.table["k"], self.table["inertia"]
        elbow = (self.best_k, inertia[ks == self.best_k].item(), f"elbow at k = {self.best_k}")
        return charts.curve_over_counts(ax, ks, inertia, "clusters, k", "inertia", elbow)

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False)}\nelbow at k = {self.best_k}"


def squarable_points(
    table: Any, name: str = "X", may_be_tiny: bool = False, space: Space = _EUCLIDEAN
) -> Reals:
    """The table's rows, in a type in which their squared distances neither overflow nor vanish."""
    values, largest = space.points(table, name)
    if not space.moderate(max(largest, 1) if may_be_tiny else largest, 1e130):
        raise ValueError(f"{name}'s values, of size {largest:g}, cannot be squared: rescale them")
    return values


def _weighted_sum(values: Reals, weights: Doubles) -> float:
    return float(np.einsum("i,i->", values, weights))  # unlike BLAS, the same for any threads


def _mean_variance(rows: Reals, weights: Doubles, job: Job) -> float:
    total = kernels().assign_to_centres(rows, weights, rows[:1], job)[2]
    mean = (total[:, :-1] / total[:, -1:]).astype(rows.dtype)
    squares = kernels().assign_to_centres(rows, weights, mean, job)[1]
    return float(_weighted_sum(squares, weights) / total[0, -1] / rows.shape[1])


def _spread_out(
    rows: Reals, weights: Doubles, k: int, random: np.random.RandomState, job: Job
) -> Reals:
    """Greedy k-means++: of a few rows drawn by squared distance, each step takes the best."""
    chosen: list[int] = []
    nearest = np.full(len(rows), np.inf, rows.dtype)
    for step in range(k):
        chances = np.cumsum(nearest * weights if step else weights)
        draws = random.uniform(size=2 + int(np.log(k)) if step else 1) * chances[-1]
        trials = np.searchsorted(chances, draws, side="right").clip(max=len(rows) - 1)
        squares = kernels().pairwise_distances(rows, rows[trials], Minkowski(2), True, False, job)
        outcomes = [np.minimum(column, nearest) for column in squares.T]
        best = int(np.argmin([_weighted_sum(outcome, weights) for outcome in outcomes]))
        chosen.append(trials[best])
        nearest = outcomes[best]
    return rows[chosen]


def _assign_to_all(
    rows: Reals, weights: Doubles, centres: Reals, job: Job
) -> tuple[Indices, Reals, Doubles]:
    """Assign the rows, moving each centre that gets none to a row that is far from its own.

    Centres stay without rows only if every row lies on one.
    """
    while True:
        labels, squares, totals = kernels().assign_to_centres(rows, weights, centres, job)
        empty = np.flatnonzero(totals[:, -1] == 0)
        remote = np.flatnonzero((squares > 0) & (weights > 0)) if len(empty) else empty
        if not len(remote):
            return labels, squares, totals
        # Each pass puts at least one more row at distance 0 for good, so this ends.
        farthest = remote[np.argsort(-squares[remote], kind="stable")[: len(empty)]]
        centres[empty[: len(farthest)]] = rows[farthest]


def _share_duplicates(rows: Reals, weights: Doubles, run: Clustering) -> None:
    """Where distinct rows are too few, give each empty cluster a copy of another's row."""
    counted = np.flatnonzero(weights)
    empty = np.flatnonzero(np.bincount(run.labels[counted], minlength=len(run.centres)) == 0)
    if len(empty):
        firsts = np.unique(run.labels[counted], return_index=True)[1]
        spare = np.delete(counted, firsts)[: len(empty)]
        run.labels[spare], run.centres[empty] = empty, rows[spare]
        problem = f"X has only {len(firsts)} distinct rows, so some of the centres coincide"
        checks.warn(problem, ConvergenceWarning)


def _lloyd(
    rows: Reals, weights: Doubles, centres: Reals, max_iter: int, tolerance: float, job: Job
) -> Clustering:
    quiet = Job(job.threads)
    labels, squares, totals = _assign_to_all(rows, weights, centres, quiet)
    for rounds in range(1, max_iter + 1):
        if not totals[:, -1].all():
            break
        means = (totals[:, :-1] / totals[:, -1:]).astype(rows.dtype)
        moved = np.square(means - centres, dtype=np.float64).sum()
        if moved > 0:
            centres = means
            labels, squares, totals = _assign_to_all(rows, weights, centres, quiet)
        if moved <= tolerance:
            break
        if job.report:
            job.report(rounds / max_iter)
    return Clustering(_weighted_sum(squares, weights), centres, labels, rounds)
