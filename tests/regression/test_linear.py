import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RNG.normal(size=80), "kind": list("wxyz") * 20, "b": RNG.random(80)})
Y = TABLE.a + (TABLE.kind == "y") + TABLE.b * RNG.normal(size=80)
DUMMIES = pd.get_dummies(TABLE, drop_first=True, dtype=float).iloc[:, [0, 2, 3, 4, 1]]


@pytest.mark.filterwarnings("ignore:these inputs are constant")
@parametrize_with_checks([nk.LinearRegression()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("name", "digits"),
    {
        "Norris": 9,
        "Pontius": 9,
        "NoInt1": 9,
        "Longley": 9,
        "Wampler1": 9,
        "Wampler4": 7,
        "Filip": 6,
    }.items(),
)
def test_nist(target, real_data, name, digits):
    text = (real_data / "nist" / f"{name}.dat").read_text()
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)\s*$", text, re.M), float)
    data = np.loadtxt(text.splitlines()[60:])
    intercept = name != "NoInt1"
    X = (
        data[:, 1:]
        if name == "Longley"
        else data[:, 1:] ** np.arange(1, len(certified) + 1 - intercept)
    )
    model = nk.LinearRegression(fit_intercept=intercept).fit(X, data[:, 0])
    table = model.summary().table
    np.testing.assert_allclose(table.coef, certified[:, 0], 10.0**-digits)
    np.testing.assert_allclose(table.std_error, certified[:, 1], 1e-6, 1e-7 * (name == "Wampler1"))
    assert model.r2_ == pytest.approx(float(re.search(r"R-Squared\s+(\S+)", text)[1]), rel=1e-8)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, RNG.uniform(0.2, 3, 80)], ids=["plain", "weighted"])
def test_inference_agrees_with_statsmodels(backend, weights, intercept, robust):
    # As in R, a fit without an intercept gives each category of the first factor a level.
    levels = list("xyz" if intercept else "wxyz")
    every = pd.get_dummies(TABLE, dtype=float)[["a", *(f"kind_{level}" for level in levels), "b"]]
    design = sm.add_constant(every) if intercept else every
    theirs = sm.WLS(Y, design, 1 if weights is None else weights, hasconst=intercept).fit(
        cov_type="HC1" if robust else "nonrobust", use_t=True
    )
    ours = nk.LinearRegression(fit_intercept=intercept).fit(TABLE, Y, weights)
    table = ours.summary(robust=robust, level=0.9).table
    assert list(table.index) == ["intercept"] * intercept + [
        "a",
        *(f"kind={level}" for level in levels),
        "b",
    ]
    expected = np.c_[
        theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int(0.1)
    ]
    np.testing.assert_allclose(table, expected, 1e-9)
    overall, kind = ours.f_test(robust=robust), ours.f_test("kind", robust=robust)
    their_kind = theirs.f_test(", ".join(f"kind_{level} = 0" for level in levels))
    np.testing.assert_allclose(
        [ours.r2_, ours.adjusted_r2_, ours.log_likelihood_, ours.residual_std_**2],
        [theirs.rsquared, theirs.rsquared_adj, theirs.llf, theirs.scale],
    )
    np.testing.assert_allclose(
        [overall.statistic, overall.pvalue, kind.statistic, kind.pvalue],
        [theirs.fvalue, theirs.f_pvalue, their_kind.fvalue, their_kind.pvalue],
    )
    np.testing.assert_allclose(ours.predict(TABLE), theirs.fittedvalues)


def test_without_an_intercept_only_the_first_nominal_column_keeps_every_level(tmp_path):
    table = pd.DataFrame({"shop": list("aabb"), "day": list("xyxy")})
    model = nk.LinearRegression(fit_intercept=False).fit(table, [5, 6, 8, 9])
    nk.save(model, tmp_path / "model")
    for each in (model, nk.load(tmp_path / "model")):
        assert each.input_names_ == ["shop=a", "shop=b", "day=y"]
        assert each.reference_levels_ == {"day": "x"}
        np.testing.assert_allclose(each.coef_, [5, 8, 1])
        np.testing.assert_allclose(each.predict(table), [5, 6, 8, 9])
    with pytest.raises(ValueError, match="never met in row 0, column 'shop'"):
        model.predict(table.assign(shop="c"))
    logit = nk.LogisticRegression(fit_intercept=False, nominal=[0])
    logit.fit([[1]] * 4 + [[2]] * 3, [0, 1, 1, 1, 0, 0, 1])
    np.testing.assert_allclose(logit.coef_, np.log([[3, 1 / 2]]))


def test_linear_probability_model(bank):
    model = nk.LinearRegression().fit(bank[0][["Income"]], bank[1])
    assert (model.intercept_, *model.coef_) == pytest.approx((-0.14124392, 0.00321581), abs=5e-9)
    assert (model.n_below_0_, model.n_above_1_) == (1619, 0)
    assert re.search(r"Linear probability model.*fitted below 0 +1,619", str(model.summary()), re.S)


def test_huge_values():
    model = nk.LinearRegression().fit([[2e14], [3e14], [4e14]], [3, 2, 1])
    assert (model.intercept_, model.coef_[0] * 1e14) == pytest.approx((5, -1), rel=1e-14)


@pytest.mark.parametrize("ill_conditioned", [False, True])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_redundant_columns_are_named_and_dropped(backend, dtype, ill_conditioned):
    base = DUMMIES.assign(near=DUMMIES.a + (2e-5 if ill_conditioned else 1) * RNG.normal(size=80))
    base = base.astype(dtype)
    extra = base.assign(sum=0.1 * base.a + 7.3 * base.b + 5, flat=dtype(14.62), copy=base.kind_y)
    with pytest.warns(UserWarning, match="'sum', 'flat', 'copy'; the fit is that without them"):
        model = nk.LinearRegression().fit(extra, Y)
    assert model.dropped_ == ["sum", "flat", "copy"]
    assert "Dropped" in str(model.summary())
    expected = sm.OLS(Y, sm.add_constant(base.astype(float))).fit()
    np.testing.assert_allclose(
        model.summary().table.iloc[:, :2], np.c_[expected.params, expected.bse], 1e-7
    )


@pytest.mark.parametrize("case", ["shares", "total first", "float32", "float32 beside float64"])
def test_rounding_does_not_hide_a_redundant_column(backend, case):
    a, b = TABLE.a, TABLE.b
    large, small = np.float32(1e4 + a), np.float32(b)
    columns = {
        "shares": [a, b, a / (a + 7 * b + 9) + (7 * b + 9) / (a + 7 * b + 9)],
        "total first": [1e6 + a + b, 1e6 + a, b],
        "float32": [large + small, large, small],
        "float32 beside float64": [large, small, large + small, np.float64(a**2)],
    }[case]
    X = pd.DataFrame(dict(zip("pqrs", columns, strict=False)))
    with pytest.warns(UserWarning, match="ones: 'r';"):
        model = nk.LinearRegression().fit(X, Y)
    rest = X.drop(columns="r").astype(float)
    expected = sm.OLS(Y, sm.add_constant(rest - rest.mean())).fit().params[1:]
    np.testing.assert_allclose(np.delete(model.coef_, 2), expected, 1e-6)


@pytest.mark.parametrize("damage", [{"r2_": "high"}, {"coef_": np.zeros(2)}], ids=["text", "short"])
def test_a_damaged_file_is_refused(damage, tmp_path):
    model = nk.LinearRegression().fit(TABLE, Y)
    vars(model).update(damage)
    nk.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="cannot load"):
        nk.load(tmp_path / "model")


@pytest.mark.filterwarnings("ignore:these inputs are constant")
@pytest.mark.parametrize(("rows", "columns"), [(1, 2), (3, 2), (5, 40)])
def test_an_exact_fit_has_no_standard_errors(rows, columns):
    X, y = RNG.random((rows, columns)), RNG.random(rows)
    model = nk.LinearRegression().fit(X, y)
    np.testing.assert_allclose(model.predict(X), y)
    assert model.summary().table.std_error.isna().all()


def test_column_scale_never_changes_a_fit():
    factors = np.array([1e-100, 1, 1e9, 1e-9, 1e100])
    plain, scaled = (
        nk.LinearRegression().fit(X, Y).summary().table for X in (DUMMIES, DUMMIES * factors)
    )
    np.testing.assert_allclose(scaled.coef * [1, *factors], plain.coef, 1e-12)
    np.testing.assert_allclose(scaled.t, plain.t, 1e-12)
    for factor in (1e-200, 1e200):
        with pytest.raises(ValueError, match="'b' are too large or small"):
            nk.LinearRegression().fit(TABLE.assign(b=TABLE.b * factor), Y)


def test_the_summary_shows_reference_levels_and_keeps_text_as_text():
    summary = nk.LinearRegression().fit(TABLE.rename(columns={"kind": "<b>"}), Y).summary()
    assert "Reference levels: <b>=w" in str(summary)
    assert summary._repr_html_().count("&lt;b&gt;=") == 4


@pytest.mark.parametrize("kind", [nk.LinearRegression, nk.LogisticRegression])
def test_saving_and_pickling(kind, tmp_path):
    model, smaller = (kind().fit(X, Y > 0) for X in (TABLE, TABLE[["a"]]))
    nk.save(model, tmp_path / "model")
    for twin in (nk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(TABLE), model.predict(TABLE))
        assert str(twin.summary()) == str(model.summary())
        assert nk.lr_test(smaller, twin) == nk.lr_test(smaller, model)
