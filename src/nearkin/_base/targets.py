"""The targets of a supervised model, checked."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from .._kernels.protocol import Doubles
from . import checks
from .arrays import as_cells, factorize
from .dense import as_matrix

_MOST_NUMBERED_CLASSES = 10


def as_numbers(y: Any, rows: int) -> Doubles:
    """A float64 copy, with a column for each output if it came so."""
    targets = _as_array(y, rows)
    if targets.ndim > 2 or targets.size == 0:
        raise ValueError(f"y must be one column or several, not of the shape {targets.shape}")
    values = as_matrix(targets.reshape(rows, -1), "y").values
    return values.astype(np.float64).reshape(targets.shape)


def as_classes(y: Any, rows: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, and each row's place among them."""
    labels = _as_array(y, rows)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if labels.dtype.kind == "T" or labels.dtype == np.float16:  # pandas and `save` lack these
        labels = labels.astype(object)
    codes, classes = factorize(labels, "y")  # by hashing: np.unique would sort every row's text
    if codes.min() < 0:
        raise ValueError(f"y has NaN or no label in row {codes.argmin()}: fill it or drop the row")
    if classes.dtype == object and not all(isinstance(label, str) for label in classes):
        if any(isinstance(label, str) for label in classes):
            raise ValueError("Unknown label type: y mixes text with other labels")
        if all(np.isscalar(label) for label in classes):
            typed = np.array(classes.tolist())
            classes = typed if typed.tolist() == classes.tolist() else classes  # none may round
    if classes.dtype.kind == "f" and not np.all(
        np.isfinite(classes) & (classes == np.floor(classes))
    ):
        raise ValueError(
            "Unknown label type: y is continuous, or has infinity. Use a regressor, "
            "or give the classes as text"
        )
    try:
        order = np.argsort(classes)
    except TypeError as error:
        raise TypeError(f"y's labels cannot be sorted, so give them as text: {error}") from None
    return classes[order].astype(
        labels.dtype if labels.dtype.kind == "U" else classes.dtype
    ), np.argsort(order)[codes]


def places_among(y: Any, rows: int, classes: NDArray[Any]) -> NDArray[np.intp]:
    """Each row's place among `classes`, or -1. As in Python, True is 1."""
    import pandas as pd  # whose dates are equal in any unit

    labels, codes = as_classes(y, rows)
    places = {label: place for place, label in enumerate(pd.Index(classes))}
    return np.array([places.get(label, -1) for label in pd.Index(labels)], np.intp).take(codes)


def as_known_classes(y: Any, rows: int, classes: NDArray[Any]) -> NDArray[np.intp]:
    """The same, where no other class is allowed."""
    places = places_among(y, rows, classes)
    if places.min() < 0:
        unknown = as_cells(y, "y").ravel()[[places.argmin()]].tolist()[0]
        raise ValueError(f"y has {unknown!r}, but the classes are {classes.tolist()}")
    return places


def holds_amounts(y: Any) -> bool:
    """Whether a target of no stated kind has fractions, or too many numbers to be classes."""
    import pandas as pd

    distinct = factorize(as_cells(y, "y").ravel(), "y", use_na_sentinel=False)[1]
    values = pd.Series(distinct).infer_objects()
    if values.dtype.kind not in "iuf" or isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return False
    return len(values) > _MOST_NUMBERED_CLASSES or bool((values != values.round()).any())


def as_validation_pair(validation: Any) -> tuple[Any, Any]:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise TypeError("validation must be a pair, (X, y)")
    return validation[0], validation[1]


def class_weights(
    class_weight: Any, classes: NDArray[Any], codes: NDArray[np.intp], weights: Doubles | None
) -> Doubles:
    """A factor for each class. "balanced" evens out the rows' `weights`, or else their number."""
    count = len(classes)
    if isinstance(class_weight, dict):
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        # A fold may lack a class; a name that is only misspelt leaves another unweighted.
        if unknown and not all(label in class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown}, but the classes are {labels}")
        for label, weight in class_weight.items():
            checks.non_negative(f"class_weight[{label!r}]", weight)
        return np.array([class_weight.get(label, 1) for label in labels], np.float64)
    checks.one_of("class_weight, if no dictionary,", class_weight, (None, "balanced"))
    if class_weight is None:
        return np.ones(count)
    totals = np.bincount(codes, weights, count).astype(float)
    balanced: Doubles = totals.sum() / count / np.where(totals > 0, totals, np.inf)
    return balanced


def _as_array(y: Any, rows: int) -> NDArray[Any]:
    if y is None:
        raise ValueError("this model requires y to be passed, but the target y is None")
    targets = as_cells(y, "y")
    if targets.ndim == 0 or len(targets) != rows:
        raise ValueError(f"X has {rows} rows, but y has the shape {targets.shape}")
    return targets
