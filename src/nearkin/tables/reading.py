"""A whole file as a pandas frame."""

import itertools
import os
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from .._base import checks
from .files import open_table
from .table import FileTable

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # which pandas adds to a Parquet file unasked


def read_table(
    path: str | os.PathLike[str],
    *,
    text: str | Iterable[str] = (),
    encoding: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """A local file as a frame: delimited text (gzipped or not), Parquet or a workbook.

    All the cells of a column decide whether it holds integers, reals, booleans, dates or text.
    Codes such as 007 stay text. `NA`, `?` and the like are missing, except in a column of text.

    Args:
        path: The file. Its content tells the format.
        text: Names of columns to keep as text, whatever they hold.
        encoding: Found from the file unless given, as are the next four.
        header: Whether a row names the columns. Without one they are `column_1` and so on.
        decimal: The decimal mark, "." or ",".
        day_first: Whether 01/02/2024 is the first of February.
        sheet: The name of a workbook's sheet.
    """
    as_text = [text] if isinstance(text, str) else list(text)
    with open_table(
        path,
        encoding=encoding,
        header=header,
        decimal=decimal,
        day_first=day_first,
        sheet=sheet,
        is_name=None,
    ) as table:
        return as_frame(table, as_text, path)


def as_frame(table: FileTable, text: list[str], path: str | os.PathLike[str]) -> pd.DataFrame:
    names = table.names = _distinct(table.names)
    if unknown := [name for name in text if name not in names]:
        raise ValueError(
            f"text names {checks.listed(unknown)}, but {path} has the columns "
            f"{checks.listed(names)}"
        )
    columns: list[Any] = table.columns(text=set(map(names.index, text)))
    table.release()
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)), copy=False)
    index = [name for name in names if _PANDAS_INDEX.fullmatch(name)]
    return frame.set_index(index).rename_axis([None] * len(index)) if index else frame


def _distinct(names: list[str]) -> list[str]:
    """A name for each column. The first to have a name keeps it."""
    reserved, used = set(names), dict[str, None]()
    for place, given in enumerate(names, 1):
        name = given or f"column_{place}"
        if name in used or (not given and name in reserved):
            numbered = (f"{name}_{number}" for number in itertools.count(2))
            name = next(each for each in numbered if each not in reserved and each not in used)
        used[name] = None
    return list(used)
