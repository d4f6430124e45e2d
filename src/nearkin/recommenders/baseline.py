"""What a rating is expected to be before any neighbour is asked."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._kernels.protocol import Doubles, Indices, Rows


@dataclass(frozen=True)
class Baseline:
    """mean + users[u] + items[i]. Both arrays end in a 0, which the unknown place -1 finds.

    For binary data every absent cell counts as a rating of 0.
    """

    mean: float
    users: Doubles
    items: Doubles
    user_damping: float  # infinite where users have no offsets
    binary: bool

    @classmethod
    def fit(
        cls, matrix: sp.csr_array, binary: bool, user_damping: float, item_damping: float
    ) -> Self:
        """The offsets that minimise the squared errors plus damping times the squared offsets.

        With one damping infinite and the other 0, they give the plain means of one side.
        """
        users, items = matrix.shape
        damping = np.repeat([user_damping, item_damping], [users, items])
        ones = sp.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
        sums = _margins(matrix)
        counts = np.repeat([items, users], [users, items]) if binary else _margins(ones)
        mean = float(sums[:users].sum() / counts[:users].sum())
        excess, weight = sums - mean * counts, counts + damping
        weight[weight == 0] = 1
        # Where every cell counts or one side is fixed, the two sides do not interact.
        independent = binary or np.isinf(damping).any()
        offsets = excess / weight if independent else _solve(ones, weight, excess)
        return cls(
            mean, np.append(offsets[:users], 0), np.append(offsets[users:], 0), user_damping, binary
        )

    def user_offset(self, history: Rows) -> float:
        """The offset of a new user, given as one row."""
        count = history.columns if self.binary else len(history.values)
        expected = self.mean * count + (0 if self.binary else self.items[history.indices].sum())
        excess = history.values.sum(dtype=np.float64) - expected
        return float(excess / (count + self.user_damping)) if len(history.values) else 0.0

    def predict(self, user_offsets: Doubles, items: Indices) -> Doubles:
        return self.mean + user_offsets + self.items[items]


def _margins(matrix: sp.csr_array) -> Doubles:
    """The sums of the rows, then of the columns, in float64."""
    return np.append(matrix @ np.ones(matrix.shape[1]), np.ones(matrix.shape[0]) @ matrix)


def _solve(ones: sp.csr_array, diagonal: Doubles, excess: Doubles) -> Doubles:
    """Solve the normal equations by conjugate gradients, two passes over the ratings a step."""
    from scipy.sparse.linalg import LinearOperator, cg

    users, size = ones.shape[0], len(diagonal)
    scale = float(np.abs(excess).max()) or 1.0

    def multiply(offsets: Doubles) -> Doubles:
        product: Doubles = np.append(ones @ offsets[users:], offsets[:users] @ ones)
        product += diagonal * offsets
        return product

    system = LinearOperator((size, size), multiply, dtype=np.float64)
    inverse_diagonal = sp.diags_array(1 / diagonal)
    offsets: Doubles = cg(system, excess / scale, rtol=1e-9, maxiter=500, M=inverse_diagonal)[0]
    return offsets * scale
