"""A command's result: CSV in a file or a pipe, and an aligned table on a terminal."""

import functools
import math
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.writing import check_writable, replacing


class Spread(NamedTuple):
    """The column `values[places]`, for ids that recur: each is then quoted only once."""

    values: NDArray[Any]
    places: NDArray[Any]


Columns = Mapping[str, NDArray[Any] | Spread]

STANDARD_OUTPUT = (Path("-"), Path("/dev/stdout"))
BLOCK_ROWS = 1 << 16
# A spreadsheet runs a cell that starts like this, unless it is a plain number.
FORMULA = re.compile(r"(?![+-]\d*\.?\d+\Z)(\s*[=+@-]|[\t\r])")
# Semicolons and tabs are quoted too: they split cells where they are the spreadsheet's separator.
NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def check_destination(output: Path | None, *sources: Path) -> None:
    """Refuse a destination for CSV before the work is done."""
    if output is None or output in STANDARD_OUTPUT:
        return
    if output.suffix.lower() in (".gz", ".json", ".parquet", ".xls", ".xlsx", ".zip"):
        raise ValueError(f"the output is plain CSV, so it cannot be named {output.name}")
    check_not_input(output, *sources)


def check_not_input(output: Path, *sources: Path) -> None:
    check_writable(output)
    if output.exists() and any(source.exists() and output.samefile(source) for source in sources):
        raise ValueError(f"{output} is the input file: choose another for the output")


def print_text(text: str) -> None:
    """Text from the data must not be able to send the terminal a control sequence."""
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def write_table(columns: Columns, output: Path | None, exact: bool = False) -> None:
    """With `exact`, numbers read back unchanged. Eight digits do for scores, and are quicker."""
    blocks = _csv_blocks(columns, exact)
    output = None if output in STANDARD_OUTPUT else output
    if output is None and sys.stdout.isatty():
        _print_aligned(columns)
    elif output is None:
        sys.stdout.buffer.writelines(blocks)
        sys.stdout.buffer.flush()
    elif output.exists() and not output.is_file():  # a device or a named pipe
        with output.open("wb") as file:
            file.writelines(blocks)
    else:
        with replacing(output) as draft, draft.open("wb") as file:
            file.writelines(blocks)


def _csv_blocks(columns: Columns, exact: bool) -> Iterator[bytes]:
    yield (",".join(map(_csv_cell, columns)) + "\n").encode()
    ready = list(map(_as_cells, columns.values()))
    line = ",".join(_format_of(values, exact) for values, _ in ready)
    values, places = ready[0]
    for begin in range(0, len(values if places is None else places), BLOCK_ROWS):
        rows = slice(begin, begin + BLOCK_ROWS)
        block = [values[rows if places is None else places[rows]] for values, places in ready]
        # One formatting call for a whole block is twice as fast as one for each row.
        cells = np.empty((len(block[0]), len(block)), object)
        for place, column in enumerate(block):
            cells[:, place] = column
        yield (f"{line}\n" * len(cells) % tuple(cells.ravel().tolist())).encode()


def _as_cells(column: NDArray[Any] | Spread) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """The values with their text made safe, and the places to take them from, if any."""
    values, places = column if isinstance(column, Spread) else (column, None)
    if places is not None and len(places) < len(values):
        values, places = values[places], None
    if len(values) and isinstance(values[0], str):
        quote = functools.cache(_csv_cell) if places is None else _csv_cell
        values = np.array(list(map(quote, values.tolist())), object)
    return values, places


def _format_of(column: NDArray[Any], exact: bool) -> str:
    if column.dtype.kind != "f":
        return "%s"
    if exact or _largest(column) >= 1e5:  # where eight digits could round the cents
        return "%.9g" if column.dtype == np.float32 else "%r"
    return "%.8g"


def _largest(column: NDArray[Any]) -> float:
    return float(np.abs(column).max(initial=0, where=np.isfinite(column)))


def _csv_cell(text: str) -> str:
    if FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


def _print_aligned(columns: Columns) -> None:
    from rich.cells import cell_len

    padded = []
    for name, given in columns.items():
        column = np.take(*given) if isinstance(given, Spread) else given
        cells = _shown(column)
        lengths = {cell: cell_len(cell) for cell in {name, *cells}}
        width = max(lengths.values())
        on_left = column.dtype.kind in "OUb"
        pad = {
            cell: cell + " " * (width - length) if on_left else " " * (width - length) + cell
            for cell, length in lengths.items()
        }
        padded.append([pad[name], "-" * width, *map(pad.__getitem__, cells)])
    table = "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
    print_text(table)


def _shown(column: NDArray[Any]) -> list[str]:
    if column.dtype == np.bool_:
        return ["yes" if flag else "" for flag in column.tolist()]
    if column.dtype.kind == "f":
        decimals = max(3, 1 - math.floor(math.log10(_largest(column) or 1)))
        return [f"{number:.{decimals}f}" for number in column.tolist()]
    # An id must not be able to send the terminal a control sequence.
    return [text if text.isprintable() else repr(text) for text in map(str, column.tolist())]
