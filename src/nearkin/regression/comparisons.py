"""Tests that compare fits: omitted variables, and pooled against split."""

import copy
import math
from typing import Any

import numpy as np
from sklearn.base import clone

from .._base import checks
from .._base.arrays import as_cells, factorize
from .._base.runtime import thread_count
from .._kernels.protocol import Doubles, Job
from .base import Regression
from .linear import LinearRegression
from .summary import Test

_LIKELIHOOD_SLACK = 1e-6  # for each row; rounding, and the logit's tolerance, leave less


def lr_test(restricted: Regression, full: Regression) -> Test:
    """The likelihood-ratio test of the inputs that `full` has and `restricted` lacks.

    Both are fitted logits, or both least squares, on the same rows in the same order.
    """
    for model in (restricted, full):
        _check_kind(model)
        model._check_fitted()
        _check_unpenalised(model)
    if isinstance(restricted, LinearRegression) != isinstance(full, LinearRegression):
        raise TypeError("lr_test needs two logits or two least-squares fits, not one of each")
    if not restricted._fingerprint.has_the_rows_of(full._fingerprint):
        raise ValueError(
            "the models were not fitted on the same rows: their targets, weights or order differ "
            f"({restricted.n_samples_:,} and {full.n_samples_:,} rows)"
        )
    gain = full.log_likelihood_ - restricted.log_likelihood_
    missing, unsure = _lacked(restricted, full)
    if gain < -_LIKELIHOOD_SLACK * full.n_samples_:  # a nested model cannot fit better
        missing = missing or unsure
    if missing:
        raise ValueError(
            f"the models are not nested: the second, full one lacks {checks.listed(missing)}"
        )
    if restricted._rank >= full._rank:
        raise ValueError("the models are not nested: the full one has no further coefficient")
    if restricted.log_likelihood_ == math.inf:
        raise ValueError("the restricted model fits exactly, which leaves no error to explain")
    if unsure:
        checks.warn(
            f"the fits keep too little of their rows, so lr_test cannot confirm that "
            f"{checks.listed(unsure)} can be made from the full model's inputs: "
            "the test holds only if so"
        )
    return Test("Likelihood-ratio test", max(2 * gain, 0.0), full._rank - restricted._rank)


def break_test(model: Regression, X: Any, y: Any, groups: Any, sample_weight: Any = None) -> Test:
    """Whether groups of rows need their own coefficients: by likelihood ratio, or Chow's F.

    `model` need not be fitted, and is left as it is. `groups` has a label for each row.
    """
    _check_kind(model)
    job = Job(thread_count(model.n_jobs))
    with clone(model)._fitting(X) as (pooled, table):
        given = as_cells(groups, "groups")
        if given.shape != (table.shape[0],):
            raise ValueError(
                f"groups must be a column of labels, one for each of X's {table.shape[0]:,} rows"
            )
        codes, labels = factorize(given, "groups", sort=True)
        if codes.min() < 0:
            raise ValueError(
                f"groups has no label in row {codes.argmin()}: fill it or drop the row"
            )
        data = pooled._learn_data(table, y, sample_weight)
        pooled._estimate(data.weighty(), job)
    _check_unpenalised(pooled)

    parts = []
    for code in np.unique(codes[data.weights > 0]):
        parts.append(copy.copy(pooled))
        try:
            parts[-1]._estimate(data.part(codes == code).weighty(), job)
        except ValueError as error:
            raise ValueError(f"in group {labels.tolist()[code]!r}, {error}") from None
    rank = sum(part._rank for part in parts)
    df = rank - pooled._rank
    if df < 1:
        raise ValueError("there is nothing to test: give two groups or more, which X does not part")
    if not isinstance(pooled, LinearRegression):
        gain = sum(part.log_likelihood_ for part in parts) - pooled.log_likelihood_
        return Test("Pooled against split", max(2 * gain, 0.0), df)
    rss, df_resid = sum(part.rss_ for part in parts), pooled.n_samples_ - rank
    if not (df_resid and rss):
        raise ValueError("each group is fitted exactly, which leaves no error to test against")
    return Test("Chow's test", max(pooled.rss_ / rss - 1, 0.0) * df_resid / df, df, df_resid)


def _lacked(restricted: Regression, full: Regression) -> tuple[list[str], list[str]]:
    """The terms of `restricted` that are no combination of those of `full`; and those in doubt."""
    ours, theirs = full._fingerprint, restricted._fingerprint.with_ones()
    names = ["the intercept", *restricted.input_names_]
    missing: list[str] = []
    unsure: list[str] = []
    for place in np.flatnonzero(np.append(restricted._has_intercept, restricted._is_used)).tolist():
        guesses = _as_codes(full, names[place]) if place else _as_ones(full)
        spanned = ours.spans(theirs, place, full._has_intercept, guesses, full.df_model_)
        if not spanned:
            (unsure if spanned is None else missing).append(names[place])
    return missing, unsure


def _as_ones(full: Regression) -> list[Doubles]:
    """Without an intercept, the first nominal column has all its dummies, which add up to 1."""
    return [1.0 * (full._inputs.sources == full._inputs.columns.nominal.argmax())]


def _as_codes(full: Regression, name: str) -> list[Doubles]:
    """The blend of its dummies that gives back a column of numeric codes, if `full` has one."""
    columns = full._inputs.columns
    for place, labels in enumerate(columns.categories):
        if columns.names[place] == name and labels is not None and labels.dtype.kind in "iuf":
            blend = np.zeros(len(full._is_used))
            omitted = full._inputs.omitted[place]
            blend[full._inputs.sources == place] = labels[omitted:] - omitted * float(labels[0])
            return [blend]
    return []


def _check_kind(model: object) -> None:
    if not isinstance(model, Regression):
        raise TypeError(
            f"the test takes nearkin's LogisticRegression or LinearRegression, not {model!r}"
        )


def _check_unpenalised(model: Regression) -> None:
    if getattr(model, "ridge_", 0):
        raise ValueError("the test holds only for fits without a penalty")
