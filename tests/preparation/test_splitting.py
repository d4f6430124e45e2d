import datetime as dt
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import nearkin as nk
from nearkin.preparation.splitting import row_parts

COLUMNS = {"row": list(range(20)), "kind": ["a", "a", "b", None] * 5}


def lengths(parts):
    return [part.shape[0] for part in parts]


@pytest.mark.parametrize(
    ("count", "sizes", "expected"),
    [
        (5960, (0.6, 0.2, 0.2), [3576, 1192, 1192]),
        (24, (0.6, 0.2, 0.2), [14, 5, 5]),
        (7, (0.6, 0.2, 0.2), [4, 2, 1]),
        (15, (0.7, 0.3), [11, 4]),
        (100, (0.29, 0.71), [29, 71]),
        (10, (1 / 3, 1 / 3, 1 / 3), [4, 3, 3]),
        (10, (0.8, 0, 0.2), [8, 0, 2]),
    ],
)
@pytest.mark.parametrize("way", [None, "stratify", "groups", "time"])
def test_sizes_are_the_rounded_shares(count, sizes, expected, way):
    options = {way: np.arange(count)} if way else {}
    parts = nk.split(np.arange(count), sizes, random_state=0, **options)
    assert lengths(parts) == expected
    assert sorted(np.concatenate(parts)) == list(range(count))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_every_kind_of_frame_gets_the_same_rows(make):
    parts = nk.split(make(COLUMNS), stratify="kind", random_state=1)
    expected = row_parts(20, stratify=COLUMNS["kind"], random_state=1)
    assert {type(part) for part in parts} == {type(make(COLUMNS))}
    assert [np.asarray(part["row"]).tolist() for part in parts] == list(map(list, expected))
    assert [np.count_nonzero(rows % 4 == 3) for rows in expected] == [3, 1, 1]


@pytest.mark.parametrize("make", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_a_sparse_matrix_keeps_its_format(make):
    X = np.arange(30).reshape(10, 3)
    pairs = zip(nk.split(make(X), random_state=0), nk.split(X, random_state=0), strict=True)
    for part, dense in pairs:
        assert type(part) is make
        np.testing.assert_array_equal(part.toarray(), dense)


def test_a_frame_keeps_its_index_and_is_not_shared():
    frame = pd.DataFrame(COLUMNS, index=range(120, 100, -1))
    for part in nk.split(frame, stratify=pd.Series(COLUMNS["kind"]), random_state=0):
        assert (part.index == 120 - part["row"]).all()
        part["row"] = -1
    assert frame["row"].tolist() == COLUMNS["row"]


@pytest.mark.parametrize("way", [None, "stratify", "groups"])
def test_the_seed_decides_and_any_row_may_be_drawn(way):
    options = {way: np.arange(20) // 2} if way else {}
    draws = [row_parts(20, random_state=seed, **options)[2].tolist() for seed in [*range(40), 0]]
    assert draws[0] == draws[-1]
    assert set(itertools.chain(*draws)) == set(range(20))


@given(
    st.lists(st.integers(1, 12), min_size=20, max_size=60),
    st.sampled_from([(0.6, 0.2, 0.2), (0.5, 0.5), (0.35, 0.3, 0.2, 0.1, 0.05)]),
)
def test_each_class_is_within_a_row_of_its_share(classes, sizes):
    y = np.repeat(np.arange(len(classes)), classes)
    parts = nk.split(y, sizes, stratify=y, random_state=0)
    assert lengths(parts) == lengths(nk.split(y, sizes, random_state=0))
    for part in parts:
        share = np.array(classes) * len(part) / len(y)
        assert abs(np.bincount(part, minlength=len(classes)) - share).max() < 1


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([30, 30, 12, 8, 11, 9], [60, 20, 20]),
        ([98, 1, 1], [98, 1, 1]),
        ([80, *[1] * 20], [80, 10, 10]),
        (range(1, 25), [180, 60, 60]),
    ],
)
@pytest.mark.parametrize("seed", range(4))
def test_groups_stay_whole_and_come_near_the_sizes(groups, expected, seed):
    labels = np.repeat(np.arange(len(groups)), groups)
    parts = nk.split(labels, groups=labels, random_state=seed)
    assert lengths(parts) == expected
    assert sum(len(set(part)) for part in parts) == len(groups)


@pytest.mark.parametrize(
    "times",
    [
        [10, 9, 30, 2.5],
        ["10 May 2024", "9 May 2024", "1 Jan 2025", "31 Dec 2023"],
        pd.Categorical(["10", "9", "30", "2"]),
        [dt.date(2024, month, 1) for month in (10, 9, 12, 2)],
        pd.to_datetime([10, 9, 30, 2], unit="D", utc=True),
        pd.PeriodIndex(["2024Q3", "2024Q2", "2025Q1", "2023Q4"], freq="Q"),
        pd.Categorical(["Wed", "Tue", "Fri", "Mon"], ["Mon", "Tue", "Wed", "Fri"], ordered=True),
    ],
)
def test_the_earliest_rows_come_first(times):
    parts = nk.split(pd.DataFrame({"when": times}), (0.5, 0.5), time="when")
    assert [part.index.tolist() for part in parts] == [[3, 1], [0, 2]]


@pytest.mark.parametrize(
    ("days", "expected"),
    [([5, 3, 1, 1], [5, 3, 2]), ([1, 1, 8], [1, 1, 8]), ([8, 1, 1], [8, 1, 1]), ([10], [6, 2, 2])],
)
def test_rows_of_one_time_stay_together_if_they_can(days, expected):
    assert lengths(row_parts(10, time=np.repeat(np.arange(len(days)), days))) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": (60, 40)}, "add up to 1"),
        ({"sizes": (1.5, -0.5)}, "add up to 1"),
        ({"sizes": 0.8}, "each part's share"),
        ({"sizes": (0.99, 0.01)}, "20 rows are too few"),
        ({"stratify": "Kind"}, "'Kind' for stratify among 'row', 'kind'"),
        ({"stratify": [1, 2]}, "each of the 20 rows"),
        ({"stratify": "kind", "groups": "row"}, "only one of"),
        ({"groups": [0, 1] * 10}, "2 distinct values, too few for 3 parts"),
        ({"time": [1, None] * 10}, "time is missing in row 1"),
        ({"time": [1, "a"] * 10}, "one kind"),
        ({"time": "kind"}, "cannot read 'a' as a time"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nk.split(pd.DataFrame(COLUMNS), **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [(nk.Ratings(np.eye(5)), "not Ratings"), (pl.LazyFrame(COLUMNS), "collect"), ("a.csv", "str")],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(TypeError, match=message):
        nk.split(data)
