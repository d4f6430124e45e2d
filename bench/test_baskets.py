"""Frequent itemsets and rules beside pyfim, from lists of items."""

import functools
import os
from pathlib import Path

import fim
import numpy as np
import pandas as pd
import pytest
import workloads

import nearkin as nk


@functools.cache
def baskets(name):
    if name != "Online Retail":
        matrix = workloads.ratings(name)
        return [basket.tolist() for basket in np.split(matrix.indices, matrix.indptr[1:-1])]
    folder = os.environ.get("NEARKIN_TEST_DATA") or pytest.skip("NEARKIN_TEST_DATA is not set")
    lines = pd.read_csv(Path(folder) / "online-retail.csv.gz", dtype={"InvoiceNo": str})
    return lines.query("Quantity > 0").groupby("InvoiceNo").StockCode.agg(list).tolist()


@pytest.mark.parametrize("contender", ["nearkin", "fpgrowth", "eclat"])
@pytest.mark.parametrize(
    ("name", "support"),
    [("Online Retail", 0.003), ("Online Retail", 0.01), ("movies-1m", 0.1), ("shop-10m", 0.0002)],
)
def test_itemsets(race, name, support, contender):
    lists = baskets(name)

    def mine():
        if contender == "nearkin":
            return nk.frequent_itemsets(lists, support)
        return getattr(fim, contender)(lists, supp=100 * support)

    found, _ = race(f"itemsets, {name}, support {support:.3%}", contender, mine)
    assert len(found) == len(nk.frequent_itemsets(lists, support))


@pytest.mark.parametrize("contender", ["nearkin", "fpgrowth"])
def test_rules(race, contender):
    """pyfim lists only the rules with one consequent."""
    lists = baskets("Online Retail")

    def mine():
        if contender == "nearkin":
            return nk.association_rules(lists, 0.005, 0.5)
        return fim.fpgrowth(lists, "r", supp=0.5, conf=50, zmin=2, report="scl", mode="o")

    found, _ = race("rules, Online Retail, support 0.5%", contender, mine)
    singles = nk.association_rules(lists, 0.005, 0.5).consequent.map(len) == 1
    assert len(found) == (len(singles) if contender == "nearkin" else singles.sum())
