"""Models for the suites that compare variants: trained once, or with random weights."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlsbmp.api import load_model
from mlsbmp.training.train import train


@dataclass(frozen=True)
class ModelCache:
    """A folder of models. One that is missing is trained, with so many times the usual steps."""

    folder: Path
    effort: float
    seed: int

    def model(
        self, method: str, name: str, steps: int, scenes: int, source: Any, **settings: Any
    ) -> Any:
        if (file := self.folder / f"{re.sub(r'[ ,]+', '-', name)}.safetensors").exists():
            return load_model(file)
        settings |= {"out": file, "checkpoint": file.with_suffix(".checkpoints"), "workers": 1}
        steps, scenes = max(round(self.effort * steps), 1), max(round(self.effort * scenes), 10)
        return train(method, source, self.seed, steps=steps, scenes=scenes, **settings)


class Noise:
    """A model for ``neural-astar`` or ``learned-astar`` that says anything."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def guidance(self, free: np.ndarray, start: Any, goal: Any) -> np.ndarray:
        return np.random.default_rng(self.seed).exponential(3, free.shape)

    def table(self, free: np.ndarray, distances: Any, goal: Any) -> np.ndarray:
        return np.random.default_rng(self.seed).exponential(100, free.shape)
