"""The one training loop: rounds of new scenes and Adam steps, with checkpoints."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import torch

from mlsbmp._support.parallel.place import Place
from mlsbmp._support.progress import track
from mlsbmp.errors import InputError, ModelError
from mlsbmp.training.checkpoints import Checkpoints
from mlsbmp.training.generation import Scenes, generate
from mlsbmp.training.recipe import HELD_OUT, Arrays, Recipe

_STEPS_BETWEEN_CHECKPOINTS = 500
_WARM_UP = 0.02
_MOMENTS = ("exp_avg", "exp_avg_sq", "step")


def usable_device(name: str) -> Any:
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from error
    return torch.device(name)


class Training:
    """One run of a recipe. Every step has its own seed, so resuming changes nothing."""

    def __init__(self, recipe: Recipe, seed: int, device: Any, checkpoints: Checkpoints) -> None:
        self._recipe, self._seed, self._device, self._checkpoints = (
            recipe,
            seed,
            device,
            checkpoints,
        )
        start = recipe.initial_weights(np.random.default_rng([seed, 0]))
        self._weights = {
            name: torch.tensor(array, dtype=torch.float32, device=device, requires_grad=True)
            for name, array in start.items()
        }
        self._optimiser = torch.optim.Adam(self._weights.values(), recipe.rate, foreach=True)
        self._step, self._began = 0, perf_counter()
        if saved := checkpoints.load("state"):
            self._restore(saved)

    def run(self, place: Place, remake: Callable[[], Recipe], command: str) -> Any:
        """Return the model. ``remake`` makes the recipe again on a cluster's worker."""
        recipe, rounds = self._recipe, list[Arrays]()
        count = max(-(-recipe.scenes // recipe.rounds), 2)
        held_out = np.arange(count) % HELD_OUT == 0
        for turn in range(recipe.rounds):
            title = f"Round {turn + 1} of {recipe.rounds}"
            if not (
                scenes := getattr(recipe, "given", {}) or self._checkpoints.load(f"scenes{turn}")
            ):
                job = Scenes(
                    recipe, remake, [self._seed, 1, turn], self._arrays() if turn else None
                )
                scenes = generate(job, count, place, f"{title}: making examples")
                self._checkpoints.save(f"scenes{turn}", scenes)
            rounds.append({name: array[~held_out] for name, array in scenes.items()})
            steps = range(self._step, recipe.steps * (turn + 1) // recipe.rounds)
            self._learn(
                {name: np.concatenate([r[name] for r in rounds]) for name in scenes}, steps, title
            )
        effort = {
            "scenes": count * recipe.rounds,
            "steps": recipe.steps,
            "seconds": perf_counter() - self._began,
        }
        validation = {name: array[held_out] for name, array in scenes.items()}
        return recipe.model(self._arrays(), validation, effort, command)

    def _learn(self, data: Arrays, steps: range, title: str) -> None:
        recipe, (scenes, rows) = self._recipe, max(array.shape[:2] for array in data.values())
        for step in track(steps, f"{title}: learning"):
            rng, progress = np.random.default_rng([self._seed, 2, step]), step / recipe.steps
            scene, row = (rng.integers(size, size=recipe.batch) for size in (scenes, rows))
            batch = {
                name: torch.from_numpy(array[scene, row % array.shape[1]]).to(self._device)
                for name, array in data.items()
            }
            rate = recipe.rate * min(0.05 + progress / _WARM_UP, 1.0) * (1 - progress)
            self._optimiser.param_groups[0]["lr"] = rate
            self._optimiser.zero_grad()
            (loss := recipe.loss(self._weights, batch, progress)).backward()
            if not loss.isfinite():
                raise ModelError(f"training diverged at step {step}")
            self._optimiser.step()
            self._step = step + 1
            if self._step % _STEPS_BETWEEN_CHECKPOINTS == 0 or self._step == steps.stop:
                self._checkpoints.save("state", self._state())

    def _arrays(self) -> Arrays:
        return {
            name: weight.detach().cpu().numpy().copy() for name, weight in self._weights.items()
        }

    def _state(self) -> Arrays:
        state = {**self._arrays(), "clock": np.array([self._step, perf_counter() - self._began])}
        for name, weight in self._weights.items():
            for key, moment in self._optimiser.state[weight].items():
                state[f"{name}.{key}"] = moment.cpu().numpy()
        return state

    def _restore(self, saved: Arrays) -> None:
        self._step, self._began = int(saved["clock"][0]), self._began - saved["clock"][1]
        moments = {}
        for index, (name, weight) in enumerate(self._weights.items()):
            weight.data = torch.tensor(saved[name], device=self._device)
            if f"{name}.step" in saved:
                moments[index] = {key: torch.tensor(saved[f"{name}.{key}"]) for key in _MOMENTS}
                moments[index]["step"] = moments[index]["step"].reshape(())
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": moments})
