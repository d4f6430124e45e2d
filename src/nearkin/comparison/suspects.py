"""Columns that a model should not be trusted with: row ids, and what gives the target away."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import nearkin as nk

from .task import Task

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|index|row|no|nr|num|number|obs)[\W_]*$)|[a-z]I[dD]$")
_MOST_ROWS = 4000
_LEFT_OVER = 0.02  # of the error of knowing nothing


def row_ids(table: pd.DataFrame, share: float) -> list[str]:
    """The table has this share of all the rows, in their order."""
    return [str(name) for name, column in table.items() if _is_row_id(str(name), column, share)]


def _is_row_id(name: str, column: "pd.Series[Any]", share: float) -> bool:
    cells = column.dropna()
    is_named = _ID_NAME.search(name) is not None
    if len(cells) < (5 if is_named else 20) or cells[:1000].duplicated().mean() > 0.05:
        return False
    if cells.dtype.kind not in "iuf":
        return cells.nunique() >= 0.95 * len(cells)
    values = cells.to_numpy(np.float64)
    if (values % 1).any() or not cells.is_unique:
        return False
    # Serial numbers fill their range; a year may too, but does not start near 0.
    is_serial = np.ptp(values) < 1.5 * len(values) / share
    return is_named or bool(is_serial and not 1500 < values.min() < 2100)


def leaks(table: pd.DataFrame, y: NDArray[Any], task: Task, seed: int) -> list[str]:
    """Those from which alone a tree learns the target all but perfectly."""
    learn, check = np.array_split(np.random.default_rng(seed).permutation(len(y))[:_MOST_ROWS], 2)
    if task.classes is None:
        y = pd.Series(y).rank().to_numpy()  # or the few largest would decide
        tree: Any = nk.DecisionTreeRegressor(n_jobs=1)
    else:
        y, tree = pd.factorize(y)[0], nk.DecisionTreeClassifier(n_jobs=1)

    def error(answers: Any) -> float:
        return float(
            np.mean((answers - y[check]) ** 2 if task.classes is None else answers != y[check])
        )

    if len(check) < 10:
        return []
    unaided = error(y.mean() if task.classes is None else np.bincount(y).argmax())
    learning, checking = table.iloc[learn], table.iloc[check]
    return [
        str(name)
        for name in table
        if error(tree.fit(learning[[name]], y[learn]).predict(checking[[name]]))
        < _LEFT_OVER * unaided
    ]
