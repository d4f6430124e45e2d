import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

import nearkin as nk

# By popularity the items are w, x, y, z.
TRAIN = pd.DataFrame({"user": [1, 1, 1, 2, 2, 3, 4], "item": list("wxywxwz")})
TEST = pd.DataFrame({"user": [1, 3, 3, 3, 4, 9], "item": ["z", "y", "z", "new", "y", "w"]})


def rated(seed, rows, users, items):
    random = np.random.default_rng(seed)
    user, item = np.divmod(random.choice(users * items, rows, replace=False), items)
    return pd.DataFrame({"user": user, "item": item, "rating": random.integers(0, 6, rows)})


@pytest.mark.parametrize(
    "kind", [pd.DataFrame, nk.Ratings, lambda f: pl.DataFrame(f.to_dict("list"))]
)
def test_a_case_worked_by_hand(kind):
    # The lists are z for user 1; x, y for 3; and w, x for 4 and for 9, who is cold.
    result = nk.evaluate_recommender(nk.Popular().fit(TRAIN), kind(TEST), n=2)
    users = result.per_user
    assert users.user.tolist() == [1, 3, 4, 9]
    assert users.cold.tolist() == [False, False, False, True]
    assert users.held_out.tolist() == [1, 3, 1, 1]
    assert users.ndcg.tolist() == pytest.approx([1, 0.386853, 0, 1], abs=1e-6)
    assert result.ndcg == pytest.approx(0.596713, abs=1e-6)
    assert (result.precision, result.hit_rate, result.coverage) == (0.375, 0.75, 1)
    assert result.recall == pytest.approx(7 / 12)
    assert (result.cold_users, result.new_item_pairs, result.seen_pairs) == (1, 1, 0)
    assert np.isnan([result.rmse, result.mae]).all()


def test_it_prints_as_a_table():
    result = nk.evaluate_recommender(nk.Popular().fit(TRAIN), TEST, n=1)
    assert repr(result).splitlines() == [
        "users        4 (1 cold)",
        "test pairs   6 (1 of new items)",
        "nDCG@1       0.5000",
        "precision@1  0.5000",
        "recall@1     0.5000",
        "hit rate@1   0.5000",
        "coverage@1   0.7500",
    ]


@pytest.mark.parametrize("n", [3, 100])
@pytest.mark.parametrize("kind", ["Popular", "ItemKNN", "UserKNN", "EASE"])
def test_it_agrees_with_a_loop_over_the_users(kind, n):
    frame = rated(0, 500, users=40, items=30)
    is_test = (frame.index % 4 == 0) | (frame.user % 9 == 0) | (frame["item"] % 7 == 0)
    model, test = getattr(nk, kind)().fit(frame[~is_test]), frame[is_test]
    expected, listed = [], set()
    for user, rows in test.groupby("user"):
        items = model.recommend(user, n).items.tolist()
        ranks = [rank for rank, item in enumerate(items, 1) if item in set(rows["item"])]
        ideal = sum(1 / np.log2(rank + 2) for rank in range(min(n, len(rows))))
        errors = model.predict(user, rows["item"]) - rows.rating
        ndcg = sum(1 / np.log2(rank + 1) for rank in ranks) / ideal
        shares = len(ranks) / n, len(ranks) / len(rows)
        expected.append([ndcg, *shares, (errors**2).mean() ** 0.5, errors.abs().mean()])
        listed.update(items)
    result = nk.evaluate_recommender(model, test, n)
    columns = ["ndcg", "precision", "recall", "rmse", "mae"]
    np.testing.assert_allclose(result.per_user[columns], expected)
    assert result.coverage == len(listed) / 25
    errors = model.predict(test.user, test["item"]) - test.rating
    assert result.rmse == pytest.approx((errors**2).mean() ** 0.5)
    assert result.mae == pytest.approx(errors.abs().mean())


def test_pairs_that_were_trained_on_are_reported():
    train, test = rated(0, 200, users=20, items=30), rated(1, 300, users=25, items=35)
    both = train.merge(test, on=["user", "item"])
    assert (both.rating_x == 0).any()
    with pytest.warns(UserWarning, match=f"{len(both)} of the 300 test pairs"):
        result = nk.evaluate_recommender(nk.ItemKNN().fit(train), test)
    assert result.seen_pairs == len(both)
    assert f"also trained on  {len(both)}" in repr(result)


def test_in_a_matrix_an_empty_row_is_no_test_user_and_is_cold_in_training():
    model = nk.Popular().fit(sp.csr_array([[1, 0, 0], [1, 1, 0], [0, 0, 0]]))
    result = nk.evaluate_recommender(model, sp.csr_array([[0, 0, 1], [0, 0, 0], [1, 0, 0]]), n=1)
    assert result.per_user[["user", "cold", "hits"]].to_numpy().tolist() == [[0, 0, 0], [2, 1, 1]]
    assert result.new_item_pairs == 1


def test_only_new_items_score_nothing():
    test = pd.DataFrame({"user": [1, 8], "item": "new", "plays": [3, 4]})
    assert nk.evaluate_recommender(nk.ItemKNN().fit(TRAIN), test).ndcg == 0


def test_the_errors_are_those_of_the_model_as_it_was():
    train, test = nk.Ratings(rated(0, 300, users=20, items=30)).split(random_state=0)
    model = nk.ItemKNN().fit(train)
    expected, result = (
        nk.evaluate_recommender(model, test).rmse,
        nk.evaluate_recommender(model, test),
    )
    model.fit(test)
    assert result.rmse == expected


@pytest.mark.parametrize(
    ("model", "test", "n", "message"),
    [
        (nk.ItemKNN(), TEST, 10, "not fitted"),
        (TRAIN, TEST, 10, "takes a fitted recommender"),
        (None, TEST, 0, "n must be at least 1"),
        (None, TEST.astype(str), 10, "user ids are integers"),
        (None, sp.csr_array((2, 2)), 10, "test has no ratings"),
    ],
)
def test_bad_input(model, test, n, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.evaluate_recommender(nk.Popular().fit(TRAIN) if model is None else model, test, n)


def by_the_protocol(frame):
    is_test = np.random.default_rng(0).random(len(frame)) < 0.2
    train, test = nk.Ratings(frame[~is_test]), nk.Ratings(frame[is_test])
    return [nk.evaluate_recommender(kind().fit(train), test) for kind in (nk.Popular, nk.ItemKNN)]


def test_movietweetings(real_data):
    lines = (real_data / "movietweetings-100k.dat").read_text().split()
    rows = [line.split("::")[:3] for line in lines]
    popular, items = by_the_protocol(pd.DataFrame(rows, columns=["user", "item", "rating"]))
    assert (popular.ndcg, items.ndcg) == pytest.approx((0.108, 0.125), abs=0.001)
    assert items.rmse == pytest.approx(1.54, abs=0.015)


def test_online_retail(real_data):
    lines = pd.read_csv(real_data / "online-retail.csv.gz", dtype={"StockCode": str})
    bought = lines[lines.CustomerID.notna() & (lines.Quantity > 0)]
    popular, items = by_the_protocol(bought[["CustomerID", "StockCode"]].drop_duplicates())
    assert (popular.ndcg, items.ndcg) == pytest.approx((0.056, 0.247), abs=0.001)


def test_the_command_refuses_options_that_none_of_its_models_would_use(tmp_path):
    from nearkin.cli.recommenders import evaluate

    (tmp_path / "log.csv").write_text("user,item\n1,1\n1,2\n2,1\n2,3\n3,1\n")
    with pytest.raises(ValueError, match="--model ease has no neighbours, so takes no k"):
        evaluate(tmp_path / "log.csv", models=["ease"], k=5)
