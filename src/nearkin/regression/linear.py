"""Least squares, with inference."""

import math
from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import lapack
from sklearn.base import RegressorMixin
from sklearn.utils.validation import column_or_1d

from .._base.targets import as_numbers
from .._kernels import kernels
from .._kernels.protocol import Doubles, Job
from .._kernels.samples import middle
from .base import Data, Regression
from .summary import Summary, Test


class LinearRegression(RegressorMixin, Regression):  # type: ignore[misc]
    """Least squares with standard errors. On a 0/1 target it is the linear probability model.

    Args:
        fit_intercept: Without one, R^2 and F are measured about 0.
        nominal: The names or positions of numeric columns that hold codes of categories.
        n_jobs: Threads. No result depends on it.

    Attributes:
        coef_, intercept_: The coefficients, in the order of `input_names_`.
        covariance_, robust_covariance_: Of the intercept and the coefficients; classical and HC1.
        r2_, adjusted_r2_, residual_std_, log_likelihood_, rss_, df_model_, df_resid_: Of the fit.
        n_below_0_, n_above_1_: For a 0/1 target, the fitted values outside [0, 1]; else None.
    """

    _FIGURES = "df_resid_", "rss_", "tss_", "r2_", "adjusted_r2_", "residual_std_"

    def __init__(
        self, *, fit_intercept: bool = True, nominal: Any = None, n_jobs: int | None = None
    ) -> None:
        self.fit_intercept = fit_intercept
        self.nominal = nominal
        self.n_jobs = n_jobs

    def predict(self, X: Any) -> Doubles:
        return self._linear_values(X)

    def summary(self, *, robust: bool = False, level: float = 0.95) -> Summary:
        """`robust` errors (White's, as HC1) hold also where the residuals' variance differs."""
        overall = self.f_test(robust=robust)
        statistics = {
            "rows": self.n_samples_,
            "R^2": self.r2_,
            "adjusted R^2": self.adjusted_r2_,
            "residual standard error": self.residual_std_,
            "log-likelihood": self.log_likelihood_,
        }
        title, notes = "Least squares", [repr(overall)] if self.rss_ else []
        if self.n_below_0_ is not None and self.n_above_1_ is not None:
            title = "Linear probability model"
            statistics |= {"fitted below 0": self.n_below_0_, "fitted above 1": self.n_above_1_}
        if not self.rss_:
            notes.append("The fit is exact, which leaves no error to test against")
        if robust:
            notes.append("Standard errors are robust (HC1)")
        covariance = self.robust_covariance_ if robust else self.covariance_
        return self._summary(title, covariance, self.df_resid_, level, statistics, notes)

    def f_test(self, *columns: str, robust: bool = False) -> Test:
        """Whether the coefficients of these columns or inputs, or else of all, are all 0."""
        self._check_fitted()
        tested = np.flatnonzero(self._is_used & (self._inputs.named(columns) if columns else True))
        name = f"F test of {', '.join(columns) or 'all inputs'}"
        statistic = np.nan
        if len(tested) and self.rss_ and not (columns or robust):
            statistic = max(self.tss_ / self.rss_ - 1, 0) * self.df_resid_ / len(tested)
        elif len(tested) and self.rss_:
            covariance = self.robust_covariance_ if robust else self.covariance_
            block = covariance[np.ix_(tested + 1, tested + 1)]
            errors = np.sqrt(block.diagonal())
            scores = self.coef_[tested] / errors
            wald = scores @ np.linalg.lstsq(block / errors / errors[:, None], scores)[0]
            statistic = float(wald) / len(tested)
        return Test(name, float(statistic), len(tested), self.df_resid_)

    def _learn_targets(self, y: Any, rows: int) -> Doubles:
        targets = as_numbers(y, rows)
        targets = targets if targets.ndim == 1 else column_or_1d(targets, warn=True)
        if not 1e-120 < (max(targets.max(), -targets.min()) or 1) < 1e120:
            raise ValueError("the targets in y are too large or small to square: rescale them")
        return targets

    def _estimate(self, data: Data, job: Job) -> None:
        rows, targets, weights = data
        design = self._learn_design(data, job)
        factor = linalg.cholesky(design.gram, check_finite=False)

        def solve(products: Doubles) -> Doubles:
            return np.asarray(lapack.dpotrs(factor, products)[0])

        offset = float(middle(targets[:, None])[0]) if self.fit_intercept else 0.0
        centred = targets - offset
        parameters = solve(design.products(weights * centred))
        residuals = centred - design.values(parameters)
        # The pass for the robust errors also corrects the rounding of the normal equations.
        scores = weights * residuals
        meat, leftover = design.sums(scores * scores, scores)
        correction = solve(leftover)
        coefficients = design.to_coefficients @ parameters + design.to_coefficients @ correction
        coefficients[0] += offset
        # A nearly exact fit shows the last digits, which undoing the centring has cost.
        if self.fit_intercept and np.ptp(residuals[:100]) < 1e-4 * np.ptp(centred[:100]):
            fitted = kernels().project(
                rows, np.zeros(rows.shape[1]), np.roll(coefficients, -1), job
            )
            coefficients += design.to_coefficients @ solve(
                design.products(weights * (targets - fitted))
            )
        self.intercept_, self.coef_ = float(coefficients[0]), coefficients[1:]

        self._measure(centred, offset, residuals, weights, float(leftover @ correction))
        self.covariance_ = design.covariance(factor) * self.residual_std_**2
        inflation = len(rows) / (self.df_resid_ or math.nan) * (self.rss_ > 0)
        self.robust_covariance_ = design.covariance(factor, meat) * inflation
        self.n_below_0_: int | None = None
        self.n_above_1_: int | None = None
        if self.tss_ and targets[0] in (0, 1) and ((targets == 0) | (targets == 1)).all():
            fitted = targets - residuals
            self.n_below_0_, self.n_above_1_ = (
                int((fitted < -1e-12).sum()),
                int((fitted > 1 + 1e-12).sum()),
            )

    def _measure(
        self, centred: Doubles, offset: float, residuals: Doubles, weights: Doubles, gain: float
    ) -> None:
        """The targets are `centred` + `offset`. The correction took `gain` from the squares."""
        count, total = len(centred), float(weights.sum())
        if self.fit_intercept:
            centred = centred - np.einsum("i,i", weights, centred) / total
        self.tss_, rss = (float(np.einsum("i,i", weights * v, v)) for v in (centred, residuals))
        self.df_resid_ = count - self._rank
        # Tests against residuals that are only rounding would give p-values of pure chance.
        rounding = 1e-29 * self.tss_ + 1e-31 * total * offset**2
        self.rss_ = rss - gain if self.df_resid_ and rss - gain > rounding else 0.0
        df = self.df_resid_ or math.nan
        self.residual_std_ = math.sqrt(self.rss_ / df)
        self.r2_ = 1 - self.rss_ / (self.tss_ or math.nan)
        self.adjusted_r2_ = 1 - (1 - self.r2_) * (count - self._has_intercept) / df
        log_variance = math.log(2 * math.pi * self.rss_ / count) if self.rss_ else -math.inf
        self.log_likelihood_ = float(np.log(weights).sum() - count * (log_variance + 1)) / 2
