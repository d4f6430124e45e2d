"""EASE against its definition in NumPy."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from reference import skewed

import nearkin as nk
from nearkin._base import checks
from nearkin.recommenders import ease

X = skewed(400, 70, "0 to 15")  # long histories for BLAS, short ones for SciPy, and empty ones
OWNED = ~np.isnan(X)
EVERY_PAIR = np.indices(X.shape).reshape(2, -1)


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(ease, "BLOCK_CELLS", 2000)


def weights(owned, penalty=200):
    """Steck's B, transposed."""
    identity = np.eye(owned.shape[1])
    P = np.linalg.inv(owned.T.astype(float) @ owned + penalty * identity)
    return (identity - P / np.diag(P)).T


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("long_history", [0, 1 / 16, 1])
def test_weights_are_the_closed_form(dtype, long_history, monkeypatch):
    monkeypatch.setattr(ease, "LONG_HISTORY", long_history)
    table = np.tile(X, (3, 1)).astype(dtype)
    found = nk.EASE(5).fit(table).similarity_
    assert found.dtype == dtype
    assert not found.diagonal().any()
    expected = weights(~np.isnan(table), 5)
    np.testing.assert_allclose(found.toarray(), expected, rtol=np.finfo(dtype).eps, atol=1e-12)


def test_a_row_is_the_ridge_regression_of_its_item_on_the_others():
    others = np.vstack([np.delete(OWNED, 9, axis=1), 200**0.5 * np.eye(69)])
    expected = np.linalg.lstsq(others, np.append(OWNED[:, 9], np.zeros(69)))[0]
    found = nk.EASE().fit(X).similar(9, 100).sort_values("item")
    np.testing.assert_allclose(found.similarity, expected, atol=1e-12)


@pytest.mark.parametrize("k", [1, 7, 68, 69, 10**12])
def test_k_keeps_the_weights_of_largest_magnitude(k):
    expected = weights(OWNED, 5)
    np.put_along_axis(expected, np.argsort(-abs(expected))[:, k:], 0, axis=1)
    np.testing.assert_allclose(nk.EASE(5, k=k).fit(X).similarity_.toarray(), expected, atol=1e-12)


def test_a_tie_goes_to_the_lower_item():
    assert ease.highest(np.array([[1.0, 2, 1, 1]]), 2).tolist() == [[True, True, False, False]]


def test_scores_are_ratings_times_weights_and_are_explained(backend):
    model = nk.EASE(5).fit(X)
    evidence = np.where(OWNED, -1, (np.nan_to_num(X) @ weights(OWNED, 5).T).clip(0))
    found = model.recommend(n=3)
    best = -np.sort(-evidence)[:, :3]
    np.testing.assert_allclose(found.scores, best[best >= 0], atol=1e-10)
    np.testing.assert_allclose(found.scores, evidence[found.users, found.items], atol=1e-10)
    user, item = np.unravel_index(evidence.argmax(), X.shape)
    assert model.explain(user, item).contribution.sum() == pytest.approx(evidence.max())
    new = model.recommend_for(pd.Series(X[user]).dropna(), 1)
    assert (new.items[0], new.scores[0]) == (item, pytest.approx(evidence.max()))


@pytest.mark.parametrize("damping", [0, 0.5])
def test_ratings_are_predicted_from_the_positive_weights(backend, damping):
    baseline = nk.Popular(clip=False).fit(X).predict(*EVERY_PAIR).reshape(X.shape)
    positive = weights(OWNED, 5).clip(0).T
    shift = np.nan_to_num(X - baseline) @ positive / (OWNED @ positive + damping + 1e-300)
    found = nk.EASE(5, damping=damping, clip=False).fit(X).predict(*EVERY_PAIR)
    np.testing.assert_allclose(found, (baseline + shift).ravel(), atol=1e-6)


def test_binary_cells_are_predicted_by_the_regressions(backend):
    ones = sp.csr_array(OWNED.astype(float))
    model = nk.EASE(5).fit(ones)
    expected = (OWNED @ weights(OWNED, 5).T).clip(0, 1)
    np.testing.assert_allclose(model.predict(*EVERY_PAIR), expected.ravel(), atol=1e-12)
    unknown = [999, 3], [3, 999]
    np.testing.assert_array_equal(model.predict(*unknown), nk.Popular().fit(ones).predict(*unknown))


def test_an_update_ends_where_a_fit_would(backend):
    frame = nk.Ratings(X).to_frame()
    early = (frame.user < 300) & (frame.item < 60)
    found = nk.EASE(k=9).fit(frame[early]).update(frame[~early]).similarity_
    np.testing.assert_array_equal(found.toarray(), nk.EASE(k=9).fit(frame).similarity_.toarray())


@pytest.mark.parametrize("k", [None, 1])
@pytest.mark.parametrize("items", [1, 4])
def test_items_that_share_no_user_have_no_weights(backend, items, k):
    model = nk.EASE(k=k).fit(sp.eye_array(items))
    assert model.similarity_.nnz == 0
    assert model.recommend(0).items.tolist() == [*range(1, items)]


def test_threads_change_no_bit():
    one, many = (nk.EASE(n_jobs=n_jobs).fit(X).similarity_.data for n_jobs in (1, 3))
    np.testing.assert_array_equal(one, many)


def test_the_fit_holds_one_square():
    ratings = nk.Ratings(skewed(100, 700))
    nk.EASE().fit(X)  # imports are not counted
    tracemalloc.start()
    try:
        nk.EASE(k=5).fit(ratings)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.4 * 8 * 700**2


@pytest.mark.parametrize(
    ("items", "k", "dtype", "message"),
    [
        (20_000, None, np.float64, r"20,000 items could need 9\.6 GB.*with k .*3\.2 GB"),
        (20_000, None, np.float32, r"6\.4 GB"),
        (1_000_000, 100, np.float64, r"8,001\.2 GB, and this machine has 4\.0 GB: use ItemKNN"),
    ],
)
def test_too_many_items_are_refused_before_any_work(items, k, dtype, message, monkeypatch):
    monkeypatch.setattr(checks, "physical_memory", lambda: 4e9)
    monkeypatch.delattr(ease, "_shared_users")
    with pytest.raises(ValueError, match=message):
        nk.EASE(k=k).fit(sp.eye_array(items, dtype=dtype))


@pytest.mark.parametrize(
    ("name", "value"),
    [("penalty", 0), ("penalty", np.inf), ("penalty", "1"), ("k", 0), ("k", 2.5), ("damping", -1)],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises((TypeError, ValueError), match=f"{name} must be"):
        nk.EASE(**{name: value})
