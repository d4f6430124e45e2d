import os
import pickle
import signal
import threading

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn import neural_network
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, CLASSES = load_iris(return_X_y=True)
NUMBERS = X[:, :2] * X[:, 2:]


@parametrize_with_checks([nk.MLPClassifier(max_iter=100), nk.MLPRegressor(max_iter=100)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_worked_step_of_han_and_kamber(backend):
    start = [[[0.2, -0.3], [0.4, 0.1], [-0.5, 0.2]], [[-0.3], [-0.2]]], [[-0.4, 0.2], [0.1]]
    model = nk.MLPClassifier(
        (2,), "sigmoid", loss="squared_error", initial_weights=start, scale=False, solver="sgd"
    ).set_params(learning_rate_init=0.9, momentum=0, alpha=0)
    model.partial_fit([[1, 0, 1]], [1], classes=[0, 1])
    weights = np.concatenate([a.ravel() for a in model.coefs_ + model.intercepts_])
    book = [0.192, -0.306, 0.4, 0.1, -0.508, 0.194, -0.261, -0.138, -0.408, 0.194, 0.218]
    np.testing.assert_allclose(weights, book, atol=5e-4)
    assert model.loss_ == pytest.approx((1 - 0.474) ** 2 / 2, abs=5e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "logistic", "alpha": 0.1},
        {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.1, "activation": "tanh"},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 10, "n_iter_no_change": 2},
        {"solver": "sgd", "nesterovs_momentum": False, "tol": 0.01},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("kind", "y"),
    [("MLPClassifier", CLASSES), ("MLPClassifier", CLASSES == 1), ("MLPRegressor", X[:, 0] ** 0.5)],
    ids=["three classes", "two classes", "numbers"],
)
def test_unscaled_training_follows_scikit_learn(backend, kind, y, options):
    common = {"shuffle": False, "batch_size": 32, "max_iter": 25, "random_state": 0, **options}
    theirs = getattr(neural_network, kind)(hidden_layer_sizes=(7, 5), **common).fit(X, y)
    unmoved = clone(theirs).set_params(max_iter=1, learning_rate_init=1e-300).fit(X, y)
    start = unmoved.coefs_, unmoved.intercepts_
    ours = getattr(nk, kind)((7, 5), scale=False, initial_weights=start, **common).fit(X, y)
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, 1e-8)
    np.testing.assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-8)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), 1e-8)


@pytest.mark.parametrize("loss", ["log_loss", "squared_error"])
def test_xor_is_learnt(backend, loss):
    corners, labels = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    model = nk.MLPClassifier(loss=loss, random_state=0).fit(corners, labels)
    assert model.predict(corners).tolist() == labels


def test_sigmoid_outputs_give_probabilities_for_many_classes():
    model = nk.MLPClassifier(loss="squared_error", max_iter=500, random_state=0).fit(X, CLASSES)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, CLASSES) > 0.95


def test_steepness_is_a_factor_on_the_hidden_weights():
    (first, last), (bias, out) = start = [np.full((4, 1), 0.2), [[1.0]]], [np.ones(1), [0.0]]
    still = {"learning_rate_init": 1e-300, "max_iter": 1}
    steep = nk.MLPRegressor(1, "sigmoid", steepness=3, initial_weights=start, **still)
    plain = nk.MLPRegressor(
        1, "sigmoid", initial_weights=([3 * first, last], [3 * bias, out]), **still
    )
    np.testing.assert_allclose(*(model.fit(X, X[:, 0]).predict(X) for model in (steep, plain)))


def test_raw_car_prices(textbook):
    cars = textbook("ToyotaCorolla").sample(frac=1, random_state=0)
    inputs = cars[["Age_08_04", "KM", "Fuel_Type", "HP", "Automatic", "Doors", "Quarterly_Tax"]]
    model = nk.MLPRegressor(random_state=0).fit(inputs[:900], cars.Price[:900])
    assert model.score(inputs[900:], cars.Price[900:]) > 0.86


@pytest.mark.parametrize(("dtype", "factor"), [(np.float64, 1e100), (np.float32, 2.0**-110)])
def test_units_change_nothing(dtype, factor):
    rows = X.astype(dtype)
    plain = nk.MLPRegressor(max_iter=5, random_state=0).fit(rows, NUMBERS).predict(rows)
    rows = (rows * dtype(factor)).astype(dtype)
    scaled = nk.MLPRegressor(max_iter=5, random_state=0).fit(rows, 1e9 + 1e6 * NUMBERS)
    np.testing.assert_allclose((scaled.predict(rows) - 1e9) / 1e6, plain, 1e-4)


def test_dummies_made_by_the_user_serve_as_well_as_text(textbook):
    routes = textbook("Airfares").sample(frac=1, random_state=0)
    inputs = pd.get_dummies(routes.drop(columns="FARE"))
    model = nk.MLPRegressor(random_state=0).fit(inputs[:382], routes.FARE[:382])
    assert model.score(inputs[382:], routes.FARE[382:]) > 0.85  # 0.62 as z-scores


def test_only_columns_of_zeros_and_ones_keep_their_size():
    rows, start = np.c_[[0, 0, 0, 0, 1], [0, 0, 0, 0, 5]], ([np.eye(2)], [np.zeros(2)])
    model = nk.MLPRegressor((), initial_weights=start, learning_rate_init=1e-300, max_iter=1)
    model.fit(rows, [[-1, -1], [1, 1], [-1, -1], [1, 1], [0, 0]])
    np.testing.assert_allclose(model.predict([[1, 5]]) / 0.8**0.5, [[0.8, 2]])


@pytest.mark.parametrize("counts", [[989, 9], [899, 89, 9]])
def test_training_starts_from_the_odds_of_the_classes(counts):
    labels = np.repeat(range(len(counts)), counts)
    model = nk.MLPClassifier((), max_iter=1, learning_rate_init=1e-300, random_state=0)
    rare, balanced = (
        model.fit(np.zeros((len(y), 1)), y).predict_proba([[0]])[0]
        for y in (labels, np.unique(labels))
    )
    odds = rare / balanced
    np.testing.assert_allclose(1000 * odds / odds.sum(), np.add(counts, 1))


def test_a_column_that_never_varied_has_no_effect():
    model = nk.MLPClassifier(max_iter=5).fit(np.c_[X, np.full(150, 14.62)], CLASSES)
    np.testing.assert_array_equal(*(model.predict_proba([[*X[0], v]]) for v in (14.62, 1e6)))


def test_weights_count_as_repeated_rows(backend):
    counts = np.arange(150) % 4
    model = nk.MLPRegressor(batch_size=None, max_iter=9, alpha=1, random_state=0)
    weighted = model.fit(X, NUMBERS, counts).predict(X)
    repeated = model.fit(X.repeat(counts, 0), NUMBERS.repeat(counts, 0)).predict(X)
    np.testing.assert_allclose(weighted, repeated)


def test_weights_count_in_batches_of_one_row():
    model = nk.MLPClassifier((), batch_size=1, max_iter=30, random_state=0)
    model.fit(np.zeros((200, 1)), [0, 1] * 100, sample_weight=[1, 3] * 100)
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.75, abs=0.02)


def test_partial_fit_and_warm_start_go_on_where_training_stopped(backend, tmp_path):
    options = {"shuffle": False, "batch_size": 16, "random_state": 0}
    whole = nk.MLPClassifier(max_iter=4, **options).fit(X, CLASSES)
    stepwise = nk.MLPClassifier(max_iter=2, warm_start=True, **options)
    nk.save(stepwise.partial_fit(X, CLASSES, classes=[2, 0, 1]), tmp_path / "model")
    stepwise = nk.load(tmp_path / "model").fit(X, CLASSES).partial_fit(X, CLASSES)
    np.testing.assert_allclose(stepwise.loss_curve_, whole.loss_curve_)


def test_raw_rows_can_come_one_at_a_time():
    rows, labels = load_wine(return_X_y=True)
    model = nk.MLPClassifier(random_state=0)
    for row in np.random.default_rng(0).integers(len(rows), size=400):
        model.partial_fit(rows[[row]], labels[[row]], classes=[0, 1, 2])
    assert model.score(rows, labels) > 0.95
    with pytest.raises(ValueError, match="y has 7, but the classes are"):
        model.partial_fit(rows[:1], [7])


def test_early_stopping_restores_the_best_weights(backend):
    noisy = np.where(np.random.default_rng(0).random(150) < 0.3, 0, CLASSES)
    model = nk.MLPClassifier(early_stopping=True, learning_rate_init=0.05, tol=0, random_state=0)
    model.fit(X[::2], noisy[::2], validation=(X[1::2], noisy[1::2]))
    losses = model.validation_loss_curve_
    assert len(losses) == model.n_iter_ == np.argmin(losses) + 12
    assert log_loss(noisy[1::2], model.predict_proba(X[1::2])) == pytest.approx(min(losses))
    ax = model.plot()
    assert [line.get_ydata().tolist() for line in ax.lines[:2]] == [model.loss_curve_, losses]
    plt.close(ax.figure)


def test_held_out_rows_do_not_train():
    rng = np.random.default_rng(0)
    rows, noise = rng.normal(size=(100, 60)), rng.normal(size=100)
    model = nk.MLPRegressor(early_stopping=True, n_iter_no_change=np.inf, random_state=0)
    model.fit(rows, noise)
    assert model.loss_ < 0.01 < 0.2 < min(model.validation_loss_curve_)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize(("rate", "epochs"), [(5, 50), (1e4, 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_divergence_names_the_rate_and_spares_the_model(backend, dtype, rate, epochs, activation):
    rows = X.astype(dtype)
    model = nk.MLPRegressor(activation=activation, solver="sgd", max_iter=epochs, warm_start=True)
    before = model.fit(rows, NUMBERS).predict(rows)
    with pytest.raises(ValueError, match=f"diverged.*learning_rate_init={rate}"):
        model.set_params(learning_rate_init=rate).fit(rows, NUMBERS)
    np.testing.assert_array_equal(model.predict(rows), before)
    assert model.n_iter_ <= epochs


def test_a_fit_that_ends_far_worse_than_a_guess_has_diverged(backend):
    rng = np.random.default_rng(0)
    model = nk.MLPClassifier(activation="tanh", learning_rate_init=10, random_state=0)
    with pytest.raises(ValueError, match="diverged"):
        model.fit(rng.normal(size=(2000, 8)), rng.integers(2, size=2000))


@pytest.mark.parametrize("column", [0, -1], ids=["in X", "in y"])
def test_an_outlier_is_no_divergence(backend, column):
    table = np.random.default_rng(0).normal(size=(2000, 4))
    table[1, column] = 1e7
    model = nk.MLPRegressor(scale=False, max_iter=5, random_state=0)
    assert model.fit(table[:, :-1], table[:, -1]).loss_ < model.loss_curve_[0]


def test_bad_validation_rows_and_weights_are_named():
    with pytest.raises(ValueError, match="in validation, X has NaN in row 0"):
        nk.MLPClassifier().fit(X, CLASSES, validation=(X * np.nan, CLASSES))
    with pytest.raises(ValueError, match="sample_weight goes beyond"):
        nk.MLPClassifier().fit(X, CLASSES, sample_weight=1e308)


def test_rows_that_overflow_are_named():
    model = nk.MLPRegressor(max_iter=1).fit(np.float32(X) / 100, NUMBERS)
    with pytest.raises(ValueError, match="row 1 of X overflows"):
        model.predict(np.float32([X[0], [3e38] * 4]))


def test_running_out_of_epochs_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        nk.MLPClassifier(max_iter=2).fit(X, CLASSES)


def test_ctrl_c_stops_training(backend):
    model = nk.MLPClassifier(max_iter=1).fit(X, CLASSES)
    model.set_params(hidden_layer_sizes=(500, 500), batch_size=1, max_iter=10**6, tol=0)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(np.tile(X, (3000, 1)), np.tile(CLASSES, 3000))
    assert model.n_iter_ == 1


@pytest.mark.parametrize("kind", [nk.MLPClassifier, nk.MLPRegressor])
def test_saving_and_pickling(kind, tmp_path):
    table = pd.DataFrame({"size": X[:, 0], "code": X[:, 1].round(), "kind": list("abc") * 50})
    start = [np.ones((7, 2)), [[0.1], [0.2]]], [[0, 1], [0]]
    model = kind((2,), nominal=["code"], initial_weights=start, max_iter=3).fit(table, CLASSES > 0)
    nk.save(model, tmp_path / "model")
    for twin in (nk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(table), model.predict(table))
        assert (twin.loss_curve_, twin.input_names_) == (model.loss_curve_, model.input_names_)


@pytest.mark.parametrize(
    "bad",
    [
        {"hidden_layer_sizes": (3, 0)},
        {"hidden_layer_sizes": (10**6, 10**6)},
        {"activation": "swish"},
        {"solver": "lbfgs"},
        {"loss": "hinge"},
        {"steepness": 0},
        {"batch_size": 0.5},
        {"learning_rate_init": -1},
        {"momentum": 1},
        {"initial_weights": ([np.ones((4, 3))], [np.ones(3)])},
        {"validation_fraction": 0.999, "early_stopping": True},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        nk.MLPClassifier(**bad).fit(X, CLASSES)


def test_text_that_was_constant_in_training_has_no_effect():
    X = pd.DataFrame({"a": np.linspace(-1, 1, 200), "site": "A"})
    model = nk.MLPRegressor(early_stopping=True, tol=0.1, random_state=0).fit(X, X.a)
    np.testing.assert_array_equal(model.predict(X.assign(site="B")), model.predict(X))
