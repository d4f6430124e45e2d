"""A metric as the user names it, and the points on which the kernels compute it."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.columns import Columns, names_of, places_of
from .._base.dense import Matrix, as_matrix, holds_only_numbers, take_columns
from .._base.inputs import Inputs
from .._base.storage import Arrays
from .._kernels.protocol import Doubles, Minkowski, Reals

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": np.inf}
LARGEST = 1e300  # beyond it a difference could overflow


@dataclass(frozen=True)
class Space:
    """Cosine distance is half the squared Euclidean distance between unit vectors."""

    cosine: bool
    p: float
    used: NDArray[np.intp] | None  # the columns that have weight, unless all do
    weights: Doubles | None  # of those
    dummies: Inputs | None = None  # if some of those are nominal

    @classmethod
    def of(cls, metric: str, p: float, feature_weights: Any, names: Any, columns: int) -> Self:
        checks.one_of("metric", metric, ("minkowski", *_POWERS, "cosine"))
        if metric == "minkowski" and not (isinstance(p, numbers.Real) and float(p) >= 1):
            raise ValueError(f"p must be a number of at least 1, not {p!r}")
        power = float(p if metric == "minkowski" else _POWERS.get(metric, 2))
        if feature_weights is None:
            return cls(metric == "cosine", power, None, None)
        weights = _as_weights(feature_weights, names, columns)
        used = np.flatnonzero(weights)
        all_one = bool(np.all(weights[used] == 1))
        return cls(
            metric == "cosine",
            power,
            None if weights.all() else used,
            None if all_one else weights[used],
        )

    def with_dummies(self, table: Any, nominal: Any) -> Self:
        """For a table whose text and category columns, and those in `nominal`, become dummies."""
        if nominal is None and holds_only_numbers(table):
            return self
        names = names_of(table)
        used = range(len(names)) if self.used is None else self.used
        declared = np.flatnonzero(np.isin(used, places_of("nominal", nominal, names))).tolist()
        columns, _ = Columns.fit(take_columns(table, self.used), declared, [names[c] for c in used])
        return self if columns.all_numeric else replace(self, dummies=Inputs(columns))

    def dummy_arrays(self) -> Arrays:
        return {} if self.dummies is None else self.dummies.columns.to_arrays()

    def with_saved_dummies(self, arrays: Arrays, columns: int) -> Self:
        if "columns.names" not in arrays:
            return self
        saved = Columns.from_arrays(arrays)
        if len(saved.names) != self.width(columns):
            raise ValueError("its columns do not match their number")
        return replace(self, dummies=Inputs(saved))

    def width(self, columns: int) -> int:
        """Of the points of a table with so many columns."""
        if self.dummies is not None:
            return len(self.dummies.sources)
        return columns if self.used is None else len(self.used)

    def all_weights(self, columns: int) -> Doubles:
        weights = np.zeros(columns)
        used = slice(None) if self.used is None else self.used
        weights[used] = 1 if self.weights is None else self.weights
        return weights

    @property
    def minkowski(self) -> Minkowski:
        return Minkowski(self.p, None if self.cosine else self._point_weights)

    @property
    def _point_weights(self) -> Doubles | None:
        """Each dummy has the weight of its column."""
        if self.weights is None or self.dummies is None:
            return self.weights
        return self.weights[self.dummies.sources]

    def points(self, table: Any, name: str = "X") -> Matrix:
        """The table's points: in float64 where squares of float32 could overflow or vanish."""
        if self.dummies is None:
            values, largest = as_matrix(table, name, self.used)
        else:
            values, largest = as_matrix(self.dummies.encode(take_columns(table, self.used)), name)
        if largest > LARGEST:
            raise ValueError(f"{name} has a value of size {largest:g}; the limit is {LARGEST:g}")
        if self.cosine:
            return Matrix(self._unit_vectors(values), 1.0)
        if values.dtype == np.float32 and not self.moderate(largest, 1e15):
            values = values.astype(np.float64)
        return Matrix(values, largest)

    def moderate(self, largest: float, limit: float) -> bool:
        """Whether values and weights are all within a factor `limit` of 1, alone and together."""
        sizes = [largest or 1.0]
        if (weights := self.minkowski.weights) is not None:
            for scale in (float(weights.min()) ** 0.5, float(weights.max()) ** 0.5):
                sizes += [scale, scale * sizes[0]]
        return all(1 / limit < size < limit for size in sizes)

    def _unit_vectors(self, values: Reals) -> Reals:
        """A row of zeros stays zero, so lies at a Euclidean distance of 1 from all other rows."""
        units = np.empty_like(values)
        weights = self._point_weights
        scales = None if weights is None else np.sqrt(weights / weights.max())
        step = 1 + (1 << 15) // values.shape[1]
        for begin in range(0, len(values), step):
            block = values[begin : begin + step].astype(np.float64)
            if scales is not None:
                block *= scales
            with np.errstate(over="ignore", under="ignore"):
                squares = np.einsum("ij,ij->i", block, block)
            if (extreme := ~((squares > 1e-280) & (squares < 1e280))).any():
                block[extreme] /= np.abs(block[extreme]).max(axis=1, keepdims=True).clip(5e-324)
                squares[extreme] = np.square(block[extreme]).sum(axis=1).clip(1)
            np.divide(
                block,
                np.sqrt(squares)[:, None],
                out=units[begin : begin + step],
                casting="same_kind",
            )
        return units


def zero_rows(points: Reals) -> NDArray[np.intp]:
    return np.flatnonzero(np.einsum("ij,ij->i", points, points) == 0)


def _as_weights(given: Any, names: Any, columns: int) -> Doubles:
    if hasattr(given, "items"):  # by column name, or by position where there are no names
        places = {
            name: place for place, name in enumerate(range(columns) if names is None else names)
        }
        weights = np.ones(columns)
        for name, weight in given.items():
            if name not in places:
                raise ValueError(f"feature_weights names {name!r}, which is no column of X")
            weights[places[name]] = checks.finite_number(f"the weight of {name!r}", weight)
    else:
        try:
            weights = np.array(given, np.float64)
        except (TypeError, ValueError):
            raise TypeError(f"feature_weights must be numbers, not {given!r}") from None
    if weights.shape != (columns,):
        raise ValueError(
            f"feature_weights needs a weight for each of {columns} columns, not {weights.size}"
        )
    if not np.all((weights == 0) | ((weights > 1e-200) & (weights < 1e200))) or not weights.any():
        raise ValueError("feature_weights must each be 0 or from 1e-200 to 1e200, and not all 0")
    return weights
