"""``loha``: the search of ``search.loha`` as a planner."""

import math
from typing import Any, Self

import numpy as np

from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.grid.astar import AStarPlanner, GridPlanner
from mlsbmp.planners.grid.learned import finish, heuristic_model, run_search
from mlsbmp.problem.base import Problem
from mlsbmp.search import car, guided
from mlsbmp.search.astar import entries
from mlsbmp.search.loha import EscapeNet, learned_escape

_SHARE = 0.7  # The share of the time limit that the car's search gets, unless a bound is asked for.
_USUAL_BOUND = 8.0


class LohaPlanner(GridPlanner):
    """Focal search for a car with speeds on a map's cells, with a learned local heuristic.

    Attributes:
        heuristic: A model; by default the shipped one.
        suboptimality: A bound on the cost over that of the best path on the lattice.
        crowding: The penalty on states in places that have been expanded often.
    """

    name = "loha"
    kernels = (learned_escape, *guided.KERNELS, *AStarPlanner.kernels)

    heuristic: Any = None
    suboptimality: float | None = None
    crowding: float | None = parameter(None, 0, 1000, kind=float)

    def prepare_for(self, problem: Problem) -> None:
        super().prepare_for(problem)
        car.car()  # The lattice is built on first use.

    def bind(self, problem: Problem) -> Self:
        ready = super().bind(problem)
        ready.heuristic = heuristic_model(ready.heuristic, EscapeNet, "search")
        return ready

    def solve(self, query: Query) -> None:
        # A disc needs a grid with more room, as the car's way does not lead through centres.
        problem = query.problem.modelled
        grid, centres = entries(problem)
        if radius := problem.robot.radius:
            grid = problem.map.grid_for(radius + 0.5**0.5 * problem.map.resolution)
        query.lap("prepare")
        if centres is None or not grid.portals.joins(*centres):
            finish(query, None)
            return
        ends = centres.astype(int).tolist()
        settings = {} if self.crowding is None else {"crowding": self.crowding}
        bound = self.suboptimality or _USUAL_BOUND
        search = self.heuristic.search(grid, *ends, bound, **settings)
        # Finding that the car has no way can outlast any limit. A bound that was asked for holds.
        seconds = math.inf if self.suboptimality else _SHARE * query.budget.seconds
        to_world = problem.map.to_world
        states = run_search(query, search, lambda state: to_world(car.positions(state)), seconds)
        start, goal = centres
        finish(query, None if states is None else np.vstack([start, car.positions(states), goal]))
