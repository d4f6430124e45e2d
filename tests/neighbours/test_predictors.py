import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn import neighbors
from sklearn.datasets import load_diabetes, load_wine
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk

pytestmark = pytest.mark.usefixtures("backend")
each_vote = pytest.mark.parametrize("weights", ["uniform", "distance"])
WINE, DIABETES = load_wine(return_X_y=True, as_frame=True), load_diabetes(return_X_y=True)


def shared_with_scikit_learn(estimator):
    names = ["dense_data", "sparse_data"] if isinstance(estimator, nk.KMeans) else []
    return {
        f"check_sample_weight_equivalence_on_{name}": "random starts draw rows, not weight"
        for name in names
    }


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [nk.NearestNeighbors(), nk.KNeighborsClassifier(), nk.KNeighborsRegressor(), nk.KMeans()],
    expected_failed_checks=shared_with_scikit_learn,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_riding_mowers(textbook):
    mowers = textbook("RidingMowers")
    model = make_pipeline(StandardScaler(), nk.KNeighborsClassifier()).fit(
        mowers[["Income", "Lot_Size"]], mowers.Ownership
    )
    query = pd.DataFrame({"Income": [60], "Lot_Size": [20]})
    distances, rows = model[-1].kneighbors(model[0].transform(query))
    assert rows.tolist() == [[3, 8, 13, 0, 2]]
    assert distances[0, 0] == pytest.approx(0.34532669)
    assert dict(zip(model.classes_, model.predict_proba(query)[0], strict=True)) == {
        "Nonowner": 0.2,
        "Owner": 0.8,
    }


def test_credit_approval_by_leave_one_out(real_data):
    cards = pd.read_csv(real_data / "credit-approval.txt", sep="\t")
    y, X = cards.pop("R1"), StandardScaler().fit_transform(cards)
    choice = nk.choose_k(nk.KNeighborsClassifier(), X, y, ks=[1, 3, 5, 7, 9], cv="loo")
    np.testing.assert_allclose(choice.table.accuracy * 654, [533, 538, 553, 553, 544])
    assert choice.best_k == 5


@each_vote
def test_predictions_match_scikit_learn(weights):
    (X, y), (Z, target) = WINE, DIABETES
    ours, theirs = (
        kind(7, weights=weights).fit(X[::2], y[::2])
        for kind in (nk.KNeighborsClassifier, neighbors.KNeighborsClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    for targets in (target, np.c_[target, -target]):
        ours, theirs = (
            kind(7, weights=weights).fit(Z[::2], targets[::2])
            for kind in (nk.KNeighborsRegressor, neighbors.KNeighborsRegressor)
        )
        np.testing.assert_allclose(ours.predict(Z), theirs.predict(Z))


LABELS = [
    ["near", "far"],
    ["a", "b"],
    np.array(["z", "y"], object),
    [9, -3],
    np.array([1, 2], object),
    [True, False],
    [2.0, 1.0],
    pd.Categorical(["u", "v"], ["v", "u"]),
    np.array(["2021-01-01", "2020-01-01"], "datetime64[s]"),
]


@pytest.mark.parametrize("labels", LABELS, ids=str)
def test_a_tied_vote_goes_to_the_nearest_whatever_the_labels(labels, tmp_path):
    y = labels[[0, 1, 1, 0]] if hasattr(labels, "dtype") else [labels[i] for i in (0, 1, 1, 0)]
    nk.save(nk.KNeighborsClassifier(4).fit([[1], [2], [3], [4]], y), tmp_path / "m")
    model = nk.load(tmp_path / "m")
    shares = model.predict_proba([[0], [2.1]])
    assert (
        list(model.predict([[0], [2.1]])) == list(model.classes_[shares.argmax(1)]) == list(labels)
    )
    assert np.sort(shares).tolist() == [[0.5, 0.5 + 2**-53]] * 2


def test_neighbours_at_distance_zero_outvote_all_others():
    model = nk.KNeighborsRegressor(3, weights="distance").fit(
        [[0], [0], [1e-300], [1]], [2, 4, 9, 9]
    )
    assert model.predict([[0]]).tolist() == [3]


def test_a_class_for_every_row():
    X = np.arange(3000.0)[:, None]
    assert nk.KNeighborsClassifier(3).fit(X, range(3000)).predict(X + 0.1).tolist() == list(
        range(3000)
    )


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None, "b"], "no label in row 1"),
        ([0.5, 1, 2], "continuous"),
        ([1, 2], "3 rows"),
        (np.array(["a", 1, 2], object), "mixes"),
    ],
)
def test_a_failed_fit_is_named_and_leaves_the_model(y, message):
    model = nk.KNeighborsClassifier(1).fit([[0, 0]], ["only"])
    with pytest.raises(ValueError, match=message):
        model.fit([[1], [2], [3]], y)
    assert model.predict([[5, 5]]).tolist() == ["only"]


@pytest.mark.parametrize(
    "model",
    [
        nk.KNeighborsClassifier(3, metric="cosine", feature_weights={"hue": 0, "ash": 2}),
        nk.KNeighborsRegressor(weights="distance", algorithm="kd_tree", p=np.inf),
        nk.KNeighborsRegressor(feature_weights=np.arange(13.0)),
        nk.KMeans(3, random_state=np.random.RandomState(0)),
        nk.KMeans(2, init=WINE[0][:2]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_saved_and_pickled_models_answer_alike(model, tmp_path):
    X, y = WINE
    nk.save(model.fit(X, y), tmp_path / "m")
    for copy in (nk.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X + 1), model.predict(X + 1))
        assert copy.feature_names_in_.tolist() == list(X)
        assert copy.fit(X, y).n_features_in_ == 13


@each_vote
@pytest.mark.parametrize(("cv", "rows"), [(None, 178), (3, 178), (LeaveOneOut(), 25)], ids=str)
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(
    ("kind", "data", "scoring"),
    [
        (nk.KNeighborsClassifier, WINE, "accuracy"),
        (nk.KNeighborsRegressor, DIABETES, "neg_mean_squared_error"),
    ],
    ids=["classes", "numbers"],
)
def test_choose_k_equals_a_grid_search(kind, data, scoring, scaled, cv, rows, weights):
    X, y = (part[:: 178 // rows][:rows] for part in data)
    model = (
        make_pipeline(StandardScaler(), kind(weights=weights)) if scaled else kind(weights=weights)
    )
    name = f"{kind.__name__.lower()}__n_neighbors" if scaled else "n_neighbors"
    search = GridSearchCV(model, {name: [1, 2, 6]}, scoring=scoring, cv=cv).fit(X, y)
    choice = nk.choose_k(model, X, y, ks=[6, 1, 2], cv=cv)
    scores = search.cv_results_["mean_test_score"]
    np.testing.assert_allclose(choice.table.error, (scoring == "accuracy") - scores, atol=1e-12)
    spread = search.cv_results_["std_test_score"] / (search.n_splits_ - 1) ** 0.5
    np.testing.assert_allclose(choice.table.std_error, spread, atol=1e-12)
    assert choice.best_k == search.best_params_[name]


def test_choose_k_on_a_validation_set_and_its_plot():
    X, y = [[0], [1], [2], [3]], list("abbb")
    choice = nk.choose_k(
        nk.KNeighborsClassifier(), X, y, validation=([[0.1], [0.2], [3], [3]], list("bbbc"))
    )
    assert (choice.table.k.tolist(), choice.table.error.tolist(), choice.best_k) == (
        [1, 2, 3, 4],
        [0.75, 0.75, 0.25, 0.25],
        3,
    )
    ax = choice.plot()
    assert ax.lines[0].get_ydata().tolist() == [0.75, 0.75, 0.25, 0.25]
    assert "error rate" in ax.get_ylabel()
    plt.close(ax.figure)
    with pytest.raises(ValueError, match="up to 4, but a fold has only 3"):
        nk.choose_k(nk.KNeighborsClassifier(), X, y, ks=[4], cv="loo")


def test_choose_k_keeps_a_group_in_one_fold():
    rng, groups = np.random.default_rng(0), np.arange(400) % 80
    X, y = rng.random((80, 3))[groups], rng.integers(2, size=80)[groups]
    assert nk.choose_k(nk.KNeighborsClassifier(), X, y, [1]).table.error[0] == 0
    assert nk.choose_k(nk.KNeighborsClassifier(), X, y, [1], groups=groups).table.error[0] > 0.3
