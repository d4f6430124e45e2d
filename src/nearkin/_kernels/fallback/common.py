"""What the Numba kernels share: compiling, running on threads, and choosing the best."""

import functools
import itertools
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from ..interrupts import plain_interrupts
from ..protocol import Doubles, Indices, Job, Reals, Rows

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")
Array = TypeVar("Array", bound=NDArray[Any])


def _compile(function: Function, counts_references: bool, reorders: bool) -> Function:
    # Threads come from Python: Numba's own threading layers break under fork or concurrent callers.
    # The options are always given, since a kernel would otherwise inherit its first caller's.
    options = {
        "_nrt": counts_references,
        # A call copies every field of every array that it passes.
        "forceinline": not counts_references and not reorders,
        "fastmath": {"reassoc", "contract"} if reorders else False,
    }
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return cast(Function, compiler(function))


def kernel(function: Function) -> Function:
    return _compile(function, counts_references=True, reorders=False)


def lean_kernel(function: Function) -> Function:
    """A kernel that makes no array, and so need not count references to those that it passes on."""
    return _compile(function, counts_references=False, reorders=False)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be added in any order, so that they can be vectorised."""
    return _compile(function, counts_references=True, reorders=True)


def lean_summing_kernel(function: Function) -> Function:
    return _compile(function, counts_references=False, reorders=True)


def read_only(array: Array) -> Array:
    """Numba would compile once more for each mix of writable and read-only arguments."""
    view = array.view()
    view.flags.writeable = False
    return view


def frozen(rows: Rows) -> Rows:
    return Rows(
        read_only(rows.starts), read_only(rows.indices), read_only(rows.values), rows.columns
    )


def in_blocks(
    size: int, job: Job, work: Callable[[int, int], Result], grain: int = 16
) -> list[Result]:
    """The results of work(begin, end) over [0, size), in order. Each begins at a whole `grain`.

    Compiled code cannot be interrupted, so blocks grow only while they take less than 0.1 s.
    Other threads join once a block shows that enough is left to repay them.
    """
    if size <= grain:
        return [work(0, size)]
    results: dict[int, Result] = {}
    helpers: list[Future[None]] = []
    lock, taken, seconds_each = threading.Lock(), 0, math.inf

    def take_blocks(leads: bool) -> None:
        nonlocal taken, seconds_each
        try:
            for longest in (grain * 16**turn for turn in itertools.count()):
                with lock:
                    most = min(longest, 0.1 / seconds_each, (size - taken) / (1 + 2 * len(helpers)))
                    begin = taken
                    end = taken = min(size, begin + grain * max(1, math.ceil(most / grain)))
                if begin == size:
                    return
                start = time.perf_counter()
                results[begin] = work(begin, end)
                seconds_each = (time.perf_counter() - start + 1e-9) / (end - begin)
                if leads and job.report:
                    job.report(end / size)
                if leads and not helpers and (size - end) * seconds_each > 5e-4:
                    pool = _helpers(os.getpid())
                    helpers.extend(pool.submit(take_blocks, False) for _ in range(job.threads - 1))
        finally:  # after an error too, the others take no more
            with lock:
                taken = size

    try:
        with plain_interrupts():
            take_blocks(True)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[begin] for begin in sorted(results)]


def sum_over_parts(size: int, cost: float, job: Job, work: Callable[[slice], Doubles]) -> Doubles:
    """For one pass over `size` rows that costs `cost` operations in all.

    The parts do not depend on the threads and are added in order, so threads change no bit.
    """
    if cost < 3e6:
        return work(slice(0, size))
    few = min(8, 2 + cost // 2e7 * 2)  # each round of parts wakes the threads
    count = int(min(size, max(few, cost // 2e8)))
    parts = [slice(size * n // count, size * (n + 1) // count) for n in range(count)]
    total = None
    for first in range(0, count, job.threads):
        others = [
            _helpers(os.getpid()).submit(work, p) for p in parts[first + 1 : first + job.threads]
        ]
        for sums in (work(parts[first]), *(other.result() for other in others)):
            total = sums if total is None else total + sums
    assert total is not None
    return total


@functools.cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Kept, since a pass may take less time than a thread takes to start. A fork needs its own."""
    return ThreadPoolExecutor(os.cpu_count())


@kernel
def places_of_best(scores: Reals, indices: Indices, k: int) -> NDArray[np.intp]:
    """The places of the k highest scores, in order of index. A tie goes to the lower index."""
    if len(scores) <= k:
        return np.argsort(indices)
    floor = np.partition(scores, len(scores) - k)[len(scores) - k]
    above = np.flatnonzero(scores > floor)
    tied = np.flatnonzero(scores == floor)
    places = np.concatenate((above, tied[np.argsort(indices[tied])[: k - len(above)]]))
    return places[np.argsort(indices[places])]
