"""Pruning, against scikit-learn, brute force and hand-worked figures."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from tree_peers import PEERS, assert_same_tree, peer, sample

from nearkin._kernels.tree_protocol import Nodes
from nearkin.trees import pruning


def nodes_of(branches, **fields):
    """A tree whose splits are nominal, one branch a category, unless `fields` say otherwise."""
    branches = np.array(branches, np.int32)
    count = len(branches)
    routes = np.array([branch for n in branches for branch in range(n)], np.int32)
    return Nodes(
        column=np.where(branches > 0, 0, -1).astype(np.int32),
        threshold=np.full(count, np.nan),
        branches=branches,
        missing_branch=np.zeros(count, np.int32),
        missing_rows=np.zeros(count, np.int64),
        route_counts=branches,
        route_categories=routes,
        route_branches=routes,
        rows=np.ones(count, np.int64),
        weight=np.ones(count),
        impurity=np.zeros(count),
        value=np.ones((count, 1)),
        chi_square=np.zeros(count),
        logworth=np.zeros(count),
    )._replace(**fields)


def converted(model):
    tree, order = model.tree_, [0]
    for node in order:
        if tree.children_left[node] >= 0:
            order += [tree.children_left[node], tree.children_right[node]]
    splits = tree.children_left[order] >= 0
    return nodes_of(
        2 * splits,
        column=np.where(splits, tree.feature[order], -1).astype(np.int32),
        threshold=np.where(splits, tree.threshold[order], np.nan),
        route_counts=np.zeros(len(order), np.int32),
        route_categories=np.zeros(0, np.int32),
        route_branches=np.zeros(0, np.int32),
        rows=tree.n_node_samples[order].astype(np.int64),
        weight=tree.weighted_n_node_samples[order],
        impurity=tree.impurity[order],
        value=tree.value[order, 0],
    )


def counted(branches, leaf_counts):
    """A gini tree, from the class counts of its leaves."""
    shape = nodes_of(branches)
    counts = np.zeros((len(branches), len(leaf_counts[0])))
    counts[shape.branches == 0] = leaf_counts
    for node, parent in reversed(list(enumerate(shape.parent))[1:]):
        counts[parent] += counts[node]
    weight = counts.sum(axis=1)
    value = counts / weight[:, None]
    return shape._replace(
        rows=weight.astype(np.int64), weight=weight, value=value, impurity=1 - (value**2).sum(1)
    )


def random_multiway(seed):
    rng = np.random.default_rng(seed)
    branches = [3]
    while len(branches) <= sum(branches):
        branches.append(rng.choice([0, 2, 3, 4]) if sum(branches) < 20 else 0)
    return counted(branches, rng.gamma(0.7, 8, (branches.count(0), 3)) + 0.4)


def all_prunings(nodes, node=0):
    """The leaves of every subtree that keeps this node."""
    yield [node]
    if nodes.branches[node]:
        children = nodes.first_child[node] + np.arange(nodes.branches[node])
        for parts in itertools.product(*(all_prunings(nodes, child) for child in children)):
            yield sorted(itertools.chain(*parts))


def leaf_weights(nodes):
    return nodes.weight[nodes.branches == 0].tolist()


def test_collapse_drops_descendants_and_their_routes():
    nodes = nodes_of(
        [3, 2, 0, 3, 2, 0, 0, 0, 0, 0, 0],
        route_categories=np.arange(10, dtype=np.int32),
        weight=np.arange(1.0, 12),
    )
    nodes = nodes._replace(logworth=1.0 * nodes.branches, missing_rows=np.int64(nodes.branches))
    branches = np.array([3, 0, 0, 3, 0, 0, 0])
    assert_same_tree(
        pruning.collapse(nodes, np.arange(11) == 1),
        nodes_of(
            branches,
            route_categories=np.array([0, 1, 2, 5, 6, 7], np.int32),
            weight=np.array([1.0, 2, 3, 4, 7, 8, 9]),
            logworth=1.0 * branches,
            missing_rows=branches,
        ),
    )


@pytest.mark.parametrize("criterion", PEERS)
def test_cost_complexity_equals_scikit_learns(criterion):
    data = sample(criterion)
    nodes = converted(peer(criterion).fit(*data))
    expected = peer(criterion).cost_complexity_pruning_path(*data)
    alphas, impurities = pruning.cost_complexity_path(nodes)
    assert_allclose(alphas, expected.ccp_alphas, rtol=1e-9)
    assert_allclose(impurities, expected.impurities, rtol=1e-9)
    for alpha in expected.ccp_alphas * 1.000001:
        theirs = peer(criterion, ccp_alpha=alpha).fit(*data)
        assert_same_tree(pruning.by_cost_complexity(nodes, alpha), converted(theirs))


@pytest.mark.parametrize("seed", range(12))
def test_cost_complexity_finds_the_cheapest_multiway_subtree(seed):
    nodes = random_multiway(seed)
    costs, subtrees = nodes.weight * nodes.impurity / nodes.weight[0], list(all_prunings(nodes))
    for alpha in np.geomspace(1e-4, 0.1, 25):
        leaves = min(subtrees, key=lambda leaves: (costs[leaves] + alpha).sum())
        pruned = pruning.by_cost_complexity(nodes, alpha)
        pruning.check(pruned, 1)
        assert leaf_weights(pruned) == nodes.weight[leaves].tolist()


def test_a_useless_split_lasts_as_long_as_the_splits_that_need_it():
    exclusive_or = counted([2, 2, 2, 0, 0, 0, 0], [[5, 0], [0, 5], [0, 5], [5, 0]])
    assert_allclose(pruning.weakest_links(exclusive_or), [1 / 6] * 3 + [0] * 4)
    assert_allclose(pruning.cost_complexity_path(exclusive_or), [[0, 1 / 6], [0, 0.5]])


def test_a_useless_split_goes_at_any_alpha_but_zero():
    nodes = counted([2, 0, 0], [[1, 2], [2, 4]])
    assert leaf_weights(pruning.by_cost_complexity(nodes, 0)) == [3, 6]
    assert leaf_weights(pruning.by_cost_complexity(nodes, 1e-300)) == [9]


@pytest.mark.parametrize("criterion", PEERS)
@pytest.mark.parametrize("leaves", [2, 3, 10, 25, 1000])
def test_best_first_equals_scikit_learns(criterion, leaves):
    data = sample(criterion)
    assert_same_tree(
        pruning.best_first(converted(peer(criterion).fit(*data)), leaves),
        converted(peer(criterion, max_leaf_nodes=leaves).fit(*data)),
    )


def test_best_first_passes_over_a_split_with_too_many_branches():
    nodes = counted([2, 3, 2, 0, 0, 0, 0, 0], [[9, 0], [0, 8], [7, 0], [1, 2], [1, 4]])
    assert [leaf_weights(pruning.best_first(nodes, leaves)) for leaves in range(1, 6)] == [
        [32],
        [24, 8],
        [24, 3, 5],
        [8, 9, 8, 7],
        [9, 8, 7, 3, 5],
    ]


def test_error_estimate_by_hand():
    # The leaves promise 6 x 0.206 + 9 x 0.143 + 1 x 0.75 = 3.27 errors, and one leaf 16 x 0.160.
    nodes = counted([3, 0, 0, 0], [[6, 0], [9, 0], [0, 1]])
    assert leaf_weights(pruning.by_error_estimate(nodes, 0.25)) == [16]
    # At 0.75: 6 x 0.047 + 9 x 0.031 + 1 x 0.25 = 0.81, against 16 x 0.060 = 0.96.
    assert leaf_weights(pruning.by_error_estimate(nodes, 0.75)) == [6, 9, 1]


@pytest.mark.parametrize("confidence", [0.01, 0.25, 0.5])
@pytest.mark.parametrize("seed", range(4))
def test_error_estimate_finds_the_subtree_that_promises_fewest_errors(seed, confidence):
    shape = random_multiway(seed)
    counts = np.ceil(shape.value * shape.weight[:, None])[shape.branches == 0]
    nodes = counted(shape.branches, counts)

    def promised(rows, shares):
        wrong = round(rows * (1 - shares.max()))
        return rows * optimize.brentq(lambda p: stats.binom.cdf(wrong, rows, p) - confidence, 0, 1)

    errors = np.array(list(map(promised, nodes.rows, nodes.value)))
    leaves = min(all_prunings(nodes), key=lambda leaves: errors[leaves].sum())
    for scale in (1, 1e-6):  # weights that are shares prune like counts
        pruned = pruning.by_error_estimate(nodes._replace(weight=nodes.weight * scale), confidence)
        assert_array_equal(pruned.rows[pruned.branches == 0], nodes.rows[leaves])


def test_a_lone_leaf_stays():
    leaf = counted([0], [[3, 1]])
    pruning.check(leaf, 1)
    assert_same_tree(pruning.by_cost_complexity(leaf, 1), leaf)
    assert_same_tree(pruning.by_error_estimate(leaf, 0.25), leaf)
    assert_same_tree(pruning.best_first(leaf, 5), leaf)
    assert_allclose(pruning.cost_complexity_path(leaf), [[0], [0.375]])


def test_a_tree_fifty_thousand_levels_deep():
    depth = 50_000
    nodes = counted([2, *[0, 2] * (depth - 1), 0, 0], [[9, 0], [0, 9]] * (depth // 2) + [[9, 0]])
    pruning.check(nodes, 1)
    # Each split gains little until the last, so all go together: gini 0.5 over `depth` leaves.
    assert_allclose(pruning.weakest_links(nodes)[0], 0.5 / depth, rtol=1e-4)
    assert leaf_weights(pruning.best_first(nodes, 3001)) == [9] * 3000 + [9 * (depth - 2999)]
    assert len(leaf_weights(pruning.by_error_estimate(nodes, 0.25))) == depth + 1


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (pruning.by_cost_complexity, -1, "ccp_alpha must be at least 0"),
        (pruning.by_cost_complexity, np.nan, "ccp_alpha must be finite"),
        (pruning.by_error_estimate, 0, "confidence must be above 0"),
        (pruning.by_error_estimate, 25, "confidence must be above 0 and below 1"),
        (pruning.best_first, 0, "max_leaf_nodes must be at least 1"),
        (pruning.collapse, np.ones(2, bool), "there are 3 nodes"),
    ],
)
def test_bad_arguments_are_named(function, argument, message):
    with pytest.raises(ValueError, match=message):
        function(nodes_of([2, 0, 0]), argument)


@pytest.mark.parametrize(
    ("name", "damaged", "message"),
    [
        ("branches", [3, 1, 0, 0, 0, 0], "at least two branches"),
        ("branches", [3, 4, -2, 0, 0, 0], "at least two branches"),
        ("branches", [3, 3, 0, 0, 0, 0], "each node but the root"),
        ("branches", [3, 0, 0, 0, 2, 0], "after their parents"),
        ("column", [0, 2, -1, -1, -1, -1], "one of 2 columns"),
        ("column", [-1, 0, -1, -1, -1, -1], "one of 2 columns"),
        ("column", [0, 0, 0, -1, -1, -1], "a leaf's column"),
        ("column", [0, 0], "column has the length 2, not 6"),
        ("missing_branch", [0, 2, 0, 0, 0, 0], "missing values must go"),
        ("missing_branch", [-1, 0, 0, 0, 0, 0], "missing values must go"),
        ("missing_branch", [0, 0, 1 << 30, 0, 0, 0], "a leaf's missing_branch"),
        ("threshold", [1, *[np.nan] * 5], "a numeric split must have two"),
        ("threshold", [np.nan, 1, *[np.nan] * 4], "only they, have routes"),
        ("route_counts", [6, -1, 0, 0, 0, 0], "only they, have routes"),
        ("route_counts", [3, 3, 0, 0, 0, 0], "must count the routes"),
        ("route_branches", [0, 1, 2, 0, 2], "a route must go"),
        ("route_branches", [0, 1, 2, 0], "route_branches has the length"),
        ("route_categories", [-1, 1, 2, 0, 1], "must not be negative"),
        ("route_categories", [0, 1, 1, 0, 1], "must rise"),
        ("value", [1] * 6, "value must be a 2-dimensional"),
        ("value", [[]] * 6, "must have a value"),
        ("value", [[np.nan]] * 6, "values must be finite"),
        ("weight", [0] * 6, "weights must be positive"),
    ],
)
def test_check_finds_damage(name, damaged, message):
    nodes = nodes_of([3, 2, 0, 0, 0, 0])
    pruning.check(nodes, 2)
    with pytest.raises(ValueError, match=message):
        pruning.check(nodes._replace(**{name: np.array(damaged, getattr(nodes, name).dtype)}), 2)


@pytest.mark.parametrize("name", Nodes._fields)
def test_check_knows_every_fields_type(name):
    nodes = nodes_of([2, 0, 0])
    with pytest.raises(ValueError, match=f"{name} must be a .-dimensional array of"):
        pruning.check(nodes._replace(**{name: getattr(nodes, name).astype(np.float32)}), 1)


def test_check_refuses_a_tree_without_a_root():
    with pytest.raises(ValueError, match="damaged"):
        pruning.check(nodes_of([]), 1)


# Through the estimators.
