import pickle

import numpy as np
import pandas as pd
import pytest
import workloads
from scipy import stats
from sklearn import ensemble, tree
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk

pytestmark = pytest.mark.usefixtures("backend")
X, Y = workloads.table(3000, 5)
WEATHER = pd.DataFrame(
    {
        "outlook": [{"s": "sunny", "o": "overcast", "r": "rain"}[day] for day in "ssorrrossrsoor"],
        "humid": [day == "h" for day in "hhhhnnnhnnnhnh"],
        "wind": pd.Categorical(list("wswwwsswwwssws")),
    }
)
PLAY = [{"y": "yes", "n": "no"}[day] for day in "nnyyynynyyyyyn"]


def shared_with_scikit_learn(estimator):
    names = ["dense_data", "sparse_data"] if hasattr(estimator, "bootstrap") else []
    return {f"check_sample_weight_equivalence_on_{name}": "bootstraps draw rows" for name in names}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        nk.DecisionTreeClassifier(),
        nk.DecisionTreeRegressor(),
        nk.RandomForestClassifier(8),
        nk.RandomForestRegressor(8),
    ],
    expected_failed_checks=shared_with_scikit_learn,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_riding_mowers(textbook):
    mowers = textbook("RidingMowers")
    model = nk.DecisionTreeClassifier().fit(mowers[["Income", "Lot_Size"]], mowers.Ownership)
    assert (model.tree_.impurity[0], model.tree_.column[0], model.get_n_leaves()) == (0.5, 0, 6)
    assert model.tree_.threshold[0] == pytest.approx(59.7)
    assert "Income <= 59.7" in str(model)


def test_the_best_logworth_of_home_equity_loans(real_data):
    loans = pd.read_csv(real_data / "hmeq.csv")
    bad = loans.pop("BAD")
    splits = nk.best_splits(loans, bad, "logworth")
    best = splits.iloc[0]
    assert (len(splits), best.variable, best.missing) == (12, "DEBTINC", "high")
    assert best.threshold == pytest.approx(44.16235779, abs=1e-8)
    np.testing.assert_allclose(best.class_counts, [[4277, 316], [494, 873]])
    assert (best.chi_square, best.logworth) == pytest.approx((2141.9138, 466.874), abs=1e-3)
    assert splits.logworth.is_monotonic_decreasing


@pytest.mark.parametrize(
    "x",
    [
        [0, 1e-7],
        [20240131, 20240132],
        np.float32([2e38, 3e38]),
        [1.7e308, 1.79e308],
        [1, 1 + 2**-52],
        [1 + 2**-52, 1 + 2**-51],
        np.float32([1, 1 + 2**-23]),
        [0, 5e-324],
        [0, 0, np.nan, np.nan],
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", [nk.DecisionTreeClassifier, nk.DecisionTreeRegressor])
def test_one_split_separates(kind, x):
    rows, y = np.reshape(x, (-1, 1)), np.repeat([0, 1], len(x) // 2)
    model = kind().fit(rows, y)
    assert (model.get_n_leaves(), model.predict(rows).tolist()) == (2, y.tolist())
    assert x[1] != 1e-7 or model.tree_.threshold[0] == 5e-8


def test_what_is_first_met_at_prediction_takes_the_heaviest_branch():
    for heavy in "ab":
        frame = pd.DataFrame({"x": [1.0, 2], "c": ["a", "b"]})
        weights = (frame.c == heavy) + 1
        for column, new in (("x", [np.nan]), ("c", ["z", None])):
            model = nk.DecisionTreeClassifier().fit(frame[[column]], frame.c, weights)
            assert set(model.predict(pd.DataFrame({column: new}))) == {heavy}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_leaf_nodes": 9},
        {"ccp_alpha": 0.003},
        {"min_impurity_decrease": 0.002},
        {"max_depth": 3},
        {"min_weight_fraction_leaf": 0.06},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("criterion", "classes"),
    [("gini", 2), ("gini", 4), ("entropy", 2), ("entropy", 4), ("squared_error", 0)],
)
def test_trees_and_pruning_paths_equal_scikit_learns(criterion, classes, options):
    rng = np.random.default_rng(0)
    y, weights = (
        Y + 2 * (X[:, 3] > rng.normal(size=3000)) * (classes != 2),
        rng.uniform(0.5, 2, 3000),
    )
    name = "DecisionTreeClassifier" if classes else "DecisionTreeRegressor"
    ours, theirs = (
        getattr(module, name)(criterion=criterion, min_samples_leaf=70, **options).fit(
            X, y, weights
        )
        for module in (nk, tree)
    )
    method = "predict_proba" if classes else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-12)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    paths = [model.cost_complexity_pruning_path(X, y, weights) for model in (ours, theirs)]
    np.testing.assert_allclose(*([path.ccp_alphas, path.impurities] for path in paths), atol=1e-10)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 4}])
def test_class_weights_equal_scikit_learns(class_weight):
    ours, theirs = (
        module.DecisionTreeClassifier(max_depth=3, class_weight=class_weight).fit(X, Y)
        for module in (nk, tree)
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_quinlans_weather():
    gains = nk.best_splits(WEATHER, PLAY, "gain_ratio", multiway=True)
    assert gains.variable.tolist() == ["outlook", "humid", "wind"]
    np.testing.assert_allclose(
        gains[["gain", "gain_ratio"]].T, [[0.247, 0.152, 0.048], [0.156, 0.152, 0.049]], atol=1e-3
    )
    for recipe in (nk.DecisionTreeClassifier.id3, nk.DecisionTreeClassifier.c45):
        model = recipe().fit(WEATHER, PLAY)
        assert (model.tree_.branches[0], model.get_n_leaves(), model.score(WEATHER, PLAY)) == (
            3,
            5,
            1,
        )
    assert nk.DecisionTreeClassifier.cart().fit(WEATHER, PLAY).tree_.branches.max() == 2


def test_logworth_adjustments_and_threshold():
    plain, adjusted = (
        nk.best_splits(WEATHER.assign(day=range(14)), PLAY, "logworth", bonferroni=b).set_index(
            "variable"
        )
        for b in (False, True)
    )
    assert plain.logworth["humid"] == pytest.approx(-np.log10(stats.chi2.sf(2.8, 1)))
    choices = 10 ** (plain.logworth - adjusted.logworth)
    assert choices.to_dict() == pytest.approx({"outlook": 3, "humid": 1, "wind": 1, "day": 13})
    flat, deep = (
        nk.DecisionTreeClassifier(criterion="logworth", max_depth=2, depth_adjustment=d)
        .fit(X, Y)
        .tree_
        for d in (False, True)
    )
    np.testing.assert_allclose((flat.logworth - deep.logworth)[:3], np.log10([1, 2, 2]))
    stopped = nk.DecisionTreeClassifier(min_logworth=5).fit(X, Y).tree_
    assert 5 <= stopped.logworth[stopped.column >= 0].min() < 6


def test_a_tree_thousands_of_levels_deep(tmp_path):
    rows, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    nk.save(nk.DecisionTreeClassifier().fit(rows, y), tmp_path / "m")
    model = pickle.loads(pickle.dumps(nk.load(tmp_path / "m")))
    assert (model.get_depth(), model.score(rows, y)) == (2999, 1)
    assert len(model.path(rows[-1:])) == 3000
    assert len(model.rules().splitlines()) >= 3000


@pytest.mark.parametrize(
    "model",
    [
        nk.DecisionTreeClassifier.id3(class_weight={"no": 2}),
        nk.RandomForestClassifier(9, oob_score=True, random_state=0),
    ],
    ids=["tree", "forest"],
)
def test_saved_and_pickled_models_answer_alike(model, tmp_path):
    expected = model.fit(WEATHER, PLAY).predict_proba(WEATHER)
    nk.save(model, tmp_path / "m")
    for copy in (nk.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(WEATHER), expected)
        assert copy.get_params() == model.get_params()
    assert model.fit(X, np.where(Y, "no", "yes")).predict_proba(X).shape == (3000, 2)


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
@pytest.mark.parametrize("max_features", ["sqrt", None])
def test_forests_score_and_rank_columns_as_scikit_learns(name, max_features):
    options = {
        "n_estimators": 30,
        "max_features": max_features,
        "min_samples_leaf": 10,
        "oob_score": True,
        "random_state": 0,
    }
    ours, theirs = (getattr(module, name)(**options).fit(X, Y) for module in (nk, ensemble))
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.02)
    assert ours.oob_score_ < ours.score(X, Y)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.03)


def test_threads_change_no_forest():
    one, many = (
        nk.RandomForestRegressor(5, random_state=1, n_jobs=n).fit(X[:400], Y[:400]) for n in (1, 4)
    )
    np.testing.assert_array_equal(one.predict(X), many.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "squared_error"}, "criterion must be"),
        ({"multiway": "no"}, "multiway must be True or False"),
        ({"max_depth": 0}, "max_depth"),
        ({"min_samples_leaf": 1.5}, "min_samples_leaf"),
        ({"max_features": "all"}, "max_features"),
        ({"class_weight": {"Yes": 2}}, "class_weight names"),
        ({"confidence": 25}, "confidence"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.DecisionTreeClassifier(**options).fit(WEATHER, PLAY)


@pytest.mark.parametrize("common", [0, 1])
@pytest.mark.parametrize("rows", [30_000, 500_000])
def test_the_cut_beside_one_rare_row_is_exact(rows, common):
    rare, y = rows * 3 // 5, np.full(rows, common)
    y[rare] = 1 - common
    model = nk.DecisionTreeClassifier(max_depth=1).fit(np.arange(rows)[:, None], y)
    assert model.tree_.threshold[0] == rare - 0.5


@pytest.mark.parametrize("weight", [1e-30, 1, 1e30])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "logworth"])
def test_a_split_without_gain_is_made_at_any_scale_of_weights(criterion, weight):
    rows, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 2, [0, 1, 1, 0, 2, 1, 1, 2]
    model = nk.DecisionTreeClassifier(criterion=criterion).fit(rows, y, np.full(8, weight))
    assert model.get_n_leaves() == 4


def test_boosting_with_its_vanishing_weights_equals_scikit_learns():
    rows = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    y = np.digitize(rows[:, 0] + rows[:, 1], [-1, 0, 1])
    ours, theirs = (
        ensemble.AdaBoostClassifier(
            module.DecisionTreeClassifier(max_depth=3), n_estimators=150, random_state=0
        ).fit(rows, y)
        for module in (nk, tree)
    )
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, atol=1e-4)


def test_a_balanced_tree_counts_rows_and_a_balanced_forest_weight():
    rows, y, weights = np.zeros((4, 1)), [0, 0, 0, 1], [1, 1, 1, 3]
    single = nk.DecisionTreeClassifier(class_weight="balanced")
    forest = nk.RandomForestClassifier(1, bootstrap=False, class_weight="balanced")
    assert single.fit(rows, y, weights).predict_proba(rows)[0] == pytest.approx([0.25, 0.75])
    assert forest.fit(rows, y, weights).predict_proba(rows)[0] == pytest.approx([0.5, 0.5])


def test_a_function_scores_the_rows_out_of_the_bag():
    def error_rate(truth, answers):
        return np.mean(truth != answers)

    accuracy, errors = (
        nk.RandomForestClassifier(5, oob_score=metric, random_state=0).fit(X, Y).oob_score_
        for metric in (True, error_rate)
    )
    assert errors == pytest.approx(1 - accuracy)


@pytest.mark.parametrize("scale", [1e-79, 1e79])
def test_pruning_is_the_same_at_any_scale_of_targets(scale):
    rows, y = X[:200], X[:200, 0] + np.random.default_rng(0).normal(size=200)
    model = nk.DecisionTreeRegressor(min_samples_leaf=15)
    plain, scaled = (nk.prune(model, rows, y * by, rule="one-se") for by in (1, scale))
    assert scaled.chosen == plain.chosen
    np.testing.assert_allclose(scaled.table.std_error / scale**2, plain.table.std_error)


def test_targets_whose_squares_vanish_are_refused():
    with pytest.raises(ValueError, match="targets in y"):
        nk.DecisionTreeRegressor().fit([[0], [1]], [0, 1e-170])


@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": {"no": -1}},
        {"class_weight": {"no": np.nan}},
        {"class_weight": {"no": 0, "yes": 0}},
        {"min_weight_fraction_leaf": 0.6},
    ],
)
def test_bad_weight_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        nk.DecisionTreeClassifier(**options).fit(WEATHER, PLAY)
