"""Finding the separator, the titles and the header in the first lines of a table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

NameTest = Callable[[str], bool]

# In order of trust: commas and bars also occur inside the cells of other layouts.
_SEPARATORS = ("::", "\t", ";", ",", "|")
_QUOTED_OR_DECIMAL = re.compile(
    r'(?<!\w)"[^"]*"?|(?<=[;\t]) *-?[\d.]+,\d+ *(?=[;\t]|$)', re.MULTILINE
)
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]*(e[-+]?\d+)?", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b")
_MOST_TITLES = 30


class Layout(NamedTuple):
    names: list[str]  # empty strings where there is no header
    start: int  # the first row of data


def mostly_numbers(cells: Sequence[str]) -> bool:
    """Whether these filled cells are numbers, but for the odd slip."""
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) >= len(cells) > 0


def find_separator(head: str) -> str:
    """The separator that occurs in the most lines or, in a tie, sets the most numbers apart.

    It is a space only where no other is common.
    """
    lines = [line for line in _QUOTED_OR_DECIMAL.sub("0", head).split("\n") if line.strip()]

    def lines_with(separator: str) -> int:
        return sum(separator in line for line in lines)

    def values_with(separator: str) -> int:
        return sum(_is_value(cell.strip()) for line in lines for cell in line.split(separator))

    best = max(_SEPARATORS, key=lambda each: (lines_with(each), values_with(each)))
    in_last_line = any(best in line for line in lines[-1:])
    return best if in_last_line or 2 * lines_with(best) >= lines_with(" ") else " "


def find_layout(rows: Sequence[list[str]], is_name: NameTest, header: bool | None) -> Layout:
    """The layout of a table that opens with these rows, of which none is empty.

    `is_name` knows the column names that the caller expects. Only they can tell a header from
    the first row where every column is text.
    """
    top = None if header is False else _find_header(rows, is_name)
    if top is None:
        top = next((index for index, row in enumerate(rows) if not _is_title(row)), 0)
    else:
        header = True
    # Separators at the end of every line make no column.
    used = max(place for row in rows[top:] for place, cell in enumerate(row, 1) if cell)
    first = rows[top][:used]
    return Layout(first, top + 1) if header else Layout([""] * len(first), top)


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _DATE.match(cell))


def _is_title(row: list[str]) -> bool:
    lone_text = _filled(row) == 1 and bool(row[0]) and not _NUMBER.fullmatch(row[0])
    return lone_text or row[0].startswith("# ")


def _find_header(rows: Sequence[list[str]], is_name: NameTest) -> int | None:
    width = Counter(map(len, rows)).most_common(1)[0][0]

    def heads_values(index: int) -> bool:
        """Whether the row has a word above a column of numbers or dates."""
        below = [row for row in rows[index + 1 :] if len(row) == width]
        return any(
            name and 2 * sum(map(_is_value, cells)) >= sum(map(bool, cells)) > 0
            for name, *cells in zip(rows[index], *below, strict=True)
        )

    candidates = []
    fullest = 0
    for index, row in enumerate(rows[:_MOST_TITLES]):
        # Whatever stands above a header is dropped, so it must be too sparse to be data.
        if _filled(row) <= max(fullest, 1):
            continue
        known = sum(map(is_name, row))
        all_words = len(row) == width and not any(map(_is_value, row))
        if known >= 2 or (all_words and (known or heads_values(index))):
            candidates.append((known, index))
        if not _is_title(row):
            fullest = _filled(row)
    return max(candidates)[1] if candidates else None
