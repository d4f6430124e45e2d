"""Times each job beside its peers, and ends with the table of ratios and peak memory."""

import timeit
from collections import defaultdict
from dataclasses import dataclass

import pytest
from memory import PeakMemory
from quiet import wait_for_idle_threads

import nearkin as nk

OURS = "nearkin"


@dataclass(frozen=True)
class Lap:
    seconds: float
    megabytes: float


LAPS: dict[str, dict[str, Lap]] = defaultdict(dict)


@pytest.fixture
def race(benchmark):
    """race(job, contender, run) times run() and returns its answer and its peak memory.

    `calls` is how many calls of the job one run makes.
    """

    def race(job, contender, run, *, rounds=3, calls=1):
        peaks = []

        def first_run_measures_memory():
            answer = run()
            if not peaks:
                peaks.append(memory.rise())
            return answer

        benchmark.group = job
        wait_for_idle_threads()
        memory = PeakMemory()
        answer = benchmark.pedantic(first_run_measures_memory, rounds=rounds)
        best = benchmark.stats.stats.min
        if best < 0.01:  # A few rounds of so short a job would time the interpreter's warming up.
            best = min(best, *timeit.repeat(run, "import gc; gc.enable()", number=1, repeat=30))
        LAPS[job][contender] = Lap(best / calls, peaks[0])
        return answer, peaks[0]

    return race


def _duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write(f"\n{nk.info()}\n")
    write("| job | nearkin | fastest peer | its time | ratio | peak MB, ours / its |")
    write("| --- | --: | --- | --: | --: | --: |")
    for job, laps in LAPS.items():
        peers = {name: lap for name, lap in laps.items() if name != OURS}
        if OURS in laps and peers:
            ours, name = laps[OURS], min(peers, key=lambda name: peers[name].seconds)
            peer = peers[name]
            write(
                f"| {job} | {_duration(ours.seconds)} | {name} | {_duration(peer.seconds)} "
                f"| {peer.seconds / ours.seconds:.1f}x "
                f"| {ours.megabytes:,.0f} / {peer.megabytes:,.0f} |"
            )
