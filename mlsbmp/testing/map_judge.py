"""An independent judge of paths on maps: shapely's geometry, along OMPL's own motions."""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np
import shapely
from scipy import ndimage

from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import setup_in
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result

_STEP = 0.1  # Cells between the poses that are looked at.


def outlines(
    robot: MobileRobot, poses: Array, convert: Callable[[Array], Array] = np.asarray
) -> np.ndarray:
    """Return shapely's polygons of a footprint at (n, 3) poses, or a disc's centres as points.

    ``convert`` takes (..., 2) positions from the world's frame to that of the shapes.
    """
    if robot.footprint is None:
        return shapely.points(convert(poses[:, :2]))
    turned = np.exp(1j * poses[:, 2:]) * (robot.footprint @ [1, 1j])
    return shapely.polygons(convert(poses[:, None, :2] + np.stack([turned.real, turned.imag], -1)))


def _misses_ends(problem: MapProblem, path: Array) -> bool:
    has_start = np.allclose(path[0], problem.start, rtol=0, atol=1e-9)
    return not (has_start and problem.tolerance.admits(problem.goal, path[-1]))


class MapJudge:
    """Finds contacts of paths with one map's cells."""

    def __init__(self, world: Map) -> None:
        self._map = world
        self._blocked = blocked = np.pad(world.grid.blocked, 1, constant_values=True)
        # A path that starts in free space meets a cell on the rim of an obstacle first.
        y, x = np.nonzero(blocked & ndimage.binary_dilation(~blocked, np.ones((3, 3), bool)))
        self._rim = shapely.STRtree(shapely.box(x - 1, y - 1, x, y))

    def touches(self, problem: MapProblem, path: Array) -> bool:
        """Say whether the robot touches anything on a path, or the path misses its ends."""
        if _misses_ends(problem, path):
            return True
        world, robot = self._map, problem.robot
        if problem.space.flat:
            edges = np.stack([path, np.vstack([path[1:], path[-1]])], 1)
            shapes = shapely.linestrings(world.to_cells(edges))
        else:
            shapes = outlines(robot, self._poses(problem, path), world.to_cells)
        x, y = np.floor(shapely.get_coordinates(shapes[0])[0]).astype(int) + 1
        if not (0 < x <= world.width and 0 < y <= world.height) or self._blocked[y, x]:
            return True
        if not robot.radius:
            return bool(self._rim.query(shapes, "intersects").size)
        return bool(self._rim.query(shapes, "dwithin", robot.radius / world.resolution).size)

    def _poses(self, problem: MapProblem, path: Array) -> Array:
        setup = setup_in(problem.space, problem.start, problem.goal)
        motions, parts = OmplSpace(setup.getSpaceInformation()), [path[:1]]
        for a, b in itertools.pairwise(path):
            steps = math.ceil(motions.distance(a, b) / (_STEP * self._map.resolution))
            parts.append(motions.interpolate(a, b, np.linspace(0, 1, 2 + steps)))
        return np.concatenate(parts)


map_judge = functools.lru_cache(16)(MapJudge)
"""Returns the judge of a map. Making one takes far longer than judging a path does."""


def map_fault(problem: MapProblem, result: Result) -> str | None:
    """Return what is wrong with a result's path on a map, or None."""
    if _misses_ends(problem, result.path):
        return "the path does not lead from the start to the goal"
    touching = map_judge(problem.map).touches(problem, result.path)
    return "shapely finds the robot touching a blocked cell" if touching else None
