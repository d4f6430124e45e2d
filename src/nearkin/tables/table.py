"""What a table offers, whatever it was read from."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SAMPLE_ROWS = 200


class Labels(NamedTuple):
    """A column as its distinct values, in any order, and each row's place among them."""

    codes: NDArray[np.signedinteger[Any]]  # -1 for a blank cell
    values: NDArray[Any]
    typed: bool = True  # False where the source cannot tell the text "7" from the number 7


class CellError(Exception):
    """A cell that cannot be read, raised by code that does not know where its rows came from."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row = row
        self.problem = problem


class Table(ABC):
    """Columns, counted from 0, each of which can be read as labels, numbers or times."""

    names: list[str]  # empty strings where there is no header

    @abstractmethod
    def sample(self, column: int) -> list[str]:
        """The filled cells among the column's first few, as text."""

    @abstractmethod
    def labels(self, column: int) -> Labels: ...

    def labels_of(self, columns: Sequence[int]) -> list[Labels]:
        """The labels of several columns, which a table may work out side by side."""
        return list(map(self.labels, columns))

    def numbers(self, column: int) -> NDArray[np.floating[Any]]:
        """Finite numbers, and NaN for blanks: float32 if they are stored so, else float64."""
        with self._locating(column):
            numbers = self._numbers(column)
            if (infinite := np.isinf(numbers)).any():
                row = int(infinite.argmax())
                raise CellError(row, f"{numbers[row]} is not a finite number")
        return numbers

    def times(self, column: int) -> NDArray[Any]:
        """int64, float64 or datetime64 (in UTC where a zone is given); NaN or NaT for blanks."""
        with self._locating(column):
            return self._times(column)

    def prepare(self, columns: Sequence[int]) -> None:  # noqa: B027
        """Name the columns that will be read, so that a file is parsed only once."""

    def release(self) -> None:  # noqa: B027
        """Give back the memory that reading took. No column can be read afterwards."""

    def place(self, row: int) -> str:
        """Where someone who looks at the source finds this row."""
        return f"row {row} (counting from 0)"

    def title(self, column: int) -> str:
        """The column as a message calls it."""
        return repr(self.names[column]) if self.names[column] else str(column)

    @abstractmethod
    def _numbers(self, column: int) -> NDArray[np.floating[Any]]: ...

    @abstractmethod
    def _times(self, column: int) -> NDArray[Any]: ...

    @contextmanager
    def _locating(self, column: int) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            where = f"{self.place(error.row)}, column {self.title(column)}"
            raise ValueError(f"{where}: {error.problem}") from None


class FileTable(Table):
    """A table that can also give all its columns, each in the type that suits it."""

    decimal_commas = False
    """Whether `columns` has met them. If set beforehand, 1.234 is in doubt as it is beside them."""

    @abstractmethod
    def columns(self, text: Collection[int]) -> list[Any]:
        """Arrays for a pandas frame. The columns in `text` are text, whatever they hold."""


def label_numbers(numbers: NDArray[Any]) -> Labels:
    """The labels of integers, or of floats with NaN for blanks."""
    if numbers.dtype.kind in "iu" and numbers.size:
        low, high = int(numbers.min()), int(numbers.max())
        if low >= 0 and high < 2 * numbers.size:
            # Serial numbers are their own codes; some of the values then belong to no row.
            return Labels(
                numbers if numbers.dtype == np.int32 else numbers.astype(np.intp, copy=False),
                np.arange(high + 1),
            )
    if numbers.size < 1_000_000:
        values = np.unique(numbers[numbers == numbers])
        return Labels(np.where(numbers == numbers, values.searchsorted(numbers), -1), values)
    import pandas as pd  # Its hash table repays the import only on long columns.

    return Labels(*pd.factorize(numbers))
