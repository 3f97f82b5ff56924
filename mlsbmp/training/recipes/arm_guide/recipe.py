"""The recipe for ``arm-guide``. From the second round on, the model helps solve the problems."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.api import plan
from mlsbmp.errors import InputError
from mlsbmp.models.file import Arrays
from mlsbmp.models.network import kind_of
from mlsbmp.native.kernels import load
from mlsbmp.planners.arm.stages import SHAPING
from mlsbmp.robots.robot import Robot
from mlsbmp.samplers.guide.control_points import guided_limbs
from mlsbmp.samplers.guide.model import ArmGuide
from mlsbmp.samplers.guide.sensing import INPUTS, sense_all
from mlsbmp.samplers.guide.walk import OUTPUTS
from mlsbmp.training.gradient_recipe import WeightsRecipe
from mlsbmp.training.layers import perceptron_weights
from mlsbmp.training.recipes.arm_guide.examples import examples
from mlsbmp.training.recipes.arm_guide.furniture import FurnishedProblems
from mlsbmp.training.recipes.arm_guide.robots import random_robot
from mlsbmp.training.recipes.arm_source import ArmSource, as_scene

_WIDTHS = (128, 128)
_PATHS, _TRIES = 8, 400  # For each scene.
_SAMPLES, _HARD = 12_000, 200  # When a problem is given up, and when it is always learned from.


class GuideRecipe(WeightsRecipe):
    """Without a source it learns anew, from generated robots. With one, it fine-tunes a model."""

    name = ArmGuide.name
    keywords = (*WeightsRecipe.keywords, "pretrained")
    options = {"robots": 60}  # noqa: RUF012
    needs_source = False
    rounds, steps, scenes = 3, 60_000, 9000
    pretrained: Any = None

    def prepare(self) -> None:
        if not isinstance(self.pretrained, ArmGuide | None):
            kind = kind_of(self.pretrained)
            raise InputError(f"pretrained must be a model of {self.name}, not {kind}")
        if self.source is None:
            robots = map(random_robot, range(max(self.chosen["robots"], 1)))
            self._sources = [ArmSource(FurnishedProblems(robot), self.name) for robot in robots]
        else:
            source = (
                FurnishedProblems(self.source) if isinstance(self.source, Robot) else self.source
            )
            self._sources = [ArmSource(source, self.name)]
            self.pretrained = self.pretrained or ArmGuide.shipped()
            self.rounds, self.steps, self.scenes, self.rate = 2, 4000, 400, 1e-3
        limbs = [limb for source in self._sources for limb in guided_limbs(source.first.robot)]
        if not limbs:
            raise InputError(f"{self.name} needs a robot whose joints move some geometry")
        self._joints = max(limb.count for limb in limbs)
        load(sense_all, *SHAPING)
        untrained = ArmGuide(self.initial_weights(np.random.default_rng(0)), {})
        for source in self._sources:  # So that forked workers need not compile or fit.
            plan(source.first, iterations=1, sampler=untrained)

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        if self.pretrained:
            return self.pretrained.arrays
        return perceptron_weights(rng, "layer", (INPUTS, *_WIDTHS, OUTPUTS))

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        """Return the examples of several paths of one robot. Most were hard to find."""
        guide = ArmGuide(weights, {}) if weights else self.pretrained
        settings: dict[str, Any] = {"sampler": guide, "parameters": {"guided": False}}
        source, found = self._sources[rng.integers(len(self._sources))], list[Arrays]()
        for attempt in range(_TRIES):
            if solved := source.given_path(rng):
                found.append(examples(*solved, self._joints, rng))
            else:
                problem, seed = source.draw(rng), int(rng.integers(2**62))
                result = plan(problem, None, math.inf, seed, iterations=_SAMPLES, **settings)
                hardness = max(result.stats.iterations / _HARD, 2 * attempt / _TRIES - 1)
                if result and result.cost and rng.random() < hardness:
                    found.append(examples(problem, result.path, self._joints, rng))
            if len(found) == _PATHS:
                break
        return as_scene(found, _PATHS, _TRIES)

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        from mlsbmp.training.recipes.arm_guide.likelihood import surprise

        return surprise(weights, batch)

    def model(self, weights: Arrays, held_out: Arrays) -> ArmGuide:
        from mlsbmp.training.recipes.arm_guide.likelihood import mean_angles

        return ArmGuide(weights, {"report": mean_angles(weights, held_out)})
