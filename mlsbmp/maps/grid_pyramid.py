"""The grids, coarse and fine, on which the learned map models predict routes for one query."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from mlsbmp.maps.grid import Grid
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.raster import CLEAR, Bits, Planes, capsule_hit, is_blocked
from mlsbmp.maps.taut import taut_length
from mlsbmp.native.kernels import FLOAT, INT, kernel, load
from mlsbmp.native.structs import Ptr
from mlsbmp.protocols import Array

_ROOM = 1.25  # Routes for a robot with a heading keep this many half widths clear, if they can.
_FARTHEST_FREE_POINT = 256  # In cells.
_SLOW = 1e6  # Dilating is slow beyond this many words of a grid times cells of radius.


@kernel(Planes, Bits, INT, FLOAT, FLOAT, INT)
def nearest_in_sight(planes: Ptr, bits: Ptr, scale: int, x: float, y: float, reach: int) -> int:
    """Return the nearest free cell of a coarser grid whose centre a point sees, or -1."""
    found, least = -1, math.inf
    for row in range(int(y) - reach, int(y) + reach + 1):
        for column in range(int(x) - reach, int(x) + reach + 1):
            to_x, to_y = column + 0.5, row + 0.5
            far = (to_x - x) ** 2 + (to_y - y) ** 2
            if far >= least or is_blocked(bits, column, row):
                continue
            if capsule_hit(planes, x * scale, y * scale, to_x * scale, to_y * scale, 0.0) == CLEAR:
                found, least = row * bits.width + column, far
    return found


@dataclass(frozen=True)
class GridLevel:
    """A grid over a map, each of whose cells covers ``scale`` by ``scale`` of the map's."""

    map: Map
    grid: Grid
    scale: int
    reach: float
    """How far from a free cell a valid state can be, in the map's cells."""

    def to_world(self, cells: Array) -> Array:
        """Return (..., 2) points, given in this grid's cells, in the map's frame and units."""
        return self.map.to_world(cells * self.scale)

    def free_point(self, cells: Array) -> Array | None:
        """Convert a point from the map's cells to this grid's.

        Where this grid is blocked, return the nearest free cell centre that the point can see
        instead, or None if there is none.
        """
        point = cells / self.scale
        if self.grid.portals.region(point) >= 0:
            return point
        if not (0 < cells[0] < self.map.width and 0 < cells[1] < self.map.height):
            return None
        reach = min(2 + int(self.reach / self.scale), _FARTHEST_FREE_POINT)
        cell = nearest_in_sight(self.map.grid.planes, self.grid.bits, self.scale, *point, reach)
        return None if cell < 0 else np.array(divmod(cell, self.grid.width)[::-1]) + 0.5


@dataclass(frozen=True, eq=False)
class Route:
    """A grid level, with a start and a goal in its cells that are connected on it.

    The start and goal are NaN if no level connects them.
    """

    level: GridLevel
    start: Array
    goal: Array
    is_direct: bool = False
    """Whether the start and goal are the query's, and not free cells near them."""


class GridPyramid:
    """A query's ``Route`` on grids of several resolutions, each made when it is first needed.

    Args:
        robot: The robot, by whose width the obstacles are grown.
        world: The map.
        ends: The (2, d) start and goal.
    """

    def __init__(self, robot: MobileRobot, world: Map, ends: Array) -> None:
        load(nearest_in_sight)
        self._robot, self._map = robot, world
        self._ends, self._cells = ends, world.to_cells(ends)
        width = robot.half_width
        self._radius = width * (_ROOM if len(robot.joint_names) > 2 else 1.0)
        self._reach = self._radius / world.resolution
        # The radius and ``anywhere`` of each grid to try, from the most room to the least.
        self._sizes = [(self._radius, False), (width, False)]
        self._sizes += [(radius, True) for radius in (width, width / 2, 0.0)]

    @property
    def grid(self) -> Grid:
        """The grid at the map's resolution, with obstacles grown by the preferred clearance."""
        return self._map.grid_for(self._radius)

    @functools.cached_property
    def coarse(self) -> Route:
        """The route on the coarsest grid that connects the ends, which is the quickest to search.

        That grid may have lost a narrow door, so the route may go a long way round.
        """
        grids = self.grid.coarser
        routes = (self._route(grids[k], 2 << k) for k in reversed(range(len(grids))))
        return next(filter(None, routes), None) or self.fine

    @functools.cached_property
    def fine(self) -> Route:
        """The route at the map's resolution, with the most clearance that connects the ends."""
        world = self._map
        routes = (self._route(world.grid_for(r, anywhere=loose), 1) for r, loose in self._sizes)
        nowhere = np.full(2, math.nan)
        failed = Route(GridLevel(world, world.grid, 1, 0), nowhere, nowhere)
        return next(filter(None, routes), failed)

    @functools.cached_property
    def snug(self) -> list[Route]:
        """Routes with less clearance than ``fine``, down to doors that the robot may just fit."""
        routes, seen = list[Route](), self.fine.level.grid.words
        for radius, loose in self._sizes[:3]:
            grid = self._map.grid_for(radius, anywhere=loose)
            if (seen & ~grid.words).any() and (route := self._route(grid, 1)):
                routes, seen = [*routes, route], grid.words
        return routes

    @functools.cached_property
    def length(self) -> float:
        """The length of the best route, pulled taut, in the map's units; NaN if there is none.

        It is mostly within half a percent of a disc's shortest path.
        """
        if math.isnan(self.fine.start[0]):
            return math.nan
        world, radius = self._map, self._robot.half_width / self._map.resolution
        length = min(
            taut_length(
                route.level.grid.portals, world.grid.planes, route.start, route.goal, radius
            )
            for route in (
                self.fine,
                *self.snug[-1:],
            )  # A door that is closed on one may be a shortcut.
        )
        return length * world.resolution if 0 < length < math.inf else math.nan

    def prepare(self) -> None:
        """On a large map, derive the grids now, as doing so later would break a time limit."""
        if self._map.grid.words.size * (1 + self._reach) > _SLOW:
            _ = self.coarse, self.snug

    def is_cut_off(self) -> bool:
        """Say whether it is certain that no path joins the ends, which must be valid."""
        if self._robot.footprint is None:  # Most queries then need no graph of the whole grid.
            route = self.coarse
            if route.level.scale > 1 and route.is_direct:
                return False
        centres, radius = self._robot.core(self._ends)
        if self._map.inscribed:  # Those cells are closed to the origin alone.
            centres, radius = self._ends, self._robot.inscribed
        graph = self._map.grid_for(radius, anywhere=True).portals
        return not graph.joins(*self._map.to_cells(centres))

    def _route(self, grid: Grid, scale: int) -> Route | None:
        level = GridLevel(self._map, grid, scale, self._reach)
        if grid.portals.joins(*(ends := self._cells / scale).tolist()):
            return Route(level, ends[0], ends[1], True)
        start, goal = map(level.free_point, self._cells)
        if start is None or goal is None or not grid.portals.joins(start, goal):
            return None
        return Route(level, start, goal)
