from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

import nearkin as nk


def counts_of(itemsets):
    return dict(zip(itemsets.itemset, itemsets["count"], strict=True))


def subsets(items, longest):
    return [frozenset(s) for n in range(1, longest + 1) for s in combinations(items, n)]


@pytest.mark.parametrize(
    ("support", "confidence", "longest"),
    [(0.1, 0.6, None), (0.02, 0, 3), (0.3, 1, 2), (0.5, 0.5, 1)],
)
def test_every_subset_counted_by_hand(target, support, confidence, longest):
    flags = np.random.default_rng(0).random((200, 8)) < np.linspace(0.05, 1, 8)
    counts = {s: int(flags[:, list(s)].all(axis=1).sum()) for s in subsets(range(8), longest or 8)}
    counts = {s: count for s, count in counts.items() if count >= round(200 * support)}
    itemsets = nk.frequent_itemsets(flags, support, longest)
    assert counts_of(itemsets) == counts
    assert itemsets.support.is_monotonic_decreasing

    expected = {
        (a, s - a): pytest.approx((n / 200, n / counts[a], 200 * n / counts[a] / counts[s - a]))
        for s, n in counts.items()
        for a in subsets(s, len(s) - 1)
        if n / counts[a] >= confidence
    }
    rules = nk.association_rules(flags, support, confidence, longest)
    assert {(a, c): tuple(rest) for a, c, *rest in rules.itertuples(index=False)} == expected
    assert len(rules) == len(expected)
    assert rules.lift.is_monotonic_decreasing


def test_faceplate(textbook):
    table = textbook("Faceplate")
    assert len(nk.frequent_itemsets(table, 0.2)) == 13
    rules = nk.association_rules(table, 0.2, 0.5)
    figures = {(a, c): rest[1:] for a, c, *rest in rules.itertuples(index=False)}
    assert len(rules) == 16
    assert figures[frozenset({"Red", "White"}), frozenset({"Green"})] == [0.5, 2.5]
    assert figures[frozenset({"Green"}), frozenset({"Red"})] == [1, 5 / 3]


def test_online_retail(backend, real_data):
    lines = pd.read_csv(real_data / "online-retail.csv.gz", dtype={"InvoiceNo": str}).query(
        "Quantity > 0"
    )
    itemsets = nk.frequent_itemsets(lines, 0.005)
    assert (len(itemsets), (itemsets.support >= 0.01).sum()) == (16_352, 1840)
    assert itemsets["count"][0] / itemsets.support[0] == pytest.approx(20_728)
    pd.testing.assert_frame_equal(nk.frequent_itemsets(lines[::-1], 0.005, n_jobs=1), itemsets)


LISTS = [["b", "a", "a"], ["a"], [None], ["c", "a", "b"]]
LONG = {"who": [7, 7, 7, 1, 3, 5, 5, 5], "what": [item for basket in LISTS for item in basket]}
WIDE = {"a": [1, 1, 0, 1], "b": [True, False, False, True], "c": [0, np.nan, 0, 1]}


@pytest.mark.parametrize(
    ("baskets", "columns"),
    [
        (LISTS, {}),
        (dict(enumerate(map(set, LISTS))), {}),
        (pd.Series(LISTS), {}),
        *((kind(data), {}) for kind in (pd.DataFrame, pa.table) for data in (LONG, WIDE)),
        (pl.DataFrame(LONG), {}),
        (pd.DataFrame(LONG).iloc[:, ::-1], {"item": "what"}),
        (pd.DataFrame(LONG).assign(price=1), {"basket": "who", "item": 1}),
        (pd.DataFrame({"Product ID": LONG["what"], "n": 1, "order_no": LONG["who"]}), {}),
    ],
)
def test_each_form_of_baskets(baskets, columns):
    expected = {frozenset("a"): 0.75, frozenset("b"): 0.5, frozenset("ab"): 0.5}
    itemsets = nk.frequent_itemsets(baskets, 0.5, **columns)
    assert dict(zip(itemsets.itemset, itemsets.support, strict=True)) == expected


def test_a_stored_zero_is_no_item():
    matrix = sp.csr_array(([1, 0, 2], [0, 1, 0], [0, 2, 3]))
    assert counts_of(nk.frequent_itemsets(matrix, 0.1)) == {frozenset({0}): 2}


def test_support_on_the_threshold():
    assert len(nk.frequent_itemsets([["a"]] * 7 + [[]] * 18, 0.28)) == 1
    assert list(nk.association_rules([["a"]] * 7 + [[]] * 18, 0.29)) == [
        "antecedent",
        "consequent",
        "support",
        "confidence",
        "lift",
    ]


@pytest.mark.parametrize("max_length", [None, 8])
def test_too_many_itemsets_are_refused(backend, max_length):
    with pytest.raises(ValueError, match=r"min_support.*max_length"):
        nk.frequent_itemsets(np.ones((20_000, 40), bool), 0.5, max_length)
    assert len(nk.frequent_itemsets([range(40)] * 3, 0.5, 3)) == 40 + 780 + 9880


def test_the_limits_are_exact(backend, monkeypatch):
    baskets = [set(range(12)) - {lacking} for lacking in range(12)]
    monkeypatch.setattr("nearkin.baskets.lattice.MOST_ITEMSETS", 12 + 66 + 220)
    monkeypatch.setattr("nearkin.baskets.rules.MOST_RULES", 131)
    assert len(nk.frequent_itemsets(baskets, 9 / 12)) == 298
    with pytest.raises(ValueError, match="over 298 frequent"):
        nk.frequent_itemsets(baskets, 8 / 12)
    with pytest.raises(ValueError, match="over 131 rules"):
        nk.association_rules(baskets, 10 / 12)


@pytest.mark.parametrize(
    ("baskets", "options", "message"),
    [
        (["milk,bread"], {}, "list or set of items, not str"),
        ([], {}, "no baskets"),
        (LISTS, {"min_support": 2}, "share of the baskets"),
        (LISTS, {"min_confidence": 50}, "min_confidence"),
        (pd.DataFrame(LONG).assign(price=2), {}, "name the two columns"),
        (pd.DataFrame(LONG), {"item": "thing"}, "no item column 'thing'"),
        (pd.DataFrame({"order": [1, None], "item": ["a", "b"]}), {}, "row 1 .* names no basket"),
        (pd.DataFrame({"a": [1] * 500 + [3], "b": 0}), {}, "'a' must hold only 0 and 1"),
    ],
)
def test_bad_input(baskets, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nk.association_rules(baskets, **options)


@pytest.mark.parametrize(
    "baskets",
    [
        pd.DataFrame({"ticket": [1, 1, 0], "map": [1, 0, 0], "pen": [0, 0, 1]}),
        pd.DataFrame({"who": [*"abc"], "ticket": [1, 1, 0], "map": [1, 0, 0], "pen": [0, 0, 1]}),
        pd.get_dummies(pd.Series(["ticket", "map", "ticket", "pen"])).assign(order=[7, 7, 8, 9]),
    ],
)
def test_a_wide_frame_s_ids_are_told_from_its_items(baskets):
    itemsets = nk.frequent_itemsets(baskets)
    names = itemsets.itemset.map(lambda items: "+".join(sorted(items)))
    expected = {"ticket": 2 / 3, "map": 1 / 3, "pen": 1 / 3, "map+ticket": 1 / 3}
    assert dict(zip(names, itemsets.support, strict=True)) == expected


def test_a_matrix_may_be_written_as_lists():
    itemsets = nk.frequent_itemsets([[1, 0, 1], [0, 0, 1]], max_length=1)
    assert counts_of(itemsets) == {frozenset({2}): 2, frozenset({0}): 1}


@pytest.mark.parametrize(
    ("order", "message"), [("abcd", "'a' must hold only 0 and 1"), ("bacd", "but has 2 in row 1")]
)
def test_a_count_among_flags_is_named(order, message):
    frame = pd.DataFrame({"a": [1, 2, 1], "b": [1, 0, 1], "c": [0, 1, 1], "d": [1, 1, 0]})
    with pytest.raises(ValueError, match=message):
        nk.frequent_itemsets(frame[list(order)])


def test_columns_are_named_as_those_of_ratings_are():
    frame = pd.DataFrame({"Day": 0, "Till Roll": [1, 1, 2], "Goods": ["a", "b", "a"]})
    found = nk.frequent_itemsets(frame, min_support=0.6, basket="till_roll", item="goods")
    assert (found.itemset.tolist(), found["count"].tolist()) == ([{"a"}], [2])
    with pytest.raises(ValueError, match=r"no item column 'wares'.*'Goods'"):
        nk.frequent_itemsets(frame, basket=1, item="wares")


@pytest.mark.parametrize("form", [np.array, list])
def test_counts_are_not_taken_for_items(form):
    with pytest.raises(ValueError, match="basket 0 has several zeros"):
        nk.association_rules(form([[2, 0, 1, 0], [1, 0, 3, 0], [0, 1, 0, 0]]))


@pytest.mark.parametrize(
    "baskets",
    [
        pd.DataFrame({"tea": ["yes", "Yes", "no"], "jam": ["NO", "yes", None]}),
        [["tea", ""], ["tea", "jam", " "], [""]],
        pd.DataFrame({"basket": [1, 1, 2, 2, 3], "item": ["tea", "", "tea", "jam", " "]}),
    ],
)
def test_no_and_blanks_are_no_items(baskets):
    found = nk.frequent_itemsets(baskets, 0.3)
    assert dict(zip(found["itemset"], 3 * found["support"], strict=True)) == {
        frozenset(["tea"]): 2,
        frozenset(["jam"]): 1,
        frozenset(["tea", "jam"]): 1,
    }


def test_another_answer_is_named():
    frame = pd.DataFrame({"tea": ["yes"] * 300 + ["maybe"], "jam": "no"})
    with pytest.raises(ValueError, match="'maybe' in row 300"):
        nk.frequent_itemsets(frame)


@pytest.mark.parametrize("held", ["yes", "True", True, 1, "1"])
def test_an_item_may_be_blank_in_all_the_first_rows(held):
    flags = pd.DataFrame({"bread": held, "milk": held, "caviar": [None] * 299 + [held]})
    assert counts_of(nk.frequent_itemsets(flags, 0.001))[frozenset(["caviar", "milk"])] == 1


def test_a_matrix_written_as_lists_may_have_blanks():
    found = nk.frequent_itemsets([[1, np.nan, 1], [1, 1, None], [np.nan, 1, 1]], 0.5)
    assert counts_of(found) == {frozenset([item]): 2 for item in range(3)}


def test_two_columns_of_flags_may_be_lists():
    found = counts_of(nk.frequent_itemsets([[1, 0], [1, 1], [1, 0], [1, 0]]))
    assert found == {frozenset([0]): 4, frozenset([1]): 1, frozenset([0, 1]): 1}


@pytest.mark.parametrize("item", [7, np.uint64(2**63), 2**70])
def test_whole_numbers_of_any_size_are_items(item):
    found = counts_of(nk.frequent_itemsets([[item, -1], [item]], 0.9))
    assert found == {frozenset([int(item)]): 2}


def test_tables_that_only_look_like_baskets_are_refused():
    log = pd.DataFrame({"order": [1, 1, 1, 2, 2, 3], "item": list("aabacb")})
    with pytest.raises(ValueError, match="column 'a' must hold only 0 and 1"):
        nk.frequent_itemsets(pd.crosstab(log.order, log.item))
    with pytest.raises(TypeError, match="records"):
        nk.frequent_itemsets(log.to_dict("records"))
