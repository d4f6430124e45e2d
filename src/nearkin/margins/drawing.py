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
    rings = dots = _some(vectors[:, places])
    codes = _some(np.repeat(np.arange(len(model.classes_)), model.n_support_))
    if X is not None:  # the support vectors stay, so that thinning the rows leaves no ring empty
        rows = model._encode(X)[:, places]
        dots = np.vstack([_some(rows), rings])
        codes = np.append(_some(as_known_classes(y, len(rows), model.classes_)), codes)

    ax = charts.axes(ax, *(model._inputs.names[place] for place in places))
    ax.grid(False)
    for code, label in enumerate(model.classes_):
        ax.plot(*dots[codes == code].T, ".", color=charts.colour(code), label=str(label))
    ax.plot(
        *rings.T, "o", fillstyle="none", color="0.35", markeredgewidth=0.7, label="support vectors"
    )

    across, up = np.meshgrid(np.linspace(*ax.get_xlim(), _GRID), np.linspace(*ax.get_ylim(), _GRID))
    grid = np.tile(model._means, (across.size, 1))
    grid[:, places] = np.column_stack([across.ravel(), up.ravel()])
    values = model._values_of_inputs(grid)
    winners = values > 0 if len(model.classes_) == 2 else model._class_scores(values).argmax(axis=1)
    label = "boundary" if winners.min() < winners.max() else "boundary (out of view)"
    ax.plot([], [], color="black", label=label)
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
        for code in np.unique(winners):
            ax.contour(
                across, up, winners.reshape(up.shape) == code, [0.5], colors="black", linewidths=1
            )
    title = "other inputs at\ntheir means" if len(model._means) > 2 else None
    charts.legend(ax, title=title, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _two_inputs(model: "SVC", columns: Any) -> list[int]:
    """Those named; or else the two that move the machines' values most, from the means."""
    inputs = model._inputs
    numeric = np.flatnonzero(~inputs.is_dummy)
    if columns is not None:
        places = list(map(inputs.numeric_place, columns)) if np.ndim(columns) == 1 else []
    elif len(numeric) <= 2:
        places = numeric.tolist()
    else:
        steps = 2 * model._spreads * (numeric[:, None] == np.arange(len(inputs.names)))
        at_means = model._values_of_inputs(model._means[None])
        moves = [model._values_of_inputs(model._means + way) - at_means for way in (steps, -steps)]
        effects = np.abs(moves).sum(axis=(0, 2))
        places = sorted(numeric[np.argsort(-effects, kind="stable")[:2]].tolist())
    if len(places) != 2 or places[0] == places[1]:
        raise ValueError("the picture needs two numeric columns")
    return places


def _some(values: Any) -> Any:
    return values[:: len(values) // _MOST_DOTS + 1]
