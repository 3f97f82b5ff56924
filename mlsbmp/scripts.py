"""Taking an object out of a user's script."""

import runpy
import sys
from pathlib import Path
from typing import Any

from mlsbmp.errors import Error, InputError, unknown


class Scripts:
    """Resolves ``FILE.py:NAME`` from a folder, and runs each script once."""

    def __init__(self, home: Path = Path()) -> None:
        self._home, self._names = home, dict[Path, dict[str, Any]]()

    def file(self, reference: str) -> Path:
        script = reference.rpartition(":")[0]
        if not (script and (file := self._home / Path(script).expanduser()).is_file()):
            raise InputError(f"must be FILE.py:NAME with a file that exists, got {reference!r}")
        return file

    def __getitem__(self, reference: str) -> Any:
        file, name = self.file(reference), reference.rpartition(":")[2]
        if file not in self._names:
            sys.path.insert(0, str(file.resolve().parent))  # As when Python runs it.
            try:
                self._names[file] = runpy.run_path(str(file))
            except Error:
                raise
            except Exception as error:
                raise InputError(f"{file}: failed with {error!r}") from error
        if name not in (names := self._names[file]):
            raise InputError(f"{file}: {unknown('name', name, [n for n in names if n[0] != '_'])}")
        return names[name]
