"""What is cheap to know about a scene and a query: the selector's input, in training and in use.

Results store these numbers, so a change to them is a new format of the results and of the model.
"""

import functools
import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp.maps.grid import Grid
from mlsbmp.maps.raster import Bits, is_blocked
from mlsbmp.native.kernels import OUT_ROW, ROWS, kernel, load, routine
from mlsbmp.native.structs import Ptr
from mlsbmp.protocols import Array

_ALONG, _AROUND, _RAYS, _LONGEST_RAY, _MOST_CELLS = 16, 16, 16, 256, 8192
_NEAR, _FAR = 0.015, 0.06  # Shares of the space's extent.


@functools.cache
def _probes(dimension: int) -> tuple[Array, Array]:
    """Return states along the line and around its ends: shares of the way, and offsets."""
    ways = np.sin(np.arange(1, _AROUND // 2 + 1)[:, None] * np.sqrt(np.arange(dimension) + 2) * 99)
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    around = np.vstack([radius * side * ways for radius in (_NEAR, _FAR) for side in (1, -1)])
    shares = np.concatenate([np.linspace(0, 1, _ALONG), np.repeat([0.0, 1.0], len(around))])
    return shares[:, None], np.vstack([np.zeros((_ALONG, dimension)), around, around])


def of_arm(problem: Any) -> Array:
    """Return the size of the query, and the proxy's clearance along and around its line."""
    space, (shares, offsets) = problem.space, _probes(len(problem.start))
    states = problem.start + shares * (problem.goal - problem.start) + space.extent * offsets
    gaps = problem.default_component("proxy").bind(problem).clearance(states)
    gaps /= problem.robot.skeleton.span
    line, around = gaps[:_ALONG].tolist(), gaps[_ALONG:].reshape(2, 2, _AROUND)
    free, mean = (around > 0).sum(axis=2).tolist(), around.sum(axis=2).tolist()
    tight, loose = sorted(
        zip(free, mean, (line[0], line[-1]), strict=True), key=lambda e: sum(e[0])
    )
    return np.array(
        [
            *(space.dimension, len(problem.scene), problem.direct / (space.extent or 1.0)),
            *(min(line), sum(line), sum(gap < 0 for gap in line), min(line[0], line[-1])),
            *(*tight[0], *tight[1], tight[2], *loose[0], *loose[1], loose[2]),
        ]
    )


@routine
def _free_run(bits: Ptr, x: float, y: float, angle: float) -> int:
    dx, dy, run = math.cos(angle), math.sin(angle), 1
    while run < _LONGEST_RAY and not is_blocked(bits, int(x + run * dx), int(y + run * dy)):
        run += 1
    return run


@kernel(Bits, ROWS, OUT_ROW)
def look_around(bits: Ptr, ends: Array, out: Array) -> None:
    """Write the line's blocked share and walls; then each end's mean view, and its longest."""
    dx, dy = ends[1, 0] - ends[0, 0], ends[1, 1] - ends[0, 1]
    steps, before = int(min(abs(dx) + abs(dy), _MOST_CELLS)) + 1, 0
    for k in range(6):
        out[k] = 0.0
    for i in range(steps):
        x, y = ends[0, 0] + dx * i / steps, ends[0, 1] + dy * i / steps
        blocked = 1 if is_blocked(bits, int(x), int(y)) else 0
        out[0], out[1], before = out[0] + blocked / steps, out[1] + (blocked > before), blocked
    for end in range(2):
        for ray in range(_RAYS):
            run = _free_run(bits, ends[end, 0], ends[end, 1], (ray + 0.3) * 2 * math.pi / _RAYS)
            out[2 + end] += math.log(run) / _RAYS
            out[4 + end] = max(out[4 + end], math.log(run))


def _kept_with_grid(measure: Callable[[Grid], list[float]]) -> Callable[[Grid], list[float]]:
    kept = weakref.WeakKeyDictionary[Grid, list[float]]()
    return lambda grid: kept.get(grid) or kept.setdefault(grid, measure(grid))


@_kept_with_grid
def _texture(grid: Grid) -> list[float]:
    """Return how much is free, and how ragged that is."""
    free = max(int(np.bitwise_count(~grid.words).sum()), 1)
    rim = int(np.bitwise_count(grid.words[1:] ^ grid.words[:-1]).sum())
    return [math.log(free), free / (grid.width * grid.height), math.log((rim + 1) / free)]


@_kept_with_grid
def _passages(grid: Grid) -> list[float]:
    """Return how many there are, how many for each region, and the share of narrow ones."""
    widths, count = grid.portals.portal_table["width"], max(grid.portals.count, 1)
    return [math.log(count), count / max(grid.portals.region_count, 1), (widths < 3).sum() / count]


def on_map(problem: Any) -> Array:
    """Return the map's texture and the view from the ends, from grids that planners use too."""
    world, robot, seen = problem.map, problem.robot, np.empty(6)
    ends, route = world.to_cells([problem.start, problem.goal]), problem.grids.coarse
    load(look_around)
    look_around((grid := problem.grids.grid).bits, ends, seen)
    texture, far, (share, walls, *views) = _texture(grid), math.dist(*ends) + 1, seen.tolist()
    squeezed = route.level.scale == 1 and route.level.grid is not grid
    return np.array(
        [
            *(*texture, math.log(far), math.log(far) - texture[0] / 2, math.log(far) + texture[2]),
            *(
                share,
                math.log1p(walls),
                share * far / (walls + 1),
                *sorted(views[:2]),
                min(views[2:]),
            ),
            *(route.level.scale, *_passages(route.level.grid), squeezed, route.is_direct),
            *(robot.half_width / world.resolution, robot.reach / world.resolution),
            *((robot.turning_radius or 0.0) / world.resolution, robot.car == "dubins"),
        ]
    )


def of_vehicle(problem: Any) -> Array:
    """Return the size of the query, and the free share of states along and around its line."""
    validator, vehicle = problem.validator(), problem.robot
    shares, offsets = _probes(2)
    states = problem.start + shares * (problem.goal - problem.start)
    side = math.hypot(*np.ptp(problem.space.bounds[:2], axis=1))
    states[:, :2] += 2 * side * offsets
    free = np.array([validator.allows(state) for state in states.tolist()]).reshape(-1, _AROUND)
    sizes = vehicle.dimension, len(vehicle.control_bounds), problem.direct, problem.direct / side
    return np.array([*sizes, *free.mean(axis=1)])
