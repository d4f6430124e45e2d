"""Categories in the order that their column declares, whose first is the reference level."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._base.caching import cached_property
from .._base.columns import Columns
from .._base.storage import Arrays
from .._kernels.protocol import Reals


@dataclass(frozen=True, eq=False)
class Levels(Columns):
    """Columns whose categories may stand in any order."""

    @classmethod
    def declared(cls, columns: Columns, table: Any) -> Self | None:
        """None if the table's own orders are the sorted ones."""
        categories, differs = list(columns.categories), False
        for place, labels in enumerate(columns.categories):
            if labels is not None and (order := _declared_order(table, place)):
                keys = map(str, order) if labels.dtype == object else order
                ranks = {key: rank for rank, key in enumerate(keys)}
                found = [ranks.get(label, len(order)) for label in labels.tolist()]
                categories[place] = labels[np.argsort(found, kind="stable")]
                differs |= found != sorted(found)
        return cls(columns.names, categories, columns.float32) if differs else None

    @classmethod
    def restored(cls, columns: Columns, arrays: Arrays) -> Self:
        """From the columns of `with_sorted_categories(arrays)`."""
        categories = [
            None if labels is None else arrays[f"columns.categories.{place}"]
            for place, labels in enumerate(columns.categories)
        ]
        return cls(columns.names, categories, columns.float32)

    def encode(self, table: Any) -> Reals:
        columns, moves = self._sorted
        values = columns.encode(table)
        for place, order in moves.items():  # with a nominal column, the matrix is our own
            is_known = values[:, place] >= 0
            values[is_known, place] = order[values[is_known, place].astype(np.intp)]
        return values

    @cached_property
    def _sorted(self) -> tuple[Columns, dict[int, NDArray[np.intp]]]:
        """The plain columns, and the way from their codes to ours where those differ."""
        categories, moves = list(self.categories), {}
        for place, labels in enumerate(self.categories):
            if labels is not None and (labels[:-1] > labels[1:]).any():
                moves[place] = np.argsort(labels)
                categories[place] = labels[moves[place]]
        return Columns(self.names, categories, self.float32), moves


def with_sorted_categories(arrays: Arrays) -> Arrays:
    return {
        name: np.sort(array) if name.startswith("columns.categories.") else array
        for name, array in arrays.items()
    }


def _declared_order(table: Any, place: int) -> list[Any]:
    """Polars' Categorical and an unordered Arrow dictionary have only the order of arrival."""
    if isinstance(table, np.ndarray):
        return []
    if hasattr(table, "iloc"):
        return list(getattr(table.dtypes.iloc[place], "categories", ()))
    import narwhals as nw

    series = nw.from_native(table, eager_only=True)[:, place]
    if series.implementation.is_pyarrow() and nw.is_ordered_categorical(series):
        return list(series.to_native().combine_chunks().dictionary.to_pylist())
    return list(series.dtype.categories) if isinstance(series.dtype, nw.Enum) else []
