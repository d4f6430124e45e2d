"""The signs of principal directions, which LAPACK leaves arbitrary."""

import numpy as np

from .._kernels.protocol import Doubles


def oriented(directions: Doubles) -> Doubles:
    """In each row, the first of the largest weights is made positive."""
    sizes = np.abs(directions)
    # Rounding must not choose between equal ones, as those of a column's two dummies are.
    first = (sizes >= (1 - 1e-6) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    signs = np.sign(directions[np.arange(len(first)), first])
    return np.asarray(directions * signs[:, None] + 0.0)
