"""Choosing the number of neighbours from one search a fold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import length_hint
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable

from .._base import charts, checks
from .._base.dense import as_table
from .._base.folds import folds, take_rows
from .._base.targets import as_classes, as_numbers, as_validation_pair, places_among
from .._kernels.protocol import Doubles
from . import voting
from .counts import sorted_counts
from .models import Predictor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Fold = tuple[Any, Any, Any, Any]  # X and y to fit, then X and y to score


@dataclass(frozen=True, repr=False)
class KChoice:
    """`table` has a row for each k, and `best_k` is the smallest with the lowest error."""

    table: pd.DataFrame
    best_k: int

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The error against k."""
        name = "error rate" if "accuracy" in self.table else "mean squared error"
        best = (self.best_k, self.table["error"].min(), f"best k = {self.best_k}")
        return charts.curve_over_counts(
            ax, self.table["k"], self.table["error"], "neighbours, k", f"held-out {name}", best
        )

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False)}\nbest k: {self.best_k}"


def choose_k(
    estimator: Any,
    X: Any,
    y: Any,
    ks: Iterable[int] | None = None,
    cv: Any = None,
    *,
    validation: tuple[Any, Any] | None = None,
    groups: Any = None,
) -> KChoice:
    """Score every k on held-out rows, at little more than the cost of the largest alone.

    Args:
        estimator: A `KNeighborsClassifier` or `KNeighborsRegressor`, or a `Pipeline` that ends in
            one. It is not changed.
        ks: By default 1 to 20, or as many as the training rows allow.
        cv: A number of folds (5 by default), "loo" for leave-one-out, or what scikit-learn takes.
        validation: (X, y) to score on, instead of `cv`.
        groups: Rows of one group stay in one fold.

    Returns:
        The table's `error` is the error rate or the mean squared error, as the mean of the folds;
        `std_error` is that mean's standard error. Then comes `accuracy` or `rmse`.
    """
    model = estimator
    while isinstance(model, Pipeline):
        model = model[-1]
    if not isinstance(model, Predictor):
        raise TypeError(
            f"choose_k takes nearkin's KNeighborsClassifier or KNeighborsRegressor, not {model!r}"
        )
    wanted = sorted_counts(range(1, 21) if ks is None else ks)

    fold_errors = []
    for fold in _folds(estimator, X, y, cv, validation, groups):
        errors, row_spreads = _errors(estimator, fold, wanted, may_shorten=ks is None)
        wanted = wanted[: len(errors)]
        fold_errors.append(errors)
    if not fold_errors:
        raise ValueError("cv gives no folds")
    by_fold = np.array([errors[: len(wanted)] for errors in fold_errors])
    error = by_fold.mean(axis=0)
    spread = by_fold.std(axis=0, ddof=1) / len(by_fold) ** 0.5 if len(by_fold) > 1 else row_spreads
    score = {"accuracy": 1 - error} if is_classifier(model) else {"rmse": np.sqrt(error)}
    table = pd.DataFrame({"k": wanted, "error": error, "std_error": spread, **score})
    # Errors that are equal on paper may differ by the rounding of their means.
    return KChoice(table, wanted[int(np.argmax(error <= error.min() * (1 + 1e-12)))])


def _folds(estimator: Any, X: Any, y: Any, cv: Any, validation: Any, groups: Any) -> Iterator[Fold]:
    if groups is not None and (validation is not None or isinstance(cv, str | LeaveOneOut)):
        raise ValueError("groups needs folds: give cv as a number or a splitter")
    if validation is not None:
        if cv is not None:
            raise ValueError("give cv or validation, not both")
        validation = as_validation_pair(validation)
        if is_classifier(estimator):
            known, met = (as_classes(part, _length(part))[0] for part in (y, validation[1]))
            if np.all(places_among(met, len(met), known) < 0):
                raise ValueError(f"validation has none of y's classes: it has {met}, and y {known}")
        yield X, y, *validation
        return
    if isinstance(cv, str):
        checks.one_of("cv", cv, ("loo",))
        cv = LeaveOneOut()
    if isinstance(cv, LeaveOneOut) and not isinstance(estimator, Pipeline):
        yield X, y, None, y  # one search, in which each row is left out of its own answer
        return
    # Checked before the split, so that an error names the caller's row and not a fold's.
    if isinstance(estimator, Pipeline):
        (X,) = indexable(X)  # its first step may want text or a sparse matrix
    else:
        X = as_table(X)
        estimator._space_of(X).points(X)
    strata: NDArray[Any]
    if is_classifier(estimator):
        classes, strata = as_classes(y, _length(X))
        y = classes[strata]
    else:
        y = strata = as_numbers(y, _length(X))
    for train, test in folds(cv, X, strata, groups, is_classifier(estimator)):
        yield take_rows(X, train), y[train], take_rows(X, test), y[test]


def _length(rows: Any) -> int:
    return int(rows.shape[0]) if getattr(rows, "shape", ()) else length_hint(rows)


def _errors(
    estimator: Any, fold: Fold, ks: list[int], may_shorten: bool
) -> tuple[Doubles, Doubles]:
    """For each k, the mean loss of the fold's rows and its standard error."""
    X_train, y_train, X_test, y_test = fold
    model = clone(estimator).fit(X_train, y_train)
    while isinstance(model, Pipeline):
        X_test = model[:-1].transform(X_test) if len(model) > 1 else X_test
        model = model[-1]
    available = model.n_samples_fit_ - (X_test is None)
    if may_shorten:
        ks = ks[: max(available, 1)]
    elif ks[-1] > available:
        raise ValueError(
            f"ks goes up to {ks[-1]}, but a fold has only {available} rows to learn from"
        )

    # The neighbours for k are the first k of those for any larger k.
    distances, indices = model.kneighbors(X_test, ks[-1])
    targets = model._targets[indices]
    truth: NDArray[Any]
    if classifying := is_classifier(model):
        truth = places_among(y_test, len(targets), model.classes_)
    else:
        truth = as_numbers(y_test, len(targets))
        if truth.size != targets[:, 0].size:
            raise ValueError("y and validation's y differ in their number of columns")
        truth = truth.reshape(targets[:, 0].shape)
        if not 1e-70 < (max(np.abs(truth).max(), np.abs(targets).max()) or 1) < 1e70:
            raise ValueError("the targets in y are too large or small to square: rescale them")
    results = []
    for k in ks:
        weights = voting.vote_weights(distances[:, :k], model.weights)
        if classifying:
            losses = voting.winners(targets[:, :k], weights, len(model.classes_)) != truth
        else:
            losses = (
                np.square(voting.average(targets[:, :k], weights) - truth)
                .reshape(len(truth), -1)
                .mean(axis=1)
            )
        results.append((losses.mean(), losses.std() / max(len(losses) - 1, 1) ** 0.5))
    means, spreads = np.transpose(results)
    return means, spreads
