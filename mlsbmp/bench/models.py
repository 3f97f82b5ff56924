"""Models for the suites that compare variants: trained once, or with random weights."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlsbmp._support.values import non_negative
from mlsbmp.models.model import load_model
from mlsbmp.training.train import train


def loaded_or_trained(file: Path | None, recipe: str, source: Any, seed: int, **rest: Any) -> Any:
    """Return the model in a file. If there is none, train it, and write it there."""
    if file and file.exists():
        return load_model(file)
    return train(recipe, source, seed, out=file, **rest)


@dataclass(frozen=True)
class ModelCache:
    """A folder of models. One that is missing is trained, with ``effort`` times the usual steps."""

    folder: Path
    effort: float
    seed: int

    def __post_init__(self) -> None:
        non_negative(self.effort, "--effort")

    def model(
        self, recipe: str, name: str, steps: int, scenes: int, source: Any, **settings: Any
    ) -> Any:
        """Return the model of a name. The other arguments are those of ``train``."""
        file = self.folder / f"{re.sub(r'[ ,]+', '-', name)}.safetensors"
        settings |= {"checkpoint": file.with_suffix(".checkpoints"), "workers": 1}
        settings["steps"] = max(round(self.effort * steps), 1)
        settings["scenes"] = max(round(self.effort * scenes), 10)
        return loaded_or_trained(file, recipe, source, self.seed, **settings)
