"""The perceptron: threshold units trained by the classic rule."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from .._base import checks
from .._base.dense import refuse_overflow
from .._base.estimator import as_sample_weight
from .._base.inputs import NumericModel
from .._base.runtime import job_for_cells, running
from .._base.seeds import as_random_state
from .._base.storage import Arrays
from .._base.targets import as_classes, as_known_classes, class_weights
from .._kernels import kernels
from .._kernels.protocol import Doubles, Reals

_THREADS_PAY_AFTER = 200_000  # cells of X
_LARGEST_PRODUCT = 1e280  # of an input and a weight; it leaves room to add up many


class Perceptron(ClassifierMixin, NumericModel):  # type: ignore[misc]
    """A threshold unit, or one for each class against the rest. A mistake adds eta0 * y * x.

    Args:
        fit_intercept: Whether a unit learns its threshold.
        max_iter: The most epochs. None is 1,000, or up to 50,000 for a small table; with `pocket`,
            the last of those starts from a plane that parts the classes, if one was found.
        tol, n_iter_no_change: Where the classes are not separable, a unit stops once so many
            epochs have each failed to lower its best error rate by `tol`. With None it runs on.
        pocket: A unit that does not converge ends on the best weights that it tried, not its last.
        shuffle, random_state: Whether each epoch takes the rows in a new order, and its seed.
        eta0: The learning rate.
        class_weight: "balanced", or a dictionary of factors for the classes' steps.
        nominal: Numeric columns that hold codes of categories.
        n_jobs: Threads, among which the units are shared. No result depends on it.

    Attributes:
        coef_, intercept_: A row of weights and an intercept for each unit.
        converged_: Whether each unit had an epoch without a mistake.
        mistakes_, n_iter_: The units' mistakes in each epoch of the last call, and those epochs.
    """

    classes_: NDArray[Any]
    coef_: Doubles
    intercept_: Doubles

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        max_iter: int | None = None,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        pocket: bool = True,
        shuffle: bool = True,
        random_state: Any = 0,
        eta0: float = 1.0,
        class_weight: Any = None,
        nominal: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.pocket = pocket
        self.shuffle = shuffle
        self.random_state = random_state
        self.eta0 = eta0
        self.class_weight = class_weight
        self.nominal = nominal
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Train from the given weights, or from zeros."""
        self._check_parameters()
        with self._fitting(X) as (draft, table):
            rows = draft._learn_inputs(table)
            draft.classes_, codes = as_classes(y, len(rows))
            start = _start(len(draft.classes_), rows.shape[1], coef_init, intercept_init)
            epochs = self.max_iter or max(1000, 10**9 // (rows.size + 20_000))
            unfinished = draft._train(rows, codes, sample_weight, start, epochs, self.pocket)
        if unfinished and self.tol is not None:
            problem = (
                f"the perceptron still made mistakes after {epochs:,} epochs, though the classes "
                "may be separable: standardise the columns, or raise max_iter"
            )
            checks.warn(problem, ConvergenceWarning)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch of the plain rule. The first call needs all the `classes`."""
        self._check_parameters()
        if isinstance(self.class_weight, str):
            raise ValueError("partial_fit cannot balance classes: give class_weight a dictionary")
        named = None if classes is None else as_classes(list(classes), len(classes))[0]
        if hasattr(self, "classes_"):
            if named is not None and named.tolist() != self.classes_.tolist():
                raise ValueError(f"classes is {named}, but was {self.classes_} before")
            rows, start = self._encode(X), np.column_stack([self.coef_, self.intercept_])
            codes = as_known_classes(y, len(rows), self.classes_)
            self._train(rows, codes, sample_weight, start)
            return self
        if named is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        with self._fitting(X) as (draft, table):
            rows, draft.classes_ = draft._learn_inputs(table), named
            start = _start(len(named), rows.shape[1], None, None)
            draft._train(rows, as_known_classes(y, len(rows), named), sample_weight, start)
        return self

    @np.errstate(over="ignore", invalid="ignore")
    def decision_function(self, X: Any) -> Doubles:
        """Each unit's sum. Two classes have one, which is positive for the second."""
        rows = self._encode(X)
        checks.rows_fit_in_memory(len(rows), len(self.coef_), "sums")
        sums: Doubles
        if len(self.coef_) == 1 and len(rows) > 100:  # a product would copy float32 rows
            plane, job = (
                np.append(self.coef_, self.intercept_),
                job_for_cells(rows.size, self.n_jobs),
            )
            sums = kernels().project(rows, np.zeros(rows.shape[1]), plane, job)[:, None]
        else:
            sums = rows @ self.coef_.T
            sums += self.intercept_
        refuse_overflow(sums, "the perceptron")
        return sums[:, 0] if len(self.coef_) == 1 else sums

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest sum; a tie goes to the first."""
        sums = self.decision_function(X)
        return self.classes_.take(sums > 0 if sums.ndim == 1 else sums.argmax(axis=1))

    def _check_parameters(self) -> None:
        for name in ("fit_intercept", "pocket", "shuffle"):
            checks.true_or_false(name, getattr(self, name))
        checks.whole_number("n_iter_no_change", self.n_iter_no_change)
        if self.max_iter is not None:
            checks.whole_number("max_iter", self.max_iter)
        if self.tol is not None:
            checks.non_negative("tol", self.tol)
        checks.positive("eta0", self.eta0)

    def _steps(self, codes: NDArray[np.intp], sample_weight: Any) -> Doubles:
        weights = as_sample_weight(sample_weight, len(codes))
        weights *= class_weights(self.class_weight, self.classes_, codes, None)[codes]
        if not weights.any():
            raise ValueError("class_weight leaves no row any weight")
        return weights * float(self.eta0)

    def _train(
        self,
        rows: Reals,
        codes: NDArray[np.intp],
        sample_weight: Any,
        start: Doubles,
        epochs: int = 1,
        pocket: bool = False,
    ) -> bool:
        """Set the fitted attributes, all at the end. True if more epochs might converge."""
        from .perceptron_unit import Unit

        checks.fits_in_memory(
            8 * len(start) * len(rows), f"a unit for each of {len(start):,} classes", "merge some"
        )
        steps = self._steps(codes, sample_weight)
        size = max(float(rows.max()), -float(rows.min()), 1)
        if not size * size * max(float(steps.max()), 1) < _LARGEST_PRODUCT:
            raise ValueError("X, eta0 or the weights are so large that sums overflow: rescale them")
        order, tol = np.flatnonzero(steps), self.tol or 0
        patience = epochs + 1 if self.tol is None else self.n_iter_no_change
        positives = range(len(start)) if len(start) > 1 else [1]
        units = active = [
            Unit(rows, np.where(codes == positive, steps, -steps), weights, self.fit_intercept, tol)
            for positive, weights in zip(positives, start, strict=True)
        ]
        random = as_random_state(self.random_state) if self.shuffle else None
        mistakes: list[int] = []
        hopeless = False
        with running("Training", self.n_jobs) as job, ThreadPoolExecutor(job.threads) as pool:
            shared = min(job.threads, len(units)) > 1 and rows.size > _THREADS_PAY_AFTER
            each: Any = pool.map if shared else map
            while active and len(mistakes) < epochs:
                if pocket and self.max_iter is None and len(mistakes) == epochs - 1:
                    for unit in active:  # on a thin margin the rule may need billions of epochs
                        unit.take_plane()
                if random:
                    random.shuffle(order)
                mistakes.append(sum(each(lambda unit: unit.learn(order), active)))
                # Separable classes stall too, so that stops no unit while all may yet converge.
                stalled = [unit for unit in active if unit.stale >= patience and not unit.converged]
                hopeless = hopeless or any(unit.is_hopeless(order) for unit in stalled)
                stopped = stalled if hopeless else []
                active = [unit for unit in active if not (unit.converged or unit in stopped)]
            if pocket:
                start = np.array(list(each(lambda unit: unit.best(order), units)))
        self.coef_, self.intercept_ = start[:, :-1].copy(), start[:, -1].copy()
        self.converged_ = all(unit.converged for unit in units)
        self.mistakes_, self.n_iter_ = np.array(mistakes), len(mistakes)
        return bool(active) and not hopeless

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        units, inputs = _unit_count(len(self.classes_)), len(self._inputs.sources)
        shapes = self.classes_.ndim, self.coef_.shape, self.intercept_.shape
        if shapes != (1, (units, inputs), (units,)):
            raise ValueError("its weights do not fit its classes and columns")
        if not (np.isfinite(self.coef_).all() and np.isfinite(self.intercept_).all()):
            raise ValueError("its weights are not finite")


def _unit_count(classes: int) -> int:
    if classes < 2:
        raise ValueError("a perceptron needs two classes or more, but has only one class")
    return classes if classes > 2 else 1


def _start(classes: int, inputs: int, coef_init: Any, intercept_init: Any) -> Doubles:
    start = np.zeros((_unit_count(classes), inputs + 1))
    parts = (
        ("coef_init", coef_init, start[:, :-1]),
        ("intercept_init", intercept_init, start[:, -1]),
    )
    for name, given, part in parts:
        if given is not None:
            values = np.array(given, np.float64, ndmin=part.ndim)
            if values.shape != part.shape:
                raise ValueError(f"{name} must have the shape {part.shape}, not {values.shape}")
            if not (np.abs(values) < _LARGEST_PRODUCT**0.5).all():
                raise ValueError(
                    f"{name} must be finite, and below {_LARGEST_PRODUCT**0.5:g} in size"
                )
            part[:] = values
    return start
