"""The options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

Output = Annotated[Path | None, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)]
Names = Annotated[list[str] | None, Parameter(negative="", json_list=False)]


@Parameter(name="*", group="Reading the file", negative="")
@dataclass(frozen=True)
class FileOptions:
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether the file has a row of column names."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    day_first: Annotated[bool | None, Parameter(negative="--month-first")] = None
    """Whether 01/02/2024 is the first of February."""
    encoding: str | None = None
    """The text encoding, such as cp1252."""
    sheet: str | None = None
    """The sheet of a workbook."""

    @property
    def of_file(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FileOptions.__annotations__}
