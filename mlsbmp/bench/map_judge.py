"""An independent judge of paths on maps: shapely's geometry, along OMPL's own motions."""

import itertools
import math

import numpy as np
import shapely
from scipy import ndimage

from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import setup_in
from mlsbmp.maps.map import Map
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array

_STEP = 0.1  # Cells between the poses that are looked at.


class MapJudge:
    """Finds contacts of paths with one map's cells."""

    def __init__(self, world: Map) -> None:
        self._map, blocked = world, np.pad(world.occupancy != 0, 1, constant_values=True)
        # A path that starts in free space meets a cell on the rim of an obstacle first.
        y, x = np.nonzero(blocked & ndimage.binary_dilation(~blocked, np.ones((3, 3), bool)))
        self._blocked, self._rim = blocked, shapely.STRtree(shapely.box(x - 1, y - 1, x, y))

    def touches(self, problem: MapProblem, path: Array) -> bool:
        """Say whether the robot touches anything on a path, or the path misses its ends."""
        if not np.allclose(path[[0, -1]], [problem.start, problem.goal], rtol=0, atol=1e-9):
            return True
        world, robot = self._map, problem.robot
        if problem.space.flat:
            shapes = shapely.linestrings(
                world.to_cells(np.stack([path, np.vstack([path[1:], path[-1]])], 1))
            )
        else:
            poses, corners = self._poses(problem, path), robot.footprint
            corners = np.zeros(1) if corners is None else corners @ [1, 1j]
            placed = (poses[:, :2] @ [1, 1j])[:, None] + np.exp(1j * poses[:, 2:]) * corners
            cells = world.to_cells(np.stack([placed.real, placed.imag], axis=-1))
            shapes = (
                shapely.points(cells[:, 0]) if robot.footprint is None else shapely.polygons(cells)
            )
        x, y = np.floor(shapely.get_coordinates(shapes[0])[0]).astype(int) + 1
        if not (0 < x <= world.width and 0 < y <= world.height) or self._blocked[y, x]:
            return True
        if not robot.radius:
            return bool(self._rim.query(shapes, "intersects").size)
        return bool(self._rim.query(shapes, "dwithin", robot.radius / world.resolution).size)

    def _poses(self, problem: MapProblem, path: Array) -> Array:
        setup = setup_in(problem.space, problem.start, problem.goal)
        motions, step = OmplSpace(setup.getSpaceInformation()), _STEP * self._map.resolution
        parts = [
            motions.interpolate(
                a, b, np.linspace(0, 1, 2 + math.ceil(motions.distance(a, b) / step))
            )
            for a, b in itertools.pairwise(path)
        ]
        return np.concatenate([path[:1], *parts])
