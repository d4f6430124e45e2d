"""Finding the column that a caller means, by a loosely spelt name or by position."""

import unicodedata
from numbers import Integral

Column = str | int | None


def name_key(name: str) -> str:
    """What is left of a name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def are_numbered(names: list[str]) -> bool:
    """Whether they are 0, 1, 2 and so on, as pandas leaves columns that were given no names."""
    return names == list(map(str, range(len(names))))


def locate(names: list[str], role: str, column: object) -> int:
    """The closest spelling wins. A `ValueError` leaves it to the caller to list the columns."""
    if isinstance(column, str):
        for spelling in (str, str.casefold, name_key):
            places = [
                place
                for place, name in enumerate(names)
                if spelling(name) == spelling(column) != ""
            ]
            if len(places) == 1:
                return places[0]
            if places:
                raise ValueError(f"several columns are called {column!r}; give a position")
        if not column.isdecimal():  # A command line gives positions as text.
            raise ValueError(f"there is no {role} column {column!r}")
    elif isinstance(column, bool) or not isinstance(column, Integral):
        raise TypeError(f"the {role} column must be a name or a position, not {column!r}")
    if not 0 <= int(column) < len(names):
        raise ValueError(f"there is no {role} column {column} (positions count from 0)")
    return int(column)
