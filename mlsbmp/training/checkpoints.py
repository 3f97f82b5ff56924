"""What an interrupted training resumes from: a folder of model files."""

import contextlib
from pathlib import Path

from mlsbmp._support.files import FilePath, as_path
from mlsbmp.errors import ModelError
from mlsbmp.models.file import Arrays, ModelFile


class Checkpoints:
    """Named groups of arrays from one training. Without a folder nothing is kept.

    Attributes:
        fingerprint: Identifies the source and settings. Files with another one are refused.
    """

    def __init__(self, folder: FilePath | None) -> None:
        self.folder = None if folder is None else as_path(folder)
        self.fingerprint = ""
        self._files: set[Path] = set()

    def load(self, name: str) -> Arrays:
        """Return the arrays that were saved under a name, or an empty dictionary."""
        if self.folder is None or not (path := self.folder / f"{name}.checkpoint").exists():
            return {}
        file = ModelFile.load(path, "checkpoint")
        if file.fits != self.fingerprint:
            other = "a training with another source, seed or settings"
            raise ModelError(f"{self.folder}: is from {other}; delete it or name another folder")
        self._files.add(path)
        return dict(file.arrays)

    def save(self, name: str, arrays: Arrays) -> None:
        """Replace what is saved under a name."""
        if self.folder is not None:
            path = self.folder / f"{name}.checkpoint"
            ModelFile("checkpoint", self.fingerprint, "", arrays).save(path)
            self._files.add(path)

    def remove(self) -> None:
        """Delete this training's files, and the folder if nothing else is in it."""
        for path in self._files:
            path.unlink(missing_ok=True)
        if self.folder is not None:
            with contextlib.suppress(OSError):
                self.folder.rmdir()
