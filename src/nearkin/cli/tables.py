"""The commands `compare` and `score`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import nearkin as nk

from .options import FileOptions, Names, Output

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

_FEW_CATEGORIES = 20


def compare(
    table: Path,
    /,
    *,
    target: str,
    save: Path | None = None,
    report: Path | None = None,
    nominal: Names = None,
    drop: Names = None,
    keep: Names = None,
    models: Annotated[Names, Parameter(name="--model")] = None,
    positive: str | None = None,
    task: Literal["classification", "regression"] | None = None,
    metric: Literal["auc", "accuracy", "rmse", "mae", "r2"] | None = None,
    cv: int | None = None,
    groups: str | None = None,
    time: str | None = None,
    seed: int = 0,
    file: FileOptions = FileOptions(),
) -> None:
    """Try several models on a table, choose one on validation rows, and test it on others.

    Args:
        table: Delimited text (gzipped or not), Parquet or a workbook.
        target: The column to predict.
        save: Write the best model to this file, for `nearkin score`.
        report: Write the tables and charts to this HTML page.
        nominal: A numeric column that holds codes of categories. May be repeated.
        drop: A column to leave out. May be repeated.
        keep: A column to use although it looks like a row id or the target. May be repeated.
        models: Try only this: baseline, regression, knn, tree, forest, svm or network. May be
            repeated.
        positive: Of two classes, the one of interest. The default is 1, yes or the rare one.
        task: The default takes text, and up to ten whole numbers, for classes.
        metric: What chooses. The default is auc for two classes, accuracy for more, or rmse.
        cv: Choose by so many folds of cross-validation.
        groups: A column whose groups of rows each stay in one part.
        time: A column of times: the earliest rows train, and the latest test.
        seed: Of the split and the models.
    """
    from .._base.storage import save_with
    from .output import check_not_input, print_text

    for destination in filter(None, (save, report)):
        check_not_input(destination, table)
    if save and report and save.resolve() == report.resolve():
        raise ValueError("--save and --report need two files")
    with nk.progress():
        frame, decimal_commas = _read(table, file)
        target = _named(frame, target)
        comparison = nk.compare(
            frame,
            target,
            models,
            cv=cv,
            metric=metric,
            task=task,
            positive=positive,
            nominal=_all_named(frame, nominal),
            drop=_all_named(frame, drop),
            keep=_all_named(frame, keep),
            groups=groups and _named(frame, groups),
            time=time and _named(frame, time),
            random_state=seed,
        )
    if save:
        save_with(comparison.best, save, {"decimal_commas": decimal_commas})
    if report:
        comparison.report(report, f"Predicting {target} in {table.name}")
    print_text(repr(comparison))


def score(
    model: Path,
    table: Path,
    /,
    *,
    keep: Names = None,
    output: Output = None,
    file: FileOptions = FileOptions(),
) -> None:
    """Apply a saved model to a table, as CSV: row, prediction, and each class's probability.

    Args:
        model: A file from `nearkin compare --save` or `nearkin.save`.
        table: Rows with the model's columns, in any order and among others.
        keep: A column to copy to the output, such as an id. May be repeated.
        output: Write to this file instead of standard output.
    """
    import numpy as np

    from .._base.storage import load_with_source
    from .output import check_destination, write_table

    check_destination(output, table, model)
    fitted, source = load_with_source(model)
    if not hasattr(fitted, "n_features_in_") or not hasattr(fitted, "predict"):
        raise ValueError(f"{model} holds a {type(fitted).__name__}, which does not score tables")
    with nk.progress():
        frame, _ = _read(table, file, decimal_commas=bool(source.get("decimal_commas")))
        known = _text_categories(fitted)
        kept, texts = _all_named(frame, keep), _present(frame, list(known))
        # Codes that were text in training stay so, even if these few all look like numbers.
        wanted = [name for name in (*kept, *texts) if frame[name].dtype.kind != "O"]
        with warnings.catch_warnings(action="ignore"):  # the first reading has said it all
            as_text = nk.read_table(table, text=wanted, **file.of_file) if wanted else frame
        copied = {name: as_text[name].astype(object).fillna("").to_numpy() for name in kept}
        for column, name in texts.items():
            frame[column] = _with_known_zeros(as_text[column], known[name])
        for column in _present(frame, [n for n in _input_names(fitted) if n not in known]):
            frame[column] = _without_zeros(frame[column])
        answers = _answers(fitted, _inputs(fitted, frame))
    for column, name in texts.items():
        _warn_of_new(frame[column].dropna(), known[name])
    if taken := copied.keys() & {"row", *answers}:
        raise ValueError(f"--keep cannot copy {taken.pop()!r}: the output has such a column")
    write_table({"row": np.arange(1, len(frame) + 1), **copied, **answers}, output, exact=True)


def _read(
    path: Path, file: FileOptions, decimal_commas: bool = False
) -> tuple["pd.DataFrame", bool]:
    """The frame, and whether it had decimal commas. A file to score may not show its mark."""
    from ..tables.files import open_table
    from ..tables.reading import as_frame

    with open_table(path, is_name=None, **file.of_file) as table:
        table.decimal_commas = decimal_commas
        return as_frame(table, [], path), table.decimal_commas


def _steps(model: Any) -> list[Any]:
    if not hasattr(model, "steps"):
        return [model] if hasattr(model, "fit") else []
    return [inner for _, step in model.steps for inner in _steps(step)]


def _text_categories(model: Any) -> dict[str, "NDArray[Any]"]:
    """By column, as the first step that read it found them: later ones may have made text."""
    found: dict[str, Any] = {}
    for step in _steps(model):
        found = step.fitted_categories() | found
    return {name: c for name, c in found.items() if c is not None and c.dtype == object}


def _input_names(model: Any) -> list[str]:
    return list(getattr(_steps(model)[0], "feature_names_in_", ()))


def _with_known_zeros(cells: "pd.Series[Any]", known: "NDArray[Any]") -> "pd.Series[Any]":
    """A spreadsheet saves the code 01009 as 1009."""
    spellings: dict[str, list[str]] = {}
    for code in filter(str.isdecimal, map(str, known)):
        spellings.setdefault(code.lstrip("0"), []).append(code)
    alike = {cell: spellings.get(cell.lstrip("0"), []) for cell in cells.dropna().unique()}
    mended = {cell: codes[0] for cell, codes in alike.items() if len(codes) == 1}
    return cells.where(~cells.isin(list(mended)), cells.map(mended))


def _without_zeros(cells: "pd.Series[Any]") -> Any:
    """Where the model takes numbers, 09 is nine and not a code."""
    from ..tables.layout import MISSING

    if cells.dtype.kind != "O":
        return cells
    filled = cells.mask(cells.str.lower().isin(MISSING))
    plain = filled.str.fullmatch(r"-?[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?", na=True)  # 1.234 may group
    return filled.astype(float) if plain.all() else cells


def _warn_of_new(cells: "pd.Series[Any]", known: "NDArray[Any]") -> None:
    """A new category is scored as no known one, but may be a known one misspelt."""
    from .._base import checks

    new = cells[~cells.astype(str).isin(list(map(str, known)))]
    # Among many categories, such as streets, a few new ones are to be expected.
    if len(new) > (0 if len(known) <= _FEW_CATEGORIES else len(cells) / 2):
        checks.warn(
            f"in {len(new):,} of the rows, column {cells.name!r} has a category that the model "
            f"never met: {checks.listed(new.unique().tolist(), 3)}"
        )


def _inputs(model: Any, frame: "pd.DataFrame") -> Any:
    """The frame as the model's first step wants it."""
    from ..preparation.base import TableTransformer

    first, names = _steps(model)[0], _input_names(model)
    if not names:
        return frame.to_numpy()
    frame = frame.rename(columns=_present(frame, names))
    # A transformer finds its own columns, and can do without those that it drops.
    return (
        frame if isinstance(first, TableTransformer) else frame[[_named(frame, n) for n in names]]
    )


def _answers(model: Any, rows: "pd.DataFrame") -> dict[str, "NDArray[Any]"]:
    predictions = model.predict(rows)
    if predictions.ndim == 2:
        return {f"prediction_{place}": column for place, column in enumerate(predictions.T, 1)}
    answers = {"prediction": predictions}
    if hasattr(model, "predict_proba"):
        names = (f"probability_{label}" for label in model.classes_)
        answers |= zip(names, model.predict_proba(rows).T, strict=True)
    elif hasattr(model, "decision_function") and len(model.classes_) == 2:
        answers[f"score_{model.classes_[1]}"] = model.decision_function(rows)
    return answers


def _all_named(frame: "pd.DataFrame", typed: list[str] | None) -> list[str]:
    """A value that is no column's name may list several, between commas."""
    parts = (
        part for name in typed or () for part in ([name] if name in frame else name.split(","))
    )
    return [_named(frame, part) for part in parts]


def _named(frame: "pd.DataFrame", typed: str) -> str:
    from .._base.checks import listed

    for name in _present(frame, [typed]):
        return name
    raise ValueError(f"the table has no column {typed!r}, only {listed(list(frame.columns), 30)}")


def _present(frame: "pd.DataFrame", names: list[str]) -> dict[str, str]:
    """From the frame's columns to these names, which may differ in case if nothing else fits."""
    folded: dict[str, list[str]] = {}
    for column in frame.columns.difference(names):
        folded.setdefault(column.casefold(), []).append(column)
    alike = {
        name: [name] if name in frame else folded.get(name.strip().casefold(), []) for name in names
    }
    return {columns[0]: name for name, columns in alike.items() if len(columns) == 1}
