from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy import inf, nan
from numpy.testing import assert_array_equal

from nearkin._base.columns import Columns
from nearkin._kernels.tree_protocol import Nodes
from nearkin.trees.drawing import draw
from nearkin.trees.reading import TreeView


def split(column, by, missing=0, met=0):
    """`by` is a threshold, or the branch of each category."""
    routes = by if isinstance(by, dict) else {}
    branches = max([1, missing, *routes.values()]) + 1
    return column, nan if routes else by, branches, missing, met, routes


def tree(parts, columns, classes=("no", "yes")):
    """Breadth first: a split, or a leaf's list of class counts, or of its mean and rows."""
    leaf = -1, nan, 0, 0, 0, {}
    *fields, routes = zip(*(leaf if isinstance(p, list) else p for p in parts), strict=True)
    counts = np.array([part if isinstance(part, list) else [0, 0] for part in parts], float)
    if classes is None:
        counts[:, 0] *= counts[:, 1]
    parents = np.repeat(np.arange(len(parts)), fields[2])
    for node in range(len(parts) - 1, 0, -1):
        counts[parents[node - 1]] += counts[node]
    weight = counts[:, 1] if classes is None else counts.sum(axis=1)
    value = (counts[:, :1] if classes is None else counts) / weight[:, None]
    nodes = Nodes(
        *map(np.array, fields),
        np.array([len(route) for route in routes]),
        np.array([category for route in routes for category in route], int),
        np.array([branch for route in routes for branch in route.values()], int),
        weight.astype(int),
        weight,
        1 - (value**2).sum(axis=1),
        value,
        *np.zeros((2, len(parts))),
    )
    return TreeView(nodes, columns, None if classes is None else np.array(classes))


X = Columns(["x"], [None])
LOANS = tree(
    [
        split(0, 30.5, missing=1, met=4),
        split(1, {0: 0, 1: 0, 2: 1}),
        split(0, 45.0, missing=1, met=4),
        split(1, {0: 0, 1: 1}, missing=1, met=1),
        [1, 3],
        [3, 1],
        split(0, inf, missing=1, met=4),
        [5, 0],
        [1, 1],
        [0, 1],
        [1, 3],
    ],
    Columns(["debt", "job"], [None, np.array(["clerk", "pilot", "sales, retail"], object)]),
)


def chain(depth):
    parts = [part for level in range(depth) for part in (split(0, level + 0.5), [1, 0])]
    return tree([*parts, [0, 1]], X)


def fan(count, prefix="shop "):
    labels = np.array([f"{prefix}{label:03}" for label in range(count)], object)
    parts = [split(0, dict(enumerate(range(count)))), *([1, k] for k in range(count))]
    return tree(parts, Columns(["where"], [labels]))


def test_rules_merge_the_conditions_on_a_column():
    assert LOANS.rules().splitlines() == [
        "if debt <= 30.5 and job = clerk then no  [no: 100.0%; 5 rows]",
        "if debt <= 30.5 and (job = pilot or missing) then no  [no: 50.0%, yes: 50.0%; 2 rows]",
        "if debt <= 30.5 and job = 'sales, retail' then yes  [no: 25.0%, yes: 75.0%; 4 rows]",
        "if 30.5 < debt <= 45 then no  [no: 75.0%, yes: 25.0%; 4 rows]",
        "if debt > 45 then yes  [yes: 100.0%; 1 row]",
        "if debt is missing then yes  [no: 25.0%, yes: 75.0%; 4 rows]",
    ]


def test_missing_values_do_not_return_once_they_are_sent_away():
    parts = [split(0, 0.0, met=1), [1.5, 2], split(0, 7.0), [-2.0, 1], [1234567.8, 3]]
    assert tree(parts, X, None).rules().splitlines() == [
        "if (x <= 0 or missing) then 1.5  [2 rows]",
        "if 0 < x <= 7 then -2  [1 row]",
        "if x > 7 then 1234568  [3 rows]",
    ]


def test_a_tree_without_splits():
    view = tree([[1, 3]], X)
    assert view.rules() == "always yes  [no: 25.0%, yes: 75.0%; 4 rows]"
    assert view.path(0).is_leaf.tolist() == [True]
    with pytest.raises(ValueError, match="is a leaf"):
        view.describe_split(0)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([0.1, 0.2]), "0.15"),
        (np.array([1.9, 3.0], np.float32), "2.45"),
        (np.array([16777215, 16777216], np.float32), "16777215.5"),
        (np.array([1.000000001, 1.000000002]), "1.0000000015"),
        (np.array([1700000000, 1700000001]), "1700000000.5"),
        (np.array([-3e-300, -1e-300]), "-2e-300"),
    ],
)
def test_a_printed_threshold_parts_its_values(values, expected):
    columns, _ = Columns.fit(values[:, None], None)
    view = tree([split(0, values.mean(dtype=float)), [1, 0], [0, 1]], columns)
    assert view.to_frame().condition[1] == f"x0 <= {expected}"


def test_close_thresholds_print_apart():
    view = tree([split(0, 1.0), [1, 0], split(0, 1 + 2**-52), [0, 1], [1, 0]], X)
    assert "if 1 < x <= 1.0000000000000002 then" in view.rules()


def test_frame():
    frame = LOANS.to_frame()
    assert frame.parent.tolist() == [-1, 0, 0, 1, 1, 2, 2, 3, 3, 6, 6]
    assert frame.depth.tolist() == [0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3]
    assert frame.variable.isna().tolist() == frame.is_leaf.tolist()
    assert frame.condition[[3, 9]].tolist() == ["job in {clerk, pilot}", "debt is present"]
    assert frame.iloc[6].to_dict() == {
        "node": 6,
        "parent": 2,
        "depth": 2,
        "condition": "debt > 45 or missing",
        "variable": "debt",
        "threshold": inf,
        "rows": 5,
        "weight": 5,
        "impurity": pytest.approx(0.32),
        "prediction": "yes",
        "share_no": 0.2,
        "share_yes": 0.8,
        "is_leaf": False,
    }


def test_path_is_part_of_the_frame():
    expected = LOANS.to_frame().iloc[[0, 1, 3, 8]].reset_index(drop=True)
    pd.testing.assert_frame_equal(LOANS.path(8), expected)
    with pytest.raises(ValueError, match="no node 11"):
        LOANS.path(11)


def test_describe_split():
    assert LOANS.describe_split(0) == {
        "variable": "debt",
        "threshold": 30.5,
        "categories": None,
        "missing": "high",
        "counts": [11, 9],
        "class_counts": [pytest.approx([7, 4]), pytest.approx([4, 5])],
    }
    nominal = LOANS.describe_split(3)
    assert (nominal["categories"], nominal["missing"]) == ([["clerk"], ["pilot"]], 1)


def test_a_very_deep_tree_reads_in_short_lines():
    view = chain(3000)
    rules = view.rules().splitlines()
    assert len(rules) == 3001
    assert rules[-2] == "if 2998.5 < x <= 2999.5 then no  [no: 100.0%; 1 row]"
    assert_array_equal(view.path(6000).depth, np.arange(3001))


def texts(ax):
    return [text.get_text() for text in ax.texts]


@pytest.fixture
def closing_figures():
    yield
    plt.close("all")


@pytest.mark.usefixtures("closing_figures")
@pytest.mark.parametrize("view", [LOANS, fan(30, "W" * 50), fan(2, r"$\oops$ "), tree([[1, 3]], X)])
def test_drawn_text_is_legible_and_apart(view):
    ax = draw(view)
    ax.figure.draw_without_rendering()
    extents = [text.get_window_extent() for text in ax.texts]
    frames = [patch.get_window_extent() for patch in ax.patches if patch.get_linewidth()]
    assert len(frames) == len(view.nodes.rows)
    assert min(text.get_size() for text in ax.texts) == pytest.approx(9, abs=0.1)
    assert not any(a.overlaps(b) for a, b in combinations(extents, 2))
    assert not any(a.overlaps(b) for a, b in combinations(frames, 2))
    for inner, outer in [(extents, frames), (frames, [ax.figure.bbox])]:
        assert all(any(b.contains(*a.min) and b.contains(*a.max) for b in outer) for a in inner)


@pytest.mark.parametrize(
    ("view", "max_depth", "marker"),
    [
        (LOANS, 0, "… 5 more splits"),
        (LOANS, 2, "… 1 more split"),
        (chain(3000), None, "… 2,984 more splits"),
        (fan(200), None, "… 169 more branches"),
    ],
)
def test_what_is_cut_off_is_marked(view, max_depth, marker):
    ax = Figure().add_subplot()
    assert draw(view, ax, max_depth) is ax
    assert marker in texts(ax)


def test_bad_max_depth():
    with pytest.raises(ValueError, match="max_depth"):
        draw(LOANS, max_depth=-1)
