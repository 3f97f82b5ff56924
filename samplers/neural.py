"""The sampler of Neural RRT* (Wang et al. 2020), with the lessons of NIRRT* (Huang et al. 2024).

What is learned: each cell's chance of lying on a shortest path, and of that path turning there. If
the chances are wrong, planning takes longer and nothing else: a share of samples stays uniform.

The paper runs a U-Net on the whole map, which takes longer than planning does. We run the network
only beside obstacles in the corridor of routes that are nearly the shortest over the map's portals,
which is our informed set. No region of the best route is left without samples, which keeps the
prediction connected. And samples come in sweeps from start to goal, so each finds the tree near it.
"""

import functools
import math
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, ModelError
from mlsbmp.maps.blocks import SIDE
from mlsbmp.native.kernels import load
from mlsbmp.problem import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.samplers import corridor, sweep
from mlsbmp.samplers.corridor import CELLS, Corridor
from mlsbmp.samplers.headings import posed
from mlsbmp.samplers.path_net import PathNet
from mlsbmp.values import instance, whole

_NARROW = 1.5  # Cells of slack within which the first sweeps stay.
_NARROW_SWEEPS = 5  # From then on, every other sweep covers the whole corridor.
_TURNS, _PATHS = 5.0, 0.05  # Samples in a sweep for each turn, and each cell of path, expected.
# Samples in a sweep for a cramped region of the best route: at first, as it grows, and at most.
_LEAST, _GROWTH, _MOST = 1.0, 2.5, 32.0
_LOOSER, _LOOSEST = 0.005, 0.1  # The weight of doubtful cells: its step, and its limit.
_SHORT = 150.0  # Cells.
_JITTER = 0.4  # The part of its cell that a sample of the first sweep can fall in.


class NeuralSampler:
    """Samples for one problem on a map. Nothing is predicted until the first is asked for.

    Args:
        problem: A problem from ``Problem.on_map``.
        model: A ``PathNet``, or any object with its ``predict``; by default the shipped one.
    """

    def __init__(self, problem: MapProblem, model: Any = None) -> None:
        load(*corridor.KERNELS, sweep.draw)
        self.problem = instance(problem, MapProblem, "problem")
        self._model = PathNet.shipped() if model is None else model
        if not callable(getattr(self._model, "predict", None)):
            raise InputError(f"the model needs the method predict(inputs), which {model!r} lacks")
        self._drawn = np.empty((512, 4))
        self._stages: dict[bool, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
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

    def prediction(self) -> np.ndarray:
        """Return each cell's chance ``[y, x]`` of lying on a shortest path."""
        world, (chosen, predicted, progress) = self.problem.map, self._stage(wide=True)
        chances = np.zeros((world.height, world.width), np.float32)
        row, cell = np.nonzero(progress >= 0)
        x, y = (self._corridor.table[axis][chosen[row]].astype(int) for axis in "xy")
        chances[y + cell // SIDE, x + cell % SIDE] = predicted[row, cell]
        return chances

    @functools.cached_property
    def _corridor(self) -> Corridor:
        return Corridor(self.problem.guide_grid, *self.problem.footholds)

    def _stage(self, wide: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the indices of stretches, their (n, 2 x 64) chances, and their cells' progress."""
        if wide not in self._stages:
            route, table = self._corridor, self._corridor.table
            chosen = np.flatnonzero(table["slack"] < (math.inf if wide else _NARROW))
            chances = np.zeros((len(chosen), 2 * CELLS), np.float32)
            chances[:, :CELLS] = (
                table["share"][chosen, None] / SIDE
            )  # In the open, paths are straight.
            if len(near := np.flatnonzero(table["open"][chosen] == 0)):
                found, shape = (
                    np.asarray(self._model.predict(route.inputs(chosen[near]))),
                    (len(near), 2, CELLS),
                )
                if found.shape != shape:
                    raise ModelError(
                        f"the prediction must have the shape {shape}, got {found.shape}"
                    )
                chances[near] = found.reshape(len(near), -1)
            if not np.isfinite(chances).all():
                chances[:] = 0.0
            self._stages[wide] = chosen, chances, route.progress(chosen)
        return self._stages[wide]

    def _sweep(self, rng: np.random.Generator) -> Array:
        turn, self._sweeps = self._sweeps, self._sweeps + 1
        stage = self._stage(wide=turn >= _NARROW_SWEEPS and turn % 2 == 1)
        # A short route gets more to a cell, so that a sweep is worth its overhead.
        dense = max(_SHORT / (self._corridor.length + SIDE), 1.0)
        least = min(_LEAST * _GROWTH ** min(turn, 32), _MOST)
        shares = _TURNS * dense, _PATHS * dense, min(_LOOSER * turn, _LOOSEST), least, rng.random()
        while (count := sweep.draw(self._corridor, *stage, *shares, self._drawn)) > len(
            self._drawn
        ):
            self._drawn = np.empty((2 * count, 4))
        drawn = self._drawn[np.argsort(self._drawn[:count, 2], kind="stable")]
        points = drawn[:, :2] + (rng.random((count, 2)) - 0.5) * min(_JITTER * (1 + turn / 2), 1.0)
        states = self.problem.map.to_world(points)
        return posed(self.problem, states, drawn[:, 3], turn, rng) if count else self._waiting[:0]
