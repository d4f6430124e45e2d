"""Keeping BLAS's threads out of the way of the kernels'."""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_WIDEST = 1200  # beyond which a factorisation is long enough to gain from threads
_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


def _release_in_child() -> None:
    """It lacks the threads that would."""
    global _lock, _holders
    _lock, _holders = threading.Lock(), 0
    _limit.close()


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_release_in_child)


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  # which loads the second BLAS
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread(width: int = 0) -> Iterator[None]:
    """For work that is shared among our own threads, between factorisations of this width.

    NumPy and SciPy each have a pool whose threads spin after a call. With ours that makes three on
    the same cores, and a Cholesky factor of width 170 then takes 30 ms in place of 0.1.
    """
    global _holders
    if width > _WIDEST:
        yield
        return
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders = max(_holders - 1, 0)
            if not _holders:
                _limit.close()
