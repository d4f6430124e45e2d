import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist

import nearkin as nk

pytestmark = pytest.mark.usefixtures("backend")
each_method = pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "screened", "plain"])
X = np.random.default_rng(0).normal(size=(300, 4))
FRAME = pd.DataFrame(X, columns=list("abcd"))


@each_method
@pytest.mark.parametrize("batch", [1, 3, 700])
@pytest.mark.parametrize(
    ("dtype", "query", "row", "expected"),
    [
        (np.float64, (1e8 + 1, 1e8), (1e8, 1e8 + 1), 2**0.5),
        (np.float32, (10000, 10000), (10000, 10000), 0),
        (np.float32, (10000, 10000), (10001, 10002), 5**0.5),
        (np.float32, (3e38, 0), (-3e38, 0), 6e38),
        (np.float64, (3e200, 0), (0, 4e200), 5e200),
        (np.float64, (3e-200, 0), (0, 4e-200), 5e-200),
    ],
)
def test_known_distances(algorithm, batch, dtype, query, row, expected):
    queries, rows = np.tile(dtype(query), (batch, 1)), np.tile(dtype(row), (batch, 1))
    found = nk.NearestNeighbors(1, algorithm=algorithm).fit(rows).kneighbors(queries)[0]
    np.testing.assert_allclose(found, expected, rtol=2 * np.finfo(dtype).eps)
    np.testing.assert_allclose(
        nk.pairwise_distances(queries, rows), expected, rtol=2 * np.finfo(dtype).eps
    )


@each_method
def test_neighbours_for_k_are_a_prefix_of_those_for_more(algorithm):
    model = nk.NearestNeighbors(algorithm=algorithm).fit(np.tile(X[:40].round(), (8, 1)))
    most = model.kneighbors(X, 320, return_distance=False)
    for k in (1, 7, 8, 9, 50):
        np.testing.assert_array_equal(model.kneighbors(X, k)[1], most[:, :k])


@each_method
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "cosine"])
def test_metrics_and_weights_match_scipy(metric, algorithm):
    weights = [2, 0, 0.3, 1]
    expected = cdist(X[:50] + 0.1, X, metric, w=weights)
    options = {"metric": metric, "feature_weights": weights}
    np.testing.assert_allclose(
        nk.pairwise_distances(X[:50] + 0.1, X, **options), expected, atol=1e-14
    )
    found, indices = (
        nk.NearestNeighbors(algorithm=algorithm, **options).fit(X).kneighbors(X[:50] + 0.1)
    )
    np.testing.assert_array_equal(indices, expected.argsort()[:, :5])
    np.testing.assert_allclose(found, np.sort(expected)[:, :5], atol=1e-14)


@pytest.mark.parametrize("junk", [np.nan, np.inf, 1e308, "text"])
def test_a_column_of_weight_zero_has_no_effect(junk):
    frame = FRAME.assign(b=junk)
    expected = nk.NearestNeighbors().fit(X[:, [0, 2, 3]]).kneighbors()
    for weights in ({"b": 0}, [1, 0, 1, 1]):
        model = nk.NearestNeighbors(6, feature_weights=weights).fit(frame)
        np.testing.assert_array_equal(model.kneighbors(frame)[1][:, 1:], expected[1])


@each_method
def test_a_row_of_zeros_is_at_cosine_distance_one(algorithm):
    rows = np.array([[0, 0], [1e-320, 0], [0, 0], [-1e300, 0], [3, 4]])
    expected = [
        [0, 1, 1, 1, 1],
        [1, 0, 1, 2, 0.4],
        [1, 1, 0, 1, 1],
        [1, 2, 1, 0, 1.6],
        [1, 0.4, 1, 1.6, 0],
    ]
    np.testing.assert_allclose(nk.pairwise_distances(rows, metric="cosine"), expected)
    found, indices = (
        nk.NearestNeighbors(2, algorithm=algorithm, metric="cosine").fit(rows).kneighbors()
    )
    assert indices.tolist() == [[1, 2], [4, 0], [0, 1], [0, 2], [1, 0]]
    np.testing.assert_allclose(found, np.take_along_axis(np.array(expected), indices, 1))


def test_float64_queries_of_a_float32_model_keep_their_precision():
    model = nk.NearestNeighbors(1).fit(np.float32([[0], [2]]))
    assert model.kneighbors([[1 + 1e-12], [1e200]])[0].tolist() == [[1 - (1 + 1e-12 - 1)], [1e200]]


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        sp.csr_array,
        lambda x: np.repeat(x, 2, 1)[:, ::2],
        lambda _: FRAME,
        lambda _: pl.from_pandas(FRAME),
        lambda _: pa.table(FRAME),
    ],
)
def test_every_form_gives_one_result(form):
    found = nk.NearestNeighbors().fit(form(X)).kneighbors(form(X))[1]
    np.testing.assert_array_equal(found, cdist(X, X).argsort()[:, :5])


def test_a_frame_may_mix_kinds_of_number():
    frame = pd.DataFrame(
        {"a": [True, False], "b": pd.array([0, 2], "Int64"), "c": np.float32([0, 2])}
    )
    assert nk.pairwise_distances(frame).tolist() == [[0, 3], [3, 0]]


@each_method
def test_the_callers_rows_may_change_after_the_fit(algorithm):
    rows = X.copy()
    model = nk.NearestNeighbors(algorithm=algorithm).fit(rows)
    rows[:] = 0
    np.testing.assert_array_equal(model.kneighbors(X)[1], cdist(X, X).argsort()[:, :5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.kneighbors(FRAME.assign(c=np.nan)), "NaN in row 0, column 'c'"),
        (
            lambda model: model.fit(np.where(X[7, 2] == X, -np.inf, X)),
            "infinity in row 7, column 2",
        ),
        (
            lambda model: model.fit(FRAME.assign(c=pd.array([None] * 300, "Int64"))),
            "NaN in row 0, column 'c'",
        ),
        (lambda _: nk.pairwise_distances(FRAME.assign(c="x")), "column 'c' of X is String"),
        (lambda model: model.fit(X).kneighbors(X[:, :3]), "X has 3 features, .* expecting 4"),
        (
            lambda model: model.kneighbors(FRAME.rename(columns={"a": "z"})),
            "unseen at fit time:\n- z",
        ),
        (lambda model: model.kneighbors(FRAME[list("dcba")]), "same order"),
        (lambda model: model.kneighbors(pa.table(FRAME.rename(columns={"a": "z"}))), "- z"),
        (lambda model: model.kneighbors(FRAME, 301), "n_neighbors is 301.*300"),
        (lambda model: model.kneighbors(None, 300), "not its own neighbour"),
        (lambda model: model.kneighbors(FRAME, 0), "n_neighbors must be at least 1"),
        (lambda model: model.kneighbors(X[0]), "Reshape"),
        (lambda model: model.set_params(p=0.5).fit(X), "p must be"),
        (lambda model: model.set_params(metric="far").fit(X), "metric must be"),
        (lambda model: model.set_params(feature_weights=[1, 2]).fit(X), "each of 4 columns"),
        (lambda model: model.set_params(feature_weights=[1, -1, 1, 1]).fit(X), "must each be"),
        (lambda model: model.set_params(feature_weights={"z": 1}).fit(FRAME), "'z', which is no"),
        (lambda _: nk.pairwise_distances(X, X[:, :2]), "X has 4 columns, but Y has 2"),
        (lambda _: nk.pairwise_distances(FRAME, FRAME[list("dcba")]), "but Y has"),
        (lambda _: nk.pairwise_distances(np.zeros((2_000_000, 1))), "32,000.0 GB"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(nk.NearestNeighbors().fit(FRAME))
