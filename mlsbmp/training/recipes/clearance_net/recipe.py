"""The recipe for ``clearance-net``."""

import functools
import itertools
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.collision.clearance_net import FIXED_TERMS, LAYERS, ClearanceNet, gaps, pose_features
from mlsbmp.errors import InputError
from mlsbmp.geometry.state_encoding import state_features
from mlsbmp.models.file import Arrays
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.tree_search import KERNELS
from mlsbmp.protocols import Array
from mlsbmp.training.cell import Cell
from mlsbmp.training.gradient_recipe import WeightsRecipe
from mlsbmp.training.recipe import TrainingRun
from mlsbmp.training.recipes.clearance_net.examples import NEAR_PATH, ROWS, UNIFORM, Examples
from mlsbmp.training.recipes.clearance_net.payback import payback_report, why_it_cannot_pay
from mlsbmp.training.recipes.clearance_net.race import Flawless, Race

_WIDTH, _WAVES, _POINTS = 96, 64, 20
# At the start and the end of training: how softly the least gap is taken, and how blurred the
# boundary is. Soft at first, so that every point is drawn to where it is needed.
_SOFTNESS, _BLUR = (0.1, 0.005), (0.1, 0.01)
_FAR = 0.2  # Distances are learned up to here.
_CAUGHT = 0.9  # The share of blocked states near paths that the threshold is set to catch.
_BRIEF_STEPS = 1000  # A training of no more is over before a warning would be of use.
_SECONDS_BEFORE, _SHARE_AFTER = 2.0, 0.05  # For timing queries; the latter of the training's time.


class ClearanceRecipe(WeightsRecipe):
    """Learns from free and blocked labels, and from distances too if the checker gives them."""

    name = ClearanceNet.name
    rounds, batch, rate = 4, 1024, 4e-3

    def prepare(self) -> None:
        self._cell = cell = self.source if isinstance(self.source, Cell) else Cell(self.source)
        self._space, self._obstacles = cell.space, cell.pose_shape[0]
        size = cell.space.dimension + 1.5 * self._obstacles
        self.steps = int(np.clip(120 * size**2, 1500, 20_000))
        self.scenes = self.steps * 4 // 5
        load(*KERNELS, ask_python)

        # Lengths are learned in a unit in which the obstacles' places, or the distances, are small.
        rng = np.random.default_rng(0)
        places = np.zeros((256 * self._obstacles or 1, 3))
        if self._obstacles:
            drawn = np.concatenate([cell.poses(rng)[:, :3] for _ in range(256)])
            places[:, : drawn.shape[1]] = drawn
        self._centre = places.mean(axis=0)
        self._scale = self._unit = 3 * float(np.sqrt(places.var(axis=0).sum())) or 1.0
        if not self._obstacles:
            distances = np.array([cell.measure(q) for q in cell.space.sample(ROWS, rng)])
            if len(known := distances[(distances > 0) & (distances < np.inf)]):
                self._unit = float(np.median(known)) / (_FAR / 2)

    def fit(self, run: TrainingRun) -> ClearanceNet:
        """Train, and say whether that pays: beforehand if it cannot, and else when it will."""
        race = Race(self._cell, self.source, self.seed)
        if self.steps > _BRIEF_STEPS and (reason := self._why_it_cannot_pay(race)):
            warnings.warn(reason, stacklevel=3)
        model = super().fit(run)
        seconds, placed = model.report["seconds"], functools.partial(_placed, model)
        heats = race.heats(placed, _SHARE_AFTER * seconds)
        model.report.update(payback_report(heats, seconds, *race.state_seconds(placed)))
        print(model.report["payback"], file=sys.stderr)
        return model

    def _why_it_cannot_pay(self, race: Race) -> str | None:
        """Time queries on the best model there could be. An untrained one is just as quick."""
        weights = self.initial_weights(np.random.default_rng(0))
        untrained = self._net({name: a.astype(np.float32) for name, a in weights.items()}, 0.0, {})

        def flawless(poses: Array) -> Flawless:
            return Flawless(_placed(untrained, poses), lambda q: self._cell.measure(q) > 0)

        return why_it_cannot_pay(race.heats(flawless, _SECONDS_BEFORE))

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        m, reals = self._obstacles, len(self._space.reals)
        points = _POINTS if m else 0
        inputs = state_features(self._space, self._space.bounds.T).shape[1]
        weights = {
            "frequencies": rng.normal(0, 12 / max(reals, 2), (reals, _WAVES)),
            "phases": rng.uniform(0, 2 * np.pi, _WAVES),
            "weight_out": rng.normal(0, 0.2 / np.sqrt(_WIDTH), (_WIDTH, FIXED_TERMS + 3 * points)),
            "bias_out": np.append(np.full(FIXED_TERMS, 0.3), rng.normal(0, 0.3, 3 * points)),
            "radii": np.full(points, 0.03),
            "centres": np.zeros((m, 3, 1)),
            "halves": np.full((m, 3, 1), 0.05),
            "roundings": np.zeros((m, 1)),
        }
        for k, shape in enumerate(itertools.pairwise([inputs + _WAVES] + [_WIDTH] * LAYERS)):
            weights[f"weight{k}"] = rng.normal(0, 0.5 / np.sqrt(shape[0]), shape)
            weights[f"bias{k}"] = np.zeros(_WIDTH)
        weights["weight0"][inputs:] *= 0.1  # Waves are for the detail, not for learning by heart.
        return weights

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        poses = self._cell.poses(rng)
        self._cell.arrange(poses)
        model = None if weights is None else _placed(self._net(weights, 0.0, {}), poses)
        examples = Examples(self._cell, rng, model)
        return {
            "states": state_features(self._space, np.array(examples.states)),
            "frames": pose_features(poses, self._centre, self._scale)[None],
            "answers": np.array(examples.answers, np.float32) / np.float32(self._unit),
            "kinds": np.array(examples.kinds, np.int8),
        }

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        import torch

        softness, blur = (first * (last / first) ** progress for first, last in (_SOFTNESS, _BLUR))
        terms, answers = gaps(torch, weights, batch["states"], batch["frames"]), batch["answers"]
        # Clamped, since the far terms would turn into denormal numbers, which are very slow.
        least = terms.detach().amin(1)
        shares = ((least[:, None] - terms) / softness).clamp(min=-20).exp()
        clearance = least - softness * shares.sum(1).log()
        side = torch.where(answers > 0, 1.0, -1.0)
        loss = torch.nn.functional.softplus((-side * clearance / blur).clamp(min=-20))
        # Checkers seldom know how deep a contact is, so only distances in free space count.
        known = (answers > 0) & answers.isfinite()
        near = clearance - answers.clamp(-_FAR, _FAR)
        error = torch.where(answers < _FAR, near, (clearance - _FAR).clamp(max=0))
        return (loss + known * 0.25 * error.abs() / blur).mean()

    def model(self, weights: Arrays, held_out: Arrays) -> ClearanceNet:
        scenes = zip(held_out["states"], held_out["frames"], strict=True)
        predicted = np.array([gaps(np, weights, *scene).min(axis=1) for scene in scenes])
        free, kinds = held_out["answers"] > 0, held_out["kinds"]
        if not free.any():
            raise InputError("the checker found no free state, where it must be true or positive")
        blocked = predicted[~free & (kinds == NEAR_PATH)]
        threshold = max(float(np.quantile(blocked, _CAUGHT)), 0.0) if len(blocked) else 0.0
        checks = self.rounds * self.scenes_in_a_round * ROWS
        report: dict[str, Any] = {"checks": checks, "held_out_scenes": len(free)}
        for name, kind in (("overall", UNIFORM), ("near_paths", NEAR_PATH)):
            actual, guess = free[kinds == kind], predicted[kinds == kind]
            if not len(actual):
                continue
            report[name] = {
                "states": len(actual),
                "accuracy": float(np.mean((guess > 0) == actual)),
                "free_share": float(actual.mean()),
                "missed_contacts": float(np.mean(~actual & (guess > threshold))),
                "false_alarms": float(np.mean(actual & (guess <= threshold))),
            }
        return self._net(weights, threshold * self._unit, report)

    def _net(self, weights: Arrays, threshold: float, report: dict) -> ClearanceNet:
        details = {
            "space": self._space.description(),
            "pose_shape": list(self._cell.pose_shape),
            "centre": self._centre.tolist(),
            "scale": self._scale,
            "unit": self._unit,
            "threshold": threshold,
            "report": report,
        }
        return ClearanceNet(weights, details, "")


def _placed(model: ClearanceNet, poses: Array) -> ClearanceNet:
    return model.at(poses) if len(poses) else model
