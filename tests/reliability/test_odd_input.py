"""Every public call answers odd input rightly or refuses it clearly."""

from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse as sp
from reliability import odd_arrays
from reliability.odd_calls import CALLS, EXCUSED
from reliability.odd_outcomes import REFUSED, assert_finite, assert_same, outcome
from threadpoolctl import threadpool_limits

import nearkin as nk


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """On a busy machine, waking the others for each tiny product takes most of the time."""
    with threadpool_limits(1):
        yield


def each_of(calls):
    return pytest.mark.parametrize("call", calls, ids=lambda call: call.name)


def named(*starts):
    return [call for call in CALLS if call.name.startswith(starts)]


@contextmanager
def noting(case):
    try:
        yield
    except Exception as error:
        error.add_note(f"The case: {case}")
        raise


def check_each(call, oddities, check, only=None):
    """Makes one argument at a time odd, in each way."""
    for name, clean in call.arguments.items():
        for label, make in oddities.items() if only is None or only(name, clean) else ():
            with np.errstate(all="ignore"):
                odd = make(clean)
            with noting(f"{name} is {label}"):
                check(outcome(call, **{name: odd}))


def check_same(call, oddities, may_refuse=False, only=None):
    expected = outcome(call)
    assert expected is not REFUSED

    def check(answer):
        if not (may_refuse and answer is REFUSED):
            assert_same(answer, expected)

    check_each(call, oddities, check, only)


def check_sound(call, oddities):
    # These hand the caller's own cells back, blanks and all.
    passes_on = call.name == "split" or call.name.startswith("CategoryMerger")
    check_each(call, oddities, (lambda answer: None) if passes_on else assert_finite)


def test_every_public_name_is_tried_or_excused():
    tried = {call.name.partition(".")[0] for call in CALLS}
    assert tried | EXCUSED.keys() == set(nk.__all__)
    assert not tried & EXCUSED.keys()


@each_of(CALLS)
def test_the_layout_changes_no_answer(call):
    check_same(call, odd_arrays.LAYOUTS)
    check_same(call, odd_arrays.FORMS, may_refuse=True)


@each_of(CALLS)
def test_extreme_values_and_wrong_types_give_a_finite_answer_or_a_clear_error(call):
    check_sound(call, odd_arrays.VALUES | odd_arrays.TYPES)


@each_of(CALLS)
def test_few_rows_give_a_finite_answer_or_a_clear_error(call):
    for rows in (0, 1, 2):
        with noting(f"{rows} rows"):
            few = {name: array[:rows] for name, array in call.arguments.items()}
            assert_finite(outcome(call, **few))


_QUERIES = (".predict", ".predict_proba", ".decision_function", ".transform", ".kneighbors")


@each_of([call for call in CALLS if call.name.endswith(_QUERIES)])
def test_one_row_alone_gets_the_answer_that_it_gets_among_others(call):
    alone = outcome(call, **{name: array[:1] for name, array in call.arguments.items()})
    assert_same(alone, [column[:1] for column in outcome(call)])


_POWERS = {f"times 2^{n}": lambda array, n=n: array * 2.0**n for n in (-1000, -300, 300, 1000)}


@each_of(named("DecisionTreeClassifier.fit", "LogisticRegression.fit", "LinearRegression.fit"))
def test_a_huge_or_tiny_unit_changes_no_answer_that_has_none(call):
    check_same(call, _POWERS, may_refuse=True, only=lambda name, _: name == "X")


@each_of(named("KMeans.fit", "SelfOrganizingMap.fit", "LinearRegression.fit", "evaluate"))
def test_only_the_ratios_of_weights_count(call):
    check_same(call, _POWERS, may_refuse=True, only=lambda name, _: name == "sample_weight")


@each_of(CALLS)
def test_a_broken_sparse_matrix_is_refused(call):
    def check(answer):
        assert answer is REFUSED

    check_each(call, odd_arrays.BROKEN_SPARSE, check, only=lambda _, clean: clean.ndim == 2)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_a_whole_sparse_matrix_is_taken(form):
    points = np.array([[0.0, 0, 0, 0], [3, 0, 4, 0]])
    for kind in (sp.coo_array, sp.coo_matrix):
        assert nk.pairwise_distances(kind(points).asformat(form)).tolist() == [[0, 5], [5, 0]]


_ON_NUMBA = named("pairwise_distances", "LinearRegression.fit")


@pytest.mark.parametrize("backend", ["numba"], indirect=True)
@each_of(_ON_NUMBA)
def test_the_same_holds_on_numba(backend, call):
    """Only in float64, and on a few calls: each further type and kernel must be compiled."""
    check_same(call, odd_arrays.LAYOUTS)
    extremes = "constant", "1e300", "1e-300", "NaN"
    check_sound(call, {label: odd_arrays.VALUES[label] for label in extremes})
