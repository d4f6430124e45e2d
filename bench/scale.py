"""One job from a Parquet file to a model and lists, in a process of its own; it prints JSON.

python bench/scale.py item|user|dask|similaripy FILE
"""

import json
import sys
import time

import numpy as np
from memory import PeakMemory

import nearkin as nk

WORKER_MEMORY = 1.2e9


class Laps(dict):
    def time(self, name, run):
        start = time.perf_counter()
        result = run()
        self[name] = time.perf_counter() - start
        return result


def in_process(laps, path, kind):
    ratings = laps.time("read", lambda: nk.Ratings.read(path))
    model = laps.time("fit", lambda: kind().fit(ratings))
    lists = laps.time("recommend", lambda: model.recommend().to_frame())
    per_user = np.diff(ratings.matrix.indptr).astype(float)
    facts = {"ratings": len(ratings), "pairs": per_user @ per_user, "lists": len(lists)}
    return facts | {"checksum": float(model.similarity_.data.sum(dtype=float))}


def on_dask(laps, path):
    import dask.dataframe as dd
    from distributed import Client

    options = {"threads_per_worker": 1, "memory_limit": WORKER_MEMORY, "dashboard_address": None}
    with Client(n_workers=2, **options) as client:
        frame, workers = dd.read_parquet(path, split_row_groups=4), set(client.nthreads())
        model = laps.time("read and fit", lambda: nk.distributed.fit(nk.ItemKNN(), frame))
        lists = laps.time("recommend", lambda: len(nk.distributed.recommend(model, frame)))
        return {
            "lists": lists,
            "checksum": float(model.similarity_.data.sum(dtype=float)),
            "restarts": len(workers - set(client.nthreads())),
            "frame MB": int(frame.memory_usage().sum().compute()) / 1e6,
        }


def by_similaripy(laps, path):
    import similaripy

    items = nk.Ratings.read(path).matrix.T.astype(np.float32).tocsr()
    options = {"verbose": False, "format_output": "csr", "num_threads": nk.info().threads}
    return {"entries": laps.time("fit", lambda: similaripy.cosine(items, k=20, **options)).nnz}


JOBS = {
    "item": lambda laps, path: in_process(laps, path, nk.ItemKNN),
    "user": lambda laps, path: in_process(laps, path, nk.UserKNN),
    "dask": on_dask,
    "similaripy": by_similaripy,
}

if __name__ == "__main__":
    seconds = Laps()
    facts = JOBS[sys.argv[1]](seconds, sys.argv[2])
    print(json.dumps({**seconds, **facts, "peak MB": PeakMemory.peak()}))
