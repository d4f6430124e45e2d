"""The models' numbers, against their definitions and on real data."""

import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse as sp
from reference import dense, skewed

import nearkin as nk

pytestmark = pytest.mark.usefixtures("backend")
each_knn = pytest.mark.parametrize("kind", [nk.ItemKNN, nk.UserKNN])
_ = np.nan
X = skewed(60, 45, "positive")
EVERY_PAIR = np.indices(X.shape).reshape(2, -1)
TEXTBOOK = {"k": None, "shrinkage": 0, "baseline": "mean", "damping": 0}


def ridge_baseline(X, damping):
    users, items = np.nonzero(~np.isnan(X))
    design = np.hstack([np.eye(len(X))[users], np.eye(X.shape[1])[items]])
    gram = design.T @ design + damping * np.eye(design.shape[1])
    biases = np.linalg.solve(gram, design.T @ (X[users, items] - np.nanmean(X)))
    return np.nanmean(X) + biases[: len(X), None] + biases[len(X) :]


def neighbour_sum(model, similarity, table):
    return similarity @ table if isinstance(model, nk.UserKNN) else table @ similarity.T


def test_textbook_prediction_from_the_two_most_similar_raters():
    table = np.array(
        [[5, 3, 4, _], [4, 2, 3, 5], [5, 1, 3, 3], [1, 5, 2, 1], [5, 3, 4, _], [3, 3, 5, 1]]
    )
    model = nk.UserKNN(metric="pearson", max_neighbours=2, **TEXTBOOK).fit(table)
    # User 4 is the most similar but has no rating. Users 2 and 1 follow, at 1 and 2 / sqrt(5.5),
    # and lie 0 and 1.5 above their means.
    weight = 2 / 5.5**0.5
    assert model.predict(0, 3) == pytest.approx([4 + 1.5 * weight / (1 + weight)])


def test_textbook_item_prediction():
    table = np.array([[4, 2, _], [3, _, 3], [_, 4, 4], [5, _, _]])
    model = nk.ItemKNN(**TEXTBOOK).fit(table)
    first, second = 9 / (50**0.5 * 5), 16 / (20**0.5 * 5)  # cosines with the third item
    assert model.predict(0, 2) == pytest.approx(
        [3.5 + (first * 0 + second * -1) / (first + second)]
    )


@each_knn
@pytest.mark.parametrize("metric", ["cosine", "pearson"])
def test_default_predictions(kind, metric):
    model = kind(8, metric).fit(X)
    baseline = ridge_baseline(X, 3)
    similarity = np.maximum(model.similarity_.toarray(), 0)
    shift = neighbour_sum(model, similarity, np.nan_to_num(X - baseline)) / (
        neighbour_sum(model, similarity, ~np.isnan(X)) + 0.5
    )
    expected = np.clip(baseline + shift, np.nanmin(X), np.nanmax(X))
    np.testing.assert_allclose(model.predict(*EVERY_PAIR), expected.ravel(), atol=1e-7)


@pytest.mark.parametrize("kind", [nk.ItemKNN, nk.UserKNN, nk.Popular])
def test_unknown_users_and_items_are_predicted_at_the_baseline(kind):
    padded = np.pad(X, (0, 1), constant_values=np.nan)
    baseline, model = ridge_baseline(padded, 3), kind(clip=False).fit(X)
    np.testing.assert_allclose(model.predict(range(61), 45), baseline[:, -1], atol=1e-7)
    np.testing.assert_allclose(model.predict(60, range(46)), baseline[-1], atol=1e-7)


@each_knn
def test_binary_predictions_count_absent_cells_as_zero(kind):
    has = 1.0 * ~np.isnan(X)
    model = kind(8).fit(has == 1)
    mean = has.mean()
    baseline = mean + (has - mean).sum(1, keepdims=True) / (45 + 3) + (has - mean).sum(0) / (60 + 3)
    similarity = model.similarity_.toarray()
    shift = neighbour_sum(model, similarity, has - baseline) / (
        neighbour_sum(model, similarity, np.ones(X.shape)) + 0.5
    )
    np.testing.assert_allclose(model.predict(*EVERY_PAIR), np.clip(baseline + shift, 0, 1).ravel())


@each_knn
def test_scores_are_summed_evidence_and_popular_items_fill_up(kind):
    model = kind(3).fit(X)
    compared = X if kind is nk.UserKNN else X.T
    reference.assert_top(
        dense(model.similarity_), reference.similarity(compared, shrinkage=10), 3, 1e-12
    )
    evidence = neighbour_sum(model, model.similarity_.toarray(), np.nan_to_num(X))
    popularity = (~np.isnan(X)).sum(0)
    found = model.recommend(n=12)
    expected = [
        item
        for user in range(60)
        for item in [i for i in np.lexsort((-popularity, -evidence[user])) if np.isnan(X[user, i])][
            :12
        ]
    ]
    assert found.items.tolist() == expected
    np.testing.assert_allclose(found.scores, evidence[found.users, found.items])
    np.testing.assert_array_equal(found.popular, evidence[found.users, found.items] == 0)
    assert 0 < found.popular.mean() < 1


@each_knn
@pytest.mark.parametrize("by", ["evidence", "rating"])
@pytest.mark.parametrize(
    "options", [{}, {"metric": "pearson"}, {"metric": "jaccard"}, {"weighting": "bm25"}], ids=str
)
def test_someone_new_with_a_known_history_gets_that_users_list(kind, options, by):
    # With every pair kept, the twin among the neighbours displaces nobody.
    model = kind(None, **options).fit(X)
    for user in np.flatnonzero((~np.isnan(X)).sum(1) > 3)[:6]:
        known = model.recommend(user, 5, by=by)
        new = model.recommend_for(pd.Series(X[user]).dropna().to_dict(), 5, by=by)
        np.testing.assert_allclose(new.scores, known.scores, atol=1e-7)
        assert new.items.tolist() == known.items.tolist()


def test_popular_scores_are_counts():
    found = (
        nk.Popular()
        .fit([[1, _, _, _], [0, 0, _, _], [2, 5, 5, _], [_, _, _, _]])
        .recommend([0, 3], 3)
    )
    assert (found.items.tolist(), found.scores.tolist()) == ([1, 2, 3, 0, 1, 2], [2, 1, 0, 3, 2, 1])


@each_knn
def test_pearson_on_binary_data_is_refused(kind):
    with pytest.raises(ValueError, match="binary"):
        kind(metric="pearson").fit(X > 1)


def test_memory_follows_users_times_k():
    users = np.arange(100_000)
    ratings = sp.csr_array(
        (np.ones(200_000), (np.repeat(users, 2), np.ravel([users % 997, 997 + users % 991], "F")))
    )
    model = nk.UserKNN(5).fit(ratings)
    assert model.similarity_.nnz == 500_000
    assert model.similar(0, 2).user.tolist() == [991, 997]


def test_the_callers_matrix_may_change_after_the_fit():
    matrix = reference.sparse(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    model, expected = nk.ItemKNN().fit(matrix), nk.ItemKNN().fit(X).recommend().items
    matrix.indices[:], matrix.data[:] = 10**9, 0
    np.testing.assert_array_equal(model.recommend().items, expected)


def held_out(frame):
    test = np.random.default_rng(0).random(len(frame)) < 0.2
    return nk.Ratings.from_frame(frame[~test]), frame[test]


def ndcg(model, test):
    relevant = test.groupby("user").size()
    hits = model.recommend(relevant.index, 10).to_frame().merge(test, on=["user", "item"])
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits.user).sum()
    ideal = np.cumsum(1 / np.log2(np.arange(2, 12)))[np.minimum(relevant, 10) - 1]
    return (gains.reindex(relevant.index, fill_value=0) / ideal).mean()


def test_default_accuracy_on_movietweetings(real_data):
    lines = (real_data / "movietweetings-100k.dat").read_text().split()
    frame = pd.DataFrame(
        [line.split("::")[:3] for line in lines], columns=["user", "item", "rating"]
    )
    train, test = held_out(frame.astype({"user": int, "rating": int}))
    items, users, popular = (kind().fit(train) for kind in (nk.ItemKNN, nk.UserKNN, nk.Popular))
    assert ndcg(popular, test) == pytest.approx(0.108, abs=0.001)
    assert ndcg(items, test) == pytest.approx(0.125, abs=0.001)
    assert ndcg(users, test) > 0.115
    for model in (items, users):
        assert np.mean((model.predict(test.user, test.item) - test.rating) ** 2) ** 0.5 < 1.545


def test_default_accuracy_on_online_retail(real_data):
    lines = pd.read_csv(real_data / "online-retail.csv.gz", dtype={"StockCode": str})
    bought = lines[lines.CustomerID.notna() & (lines.Quantity > 0)]
    frame = pd.DataFrame(
        {"user": bought.CustomerID.astype(int), "item": bought.StockCode}
    ).drop_duplicates()
    assert len(frame) == 266_802
    train, test = held_out(frame)
    assert ndcg(nk.Popular().fit(train), test) == pytest.approx(0.056, abs=0.001)
    assert ndcg(nk.ItemKNN().fit(train), test) == pytest.approx(0.247, abs=0.001)
    assert ndcg(nk.UserKNN().fit(train), test) > 0.16
    assert ndcg(nk.EASE().fit(train), test) == pytest.approx(0.278, abs=0.001)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_pearson_of_zero_on_paper_is_no_evidence(dtype):
    # The shared deviations are (-2, 1, -5, -2) / 3 and (7, -1, -1, -5) / 4, whose products cancel.
    ratings = nk.Ratings(np.array([[4, 2, 3, 1, 2, 4], [np.nan, 5, 3, 3, 2, np.nan]], dtype))
    model = nk.UserKNN(None, "pearson", shrinkage=0, baseline="mean", damping=0).fit(ratings)
    assert model.similarity_[1, 0] == 0
    assert model.predict(1, 0) == pytest.approx(3.25)
    assert model.recommend(1).popular.all()
