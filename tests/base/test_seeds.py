import numpy as np
import pytest

import nearkin as nk

X = np.random.default_rng(0).normal(size=(40, 4))
Y = X[:, 0] * X[:, 1] > 0
DRAWS = {
    "ratings": lambda seed: nk.Ratings(X).split(0.5, seed)[0].matrix.data,
    "rows": lambda seed: nk.split(X, random_state=seed)[0],
    "tree": lambda seed: (
        nk.DecisionTreeClassifier(max_features=1, random_state=seed).fit(X, Y).apply(X)
    ),
    "forest": lambda seed: nk.RandomForestClassifier(3, random_state=seed).fit(X, Y).apply(X),
    "perceptron": lambda seed: nk.Perceptron(random_state=seed).fit(X, Y).coef_,
    "network": lambda seed: nk.MLPRegressor(random_state=seed).partial_fit(X, Y).predict(X),
    "map": lambda seed: nk.SelfOrganizingMap(init="random", random_state=seed).fit(X).weights_,
}


def global_state(seed):
    np.random.seed(seed)  # noqa: NPY002  # which None follows, as in scikit-learn


@pytest.mark.parametrize("name", DRAWS)
def test_every_random_state_takes_the_same_kinds(name):
    draw = DRAWS[name]
    for kind in (int, np.random.default_rng, np.random.RandomState, global_state):
        first, again, other = (draw(kind(seed)).tolist() for seed in (1, 1, 2))
        assert first == again != other
    for bad in (-1, 0.5, "a", True):
        with pytest.raises((TypeError, ValueError), match="random_state must be"):
            draw(bad)
