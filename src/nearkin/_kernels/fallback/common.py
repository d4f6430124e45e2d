"""What the Numba kernels share: compiling, running on threads, and choosing the best."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from ..protocol import Indices, Job, Reals, Rows

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")
Array = TypeVar("Array", bound=NDArray[Any])


# Threads come from Python: Numba's own threading layers break under fork or concurrent callers.
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(**_OPTIONS)(function))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be added in any order, so that they can be vectorised."""
    return cast(Function, numba.njit(fastmath={"reassoc"}, **_OPTIONS)(function))


def read_only(array: Array) -> Array:
    """Numba would compile once more for each mix of writable and read-only arguments."""
    view = array.view()
    view.flags.writeable = False
    return view


def frozen(rows: Rows) -> Rows:
    return Rows(
        read_only(rows.starts), read_only(rows.indices), read_only(rows.values), rows.columns
    )


def in_blocks(size: int, job: Job, work: Callable[[int, int], Result]) -> list[Result]:
    """The results of work(begin, end) over [0, size), in order.

    Compiled code cannot be interrupted, so blocks grow only while they take less than 0.1 s.
    """
    block = 64
    if size <= block:
        return [work(0, size)]

    def timed(begin: int, end: int) -> Result:
        nonlocal block
        start = time.perf_counter()
        result = work(begin, end)
        block = max(1, int((end - begin) * min(2, 0.1 / (time.perf_counter() - start + 1e-9))))
        return result

    futures: list[Future[Result]] = []
    running: set[Future[Result]] = set()
    with ThreadPoolExecutor(job.threads) as pool:
        begin = 0
        while begin < size:
            end = min(size, begin + block)
            futures.append(pool.submit(timed, begin, end))
            running.add(futures[-1])
            if len(running) >= job.threads:
                running = wait(running, return_when=FIRST_COMPLETED).not_done
                if job.report:
                    job.report(begin / size)
            begin = end
    return [future.result() for future in futures]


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
