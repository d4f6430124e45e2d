import datetime as dt

import numpy as np
import pandas as pd
import pytest

import nearkin as nk

DAYS = pd.to_datetime(["2024-01-01", "2024-01-03", "2024-01-02", None, "2024-01-02", "2024-01-01"])
SECONDS = (DAYS - pd.Timestamp(0)).total_seconds().to_numpy()
SECOND_DAY = 1_704_153_600


def small(times=DAYS):
    columns = {"user": list("aaabbc"), "item": [1, 2, 3, 1, 4, 5], "rating": [5, 0, 3, 2, 1, 4]}
    return nk.Ratings.from_frame(pd.DataFrame({**columns, "time": times}))


def log(rows=400, users=60, items=150):
    random = np.random.default_rng(0)
    cells = random.choice(users * items, rows, replace=False)
    columns = {"user": cells // items * 3, "item": (cells % items).astype(str)}
    ratings = random.integers(0, 6, rows).astype(np.float32)
    return pd.DataFrame({**columns, "rating": ratings, "time": random.permutation(rows)})


def pairs(ratings):
    frame = ratings.to_frame()
    return set(zip(frame.user, frame["item"], strict=True))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    "split",
    [
        lambda ratings: ratings.split(random_state=0),
        lambda ratings: ratings.split_last(2),
        lambda ratings: ratings.split_at(300),
        lambda ratings: next(ratings.folds(3, random_state=0)),
    ],
)
def test_a_part_is_what_its_rows_alone_would_give(split, binary):
    frame = log()
    train, test = split(nk.Ratings.from_frame(frame, binary=binary))
    assert sorted([*train.times, *test.times]) == list(range(400))
    for part in (train, test):
        expected = nk.Ratings.from_frame(frame[frame.time.isin(part.times)], binary=binary)
        pd.testing.assert_frame_equal(part.to_frame(), expected.to_frame())
        assert part.users.tolist() == expected.users.tolist()
        assert part.items.tolist() == expected.items.tolist()
        assert (part.binary, part.matrix.shape) == (binary, expected.matrix.shape)


def test_a_random_split_has_its_size_and_follows_its_seed():
    ratings = nk.Ratings(log())
    assert [len(ratings.split(size)[1]) for size in (0.2, 0.333, 7)] == [80, 133, 7]
    for seed in (int, np.random.default_rng, np.random.RandomState):
        first, again, other = (pairs(ratings.split(0.2, seed(each))[1]) for each in (1, 1, 2))
        assert first == again != other


def test_the_ids_of_a_matrix_stay_its_row_and_column_numbers():
    ratings = nk.Ratings(np.where(np.eye(4, 6, 1), 2, np.nan))
    train, test = ratings.split(1, random_state=0)
    assert pairs(train) | pairs(test) == {(0, 1), (1, 2), (2, 3), (3, 4)}
    assert (test.matrix.shape, test.times) == ((1, 1), None)


def test_each_rating_is_tested_in_one_fold():
    folds = list(nk.Ratings(log()).folds(3, random_state=0))
    assert [(len(train), len(test)) for train, test in folds] == [(266, 134), *[(267, 133)] * 2]
    assert len(set().union(*(pairs(test) for _, test in folds))) == 400


@pytest.mark.parametrize("times", [DAYS, SECONDS])
def test_the_last_ratings_leave_each_user_one(times):
    assert pairs(small(times).split_last(1)[1]) == {("a", 2), ("b", 4)}
    assert pairs(small(times).split_last(10**30)[1]) == {("a", 2), ("a", 3), ("b", 4)}


def test_the_last_ratings_of_a_log_of_several_blocks():
    frame = log(150_000, users=30_000, items=50)
    by_user = frame.groupby("user").time
    held_out = (by_user.rank(ascending=False) <= 3) & (by_user.rank() > 1)
    assert set(nk.Ratings(frame).split_last(3)[1].times) == set(frame.time[held_out])


def test_a_tie_in_time_favours_no_item():
    baskets = pd.DataFrame({"user": np.arange(4000) // 4, "item": np.arange(4000) % 4, "time": 1})
    first, again = (nk.Ratings(baskets).split_last(1)[1] for _ in range(2))
    assert first.matrix.sum(axis=0) == pytest.approx([250] * 4, abs=50)
    assert pairs(first) == pairs(again)


@pytest.mark.parametrize(
    "times", [DAYS, DAYS.as_unit("ns"), SECONDS, np.nan_to_num(SECONDS).astype(int)]
)
@pytest.mark.parametrize(
    "date",
    [
        "2024-01-02",
        "2 Jan 2024",
        "2024-01-02T01:00+01:00",
        dt.date(2024, 1, 2),
        dt.datetime(2024, 1, 1, 0, 0, 0, 1000),
        pd.Timestamp("2024-01-02 09:00", tz="Asia/Tokyo"),
        np.datetime64("2024-01-02"),
        SECOND_DAY,
        SECOND_DAY - 0.5,
        str(SECOND_DAY),
    ],
)
def test_a_date_of_any_kind_meets_times_of_any_kind(times, date):
    assert pairs(small(times).split_at(date)[1]) == {("a", 2), ("a", 3), ("b", 4)}


@pytest.mark.parametrize("ticks", [10**3, 10**6, 10**9])
def test_unix_times_may_be_finer_than_seconds(ticks):
    ratings = small(np.nan_to_num(SECONDS).astype(int) * ticks)
    assert pairs(ratings.split_at("2024-01-03")[1]) == {("a", 2)}


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (lambda: small().split(1.0), "between 0 and 1"),
        (lambda: small().split(0.01), "leaves a part empty"),
        (lambda: small().split(6), "leaves a part empty"),
        (lambda: small().split("half"), "test_size must be a number"),
        (lambda: small().split(random_state="a"), "random_state"),
        (lambda: small().folds(1), "at least 2"),
        (lambda: small().folds(7), "too few"),
        (lambda: small().split_last(0), "at least 1"),
        (lambda: nk.Ratings(log(3, users=1000)).split_last(), "no user has"),
        (lambda: nk.Ratings(np.ones((2, 2))).split_last(), "no times"),
        (lambda: nk.Ratings(np.ones((2, 2))).split_at(3), "no times"),
        (lambda: small(DAYS.as_unit("ns")).split_at("2608-07-22"), "run from 2024-01-01"),
        (lambda: small(range(6)).split_at(0), "no rating is before 0"),
        (lambda: small().split_at("01/02/2024"), "cannot tell the date"),
        (lambda: small().split_at(None), "cannot tell the date"),
        (lambda: small().split_at(np.nan), "finite"),
        (lambda: nk.split(small()), "split_last"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(split, message):
    with pytest.raises((TypeError, ValueError), match=message):
        split()


@pytest.mark.parametrize("date", ["2010", "201001", "20100101"])
def test_a_date_may_be_only_digits(date):
    days = pd.to_datetime(["1969-01-01", "1999-05-05", "2009-12-31", *["2010-01-01"] * 3])
    numbers = days.strftime("%Y%m%d").str[: len(date)].astype(int)
    for times in (days, (days - pd.Timestamp(0)).total_seconds()[[1, 1, 2, 3, 4, 5]], numbers):
        assert pairs(small(times).split_at(date)[1]) == {("b", 1), ("b", 4), ("c", 5)}


@pytest.mark.parametrize("binary", [False, True])
def test_a_split_by_date_trains_on_the_log_as_it_stood(binary):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(1, 13, (400, 4)), columns=["user", "item", "rating", "time"])
    frame["time"] = frame.time.where(rng.random(400) > 0.05)
    train = nk.Ratings(nk.Ratings(frame), binary=binary)
    for cut in (9, 4):  # the second splits the first's training part
        train, test = train.split_at(cut)
        past = nk.Ratings(frame[~(frame.time >= cut)], binary=binary).to_frame()
        pd.testing.assert_frame_equal(train.to_frame(), past)
        whole = nk.Ratings(frame, binary=binary).to_frame().set_index(["user", "item"])
        new = whole.drop(past.set_index(["user", "item"]).index).reset_index()
        pd.testing.assert_frame_equal(test.to_frame(), new)
        frame = frame[~(frame.time >= cut)]


def test_a_future_of_repeats_alone_is_no_test():
    ratings = nk.Ratings(pd.DataFrame({"user": 1, "item": [1, 2, 1], "time": [1, 2, 3]}))
    with pytest.raises(ValueError, match="repeats an earlier pair"):
        ratings.split_at(3)
