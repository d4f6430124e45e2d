"""What the models for tables share: scikit-learn's conventions, checks of columns, and saving."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._kernels.protocol import Doubles
from .arrays import as_cells
from .columns import saved_categories
from .dense import as_matrix, as_table, column_names
from .storage import Arrays, Saveable


class Estimator(BaseEstimator, Saveable):  # type: ignore[misc]
    n_features_in_: int
    feature_names_in_: NDArray[Any]

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[tuple[Self, Any]]:
        """A draft to fit, and the table. The model becomes the draft only if all goes well."""
        draft, table = copy.copy(self), as_table(X)
        draft.__dict__.pop("feature_names_in_", None)
        draft.n_features_in_ = table.shape[1]
        if names := _text_names(table):
            draft.feature_names_in_ = np.array(names, object)
        yield draft, table
        self.__dict__ = draft.__dict__

    def _check_fitted(self) -> None:
        if "n_features_in_" not in vars(self):
            check_is_fitted(self)

    def _as_fitted_table(self, X: Any) -> Any:
        """The table, checked to have the columns of the fit."""
        self._check_fitted()
        table = as_table(X)
        fitted_names = vars(self).get("feature_names_in_")
        names = None if fitted_names is None else fitted_names.tolist()
        if table.shape[1] != self.n_features_in_ or _text_names(table) != names:
            validate_data(self, table, reset=False, skip_check_array=True)  # words the error
        return table

    def fitted_categories(self) -> dict[str, NDArray[Any] | None]:
        """For each column that the fit told numbers from categories in: those, or None."""
        self._check_fitted()
        return saved_categories(self._private_arrays())  # the one form that all models share

    # Saving: the parameters, the public fitted attributes, and what `_private_arrays` adds.

    def _private_arrays(self) -> Arrays:
        return {}

    def _restore(self, arrays: Arrays) -> None:
        """Check the fitted attributes that came from a file, and rebuild the private ones."""

    def _to_saved(self) -> tuple[dict[str, Any], Arrays]:
        self._check_fitted()
        arrays = dict(self._private_arrays())
        parameters = {
            name: _as_json(name, value) for name, value in self.get_params(deep=False).items()
        }
        fitted: dict[str, Any] = {}
        for name, value in vars(self).items():
            if name.endswith("_") and not name.startswith("_"):
                (arrays if isinstance(value, np.ndarray) else fitted)[name] = value
        dates = {}
        for name, array in list(arrays.items()):
            if array.dtype != object or all(isinstance(value, str) for value in array.flat):
                continue
            if not all(isinstance(value, date) for value in array):
                raise TypeError(f"save cannot hold {name} such as {array[0]!r}; pickle can")
            dates[name] = [value.isoformat() for value in arrays.pop(name)]
        output = vars(self).get("_sklearn_output_config", {})  # what `set_output` was told
        facts = {"parameters": parameters, "fitted": fitted, "dates": dates, "output": output}
        return facts, arrays

    @classmethod
    def _from_saved(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        model = cls(**{name: _from_json(value) for name, value in facts["parameters"].items()})
        dates = {name: _as_dates(texts) for name, texts in facts.get("dates", {}).items()}
        arrays = {**arrays, **dates}
        for name, value in {**facts["fitted"], **arrays}.items():
            if name.endswith("_") and not name.startswith("_"):
                setattr(model, name, value)
        if output := facts.get("output"):
            model.set_output(**output)
        model._restore(arrays)
        return model


def _text_names(table: Any) -> list[str] | None:
    names = column_names(table)
    return names if names and all(isinstance(name, str) for name in names) else None


def _as_dates(texts: list[str]) -> NDArray[Any]:
    import pandas as pd

    return np.array([pd.Timestamp(t) if "T" in t else date.fromisoformat(t) for t in texts], object)


def _as_json(name: str, value: Any) -> Any:
    if isinstance(value, np.random.RandomState):
        state = value.get_state(legacy=True)
        return {"random state": [np.asarray(part).tolist() for part in state]}
    if hasattr(value, "items") and not hasattr(value, "columns"):  # a mapping or a pandas Series
        return {"pairs": list(value.items())}
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "__array__") and not np.isscalar(value):
        array = np.asarray(value)
        return {"array": array.tolist(), "dtype": array.dtype.str}
    if not (value is None or np.isscalar(value) or isinstance(value, list | tuple)):
        raise TypeError(f"save cannot hold the parameter {name}={value!r}; pickle can")
    return [_as_json(name, part) for part in value] if isinstance(value, list | tuple) else value


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [_from_json(part) for part in value]
    if not isinstance(value, dict):
        return value
    if "random state" in value:
        generator = np.random.RandomState()
        generator.set_state(tuple(value["random state"]))
        return generator
    if "pairs" in value:
        return {tuple(key) if isinstance(key, list) else key: part for key, part in value["pairs"]}
    return np.array(value["array"], value["dtype"])


def as_sample_weight(sample_weight: Any, rows: int) -> Doubles:
    if sample_weight is None:
        return np.ones(rows)
    given = as_cells(sample_weight, "sample_weight")
    if given.shape not in ((), (rows,)):
        raise ValueError(f"sample_weight has the shape {given.shape}, but X has {rows} rows")
    weights = as_matrix(given.reshape(-1, 1), "sample_weight").values[:, 0]
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must be finite and not negative, and not all weights zero")
    return np.full(rows, weights, np.float64)
