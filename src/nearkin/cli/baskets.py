"""The command `rules`."""

import csv
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import nearkin as nk

from .options import FileOptions, Output


def rules(
    file: Path,
    /,
    *,
    min_support: float = 0.01,
    min_confidence: float = 0.5,
    max_length: int | None = None,
    basket_column: str | None = None,
    item_column: str | None = None,
    lists: Annotated[bool, Parameter(negative="")] = False,
    output: Output = None,
    reading: FileOptions = FileOptions(),
) -> None:
    """Mine association rules, as CSV: antecedent, consequent, support, confidence, lift.

    Args:
        file: A row for each item of a basket, or a row of 0 and 1 for each basket.
        min_support: The least share of baskets that hold all of a rule's items.
        min_confidence: The least share of those with the antecedent that hold the consequent.
        max_length: The most items in a rule.
        basket_column: The column of basket ids, by name or by position from 0. Usual names are
            found unasked.
        item_column: The column of items.
        lists: Each line of the file is one basket: its items, between commas, semicolons or tabs,
            or failing those spaces.
        output: Write to this file instead of standard output.
    """
    import numpy as np

    from .._base.checks import warn
    from ..baskets import contents
    from ..tables.files import open_table
    from .output import check_destination, write_table

    check_destination(output, file)
    with nk.progress():
        if lists:
            baskets = contents.of_lists(_read_lists(file, reading))
        else:
            given = {basket_column, item_column}
            with open_table(
                file,
                is_name=lambda name: name in given or contents.is_usual_name(name),
                **reading.of_file,
            ) as table:
                baskets = contents.of_table(table, basket_column, item_column)
        found = nk.association_rules(baskets, min_support, min_confidence, max_length)
    if found.empty:
        warn(
            f"no rule in {baskets.basket_count:,} baskets reaches --min-support {min_support:g} "
            f"and --min-confidence {min_confidence:g}"
        )
    columns = {name: found[name].to_numpy() for name in found.columns}
    for side in ("antecedent", "consequent"):
        columns[side] = np.array([" + ".join(sorted(map(str, s))) for s in columns[side]], object)
    write_table(columns, output)


def _read_lists(file: Path, reading: FileOptions) -> list[list[str]]:
    from ..tables.files import open_text

    with open_text(file, reading.encoding, "text, which --lists needs") as text:
        lines = text.readlines()[bool(reading.header) :]
    whole = "".join(lines)
    separator = max(",;\t", key=whole.count)
    rows = csv.reader(
        lines, delimiter=separator if separator in whole else " ", skipinitialspace=True
    )
    try:
        baskets = [[item for item in map(str.strip, row) if item] for row in rows]
    except csv.Error as error:
        raise ValueError(f"{file}, line {rows.line_num}: {error}; is a quote left open?") from None
    return [basket for basket in baskets if basket]
