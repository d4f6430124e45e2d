"""Choosing a pruned tree on held-out rows."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from tree_peers import PEERS, assert_same_tree, peer, sample

import nearkin as nk


def ours(criterion, **options):
    return getattr(nk, PEERS[criterion].__name__)(criterion=criterion, **options)


def losses(criterion, predicted, y):
    return (predicted - y) ** 2 if criterion == "squared_error" else 1.0 * (predicted != y)


def loans(rows=900):
    """Text, blanks and noise. The truth needs two splits."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {"region": rng.choice(list("NESW"), rows), "income": rng.normal(50, 15, rows).round()}
    )
    risky = X["region"].isin(["N", "S"]) & (X["income"] < 55)
    X["age"] = np.where(rng.random(rows) < 0.2, np.nan, rng.integers(18, 80, rows))
    return X, np.where(risky ^ (rng.random(rows) < 0.12), "default", "repaid")


@pytest.mark.parametrize("criterion", PEERS)
def test_the_table_equals_refitting_scikit_learn_at_each_alpha(criterion):
    X, y, weights = sample(criterion)
    X_held, y_held, _ = sample(criterion, seed=1)
    model = ours(criterion, min_samples_leaf=12, ccp_alpha=0.3)
    table = nk.prune(model, X, y, validation=(X_held, y_held), sample_weight=weights).table
    assert model.ccp_alpha == 0.3
    assert not hasattr(model, "tree_")

    expected = []
    for alpha in peer(criterion).cost_complexity_pruning_path(X, y, weights).ccp_alphas[::-1]:
        tree = peer(criterion, ccp_alpha=alpha * 1.000001).fit(X, y, weights)
        training = np.average(losses(criterion, tree.predict(X), y), weights=weights)
        held, leaves = losses(criterion, tree.predict(X_held), y_held), tree.get_n_leaves()
        expected.append([alpha, leaves - 1, leaves, training, held.mean(), stats.sem(held, ddof=0)])
    assert_allclose(table, expected, rtol=1e-8)


@pytest.mark.parametrize("criterion", PEERS)
def test_cross_validation_equals_scikit_learn_at_the_geometric_means(criterion):
    X, y, weights = sample(criterion, rows=300)
    model = ours(criterion, min_samples_leaf=12)
    table = nk.prune(model, X, y, cv=3, sample_weight=weights).table
    middles = [1e9, *(np.sqrt(a * b) for a, b in itertools.pairwise(table["alpha"]))]
    for alpha, error in zip(middles, table["validation_error"], strict=True):
        predicted = cross_val_predict(
            peer(criterion, ccp_alpha=alpha), X, y, cv=3, params={"sample_weight": weights}
        )
        assert error == pytest.approx(np.average(losses(criterion, predicted, y), weights=weights))


@pytest.mark.parametrize("rule", ["best", "one-se"])
@pytest.mark.parametrize(
    "options", [{}, {"multiway": True}, {"confidence": 0.4}, {"max_leaf_nodes": 20}], ids=str
)
def test_the_choice_follows_the_rule_and_a_refit_repeats_it(rule, options):
    X, y = loans()
    result = nk.prune(nk.DecisionTreeClassifier(**options), X, y, rule=rule)
    table = result.table.round(12)
    best = table.sort_values(["validation_error", "splits"]).iloc[0]
    limit = best["validation_error"] + (best["std_error"] if rule == "one-se" else 0)
    expected = table[table["validation_error"] <= limit].sort_values("splits").iloc[0]
    assert result.model.get_n_leaves() == expected["leaves"]
    assert result.model.score(X, y) == pytest.approx(1 - expected["training_error"])
    assert_same_tree(clone(result.model).fit(X, y).tree_, result.model.tree_)


def test_one_standard_error_gives_up_a_split_that_barely_helps():
    X, y = [[0], [1], [2]], [0, 10, 12]
    held = ([[0], [0], [1], [2]], [3, -3, 10, 12])  # errors: 4.5 ± 2.25 in full, 5 with one split
    results = [
        nk.prune(nk.DecisionTreeRegressor(), X, y, validation=held, rule=rule)
        for rule in ("best", "one-se")
    ]
    assert_allclose(results[0].table["validation_error"][1:], [5, 4.5])
    assert [result.model.predict(X).tolist() for result in results] == [[0, 10, 12], [0, 11, 11]]


def test_a_tie_goes_to_the_smaller_tree_and_a_new_class_is_an_error():
    X, y = [[0], [1], [2], [3], [4], [5]], list("aaabbc")
    result = nk.prune(nk.DecisionTreeClassifier(), X, y, validation=([[0], [3], [5]], list("abz")))
    assert_allclose(result.table["validation_error"], [2 / 3, 1 / 3, 1 / 3])
    assert result.model.get_n_leaves() == 2


def test_any_frame_finds_the_true_tree():
    X, y = loans()
    for frame in (X, pl.from_pandas(X), pl.from_pandas(X).to_arrow()):
        model = nk.prune(nk.DecisionTreeClassifier(), frame, y, rule="one-se").model
        assert model.tree_.column.tolist().count(-1) == 3
        assert set(model.tree_.column) == {-1, 0, 1}


def test_groups_stay_together_and_repeated_folds_add_no_certainty():
    X, y, _ = sample("squared_error", rows=120)
    groups = np.arange(120) % 10
    folds = list(GroupKFold(5).split(X, y, groups))
    assert_allclose(
        nk.prune(nk.DecisionTreeRegressor(), X, y, groups=groups).table,
        nk.prune(nk.DecisionTreeRegressor(), X, y, cv=folds * 2).table,
    )


def test_a_constant_target_gives_a_lone_leaf():
    result = nk.prune(nk.DecisionTreeRegressor(), np.eye(6), np.ones(6), cv=KFold(2))
    assert result.table.to_numpy().tolist() == [[0, 0, 1, 0, 0, 0]]
    assert repr(result).endswith("<- chosen\nlowest error: 0 splits")


def test_a_long_sequence_prints_briefly_and_plots_in_full():
    X, y, _ = sample("squared_error")
    result = nk.prune(nk.DecisionTreeRegressor(), X, y)
    table, lines = result.table, repr(result).splitlines()
    splits = result.model.get_n_leaves() - 1
    assert len(lines) < 30 < len(table)
    assert [line.split()[1] for line in lines if line.endswith("<- chosen")] == [str(splits)]

    ax = result.plot()
    training, validation, choice = (line.get_xydata() for line in ax.lines)
    plt.close(ax.figure)
    assert_array_equal(training, table[["splits", "training_error"]])
    assert_array_equal(validation, table[["splits", "validation_error"]])
    assert choice.tolist() == [[splits, table["validation_error"].min()]]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"model": peer("gini")}, TypeError, "prune takes nearkin's"),
        ({"rule": "1se"}, ValueError, "rule must be one of"),
        ({"validation": ([[0]], [0]), "cv": 3}, ValueError, "not both"),
        ({"validation": 0.3}, TypeError, "must be a pair"),
        ({"validation": ([[0]], [0, 1])}, ValueError, "X has 1 rows"),
        ({"validation": ([[0]], ["0"])}, ValueError, "none of the training classes"),
        ({"cv": []}, ValueError, "holds out no row"),
        ({"sample_weight": [1, 2]}, ValueError, "sample_weight has the shape"),
    ],
)
def test_prune_refuses_bad_input(options, error, message):
    usual = {"model": nk.DecisionTreeClassifier(), "X": [[0], [1]] * 5, "y": [0, 1] * 5}
    with pytest.raises(error, match=message):
        nk.prune(**usual | options)
