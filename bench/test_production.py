"""Updating, loading and evaluating a recommender, each beside the plain way to the same end."""

import numpy as np
import pandas as pd
import pytest
import workloads

import nearkin as nk


@pytest.mark.parametrize("contender", ["nearkin", "a refit"])
@pytest.mark.parametrize(
    ("shape", "kind", "metric", "ids"),
    [
        ("shop-10m", nk.ItemKNN, "cosine", "known ids"),
        ("shop-10m", nk.ItemKNN, "cosine", "new ids"),
        ("shop-10m", nk.ItemKNN, "pearson", "known ids"),
        ("shop-10m", nk.UserKNN, "cosine", "known ids"),
        ("movies-20m", nk.ItemKNN, "cosine", "known ids"),
    ],
)
def test_update(race, shape, kind, metric, ids, contender):
    """New ratings go to users and items by their present share."""
    matrix, rng = workloads.ratings(shape), np.random.default_rng(0)
    model, cells = kind(metric=metric).fit(matrix), matrix.tocoo()

    def draw():
        new = pd.DataFrame({"user": rng.choice(cells.row, 100), "item": rng.choice(cells.col, 100)})
        if ids == "new ids":  # which sort first, so that every place moves
            new.iloc[:10, 0], new.iloc[10:20, 1] = np.int32(-rng.integers(1, 10**6, (2, 10)))
        return new.assign(rating=rng.integers(1, 6, 100))

    batches, job = (
        [draw() for _ in range(3)],
        f"update by 100, {kind.__name__} {metric}, {shape}, {ids}",
    )
    if contender == "nearkin":
        race(job, contender, lambda: model.update(batches.pop()))
        assert len(model.ratings_) > matrix.nnz
    else:
        race(
            job, contender, lambda: model.fit(model.ratings_), rounds=1 if kind is nk.UserKNN else 2
        )


@pytest.mark.parametrize("contender", ["nearkin", "reading its bytes"])
@pytest.mark.parametrize("ids", ["integer", "text"])
def test_load(race, tmp_path, ids, contender):
    frame = nk.Ratings(workloads.ratings("shop-10m")).to_frame()
    frame = frame.astype({"user": str, "item": str}) if ids == "text" else frame
    nk.save(nk.ItemKNN().fit(frame), path := tmp_path / "model")
    del frame
    read = nk.load if contender == "nearkin" else np.fromfile
    assert (
        race(f"load, shop-10m, {ids} ids", contender, lambda: read(path), rounds=5)[0] is not None
    )


@pytest.mark.parametrize("contender", ["nearkin", "nine fits"])
def test_tuning(race, contender):
    train, validation = nk.Ratings(workloads.ratings("movies-1m")).split(random_state=0)
    ks, shrinkages = [10, 30, 100], [0, 10, 100]

    def best():
        if contender == "nearkin":
            return nk.tune_recommender(
                nk.ItemKNN(), train, validation, ks, shrinkages
            ).table.ndcg.max()
        models = (nk.ItemKNN(k, shrinkage=s).fit(train) for k in ks for s in shrinkages)
        return max(nk.evaluate_recommender(model, validation).ndcg for model in models)

    assert race("tune 3 k x 3 shrinkages, movies-1m", contender, best)[0] > 0.1
