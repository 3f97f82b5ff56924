"""Models that are wrong on purpose. With any of them, a complete planner still finds its path."""

import math
import re
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from scipy.spatial import KDTree

from mlsbmp.models.network import Network
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.registry import MODELS
from mlsbmp.selection.schedule import EDGES
from mlsbmp.selection.selector import Selector

_Network = TypeVar("_Network", bound=Network)
_KNOWN = 300  # The states whose validity an inverted proxy knows.


class Constant:
    """A component for any role, all of whose answers are one number.

    Args:
        value: That number. It may be NaN or infinite.
        width: The length of a sampler's states, or of a steering model's controls.
    """

    def __init__(self, value: float = 0, width: int = 0) -> None:
        self._value, self._width = value, width

    def _answers(self, shape: Any, scale: float = 1.0) -> Array:
        return np.full(shape, float(self._value))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self._answers((n, self._width))

    def clearance(self, q: Array) -> Array:
        return self._answers(len(q))

    def estimate(self, q: Array, goal: Array) -> Array:
        return self._answers(len(q), 100)

    def control(self, states: Array, targets: Array) -> Array:
        return self._answers((len(states), self._width))

    def score(self, features: Array) -> Array:
        return self._answers(len(features))

    def should_stop(self, so_far: Any) -> Any:
        return self._value

    def guidance(self, free: np.ndarray, start: Any, goal: Any) -> Array:
        return self._answers(free.shape, 3)

    def table(self, free: np.ndarray, distances: Any, goal: Any) -> Array:
        return self._answers(free.shape, 100)


class Noise(Constant):
    """A component for any role whose answers are random. Its first argument is their seed."""

    def _answers(self, shape: Any, scale: float = 1.0) -> Array:
        return np.random.default_rng(int(self._value)).exponential(scale, shape)

    def clearance(self, q: Array) -> Array:
        return np.sin(1e4 * q.sum(axis=1)) + 0.9


def scaled(model: _Network, factor: float) -> _Network:
    """Return a model with each perceptron's last layer scaled: 0 blanks it, and -1 inverts it."""
    arrays = dict(model.arrays)
    for name in model.arrays:
        layer = re.fullmatch(r"(.*\D)(\d+)(_bias)?", name)
        if layer and f"{layer[1]}{int(layer[2]) + 1}" not in arrays:
            arrays[name] = factor * arrays[name]
    return type(model)(arrays, model.details, model.command)


def with_random_weights(model: _Network, seed: int) -> _Network:
    """Return a model of the same shape that has learned nothing. All its arrays are replaced."""
    rng = np.random.default_rng(seed)
    arrays = {name: rng.normal(0, 0.2, array.shape) for name, array in model.arrays.items()}
    return type(model)(arrays, model.details, "")


def inverted(selector: Selector) -> Selector:
    """Return a selector that takes each training problem's slowest planner for its quickest."""
    arrays = dict(selector.arrays)
    for kind in selector.runs_by_kind:
        bins = arrays[f"{kind}.bins"].astype(int)
        ranks = bins.argsort(axis=1, kind="stable").argsort(axis=1)
        swapped = np.take_along_axis(np.sort(bins)[:, ::-1], ranks, 1)
        arrays[f"{kind}.bins"] = swapped.clip(0, len(EDGES))
    policies = selector.details.get("policies", {})
    choosing = {kind: {**policy, "single": None} for kind, policy in policies.items()}
    return Selector(arrays, selector.details | {"policies": choosing}, "")


def bad_models(role: str, problem: Problem) -> dict[str, Any]:
    """Return components that are wrong in different ways, by a word for what is wrong.

    Args:
        role: An argument of ``plan``, such as "sampler". One that takes no model has none.
        problem: The problem that they are to be used for.
    """
    space, robot = problem.space, problem.robot
    width = len(robot.control_bounds) if role == "steering" else space.dimension
    anywhere = {"zero": 0.0, "NaN": math.nan, "infinite": math.inf}
    common: dict[str, Any] = {name: Constant(value, width) for name, value in anywhere.items()}
    common["noise"] = Noise(0, width)
    match role:
        case "sampler":
            low, high = space.bounds.T
            draws = {
                "out of bounds": lambda n, rng: high + 1 + rng.random((n, width)),
                "cornered": lambda n, rng: low + 0.01 * (high - low) * rng.random((n, width)),
                "empty": lambda n, rng: np.empty((0, width)),
            }
            return common | {name: SimpleNamespace(sample=draw) for name, draw in draws.items()}
        case "proxy":
            # A script's checker cannot be asked while the proxy stands in for it, so ask it now.
            known, validator = space.sample(_KNOWN, np.random.default_rng(0)), problem.validator()
            signs = np.array([1 if validator.state_fault(state) else -1 for state in known])
            nearest = KDTree(known).query
            opposite = SimpleNamespace(clearance=lambda q: signs[nearest(q)[1]])
            return common | {"free": Constant(1), "blocked": Constant(-1), "inverted": opposite}
        case "cost_to_go":
            away = SimpleNamespace(estimate=lambda q, to: space.extent - np.hypot.reduce(q - to, 1))
            return common | {"inverted": away}
        case "steering" | "edge_selector":
            return common
        case "stop":
            return {"never": Constant(False), "at once": Constant(True), "NaN": common["NaN"]}
        case "heuristic":
            return common | _spoiled(MODELS["loha"].shipped())
        case "latent" if getattr(robot, "name", None):
            return _spoiled(MODELS["l2rrt"].shipped(robot.name))
        case "selector":
            shipped = Selector.shipped()
            cuts = {k: math.nan * x for k, x in shipped.arrays.items() if k.endswith(".cuts")}
            unsure = Selector(shipped.arrays | cuts, shipped.details, "")
            return {"inverted": inverted(shipped), "NaN": unsure}
    return {}


def _spoiled(model: Network) -> dict[str, Network]:
    factors = {"blank network": 0, "inverted network": -1, "NaN network": math.nan}
    return {name: scaled(model, factor) for name, factor in factors.items()}
