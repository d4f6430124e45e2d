"""The single passes over a sparse matrix that a back end must make."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .protocol import Doubles, Indices, Job, Rows


class SparseKernels(Protocol):
    def is_canonical(self, rows: Rows, job: Job) -> bool:
        """Whether each row's indices rise and lie within the columns. The starts are sound."""

    def transpose(self, rows: Rows, job: Job) -> Rows: ...

    def gather_rows(
        self, first: Rows, moves: Indices | None, second: Rows, sources: Indices, job: Job
    ) -> Rows:
        """The rows `sources` of `first` with `second` below it; the row -1 is empty.

        `moves`, which rise, are the places of the first's columns among the second's.
        """

    def entries_in(self, rows: Rows, is_wanted: NDArray[np.bool_], job: Job) -> NDArray[np.int64]:
        """The rising places of the entries whose column is wanted."""

    def column_squares(self, rows: Rows, job: Job) -> Doubles:
        """Each column's sum of squares."""
