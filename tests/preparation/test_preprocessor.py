import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk

NAN = np.nan
AS_IT_IS = {"fill": None, "dummies": None, "scale": None}
LOANS = {
    "id": [11, 12, 13, 14, 15],
    "debt": [1.0, None, 2.0, 9.0, 4.0],
    "job": ["Sales", "Office", None, "Office", "Mgr"],
    "grade": [1, 2, 2, 3, 1],
    "opened": [dt.date(1970, 1, day) for day in (1, 2, 3, 4, 11)],
}
OPTIONS = [
    {},
    AS_IT_IS,
    {"dummies": None, "max_categories": 2},
    {"fill": None, "dummies": "drop_first", "scale": (-1, 1)},
    {"fill": "mean", "bins": {"debt": 2}, "binning": "width"},
    {"bins": 2, "dummies": None},
]


@pytest.fixture
def loans():
    return pd.DataFrame(LOANS, index=list("vwxyz"))


def column(values, **options):
    return nk.Preprocessor(**options).fit_transform(pd.DataFrame({"x": values}))


@parametrize_with_checks([nk.Preprocessor(), nk.Preprocessor(fill="mean", scale=(-1, 1))])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_a_mixed_table(frame):
    model = nk.Preprocessor(scale="minmax", nominal=["grade"], drop=["id"])
    expected = {
        "debt": [0, 0.25, 0.125, 1, 0.375],
        "job=Mgr": [0, 0, 0, 0, 1],
        "job=Office": [0, 1, 0, 1, 0],
        "job=Sales": [1, 0, 0, 0, 0],
        "job missing": [0, 0, 1, 0, 0],
        "grade=1": [1, 0, 0, 0, 1],
        "grade=2": [0, 1, 1, 0, 0],
        "grade=3": [0, 0, 0, 1, 0],
        "opened": [0, 0.1, 0.2, 0.3, 1],
        "debt missing": [0, 1, 0, 0, 0],
    }
    assert_frame_equal(model.fit_transform(frame(LOANS)), pd.DataFrame(expected, dtype=float))
    assert_frame_equal(model.transform(pd.DataFrame(LOANS)), pd.DataFrame(expected, dtype=float))
    assert model.get_feature_names_out().tolist() == list(expected)


@pytest.mark.parametrize("fill", ["median", "mean", None])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_constant_and_tiny_columns(fill, dtype):
    constant = np.array([*[14.62] * 999, NAN], dtype)
    assert not column(constant, fill=fill)["x"][:-1].any()
    assert not column(constant[:-1], fill=fill)["x"].any()
    tiny = np.array([1, 2, 3], dtype) * 1e-12
    assert_allclose(column(tiny, fill=fill)["x"], [-1.2247449, 0, 1.2247449], atol=1e-6)


@pytest.mark.parametrize("shape", [(3000, 37), (3001, 2), (5, 7000)])
@pytest.mark.parametrize("blanks", [0, 0.01])
@pytest.mark.parametrize(
    ("options", "peers"),
    [
        ({}, [SimpleImputer(strategy="median"), StandardScaler()]),
        ({"fill": "mean", "scale": (-2, 3)}, [SimpleImputer(), MinMaxScaler((-2, 3))]),
        ({"fill": -1, "scale": None}, [SimpleImputer(strategy="constant", fill_value=-1)]),
        ({"fill": None}, [StandardScaler()]),
        ({"fill": None, "scale": "minmax"}, [MinMaxScaler()]),
    ],
)
def test_numbers_agree_with_scikit_learn(shape, blanks, options, peers):
    rng = np.random.default_rng(0)
    train, new = rng.exponential(size=(2, *shape))
    train[rng.random(shape) < blanks] = new[rng.random(shape) < 0.1] = NAN
    train.flags.writeable = new.flags.writeable = False
    result = nk.Preprocessor(indicators=False, **options).fit(train).transform(new)
    assert_allclose(result, make_pipeline(*peers).fit(train).transform(new), atol=1e-10)


def test_float32_far_from_zero_keeps_its_digits():
    X = np.array([[0], [1], [1]], np.float32) + 1e7
    assert_allclose(nk.Preprocessor().fit_transform(X)[:, 0], [-1.414214, 0.707107, 0.707107], 1e-6)


def test_columns_are_matched_by_name(loans):
    model = nk.Preprocessor(drop=[0]).fit(loans)
    expected = model.transform(loans)
    assert expected.index.tolist() == list("vwxyz")
    for other in loans.iloc[:, :0:-1], loans.assign(id=[{}] * 5, target=1j):
        assert_frame_equal(model.transform(other), expected)
    with pytest.raises(ValueError, match="lacks columns that the fit used: 'job'"):
        model.transform(loans.drop(columns="job"))
    with pytest.raises(ValueError, match="several columns named 'job'"):
        model.transform(pd.concat([loans, loans["job"]], axis=1))


def test_arrays_give_arrays():
    X = np.array([["r1", 1, "a"], ["r2", 3, "b"]], object)
    model = nk.Preprocessor(drop=[0]).fit(X)
    assert_array_equal(model.transform(X), [[-1, 1, 0], [1, 0, 1]])
    assert_array_equal(model.transform(X[:, 1:]), [[-1, 1, 0], [1, 0, 1]])
    assert model.get_feature_names_out().tolist() == ["x1", "x2=a", "x2=b"]
    assert model.get_feature_names_out(["id", "n", "c"]).tolist() == ["n", "c=a", "c=b"]
    labelled = nk.Preprocessor(drop=[0], dummies=None).fit_transform(X)
    assert labelled.tolist() == [[-1, "a"], [1, "b"]]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output(loans, options, library):
    model = nk.Preprocessor(**options).set_output(transform=library)
    result = model.fit_transform(loans)
    assert type(result).__module__.startswith(library)
    assert list(result.columns) == model.get_feature_names_out().tolist()


@pytest.mark.parametrize("dtype", [object, float, "string", "category", "datetime64[s]"])
def test_wholly_blank_new_columns(loans, dtype):
    model = nk.Preprocessor(scale=None, drop=["id"]).fit(loans)
    blank = pd.DataFrame({name: pd.Series([None], dtype=dtype) for name in LOANS})
    for new in blank, pl.DataFrame({name: [None] for name in LOANS}):
        assert model.transform(new).to_numpy().tolist() == [[3, 0, 0, 0, 1, 2, 2, 1]]


@pytest.mark.parametrize("later", [5.0, "text", dt.date(2020, 1, 1)])
def test_a_column_that_was_all_blank_stays_so(later):
    model = nk.Preprocessor().fit(pd.DataFrame({"x": [NAN, NAN]}))
    assert model.transform(pd.DataFrame({"x": [later]})).to_numpy().tolist() == [[0, 1]]


def test_integers_where_there_were_floats():
    train = pd.DataFrame({"x": [0.5, 1.5, 1.0], "code": [1, 2, NAN]})
    model = nk.Preprocessor(scale="minmax", nominal=["code"]).fit(train)
    result = model.transform(pd.DataFrame({"x": [2], "code": [2]}))
    assert result.iloc[0].to_dict() == {"x": 1.5, "code=1": 0, "code=2": 1, "code missing": 0}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"x=a": [0, 0, 1], "x=b": [0, 0, 0], "x=c": [0, 0, 0]}),
        ({"dummies": "drop_first"}, {"x=b": [0, 0, 0], "x=c": [0, 0, 0]}),
        ({"max_categories": 2}, {"x=c": [0, 0, 0], "x=other": [1, 1, 1]}),
        ({"max_categories": 2, "dummies": None}, {"x": ["other"] * 3}),
        ({"dummies": None}, {"x": ["new", "(missing)", "a"]}),
        ({"dummies": None, "fill": None}, {"x": ["new", NAN, "a"]}),
    ],
)
def test_categories_first_seen_later(options, expected):
    model = nk.Preprocessor(**options).fit(pd.DataFrame({"x": list("abcc")}))
    result = model.transform(pd.DataFrame({"x": ["new", None, "a"]}))
    assert_frame_equal(result.astype(object), pd.DataFrame(expected, dtype=object))


def test_blanks_stay_beside_dummies(loans):
    result = nk.Preprocessor(fill=None, scale=None).fit_transform(loans[["job", "debt"]])
    assert_array_equal(result.loc[["w", "x"]], [[0, 1, 0, 0, NAN], [0, 0, 0, 1, 2]])


def test_names_never_clash():
    table = pd.DataFrame({"a": [1, NAN], "a missing": [1, 2], "b": ["missing", None]})
    names = nk.Preprocessor().fit_transform(table).columns.tolist()
    assert names == ["a", "a missing", "b=missing", "b missing", "a missing (2)"]


@pytest.mark.parametrize(
    ("values", "bins", "binning", "counts"),
    [
        ([0, 1, 2, 3, 10], 2, "width", {"[0, 5)": 4, "[5, 10]": 1}),
        ([0, 1, 2, 3, 10, 50], 3, "count", {"[0, 2)": 2, "[2, 10)": 2, "[10, 50]": 2}),
        ([0] * 98 + [1, 7], 4, "count", {"[0, 1)": 98, "[1, 7]": 2}),
        ([4, 4, NAN], 3, "width", {"[4, 4]": 2, "(missing)": 1}),
        ([1, 1 + 2e-9], 2, "width", {"[1, 1.000000001)": 1, "[1.000000001, 1.000000002]": 1}),
    ],
)
def test_bins(values, bins, binning, counts):
    binned = column(values, bins=bins, binning=binning, dummies=None)["x"]
    assert list(binned.value_counts(sort=False).items()) == list(counts.items())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_value_on_an_edge_is_in_the_bin_that_its_label_says(dtype):
    binned = column((np.arange(11) / 10).astype(dtype), bins=10, binning="width", dummies=None)
    assert binned["x"].cat.codes.tolist() == [*range(10), 9]


def test_new_values_find_a_bin():
    model = nk.Preprocessor(bins={"x": 2}).fit(pd.DataFrame({"x": [1, 2, 3, 9]}))
    result = model.transform(pd.DataFrame({"x": [-5, 99, NAN]}))
    assert result.to_dict("list") == {"x=[1, 3)": [1, 0, 1], "x=[3, 9]": [0, 1, 0]}
    assert model.bin_edges_["x"].tolist() == [1, 3, 9]


@pytest.mark.parametrize(
    ("moment", "days"),
    [
        (dt.date(2000, 1, 1), 10957),
        (dt.date(9999, 12, 31), 2932896),
        (dt.datetime(1969, 12, 31, 12), -0.5),
        (dt.datetime(1970, 1, 2, 6, tzinfo=dt.timezone(dt.timedelta(hours=6))), 1),
        (dt.timedelta(hours=36), 1.5),
        (dt.time(6), 0.25),
    ],
)
def test_dates_and_times_become_days(moment, days):
    data = {"x": [None, moment]}
    backed = pa.table(data).to_pandas(types_mapper=pd.ArrowDtype)
    objects = pd.DataFrame(data, dtype=object)
    for table in pd.DataFrame(data), pl.DataFrame(data), pa.table(data), backed, objects.to_numpy():
        assert_array_equal(nk.Preprocessor(**AS_IT_IS).fit_transform(table), [[NAN], [days]])


def test_the_pass_through_only_drops_and_converts_dates(loans):
    model = nk.Preprocessor(**AS_IT_IS, drop=["id"], nominal=["grade"]).fit(loans[:2])
    expected = loans.drop(columns="id").assign(opened=[0.0, 1, 2, 3, 10])
    assert_frame_equal(model.transform(loans), expected.astype({"grade": "category"}))
    assert_frame_equal(loans, pd.DataFrame(LOANS, index=loans.index))


@pytest.mark.parametrize("options", OPTIONS)
def test_saving_and_pickling(loans, options, tmp_path):
    model = nk.Preprocessor(**options, nominal=["grade"], drop=["id"]).fit(loans[:4])
    nk.save(model, tmp_path / "m")
    for again in nk.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        assert_frame_equal(again.transform(loans), model.transform(loans))


@pytest.mark.parametrize("options", OPTIONS[:1] + OPTIONS[2:])
def test_a_row_does_not_depend_on_the_other_new_rows(loans, options):
    model = nk.Preprocessor(**options).fit(loans[:4])
    alone = pd.concat([model.transform(loans[row : row + 1]) for row in range(5)])
    assert_frame_equal(alone.astype(object), model.transform(loans).astype(object))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fill": "mode"}, "fill, if no number, must be one of"),
        ({"fill": NAN}, "fill must be finite"),
        ({"dummies": True}, "dummies must be one of"),
        ({"scale": (1, 0)}, "low end first"),
        ({"scale": True}, "scale must be"),
        ({"bins": 1}, "at least 2"),
        ({"bins": {"job": 2}}, "'job', which is nominal"),
        ({"bins": {"age": 2}}, "bins names 'age'"),
        ({"max_categories": 1}, "at least 2"),
        ({"drop": "id"}, "drop must be a list"),
        ({"drop": range(5)}, "leaves no column"),
    ],
)
def test_bad_parameters_leave_the_fit_as_it_was(loans, options, message):
    model = nk.Preprocessor().fit(loans[["debt"]])
    with pytest.raises((TypeError, ValueError), match=message):
        model.set_params(**options).fit(loans)
    assert model.feature_names_in_.tolist() == ["debt"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"debt": np.inf}, "infinity in row 0, column 'debt'"),
        ({"debt": "much"}, "'debt' of X holds text"),
        ({"debt": dt.date(2020, 1, 1)}, "'debt' of X holds dates"),
        ({"opened": 20200101}, "'opened' of X holds no dates"),
        ({"opened": [dt.date(2020, 1, 1), *"abcd"]}, "'opened' of X mixes dates or times with 'a'"),
    ],
)
def test_bad_new_data_is_named(loans, change, message):
    with pytest.raises(ValueError, match=message):
        nk.Preprocessor().fit(loans).transform(loans.assign(**change))
