"""Cutting a grown tree back. Nothing here recurses, so a tree may be of any depth."""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainccinv

from .._base import checks
from .._kernels.protocol import Doubles
from .._kernels.tree_protocol import Nodes


def collapse(nodes: Nodes, to_leaf: NDArray[np.bool_]) -> Nodes:
    """The tree in which the marked nodes are leaves."""
    if np.shape(to_leaf) != nodes.branches.shape:
        raise ValueError(
            f"to_leaf has the shape {np.shape(to_leaf)}, but there are {len(nodes.branches)} nodes"
        )
    splits = _least_on_path(nodes, np.logical_not(to_leaf))
    kept = np.append(True, splits[nodes.parent[1:]])  # any subset is still breadth first
    kept_routes = np.repeat(splits, nodes.route_counts)

    def of_splits(field: NDArray[Any], at_leaves: float = 0) -> NDArray[Any]:
        return np.where(splits[kept], field[kept], at_leaves)

    return Nodes(
        column=of_splits(nodes.column, -1),
        threshold=of_splits(nodes.threshold, np.nan),
        branches=of_splits(nodes.branches),
        missing_branch=of_splits(nodes.missing_branch),
        missing_rows=of_splits(nodes.missing_rows),
        route_counts=of_splits(nodes.route_counts),
        route_categories=nodes.route_categories[kept_routes],
        route_branches=nodes.route_branches[kept_routes],
        rows=nodes.rows[kept],
        weight=nodes.weight[kept],
        impurity=nodes.impurity[kept],
        value=nodes.value[kept],
        chi_square=of_splits(nodes.chi_square),
        logworth=of_splits(nodes.logworth),
    )


def weakest_links(nodes: Nodes) -> Doubles:
    """For each node, the alpha from which it is no longer a split: 0 at a leaf.

    A tree costs alpha for each leaf, plus each leaf's impurity times its share of the weight.
    A split that gains nothing gets the least positive number, so alpha = 0 prunes nothing.
    """
    gains, branches = _gains(nodes).tolist(), nodes.branches.tolist()
    first_child = nodes.first_child.tolist()
    links = np.zeros(len(branches))
    # Under each node, the groups of splits that go together: (-alpha, gain, leaves added).
    groups_under: dict[int, list[tuple[float, float, int]]] = {}
    for node in reversed(np.flatnonzero(nodes.branches).tolist()):
        groups: list[tuple[float, float, int]] = []
        for child in range(first_child[node], first_child[node] + branches[node]):
            others = groups_under.pop(child, [])
            if len(others) > len(groups):  # so that a group moves at most log n times
                groups, others = others, groups
            for group in others:
                heapq.heappush(groups, group)
        # A group that would outlast this split holds it up, and goes with it.
        gain, added = gains[node], branches[node] - 1
        while groups and -groups[0][0] > gain / added:
            _, group_gain, group_added = heapq.heappop(groups)
            gain, added = gain + group_gain, added + group_added
        heapq.heappush(groups, (-gain / added, gain, added))
        groups_under[node] = groups
        links[node] = gain / added
    links = np.maximum(_least_on_path(nodes, links), np.finfo(np.float64).tiny)
    return np.where(nodes.branches > 0, links, 0.0)


def by_cost_complexity(nodes: Nodes, alpha: float) -> Nodes:
    """The smallest subtree of least cost, at a price of `alpha` a leaf."""
    checks.non_negative("ccp_alpha", alpha)
    return collapse(nodes, weakest_links(nodes) <= alpha) if alpha else nodes


def cost_complexity_path(nodes: Nodes) -> tuple[Doubles, Doubles]:
    """The alpha at which each subtree begins, rising from 0, and its leaves' total impurity."""
    links = weakest_links(nodes)
    alphas = distinct_alphas(links)
    return alphas, sums_over_leaves(nodes, _costs(nodes), links, alphas)


def distinct_alphas(links: Doubles) -> Doubles:
    """Rising from 0. Of links that differ only by rounding, the largest stands for all."""
    alphas = np.unique(links)
    return np.delete(alphas, np.flatnonzero(alphas[1:] <= alphas[:-1] * (1 + 1e-10)))


def sums_over_leaves(nodes: Nodes, amounts: Doubles, links: Doubles, alphas: Doubles) -> Doubles:
    """For each alpha, the sum of the nodes' `amounts` over the leaves of the tree pruned there."""
    order = np.argsort(links, kind="stable")
    # Leaves come first, with their own amounts. Then each split replaces its children.
    running = np.cumsum((amounts - _sums_over_children(nodes, amounts))[order])
    return running[np.searchsorted(links[order], alphas, side="right") - 1]


def by_error_estimate(nodes: Nodes, confidence: float) -> Nodes:
    """C4.5's pruning of a classifier: a leaf replaces a subtree if it promises no more errors.

    A leaf promises the error rate under which as few errors as it made have the probability
    `confidence`. So a lower confidence prunes more.
    """
    if not 0 < checks.finite_number("confidence", confidence) < 1:
        raise ValueError(f"confidence must be above 0 and below 1, not {confidence}")
    # Weights count cases, unless they are shares, which would leave no evidence for any split.
    cases = nodes.weight * max(1, nodes.rows[0] / nodes.weight[0])
    right = cases * nodes.value.max(axis=1)
    errors = (cases * betainccinv(cases - right + 1, right, confidence)).tolist()

    branches, first_child = nodes.branches.tolist(), nodes.first_child.tolist()
    to_leaf = np.zeros(len(branches), bool)
    for node in reversed(np.flatnonzero(nodes.branches).tolist()):
        as_split = sum(errors[first_child[node] : first_child[node] + branches[node]])
        to_leaf[node] = errors[node] <= as_split
        errors[node] = min(errors[node], as_split)
    return collapse(nodes, to_leaf)


def best_first(nodes: Nodes, max_leaves: int) -> Nodes:
    """The tree that grows by always splitting the leaf that gains most, up to `max_leaves`.

    A split with more branches than there is room for is passed over.
    """
    room = checks.whole_number("max_leaf_nodes", max_leaves) - 1
    gains, branches, first_child = _gains(nodes), nodes.branches, nodes.first_child
    to_leaf = np.ones(len(branches), bool)
    frontier = [(-gains[0], 0)]
    while frontier and room:
        _, node = heapq.heappop(frontier)
        if 0 < (added := int(branches[node]) - 1) <= room:
            room -= added
            to_leaf[node] = False
            for child in range(first_child[node], first_child[node] + branches[node]):
                heapq.heappush(frontier, (-gains[child], child))
    return collapse(nodes, to_leaf)


_DTYPES = {
    np.int32: (
        "column",
        "branches",
        "missing_branch",
        "route_counts",
        "route_categories",
        "route_branches",
    ),
    np.int64: ("missing_rows", "rows"),
    np.float64: ("threshold", "weight", "impurity", "value", "chi_square", "logworth"),
}


def check(nodes: Nodes, columns: int) -> None:
    """Raise ValueError unless every row of so many columns would reach a leaf of this tree."""

    def require(holds: Any, rule: str) -> None:
        if not np.all(holds):
            raise ValueError(f"the tree is damaged: {rule}")

    count, routes = np.size(nodes.branches), np.size(nodes.route_categories)
    for dtype, names in _DTYPES.items():
        for name in names:
            field, dimensions = getattr(nodes, name), 2 if name == "value" else 1
            require(
                isinstance(field, np.ndarray) and field.dtype == dtype and field.ndim == dimensions,
                f"{name} must be a {dimensions}-dimensional array of {dtype.__name__}",
            )
            length = routes if name in ("route_categories", "route_branches") else count
            require(len(field) == length, f"{name} has the length {len(field)}, not {length}")

    branches, splits = nodes.branches, nodes.branches != 0
    require(branches[splits] >= 2, "a split must have at least two branches")
    require(branches.sum(dtype=np.int64) == count - 1, "each node but the root must be a branch")
    require(nodes.parent < np.arange(count), "children must come after their parents")
    require(nodes.column[~splits] == -1, "a leaf's column must be -1")
    require(nodes.missing_branch[~splits] == 0, "a leaf's missing_branch must be 0")
    require(_within(nodes.column, columns)[splits], f"a split must use one of {columns} columns")
    require(_within(nodes.missing_branch, branches)[splits], "missing values must go to a branch")

    nominal = splits & np.isnan(nodes.threshold)
    require(branches[splits & ~nominal] == 2, "a numeric split must have two branches")
    require(np.sign(nodes.route_counts) == nominal, "nominal splits, and only they, have routes")
    require(nodes.route_counts.sum(dtype=np.int64) == routes, "route_counts must count the routes")
    owners = np.repeat(np.arange(count), nodes.route_counts)
    require(_within(nodes.route_branches, branches[owners]), "a route must go to a branch")
    require(nodes.route_categories >= 0, "a category's code must not be negative")
    rising = (np.diff(nodes.route_categories) > 0) | (np.diff(owners) > 0)
    require(rising, "a split's categories must rise")

    require(nodes.value.size > 0, "a node must have a value")
    require(np.isfinite(nodes.value), "values must be finite")
    require(nodes.weight > 0, "weights must be positive")


def _within(indices: NDArray[Any], end: int | NDArray[Any]) -> NDArray[np.bool_]:
    return (indices >= 0) & (indices < end)


def _costs(nodes: Nodes) -> Doubles:
    return nodes.weight / float(nodes.weight[0]) * nodes.impurity


def _gains(nodes: Nodes) -> Doubles:
    """What each split takes off the cost: 0 at a leaf, and where it is mere rounding."""
    costs = _costs(nodes)
    gains = costs - _sums_over_children(nodes, costs)
    return np.where((nodes.branches > 0) & (gains > 1e-14 * costs), gains, 0.0)


def _sums_over_children(nodes: Nodes, amounts: Doubles) -> Doubles:
    return np.bincount(nodes.parent[1:], amounts[1:], len(amounts)).astype(np.float64)


def _least_on_path(nodes: Nodes, values: NDArray[Any]) -> NDArray[Any]:
    """The least value from the root to each node. Each pass doubles the reach upwards."""
    ancestor = np.maximum(nodes.parent, 0)
    while ancestor[-1]:  # the last node is the deepest
        values = np.minimum(values, values[ancestor])
        ancestor = ancestor[ancestor]
    least: NDArray[Any] = np.minimum(values, values[0])
    return least
