"""Loading an object that a user names as ``FILE.py:NAME``."""

import contextlib
import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlsbmp.errors import Error, InputError, unknown


class Scripts:
    """Resolves ``FILE.py:NAME`` from a folder, and runs each script once."""

    def __init__(self, home: Path = Path()) -> None:
        self._home, self._names = home, dict[Path, dict[str, Any]]()

    def __reduce__(self) -> tuple:
        return Scripts, (self._home.absolute(),)  # A cluster's worker runs the scripts itself.

    def file(self, reference: str) -> Path:
        """Return the script that a ``FILE.py:NAME`` reference names."""
        script = reference.rpartition(":")[0]
        if not (script and (file := self._home / os.path.expanduser(script)).is_file()):
            raise InputError(f"must be FILE.py:NAME with a file that exists, got {reference!r}")
        return file

    def __getitem__(self, reference: str) -> Any:
        file, name = self.file(reference), reference.rpartition(":")[2]
        if file not in self._names:
            sys.path.insert(0, str(file.resolve().parent))  # As when Python runs it.
            with blaming(file):
                self._names[file] = runpy.run_path(str(file))
        if name not in (names := self._names[file]):
            raise InputError(f"{file}: {unknown('name', name, [n for n in names if n[0] != '_'])}")
        return names[name]

    def made(self, reference: str) -> Any:
        """Return the referenced object; if it is callable, call it and return the result."""
        found = self[reference]
        with blaming(reference):
            return found() if callable(found) else found


@contextlib.contextmanager
def blaming(code: object) -> Iterator[None]:
    """Turn an exception from a user's code into an ``InputError`` that names its file and line."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f" in {Path(place.filename).name}, line {place.lineno}"
        where = "" if place.filename == __file__ else where
        raise InputError(f"{code}: failed with {error!r}{where}") from error
