"""The commands `compare` and `score`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import nearkin as nk

from . import matching
from .options import FileOptions, Names, Output

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray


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
        target = matching.named(frame, target)
        comparison = nk.compare(
            frame,
            target,
            models,
            cv=cv,
            metric=metric,
            task=task,
            positive=positive,
            nominal=matching.all_named(frame, nominal),
            drop=matching.all_named(frame, drop),
            keep=matching.all_named(frame, keep),
            groups=groups and matching.named(frame, groups),
            time=time and matching.named(frame, time),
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
        categories = matching.categories(fitted)
        known = {name: labels for name, labels in categories.items() if labels.dtype == object}
        kept, texts = matching.all_named(frame, keep), matching.present(frame, list(known))
        # Codes that were text in training stay so, even if these few all look like numbers.
        wanted = [name for name in (*kept, *texts) if frame[name].dtype.kind != "O"]
        with warnings.catch_warnings(action="ignore"):  # the first reading has said it all
            as_text = nk.read_table(table, text=wanted, **file.of_file) if wanted else frame
        copied = {name: as_text[name].astype(object).fillna("").to_numpy() for name in kept}
        for column, name in texts.items():
            frame[column] = matching.as_known(as_text[column], known[name])
        for column in matching.present(
            frame, [n for n in matching.input_names(fitted) if n not in known]
        ):
            frame[column] = matching.without_zeros(frame[column])
        answers = _answers(fitted, matching.inputs(fitted, frame))
    for column, name in matching.present(frame, list(categories)).items():
        matching.warn_of_new(frame[column].dropna(), categories[name])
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
