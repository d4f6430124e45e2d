"""The picture of a support vector machine."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import charts
from .._base.targets import as_known_classes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .svc import SVC

_GRID = 160
_MOST_DOTS = 3000


def draw(model: "SVC", X: Any, y: Any, columns: Any, ax: "Axes | None") -> "Axes":
    places, vectors = _two_inputs(model, columns), model.support_vectors_
    if (X is None) != (y is None):
        raise ValueError("give both X and y, or neither")
    rows = vectors if X is None else model._encode(X)
    codes = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    codes = codes if y is None else as_known_classes(y, len(rows), model.classes_)

    ax = charts.axes(ax, *(model._inputs.names[place] for place in places))
    ax.grid(False)
    dots, codes = _some(rows[:, places]), _some(codes)
    for code, label in enumerate(model.classes_):
        ax.plot(*dots[codes == code].T, ".", color=charts.colour(code), label=str(label))
    rings = _some(vectors[:, places])
    ax.plot(
        *rings.T, "o", fillstyle="none", color="0.35", markeredgewidth=0.7, label="support vectors"
    )

    across, up = np.meshgrid(np.linspace(*ax.get_xlim(), _GRID), np.linspace(*ax.get_ylim(), _GRID))
    grid = np.tile(model._means, (across.size, 1))
    grid[:, places] = np.column_stack([across.ravel(), up.ravel()])
    values = model._values_of_inputs(grid)
    ax.plot([], [], color="black", label="boundary")
    if len(model.classes_) == 2:
        levels = [model.shift_ - 1, 0, model.shift_ + 1]
        for level, style in zip(levels, ("--", "-", "--"), strict=True):
            ax.contour(
                across,
                up,
                values.reshape(up.shape),
                [level],
                colors="black",
                linestyles=style,
                linewidths=1.4 if style == "-" else 0.8,
            )
        ax.plot([], [], "--", color="black", linewidth=0.8, label="margins")
    else:
        winners = model._class_scores(values).argmax(axis=1).reshape(up.shape)
        for code in np.unique(winners):
            ax.contour(across, up, winners == code, [0.5], colors="black", linewidths=1)
    title = "other inputs at\ntheir means" if len(model._means) > 2 else None
    charts.legend(ax, title=title, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _two_inputs(model: "SVC", columns: Any) -> list[int]:
    """Those named; or else the linear kernel's two of most effect, or the first two."""
    inputs = model._inputs
    if columns is not None:
        places = [] if isinstance(columns, str) else list(map(inputs.numeric_place, columns))
    else:
        numeric = np.flatnonzero(~inputs.is_dummy)
        if hasattr(model, "coef_"):
            effects = np.abs(model.coef_).sum(axis=0) * model._spreads
            numeric = np.sort(numeric[np.argsort(-effects[numeric])[:2]])
        places = numeric[:2].tolist()
    if len(places) != 2 or places[0] == places[1]:
        raise ValueError("the picture needs two numeric columns")
    return places


def _some(values: Any) -> Any:
    return values[:: len(values) // _MOST_DOTS + 1]
