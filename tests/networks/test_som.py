import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk
from nearkin.networks.som import _principal_plane

X = np.random.default_rng(0).normal(size=(300, 4)) * [3, 2, 1, 0.5]
WEIGHTS = np.random.default_rng(1).integers(0, 4, 300)
CELLS = np.argwhere(np.ones((3, 5)))


@parametrize_with_checks([nk.SelfOrganizingMap((2, 3), max_iter=5)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("radii", [[1.5], [2, 1, 0.5]])
def test_epochs_match_numpy(backend, radii):
    start = X[:15].reshape(3, 5, 4).copy()
    model = nk.SelfOrganizingMap(
        (3, 5), init=start, max_iter=len(radii), radius=radii[0], final_radius=radii[-1]
    ).fit(X, sample_weight=WEIGHTS)
    units = X[:15]
    for radius in radii:
        steps = cdist(CELLS, CELLS[cdist(X, units).argmin(axis=1)])
        pull = np.exp(-(steps**2) / (2 * radius**2)) * WEIGHTS
        units = pull @ X / pull.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.weights_.reshape(15, 4), units)
    np.testing.assert_array_equal(start.reshape(15, 4), X[:15])


def test_answers_match_their_definitions(backend):
    model = nk.SelfOrganizingMap((3, 5), final_radius=0.3).fit(X, sample_weight=WEIGHTS)
    units = model.weights_.reshape(15, 4)
    distances = cdist(X, units)
    first, second = distances.argsort(axis=1).T[:2]
    np.testing.assert_allclose(model.transform(X), distances)
    np.testing.assert_array_equal([model.labels_, model.predict(X)], [first, first])
    np.testing.assert_array_equal([model.positions(), model.positions(X)], [CELLS[first]] * 2)
    np.testing.assert_array_equal(model.hits_.ravel(), np.bincount(first, WEIGHTS, 15))
    nearest, apart = distances.min(axis=1), cdist(CELLS, CELLS)[first, second] > 1.5
    assert apart.any()
    assert model.quantization_error_ == pytest.approx(np.average(nearest, weights=WEIGHTS))
    assert model.topographic_error_ == pytest.approx(np.average(apart, weights=WEIGHTS))
    assert model.quantization_error(X[:50]) == pytest.approx(nearest[:50].mean())
    assert model.topographic_error(X) == pytest.approx(apart.mean())
    sides = cdist(CELLS, CELLS) == 1
    np.testing.assert_allclose(model.u_matrix_.ravel(), cdist(units, units).mean(1, where=sides))


@pytest.mark.parametrize("init", ["pca", "random"])
def test_similar_rows_land_on_nearby_units(backend, init):
    random = np.random.default_rng(0)
    sheet = random.random((600, 2)) * [3, 2]
    rows = np.c_[np.sin(sheet[:, 0]), np.cos(sheet[:, 0]), sheet[:, 1]]  # half a cylinder
    fits = (nk.SelfOrganizingMap((6, 9), init=init, random_state=s).fit(rows) for s in range(3))
    model = min(fits, key=lambda fit: fit.topographic_error_)  # a random start may leave a twist
    on_sheet, on_grid = pdist(sheet), pdist(model.positions())
    assert np.corrcoef(on_sheet, on_grid)[0, 1] > 0.95
    assert on_grid[on_sheet < 0.1].max() < 1.5
    assert model.topographic_error_ < 0.02


def test_a_chain_sorts_one_column():
    model = nk.SelfOrganizingMap((1, 8)).fit(X[:, :1])
    assert (np.diff(model.labels_[X[:, 0].argsort()]) >= 0).all()
    assert model.hits_.all()


@pytest.mark.parametrize("rows", [X, X[:20].T])
def test_the_start_spans_the_principal_plane(rows):
    grid = _principal_plane(rows, np.full(len(rows), 1 / len(rows)), (3, 5))
    pca = PCA(2).fit(rows)
    corner = pca.transform(grid[-1, -1:])[0]
    np.testing.assert_allclose(corner, pca.transform(rows).std(axis=0))
    np.testing.assert_allclose(np.diff(pca.transform(grid[1])[:, 0]), corner[0] / 2)


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e5), (1e25, 0), (1e-25, 0)])
def test_float32_far_from_one(backend, scale, shift):
    plain = nk.SelfOrganizingMap((3, 5)).fit(X)
    moved = nk.SelfOrganizingMap((3, 5)).fit(np.float32(X * scale + shift))
    assert moved.quantization_error_ / scale == pytest.approx(plain.quantization_error_, rel=0.02)


@pytest.mark.parametrize("init", ["pca", "random"])
def test_one_row_and_units_beyond_its_reach(init):
    model = nk.SelfOrganizingMap((1, 60), init=init, radius=0.1, final_radius=0.1).fit([[2, 5]])
    np.testing.assert_allclose(model.weights_, np.tile([2, 5], (1, 60, 1)))


def test_threads_change_no_bit(backend):
    rows = np.tile(X, (60, 3))
    one, many = (nk.SelfOrganizingMap(max_iter=3, n_jobs=n).fit(rows) for n in (1, 3))
    np.testing.assert_array_equal(one.weights_, many.weights_)


def test_nominal_columns_saving_and_pickling(tmp_path):
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b"), "z": WEIGHTS})
    model = nk.SelfOrganizingMap((3, 5), nominal=["z"]).fit(frame)
    assert model.input_names_[:4] == ["size", "kind=a", "kind=b", "z=0"]
    nk.save(model, tmp_path / "map")
    for twin in (nk.load(tmp_path / "map"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.positions(frame), model.positions())
        assert twin.get_params() == model.get_params()
    for name, damaged in [("labels_", model.labels_ + 1), ("weights_", model.weights_[..., 1:])]:
        setattr(model, name, damaged)
        nk.save(model, tmp_path / "map")
        with pytest.raises(ValueError, match=f"its {name[:-1]}"):
            nk.load(tmp_path / "map")


@pytest.mark.parametrize(
    ("options", "scale", "message"),
    [
        ({"shape": 5}, 1, "shape must be the grid's rows and columns"),
        ({"shape": (1, 1)}, 1, "two units or more"),
        ({"shape": (10**6, 10**6)}, 1, "choose a smaller shape"),
        ({"radius": 0.1}, 1, "at least final_radius"),
        ({"final_radius": 0}, 1, "final_radius must be above 0"),
        ({"init": "linear"}, 1, "init must be one of"),
        ({"init": X}, 1, r"init must have the shape \(10, 10, 4\)"),
        ({}, 1e200, "cannot be squared"),
    ],
)
def test_bad_input_leaves_it_unfitted(options, scale, message):
    model = nk.SelfOrganizingMap(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(X * scale)
    assert not hasattr(model, "n_features_in_")


def test_plots():
    iris, species = load_iris(return_X_y=True, as_frame=True)
    iris = iris.rename(columns={"sepal width (cm)": "$w^$"})
    model = nk.SelfOrganizingMap((3, 5)).fit(iris)

    ax = model.plot()
    np.testing.assert_array_equal(ax.images[0].get_array(), model.u_matrix_)
    areas, hits = ax.collections[0].get_sizes(), model.hits_[model.hits_ > 0]
    np.testing.assert_allclose(areas / areas.sum(), hits / 150)

    ax = model.plot(iris, np.array(["$a^$", "_b", "c"])[species], plane="$w^$")
    ax.figure.canvas.draw()  # as mathtext, these names would fail
    np.testing.assert_array_equal(ax.images[0].get_array(), model.weights_[:, :, 1])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$a^$", "_b", "c"]
    drawn = {(down, across) for across, down in ax.collections[0].get_offsets().tolist()}
    assert drawn == set(map(tuple, model.positions()[:50].tolist()))

    for text in (texts := model.plot(labels=model.labels_).texts):
        across, down = text.get_position()
        assert text.get_text() == str(5 * down + across)
    assert len(texts) == len(hits)
    with pytest.raises(ValueError, match="there are 150 rows"):
        model.plot(labels=[1, 2])
    with pytest.raises(ValueError, match="plane must be one of"):
        model.plot(plane="height")
    plt.close("all")


@pytest.mark.parametrize("seed", range(8))
def test_the_two_dummies_of_a_column_do_not_mirror_the_map(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=300), "c": rng.choice(["lo", "hi"], 300)})
    forward, backward = (nk.SelfOrganizingMap((4, 5)).fit(rows) for rows in (X, X[::-1]))
    np.testing.assert_array_equal(forward.predict(X), backward.predict(X))
