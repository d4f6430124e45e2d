"""From a table of numbers, text and blanks to one matrix of numbers and codes."""

import datetime
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._kernels import kernels
from .._kernels.protocol import Reals
from . import checks
from .arrays import as_array, factorize
from .caching import cached_property
from .dense import as_narwhals, as_one_block, by_row, column_names, is_plain, largest_magnitude
from .runtime import job_for_cells
from .storage import Arrays

UNSEEN = -1
_NUMBER_AS_TEXT = re.compile(r"-?\d|True$|False$")
TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns of a fit, and how each becomes numbers.

    In the matrix NaN is missing, and a nominal column holds positions in its `categories`, or
    `UNSEEN`. The matrix may be the caller's own array.
    """

    names: list[str]
    categories: list[NDArray[Any] | None]  # sorted labels; None for a numeric column
    float32: bool = False  # whether the fit's matrix was; it bounds a threshold's useful digits

    @property
    def nominal(self) -> NDArray[np.bool_]:
        return np.array([labels is not None for labels in self.categories], bool)

    @classmethod
    def fit(
        cls, table: Any, nominal: Iterable[str | int] | None = None, names: list[str] | None = None
    ) -> tuple[Self, Reals]:
        """Text and category columns are nominal, and so are those named or numbered."""
        names = names or names_of(table)
        places = set(places_of("nominal", nominal, names))
        declared = [place in places for place in range(len(names))]
        categories: list[NDArray[Any] | None]
        if not places and (block := _as_one_block(table)) is not None:
            categories, values = [None] * len(names), _plain_matrix(block, names)
        else:
            columns = list(_read(table, names, declared))
            categories = [column.labels for column in columns]
            values = _matrix([column.numbers_or_codes() for column in columns], names)
        return cls(names, categories, values.dtype == np.float32), values

    @classmethod
    def numeric(cls, table: Any, values: Reals) -> Self:
        return cls(names_of(table), [None] * table.shape[1], values.dtype == np.float32)

    def encode(self, table: Any) -> Reals:
        if self.all_numeric and (block := _as_one_block(table)) is not None:
            return _plain_matrix(block, self.names)
        columns = _read(table, self.names, self.nominal.tolist())
        return _matrix(list(map(_as_fitted, columns, self.categories, self.names)), self.names)

    @cached_property
    def all_numeric(self) -> bool:
        return not self.nominal.any()

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {
            "columns.names": np.array(self.names, object),
            "columns.nominal": self.nominal,
            "columns.float32": np.array([self.float32]),
        }
        for column, labels in enumerate(self.categories):
            if labels is not None:
                arrays[f"columns.categories.{column}"] = labels
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        names, nominal = arrays["columns.names"], arrays["columns.nominal"]
        if names.dtype != object or nominal.dtype != bool or names.shape != nominal.shape:
            raise ValueError("its columns' names and kinds do not match")
        categories: list[NDArray[Any] | None] = [None] * len(names)
        for column in np.flatnonzero(nominal):
            labels = categories[column] = arrays[f"columns.categories.{column}"]
            is_list = labels.ndim == 1 and labels.dtype.kind in "biufO"
            if not (is_list and (labels[:-1] < labels[1:]).all()):
                raise ValueError(f"the categories of column {names[column]!r} are not sorted")
        return cls(names.tolist(), categories, bool(arrays["columns.float32"].item()))


class _Column(NamedTuple):
    """Numbers, with NaN for missing; or positions in sorted labels, with -1 for missing."""

    cells: NDArray[Any]
    labels: NDArray[Any] | None = None  # numbers, or str objects
    as_text: "_Column | None" = None  # for numbers held as objects, where other rows may hold text

    def numbers_or_codes(self) -> NDArray[Any]:
        if self.labels is None:
            return self.cells
        return self.spread(np.arange(len(self.labels)), len(self.labels))

    def numbers(self) -> NDArray[Any]:
        if self.labels is None:
            return self.cells
        labels = self.labels.astype(_real_type(self.labels.dtype))
        numbers: NDArray[Any] = np.append(labels, np.float32(np.nan))[self.cells]
        return numbers

    def spread(self, codes: NDArray[Any], count: int) -> Reals:
        """From a code below `count` for each label to one for each row."""
        dtype = np.float32 if count <= 1 << 24 else np.float64
        spread: Reals = np.append(codes, np.nan).astype(dtype)[self.cells]
        return spread


def saved_categories(arrays: Arrays) -> dict[str, NDArray[Any] | None]:
    """By name, from arrays that may hold those of `Columns.to_arrays`."""
    names = arrays.get("columns.names", ())
    return {name: arrays.get(f"columns.categories.{place}") for place, name in enumerate(names)}


def names_of(table: Any) -> list[str]:
    given = column_names(table) or [f"x{column}" for column in range(table.shape[1])]
    return [str(name) for name in given]


def column_or_values(table: Any, parameter: str, given: Any) -> Any:
    """The column that `given` names, or else `given` itself."""
    if not np.isscalar(given):
        return given
    names = column_names(table)
    if names is None:
        if isinstance(table, np.ndarray) and table.ndim == 2 and given in names_of(table):
            return table[:, names_of(table).index(str(given))]
        raise ValueError(f"the data have no column names: give {parameter} one value for each row")
    if given not in names:
        raise ValueError(
            f"there is no column {given!r} for {parameter} among {checks.listed(names, 30)}"
        )
    if names.count(given) > 1:
        raise ValueError(f"{parameter} names {given!r}, and there are several such columns")
    return table[given]


def places_of(parameter: str, columns: Iterable[str | int] | None, names: list[str]) -> list[int]:
    """The positions of the columns that a parameter names or numbers."""
    if columns is None:
        return []
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        raise TypeError(f"{parameter} must be a list of column names or positions, not {columns!r}")
    places = []
    for column in columns:
        if isinstance(column, bool) or not isinstance(column, str | Integral):
            raise TypeError(f"{parameter} must hold column names or positions, not {column!r}")
        if isinstance(column, str):
            if column not in names:
                raise ValueError(f"{parameter} names {column!r}, which is not a column of X")
            places.append(names.index(column))
        elif -len(names) <= column < len(names):
            places.append(int(column) % len(names))
        else:
            raise ValueError(
                f"{parameter} has the position {column}, but X has {len(names)} columns"
            )
    return places


def _as_fitted(column: _Column, fitted: NDArray[Any] | None, name: str) -> NDArray[Any]:
    if column.as_text is not None and fitted is not None and fitted.dtype == object:
        column = column.as_text if any(map(_NUMBER_AS_TEXT.match, fitted)) else column
    labels = column.labels
    has_text = labels is not None and labels.dtype == object and len(labels) > 0
    if fitted is None:
        if has_text:
            raise ValueError(f"column {name!r} of X holds text, but held numbers at the fit")
        return column.numbers()
    assert labels is not None
    if len(labels) == 0 or len(fitted) == 0:
        return column.spread(np.full(len(labels), UNSEEN), 0)
    if has_text != (fitted.dtype == object):
        now, before = ("text", "numbers") if has_text else ("numbers", "text")
        raise ValueError(f"column {name!r} of X holds {now}, but held {before} at the fit")
    codes = np.searchsorted(fitted, labels).clip(max=len(fitted) - 1)
    return column.spread(np.where(fitted[codes] == labels, codes, UNSEEN), len(fitted))


# The matrix


def _as_one_block(table: Any) -> NDArray[Any] | None:
    if is_plain(table):
        return np.asarray(table)
    return as_one_block(table) if len(table) <= 10_000 else None  # else a copy costs too much


def _real_type(dtype: np.dtype[Any]) -> type[np.float32 | np.float64]:
    return np.float32 if dtype.itemsize <= (4 if dtype.kind == "f" else 2) else np.float64


def _plain_matrix(table: NDArray[Any], names: list[str]) -> Reals:
    values = by_row(table.astype(_real_type(table.dtype), copy=False))
    _refuse_infinity(values, names)
    return values


def _matrix(columns: list[NDArray[Any]], names: list[str]) -> Reals:
    dtype = np.result_type(*{_real_type(column.dtype) for column in columns})
    reals = [as_array(column, "X").astype(dtype, copy=False) for column in columns]
    values = kernels().stack_columns(reals, job_for_cells(len(reals) * len(reals[0])))
    _refuse_infinity(values, names)
    return values


def _refuse_infinity(values: NDArray[Any], names: list[str]) -> None:
    if values.size > 4096 and largest_magnitude(values) < np.inf:
        return
    infinite = np.isinf(values)
    if np.count_nonzero(infinite):
        row, column = np.argwhere(infinite)[0]
        raise ValueError(
            f"X has infinity in row {row}, column {names[column]!r}: "
            "make it a number, or NaN for missing"
        )


# Reading columns. One that is `nominal` always comes back with labels.


def _read(table: Any, names: list[str], nominal: list[bool]) -> Iterator[_Column]:
    if isinstance(table, np.ndarray):
        columns = map(_from_array, table.T, names, nominal)
    elif hasattr(table, "iloc"):  # Narwhals would guess what an object column holds
        columns = map(_from_pandas, (series for _, series in table.items()), names, nominal)
    else:
        columns = map(from_narwhals, as_narwhals(table).iter_columns(), names, nominal)
    for column, name in zip(columns, names, strict=True):
        if column.labels is not None and column.labels.dtype.kind == "f":
            _refuse_infinity(column.numbers()[:, None], [name])
        yield column


def _from_array(cells: NDArray[Any], name: str, nominal: bool) -> _Column:
    if cells.dtype.kind in "biuf":
        return _factorized(cells, name) if nominal else _Column(cells)
    if cells.dtype.kind == "c":
        raise _complex_error(name)
    if cells.dtype.kind in "mM":
        raise _time_error(name)
    # An array has one type for all its columns, so its numbers may have been turned into text.
    return _from_objects(cells.astype(object), name, nominal, parse=not nominal)


def _from_objects(cells: NDArray[Any], name: str, nominal: bool, parse: bool) -> _Column:
    import pandas as pd

    present = ~pd.isna(cells)
    known = cells[present]
    types = set(map(type, known))
    if any(issubclass(kind, TIMES) for kind in types):
        raise _time_error(name)
    if any(issubclass(kind, complex | np.complexfloating) for kind in types):
        raise _complex_error(name)
    has_text = any(issubclass(kind, str | bytes) for kind in types)
    try:
        if has_text and not parse:
            return _factorized(cells, name)
        numbers = np.full(len(cells), np.nan)
        try:
            numbers[present] = known
        except ValueError:
            return _factorized(cells, name)
    except OverflowError:
        raise ValueError(f"column {name!r} of X has a number too large for float64") from None
    except TypeError as error:
        error.add_note(f"Column {name!r} of X must hold numbers or text.")
        raise
    return _factorized(cells, name) if nominal else _Column(numbers)


def _from_pandas(series: Any, name: str, nominal: bool) -> _Column:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype):
        return _factorized(series, name)
    if dtype.kind in "biuf" and not isinstance(dtype, np.dtype):  # nullable or sparse
        if nominal:
            return _factorized(series, name)
        real = _real_type(getattr(dtype, "numpy_dtype", np.dtype(np.float64)))
        return _Column(series.to_numpy(real, na_value=np.nan))
    if dtype.kind in "biufcmM":
        return _from_array(series.to_numpy(), name, nominal)
    return _from_objects(series.to_numpy(object), name, nominal, parse=False)


def from_narwhals(series: Any, name: str, nominal: bool) -> _Column:
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_temporal():
        raise _time_error(name)
    if dtype == nw.Categorical and series.implementation.is_pyarrow():  # may hold numbers
        native = series.to_native()
        plain = nw.from_native(native.cast(native.type.value_type), series_only=True)
        return from_narwhals(plain, name, nominal=True)
    if series.null_count() == len(series):
        nominal = nominal or dtype in (nw.String, nw.Categorical, nw.Enum)
        return _from_array(np.full(len(series), np.nan, np.float32), name, nominal)
    if dtype in (nw.Categorical, nw.Enum):
        series, dtype = series.cast(nw.String), nw.String()
    if dtype == nw.String or (nominal and (dtype.is_integer() or dtype == nw.Boolean)):
        labels = series.drop_nulls().unique().to_list()
        codes = series.replace_strict(labels, list(range(len(labels))), return_dtype=nw.Int64)
        return _sorted(codes.fill_null(-1).to_numpy(), labels)
    if dtype == nw.Boolean:
        series = series.cast(nw.Float32)
    elif not dtype.is_numeric():
        return _from_objects(np.fromiter(series.to_list(), object), name, nominal, parse=False)
    elif dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64)
    return _from_array(series.to_numpy(), name, nominal)


def _factorized(cells: Any, name: str) -> _Column:
    codes, labels = factorize(cells, f"column {name!r} of X")
    column = _sorted(codes, distinct := labels.tolist())
    if all(map(_is_number, distinct)) and np.asarray(labels).dtype == object:
        return column._replace(as_text=_sorted(codes, list(map(str, distinct))))
    return column


def _sorted(codes: NDArray[Any], distinct: list[Any]) -> _Column:
    """Labels stay numbers if all are. Otherwise all become text, which sorts and can be saved."""
    labels = np.array(distinct if all(map(_is_number, distinct)) else None)
    if labels.dtype == object:
        labels = np.array([str(label) for label in distinct], object)
    labels, ranks = np.unique(labels, return_inverse=True)
    return _Column(np.append(ranks, -1)[codes], labels)


def _is_number(label: Any) -> bool:
    return isinstance(label, int | float | np.number | np.bool_)


def _complex_error(name: str) -> ValueError:
    return ValueError(f"Complex data not supported: column {name!r} of X must hold real numbers")


def _time_error(name: str) -> ValueError:
    return ValueError(
        f"column {name!r} of X holds dates or times: "
        "turn it into a number, such as days since a start, or leave it out"
    )
