"""Workbooks, which are read as the delimited text of one sheet."""

import csv
import io
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from .spellings import marks_needed


def sheet_as_text(
    path: Path, sheet: str | None, decimal: str | None
) -> tuple[str, io.StringIO, str | None]:
    """The given sheet, or the first that is more than notes: its name, text and decimal mark."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            names = workbook.sheet_names
            if sheet is not None and sheet not in names:
                raise ValueError(f"{path} has no sheet {sheet!r}; its sheets are {names}")
            sheets = []
            for name in names if sheet is None else [sheet]:
                sheets.append(workbook.get_sheet_by_name(name, load_merged_cells=False))
                if sheets[-1].width > 1:
                    break
            table = max(sheets, key=lambda each: (each.width, each.height))
            # Empty rows keep the row numbers true, and #DIV/0! must not pass for a blank.
            rows = table.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise ValueError(
            f"cannot read {path} as a workbook ({error}); if it is an archive, unpack it"
        ) from error
    left = table.start[1] if table.start else 0
    text = io.StringIO(newline=None)
    writer = csv.writer(text, delimiter="\t", quoting=csv.QUOTE_ALL, lineterminator="\n")
    texts = {cell.strip() for row in rows for cell in row if isinstance(cell, str)}
    marks = {decimal} if decimal else marks_needed(texts)
    writer.writerows((_as_typed(cell, marks) for cell in row[left:]) for row in rows)
    text.seek(0)
    return table.name, text, "," if marks == {","} else decimal


def _as_typed(cell: object, marks: set[str]) -> object:
    """A number is spelt so that it keeps its value beside those typed as text with these marks."""
    if not isinstance(cell, float):
        return cell
    if cell.is_integer() and abs(cell) < 1e18:  # A workbook stores every number as a float.
        return int(cell)
    spelling = repr(cell)
    if marks == {","}:
        return spelling.replace(".", ",")
    return spelling + "0" if "," in marks and spelling[-4:-3] == "." else spelling
