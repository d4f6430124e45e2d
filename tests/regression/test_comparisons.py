import numpy as np
import pytest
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
