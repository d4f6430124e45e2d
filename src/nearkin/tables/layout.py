"""Finding the separator, the titles and the header in the first lines of a table."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .._base.naming import are_numbered

NameTest = Callable[[str], bool]

# In order of trust: commas and bars also occur inside the cells of other layouts.
_SEPARATORS = ("::", "\t", ";", ",", "|")
_QUOTED_OR_DECIMAL = re.compile(
    r'(?<!\w)"[^"]*"?|(?<=[;\t]) *-?[\d.]+,\d+ *(?=[;\t]|$)', re.MULTILINE
)
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]*(e[-+]?\d+)?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]+(,\d+)?|[^,]*")
_CODE = re.compile(r"[A-Za-z]+[-_]?\d+")
_YEAR = re.compile(r"(19|20)\d\d")
_MOST_TITLES = 30

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# How a date begins. DuckDB uses the pattern too.
DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?($|[ T])"
    rf"|(\d\d?[-/.]\d\d?[-/.]|(\d\d?[-/. ]+{_MONTH}|{_MONTH}[-. ]+\d\d?)[-/., ]+)"
    r"(\d\d)?\d\d($|[ ,])",
    re.IGNORECASE,
)
# In lower case.
MISSING = frozenset(
    ("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "?", ".", "-")
)
ANSWERS = dict.fromkeys(("yes", "y", "true"), 1) | dict.fromkeys(
    ("no", "n", "false", "", *MISSING), 0
)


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


def is_one_column(head: Sequence[str], separator: str) -> bool:
    """Whether what looks like a separator in these lines is only part of a lone column's cells."""
    lines = [line for each in head if (line := each.strip())]
    if not lines or separator not in " ,":
        return False
    if separator == ",":
        return "," not in lines[0] and all(map(_DECIMAL_COMMA.fullmatch, lines[1:]))
    widths = [len(_QUOTED_OR_DECIMAL.sub("0", line).split(" ")) for line in lines]
    [(width, count)] = Counter(widths).most_common(1)
    if width == 1 or 2 * count <= len(lines):
        return True
    # A lone word above wider lines is their name, unless one of those is a header above values.
    first = lines[widths.index(width)]
    return widths[0] == 1 and (_has_values(first.split()) or not _has_values(lines[-1].split()))


def find_layout(rows: Sequence[list[str]], is_name: NameTest | None, header: bool | None) -> Layout:
    """The layout of a table that opens with these rows, of which none is empty.

    `is_name` knows the column names that the caller expects. Only they can tell a header from
    the first row where every column is text. With None, the first row is a header unless it looks
    like the rows below.
    """
    if header is False:
        top = None
    else:
        certain = bool(header)
        top = _find_header(rows, is_name, certain) if is_name else _find_any_header(rows, certain)
    if top is None:
        untitled = (index for index, row in enumerate(rows) if not _is_title(row))
        top = next(untitled, 0) if _width(rows) > 1 or is_name else 0
    else:
        header = True
    # Separators at the end of every line make no column.
    used = max(place for row in rows[top:] for place, cell in enumerate(row, 1) if cell)
    first = rows[top][:used]
    if header and not is_name and len(first) == used - 1 == _width(rows[top:]) - 1:
        first = ["", *first]  # R writes no name above its row names.
    return Layout(first, top + 1) if header else Layout([""] * len(first), top)


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or DATE.match(cell))


def _has_values(row: list[str]) -> bool:
    return any(map(_is_value, row))


def _width(rows: Sequence[list[str]]) -> int:
    """The usual number of cells. In a tie it is the later rows', since titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _is_title(row: list[str]) -> bool:
    lone_text = _filled(row) == 1 and bool(row[0]) and not _NUMBER.fullmatch(row[0])
    return lone_text or row[0].startswith("# ")


def _find_header(rows: Sequence[list[str]], is_name: NameTest, certain: bool) -> int | None:
    width = _width(rows)

    def heads_values(index: int, counts: NameTest) -> bool:
        """Whether such a word stands above numbers, dates or codes, or two above answers."""
        below = [row for row in rows[index + 1 :] if len(row) == width]
        columns = [
            (name, cells)
            for name, *cells in zip(rows[index], *below, strict=True)
            if counts(name) and any(cells)
        ]
        answered = sum(
            name.lower() not in ANSWERS and ANSWERS.keys() >= set(map(str.lower, cells))
            for name, cells in columns
        )
        are_words = len(columns) > 1 and all(n.isalpha() and n not in cells for n, cells in columns)
        return answered > 1 or any(
            2 * sum(map(_is_value, cells)) >= sum(map(bool, cells))
            or (are_words and len(cells) > 3 and all(map(_CODE.fullmatch, cells)))
            for _, cells in columns
        )

    def is_header(index: int, known: int) -> bool:
        if _has_values(rows[index]):  # the other names may be codes
            return bool(known) and heads_values(index, is_name)
        return bool(known) or heads_values(index, bool)

    is_full = len(rows[0]) == width > 1
    if is_full and width > 2 and not rows[0][0] and are_numbered(rows[0][1:]):  # after an index
        return 0
    if is_full and len(rows) > 1 and are_numbered(rows[0]):
        columns = _columns(rows[0], rows[1:])
        if any(_stands_out(*each) or set(map(_shape, each[1])) == {"word"} for each in columns):
            return 0
        if not certain:
            raise ValueError(
                f"the first row, {','.join(rows[0])}, may number the columns or be data: read the "
                "file with header=True or False (--header or --no-header)"
            )
    candidates = []
    fullest = 0
    for index, row in enumerate(rows[:_MOST_TITLES]):
        # Whatever stands above a header is dropped, so it must be too sparse to be data.
        if _filled(row) <= max(fullest, 1):
            continue
        known = sum(map(is_name, row))
        if known >= 2 or (len(row) == width and is_header(index, known)):
            candidates.append((known, index))
        if not _is_title(row):
            fullest = _filled(row)
    return max(candidates)[1] if candidates else None


def _find_any_header(rows: Sequence[list[str]], certain: bool) -> int | None:
    """The header of a table about whose names nothing is known. It is `certain` to have one."""
    width = _width(rows)
    filled = list(map(any, zip(*(row for row in rows if len(row) == width), strict=True)))
    used = sum(filled)
    width -= filled[::-1].index(True)  # Separators may end only the header, or only the data.
    rows = [row if any(row[width:]) else row[:width] for row in rows]

    def is_note(row: list[str]) -> bool:
        if len(row) != width:
            return len(row) < width - 1 or _is_title(row) or not _has_values(row)
        if row[0].startswith("# ") and _filled(row) < used:
            return True
        return used > 1 and (_is_title(row) or 2 * _filled(row) < used)

    top = next((index for index, row in enumerate(rows[:_MOST_TITLES]) if not is_note(row)), 0)
    # A row of headings over groups of columns, or a note, has gaps that the true header fills.
    for index in range(top + 1, min(top + 4, len(rows) - 1)):
        row, above = rows[index], rows[index - 1]
        if "" not in above[1:used]:
            break
        if _filled(row) > _filled(above) and _words_head_values(row, rows[index + 1 :]):
            return index
    # A sparse row can be the header after all, if what follows it is data.
    for index in (top, top - 1):
        if index >= 0 and len(rows[index]) == width and _are_names(rows[index], rows[index + 1 :]):
            return index
    # Names that are too few or too many must not be dropped as a note.
    if top and len(above := rows[top - 1]) != width and _filled(above) > 1 and not _is_title(above):
        return top - 1
    return top if certain else None


def _shape(cell: str) -> str:
    if not cell or cell.lower() in MISSING:
        return "blank"
    if DATE.match(cell):
        return "date"
    if not _NUMBER.fullmatch(cell.strip("$€£¥₹% ")):
        return "word"
    return "year" if _YEAR.fullmatch(cell) else "whole" if cell.lstrip("-").isdecimal() else "real"


def _columns(first: list[str], below: Sequence[list[str]]) -> Iterator[tuple[str, list[str]]]:
    """Each cell of the first row, with the cells under it."""
    others = (row for row in below if len(row) == len(first) and row != first)
    return ((name, cells) for name, *cells in zip(first, *others, strict=True))


def _words_head_values(first: list[str], below: Sequence[list[str]]) -> bool:
    """Whether the row has words above columns of values, and more of them than it has values."""
    votes = 0
    for name, cells in _columns(first, below):
        if (shape := _shape(name)) == "word":
            shapes = Counter(map(_shape, cells))
            votes += 2 * shapes["word"] <= len(cells) - shapes["blank"] > 0
        elif shape not in ("blank", "year"):
            votes -= 1
    return votes > 0


def _are_names(first: list[str], below: Sequence[list[str]]) -> bool:
    if _words_head_values(first, below):
        return True
    columns = [(name, cells) for name, cells in _columns(first, below) if _shape(name) != "blank"]
    values = [(name, cells) for name, cells in columns if _shape(name) != "word"]
    if not values:  # Names do not come again among their own cells, as categories do.
        return 2 * sum(name in cells for name, cells in columns) <= len(columns) > 0
    numbers = [name for name, _ in values]
    if len(set(numbers)) < len(numbers):
        return False
    if are_numbered(numbers) and (len(numbers) > 2 or not first[0]):
        return True
    # Years, dates and other values are names above values of another shape, or beside a true name.
    return all(_stands_out(name, cells) for name, cells in values) or any(
        _words_head_values([name], [[cell] for cell in cells]) and name not in cells
        for name, cells in columns
    )


def _stands_out(name: str, cells: list[str]) -> bool:
    shape = _shape(name)
    enough = shape in ("year", "date") or (shape == "whole" and len(cells) >= 5)
    return enough and shape not in map(_shape, cells)
