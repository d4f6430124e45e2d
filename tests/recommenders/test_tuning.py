from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import nearkin as nk
from nearkin.recommenders import tuning


def parts(binary=False, dtype=np.float64):
    random = np.random.default_rng(0)
    is_rated = random.random((70, 50)) < np.linspace(0.6, 0.03, 50)
    matrix = np.where(is_rated, random.integers(0, 6, is_rated.shape), np.nan).astype(dtype)
    return nk.Ratings(nk.Ratings(matrix), binary=binary).split(random_state=0)


@pytest.mark.parametrize("kind", [nk.ItemKNN, nk.UserKNN])
@pytest.mark.parametrize(
    ("options", "data"),
    [
        ({}, {}),
        ({"metric": "pearson", "baseline": "mean"}, {}),
        ({"weighting": "bm25"}, {"dtype": np.float32}),
        ({"metric": "jaccard"}, {"binary": True}),  # many ties
    ],
)
def test_every_candidate_equals_a_fresh_fit(kind, options, data):
    (train, validation), model = parts(**data), kind(**options)
    ks, shrinkages = [1, 4, 15, None if data else 30], [0, 2.5, 40]
    start = tuning._without_neighbours(model, train)
    for candidate in tuning._candidates(start, ks, shrinkages):
        fresh = replace(candidate).fit(train).similarity_
        for name in ("indptr", "indices", "data"):
            np.testing.assert_array_equal(
                getattr(candidate.similarity_, name), getattr(fresh, name)
            )

    metric = "ndcg" if train.binary else "rmse"
    table = nk.tune_recommender(model, train, validation, ks, shrinkages, 5, metric).table
    assert len(table) == 12
    for row in table.to_dict("records"):
        fresh = replace(model, k=row.pop("k"), shrinkage=row.pop("shrinkage")).fit(train)
        expected = nk.evaluate_recommender(fresh, validation, 5)
        assert row == {name: getattr(expected, name) for name in row}


@pytest.mark.parametrize(("metric", "pick"), [("ndcg", "idxmax"), ("mae", "idxmin")])
def test_the_best_is_a_whole_model(metric, pick, tmp_path):
    (train, validation), model = parts(), nk.UserKNN(damping=2)
    result = nk.tune_recommender(model, train, validation, metric=metric)
    row, best = result.table.loc[getattr(result.table[metric], pick)()], result.best
    assert (best.k, best.shrinkage, best.damping) == (row.k, row.shrinkage, 2)
    assert not hasattr(model, "similarity_")
    nk.save(best, tmp_path / "best.nk")
    fresh = replace(best).fit(train)
    assert repr(nk.load(tmp_path / "best.nk").recommend()) == repr(fresh.recommend())
    assert repr(best.recommend_for({1: 5, 2: 3})) == repr(fresh.recommend_for({1: 5, 2: 3}))
    updated, expected = (each.update(validation).similarity_.toarray() for each in (best, fresh))
    np.testing.assert_allclose(updated, expected)


def test_what_is_left_out_stays_and_a_tie_goes_to_the_smaller_k():
    result = nk.tune_recommender(nk.ItemKNN(shrinkage=3), *parts(), k=np.array([90, 60, 90]))
    assert result.table[["k", "shrinkage"]].to_numpy().tolist() == [[60, 3], [90, 3]]
    assert repr(result).startswith("best k          60\nbest shrinkage  3\nnDCG@10")


def test_the_chart_has_a_line_for_each_shrinkage_and_rings_the_best():
    result = nk.tune_recommender(nk.ItemKNN(), *parts(), k=[None, 2, 9], shrinkage=[0, 20])
    ax = result.plot()
    *lines, ring = ax.lines
    assert [y for line in lines for y in line.get_ydata()] == result.table.ndcg.tolist()
    assert ring.get_ydata()[0] == result.table.ndcg.max()
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2", "9", "all"]
    assert "best k" in repr(result)
    plt.close(ax.figure)


def test_an_overlap_is_reported_once():
    train, _ = parts()
    with pytest.warns(UserWarning, match="validation pairs were also trained on") as caught:
        nk.tune_recommender(nk.ItemKNN(), train, train, k=[2, 3], shrinkage=[0, 1])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (nk.Popular(), {}, "takes an ItemKNN or a UserKNN"),
        (nk.ItemKNN(), {"k": 5}, "k must list"),
        (nk.ItemKNN(), {"k": []}, "k is empty"),
        (nk.ItemKNN(), {"k": [5, 0]}, "k must be at least 1"),
        (nk.ItemKNN(), {"shrinkage": [-1]}, "shrinkage must be at least 0"),
        (nk.ItemKNN(), {"metric": "cosine"}, "metric must be one of 'ndcg'"),
        (nk.ItemKNN(), {"metric": "rmse"}, "needs ratings"),
        (nk.ItemKNN(metric="pearson"), {}, "these data are binary"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.tune_recommender(model, *parts(binary=True), **options)
