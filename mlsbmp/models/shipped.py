"""The models that come with the package."""

import functools
from pathlib import Path

from mlsbmp.models.file import ModelFile

FOLDER = Path(__file__).with_name("weights")


@functools.cache
def shipped(method: str) -> ModelFile:
    return ModelFile.load(FOLDER / f"{method}.safetensors", method)
