"""What would flatter or mislead a model: row ids, copied rows, what gives the target away."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import nearkin as nk

from ..tables.layout import MISSING
from .plan import Division
from .task import Task, text_among_numbers

_ID_WORDS = "id|idx|key|row|rowid|rownum|no|nr|num|number|obs|serial|record|case|ref"
_ID_NAME = re.compile(rf"(?i:(^|[\W_])({_ID_WORDS})[\W_]*$|^index$)|[a-z](I[dD]|No|Number|Key)$")
_NO_NAME = re.compile(r"column_1|Unnamed: 0")  # as a frame's index is read back from a file
_FIRST_ROWS = 20  # among which a count of the rows has its first training row
_MOST_ROWS = 4000
_LEFT_OVER = 0.02  # of the error of knowing nothing
_MANY_COPIES = 0.1  # of the rows


def is_source(cells: NDArray[Any], y: NDArray[Any]) -> bool:
    """Whether the target follows from the cells, as their logarithms or their bands would."""
    rows = pd.DataFrame({"cell": cells, "y": y}).infer_objects().dropna()
    pairs = rows.drop_duplicates()
    if pairs["cell"].duplicated().any():
        return False
    if pairs["cell"].dtype.kind == "O" or 2 * len(pairs) <= len(rows):  # the repeats bear it out
        return True
    curve = pairs.sort_values("cell")["y"]
    moves = np.diff(curve.factorize(sort=curve.dtype.kind != "O")[0])
    if _turns(moves) > min(2, len(pairs) // 10):
        return False
    is_sorted = pairs["cell"].is_monotonic_increasing or pairs["cell"].is_monotonic_decreasing
    if not is_sorted or curve.dtype.kind not in "iuf" or 2 * curve.nunique() <= len(pairs):
        return True
    # A running total keeps step with its own next value too, but not along a smooth curve.
    runs, rises = (np.diff(pd.to_numeric(pairs[name]).to_numpy(float)) for name in ("cell", "y"))
    with np.errstate(all="ignore"):
        slopes = rises / runs
        bends = np.diff(slopes)
        return _turns(bends[np.abs(bends) > 1e-3 * np.abs(slopes[1:])]) <= len(pairs) // 10


def _turns(moves: NDArray[Any]) -> int:
    return int(np.count_nonzero(np.diff(np.sign(moves[moves != 0]))))


def stray_words(columns: Iterable[tuple[str, NDArray[Any]]]) -> list[str]:
    return [
        f"Column {name!r} has {text!r} among its numbers, and so was taken for text."
        for name, cells in columns
        if (text := text_among_numbers(cells, f"column {name!r} of X"))
    ]


def blank_classes(task: Task) -> list[str]:
    """Such a word may be a class, as NA is among continents, so it is not dropped unasked."""
    return [
        f"The target's {label!r} was taken for a class: if it means unknown, leave it blank."
        for label in ([] if task.classes is None else task.classes.tolist())
        if isinstance(label, str) and label.lower() in MISSING - {"none"}
    ]


def review(
    table: pd.DataFrame,
    y: NDArray[Any],
    task: Task,
    no_ids: set[str],
    share: float,
    division: Division,
) -> tuple[list[str], list[str]]:
    """The columns to leave out, and notes. The table has a share of the rows, in their order."""
    rng = np.random.default_rng(division.seed)
    alike = [n for n in table.columns if n not in no_ids and _is_like_an_id(n, table[n], share)]
    ids = [name for name in alike if _is_no_measurement(name, table[name])]
    ids *= len(ids) < table.shape[1]
    notes = [
        f"Column {name!r} looks like a row id, "
        + (
            "and was left out: name it in keep to use it."
            if name in ids
            else "but was used: drop it if it is one."
        )
        for name in alike
    ]
    table = table.drop(columns=ids)
    notes += [
        f"Column {name!r} alone gives the target away: drop it, unless it is known beforehand."
        for name in _leaks(table, y, task, rng)
    ]
    if "groups" in division.by:  # copies within a group stay in one part
        inputs = table.set_axis(range(table.shape[1]), axis=1)
        table = table[~inputs.assign(group=division.by["groups"]).duplicated().to_numpy()]
    if copies := _share_of_copies(table, rng):
        notes.append(
            f"{copies:.0%} of the training rows repeat another's inputs. If they are copies, "
            "they flatter the figures: remove them, or name their groups."
        )
    return ids, notes


def is_copy(cells: NDArray[Any], rows: NDArray[np.intp], y: NDArray[Any], relabelled: bool) -> bool:
    """Whether these rows of a column are y or, if `relabelled` counts, its classes renamed."""
    for count in (100, len(y)):  # the first few rule out nearly every column
        try:
            (own, labels), (codes, classes) = map(pd.factorize, (cells[rows[:count]], y[:count]))
        except TypeError:  # lists, which the preparation refuses by name
            return False
        if not np.array_equal(own, codes):
            return False
    beyond_chance = len(y) - np.bincount(codes).max() >= 10
    return labels.tolist() == classes.tolist() or bool(relabelled and beyond_chance)


def _is_no_measurement(name: str, column: "pd.Series[Any]") -> bool:
    """Of a column like an id. Doses or days may be serial too, and to lose one costs more."""
    cells = column.dropna().infer_objects()
    if cells.dtype.kind not in "iuf" or _is_named_as_id(name, cells):
        return True
    return bool(cells.is_monotonic_increasing and 0 <= cells.iloc[0] < _FIRST_ROWS)


def _is_named_as_id(name: str, cells: "pd.Series[Any]") -> bool:
    return bool(
        _ID_NAME.search(name) or (_NO_NAME.fullmatch(name) and cells.is_monotonic_increasing)
    )


def _is_like_an_id(name: str, column: "pd.Series[Any]", share: float) -> bool:
    cells = column.dropna().infer_objects()
    # Of a column that is mostly blank, it may tell much that a cell is filled.
    if len(cells) < max(5, len(column) / 2) or cells[:1000].duplicated().mean() > 0.05:
        return False
    if cells.dtype.kind not in "iuf":
        return cells.nunique() >= 0.95 * len(cells)
    values = cells.to_numpy(np.float64)
    if (values % 1).any() or not cells.is_unique:
        return False
    if _is_named_as_id(name, cells):
        return True
    # Serial numbers fill their range; years may too.
    is_serial = len(values) >= 20 and np.ptp(values) < 1.5 * len(values) / share
    return bool(is_serial and not 1500 < values.min() < 2100)


def _leaks(table: pd.DataFrame, y: NDArray[Any], task: Task, rng: np.random.Generator) -> list[str]:
    """The columns from which alone a tree learns the target all but perfectly."""
    rows = rng.permutation(len(y))[:_MOST_ROWS]
    if len(rows) < 20:
        return []
    if task.classes is None:
        y = pd.Series(y[rows]).rank().to_numpy()  # or the few largest would decide
        tree: Any = nk.DecisionTreeRegressor(n_jobs=1)
        allowed = _LEFT_OVER * y.var() * len(y)
    else:
        y, tree = pd.factorize(y[rows])[0], nk.DecisionTreeClassifier(n_jobs=1)
        allowed = _LEFT_OVER * (len(y) - np.bincount(y).max())
    first, second = np.array_split(np.arange(len(rows)), 2)

    def error(column: pd.DataFrame, learn: Any, check: Any) -> float:
        answers = tree.fit(column.iloc[learn], y[learn]).predict(column.iloc[check])
        return float(
            ((answers - y[check]) ** 2 if task.classes is None else answers != y[check]).sum()
        )

    def is_leak(column: pd.DataFrame) -> bool:
        if task.classes is not None and _has_thresholds(column.iloc[:, 0], y):
            return True  # which a tree on half the rows would miss by a few
        left = allowed - error(column, first, second)
        return bool(left >= 0 and error(column, second, first) <= left)

    sample = table.iloc[rows]
    return [name for name in table.columns if allowed > 0 and is_leak(sample[[name]])]


def _has_thresholds(column: "pd.Series[Any]", y: NDArray[Any]) -> bool:
    """Whether the classes have ranges that do not overlap, in more rows than chance explains."""
    if column.dtype.kind not in "iuf" or column.hasnans or len(y) - np.bincount(y).max() < 10:
        return False
    ranges = column.groupby(y).agg(["min", "max"]).sort_values("min").to_numpy()
    return bool((ranges[1:, 0] > ranges[:-1, 1]).all())


def _share_of_copies(table: pd.DataFrame, rng: np.random.Generator) -> float:
    """0 unless they are many, in columns so varied that rows would not agree by chance."""
    share = table.duplicated().mean()
    if share < _MANY_COPIES:
        return 0
    shuffled = pd.DataFrame({name: rng.permutation(table[name].factorize()[0]) for name in table})
    return float(share) if shuffled.duplicated().mean() < share / 10 else 0
