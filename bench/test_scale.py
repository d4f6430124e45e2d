"""From 1 to 100 million ratings, each job in a process of its own so that its peak is its own."""

import ctypes
import functools
import json
import mmap
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scale
import workloads

from nearkin._base import charts
from nearkin._kernels import kernels
from nearkin._kernels.protocol import Job, Rows, SimilarityRule

CHART = Path(__file__).parents[1] / "docs" / "images" / "scaling.png"


@functools.cache
def measured(job, shape, text_ids=False, share=1):
    command = [sys.executable, scale.__file__, job, workloads.log_file(shape, text_ids, share)]
    figures = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    shown = ", ".join(f"{name} {value:,.2f}" for name, value in figures.items())
    print(
        f"\nscale: {job}, {share:.0%} of {shape}, {'text' if text_ids else 'integer'} ids: {shown}"
    )
    return figures


def test_time_grows_no_faster_than_the_pairs():
    runs = [measured("item", "movies-100m", False, share) for share in (0.011, 0.03, 0.1, 0.3, 1)]
    ratings = [run["ratings"] / 1e6 for run in runs]
    figure = charts.axes(None, "", "").figure
    figure.clear()
    figure.set_size_inches(9, 3.6)
    time, memory = (
        charts.axes(ax, "million ratings", name)
        for ax, name in zip(figure.subplots(1, 2), ["seconds", "peak MB"], strict=True)
    )
    for place, step in enumerate(["read", "fit", "recommend"]):
        time.loglog(
            ratings, [run[step] for run in runs], "o-", color=charts.colour(place), label=step
        )
    memory.loglog(ratings, [run["peak MB"] for run in runs], "o-", color=charts.INK)
    charts.legend(time)
    figure.savefig(CHART)
    assert runs[-1]["fit"] / runs[-1]["pairs"] < 1.25 * runs[2]["fit"] / runs[2]["pairs"]


@pytest.mark.parametrize("shape", ["movies-100m", "shop-10m"])
def test_beside_similaripy(shape):
    peer = measured("similaripy", shape)["fit"]
    for ours in (measured("item", shape, False, 1), measured("item", shape, True)):
        assert ours["peak MB"] < 4000
        assert ours["read"] < peer
        assert ours["fit"] < peer / (5 if shape == "movies-100m" else 2)


@pytest.mark.parametrize(("shape", "users"), [("movies-20m", 138_493), ("shop-10m", 1_000_000)])
def test_all_users_have_neighbours(shape, users):
    assert measured("user", shape)["lists"] == 10 * users


def test_dask_with_small_workers():
    alone, cluster = measured("item", "movies-100m", False, 1), measured("dask", "movies-100m")
    assert cluster["frame MB"] * 1e6 > scale.WORKER_MEMORY
    assert (cluster["lists"], cluster["restarts"]) == (alone["lists"], 0)
    assert cluster["checksum"] == pytest.approx(alone["checksum"], rel=1e-12)
    total = alone["read"] + alone["fit"] + alone["recommend"]
    assert cluster["read and fit"] + cluster["recommend"] < 3 * total


def repeated(row, last, count):
    """`count` - 1 rows alike and then another. The same pages are mapped again and again."""
    memory, libc = mmap.mmap(-1, row.nbytes * count), ctypes.CDLL(None)
    array, file = np.frombuffer(memory, row.dtype), os.memfd_create("row")
    os.write(file, row.data)
    fixed = 0x10
    for begin in range(0, row.nbytes * (count - 1), row.nbytes):
        place, size = ctypes.c_void_p(array.ctypes.data + begin), ctypes.c_size_t(row.nbytes)
        libc.mmap(place, size, mmap.PROT_READ, mmap.MAP_SHARED | fixed, file, ctypes.c_long(0))
    os.close(file)
    array[-len(row) :] = last
    return array


@pytest.mark.skipif(sys.platform != "linux", reason="maps memory as Linux does")
def test_similarity_past_two_billion_entries():
    count, width = 514, 2**22
    indices, ones = np.arange(width, dtype=np.int32), np.ones(width, np.float32)
    values = repeated(ones, 1 + 2 * (indices % 2), count)
    rows = Rows(width * np.arange(count + 1), repeated(indices, indices, count), values, width)
    found = kernels().top_similarities(rows, SimilarityRule(count, False, False, 0, 1), Job(2))
    assert rows.starts[-2] > 2**31
    np.testing.assert_allclose(found.to_csr().toarray()[-1, :-1], 2 / 5**0.5, 1e-6)
