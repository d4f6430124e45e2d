"""The picture of a logit."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from .._base import charts
from .._base.targets import as_known_classes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .logit import LogisticRegression


def draw(
    model: "LogisticRegression", column: str | int | None, X: Any, y: Any, ax: "Axes | None"
) -> "Axes":
    inputs, slopes, seen = model._inputs, model.coef_[0], model._fingerprint
    if inputs.is_dummy.all():
        raise ValueError("an S-curve needs a numeric column, and this model has none")
    if X is None and y is not None:
        raise ValueError("y needs its rows: give X too")
    strongest = np.where(inputs.is_dummy, -1, np.abs(slopes) * seen.spreads).argmax()
    place = int(strongest) if column is None else inputs.numeric_place(column)
    values = None if X is None else model._encode(X)[:, place]
    low, high = seen.ends[:, place] if values is None else (values.min(), values.max())
    room = 0 if low < high else seen.spreads[place] or 1
    grid = np.linspace(low - room, high + room, 200, dtype=np.float64)
    odds = model.intercept_[0] + slopes @ seen.means + slopes[place] * (grid - seen.means[place])

    ax = charts.axes(ax, inputs.names[place], f"probability of {model.classes_[1]}")
    label = "fitted" if len(slopes) == 1 else "fitted, other inputs at their means"
    ax.plot(grid, special.expit(odds), color=charts.INK, label=label)
    if values is not None and y is not None:
        some = slice(None, None, len(values) // 5000 + 1)
        codes = as_known_classes(y, len(values), model.classes_)
        ax.plot(values[some], codes[some], "|", color=charts.ACCENT, alpha=0.4, label="rows")
    ax.set_ylim(-0.05, 1.05)
    charts.legend(ax, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return ax
