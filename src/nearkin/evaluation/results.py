"""What `evaluate` returns: each kind of result adds to the one before."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base import checks
from .._base.caching import cached_property
from .._base.printing import Printed, amount, rate
from .ranking import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Costs(NamedTuple):
    """Of one mistake of each kind."""

    false_positive: float
    false_negative: float

    @classmethod
    def checked(cls, given: Any) -> "Costs":
        try:
            costs = cls(**given) if isinstance(given, Mapping) else cls(*given)
        except TypeError:
            raise TypeError(
                f"costs must be like {{'false_positive': 1, 'false_negative': 5}}, not {given!r}"
            ) from None
        for name, cost in costs._asdict().items():
            checks.non_negative(f"the cost {name}", cost)
        return cls(*map(float, costs))

    def of(self, false_positives: Any, false_negatives: Any) -> Any:
        return self.false_positive * false_positives + self.false_negative * false_negatives


class Cheapest(NamedTuple):
    """A cut-off, and the total cost of the mistakes made with it."""

    cutoff: float
    cost: float


class Evaluation(Printed):
    """Predicted classes against actual ones. A rate among no rows is NaN."""

    def __init__(self, classes: list[Any], counts: NDArray[Any]) -> None:
        self.classes, self._counts = classes, counts

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """A row for each actual class, and a column for each predicted one."""
        actual, predicted = (pd.Index(self.classes, name=name) for name in ("actual", "predicted"))
        return pd.DataFrame(self._counts, actual, predicted, copy=True)

    @property
    def accuracy(self) -> float:
        return float(self._counts.trace() / self._counts.sum())

    @property
    def error_rate(self) -> float:
        total = self._counts.sum()
        return float((total - self._counts.trace()) / total)

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """The rates of each class against all the others."""
        right, actual, predicted = self._counts.diagonal(), self._counts.sum(1), self._counts.sum(0)
        others = actual.sum() - actual
        with np.errstate(invalid="ignore", divide="ignore"):
            columns = {
                "count": actual,
                "sensitivity": right / actual,
                "specificity": (others - (predicted - right)) / others,
                "precision": right / predicted,
                "f1": 2 * right / (actual + predicted),
            }
        return pd.DataFrame(columns, pd.Index(self.classes, name="class"))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The confusion matrix."""
        from .drawing import confusion

        return confusion(self, ax)

    def _figures(self) -> dict[str, str]:
        return {"accuracy": rate(self.accuracy), "error rate": rate(self.error_rate)}

    def _tables(self) -> list[pd.DataFrame]:
        return [self.confusion, self.per_class.round(4)]


class TwoClassEvaluation(Evaluation):
    """With the rates of the `positive` class at hand."""

    def __init__(self, classes: list[Any], counts: NDArray[Any], positive: Any) -> None:
        super().__init__(classes, counts)
        self.positive = positive

    @property
    def sensitivity(self) -> float:
        """The share of the positive rows that are predicted so; also called recall."""
        return self._of_positive("sensitivity")

    @property
    def specificity(self) -> float:
        """The share of the negative rows that are predicted so."""
        return self._of_positive("specificity")

    @property
    def precision(self) -> float:
        """The share of the rows predicted positive that are so."""
        return self._of_positive("precision")

    def _of_positive(self, name: str) -> float:
        return float(self.per_class[name].iloc[self.classes.index(self.positive)])

    def _figures(self) -> dict[str, str]:
        rates = {
            name: rate(getattr(self, name)) for name in ("sensitivity", "specificity", "precision")
        }
        return {"positive class": str(self.positive)} | super()._figures() | rates


class ScoreEvaluation(TwoClassEvaluation):
    """Scores against two classes. A row is predicted positive where its score >= `cutoff`."""

    def __init__(
        self,
        classes: list[Any],
        ranking: Ranking,
        positive: Any,
        cutoff: float,
        costs: Costs | None,
    ) -> None:
        # Infinity is the cut-off that no row reaches, and may be the cheapest.
        endless = cutoff in (math.inf, -math.inf)
        self.cutoff = float(cutoff) if endless else checks.finite_number("cutoff", cutoff)
        self.costs, self.auc, self._ranking = costs, ranking.auc, ranking
        counts = ranking.counts(self.cutoff)
        super().__init__(classes, counts if positive == classes[1] else np.flip(counts), positive)

    def at(self, cutoff: float) -> "ScoreEvaluation":
        """The same scores at another cut-off, with no new sort."""
        return ScoreEvaluation(self.classes, self._ranking, self.positive, cutoff, self.costs)

    @cached_property
    def roc(self) -> pd.DataFrame:
        """A row for the cut-off infinity, and then one for each distinct score, descending."""
        cutoffs, false, true = self._ranking.curve
        columns = {
            "cutoff": cutoffs.astype(np.float64),
            "false_positive_rate": false / false[-1],
            "true_positive_rate": true / true[-1],
        }
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def gains(self) -> pd.DataFrame:
        """The rows that reach each cut-off of `roc`, and the positives among them."""
        cutoffs, false, true = self._ranking.curve
        rows = false + true
        columns = {
            "cutoff": cutoffs.astype(np.float64),
            "rows": rows,
            "positives": true.copy(),
            "share_of_rows": rows / rows[-1],
            "share_of_positives": true / true[-1],
        }
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def lift(self) -> pd.DataFrame:
        """Ten equal parts, the highest scores first. Rows on a border are shared between them."""
        _, false, true = self._ranking.curve
        rows = false + true
        size = rows[-1] / 10
        positives = np.diff(np.interp(np.linspace(0, rows[-1], 11), rows, true))
        columns = {
            "decile": np.arange(1, 11),
            "rows": size,
            "positives": positives,
            "rate": positives / size,
            "lift": positives * 10 / true[-1],
        }
        return pd.DataFrame(columns)

    def cheapest(
        self, *, false_positive: float | None = None, false_negative: float | None = None
    ) -> Cheapest:
        """The cut-off whose mistakes cost least in all, and of several such the highest.

        A cost that is left out is the one given to `evaluate`, or else 1.
        """
        usual = self.costs or Costs(1, 1)
        costs = Costs.checked(
            (
                usual.false_positive if false_positive is None else false_positive,
                usual.false_negative if false_negative is None else false_negative,
            )
        )
        cutoffs, false, true = self._ranking.curve
        totals = costs.of(false, true[-1] - true)
        best = np.argmax(totals <= totals.min() * (1 + 1e-14))  # 3 * 0.1 ties with 0.3
        return Cheapest(float(cutoffs[best]), float(totals[best]))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The ROC curve, with the cut-off marked."""
        from .drawing import roc

        return roc(self, ax)

    def _figures(self) -> dict[str, str]:
        figures = {"positive class": "", "cut-off": f"{self.cutoff:.6g}"} | super()._figures()
        figures["AUC"] = rate(self.auc)
        if self.costs:
            counts, best = self._ranking.counts(self.cutoff), self.cheapest()
            figures |= {
                "a false positive costs": amount(self.costs.false_positive),
                "a false negative costs": amount(self.costs.false_negative),
                "cost at this cut-off": amount(self.costs.of(counts[0, 1], counts[1, 0])),
                # In full, since a rounded one might leave out the very row that it came from.
                "cheapest cut-off": repr(best.cutoff),
                "cost at the cheapest": amount(best.cost),
            }
        return figures

    def _tables(self) -> list[pd.DataFrame]:
        return [self.confusion]
