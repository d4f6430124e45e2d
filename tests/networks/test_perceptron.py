import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from sklearn import linear_model
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk
from nearkin.networks.perceptron_unit import search

CORNERS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
IRIS, SPECIES = load_iris(return_X_y=True)


def parted(rows, columns, flipped=0.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    return X, (X @ random.normal(size=columns) > 0.3) ^ (random.random(rows) < flipped)


@parametrize_with_checks(
    [nk.Perceptron(max_iter=100)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "a longer step is not a repeated row"
        for kind in ("dense", "sparse")
    },
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_step_by_hand():
    # The first row sums to -0.3 and is wrong; the second then sums to -1.5 and is right.
    model = nk.Perceptron(eta0=0.5, shuffle=False)
    model.fit([[1, 2], [-2, -1]], [1, 0], coef_init=[0.2, -0.3], intercept_init=0.1)
    np.testing.assert_allclose(model.coef_, [[0.7, 0.7]])
    np.testing.assert_allclose(model.intercept_, [0.6])
    assert (model.mistakes_.tolist(), model.n_iter_, model.converged_) == ([1, 0], 2, True)


def test_it_learns_and_but_reports_that_it_cannot_learn_xor():
    model = nk.Perceptron().fit(CORNERS, [0, 0, 0, 1])
    assert model.converged_
    assert model.predict(CORNERS).tolist() == [0, 0, 0, 1]
    model.fit(CORNERS, [0, 1, 1, 0])
    assert not model.converged_
    assert model.mistakes_.all()
    assert model.n_iter_ < 30


@pytest.mark.parametrize("y", [SPECIES, SPECIES == 1])
@pytest.mark.parametrize(
    "options",
    [{}, {"fit_intercept": False, "eta0": 0.3}, {"class_weight": "balanced"}],
)
def test_the_plain_rule_matches_scikit_learn(y, options):
    random = np.random.default_rng(0)
    X, weights = IRIS + random.normal(size=IRIS.shape), random.random(150)
    options = {"max_iter": 7, "tol": None, "shuffle": False, **options}
    ours = nk.Perceptron(pocket=False, **options).fit(X, y, sample_weight=weights)
    theirs = linear_model.Perceptron(**options).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("X", "y"),
    [parted(1000, 10), ([[20], [25], [30], [35], [40], [45]], [0, 0, 0, 1, 1, 1])],
)
def test_separable_classes_converge_though_they_stall(X, y):
    model = nk.Perceptron().fit(X, y)
    assert (model.converged_, model.mistakes_[-1], model.score(X, y)) == (True, 0, 1)


@pytest.mark.parametrize("seed", range(4))
def test_noisy_classes_stop_soon_on_good_weights(seed):
    X, y = parted(3000, 8, flipped=0.1, seed=seed)
    model = nk.Perceptron().fit(X, y)
    assert not model.converged_
    assert model.n_iter_ < 100
    assert model.score(X, y) > 0.87


@pytest.mark.parametrize("biased", [True, False])
def test_the_proof_of_overlap_agrees_with_a_linear_programme(biased):
    answers = []
    for seed in range(30):
        X, y = parted(120 if biased else 20, 4, flipped=0.01, seed=seed)
        signs = np.where(y, 1.0, -1)
        signed = np.c_[X, np.full(len(X), biased)] * signs[:, None]
        answers.append(not linprog([0] * 5, -signed, -np.ones(len(X)), bounds=(None, None)).success)
        raw = (X + 1000 * biased) * [1e-6, 1, 1e3, 1e8]
        overlap, plane = search(raw, signs, np.arange(len(X)), np.ones(5), biased)
        assert overlap == answers[-1]
        assert overlap or ((raw @ plane[:-1] + plane[-1]) * signs > 0).all()
    assert 3 < sum(answers) < 27


def test_separable_units_do_not_prolong_a_fit_that_cannot_converge():
    X, y = load_digits(return_X_y=True)
    model = nk.Perceptron().fit(X, y)
    assert model.n_iter_ < 100
    assert model.score(X, y) > 0.96


@pytest.mark.parametrize("data", ["years", "wine"])
def test_a_thin_margin_is_found_by_default(data):
    years = np.arange(1990, 2021)
    X, y = (years[:, None], years > 2005) if data == "years" else load_wine(return_X_y=True)
    model = nk.Perceptron().fit(X, y)
    assert model.converged_
    assert model.predict(X).tolist() == y.tolist()


def test_running_out_of_epochs_warns():
    with pytest.warns(ConvergenceWarning, match="after 20 epochs"):
        model = nk.Perceptron(max_iter=20).fit([[100], [101]], [0, 1])
    assert (model.converged_, model.n_iter_) == (False, 20)


def test_rows_without_weight_are_no_mistakes():
    model = nk.Perceptron().fit(CORNERS, [0, 1, 1, 0], sample_weight=[1, 1, 1, 0])
    assert model.converged_
    assert model.predict(CORNERS).tolist() == [0, 1, 1, 1]


def test_partial_fit_matches_scikit_learn():
    y = np.array(["a", "b", "c"])[SPECIES]
    ours, theirs = nk.Perceptron(shuffle=False), linear_model.Perceptron(shuffle=False)
    for begin in range(0, 150, 30):  # the first batches hold one class
        for model in (ours, theirs):
            model.partial_fit(IRIS[begin : begin + 30], y[begin : begin + 30], ["c", "a", "b"])
    with pytest.raises(ValueError, match="y has 'd'"):
        ours.partial_fit(IRIS[:1], ["d"])
    np.testing.assert_allclose(ours.decision_function(IRIS), theirs.decision_function(IRIS))
    with pytest.raises(ValueError, match="classes must be passed"):
        nk.Perceptron().partial_fit(IRIS, y)


def test_threads_change_no_bit_and_the_start_is_untouched():
    X = np.random.default_rng(0).normal(size=(6000, 40)).astype(np.float32)
    y, start = X[:, :4].argmax(axis=1), np.ones((4, 40))
    one, many = (nk.Perceptron(max_iter=3, tol=None, n_jobs=n).fit(X, y, start) for n in (1, 3))
    np.testing.assert_array_equal(one.coef_, many.coef_)
    assert (start == 1).all()


def test_nominal_columns_saving_and_pickling(tmp_path):
    X = pd.DataFrame({"colour": ["red", "blue", "red", "green"], "zone": [1, 2, 3, 2]})
    y = ["yes", "no", "yes", "maybe"]
    model = nk.Perceptron(nominal=["zone"], class_weight={"no": 2}).fit(X, y)
    nk.save(model, tmp_path / "model")
    for twin in (nk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert twin.predict(X).tolist() == y
        assert twin.input_names_[2:4] == ["colour=red", "zone=1"]
        assert twin.partial_fit(X, y).converged_
    model.coef_ = model.coef_[:, 1:]
    nk.save(model, tmp_path / "damaged")
    with pytest.raises(ValueError, match="weights do not fit"):
        nk.load(tmp_path / "damaged")


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"eta0": 0}, {}, "eta0 must be above 0"),
        ({"max_iter": 0}, {}, "max_iter must be at least 1"),
        ({"class_weight": {0: 0, 1: 0}}, {}, "leaves no row"),
        ({}, {"y": [1, 1, 1, 1]}, "only one class"),
        ({}, {"X": CORNERS * 1e200}, "overflow"),
        ({}, {"coef_init": [1, 2, 3]}, r"coef_init must have the shape \(1, 2\)"),
        ({}, {"intercept_init": np.nan}, "intercept_init must be finite"),
    ],
)
def test_bad_input_leaves_it_unfitted(options, arguments, message):
    model = nk.Perceptron(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": CORNERS, "y": [0, 0, 0, 1], **arguments})
    assert not hasattr(model, "classes_")


def test_predicting_needs_no_numba(tmp_path):
    nk.save(nk.Perceptron().fit(CORNERS, [0, 0, 0, 1]), tmp_path / "m")
    code = "import sys, nearkin; print(nearkin.load('m').predict([[1, 1]]), 'numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"[1] False\n"
