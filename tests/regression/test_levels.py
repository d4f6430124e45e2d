import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

import nearkin as nk

RNG = np.random.default_rng(0)
SIZES = ["small", "medium", "large"]
X = pd.DataFrame(
    {"dose": pd.Categorical(RNG.choice(SIZES, 200), SIZES), "age": RNG.normal(size=200)}
)
Y = X.dose.cat.codes + X.age + 2 * RNG.normal(size=200)
TEXT = X.astype({"dose": str})


@pytest.mark.parametrize(
    "table",
    [
        X,
        X.assign(dose=X.dose.cat.as_ordered()),
        X.assign(dose=X.dose.cat.set_categories(["unused", *SIZES])),
        pl.from_pandas(TEXT).cast({"dose": pl.Enum(SIZES)}),
        pa.Table.from_pandas(X.assign(dose=X.dose.cat.as_ordered())),
    ],
    ids=["unordered", "ordered", "unused", "Polars", "Arrow"],
)
def test_the_first_declared_category_is_the_reference(table, tmp_path):
    theirs = smf.ols("y ~ dose + age", X.assign(y=Y)).fit()
    nk.save(fitted := nk.LinearRegression().fit(table, Y), tmp_path / "model")
    for model in (fitted, nk.load(tmp_path / "model")):
        assert model.reference_levels_ == {"dose": "small"}
        assert model.input_names_ == ["dose=medium", "dose=large", "age"]
        np.testing.assert_allclose(model.summary().table.coef, theirs.params)
        for rows in (table, TEXT, TEXT.astype({"dose": "category"})):
            np.testing.assert_allclose(model.predict(rows), theirs.fittedvalues)
        with pytest.raises(ValueError, match="never met"):
            model.predict(TEXT.assign(dose="unused"))


@pytest.mark.parametrize(
    "dose",
    [X.dose.cat.rename_categories([30, 10, 20]), pd.cut(5 * X.dose.cat.codes + 6, [5, 10, 15, 20])],
    ids=["numbers", "intervals"],
)
@pytest.mark.parametrize("intercept", [True, False])
def test_categories_need_not_be_text(dose, intercept):
    table, high = X.assign(dose=dose), (Y > 1).astype(int)
    theirs = smf.logit(f"y ~ {intercept:d} + dose + age", table.assign(y=high)).fit(disp=0)
    model = nk.LogisticRegression(fit_intercept=intercept).fit(table, high)
    np.testing.assert_allclose(model.summary().table.coef, theirs.params, rtol=1e-6)


def test_categories_in_the_order_of_their_coming_are_sorted():
    rows = np.argsort(X.dose.cat.codes.to_numpy())
    polars = pl.from_pandas(TEXT.iloc[rows]).cast({"dose": pl.Categorical})
    for table in (polars, polars.to_arrow()):
        assert nk.LinearRegression().fit(table, Y[rows]).reference_levels_ == {"dose": "large"}
