"""The scree plot and the biplot."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import PercentFormatter
from scipy.optimize import isotonic_regression

from .._base import charts
from .._kernels.protocol import Doubles, Reals

_MOST_WRITTEN = 200
_NAME_GAP = np.radians(9)


def draw_scree(ax: Axes | None, shares: Doubles) -> Axes:
    ax = charts.axes(ax, "component", "share of the variance")
    numbers = np.arange(1, len(shares) + 1)
    ax.bar(numbers, shares, color=charts.INK, label="each")
    marker = "o" if len(shares) <= 50 else ""
    ax.plot(numbers, shares.cumsum(), marker=marker, ms=4, color=charts.ACCENT, label="cumulative")
    ax.set(xlim=(0.4, len(shares) + 0.6), ylim=(0, 1.04))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    charts.count_along_x(ax)
    charts.legend(ax)
    return ax


def draw_biplot(
    ax: Axes | None, scores: Reals, shares: Doubles, loadings: pd.DataFrame, labels: Any
) -> Axes:
    titles = [f"{name} ({share:.1%})" for name, share in zip(loadings, shares, strict=True)]
    ax = charts.axes(ax, *titles)
    ax.grid(visible=False)
    ax.axhline(0, color="0.88", zorder=0)
    ax.axvline(0, color="0.88", zorder=0)
    _draw_rows(ax, scores, labels)
    tips = loadings.to_numpy()
    if tips.any():
        # One factor for all arrows, on equal axes, keeps their angles and relative lengths.
        reach = np.quantile(np.hypot(*scores.T), 0.95) or 1
        _draw_arrows(ax, tips * (reach / np.hypot(*tips.T).max()), loadings.index.tolist())
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.1)
    return ax


def _draw_rows(ax: Axes, scores: Reals, labels: Any) -> None:
    style: dict[str, Any] = {"s": np.clip(6000 / len(scores), 2, 18), "alpha": 0.7, "lw": 0}
    texts = np.array([] if labels is None else [str(label) for label in labels], object)
    codes, names = pd.factorize(texts, sort=True)
    if 0 < len(names) <= len(charts.COLOURS):
        dots = [
            ax.scatter(*scores[codes == code].T, color=charts.COLOURS[code], **style)
            for code in range(len(names))
        ]
        charts.legend(
            ax,
            dots,
            list(names),
            markerscale=5 / np.sqrt(style["s"]),
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
        return
    ax.scatter(*scores.T, color=charts.INK, **style)
    if len(names):
        for row in np.argsort(-np.hypot(*scores.T))[:_MOST_WRITTEN]:
            _write(ax, texts[row], tuple(scores[row]), (3, 2), size=6, color="0.35")


def _draw_arrows(ax: Axes, tips: Doubles, names: list[str]) -> None:
    angles, letter = _fanned(tips), 0.06 * np.hypot(*tips.T).max()
    room = letter * np.minimum([len(name) for name in names], 25)
    ax.update_datalim([(0, 0), *tips + (room * [np.cos(angles), np.sin(angles)]).T])
    arrow = {"arrowstyle": "->", "color": charts.ACCENT, "shrinkA": 0, "shrinkB": 0}
    halo = [withStroke(linewidth=2, foreground="white")]
    for (x, y), angle, name in zip(tips.tolist(), angles, names, strict=True):
        ax.annotate("", (x, y), (0, 0), arrowprops=arrow)
        is_leftward = np.cos(angle) < 0
        _write(
            ax,
            name,
            (x, y),
            (3 * np.cos(angle), 3 * np.sin(angle)),
            rotation=np.degrees(angle) + 180 * is_leftward,
            rotation_mode="anchor",
            ha="right" if is_leftward else "left",
            va="center",
            size=8,
            color=charts.ACCENT,
            path_effects=halo,
        )


def _fanned(tips: Doubles) -> Doubles:
    """Angles for the names: the nearest to their arrows' that keep a gap between neighbours."""
    angles: Doubles = np.arctan2(tips[:, 1], tips[:, 0])
    order = angles.argsort()
    gaps = min(_NAME_GAP, np.pi / len(tips)) * np.arange(len(tips))
    angles[order] = isotonic_regression(angles[order] - gaps).x + gaps
    return angles


def _write(ax: Axes, text: str, at: Any, gap: tuple[float, float], **style: Any) -> None:
    ax.annotate(text, at, gap, textcoords="offset points", parse_math=False, **style)
