"""A job whose result cannot fit in memory is refused at once, with its size."""

import re
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import nearkin as nk
from nearkin._base import checks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MEMORY = 200e6  # of the machine that the tests pretend to run on
_random = np.random.default_rng(9)
FEW, MANY = _random.normal(size=(400, 2)), _random.normal(size=(200_000, 2))
OWN_CLASS = np.arange(400)
WIDE = _random.normal(size=(3, 400))


def asking(model, query, X=FEW, y=OWN_CLASS):
    return partial(getattr(model.fit(X, y), query), MANY)


def ratings():
    return sp.csr_array((np.ones(20_000), (np.arange(20_000) // 2, np.arange(20_000) % 10_001)))


# Each makes what is needed, and gives the call that is to be refused.
JOBS = {
    "distances": lambda: partial(nk.pairwise_distances, MANY, FEW),
    "neighbours": lambda: asking(nk.NearestNeighbors(400), "kneighbors"),
    "k-means' distances": lambda: asking(nk.KMeans(400, max_iter=1), "transform"),
    "neighbours' shares": lambda: asking(nk.KNeighborsClassifier(1), "predict_proba"),
    "a tree's shares": lambda: asking(nk.DecisionTreeClassifier(), "predict_proba"),
    "a forest's shares": lambda: asking(nk.RandomForestClassifier(2), "predict_proba"),
    "a forest's leaves": lambda: asking(nk.RandomForestRegressor(400, max_depth=1), "apply"),
    "a tree's classes": lambda: partial(nk.DecisionTreeClassifier().fit, MANY[:5000], range(5000)),
    "very many trees": lambda: partial(nk.RandomForestRegressor(10**6).fit, FEW, OWN_CLASS),
    "large trees": lambda: partial(nk.RandomForestRegressor(2000).fit, MANY[:4000], range(4000)),
    "a map's distances": lambda: asking(nk.SelfOrganizingMap((20, 20), max_iter=1), "transform"),
    "PCA's scores": lambda: partial(nk.PCA().fit(WIDE).transform, sp.csr_array((200_000, 400))),
    "PCA's points": lambda: asking(nk.PCA(2), "inverse_transform", WIDE),
    "a dense copy": lambda: partial(nk.KMeans().fit, sp.eye_array(20_000)),
    "a model's dummies": lambda: partial(nk.PCA(nominal=[0]).fit, MANY[:10_000]),
    "prepared dummies": lambda: partial(nk.Preprocessor(nominal=[0]).fit_transform, MANY[:10_000]),
    "bins": lambda: partial(nk.Preprocessor(bins=10**7).fit, FEW),
    "a wide regression": lambda: partial(nk.LinearRegression().fit, np.eye(2, 10_000), [0, 1]),
    "a network's shares": lambda: asking(nk.MLPClassifier(2, max_iter=1), "predict_proba"),
    "a perceptron's sums": lambda: asking(nk.Perceptron(max_iter=1), "decision_function"),
    "a perceptron's units": lambda: partial(nk.Perceptron().fit, MANY, np.arange(200_000) % 400),
    "machines": lambda: partial(nk.SVC().fit, MANY[:2000], np.arange(2000)),
    "one against one": lambda: asking(
        nk.SVC(decision_function_shape="ovo"), "decision_function", y=OWN_CLASS % 20
    ),
    "a huge map": lambda: partial(nk.SelfOrganizingMap((3000, 3000)).fit, FEW),
    "a huge network": lambda: partial(nk.MLPRegressor((10**5, 10**5)).fit, FEW, OWN_CLASS),
    "a confusion matrix": lambda: partial(nk.evaluate, np.arange(10_000), np.arange(10_000)),
    "a pivot table": lambda: partial(
        nk.CategoryMerger([0], outcome="classes").fit, pd.DataFrame(MANY[:5000]), np.arange(5000)
    ),
    "recommendations": lambda: partial(nk.Popular().fit(ratings()).recommend, n=10_000),
    "similarities": lambda: partial(nk.pairwise_similarity, np.ones((10_000, 1))),
    "EASE": lambda: partial(nk.EASE().fit, ratings()),
}


def test_a_machine_for_many_classes_predicts_without_holding_every_pair(monkeypatch):
    model = nk.SVC(kernel="linear").fit(np.eye(5), list("abcde"))
    monkeypatch.setattr("nearkin.margins.svc._MOST_PAIR_VALUES", 10)
    assert model.predict(np.eye(5)).tolist() == list("abcde")
    assert model.decision_function(np.eye(5)).argmax(axis=1).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("job", JOBS)
def test_a_result_too_large_is_refused_before_it_is_begun(job, monkeypatch):
    run = JOBS[job]()
    monkeypatch.setattr(checks, "physical_memory", lambda: MEMORY)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"need [\d,.]+ GB, and this machine has 0.2") as error:
            run()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert float(re.search(r"need (\S+)", str(error.value))[1].replace(",", "")) > MEMORY / 1e9
    assert peak < MEMORY / 5
