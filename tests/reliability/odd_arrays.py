"""Ways to make an odd argument out of a clean array of one or two dimensions."""

import numpy as np
import pandas as pd
import scipy.sparse as sp


def read_only(array):
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def strided(array):
    """Backwards, with a gap after each cell."""
    return np.flip(np.repeat(np.flip(array), 2, axis=-1)[..., ::2])


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def unaligned(array):
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def framed(array):
    """pandas keeps the very memory that it is given."""
    return (pd.Series if array.ndim == 1 else pd.DataFrame)(array, copy=False)


def with_cell(array, value, dtype=np.float64):
    copy = array.astype(dtype)
    copy.flat[3] = value
    return copy


def scaled(array, largest, dtype=np.float64):
    return (array / np.nanmax(np.abs(array)) * largest).astype(dtype)


def both_ends(array, largest, dtype=np.float64):
    """So that differences overflow too."""
    return np.where(array > np.nanmean(array), largest, -largest).astype(dtype)


# The same values: the answer must be that for the clean array.
LAYOUTS = {
    "read-only": read_only,
    "strided": strided,
    "Fortran order": np.asfortranarray,
    "byte-swapped": swapped,
    "unaligned": unaligned,
    "masked, with nothing hidden": np.ma.array,
}

# The same values again, in a form that may be refused.
FORMS = {
    "list": np.ndarray.tolist,
    "objects": lambda array: array.astype(object),
    "long double": lambda array: array.astype(np.longdouble if array.dtype == float else int),
    "unaligned in pandas": lambda array: framed(unaligned(array)),
    "a byte-swapped Series": lambda array: framed(swapped(array) if array.ndim == 1 else array),
}

# Other values: the answer must be finite, or a refusal.
VALUES = {
    "zeros": np.zeros_like,
    "constant": lambda array: np.full_like(array, 3),
    "broadcast row": lambda array: np.broadcast_to(array[:1], array.shape),
    "1e150": lambda array: scaled(array, 1e150),
    "1e300": lambda array: scaled(array, 1e300),
    "constant 1e300": lambda array: np.full(array.shape, 1e300),
    "one 1e300": lambda array: with_cell(array, 1e300),
    "both ends of float64": lambda array: both_ends(array, 1.7e308),
    "1e-300": lambda array: scaled(array, 1e-300),
    "subnormal": lambda array: scaled(array, 1e-320),
    "3e38 in float32": lambda array: scaled(array, 3e38, np.float32),
    "both ends of float32": lambda array: both_ends(array, 3e38, np.float32),
    "subnormal in float32": lambda array: scaled(array, 1e-42, np.float32),
    "float16": lambda array: scaled(array, 6e4, np.float16),
    "both ends of int64": lambda array: both_ends(array, 2**63 - 1, np.int64),
    "uint64": lambda array: (array > np.nanmean(array)) * np.uint64(2**64 - 1),
    "int8": lambda array: scaled(array, 127, np.int8),
    "booleans": lambda array: array > np.nanmean(array),
    "beyond float64": lambda array: with_cell(array, np.finfo(np.longdouble).max, np.longdouble),
    "an integer beyond float64": lambda array: with_cell(array, 10**400, object),
    "NaN": lambda array: with_cell(array, np.nan),
    "infinity": lambda array: with_cell(array, np.inf),
}

# Hardly what was asked for. Some calls can make sense of some: text may be a category.
TYPES = {
    "None": lambda array: None,
    "a number": lambda array: 3.5,
    "a word": lambda array: "word",
    "a dictionary": lambda array: {"a": 1},
    "an object": lambda array: object(),
    "a generator": lambda array: (row for row in array),
    "ragged lists": lambda array: [[1.0, 2.0], *([1.0] for _ in array[1:])],
    "three dimensions": lambda array: np.ones((len(array), 2, 2)),
    "no columns": lambda array: np.empty((len(array), 0)),
    "a row short": lambda array: array[1:],
    "text": lambda array: np.where(array > np.nanmean(array), "high", "low"),
    "bytes": lambda array: np.where(array > np.nanmean(array), b"high", b"low"),
    "complex": lambda array: array + 1j,
    "dates": lambda array: array.astype(int).astype("datetime64[D]"),
    "records": lambda array: np.zeros(array.shape, "f8,i4"),
    "a dictionary in a cell": lambda array: with_cell(array, {}, object),
    "masked text": lambda array: np.ma.masked_equal(
        np.where(array > np.nanmean(array), "a", "b"), "a"
    ),
}


def _broken(form, part, change):
    def make(array):
        matrix = sp.coo_array(np.nan_to_num(array).reshape(len(array), -1)).asformat(form)
        setattr(matrix, part, change(getattr(matrix, part)))
        return matrix

    return make


def _set(place, value):
    def change(array):
        array[place] = value
        return array

    return change


_FAR = 2**30

# SciPy's own loops trust these arrays, and so write outside their memory.
BROKEN_SPARSE = {
    f"{form}: {fault}": _broken(form, part, change)
    for form in ("csr", "csc", "bsr")
    for fault, part, change in [
        ("an index far out", "indices", _set(1, _FAR)),
        ("a negative index", "indices", _set(1, -_FAR)),
        ("too few indices", "indices", lambda indices: indices[:2].copy()),
        ("fractions for indices", "indices", lambda indices: indices + 0.5),
        ("too few values", "data", lambda data: data[:2].copy()),
        ("indptr goes back", "indptr", _set(1, _FAR)),
        ("indptr starts below 0", "indptr", _set(0, -_FAR)),
        ("indptr ends far out", "indptr", _set(-1, _FAR)),
        ("indptr is short", "indptr", lambda indptr: indptr[:-1].copy()),
    ]
} | {
    "coo: a row far out": _broken("coo", "row", _set(1, _FAR)),
    "coo: a negative column": _broken("coo", "col", _set(1, -_FAR)),
    "coo: too few values": _broken("coo", "data", lambda data: data[:2].copy()),
    "lil: a column far out": _broken(
        "lil", "rows", lambda rows: _set(0, [_FAR] * len(rows[0]))(rows)
    ),
    "lil: too many values": _broken("lil", "data", _set(0, [1.0] * 100_000)),
    "dia: too few offsets": _broken("dia", "offsets", lambda offsets: offsets[:1].copy()),
}
