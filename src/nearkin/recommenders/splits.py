"""Which ratings to hold out, as a mask over the entries, and the two parts that it makes."""

import math
import numbers
import re
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.seeds import as_seed
from .._base.sparse import row_blocks
from .._kernels.protocol import Rows
from .tabular import Parts

Mask = NDArray[np.bool_]

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_BARE_DATE = re.compile(r"(\d{4})(\d\d)?(\d\d)?")
_MOST_SECONDS = 10**11  # the year 5138, or 1973 in milliseconds


def divided(whole: Parts, held_out: Mask) -> tuple[Parts, Parts]:
    return _part(whole, ~held_out), _part(whole, held_out)


def at_random(count: int, test_size: float, random_state: Any) -> Mask:
    if isinstance(test_size, numbers.Integral):
        wanted = checks.whole_number("test_size", test_size)
    elif 0 < checks.finite_number("test_size", test_size) < 1:
        wanted = round(count * test_size)
    else:
        raise ValueError(
            f"test_size must be a share between 0 and 1 or a whole number, not {test_size}"
        )
    if not 0 < wanted < count:
        raise ValueError(f"test_size={test_size} leaves a part empty: there are {count:,} ratings")
    held_out = np.zeros(count, np.bool_)
    held_out[:wanted] = True
    np.random.default_rng(as_seed(random_state)).shuffle(held_out)
    return held_out


def fold_numbers(count: int, k: int, random_state: Any) -> NDArray[Any]:
    k = checks.whole_number("k", k, least=2)
    if k > count:
        raise ValueError(f"{count:,} ratings are too few for k={k} folds")
    folds = np.tile(np.arange(k, dtype=np.min_scalar_type(k)), -(-count // k))[:count]
    np.random.default_rng(as_seed(random_state)).shuffle(folds)
    return folds


def latest(whole: Parts, n: int) -> Mask:
    n = min(checks.whole_number("n", n), whole.matrix.shape[1])
    all_times, rows = _times(whole), Rows.of(whole.matrix)
    held_out = np.empty(len(all_times), np.bool_)
    # A basket's items share one time. Taken in order of id, the same few would always be last.
    lots = np.random.default_rng(0)
    for some, entries in row_blocks(rows):
        lengths, times = np.diff(rows.starts[some.start : some.stop + 1]), all_times[entries]
        users = np.repeat(np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths))), lengths)
        is_dated, lot = ~np.isnan(times), lots.integers(2**16, size=len(times), dtype=np.uint16)
        order = np.lexsort((lot, times, is_dated, users))
        first_held = np.cumsum(lengths) - np.minimum(n, lengths - 1)
        held_out[entries][order] = (np.arange(len(times)) >= first_held[users]) & is_dated[order]
    if not held_out.any():
        raise ValueError("no user has a rating with a time to hold out and another to train on")
    return held_out


def at_date(whole: Parts, date: Any) -> tuple[Parts, Parts]:
    """The ratings as they stood just before the date, and the pairs that have come since."""
    times, older = _times(whole), whole.superseded
    if older is None:
        return divided(whole, _since(times, date))
    held_out, is_late = np.split(_since(np.append(times, older.times), date), [len(times)])
    older = older.chosen(~is_late)
    stands = held_out[older.entries] & (np.diff(older.entries, append=-1) != 0)
    entries, old_values, old_times = older.chosen(stands)
    matrix, times = whole.matrix.copy(), times.copy()
    matrix.data[entries] = 1 if whole.binary else old_values
    times[entries], held_out[entries] = old_times, False
    if not held_out.any():
        raise ValueError(f"every rating at or after {date} repeats an earlier pair")
    rewound = whole._replace(matrix=matrix, times=times, superseded=older.chosen(~stands))
    return divided(rewound, held_out)


def _since(times: NDArray[Any], date: Any) -> Mask:
    first, last = np.fmin.reduce(times), np.fmax.reduce(times)
    moment = _as_time(_spelt_out(date, first, last))
    is_date = isinstance(moment, np.datetime64)
    # In whole ticks, since NumPy would overflow in bringing a far date to nanoseconds.
    if times.dtype.kind == "M":
        seconds = _unix_seconds(moment) if is_date else Fraction(moment)
        ticks = math.ceil(seconds * _TICKS_A_SECOND[np.datetime_data(times.dtype)[0]])
        held_out = (times.view(np.int64) >= ticks) & ~np.isnat(times)
    elif is_date:
        fitting = (rate for rate in _TICKS_A_SECOND.values() if last < _MOST_SECONDS * rate)
        cut = _unix_seconds(moment) * next(fitting, 1)
        held_out = times >= (float(cut) if times.dtype.kind == "f" else math.ceil(cut))
    else:
        held_out = times >= moment
    if held_out.all() or not held_out.any():
        side = "before" if held_out.any() else "at or after"
        raise ValueError(f"no rating is {side} {date}: the times run from {first} to {last}")
    mask: Mask = held_out
    return mask


def _part(whole: Parts, kept: Mask) -> Parts:
    """Without the ids that have no rating in it: their being known would leak the other part."""
    matrix, entries = whole.matrix, np.flatnonzero(kept)
    starts, columns = np.searchsorted(entries, matrix.indptr), matrix.indices[entries]
    has_user, has_item = np.diff(starts) > 0, np.zeros(matrix.shape[1], np.bool_)
    has_item[columns] = True
    if not has_item.all():
        columns = (np.cumsum(has_item, dtype=np.int32) - 1)[columns]
    users, items = whole.users[has_user], whole.items[has_item]
    rows = Rows(np.append(0, starts[1:][has_user]), columns, matrix.data[entries], len(items))
    times = None if whole.times is None else whole.times[entries]
    if (older := whole.superseded) is not None:
        older = older.chosen(kept[older.entries])
        older = older._replace(entries=np.searchsorted(entries, older.entries))
    return whole._replace(
        matrix=rows.to_csr(), users=users, items=items, times=times, superseded=older
    )


def _times(whole: Parts) -> NDArray[Any]:
    if whole.times is None:
        cure = whole.time_problem or "name their column, or split at random"
        raise ValueError(f"these ratings have no times that are clear: {cure}")
    return whole.times


def _spelt_out(date: Any, first: Any, last: Any) -> Any:
    """Text such as 2024 or 20240131 as a date, unless the times are numbers around it."""
    if not (isinstance(date, str) and (match := _BARE_DATE.fullmatch(date.strip()))):
        return date
    if not isinstance(first, np.datetime64) and first <= int(date) <= last:
        return date
    return "-".join(match.groups("01"))


def _as_time(date: Any) -> Any:
    """A Python number or a `datetime64`, read as a time column's cell is."""
    if isinstance(date, numbers.Real) and not isinstance(date, bool):
        finite = checks.finite_number("date", date)
        return int(date) if isinstance(date, numbers.Integral) else finite
    import pandas as pd

    from ..tables.frames import FrameTable

    problem = f"cannot tell the date {date!r}: give text as 2024-01-31, a datetime or a number"
    try:
        moment = FrameTable(pd.DataFrame({"date": [date]})).times(0)[0]
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if not np.isfinite(moment):
        raise ValueError(problem)
    return moment if isinstance(moment, np.datetime64) else moment.item()


def _unix_seconds(moment: np.datetime64) -> Fraction:
    unit = np.datetime_data(moment.dtype)[0]
    return Fraction(int(moment.astype(np.int64)), _TICKS_A_SECOND[unit])
