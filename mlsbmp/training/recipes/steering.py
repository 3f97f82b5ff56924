"""The recipe for ``steering``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.local_planners.steering.controller import FARTHEST, describe_rows
from mlsbmp.local_planners.steering.networks import SteeringNet
from mlsbmp.local_planners.steering.rollout import ARRIVED, steer_once
from mlsbmp.local_planners.trajopt.optimal_control import (
    KNOTS,
    LONGEST,
    STEPS,
    SUBSTEPS,
    OptimalControl,
)
from mlsbmp.local_planners.trajopt.optimiser import closed, optimise, straight_states
from mlsbmp.models.file import Arrays
from mlsbmp.models.network import perceptron
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array
from mlsbmp.training.gradient_recipe import FruitlessError, WeightsRecipe
from mlsbmp.training.layers import perceptron_weights
from mlsbmp.training.vehicle_source import VehicleSource
from mlsbmp.verify.propagator import Replayer

_MODES, _WIDTHS, _TIME_WIDTHS = 4, (64, 64, 64), (64, 64, 64)
_PAIRS = 160  # Of states along one trajectory: any part of a quickest trajectory is one too.
_GUESSES, _ATTEMPTS, _ROUGHLY = 3, 200, 0.05
_SPREAD = 0.15  # Of a mode's Laplace distribution, in controls from -1 to 1.


class SteeringRecipe(WeightsRecipe):
    """A scene is one quickest trajectory. Later rounds also start where the controller strays."""

    name = SteeringNet.name
    sources = ("--source", "--model")
    rounds, steps, scenes, batch, rate = 4, 24_000, 6000, 512, 6e-3

    def prepare(self) -> None:
        self._source = source = VehicleSource(self.source)
        self._solver = OptimalControl(source.vehicle, source.signature)
        radius = source.signature.steering_radius
        self._validator = Replayer.in_the_open(source.vehicle, source.origin, radius)
        self._coarse = Replayer.in_the_open(source.vehicle, source.origin, radius)
        self._clock = Clock.asking(lambda: False)
        self._details = {"vehicle": source.signature.described(), "modes": _MODES}
        self._latest = SteeringNet(self.initial_weights(np.random.default_rng(0)), self._details)
        load(describe_rows, optimise, steer_once)

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        inputs = SteeringNet.input_count(signature := self._source.signature)
        outputs = _MODES * (signature.sizes[1] + 1)
        weights = perceptron_weights(rng, "control", (inputs, *_WIDTHS, outputs))
        weights[f"control{len(_WIDTHS)}_bias"] = rng.normal(0, 0.4, outputs)  # The modes differ.
        return weights | perceptron_weights(rng, "time", (inputs, *_TIME_WIDTHS, 1))

    def scene(self, rng: np.random.Generator, weights: Arrays | None) -> Arrays:
        if weights is not None and weights["time0"] is not self._latest.arrays["time0"]:
            self._latest = SteeringNet(weights, self._details)
        for _ in range(_ATTEMPTS):
            start, goal, unknowns = self._trajectory(rng, weights is not None)
            if unknowns is not None:
                break
        else:
            raise FruitlessError("the optimiser finds no trajectory between this vehicle's states")
        states = self._solver.states(start, unknowns)
        first = (STEPS * rng.random(_PAIRS) ** 1.5).astype(int)
        last = np.where(rng.random(_PAIRS) < 0.4, STEPS, rng.integers(first + 1, STEPS + 1))
        return {
            "inputs": self._latest.described(np.hstack([states[first], states[last]])),
            "controls": unknowns[:-1].reshape(KNOTS, -1)[first // SUBSTEPS].astype(np.float32),
            "time": (unknowns[-1] * (last - first) / STEPS).astype(np.float32),
            "problem": np.hstack([start, goal, unknowns[-1]])[None],
        }

    def loss(self, weights: Mapping[str, Any], batch: Mapping[str, Any], progress: float) -> Any:
        import torch

        inputs, time = batch["inputs"], batch["time"]
        modes = perceptron(weights, "control", inputs).reshape(len(inputs), _MODES, -1)
        said, true = modes[..., 1:], batch["controls"][:, None]
        # Past a limit is as good as at it.
        error = torch.where(true.abs() > 0.999, (1 - said * true).relu(), (said - true).abs())
        likelihood = (modes[..., 0].log_softmax(1) - error.sum(2) / _SPREAD).logsumexp(1)
        late = (perceptron(weights, "time", inputs)[:, 0] - time).abs() / (time + 0.3)
        return late.mean() - likelihood.mean()

    def model(self, weights: Arrays, held_out: Arrays) -> SteeringNet:
        n, dt = self._validator.plant.n, self._validator.plant.dt
        starts, goals, least = np.hsplit(held_out["problem"][:, 0], [n, 2 * n])
        self._latest = model = SteeringNet(weights, self._details)
        runs = [self._driven(*ends) for ends in zip(starts, goals, strict=True)]
        gaps, least = np.array([run[2] for run in runs]), least[:, 0] * self._solver.unit
        ratios = np.array([len(run[1]) for run in runs]) * dt / least
        durations = model.duration(starts, goals)
        report = {
            "arrives": float(np.mean(gaps < ARRIVED)),
            "median_gap": float(np.median(gaps)),
            "times_optimal": float(np.median(ratios)),
            "error_of_duration": float(np.median(np.abs(durations / least - 1))),
        }
        return SteeringNet(model.arrays, {**self._details, "report": report})

    def _trajectory(
        self, rng: np.random.Generator, trained: bool
    ) -> tuple[Array, Array, Array | None]:
        """Return a random start and goal, and the unknowns of the quickest way that is found."""
        source, solver = self._source, self._solver
        start, goal = source.state(rng), source.state(rng)
        angle = rng.uniform(0, 2 * np.pi)
        length = FARTHEST * source.signature.steering_radius * rng.random()
        goal[:2] += length * np.array([np.cos(angle), np.sin(angle)])
        guesses = []
        if trained and len((run := self._driven(start, goal))[1]):
            states, controls, gap = run
            skipped = int(0.8 * len(controls) * rng.random()) if rng.random() < 0.4 else 0
            start = states[skipped]
            duration = (len(controls) - skipped) * source.vehicle.dt / solver.unit
            if gap < 3 * ARRIVED:
                guesses.append(solver.unknowns(controls[skipped:], duration * (1 + gap)))
        for _ in range(_GUESSES - len(guesses)):
            if (guess := self._slow_way(rng, start, goal)) is None and not guesses:
                break
            guesses += [] if guess is None else [guess]
        found = [z for guess in guesses if (z := solver.solve(start, goal, guess)) is not None]
        return start, goal, min(found, key=lambda z: z[-1], default=None)

    def _slow_way(self, rng: np.random.Generator, start: Array, goal: Array) -> Array | None:
        """Return unknowns that roughly arrive. From any others, SLSQP seldom finds a way."""
        vehicle, validator = self._source.vehicle, self._coarse
        (low, high), states = vehicle.control_bounds.T, straight_states(vehicle, start, goal, STEPS)
        for duration in np.minimum(rng.uniform(1, 2) * np.array([1, 2, 3.5]), LONGEST):
            validator.plant.dt = duration * self._solver.unit / STEPS
            controls = np.tile(low + (high - low) * rng.uniform(0.15, 0.85, len(low)), (STEPS, 1))
            tolerance = _ROUGHLY * validator.distance(start, goal) + 1e-3
            found = closed(validator.propagator, self._clock, states, controls, goal, tolerance)
            if found:
                return self._solver.unknowns(found[1], duration)
        return None

    def _driven(self, start: Array, goal: Array) -> tuple[Array, Array, float]:
        """Return the states and controls with which the latest model steers, and its last gap."""
        plant, propagator = self._validator.plant, self._validator.propagator
        controller = self._latest.controller(plant.dt)
        most = int(LONGEST * self._solver.unit / plant.dt)
        states, controls = np.empty((most + 1, plant.n)), np.empty((most, plant.m))
        states[0] = start
        count = steer_once(controller, propagator, self._clock, states, controls, goal)
        return states[: count + 1], controls[:count], controller.gap
