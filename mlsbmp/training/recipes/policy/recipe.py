"""The recipe for ``policy``: reinforcement first, and then the estimator of its time to reach."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.local_planners.steering.controller import FARTHEST
from mlsbmp.local_planners.steering.networks import HORIZON, PolicyNet
from mlsbmp.local_planners.steering.ranges import outline
from mlsbmp.local_planners.steering.rollout import REACHED, steer_once
from mlsbmp.models.file import Arrays
from mlsbmp.models.network import perceptron
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import load
from mlsbmp.training.gradient_recipe import WeightsRecipe
from mlsbmp.training.layers import perceptron_weights
from mlsbmp.training.recipe import TrainingRun
from mlsbmp.training.recipes.policy.arena import Arena, observe
from mlsbmp.training.vehicle_source import VehicleSource

_TIME_WIDTHS = (128, 64, 64)
_ALONG = 4  # Examples from each rollout, of which the first is its start.


class PolicyRecipe(WeightsRecipe):
    """A scene is one map with rollouts. Every other rollout aims at a random position nearby."""

    name = PolicyNet.name
    keywords = (*WeightsRecipe.keywords, "experience")
    sources = ("--source", "--model")
    requires = ("torch", "stable_baselines3")
    experience, steps, scenes, batch, rate = 8_000_000, 15_000, 800, 512, 4e-3

    def prepare(self) -> None:
        self._source = source = VehicleSource(self.source)
        rays = outline(source.vehicle).tolist()
        self._details = {"vehicle": source.signature.described(), "outline": rays, "modes": 1}
        rng, self._inputs = np.random.default_rng(0), PolicyNet.input_count(source.signature)
        outputs = source.signature.sizes[1] + 1
        self.policy = perceptron_weights(rng, "control", (self._inputs, outputs))
        load(steer_once)

    def fit(self, run: TrainingRun) -> Any:
        from mlsbmp.training.recipes.policy.reinforcement import learned

        self.policy, seconds = learned(self._source, self.experience, self.seed, run)
        model = super().fit(run)
        model.report["seconds"] += seconds
        return model

    def __reduce__(self) -> tuple:
        return *super().__reduce__(), {"policy": self.policy}

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        return perceptron_weights(rng, "time", (self._inputs, *_TIME_WIDTHS, 1))

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        arena, dt = Arena(self._source, rng, 1), self._source.vehicle.dt
        propagator, (n, m) = arena.validators[0].propagator, self._source.signature.sizes
        model = PolicyNet(self.policy | self.initial_weights(rng), self._details)
        controller = model.controller(dt)
        controller.noise = 1.0
        controller.random.state = rng.integers(2**63)
        most = int(HORIZON * controller.unit / dt)
        states, controls = np.empty((most + 1, n)), np.empty((most, m))
        clock = Clock.asking(lambda: False)
        rows, times, fates = [], [], []
        for k, (states[0], target) in enumerate(arena.starts[0].reshape(-1, 2, n)):
            if k % 2:
                bearing = rng.uniform(0, 2 * np.pi)
                length = FARTHEST * controller.radius * rng.random()
                target[:2] = states[0, :2] + length * np.array([np.cos(bearing), np.sin(bearing)])
            count = steer_once(controller, propagator, clock, states, controls, target)
            at = np.append(0, rng.integers(count + 1, size=_ALONG - 1))
            rows.append(np.hstack([states[at], np.tile(target, (_ALONG, 1))]))
            arrived = controller.gap < REACHED
            times.append((count - at) * dt / controller.unit if arrived else [HORIZON] * _ALONG)
            fates.append((arrived, controller.blocked))
        inputs = np.empty((len(rows) * _ALONG, self._inputs), np.float32)
        observe(controller, propagator, np.concatenate(rows), inputs)
        time = np.concatenate(times, dtype=np.float32)
        return {"inputs": inputs, "time": time, "fates": np.mean(fates[::2], axis=0)[None]}

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        return (perceptron(weights, "time", batch["inputs"])[:, 0] - batch["time"]).square().mean()

    def model(self, weights: Arrays, held_out: Arrays) -> PolicyNet:
        said, true = perceptron(weights, "time", held_out["inputs"])[..., 0], held_out["time"]
        arrives, crashes = held_out["fates"].mean(axis=(0, 1)).tolist()
        right = (said < 0.6 * HORIZON) == (true < HORIZON)
        report = {"experience": self.experience, "arrives": arrives, "crashes": crashes}
        report["reachable_or_not_accuracy"] = float(np.mean(right))
        return PolicyNet(self.policy | weights, {**self._details, "report": report})
