"""One transformer from a raw table to what a model takes."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from .._base import checks
from .._base.columns import UNSEEN, Columns
from .._base.dense import largest_magnitude
from .._base.inputs import Inputs
from .._base.runtime import job_for_cells
from .._base.storage import Arrays
from .._kernels import kernels
from .._kernels.protocol import Doubles, Reals
from . import numeric
from .base import Table, TableTransformer, column_of, distinct, saved, saved_places, with_columns
from .bins import bin_codes, bin_labels, find_edges
from .days import days_by_place
from .grouping import MISSING, Grouping, commonest, spelled


class Preprocessor(TableTransformer):
    """Fills blanks, makes dummies, scales and bins, by what it learnt from the rows of the fit.

    Args:
        fill: "median", "mean" or a number for the blanks of numeric columns; None leaves them.
        indicators: Add a 0/1 column "NAME missing" for each column that the fit had to fill.
        dummies: "all", "drop_first", or None to pass nominal columns on as categories.
        scale: "standard" (divisor n), "minmax", a range (low, high), or None.
        bins: How many intervals to cut each numeric column into, or a dictionary by column.
        binning: Give the intervals an equal "count" of rows, or an equal "width".
        max_categories: The most for a column. The last is then "other", and holds the rarest.
        nominal: Numeric columns that hold codes of categories.
        drop: Columns to leave out, which later tables need not have.

    Attributes:
        fill_, center_, scale_: For each column kept, what fills it, what is then subtracted, and
            what it is divided by. Nominal and binned columns have NaN, 0 and 1.
        bin_edges_: By name, each binned column's edges, from its least value to its greatest.
        date_columns_: The names of the columns of dates or times, which become days.
    """

    fill_: Doubles
    center_: Doubles
    scale_: Doubles
    _edges: dict[int, Doubles]
    _groupings: dict[int, Grouping]  # of the nominal and the binned columns

    def __init__(
        self,
        *,
        fill: str | float | None = "median",
        indicators: bool = True,
        dummies: str | None = "all",
        scale: str | tuple[float, float] | None = "standard",
        bins: int | Mapping[Any, int] | None = None,
        binning: str = "count",
        max_categories: int | None = None,
        nominal: Any = None,
        drop: Any = None,
    ) -> None:
        self.fill = fill
        self.indicators = indicators
        self.dummies = dummies
        self.scale = scale
        self.bins = bins
        self.binning = binning
        self.max_categories = max_categories
        self.nominal = nominal
        self.drop = drop

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Table:
        return self._output(*self._fit(X))

    def transform(self, X: Any) -> Table:
        """A pandas frame for any frame, and an array for an array."""
        table = self._select(X)
        days, blank = days_by_place(table, self._kept_names), np.full(len(table), np.nan)
        for place in sorted(set(self._dates.tolist()) ^ days.keys()):
            if place not in self._empty and not pd.isna(column_of(table, place)).all():
                now, before = ("", "none") if place in days else ("no ", "them")
                raise ValueError(
                    f"column {self._kept_names[place]!r} of X holds {now}dates or times, "
                    f"but held {before} at the fit: convert it"
                )
            days[place] = blank
        table = with_columns(table, days | dict.fromkeys(self._empty.tolist(), blank))
        return self._output(table, None if self._only_selects else self._columns.encode(table))

    @property
    def bin_edges_(self) -> dict[str, Doubles]:
        self._check_fitted()
        return {self._kept_names[place]: edges.copy() for place, edges in self._edges.items()}

    @property
    def date_columns_(self) -> list[str]:
        self._check_fitted()
        return [self._kept_names[place] for place in self._dates]

    def fitted_categories(self) -> dict[str, Any]:
        return {} if self._only_selects else super().fitted_categories()

    # Fitting

    @property
    def _only_selects(self) -> bool:
        steps = self.fill, self.dummies, self.scale, self.bins, self.max_categories
        return all(step is None for step in steps)

    def _check_parameters(self) -> None:
        if isinstance(self.fill, str | None):
            checks.one_of("fill, if no number,", self.fill, ("median", "mean", None))
        else:
            checks.finite_number("fill", self.fill)
        checks.true_or_false("indicators", self.indicators)
        checks.one_of("dummies", self.dummies, ("all", "drop_first", None))
        checks.one_of("binning", self.binning, ("count", "width"))
        _target_range(self.scale)
        if self.max_categories is not None:
            checks.whole_number("max_categories", self.max_categories, least=2)

    def _fit(self, X: Any) -> tuple[Table, Reals | None]:
        """Gives the table as it was read, so that `fit_transform` reads it once."""
        self._check_parameters()
        with self._fitting(X) as (draft, whole):
            table = draft._learn_columns(whole, self.drop)
            names, declared = draft._kept_names, draft._kept_places("nominal", self.nominal)
            days = days_by_place(table, names)
            draft._dates = np.array(list(days), np.intp)
            draft._empty = draft._indicated = np.empty(0, np.intp)
            draft._edges, draft._groupings = {}, {}
            draft.fill_, draft.center_, draft.scale_ = (
                np.full(len(names), neutral) for neutral in (np.nan, 0.0, 1.0)
            )
            table, values = with_columns(table, days), None
            if self._only_selects:
                draft._columns = Columns(names, [None] * len(names))
            else:
                draft._columns, values = Columns.fit(table, declared, names)
                draft._learn(values)
        return table, values

    def _learn(self, values: Reals) -> None:
        names, nominal = self._columns.names, self._columns.nominal
        blanks = np.isnan(values).sum(axis=0) if _has_blanks(values) else np.zeros(len(names), int)
        self._empty = np.flatnonzero((blanks == len(values)) & ~nominal)
        if self.fill == "median":
            self.fill_ = numeric.medians(values, blanks)
        elif self.fill == "mean":
            self.fill_ = numeric.means(values, blanks, names)
        elif self.fill is not None:
            self.fill_ = np.full(len(names), float(self.fill))
        self._learn_groupings(values, blanks)
        grouped = list(self._groupings)
        if self.fill is not None and blanks.any():
            if self.indicators:
                self._indicated = np.setdiff1d(np.flatnonzero(blanks), np.array(grouped, np.intp))
            values, blanks = np.where(np.isnan(values), self.fill_, values), 0 * blanks
        if self.scale is not None:
            if isinstance(self.scale, str) and self.scale == "standard":
                self.center_, spread = numeric.mean_and_deviation(values, blanks, names)
            else:
                self.center_, spread = numeric.least_and_range(values, names)
            low, high = _target_range(self.scale)
            self.scale_ = np.where(spread > 0, spread, 1) / (high - low)
        self.fill_[grouped], self.center_[grouped], self.scale_[grouped] = np.nan, 0, 1

    def _learn_groupings(self, values: Reals, blanks: numeric.Counts) -> None:
        label_blanks = self.fill is not None or self.dummies is not None
        for place, categories in enumerate(self._columns.categories):
            if categories is not None:
                self._groupings[place] = commonest(
                    categories, values[:, place], self.max_categories, label_blanks
                )
        for place, count in self._bin_counts().items():
            checks.fits_in_memory(64 * count, f"{count:,} bins", "ask for fewer")
            edges = self._edges[place] = find_edges(values[:, place], count, self.binning)
            labels = bin_labels(edges)
            blank = MISSING if blanks[place] and label_blanks else None
            if blank is None and self.fill is not None:
                blank = labels[int(bin_codes(self.fill_[[place]], edges)[0])]
            self._groupings[place] = Grouping.of([*labels, blank, None])

    def _bin_counts(self) -> dict[int, int]:
        if self.bins is None:
            return {}
        nominal = self._columns.nominal
        if not isinstance(self.bins, Mapping):
            count = checks.whole_number("bins, if no dictionary,", self.bins, least=2)
            return dict.fromkeys(np.flatnonzero(~nominal).tolist(), count)
        counts = {}
        for column, count in self.bins.items():
            for place in self._kept_places("bins", [column]):
                if nominal[place]:
                    raise ValueError(f"bins names {column!r}, which is nominal: leave it out")
                counts[place] = checks.whole_number(f"bins[{column!r}]", count, least=2)
        return counts

    # Transforming

    def _output(self, table: Table, values: Reals | None) -> Table:
        if values is None:
            if isinstance(table, np.ndarray):
                return table
            declared = self._kept_places("nominal", self.nominal)
            return with_columns(table, {p: pd.Categorical(column_of(table, p)) for p in declared})
        block = self._numbers(values)
        codes = {place: values[:, place] for place in self._groupings}
        codes |= {place: bin_codes(codes[place], edges) for place, edges in self._edges.items()}
        if self.dummies is not None and codes:
            block, codes = self._with_dummies(block, codes), {}
        result: Table = block
        if isinstance(table, pd.DataFrame):
            result = pd.DataFrame(block, table.index, self.get_feature_names_out(), copy=False)
        return with_columns(result, {p: self._categories(table, p, codes[p]) for p in codes})

    def _numbers(self, values: Reals) -> Reals:
        """A new matrix: the columns filled and scaled, and then the indicators."""
        rows, width = values.shape
        values = values if self._columns.float32 else values.astype(np.float64, copy=False)
        block: Reals = np.empty((rows, width + len(self._indicated)), values.dtype)
        steps, low = np.array([self.fill_, self.center_, self.scale_]), _target_range(self.scale)[0]
        kernels().rescale(values, steps, low, block, job_for_cells(values.size))
        block[:, width:] = np.isnan(values[:, self._indicated])
        return block

    def _with_dummies(self, block: Reals, codes: Mapping[int, Reals]) -> Reals:
        inputs = self._inputs(self._kept_names)
        for place, grouping in self._groupings.items():
            # Without its first dummy, a column can say "none of these" only as the first category.
            block[:, place] = grouping.assign(codes[place]).clip(0 if inputs.drop_first else UNSEEN)
        if self.fill is not None:
            return inputs.expand(block)
        blanks = np.isnan(block)  # which a model's inputs may not have
        block[blanks] = 0
        expanded = inputs.expand(block)
        expanded[blanks[:, inputs.sources]] = np.nan
        return expanded

    def _categories(self, table: Table, place: int, codes: Reals) -> Any:
        """What belongs to no group keeps its own label, for the next step to judge."""
        column = self._groupings[place].categorical(codes, ordered=place in self._edges)
        strays = np.flatnonzero(column.isna() & ((self.fill is not None) | ~np.isnan(codes)))
        if len(strays):
            cells = np.asarray(column_of(table, place).take(strays), object)
            labels = [MISSING if pd.isna(cell) else spelled(cell) for cell in cells]
            column = column.add_categories(sorted(set(labels) - set(column.categories)))
            column[strays] = labels
        return column

    def _inputs(self, names: list[str]) -> Inputs:
        names = names + [f"{names[place]} missing" for place in self._indicated]
        groupings = map(self._groupings.get, range(len(names)))
        labels = [None if grouping is None else grouping.labels for grouping in groupings]
        return Inputs(Columns(names, labels), self.dummies == "drop_first")

    def _names_out(self, names: list[str]) -> list[str]:
        inputs = self._inputs(names)
        if self.dummies is None:
            return distinct(inputs.columns.names)
        blanks = {f"{names[p]}={MISSING}": f"{names[p]} missing" for p in self._groupings}
        return distinct(blanks.get(name, name) for name in inputs.names)

    # Saving

    def _private_arrays(self) -> Arrays:
        arrays = {**super()._private_arrays(), **self._columns.to_arrays()}
        arrays |= {"dates": self._dates, "empty": self._empty, "indicated": self._indicated}
        for place, grouping in self._groupings.items():
            arrays |= grouping.to_arrays(place)
        return arrays | {f"edges.{place}": edges for place, edges in self._edges.items()}

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self._check_parameters()
        width, self._columns = len(self._kept), Columns.from_arrays(arrays)
        if self._columns.names != self._kept_names:
            raise ValueError("its columns do not match their names")
        self._dates, self._empty, self._indicated = (
            saved_places(arrays, name, width) for name in ("dates", "empty", "indicated")
        )
        _, center, scale = (saved(arrays, n, "f", width) for n in ("fill_", "center_", "scale_"))
        if not (np.isfinite([center, scale]).all() and (scale > 0).all()):
            raise ValueError("its centres or scales are damaged")
        self._edges, self._groupings = {}, {}
        for place, categories in enumerate(self._columns.categories):
            if categories is not None:
                self._groupings[place] = Grouping.from_arrays(arrays, place, len(categories))
            elif f"groups.{place}" in arrays:
                edges = self._edges[place] = saved(arrays, f"edges.{place}", "f")
                if len(edges) < 2 or not (np.diff(edges) >= 0).all():
                    raise ValueError(f"the bins of its column {place} are not in order")
                self._groupings[place] = Grouping.from_arrays(arrays, place, len(edges) - 1)


def _has_blanks(values: Reals) -> bool:
    return bool(np.isnan(largest_magnitude(values)))


def _target_range(scale: Any) -> tuple[float, float]:
    if isinstance(scale, str | None):
        checks.one_of("scale, if no range (low, high),", scale, ("standard", "minmax", None))
        return 0.0, 1.0
    if np.shape(scale) != (2,):
        raise TypeError(f"scale must be 'standard', 'minmax', (low, high) or None, not {scale!r}")
    low, high = (checks.finite_number("each end of scale", end) for end in scale)
    if low >= high:
        raise ValueError(f"scale must have its low end first, not {scale!r}")
    return low, high
