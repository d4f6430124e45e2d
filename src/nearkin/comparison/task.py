"""What is to be predicted, and how a model's answers are judged."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base import checks
from .._base.arrays import factorize
from .._base.targets import as_classes, as_numbers, holds_amounts
from ..evaluation.amounts import evaluate_regression
from ..evaluation.classes import evaluate, evaluate_labels

_NUMBERS_A_STRAY = 20  # distinct ones, for each word that is taken for a slip
_MOST_CLASSES = 1000
_YES = {"yes", "y", "true", "t", "1", "positive"}


@dataclass(frozen=True, eq=False)
class Task:
    classes: NDArray[Any] | None  # None for amounts
    positive: Any = None

    @classmethod
    def of(
        cls, y: NDArray[Any], rows: NDArray[np.intp], kind: str | None, positive: Any
    ) -> tuple[Self, NDArray[Any]]:
        """The task, and the targets of these rows in their own type."""
        checks.one_of("task", kind, (None, "classification", "regression"))
        if not len(rows):
            raise ValueError("the target is blank in every row")
        y = np.asarray(pd.Series(y[rows]).infer_objects())
        if y.dtype.kind == "f" and np.isinf(y).any():
            row = rows[np.isinf(y).argmax()]
            raise ValueError(f"the target has infinity in row {row}: mend it or leave it blank")
        if kind != "classification" and pd.api.types.infer_dtype(y).startswith(("date", "time")):
            raise ValueError(
                "the target holds dates or durations: give it as a number, such as of days, or "
                "set the task to classification"
            )
        if kind != "classification" and (stray := text_among_numbers(y, "y")) is not None:
            raise ValueError(
                f"the target has {stray!r} among its numbers: mend it or leave it blank"
            )
        if kind == "regression" or (kind is None and holds_amounts(y) and len(pd.unique(y)) > 2):
            if positive is not None:
                raise ValueError("positive names a class, but the target holds amounts")
            return cls(None), as_numbers(y, len(y))
        if y.dtype.kind == "f" and (np.abs(y) < 2**53).all():
            y = y.astype(str).astype(object) if (y % 1).any() else y.astype(np.int64)
        classes = as_classes(y, len(y))[0]
        labels = classes.tolist()
        if not 1 < len(labels) <= min(_MOST_CLASSES, max(2, len(y) // 2)):
            some = checks.listed(list(map(str, labels)), 5)
            raise ValueError(
                f"the target has {len(labels):,} distinct value(s) in {len(y):,} rows "
                f"({some}): it must hold a few classes, or only numbers"
            )
        if positive is None:
            return cls(classes, _of_interest(labels, y) if len(labels) == 2 else None), y
        named = [label for label in labels if label == positive or str(label) == positive]
        named = named or [each for each in labels if str(each).lower() == str(positive).lower()]
        if len(labels) != 2 or not named:
            raise ValueError(
                f"positive={positive!r} must be one of two classes: {checks.listed(labels)}"
            )
        return cls(classes, named[0]), y

    @property
    def is_binary(self) -> bool:
        return self.positive is not None

    @property
    def takes_amounts(self) -> bool:
        """Whether a regressor can be judged: between two numbered classes, it gives scores."""
        return self.classes is None or (self.is_binary and self.classes.dtype.kind in "biuf")

    @property
    def metrics(self) -> tuple[str, ...]:
        """The first chooses, by default."""
        if self.classes is None:
            return "rmse", "mae", "r2"
        return ("auc", "accuracy") if self.is_binary else ("accuracy",)

    def loss(self, figures: dict[str, float], metric: str) -> float:
        return figures[metric] * (1 if metric in ("rmse", "mae") else -1)

    def answers(self, model: Any, X: Any) -> tuple[NDArray[Any], float | None]:
        """Predictions; or with two classes the positive one's scores, and their cut-off."""
        if not self.is_binary:
            return np.asarray(model.predict(X)).reshape(X.shape[0]), None
        assert self.classes is not None
        place = list(getattr(model, "classes_", self.classes)).index(self.positive)
        if hasattr(model, "predict_proba"):
            # A model gives a tie to its first class, and `evaluate` to the positive one.
            cutoff = float(np.nextafter(0.5, 1)) if place else 0.5
            scores = np.asarray(model.predict_proba(X))[:, place]
        elif hasattr(model, "decision_function"):
            scores, cutoff = np.asarray(model.decision_function(X)) * (2 * place - 1), 0.0
        elif self.takes_amounts:
            positive, negative = self.classes.astype(np.float64)[
                :: 1 if self.classes[0] == self.positive else -1
            ]
            scores, cutoff = (np.ravel(model.predict(X)) - negative) / (positive - negative), 0.5
        else:
            scores, cutoff = 1.0 * (np.asarray(model.predict(X)) == self.positive), 0.5
        return scores.astype(np.float64), cutoff

    def judge(self, y: NDArray[Any], answers: NDArray[Any], cutoff: float | None) -> Any:
        if self.classes is None:
            return evaluate_regression(y, answers)
        if cutoff is None:
            return evaluate_labels(y, answers)
        return evaluate(y, np.column_stack([answers, answers]), cutoff, positive=self.positive)

    def auc_within(self, ys: list[NDArray[Any]], scores: list[NDArray[Any]]) -> float:
        """Over the pairs that share a fold, since even a constant ranks one fold above another."""
        pairs = [np.sum(y == self.positive) * np.sum(y != self.positive) for y in ys]
        if not any(pairs):
            raise ValueError("no fold has rows of both classes: give fewer folds")
        folds = zip(ys, scores, pairs, strict=True)
        return float(sum(n * self.judge(y, s, 0.5).auc for y, s, n in folds if n) / sum(pairs))


def _of_interest(labels: list[Any], y: NDArray[Any]) -> Any:
    """The second, but of "delayed" and "on time" the rare one: the other's lift shows nothing."""
    first, second = labels
    is_open = isinstance(second, str) and second.casefold() not in _YES
    return first if is_open and np.mean(y == first) < 0.4 else second


def text_among_numbers(cells: Any, name: str) -> str | None:
    """The first text that is no number, if nearly all of many distinct cells are numbers."""
    if cells.dtype.kind != "O":
        return None
    distinct = pd.Series(factorize(cells, name)[1], dtype=object).astype(str)
    strays = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
    return str(strays.iloc[0]) if 0 < len(strays) < len(distinct) / _NUMBERS_A_STRAY else None
