"""The cells that settle how a column of text is read, which a partition may lack.

13/02/2024 shows that 01/02/2024 has the day first, and 4,5 that 1.250 is over a thousand. A
partition that is read together with the first such cells of the frame is read as the frame is.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..tables.spellings import marks_needed, number_pattern
from ..tables.table import Labels

Test = Callable[[str], object]
_NO_MONTH, _GAP = r"(1[3-9]|[23]\d)", "[-/., ]+"
_NUMBER = re.compile(number_pattern("."))

OF_NUMBERS: Sequence[Test] = (
    lambda text: "." in marks_needed([text]),
    lambda text: "," in marks_needed([text]),
)
OF_TIMES: Sequence[Test] = (
    lambda text: not _NUMBER.fullmatch(text.replace(",", ".")),
    re.compile(rf"{_NO_MONTH}{_GAP}\d\d?{_GAP}\d").match,
    re.compile(rf"\d\d?{_GAP}{_NO_MONTH}{_GAP}\d").match,
)


class Clue(NamedTuple):
    partition: int
    row: int
    text: str


Clues = dict[tuple[int, int], Clue]  # by column and test


def find(labels: Labels, tests: Sequence[Test], partition: int, column: int) -> Clues:
    """For each test, the first cell that meets it."""
    texts, found = [str(value).strip() for value in labels.values], {}
    for number, test in enumerate(tests):
        code = next((code for code, text in enumerate(texts) if text and test(text)), None)
        if code is not None:
            row = int((labels.codes == code).argmax())
            found[column, number] = Clue(partition, row, texts[code])
    return found


def earliest(parts: Iterable[Clues]) -> Clues:
    whole: Clues = {}
    for part in parts:
        whole = part | whole
    return whole
