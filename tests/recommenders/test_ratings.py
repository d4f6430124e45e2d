import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin import Ratings

NAN = np.nan


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"])
def frame_of(request):
    return lambda **columns: request.param(columns)


def triples(ratings):
    return list(ratings.to_frame()[["user", "item", "rating"]].itertuples(index=False, name=None))


def arrays_of(ratings):
    cells = ratings.matrix
    return cells.data, cells.indices, cells.indptr, ratings.users, ratings.items


def test_a_zero_is_a_rating():
    sparse = sp.coo_array(([0, 3], ([0, 1], [1, 0])), shape=(3, 2))
    for matrix in (sparse, sparse.tocsr(), sparse.tocsc(), [[NAN, 0], [3, NAN], [NAN, NAN]]):
        ratings = Ratings(matrix)
        assert triples(ratings) == [(0, 1, 0), (1, 0, 3)]
        assert repr(ratings) == "<Ratings: 3 users x 2 items, 2 ratings from 0 to 3>"
        assert (len(ratings), ratings.binary, ratings.times) == (2, False, None)


def test_the_callers_matrix_is_left_alone():
    matrix = sp.csr_array(np.float32([[2, 0], [0, 3]]))
    ratings = Ratings(matrix)
    matrix.data[0] = 9
    assert ratings.matrix.data.tolist() == [2, 3]
    assert ratings.matrix.dtype == np.float32
    assert not any(array.flags.writeable for array in arrays_of(ratings))


def test_ratings_can_be_made_binary(frame_of):
    rated = Ratings(frame_of(user=["a", "b"], item=[5, 6], rating=[0, 4], time=[8, 9]))
    binary = Ratings(rated, binary=True)
    assert triples(binary) == [("a", 5, 1), ("b", 6, 1)]
    assert triples(Ratings(rated)) == [("a", 5, 0), ("b", 6, 4)]
    assert binary.times.tolist() == [8, 9]
    assert repr(Ratings(binary)) == "<Ratings: 2 users x 2 items, 2 interactions>"


def test_pickles():
    ratings = Ratings(pd.DataFrame({"user": ["a"], "item": [5], "time": [8]}))
    copy = pickle.loads(pickle.dumps(ratings))
    assert copy.to_frame().to_numpy().tolist() == [["a", 5, 1, 8]]
    assert copy.binary
    assert not any(array.flags.writeable for array in arrays_of(copy))


def test_what_is_no_matrix_is_pointed_elsewhere(frame_of):
    for frame in (frame_of(a=[1], b=[2], c=[3]), pd.DataFrame(np.ones((2, 3)))):
        with pytest.raises(ValueError, match=r"from_frame.*from_wide"):
            Ratings(frame)
    with pytest.raises(TypeError, match=r"Ratings\.read"):
        Ratings("ratings.csv")
    for other in (np.ones((2, 3)), pl.LazyFrame({"user": [1], "item": [2]})):
        with pytest.raises(TypeError, match="frame in memory"):
            Ratings.from_frame(other)
    with pytest.raises(TypeError, match="user column must be a name or a position"):
        Ratings.from_frame(frame_of(a=[1], b=[2]), user=0.5)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["7", "007", " 7"], np.array([" 7", "007", "7"], object)),
        (["7", "10"], np.array(["10", "7"], object)),
        ([2**53 + 1, -1, 2**53], np.array([-1, 2**53, 2**53 + 1])),
        (np.uint64([2**64 - 1, 1]), np.uint64([1, 2**64 - 1])),
        (np.uint8([3, 1]), np.array([1, 3])),
        ([17850.0, 3.0], np.array([3, 17850])),
    ],
)
def test_ids_come_back_as_given(frame_of, given, expected):
    ratings = Ratings.from_frame(frame_of(user=given, item=[0] * len(given)))
    np.testing.assert_array_equal(ratings.users, expected, strict=True)


@pytest.mark.parametrize(
    ("users", "expected"),
    [
        (pd.Series([17850.0, NAN, 3.0]), [17850, 3]),
        (pd.Series([2**53 + 1, None, 3], dtype="Int64"), [2**53 + 1, 3]),
        (pd.Series([2**53 + 1, None, 3], dtype="int64[pyarrow]"), [2**53 + 1, 3]),
        (pd.Series([5, None, 3], dtype="Float64"), [5, 3]),
        (pd.Series([2**63, None, 3], dtype=object), [2**63, 3]),
        (pd.Series([5, None, 3.0], dtype=object), [5, 3]),
        (pd.Series(["b", " ", "a"]), ["b", "a"]),
        (pd.Series(pd.Categorical(["b", None, "a"], ["unused", "b", "a"])), ["b", "a"]),
        (pd.Series(pd.Categorical([5, None, 3])), [5, 3]),
        (pl.Series([2**53 + 1, None, 3]), [2**53 + 1, 3]),
        (pl.Series(["b", None, "a"], dtype=pl.Categorical), ["b", "a"]),
        (pl.Series(["b", None, "a"], dtype=pl.Enum(["unused", "b", "a"])), ["b", "a"]),
        (pa.array([2**53 + 1, None, 3]), [2**53 + 1, 3]),
        (pa.array(["b", None, "a"]).dictionary_encode(), ["b", "a"]),
        (pa.array([5, None, 3]).dictionary_encode(), [5, 3]),
    ],
)
def test_blank_ids_of_every_type(users, expected):
    make = {pd.Series: pd.DataFrame, pl.Series: pl.DataFrame}.get(type(users), pa.table)
    with pytest.warns(UserWarning, match="dropped 1 of 3 rows: 1 with a blank user"):
        ratings = Ratings.from_frame(make({"user": users, "item": [1, 2, 3]}))
    assert triples(ratings) == [(expected[1], 3, 1), (expected[0], 1, 1)]
    assert ratings.matrix.shape == (2, 2)


@pytest.mark.parametrize(
    ("users", "error", "message"),
    [
        ([7, "7"], TypeError, "all integers or all text, not int and str"),
        ([True, False], TypeError, "all integers or all text"),
        (pd.to_datetime(["2024", "2025"]), TypeError, "all integers or all text"),
        ([1.5, 2], ValueError, "id 1.5 is a float"),
        ([2.0**53, 2], ValueError, "is a float"),
        (np.float32([2**24, 2]), ValueError, "is a float"),
        ([2**64, 2], ValueError, "do not fit in 64 bits"),
        ([[1], [2]], TypeError, "unhashable"),
    ],
)
def test_ids_that_cannot_come_back_are_refused(users, error, message):
    with pytest.raises(error, match=message):
        Ratings.from_frame(pd.DataFrame({"user": users, "item": [1, 2]}))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.float32([0.5, 0]), np.float32([0.5, 0])),
        (np.int8([5, 0]), np.array([5.0, 0])),
        ([True, False], np.array([1.0, 0])),
        (["4,5", " 0"], np.array([4.5, 0])),
        ([Decimal("4.5"), Decimal(0)], np.array([4.5, 0])),
    ],
)
def test_ratings_of_every_type(frame_of, given, expected):
    ratings = Ratings.from_frame(frame_of(user=[1, 2], item=[1, 1], rating=given))
    np.testing.assert_array_equal(ratings.matrix.data, expected, strict=True)


@pytest.mark.parametrize("given", [[4, None], [4.0, NAN], ["4", None], ["4", ""]])
def test_a_blank_rating_is_none(frame_of, given):
    with pytest.warns(UserWarning, match="1 with a blank rating"):
        ratings = Ratings.from_frame(frame_of(user=[1, 2], item=[1, 1], rating=given))
    assert triples(ratings) == [(1, 1, 4)]


@pytest.mark.parametrize("given", [["4", "4", "good"], [4.0, 4.0, np.inf]])
def test_a_bad_rating_names_its_row(frame_of, given):
    with pytest.raises(ValueError, match=r"row 2 \(counting from 0\), column 'rating'"):
        Ratings.from_frame(frame_of(user=[1, 2, 3], item=[1, 1, 1], rating=given))


@pytest.mark.parametrize("given", [[3, 4], [True, False], ["3", "4"]])
def test_an_unknown_column_of_numbers_is_a_question(frame_of, given):
    with pytest.raises(ValueError, match="'clicked' may hold ratings"):
        Ratings.from_frame(frame_of(user=[1, 2], item=[1, 1], clicked=given))


def test_an_empty_frame_is_refused(frame_of):
    with pytest.raises(ValueError, match="no rows"):
        Ratings.from_frame(frame_of(user=[], item=[], rating=[], time=[]))


def test_a_frame_without_names_is_read_by_position():
    assert triples(Ratings.from_frame(pd.DataFrame([["a", "x", 4]]))) == [("a", "x", 4)]


@pytest.mark.parametrize(
    "times",
    [
        [dt.datetime(2024, 2, 1), dt.datetime(2024, 1, 13), None],
        [dt.datetime(2024, 2, 1, tzinfo=dt.UTC), dt.datetime(2024, 1, 13, tzinfo=dt.UTC), None],
        [dt.date(2024, 2, 1), dt.date(2024, 1, 13), None],
        ["01/02/2024", "13/01/2024", None],
    ],
)
def test_dates_of_every_type(frame_of, times):
    ratings = Ratings.from_frame(frame_of(user=[1] * 3, item=[1] * 3, rating=[1, 2, 3], date=times))
    assert triples(ratings) == [(1, 1, 1)]
    np.testing.assert_array_equal(ratings.times, [np.datetime64("2024-02-01")])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.integers(-1, 2)] * 4), min_size=1, max_size=30), st.booleans())
def test_the_later_rating_stands_as_in_a_dict(rows, timed):
    frame = pd.DataFrame(rows, columns=["user", "item", "rating", "time"])
    before = frame.copy()
    in_order = sorted(rows, key=lambda row: row[3]) if timed else rows
    latest = {row[:2]: list(row if timed else row[:3]) for row in in_order}
    ratings = Ratings.from_frame(frame if timed else frame.drop(columns="time"))
    assert ratings.to_frame().to_numpy().tolist() == sorted(latest.values())
    assert ratings.matrix.has_canonical_format
    pd.testing.assert_frame_equal(frame, before)


def test_a_long_column_of_scattered_ids():
    users = np.arange(1_000_000)[::-1] * 1009
    ratings = Ratings.from_frame(pd.DataFrame({"user": users, "item": users % 2, "rating": users}))
    np.testing.assert_array_equal(ratings.users, users[::-1])
    np.testing.assert_array_equal(ratings.matrix.data, users[::-1])


def test_a_long_column_of_text_ids(frame_of):
    stems = ["", "é", "\uffff", "\U0001f600", "https://example.org/people/"]
    numbers = np.random.default_rng(0).integers(30_000, size=120_000).tolist()
    users = [f"{stems[number % len(stems)]}{number}" for number in numbers]
    ratings = Ratings.from_frame(frame_of(user=users, item=np.arange(len(users))))
    assert ratings.users.tolist() == sorted(set(users))
    assert ratings.users[ratings.matrix.tocsc().indices].tolist() == users


def test_wide_with_an_index():
    frame = pd.DataFrame({20: [NAN, 0, NAN], 3: [4, 5, NAN]}, index=["b", "a", "c"])
    ratings = Ratings.from_wide(frame)
    assert triples(ratings) == [("a", 3, 5), ("a", 20, 0), ("b", 3, 4)]
    assert ratings.users.tolist() == ["a", "b", "c"]
    assert triples(Ratings(ratings, binary=True)) == [("a", 3, 1), ("a", 20, 1), ("b", 3, 1)]


@pytest.mark.parametrize("read", [lambda t, **o: Ratings(t.to_numpy(), **o), Ratings.from_wide])
def test_in_a_binary_table_zero_is_no_interaction(read):
    counts = pd.crosstab(pd.Series([0, 0, 1, 1]), pd.Series([1, 1, 0, 2]))
    flags = counts.clip(upper=1)
    for table in (counts, flags, counts > 0, flags.where(np.eye(2, 3) == 0), counts[counts > 0]):
        ratings = read(table, binary=True)
        assert triples(ratings) == [(0, 1, 1), (1, 0, 1), (1, 2, 1)]
        assert ratings.binary
    with pytest.raises(ValueError, match="0 could be a rating"):
        read(pd.DataFrame([[NAN, 0], [4, 5]]), binary=True)
    assert triples(Ratings(sp.coo_array(([0], ([0], [1]))), binary=True)) == [(0, 1, 1)]


def test_wide_with_a_column_of_users(frame_of):
    ratings = Ratings.from_wide(frame_of(user=[9, 8], tea=[None, 2], jam=[True, False]))
    assert triples(ratings) == [(8, "tea", 2), (9, "jam", 1)]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pl.DataFrame({"tea": [5, 5], "jam": [1, 2]}), "column 'tea' repeats 5"),
        (pd.DataFrame({"tea": [1, 2]}, index=["a", "a"]), "the index repeats 'a'"),
        (pd.DataFrame({"tea": ["good"]}), "column 'tea': 'good' is not a number"),
        (pd.DataFrame({" ": [1]}), "needs an item as its name"),
        (pd.DataFrame([[1, 2]], columns=["tea", "tea"]), "unique column names.*'tea'"),
        (pl.DataFrame({"user": [1]}), "no item columns"),
    ],
)
def test_bad_wide_frames(frame, message):
    with pytest.raises(ValueError, match=message):
        Ratings.from_wide(frame)
