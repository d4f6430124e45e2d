"""Frequent itemsets and association rules, as frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._base import checks
from .._base.naming import Column
from .contents import Contents, as_contents
from .lattice import Lattice, Places

MOST_RULES = 20_000_000


def frequent_itemsets(
    baskets: Any,
    min_support: float = 0.01,
    max_length: int | None = None,
    *,
    basket: Column = None,
    item: Column = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """The sets of items that a share `min_support` of the baskets holds, commonest first.

    Args:
        baskets: Lists of items; a 0/1 frame or matrix with a row for each basket; or a long frame
            with a row for each item of a basket.
        max_length: The most items in a set.
        basket, item: The columns of a long frame, if it has more than two and unusual names.

    Returns:
        The columns `itemset`, a frozenset, `length`, `count` and `support`.
    """
    lattice = Lattice(_contents(baskets, basket, item), min_support, max_length, n_jobs)
    order = 1 + np.argsort(-lattice.counts[1:], kind="stable")
    counts = lattice.counts[order]
    return pd.DataFrame(
        {
            "itemset": pd.Series(lattice.as_sets(order), dtype=object),
            "length": lattice.lengths[order],
            "count": counts,
            "support": counts / lattice.counts[0],
        }
    )


def association_rules(
    baskets: Any,
    min_support: float = 0.01,
    min_confidence: float = 0.5,
    max_length: int | None = None,
    *,
    basket: Column = None,
    item: Column = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """The rules "if a basket holds these items, it holds those too", best lift first.

    The arguments are those of `frequent_itemsets`; `max_length` counts both sides of a rule.

    Returns:
        The frozensets `antecedent` and `consequent`; `support`, the share of baskets with both;
        `confidence`, their share of those with the antecedent; and `lift`, the confidence over the
        consequent's support.
    """
    if not 0 <= checks.finite_number("min_confidence", min_confidence) <= 1:
        raise ValueError(f"min_confidence must lie between 0 and 1, not {min_confidence}")
    lattice = Lattice(_contents(baskets, basket, item), min_support, max_length, n_jobs)
    parts, size = [np.empty((3, 0), np.intp)], 0
    for part in _rules(lattice, min_confidence * (1 - 1e-12)):
        parts.append(part)
        if (size := size + part.shape[1]) > MOST_RULES:
            raise ValueError(
                f"there are over {MOST_RULES:,} rules: raise min_support ({min_support}) or "
                f"min_confidence ({min_confidence}), or lower max_length ({max_length})"
            )
    rules = np.concatenate(parts, axis=1)
    both, before, after = lattice.counts[rules]
    total = lattice.counts[0]
    support, confidence, lift = both / total, both / before, both * total / (before * after)
    order = np.lexsort((-both, -confidence, -lift))
    antecedents, consequents = lattice.as_sets(rules[1:, order])
    return pd.DataFrame(
        {
            "antecedent": pd.Series(antecedents, dtype=object),
            "consequent": pd.Series(consequents, dtype=object),
            "support": support[order],
            "confidence": confidence[order],
            "lift": lift[order],
        }
    )


def _contents(baskets: Any, basket: Column, item: Column) -> Contents:
    return baskets if isinstance(baskets, Contents) else as_contents(baskets, basket, item)


def _rules(lattice: Lattice, min_confidence: float) -> Iterator[Places]:
    """Rows of itemsets: the whole, the antecedent and the consequent.

    Items cross to the consequent in their order. That never raises the confidence, so only the
    rules that pass are taken further.
    """
    # For each itemset and each place in it, the itemset that lacks that item.
    without = np.zeros((len(lattice.counts), lattice.longest), np.intp)
    for length in range(2, lattice.longest + 1):
        wholes = lattice.of_length(length)
        parents, items = lattice.parents[wholes], lattice.items(wholes, length)
        without[wholes, length - 1] = parents
        for place in range(length - 1):
            without[wholes, place] = lattice.joined(without[parents, place], items[-1])

        # Below each rule stands the first place from which an item may still cross.
        rules = np.array([wholes, wholes, 0 * wholes, 0 * wholes])
        for crossed in range(length - 1):
            longer = []
            for place in range(crossed, length):
                whole, antecedent, consequent = rules[:3, rules[3] <= place]
                fewer = without[antecedent, place - crossed]
                passes = lattice.counts[whole] >= min_confidence * lattice.counts[fewer]
                whole = whole[passes]
                more = lattice.joined(consequent[passes], items[place, whole - wholes[0]])
                longer.append(np.array([whole, fewer[passes], more, np.full(len(more), place + 1)]))
                yield longer[-1][:3]
            rules = np.concatenate(longer, axis=1)
