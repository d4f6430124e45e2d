"""Dense neighbours, distances and k-means beside faiss, oneDAL, scikit-learn and others."""

import functools

import faiss
import numpy as np
import pandas as pd
import pykdtree.kdtree
import pytest
import sklearn.cluster
import sklearn.metrics
import sklearn.neighbors
import workloads
from memory import PeakMemory
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

import nearkin as nk

THREADS = nk.info().threads


def split_table(rows, columns, queries, change=lambda x: x):
    x = change(workloads.table(rows + queries, columns)[0])
    return x[:rows], x[rows:]


def far_clusters(x):
    return x + np.float32(300) * (np.arange(len(x)) % 5)[:, None].astype(np.float32)


SEARCHES = {
    "Fashion-MNIST, 5k queries": lambda: (
        workloads.fashion()[0],
        workloads.fashion("t10k")[0][:5000],
    ),
    "200k x 32, 10k queries": lambda: split_table(200_000, 32, 10_000),
    "100k x 128, 5k queries": lambda: split_table(100_000, 128, 5_000),
    "200k x 10, 20k queries": lambda: split_table(200_000, 10, 20_000),
    "1M x 4, 100k queries": lambda: split_table(1_000_000, 4, 100_000),
    "70k x 21, far clusters, 7k queries": lambda: split_table(70_000, 21, 7_000, far_clusters),
    "50k x 7, float64, 10k queries": lambda: split_table(50_000, 7, 10_000, np.float64),
    "2k x 15, 500 queries": lambda: split_table(2_000, 15, 500),
}


@functools.lru_cache(maxsize=1)
def search_data(name):
    if "Fashion" in name and not workloads.FASHION.exists():
        pytest.skip("needs Debian's package dataset-fashion-mnist")
    return SEARCHES[name]()


def by_estimator(module, **options):
    def search(X, Q):
        return (
            module()
            .NearestNeighbors(n_neighbors=10, n_jobs=THREADS, **options)
            .fit(X)
            .kneighbors(Q)[1]
        )

    return search


def intelex(module):
    return pytest.importorskip(f"sklearnex.{module}")


SEARCHERS = {
    "nearkin": by_estimator(lambda: nk),
    "faiss": lambda X, Q: faiss.knn(Q, X, 10)[1],
    "scikit-learn": by_estimator(lambda: sklearn.neighbors, algorithm="brute"),
    "intelex": by_estimator(lambda: intelex("neighbors"), algorithm="brute"),
    "intelex tree": by_estimator(lambda: intelex("neighbors"), algorithm="kd_tree"),
    "pykdtree": lambda X, Q: pykdtree.kdtree.KDTree(X).query(Q, 10)[1],
    "SciPy tree": lambda X, Q: cKDTree(X, balanced_tree=False).query(Q, 10, workers=THREADS)[1],
}


@pytest.mark.parametrize("contender", SEARCHERS)
@pytest.mark.parametrize("name", SEARCHES)
def test_search(race, name, contender):
    X, Q = search_data(name)
    if contender != "nearkin" and (X.shape[1] > 10 if "tree" in contender else X.shape[1] < 5):
        pytest.skip("this method is far behind on this shape")
    found, _ = race(f"10 neighbours, {name}", contender, lambda: SEARCHERS[contender](X, Q))
    exact = cdist(Q[:20], X)
    # The peers' products of norms lose digits, and with them some neighbours.
    tolerance = 1e-12 if contender == "nearkin" else 0.5 if "far" in name else 1e-3
    np.testing.assert_allclose(
        np.take_along_axis(exact, found[:20].astype(int), 1), np.sort(exact)[:, :10], rtol=tolerance
    )


@pytest.mark.parametrize("contender", ["nearkin", "scikit-learn", "intelex"])
@pytest.mark.parametrize(
    ("rows", "columns", "k", "start"), [(500_000, 30, 50, "given"), (100_000, 9, 12, "k-means++")]
)
def test_kmeans(race, rows, columns, k, start, contender):
    X = workloads.table(rows, columns)[0]
    options = {
        "init": X[:k] if start == "given" else start,
        "n_init": 1,
        "max_iter": 30,
        "tol": 0,
        "random_state": 0,
    }
    module = {"nearkin": nk, "scikit-learn": sklearn.cluster}.get(contender) or intelex("cluster")
    job = f"k-means, {rows // 1000}k x {columns}, {k} {start} centres, 30 rounds"
    model, _ = race(job, contender, lambda: module.KMeans(k, **options).fit(X))
    expected = sklearn.cluster.KMeans(k, **options).fit(X).inertia_
    assert model.inertia_ == pytest.approx(expected, rel=1e-3 if start == "given" else 2e-2)


@pytest.mark.parametrize("contender", ["nearkin", "SciPy", "scikit-learn"])
@pytest.mark.parametrize(
    ("rows", "columns", "dtype", "metric"),
    [
        (5000, 32, "float32", "euclidean"),
        (5000, 4, "float64", "euclidean"),
        (2000, 784, "float64", "euclidean"),
        (3000, 128, "float32", "cosine"),
        (3000, 50, "float64", "cityblock"),
        (100, 10, "float64", "euclidean"),
    ],
)
def test_pairwise_distances(race, rows, columns, dtype, metric, contender):
    X, Y = split_table(rows, columns, rows, getattr(np, dtype))
    measure = {
        "nearkin": nk.pairwise_distances,
        "SciPy": cdist,
        "scikit-learn": sklearn.metrics.pairwise_distances,
    }[contender]
    job = f"{metric} distances, {rows:,} x {columns}, {dtype}"
    found, _ = race(
        job, contender, lambda: measure(X, Y, metric=metric), rounds=4 if rows > 100 else 200
    )
    np.testing.assert_allclose(found[:20], cdist(X[:20], Y, metric), rtol=1e-4)


@pytest.mark.parametrize("contender", ["nearkin", "scikit-learn"])
@pytest.mark.parametrize("task", ["one row", "frame"])
def test_classifier(race, task, contender):
    X, y = workloads.table(11_000, 20)
    kind = (nk if contender == "nearkin" else sklearn.neighbors).KNeighborsClassifier
    model, frame = kind().fit(X[:10_000], y[:10_000]), pd.DataFrame(X).add_prefix("x")
    if task == "one row":
        found, _ = race(
            "KNN predicts one row, 10k x 20",
            contender,
            lambda: [model.predict(row[None])[0] for row in X[10_000:]],
            calls=1000,
        )
    else:
        found, _ = race(
            "KNN fits a frame and predicts 1k rows, 10k x 20",
            contender,
            lambda: kind().fit(frame[:10_000], y[:10_000]).predict(frame[10_000:]),
        )
    np.testing.assert_array_equal(
        found, y[cdist(X[10_000:], X[:10_000]).argsort()[:, :5]].sum(1) > 2
    )


@pytest.mark.parametrize("contender", ["nearkin", "k = 20 alone"])
def test_choose_k(race, contender):
    X, y = workloads.table(50_000, 20)
    ks = range(1, 21) if contender == "nearkin" else [20]
    choice, _ = race(
        "choose_k, 20 values, 5 folds, 50k x 20",
        contender,
        lambda: nk.choose_k(nk.KNeighborsClassifier(), X, y, ks),
    )
    assert choice.table.accuracy.max() > 0.6


@pytest.mark.parametrize("columns", [4, 12])
def test_a_million_against_a_million_need_one_copy_and_the_answer(columns):
    X, Q = split_table(1_000_000, columns, 1_000_000)
    model = nk.NearestNeighbors(10)
    memory = PeakMemory()
    answer = model.fit(X).kneighbors(Q)
    print(f"1M x 1M x {columns}: {memory.rise():.0f} MB")
    assert not memory.rise() > (1.5 * X.nbytes + sum(part.nbytes for part in answer)) / 1e6 + 16
