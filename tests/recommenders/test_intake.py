"""Data that could mean two things are read rightly, or refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import nearkin as nk
from nearkin.cli import main

LOG = nk.datasets.ratings(60, 40)
ROWS = LOG[["user", "item", "rating"]].to_numpy()
NAN = np.nan


@pytest.mark.parametrize(
    "rows",
    [
        [(1, 3, 5)],
        [(1, 3), (2, 4)],
        ROWS,
        np.c_[ROWS, np.arange(len(ROWS))],
        np.r_[ROWS, [[1, 2, NAN], [NAN, 2, 3]]],
    ],
)
def test_rows_of_a_log_are_not_taken_for_a_matrix(rows):
    model = nk.ItemKNN().fit(LOG)
    for call in (model.fit, model.update, lambda test: nk.evaluate_recommender(model, test)):
        with pytest.raises(ValueError, match="could be a user, an item and a rating"):
            call(rows)
    assert len(model.ratings_) == len(LOG)
    assert model.fit(nk.Ratings(rows)).ratings_.matrix.shape == np.shape(rows)


@pytest.mark.parametrize("top", [5, 100])
def test_a_narrow_matrix_with_blanks_is_a_matrix(top):
    X = np.random.default_rng(0).integers(1, top + 1, (50, 3)).astype(float)
    X[0, 2] = NAN
    model = nk.ItemKNN().fit(X)
    assert model.recommend(0).items.tolist() == [2]
    assert model.update([[NAN, NAN, 4]]).ratings_.matrix[0, 2] == 4


def test_a_matrix_joins_only_a_model_whose_ids_are_positions():
    batch = sp.coo_array(([2.5], ([1], [3])))
    model = nk.ItemKNN().fit(LOG.assign(user=LOG.user + 1))
    for call in (model.update, lambda test: nk.evaluate_recommender(model, test)):
        with pytest.raises(ValueError, match="a matrix has no ids"):
            call(batch)
    assert model.update(nk.Ratings(batch)).ratings_.matrix[1, 3] == 2.5
    with pytest.raises(ValueError, match="could be a user"):
        nk.ItemKNN().fit(LOG).update([(0, 1, 1)])


def test_a_zero_in_a_dense_batch_is_nothing_to_a_binary_model():
    model = nk.Popular().fit(nk.Ratings(np.eye(5), binary=True)).update([[1, 1, 1, 1, 0]])
    assert model.recommend(0).items.tolist() == [4]


def test_a_series_is_items_or_ratings_by_item():
    model, own = nk.ItemKNN().fit(LOG), LOG[LOG.user == 1]

    def answer(history):
        return model.recommend_for(history).scores.tolist()

    items, ratings = own["item"], own.set_index("item").rating
    for column in (items, items.rename("movieId").astype(float), own.set_index("user")["item"]):
        assert answer(column) == answer(items.tolist())
    bare = ratings.rename_axis(None)
    for series in (ratings, bare, bare.rename(None), bare.rename("ann"), bare.astype(int)):
        assert answer(series) == answer(ratings.to_dict())
    low = pd.Series([2, 3], [17, 30], name="thing")
    for series in (items.rename(None), items.rename(None).astype("category"), low):
        with pytest.raises(TypeError, match="items or their ratings"):
            answer(series)
    model.fit(LOG.astype({"item": str}))
    assert answer(items.astype(str).rename(None)) == answer(items.astype(str).tolist())


@pytest.fixture
def read(tmp_path):
    def read(rows):
        (tmp_path / "log.csv").write_text("user,item,rating,time\n" + rows.replace(" ", "\n"))
        return nk.Ratings.read(tmp_path / "log.csv")

    return read


def test_ids_from_a_file_join_a_model_of_text_ids(read, tmp_path, capsys):
    old, new = "a,85123A,1,1 a,22423,2,2 9,85123A,3,3 ", "9,22423,4,4 10,9,5,5 10,22423,1,6"
    model = nk.ItemKNN().fit(read(old))
    nk.save(model, tmp_path / "m")
    main(["recommend", str(tmp_path / "m"), "--for", "9"])
    assert "9,1,22423," in capsys.readouterr().out
    first = pickle.loads(pickle.dumps(read(new).split_at(5)[0]))
    assert nk.evaluate_recommender(model, first).ndcg == 1
    with pytest.raises(TypeError, match="ids are text"):  # where "007" may have lost its zeros
        model.update(read(new).to_frame())
    merged = model.update(read(new)).ratings_.to_frame()
    pd.testing.assert_frame_equal(merged, read(old + new).to_frame())


def test_a_file_does_not_turn_a_models_integer_ids_into_text(read):
    with pytest.raises(TypeError, match=r"item ids are integers.*fit on text ids"):
        nk.ItemKNN().fit(read("1,22423,4,4")).update(read("1,85123A,1,1"))
