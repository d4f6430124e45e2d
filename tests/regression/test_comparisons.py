import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import nearkin as nk


def test_omitted_variables(bank):
    X, y = bank
    full = nk.LogisticRegression(nominal=["Education"]).fit(X, y)
    restricted = nk.LogisticRegression(nominal=["Education"]).fit(X.iloc[:, 2:], y)
    test = nk.lr_test(restricted, full)
    assert (test.statistic, test.df, test.pvalue) == pytest.approx(
        (2.305838, 2, 0.315714), abs=1e-6
    )
    assert str(test) == "Likelihood-ratio test: chi-square = 2.30584 on 2 df, p = 0.3157"


def test_nesting_goes_by_values_and_not_by_names_or_units(bank):
    X = bank[0]
    restricted = nk.LinearRegression().fit(1000 * X[["Income"]].to_numpy() + 5, X.CCAvg)
    full = nk.LinearRegression().fit(X[["Age", "Income"]].to_numpy(), X.CCAvg)
    fits = [smf.ols(f"CCAvg ~ {inputs}", X).fit() for inputs in ("Age + Income", "Income")]
    test = nk.lr_test(restricted, full)
    assert (test.statistic, test.pvalue, test.df) == pytest.approx(fits[0].compare_lr_test(fits[1]))


@pytest.mark.parametrize(
    ("restricted", "full"),
    [
        ("Education", "C(Education)"),
        ("I(Education > 1) + Age", "C(Education) + Age"),
        ("I(Age + Income)", "Age + Income"),
        ("Age", "0 + C(Education) + Age"),
        ("0 + Age", "0 + Age + Income"),
    ],
)
def test_a_combination_of_the_full_models_inputs_is_nested(bank, restricted, full):
    theirs = [smf.ols(f"CCAvg ~ {inputs}", bank[0]).fit() for inputs in (restricted, full)]
    ours = []
    for fit in theirs:
        intercept = "Intercept" in fit.params
        model = nk.LinearRegression(fit_intercept=intercept)
        ours.append(model.fit(fit.model.exog[:, intercept:], bank[0].CCAvg))
    test = nk.lr_test(*ours)
    assert (test.statistic, test.pvalue, test.df) == pytest.approx(
        theirs[1].compare_lr_test(theirs[0])
    )


def test_rare_categories_in_many_rows_neither_hide_nor_feign_nesting():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"code": rng.integers(0, 3, 20_000)}), rng.normal(size=20_000)
    X.loc[[1, 2, 3], "code"] = 5, 7, 9
    full = nk.LinearRegression(nominal=["code"]).fit(X, y)
    test = nk.lr_test(nk.LinearRegression().fit(X, y), full)
    within = (y - pd.Series(y).groupby(X.code).transform("mean")).var(ddof=0)
    about_line = y.var() * (1 - np.corrcoef(X.code, y)[0, 1] ** 2)
    assert (test.statistic, test.df) == pytest.approx((20_000 * np.log(about_line / within), 4))
    assert nk.lr_test(nk.LinearRegression().fit(X == 7, y), full).df == 4
    with pytest.warns(UserWarning, match="cannot confirm.*'code'"):
        assert nk.lr_test(nk.LinearRegression().fit(X > 6, y), full).df == 4
    for other in (np.eye(20_000, 1, -np.abs(y).argmax()), rng.normal(size=(20_000, 1))):
        with pytest.raises(ValueError, match="lacks 'x0'"):
            nk.lr_test(nk.LinearRegression().fit(other, y), full)


@pytest.mark.parametrize("shape", [(8, 3), (20, 5), (2000, 150)], ids=str)
def test_nested_models_are_not_refused_for_want_of_sums(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    full, total = nk.LinearRegression().fit(X, y), X.sum(axis=1, keepdims=True)
    theirs = [sm.OLS(y, sm.add_constant(table)).fit() for table in (X, total, X[:, 1:])]
    with pytest.warns(UserWarning, match="cannot confirm.*'x0'"):
        summed = nk.lr_test(nk.LinearRegression().fit(total, y), full)
    fewer = nk.lr_test(nk.LinearRegression().fit(3 - 2 * X[:, 1:], y), full)
    for test, fit in zip((summed, fewer), theirs[1:], strict=True):
        expected = theirs[0].compare_lr_test(fit)
        assert (test.statistic, test.pvalue, test.df) == pytest.approx(expected)
    with pytest.raises(ValueError, match="lacks 'x0'"):  # it fits better than the full one
        nk.lr_test(nk.LinearRegression().fit(y[:, None] + total / 1000, y), full)


def test_an_intercept_is_nested_in_all_of_a_columns_dummies_in_few_rows():
    X = pd.DataFrame({"g": list("abcabcabc"), "x": [3, 1, 4, 1, 5, 9, 2, 6, 5]})
    y = np.random.default_rng(0).normal(size=9)
    theirs = [smf.ols(f"y ~ {inputs}", X.assign(y=y)).fit() for inputs in ("0 + g + x", "x")]
    test = nk.lr_test(
        nk.LinearRegression().fit(X[["x"]], y), nk.LinearRegression(fit_intercept=False).fit(X, y)
    )
    assert (test.statistic, test.pvalue, test.df) == pytest.approx(
        theirs[0].compare_lr_test(theirs[1])
    )


def test_a_code_is_nested_in_its_dummies_in_sorted_and_balanced_rows():
    code = np.arange(4).repeat(2048)
    y = np.random.default_rng(0).normal(size=len(code))
    fits = [nk.LinearRegression().fit(X, y) for X in (code[:, None], np.eye(4)[code, 1:])]
    assert nk.lr_test(*fits).df == 2


def test_without_an_intercept_a_shifted_column_is_another(bank):
    X, y = bank
    shifted, full = (
        nk.LogisticRegression(fit_intercept=False).fit(table, y) for table in (X[["Age"]] + 50, X)
    )
    with pytest.raises(ValueError, match="lacks 'Age'"):
        nk.lr_test(shifted, full)


def test_exact_fits_leave_nothing_to_test():
    X = np.random.default_rng(0).normal(size=(50, 3))
    y = 0.3 * X[:, 0] + 0.1
    restricted, full = (nk.LinearRegression().fit(table, y) for table in (X[:, :1], X))
    assert full.summary().table.p_value.isna().all()
    assert "The fit is exact" in str(full.summary(robust=True))
    with pytest.raises(ValueError, match="fits exactly"):
        nk.lr_test(restricted, full)
    with pytest.raises(ValueError, match="fitted exactly"):
        nk.break_test(full, X, y, np.arange(50) % 2)


def test_a_missing_group_is_no_group(bank):
    X, y = bank
    with pytest.raises(ValueError, match="no label in row 2"):
        nk.break_test(nk.LinearRegression(), X[["Age"]], y, ["a", "b", np.nan, "a"] * 1250)


def test_what_cannot_be_compared_is_refused(bank):
    X, y = bank

    def logit(columns, rows=slice(None), weights=None, **options):
        return nk.LogisticRegression(**options).fit(X[columns][rows], y[rows], weights)

    full = logit(["Income", "Family", "Age"])
    for restricted, reason in [
        (logit(["Income", "CCAvg"]), "not nested.*lacks 'CCAvg'"),
        (full, "no further coefficient"),
        (logit(["Income"], slice(1, None)), "same rows"),
        (logit(["Income"], weights=X.Family), "same rows"),
        (nk.LogisticRegression().fit(X[["Income"]], X.Online), "same rows"),
        (nk.LogisticRegression().fit(X[["Income"]] ** 2, y), "lacks 'Income'"),
        (logit(["Income"], C=1), "without a penalty"),
        (nk.LinearRegression().fit(X[["Income"]], y), "one of each"),
    ]:
        with pytest.raises((ValueError, TypeError), match=reason):
            nk.lr_test(restricted, full)


def test_pooled_against_split(bank):
    X, y = bank
    test = nk.break_test(
        nk.LogisticRegression(), X[["Income", "Family", "CCAvg"]], y, X.Education > 1
    )
    assert (test.statistic, test.df) == pytest.approx((1038.42466, 4), abs=1e-5)
    assert str(nk.LinearRegression().fit(X[["Income"]], X.CCAvg).f_test()).endswith("p < 1e-300")


def test_chows_test_is_the_f_test_of_the_interactions(bank):
    X, weights = bank[0][:500], np.arange(500) % 3
    model = nk.LinearRegression(nominal=["Online"])
    test = nk.break_test(model, X[["Income", "Online"]], X.CCAvg, X.Education, weights)
    split, pooled = (
        smf.wls(
            f"CCAvg ~ (Income + C(Online)){by}", X[weights > 0], weights=weights[weights > 0]
        ).fit()
        for by in (" * C(Education)", "")
    )
    assert (test.statistic, test.pvalue, test.df) == pytest.approx(split.compare_f_test(pooled))
    assert test.df_denominator == split.df_resid


def test_a_group_that_cannot_be_fitted_is_named(bank):
    X, y = bank
    with pytest.raises(ValueError, match=r"in group 'low', .* one class"):
        nk.break_test(
            nk.LogisticRegression(), X[["Age"]], y, np.where(X.Income < 30, "low", "high")
        )
    with pytest.raises(ValueError, match="nothing to test"):
        nk.break_test(nk.LogisticRegression(), X[["Age"]], y, np.ones(len(y)))
