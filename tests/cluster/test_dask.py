import os
import signal
import subprocess
import sys
import threading
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from reference import assert_top, dense, similarity, skewed

import nearkin as nk

X = skewed(150, 60, "half stars")
X = X[~np.isnan(X).all(axis=1)]
LOG = nk.Ratings(X).to_frame().sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=50,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def spread(frame, parts=3):
    return dd.from_pandas(frame, parts)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "pearson"},
        {"metric": "jaccard", "shrinkage": 0},
        {"norms": "co-rated", "min_overlap": 3},
        {"weighting": "tfidf"},
        {"weighting": "bm25"},
    ],
    ids=str,
)
def test_every_metric_equals_the_definition_and_one_machine(client, options):
    model = nk.distributed.fit(nk.ItemKNN(7, **options), spread(LOG))
    assert_top(dense(model.similarity_), similarity(X.T, **{"shrinkage": 10, **options}), 7, 1e-12)
    local = nk.ItemKNN(7, **options).fit(LOG)
    np.testing.assert_array_equal(model.similarity_.indices, local.similarity_.indices)


@pytest.mark.filterwarnings("ignore:dropped 2")
@pytest.mark.parametrize("form", ["text", "binary", "float32", "one item"])
def test_lists_equal_those_of_one_machine(client, form):
    frame = {
        "text": LOG.astype({"user": str, "item": str}),
        "binary": pd.concat([LOG, LOG[:50]], ignore_index=True).drop(columns="rating"),
        "float32": LOG.astype({"rating": np.float32}),
        "one item": LOG[LOG.item == 3].reset_index(drop=True),
    }[form].copy()
    frame.loc[:1, "user"] = None
    parts = spread(frame, 11)
    parts = dd.concat([parts, parts[parts.item != parts.item].partitions[0]])  # an empty one
    model, local = nk.distributed.fit(nk.ItemKNN(None), parts), nk.ItemKNN(None).fit(frame)
    lists = nk.distributed.recommend(model, parts, n=4).compute().reset_index(drop=True)
    pd.testing.assert_frame_equal(
        lists, local.recommend(n=4).to_frame(), check_dtype=form != "text"
    )


def test_other_histories_and_unknown_items(client):
    model = nk.ItemKNN().fit(LOG)
    histories = pd.DataFrame(
        {"who": [-1, -1, -1, -2], "what": [3, 999, 5, 999], "how": [1, 2, 4, 5]}
    )
    lists = nk.distributed.recommend(
        model, spread(histories), user="who", item="what", rating="how"
    )
    expected = [*model.recommend_for({}).items, *model.recommend_for({3: 1, 5: 4}).items]
    assert lists.compute().item.tolist() == expected


def test_conflicting_ratings_need_times(client):
    later = LOG[:40].assign(rating=LOG.rating[:40] + 1, day=2)
    frame = pd.concat([later, LOG.assign(day=1), later], ignore_index=True)
    with pytest.raises(ValueError, match=r"different ratings.*time="):
        nk.distributed.fit(nk.ItemKNN(), spread(frame.drop(columns="day")))
    with pytest.raises(ValueError, match="their times are equal"):
        nk.distributed.fit(nk.ItemKNN(), spread(frame.assign(day=1)), time="day")
    model = nk.distributed.fit(nk.ItemKNN(), spread(frame), time="day")
    local = nk.ItemKNN().fit(pd.concat([LOG, later]).drop(columns="day"))
    np.testing.assert_allclose(model.similarity_.toarray(), local.similarity_.toarray())


@pytest.mark.parametrize(
    ("times", "problem"),
    [({"time": "noon"}, "cannot read 'noon'"), ({"date": 1, "time": 2}, "name the time column")],
)
def test_unclear_times_matter_only_where_ratings_conflict(client, times, problem):
    frame = LOG.assign(**times)
    model = nk.distributed.fit(nk.ItemKNN(7), spread(frame))
    assert_top(dense(model.similarity_), similarity(X.T, shrinkage=10), 7, 1e-12)
    twice = pd.concat([frame, frame[:1].assign(rating=9)], ignore_index=True)
    with pytest.raises(ValueError, match=f"different ratings.*{problem}"):
        nk.distributed.fit(nk.ItemKNN(), spread(twice))


def rivals(times, ratings=(1, 2, 3, 4)):
    """In two partitions, of which the first holds two ratings of one pair."""
    return pd.DataFrame(
        {"user": [1, 1, 2, 2], "item": [7, 7, 7, 8], "rating": ratings, "time": times}
    )


@pytest.mark.parametrize("kind", ["string", "category"])
@pytest.mark.parametrize("time", ["time", None])
@pytest.mark.parametrize(
    ("telling", "later"), [("13/02/2024", 1), ("2/13/24 9:30 PM", 2)], ids=["day", "month"]
)
def test_one_partition_tells_the_others_the_order_of_dates(client, telling, later, time, kind):
    frame = rivals(["01/02/2024", "02/01/2024", None, telling]).astype({"time": kind})
    model = nk.distributed.fit(nk.ItemKNN(shrinkage=0), spread(frame, 2), time=time)
    assert model.similarity_[0, 1] == pytest.approx(3 / np.hypot(later, 3))


@pytest.mark.parametrize(
    ("ratings", "values"),
    [
        (["1.250", "1.250", "4,5", "2"], (1250, 4.5)),
        (["1,250", "1,250", "4,5", "2"], (1.25, 4.5)),
        (["1,250", "1,250", "4.5", "2"], (1250, 4.5)),
        (["1.250", "1.250", "4", "2"], (1.25, 4)),
    ],
    ids=str,
)
def test_one_partition_tells_the_others_the_decimal_mark(client, ratings, values):
    model = nk.distributed.fit(nk.ItemKNN(shrinkage=0), spread(rivals(0, ratings), 2))
    assert model.similarity_[0, 1] == pytest.approx(values[1] / np.hypot(*values))


@pytest.mark.parametrize(
    ("frame", "row"),
    [
        (rivals(["13/02/2024", "14/02/2024", "2024-01-01", "02/13/2024"]), 3),
        (rivals(["01/01/2024", "01/02/2024", "03/04/2024", "2024-01-01"]), 1),
        (rivals(["01/02/2024", "02/01/2024", "13/02/2024", "noon"]), 3),
        (rivals(["2024-01-01", "2024-01-02", "17", "18"]), 2),
        (rivals(range(4), ["2", "1.250", "4,5", "4.5"]), 1),
    ],
    ids=["both orders", "no order", "no date", "dates and numbers", "both marks"],
)
def test_text_that_one_machine_refuses_is_refused_alike(client, frame, row):
    with pytest.raises(ValueError, match=f"row {row} ") as local:
        nk.Ratings.from_frame(frame, time="time")
    with pytest.raises(ValueError, match=f"partition {row // 2}, row {row % 2} ") as error:
        nk.distributed.fit(nk.ItemKNN(), spread(frame, 2), time="time")
    assert str(error.value).partition(", column")[2] == str(local.value).partition(", column")[2]


def test_only_a_partition_that_lacks_a_clue_is_read_twice(client, tmp_path):
    frame = rivals(["01/02/2024", "02/01/2024", "03/01/2024", "13/02/2024"])

    def read(first):
        with (tmp_path / str(first)).open("a") as tally:
            tally.write("|")
        return frame[first : first + 2]

    parts = dd.from_map(read, [2, 0], meta=frame[:0])
    nk.distributed.fit(nk.ItemKNN(), parts)
    # The first is also sampled, to find the columns.
    assert [(tmp_path / name).read_text() for name in "20"] == ["||", "||"]


def test_an_empty_first_partition_does_not_hide_the_ratings(client):
    parts = spread(LOG.rename(columns={"rating": "value"}).assign(line_no=LOG.index))
    with pytest.raises(ValueError, match="'value' may hold ratings"):
        nk.distributed.fit(nk.ItemKNN(), parts[parts.line_no > len(LOG) // 2])


def test_a_bad_cell_is_placed_in_its_partition(client):
    frame = pd.DataFrame({"user": range(6), "item": 1, "rating": [1, 2, 3, 4, 5, np.inf]})
    with pytest.raises(ValueError, match=r"partition 2, row 1 .*'rating': inf"):
        nk.distributed.fit(nk.ItemKNN(), spread(frame))


def test_a_block_of_users_who_have_seen_everything(client):
    frame = pd.DataFrame({"user": list("aabbc"), "item": list("xyxyx")})
    lists = nk.distributed.recommend(nk.ItemKNN().fit(frame), spread(frame)).compute()
    assert lists[["user", "item"]].to_numpy().tolist() == [["c", "y"]]


def test_histories_without_ratings_have_the_highest(client):
    model, frame = nk.ItemKNN().fit(LOG), pd.DataFrame({"user": 1, "item": [3, 5]})
    lists = nk.distributed.recommend(model, spread(frame, 2)).compute()
    np.testing.assert_allclose(lists.score, model.recommend_for({3: 5, 5: 5}).scores)


def test_the_model_holds_no_histories(client, tmp_path):
    nk.save(nk.distributed.fit(nk.ItemKNN(), spread(LOG)), tmp_path / "model")
    model, local = nk.load(tmp_path / "model"), nk.ItemKNN().fit(LOG)
    assert not hasattr(model, "ratings_")
    pd.testing.assert_frame_equal(model.similar(5), local.similar(5))
    pd.testing.assert_frame_equal(*(m.recommend_for([4, 9], 50).to_frame() for m in (model, local)))
    for call in (
        model.recommend,
        lambda: model.predict(1, 1),
        lambda: model.explain(1, 1),
        lambda: model.update(LOG),
    ):
        with pytest.raises(ValueError, match=r"nk\.distributed\.recommend"):
            call()
    assert len(model.fit(LOG).recommend(1)) == 10


def test_bad_input(client):
    for model, frame, message in [
        (nk.UserKNN(), spread(LOG), "takes an ItemKNN"),
        (nk.ItemKNN(), LOG, "expected a Dask DataFrame"),
        (nk.ItemKNN(), spread(LOG.assign(rating=np.nan)), "no complete row"),
        (nk.ItemKNN(metric="pearson"), spread(LOG[["user", "item"]]), "data are binary"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            nk.distributed.fit(model, frame)


def test_a_worker_is_killed_during_a_fit(client):
    killed = []

    def kill_once_blocks_have_met():
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            states = client.run(
                lambda dask_worker: (
                    os.getpid(),
                    any("meet" in str(key) for key in dask_worker.state.tasks),
                )
            )
            killed.extend([pid for pid, is_meeting in states.values() if is_meeting][:1])
        os.kill(killed[0], signal.SIGKILL)

    killer = threading.Thread(target=kill_once_blocks_have_met)
    killer.start()
    model = nk.distributed.fit(nk.ItemKNN(7), spread(LOG), block_size=len(LOG) // 14)
    assert killed, "the fit ended before the kill"
    killer.join()
    assert (model.similarity_ != nk.ItemKNN(7).fit(LOG).similarity_).nnz == 0


def test_without_a_client_it_starts_a_local_cluster(tmp_path):
    (tmp_path / "main.py").write_text(
        "import dask.dataframe as dd, distributed, nearkin as nk\n"
        "if __name__ == '__main__':\n"
        "    log = dd.from_dict({'user': [1, 1, 2], 'item': [7, 8, 7]}, npartitions=2)\n"
        "    model = nk.distributed.fit(nk.ItemKNN(), log)\n"
        "    print(nk.distributed.recommend(model, log).compute().item.tolist())\n"
        "    print(distributed.get_client().cluster.scheduler.http_server.port == 8787)\n"
    )
    done = subprocess.run(
        [sys.executable, tmp_path / "main.py"], capture_output=True, text=True, timeout=120
    )
    assert (done.stdout, done.returncode) == ("[8]\nFalse\n", 0)


@pytest.mark.parametrize("rating", ["c", 2])
def test_recommend_reads_the_columns_of_the_fit(client, tmp_path, rating):
    log = spread(LOG.set_axis(["a", "b", "c"], axis=1).assign(rating=6 - LOG["rating"]))
    nk.save(nk.distributed.fit(nk.ItemKNN(), log, "a", "b", rating), tmp_path / "model")
    found = nk.distributed.recommend(nk.load(tmp_path / "model"), log, 3).compute()
    expected = nk.ItemKNN().fit(nk.Ratings(X)).recommend(range(len(X)), 3).to_frame()
    np.testing.assert_allclose(found.sort_values(["user", "rank"]).score, expected.score, 1e-5)


def test_recommend_takes_no_other_column_for_the_fits_ratings(client):
    log = LOG.rename(columns={"rating": "plays"}).assign(score=6 - LOG["rating"])
    model = nk.distributed.fit(nk.ItemKNN(), spread(log), rating="plays")
    found, expected = (
        nk.distributed.recommend(model, spread(log.rename(columns={"plays": name})), 3).compute()
        for name in ("Plays", "plays")
    )
    pd.testing.assert_frame_equal(found, expected)
    with pytest.raises(ValueError, match="ratings in 'plays'"):
        nk.distributed.recommend(model, spread(log.drop(columns="plays")))
