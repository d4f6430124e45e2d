"""What the transformers of tables share: finding the fit's columns again, and naming results."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from .._base import checks
from .._base.columns import from_narwhals, names_of, places_of
from .._base.dense import as_narwhals, as_table, column_names
from .._base.estimator import Estimator
from .._base.storage import Arrays

Table = pd.DataFrame | NDArray[Any]


class TableTransformer(OneToOneFeatureMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Works on the columns that it keeps, as a pandas frame or as an array."""

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        self._check_fitted()
        names = self._names
        if input_features is not None:
            names = super().get_feature_names_out(input_features)  # which checks them
        return np.array(self._names_out(names[self._kept].tolist()), object)

    def _names_out(self, names: list[str]) -> list[str]:
        return names

    @property
    def _kept_names(self) -> list[str]:
        return list(self._names[self._kept])

    def _learn_columns(self, table: Any, drop: Any = None) -> Table:
        names = names_of(table)
        self._names = np.array(names, object)
        self._kept = np.delete(np.arange(len(names)), places_of("drop", drop, names))
        self._by_name = not isinstance(table, np.ndarray)
        if not len(self._kept):
            raise ValueError("drop leaves no column of X")
        return self._select(table)

    def _kept_places(self, parameter: str, columns: Any) -> list[int]:
        """Where the columns that a parameter names or numbers are among those kept."""
        places = places_of(parameter, columns, self._names.tolist())
        return np.flatnonzero(np.isin(self._kept, places)).tolist()

    def _select(self, X: Any) -> Table:
        self._check_fitted()
        table, names = as_table(X), self._kept_names
        if self._by_name and not isinstance(table, np.ndarray):
            return _as_pandas(table, _find(names, names_of(table)), names)
        if table.shape[1] == len(names) < self.n_features_in_:  # the dropped ones are absent
            places = list(range(len(names)))
        else:
            table, places = self._as_fitted_table(table), self._kept.tolist()
        if isinstance(table, np.ndarray):
            return table if len(places) == table.shape[1] else table.take(places, axis=1)
        return _as_pandas(table, places, names)

    def _private_arrays(self) -> Arrays:
        return {"names": self._names, "kept": self._kept, "by name": np.array([self._by_name])}

    def _restore(self, arrays: Arrays) -> None:
        self._names = saved(arrays, "names", "O", self.n_features_in_)
        self._kept = saved_places(arrays, "kept", self.n_features_in_)
        self._by_name = bool(arrays["by name"].item())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def column_of(table: Table, place: int) -> Any:
    return table[:, place] if isinstance(table, np.ndarray) else table.iloc[:, place]


def with_columns(table: Table, columns: Mapping[int, Any]) -> Table:
    """A table with other values in some columns. The given one stays as it is."""
    if not columns:
        return table
    if isinstance(table, np.ndarray):
        kinds = {values.dtype.kind for values in columns.values()}
        if len(columns) == table.shape[1]:
            table = np.empty(table.shape, np.float64 if kinds == {"f"} else object)
        else:
            table = table.astype(table.dtype if kinds == {table.dtype.kind} == {"f"} else object)
        for place, values in columns.items():
            table[:, place] = values
    else:
        table = table.copy(deep=False)
        for place, values in columns.items():
            table.isetitem(place, values)
    return table


def distinct(names: Iterable[str]) -> list[str]:
    """A name that has been used gets a number."""
    used: dict[str, None] = {}
    for name in names:
        free, number = name, 1
        while free in used:
            number += 1
            free = f"{name} ({number})"
        used[free] = None
    return list(used)


def saved(arrays: Arrays, name: str, kinds: str, length: int | None = None) -> NDArray[Any]:
    """A vector from a file, checked for its type and length."""
    array = arrays[name]
    if array.ndim != 1 or array.dtype.kind not in kinds or length not in (None, len(array)):
        raise ValueError(f"its array {name!r} has the wrong type or shape")
    return array


def saved_places(arrays: Arrays, name: str, count: int) -> NDArray[np.intp]:
    places = saved(arrays, name, "i")
    if (np.diff(places, prepend=-1, append=count) <= 0).any():
        raise ValueError(f"its array {name!r} does not hold rising positions below {count}")
    return places


def _find(wanted: list[str], names: list[str]) -> list[int]:
    counts = Counter(names)
    if absent := [name for name in wanted if name not in counts]:
        raise ValueError(
            f"X lacks columns that the fit used: {checks.listed(absent)}. "
            f"It has {checks.listed(names)}"
        )
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise ValueError(f"X has several columns named {repeated[0]!r}: rename them")
    places = {name: place for place, name in enumerate(names)}
    return [places[name] for name in wanted]


def _as_pandas(frame: Any, places: list[int], names: list[str]) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        if column_names(frame) == names:
            return frame.copy(deep=False)
        return frame.iloc[:, places].set_axis(names, axis=1)
    columns = as_narwhals(frame)[:, places].iter_columns()
    return pd.DataFrame(dict(zip(names, map(_cells, columns, names), strict=True)))


def _cells(series: Any, name: str) -> Any:
    """Polars' own conversion would need Arrow, and make an object of each text."""
    if series.dtype.is_temporal() or (series.dtype.is_boolean() and not series.null_count()):
        return series.to_numpy()
    cells, labels, _ = from_narwhals(series, name, nominal=False)
    return cells if labels is None else pd.Categorical.from_codes(cells, pd.Index(labels))
