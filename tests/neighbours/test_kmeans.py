import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn import cluster
from sklearn.datasets import load_iris, make_blobs

import nearkin as nk

pytestmark = pytest.mark.usefixtures("backend")
X = np.random.default_rng(0).normal(size=(4000, 5))


@pytest.mark.parametrize(("max_iter", "tol"), [(1, 0), (7, 0), (300, 1e-3), (300, 0)])
def test_rounds_from_given_centres_match_scikit_learn(max_iter, tol):
    weights = None if tol else np.random.default_rng(1).random(4000)
    ours, theirs = (
        kind(9, init=X[:9], n_init=1, max_iter=max_iter, tol=tol).fit(X, sample_weight=weights)
        for kind in (nk.KMeans, cluster.KMeans)
    )
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))
    assert (ours.inertia_, ours.n_iter_, ours.score(X)) == pytest.approx(
        (theirs.inertia_, theirs.n_iter_, theirs.score(X))
    )


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_restarts_find_the_known_optimum_of_iris(init):
    model = nk.KMeans(3, init=init, n_init=20, random_state=0).fit(load_iris().data)
    assert model.inertia_ == pytest.approx(78.85144)
    assert sorted(np.bincount(model.labels_)) == [38, 50, 62]


@pytest.mark.parametrize("max_iter", [1, 300])
def test_no_cluster_is_empty(max_iter):
    rows = np.repeat([[0.0], [1], [2], [50], [90]], [20, 1, 1, 3, 9], axis=0)
    model = nk.KMeans(5, init=np.full((5, 1), -1e6), max_iter=max_iter).fit(rows)
    assert sorted(np.bincount(model.labels_)) == [1, 1, 3, 9, 20]
    np.testing.assert_array_equal(model.predict(rows), model.labels_)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_too_few_distinct_rows(init):
    rows = np.array([[0.1], [0.1], [0.1], [2], [2]])
    with pytest.warns(UserWarning, match="only 2 distinct rows"):
        model = nk.KMeans(4, init=init, random_state=0).fit(rows)
    assert set(model.labels_) == {0, 1, 2, 3}
    np.testing.assert_array_equal(model.cluster_centers_[model.labels_], rows)
    with pytest.raises(ValueError, match="n_clusters is 3, but X has only"):
        nk.KMeans(3, init=init).fit([[1], [2]])


def test_float32_far_from_the_origin():
    model = nk.KMeans(2, random_state=0).fit(np.float32([[0], [1], [10], [11]]) + 1e6)
    assert (sorted(model.cluster_centers_.ravel() - 1e6), model.inertia_) == ([0.5, 10.5], 1)


def test_threads_change_no_bit_and_the_start_is_untouched():
    rows, start = np.tile(X, (8, 3)), np.zeros((20, 15))
    one, many = (nk.KMeans(20, init=start, max_iter=5, n_jobs=n).fit(rows) for n in (1, 5))
    np.testing.assert_array_equal(one.cluster_centers_, many.cluster_centers_)
    assert not start.any()


def test_elbow():
    rows = make_blobs(400, centers=[[0, 0], [0, 9], [9, 0], [9, 9]], random_state=0)[0]
    elbow = nk.KMeans(random_state=0).elbow(rows)
    assert elbow.best_k == 4
    assert elbow.table.inertia[0] == pytest.approx(rows.var(axis=0).sum() * 400)
    ax = elbow.plot()
    assert ax.lines[0].get_xdata().tolist() == list(range(1, 11))
    plt.close(ax.figure)
