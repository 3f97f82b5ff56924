"""A model's chances for the cells of a corridor, and the samples that are drawn from them."""

import math
from typing import Any

import numpy as np

from mlsbmp.errors import ModelError
from mlsbmp.maps.blocks import SIDE
from mlsbmp.maps.grid_pyramid import Route
from mlsbmp.native.heap import Heap
from mlsbmp.protocols import Array
from mlsbmp.samplers.neural.corridor import CELLS, Corridor
from mlsbmp.samplers.neural.patches import patches
from mlsbmp.samplers.neural.sweep import Sweep, draw


class Prediction:
    """A model's answer for the first stretches of a corridor.

    Attributes:
        chances: (n, 2 x 64) chances: of lying on the path, then of a turn. If the model gives any
            that is not finite, all are zero.
    """

    def __init__(self, model: Any, route: Route, corridor: Corridor, count: int) -> None:
        self._corridor, world = corridor, route.level.map
        inputs, near, self._progress, self.chances = patches(corridor, count)
        if len(near):
            found = np.asarray(model.predict(inputs))
            if found.shape != (shape := (len(near), 2, CELLS)):
                raise ModelError(f"the prediction must have the shape {shape}, got {found.shape}")
            self.chances[near] = found.reshape(len(near), -1)
            if not math.isfinite(found.sum()):
                self.chances[:] = 0.0
        self._sweep = Sweep(*world.origin.tolist(), world.resolution * route.level.scale)
        self._sweep.heap = Heap.holding(4 * count + 256)

    def sweep(self, turn: int, seed: int) -> Array:
        """Return one sweep's (n, 3) x, y and heading in the map's frame, from start to goal.

        ``turn`` counts the sweeps before it. Later ones spread more widely.
        """
        sweep = self._sweep
        while True:
            sweep.random.state, out = seed, np.empty((sweep.heap.capacity, 3))
            count = draw(sweep, self._corridor, self.chances, self._progress, turn, out)
            if count <= len(out):
                return out[:count]
            sweep.heap = Heap.holding(2 * count)

    def image(self, height: int, width: int) -> np.ndarray:
        """Return each cell's chance ``[y, x]`` of lying on the path."""
        image, (row, cell) = np.zeros((height, width), np.float32), np.nonzero(self._progress >= 0)
        x, y = (self._corridor.table[axis][row].astype(int) for axis in "xy")
        image[y + cell // SIDE, x + cell % SIDE] = self.chances[row, cell]
        return image
