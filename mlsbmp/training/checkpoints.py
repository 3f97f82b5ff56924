"""What an interrupted training resumes from: a folder of model files."""

import contextlib
from pathlib import Path

from mlsbmp._support.files import FilePath
from mlsbmp.errors import ModelError
from mlsbmp.models.file import ModelFile
from mlsbmp.training.recipe import Arrays


class Checkpoints:
    """Named arrays of one training, which ``fits`` identifies. Without a folder nothing is kept."""

    def __init__(self, folder: FilePath | None, fits: str) -> None:
        self._folder, self._fits = None if folder is None else Path(folder), fits
        self._own: set[Path] = set()

    def load(self, name: str) -> Arrays:
        """Return what was saved under a name, or nothing."""
        if self._folder is None or not (path := self._folder / f"{name}.checkpoint").exists():
            return {}
        file = ModelFile.load(path, "checkpoint")
        if file.fits != self._fits:
            raise ModelError(
                f"{self._folder}: is from a training with another source, seed or settings; "
                "delete it or name another folder"
            )
        self._own.add(path)
        return dict(file.arrays)

    def save(self, name: str, arrays: Arrays) -> None:
        if self._folder is not None:
            ModelFile("checkpoint", self._fits, "", arrays).save(
                path := self._folder / f"{name}.checkpoint"
            )
            self._own.add(path)

    def remove(self) -> None:
        """Delete this training's files, and the folder if nothing else is in it."""
        for path in self._own:
            path.unlink(missing_ok=True)
        if self._folder is not None:
            with contextlib.suppress(OSError):
                self._folder.rmdir()
