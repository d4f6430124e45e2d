"""The inputs of a model that needs numbers: a table's numeric columns, and dummies for the rest."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._kernels.protocol import Reals
from . import checks
from .caching import cached_property
from .columns import UNSEEN, Columns
from .dense import as_matrix, holds_only_numbers, is_plain, largest_magnitude
from .estimator import Estimator
from .storage import Arrays


@dataclass(frozen=True, eq=False)
class Inputs:
    """A nominal column gives way to its dummies, named `column=category`.

    With `drop_first` the first category is the reference level and has none. A category that the
    fit never met is 0 in every dummy, or an error if that would pass it off as the reference.
    A model with no `intercept` has nothing to measure from, so its first nominal column keeps all.
    """

    columns: Columns
    drop_first: bool = False
    intercept: bool = True

    @classmethod
    def fit(
        cls,
        table: Any,
        nominal: Iterable[str | int] | None,
        drop_first: bool = False,
        intercept: bool = True,
        any_order: bool = False,
    ) -> tuple[Self, Reals]:
        """The matrix is finite and may be the caller's own. `any_order` is as in `as_matrix`."""
        if nominal is None and (holds_only_numbers if any_order else is_plain)(table):
            values = as_matrix(table, any_order=any_order).values
            return cls(Columns.numeric(table, values), drop_first, intercept), values
        columns, values = Columns.fit(table, nominal)
        inputs = cls(columns, drop_first, intercept)
        return inputs, inputs.expand(values)

    def encode(self, table: Any) -> Reals:
        if self.columns.all_numeric and is_plain(table):
            return as_matrix(table).values
        return self.expand(self.columns.encode(table))

    @cached_property
    def omitted(self) -> list[int]:
        """For each column, how many of its first categories have no dummy: 0 or 1."""
        nominal = self.columns.nominal
        counts = (nominal & self.drop_first).astype(int)
        counts[nominal.argmax()] &= self.intercept
        return list(counts.tolist())

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """For each input, the table's column that it comes from."""
        counts = [
            1 if labels is None else max(len(labels) - omitted, 0)
            for labels, omitted in zip(self.columns.categories, self.omitted, strict=True)
        ]
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def is_dummy(self) -> NDArray[np.bool_]:
        return self.columns.nominal[self.sources]

    @cached_property
    def names(self) -> list[str]:
        names = []
        columns = self.columns
        for name, labels, omitted in zip(
            columns.names, columns.categories, self.omitted, strict=True
        ):
            kept = None if labels is None else labels[omitted:].tolist()
            names += [name] if kept is None else [f"{name}={label}" for label in kept]
        return names

    def named(self, names: Iterable[str]) -> NDArray[np.bool_]:
        """Which inputs have these names, or come from columns that have."""
        own, sources = (
            np.array(self.names, object),
            np.array(self.columns.names, object)[self.sources],
        )
        chosen = np.zeros(len(own), bool)
        for name in names:
            if not (isinstance(name, str) and (name in own or name in sources)):
                raise ValueError(
                    f"{name!r} is not among the columns: {checks.listed(self.columns.names)}"
                )
            chosen |= (own == name) | (sources == name)
        return chosen

    def numeric_place(self, column: str | int) -> int:
        """The input that a numeric column is, given by its name or position."""
        names = self.columns.names
        name = (
            names[column] if isinstance(column, int) and 0 <= column < len(names) else str(column)
        )
        place = int(self.named([name]).argmax())
        if self.is_dummy[place]:
            raise ValueError(f"column {name!r} is nominal, and a numeric one is needed here")
        return place

    def expand(self, values: Reals) -> Reals:
        """The inputs, from the numbers and codes that `Columns` gives."""
        if np.isnan(largest_magnitude(values)):
            self._refuse(np.isnan(values), "NaN", "fill it or drop the row")
        if self.columns.all_numeric:
            return values
        nominal, width = self.columns.nominal, len(self.sources)
        if self.drop_first:
            self._refuse(
                (values == UNSEEN) & nominal, "a category that the fit never met", "recode it"
            )
        widest = self.columns.names[np.bincount(self.sources, minlength=1).argmax()]
        checks.fits_in_memory(
            8 * len(values) * width,
            f"X with the dummies of {widest!r}",
            "leave that column out, or merge its categories",
        )
        expanded = np.zeros((len(values), width), values.dtype if not nominal.all() else np.float64)
        expanded[:, ~self.is_dummy] = values[:, ~nominal]
        for column in np.flatnonzero(nominal):
            places = values[:, column].astype(np.intp) - self.omitted[column]
            rows = np.flatnonzero(places >= 0)
            expanded[rows, np.searchsorted(self.sources, column) + places[rows]] = 1
        return expanded

    def _refuse(self, cells: NDArray[np.bool_], what: str, remedy: str) -> None:
        if np.count_nonzero(cells):
            row, column = np.argwhere(cells)[0]
            name = self.columns.names[column]
            raise ValueError(f"X has {what} in row {row}, column {name!r}: {remedy}")


class NumericModel(Estimator):
    """A model that computes with numbers, and so takes nominal columns as dummies."""

    nominal: Any

    @property
    def input_names_(self) -> list[str]:
        """What the model's weights stand for: numeric columns, and dummies."""
        self._check_fitted()
        return list(self._inputs.names)

    def _learn_inputs(self, table: Any, any_order: bool = False) -> Reals:
        self._inputs, rows = Inputs.fit(table, self.nominal, any_order=any_order)
        return rows

    def _encode(self, X: Any) -> Reals:
        table = self._as_fitted_table(X)
        return self._inputs.encode(table)

    def _private_arrays(self) -> Arrays:
        return self._inputs.columns.to_arrays()

    def _restore(self, arrays: Arrays) -> None:
        self._inputs = Inputs(Columns.from_arrays(arrays))
        if len(self._inputs.columns.names) != self.n_features_in_:
            raise ValueError("its columns do not match their number")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
