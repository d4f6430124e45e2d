"""The folds of a cross-validation."""

import numbers
from typing import Any

from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing  # documented, despite its name


def folds(cv: Any, X: Any, strata: Any, groups: Any, classifying: bool) -> Any:
    """Pairs of training and held-out rows. A plain number of folds keeps each group in one."""
    if groups is not None and (cv is None or isinstance(cv, numbers.Integral)):
        cv = (StratifiedGroupKFold if classifying else GroupKFold)(5 if cv is None else cv)
    return check_cv(cv, strata, classifier=classifying).split(X, strata, groups)


def take_rows(table: Any, rows: Any) -> Any:
    """Of an array, a sparse matrix or any frame."""
    if hasattr(type(table), "num_rows"):  # Arrow, which scikit-learn 1.6 does not know
        return table.take(rows)
    return _safe_indexing(table, rows)
