"""Fewer categories, by merging those that are rare or alike in outcome."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base import checks
from .._base.columns import Columns
from .._base.storage import Arrays
from .._base.targets import as_classes, as_numbers, holds_amounts
from .._kernels.protocol import Doubles
from .base import Table, TableTransformer, distinct, saved, saved_places, with_columns
from .days import days_by_place
from .grouping import MISSING, Grouping, slots_of, spelled
from .merging import Pivot, Places, find_groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED_MEMBERS = 4


class CategoryMerger(TableTransformer):
    """Merges the categories that are rare, and those whose outcomes do not differ significantly.

    Args:
        columns: Those to merge, which may hold numeric codes. None is all text and category ones.
        alpha: The level at which a difference keeps two groups apart. More gives more groups.
        min_count: Categories with fewer rows are pooled before their outcomes are looked at.
        max_groups: Go on merging until a column has no more than these.
        outcome: Whether y holds "classes" or "numbers". To "auto", numbers are classes if they are
            whole and at most ten differ.

    Attributes:
        table_: For each column and category its count, its rates or mean, and its group.
    """

    _groupings: list[Grouping]
    _pivots: list[Pivot]

    def __init__(
        self,
        columns: Any = None,
        *,
        alpha: float = 0.05,
        min_count: int = 10,
        max_groups: int | None = None,
        outcome: str = "auto",
    ) -> None:
        self.columns = columns
        self.alpha = alpha
        self.min_count = min_count
        self.max_groups = max_groups
        self.outcome = outcome

    def fit(self, X: Any, y: Any) -> Self:
        self._check_parameters()
        with self._fitting(X) as (draft, whole):
            table = draft._learn_columns(whole)
            values = draft._learn_categories(table)
            classes, outcomes = _read_outcome(y, len(table), self.outcome)
            measures = ["mean"] if classes is None else [f"rate of {spelled(c)}" for c in classes]
            draft._measures = np.array(measures, object)
            draft._groupings, draft._pivots = [], []
            for codes, categories in zip(values.T, draft._categories, strict=True):
                draft._merge(categories, codes, outcomes, is_numeric=classes is None)
        return self

    def transform(self, X: Any) -> Table:
        """The table with each merged column's groups in place of its categories."""
        table = self._select(X)
        if not len(self._merged):
            return table
        values = self._columns.encode(_part(table, self._merged, self._columns.names))
        groups = map(Grouping.categorical, self._groupings, values.T)
        return with_columns(table, dict(zip(self._merged.tolist(), groups, strict=True)))

    @property
    def table_(self) -> pd.DataFrame:
        self._check_fitted()
        parts = [self._table_of(place) for place in range(len(self._merged))]
        if not parts:
            return pd.DataFrame(columns=["column", "category", "count", *self._shown, "group"])
        return pd.concat(parts, ignore_index=True)

    def plot(self, column: str | int | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """The outcome by category, group by group, for one merged column: the first by default."""
        from .merger_drawing import draw_groups

        self._check_fitted()
        merged = self._merged.tolist()
        places = merged if column is None else self._kept_places("column", [column])
        if not places or places[0] not in merged:
            names = checks.listed(self._columns.names) or "none"
            raise ValueError(f"plot needs one of the merged columns, which are: {names}")
        return draw_groups(ax, self._table_of(merged.index(places[0])), self._shown)

    def _check_parameters(self) -> None:
        if not 0 < checks.finite_number("alpha", self.alpha) <= 1:
            raise ValueError(f"alpha must be above 0 and at most 1, not {self.alpha}")
        checks.whole_number("min_count", self.min_count)
        if self.max_groups is not None:
            checks.whole_number("max_groups", self.max_groups)
        checks.one_of("outcome", self.outcome, ("auto", "classes", "numbers"))

    def _learn_categories(self, table: Table) -> NDArray[Any]:
        """Gives the codes of the columns to merge."""
        is_given = self.columns is not None
        given = self._kept_places("columns", self.columns)
        places = np.array(given, np.intp) if is_given else self._kept
        if not len(places):
            raise ValueError("columns is empty: name some, or give None for all nominal ones")
        names = self._names[places].tolist()
        nominal = range(len(places)) if is_given else None
        columns, values = Columns.fit(_part(table, places, names), nominal, names)
        self._merged = places[columns.nominal]
        categories = [labels for labels in columns.categories if labels is not None]
        self._columns = Columns(self._names[self._merged].tolist(), [*categories])
        return values[:, columns.nominal]

    @property
    def _categories(self) -> list[NDArray[Any]]:
        return [labels for labels in self._columns.categories if labels is not None]

    def _merge(
        self, categories: NDArray[Any], codes: Doubles, outcomes: NDArray[Any], is_numeric: bool
    ) -> None:
        slots = slots_of(codes, len(categories))
        pivot = (Pivot.of_numbers if is_numeric else Pivot.of_classes)(slots, outcomes)
        numbers = outcomes if is_numeric else None
        groups, unseen = find_groups(
            pivot, slots, numbers, self.alpha, self.min_count, self.max_groups
        )
        labels = _group_labels(_members(categories), groups, pivot.counts)
        groups = np.pad(groups, (0, len(categories) + 2 - len(groups)), constant_values=unseen)
        self._groupings.append(Grouping(groups, np.array(labels, object)))
        self._pivots.append(pivot)

    @property
    def _shown(self) -> list[str]:
        """Of two classes, the second's rate says all."""
        return list(self._measures[1:] if len(self._measures) == 2 else self._measures)

    def _table_of(self, place: int) -> pd.DataFrame:
        (counts, means), (groups, labels) = self._pivots[place], self._groupings[place]
        groups, shown = groups[: len(counts)], self._shown
        columns = {
            "column": self._columns.names[place],
            "category": _members(self._categories[place])[: len(counts)],
            "count": counts,
            **dict(zip(shown, means.T[-len(shown) :], strict=True)),
            "group": labels[groups],
        }
        return pd.DataFrame(columns).iloc[np.lexsort((means[:, -1], groups))]

    def _private_arrays(self) -> Arrays:
        arrays = {**super()._private_arrays(), **self._columns.to_arrays()}
        arrays |= {"merged": self._merged, "measures": self._measures}
        for place, (counts, means) in enumerate(self._pivots):
            arrays |= {f"counts.{place}": counts, f"means.{place}": means.ravel()}
            arrays |= self._groupings[place].to_arrays(place)
        return arrays

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self._merged = saved_places(arrays, "merged", len(self._kept))
        self._measures, self._columns = saved(arrays, "measures", "O"), Columns.from_arrays(arrays)
        if not len(self._categories) == len(self._columns.names) == len(self._merged):
            raise ValueError("its merged columns do not match their categories")
        self._groupings, self._pivots = [], []
        for place, categories in enumerate(self._categories):
            counts = saved(arrays, f"counts.{place}", "i")
            means = saved(arrays, f"means.{place}", "f").reshape(len(counts), len(self._measures))
            self._pivots.append(Pivot(counts, means))
            self._groupings.append(Grouping.from_arrays(arrays, place, len(categories)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _part(table: Table, places: Places, names: list[str]) -> Table:
    part = table[:, places] if isinstance(table, np.ndarray) else table.iloc[:, places]
    return with_columns(part, days_by_place(part, names))


def _read_outcome(y: Any, rows: int, outcome: str) -> tuple[list[Any] | None, NDArray[Any]]:
    """The classes and each row's place among them, or None and the numbers."""
    if outcome == "numbers" or (outcome == "auto" and holds_amounts(y)):
        numbers = as_numbers(y, rows)
        if numbers.size != rows:
            raise ValueError(f"y must be one column, not of the shape {numbers.shape}")
        return None, numbers.ravel()
    classes, codes = as_classes(y, rows)
    return classes.tolist(), codes


def _members(categories: NDArray[Any]) -> list[str]:
    return [*map(spelled, categories.tolist()), MISSING]


def _group_labels(members: list[str], groups: Places, counts: NDArray[Any]) -> list[str]:
    """A group is named by its commonest members."""
    named: list[list[str]] = [[] for _ in range(groups.max() + 1)]
    for place in np.argsort(-counts, kind="stable"):
        named[groups[place]].append(members[place])
    shown = _MOST_NAMED_MEMBERS - 1
    return distinct(
        ", ".join(names)
        if len(names) <= _MOST_NAMED_MEMBERS
        else f"{', '.join(names[:shown])} and {len(names) - shown:,} more"
        for names in named
    )
