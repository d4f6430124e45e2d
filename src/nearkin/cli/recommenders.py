"""`recommend`, `similar` and `evaluate`. They import the library late, to keep --help quick."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter, validators

import nearkin as nk

from .options import FileOptions, Names, Output

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..recommenders.base import Recommender

Count = Annotated[int, Parameter(name="-n", validator=validators.Number(gte=1))]
K = Annotated[int | None, Parameter(name="-k", group="Neighbours")]

MODELS = {"popular": "Popular", "item": "ItemKNN", "user": "UserKNN", "ease": "EASE"}
WITH_NEIGHBOURS = ("item", "user")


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
    model: Literal["item", "user", "ease", "popular"] | None = None,
    save: Path | None = None,
    k: K = None,
    by: Literal["evidence", "rating"] = "evidence",
    reading: Reading = Reading(),
    neighbours: Neighbours = Neighbours(),
) -> None:
    """Recommend unseen items to every user, as CSV: user, rank, item, score, popular.

    Args:
        file: Ratings as delimited text (gzipped or not), Parquet or a workbook; or a saved model.
        users: Only for this user. May be repeated.
        n: How many items each user gets.
        output: Write to this file instead of standard output.
        model: Ask neighbouring items (the default), neighbouring users, EASE, or only popularity.
        save: Write the fitted model to this file, which `recommend` and `similar` then take.
        k: How many neighbours to keep. The default is 20 items or 50 users.
        by: Rank by the neighbours' summed evidence or by predicted rating.
    """
    from .output import Spread, check_destination, check_not_input, write_table

    check_destination(output, file)
    if save:
        check_not_input(save, file)
        if output and save.resolve() == output.resolve():
            raise ValueError("--save and --output need two files")
    with nk.progress():
        if _is_saved_model(file):
            fitted = _load(file, model=model, save=save, k=k, **vars(neighbours), **vars(reading))
        else:
            fitted = _new_model(model or "item", neighbours.given(k)).fit(reading.read(file))
        known = fitted._users.ids
        wanted = None if users is None else [_as_id(user, known) for user in users]
        lists = fitted.recommend(wanted, n, by=by)
    if save:
        nk.save(fitted, save)
    if wanted and (unknown := set(wanted).difference(known.tolist())):
        named = ", ".join(sorted(map(repr, unknown)))
        warnings.warn(f"{file} has no user {named}, who gets popular items", stacklevel=1)
    write_table(lists._columns(Spread), output)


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
        file: Ratings as delimited text (gzipped or not), Parquet or a workbook; or a saved model.
        item: The item's id, as the file has it.
        n: How many neighbours to list.
        output: Write to this file instead of standard output.
    """
    from .output import check_destination, write_table

    check_destination(output, file)
    with nk.progress():
        if _is_saved_model(file):
            fitted = _load(file, **vars(neighbours), **vars(reading))
        else:
            fitted = nk.ItemKNN(**neighbours.given(k=n)).fit(reading.read(file))
        nearest = fitted.similar(_as_id(item, fitted._similar_index.ids), n)
    write_table({name: nearest[name].to_numpy() for name in nearest.columns}, output)


def evaluate(
    file: Path,
    /,
    *,
    last: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
    date: str | None = None,
    test_size: Annotated[float | None, Parameter(validator=validators.Number(gt=0, lt=1))] = None,
    seed: int | None = None,
    models: Annotated[
        list[Literal["item", "user", "ease"]] | None, Parameter(name="--model", negative="")
    ] = None,
    n: Count = 10,
    output: Output = None,
    k: K = None,
    reading: Reading = Reading(),
    neighbours: Neighbours = Neighbours(),
) -> None:
    """Compare the recommenders with popularity on held-out ratings, as CSV: a row for each model.

    Args:
        file: Ratings as delimited text (gzipped or not), Parquet or a workbook.
        last: Hold out so many of each user's latest ratings.
        date: Hold out the ratings from this date on, such as 2024-01-31.
        test_size: Hold out this share at random. The default is 0.2.
        seed: Of the random split. The default is 0.
        models: Compare only this with popularity. May be repeated.
        n: How many items each user gets.
        output: Write to this file instead of standard output.
        k: How many neighbours to keep. The default is 20 items or 50 users.
    """
    import numpy as np

    from ..recommenders.evaluation import ERROR_METRICS, RANKING_METRICS
    from .output import check_destination, write_table

    check_destination(output, file)
    if (last is not None) + (date is not None) + ((test_size, seed) != (None, None)) > 1:
        raise ValueError("choose one split: --last, --date, or at random (--test-size, --seed)")
    if _is_saved_model(file):
        raise ValueError(f"{file} is a saved model, and evaluate needs ratings to split")
    options = neighbours.given(k)
    if models and not set(models).intersection(WITH_NEIGHBOURS):
        _new_model(models[0], options)  # which refuses options that no model would use
    waiting = [
        _new_model(name, options if name in WITH_NEIGHBOURS else {})
        for name in MODELS
        if name == "popular" or name in (models or MODELS)
    ]
    scores, refusals = {}, []
    with nk.progress():
        train, test = _split(reading.read(file), last, date, test_size, seed)
        metrics = RANKING_METRICS + ERROR_METRICS * (not train.binary)
        while waiting:  # so that each model's memory is free for the next
            model = waiting.pop(0)
            name = type(model).__name__
            try:
                model.fit(train)
            except ValueError as reason:
                refusals.append(f"{name} is left out: {reason}")
                continue
            result = nk.evaluate_recommender(model, test, n)
            scores[name] = [getattr(result, metric) for metric in metrics]
            del result
    for refusal in refusals:
        warnings.warn(refusal, stacklevel=1)
    columns = dict(zip(metrics, np.transpose(list(scores.values())), strict=True))
    write_table({"model": np.array(list(scores)), **columns}, output)


def _split(
    ratings: "nk.Ratings", last: int | None, date: str | None, share: float | None, seed: int | None
) -> "tuple[nk.Ratings, nk.Ratings]":
    if last is not None:
        return ratings.split_last(last)
    if date is not None:
        return ratings.split_at(date)
    return ratings.split(0.2 if share is None else share, seed or 0)


def _new_model(name: str, options: dict[str, Any]) -> "Recommender":
    if options and name not in WITH_NEIGHBOURS:
        raise ValueError(f"--model {name} has no neighbours, so takes no {', '.join(options)}")
    model: Recommender = getattr(nk, MODELS[name])(**options)
    return model


def _is_saved_model(file: Path) -> bool:
    """Whether it starts as safetensors do: a length in eight bytes, then JSON."""
    if not file.is_file():  # reading from a pipe would use it up
        return False
    with file.open("rb") as opened:
        return opened.read(9)[4:] == b"\0\0\0\0{"


def _load(file: Path, binary: bool, **options: Any) -> "Recommender":
    """A saved model, for which none of these options may have been given."""
    from ..recommenders.base import Recommender

    given = [name for name, value in options.items() if value is not None] + ["binary"] * binary
    if given:
        flags = ", ".join("-k" if name == "k" else f"--{name.replace('_', '-')}" for name in given)
        raise ValueError(f"{file} is a model that is already fitted, so takes no {flags}")
    model = nk.load(file)
    if not isinstance(model, Recommender):
        raise ValueError(f"{file} holds a {type(model).__name__}, which is no recommender")
    return model


def _as_id(typed: str, ids: "NDArray[Any]") -> int | str:
    """An argument as the kind of id that the file has. "007" is no integer id."""
    digits = typed.removeprefix("-")
    is_integer = digits.isdecimal() and str(int(typed)) == typed
    return int(typed) if is_integer and ids.dtype != object else typed
