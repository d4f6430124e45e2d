"""Training in several calls: `partial_fit`, warm starts and saved files."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

import nearkin as nk

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, CLASSES = load_iris(return_X_y=True)
NUMBERS = X[:, 0] * X[:, 2]


@pytest.mark.parametrize(
    "change",
    [
        {"hidden_layer_sizes": (3,)},
        {"activation": "tanh"},
        {"steepness": 2},
        {"loss": "squared_error"},
        {"scale": False},
    ],
    ids=str,
)
def test_a_changed_design_is_not_ignored(change):
    model = nk.MLPClassifier().partial_fit(X, CLASSES, classes={0, 1, 2}).set_params(**change)
    with pytest.raises(ValueError, match=f"{next(iter(change))} was .* when training began"):
        model.partial_fit(X, CLASSES)


@pytest.mark.parametrize(("first", "second"), [("adam", "sgd"), ("sgd", "adam")])
def test_another_solver_starts_from_the_weights_alone(first, second):
    model = nk.MLPRegressor(solver=first, max_iter=5, random_state=0).fit(X, NUMBERS)
    fresh = nk.MLPRegressor(solver=second, initial_weights=(model.coefs_, model.intercepts_))
    expected = fresh.partial_fit(X, NUMBERS).predict(X)
    model.set_params(solver=second).partial_fit(X, NUMBERS)
    np.testing.assert_allclose(model.predict(X), expected)


def test_weights_count_from_call_to_call():
    model = nk.MLPClassifier((), solver="sgd", learning_rate_init=0.01, random_state=0)
    for label, weight in [(0, 1), (1, 3)] * 200:
        model.partial_fit([[0]], [label], sample_weight=[weight], classes=[0, 1])
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("hidden", [(), (9, 5)], ids=str)
def test_new_rows_change_the_answers_only_by_training(hidden):
    model = nk.MLPRegressor(hidden, max_iter=7, random_state=0).fit(X, X[:, :2] ** 2)
    before = model.predict(X)
    model.set_params(learning_rate_init=1e-300).partial_fit(X + 2, (X[:, :2] + 2) ** 2)
    np.testing.assert_allclose(model.predict(X), before)


@pytest.mark.parametrize("spread", [0, 1e-6, 0.01])
def test_a_column_that_was_nearly_constant_is_learnt_once_it_varies(spread):
    rows = np.random.default_rng(0).normal(size=(4000, 2))
    rows[:2000, 0] *= spread
    model = nk.MLPRegressor(random_state=0)
    for batch in np.split(rows, 1000):
        model.partial_fit(batch, batch.sum(axis=1))
    assert model.score(rows, rows.sum(axis=1)) > 0.95


def test_a_warm_start_never_ends_worse_on_the_validation_rows():
    noisy = np.where(np.random.default_rng(0).random(150) < 0.3, 0, CLASSES)
    model = nk.MLPClassifier(
        early_stopping=True, warm_start=True, learning_rate_init=0.05, random_state=0
    )
    for _ in range(3):
        model.fit(X[::2], noisy[::2], validation=(X[1::2], noisy[1::2]))
    lowest = min(model.validation_loss_curve_)
    assert log_loss(noisy[1::2], model.predict_proba(X[1::2])) == pytest.approx(lowest)


def test_an_adaptive_rate_that_ran_down_starts_again():
    options = {"solver": "sgd", "learning_rate": "adaptive", "learning_rate_init": 0.3}
    model = nk.MLPRegressor((), warm_start=True, momentum=0, random_state=0, **options)
    assert model.fit(X[:, :1], X[:, 0]).n_iter_ < 200
    mirrored = 2 * X[:, 0].mean() - X[:, 0]
    assert model.fit(X[:, :1], mirrored).score(X[:, :1], mirrored) > 0.99


def test_validation_losses_are_drawn_at_their_epochs():
    model = nk.MLPClassifier(max_iter=2, warm_start=True)
    for validation in ((X, CLASSES), None, (X, CLASSES), None):
        model.fit(X, CLASSES, validation=validation)
    ax = model.plot()
    assert list(ax.lines[1].get_xdata()) == [1, 2, 5, 6]
    plt.close(ax.figure)


def test_divergence_cannot_creep_up_call_by_call():
    # Each step multiplies the error of the bias by 1 - 2.5, so the loss 1/2 by 2.25.
    start = [[[0.0]]], [[1.0]]
    options = {"solver": "sgd", "momentum": 0, "learning_rate_init": 2.5}
    model = nk.MLPRegressor((), scale=False, initial_weights=start, **options)
    for _ in range(6):
        model.partial_fit([[0]], [0])
    with pytest.raises(ValueError, match="diverged, to a loss of 146"):
        model.partial_fit([[0]], [0])


@pytest.mark.parametrize(
    "damage",
    [
        lambda facts, arrays: arrays["parameters"].fill(np.nan),
        lambda facts, arrays: arrays["moments"].fill(np.inf),
        lambda facts, arrays: arrays["widths"].fill(4),
        lambda facts, arrays: facts.update(units=(1, 0, np.nan)),
        lambda facts, arrays: facts["history"].update(steps=-1),
        lambda facts, arrays: facts["history"].update(mean_weight=0),
        lambda facts, arrays: facts["history"].update(losses=[]),
        lambda facts, arrays: facts["history"].update(validation_losses=[1.0]),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    model = nk.MLPRegressor(max_iter=1).fit(X, NUMBERS)
    saved = model._to_saved()
    damage(*saved)
    model._to_saved = lambda: saved
    nk.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match=r"cannot load .* model: its "):
        nk.load(tmp_path / "model")


def test_a_column_that_starts_to_vary_changes_no_prediction():
    rows = np.random.default_rng(0).normal(size=(3000, 3))
    y = rows @ [3, 2, 1]
    first, later = (np.c_[rows, np.full(3000, year)] for year in (2023, 2024))
    model = nk.MLPRegressor(max_iter=5, random_state=0).fit(first, y)
    before = model.predict(later)
    model.set_params(learning_rate_init=1e-12).partial_fit(later[:30], y[:30])
    np.testing.assert_allclose(model.predict(later), before, atol=1e-6)
