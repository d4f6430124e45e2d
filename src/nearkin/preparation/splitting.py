"""Training, validation and test parts of a table."""

import itertools
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from .._base import checks
from .._base.arrays import as_cells, check_sparse, factorize
from .._base.columns import column_or_values
from .._base.seeds import as_seed

Data = TypeVar("Data")
Integers = NDArray[np.intp]

_MOST_TRIALS = 200_000  # ways to place the groups that are worth trying one by one
_MOST_STARTS = 30


def split(
    data: Data,
    sizes: Sequence[float] = (0.6, 0.2, 0.2),
    *,
    stratify: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: Any = None,
) -> tuple[Data, ...]:
    """The rows of `data` in parts of the same kind, drawn at random unless `time` is given.

    Rows keep their order, or come earliest first, and a pandas frame keeps its index. Give at most
    one of `stratify`, `groups` and `time`, as a column's name or as one value for each row.

    Args:
        data: A pandas, Polars or Arrow table, a NumPy array or a SciPy sparse matrix.
        sizes: The share of the rows that each part gets. They add up to 1.
        stratify: Classes, each of which is shared out as the whole is, to within one row.
        groups: Labels whose rows stay together. The sizes are met as nearly as that allows.
        time: Numbers or dates. Rows of one time stay together, unless a part would be empty.
        random_state: Seeds the draw.
    """
    for loader in ("collect", "compute"):
        if hasattr(type(data), loader):
            raise TypeError(f"data is a lazy frame: call its {loader}() first")
    if hasattr(type(data), "split_last"):
        raise TypeError(
            "split takes tables, not Ratings: use their own split, split_last, split_at or folds"
        )
    if not (shape := getattr(data, "shape", None)):
        raise TypeError(
            f"split takes a frame, an array or a sparse matrix, not {type(data).__name__}"
            + (": split its to_frame() instead" if hasattr(data, "to_frame") else "")
        )
    if sparse.issparse(data):
        check_sparse(data, "data")
    parts = row_parts(
        shape[0],
        sizes,
        stratify=column_or_values(data, "stratify", stratify),
        groups=column_or_values(data, "groups", groups),
        time=column_or_values(data, "time", time),
        random_state=random_state,
    )
    return tuple(_take(data, rows) for rows in parts)


def row_parts(
    count: int,
    sizes: Sequence[float] = (0.6, 0.2, 0.2),
    *,
    stratify: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: Any = None,
) -> list[Integers]:
    """The positions of the rows that `split` puts in each part. Columns are given as arrays."""
    if sum(each is not None for each in (stratify, groups, time)) > 1:
        raise ValueError("give only one of stratify, groups and time")
    wanted = _rounded_shares(count, sizes)
    random = np.random.default_rng(as_seed(random_state))
    quotas = wanted[wanted > 0]
    if time is not None:
        parts = _in_time_order(_time_ranks(_per_row("time", with_order(time), count)), quotas)
    else:
        if groups is not None:
            codes = _shuffled_codes("groups", groups, count, random)
            homes = _place_groups(np.bincount(codes), quotas, random)[codes]
        elif stratify is not None:
            codes = _shuffled_codes("stratify", stratify, count, random)
            homes = _place_classes(codes, quotas, random)
        else:
            homes = random.permutation(np.repeat(np.arange(len(quotas)), quotas))
        parts = [np.flatnonzero(homes == part) for part in range(len(quotas))]
    return [parts.pop(0) if quota else np.empty(0, np.intp) for quota in wanted]


def _take(data: Any, rows: Integers) -> Any:
    if sparse.issparse(data):
        matrix: Any = data
        return matrix.tocsr()[rows].asformat(matrix.format)
    if isinstance(data, np.ndarray) or not hasattr(type(data), "take"):
        return data[rows]
    return data.take(rows)


def _per_row(parameter: str, values: Any, count: int) -> "pd.Series[Any]":
    name, dtype = getattr(values, "name", None), getattr(values, "dtype", None)
    if not (
        isinstance(values, list | tuple) or isinstance(dtype, pd.api.extensions.ExtensionDtype)
    ):
        values = as_cells(values, parameter)
    shape = getattr(values, "shape", None)
    if (shape := (len(values),) if shape is None else shape) != (count,):
        raise ValueError(
            f"{parameter} must hold one value for each of the {count:,} rows, not the shape {shape}"
        )
    return pd.Series(values, name=name, copy=False)


def _rounded_shares(count: int, sizes: Sequence[float]) -> Integers:
    """Whole numbers that add up to `count`. The largest remainders, then the first, round up."""
    if not isinstance(sizes, Iterable) or isinstance(sizes, str):
        raise TypeError(f"sizes must give each part's share, as (0.8, 0.2) does, not {sizes!r}")
    given = [checks.finite_number("each of sizes", size) for size in sizes]
    if len(given) < 2 or min(given) < 0 or not math.isclose(sum(given), 1, abs_tol=1e-6):
        raise ValueError(f"sizes must be two or more shares that add up to 1, not {sizes!r}")
    # As fractions, so that no tie is broken by how 0.1 is stored.
    shares = [Fraction(size).limit_denominator(10**9) for size in given]
    exact = [count * share / sum(shares) for share in shares]
    quotas = np.array([int(each) for each in exact])
    by_remainder = sorted(range(len(exact)), key=lambda part: -(exact[part] % 1))
    quotas[by_remainder[: count - quotas.sum()]] += 1
    if np.count_nonzero(quotas) < np.count_nonzero(given):
        raise ValueError(f"{count} rows are too few for sizes={sizes!r}: a part would be empty")
    return quotas


def _shuffled_codes(
    parameter: str, labels: Any, count: int, random: np.random.Generator
) -> Integers:
    """The labels, of which "missing" is one, numbered from 0 in a random order."""
    codes, distinct = factorize(
        _per_row(parameter, labels, count), parameter, use_na_sentinel=False
    )
    return random.permutation(len(distinct)).take(codes)


def _place_classes(codes: Integers, quotas: Integers, random: np.random.Generator) -> Integers:
    """Each row's part."""
    counts = _round_table(np.bincount(codes), quotas)
    rows = random.permutation(len(codes))
    narrow = codes.astype(np.min_scalar_type(len(counts)))  # Up to 16 bits get a radix sort.
    rows = rows[narrow[rows].argsort(kind="stable")]
    homes = np.empty_like(codes)
    homes[rows] = np.repeat(np.tile(np.arange(len(quotas)), len(counts)), counts.ravel())
    return homes


def _round_table(classes: Integers, quotas: Integers) -> Integers:
    """Rows by class and part, with these totals: each is its exact share, rounded up or down."""
    floors, remainders = np.divmod(np.outer(classes, quotas), quotas.sum())
    ranks = (-remainders).argsort(axis=1, kind="stable").argsort(axis=1)
    up = ranks < (classes - floors.sum(axis=1))[:, None]
    counts: Integers = floors + up
    if not (excess := counts.sum(axis=0) - quotas).any():
        return counts
    # Rows now flow from parts with too many, through classes that can round the other way, to parts
    # with too few. The exact shares show that a flow of fractions exists, so a whole one does too.
    inner = sparse.block_array(
        [[None, sparse.coo_array(up.T)], [sparse.coo_array(~up & (remainders > 0)), None]]
    )
    parts, source, sink = np.arange(len(quotas)), inner.shape[0], inner.shape[0] + 1
    tails = np.r_[inner.row, np.where(excess > 0, source, parts)].astype(np.int32)
    heads = np.r_[inner.col, np.where(excess > 0, parts, sink)].astype(np.int32)
    capacities = np.r_[inner.data, abs(excess)].astype(np.int32)
    network = sparse.csr_array((capacities, (tails, heads)), shape=(sink + 1, sink + 1))
    flow = maximum_flow(network, source, sink).flow
    counts += flow[len(quotas) : source, : len(quotas)].toarray().astype(np.intp)
    return counts


def _place_groups(sizes: Integers, quotas: Integers, random: np.random.Generator) -> Integers:
    """Each group's part, with a small sum of squared misses: the least, if the groups are few."""
    groups, parts = len(sizes), len(quotas)
    if groups < parts:
        raise ValueError(f"groups has {groups} distinct values, too few for {parts} parts")
    if groups * math.log(parts) <= math.log(_MOST_TRIALS):
        ways = np.arange(parts**groups)[:, None] // parts ** np.arange(groups) % parts
        totals = np.column_stack([(ways == part) @ sizes for part in range(parts)])
        misses = np.square(totals - quotas).sum(axis=1)
        best: Integers = ways[np.where(totals.all(axis=1), misses, np.inf).argmin()]
        return best
    tried = []
    for _ in range(min(_MOST_STARTS, 1 + _MOST_TRIALS // groups)):
        homes = _traded_from(random.permutation(groups), sizes, quotas)
        miss = np.square(np.bincount(homes, sizes) - quotas).sum()
        if not miss:
            return homes
        tried.append((miss, homes))
    return min(tried, key=lambda each: each[0])[1]


def _traded_from(order: Integers, sizes: Integers, quotas: Integers) -> Integers:
    """Each group's part, after filling the parts in this order and trading while that helps."""
    homes = _nearest_cuts(sizes[order], quotas).searchsorted(order.argsort(), side="right")
    pairs = list(itertools.combinations(range(len(quotas)), 2))
    while any(_trade(sizes, quotas, homes, *pair) for pair in pairs):
        pass
    return homes


def _trade(sizes: Integers, quotas: Integers, homes: Integers, left: int, right: int) -> bool:
    """Make the best move or swap of one group between two parts, if any brings them nearer."""

    def offers(part: int) -> tuple[Integers, Integers, int]:
        members = np.flatnonzero(homes == part)
        amounts, first = np.unique(sizes[members], return_index=True)
        excess = sizes[members].sum() - quotas[part]
        return np.r_[0, amounts], np.r_[-1, members[first]], excess  # -1 is no group at all.

    given, givers, left_excess = offers(left)
    taken, takers, right_excess = offers(right)
    gap = left_excess - right_excess
    moved = given[:, None] - taken  # Distinct sizes number at most the root of twice the rows.
    gains = moved * (gap - moved)
    empties = (moved == left_excess + quotas[left]) | (-moved == right_excess + quotas[right])
    gains[empties] = 0
    give, take = np.unravel_index(gains.argmax(), gains.shape)
    if gains[give, take] <= 0:
        return False
    if give:
        homes[givers[give]] = right
    if take:
        homes[takers[take]] = left
    return True


def _nearest_cuts(sizes: Integers, quotas: Integers) -> Integers:
    """The first block of each part after the first, in a row of blocks. No part is left empty."""
    middles = sizes.cumsum() - sizes / 2
    cuts = middles.searchsorted(quotas.cumsum()[:-1], side="right")
    least = np.arange(1, len(quotas))
    spare: Integers = np.maximum.accumulate(np.clip(cuts - least, 0, len(sizes) - len(quotas)))
    return least + spare


def with_order(times: Any) -> Any:
    """The ordered categories of Polars and Arrow as those of pandas; all else unchanged."""
    series = nw.from_native(times, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series) or isinstance(times, pd.Series):
        return times
    if isinstance(series.dtype, nw.Enum):
        return pd.Categorical(series.to_list(), series.dtype.categories, ordered=True)
    is_arrow = series.implementation.is_pyarrow()
    return times.to_pandas() if is_arrow and nw.is_ordered_categorical(series) else times


def _time_ranks(times: "pd.Series[Any]") -> Integers:
    if isinstance(times.dtype, pd.CategoricalDtype) and not times.dtype.ordered:
        times = times.astype(object)
    if pd.api.types.infer_dtype(times) == "string":  # As text, 10 May sorts before 9 May.
        from ..tables.frames import FrameTable

        times = pd.Series(FrameTable(times.to_frame(times.name or "time")).times(0))
    if (missing := times.isna().to_numpy()).any():
        raise ValueError(f"time is missing in row {missing.argmax()}: fill it or drop the row")
    if pd.api.types.infer_dtype(times) in ("mixed", "mixed-integer"):
        raise TypeError("time must hold values of one kind: numbers or dates")
    return times.factorize(sort=True)[0]


def _in_time_order(ranks: Integers, quotas: Integers) -> list[Integers]:
    sizes = np.bincount(ranks)
    if len(sizes) < len(quotas):
        cuts = quotas.cumsum()[:-1]
    else:
        cuts = sizes.cumsum()[_nearest_cuts(sizes, quotas) - 1]
    return np.split(ranks.argsort(kind="stable"), cuts)
