"""Opening a file as a table. Its first bytes, not its name, tell the format."""

import gzip
import io
import os
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from .._base import checks
from .database import open_database
from .delimited import DelimitedTable
from .layout import NameTest
from .parquet import ParquetTable
from .spellings import Marks
from .table import FileTable

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp932", "gb18030"),
)
_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1\x15"  # The fifth byte opens the first page, and is in no text.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SMALL_BYTES = 1 << 20


@contextmanager
def open_table(
    path: str | os.PathLike[str],
    *,
    is_name: NameTest | None = lambda _: False,
    encoding: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
) -> Iterator[FileTable]:
    """Delimited text (gzipped or not), a Parquet file or a workbook, open for a `with` block.

    `is_name` knows the column names that the caller expects. With None, any text may be a name.
    """
    if header is not None:
        checks.true_or_false("header", header)
        header = bool(header)
    if day_first is not None:
        checks.true_or_false("day_first", day_first)
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    path = Path(path).expanduser()
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(f"{path} is not a regular file")
    with path.open("rb") as file:
        magic = file.read(len(_PARQUET))

    with ExitStack() as stack:
        source = str(path)
        database = stack.enter_context(open_database(source, small=status.st_size < _SMALL_BYTES))
        if magic == _PARQUET:
            yield ParquetTable(database, path, Marks(decimal, day_first=day_first))
            return
        text: TextIO
        if magic.startswith(_WORKBOOKS):
            from .workbook import sheet_as_text

            sheet, text, decimal = sheet_as_text(path, sheet, decimal)
        else:
            sheet = None
            text = stack.enter_context(
                open_text(path, encoding, "delimited text, Parquet or a workbook")
            )
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nearkin-")))
        yield DelimitedTable(
            database,
            text,
            scratch / "body.csv",
            source=source,
            sheet=sheet,
            is_name=is_name,
            header=header,
            given=Marks(decimal, day_first=day_first),
        )


@contextmanager
def open_text(path: Path, encoding: str | None, wanted: str) -> Iterator[TextIO]:
    with path.open("rb") as start:
        gzipped = start.read(len(_GZIP)) == _GZIP
    try:
        with gzip.open(path) if gzipped else path.open("rb") as file:
            if encoding is None:
                sample = _telling_bytes(file)
                encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
                file.seek(0)
            if encoding is None:
                raise ValueError(f"{path} is not {wanted}")
            try:
                text = io.TextIOWrapper(file, encoding)
            except LookupError:
                raise ValueError(f"unknown encoding {encoding!r}") from None
            with text:
                yield text
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding} text; name its encoding") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def _telling_bytes(file: io.BufferedIOBase) -> bytes:
    """The first lines with more than ASCII in them, which may lie far into a long file."""
    first = block = file.read(1 << 16)
    while block and block.isascii():
        block = file.read(1 << 16)
    lines = (block + file.readline(1 << 16)).splitlines(keepends=True)
    # Plain lines would drown the few letters that tell. UTF-16 has none: it is full of zeros.
    return b"".join(line for line in lines if not line.isascii() or 0 in line) or first
