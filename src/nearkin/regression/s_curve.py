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
    inputs, slopes = model._inputs, model.coef_[0]
    if inputs.is_dummy.all():
        raise ValueError("an S-curve needs a numeric column, and this model has none")
    strongest = np.where(inputs.is_dummy, -1, np.abs(slopes) * model._spreads).argmax()
    place = int(strongest) if column is None else inputs.numeric_place(column)
    mean, slope, spread = model._means[place], slopes[place], model._spreads[place] or 1
    values = None if X is None else model._encode(X)[:, place]
    ends = (
        (mean - 3 * spread, mean + 3 * spread) if values is None else (values.min(), values.max())
    )
    grid = np.linspace(*ends, 200)
    at_means = model.intercept_[0] + slopes @ model._means

    ax = charts.axes(ax, inputs.names[place], f"probability of {model.classes_[1]}")
    label = "fitted" if len(slopes) == 1 else "fitted, other inputs at their means"
    ax.plot(grid, special.expit(at_means + slope * (grid - mean)), color=charts.INK, label=label)
    if values is not None and y is not None:
        some = slice(None, None, len(values) // 5000 + 1)
        codes = as_known_classes(y, len(values), model.classes_)
        ax.plot(values[some], codes[some], "|", color=charts.ACCENT, alpha=0.4, label="rows")
    ax.set_ylim(-0.05, 1.05)
    charts.legend(ax, loc="center left" if slope > 0 else "center right")
    return ax
