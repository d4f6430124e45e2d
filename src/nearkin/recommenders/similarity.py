"""Similarities between the rows of a sparse matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._base import checks
from .._base.runtime import running
from .._base.sparse import as_rows, column_counts, refuse_zeros_for_blanks
from .._kernels import kernels
from .._kernels.protocol import Indices, Job, Rows, SimilarityRule
from .ratings import Ratings
from .transforms import Tally, Weighting, centred, within_range

_SAMPLE_ROWS = 256


def pairwise_similarity(
    X: Any,
    metric: str = "cosine",
    *,
    k: int | None = None,
    norms: str | None = None,
    shrinkage: float = 0,
    min_overlap: int | None = None,
    weighting: str | None = None,
    n_jobs: int | None = None,
) -> sp.csr_array:
    """The exact similarities between the rows of `X`.

    Args:
        X: SciPy sparse, where a stored 0 is a value; dense, where NaN is absent; or `Ratings`.
        metric: "cosine", "pearson" (each row less the mean of all its entries) or "jaccard".
        k: How many of its most similar rows each row keeps; None keeps all. A tie goes to the
            lower index.
        norms: Whether sums of squares run over "all" of a row's entries (the default for cosine)
            or over the "co-rated" ones (the default for Pearson).
        shrinkage: With n shared entries, multiplies a similarity by n / (n + shrinkage).
        min_overlap: The fewest shared entries: by default 2 with co-rated norms, else 1.
        weighting: "tfidf" or "bm25", with rows as the documents. For cosine only.
        n_jobs: Threads. The result does not depend on it.

    Returns:
        A square matrix with sorted indices, float32 if `X` is and else float64. The diagonal, a
        pair below `min_overlap` and a pair with a zero norm are absent.
    """
    measure = Measure(metric, k, norms, shrinkage, min_overlap, weighting)
    with running("Comparing rows", n_jobs) as job:
        rows = as_rows(X.matrix if isinstance(X, Ratings) else X, "X", job)
        if metric == "jaccard":
            refuse_zeros_for_blanks(rows, "as it is, every Jaccard index would be 1")
        return measure.between(rows, job).to_csr()


@dataclass(frozen=True)
class Measure:
    """A metric with its options, checked."""

    metric: str
    k: int | None
    norms: str | None
    shrinkage: float
    min_overlap: int | None
    weighting: str | None

    def __post_init__(self) -> None:
        checks.one_of("metric", self.metric, ("cosine", "pearson", "jaccard"))
        checks.one_of("norms", self.norms, (None, "all", "co-rated"))
        checks.one_of("weighting", self.weighting, (None, "tfidf", "bm25"))
        checks.non_negative("shrinkage", self.shrinkage)
        if self.k is not None:
            checks.whole_number("k", self.k)
        if self.min_overlap is not None:
            checks.whole_number("min_overlap", self.min_overlap)
        if self.metric == "jaccard" and self.norms == "co-rated":
            raise ValueError("norms='co-rated' is for cosine and Pearson; Jaccard has no norms")
        if self.metric != "cosine" and self.weighting:
            raise ValueError(f"weighting is for metric='cosine', not {self.metric!r}")

    def between(self, rows: Rows, job: Job) -> Rows:
        """For each row, its nearest other rows."""
        # With hashed features, scratch space must not follow the width.
        if rows.columns > 8 * len(rows.indices):
            used, indices = np.unique(rows.indices, return_inverse=True)
            rows = rows._replace(indices=indices.astype(np.int32), columns=len(used))
        return self.nearest(rows, self.fit_weighting(rows), job)

    def nearest(self, rows: Rows, weighting: Weighting | None, job: Job) -> Rows:
        """The same for some of the rows that the weighting was fitted to."""
        dtype, rule = rows.values.dtype, self.rule(rows.height)
        search = kernels().top_similarities if _surely_fits(rows, rule) else _search_in_blocks
        rows = self.prepare(rows, weighting)
        try:
            nearest = search(rows, rule, job)
        except MemoryError:
            raise MemoryError(
                f"there is no room for {rule.k:,} neighbours of {rows.height:,} rows: "
                "give a smaller k"
            ) from None
        return self.finished(nearest, dtype)

    def finished(self, found: Rows, dtype: np.dtype[Any]) -> Rows:
        """A kernel's result in the ratings' type."""
        values = found.values.astype(dtype, copy=False)
        if self.metric == "pearson":  # the rounding of the means must not pass for a likeness
            noise = max(4 * np.finfo(dtype).eps, 1e-13)
            values[(values > -noise) & (values < noise)] = 0
        return found._replace(values=values)

    def rule(self, candidates: int) -> SimilarityRule:
        co_rated = self.norms == "co-rated" or (self.norms is None and self.metric == "pearson")
        return SimilarityRule(
            k=max(1, min(int(self.k or candidates), candidates)),
            jaccard=self.metric == "jaccard",
            co_rated=co_rated,
            shrinkage=float(self.shrinkage),
            min_overlap=min(int(self.min_overlap or 1 + co_rated), 2**31),
        )

    def fit_weighting(self, rows: Rows) -> Weighting | None:
        return Weighting.fit(self.weighting, Tally.of(rows)) if self.weighting else None

    def prepare(self, rows: Rows, weighting: Weighting | None) -> Rows:
        """The values that the kernels compare."""
        if self.metric == "jaccard":
            return rows._replace(values=np.ones_like(rows.values))
        if self.metric == "pearson":
            rows = centred(within_range(rows))
        return within_range(weighting.apply(rows) if weighting else rows)


class RowSearch:
    """Finds, for rows that were not there at the fit, the nearest of those that were."""

    def __init__(self, measure: Measure, rows: Rows, job: Job) -> None:
        self._measure = measure
        self._weighting = measure.fit_weighting(rows)
        prepared = measure.prepare(rows, self._weighting)
        self._columns = kernels().transpose(prepared, job)
        self._squares = kernels().column_squares(self._columns, job).astype(prepared.values.dtype)

    def nearest(self, queries: Rows, job: Job) -> Rows:
        prepared = self._measure.prepare(queries, self._weighting)
        prepared = prepared._replace(values=prepared.values.astype(self._squares.dtype))
        rule = self._measure.rule(len(self._squares))
        selves = np.full(queries.height, -1, np.int32)
        nearest = kernels().top_similarities_to(
            prepared, selves, self._columns, self._squares, rule, job
        )
        return self._measure.finished(nearest, queries.values.dtype)


def _surely_fits(rows: Rows, rule: SimilarityRule) -> bool:
    entry = 4 + rows.values.itemsize
    if rows.height * rule.k * entry <= checks.physical_memory():
        return True
    # A row has no more neighbours than its columns have other entries.
    lengths = np.diff(rows.starts)
    others, firsts = column_counts(rows)[rows.indices] - 1, rows.starts[:-1][lengths > 0]
    met = np.add.reduceat(others, firsts)
    if rule.min_overlap > 1:  # even without the fullest column, it meets each of them this often
        met = (met - np.maximum.reduceat(others, firsts)) // (rule.min_overlap - 1)
    most = np.minimum(met, rule.k)[lengths[lengths > 0] >= rule.min_overlap].sum()
    return bool(most * entry <= checks.physical_memory())


def _search_in_blocks(rows: Rows, rule: SimilarityRule, job: Job) -> Rows:
    """Slower, but a kernel reserves room for the worst case, and here only for that of a block."""
    matrix, quiet, entry = rows.to_csr(), Job(job.threads), 4 + rows.values.itemsize
    columns = kernels().transpose(rows, quiet)
    squares = kernels().column_squares(columns, quiet).astype(rows.values.dtype)
    step = max(1, int(checks.physical_memory() / (16 * rule.k * entry)))

    def blocks(chosen: Indices) -> Iterator[Rows]:
        for begin in range(0, len(chosen), step):
            selves = chosen[begin : begin + step]
            queries = Rows.of(matrix[selves])
            yield kernels().top_similarities_to(queries, selves, columns, squares, rule, quiet)

    def check(pairs: float) -> None:
        what = f"the similarities of {rows.height:,} rows"
        checks.fits_in_memory(pairs * entry, what, "give a smaller k")

    everyone = np.arange(rows.height, dtype=np.int32)
    sample = np.random.default_rng(0).choice(everyone, _SAMPLE_ROWS)
    check(sum(len(block.indices) for block in blocks(sample)) / len(sample) * rows.height)

    starts, done = np.zeros(rows.height + 1, np.int64), 0
    indices, values = np.empty(0, np.int32), np.empty(0, rows.values.dtype)
    for block in blocks(everyone):
        size = len(indices)
        check(size + len(block.indices))  # the sample may have missed the longest lists
        for array, more in ((indices, block.indices), (values, block.values)):
            array.resize(size + len(more), refcheck=False)  # joining would need the room twice
            array[size:] = more
        starts[done : done + block.height + 1] = size + block.starts
        done += block.height
        if job.report:
            job.report(done / rows.height)
    return Rows(starts, indices, values, rows.height)
