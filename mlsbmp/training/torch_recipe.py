"""The recipe that trains a user's torch module."""

import functools
import json
import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, shown
from mlsbmp.models.file import Arrays, to_json
from mlsbmp.training.dataset import HELD_OUT
from mlsbmp.training.gradient_recipe import GradientRecipe
from mlsbmp.training.recipe import TrainingRun
from mlsbmp.training.torch_model import TorchModel

_FEWEST_SCENES = 200


class TorchRecipe(GradientRecipe):
    """Trains a ``TorchModel`` in the package's loop: seeded, in parallel, and resumable.

    Give a subclass a ``name``, a ``model_class``, ``examples`` and ``loss``, and ``register`` it.
    The attributes of ``Recipe`` apply too.

    A scene is one call of ``examples``, and a tenth of the scenes is held out. A source that is a
    list or a tuple is dealt out to the scenes item by item, and of ten items or more, those of the
    held-out scenes are never learned from. Any other source is the item of every scene.

    Attributes:
        steps: Adam steps in all.
        scenes: Scenes in all. By default one for each item, but at least 200.
        batch: Examples in a step. Each is from a random scene, so all scenes weigh the same.
        rate: The highest learning rate. It warms up, and then falls linearly to zero.
        rounds: Among how many rounds the steps and the scenes are shared out.
        latest: In ``examples``, the model after the last round; None in the first.
    """

    steps = 2000
    latest: Any = None
    _latest_weights: Arrays | None = None

    @property
    @abstractmethod
    def model_class(self) -> type[TorchModel]:
        """The subclass of ``TorchModel`` to train. Set it as a class attribute."""

    def arguments(self) -> Mapping[str, Any]:
        """Return the keywords for the model's ``build``, as JSON can hold them. By default none."""
        return {}

    @abstractmethod
    def examples(self, item: Any, rng: np.random.Generator) -> Mapping[str, Any] | None:
        """Return one scene's arrays by name, or None if it has no examples.

        An array has a row for each example, or one row that they all share. Scenes may differ in
        their count of examples. This runs in worker processes; take random numbers from ``rng``.
        """

    @functools.cached_property
    def scenes(self) -> int:  # type: ignore[override]
        return max(len(self._items), _FEWEST_SCENES)

    def module(self) -> Any:
        if not (isinstance(kind := self.model_class, type) and issubclass(kind, TorchModel)):
            raise InputError(f"{self.name}: model_class must be a subclass of mlsbmp.TorchModel")
        return kind.build(**self._build_arguments)

    def draw(self, number: int, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        if weights is not None and weights is not self._latest_weights:
            self._latest_weights, self.latest = weights, self._model(weights, {})
        held_out, learned = self._dealt
        turn, place = divmod(number, self.scenes_in_a_round)
        # The held-out scenes so far, less one. Each kind of scene takes its items in turn.
        count = turn * math.ceil(self.scenes_in_a_round / HELD_OUT) + place // HELD_OUT
        items, k = (learned, number - count - 1) if place % HELD_OUT else (held_out, count)
        return _checked(self.examples(items[k % len(items)], rng), f"the examples of {self.name}")

    def fit(self, run: TrainingRun) -> TorchModel:
        from mlsbmp.training.loop import Training

        if not self._items:
            raise InputError(f"{self.name} has nothing to learn: its source is empty")
        training = Training(self, run)
        held_out = training.run()
        weights, report = training.weights(), training.effort()
        report["loss"] = training.mean_loss(training.learned)
        report["held_out_loss"] = training.mean_loss(held_out)
        return self._model(weights, report)

    @property
    def _items(self) -> list | tuple:
        return self.source if isinstance(self.source, list | tuple) else [self.source]

    @functools.cached_property
    def _dealt(self) -> tuple[list, list]:
        """The items of the held-out scenes, and those of the others."""
        order = np.random.default_rng([self.seed, 0]).permutation(len(self._items))
        items = [self._items[k] for k in order]
        if len(items) < HELD_OUT:
            return items, items
        return items[::HELD_OUT], [item for k, item in enumerate(items) if k % HELD_OUT]

    @functools.cached_property
    def _build_arguments(self) -> dict[str, Any]:
        """The arguments as the file will give them back: an array or a tuple as a list."""
        return json.loads(to_json(dict(self.arguments()), f"the arguments of {self.name}"))

    def _model(self, weights: Arrays, report: dict[str, Any]) -> TorchModel:
        details = {"arguments": self._build_arguments, "options": self.chosen, "report": report}
        return self.model_class(weights, details)


def _checked(examples: Any, what: str) -> Arrays:
    """Return a scene's arrays; or an empty dictionary, if it has no examples."""
    if not isinstance(examples, Mapping | None):
        raise InputError(f"{what} must be a dictionary or None, got {shown(examples)}")
    arrays = {}
    for name, value in (examples or {}).items():
        try:
            arrays[name] = np.array(value.numpy(force=True) if hasattr(value, "numpy") else value)
        except ValueError as error:
            raise InputError(f"{what}: the rows of {name!r} have different shapes") from error
        if arrays[name].dtype.kind not in "biuf" or not arrays[name].ndim:
            raise InputError(f"{what}: {name!r} must be rows of numbers, got {shown(value)}")
    lengths = {name: len(array) for name, array in arrays.items()}
    if 0 in lengths.values():
        return {}
    if len({*lengths.values()} - {1}) > 1:
        cure = "give an array that all examples share one row, as array[None] does"
        raise InputError(f"{what} have different counts of rows, {lengths}; {cure}")
    return arrays
