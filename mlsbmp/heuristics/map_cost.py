"""A learned cost-to-go on a map (after Gammell and Strub 2021, who review the idea).

What is learned: how the length of the true shortest path differs from the rough distance over the
map's portals, given the kinds of step along the route. If it is wrong, planning takes longer and
nothing else.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.heuristics.routes import INPUTS, describe_routes, route_inputs
from mlsbmp.maps.blocks import SIDE
from mlsbmp.maps.field import Field, apart, spread
from mlsbmp.maps.portals import region_at
from mlsbmp.models.network import Network, perceptron
from mlsbmp.native.kernels import FLOAT, OUT_ROW, ROWS, kernel, load
from mlsbmp.native.structs import Ptr
from mlsbmp.problem import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.values import FARTHEST, instance, numbers

_FIELDS_KEPT = 8
_BAND = (
    0.01,
    6.0,
)  # The best routes are longer than the shortest by at most this share and these cells.


def ratio(weights: Mapping[str, Any], inputs: Any) -> Any:
    """Return (n,) true lengths as multiples of the rough ones, in numpy or torch."""
    return 1 + 0.1 * perceptron(weights, "layer", inputs)[:, 0]


class MapCostNet(Network):
    """The network, which suits any map. ``MapCostToGo`` applies it to one."""

    method, inputs = "map-cost-to-go", "routes-1"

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
        self._model = (
            MapCostNet.shipped() if model is None else instance(model, MapCostNet, "model")
        )
        self._fields: dict[bytes, Field | None] = {}

    def estimate(self, q: Array, goal: Array) -> Array:
        """Return (n,) costs from (n, d) states to a (d,) goal; infinite where there is no way."""
        world, d = self.problem.map, self.problem.space.dimension
        states, goal = (
            numbers(q, (None, d), "the states", np.inf),
            numbers(goal, (d,), "the goal", FARTHEST),
        )
        if (key := goal.tobytes()) not in self._fields:
            if len(self._fields) >= _FIELDS_KEPT:
                self._fields.clear()
            field = self._field(goal)
            self._fields[key] = field and self._corrected(field.everywhere())
        costs = np.full(len(states), np.inf)
        if (field := self._fields[key]) is not None:
            _look_up(field, states, *world.origin, world.resolution, costs)
        return costs

    def focused(self, start: Array, goal: Array) -> "MapCostToGo":
        """Return an estimate for one query, which is far quicker to make.

        It is finite only near the best routes, and draws candidates there.
        """
        forth, back = self._field(start), self._field(goal)
        if forth is None or back is None or back.toward(forth, *_BAND).last < 0:
            return self
        forth.toward(back, *_BAND)
        near = _NearRoutes(self.problem, self._model)
        near.know(
            {start.tobytes(): self._corrected(forth), goal.tobytes(): self._corrected(back)}, forth
        )
        return near

    def _field(self, state: Array) -> Field | None:
        grid = self.problem.guide_grid
        source = self.problem.foothold(grid, state)
        return None if source is None else Field.at(grid.portals, source)

    def _corrected(self, field: Field) -> Field:
        ratios = ratio(self._model.arrays, route_inputs(field))
        field.mark_table["cost"][field.order_table[: field.count]] *= ratios
        return field


class _NearRoutes(MapCostToGo):
    def know(self, fields: dict[bytes, Field | None], band: Field) -> None:
        self._fields, self._band = fields, band

    def candidates(self, n: int, rng: np.random.Generator) -> Array:
        """Return (n, d) states around the portals of the best routes."""
        band, problem = self._band, self.problem
        chosen = band.order_table[rng.integers(band.count, size=n)]
        portals, cells = problem.guide_grid.portals.portal_table, (rng.random((2, n)) - 0.5) * SIDE
        cells += portals["x"][chosen], portals["y"][chosen]
        states = problem.map.to_world(cells.T)
        return (
            states
            if problem.space.flat
            else np.column_stack([states, rng.uniform(-np.pi, np.pi, n)])
        )


@kernel(Field, ROWS, FLOAT, FLOAT, FLOAT, FLOAT, OUT_ROW)
def _look_up(
    field: Ptr,
    states: Array,
    left: float,
    bottom: float,
    yaw: float,
    resolution: float,
    costs: Array,
) -> None:
    graph, cos, sin = field.graph, math.cos(yaw) / resolution, math.sin(yaw) / resolution
    for i in range(len(states)):
        x, y = states[i, 0] - left, states[i, 1] - bottom
        x, y = x * cos + y * sin, y * cos - x * sin
        region = region_at(graph, x, y)
        if region == field.home:
            costs[i] = apart(x - field.x, y - field.y)
        elif region >= 0:
            own = graph.regions + region
            for link in range(own.first, own.first + own.count):
                mark, portal = field.marks + graph.links[link], graph.portals + graph.links[link]
                if mark.beyond == region:  # From the end of its rope, as the field itself goes on.
                    rope = apart(portal.x - mark.x, portal.y - mark.y)
                    costs[i] = min(costs[i], mark.cost - rope + apart(x - mark.x, y - mark.y))
        costs[i] *= resolution


KERNELS = (spread, describe_routes, _look_up)
