"""The single passes over a sparse matrix, against NumPy."""

import numpy as np
import pytest
from reference import skewed, sparse

from nearkin._kernels import kernels
from nearkin._kernels.protocol import Job, Rows

pytestmark = [
    pytest.mark.usefixtures("backend"),
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
]


def test_column_squares(dtype):
    X = skewed(900, 300, "stars", dtype)
    found = kernels().column_squares(Rows.of(sparse(X)), Job(3))
    np.testing.assert_allclose(found, np.nansum(X.astype(float) ** 2, axis=0))


def test_entries_in(dtype):
    X = sparse(skewed(900, 300, "stars", dtype))
    is_wanted = np.arange(300) % 7 == 0
    found = kernels().entries_in(Rows.of(X), is_wanted, Job(3))
    np.testing.assert_array_equal(found, np.flatnonzero(X.indices % 7 == 0))
