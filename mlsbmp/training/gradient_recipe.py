"""What the training loop asks of a recipe, and the recipes whose networks are plain arrays."""

import contextlib
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.models.file import Arrays, digest
from mlsbmp.training.recipe import Recipe, TrainingRun

_PATIENCE = 50


class FruitlessError(InputError):
    """Some draws gave no example. Either the source is of no use, or they were unlucky."""


class GradientRecipe(Recipe):
    """What the training loop needs of a recipe. It takes Adam steps on batches of examples.

    Examples come by the scene. Training goes in rounds: each adds scenes, which may depend on the
    weights so far, and then takes its share of the steps on all scenes that are not held out.

    Attributes:
        steps: Gradient steps in all.
        scenes: Scenes in all.
        rounds: Among how many rounds the steps and the scenes are shared out.
        batch: Examples in a step.
        rate: The highest learning rate. It warms up, and then falls linearly to zero.
    """

    keywords: ClassVar[tuple[str, ...]] = ("steps", "scenes", "scheduler")
    requires: ClassVar[tuple[str, ...]] = ("torch",)
    steps: int
    scenes: int
    rounds: int = 1
    batch: int = 256
    rate: float = 3e-3

    @property
    def scenes_in_a_round(self) -> int:
        """A round's share of the scenes. There is at least one to hold out and one to learn."""
        return max(-(-self.scenes // self.rounds), 2)

    @abstractmethod
    def module(self) -> Any:
        """Return the untrained ``torch.nn.Module``. Torch's random numbers are seeded."""

    @abstractmethod
    def draw(self, number: int, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        """Return the examples of one scene, in a worker process.

        Args:
            number: How many scenes come before it, in all rounds.
            rng: The scene's random numbers.
            weights: The module's state so far; None in the first round.
        """

    @abstractmethod
    def loss(self, module: Any, batch: Mapping[str, Any], progress: float, /) -> Any:
        """Return the loss of a batch, as a tensor of one number.

        Args:
            module: What is being trained. Torch's random numbers are seeded for each step.
            batch: For each of a scene's arrays, a tensor of ``self.batch`` rows on the module's
                device. Floating-point ones have the type of its parameters.
            progress: The share of the steps that are done, from 0 to 1.
        """


class WeightsRecipe(GradientRecipe):
    """For a network that is a function of named arrays, so that its model can do without torch.

    The module that ``loss`` is given maps those names to tensors. All scenes have the same shapes.
    """

    @abstractmethod
    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        """Return the arrays to start from."""

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        """Return the examples of a random scene, or raise ``FruitlessError``.

        A recipe for recorded data defines ``draw`` and ``fingerprint`` instead.
        """
        raise NotImplementedError

    @abstractmethod
    def model(self, weights: Arrays, held_out: Arrays) -> Any:
        """Return the model, with a ``report`` on the (scenes, rows, ...) held-out arrays."""

    def module(self) -> Any:
        import torch

        weights = self.initial_weights(np.random.default_rng([self.seed, 0]))
        return torch.nn.ParameterDict({k: torch.tensor(a).float() for k, a in weights.items()})

    def draw(self, number: int, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        # The source gave a scene for the fingerprint, so an unlucky draw must not end a training.
        for _ in range(_PATIENCE):
            with contextlib.suppress(FruitlessError):
                return self.scene(rng, weights)
        return self.scene(rng, weights)

    def fingerprint(self) -> str:
        """Digest three scenes: a black-box checker has no fingerprint, but its answers do."""
        first, *others = (np.random.default_rng([self.seed, 3, k]) for k in range(3))
        scenes = [self.scene(first, None), *(self.draw(0, rng, None) for rng in others)]
        return digest(*(array for scene in scenes for array in scene.values()))

    def fit(self, run: TrainingRun) -> Any:
        from mlsbmp.training.loop import Training

        training = Training(self, run)
        scenes = training.run()
        held_out = {name: np.stack([scene[name] for scene in scenes]) for name in scenes[0]}
        effort = training.effort()
        model = self.model(training.weights(), held_out)
        report = effort | model.report
        model.report.clear()  # It is changed in place, as the model's details hold it too.
        model.report.update(report)
        return model
