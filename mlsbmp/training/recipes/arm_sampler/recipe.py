"""The recipe for ``arm-sampler``. From the second round on, the model helps solve the problems."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.api import plan
from mlsbmp.errors import InputError
from mlsbmp.experiments.hard_arms import HardProblems
from mlsbmp.models.file import Arrays
from mlsbmp.models.network import perceptron
from mlsbmp.native.kernels import load
from mlsbmp.robots.robot import Robot
from mlsbmp.samplers.arm import kernels
from mlsbmp.samplers.arm.kernels import MODES, WAYPOINTS
from mlsbmp.samplers.arm.network import ArmPathNet, outputs_for, without_scene
from mlsbmp.training.gradient_recipe import WeightsRecipe
from mlsbmp.training.layers import perceptron_weights
from mlsbmp.training.recipes.arm_sampler.examples import examples
from mlsbmp.training.recipes.arm_source import ArmSource, as_scene
from mlsbmp.training.variations import varied

_WIDTHS = (192, 128)
_MOST_JOINTS = 24  # In a limb, for which the outputs still fit a compiled network.
_PATHS, _TRIES = 8, 48  # For each scene.
_SAMPLES, _HARD = 24_000, 500  # When a problem is given up, and when it counts as hard.


class ArmRecipe(WeightsRecipe):
    """A scene is the examples of several solved problems."""

    name = ArmPathNet.name
    rounds, steps, scenes, batch, rate = 4, 20_000, 1600, 512, 3e-3

    def prepare(self) -> None:
        self._latest_weights: Arrays | None = None
        self._latest: Any = None
        source = HardProblems(self.source) if isinstance(self.source, Robot) else self.source
        self._source = ArmSource(source, self.name)
        first = self._source.first
        self._robot, compiled = first.robot, without_scene(first.robot)
        self._limbs = [[limb.inputs, limb.count] for limb in compiled.limbs[: compiled.limb_count]]
        if max(joints for _, joints in self._limbs) > _MOST_JOINTS:
            raise InputError(f"{self.name} takes at most {_MOST_JOINTS} joints in a chain")
        load(*kernels.KERNELS)
        untrained = self._model(self.initial_weights(np.random.default_rng(0)), {})
        plan(
            first, iterations=1, sampler=untrained, clearance=0
        )  # Forked workers need not compile.

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        weights: Arrays = {}
        for k, (inputs, joints) in enumerate(self._limbs):
            weights |= perceptron_weights(rng, f"limb{k}_", (inputs, *_WIDTHS, outputs_for(joints)))
        return weights

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        """Return the examples of several paths. A hard problem is followed by more of its kind."""
        if weights is not self._latest_weights:
            self._latest_weights, self._latest = weights, weights and self._model(weights, {})
        sampler = self._latest
        found, last = list[Arrays](), None
        for attempt in range(_TRIES):
            if solved := self._source.given_path(rng):
                found.append(examples(*solved, rng))
            else:
                problem = self._source.draw(rng) if last is None else varied(last, rng, anew=0.2)
                samples = _SAMPLES * (1 + attempt // (2 * _PATHS))
                seed = int(rng.integers(2**62))
                result = plan(
                    problem, None, math.inf, seed, iterations=samples, clearance=0, sampler=sampler
                )
                # A straight line teaches nothing, unless there is nothing else.
                if result and result.cost and (len(result.path) > 2 or attempt > _TRIES // 2):
                    found.append(examples(problem, result.path, rng))
                hard = not result or result.stats.iterations > _HARD
                last = problem if rng.random() < (0.85 if hard and result else 0.5) else None
            if len(found) == _PATHS:
                break
        return as_scene(found, _PATHS, _TRIES)

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        return sum(_surprise(weights, batch, k).mean() for k in range(len(self._limbs)))

    def model(self, weights: Arrays, held_out: Arrays) -> ArmPathNet:
        errors, straight = [], []
        for k in range(len(self._limbs)):
            actual = held_out[f"offsets{k}"].astype(np.float32)
            inputs = held_out[f"inputs{k}"].astype(np.float32).reshape(-1, self._limbs[k][0])
            actual = actual.reshape(len(inputs), 1, *actual.shape[2:])
            means = _modes(weights, inputs, k, actual.shape[-1])[-1]
            errors.append(np.linalg.norm(means - actual, axis=3).mean(axis=2).min(axis=1).mean())
            straight.append(np.linalg.norm(actual, axis=3).mean())
        report = {"error_of_nearest_mode": float(np.sum(errors) / np.sum(straight))}
        return self._model(weights, report)

    def _model(self, weights: Arrays, report: dict) -> ArmPathNet:
        details = {"robot": self._robot.identity._asdict(), "limbs": self._limbs, "report": report}
        return ArmPathNet(weights, details)


def _modes(weights: Mapping[str, Any], inputs: Any, limb: int, n: int) -> tuple[Any, Any, Any]:
    """Return the modes' log weights, and their log spreads and means by waypoint and joint."""
    out = perceptron(weights, f"limb{limb}_", inputs).reshape(len(inputs), MODES, -1)
    first, second = 1 + WAYPOINTS, 1 + WAYPOINTS + n
    spreads = out[..., 1:first, None] + out[..., None, first:second]
    return out[..., 0], spreads, out[..., second:].reshape(-1, MODES, WAYPOINTS, n)


def _surprise(weights: Mapping[str, Any], batch: Mapping[str, Any], limb: int) -> Any:
    """Return the negative log likelihood. Waypoints share errors, so they count once in all."""
    actual = batch[f"offsets{limb}"][:, None]
    logits, spreads, means = _modes(weights, batch[f"inputs{limb}"], limb, actual.shape[-1])
    misfit = (spreads + (means - actual).abs() * 2**0.5 * (-spreads).exp()).sum((2, 3)) / WAYPOINTS
    return -(logits.log_softmax(1) - misfit).logsumexp(1)
