import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
from scipy import optimize, special
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk


def draw(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X @ rng.normal(size=columns) + rng.logistic(size=rows) > 0.5


@parametrize_with_checks([nk.LogisticRegression("l2")])
def test_scikit_learn_conventions(estimator, check):
    if sklearn.__version__.startswith("1.6.") and "weight_equivalence" in check.func.__name__:
        pytest.skip("this release's check gives its two fits different classes")
    check(estimator)


@pytest.mark.filterwarnings("ignore:these inputs are constant")
@parametrize_with_checks([nk.LogisticRegression()])
def test_without_a_penalty_only_separated_classes_are_refused(estimator, check):
    try:
        check(estimator)
    except (ValueError, AssertionError) as error:
        if "classes are separated" not in f"{error} {error.__cause__} {error.__context__}":
            raise
        pytest.xfail("the check's classes are separated, so no estimate exists")


def test_universal_bank(backend, bank):
    model = nk.LogisticRegression(nominal=["Education"]).fit(*bank)
    table = model.summary().table
    assert list(table.loc["intercept"][:2]) == pytest.approx([-12.310549, 1.817525], abs=1e-6)
    assert list(table.loc["Income"][:2]) == pytest.approx([0.060183, 0.002966], abs=1e-6)
    assert table.coef["CD Account"] == pytest.approx(3.838922, abs=1e-6)
    assert table.odds_ratio["CD Account"] == pytest.approx(46.47536, abs=1e-5)
    assert (model.log_likelihood_, model.mcfadden_r2_) == pytest.approx(
        (-586.148800, 0.629259), abs=1e-6
    )
    assert (model.chi_square_, model.df_model_) == pytest.approx((1989.74351, 12), abs=1e-5)
    assert (model.predict(bank[0]) == bank[1]).sum() == 4795
    assert model.percent_correct_ == pytest.approx(95.9)
    assert model.reference_levels_ == {"Education": 1}


@pytest.mark.parametrize(("rows", "weighted"), [(200, False), (200, True), (40_000, False)])
def test_inference_agrees_with_statsmodels(rows, weighted):
    X, y = draw(rows, 4)
    counts = np.arange(rows) % 3 if weighted else np.ones(rows, int)
    theirs = sm.Logit(y.repeat(counts), sm.add_constant(X.repeat(counts, 0))).fit(disp=0, tol=1e-12)
    ours = nk.LogisticRegression().fit(X, np.where(y, "yes", "no"), counts)
    expected = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, *theirs.conf_int().T]
    table = ours.summary().table.to_numpy().T
    np.testing.assert_allclose(table, [*expected, np.exp(theirs.params)], 1e-6, 1e-8)
    cox_snell = 1 - np.exp(2 * (theirs.llnull - theirs.llf) / theirs.nobs)
    np.testing.assert_allclose(
        [ours.log_likelihood_, ours.chi_square_, ours.chi_square_pvalue_, ours.mcfadden_r2_],
        [theirs.llf, theirs.llr, theirs.llr_pvalue, theirs.prsquared],
        1e-6,
    )
    np.testing.assert_allclose(
        [ours.cox_snell_r2_, ours.nagelkerke_r2_],
        [cox_snell, cox_snell / (1 - np.exp(2 * theirs.llnull / theirs.nobs))],
    )
    np.testing.assert_allclose(ours.predict_proba(X)[:, 1], theirs.predict(sm.add_constant(X)))


@pytest.mark.parametrize("scale", [1, 1e9, 1e-9])
def test_a_table_of_counts_at_any_scale(scale):
    x = scale * np.repeat([[0], [1]], 4, axis=0)
    model = nk.LogisticRegression().fit(x, [1, 0, 0, 0, 1, 1, 1, 0])
    assert (model.intercept_[0], model.coef_[0, 0] * scale) == pytest.approx(
        np.log([1 / 3, 9]), rel=1e-11
    )


@pytest.mark.parametrize(
    "options", [{"C": 0.1}, {"C": 3, "class_weight": "balanced", "fit_intercept": False}]
)
def test_the_penalty_is_scikit_learns(options):
    X, y = draw(30, 40)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **options).fit(
        X, y
    )
    ours = nk.LogisticRegression(**options).fit(X, y)
    np.testing.assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), 1e-7)


def test_separation_names_its_columns():
    with pytest.raises(ValueError, match=r"by 'x0',.*penalty='l2'"):
        nk.LogisticRegression().fit([[0], [0], [1], [1]], [0, 1, 1, 1])
    X, y = draw(30_000, 3)
    table = pd.DataFrame(X, columns=list("abc"))
    rare = np.where(y & (np.arange(len(y)) < 9), "rare", "common")
    for inputs, target, named in [
        (table.assign(leak=y * 1e-6), y, "'leak'"),
        (table.assign(kind=rare), y, "'kind=rare'"),
        (table.assign(paid=y * np.exp(5 * X[:, 0]) * (X[:, 1] > 0)), y, "'paid'"),
        (table.assign(d=X[:, 0] + (rare == "rare")), y, "'[ad]', '[ad]'"),
        (table, X[:, 0] > 3 * X[:, 2], "'c', 'a'"),
    ]:
        with pytest.raises(ValueError, match=f"in part, by {named}, so"):
            nk.LogisticRegression().fit(inputs, target)


@pytest.mark.filterwarnings("ignore:these inputs are constant")
@pytest.mark.parametrize("seed", range(60))
def test_separation_is_found_exactly_where_a_linear_program_finds_it(seed):
    X, y = draw(8 + seed // 2, 1 + seed % 5, seed)
    X, y[:2] = X.round() if seed % 2 else X, [False, True]
    signed = np.c_[X, np.ones(len(X))] * np.where(y, 1, -1)[:, None]
    if optimize.linprog(-signed.sum(0), -signed, 0 * y, bounds=(-1, 1)).fun < -1e-9:
        with pytest.raises(ValueError, match="separated"):
            nk.LogisticRegression().fit(X, y)
    else:
        misses = special.expit(
            -np.where(y, 1, -1) * nk.LogisticRegression().fit(X, y).decision_function(X)
        )
        np.testing.assert_allclose(misses @ signed, 0, atol=1e-9)


@pytest.mark.parametrize("tol", [1e-6, 1])
def test_a_reference_level_that_separates_is_named(tol):
    X, y = draw(120, 1)
    table = pd.DataFrame({"x": X[:, 0], "kind": list("abc") * 40})
    with pytest.raises(ValueError, match="by 'kind=a', so"):
        nk.LogisticRegression(tol=tol).fit(table, y & (table.kind != "a"))


def test_without_an_intercept_only_a_cut_at_0_separates():
    X, y = draw(100, 1)
    with pytest.raises(ValueError, match="by 'x1', so"):
        nk.LogisticRegression(fit_intercept=False).fit(np.c_[10 + y, y * (X[:, 0] > 0)], y)


def test_a_step_that_overshoots_is_no_separation():
    rng = np.random.default_rng(691)
    rows, columns = rng.integers(8, 150), rng.integers(1, 6)
    X = np.exp(2.5 * rng.normal(size=(rows, columns)))
    y = 2 * X @ rng.normal(size=columns) + rng.logistic(size=rows) > 0
    y[:2], weights = [False, True], np.exp(4 * rng.normal(size=rows))
    misses = y - nk.LogisticRegression().fit(X, y, weights).predict_proba(X)[:, 1]
    np.testing.assert_allclose((weights * misses) @ np.c_[X, np.ones(rows)], 0, atol=1e-8)


@pytest.mark.parametrize("size", [1e4, 1e12])
def test_a_far_row_on_its_own_side_is_no_separation(size):
    X, y = draw(100, 1)
    plain = nk.LogisticRegression().fit(X, y)
    far = nk.LogisticRegression().fit(np.r_[X, [[size]]], np.r_[y, plain.coef_[0] > 0])
    np.testing.assert_allclose(far.coef_, plain.coef_)


def test_a_redundant_column_is_dropped():
    X, y = draw(100, 2)
    with pytest.warns(UserWarning, match="'x2'"):
        model = nk.LogisticRegression().fit(np.c_[X, X.sum(axis=1)], y)
    pd.testing.assert_frame_equal(
        model.summary().table, nk.LogisticRegression().fit(X, y).summary().table
    )


def test_running_out_of_steps_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        nk.LogisticRegression(max_iter=1).fit(*draw(100, 2))


def test_the_s_curve_holds_the_other_inputs_at_their_means(bank):
    X = bank[0][["Family", "Income"]]
    model = nk.LogisticRegression().fit(X, bank[1])
    ax = model.plot(X=X, y=bank[1])
    income, curve = ax.lines[0].get_data()
    rows = pd.DataFrame({"Family": X.Family.mean(), "Income": income})
    np.testing.assert_allclose(curve, model.predict_proba(rows)[:, 1])
    assert model.plot("Family").lines[0].get_xdata()[[0, -1]].tolist() == [1, 4]
    assert (ax.get_xlabel(), model.plot("Family").get_xlabel()) == ("Income", "Family")
    plt.close("all")


def test_many_inputs_end_at_the_optimum_and_are_still_checked_for_separation():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 160))
    y = X[:, 0] + rng.logistic(size=2000) > 0
    theirs = sm.Logit(y, sm.add_constant(X)).fit(disp=0, tol=1e-12)
    table = nk.LogisticRegression().fit(X, y).summary().table
    np.testing.assert_allclose(table.iloc[:, :2], np.c_[theirs.params, theirs.bse], 1e-6, 1e-9)
    with pytest.raises(ValueError, match="by 'x160', so"):
        nk.LogisticRegression().fit(np.c_[X, y & (X[:, 1] > 2)], y)
