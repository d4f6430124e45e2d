"""The one reading of `random_state`. Recommenders use it too, so it needs no scikit-learn."""

import numbers
from typing import Any

import numpy as np

from . import checks

_SEEDS = 2**31 - 1


def as_seed(random_state: Any) -> int:
    """A number is its own seed. None draws from NumPy's global state, as in scikit-learn."""
    if isinstance(random_state, numbers.Integral):
        return checks.whole_number("random_state", random_state, least=0)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEEDS))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEEDS))
    if random_state is None or random_state is np.random:
        return int(np.random.randint(_SEEDS))  # noqa: NPY002
    raise ValueError(
        "random_state must be a whole number, a NumPy Generator or RandomState, or None, "
        f"not {random_state!r}"
    )


def as_random_state(random_state: Any) -> np.random.RandomState:
    if isinstance(random_state, np.random.RandomState):  # a new one takes long to make
        return random_state
    return np.random.RandomState(as_seed(random_state))
