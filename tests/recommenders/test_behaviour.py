"""What every recommender does alike."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from reference import skewed

import nearkin as nk

X = skewed(120, 40, "0 to 15")
X[5] = 3  # has seen everything
X[6, :-2], X[6, -2:] = 0, np.nan  # has seen nearly everything, and rated it 0
POPULAR = np.argsort(np.isnan(X).sum(0), kind="stable")
each_ranking = pytest.mark.parametrize("by", ["evidence", "rating"])


@pytest.fixture(params=[nk.ItemKNN, nk.UserKNN, nk.EASE, nk.Popular])
def kind(request, backend):
    return request.param


@pytest.fixture
def model(kind):
    return kind().fit(X)


def with_ids(kind, users, items):
    rows = [
        (user, item, 1 + (u + i) % 3)
        for u, user in enumerate(users)
        for i, item in enumerate(items)
        if u != i
    ]
    return kind().fit(pd.DataFrame(rows, columns=["user", "item", "rating"]))


@each_ranking
@pytest.mark.parametrize("n", [3, 10**12])
def test_lists_are_unseen_distinct_and_best_first(model, n, by):
    frame = model.recommend(n=n, by=by).to_frame()
    assert list(frame) == ["user", "rank", "item", "score", "popular"]
    assert np.isnan(X[frame.user, frame.item]).all()
    assert not frame.duplicated(["user", "item"]).any()
    np.testing.assert_array_equal(np.bincount(frame.user), np.minimum(np.isnan(X).sum(1), n))
    assert (frame["rank"] == frame.groupby("user").cumcount() + 1).all()
    assert (frame.groupby("user").score.diff().dropna() <= 0).all()


@each_ranking
def test_one_user_gets_what_many_do(model, by):
    users = [17, 6, 999, 5, 17, 0]
    many = model.recommend(users, 4, by=by)
    singly = pd.concat([model.recommend(user, 4, by=by).to_frame() for user in users])
    pd.testing.assert_frame_equal(many.to_frame(), singly.reset_index(drop=True))
    assert len(many) == 18


def test_ranking_by_rating_follows_predict(model):
    model.clip = False
    for user in np.flatnonzero((~np.isnan(X)).any(1))[:25]:
        unseen = np.flatnonzero(np.isnan(X[user]))
        predicted = model.predict(user, unseen)
        best = np.argsort(-predicted, kind="stable")[:5]
        found = model.recommend(user, 5, by="rating")
        assert found.items.tolist() == unseen[best].tolist()
        np.testing.assert_allclose(found.scores, predicted[best])


@each_ranking
def test_an_unknown_user_gets_marked_popular_items(model, by):
    for found in (
        model.recommend(-3, 4, by=by),
        model.recommend_for({}, 4, by=by),
        model.recommend_for({777: 5}, 4, by=by),
    ):
        assert sorted(found.items) == sorted(POPULAR[:4])
        assert found.popular.all()


@each_ranking
def test_allowed_and_blocked_items(model, by):
    everything = model.recommend(n=40, by=by).to_frame()
    known = ~np.isnan(X).all(1)
    found = model.recommend(
        np.flatnonzero(known), 3, by=by, allowed={*range(12), 999}, blocked=[3, 4, -1]
    ).to_frame()
    expected = everything[
        known[everything.user] & (everything.item < 12) & ~everything.item.isin([3, 4])
    ]
    assert found.item.tolist() == expected.groupby("user").head(3).item.tolist()
    assert len(model.recommend(0, allowed=[], by=by)) == 0


def test_someone_new_never_gets_their_own_items(model):
    for history in ({1: 0, 2: 9, 30: 15}, pd.Series([0, 9, 15], [1, 2, 30]), [1, 2, 30, 2]):
        found = model.recommend_for(history, 100)
        assert sorted(found.items) == sorted({*range(40)} - {1, 2, 30})


def test_text_ids_stay_as_given(kind):
    ids = ["007", "7", str(2**53 + 1)]
    model = with_ids(kind, ids, ids)
    frame = model.recommend(ids).to_frame()
    assert frame.user.tolist() == frame.item.tolist() == ids
    assert model.recommend("007").items.tolist() == ["007"]
    with pytest.raises(TypeError, match="user ids are text"):
        model.recommend(["007", 7])


@pytest.mark.parametrize(
    "ids", [[7, 2**53, 2**53 + 1], [7, 2**64 - 2, 2**64 - 1], [-(2**63), 7, 2**63 - 1]]
)
def test_large_integer_ids_stay_distinct(kind, ids):
    model = with_ids(kind, ids, ids)
    for asked in (ids, np.array(ids, model.ratings_.users.dtype)):
        frame = model.recommend(asked).to_frame()
        assert frame.user.tolist() == frame.item.tolist() == ids
    assert [model.recommend(one).items.tolist() for one in ids] == [[one] for one in ids]
    assert len(model.recommend(np.array([-1]))) == len(model.recommend(2**70)) == 3


@pytest.mark.parametrize(
    "wrong", ["7", ["7"], [1, "7"], np.array(["7"]), 7.5, True, [None], [np.nan]]
)
def test_an_id_of_another_type_is_no_cold_user(model, wrong):
    with pytest.raises(TypeError, match="user ids are integers"):
        model.recommend(wrong)
    with pytest.raises(TypeError, match="item ids are integers"):
        model.predict(1, wrong)


def test_nobody_gets_nothing(model):
    assert model.recommend([]).to_frame().shape == (0, 5)
    assert model.predict([], []).shape == (0,)


def test_similar_is_best_first_and_without_itself(model):
    frame = model.similar(5, 4)
    assert len(frame) == 4
    assert 5 not in frame.iloc[:, 0].tolist()
    assert frame.similarity.is_monotonic_decreasing


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.recommend(1, 0), "n must be at least 1"),
        (lambda model: model.recommend(1, by="luck"), "by must be one of"),
        (lambda model: model.predict([1, 2], [1, 2, 3]), "2 users and 3 items"),
        (lambda model: model.recommend_for({1: np.nan}), "rating of item 1 must be finite"),
        (lambda model: model.recommend_for({1: "good"}), "rating of item 1 must be a number"),
        (lambda model: model.recommend_for({1: 1e39}), "too large"),
        (lambda model: model.recommend_for(pd.Series([20, 21])), "items or their ratings"),
        (lambda model: model.fit(np.nan_to_num(X)), "If 0 means none"),
        (lambda model: type(model)(clip="no"), "clip must be"),
        (lambda model: model.similar(999), "knows no (user|item) 999"),
        (lambda model: type(model)().recommend(1), "not fitted"),
        (lambda model: type(model)().recommend_for({1: 1}), "not fitted"),
        (lambda model: type(model)(bias_damping=-1), "bias_damping"),
        (lambda model: type(model)().fit(X > 3).recommend(1, by="rating"), "binary"),
    ],
)
def test_mistakes_are_named(model, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(model)


def test_a_failed_fit_leaves_the_model_and_a_good_one_replaces_it(kind, model):
    before = repr(model.recommend()), model.predict(3, range(40)).tolist()
    with pytest.raises(ValueError, match="no ratings"):
        model.fit(np.full((3, 3), np.nan))
    assert (repr(model.recommend()), model.predict(3, range(40)).tolist()) == before
    assert repr(model.fit(X.T).recommend()) == repr(kind().fit(X.T).recommend()) != before[0]


def test_saved_and_pickled_models_answer_alike(model, tmp_path):
    expected = model.recommend().to_frame(), model.predict(range(40), range(40))
    nk.save(model, tmp_path / "model")
    for copy in (nk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert repr(copy) == repr(model)
        assert not getattr(copy, "similarity_", copy.ratings_.matrix).indices.flags.writeable
        pd.testing.assert_frame_equal(copy.recommend().to_frame(), expected[0])
        np.testing.assert_array_equal(copy.predict(range(40), range(40)), expected[1])


def test_many_threads_share_one_model(model):
    with ThreadPoolExecutor(8) as pool:
        lists = list(pool.map(lambda _: model.recommend().items, range(32)))
    assert all(np.array_equal(items, lists[0]) for items in lists)


def test_a_call_during_a_refit_gets_the_old_model_or_the_new(kind, model):
    tables = [X, X[:30, :12]]
    answers = [kind().fit(table).recommend(range(30)).items.tolist() for table in tables]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(2) as pool:
            calls = [pool.submit(model.recommend, range(30)) for _ in range(300)]
            for table in tables * 30:
                model.fit(table)
    finally:
        sys.setswitchinterval(interval)
    assert all(call.result().items.tolist() in answers for call in calls)
