"""Made-up data to try the library on. One seed gives the same data, and nothing is downloaded."""

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from ._base import checks
from ._base.seeds import as_seed

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["loans", "ratings", "ratings_matrix"]

_TASTES = 24
_JOBS = {"manager": -0.3, "office": -0.4, "other": 0.0, "sales": 0.6, "self-employed": 0.8}


def ratings(users: int = 2000, items: int = 500, *, random_state: Any = 0) -> "pd.DataFrame":
    """The cells of `ratings_matrix` as a year's log: user, item, rating and time."""
    import pandas as pd

    seed = as_seed(random_state)
    cells = ratings_matrix(users, items, random_state=seed).tocoo()
    seconds = np.random.default_rng([seed, 1]).integers(365 * 86_400, size=cells.nnz)
    times = np.datetime64("2025-01-01T00:00:00") + seconds
    log = pd.DataFrame({"user": cells.row, "item": cells.col, "rating": cells.data, "time": times})
    return log.sort_values("time", kind="stable", ignore_index=True)


def ratings_matrix(
    users: int = 2000,
    items: int = 500,
    *,
    least: int = 5,
    median: float = 30,
    sigma: float = 1,
    offset: float = 100,
    exponent: float = 1,
    random_state: Any = 0,
) -> sp.csr_array:
    """Users by items: float32 ratings from 1 to 5, with groups of like taste and biases.

    Args:
        least, median, sigma: A user draws `least` items, and a log-normal number more, but no
            more than half the items. An item that is drawn twice counts once.
        offset, exponent: The popularity of the item of rank r is (r + offset) ** -exponent.
    """
    users, items = checks.whole_number("users", users), checks.whole_number("items", items, 2)
    checks.whole_number("least", least)
    checks.positive("median", median)
    checks.non_negative("sigma", sigma)
    checks.positive("offset", offset)
    checks.non_negative("exponent", exponent)
    rng = np.random.default_rng(as_seed(random_state))
    draws = np.minimum(least + rng.lognormal(np.log(median), sigma, users), items // 2)
    popularity = (np.arange(items) + float(offset)) ** -exponent
    user_taste, item_taste = rng.integers(_TASTES, size=users), rng.integers(_TASTES, size=items)
    user = np.repeat(np.arange(users), draws.astype(np.int64))
    item, drawn_by = np.empty_like(user), user_taste[user]
    for taste in range(_TASTES):
        weight = popularity * np.where(item_taste == taste, 8.0, 1.0)
        rows = np.flatnonzero(drawn_by == taste)
        item[rows] = rng.choice(items, rows.size, p=weight / weight.sum())
    pair = np.sort(user * items + item)  # np.unique is ten times slower on a large log
    user, item = np.divmod(pair[np.diff(pair, prepend=-1) > 0], items)
    score = (
        3.4
        + rng.normal(0, 0.45, users)[user]
        + rng.normal(0, 0.45, items)[item]
        + rng.normal(0, 0.5, (_TASTES, items))[user_taste[user], item]
        + rng.normal(0, 0.7, user.size)
    )
    value = np.clip(np.rint(score), 1, 5).astype(np.float32)
    column = rng.permutation(items)[item]  # so that ids say nothing about popularity
    index = user.astype(np.int32), column.astype(np.int32)
    return sp.csr_array((value, index), shape=(users, items))


def loans(rows: int = 1500, *, random_state: Any = 0) -> "pd.DataFrame":
    """Loans with an id, numbers, text and blanks. The target `default` is "yes" or "no"."""
    import pandas as pd

    rows, rng = checks.whole_number("rows", rows), np.random.default_rng(as_seed(random_state))
    income = rng.lognormal(10.6, 0.4, rows)
    amount = income * rng.lognormal(-0.9, 0.4, rows)
    job = rng.integers(len(_JOBS), size=rows)
    years, late = rng.geometric(0.12, rows) - 1, rng.poisson(0.5, rows)
    debt = rng.normal(34, 8, rows).clip(0)
    risk = np.array([*_JOBS.values()])[job] + 0.9 * late - 0.06 * years + 1.5 * amount / income
    risk += 0.2 * (debt - 38).clip(0)  # a bend, for the models that can follow one
    return pd.DataFrame(
        {
            "loan_id": 1001 + np.arange(rows),
            "amount": amount.round(-2).astype(np.int64),
            "income": income.round(-2).astype(np.int64),
            "job": pd.Series(np.array([*_JOBS])[job]).mask(rng.random(rows) < 0.03),
            "years_in_job": years,
            "late_payments": late,
            "debt_ratio": np.where(rng.random(rows) < 0.1, np.nan, debt.round(1)),
            "default": np.where(risk + rng.logistic(size=rows) > 2.8, "yes", "no"),
        }
    )
