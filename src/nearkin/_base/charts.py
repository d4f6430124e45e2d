"""The one style of the library's charts."""

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap
    from matplotlib.legend import Legend

INK = "#1f5f8b"
ACCENT = "#d1495b"
# For series and classes. The accent comes last, as it also marks things among them.
COLOURS = INK, "#e8912d", "#3a9e6d", "#8a63b8", "#45b5d6", "#8c6d4f", "#d878b4", "#a8ad3a", ACCENT


def axes(ax: "Axes | None", xlabel: str, ylabel: str) -> "Axes":
    """The given axes, or those of a new figure, labelled and styled."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(6.4, 4), layout="constrained")[1]
    ax.set_xlabel(xlabel, parse_math=False)  # a column may be named "$ per $100"
    ax.set_ylabel(ylabel, parse_math=False)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="0.9")
    return ax


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def shades(lightest: str = "#f7fafc") -> "Colormap":
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("nearkin", [lightest, INK])


def shortened(label: object, longest: int = 24) -> str:
    """On one line, and without its middle if it is long: names often differ only at one end."""
    text, half = " ".join(str(label).split()), (longest - 1) // 2
    return text if len(text) <= longest else f"{text[: longest - 1 - half]}…{text[-half:]}"


def legend(ax: "Axes", *entries: Any, **style: Any) -> "Legend":
    """Its texts, which may be the user's, are never read as formulas."""
    box = ax.legend(*entries, frameon=False, **style)
    for text in box.get_texts():
        text.set_parse_math(False)
    return box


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
    legend(ax)
    return ax
