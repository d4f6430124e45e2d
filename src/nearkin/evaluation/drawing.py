"""The pictures of evaluations."""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._base import charts
from .._base.printing import amount
from .._kernels.protocol import Doubles
from .results import Evaluation, ScoreEvaluation

Models = ScoreEvaluation | Mapping[Any, ScoreEvaluation]

_CHANCE: dict[str, Any] = {"color": "0.55", "linestyle": "--", "linewidth": 1}
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
_STEPS = 4000  # along each axis of a curve: finer than any screen or printed page
_MOST_DOTS = 20_000
_MOST_NAMED_CLASSES = 30


def roc(evaluations: Models, ax: Axes | None = None) -> Axes:
    """The ROC curve of one evaluation, with its cut-off marked, or of each in a dictionary."""
    models, positive = _named(evaluations)
    ax = charts.axes(ax, "false positive rate (1 - specificity)", f"sensitivity to {positive}")
    for place, (name, model) in enumerate(models):
        label = f"{name} (AUC {model.auc:.3f})"
        _curve(ax, model.roc["false_positive_rate"], model.roc["true_positive_rate"], place, label)
    if isinstance(evaluations, ScoreEvaluation):
        point = 1 - evaluations.specificity, evaluations.sensitivity
        charts.mark(ax, *point, f"cut-off {evaluations.cutoff:.4g}")
    return _with_diagonal(ax)


def gains(evaluations: Models, ax: Axes | None = None) -> Axes:
    """The share of the positives that is found among the rows with the highest scores."""
    models, positive = _named(evaluations)
    ax = charts.axes(ax, "share of rows, highest scores first", f"share found of {positive}")
    for place, (name, model) in enumerate(models):
        _curve(ax, model.gains["share_of_rows"], model.gains["share_of_positives"], place, name)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return _with_diagonal(ax)


def lift(evaluations: Models, ax: Axes | None = None) -> Axes:
    """Each decile's rate of positives over that of all rows; over three models get lines."""
    models, positive = _named(evaluations)
    ax = charts.axes(ax, "decile, highest scores first", f"lift of {positive}")
    deciles, width = np.arange(1, 11), 0.8 / len(models)
    marks: list[Any] = []
    for place, (_, model) in enumerate(models):
        if len(models) <= 3:
            centres = deciles + (place + 0.5) * width - 0.4
            marks.append(ax.bar(centres, model.lift["lift"], width, color=charts.colour(place)))
        else:
            marks += ax.plot(deciles, model.lift["lift"], marker="o", ms=4, **_line_style(place))
    if len(models) == 1:
        ax.bar_label(marks[0], fmt="%.2f", padding=2, size="small", bbox=_BACKING)
    marks.append(ax.axhline(1, **_CHANCE))
    ax.set_xticks(deciles)
    ax.set_ylim(bottom=0)
    names = [name for name, _ in models]
    charts.legend(ax, marks, [*names, "chance"], loc="upper right", fontsize="small")
    return ax


def confusion(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """The counts of the confusion matrix, shaded by their share of the actual class."""
    if not isinstance(evaluation, Evaluation):
        raise TypeError(f"give one result of evaluate, not a {type(evaluation).__name__}")
    counts = evaluation.confusion.to_numpy()
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    ax = charts.axes(ax, "predicted class", "actual class")
    ax.grid(False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    image = ax.imshow(shares, cmap=charts.shades(), vmin=0, vmax=1, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="share of the actual class", format=PercentFormatter(1))

    places = range(0, len(counts), -(-len(counts) // _MOST_NAMED_CLASSES))
    names = _told_apart([evaluation.classes[place] for place in places])
    style: dict[str, Any] = {"parse_math": False, "size": min(10, 170 / len(names))}
    ax.set_yticks(places, names, **style)
    box = ax.get_window_extent()
    cell = 0.7 * box.width * 72 / ax.figure.dpi / len(names)  # in points, once the labels have room
    if 0.6 * style["size"] * max(map(len, names)) > cell:
        style |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, names, **style)

    if len(names) == len(counts):
        texts = [amount(float(f"{x:.3g}") if x < 100 else round(x)) for x in counts.flat]
        size = min(12, 1.5 * cell / max(2, *map(len, texts)))
        for (row, column), text in zip(np.ndindex(counts.shape), texts, strict=True):
            if size >= 5:
                ink = "white" if shares[row, column] > 0.6 else "0.1"
                ax.text(column, row, text, size=size, color=ink, ha="center", va="center")
    return ax


def predicted_against_actual(actual: Doubles, predicted: Doubles, ax: Axes | None) -> Axes:
    """A dot for each row or, where dots would hide each other, their density."""
    ax = charts.axes(ax, "actual", "predicted")
    if len(actual) <= _MOST_DOTS:
        faint = float(np.clip(20 / len(actual) ** 0.5, 0.15, 0.8))
        ax.plot(actual, predicted, ".", color=charts.INK, alpha=faint, markeredgewidth=0, ms=8)
    else:
        cells = ax.hexbin(
            actual, predicted, bins="log", cmap=charts.shades("#cfe0ec"), linewidths=0.2
        )
        ax.figure.colorbar(cells, ax=ax, label="rows")
    ends = actual.min(), actual.max()
    ax.plot(ends, ends, color=charts.ACCENT, linewidth=1, label="predicted = actual")
    charts.legend(ax, loc="upper left")
    return ax


def _named(evaluations: Models) -> tuple[list[tuple[str, ScoreEvaluation]], str]:
    """The models with their names, and words for their positive class."""
    named = evaluations if isinstance(evaluations, Mapping) else {"model": evaluations}
    if not named:
        raise ValueError("there is no evaluation to draw: the dictionary is empty")
    for name, model in named.items():
        if not isinstance(model, ScoreEvaluation):
            raise TypeError(
                f"{name!r} is a {type(model).__name__}, and this chart needs what evaluate gives "
                "for scores of two classes, or a dictionary of such results"
            )
    first, *others = {model.positive for model in named.values()}
    positive = "the positive class" if others else f"class {charts.shortened(first)}"
    return list(zip(_told_apart(named), named.values(), strict=True)), positive


def _told_apart(labels: Iterable[Any]) -> list[str]:
    """Shortened, but never so that two read alike."""
    full = [str(label) for label in labels]
    shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*full, strict=False))))
    for texts in (full, [f"…{text[shared:]}" for text in full]):
        short = [charts.shortened(text) for text in texts]
        if len(set(short)) == len(short):
            return short
    return full


def _curve(ax: Axes, across: Any, up: Any, place: int, label: str) -> None:
    """Of a curve that rises from (0, 0) to (1, 1), the points on either side of each small step."""
    x, y = np.asarray(across), np.asarray(up)
    after = (x + y).searchsorted(np.linspace(0, 2, 2 * _STEPS + 1))
    kept = np.union1d(np.maximum(after - 1, 0), after)
    ax.plot(x[kept], y[kept], label=label, **_line_style(place))


def _line_style(place: int) -> dict[str, Any]:
    """Dashes tell lines apart once the colours repeat."""
    dashes = ("-", "-.", ":")[place // len(charts.COLOURS) % 3]
    return {"color": charts.colour(place), "linestyle": dashes}


def _with_diagonal(ax: Axes) -> Axes:
    ax.plot([0, 1], [0, 1], label="chance", **_CHANCE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.04))
    # Named outright, or Matplotlib would leave out a model whose name starts with "_".
    names = [line.get_label() for line in ax.lines]
    charts.legend(ax, list(ax.lines), names, loc="lower right", fontsize="small")
    return ax
