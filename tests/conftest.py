import importlib.util
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from nearkin._kernels import kernels
from nearkin._kernels.native import INSTRUCTION_SETS

os.environ["MPLBACKEND"] = "Agg"
# A shell's background job inherits an ignored SIGINT, which the tests of Ctrl-C would wait on.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[
        HealthCheck.function_scoped_fixture,
        HealthCheck.too_slow,
        HealthCheck.differing_executors,
    ],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that the project does not ship."""
    folder = os.environ.get("NEARKIN_TEST_DATA")
    if not folder:
        pytest.skip("NEARKIN_TEST_DATA does not name the folder of public data sets")
    return Path(folder)


def _run_on(name, monkeypatch):
    monkeypatch.setenv("NEARKIN_BACKEND", "numba" if name == "numba" else "native")
    monkeypatch.setenv("NEARKIN_ISA", name if name in INSTRUCTION_SETS else "")
    kernels.cache_clear()
    yield name
    kernels.cache_clear()


@pytest.fixture(params=["native", "numba"])
def backend(request, monkeypatch):
    """Runs a test on each back end."""
    yield from _run_on(request.param, monkeypatch)


@pytest.fixture(params=[*INSTRUCTION_SETS, "numba"])
def target(request, monkeypatch):
    """Runs a test on each instruction set that this CPU has, and on Numba."""
    yield from _run_on(request.param, monkeypatch)


@pytest.fixture(scope="session")
def textbook():
    """Reads a data set of "Data Mining for Business Analytics" from the dmba package."""
    import pandas as pd

    folder = Path(importlib.util.find_spec("dmba").origin).parent / "csvFiles"
    return lambda name: pd.read_csv(folder / f"{name}.csv.gz")
