"""From a file or a frame with text ids to everyone's top 10, beside pandas and similaripy."""

import functools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import similaripy
import workloads

import nearkin as nk


@functools.lru_cache(maxsize=1)
def log_of(shape):
    cells = workloads.ratings(shape).tocoo()
    order = np.random.default_rng(0).permutation(cells.nnz)
    columns = {"user": cells.row, "item": cells.col, "rating": cells.data.astype(int)}
    frame = pd.DataFrame({name: column[order] for name, column in columns.items()})
    return frame.assign(user="u" + frame.user.astype(str), item="i" + frame.item.astype(str))


def by_similaripy(frame):
    (rows, users), (columns, items) = pd.factorize(frame.user), pd.factorize(frame.item)
    ratings = sp.csr_array((frame.rating.to_numpy(np.float32), (rows, columns)))
    options = {"verbose": False, "format_output": "csr", "num_threads": nk.info().threads}
    similarity = similaripy.cosine(ratings.T, k=20, **options)
    top = similaripy.dot_product(
        ratings, similarity.T, k=10, filter_cols=ratings, **options
    ).tocoo()
    return pd.DataFrame({"user": users[top.row], "item": items[top.col], "score": top.data})


@pytest.mark.parametrize("contender", ["nearkin", "pandas, similaripy"])
@pytest.mark.parametrize("source", ["frame", "Parquet", "CSV", "command"])
@pytest.mark.parametrize("shape", ["movies-1m", "shop-10m"])
def test_pipeline(race, tmp_path, shape, source, contender):
    frame, path, output = log_of(shape), tmp_path / "log", tmp_path / "lists.csv"
    if source == "Parquet":
        frame.to_parquet(path)
    elif source != "frame":
        frame.to_csv(path, index=False)

    def ours():
        if source == "command":  # with the interpreter's start, which the peer is spared
            command = [sys.executable, "-m", "nearkin", "recommend", path, "-o", output]
            return subprocess.run(command, check=True)
        ratings = frame if source == "frame" else nk.Ratings.read(path)
        return nk.ItemKNN().fit(ratings).recommend().to_frame()

    def theirs():
        read = {"frame": lambda _: frame, "Parquet": pd.read_parquet}.get(source, pd.read_csv)
        lists = by_similaripy(read(path))
        return lists.to_csv(output, index=False) if source == "command" else lists

    job = f"{source} to top 10 for all, {shape}"
    lists, _ = race(job, contender, ours if contender == "nearkin" else theirs, rounds=2)
    # The models differ, since the peer has no shrinkage by overlap; each user must be served.
    lists = pd.read_csv(output) if source == "command" else lists
    assert lists.user.nunique() > 0.99 * frame.user.nunique()
