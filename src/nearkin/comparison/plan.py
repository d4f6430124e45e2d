"""Which rows train, validate and test, both in a comparison and within each model's tuning."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base import checks
from ..preparation.splitting import row_parts
from .task import Task

Rows = NDArray[np.intp]
Fold = tuple[Rows, Rows]  # the rows to fit and those to validate on
_LARGEST_GROUP = 0.2  # of the rows


class Division(NamedTuple):
    """How rows are parted: by `stratify`, `groups` or `time`, with a value for each; or freely."""

    by: dict[str, Any]
    size: int
    seed: int

    @classmethod
    def of(cls, y: NDArray[Any], task: Task, by: dict[str, Any], seed: int) -> Self:
        if len(by) > 1:
            raise ValueError("the rows can be split by groups or by time, but not by both")
        return cls(by or ({} if task.classes is None else {"stratify": y}), len(y), seed)

    @property
    def rows_are_related(self) -> bool:
        """If so, rows drawn one by one would flatter a model, and parts differ in their targets."""
        return "groups" in self.by or "time" in self.by

    def within(self, rows: Rows) -> Self:
        by = {name: values.take(rows) for name, values in self.by.items()}
        return self._replace(by=by, size=len(rows))

    def parts(self, shares: Any) -> list[Rows]:
        return row_parts(self.size, shares, **self.by, random_state=self.seed)

    def folds(self, count: int) -> list[Fold]:
        if "time" in self.by:  # never learn from the future
            pieces = self.parts([1 / (count + 1)] * (count + 1))
            return [(np.concatenate(pieces[:n]), pieces[n]) for n in range(1, count + 1)]
        pieces = self.parts([1 / count] * count)
        return [(np.delete(np.arange(self.size), piece), piece) for piece in pieces]

    def for_tuning(self, folds: int, share: float) -> list[Fold]:
        """Folds, or one that holds out this share. Each must leave most of the rows to learn from.

        So times are cut into even stretches, and a group too large for a fold is not kept whole.
        """
        everyone, folds = np.arange(self.size), min(folds, self.size)
        shares = [1 / folds] * folds if folds > 1 else [1 - share, share]
        if "time" in self.by:
            shuffled = np.random.default_rng(self.seed).permutation(self.size)
            order = shuffled[np.concatenate(self.within(shuffled).parts(shares))]
            pieces = [order[piece] for piece in row_parts(self.size, shares, time=everyone)]
        elif "groups" in self.by and _largest_share(self.by["groups"]) > _LARGEST_GROUP:
            pieces = self._replace(by={}).parts(shares)
        else:
            pieces = self.parts(shares)
        return [(np.delete(everyone, piece), piece) for piece in pieces[-folds:]]


def _largest_share(groups: NDArray[Any]) -> float:
    return float(pd.Series(groups).value_counts(normalize=True, dropna=False).max())


def plan(
    y: NDArray[Any], task: Task, division: Division, sizes: Any, cv: int | None
) -> tuple[list[Fold], dict[str, Rows]]:
    """The folds that choose among the models, and the rows of each part."""
    if np.shape(sizes) != (3,):
        raise ValueError(f"sizes must be three shares, as (0.6, 0.2, 0.2) is, not {sizes!r}")
    training, validation, test = division.parts(sizes)
    folds, parts = [(training, validation)], {"training": training, "validation": validation}
    if cv is not None:
        rows, count = np.union1d(training, validation), checks.whole_number("cv", cv, 2)
        folds = [(rows[fit], rows[held]) for fit, held in division.within(rows).folds(count)]
        parts = {"training": rows}
    parts["test"] = test
    for name, rows in parts.items():
        if len(rows) < 2:
            raise ValueError(f"{len(y):,} rows are too few: the {name} part gets {len(rows)}")
        if task.classes is not None and task.is_binary and len(pd.unique(y[rows])) < 2:
            absent = next(label for label in task.classes.tolist() if label != y[rows[0]])
            raise ValueError(
                f"the {name} part has only one class: {absent!r} is in {np.sum(y == absent):,} "
                f"of the {len(y):,} rows, and each part needs some of them"
            )
    return folds, parts
