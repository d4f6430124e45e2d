"""The hot loops: one protocol, computed by the C++ extension or by Numba."""

import functools
import os
import warnings
from typing import Protocol

from .basket_protocol import BasketKernels
from .margin_protocol import MarginKernels
from .network_protocol import NetworkKernels
from .protocol import Kernels
from .sparse_protocol import SparseKernels
from .statistics_protocol import StatisticsKernels
from .tree_protocol import TreeKernels


class Backend(
    Kernels,
    TreeKernels,
    NetworkKernels,
    StatisticsKernels,
    MarginKernels,
    BasketKernels,
    SparseKernels,
    Protocol,
):
    """All the kernels."""


@functools.cache
def kernels() -> Backend:
    """The back end in use. NEARKIN_BACKEND and NEARKIN_ISA are read on the first call."""
    backend = os.environ.get("NEARKIN_BACKEND", "").lower()
    if backend not in ("", "native", "numba"):
        raise ValueError(f"NEARKIN_BACKEND must be 'native' or 'numba', not {backend!r}")
    if backend != "numba":
        try:
            from .native import NativeKernels
        except ImportError as error:
            if backend == "native":
                raise
            warnings.warn(
                f"nearkin's C++ extension is missing ({error}), so it runs on Numba, which is "
                "slower; reinstall it with a C++ compiler",
                RuntimeWarning,
                stacklevel=2,
            )
        else:
            return NativeKernels(os.environ.get("NEARKIN_ISA", "").lower() or None)

    from .fallback import NumbaKernels

    return NumbaKernels()
