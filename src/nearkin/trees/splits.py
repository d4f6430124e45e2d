"""The analyst's view of one node: each variable's best split."""

from typing import Any

import numpy as np
import pandas as pd

from .._base.runtime import running
from .._kernels import kernels
from .models import DecisionTreeClassifier, DecisionTreeRegressor
from .reading import TreeView


def best_splits(
    X: Any, y: Any, criterion: str = "gini", *, sample_weight: Any = None, **parameters: Any
) -> pd.DataFrame:
    """A row for each variable that can split these rows, best first.

    `criterion` and further parameters are those of `DecisionTreeClassifier`, or with
    "squared_error" of `DecisionTreeRegressor`. The columns are `variable`; its `threshold`, or the
    `categories` of each branch; where `missing` values go; the branches' `counts` of rows and
    `class_counts`; the `gain` in impurity; and for classes `chi_square` and `logworth`.
    """
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    model = kind(criterion=criterion, **parameters).set_params(max_depth=1)
    found = []
    with model._fitting(X) as (draft, table), running("Trying splits", model.n_jobs) as job:
        training = draft._prepare(table, y, sample_weight, job)
        classes = draft.classes_ if draft._classifies else None
        rule = training.rule._replace(
            with_logworth=classes is not None,
            max_features=1,
            min_leaf_weight=model.min_weight_fraction_leaf * float(training.weights.sum()),
        )
        for column, nominal in enumerate(draft._columns.nominal):
            alone = kernels().grower(training.rows[:, [column]].copy(), np.array([nominal]), job)
            stump = alone.grow(training.targets, training.weights, rule, 0, job)
            if stump.column[0] < 0:
                continue
            stump.column[0] = column
            shares = stump.weight[1:] / stump.weight[0]
            gain = stump.impurity[0] - shares @ stump.impurity[1:]
            split = TreeView(stump, draft._columns, classes).describe_split(0) | {"gain": gain}
            if criterion == "gain_ratio":
                split["gain_ratio"] = gain / -(shares @ np.log2(shares))
            if classes is not None:
                split |= {"chi_square": stump.chi_square[0], "logworth": stump.logworth[0]}
            found.append(split)
    if not found:
        raise ValueError(
            "no variable can split these rows: the target or every column is constant, "
            "or no split meets the limits given"
        )
    frame = pd.DataFrame(found)
    worth = frame[criterion if criterion in frame else "gain"]
    # Rounded, so that a tie on paper goes to the first column, as it does in a tree.
    order = np.argsort(-(worth / (worth.abs().max() or 1)).round(11).to_numpy(), kind="stable")
    return frame.iloc[order].reset_index(drop=True)
