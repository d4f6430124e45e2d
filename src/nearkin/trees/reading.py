"""A grown tree in the names of its columns, categories and classes."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.caching import cached_property
from .._base.columns import Columns
from .._kernels.protocol import Doubles
from .._kernels.tree_protocol import Nodes

if TYPE_CHECKING:
    import pandas as pd


class Condition(NamedTuple):
    """What one or more splits ask of a column. Bounds and labels are ready to print."""

    name: str
    above: str | None = None
    at_most: str | None = None
    labels: list[str] | None = None  # empty if no value will do, of either kind of column
    takes_missing: bool = False
    met_missing: bool = False

    def narrowed(self, later: "Condition") -> "Condition":
        """Both conditions. A later split sees only rows that passed, so it is the tighter."""
        return later._replace(
            above=later.above or self.above,
            at_most=later.at_most or self.at_most,
            takes_missing=self.takes_missing and later.takes_missing,
            met_missing=self.met_missing or later.met_missing,
        )

    @property
    def or_missing(self) -> bool:
        return self.takes_missing and self.met_missing and self.labels != []

    def __str__(self) -> str:
        match self.labels, self.above, self.at_most:
            case [], _, _:
                text = f"{self.name} is missing"
            case [label], _, _:
                text = f"{self.name} = {label}"
            case [*labels], _, _:
                text = f"{self.name} in {{{', '.join(labels)}}}"
            case _, None, None:
                text = f"{self.name} is present"
            case _, None, at_most:
                text = f"{self.name} <= {at_most}"
            case _, above, None:
                text = f"{self.name} > {above}"
            case _, above, at_most:
                text = f"{above} < {self.name} <= {at_most}"
        return f"{text} or missing" if self.or_missing else text


@dataclass(frozen=True, eq=False)
class TreeView:
    nodes: Nodes
    columns: Columns
    classes: NDArray[Any] | None  # None for a numeric target

    def rules(self) -> str:
        """A line for each leaf, with one condition for each column on the way to it.

        Only what a node met is shown. Other categories go the way of missing values, which
        take the heaviest branch where there were none.
        """
        lines = []
        pending: list[tuple[int, dict[int, tuple[Condition, str]]]] = [(0, {})]
        while pending:
            node, asked = pending.pop()
            if not self.nodes.branches[node]:
                premise = " and ".join(text for _, text in asked.values())
                opening = f"if {premise} then" if asked else "always"
                lines.append(f"{opening} {self._conclusion(node)}")
                continue
            column = int(self.nodes.column[node])
            branches = zip(self.children(node), self.conditions(node), strict=True)
            for child, condition in reversed(list(branches)):
                if column in asked:
                    condition = asked[column][0].narrowed(condition)
                text = f"({condition})" if condition.or_missing else str(condition)
                pending.append((child, {**asked, column: (condition, text)}))
        return "\n".join(lines)

    def to_frame(self) -> "pd.DataFrame":
        """A row a node. `condition` leads to it; `variable` and `threshold` are its own split."""
        splits = np.flatnonzero(self.nodes.branches).tolist()
        conditions = [str(condition) for node in splits for condition in self.conditions(node)]
        return self._frame(np.arange(len(self.nodes.branches)), ["", *conditions])

    def path(self, leaf: int) -> "pd.DataFrame":
        """The rows of `to_frame` from the root to a node."""
        if not 0 <= leaf < len(self.nodes.branches):
            raise ValueError(f"the tree has {len(self.nodes.branches)} nodes, and no node {leaf}")
        visited, conditions = [leaf], []
        while (parent := self._parent[visited[-1]]) >= 0:
            conditions.append(str(self.conditions(parent)[visited[-1] - self._first_child[parent]]))
            visited.append(parent)
        return self._frame(np.array(visited[::-1]), ["", *conditions[::-1]])

    def describe_split(self, node: int) -> dict[str, Any]:
        nodes, children = self.nodes, self.children(node)
        if not children:
            raise ValueError(f"node {node} is a leaf, and has no split")
        categories, missing = self._categories(node), int(nodes.missing_branch[node])
        class_counts = nodes.weight[children, None] * nodes.value[children]
        return {
            "variable": self.columns.names[nodes.column[node]],
            "threshold": float(nodes.threshold[node]),
            "categories": categories,
            "missing": ("low", "high")[missing] if categories is None else missing,
            "counts": nodes.rows[children].tolist(),
            "class_counts": None if self.classes is None else class_counts.tolist(),
        }

    def children(self, node: int) -> range:
        first = int(self._first_child[node])
        return range(first, first + int(self.nodes.branches[node]))

    def conditions(self, node: int, brief: bool = False) -> list[Condition]:
        """One for each branch of a split. `brief` rounds a threshold to about five digits."""
        nodes = self.nodes
        name = as_text(self.columns.names[nodes.column[node]])
        if (categories := self._categories(node)) is not None:
            branches = [Condition(name, labels=list(map(as_text, group))) for group in categories]
        elif nodes.threshold[node] == math.inf:
            branches = [Condition(name), Condition(name, labels=[])]
        else:
            bound = self._threshold_text(node, brief)
            branches = [Condition(name, at_most=bound), Condition(name, above=bound)]
        missing, met = int(nodes.missing_branch[node]), bool(nodes.missing_rows[node])
        return [
            condition._replace(takes_missing=branch == missing, met_missing=met)
            for branch, condition in enumerate(branches)
        ]

    def _categories(self, node: int) -> list[list[Any]] | None:
        nodes = self.nodes
        if (labels := self.columns.categories[nodes.column[node]]) is None:
            return None
        end = self._route_ends[node]
        routes = slice(end - nodes.route_counts[node], end)
        groups: list[list[Any]] = [[] for _ in range(nodes.branches[node])]
        met = labels[nodes.route_categories[routes]].tolist()
        for label, branch in zip(met, nodes.route_branches[routes].tolist(), strict=True):
            groups[branch].append(label)
        return groups

    def _threshold_text(self, node: int, brief: bool) -> str:
        """A threshold lies midway between two values, which the tree does not keep.

        So only the noise of rounding is dropped, as in (0.1 + 0.2) / 2 = 0.15000000000000002.
        """
        threshold = float(self.nodes.threshold[node])
        size = abs(threshold)
        # Two float32 values are at least 2**-24 of their size apart.
        slack = size * 2**-25 if self.columns.float32 else 1.5 * math.ulp(size)
        if brief:
            slack = max(slack, min(5e-5 * size, 0.05))  # whole numbers stay parted
        return _shortest(threshold, min(slack, self._threshold_gaps[node] / 2))

    def _conclusion(self, node: int) -> str:
        value, rows = self.nodes.value[node], count_text(self.nodes.rows[node], "row")
        if self.classes is None:
            return f"{mean_text(value[0], 6)}  [{rows}]"
        shares = (f"{as_text(self.classes[k])}: {value[k]:.1%}" for k in np.flatnonzero(value))
        return f"{as_text(self.classes[value.argmax()])}  [{', '.join(shares)}; {rows}]"

    def _frame(self, chosen: NDArray[Any], conditions: list[str]) -> "pd.DataFrame":
        import pandas as pd

        nodes, classes, value = self.nodes, self.classes, self.nodes.value[chosen]
        labels = [] if classes is None else classes.tolist()
        return pd.DataFrame(
            {
                "node": chosen,
                "parent": self._parent[chosen],
                "depth": self.depth[chosen],
                "condition": conditions,
                "variable": np.array([*self.columns.names, None], object)[nodes.column[chosen]],
                "threshold": nodes.threshold[chosen],
                "rows": nodes.rows[chosen],
                "weight": nodes.weight[chosen],
                "impurity": nodes.impurity[chosen],
                "prediction": value[:, 0] if classes is None else classes[value.argmax(axis=1)],
                **{f"share_{label}": value[:, k] for k, label in enumerate(labels)},
                "is_leaf": nodes.branches[chosen] == 0,
            }
        )

    @cached_property
    def depth(self) -> NDArray[np.int64]:
        edges = [0, 1]  # the children of a level's nodes are the next level
        while edges[-1] < len(self.nodes.branches):
            edges.append(self.children(edges[-1] - 1).stop)
        return np.repeat(np.arange(len(edges) - 1), np.diff(edges))

    @cached_property
    def _first_child(self) -> NDArray[np.int64]:
        return self.nodes.first_child

    @cached_property
    def _parent(self) -> NDArray[np.int64]:
        return self.nodes.parent

    @cached_property
    def _route_ends(self) -> NDArray[np.int64]:
        return np.cumsum(self.nodes.route_counts, dtype=np.int64)

    @cached_property
    def _threshold_gaps(self) -> Doubles:
        """To the nearest other threshold of the same column, so that no two print alike."""
        nodes = self.nodes
        gaps = np.full(len(nodes.column), np.inf)
        numeric = np.flatnonzero(np.isfinite(nodes.threshold))
        for column in np.unique(nodes.column[numeric]):
            splits = numeric[nodes.column[numeric] == column]
            distinct, ranks = np.unique(nodes.threshold[splits], return_inverse=True)
            with np.errstate(over="ignore"):
                steps = np.diff(distinct, prepend=-np.inf, append=np.inf)
            gaps[splits] = np.minimum(steps[:-1], steps[1:])[ranks]
        return gaps


def as_text(label: Any) -> str:
    """A name, category or class, quoted only where it would blur the text around it."""
    if isinstance(label, float):
        return str(label).removesuffix(".0")
    text = str(label)
    is_plain = text and text == text.strip() and text.isprintable() and set(text).isdisjoint(",{}")
    return text if is_plain else repr(text)


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def mean_text(mean: float, digits: int) -> str:
    """At least `digits` significant digits, and all those before the point."""
    return f"{mean:.0f}" if 10 ** (digits - 1) <= abs(mean) < 1e15 else f"{mean:.{digits}g}"


def _shortest(number: float, slack: float) -> str:
    """The decimal of fewest digits that is less than `slack` away."""
    roundings = (float(f"{number:.{digits}g}") for digits in range(1, 17))
    return as_text(next((near for near in roundings if abs(near - number) < slack), number))
