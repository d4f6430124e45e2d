import numpy as np
import pandas as pd
import pytest

import nearkin as nk


@pytest.mark.parametrize("draw", [nk.datasets.ratings, nk.datasets.loans])
def test_the_seed_alone_decides(draw):
    pd.testing.assert_frame_equal(draw(), draw())
    assert not draw().equals(draw(random_state=1))
    with pytest.raises(ValueError, match="at least 1"):
        draw(0)


def test_the_log_holds_the_matrix_and_has_tastes_to_learn():
    ratings = nk.Ratings(nk.datasets.ratings())
    assert (ratings.matrix != nk.datasets.ratings_matrix()[:, ratings.items]).nnz == 0
    assert np.unique(ratings.matrix.data).tolist() == [1, 2, 3, 4, 5]
    train, test = ratings.split_at("2025-11-01")
    popular, ease = (nk.evaluate_recommender(m.fit(train), test) for m in (nk.Popular(), nk.EASE()))
    assert ease.ndcg > 1.1 * popular.ndcg


def test_the_loans_have_blanks_and_a_risk_to_learn():
    loans = nk.datasets.loans()
    assert loans.columns[loans.isna().any()].tolist() == ["job", "debt_ratio"]
    assert 0.7 < nk.compare(loans, "default", "regression", random_state=0).test.auc < 0.9
