"""The models that come with the package."""

import functools
from pathlib import Path

from mlsbmp._support import first_use
from mlsbmp.models.file import ModelFile

FOLDER = Path(__file__).with_name("weights")


@functools.cache
def shipped(method: str, robot: str | None = None) -> ModelFile:
    """Return the file of a method's model. A method that has one for each robot needs its name."""
    name = method if robot is None else f"{method}-{robot}"
    with first_use.working():
        return ModelFile.load(FOLDER / f"{name}.safetensors", method)


def robots_with(method: str) -> list[str]:
    """Name the robots for which a method has a model."""
    return [file.stem[len(method) + 1 :] for file in sorted(FOLDER.glob(f"{method}-*.safetensors"))]
