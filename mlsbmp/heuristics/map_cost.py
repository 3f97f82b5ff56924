"""A learned cost-to-go on a map (after Gammell and Strub 2021, who review the idea).

What is learned: how the length of the true shortest path differs from the rough distance over the
map's portals, given the kinds of step along the route. If it is wrong, planning takes longer and
nothing else.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp._support.values import FARTHEST, instance, numbers
from mlsbmp.errors import ModelError
from mlsbmp.heuristics.routes import INPUTS, describe_routes, route_inputs
from mlsbmp.maps.blocks import SIDE
from mlsbmp.maps.field import PortalField, apart, spread
from mlsbmp.maps.grid_pyramid import GridLevel, GridPyramid, Route
from mlsbmp.maps.portals import region_at
from mlsbmp.models.network import Network, perceptron
from mlsbmp.native.kernels import FLOAT, OUT_ROW, ROWS, kernel, load
from mlsbmp.native.structs import Ptr
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array

_FIELDS_KEPT, _COARSE_ROUNDS = 8, 2
_BAND = 0.01, 6.0  # The best routes are longer than the shortest by this share and these cells.


def ratio(weights: Mapping[str, Any], inputs: Any) -> Any:
    """Return (n,) true lengths as multiples of the rough ones, in numpy or torch."""
    return 1 + 0.1 * perceptron(weights, "layer", inputs)[:, 0]


class MapCostNet(Network):
    """A network that corrects rough distances on any map. ``MapCostToGo`` applies it to one.

    ``train("map-cost-to-go")`` returns one, and ``plan`` takes it as ``cost_to_go=``.
    """

    name = "map-cost-to-go"
    role = "cost_to_go"
    inputs = "routes-1"

    def prepare_for(self, problem: Any) -> None:
        """Refuse a problem that is not on a map, and load the estimate's compiled code."""
        MapProblem.behind(problem, self, "heuristics.MapCostToGo")
        load(*KERNELS)

    def bind(self, problem: Any) -> "MapCostToGo":
        """Return a ``MapCostToGo`` for a problem on a map."""
        return MapCostToGo(MapProblem.behind(problem, self, "heuristics.MapCostToGo"), self)

    def try_out(self) -> None:
        if (shape := perceptron(self.arrays, "layer", np.zeros((1, INPUTS))).shape) != (1, 1):
            raise ValueError(f"its layers give the shape {shape}")


class MapCostToGo:
    """Estimates the length of the shortest path on a problem's map, for a robot of its width.

    Args:
        problem: A problem from ``Problem.on_map``.
        model: A ``MapCostNet``; by default the shipped one.
    """

    def __init__(self, problem: MapProblem, model: MapCostNet | None = None) -> None:
        load(*KERNELS)
        self.problem = instance(problem, MapProblem, "problem")
        model = MapCostNet.shipped() if model is None else model
        self._model = instance(model, MapCostNet, "model")
        self._fields: dict[bytes, PortalField] = {}

    def bind(self, problem: Any) -> "MapCostToGo":
        """Return itself, as it serves any query on its map; or refuse another map."""
        self.problem.asked_as(problem, self)
        return self

    def estimate(self, q: Array, goal: Array) -> Array:
        """Return the estimated lengths of the shortest paths from some states to a goal.

        Args:
            q: (n, d) states: x and y in the map's frame, and perhaps a yaw, which is ignored.
            goal: A (d,) state.

        Returns:
            (n,) lengths in the map's unit; infinite where there is no path.
        """
        level, goal = self.problem.grids.fine.level, _planar(goal)
        states = numbers(q, (None, len(goal)), "the states", 1e3 * FARTHEST)
        if (field := self._fields.get(key := goal.tobytes())) is None:
            source = level.free_point(level.map.to_cells(goal))
            if source is None:
                return np.full(len(states), np.inf)
            field = _corrected(PortalField.at(level.grid.portals, source).everywhere(), self._model)
            if len(self._fields) >= _FIELDS_KEPT:
                self._fields.clear()
            if field.home >= 0:  # Otherwise it was cut short.
                self._fields[key] = field
        return _costs(field, level, states)

    def focused(self, start: Array, goal: Array) -> "_NearRoutes":
        """Return an estimate for one start and goal, which is far quicker to make.

        It is finite only near the best routes between the two, and also offers samples there.
        """
        problem, ends = self.problem, np.array([start, _planar(goal)])
        if ends[:, :2].tolist() == [problem.start[:2].tolist(), problem.goal[:2].tolist()]:
            return _NearRoutes(problem.grids, ends, self._model)
        return _NearRoutes(GridPyramid(problem.robot, problem.map, ends), ends, self._model)


class _NearRoutes:
    """Costs to a query's two ends, which are finite only near its best routes."""

    def __init__(self, pyramid: GridPyramid, ends: Array, model: MapCostNet) -> None:
        self._pyramid, self._ends, self._model, self._rounds = pyramid, ends, model, 0
        self._follow(pyramid.coarse)

    def _follow(self, route: Route) -> None:
        self._level, graph = route.level, route.level.grid.portals
        forth, back = PortalField.at(graph, route.start), PortalField.at(graph, route.goal)
        back.toward(forth, *_BAND)
        forth.toward(back, *_BAND)
        self._forth, self._back = (_corrected(field, self._model) for field in (forth, back))

    def estimate(self, q: Array, goal: Array) -> Array:
        to_goal = goal.tolist() == self._ends[1].tolist()
        return _costs(self._back if to_goal else self._forth, self._level, q)

    def candidates(self, n: int, rng: np.random.Generator) -> Array:
        """Return (n, d) states around the portals of the best routes."""
        if self._rounds == _COARSE_ROUNDS and self._level.scale > 1:
            self._follow(self._pyramid.fine)
        self._rounds, band, d = self._rounds + 1, self._forth, self._ends.shape[1]
        if not band.count:
            return np.empty((0, d))
        chosen = band.order_table[rng.integers(band.count, size=n)]
        portals, cells = self._level.grid.portals.portal_table, (rng.random((2, n)) - 0.5) * SIDE
        cells[0] += portals["x"][chosen]
        cells[1] += portals["y"][chosen]
        points = self._level.to_world(cells.T)
        return points if d == 2 else np.column_stack([points, rng.uniform(-np.pi, np.pi, n)])


def _planar(goal: Array) -> Array:
    if len(goal := numbers(goal, (None,), "the goal", FARTHEST)) not in (2, 3):
        raise ModelError("a MapCostToGo is made for a space of x and y, or x, y and yaw")
    return goal


def _corrected(field: PortalField, model: MapCostNet) -> PortalField:
    """Multiply a field's rough distances by the network's ratios, in place, and return it."""
    ratios = ratio(model.arrays, route_inputs(field))
    field.mark_table["cost"][field.order_table] *= ratios
    return field


def _costs(field: PortalField, level: GridLevel, states: Array) -> Array:
    costs, world = np.full(len(states), np.inf), level.map
    _look_up(field, states, *world.origin.tolist(), world.resolution * level.scale, costs)
    return costs


@kernel(PortalField, ROWS, FLOAT, FLOAT, FLOAT, FLOAT, OUT_ROW)
def _look_up(
    field: Ptr,
    states: Array,
    left: float,
    bottom: float,
    yaw: float,
    resolution: float,
    costs: Array,
) -> None:
    """Write each state's cost, by way of the portals of its region."""
    graph, cos, sin = field.graph, math.cos(yaw) / resolution, math.sin(yaw) / resolution
    for i in range(len(states)):
        x, y = states[i, 0] - left, states[i, 1] - bottom
        x, y = x * cos + y * sin, y * cos - x * sin
        region = region_at(graph, x, y)
        if region == field.home >= 0:
            costs[i] = apart(x - field.x, y - field.y)
        elif min(region, field.home) >= 0:
            record = graph.regions + region
            for link in range(record.first, record.first + record.count):
                mark, portal = field.marks + graph.links[link], graph.portals + graph.links[link]
                if mark.beyond == region:  # Straight on from the route's last corner.
                    leg = apart(portal.x - mark.x, portal.y - mark.y)
                    costs[i] = min(costs[i], mark.cost - leg + apart(x - mark.x, y - mark.y))
        costs[i] *= resolution


KERNELS = (spread, describe_routes, _look_up)
