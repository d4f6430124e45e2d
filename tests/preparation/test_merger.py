import datetime as dt
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk

JOBS = {"Office": (90, 10), "Mgr": (88, 12), "Sales": (25, 25), None: (200, 0), "Pilot": (1, 1)}


def rows_of(counts):
    """A table and its classes, from each category's count of each class."""
    rows = [(x, y) for x, cells in counts.items() for y, n in enumerate(cells) for _ in range(n)]
    return pd.DataFrame({"x": [x for x, _ in rows]}), np.array([y for _, y in rows])


def groups(X, y, **options):
    return nk.CategoryMerger(**options).fit(X, y).table_["group"].unique().tolist()


@parametrize_with_checks([nk.CategoryMerger()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_pivot_table():
    assert nk.CategoryMerger().fit(*rows_of(JOBS)).table_.to_dict("list") == {
        "column": ["x"] * 5,
        "category": ["(missing)", "Office", "Mgr", "Pilot", "Sales"],
        "count": [200, 100, 100, 2, 50],
        "rate of 1": [0, 0.1, 0.12, 0.5, 0.5],
        "group": ["(missing)", "Mgr, Office", "Mgr, Office", "Sales, Pilot", "Sales, Pilot"],
    }
    assert groups(*rows_of(JOBS), max_groups=2) == ["(missing), Mgr, Office", "Sales, Pilot"]


@pytest.mark.parametrize("cells", [[(30, 10), (20, 19)], [(30, 10, 5), (20, 19, 9)]])
def test_two_categories_part_at_the_p_value_of_chi_square(cells):
    p = stats.chi2_contingency(cells, correction=False).pvalue
    X, y = rows_of(dict(zip("ab", cells, strict=True)))
    assert [len(groups(X, y, alpha=p * factor)) for factor in (0.999, 1.001)] == [1, 2]


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-200, 0), (1, 1e9)])
def test_two_means_part_at_the_p_value_of_t(unit, origin):
    y = np.random.default_rng(0).normal(size=50) + np.repeat([0, 0.5], [20, 30])
    p = stats.ttest_ind(y[:20], y[20:]).pvalue
    X, y = pd.DataFrame({"x": ["a"] * 20 + ["b"] * 30}), y * unit + origin
    assert [len(groups(X, y, alpha=p * factor)) for factor in (0.999, 1.001)] == [1, 2]
    means = nk.CategoryMerger().fit(X, y).table_.set_index("category")["mean"].sort_index()
    np.testing.assert_allclose(means, [y[:20].mean(), y[20:].mean()])


@pytest.mark.parametrize("count", [2, 5, 11])
def test_the_merges_are_wards(count):
    rng = np.random.default_rng(1)
    codes = rng.integers(30, size=300)
    y = rng.normal(size=30)[codes]
    merged = nk.CategoryMerger([0], min_count=1, max_groups=count).fit_transform(codes[:, None], y)
    expected = hierarchy.fcluster(hierarchy.ward(y[:, None]), count, "maxclust")
    assert adjusted_rand_score(expected, merged[:, 0]) == 1


def test_noise_and_constants_make_one_group():
    rng = np.random.default_rng(2)
    X = pd.DataFrame({"x": rng.integers(100, size=5000).astype(str)})
    noise = rng.integers(2, size=5000), rng.integers(4, size=5000), rng.normal(size=5000)
    for y in *noise, np.full(5000, 14.62), np.ones(5000):
        (label,) = groups(X, y)
        assert label.endswith(" and 97 more")


def test_a_column_of_ids_learns_nothing():
    X = pd.DataFrame({"x": list("abcd")})
    assert groups(X, [0, 1, 0, 1]) == ["a, b, c, d"]
    assert groups(X, [0.5, 1, 2, 9], min_count=1) == ["a, b, c, d"]


def test_unseen_categories_join_the_rare_or_else_the_most_ordinary():
    new = pd.DataFrame({"x": ["Cook", None]})
    merged = nk.CategoryMerger().fit(*rows_of(JOBS)).transform(new)
    assert merged["x"].tolist() == ["Sales, Pilot", "(missing)"]
    common = rows_of({"a": (99, 1), "b": (50, 50), "c": (1, 99)})
    assert nk.CategoryMerger().fit(*common).transform(new)["x"].tolist() == ["b", "b"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_other_columns_pass_through(frame):
    data = {"n": [1, 2], "zip": [7, 8], "job": ["a", "b"], "day": [dt.datetime(2020, 1, 1)] * 2}
    for columns, change in (None, {"job": ["a, b"] * 2}), (["zip"], {"zip": ["7, 8"] * 2}):
        model = nk.CategoryMerger(columns).fit(frame(data), ["no", "yes"])
        result = model.transform(frame({"extra": [0, 0]} | dict(reversed(data.items()))))
        assert list(result.to_dict("list").items()) == list((data | change).items())


@pytest.mark.parametrize(
    ("y", "outcome", "measures"),
    [
        (["no", "yes", "no"], "auto", ["rate of yes"]),
        ([1, 2, 3], "auto", ["rate of 1", "rate of 2", "rate of 3"]),
        ([1, 2, 3], "numbers", ["mean"]),
        ([1, 2, 3.5], "auto", ["mean"]),
    ],
)
def test_the_kind_of_outcome(y, outcome, measures):
    table = nk.CategoryMerger(outcome=outcome).fit([["a"], ["b"], ["a"]], y).table_
    assert table.columns[3:-1].tolist() == measures


@pytest.mark.parametrize("is_nominal", [True, False])
def test_saving_and_pickling_in_a_pipeline(tmp_path, is_nominal):
    X, y = rows_of(JOBS)
    X = X if is_nominal else X.isna()
    model = make_pipeline(nk.CategoryMerger(), nk.Preprocessor()).fit(X, y)
    nk.save(model, tmp_path / "m")
    for again in nk.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        assert_frame_equal(again.transform(X), model.transform(X))
        assert_frame_equal(again[0].table_, model[0].table_)


@pytest.mark.parametrize(
    ("counts", "widths"),
    [
        ({r"$\bad$": (90, 10), "_b": (10, 90)}, [0.1, 0.9]),
        ({r"$\bad$": (50, 40, 10), "_b": (10, 0, 90)}, [0.5, 0.1, 0.4, 0, 0.1, 0.9]),
    ],
)
def test_the_chart(counts, widths):
    ax = nk.CategoryMerger().fit(*rows_of(counts)).plot("x")
    ax.figure.canvas.draw()
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(widths)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [r"$\bad$ (100)", "_b (100)"]
    plt.close(ax.figure)


def test_mistakes_are_named():
    X, y = rows_of(JOBS)
    for options, message in [
        ({"alpha": 0}, "alpha must be above 0"),
        ({"max_groups": 0}, "max_groups must be at least 1"),
        ({"columns": ["job"]}, "columns names 'job'"),
        ({"columns": []}, "columns is empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            nk.CategoryMerger(**options).fit(X, y)
    with pytest.raises(ValueError, match="y has NaN in row 0"):
        nk.CategoryMerger().fit(X, [np.nan, *y[1:]])
    with pytest.raises(ValueError, match="merged columns, which are: 'x'"):
        nk.CategoryMerger().fit(X.assign(n=1), y).plot("n")
