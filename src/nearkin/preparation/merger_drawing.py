"""The chart of a column's outcome by category."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._base import charts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 24


def draw_groups(ax: "Axes | None", table: pd.DataFrame, measures: list[str]) -> "Axes":
    """A bar for each common category, with a gap between groups. Several rates are stacked."""
    shown = table[table["count"].rank(method="first", ascending=False) <= _MOST_BARS]
    name, is_stacked = table["column"].iloc[0], len(measures) > 1
    if len(shown) < len(table):
        name += f", the commonest {len(shown)} of {len(table):,}"
    ax = charts.axes(ax, "share of the rows" if is_stacked else measures[0], f"{name} (rows)")
    groups, labels = pd.factorize(shown["group"])
    heights, lengths = np.arange(len(shown)) + 0.6 * groups, shown[measures].to_numpy()
    if is_stacked:
        starts, labels = lengths.cumsum(axis=1) - lengths, pd.Index(measures)
        series = [(heights, *pair) for pair in zip(lengths.T, starts.T, strict=True)]
    else:
        members = (groups == group for group in range(len(labels)))
        series = [(heights[rows], lengths[rows, 0], 0) for rows in members]
    bars = [
        ax.barh(height, length, left=start, color=charts.colour(place))
        for place, (height, length, start) in enumerate(series)
    ]
    ticks = [
        f"{charts.shortened(category, 30)} ({count:,})"
        for category, count in zip(shown["category"], shown["count"], strict=True)
    ]
    ax.set_yticks(heights, ticks, parse_math=False, size="small" if len(ticks) > 12 else None)
    ax.yaxis.set_inverted(True)
    ax.grid(axis="y", visible=False)
    ax.grid(axis="x", color="0.9")
    if len(bars) <= len(charts.COLOURS):  # beyond which colours repeat
        title = None if is_stacked else "group"
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
        charts.legend(
            ax,
            bars,
            [charts.shortened(label, 30) for label in labels],
            title=title,
            fontsize="small",
            **place,
        )
    return ax
