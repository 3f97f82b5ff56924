"""Reading users' files within a size limit, and writing files atomically."""

import contextlib
import csv
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from mlsbmp.errors import InputError, shown

FilePath: TypeAlias = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    """Return a user's argument as a ``Path``, or refuse it if it cannot name a file or folder."""
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(name, str) or "\0" in name:
        raise InputError(f"expected the name of a file or folder, got {shown(path)}")
    return Path(name)


def read(path: FilePath, megabytes: int) -> bytes:
    """Return a file's content. Callers add the file's name to errors with ``located``."""
    limit = megabytes * 2**20
    try:
        with as_path(path).open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > limit
            content = b"" if too_large else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error
    if too_large or len(content) > limit:
        raise InputError(f"is larger than the limit of {megabytes} MB")
    return content


def write(path: FilePath, content: bytes) -> None:
    """Write a file atomically, and make its folder if that is missing."""
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_csv(path: FilePath, columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a header and rows atomically, in a form that spreadsheets open as plain data."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        # Quoted, so that a spreadsheet that splits at semicolons finds no formula either.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_as_text, columns))
        writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith((*"=+-@",)) else cell


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a temporary file that replaces ``path`` in one step when the block ends.

    A reader therefore never sees a half-written file, and a failure leaves the old one in place.
    """
    target = as_path(path)
    try:
        if target.exists() and not target.is_file():  # A pipe or device must not be replaced.
            yield target
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
