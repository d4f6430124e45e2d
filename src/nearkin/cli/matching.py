"""Matching a file's columns and cells to the names that were typed, and to a fitted model."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

_FEW_CATEGORIES = 20


def _steps(model: Any) -> list[Any]:
    if not hasattr(model, "steps"):
        return [model] if hasattr(model, "fit") else []
    return [inner for _, step in model.steps for inner in _steps(step)]


def categories(model: Any) -> dict[str, "NDArray[Any]"]:
    """By column, as the first step that read it found them: later ones may have made text."""
    found: dict[str, Any] = {}
    for step in _steps(model):
        found = step.fitted_categories() | found
    return {name: c for name, c in found.items() if c is not None}


def input_names(model: Any) -> list[str]:
    return list(getattr(_steps(model)[0], "feature_names_in_", ()))


def as_known(cells: "pd.Series[Any]", known: "NDArray[Any]") -> "pd.Series[Any]":
    """A spreadsheet saves the code 01009 as 1009, and R writes NA for a blank."""
    from ..tables.layout import MISSING

    blanks = {cell for cell in cells.dropna().unique() if cell.lower() in MISSING} - set(known)
    cells = cells.mask(cells.isin(blanks))
    spellings: dict[str, list[str]] = {}
    for code in filter(str.isdecimal, map(str, known)):
        spellings.setdefault(code.lstrip("0"), []).append(code)
    alike = {cell: spellings.get(cell.lstrip("0"), []) for cell in cells.dropna().unique()}
    mended = {cell: codes[0] for cell, codes in alike.items() if len(codes) == 1}
    return cells.where(~cells.isin(list(mended)), cells.map(mended))


def without_zeros(cells: "pd.Series[Any]") -> Any:
    """Where the model takes numbers, 09 is nine and not a code."""
    from ..tables.layout import MISSING

    if cells.dtype.kind != "O":
        return cells
    filled = cells.mask(cells.str.lower().isin(MISSING))
    plain = filled.str.fullmatch(r"-?[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?", na=True)  # 1.234 may group
    return filled.astype(float) if plain.all() else cells


def warn_of_new(cells: "pd.Series[Any]", known: "NDArray[Any]") -> None:
    """A new category is scored as no known one, but may be a known one misspelt."""
    from .._base import checks

    new = cells[~cells.isin(known)]
    # Among many categories, such as streets, a few new ones are to be expected.
    if len(new) > (0 if len(known) <= _FEW_CATEGORIES else len(cells) / 2):
        checks.warn(
            f"in {len(new):,} of the rows, column {cells.name!r} has a category that the model "
            f"never met: {checks.listed(new.unique().tolist(), 3)}"
        )


def inputs(model: Any, frame: "pd.DataFrame") -> Any:
    """The frame as the model's first step wants it."""
    from ..preparation.base import TableTransformer

    first, names = _steps(model)[0], input_names(model)
    if not names:
        return frame.to_numpy()
    frame = frame.rename(columns=present(frame, names))
    # A transformer finds its own columns, and can do without those that it drops.
    return frame if isinstance(first, TableTransformer) else frame[[named(frame, n) for n in names]]


def all_named(frame: "pd.DataFrame", typed: list[str] | None) -> list[str]:
    """A value that is no column's name may list several, between commas."""
    parts = (
        part for name in typed or () for part in ([name] if name in frame else name.split(","))
    )
    return [named(frame, part) for part in parts]


def named(frame: "pd.DataFrame", typed: str) -> str:
    from .._base.checks import listed

    for name in present(frame, [typed]):
        return name
    raise ValueError(f"the table has no column {typed!r}, only {listed(list(frame.columns), 30)}")


def present(frame: "pd.DataFrame", names: list[str]) -> dict[str, str]:
    """From the frame's columns to these names, which may differ in case if nothing else fits."""
    folded: dict[str, list[str]] = {}
    for column in frame.columns.difference(names):
        folded.setdefault(column.casefold(), []).append(column)
    alike = {
        name: [name] if name in frame else folded.get(name.strip().casefold(), []) for name in names
    }
    return {columns[0]: name for name, columns in alike.items() if len(columns) == 1}
