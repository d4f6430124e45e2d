"""Support vector classification."""

import copy
import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from .._base import checks
from .._base.dense import refuse_overflow
from .._base.estimator import as_sample_weight
from .._base.inputs import NumericModel
from .._base.moments import Moments
from .._base.runtime import running, thread_count
from .._base.storage import Arrays
from .._base.targets import as_classes, class_weights
from .._kernels import kernels
from .._kernels.blas import one_blas_thread
from .._kernels.margin_protocol import KernelFunction
from .._kernels.protocol import Doubles, Job, Reals
from .fitting import Solver, as_c, as_function
from .problem import Machine, Problem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MOST_PAIR_VALUES = 1 << 22


class SVC(ClassifierMixin, NumericModel):  # type: ignore[misc]
    """Minimises sum m max(0, 1 - y (a.x + a_0)) + lam |a|^2, for each pair of classes.

    Args:
        C, lam: Either one, with C = 1 / (2 lam); C is 1 if neither is given. C=inf, or lam=0, is
            the hard margin.
        kernel: "rbf", exp(-gamma |x - z|^2); "poly", (gamma x.z + coef0)^degree; or "linear".
        gamma: A number, "scale" for 1 / (inputs * X.var()), or "auto" for 1 / inputs.
        tol, max_iter: When a kernel's solver ends. -1 is ten million steps, or 100 a row.
        class_weight: "balanced", or a dictionary of factors for the classes' costs m.
        decision_function_shape: With more than two classes, a score for each class ("ovr") or
            for each pair ("ovo").
        nominal: The names or positions of numeric columns that hold codes of categories.
        n_jobs: Threads. No result depends on it.

    Attributes:
        support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_: As in scikit-learn.
        margin_, objective_, duality_gap_: 2 / |a|; |a|^2 / 2 + C times the summed costs; and how
            far at most that lies above the least. With more than two classes, one for each pair.
    """

    classes_: NDArray[Any]
    intercept_: Doubles

    def __init__(
        self,
        *,
        C: float | None = None,
        lam: float | None = None,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        class_weight: Any = None,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        nominal: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.lam = lam
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.nominal = nominal
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """The columns are taken as they are: standardise them first if their units differ."""
        C = as_c(self.C, self.lam)
        checks.one_of("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        checks.positive("tol", self.tol)
        checks.whole_number("max_iter", self.max_iter, least=-1)
        with (
            self._fitting(X) as (draft, table),
            one_blas_thread(min(table.shape)),
            running("Fitting", self.n_jobs) as job,
        ):
            rows = draft._learn_inputs(table)
            draft.classes_, codes = as_classes(y, len(rows))
            weights = as_sample_weight(sample_weight, len(rows))
            costs = (
                weights * class_weights(self.class_weight, draft.classes_, codes, weights)[codes]
            )
            classes = len(draft.classes_)
            # Each pair keeps its rows' places, multipliers and margins, and a kilobyte of objects.
            size = classes * (40 * len(rows) + 500 * classes)
            checks.fits_in_memory(
                size, f"a machine for each pair of {classes:,} classes", "merge some"
            )
            members = draft._members(codes, costs)
            moments = Moments.of(rows, weights, draft._inputs.names, Job(job.threads))
            draft._means, draft._spreads = moments.mean, np.sqrt(moments.variance)
            draft._function = as_function(self.kernel, self.degree, self.gamma, self.coef0, moments)
            solver = Solver(C, draft._function, self.tol, self.max_iter, moments)
            rows = rows.astype(solver.working_type(rows.dtype), copy=False)
            draft._keep(rows, members, list(draft._fit_pairs(solver, rows, costs, members, job)))
        return self

    def decision_function(self, X: Any) -> Doubles:
        """With two classes, a.x + a_0, which is positive for the second."""
        rows = self._encode(X)
        if len(self.classes_) == 2:
            return self._values_of_inputs(rows)[:, 0]
        if self.decision_function_shape == "ovo":
            checks.rows_fit_in_memory(len(rows), 2 * len(self.intercept_), "values")
            return self._values_of_inputs(rows)
        checks.rows_fit_in_memory(len(rows), 2 * len(self.classes_), "values")
        return np.concatenate(list(self._scores_in_blocks(rows)))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that wins most pairs; of several, that with the highest sum of values."""
        rows = self._encode(X)
        if len(self.classes_) == 2:
            best = self._values_of_inputs(rows)[:, 0] > 0
        else:
            best = np.concatenate([scores.argmax(1) for scores in self._scores_in_blocks(rows)])
        labels: NDArray[Any] = self.classes_.take(best)
        return labels

    @property
    def coef_(self) -> Doubles:
        """a, as a row for each pair of classes."""
        self._check_fitted()
        if self._function is not None:
            raise AttributeError("only the linear kernel has coefficients")
        return self._slopes

    def coefficients(self) -> "pd.DataFrame":
        """Each input's `coef`, and its `effect`: |coef| times its standard deviation.

        `share` is of the summed effects. Several pairs of classes are stacked.
        """
        import pandas as pd

        tables = {}
        for pair, slopes in zip(self._pairs, self.coef_, strict=True):
            effects = np.abs(slopes) * self._spreads
            columns = {"coef": slopes, "effect": effects, "share": effects / (effects.sum() or 1)}
            tables[tuple(self.classes_[list(pair)])] = pd.DataFrame(columns, self._inputs.names)
        return (
            pd.concat(tables, names=["class", "against", "input"])
            if len(tables) > 1
            else tables.popitem()[1]
        )

    def shifted(
        self, shift: float | None = None, *, costs: Mapping[Any, float] | None = None
    ) -> Self:
        """A copy whose boundary lies elsewhere within the margin, for two classes.

        `shift`, from -1 to 1, is added to the intercept; above 0 it favours the second class.
        Or give `costs`, of a mistake on a row of each class, for (second - first) / (their sum).
        """
        self._check_fitted()
        labels = self.classes_.tolist()
        if len(labels) != 2 or (shift is None) == (costs is None):
            raise ValueError("shifted needs a model of two classes, and either shift or costs")
        if costs is not None:
            if not (isinstance(costs, Mapping) and set(costs) == set(labels)):
                raise ValueError(f"costs must be a dictionary with a cost for each of {labels}")
            for label in labels:
                checks.positive(f"costs[{label!r}]", costs[label])
            shift = (costs[labels[1]] - costs[labels[0]]) / sum(costs.values())
        other = copy.copy(self)
        other.shift_ = checks.finite_number("shift", shift)
        if abs(other.shift_) > 1:
            raise ValueError(f"shift must lie within the margin, from -1 to 1, not {shift}")
        other.intercept_ = self.intercept_ - self.shift_ + other.shift_
        return other

    def plot(
        self, X: Any = None, y: Any = None, columns: Any = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """The boundary, the margins and the support vectors over two numeric `columns`.

        Other inputs are held at their means. Given X and y, it shows those rows too.
        """
        from .drawing import draw

        self._check_fitted()
        return draw(self, X, y, columns, ax)

    # Fitting

    def _members(self, codes: NDArray[np.intp], costs: Doubles) -> list[NDArray[np.intp]]:
        """Each class's rows that have a cost. A class with none is forgotten."""
        members = [
            np.flatnonzero((codes == code) & (costs > 0)) for code in range(len(self.classes_))
        ]
        self.classes_ = self.classes_[[len(rows) > 0 for rows in members]]
        if len(self.classes_) < 2:
            raise ValueError("a margin needs two classes, but only one class has rows with weight")
        return [rows for rows in members if len(rows)]

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        """Each machine's positive and negative class, in scikit-learn's order."""
        self._check_fitted()
        return (
            [(1, 0)]
            if len(self.classes_) == 2
            else list(combinations(range(len(self.classes_)), 2))
        )

    def _fit_pairs(
        self, solver: Solver, rows: Reals, costs: Doubles, members: list[NDArray[np.intp]], job: Job
    ) -> Iterator[tuple[NDArray[np.intp], Machine, float]]:
        """Each pair's rows, machine and objective."""
        for pair in self._pairs:
            signs = np.zeros(len(rows))
            signs[members[pair[0]]], signs[members[pair[1]]] = 1, -1
            chosen, problem = np.flatnonzero(signs), Problem(rows, signs, costs)
            problem = problem if len(chosen) == len(rows) else problem.part(chosen)
            yield chosen, *solver.solve(problem, self.classes_[sorted(pair)].tolist(), job)

    def _keep(
        self,
        rows: Reals,
        members: list[NDArray[np.intp]],
        parts: list[tuple[NDArray[np.intp], Machine, float]],
    ) -> None:
        chosen, machines, objectives = zip(*parts, strict=True)
        # As in LIBSVM: a column for each row, and in it a multiplier against each other class.
        duals, codes = np.zeros((len(members) - 1, len(rows))), np.zeros(len(rows), np.intp)
        for code, own in enumerate(members):
            codes[own] = code
        for pair, own, machine in zip(self._pairs, chosen, machines, strict=True):
            others = sum(pair) - codes[own]
            duals[others - (others > codes[own]), own] = machine.multipliers
        is_support = np.count_nonzero(duals, axis=0) > 0
        supports = [own[is_support[own]] for own in members]
        self.support_, self.n_support_ = (
            np.concatenate(supports),
            np.array(list(map(len, supports))),
        )
        self.support_vectors_, self.dual_coef_ = rows[self.support_], duals[:, self.support_]
        self.intercept_, self.shift_ = np.array([machine.intercept for machine in machines]), 0.0
        self._slopes = np.array([m.slopes for m in machines if m.slopes is not None])
        self.n_iter_ = np.array([machine.steps for machine in machines])
        self.converged_ = all(machine.converged for machine in machines)
        margins = [2 / math.sqrt(m.squared_norm) if m.squared_norm else math.inf for m in machines]
        self.margin_, self.objective_, self.duality_gap_ = (
            np.array(values) if len(values) > 1 else float(values[0])
            for values in (margins, objectives, [machine.gap for machine in machines])
        )
        if not self.converged_:
            checks.warn(
                f"the fit has not converged after {self.n_iter_.max():,} steps, with a duality "
                f"gap of {np.max(self.duality_gap_):.3g}: standardise the columns, or lower C",
                ConvergenceWarning,
            )

    # Predicting

    def _scores_in_blocks(self, rows: Reals) -> Iterator[Doubles]:
        """The pairs can far outnumber the classes, so their values are never held for all rows."""
        step = 1 + _MOST_PAIR_VALUES // len(self.intercept_)
        for begin in range(0, len(rows), step):
            yield self._class_scores(self._values_of_inputs(rows[begin : begin + step], begin))

    def _values_of_inputs(self, rows: Reals, first_row: int = 0) -> Doubles:
        job = Job(thread_count(self.n_jobs) if len(rows) > 32 else 1)
        if self._function is None:
            origin, planes = (
                np.zeros(rows.shape[1]),
                np.column_stack([self._slopes, self.intercept_]),
            )
            values = np.column_stack(
                [kernels().project(rows, origin, plane, job) for plane in planes]
            )
            refuse_overflow(values, "the model", first_row)
            return values
        dtype = np.result_type(rows, self.support_vectors_)
        rows, vectors = (
            rows.astype(dtype, copy=False),
            self.support_vectors_.astype(dtype, copy=False),
        )
        values, edges = (
            np.tile(self.intercept_[:, None], len(rows)),
            np.cumsum([0, *self.n_support_]),
        )
        pairs = np.array(self._pairs)
        for code in np.flatnonzero(self.n_support_):
            own = slice(edges[code], edges[code + 1])
            factors = np.ascontiguousarray(self.dual_coef_[:, own])
            sums = kernels().kernel_sums(self._function, rows, vectors[own], factors, job)
            values[(pairs == code).any(axis=1)] += sums
        if not np.isfinite(values).all():
            row = first_row + np.argwhere(~np.isfinite(values))[0, 1]
            raise ValueError(f"the kernel overflows in row {row} of X")
        return values.T

    def _class_scores(self, values: Doubles) -> Doubles:
        """Votes, and within a third of one, the summed values."""
        count, values = len(self.classes_), values.T
        votes, sums = np.zeros((2, count, values.shape[1]))
        for code, own in enumerate(np.split(values, np.arange(count - 1, 1, -1).cumsum())):
            wins = own >= 0  # against each later class
            votes[code] += wins.sum(axis=0)
            votes[code + 1 :] += ~wins
            sums[code] += own.sum(axis=0)
            sums[code + 1 :] -= own
        return np.ascontiguousarray((votes + sums / (3 * (np.abs(sums) + 1))).T)

    # Saving

    def _private_arrays(self) -> Arrays:
        own = {"means": self._means, "spreads": self._spreads, "slopes": self._slopes}
        return {
            **super()._private_arrays(),
            **own,
            "function": np.array(self._function or (), float),
        }

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self._means, self._spreads, self._slopes = (
            arrays[n] for n in ("means", "spreads", "slopes")
        )
        function = arrays["function"].tolist()
        checks.finite_number("its shift", self.shift_)
        if not np.isfinite(function).all() or (function and not 0 <= function[0] <= 2**20):
            raise ValueError("its kernel is damaged")
        self._function = KernelFunction(int(function[0]), *function[1:]) if function else None
        classes, width, count = len(self.classes_), len(self._inputs.names), self.n_support_.sum()
        expected = [
            (self.n_support_, (classes,)),
            (self.support_vectors_, (count, width)),
            (self.dual_coef_, (classes - 1, count)),
            (self.intercept_, (len(self._pairs),)),
            (self._slopes, (0,) if function else (len(self._pairs), width)),
            (self._means, (width,)),
            (self._spreads, (width,)),
        ]
        types = {self.dual_coef_.dtype.name, self.intercept_.dtype.name, self._slopes.dtype.name}
        if types != {"float64"} or self.n_support_.dtype.kind != "i":
            raise ValueError("its multipliers or counts have the wrong type")
        if self.n_support_.min() < 0 or not all(
            a.shape == s and np.isfinite(a).all() for a, s in expected
        ):
            raise ValueError("its support vectors do not fit its classes and columns")
