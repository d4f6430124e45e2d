"""Judging a regression."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.dense import largest_magnitude
from .._base.printing import Printed, amount, rate
from .._kernels.protocol import Doubles
from . import vectors

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class RegressionEvaluation(Printed):
    """The mean squared and mean absolute errors, and the share of the variance explained."""

    mse: float
    mae: float
    r2: float
    actual: Doubles
    predicted: Doubles

    @property
    def rmse(self) -> float:
        return math.sqrt(self.mse)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Predicted against actual values."""
        from .drawing import predicted_against_actual

        return predicted_against_actual(self.actual, self.predicted, ax)

    def _figures(self) -> dict[str, str]:
        errors = {"MSE": self.mse, "RMSE": self.rmse, "MAE": self.mae}
        return {name: amount(error) for name, error in errors.items()} | {"R^2": rate(self.r2)}


def evaluate_regression(
    y_true: Any, predicted: Any, sample_weight: Any = None
) -> RegressionEvaluation:
    """How close predicted amounts come to the actual ones.

    Where `y_true` is constant, `r2` is 1 for perfect predictions and 0 for any others.
    """
    actual = _as_amounts(y_true, "y_true")
    guesses = _as_amounts(predicted, "predicted", len(actual))
    weights = vectors.as_weights(sample_weight, len(actual))
    if weights is not None:
        actual, guesses, weights = (column[weights > 0] for column in (actual, guesses, weights))
        weights /= weights.max()  # so that their sum cannot overflow
    if not 1e-140 < (largest_magnitude(actual) or 1) < 1e140 or largest_magnitude(guesses) > 1e140:
        raise ValueError("y_true or predicted is too large or small to square: rescale them")

    def mean(values: Doubles) -> float:
        return float(np.average(values, weights=weights))

    errors = np.abs(guesses - actual)
    shifted = actual - actual[0]  # so that a constant has no variance, whatever its mean rounds to
    mse, variance = mean(errors**2), mean((shifted - mean(shifted)) ** 2)
    r2 = 1 - mse / variance if variance else float(mse == 0)
    return RegressionEvaluation(mse, mean(errors), r2, actual, guesses)


def _as_amounts(given: Any, name: str, rows: int | None = None) -> Doubles:
    return vectors.as_reals(vectors.as_column(given, name, rows), name).astype(np.float64)
