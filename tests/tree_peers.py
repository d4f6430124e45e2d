"""Data for trees, and scikit-learn's trees to compare ours with."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn import tree as sklearn_tree

from nearkin._kernels.tree_protocol import Nodes

PEERS = {
    "gini": sklearn_tree.DecisionTreeClassifier,
    "entropy": sklearn_tree.DecisionTreeClassifier,
    "squared_error": sklearn_tree.DecisionTreeRegressor,
}


def sample(criterion, rows=600, seed=0):
    """X, y and weights, which are uneven so that no gains tie."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4)).astype(np.float32)
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=rows)
    y = y if criterion == "squared_error" else np.digitize(y, [-0.7, 0.7])
    return X, y, rng.uniform(0.5, 2, rows)


def peer(criterion, **options):
    return PEERS[criterion](criterion=criterion, min_samples_leaf=12, random_state=0, **options)


def assert_same_tree(actual, expected):
    for name, ours, theirs in zip(Nodes._fields, actual, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12, err_msg=name, strict=True)
