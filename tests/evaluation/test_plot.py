import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import nearkin as nk

ODD = r"$\nonsense$"  # which Matplotlib cannot draw as a formula
CURVES = [nk.plot.roc, nk.plot.gains, nk.plot.lift]


@pytest.fixture
def ax():
    return Figure().subplots()


def scored(seed=0, rows=200):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.3
    return nk.evaluate(np.where(y, ODD, "#"), rng.normal(y))


def drawn(ax):
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax.get_xlabel() and ax.get_ylabel()


@pytest.mark.parametrize("chart", CURVES)
@pytest.mark.parametrize("count", [2, 7])
def test_every_model_is_named_as_given(chart, count, ax):
    names = [ODD, "_hidden", *"abcde"][:count]
    assert chart({name: scored(seed) for seed, name in enumerate(names)}, ax=ax) is ax
    assert drawn(ax)
    assert [text.get_text().split()[0] for text in ax.get_legend().texts] == [*names, "chance"]


@pytest.mark.parametrize("chart", [*CURVES, nk.plot.confusion])
def test_a_chart_makes_its_own_axes(chart):
    ax = chart(scored())
    assert drawn(ax)
    plt.close(ax.figure)


def test_a_long_curve_is_thinned_within_a_hair(ax):
    result = scored(rows=100_000)
    x, y = result.plot(ax).lines[0].get_data()
    assert len(x) < 17_000
    full = result.roc
    along = full["false_positive_rate"] + full["true_positive_rate"]
    assert_allclose(np.interp(along, x + y, y), full["true_positive_rate"], atol=2.5e-4)


def test_a_short_curve_keeps_its_corners(ax):
    nk.plot.gains(nk.evaluate([1, 0, 1, 0], [0.9, 0.5, 0.5, 0.1]), ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [0.25, 0.5], [0.75, 1], [1, 1]]


def test_the_bars_are_the_lifts(ax):
    nk.plot.lift(nk.evaluate([0] * 8 + [1] * 2, np.arange(10) / 10), ax)
    assert_allclose([bar.get_height() for bar in ax.patches], [5, 5] + [0] * 8)


def test_the_matrix_has_actual_classes_down(ax):
    nk.evaluate(["a", "a", "a", "b"], ["a", "b", "b", "b"]).plot(ax)
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "1", (1, 0): "2", (0, 1): "0", (1, 1): "1"}
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("predicted class", "actual class")


def test_long_names_stay_distinct(ax):
    names = [f"customers of region {number} who paid late" for number in (1, 2)]
    nk.evaluate(names, names).plot(ax)
    shown = [label.get_text() for label in ax.get_yticklabels()]
    assert shown == ["…1 who paid late", "…2 who paid late"]


def test_a_regression_is_drawn_as_dots_or_as_their_density(ax):
    nk.evaluate_regression([1, 2], [3, 5]).plot(ax)
    assert ax.lines[0].get_xydata().tolist() == [[1, 3], [2, 5]]
    many = np.arange(30_000)
    nk.evaluate_regression(many, many % 7).plot(ax)
    assert ax.collections[0].get_array().sum() == 30_000


@pytest.mark.parametrize("chart", CURVES)
def test_curves_need_scores(chart, ax):
    with pytest.raises(TypeError, match="scores of two classes"):
        chart(nk.evaluate(["a", "b"], ["a", "b"]), ax)
    with pytest.raises(ValueError, match="empty"):
        chart({}, ax)
