"""Multilayer networks beside PyTorch and scikit-learn, and the perceptron beside scikit-learn."""

import functools
import time
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
import sklearn.linear_model
import sklearn.neural_network
import torch
import workloads

import nearkin as nk

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
EPOCHS = 3
ACCURACIES = defaultdict(dict)  # means over three seeds, which differ by about 0.01


@functools.lru_cache(maxsize=1)
def data(name):
    if name == "Fashion-MNIST":
        return *workloads.fashion(), *workloads.fashion("t10k")
    rows, columns = name.split(", ")[0].split("k x ")
    rows = 1000 * int(rows)
    X, y = workloads.table(rows + 50_000, int(columns))
    X = X.astype(np.float64 if "float64" in name else np.float32)
    return X[:rows], y[:rows], X[rows:], y[rows:]


class Torch:
    """The usual loop, with the data in memory and the fused Adam."""

    def __init__(self, hidden, batch_size, max_iter, random_state):
        self.hidden, self.batch_size, self.epochs = hidden, batch_size, max_iter
        torch.manual_seed(random_state)

    def fit(self, X, y):
        X, y = torch.from_numpy(X), torch.from_numpy(y).long()
        layers = []
        for inputs, units in pairwise([X.shape[1], *self.hidden, int(y.max()) + 1]):
            layers += [torch.nn.Linear(inputs, units, dtype=X.dtype), torch.nn.ReLU()]
        self.network = torch.nn.Sequential(*layers[:-1])
        optimiser = torch.optim.Adam(self.network.parameters(), fused=True)
        for _ in range(self.epochs):
            for batch in torch.randperm(len(X)).split(self.batch_size):
                optimiser.zero_grad()
                outputs = self.network(X.index_select(0, batch))
                torch.nn.functional.cross_entropy(outputs, y[batch]).backward()
                optimiser.step()
        return self

    def score(self, X, y):
        return np.mean(self.network(torch.from_numpy(X)).argmax(1).numpy() == y)


NETWORKS = {
    "nearkin": nk.MLPClassifier,
    "scikit-learn": sklearn.neural_network.MLPClassifier,
    "PyTorch": Torch,
}


@functools.cache
def peak_rate(dtype):
    """Multiply-adds a second of BLAS on large squares, the best that this machine shows."""
    square, times = np.ones((3072, 3072), dtype), []
    for _ in range(5):
        start = time.perf_counter()
        square @ square
        times.append(time.perf_counter() - start)
    time.sleep(0.5)  # BLAS's threads spin for a while
    return 3072**3 / min(times)


@pytest.mark.parametrize("contender", NETWORKS)
@pytest.mark.parametrize(
    ("name", "hidden", "batch"),
    [
        ("200k x 30", (64, 32), 64),
        ("Fashion-MNIST", (128,), 128),
        ("Fashion-MNIST", (300, 100), 200),
        ("50k x 77", (65, 33, 17), 50),
        ("50k x 77", (512, 512), 256),
        ("50k x 77", (1000, 1000), 1000),
        ("100k x 13, float64", (100,), 200),
        ("10k x 9", (21,), 1),
    ],
    ids=str,
)
def test_training(race, benchmark, name, hidden, batch, contender):
    X, y, X_test, y_test = data(name)

    def fit(kind, seed):
        return NETWORKS[kind](hidden, batch_size=batch, max_iter=EPOCHS, random_state=seed).fit(
            X, y
        )

    job, models = f"network {hidden}, batch {batch}, {name}", []
    race(job, contender, lambda: models.append(fit(contender, len(models))))
    accuracy = ACCURACIES[job][contender] = np.mean([m.score(X_test, y_test) for m in models])
    print(f"{job}: {contender} has accuracy {accuracy:.4f}")
    if contender == "nearkin":
        sizes = [coefs.size for coefs in models[0].coefs_]
        rate = EPOCHS * len(X) * (3 * sum(sizes) - sizes[0]) / benchmark.stats.stats.min
        print(f"{job}: {rate / 1e9:.0f} G multiply-adds a second, {rate / peak_rate(X.dtype):.0%}")
    assert ACCURACIES[job].get("nearkin", accuracy) > max(accuracy - 0.01, 0.8)


def test_a_small_network_reaches_88_percent_on_fashion_mnist():
    X, y, X_test, y_test = data("Fashion-MNIST")
    model = nk.MLPClassifier((128,), batch_size=128, max_iter=15, random_state=0).fit(X, y)
    print(f"accuracy {model.score(X_test, y_test):.4f} after {model.n_iter_} epochs")
    assert model.score(X_test, y_test) >= 0.88


@pytest.mark.parametrize("contender", ["nearkin", "scikit-learn"])
@pytest.mark.parametrize(("rows", "calls"), [(1, 1000), (50_000, 1)])
@pytest.mark.parametrize("name", ["200k x 30", "Fashion-MNIST"])
def test_predicting(race, name, rows, calls, contender):
    X, y = data(name)[:2]
    model = NETWORKS[contender](max_iter=1, random_state=0).fit(X[:20_000], y[:20_000])
    job = f"network (100,) predicts {rows:,} x {X.shape[1]}"
    answers, _ = race(
        job,
        contender,
        lambda: [model.predict(X[:rows]) for _ in range(calls)],
        rounds=5,
        calls=calls,
    )
    assert rows == 1 or np.mean(answers[0] == y[:rows]) > 0.7


@pytest.mark.parametrize("contender", ["nearkin", "scikit-learn"])
@pytest.mark.parametrize("name", ["200k x 30", "1k x 9"])
def test_perceptron(race, name, contender):
    X, y, X_test, y_test = data(name)
    model = (nk if contender == "nearkin" else sklearn.linear_model).Perceptron()
    race(f"perceptron, {name}", contender, lambda: model.fit(X, y), rounds=5)
    assert nk.Perceptron().fit(X, y).score(X_test, y_test) > model.score(X_test, y_test) - 0.01
