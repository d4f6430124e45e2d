import pickle
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pandas as pd
import pytest
from reference import assert_top, dense, similarity, skewed

import nearkin as nk

OPTIONS = [
    {},
    {"shrinkage": 0, "k": 3},
    {"k": None},
    {"metric": "jaccard", "k": 4},
    {"metric": "pearson", "k": 3},
    {"metric": "pearson", "norms": "all", "min_overlap": 3},
    {"norms": "co-rated", "k": 5},
    {"weighting": "bm25", "k": 5},
]


def log(rng, rows, ids, text=False):
    users, items = (
        (rng.integers(ids, size=rows) * rng.random(rows) ** 0.5).astype(int),
        rng.integers(ids, size=rows),
    )
    frame = pd.DataFrame({"user": users, "item": items, "rating": rng.integers(0, 11, rows) / 2})
    return frame.astype({"user": str, "item": str}) if text else frame


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("kind", [nk.ItemKNN, nk.UserKNN])
def test_updates_end_where_a_refit_does(backend, monkeypatch, kind, options, seed):
    rng = np.random.default_rng(seed)
    frames = [
        log(rng, 350, 40, text=seed % 2),
        *(log(rng, rows, 48, text=seed % 2) for rows in (1, 2, 9, 1, 30)),
    ]
    if seed > 1:
        frames = [
            f.assign(time=rng.integers(9, size=len(f)), rating=np.float32(f.rating)) for f in frames
        ]
    model = kind(**options).fit(frames[0])
    for done in range(2, len(frames) + 1):
        fresh = kind(**options).fit(pd.concat(frames[:done]))
        with monkeypatch.context() as patch:
            if "weighting" not in options:
                patch.setattr(kind, "_learn", None)  # so that it cannot refit
            assert model.update(frames[done - 1]) is model
        pd.testing.assert_frame_equal(model.ratings_.to_frame(), fresh.ratings_.to_frame())
        X, settings = dense(fresh.ratings_.matrix), {"shrinkage": 10, **options}
        k = settings.pop("k", fresh.k) or 99
        expected = similarity(X.T if kind is nk.ItemKNN else X, **settings)
        assert_top(dense(model.similarity_), expected, k, 1e-5 if seed > 1 else 1e-12)
    if np.array_equal(
        model.similarity_.indices, fresh.similarity_.indices
    ):  # or rounding broke a tie
        np.testing.assert_allclose(model.recommend().scores, fresh.recommend().scores, atol=1e-4)
        pairs = frames[0].user, frames[0].item[::-1]
        np.testing.assert_allclose(model.predict(*pairs), fresh.predict(*pairs), atol=1e-4)


@pytest.mark.parametrize("kind", [nk.ItemKNN, nk.Popular, nk.EASE])
def test_a_large_or_odd_update_gives_the_refit(kind):
    rng = np.random.default_rng(0)
    old = log(rng, 20_000, 300).astype({"rating": np.float32})
    for new in (log(rng, 5000, 400), old[:1].assign(rating=0.1), old[:1].assign(rating=2.0**100)):
        model, fresh = kind().fit(old).update(new), kind().fit(pd.concat([old, new]))
        np.testing.assert_allclose(model.recommend().scores, fresh.recommend().scores, 1e-5)
        np.testing.assert_array_equal(model.ratings_.matrix.data, fresh.ratings_.matrix.data)


def test_which_rating_stands():
    old = pd.DataFrame(
        {"user": 1, "item": [1, 2, 3], "rating": 1.5, "time": pd.to_datetime(["2020-05-01"] * 3)}
    )
    new = old[:2].assign(rating=4, time=pd.to_datetime(["2020-01-01", "2020-05-01"]))
    model = nk.ItemKNN().fit(old).update(new)
    assert model.ratings_.matrix.data.tolist() == [1.5, 4, 1.5]
    assert model.update(new[:1].drop(columns="time")).ratings_.matrix.data.tolist() == [4, 4, 1.5]
    assert model.ratings_.to_frame().time.equals(old.time)
    binary = nk.ItemKNN().fit(old[["user", "item"]]).update(new.assign(user=2))
    assert binary.ratings_.matrix.data.tolist() == [1] * 5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"user": "7"}, "user ids are integers"),
        ({"rating": None}, "no rating column"),
        ({"time": "2020-01-01"}, "kind of time"),
        ({"item": np.uint64(2**63)}, "one type of integer"),
    ],
)
def test_a_failed_update_leaves_the_old_model(changes, message):
    frame = log(np.random.default_rng(0), 200, 20).assign(time=5)
    model = nk.ItemKNN().fit(frame)
    before = pickle.dumps(model)
    with pytest.raises((TypeError, ValueError), match=message):
        model.update(frame[:3].assign(**changes).dropna(axis=1))
    assert pickle.dumps(model) == before


def test_an_interrupted_update_leaves_the_old_model(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    frame = log(np.random.default_rng(0), 200, 20)
    model = nk.ItemKNN().fit(frame)
    before = pickle.dumps(model)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("nearkin.recommenders.updating.with_rows", interrupt)
        model.update(frame[:3].assign(rating=9))
    assert pickle.dumps(model) == before
    assert model.update(frame[:1].assign(rating=9)).ratings_.matrix.data.max() == 9


def test_threads_are_served_while_others_update(backend):
    frame = log(np.random.default_rng(0), 900, 60)
    model = nk.ItemKNN().fit(frame)
    seen = set(frame.item[frame.user == 9])

    def work(turn):
        if turn % 5 == 0:
            model.update(pd.DataFrame({"user": -1 - turn, "item": [3, -1 - turn], "rating": 5}))
        return set(model.recommend(9, 5).items), len(model.recommend(n=2)) % 2

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(work, range(100)))
    assert all(len(items - seen) == 5 and not odd for items, odd in answers)
    assert (model.ratings_.users < 0).sum() == 20


@pytest.mark.parametrize(
    "model",
    [nk.ItemKNN(5), nk.ItemKNN(9, "pearson"), nk.UserKNN(5), nk.EASE(), nk.Popular()],
    ids=repr,
)
def test_contributions_sum_to_the_score(backend, model):
    X = skewed(60, 30)
    lists = model.fit(X).recommend([*range(0, 60, 7), 999], n=30)
    for user, item, score in zip(lists.users, lists.items, lists.scores, strict=True):
        terms = model.explain(user, item)
        assert terms.contribution.sum() == pytest.approx(score, abs=1e-12)
        assert terms.contribution.is_monotonic_decreasing
        if not isinstance(model, nk.EASE):
            cells = (terms.user, item) if "user" in terms else (user % 60, terms.item)
            np.testing.assert_array_equal(terms.rating, X[cells])
    with pytest.raises(ValueError, match="knows no item 30"):
        model.explain(0, 30)


@pytest.mark.parametrize("kind", [nk.ItemKNN, nk.UserKNN])
@pytest.mark.parametrize("route", ["as it is", "pickled", "saved"])
def test_an_update_follows_parameters_set_since_the_fit(kind, route, tmp_path):
    frame = log(np.random.default_rng(0), 300, 30)
    model = kind(3).fit(frame[:-1])
    model.k, model.metric = 6, "jaccard"
    before = kind(3).fit(frame[:-1]).recommend_for({1: 5, 2: 1})
    if route == "pickled":
        model = pickle.loads(pickle.dumps(model))
    if route == "saved":
        nk.save(model, tmp_path / "model")
        model = nk.load(tmp_path / "model")
    np.testing.assert_array_equal(model.recommend_for({1: 5, 2: 1}).scores, before.scores)
    X = dense(nk.Ratings(frame).matrix)
    expected = similarity(X.T if kind is nk.ItemKNN else X, "jaccard", shrinkage=10)
    assert_top(dense(model.update(frame[-1:]).similarity_), expected, 6, 1e-12)


@pytest.mark.parametrize("kind", [nk.ItemKNN, nk.UserKNN, nk.EASE, nk.Popular])
def test_an_empty_batch_changes_nothing(backend, kind):
    frame = log(np.random.default_rng(0), 200, 20, text=True)
    model = kind().fit(frame)
    before = model.recommend().to_frame()
    for nothing in (frame[:0], np.empty((0, 0))):
        pd.testing.assert_frame_equal(model.update(nothing).recommend().to_frame(), before)


def test_a_binary_model_does_not_ask_a_batch_for_its_ratings():
    orders = pd.DataFrame({"user": [1, 1, 2], "item": [7, 8, 7], "amount": [9.5, 3, 2]})
    model = nk.ItemKNN().fit(nk.Ratings(orders[:2], binary=True)).update(orders[2:])
    assert model.ratings_.matrix.toarray().tolist() == [[1, 1], [1, 0]]


@pytest.mark.parametrize("as_time", [float, lambda day: pd.Timestamp(2020, 1, day)])
def test_times_that_begin_with_an_update_count_as_in_a_fit(as_time):
    model = nk.ItemKNN().fit(pd.DataFrame({"user": 1, "item": [1, 2, 3], "rating": 1}))
    batch = pd.DataFrame({"user": 1, "item": [1, 2], "rating": 5, "time": as_time(9)})
    model.update(batch).update(batch.assign(rating=2, time=[as_time(8), None]))
    assert model.ratings_.matrix.data.tolist() == [5, 5, 1]
    assert np.isnan(model.ratings_.times).tolist() == [False, False, True]


def test_a_slow_update_neither_undoes_a_fit_nor_holds_up_another_model(monkeypatch):
    frame = log(np.random.default_rng(0), 200, 20)
    model, other = nk.Popular().fit(frame), nk.ItemKNN().fit(frame)
    begun, may_end = threading.Event(), threading.Event()

    def slowly(*_):
        begun.set()
        assert may_end.wait(10)
        return {}

    monkeypatch.setattr(nk.Popular, "_relearn", slowly)
    with ThreadPoolExecutor(2) as pool:
        update = pool.submit(model.update, frame[:1])
        begun.wait(10)
        other.update(frame[:1])
        fit = pool.submit(model.fit, np.ones((1, 3)))
        wait([fit], 0.05)
        may_end.set()
    assert update.result() is fit.result()
    assert len(model.ratings_) == 3


def test_a_batch_may_be_one_rating_of_zero():
    model = nk.ItemKNN().fit(pd.DataFrame({"user": 1, "item": [1, 2], "rating": 4}))
    zero = pd.DataFrame({"user": [1], "item": 3, "rating": 0})
    assert nk.evaluate_recommender(model, zero).mae == 4
    assert model.update(zero).ratings_.matrix.data.tolist() == [4, 4, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("14/06/2024", "01/02/2024", "when the new ratings were made.*day or the month"),
        (1_700_000_000_000, 1_800_000_000, "differ in their unit"),
        (1_700_000_000, 1_600_000_000_000, "differ in their unit"),
    ],
)
def test_times_that_cannot_be_compared_are_refused(old, new, message):
    frame = pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1], "rating": [1, 2, 3], "time": old})
    with pytest.raises(ValueError, match=message):
        nk.ItemKNN().fit(frame).update(frame[:1].assign(rating=5, time=new))


def test_the_columns_that_were_named_for_the_fit_are_used_again(tmp_path):
    frame = pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1], "rating": 3, "plays": [10, 20, 30]})
    model = nk.ItemKNN().fit(nk.Ratings.from_frame(frame, rating="plays"))
    nk.save(model.update(frame[:1].assign(plays=11)), tmp_path / "m")
    model = nk.load(tmp_path / "m").update(frame[1:2].assign(plays=21))
    model.update(frame[2:].drop(columns="plays"))
    assert model.ratings_.matrix.data.tolist() == [11, 21, 3]
    test = frame[2:].assign(item=2)
    assert nk.evaluate_recommender(model, test).mae == pytest.approx(30 - model.predict(2, 2)[0])
    with pytest.raises(TypeError, match="not a frame"):
        model.recommend_for(frame[["item", "plays"]])
