"""Changes to the values of sparse rows that turn a metric into a plain cosine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._base.sparse import column_counts, row_blocks
from .._kernels.protocol import Doubles, Indices, Reals, Rows

BM25_K1 = 1.2
BM25_B = 0.75


@dataclass(frozen=True)
class Block:
    """Some whole rows, in float64. Rows without entries are left out."""

    values: Doubles
    indices: Indices
    firsts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    def per_row(self, fold: np.ufunc, values: Doubles) -> Doubles:
        result: Doubles = fold.reduceat(values, self.firsts)
        return result

    def spread(self, per_row: Doubles) -> Doubles:
        return np.repeat(per_row, self.lengths)


def map_values(
    rows: Rows, change: Callable[[Block], Doubles], dtype: DTypeLike | None = None
) -> Rows:
    values = np.empty(len(rows.values), dtype or rows.values.dtype)
    for some, entries in row_blocks(rows):
        starts = rows.starts[some.start : some.stop + 1] - entries.start
        lengths = np.diff(starts)
        filled = lengths > 0
        doubles = rows.values[entries].astype(np.float64)
        block = Block(doubles, rows.indices[entries], starts[:-1][filled], lengths[filled])
        values[entries] = change(block)
    return rows._replace(values=values)


def centred(rows: Rows) -> Rows:
    """Each row less its mean."""
    epsilon = np.finfo(rows.values.dtype).eps

    def centre(block: Block) -> Doubles:
        # Measured from one of its own values, a constant row is exactly zero.
        shifted = block.values - block.spread(block.values[block.firsts])
        spread = block.spread(block.per_row(np.maximum, np.abs(shifted)))
        shifted -= block.spread(block.per_row(np.add, shifted) / block.lengths)
        # So is the 4.2 in (4.1, 4.2, 4.3), whose rounding error must not pass for a deviation,
        # unless the whole row varies by little more than that.
        noise = np.minimum(epsilon * (np.abs(block.values) + 2 * spread), spread / 1024)
        shifted[np.abs(shifted) <= noise] = 0
        return shifted

    return map_values(rows, centre)


def within_range(rows: Rows) -> Rows:
    """Rows with the same cosines, whose fourth powers neither overflow nor vanish."""
    if is_moderate(rows.values):
        return rows

    def rescale(block: Block) -> Doubles:
        exponents = np.frexp(block.per_row(np.maximum, np.abs(block.values)))[1]
        scaled: Doubles = np.ldexp(block.values, np.repeat(-exponents, block.lengths))
        return scaled

    # float64 has room for whatever spread a float32 row has.
    return map_values(rows, rescale, np.float64)


def is_moderate(values: Reals) -> bool:
    """Whether `within_range` leaves these values as they are."""
    smallest, largest = (2.0**-31, 2.0**16) if values.dtype == np.float32 else (1e-70, 1e60)
    lowest, highest = values.min(initial=1), values.max(initial=1)
    if max(-lowest, highest) > largest:
        return False
    if lowest >= smallest:
        return True
    blocks = (np.abs(values[begin : begin + 2**16]) for begin in range(0, len(values), 2**16))
    return not any(((block < smallest) & (block > 0)).any() for block in blocks)


class Tally(NamedTuple):
    """What a weighting needs to know of all the rows. Those of blocks of rows add up."""

    rows: int
    holders: NDArray[np.int64]  # of each column
    total: float

    @classmethod
    def of(cls, rows: Rows) -> Self:
        with np.errstate(over="ignore", invalid="ignore"):  # values that `apply` will refuse
            return cls(rows.height, column_counts(rows), float(rows.values.sum(dtype=np.float64)))

    @classmethod
    def added(cls, tallies: list[Self]) -> Self:
        return cls(*map(sum, zip(*tallies, strict=True)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Weighting:
    """TF-IDF or BM25, with rows as the documents and columns as the terms."""

    bm25: bool
    idf: Doubles
    mean_length: float

    @classmethod
    def fit(cls, name: str, tally: Tally) -> Self:
        rows, holders, total = tally
        if name == "tfidf":
            return cls(False, np.log((1 + rows) / (1 + holders)) + 1, 0.0)
        idf = np.log1p((rows - holders + 0.5) / (holders + 0.5))
        return cls(True, idf, total / max(rows, 1) or 1.0)

    def apply(self, rows: Rows) -> Rows:
        if self.bm25:
            _check_counts(rows)

        def weigh(block: Block) -> Doubles:
            values = block.values
            if self.bm25:
                length = block.per_row(np.add, values) / self.mean_length
                saturation = block.spread(BM25_K1 * (1 - BM25_B + BM25_B * length))
                values = values * (BM25_K1 + 1) / (values + saturation)
            return values * self.idf[block.indices]

        # TF-IDF is linear in each row, so rows can first be brought clear of overflow.
        return map_values(rows if self.bm25 else within_range(rows), weigh)


def _check_counts(rows: Rows) -> None:
    if rows.values.min(initial=0) < 0 or float(rows.values.max(initial=0)) > 1e100:
        raise ValueError("weighting='bm25' takes counts or ratings from 0 to 1e100")
