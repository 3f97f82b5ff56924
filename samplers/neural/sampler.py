"""The sampler of Neural RRT* (Wang et al. 2020), with the lessons of NIRRT* (Huang et al. 2024).

What is learned: each cell's chance of lying on a shortest path, and of that path turning there. If
the chances are wrong, planning takes longer and nothing else: a share of samples stays uniform.

The paper runs a network on the whole map, which takes longer than planning does. We run ours
only beside obstacles in the corridor of routes that are nearly the shortest over the map's portals,
which is our informed set. No region of the best route is left without samples, which keeps the
prediction connected. And samples come in sweeps from start to goal, so each finds the tree near it.
"""

import copy
import functools
from typing import Any

import numpy as np

from mlsbmp._support.values import generator, instance, shallow_copy, whole
from mlsbmp.errors import InputError, ModelError
from mlsbmp.geometry.space import Space
from mlsbmp.maps.grid_pyramid import Route
from mlsbmp.models.network import Network
from mlsbmp.native.calls import RUNNING
from mlsbmp.native.kernels import load
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.samplers.neural import corridor, patches, sweep
from mlsbmp.samplers.neural.corridor import CELLS, Corridor
from mlsbmp.samplers.neural.headings import posed
from mlsbmp.samplers.neural.patches import INPUTS
from mlsbmp.samplers.neural.prediction import Prediction

KERNELS = (*corridor.KERNELS, patches.describe, sweep.draw)

_COARSE_SWEEPS = 3  # These come first, on a coarser grid if the map has one.
_NARROW_SWEEPS = 5  # From then on, every other sweep covers the whole corridor.
_WIDEST = 50_000  # Stretches beyond the very best routes, which bounds the memory on huge maps.
_SHORTER, _SNUG_SWEEPS = 0.96, 30  # A route through snug doors is tried if it is so much shorter.
_BATCH = 256  # Small enough for the layers to stay in the processor's cache.


class PathNet(Network):
    """The network of ``NeuralSampler``, as ``train("neural-rrtstar")`` returns it.

    It gives each cell of a block of 8 x 8 its chance of lying on a shortest path, and of that path
    turning there. ``plan`` takes it as ``sampler=``, for any problem on a map.
    """

    name = "neural-rrtstar"
    role = "sampler"
    inputs = "corridor-1"

    def prepare_for(self, problem: Any) -> None:
        """Refuse a problem that is not on a map, and load the sampler's compiled code."""
        MapProblem.behind(problem, self, "samplers.NeuralSampler")
        load(*KERNELS)

    def bind(self, problem: Any) -> Any:
        """Return a ``NeuralSampler`` for a problem on a map."""
        return NeuralSampler(MapProblem.behind(problem, self, "samplers.NeuralSampler"), self)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Return the chances of some blocks' cells.

        Args:
            inputs: (n, 352) numbers in single precision, on each block's surroundings and route.

        Returns:
            (n, 2, 64) chances: of lying on the path, and of a turn. Once a query is out of time,
            the rest are NaN.
        """
        if len(inputs) <= _BATCH:
            return self.session.run(None, {"inputs": inputs})[0]
        chances, stop = np.empty((len(inputs), 2, CELLS), np.float32), RUNNING.get()
        for at in range(0, len(inputs), _BATCH):
            chances[at : at + _BATCH] = np.nan if stop() else self.predict(inputs[at : at + _BATCH])
        return chances

    def try_out(self) -> None:
        session = self.session
        takes = [(entry.name, entry.type, entry.shape[1:]) for entry in session.get_inputs()]
        if takes != [("inputs", "tensor(float)", [INPUTS])]:
            raise ModelError(f"its graph takes {takes}, not n x {INPUTS} floats")
        if (shape := self.predict(np.zeros((3, INPUTS), np.float32)).shape) != (3, 2, CELLS):
            raise ModelError(f"its graph gives the shape {shape}, not {(3, 2, CELLS)}")


class NeuralSampler:
    """Samples for one problem on a map. Nothing is predicted until the first is asked for.

    Args:
        problem: A problem from ``Problem.on_map``.
        model: A ``PathNet``, or any object with its ``predict``; by default the shipped one.
    """

    in_path_order = True

    def __init__(self, problem: MapProblem, model: Any = None) -> None:
        load(*KERNELS)
        self.problem = instance(problem, MapProblem, "problem")
        self._model = PathNet.shipped() if model is None else model
        if not callable(getattr(self._model, "predict", None)):
            raise InputError(f"the model needs the method predict(inputs), which {model!r} lacks")
        self._corridors: dict[Route, Corridor] = {}
        self._predictions: dict[tuple[Route, bool], Prediction] = {}
        self._rng: object = None
        self._waiting, self._sweeps = np.empty((0, problem.space.dimension)), 0

    def bind(self, problem: Problem) -> "NeuralSampler":
        """Return it for another query on the same map."""
        if (query := self.problem.asked_as(problem, self)) is self.problem:
            return self
        return shallow_copy(self, **vars(NeuralSampler(query, self._model)))

    def for_space(self, space: Space) -> "NeuralSampler":
        """Return the sampler for a user's space of x and y, or of x, y and yaw.

        Raises:
            ModelError: For any other space.
        """
        if space.dimension == self._waiting.shape[1]:
            return self
        if (space.dimension, space.angles) not in ((2, ()), (3, (2,))):
            raise ModelError("a NeuralSampler is made for a space of x and y, or x, y and yaw")
        other = copy.copy(self)
        other._waiting = np.empty((0, space.dimension))
        return other

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return the next samples, which come in sweeps from the start to the goal.

        Args:
            n: How many.
            rng: The source of random numbers. Another generator than the last begins the sweeps
                anew.

        Returns:
            (n, d) states; NaN if there is no route or no prediction.
        """
        n = whole(n, "n")
        if generator(rng) is not self._rng:
            self._rng, self._waiting, self._sweeps = rng, self._waiting[:0], 0
        parts, count = [self._waiting], len(self._waiting)
        while count < n:
            parts.append(self._sweep(rng))
            if not len(parts[-1]):
                parts[-1] = np.full((n - count, self._waiting.shape[1]), np.nan)
            count += len(parts[-1])
        states = np.concatenate(parts)
        self._waiting = states[n:]
        return states[:n]

    def is_spent(self, cost: float) -> bool:
        """Say whether every route that could beat a path of some cost has had its samples."""
        if self._sweeps <= _COARSE_SWEEPS + 1:
            return False
        shortcuts = self._shortcuts()
        hopeful = any(self._length(route) < _SHORTER * cost for route in shortcuts)
        return not hopeful or self._sweeps > _SNUG_SWEEPS * (1 + len(shortcuts))

    def prediction(self) -> np.ndarray:
        """Return an image ``[y, x]`` of each cell's chance of lying on a shortest path."""
        world, routes = self.problem.map, (self.problem.grids.fine, *self._shortcuts())
        images = (self._predicted(route, True).image(world.height, world.width) for route in routes)
        return functools.reduce(np.maximum, images)

    def _corridor(self, route: Route) -> Corridor:
        if (found := self._corridors.get(route)) is None:
            found = Corridor(route.level.grid, route.start, route.goal)
            if not RUNNING.get()():  # Otherwise it may have been cut short.
                self._corridors[route] = found
        return found

    def _predicted(self, route: Route, wide: bool) -> Prediction:
        if (found := self._predictions.get((route, wide))) is None:
            near = self._corridor(route)
            count = min(near.count, near.narrow + _WIDEST * wide)
            found = Prediction(self._model, route, near, count)
            if not RUNNING.get()():
                self._predictions[route, wide] = found
        return found

    def _length(self, route: Route) -> float:
        return self._corridor(route).forth[0].length * route.level.map.resolution

    def _shortcuts(self) -> list[Route]:
        """Return the routes through snug doors that are clearly shorter than roomier ones."""
        routes = [self.problem.grids.fine]
        for route in self.problem.grids.snug:
            if self._length(route) < _SHORTER * self._length(routes[-1]):
                routes.append(route)
        return routes[1:]

    def _sweep(self, rng: np.random.Generator) -> Array:
        turn, self._sweeps, pyramid = self._sweeps, self._sweeps + 1, self.problem.grids
        route = pyramid.coarse if turn < _COARSE_SWEEPS else pyramid.fine
        if turn > _COARSE_SWEEPS:
            routes = route, *self._shortcuts()
            route = routes[turn % len(routes)]
            turn = _COARSE_SWEEPS + (turn - _COARSE_SWEEPS) // len(routes)
        if route.level.scale == 1 < pyramid.coarse.level.scale:
            turn -= _COARSE_SWEEPS
        prediction = self._predicted(route, wide=turn >= _NARROW_SWEEPS and turn % 2 == 1)
        drawn = prediction.sweep(turn, rng.bit_generator.random_raw())
        if len(drawn) and not self.problem.space.flat:
            drawn = posed(self.problem, drawn, turn, rng)
        return drawn[:, : self._waiting.shape[1]]
