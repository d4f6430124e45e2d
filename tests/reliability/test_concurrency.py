"""Every family of kernels under threads, nested jobs, fork and Ctrl-C.

Forks and signals happen in a process of their own, which calls `play`.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.model_selection import GridSearchCV

import nearkin as nk

HANG = 60  # seconds
JOBS = {"n_jobs": 3}
SEEDED = {"random_state": 0, **JOBS}


def table(rows, columns):
    random = np.random.default_rng(0)
    X = random.random((rows, columns))
    return X, X[:, 0] + random.random(rows) > 1


def ratings(users, items, share=0.2, seed=0):
    random = np.random.default_rng(seed)  # SciPy 1.14 knows it only by this name
    return sp.random_array((users, items), density=share, format="csr", random_state=random)


@cache
def folder():
    return TemporaryDirectory()


@cache
def csv_file(rows):
    lines = "".join(f"{row},name {row % 7},{row / 8}\n" for row in range(1000))
    (path := Path(folder().name, f"{rows}.csv")).write_text("a,b,c\n" + lines * (rows // 1000))
    return path


X, Y = table(1500, 12)
RATINGS = ratings(600, 300)
MORE = pd.DataFrame({"user": [0, 1, 600], "item": [5, 300, 7], "rating": [0.5, 0.25, 1]})


class Family(NamedTuple):
    fit: Callable  # a small fit, yet large enough to be shared among threads
    use: Callable  # the answers of what `fit` returned
    long: Callable  # a call on it that takes seconds, and far longer where that is cheap

    def answers(self):
        return self.use(self.fit())


def refit(rows, columns, **parameters):
    return lambda model: partial(model.set_params(**parameters).fit, *table(rows, columns))


def predictions(model):
    return model.predict(X)


def lists(model):
    return model.recommend().items


FAMILIES = {
    "similarity": Family(
        lambda: nk.ItemKNN(**JOBS).fit(RATINGS),
        lists,
        lambda model: partial(model.fit, 1 + table(4, 200_000)[0]),
    ),
    "ranking": Family(
        lambda: nk.UserKNN(**JOBS).fit(RATINGS),
        lambda model: [
            *model.recommend(range(200), by="rating").scores,
            *model.recommend(7).scores,
        ],
        lambda model: partial(model.recommend, np.zeros(3_000_000, int), n=1, by="rating"),
    ),
    "update": Family(
        lambda: nk.ItemKNN(**JOBS).fit(RATINGS).update(MORE),
        lists,
        lambda model: partial(model.update, 1 + table(4, 200_000)[0]),
    ),
    "neighbours": Family(
        lambda: nk.KNeighborsRegressor(p=3, algorithm="plain", **JOBS).fit(X[:300], Y[:300]),
        predictions,
        lambda model: partial(model.predict, table(1_000_000, 12)[0]),
    ),
    "k-means": Family(
        lambda: nk.KMeans(5, max_iter=5, **SEEDED).fit(X),
        predictions,
        refit(20_000, 12, n_clusters=200, n_init=10_000),
    ),
    "trees": Family(
        lambda: nk.DecisionTreeClassifier(**SEEDED).fit(X, Y),
        lambda model: model.predict(X[:, ::-1]),
        refit(200_000, 24),
    ),
    "forests": Family(
        lambda: nk.RandomForestClassifier(4, **SEEDED).fit(X, Y),
        lambda model: model.predict_proba(X),
        refit(20_000, 12, n_estimators=20_000),
    ),
    "networks": Family(
        lambda: nk.MLPRegressor(tol=1, n_iter_no_change=1, **SEEDED).fit(X, Y),
        predictions,
        refit(20_000, 12, max_iter=10**6, n_iter_no_change=10**6),
    ),
    "regression": Family(
        lambda: nk.LogisticRegression(**JOBS).fit(X, Y),
        lambda model: model.predict_proba(X),
        refit(12_000, 1200),
    ),
    "svm": Family(
        lambda: nk.SVC(**JOBS).fit(X[:400], Y[:400]),
        lambda model: model.decision_function(X),
        refit(400_000, 12),
    ),
    "itemsets": Family(
        lambda: nk.frequent_itemsets(X > 0.5, 0.1, **JOBS),
        lambda found: found.support,
        lambda _: partial(nk.frequent_itemsets, table(20_000, 150)[0] > 0.5, 0.05, **JOBS),
    ),
    "reading": Family(
        lambda: nk.read_table(csv_file(1000)),
        lambda frame: frame.to_numpy(),
        lambda _: partial(nk.read_table, csv_file(2_000_000)),
    ),
}
each_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)


def at_once(calls):
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait(HANG)
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls, timeout=10 * HANG))


@each_family
@pytest.mark.usefixtures("backend")
def test_threads_share_one_new_model_while_others_fit(family):
    expected, model = family.answers(), family.fit()
    for found in at_once([partial(family.use, model)] * 5 + [family.answers] * 3):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.usefixtures("backend")
def test_updates_from_many_threads_all_count():
    news = [MORE.assign(user=700 + user) for user in range(6)]
    model, in_turn = (nk.ItemKNN(**JOBS).fit(RATINGS) for _ in range(2))
    at_once([partial(model.update, more) for more in news] + [partial(lists, model)] * 2)
    np.testing.assert_array_equal(lists(model), lists(in_turn.update(pd.concat(news))))


def answers_of(name):
    return FAMILIES[name].answers()


def nested(workers):
    """Models with threads of their own, within the jobs of joblib and of a grid search."""
    searches = [
        (nk.KNeighborsClassifier(**JOBS), {"n_neighbors": [1, 9]}),
        (nk.RandomForestClassifier(4, **SEEDED), {"max_depth": [2, 6]}),
        (nk.SVC(**JOBS), {"C": [0.1, 1]}),
    ]

    def scores(model, grid, n_jobs):
        search = GridSearchCV(model, grid, cv=2, n_jobs=n_jobs, refit=False, error_score="raise")
        return search.fit(X[:600], Y[:600]).cv_results_["mean_test_score"]

    expected = [*map(answers_of, FAMILIES), *(scores(*search, 1) for search in searches)]
    with joblib.parallel_config(workers):
        found = joblib.Parallel(2, timeout=HANG)(map(joblib.delayed(answers_of), FAMILIES))
        found += [scores(*search, 2) for search in searches]
    names = [*FAMILIES, *(repr(model) for model, _ in searches)]
    return dict(zip(names, map(np.array_equal, found, expected), strict=True))


def agrees_in_a_child(call, expected):
    if (child := os.fork()) == 0:
        signal.alarm(HANG)
        try:
            os._exit(0 if np.array_equal(call(), expected) else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


def fork_while_busy(family):
    """After use, and then while another thread fits and predicts without a break."""
    model, stop = family.fit(), threading.Event()
    expected = family.use(model)

    def keep_busy():
        while not stop.is_set():
            np.testing.assert_array_equal(family.answers(), expected)

    def both():
        return [family.use(model), family.answers()]

    agreed = [agrees_in_a_child(both, [expected] * 2)]
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        agreed.append(agrees_in_a_child(both, [expected] * 2))
        stop.set()
        busy.result()
    return all(agreed)


def fork_at_each_kernel():
    """Another thread updates and ranks, and waits before each kernel with the locks it holds."""
    model, agreed = nk.ItemKNN(**JOBS).fit(RATINGS), {}
    expected = FAMILIES["update"].answers()

    def update_and_rank():
        return lists(model.update(MORE))

    def fork_from_another_thread(frame, event, _):
        name = frame.f_code.co_name
        if event == "call" and "_kernels" in frame.f_code.co_filename and "job" in frame.f_locals:
            with ThreadPoolExecutor(1) as pool:
                agreed[name] = pool.submit(agrees_in_a_child, update_and_rank, expected).result()

    sys.setprofile(fork_from_another_thread)
    update_and_rank()
    sys.setprofile(None)
    return agreed


def is_stopped_by_ctrl_c(call):
    start, finished = time.process_time(), threading.Event()

    def press():
        # The call's own work sets the moment, so that a busy machine hardly moves it.
        while time.process_time() < start + 0.15 and not finished.wait(0.005):
            pass
        os.kill(os.getpid(), signal.SIGINT)

    try:
        threading.Thread(target=press).start()
        call()
        finished.set()
        time.sleep(HANG)  # until the late signal comes
    except KeyboardInterrupt:
        return not finished.is_set()
    raise AssertionError("the call swallowed Ctrl-C")


def survives_ctrl_c(family):
    expected = family.answers()
    for _ in range(5):  # the thread that presses may get no turn before the call ends
        if is_stopped_by_ctrl_c(family.long(model := family.fit())):
            return np.array_equal([family.use(model), family.answers()], [expected] * 2)
    return False


def for_each(check):
    names = FAMILIES if nk.info().backend == "native" else ON_NUMBA
    return {name: check(FAMILIES[name]) for name in names}


# The fallback is slow, so it runs one family for each way in which it uses threads.
ON_NUMBA = ["ranking", "trees", "forests", "networks"]
SCENARIOS = {
    "fork": partial(for_each, fork_while_busy),
    "fork-in-update": fork_at_each_kernel,
    "ctrl-c": partial(for_each, survives_ctrl_c),
    "joblib-processes": partial(nested, "loky"),
}


def assert_all_true(outcomes):
    assert outcomes
    assert [name for name, outcome in outcomes.items() if not outcome] == []


def play(scenarios):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    for scenario in scenarios:
        print(scenario, outcomes := SCENARIOS[scenario](), flush=True)
        assert_all_true(outcomes)


@pytest.mark.usefixtures("backend")
def test_jobs_nest_within_the_threads_of_joblib():
    assert_all_true(nested("threading"))


@pytest.mark.parametrize(
    ("backend", "scenarios"),
    [("native", list(SCENARIOS)), ("numba", ["fork", "fork-in-update", "ctrl-c"])],
    indirect=["backend"],
    ids=["native", "numba"],
)
def test_forks_signals_and_worker_processes(backend, scenarios):
    code = f"from {Path(__file__).stem} import play; play({scenarios})"
    command, here = [sys.executable, "-c", code], Path(__file__).parent
    run = subprocess.run(command, cwd=here, capture_output=True, text=True, timeout=10 * HANG)
    assert run.returncode == 0, run.stdout + run.stderr
