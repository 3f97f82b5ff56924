"""The one training loop: rounds of new scenes and Adam steps, with checkpoints."""

from collections import defaultdict
from time import perf_counter
from typing import Any

import numpy as np
import torch

from mlsbmp._support.progress import track
from mlsbmp.errors import InputError, ModelError
from mlsbmp.models.file import Arrays
from mlsbmp.training.dataset import HELD_OUT, Dataset, packed, unpacked
from mlsbmp.training.generation import Scenes
from mlsbmp.training.recipe import TrainingRun

_STEPS_BETWEEN_CHECKPOINTS = 500
_WARM_UP = 0.02
_BATCHES_JUDGED = 16


def check_device(name: str) -> None:
    """Refuse a device that torch cannot use."""
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from error


class Training:
    """One run of a recipe. Every step has its own seed, so resuming changes nothing.

    Attributes:
        learned: The scenes that it has learned from.
    """

    def __init__(self, recipe: Any, run: TrainingRun) -> None:
        self._recipe = recipe
        self._run = run
        with torch.random.fork_rng([]):
            torch.manual_seed(recipe.seed)
            self._module = recipe.module().to(run.device)
        if not (trainable := [p for p in self._module.parameters() if p.requires_grad]):
            raise InputError(f"the module of {recipe.name} has no parameter to train")
        self._floats = trainable[0].dtype
        self._optimiser = torch.optim.Adam(trainable, recipe.rate, foreach=True)
        self._step = 0
        self._began = perf_counter()
        self.learned: list[Arrays] = []
        if saved := run.checkpoints.load("state"):
            self._restore(saved)

    def run(self) -> list[Arrays]:
        """Train the module, and return the last round's held-out scenes."""
        recipe = self._recipe
        for turn in range(recipe.rounds):
            title = f"Round {turn + 1} of {recipe.rounds}"
            scenes = self._scenes(turn, title)
            self.learned += [scene for k, scene in enumerate(scenes) if k % HELD_OUT]
            if not (data := Dataset(self.learned)):
                reason = f"none of {len(self.learned)} scenes gave an example"
                raise InputError(f"{recipe.name} has nothing to learn: {reason}")
            steps = range(self._step, recipe.steps * (turn + 1) // recipe.rounds)
            with torch.random.fork_rng([]):
                self._learn(data, steps, title)
        return scenes[::HELD_OUT]

    def weights(self) -> Arrays:
        """Return a copy of the module's parameters and buffers."""
        return {name: _array(value, name) for name, value in self._module.state_dict().items()}

    def effort(self) -> dict[str, Any]:
        """Return the scenes, the steps and the seconds, with those before any interruption."""
        scenes = self._recipe.scenes_in_a_round * self._recipe.rounds
        return {"scenes": scenes, "steps": self._step, "seconds": perf_counter() - self._began}

    def mean_loss(self, scenes: list[Arrays]) -> float | None:
        """Put the module in evaluation mode, and return its loss on scenes that have examples."""
        self._module.eval()
        if not (data := Dataset(scenes)):
            return None
        with torch.random.fork_rng([]):
            return float(np.mean([self._loss(data, k, 1.0).item() for k in range(_BATCHES_JUDGED)]))

    def _scenes(self, turn: int, title: str) -> list[Arrays]:
        recipe, checkpoints = self._recipe, self._run.checkpoints
        if scenes := unpacked(checkpoints.load(f"scenes{turn}")):
            return scenes
        numbers = range(turn * recipe.scenes_in_a_round, (turn + 1) * recipe.scenes_in_a_round)
        job = Scenes(recipe.draw, [recipe.seed, 1, turn], numbers, self.weights() if turn else None)
        scenes = job.generate(self._run.place, f"{title}: making examples")
        if checkpoints.folder and any(scenes):
            checkpoints.save(f"scenes{turn}", packed(scenes))
        return scenes

    def _loss(self, data: Dataset, step: int, progress: float) -> Any:
        recipe, device = self._recipe, self._run.device
        rng = np.random.default_rng([recipe.seed, 2, step])
        batch = {
            name: torch.as_tensor(rows, dtype=self._floats if rows.dtype.kind == "f" else None)
            for name, rows in data.batch(recipe.batch, rng).items()
        }
        # Seeding all devices takes as long as a small step does.
        generators: Any = torch.default_generator if device == "cpu" else torch
        generators.manual_seed(int(rng.integers(2**62)))
        loss = recipe.loss(self._module, {n: t.to(device) for n, t in batch.items()}, progress)
        if not (torch.is_tensor(loss) and loss.numel() == 1):
            got = f"the shape {tuple(loss.shape)}" if torch.is_tensor(loss) else repr(loss)
            raise InputError(f"the loss of {recipe.name} must be a tensor of one number, got {got}")
        return loss

    def _learn(self, data: Dataset, steps: range, title: str) -> None:
        for step in track(steps, f"{title}: learning"):
            progress = step / self._recipe.steps
            rate = self._recipe.rate * min(0.05 + progress / _WARM_UP, 1.0) * (1 - progress)
            self._optimiser.param_groups[0]["lr"] = rate
            self._optimiser.zero_grad()
            (loss := self._loss(data, step, progress)).backward()
            if not loss.isfinite():
                raise ModelError(f"training diverged at step {step}")
            self._optimiser.step()
            self._step = step + 1
            if self._step % _STEPS_BETWEEN_CHECKPOINTS == 0 or self._step == steps.stop:
                self._run.checkpoints.save("state", self._state())

    def _state(self) -> Arrays:
        """Return the weights as ``module/NAME``, and Adam's moments as ``INDEX/NAME``."""
        state = {f"module/{name}": array for name, array in self.weights().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            state |= {f"{index}/{name}": _array(value, name) for name, value in moments.items()}
        return state | {"clock": np.array([self._step, perf_counter() - self._began])}

    def _restore(self, saved: Arrays) -> None:
        step, seconds = saved.pop("clock").tolist()
        self._step, self._began = int(step), self._began - seconds
        parts = defaultdict[str, dict](dict)
        for key, array in saved.items():
            part, name = key.split("/", 1)
            parts[part][name] = torch.tensor(array)
        self._module.load_state_dict(parts.pop("module"))
        moments = {int(index): part for index, part in parts.items()}
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})


def _array(value: Any, name: str) -> np.ndarray:
    if not torch.is_tensor(value):
        raise InputError(f"the module's state {name!r} is no tensor, so no model file can hold it")
    # numpy has no bfloat16.
    return (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True).copy()
