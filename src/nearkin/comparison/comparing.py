"""Fit on some rows, choose on others, and test the winner alone on the rest."""

import time as clock
import warnings
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base import checks
from .._base.arrays import as_cells
from .._base.columns import column_or_values, names_of, places_of
from .._base.dense import as_table, column_names, take_columns
from .._base.folds import take_rows
from .._base.runtime import running
from .._base.seeds import as_seed
from ..preparation.base import with_columns
from ..preparation.splitting import with_order
from . import suspects
from .candidates import Fit, Part, Recipes
from .plan import Division, Rows, plan
from .result import Comparison
from .task import Task

_FEW_ROWS = 30


class Trial(NamedTuple):
    model: Any
    evaluation: Any
    figures: dict[str, float]
    fit_seconds: float
    predict_seconds: float
    note: str


def compare(
    X: Any,
    y: Any,
    models: Any = None,
    *,
    sizes: tuple[float, float, float] = (0.6, 0.2, 0.2),
    cv: int | None = None,
    metric: str | None = None,
    task: str | None = None,
    positive: Any = None,
    nominal: Any = None,
    drop: Any = None,
    keep: Any = None,
    groups: Any = None,
    time: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Comparison:
    """Try several models on a raw table, choose one, and test it on rows that nothing has seen.

    Args:
        y: The target, or the name of its column in X.
        models: Names of the default models, "default" for all of them, and any scikit-learn
            estimators: in a list, or by name in a dictionary.
        sizes: The shares of the training, validation and test rows.
        cv: Choose by so many folds of the training and validation rows, and refit on them all.
        metric: What chooses: "auc" or "accuracy" for two classes; "rmse", "mae" or "r2".
        task: "classification" or "regression". Up to ten whole numbers are taken for classes.
        positive: Of two classes, the one that scores stand for; by default 1, "yes" or
            the like, else a class with under 40% of the rows, else the second in sorted order.
        nominal, drop: Numeric columns that hold codes, and columns to leave out.
        keep: Columns to use although they look like row ids, or like the target.
        groups, time: A column or its name. No group is in two parts; or the latest rows test.
    """
    table, seed = as_table(X), as_seed(random_state)
    if column_names(table) is None:
        table = np.asarray(table)
    names = names_of(table)
    withheld, wanted = places_of("drop", drop, names), places_of("keep", keep, names)
    target = _own_column(table, "y", y)
    withheld += target + _own_column(table, "groups", groups)
    namesakes, clocks = _namesake(table, y), _own_column(table, "time", time)
    if isinstance(getattr(column_or_values(table, "y", y), "dtype", None), pd.CategoricalDtype):
        task = task or "classification"
    y, groups = _column(table, "y", y), _column(table, "groups", groups)
    time = _times(table, time)
    if y is None:
        raise ValueError("compare needs the target y, or the name of its column")
    kept = np.flatnonzero(~pd.isna(y))
    notes = [f"Rows without a target were left out: {len(y) - len(kept):,}."] * (len(kept) < len(y))
    goal, targets = Task.of(y, kept, task, positive)
    notes += suspects.blank_classes(goal)
    # Classes that came apart from the table may still be in it, under other labels.
    relabelled = not target and goal.classes is not None
    copies = [
        place
        for place in sorted(set(range(len(names))) - {*withheld, *wanted})
        if suspects.is_copy(_cells(table, place), kept, targets, relabelled)
    ]
    notes += [f"Column {names[place]!r} holds the target, and was left out." for place in copies]
    sources = [
        place
        for place in set(namesakes) - {*withheld, *wanted, *copies}
        if suspects.is_source(_cells(table, place)[kept], targets)
    ]
    notes += [f"The target was made from column {names[p]!r}, which was left out." for p in sources]
    withheld += copies + sources
    table, mixed = _mixed_as_text(table)
    inputs = (place for place in range(len(names)) if place not in withheld)
    notes += suspects.stray_words((names[place], _cells(table, place)) for place in inputs)
    table, withheld, codes = _without(table, withheld, places_of("nominal", nominal, names) + mixed)
    checks.one_of("metric", metric := metric or goal.metrics[0], goal.metrics)
    if task is None and len(goal.metrics) == 1 and targets.dtype.kind in "iu":
        notes.append("The target's numbers were taken for classes: for amounts, set the task.")
    by = {"groups": groups, "time": time}
    splitting = {name: values.take(kept) for name, values in by.items() if values is not None}
    division = Division.of(targets, goal, splitting, seed)
    folds, parts = plan(targets, goal, division, sizes, cv)

    def part(rows: Rows) -> Part:
        return Part(take_rows(table, kept[rows]), targets[rows], division.within(rows))

    training = part(np.sort(parts["training"]))  # the order of the table shows what counts its rows
    recipes = Recipes(goal, codes, withheld, seed, n_jobs)
    # Only so that a bad cell is refused now, and by its row in the whole table.
    recipes.for_trees(len(y)).fit(table)
    share = len(parts["training"]) / len(y)
    ids, suspicions = _review(recipes, training, share, {names[p] for p in wanted + clocks})
    recipes = replace(recipes, ids=ids)
    notes += suspicions
    if len(parts["test"]) < _FEW_ROWS:
        notes.append(f"With {len(kept)} rows, chance sways the choice and the figures.")
    fits, trials = recipes.chosen(models), {}
    with running("Comparing", n_jobs) as job:
        for done, (name, fit) in enumerate(fits.items()):
            if job.report:
                job.report(done / len(fits))
            trials[name] = _try(fit, ((part(a), part(b)) for a, b in folds), goal, division)

    validation = {name: t.evaluation for name, t in trials.items() if t.evaluation is not None}
    if not validation:
        reasons = "; ".join(f"{name}: {trial.note}" for name, trial in trials.items())
        raise ValueError(f"no model could be fitted ({reasons or 'models is empty'})")
    # A tie goes to the earlier model, which among the defaults is the simpler.
    order = sorted(validation, key=lambda name: goal.loss(trials[name].figures, metric))
    best = trials[order[0]].model
    if cv is not None:
        with warnings.catch_warnings(action="ignore"):  # the folds have said the same
            best = fits[order[0]](training)
    X_test, y_test, _ = part(parts["test"])
    return Comparison(
        table=_table({name: trials[name] for name in [*order, *trials]}, goal),
        best=best,
        metric=metric,
        test=goal.judge(y_test, *goal.answers(best, X_test)),
        validation={name: validation[name] for name in order},
        parts={name: kept[rows] for name, rows in parts.items()},
        folds=cv,
        notes=notes,
    )


def _namesake(table: Any, given: Any) -> list[int]:
    """The place of the column that `given` names, or whose name it has; or none."""
    name, names = given if np.isscalar(given) else getattr(given, "name", None), names_of(table)
    return [names.index(str(name))] if name is not None and str(name) in names else []


def _own_column(table: Any, parameter: str, given: Any) -> list[int]:
    """The place of the column that `given` names, or that it is, as `loans.bad` is; or none."""
    return [
        place
        for place in _namesake(table, given)
        if np.isscalar(given)
        or pd.Series(_cells(table, place)).equals(pd.Series(_column(table, parameter, given)))
    ]


def _cells(table: Any, place: int) -> NDArray[Any]:
    if isinstance(table, np.ndarray):
        return table[:, place]
    return np.asarray(
        table.iloc[:, place] if hasattr(table, "iloc") else table[names_of(table)[place]]
    )


def _without(table: Any, withheld: list[int], codes: list[int]) -> tuple[Any, list[int], list[int]]:
    """The table, and the places in it of what is still to be withheld and of the codes."""
    inputs = np.setdiff1d(np.arange(table.shape[1]), withheld)
    if not len(inputs):
        raise ValueError("no column is left to predict the target from")
    if not withheld or isinstance(table, np.ndarray):  # the winner must take the same array
        return table, withheld, codes
    return take_columns(table, inputs), [], np.flatnonzero(np.isin(inputs, codes)).tolist()


def _times(table: Any, given: Any) -> Any:
    """With their name, for messages, and with the order of their categories."""
    given = with_order(column_or_values(table, "time", given))
    if (values := _column(table, "time", given)) is None:
        return None
    dtype = getattr(given, "dtype", None)
    ordered = dtype if isinstance(dtype, pd.CategoricalDtype) else None
    return pd.Series(values, dtype=ordered, name=getattr(given, "name", None))


def _column(table: Any, parameter: str, given: Any) -> NDArray[Any] | None:
    given = column_or_values(table, parameter, given)
    if given is None:
        return None
    values = np.array(given, object) if isinstance(given, list) else as_cells(given, parameter)
    if values.shape not in ((table.shape[0],), (table.shape[0], 1)):
        raise ValueError(
            f"X has {table.shape[0]:,} rows, but {parameter} has the shape {values.shape}"
        )
    return values.reshape(-1)


def _mixed_as_text(table: Any) -> tuple[Any, list[int]]:
    """A column of numbers and text, as from a workbook, must be text in every part."""
    texts = {}
    for place in range(table.shape[1] if isinstance(table, np.ndarray | pd.DataFrame) else 0):
        cells = _cells(table, place)
        if cells.dtype == object and pd.api.types.infer_dtype(cells) in ("mixed", "mixed-integer"):
            column = pd.Series(cells, dtype=object)
            kinds = set(map(type, column.dropna()))
            if str in kinds and all(issubclass(kind, str | Real) for kind in kinds):
                texts[place] = column.map(str, na_action="ignore").to_numpy(object)
    return with_columns(table, texts), list(texts)


def _review(
    recipes: Recipes, part: Part, share: float, wanted: set[str]
) -> tuple[list[str], list[str]]:
    preparation = recipes.preparation()
    table = pd.DataFrame(preparation.fit_transform(part.X)).infer_objects()
    table.columns = preparation.get_feature_names_out()
    no_ids = wanted.union(preparation.date_columns_)  # which may well be serial
    return suspects.review(table, part.y, recipes.task, no_ids, share, part.division)


def _try(fit: Fit, folds: Iterable[tuple[Part, Part]], task: Task, division: Division) -> Trial:
    actual, answers, seconds = [], [], []
    with warnings.catch_warnings(record=True, action="always") as heard:
        try:
            for training, (X, y, _) in folds:
                start, model, fitted = clock.perf_counter(), fit(training), clock.perf_counter()
                values, cutoff = task.answers(model, X)
                seconds.append((fitted - start, clock.perf_counter() - fitted))
                actual.append(y)
                answers.append(values)
            evaluation = task.judge(np.concatenate(actual), np.concatenate(answers), cutoff)
            figures = {metric: float(getattr(evaluation, metric)) for metric in task.metrics}
            if task.is_binary and len(actual) > 1 and division.rows_are_related:
                figures["auc"] = task.auc_within(actual, answers)
        except Exception as error:  # any estimator may have joined
            return Trial(None, None, {}, np.nan, np.nan, f"failed: {' '.join(str(error).split())}")
    messages = (w.message for w in heard or () if issubclass(w.category, UserWarning))
    # Folds say the same, but for the columns that they go on to name.
    said = {str(message)[:40]: " ".join(str(message).split()) for message in messages}
    fit_seconds, predict_seconds = np.mean(seconds, axis=0)
    return Trial(model, evaluation, figures, fit_seconds, predict_seconds, "; ".join(said.values()))


def _table(trials: dict[str, Trial], task: Task) -> pd.DataFrame:
    rows = [
        [*(t.figures.get(metric, np.nan) for metric in task.metrics), *t[3:]]
        for t in trials.values()
    ]
    columns = [*task.metrics, *Trial._fields[3:]]
    return pd.DataFrame(rows, pd.Index(list(trials), name="model"), columns)
