"""Which columns of a long table hold the users, the items, the ratings and the times."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from .._base.naming import Column, are_numbered, locate, name_key
from ..tables.layout import mostly_numbers
from ..tables.table import Table


class Request(NamedTuple):
    """The columns that the caller gave, each by name or by position."""

    user: Column = None
    item: Column = None
    rating: Column = None
    time: Column = None

    def names_in(self, names: list[str]) -> dict[str, str]:
        """By role, the names of the columns that were given."""
        given = {role: column for role, column in self._asdict().items() if column is not None}
        named = {role: names[locate(names, role, column)] for role, column in given.items()}
        return {role: name for role, name in named.items() if name}

    def knows(self, name: str) -> bool:
        """Whether a cell with this text is likely to be a column's name."""
        given = {name_key(each) for each in self if isinstance(each, str) and not each.isdecimal()}
        key = name_key(name)
        return bool(key) and (key in given or any(key in usual for usual in _USUAL.values()))


def still_present(named: Mapping[str, str], names: list[str]) -> dict[str, str]:
    """Those of an earlier table's named columns that another table has too."""
    present = set(map(name_key, names))
    return {role: name for role, name in named.items() if name_key(name) in present}


class Roles(NamedTuple):
    user: int
    item: int
    rating: int | None
    times: list[int]  # Several where their names do not say which one counts.


class _Name(NamedTuple):
    """A usual name. It gives way to one of lower rank that speaks of the same thing."""

    thing: str
    rank: int = 0


def _id_names(things: str) -> dict[str, _Name]:
    endings = ("id", "ids", "idx", "code", "key", "no", "number", "", "s", "name", "title")
    return {
        thing + ending: _Name(thing, rank)
        for thing in things.split()
        for rank, ending in enumerate(endings)
    }


def _synonyms(thing: str, names: str, rank: int = 0) -> dict[str, _Name]:
    return dict.fromkeys(names.split(), _Name(thing, rank))


_ANYTHING = "*"
_LAST_RESORT = 99
_USUAL = {
    "user": _id_names("user customer cust client member reviewer visitor person buyer shopper")
    | _id_names("viewer reader listener critic rater")
    | _synonyms("user", "uid"),
    "item": _id_names("item product movie film book song track artist article game anime")
    | _id_names("business recipe joke video course restaurant hotel place app")
    | _synonyms("item", "iid")
    | _synonyms("book", "isbn", rank=1)
    | _synonyms("product", "asin sku stockcode", rank=1)
    | _synonyms("product", "parentasin", rank=2)
    | _synonyms(_ANYTHING, "title", _LAST_RESORT),
    "rating": _synonyms("rating", "rating ratings userrating bookrating movierating starrating")
    | _synonyms("rating", "stars overall score reviewscore", rank=1),
    "time": _synonyms("time", "timestamp unixtime unixtimestamp unixreviewtime datetime ts")
    | _synonyms("time", "time date ratedat createdat", rank=1)
    | {
        event + ending: _Name("time", 1)
        for event in ("rating", "review", "invoice", "order", "purchase", "transaction", "event")
        for ending in ("date", "time", "timestamp")
    },
}

# A column of numbers whose name ends in one of these is no rating, so nobody is asked about it.
_NO_RATING = {"id", "no", "number", "code", "index", "quantity", "qty", "price", "age", "year"}
_NO_RATING |= {"invoice", "invoiceno", "unitprice", "zip", "date", "time", "timestamp"}
_LIKE_A_RATING = {"rating", "ratings", "rated", "stars", "score", "grade", "vote", "like", "liked"}
_TRUTH = {"false": "0", "true": "1"}
_SMALLEST_UNIX_TIME_DIGITS = 9


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def has_usual_name(role: str, names: list[str]) -> bool:
    return any(name_key(name) in _USUAL[role] for name in names)


def find_roles(table: Table, request: Request, binary: bool) -> Roles:
    """Follow the request, and find the other columns by name or, without a header, by position."""
    try:
        found = {
            role: locate(table.names, role, column)
            for role, column in request._asdict().items()
            if column is not None
        }
    except ValueError as error:
        raise _question(table, str(error)) from None
    if len(set(found.values())) < len(found):
        raise _question(table, f"the {' and '.join(found)} columns must differ")
    if len(table.names) < 2:
        raise _question(table, "a user column and an item column are needed")

    fill_in = _by_name if any(table.names) and not are_numbered(table.names) else _by_position
    times = fill_in(table, found, binary)
    return Roles(found["user"], found["item"], None if binary else found.get("rating"), times)


def _by_name(table: Table, found: dict[str, int], binary: bool) -> list[int]:
    """Complete `found`, and return the candidates for the time column."""
    for role in ("user", "item") if binary else ("user", "item", "rating"):
        if role in found:
            continue
        places = _usual_columns(table, role, found)
        if len(places) > 1:
            choice = " or ".join(map(table.title, places))
            raise _question(table, f"name the {role} column, which may be {choice}")
        if places:
            found[role] = places[0]
    if missing := [role for role in ("user", "item") if role not in found]:
        raise _question(table, f"name the {' column and the '.join(missing)} column")

    times = [found["time"]] if "time" in found else _usual_columns(table, "time", found)
    if not binary and "rating" not in found:
        for place in _unused(table, found):
            if place not in times and _may_be_ratings(table, place):
                raise _rating_question(table, f"column {table.title(place)} may hold ratings")
    return times


def _usual_columns(table: Table, role: str, found: dict[str, int]) -> list[int]:
    keys = {place: name_key(table.names[place]) for place in _unused(table, found)}
    usual = {place: _USUAL[role][key] for place, key in keys.items() if key in _USUAL[role]}
    return [
        place
        for place, name in usual.items()
        if not any(
            other.rank < name.rank and name.thing in (other.thing, _ANYTHING)
            for other in usual.values()
        )
    ]


def _may_be_ratings(table: Table, place: int) -> bool:
    name = table.names[place]
    words = _words(name)
    # These are the row numbers that pandas and R save.
    if (place == 0 and words in ([], ["unnamed", "0"])) or name.startswith("__index_level_"):
        return False
    if _NO_RATING.intersection(words[-1:]) or Request().knows(name):
        return False
    sample = [_TRUTH.get(cell.casefold(), cell) for cell in table.sample(place)]
    return bool(_LIKE_A_RATING.intersection(words)) or mostly_numbers(sample)


def _by_position(table: Table, found: dict[str, int], binary: bool) -> list[int]:
    """Complete `found` in the order user, item, rating, time; return the time column, if any."""
    free = _unused(table, found)
    roles = [role for role in Request._fields if role not in found]
    if len(free) > len(roles):  # With columns to spare, the order says nothing.
        if set(roles) - ({"rating", "time"} if binary else {"time"}):
            raise _question(table, "give the positions of the user, item and rating columns")
    else:
        found.update(zip(roles, free, strict=False))
    if "user" not in found or "item" not in found:
        raise _question(table, "give the positions of the user and item columns")

    if "rating" in roles and "rating" in found and "time" not in found:
        sample = table.sample(found["rating"])
        if sample and all(c.isdecimal() and len(c) >= _SMALLEST_UNIX_TIME_DIGITS for c in sample):
            if not binary:
                raise _rating_question(table, f"column {found['rating']} looks like times")
            found["time"] = found.pop("rating")
    return [found["time"]] if "time" in found else []


def _unused(table: Table, found: dict[str, int]) -> list[int]:
    return [place for place in range(len(table.names)) if place not in found.values()]


def _rating_question(table: Table, doubt: str) -> ValueError:
    return _question(table, f"{doubt}: name the rating column, or say that the data are binary")


def _question(table: Table, problem: str) -> ValueError:
    shown = range(min(len(table.names), 20))
    if any(table.names):
        opening, columns = "the columns are", [table.title(place) for place in shown]
    else:
        opening = "there is no header, and the columns are"
        columns = [f"{place} ({''.join(table.sample(place)[:1])[:30]!r}, ...)" for place in shown]
    more = ", ..." if len(shown) < len(table.names) else ""
    return ValueError(f"{problem}; {opening} {', '.join(columns) or 'none'}{more}")
