"""The logit, by maximum likelihood, with inference."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from .._base import checks
from .._base.storage import Arrays
from .._base.targets import as_classes, class_weights
from .._kernels.protocol import Doubles, Job
from .._kernels.statistics_protocol import NO_SERIES
from .base import Data, Regression
from .newton import Likelihood, Separated
from .summary import Summary, Test

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SeparationError(ValueError):
    """The logit has no estimate. The one argument lists the columns at fault."""

    @property
    def finding(self) -> str:
        return f"the classes are separated, completely or in part, by {checks.listed(self.args[0])}"

    def __str__(self) -> str:
        return (
            f"{self.finding}, so the logit has no finite estimate: leave out or merge what gives "
            "the class away, or ask for a penalty (penalty='l2', with C=1 or another)"
        )


class LogisticRegression(ClassifierMixin, Regression):  # type: ignore[misc]
    """p = 1 / (1 + exp(-(a + b.x))) for the second of two classes. By default it has no penalty.

    Args:
        penalty, C: "l2" subtracts |b|^2 / (2 C) from the log-likelihood, with C = 1 unless given.
            A finite C alone asks for it too.
        fit_intercept: Without one, the model of comparison has p = 1/2.
        class_weight: "balanced", or a dictionary of factors for the classes' weights.
        tol: The fit ends with a step that moves no row's log odds by more.
        max_iter: The most Newton steps.
        nominal: The names or positions of numeric columns that hold codes of categories.
        n_jobs: Threads. No result depends on it.

    Attributes:
        coef_, intercept_: As in scikit-learn, a row in the order of `input_names_`, and one number.
        covariance_: Of the intercept and the coefficients.
        log_likelihood_, null_log_likelihood_: Of the fit, and of the intercept alone.
        chi_square_, df_model_, chi_square_pvalue_: The test of all the inputs together.
        percent_correct_, mcfadden_r2_, cox_snell_r2_, nagelkerke_r2_: Of the fit.
    """

    classes_: NDArray[Any]
    _FIGURES = (
        "ridge_",
        "null_log_likelihood_",
        "chi_square_",
        "percent_correct_",
        "mcfadden_r2_",
        "cox_snell_r2_",
        "nagelkerke_r2_",
    )

    def __init__(
        self,
        penalty: str | None = None,
        *,
        C: float | None = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-6,
        max_iter: int = 100,
        nominal: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.nominal = nominal
        self.n_jobs = n_jobs

    def decision_function(self, X: Any) -> Doubles:
        """The log odds of the second class."""
        return self._linear_values(X)

    def predict_proba(self, X: Any) -> Doubles:
        values = self._linear_values(X)
        odds_against = np.empty((len(values), 2))
        odds_against[:, 0], odds_against[:, 1] = values, -values
        with np.errstate(over="ignore"):  # NumPy's exp is vectorised, and SciPy's expit is not
            return np.asarray(1 / (1 + np.exp(odds_against)))

    def predict_log_proba(self, X: Any) -> Doubles:
        return np.asarray(special.log_expit(self._linear_values(X)[:, None] * [-1, 1]))

    def predict(self, X: Any) -> NDArray[Any]:
        """The more probable class; a tie goes to the first."""
        is_second = self._linear_values(X) > 0
        return self.classes_.take(is_second)

    def summary(self, *, level: float = 0.95) -> Summary:
        self._check_fitted()
        statistics = {
            "rows": self.n_samples_,
            "log-likelihood": self.log_likelihood_,
            "null log-likelihood": self.null_log_likelihood_,
            "percent correct": self.percent_correct_,
            "McFadden's R^2": self.mcfadden_r2_,
            "Cox-Snell's R^2": self.cox_snell_r2_,
            "Nagelkerke's R^2": self.nagelkerke_r2_,
        }
        notes = [repr(Test("Model test", self.chi_square_, self.df_model_))]
        if self.ridge_:
            notes.append("The penalty shrinks the estimates, so errors and tests are only a guide")
        if self.class_weight is not None:
            notes.append("Class weights count as rows, so errors and tests are only a guide")
        title = "Logit of {1!r} against {0!r}".format(*self.classes_.tolist())
        summary = self._summary(title, self.covariance_, None, level, statistics, notes)
        with np.errstate(over="ignore"):
            summary.table["odds_ratio"] = np.exp(summary.table["coef"])
        return summary

    def plot(
        self,
        column: str | int | None = None,
        X: Any = None,
        y: Any = None,
        *,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The S-curve over one numeric column, the others at their means, and any rows given."""
        from .s_curve import draw

        self._check_fitted()
        return draw(self, column, X, y, ax)

    def _learn_targets(self, y: Any, rows: int) -> Doubles:
        self.classes_, codes = as_classes(y, rows)
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes: "
                "wrap the model in scikit-learn's OneVsRestClassifier"
            )
        return 2.0 * codes - 1

    def _weighed(self, targets: Doubles, weights: Doubles) -> Doubles:
        if self.class_weight is None:
            return weights
        codes = (targets > 0).astype(np.intp)
        return weights * class_weights(self.class_weight, self.classes_, codes, weights)[codes]

    def _ridge(self) -> float:
        checks.one_of("penalty", self.penalty, (None, "l2"))
        if self.C is None or math.inf == self.C:
            return float(self.C is None and self.penalty == "l2")
        checks.positive("C", self.C)
        return 1 / float(self.C)

    def _estimate(self, data: Data, job: Job) -> None:
        _, signs, weights = data
        checks.positive("tol", self.tol)
        checks.whole_number("max_iter", self.max_iter)
        if signs.min() == signs.max():
            raise ValueError("the logit needs rows of two classes, but they have only one class")
        self.ridge_ = self._ridge()
        design = self._learn_design(data, job, penalised=self.ridge_ > 0)
        slopes = design.to_coefficients[1:]
        likelihood = Likelihood(design, signs, weights, self.ridge_ * slopes.T @ slopes)

        def lack_rank(chosen: NDArray[np.bool_]) -> bool:
            part = data.part(chosen)
            if not (len(part.rows) and (self.fit_intercept or part.rows.any())):
                return True
            return len(self._survey(part, NO_SERIES, job).independent().used) < len(design.used)

        tol = min(
            self.tol, 0.01
        )  # with more, the steady steps of a separation would pass for an end
        try:
            optimum = likelihood.maximise(
                likelihood.start(), tol, self.max_iter, None if self.ridge_ else lack_rank
            )
        except Separated as separated:
            raise SeparationError(self._separating(data, slopes @ separated.direction)) from None
        if not optimum.converged:
            checks.warn(
                f"the fit had not converged after max_iter={self.max_iter} steps",
                ConvergenceWarning,
            )
        coefficients = design.to_coefficients @ optimum.parameters
        self.intercept_, self.coef_ = coefficients[:1], coefficients[None, 1:]
        self.covariance_, self.n_iter_ = design.covariance(optimum.factor), optimum.steps
        self.log_likelihood_ = likelihood.of_margins(optimum.margins)
        self._measure(signs, weights, optimum.margins)

    def _separating(self, data: Data, direction: Doubles) -> list[str]:
        """The inputs that separate the classes alone, or else those that do so together."""
        inputs = self._inputs
        first, second = (data.rows[data.targets == sign] for sign in (-1, 1))
        is_alone = np.zeros(len(direction), bool)
        for low, high in ((first.max(0), second.min(0)), (second.max(0), first.min(0))):
            is_alone |= low <= high if self.fit_intercept else (low <= 0) & (high >= 0)
        names = [inputs.names[place] for place in np.flatnonzero(is_alone & self._is_used)]
        for column, level in self.reference_levels_.items() if self.fit_intercept else ():
            is_own = inputs.sources == inputs.columns.names.index(column)
            classes = data.targets[~data.rows[:, is_own].any(axis=1)]
            # Of two categories, the other's dummy has already been named.
            if is_own.sum() > 1 and len(np.unique(classes)) == 1:
                names.append(f"{column}={level}")
        effects = np.abs(direction) * self._fingerprint.spreads
        strongest = np.argsort(-effects)[: np.count_nonzero(effects >= 1e-3 * effects.max())]
        return names or [inputs.names[place] for place in strongest]

    def _measure(self, signs: Doubles, weights: Doubles, margins: Doubles) -> None:
        total = float(weights.sum())
        share = float(np.einsum("i,i", weights, signs > 0)) / total if self.fit_intercept else 0.5
        null = -total * float(special.entr(share) + special.entr(1 - share))
        self.null_log_likelihood_ = null
        self.chi_square_ = max(2 * (self.log_likelihood_ - null), 0.0)
        self.chi_square_pvalue_ = Test("", self.chi_square_, self.df_model_).pvalue
        is_right = (margins * signs > 0) == (signs > 0)
        self.percent_correct_ = 100 * float(np.einsum("i,i", weights, is_right)) / total
        self.mcfadden_r2_ = 1 - self.log_likelihood_ / null
        self.cox_snell_r2_ = -math.expm1(-self.chi_square_ / total)
        self.nagelkerke_r2_ = self.cox_snell_r2_ / -math.expm1(2 * null / total)

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        if self.classes_.shape != (2,):
            raise ValueError("it does not have two classes")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
