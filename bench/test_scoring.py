"""Top-10 lists from our default model, beside peers that are handed its similarities."""

import functools

import numpy as np
import pytest
import scipy.sparse as sp
import similaripy
import workloads
from implicit.nearest_neighbours import ItemItemRecommender, NearestNeighboursScorer

import nearkin as nk

SHAPES = ["movies-20m", "shop-10m", "movies-1m"]


@functools.lru_cache(maxsize=1)
def fitted(shape):
    ratings = workloads.ratings(shape)
    model = nk.ItemKNN().fit(ratings)
    return ratings, model, model.similarity_.T.tocsr()


def check(shape, user, items):
    """The items have the highest evidence, by float64 SciPy."""
    ratings, _, lists = fitted(shape)
    history = ratings[[user]].astype(np.float64)
    evidence = (history @ lists).toarray()[0]
    evidence[history.indices] = 0
    scores = np.pad(evidence[items], (0, 10 - len(items)))  # a peer's list may be short
    np.testing.assert_allclose(np.sort(scores), np.sort(evidence)[-10:], rtol=1e-5)


@pytest.mark.parametrize("contender", ["nearkin", "similaripy"])
@pytest.mark.parametrize("shape", SHAPES)
def test_many_users(race, shape, contender):
    ratings, model, lists = fitted(shape)
    users = np.arange(min(20_000, ratings.shape[0]))
    histories = ratings[users]

    def ours():
        return model.recommend(users).items

    def theirs():
        return similaripy.dot_product(
            histories,
            lists,
            k=10,
            filter_cols=histories,
            verbose=False,
            format_output="csr",
            num_threads=nk.info().threads,
        )

    job = f"top 10 for {len(users):,} users, {shape}"
    found, _ = race(job, contender, ours if contender == "nearkin" else theirs)
    for user in range(50):
        items = found.reshape(-1, 10)[user] if contender == "nearkin" else found[[user]].indices
        check(shape, user, items)


@pytest.mark.parametrize("contender", ["nearkin", "implicit"])
@pytest.mark.parametrize("shape", SHAPES)
def test_one_user(race, shape, contender):
    ratings, model, lists = fitted(shape)
    users = np.random.default_rng(0).integers(ratings.shape[0], size=2000).tolist()
    peer = ItemItemRecommender()
    peer.similarity = sp.csr_matrix(lists, dtype=np.float64)
    peer.scorer = NearestNeighboursScorer(peer.similarity)
    # Cutting out a user's row would cost the peer more than its scoring, so that is not timed.
    histories = [sp.csr_matrix(ratings[[user]], dtype=np.float64) for user in users]

    def ours():
        return [model.recommend(user).items for user in users]

    def theirs():
        return [peer.recommend(*pair)[0] for pair in zip(users, histories, strict=True)]

    run = ours if contender == "nearkin" else theirs
    answers, _ = race(f"top 10 for one user, {shape}", contender, run, rounds=5, calls=len(users))
    for user, items in zip(users[:50], answers, strict=False):
        check(shape, user, items)
