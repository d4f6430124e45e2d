"""Seeded synthetic workloads on which the speed targets are stated.

They stand in for data sets that are too large, or not free, to ship. Each one
is generated once and then read from a cache folder.
"""

from __future__ import annotations

import gzip
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import nearkin as nk

CACHE = Path(os.environ.get("WORKLOAD_CACHE", Path.home() / ".cache" / "nearkin-workloads"))
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian: dataset-fashion-mnist


@dataclass(frozen=True)
class Shape:
    """Users draw a log-normal number of items from a Zipf-Mandelbrot popularity curve."""

    users: int
    items: int
    least: int  # fewest draws of a user
    median: float  # median of the draws beyond that
    sigma: float
    offset: float  # popularity of rank r is (r + offset) ** -exponent
    exponent: float


SHAPES = {
    # Sized like MovieLens 1M and 20M: few items, heavy users, a dense head.
    "movies-1m": Shape(6_040, 3_706, 20, 88, 1.28, 400, 1.9),
    "movies-20m": Shape(138_493, 26_744, 20, 54, 1.52, 450, 2.2),
    # Sized like the Netflix Prize data.
    "movies-100m": Shape(480_189, 17_770, 1, 112, 1.28, 1_100, 2.6),
    # Sized like a web shop's log: a long tail, light users.
    "shop-10m": Shape(1_000_000, 300_000, 3, 3.5, 1.20, 100, 0.85),
}


def ratings(shape: str | Shape, seed: int = 0) -> sp.csr_array:
    """Users x items float32 ratings from 1 to 5, with taste groups and biases."""
    spec = SHAPES[shape] if isinstance(shape, str) else shape
    path = CACHE / ("-".join(map(str, (*vars(spec).values(), seed))) + ".npz")
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        matrix = nk.datasets.ratings_matrix(**vars(spec), random_state=seed)
        sp.save_npz(path, matrix, compressed=False)
    return sp.csr_array(sp.load_npz(path))


def table(rows: int, columns: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Correlated continuous float32 features and a noisy, non-linear binary label."""
    rng = np.random.default_rng(seed)
    mixing = np.eye(columns) + rng.normal(0, 0.5 / np.sqrt(columns), (columns, columns))
    x = rng.standard_normal((rows, columns), dtype=np.float32) @ mixing.astype(np.float32)
    signal = (
        x @ rng.normal(0, 1.5 / np.sqrt(columns), columns) + x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2])
    )
    return x, (signal + rng.logistic(0, 0.5, rows) > 0).astype(np.int32)


def fashion(part: str = "train") -> tuple[np.ndarray, np.ndarray]:
    """Fashion-MNIST ("train" or "t10k"), a real data set, as float32 in [0, 1]."""
    images = gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    x = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784)
    return x.astype(np.float32) / 255, np.frombuffer(labels, np.uint8, offset=8).astype(np.int32)


def log_file(shape: str, text_ids: bool = False, share: float = 1) -> Path:
    """A Parquet file with the ratings of a `share` of the users, in random order."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path = CACHE / f"{shape}-{share}-{'text' if text_ids else 'integers'}.parquet"
    if not path.exists():
        matrix = ratings(shape)
        cells = matrix[: round(share * matrix.shape[0])].tocoo()
        order = np.random.default_rng(0).permutation(cells.nnz)
        columns = {}
        for name, places in {"user": cells.row[order], "item": cells.col[order]}.items():
            ids = np.arange(places.max() + 1)
            labels = pa.array(np.char.add(name[0], ids.astype(str)) if text_ids else ids)
            columns[name] = labels.take(places)
        table = pa.table({**columns, "rating": cells.data[order].astype(np.int64)})
        pq.write_table(table, draft := path.with_suffix(".draft"))
        draft.rename(path)
    return path
