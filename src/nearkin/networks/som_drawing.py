"""The picture of a self-organising map."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from .._base import charts

_GREYS = LinearSegmentedColormap.from_list("nearkin greys", ["0.98", "0.45"])
_LONGEST_LABEL = 12


def draw_map(
    ax: Axes | None,
    shades: NDArray[Any],
    meaning: str,
    hits: NDArray[Any],
    units: NDArray[np.intp],
    labels: Any,
) -> Axes:
    """A shaded cell for each unit, and a dot whose area is its hits.

    A few kinds of label colour the dots. More than there are colours are written in the cells.
    """
    commonest = None if labels is None else _commonest(units, labels)
    ax = charts.axes(ax, "grid column", "grid row")
    ax.grid(False)
    image = ax.imshow(shades, cmap=charts.shades() if commonest is None else _GREYS)
    ax.figure.colorbar(image, ax=ax).set_label(meaning, parse_math=False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))

    down, across = np.divmod(np.arange(shades.size), shades.shape[1])
    box = ax.get_window_extent()
    cell = min(box.height / shades.shape[0], box.width / shades.shape[1]) * 72 / ax.figure.dpi
    areas = (0.7 * cell) ** 2 * hits / hits.max()

    def dots(at: Any, colour: Any) -> Any:
        return ax.scatter(across[at], down[at], areas[at], color=colour, ec="white", lw=0.5)

    if commonest is None:
        dots(hits > 0, charts.ACCENT)
    elif commonest.nunique() <= len(charts.COLOURS):
        groups = commonest.groupby(commonest).groups
        marks = [
            dots(at, colour) for at, colour in zip(groups.values(), charts.COLOURS, strict=False)
        ]
        names = [str(name) for name in groups]
        legend = charts.legend(
            ax, marks, names, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3
        )
        for mark in legend.legend_handles:
            mark.set_sizes([50])  # type: ignore[union-attr]
    else:
        texts = [charts.shortened(label, _LONGEST_LABEL) for label in commonest]
        size = np.clip(1.6 * cell / max(map(len, texts)), 4, 10)
        for unit, name in zip(commonest.index, texts, strict=True):
            place = across[unit], down[unit]
            ax.text(*place, name, size=size, ha="center", va="center", parse_math=False)
    return ax


def _commonest(units: NDArray[np.intp], labels: Any) -> "pd.Series[str]":
    """By unit, for those that have rows; a tie goes to the label first in the alphabet."""
    given = np.asarray(labels, object)
    if given.shape != units.shape:
        raise ValueError(f"labels has the shape {given.shape}, but there are {len(units)} rows")
    pairs = pd.DataFrame({"unit": units, "label": [str(label) for label in given]})
    counts = pairs.groupby(["unit", "label"]).size().sort_values(ascending=False, kind="stable")
    return counts.index.to_frame(index=False).groupby("unit")["label"].first()
