"""Checks of parameters, whose errors name the parameter and what it takes."""

import functools
import math
import numbers
import os
import sys
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def finite_number(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def non_negative(name: str, value: object) -> None:
    if finite_number(name, value) < 0:
        raise ValueError(f"{name} must be at least 0, not {value}")


def positive(name: str, value: object) -> None:
    if finite_number(name, value) <= 0:
        raise ValueError(f"{name} must be above 0, not {value}")


def true_or_false(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")


def one_of(name: str, value: object, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def listed(names: Sequence[object], most: int = 12) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def warn(message: str, kind: type[Warning] = UserWarning) -> None:
    """A warning that points at the line which called the library."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals["__name__"].startswith("nearkin."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, kind, stacklevel=level)


@functools.cache
def physical_memory() -> int:
    """The machine's, or the container's if that is less."""
    if not hasattr(os, "sysconf"):  # Windows, which raises MemoryError and kills no process
        return sys.maxsize
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # no control group, or the limit "max"
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory


def fits_in_memory(size: float, what: str, remedy: str) -> None:
    """Refuse a result of `size` bytes at once, rather than be killed while computing it."""
    if size > physical_memory():
        raise ValueError(
            f"{what} could need {size / 1e9:,.1f} GB, and this machine has "
            f"{physical_memory() / 1e9:,.1f} GB: {remedy}"
        )


def rows_fit_in_memory(rows: int, width: int, what: str) -> None:
    """Of a result with `width` numbers, which are `what`, for each row. Quick enough for one."""
    if (size := 8 * rows * width) > physical_memory():
        fits_in_memory(size, f"{width:,} {what} for {rows:,} rows", "give fewer rows at a time")
