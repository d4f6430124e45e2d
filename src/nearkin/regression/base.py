"""What least squares and the logit share: their inputs, their coefficients and their table."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.dense import refuse_overflow
from .._base.estimator import as_sample_weight
from .._base.inputs import Inputs, NumericModel
from .._base.runtime import job_for_cells, running
from .._base.storage import Arrays
from .._kernels import kernels
from .._kernels.blas import one_blas_thread
from .._kernels.protocol import Doubles, Job, Reals
from .design import Design, Survey
from .fingerprint import Fingerprint, noise_for
from .levels import Levels, with_sorted_categories
from .summary import Summary, coefficient_table


class Data(NamedTuple):
    rows: Reals
    targets: Doubles
    weights: Doubles

    def part(self, chosen: NDArray[Any]) -> Self:
        return type(self)(self.rows[chosen], self.targets[chosen], self.weights[chosen])

    def weighty(self) -> Self:
        """Without the rows of weight 0."""
        return self if self.weights.all() else self.part(self.weights > 0)


class Regression(NumericModel):
    fit_intercept: bool
    n_jobs: int | None

    coef_: Doubles
    intercept_: Any
    covariance_: Doubles  # of the intercept and then the coefficients
    log_likelihood_: float
    n_samples_: int
    df_model_: int
    _FIGURES: ClassVar[tuple[str, ...]]  # the fitted numbers that a saved file must hold

    @abstractmethod
    def _learn_targets(self, y: Any, rows: int) -> Doubles: ...

    @abstractmethod
    def _estimate(self, data: Data, job: Job) -> None: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Text and category columns become dummies. A redundant input is named and dropped."""
        checks.true_or_false("fit_intercept", self.fit_intercept)
        with (
            self._fitting(X) as (draft, table),
            one_blas_thread(min(table.shape)),
            running("Fitting", self.n_jobs) as job,
        ):
            draft._estimate(draft._learn_data(table, y, sample_weight).weighty(), Job(job.threads))
            if dropped := draft.dropped_:
                checks.warn(f"{_redundant(dropped)}; the fit is that without them")
        return self

    def _learn_data(self, table: Any, y: Any, sample_weight: Any) -> Data:
        self._inputs, rows = Inputs.fit(table, self.nominal, True, bool(self.fit_intercept))
        if levels := Levels.declared(self._inputs.columns, table):
            del rows
            self._inputs = Inputs(levels, True, bool(self.fit_intercept))
            rows = self._inputs.encode(table)
        if not rows.shape[1]:
            raise ValueError("X has no inputs: each of its columns has only one category")
        self._roundings = _roundings(table, rows)[self._inputs.sources]
        targets = self._learn_targets(y, len(rows))
        weights = self._weighed(targets, as_sample_weight(sample_weight, len(rows)))
        if not 1e-50 < weights.max() < 1e50:
            raise ValueError("the weights are too large or small: rescale them")
        return Data(rows, targets, weights)

    def _weighed(self, targets: Doubles, weights: Doubles) -> Doubles:
        return weights

    def _survey(self, data: Data, series: Doubles, job: Job) -> Survey:
        return Survey(
            data.rows,
            data.weights,
            series,
            self.fit_intercept,
            self._inputs.names,
            self._roundings,
            job,
        )

    def _learn_design(self, data: Data, job: Job, penalised: bool = False) -> Design:
        noise = noise_for(data.weights)
        survey = self._survey(data, noise[None], job)
        design = survey.whole() if penalised else survey.independent()
        self._fingerprint = Fingerprint.of(survey, noise, data.targets)
        self._is_used = np.count_nonzero(design.to_coefficients[1:], axis=1) > 0
        self.n_samples_, self.df_model_ = len(noise), int(self._is_used.sum())
        self._has_intercept = bool(self.fit_intercept)
        return design

    @property
    def dropped_(self) -> list[str]:
        """The inputs that are combinations of earlier ones. Their coefficients are 0."""
        return [
            name for name, used in zip(self.input_names_, self._is_used, strict=True) if not used
        ]

    @property
    def reference_levels_(self) -> dict[str, Any]:
        """Each nominal column's first category, if its others are measured against that."""
        self._check_fitted()
        columns = self._inputs.columns
        return {
            columns.names[place]: labels[:1].tolist()[0]
            for place, labels in enumerate(columns.categories)
            if labels is not None and self._inputs.omitted[place]
        }

    @property
    def _rank(self) -> int:
        return self.df_model_ + self._has_intercept

    @property
    def _coefficients(self) -> Doubles:
        return np.append(self.intercept_, self.coef_)

    def _linear_values(self, X: Any) -> Doubles:
        rows = self._encode(X)
        job = job_for_cells(rows.size, self.n_jobs)
        coefficients = np.append(self.coef_, self.intercept_).astype(np.float64, copy=False)
        values = kernels().project(rows, np.zeros(rows.shape[1]), coefficients, job)
        refuse_overflow(values, "the model")
        return values

    def _summary(
        self,
        title: str,
        covariance: Doubles,
        df: float | None,
        level: float,
        statistics: dict[str, float],
        notes: list[str],
    ) -> Summary:
        shown = np.append(self._has_intercept, self._is_used)
        names = np.array(["intercept", *self._inputs.names], object)[shown]
        errors = np.sqrt(covariance.diagonal()[shown].clip(0))
        table = coefficient_table(names.tolist(), self._coefficients[shown], errors, df, level)
        notes = [*notes, f"Intervals are {100 * level:g}%"]
        if levels := self.reference_levels_:
            notes.append("Reference levels: " + ", ".join(f"{k}={v}" for k, v in levels.items()))
        if self.dropped_:
            notes.append("Dropped, since " + _redundant(self.dropped_))
        return Summary(title, table, statistics, notes)

    def _private_arrays(self) -> Arrays:
        is_fitted = np.append(self._has_intercept, self._is_used)
        return {**super()._private_arrays(), **self._fingerprint._asdict(), "is_fitted": is_fitted}

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(with_sorted_categories(arrays))
        self._fingerprint = kept = Fingerprint(*(arrays[name] for name in Fingerprint._fields))
        is_fitted = arrays["is_fitted"].astype(bool)
        self._has_intercept, self._is_used = bool(is_fitted[0]), is_fitted[1:]
        levels = Levels.restored(self._inputs.columns, arrays)
        self._inputs = Inputs(levels, True, self._has_intercept)
        width = len(self._inputs.names)
        vectors = self._is_used, self.coef_.ravel(), kept.means, kept.spreads, kept.marks
        shapes = {vector.shape for vector in (*vectors, kept.sums[0], kept.ends[1])}
        if shapes != {(width,)} or self.covariance_.shape != (width + 1, width + 1):
            raise ValueError("its coefficients do not fit its columns")
        if np.size(self.intercept_) != 1 or not np.isfinite(self._coefficients).all():
            raise ValueError("its coefficients are damaged")
        for name in ("n_samples_", "df_model_", "log_likelihood_", *self._FIGURES):
            if not isinstance(getattr(self, name), int | float):
                raise ValueError(f"its {name} is no number")


def _roundings(table: Any, rows: Reals) -> Doubles:
    """The relative error of each column's values. A frame may hold float32 beside wider types."""
    is_narrow = np.full(table.shape[1], rows.dtype == np.float32)
    if not isinstance(table, np.ndarray):
        types = table.dtypes if hasattr(type(table), "dtypes") else table.schema.types
        is_narrow |= [str(kind).lower() in ("float32", "float") for kind in types]
    return np.where(is_narrow, 2.0**-23, 1e-14)  # files often keep only 15 digits


def _redundant(names: list[str]) -> str:
    return f"these inputs are constant or combinations of earlier ones: {checks.listed(names)}"
