"""Choosing the size of a tree from one grown tree a fold."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier

from .._base import charts, checks
from .._base.dense import as_table
from .._base.estimator import as_sample_weight
from .._base.folds import folds, take_rows
from .._base.targets import as_numbers, as_validation_pair, places_among
from .._kernels.protocol import Doubles
from . import pruning

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RULES = {"best": "lowest error", "one-se": "smallest within one standard error"}
_FEW = 30  # subtrees, which can all be printed or marked


@dataclass(frozen=True, repr=False)
class Pruning:
    """`table` has a row for each subtree, smallest first. Row `chosen` is the fitted `model`."""

    table: pd.DataFrame
    model: Any
    chosen: int
    rule: str

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Training and validation error against the number of splits."""
        from matplotlib.ticker import MaxNLocator, StrMethodFormatter

        name = "error rate" if is_classifier(self.model) else "mean squared error"
        ax = charts.axes(ax, "splits", name)
        splits, training, error, spread = (
            self.table[column].to_numpy()
            for column in ("splits", "training_error", "validation_error", "std_error")
        )
        dots: dict[str, Any] = {"marker": "o", "markersize": 4} if len(splits) <= _FEW else {}
        ax.plot(splits, training, color="0.55", label="training", **dots)
        ax.plot(splits, error, color=charts.INK, label="validation ± standard error", **dots)
        ax.fill_between(splits, error - spread, error + spread, color=charts.INK, alpha=0.15, lw=0)
        ax.plot(
            splits[self.chosen],
            error[self.chosen],
            "o",
            markersize=11,
            fillstyle="none",
            markeredgewidth=2,
            color=charts.ACCENT,
            label=self._choice(),
        )
        if splits[-1] > 100:  # the choice is usually among the first few
            ax.set_xscale("symlog", linthresh=1, linscale=0.3)
            ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        else:
            ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.legend(frameon=False)
        return ax

    def _choice(self) -> str:
        splits = self.table["splits"].iloc[self.chosen]
        return f"{_RULES[self.rule]}: {splits:,} split{'' if splits == 1 else 's'}"

    def __repr__(self) -> str:
        rows = np.arange(len(self.table))
        if len(rows) > _FEW:
            lowest = self.table["validation_error"].argmin()
            landmarks = np.array([0, self.chosen, lowest, rows[-1]])
            rows = rows[np.abs(rows[:, None] - landmarks).min(axis=1) <= 3]
        text = self.table.iloc[rows].to_string(index=False, float_format="{:.5g}".format)
        header, *body = text.splitlines()
        lines = [header]
        for row, step, line in zip(rows, np.diff(rows, prepend=-1), body, strict=True):
            if step > 1:
                lines.append("...")
            lines.append(f"{line}  <- chosen" if row == self.chosen else line)
        return "\n".join([*lines, self._choice()])


def prune(
    model: Any,
    X: Any,
    y: Any,
    *,
    validation: tuple[Any, Any] | None = None,
    cv: Any = None,
    rule: Literal["best", "one-se"] = "best",
    sample_weight: Any = None,
    groups: Any = None,
) -> Pruning:
    """Grow a tree, score its whole weakest-link sequence on held-out rows, and keep one subtree.

    Args:
        model: A `DecisionTreeClassifier` or `DecisionTreeRegressor`. It is not changed, and its
            `ccp_alpha` is ignored.
        validation: (X, y) to score on, instead of `cv`.
        cv: A number of folds (5 by default), or what scikit-learn takes.
        rule: "best" keeps the smallest subtree with the lowest error, and "one-se" the smallest
            within one standard error of that.
        sample_weight: Weighs the rows of X, both in growing and in the errors.
        groups: Rows of one group stay in one fold.

    Returns:
        The table's errors are error rates or mean squared errors. As in CART, `validation_error`
        and its `std_error` pool the held-out rows of all folds. `alpha` is the least `ccp_alpha`
        that gives the subtree. The pruned model's lies between that and the row above, so a refit
        gives the same tree (under `max_features`, if `random_state` is a number).
    """
    if not hasattr(model, "_with_tree"):
        raise TypeError(
            f"prune takes nearkin's DecisionTreeClassifier or DecisionTreeRegressor, not {model!r}"
        )
    checks.one_of("rule", rule, _RULES)
    if validation is not None:
        if cv is not None or groups is not None:
            raise ValueError("give validation, or cv and groups, not both")
        validation = as_validation_pair(validation)
    X = as_table(X)
    weights = as_sample_weight(sample_weight, X.shape[0])
    grown = clone(model).set_params(ccp_alpha=0.0).fit(X, y, sample_weight=weights)

    nodes = grown.tree_
    links = pruning.weakest_links(nodes)
    alphas = pruning.distinct_alphas(links)[::-1]
    # Each subtree is the best over a range of alphas, whose middle stands for it in the folds.
    middles = np.append(np.inf, np.sqrt(alphas[1:]) * np.sqrt(alphas[:-1]))
    # The spread needs fourth powers of the targets, which stay in range in this unit.
    unit = 1.0 if is_classifier(grown) else float(nodes.impurity[0]) or 1.0
    if validation is None:
        error, spread = _cross_validated(
            grown, X, np.asarray(y), weights, middles, cv, groups, unit
        )
    else:
        error, spread = _validated(grown, *validation, links, alphas, unit)
    training = _loss_sums(grown, X, y, weights, links, alphas, unit)[0] / weights.sum()
    leaves = pruning.sums_over_leaves(nodes, np.ones(len(links)), links, alphas)
    table = pd.DataFrame(
        {
            "alpha": alphas,
            "splits": len(links) - np.searchsorted(np.sort(links), alphas, side="right"),
            "leaves": leaves.astype(np.int64),
            "training_error": training * unit,
            "validation_error": error * unit,
            "std_error": spread * unit,
        }
    )

    chosen = _first_within(error, error.min())
    if rule == "one-se":
        chosen = _first_within(error, error[chosen] + spread[chosen])
    pruned = grown._with_tree(pruning.collapse(nodes, links <= alphas[chosen]))
    # At the edge of the range, another back end's rounding could tip a refit to the next tree.
    pruned.set_params(ccp_alpha=float(min(middles[chosen], 2 * alphas[chosen])))
    return Pruning(table, pruned, chosen, rule)


def _first_within(errors: Doubles, limit: float) -> int:
    # Errors that are equal on paper may differ by the rounding of their sums.
    return int(np.argmax(errors <= limit * (1 + 1e-12)))


def _validated(
    grown: Any, X: Any, y: Any, links: Doubles, alphas: Doubles, unit: float
) -> tuple[Doubles, Doubles]:
    weights = np.ones(as_table(X, "the validation X").shape[0])
    if is_classifier(grown) and (places_among(y, len(weights), grown.classes_) < 0).all():
        raise ValueError(
            f"the validation y has none of the training classes, {grown.classes_.tolist()}"
        )
    return _mean_and_spread(_loss_sums(grown, X, y, weights, links, alphas, unit), weights)


def _cross_validated(
    grown: Any,
    X: Any,
    y: NDArray[Any],
    weights: Doubles,
    alphas: Doubles,
    cv: Any,
    groups: Any,
    unit: float,
) -> tuple[Doubles, Doubles]:
    classifying = is_classifier(grown)
    strata = places_among(y, len(y), grown.classes_) if classifying else y

    sums, times_held_out = np.zeros((2, len(alphas))), np.zeros(len(y))
    for train, test in folds(cv, X, strata, groups, classifying):
        fold = clone(grown).fit(take_rows(X, train), y[train], sample_weight=weights[train])
        links = pruning.weakest_links(fold.tree_)
        sums += _loss_sums(fold, take_rows(X, test), y[test], weights[test], links, alphas, unit)
        np.add.at(times_held_out, test, 1)
    held_out = weights * times_held_out
    if not held_out.any():
        raise ValueError("cv holds out no row that has any weight")
    return _mean_and_spread(sums, held_out)


def _mean_and_spread(sums: Doubles, weights: Doubles) -> tuple[Doubles, Doubles]:
    """The mean loss and its standard error. A row that is held out twice is still one row."""
    mean, mean_square = np.maximum(sums / weights.sum(), 0)
    effective_rows = 1 / np.square(weights / weights.sum()).sum()
    return mean, np.sqrt(np.maximum(mean_square - mean**2, 0) / effective_rows)


def _loss_sums(
    model: Any, X: Any, y: Any, weights: Doubles, links: Doubles, alphas: Doubles, unit: float
) -> Doubles:
    """The weighted sums of the rows' losses, in `unit`s, and of their squares: 2 x alphas."""
    nodes, reached = model.tree_, model.apply(X)
    truth: NDArray[Any]
    if classifying := is_classifier(model):
        answers, truth = nodes.value.argmax(axis=1), places_among(y, len(reached), model.classes_)
    else:
        answers, truth = nodes.value[:, 0], as_numbers(y, len(reached)).reshape(len(reached))

    # Each row climbs from its leaf to the root, and charges each node as if it were the leaf.
    parent, by_node = nodes.parent, np.zeros((2, len(links)))
    while len(reached):
        losses = answers[reached] != truth if classifying else np.square(answers[reached] - truth)
        losses = losses / unit
        np.add.at(by_node[0], reached, weights * losses)
        np.add.at(by_node[1], reached, weights * losses * losses)
        climbing = reached > 0
        reached, truth, weights = parent[reached[climbing]], truth[climbing], weights[climbing]
    return np.array([pruning.sums_over_leaves(nodes, sums, links, alphas) for sums in by_node])
