"""EASE (Steck, 2019): every item as a ridge regression on all the others, in closed form."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._base import checks
from .._kernels.protocol import Doubles, Indices, Job, Rows
from .baseline import Baseline
from .ratings import Ratings
from .similarity_model import SimilarityModel
from .state import Profiles
from .trimming import highest

BLOCK_CELLS = 1 << 20
LONG_HISTORY = 1 / 16  # of the catalogue: from here on, BLAS makes up for multiplying the zeros
LEAST_PENALTY = 1e-3  # far below it, rounding decides the weights of items with the same users


@dataclass(eq=False)
class EASE(SimilarityModel):
    """Scores an item by the user's ratings of all other items, under weights learnt together.

    The weights are learnt from who has what, so every rating counts as a 1 in the fit.

    Args:
        penalty: The ridge penalty, lambda. More pulls the weights toward counts of shared users.
        k: Keep only each item's k weights of largest magnitude; None keeps the exact model.
        bias_damping, damping, clip: For `predict`, as in `ItemKNN`.
        n_jobs: Threads, apart from those of BLAS. No result depends on it.

    Attributes:
        ratings_: The `Ratings` that it was fitted to.
        similarity_: A read-only `csr_array` whose row i holds the weights that score item i.
    """

    penalty: float = 200
    _: KW_ONLY
    k: int | None = None
    bias_damping: float = 3
    damping: float = 0.5
    clip: bool = True
    n_jobs: int | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if checks.finite_number("penalty", self.penalty) < LEAST_PENALTY:
            raise ValueError(f"penalty must be at least {LEAST_PENALTY}, not {self.penalty}")
        if self.k is not None:
            checks.whole_number("k", self.k)
        for name in ("bias_damping", "damping"):
            checks.non_negative(name, getattr(self, name))

    def _learn(self, ratings: Ratings, job: Job) -> dict[str, Any]:
        items, dtype = len(ratings.items), ratings.matrix.dtype
        k = min(int(self.k or items), items - 1)
        _refuse_too_large(items, k, dtype)
        square = _shared_users(Rows.of(ratings.matrix), job)
        _invert(square, float(self.penalty))
        return self._keeping(_weights(square, k, dtype))

    def _fit_baseline(self) -> Baseline:
        return Baseline.fit(self._ratings.matrix, self._is_binary, *[self.bias_damping] * 2)

    def _sources(self) -> Rows:
        return self._similarity

    def _predict(
        self, profiles: Profiles, offsets: Doubles, rows: Indices, items: Indices, job: Job
    ) -> Doubles:
        predictions = super()._predict(profiles, offsets, rows, items, job)
        if self._is_binary:  # the regressions estimate these very cells
            history, known = profiles.history.to_csr(), np.flatnonzero((rows >= 0) & (items >= 0))
            for block in _blocks(len(known), history.shape[1]):
                pairs = known[block]
                predictions[pairs] = (self.similarity_[items[pairs]] * history[rows[pairs]]).sum(1)
            return predictions
        return predictions + self._mean_deviation(
            self._similarity, items, profiles.history, rows, self._baseline.items, offsets, job
        )


def _refuse_too_large(items: int, k: int, dtype: np.dtype[Any]) -> None:
    """The weights lie first beside the float64 square, then beside the ranker's copy of them."""
    square, weights = 8 * items**2, items * k * (dtype.itemsize + 4)
    wide_indices = 8 * items * k if items * k >= 2**31 else 0  # SciPy's, beside the kernels'
    remedy = "use ItemKNN, or drop the rarest items"
    if square < checks.physical_memory():
        remedy = f"keep fewer weights with k (the solve needs {square / 1e9:,.1f} GB), {remedy}"
    checks.fits_in_memory(
        weights + wide_indices + max(square, weights), f"EASE on {items:,} items", remedy
    )


def _blocks(height: int, width: int, least: int = 1) -> list[slice]:
    step = max(least, BLOCK_CELLS // width)
    return [slice(begin, min(begin + step, height)) for begin in range(0, height, step)]


def _shared_users(history: Rows, job: Job) -> Doubles:
    """The Gram matrix of who has what. Only its lower triangle is complete."""
    from scipy.linalg.blas import dsyrk

    items = history.columns
    owned = history._replace(values=np.ones(len(history.values))).to_csr()
    is_long = np.diff(history.starts) > LONG_HISTORY * items
    long, short = owned[is_long], owned[~is_long]
    owners, gram = short.T.tocsr(), np.empty((items, items))

    def count(block: slice) -> None:
        (owners[block] @ short).toarray(out=gram[block])

    with ThreadPoolExecutor(job.threads) as pool:
        list(pool.map(count, _blocks(items, items)))
    # Each call passes over the whole triangle, so it takes enough users to be worth that.
    for users in _blocks(long.shape[0], items, least=256):
        dsyrk(1.0, long[users].toarray().T, beta=1.0, c=gram.T, overwrite_c=True)
    return gram


def _invert(gram: Doubles, penalty: float) -> None:
    """Overwrite the lower triangle with that of the inverse of gram + penalty * I."""
    from scipy.linalg.lapack import dpotrf, dpotri

    gram[np.diag_indices_from(gram)] += penalty
    # The transpose is in Fortran's order, so LAPACK works in place, on its upper triangle.
    if dpotrf(gram.T, clean=False, overwrite_a=True)[1] or dpotri(gram.T, overwrite_c=True)[1]:
        raise ValueError(f"a penalty of {penalty} is too small to tell these items apart: raise it")


def _weights(inverse: Doubles, k: int, dtype: np.dtype[Any]) -> Rows:
    """Row i is -inverse[i] / inverse[i, i] off the diagonal, read from the lower triangle."""
    items = len(inverse)
    starts, columns = np.zeros(items + 1, np.int64), np.arange(items, dtype=np.int32)
    indices, values = np.empty(items * k, np.int32), np.empty(items * k, dtype)
    for block in _blocks(items, items):
        rows = np.where(columns < columns[block, None], inverse[block], inverse[:, block].T)
        rows /= -inverse.diagonal()[block, None]
        np.fill_diagonal(rows[:, block], 0)
        kept = rows != 0  # items that no chain of users joins have no weight
        if k < items - 1:
            kept &= highest(np.abs(rows), k)
        starts[1:][block] = starts[block.start] + np.cumsum(np.count_nonzero(kept, axis=1))
        entries = slice(starts[block.start], starts[block.stop])
        indices[entries], values[entries] = np.broadcast_to(columns, kept.shape)[kept], rows[kept]
    return Rows(starts, indices[: starts[-1]], values[: starts[-1]], items)
