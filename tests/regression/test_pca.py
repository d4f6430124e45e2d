import tracemalloc
from decimal import Decimal, localcontext
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearkin as nk

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def cereals(textbook):
    return textbook("Cereals").select_dtypes("number").dropna()


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    plt.close(figure)


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def correlated(rows, columns):
    X = normal(rows, columns) * np.linspace(1, 3, columns)
    return X + X[:, :1] + 5


def exact_variances(X):
    """By rotating pairs of centred columns until all are orthogonal, in 80 digits."""
    with localcontext(prec=80):
        centred = np.array([[Decimal(value) for value in row] for row in X.tolist()])
        centred -= centred.sum(axis=0) / len(X)
        vectors = list(centred.T if len(X) > X.shape[1] else centred)
        for _ in range(12):
            for i, j in combinations(range(len(vectors)), 2):
                a, b = vectors[i], vectors[j]
                if product := a @ b:
                    z = (b @ b - a @ a) / (2 * product)
                    t = 1 / (z + (1 + z * z).sqrt().copy_sign(z))
                    c = 1 / (1 + t * t).sqrt()
                    vectors[i], vectors[j] = c * (a - t * b), c * (t * a + b)
        return np.sort([float(v @ v) / (len(X) - 1) for v in vectors])[::-1]


def assert_orthonormal(model):
    assert_allclose(
        model.components_ @ model.components_.T, np.eye(model.n_components_), atol=1e-12
    )


@parametrize_with_checks([nk.PCA(), nk.PCA(1, standardize=True, whiten=True)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_calories_and_rating(textbook):
    model = nk.PCA().fit(textbook("Cereals")[["calories", "rating"]])
    first = model.loadings_["PC1"].to_dict()
    assert first == pytest.approx({"calories": 0.847053, "rating": -0.531508}, abs=1e-6)
    assert model.variance_table_.loc["PC1", "share"] == pytest.approx(0.863191, abs=1e-6)


def test_standardised_cereals(cereals):
    assert cereals.shape == (74, 13)
    table = nk.PCA(3, standardize=True).fit(cereals).variance_table_
    shares = np.array([0.279508, 0.242158, 0.146873])
    expected = [13 * shares, np.sqrt(13 * shares), shares, shares.cumsum()]
    assert table.columns.tolist() == ["variance", "std_dev", "share", "cumulative_share"]
    assert_allclose(table.T, expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(3000, 6), (600, 120), (12, 40)])
def test_a_far_origin_changes_nothing_in_float32(shape):
    X = (np.round(correlated(*shape) * 8) / 8).astype(np.float32)
    moved = X + np.float32(1e6)
    near, far = nk.PCA(4).fit(X), nk.PCA(4).fit(moved)
    assert_array_equal(far.components_, near.components_)
    scores = far.transform(moved)
    assert scores.dtype == far.inverse_transform(scores).dtype == np.float32
    assert_allclose(scores, (X - X.mean(axis=0, dtype=float)) @ near.components_.T, atol=1e-4)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("wanted", [2, 9, 0.8])
@pytest.mark.parametrize("shape", [(2500, 30), (20, 50), (10, 10), (40, 9)])
def test_agrees_with_scikit_learn(shape, wanted, whiten):
    X = correlated(*shape)
    ours = nk.PCA(wanted, whiten=whiten).fit(X)
    theirs = decomposition.PCA(wanted, whiten=whiten, svd_solver="full").fit(X)
    for name, value in vars(theirs).items():
        if name.endswith("_") and not name.startswith("_"):
            assert_allclose(getattr(ours, name), value, atol=1e-9, err_msg=name)
    scores = theirs.transform(X)
    assert_allclose(ours.transform(X), scores, atol=1e-9)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-9)


@pytest.mark.parametrize("shape", [(40, 7), (6, 12)])
@pytest.mark.parametrize("wanted", [None, 1, 4])
def test_small_components_beside_huge_columns(shape, wanted):
    X = correlated(*shape) * np.resize([1e-3, 1, 1e9, 1e-3, 1e-6, 1e4, 1e-2], shape[1])
    model, exact = nk.PCA(wanted).fit(X), exact_variances(X)
    kept = model.n_components_
    assert_allclose(model.explained_variance_, exact[:kept], rtol=1e-8, atol=1e-40)
    assert_allclose(model.transform(X).var(axis=0, ddof=1), exact[:kept], rtol=1e-7, atol=1e-12)
    assert model.noise_variance_ == pytest.approx(exact[kept:].mean() if wanted else 0, rel=1e-8)
    assert_orthonormal(model)


@pytest.mark.parametrize("rows", [300, 60, 40])
def test_many_columns_of_many_scales(rows):
    X = correlated(rows, 60) * np.random.default_rng(1).permutation(np.geomspace(1e-6, 1e9, 60))
    rank = min(rows - 1, 60)
    assert_allclose(np.cov(nk.PCA(rank, whiten=True).fit_transform(X).T), np.eye(rank), atol=1e-8)


def test_the_small_gap_between_two_huge_columns():
    start, duration, rate = normal(50, 3).T
    X = np.column_stack([1e9 * start, 1e9 * start + duration, 1e-3 * rate])
    assert_allclose(nk.PCA().fit(X).explained_variance_, exact_variances(X), rtol=1e-5)


@pytest.mark.parametrize("factor", [1e-30, 1e-4, 1, 1e30])
def test_float32_products_are_used_only_where_they_suffice(factor):
    X = correlated(400, 110)
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1] if factor == 1 else X[:, 1]
    X = (X * factor).astype(np.float32)
    exact = decomposition.PCA(svd_solver="full").fit(X.astype(float)).explained_variance_
    model = nk.PCA(whiten=True).fit(X)
    assert_allclose(model.explained_variance_, exact, rtol=1e-3)
    assert_allclose(model.transform(X).std(axis=0, ddof=1), 1, rtol=1e-3)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("spread", [1, 1e9])
@pytest.mark.parametrize(("shape", "rank"), [((5000, 6), 4), ((5, 9), 4), ((7, 7), 5)])
def test_constant_and_repeated_columns_add_no_variance(shape, rank, spread, standardize):
    X = correlated(*shape)
    X[:, 0] *= spread
    X[:, 1], X[:, 2] = 0.1, 2 * X[:, 0]
    model = nk.PCA(standardize=standardize, whiten=True).fit(X)
    scores = model.transform(X)
    assert np.count_nonzero(model.explained_variance_) == rank
    assert_allclose(scores.var(axis=0, ddof=1), np.arange(min(shape)) < rank, atol=1e-8)
    assert_allclose(model.components_[:rank, 1], 0, atol=1e-14)
    assert_allclose(model.inverse_transform(scores), X, rtol=1e-6)
    assert_orthonormal(model)


def test_a_huge_redundant_column_among_many_tiny_ones():
    X = (normal(400, 70) + 3 * normal(400, 1)) * np.resize([1e9, 1e-3, 1], 70)
    X[:, 1] = 3 * X[:, 0]
    variances = nk.PCA(whiten=True).fit_transform(X).var(axis=0, ddof=1)
    assert_allclose(variances, np.arange(70) < 69, atol=1e-4)


def test_equal_variances():
    model = nk.PCA(2).fit(np.eye(40))
    assert_allclose(model.explained_variance_, [1 / 39, 1 / 39])
    assert_orthonormal(model)


def test_equal_weights_make_the_first_positive():
    for rows in range(20, 30):
        assert (nk.PCA(standardize=True).fit(normal(rows, 2)).components_[:, 0] > 0).all()


def test_threads_change_no_bit():
    X = correlated(40_000, 8)
    assert_array_equal(*(nk.PCA(n_jobs=n).fit(X).components_ for n in (1, 3)))


def test_transform_makes_no_centred_copy():
    X = normal(40_000, 40)
    model = nk.PCA(2).fit(X)
    tracemalloc.start()
    model.transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_nominal_columns_and_named_output(textbook):
    X = textbook("Cereals").set_index("name")[["calories", "type", "shelf"]]
    model = nk.PCA(nominal=["shelf"]).set_output(transform="pandas")
    scores = model.fit_transform(X)
    dummies = pd.get_dummies(X, columns=["type", "shelf"], prefix_sep="=", dtype=float)
    assert model.loadings_.index.equals(dummies.columns)
    assert scores.columns.tolist() == ["PC1", "PC2", "PC3", "PC4", "PC5", "PC6"]
    assert scores.index.equals(X.index)
    assert model.explained_variance_[4:].tolist() == [0, 0]
    assert_allclose(model.inverse_transform(scores), dummies, atol=1e-10)


@pytest.mark.parametrize("shape", [(30, 3), (3, 5)])
@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_values_that_cannot_be_squared_are_named(shape, factor):
    X = normal(*shape)
    X[:, 2] *= factor
    with pytest.raises(ValueError, match="'x2' are too large or small"):
        nk.PCA().fit(X)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"n_components": 4}, normal(9, 3), "at most 3"),
        ({"n_components": 0}, normal(9, 3), "at least 1"),
        ({"n_components": 1.0}, normal(9, 3), "a share between 0 and 1"),
        ({"n_components": "mle"}, normal(9, 3), "n_components must be a number"),
        ({"standardize": "no"}, normal(9, 3), "True or False"),
        ({}, np.full((9, 3), 0.1), "every column of X is constant"),
        ({}, normal(1, 3), "at least 2"),
    ],
)
def test_a_refused_fit_leaves_no_model(options, X, message):
    model = nk.PCA(**options)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X)
    for use in (model.plot, lambda: model.loadings_, lambda: model.variance_table_):
        with pytest.raises(NotFittedError):
            use()


def test_saving(cereals, tmp_path):
    model = nk.PCA(0.9, standardize=True, whiten=True, nominal=["shelf"]).fit(cereals)
    nk.save(model, tmp_path / "pca")
    loaded = nk.load(tmp_path / "pca")
    assert_array_equal(loaded.transform(cereals), model.transform(cereals))
    assert loaded.loadings_.equals(model.loadings_)
    model.mean_ = model.mean_[:1]
    nk.save(model, tmp_path / "pca")
    with pytest.raises(ValueError, match="its mean_ is not"):
        nk.load(tmp_path / "pca")


def test_scree_plot(cereals, ax):
    nk.PCA(2, standardize=True).fit(cereals).plot(ax=ax)
    assert_allclose([bar.get_height() for bar in ax.patches], [0.279508, 0.242158], atol=1e-6)
    assert_allclose(ax.lines[0].get_ydata(), [0.279508, 0.521666], atol=1e-6)


@pytest.mark.parametrize("groups", [2, 74])
def test_biplot(cereals, ax, groups):
    X = cereals.add_prefix(r"$\no$")  # which would fail to draw as mathtext
    model = nk.PCA(3, standardize=True).fit(X)
    labels = [rf"$\row{row % groups}$" for row in range(74)]
    model.biplot(X, labels, components=(3, 1), arrows=4, ax=ax).figure.canvas.draw()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("PC3 (14.7%)", "PC1 (28.0%)")
    dots = np.vstack([dots.get_offsets() for dots in ax.collections])
    assert_allclose(np.sort(dots, axis=0), np.sort(model.transform(X)[:, [2, 0]], axis=0))
    tips = {text.get_text(): text.xy for text in ax.texts if text.get_text() in X}
    stretch = np.array(list(tips.values())) / model.loadings_.loc[list(tips), ["PC3", "PC1"]]
    assert_allclose(stretch, np.full((4, 2), abs(stretch.iloc[0, 0])))


def test_misfit_arguments_are_refused(cereals):
    model = nk.PCA(2).fit(cereals)
    with pytest.raises(ValueError, match="needs PC3"):
        model.biplot(cereals, components=(1, 3))
    with pytest.raises(ValueError, match="X has 74 rows"):
        model.biplot(cereals, ["a", "b"])
    with pytest.raises(ValueError, match="each of the 2 components"):
        model.inverse_transform(cereals)
