"""What a call may do with odd input: give a sound answer, or say what is wrong."""

import dis
import pickle
import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp

REFUSED = object()


def outcome(call, **changed):
    """The answer as a list of arrays, or REFUSED."""
    arguments = {name: array.copy() for name, array in call.arguments.items()} | changed
    before = _snapshot(arguments)
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", UserWarning)  # ours, such as "had not converged"
            answer = _arrays(call.run(**arguments))
    except (ValueError, TypeError) as error:
        if not _is_deliberate(error):
            raise
        answer = REFUSED
    assert _snapshot(arguments) == before, "the input was changed"
    return answer


def assert_same(answer, expected):
    assert answer is not REFUSED, "it was refused"
    for ours, theirs in zip(answer, expected, strict=True):
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours.astype(float), theirs, rtol=1e-9, atol=1e-12)
        else:
            np.testing.assert_array_equal(ours, theirs)


def assert_finite(answer):
    for array in [] if answer is REFUSED else answer:
        assert array.dtype.kind != "f" or np.isfinite(array).all(), "the answer is not finite"


def _is_deliberate(error):
    """Whether we or scikit-learn's checks worded it, and it did not just slip out of NumPy."""
    if hasattr(error, "__notes__"):
        return True
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    frame = trace.tb_frame
    is_raise = dis.opname[frame.f_code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
    return is_raise and frame.f_globals["__name__"].startswith(("nearkin.", "sklearn."))


def _snapshot(arguments):
    kinds = np.ndarray | list | pd.DataFrame | pd.Series
    return [pickle.dumps(given) for given in arguments.values() if isinstance(given, kinds)]


def _arrays(answer):
    if isinstance(answer, list | tuple):
        return [array for part in answer for array in _arrays(part)]
    values = answer.toarray() if sp.issparse(answer) else np.asarray(answer)
    if values.ndim == 2:  # alike for an array and for a frame of any types
        return [_typed(column) for column in values.T]
    return [values]


def _typed(column):
    is_real = column.dtype == object and all(
        isinstance(cell, float | np.floating) for cell in column
    )
    return column.astype(float) if is_real else column
