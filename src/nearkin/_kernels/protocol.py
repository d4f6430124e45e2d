"""What a back end must compute, and the plain types that cross into it.

Kernels trust the contents of their arguments: the public classes check them first.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Indices = NDArray[np.int32]
Reals = NDArray[np.floating[Any]]  # float32 or float64, the same throughout one call
Doubles = NDArray[np.float64]
Neighbours = tuple[Doubles, NDArray[np.int64]]  # distances and indices, queries x k


class Rows(NamedTuple):
    """Compressed sparse rows in contiguous arrays; each row's indices are sorted and distinct."""

    starts: NDArray[np.int64]
    indices: Indices
    values: Reals
    columns: int

    @classmethod
    def of(cls, matrix: sp.csr_array) -> Self:
        """The rows of a canonical matrix, sharing the arrays that already fit."""
        return cls(
            np.ascontiguousarray(matrix.indptr, np.int64),
            np.ascontiguousarray(matrix.indices, np.int32),
            np.ascontiguousarray(matrix.data),
            int(matrix.shape[1]),
        )

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    def find(self, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[np.int64]:
        """Where each cell is stored, or -1, by a binary search in all their rows at once."""
        is_known = (rows >= 0) & (columns >= 0)
        low, end = self.starts[rows] * is_known, self.starts[rows + 1] * is_known
        if not len(self.indices):
            return np.full(len(rows), -1)
        high = end
        while (is_open := low < high).any():
            middle = (low + high) // 2
            is_before = is_open & (self.indices.take(middle, mode="clip") < columns)
            low, high = np.where(is_before, middle + 1, low), np.where(is_before, high, middle)
        return np.where((low < end) & (self.indices.take(low, mode="clip") == columns), low, -1)

    def pattern(self) -> sp.csr_array:
        """True in every stored cell. SciPy drops sums that come to zero, and these cannot."""
        return self._replace(values=np.ones(len(self.indices), np.bool_)).to_csr()

    def to_csr(self) -> sp.csr_array:
        # Given 64-bit starts, SciPy would copy the indices to 64 bits as well.
        starts = self.starts.astype(np.int32) if len(self.indices) < 2**31 else self.starts
        return sp.csr_array((self.values, self.indices, starts), (self.height, self.columns))


class Job(NamedTuple):
    """How many threads a call may use, and who hears of the share that is done."""

    threads: int
    report: Callable[[float], object] | None = None


class SimilarityRule(NamedTuple):
    """Which pairs of rows have a similarity, how it is computed, and how many a row keeps."""

    k: int
    jaccard: bool  # of rows of ones; otherwise the cosine
    co_rated: bool  # norms run over the shared columns only
    shrinkage: float
    min_overlap: int


class Ranker(Protocol):
    """Ranks items by evidence: the item's row of sources times the user's row of `weights`.

    An answer holds the `n` items with the highest positive evidence that are `allowed` (None for
    all) and not in the user's row of `seen`, best first, with ties to the lower index. Other unseen
    items from `fallback` fill it up, at score 0. The user -1 has empty rows.
    """

    def rank(
        self,
        weights: Rows,
        seen: Rows,
        fallback: Indices,
        allowed: NDArray[np.bool_] | None,
        n: int,
        users: Indices,
        job: Job,
        /,
    ) -> tuple[Indices, Reals]:
        """Items and scores, users x n. Where items run out, the item is -1."""

    def rank_one(
        self,
        weights: Rows,
        seen: Rows,
        fallback: Indices,
        allowed: NDArray[np.bool_] | None,
        n: int,
        user: int,
        /,
    ) -> tuple[Indices, Reals]:
        """One user's items and scores, without padding."""


class Minkowski(NamedTuple):
    """The distance (sum of w |a - b|^p)^(1 / p), for p from 1 to infinity and positive weights."""

    p: float
    weights: Doubles | None = None


class Searcher(Protocol):
    def search(self, queries: Reals, k: int, skip_self: bool, job: Job, /) -> Neighbours:
        """The k nearest rows of each query, nearest first, with ties to the lower index.

        Distances are computed in float64. With `skip_self`, query i is row i, which is then
        left out of its answer.
        """


class Tree(Searcher, Protocol):
    def rows(self) -> Reals:
        """The rows that it was made from, of which it holds its own copy."""


class Kernels(Protocol):
    backend: str
    isa: str

    def top_similarities(self, rows: Rows, rule: SimilarityRule, job: Job) -> Rows:
        """For each row, its most similar other rows; ties go to the lower index."""

    def top_similarities_to(
        self,
        queries: Rows,
        selves: Indices,
        columns: Rows,
        squares: Reals,
        rule: SimilarityRule,
        job: Job,
    ) -> Rows:
        """For each query, the most similar rows of a matrix.

        That matrix is given by its transpose, `columns`, and by each row's sum of `squares`. A
        query's own row, in `selves`, is left out; -1 is none.
        """

    def ranker(self, sources: Rows, job: Job) -> Ranker: ...

    def neighbour_sums(
        self,
        similarity: Rows,
        ratings: Rows,
        offsets: Doubles,
        targets: Indices,
        others: Indices,
        limit: int,
        job: Job,
    ) -> tuple[Doubles, Doubles]:
        """For each pair, the sums of similarity * (rating - offset) and of similarity.

        They run over the columns that row `targets[p]` of `similarity` and row `others[p]` of
        `ratings` share: the `limit` of highest positive similarity. The row -1 is empty.
        """

    # Dense matrices are C-contiguous and finite.

    def scan(self, rows: Reals, metric: Minkowski, screened: bool, job: Job) -> Searcher:
        """Looks at every row, through a cheap lower bound if `screened`. It keeps `rows` itself."""

    def tree(self, rows: Reals, metric: Minkowski, job: Job) -> Tree: ...

    def pairwise_distances(
        self, rows: Reals, others: Reals, metric: Minkowski, squared: bool, careful: bool, job: Job
    ) -> Reals:
        """`squared` is for p = 2. Only if `careful` may squares be out of the values' range."""

    def assign_to_centres(
        self, rows: Reals, weights: Doubles, centres: Reals, job: Job
    ) -> tuple[Indices, Reals, Doubles]:
        """Each row's nearest centre, the lower on a tie, and its squared distance.

        Then a row for each centre: the weighted sum of its rows, followed by their weight.
        """
