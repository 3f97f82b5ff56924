"""Drawing a *sweep*: samples all along a corridor, in order from the start to the goal."""

import math

import numpy as np

from mlsbmp.maps.blocks import SIDE
from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import INT, OUT_ROWS, SINGLES, inline, kernel, routine
from mlsbmp.native.lanes import WIDTH, lane, minimum, root, splat, where
from mlsbmp.native.random import Random, uniform
from mlsbmp.native.structs import F64, Ptr, Struct, data, floats, load_lanes, stack_lanes
from mlsbmp.protocols import Array
from mlsbmp.samplers.neural.corridor import CELLS, Corridor

_TURNS, _PATHS = 5.0, 0.05  # The samples for each expected corner, and each cell of path.
_SHORT = 250.0  # Cells. A shorter route gets more, so that a sweep is worth its overhead.
_LOOSER, _LOOSEST = 0.005, 0.1  # The weight of unlikely cells: what a sweep adds, and its limit.
# Samples for a cramped region of the best route: at first, the factor for each sweep, and at most.
_LEAST, _GROWTH, _MOST = 1.0, 2.5, 16.0
# Those are also spread evenly, for what the network misses: in the first sweeps, then now and then.
_EVEN_UNTIL, _EVEN_EVERY = 7, 6
_JITTER = 0.4  # The part of its cell that a sample of the first sweep can fall in.


class Sweep(Struct):
    """Where a grid lies in the world, with the random numbers and the queue for drawing on it."""

    _fields_ = (
        ("x", F64),
        ("y", F64),
        ("yaw", F64),
        ("resolution", F64),
        ("random", Random),
        ("heap", Heap),
    )


@inline
def _weigh(chances: Ptr, progress: Ptr, dense: float, loose: float, weights: Ptr) -> float:
    """Write how many samples each cell of a stretch should get, and return their sum."""
    total = splat(0.0)
    for k in range(CELLS // WIDTH):
        on_path, turn = load_lanes(chances + k * WIDTH), load_lanes(chances + (CELLS + k * WIDTH))
        weight = dense * (_PATHS * on_path + _TURNS * turn)
        inside = (load_lanes(progress + k * WIDTH) >= 0) & (weight > 0)
        weights[k] = where(inside, minimum(weight + loose * root(weight), 1.0), 0.0)
        total += weights[k]
    mass = 0.0
    for k in range(WIDTH):
        mass += lane(total, k)
    return mass


@routine
def _choose(sweep: Ptr, corridor: Ptr, chances: np.ndarray, progress: np.ndarray, turn: int) -> int:
    """Queue cells by their progress, as far as there is room, and return how many were drawn.

    This is systematic sampling: one cell is drawn for each unit of the running total of the
    weights, so none is missed for long by bad luck.
    """
    weights, count, due = stack_lanes(CELLS // WIDTH), 0, uniform(sweep.random)
    dense = max(_SHORT / (corridor.forth.length + SIDE), 1.0)
    loose, least = min(_LOOSER * turn, _LOOSEST), min(_LEAST * _GROWTH ** min(turn, 32), _MOST)
    spread = (least - _LEAST) / CELLS if turn < _EVEN_UNTIL or turn % _EVEN_EVERY == 0 else 0.0
    for i in range(len(chances)):
        stretch, along = corridor.stretches + i, data(progress) + CELLS * i
        mass = _weigh(data(chances) + 2 * CELLS * i, along, dense, loose, weights)
        # No part of the best route goes without samples, which keeps them connected.
        scale = max(least * stretch.tight / mass, 1.0) if stretch.chosen and mass > 0 else 1.0
        even = spread * stretch.tight if stretch.chosen and mass > 0 else 0.0
        if mass * scale < due and even == 0:
            due -= mass * scale
            continue
        for cell in range(CELLS):
            due -= min(floats(weights)[cell] * scale + even * (along[cell] >= 0), 1.0)
            if due < 0:
                if count < sweep.heap.capacity:
                    push(sweep.heap, along[cell], CELLS * i + cell)
                count, due = count + 1, due + 1
    return count


@kernel(Sweep, Corridor, SINGLES, SINGLES, INT, OUT_ROWS)
def draw(
    sweep: Ptr, corridor: Ptr, chances: np.ndarray, progress: np.ndarray, turn: int, out: Array
) -> int:
    """Return how many samples a sweep has; if they fit, write x, y and heading from start to goal.

    Later turns spread more widely.
    """
    sweep.heap.count = 0
    count = _choose(sweep, corridor, chances, progress, turn)
    cos, sin = math.cos(sweep.yaw) * sweep.resolution, math.sin(sweep.yaw) * sweep.resolution
    jitter = min(_JITTER * (1 + turn / 2), 1.0)
    for k in range(count if count <= min(len(out), sweep.heap.capacity) else 0):
        index, cell = divmod(pop(sweep.heap), CELLS)
        stretch = corridor.stretches + index
        x = stretch.x + cell % SIDE + 0.5 + jitter * (uniform(sweep.random) - 0.5)
        y = stretch.y + cell // SIDE + 0.5 + jitter * (uniform(sweep.random) - 0.5)
        out[k, 0], out[k, 1] = sweep.x + x * cos - y * sin, sweep.y + x * sin + y * cos
        out[k, 2] = stretch.heading + sweep.yaw
    return count
