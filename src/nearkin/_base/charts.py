"""The one style of the library's charts."""

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#1f5f8b"
ACCENT = "#d1495b"


def axes(ax: "Axes | None", xlabel: str, ylabel: str) -> "Axes":
    """The given axes, or those of a new figure, labelled and styled."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(6.4, 4), layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="0.9")
    return ax


def mark(ax: "Axes", x: float, y: float, label: str) -> None:
    """Ring one point, and name it for the legend."""
    ax.plot(x, y, "o", ms=11, fillstyle="none", markeredgewidth=2, color=ACCENT, label=label)


def count_along_x(ax: "Axes") -> None:
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def curve_over_counts(
    ax: "Axes | None",
    counts: ArrayLike,
    values: ArrayLike,
    xlabel: str,
    ylabel: str,
    marked: tuple[int, float, str],
) -> "Axes":
    """A curve over whole numbers, with one point marked and named."""
    ax = axes(ax, xlabel, ylabel)
    ax.plot(counts, values, marker="o", markersize=4, color=INK)
    mark(ax, *marked)
    count_along_x(ax)
    ax.legend(frameon=False)
    return ax
