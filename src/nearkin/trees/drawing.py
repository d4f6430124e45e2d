"""A tree as a picture. It grows from left to right, so that each leaf has a line for its text."""

import heapq
import textwrap
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.charts import ACCENT, INK, shortened
from .reading import Condition, TreeView, as_text, count_text, mean_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LEAVES, MOST_BRANCHES, USUAL_DEPTH = 40, 32, 16
_LINE_LETTERS, _NAME_LETTERS, _MOST_LINES = 30, 28, 3
# Lengths are in points, before the picture is scaled to its axes.
_FONT, _LINE, _PAD, _BAR, _ROW_GAP, _LEVEL_GAP = 9.0, 11.5, 4.0, 4.0, 5.0, 18.0
_COLOURS = [INK, ACCENT, "#edae49", "#4c9f70", "#8e6bb0", "#4fb6c6", "#9c6644", "#e58fbf"]


@dataclass
class _Box:
    node: int | None  # None for the note that stands for the branches left out
    depth: int
    heading: list[str]
    children: list["_Box"] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    middle: float = 0.0

    @property
    def height(self) -> float:
        return _LINE * (len(self.heading) + len(self.details)) + 2 * _PAD + _BAR


def draw(view: TreeView, ax: "Axes | None" = None, max_depth: int | None = None) -> "Axes":
    """Each box holds the condition that leads to it, its prediction and its rows.

    Of a tree that is too large, the heaviest nodes are drawn, and a box says what is cut off
    below it. A new figure is sized to the tree; in given axes the text shrinks to fit.
    """
    if max_depth is not None and not (isinstance(max_depth, Integral) and max_depth >= 0):
        raise ValueError(f"max_depth must be None or a whole number from 0, not {max_depth!r}")
    boxes = _boxes(view, USUAL_DEPTH if max_depth is None else max_depth)
    height = _stack(boxes)
    widths = np.zeros(max(box.depth for box in boxes) + 1)
    for box in boxes:
        widths[box.depth] = max(widths[box.depth], _width(box))
    lefts = np.cumsum(widths + _LEVEL_GAP) - widths - _LEVEL_GAP + _ROW_GAP
    width = lefts[-1] + widths[-1] + _ROW_GAP

    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=(width / 72, height / 72)).add_axes((0, 0, 1, 1))
    room = np.array([ax.bbox.width, ax.bbox.height]) * 72 / ax.figure.dpi
    scale = min(room[0] / width, room[1] / height, 1.5)
    side, above = (room / scale - (width, height)) / 2
    ax.set(xlim=(-side, width + side), ylim=(height + above, -above))
    ax.set_axis_off()
    for box in boxes:
        left, right = lefts[box.depth], lefts[box.depth] + widths[box.depth]
        _draw_box(ax, view, box, left, right, scale)
        for child in box.children:
            xs = right + _LEVEL_GAP * np.array([0, 0.5, 0.5, 1])
            ys = [box.middle, box.middle, child.middle, child.middle]
            ax.plot(xs, ys, color="0.55", linewidth=0.9 * scale, zorder=0)
    return ax


def _boxes(view: TreeView, max_depth: int) -> list[_Box]:
    """The boxes to draw, depth first."""
    nodes, root = view.nodes, _Box(0, 0, ["all rows"])
    closed, leaves = [(0.0, 0, root)], 1
    while closed:
        _, node, box = heapq.heappop(closed)
        added = min(int(nodes.branches[node]), MOST_BRANCHES) - 1
        if added > 0 and box.depth < max_depth and leaves + added <= MOST_LEAVES:
            box.children, leaves = _branches(view, node, box.depth + 1), leaves + added
            for child in box.children:
                if child.node is not None:
                    heapq.heappush(closed, (-nodes.weight[child.node], child.node, child))
        box.details = [_summary(view, node)]
        if nodes.branches[node] and not box.children:
            box.details.append(f"… {count_text(_splits_below(view, node), 'more split')}")

    boxes, pending = [], [root]
    while pending:
        boxes.append(pending.pop())
        pending += reversed(boxes[-1].children)
    return boxes


def _branches(view: TreeView, node: int, depth: int) -> list[_Box]:
    children, conditions = view.children(node), view.conditions(node, brief=True)
    count = len(children) if len(children) <= MOST_BRANCHES else MOST_BRANCHES - 1
    heaviest = np.argsort(-view.nodes.weight[children], kind="stable")[:count]
    boxes = [_Box(children[k], depth, _heading(conditions[k])) for k in sorted(heaviest)]
    if count < len(children):
        boxes.append(_Box(None, depth, [], details=[f"… {len(children) - count:,} more branches"]))
    return boxes


def _splits_below(view: TreeView, node: int) -> int:
    splits, level = 0, range(node, node + 1)
    while level:
        splits += int(np.count_nonzero(view.nodes.branches[level.start : level.stop]))
        level = range(view.children(level[0]).start, view.children(level[-1]).stop)
    return splits


def _heading(condition: Condition) -> list[str]:
    """Long names and sets are shortened, so that the comparison itself is never lost."""
    labels = [shortened(label, _NAME_LETTERS) for label in condition.labels or []]
    condition = condition._replace(name=shortened(condition.name, _NAME_LETTERS))
    for shown in range(min(len(labels), 12), -1, -1):
        if labels:
            rest = [f"+{len(labels) - shown}\N{NO-BREAK SPACE}more"] if shown < len(labels) else []
            condition = condition._replace(labels=labels[:shown] + rest)
        lines = textwrap.wrap(str(condition).replace(" <= ", " ≤ "), _LINE_LETTERS)
        if len(lines) <= _MOST_LINES or shown == 1:
            break
    return lines


def _summary(view: TreeView, node: int) -> str:
    value, rows = view.nodes.value[node], count_text(view.nodes.rows[node], "row")
    if view.classes is None:
        return f"mean {mean_text(value[0], 4)} in {rows}"
    label = shortened(as_text(view.classes[value.argmax()]), _NAME_LETTERS)
    return f"{label}: {value.max():.0%} of {rows}"


def _stack(boxes: list[_Box]) -> float:
    """Give each subtree a band of its own, as high as it needs, and return the whole height."""
    bands: dict[int, float] = {}
    for box in reversed(boxes):
        bands[id(box)] = max(box.height + _ROW_GAP, sum(bands[id(c)] for c in box.children))
    boxes[0].middle = (bands[id(boxes[0])] + _ROW_GAP) / 2
    for box in boxes:
        top = box.middle - sum(bands[id(child)] for child in box.children) / 2
        for child in box.children:
            child.middle = top + bands[id(child)] / 2
            top += bands[id(child)]
    return bands[id(boxes[0])] + _ROW_GAP


def _width(box: _Box) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    def measure(line: str, weight: str) -> float:
        font = FontProperties(size=_FONT, weight=weight)
        return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]

    lines = [measure(line, "bold") for line in box.heading]
    lines += [measure(line, "normal") for line in box.details]
    return 1.06 * max(lines) + 2 * _PAD  # hinting widens text on a screen


def _draw_box(
    ax: "Axes", view: TreeView, box: _Box, left: float, right: float, scale: float
) -> None:
    from matplotlib.colors import to_rgb
    from matplotlib.patches import Rectangle

    top, width = box.middle - box.height / 2, right - left
    for number, line in enumerate(box.heading + box.details):
        ax.text(
            left + _PAD,
            top + _PAD + _LINE * (number + 0.75),
            line,
            size=_FONT * scale,
            weight="bold" if number < len(box.heading) else "normal",
            color="0.1",
            parse_math=False,
            usetex=False,
        )
    if box.node is None:
        return
    is_leaf, bars = not view.nodes.branches[box.node], _bars(view, box.node)
    colour = np.array(to_rgb(max(bars, key=lambda bar: bar[0])[1]))
    frame: dict[str, Any] = {
        "facecolor": 0.85 + 0.15 * colour if is_leaf else "white",
        "linestyle": "solid" if is_leaf or box.children else "dashed",
    }
    ax.add_patch(Rectangle((left, top), width, box.height, ec="0.55", lw=0.8 * scale, **frame))
    for share, bar_colour in bars:
        corner = (left, top + box.height - _BAR)
        ax.add_patch(Rectangle(corner, share * width, _BAR, facecolor=bar_colour, linewidth=0))
        left += share * width


def _bars(view: TreeView, node: int) -> list[tuple[float, str]]:
    """The class shares, or where the mean lies between the tree's lowest and highest."""
    value = view.nodes.value
    if view.classes is None:
        return [((value[node, 0] - value.min()) / (np.ptp(value) or 1), INK)]
    return [(value[node, k], _COLOURS[k % len(_COLOURS)]) for k in np.flatnonzero(value[node])]
