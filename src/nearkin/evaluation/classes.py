"""Judging a classifier: telling scores from predicted labels, and counting either."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.dense import column_names
from .._kernels.protocol import Doubles, Reals
from . import vectors
from .ranking import Ranking
from .results import Costs, Evaluation, ScoreEvaluation, TwoClassEvaluation
from .vectors import Labels

_USUAL_CUTOFF = 0.5


def evaluate(
    y_true: Any,
    scores: Any,
    cutoff: float = _USUAL_CUTOFF,
    *,
    positive: Any = None,
    costs: Any = None,
    sample_weight: Any = None,
) -> Any:
    """How well scores, or predicted labels, match the actual classes.

    Scores for two classes give a `ScoreEvaluation`. They are one column, higher where the
    `positive` class (by default the second in sorted order) is likelier, or the two columns of
    `predict_proba`. A row is predicted positive where its score >= `cutoff`. With `costs`, such as
    `{"false_positive": 1, "false_negative": 5}`, the result also shows the cheapest cut-off.

    Labels give an `Evaluation`, and so do three or more columns of scores, by the highest.
    """
    actual = vectors.as_labels(y_true, "y_true")
    classes, rows = actual.classes, len(actual.codes)
    given = vectors.as_array(scores, "scores", rows)
    weights = vectors.as_weights(sample_weight, rows)
    costs = None if costs is None else Costs.checked(costs)
    wants_cutoff = cutoff != _USUAL_CUTOFF or costs is not None

    if given.ndim == 2:
        columns = _classes_of_columns(column_names(scores), given.shape[1], classes)
        table = vectors.as_reals(given, "scores")
        if len(columns) == 2:
            column = table[:, columns.index(_positive_class(positive, classes))]
            return _of_scores(actual, column, cutoff, positive, costs, weights)
        predicted = Labels(columns, table.argmax(axis=1))
    elif _are_labels(given, classes, positive, wants_cutoff):
        predicted = vectors.as_labels(given, "scores")
    else:
        return _of_scores(
            actual, vectors.as_reals(given, "scores"), cutoff, positive, costs, weights
        )
    if wants_cutoff:
        raise ValueError(
            "cutoff and costs need scores for two classes, as predict_proba gives them, "
            "and these are predicted labels or scores for more classes"
        )
    return _of_labels(actual, predicted, positive, weights)


def evaluate_labels(y_true: Any, predicted: Any) -> Evaluation:
    """For a caller who knows that they are labels, whatever they look like."""
    actual, given = vectors.as_labels(y_true, "y_true"), vectors.as_labels(predicted, "scores")
    return _of_labels(actual, given, None, None)


def _are_labels(given: NDArray[Any], classes: list[Any], positive: Any, wants_cutoff: bool) -> bool:
    if len(classes) > 2 or not vectors.holds_numbers(given):
        return True
    if len(classes) == 1:
        return not np.any(vectors.as_reals(given, "scores") % 1)
    if not vectors.holds_numbers(np.array(classes)):
        return False
    zero_one, kind = classes == [0, 1], given.dtype.kind
    if zero_one and _positive_class(positive, classes) == 1:
        return False  # as scores, 0 and 1 give the same matrix and more
    if kind == "b":
        return zero_one
    if kind == "O":
        given = vectors.as_reals(given, "scores")
    known = (given == classes[0]) | (given == classes[1])
    if not known.all():  # a model may predict a class that these rows lack
        return kind in "iu" and bool(known.any()) and not (zero_one or wants_cutoff)
    # Labels come in the type of y_true, whereas a pure leaf's probability is a float.
    floats_for_integers = kind == "f" and not isinstance(classes[0], float)
    return not (floats_for_integers and given.min() >= 0 and given.max() <= 1)


def _classes_of_columns(names: list[Any] | None, count: int, classes: list[Any]) -> list[Any]:
    if names is not None and len(set(names)) == count:
        if set(classes) <= set(names):
            return names
        if set(map(str, classes)) == set(names):  # Polars and Arrow name columns only by text
            return sorted(classes, key=lambda label: names.index(str(label)))
    if len(classes) == 1 and count == 2:
        raise _one_class("the rows of y_true")
    if count != len(classes):
        raise ValueError(
            f"scores has {count} columns, but y_true has the classes {checks.listed(classes)}: "
            "name the columns, as in pd.DataFrame(scores, columns=model.classes_)"
        )
    return classes


def _positive_class(positive: Any, classes: list[Any]) -> Any:
    if positive is None:
        return classes[-1]
    if positive not in classes:
        raise ValueError(f"positive is {positive!r}, but the classes are {checks.listed(classes)}")
    return classes[classes.index(positive)]


def _of_scores(
    actual: Labels,
    scores: Reals,
    cutoff: float,
    positive: Any,
    costs: Costs | None,
    weights: Doubles | None,
) -> ScoreEvaluation:
    positive = _positive_class(positive, actual.classes)
    ranking = Ranking(scores, actual.codes == actual.classes.index(positive), weights)
    if not (ranking.positives.total and ranking.negatives.total):
        which = "the rows of y_true" if weights is None else "the rows with sample_weight above 0"
        raise _one_class(which)
    return ScoreEvaluation(actual.classes, ranking, positive, cutoff, costs)


def _one_class(which: str) -> ValueError:
    return ValueError(f"{which} are all of one class, and scores are judged on two")


def _of_labels(
    actual: Labels, predicted: Labels, positive: Any, weights: Doubles | None
) -> Evaluation:
    classes = vectors.sorted_classes(actual.classes + predicted.classes, "y_true and scores")
    count = len(classes)
    if count > 2 and set(actual.classes).isdisjoint(predicted.classes):
        raise ValueError(
            f"scores has the labels {checks.listed(predicted.classes, 5)}, and y_true has "
            f"{checks.listed(actual.classes, 5)}: spell them alike, or give scores as numbers"
        )
    checks.fits_in_memory(
        32 * count**2, f"a matrix of {count:,} classes", "for amounts, use evaluate_regression"
    )
    cells = vectors.among(actual, classes).codes.astype(np.intp) * count
    cells += vectors.among(predicted, classes).codes
    counts = np.bincount(cells, weights, count**2).reshape(count, count)
    if count == 2:
        return TwoClassEvaluation(classes, counts, _positive_class(positive, classes))
    if count > 2 and positive is not None:
        raise ValueError(f"positive needs two classes, not {count}: see per_class for their rates")
    return Evaluation(classes, counts)
