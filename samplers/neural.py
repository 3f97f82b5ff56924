"""The sampler of Neural RRT* (Wang et al. 2020), with the lessons of NIRRT* (Huang et al. 2024).

What is learned: each cell's chance of lying on a shortest path, and of that path turning there. If
the chances are wrong, planning takes longer and nothing else: a share of samples stays uniform.

The paper runs a U-Net on the whole map, which takes longer than planning does. We run the network
only beside obstacles in the corridor of routes that are nearly the shortest over the map's portals,
which is our informed set. No region of the best route is left without samples, which keeps the
prediction connected. And samples come in sweeps from start to goal, so each finds the tree near it.
"""

from typing import Any

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.maps.charts import Route
from mlsbmp.native.kernels import load
from mlsbmp.problem import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.samplers import corridor, patches, sweep
from mlsbmp.samplers.corridor import Corridor
from mlsbmp.samplers.headings import posed
from mlsbmp.samplers.path_net import PathNet
from mlsbmp.samplers.prediction import Prediction
from mlsbmp.values import instance, whole

KERNELS = (*corridor.KERNELS, patches.describe, sweep.draw)

_COARSE_SWEEPS = 3  # These come first, on a coarser grid if the map has one.
_NARROW_SWEEPS = 5  # From then on, every other sweep covers the whole corridor.


class NeuralSampler:
    """Samples for one problem on a map. Nothing is predicted until the first is asked for.

    Args:
        problem: A problem from ``Problem.on_map``.
        model: A ``PathNet``, or any object with its ``predict``; by default the shipped one.
    """

    def __init__(self, problem: MapProblem, model: Any = None) -> None:
        load(*KERNELS)
        self.problem = instance(problem, MapProblem, "problem")
        self._model = PathNet.shipped() if model is None else model
        if not callable(getattr(self._model, "predict", None)):
            raise InputError(f"the model needs the method predict(inputs), which {model!r} lacks")
        self._corridors: dict[int, Corridor] = {}
        self._predictions: dict[tuple[int, bool], Prediction] = {}
        self._rng: object = None
        self._waiting, self._sweeps = np.empty((0, problem.space.dimension)), 0

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return the next (n, d) states of the sweeps; NaN if nothing is predicted.

        Another generator begins the sweeps anew.
        """
        if rng is not self._rng:
            self._rng, self._waiting, self._sweeps = rng, self._waiting[:0], 0
        parts, count = [self._waiting], len(self._waiting)
        while count < whole(n, "n"):
            parts.append(self._sweep(rng))
            if not len(parts[-1]):
                parts[-1] = np.full((n - count, self._waiting.shape[1]), np.nan)
            count += len(parts[-1])
        states = np.concatenate(parts)
        self._waiting = states[n:]
        return states[:n]

    @property
    def warmed_up(self) -> bool:
        """Whether a sweep on the map's own cells has been handed out whole."""
        return self._sweeps > _COARSE_SWEEPS + 1

    def prediction(self) -> np.ndarray:
        """Return each cell's chance ``[y, x]`` of lying on a shortest path."""
        world = self.problem.map
        return self._predicted(self.problem.charts.fine, True).image(world.height, world.width)

    def _predicted(self, route: Route, wide: bool) -> Prediction:
        if (scale := route.chart.scale) not in self._corridors:
            self._corridors[scale] = Corridor(route.chart.grid, route.start, route.goal)
        if (scale, wide) not in self._predictions:
            own = self._corridors[scale]
            self._predictions[scale, wide] = Prediction(
                self._model, route, own, own.count if wide else own.narrow
            )
        return self._predictions[scale, wide]

    def _sweep(self, rng: np.random.Generator) -> Array:
        turn, self._sweeps, charts = self._sweeps, self._sweeps + 1, self.problem.charts
        route = charts.coarse if turn < _COARSE_SWEEPS else charts.fine
        if route.chart.scale == 1 < charts.coarse.chart.scale:
            turn -= _COARSE_SWEEPS
        own = self._predicted(route, wide=turn >= _NARROW_SWEEPS and turn % 2 == 1)
        drawn = own.sweep(turn, rng.bit_generator.random_raw())
        if len(drawn) and not self.problem.space.flat:
            return posed(self.problem, drawn, turn, rng)
        return drawn[:, : self._waiting.shape[1]]
