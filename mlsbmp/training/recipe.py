"""What a method has to say for itself in order to be trained."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np

from mlsbmp.errors import InputError

Arrays: TypeAlias = dict[str, np.ndarray]
HELD_OUT = 10
"""One scene in so many is kept for validation."""


class FruitlessError(InputError):
    """Some draws gave no example. Either the source is of no use, or they were unlucky."""


class Recipe(Protocol):
    """Data comes by the scene: arrays of one length, or of length 1 for what a scene's rows share.

    Training goes in rounds. Each adds scenes, which may depend on the weights so far, and then
    takes its share of the steps on all scenes. Recorded data comes at once, as ``given``.
    """

    method: str
    rounds: int
    steps: int
    scenes: int
    batch: int
    rate: float

    def initial_weights(self, rng: np.random.Generator) -> Arrays: ...

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        """Return one scene's examples, or raise ``FruitlessError``. It runs without torch."""

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        """Return the loss on torch tensors, ``progress`` of the way through training."""

    def model(self, weights: Arrays, held_out: Arrays, effort: dict[str, Any], command: str) -> Any:
        """Return the model, with its report on the last round's held-out scenes."""
