"""What a computation runs on, and how it shows its progress."""

import functools
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .._kernels import kernels
from .._kernels.interrupts import plain_interrupts
from .._kernels.protocol import Job
from .checks import whole_number

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@dataclass(frozen=True)
class Info:
    """The back end ("native" or "numba"), its instruction set, and the default threads."""

    backend: str
    isa: str
    threads: int


def info() -> Info:
    """What nearkin runs on in this process."""
    return Info(kernels().backend, kernels().isa, thread_count(None))


@functools.cache
def _container_cpus() -> float:
    with suppress(OSError, ValueError):  # no control group, or the quota "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return math.ceil(quota / period)
    return math.inf


def thread_count(n_jobs: int | None) -> int:
    """None is every CPU that the process may use, capped by OMP_NUM_THREADS; -2 is one fewer."""
    cpus = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    cpus = int(min(cpus, _container_cpus()))
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(cpus, int(cap) or cpus) if cap.isdecimal() else cpus
    wanted = whole_number("n_jobs", n_jobs, least=-(2**31))
    if wanted == 0:
        raise ValueError("n_jobs must not be 0: give a number of threads, or -1 for all")
    # Far more threads than CPUs would only multiply scratch memory.
    return min(wanted, 8 * cpus) if wanted > 0 else max(1, cpus + 1 + wanted)


def job_for_cells(cells: int, n_jobs: int | None = None) -> Job:
    """For one pass over a table, which is too short to show and may be too short to share."""
    return Job(thread_count(n_jobs) if cells > 250_000 else 1)


@contextmanager
def progress() -> Iterator[None]:
    """Within this block, long computations show a bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty() or _display.get():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def running(description: str, n_jobs: int | None) -> Iterator[Job]:
    """The job for one step of a computation, with a bar if progress is on show."""
    threads, display = thread_count(n_jobs), _display.get()
    with plain_interrupts():
        if display is None:
            yield Job(threads)
            return
        task = display.add_task(description, total=None)
        try:
            yield Job(threads, lambda done: display.update(task, total=1, completed=done))
        finally:
            display.remove_task(task)
