"""The commands `recommend` and `similar`. They import the library late, to keep --help quick."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, validators

import nearkin as nk

from .options import FileOptions, Names, Output

if TYPE_CHECKING:
    from numpy.typing import NDArray

Count = Annotated[int, Parameter(name="-n", validator=validators.Number(gte=1))]


@Parameter(name="*", group="Reading the file", negative="")
@dataclass(frozen=True)
class Reading(FileOptions):
    user_column: str | None = None
    """The column of user ids, by name or by position from 0. Usual names are found unasked."""
    item_column: str | None = None
    """The column of item ids."""
    rating_column: str | None = None
    """The column of ratings."""
    time_column: str | None = None
    """The column of times, which says which of two ratings of an item is the later."""
    binary: bool = False
    """Use only who has what, and no ratings."""

    def read(self, file: Path) -> "nk.Ratings":
        columns = (self.user_column, self.item_column, self.rating_column, self.time_column)
        return nk.Ratings.read(
            file,
            *columns,
            self.binary,
            **self.of_file,
        )


@Parameter(name="*", group="Neighbours")
@dataclass(frozen=True)
class Neighbours:
    metric: Literal["cosine", "pearson", "jaccard"] | None = None
    """How alike two items or users are. The default is cosine."""
    shrinkage: float | None = None
    """Discounts a similarity that rests on few shared ratings. The default is 10."""
    weighting: Literal["tfidf", "bm25"] | None = None
    """Weights the ratings before the cosine is taken."""

    def given(self, k: int | None) -> dict[str, Any]:
        return {name: value for name, value in {"k": k, **vars(self)}.items() if value is not None}


def recommend(
    file: Path,
    /,
    *,
    users: Annotated[Names, Parameter(name="--for")] = None,
    n: Count = 10,
    output: Output = None,
    model: Literal["item", "user", "popular"] = "item",
    k: Annotated[int | None, Parameter(name="-k", group="Neighbours")] = None,
    by: Literal["evidence", "rating"] = "evidence",
    reading: Reading = Reading(),
    neighbours: Neighbours = Neighbours(),
) -> None:
    """Recommend unseen items to every user, as CSV: user, rank, item, score, popular.

    Args:
        file: Ratings as delimited text (gzipped or not), Parquet or a workbook.
        users: Only for this user. May be repeated.
        n: How many items each user gets.
        output: Write to this file instead of standard output.
        model: Ask neighbouring items, neighbouring users, or only popularity.
        k: How many neighbours to keep. The default is 20 items or 50 users.
        by: Rank by the neighbours' summed evidence or by predicted rating.
    """
    from .output import check_destination, write_table

    check_destination(output, file)
    options = neighbours.given(k)
    if model == "popular" and options:
        raise ValueError(f"--model popular has no neighbours, so takes no {', '.join(options)}")
    recommender = {"item": nk.ItemKNN, "user": nk.UserKNN, "popular": nk.Popular}[model](**options)
    with nk.progress():
        ratings = reading.read(file)
        wanted = None if users is None else [_as_id(user, ratings.users) for user in users]
        lists = recommender.fit(ratings).recommend(wanted, n, by=by)
    if wanted and (unknown := set(wanted).difference(ratings.users.tolist())):
        named = ", ".join(sorted(map(repr, unknown)))
        warnings.warn(f"{file} has no user {named}, who gets popular items", stacklevel=1)
    write_table(lists.to_columns(), output)


def similar(
    file: Path,
    item: str,
    /,
    *,
    n: Count = 10,
    output: Output = None,
    reading: Reading = Reading(),
    neighbours: Neighbours = Neighbours(),
) -> None:
    """List the items most like one item, as CSV: item, similarity.

    Args:
        file: Ratings as delimited text (gzipped or not), Parquet or a workbook.
        item: The item's id, as the file has it.
        n: How many neighbours to list.
        output: Write to this file instead of standard output.
    """
    from .output import check_destination, write_table

    check_destination(output, file)
    recommender = nk.ItemKNN(**neighbours.given(k=n))
    with nk.progress():
        ratings = reading.read(file)
        nearest = recommender.fit(ratings).similar(_as_id(item, ratings.items), n)
    write_table({name: nearest[name].to_numpy() for name in nearest.columns}, output)


def _as_id(typed: str, ids: "NDArray[Any]") -> int | str:
    """An argument as the kind of id that the file has. "007" is no integer id."""
    digits = typed.removeprefix("-")
    is_integer = digits.isdecimal() and str(int(typed)) == typed
    return int(typed) if is_integer and ids.dtype != object else typed
