"""Workbooks, which are read as the delimited text of one sheet."""

import csv
import io
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook


def sheet_as_text(path: Path, sheet: str | None) -> tuple[str, io.StringIO]:
    """The name and the text of the given sheet, or of the first that is more than notes."""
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
    writer.writerows(map(_as_typed, row[left:]) for row in rows)
    text.seek(0)
    return table.name, text


def _as_typed(cell: object) -> object:
    # A workbook stores every number as a float.
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18 else cell
