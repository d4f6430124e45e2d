"""The columns that an evaluation is given, checked."""

from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base.arrays import as_cells, factorize
from .._base.dense import as_matrix
from .._kernels.protocol import Doubles, Reals


class Labels(NamedTuple):
    """The sorted classes, and each row's place among them."""

    classes: list[Any]
    codes: NDArray[np.integer[Any]]


def as_array(given: Any, name: str, rows: int | None = None) -> NDArray[Any]:
    """With one dimension, or two if there are several columns. It may be the caller's array."""
    values = as_cells(given, name)
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(f"{name} must have a value for each row, not the shape {values.shape}")
    if rows is not None and len(values) != rows:
        raise ValueError(f"y_true has {rows:,} rows, but {name} has {len(values):,}")
    return values[:, 0] if values.shape[1:] == (1,) else values


def as_column(given: Any, name: str, rows: int | None = None) -> NDArray[Any]:
    values = as_array(given, name, rows)
    if values.ndim != 1:
        raise ValueError(f"{name} must be one column, not of the shape {values.shape}")
    return values


def holds_numbers(values: NDArray[Any]) -> bool:
    return isinstance(values.flat[0], Number | np.bool_)


def as_reals(values: NDArray[Any], name: str) -> Reals:
    """Finite, in float32 if they came so and otherwise in float64."""
    return as_matrix(values.reshape(len(values), -1), name).values.reshape(values.shape)


def as_weights(sample_weight: Any, rows: int) -> Doubles | None:
    if sample_weight is None:
        return None
    from .._base.estimator import as_sample_weight  # which imports scikit-learn

    given = as_column(sample_weight, "sample_weight", rows)
    return as_sample_weight(as_reals(given, "sample_weight"), rows)


def as_labels(given: Any, name: str) -> Labels:
    # pandas numbers its own text and categories without making an object for each row.
    is_own = isinstance(given, pd.Series) and len(given) and not isinstance(given.dtype, np.dtype)
    column = given if is_own else as_column(given, name)
    codes, found = _numbered(column, name)
    if codes.min() < 0:
        raise ValueError(
            f"{name} has NaN or no label in row {codes.argmin()}: fill it or drop the row"
        )
    if fraction := next((x for x in found if isinstance(x, float) and not x.is_integer()), None):
        raise ValueError(
            f"{name} has {fraction}, which is no class. Give the actual classes first, and one "
            "column of scores only for two classes; for amounts, use evaluate_regression"
        )
    return _in_order(found, codes, sorted_classes(found, name))


def sorted_classes(labels: list[Any], name: str) -> list[Any]:
    try:
        return sorted(dict.fromkeys(labels))
    except TypeError as error:
        raise TypeError(f"the labels of {name} must be all text or all numbers: {error}") from None


def among(labels: Labels, classes: list[Any]) -> Labels:
    """The same rows, numbered among more classes."""
    return _in_order(labels.classes, labels.codes, classes)


def _in_order(found: list[Any], codes: NDArray[Any], classes: list[Any]) -> Labels:
    if found == classes:
        return Labels(classes, codes)
    places = {label: place for place, label in enumerate(classes)}
    narrow = np.min_scalar_type(len(classes))
    return Labels(classes, np.array([places[label] for label in found], narrow)[codes])


def _numbered(column: Any, name: str) -> tuple[NDArray[Any], list[Any]]:
    """Each row's place among the distinct labels, or -1 if it has none, and those labels."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufU":
        # Two classes, the usual case, take two comparisons and no hashing.
        low, high = np.sort(column[[0, (column != column[0]).argmax()]])
        is_high = column == high
        if (is_high ^ (column == low)).all():
            return is_high.view(np.int8), [low.item(), high.item()]
    codes, found = factorize(column, name)
    return codes, [x.item() if isinstance(x, np.number | np.bool_) else x for x in found.tolist()]
