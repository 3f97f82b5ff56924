"""``learned-astar``: the search of ``search.cost_table`` as a planner."""

import math
from typing import Any, Self

import numpy as np

from mlsbmp.planners.core import tree_search
from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.planners.geometric.rrt_star import InformedRRTstarPlanner
from mlsbmp.planners.grid.astar import GridPlanner, fall_back
from mlsbmp.planners.grid.learned import heuristic_model, run_search, turns
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array, Sampler
from mlsbmp.search import guided
from mlsbmp.search.cost_table import CostTable, TableNet, read_table, table_for, table_search
from mlsbmp.search.primitives import KERNELS as PRIMITIVE_KERNELS
from mlsbmp.search.primitives import Primitives


class LearnedAStarPlanner(GridPlanner):
    """A* on a lattice of positions and headings, under a learned table of costs.

    Attributes:
        heuristic: A model, or any object with ``table(free, distances, goal)``; by default the
            shipped model.
        suboptimality: A bound on the cost over that of the best path on the lattice.
        sampler: For ``neural-rrtstar``, which it falls back on.
        weight: How much the table counts, against the cost so far.
    """

    name = "learned-astar"
    needs = "sampler"
    takes_headings = True
    kernels = (
        *(read_table, *PRIMITIVE_KERNELS, *guided.KERNELS),
        *(*InformedRRTstarPlanner.kernels, *tree_search.KERNELS),
    )

    heuristic: Any = None
    suboptimality: float | None = None
    sampler: Sampler | None = None
    weight: float = parameter(1.2, 0, 1000)

    def bind(self, problem: Problem) -> Self:
        ready = super().bind(problem)
        call = "table(free, distances, goal)"
        ready.heuristic = heuristic_model(ready.heuristic, TableNet, "predict", call)
        return ready

    def solve(self, query: Query) -> None:
        problem = query.problem.modelled
        if (problem.start == problem.goal).all():
            TreeSearch(query).solve()
            return
        verifier = query.validator if problem is query.problem else problem.validator()
        primitives = Primitives(verifier, tiles=problem.tiles)
        ends = primitives.entries(problem.start, problem.goal)
        query.lap("prepare")
        if ends is not None:
            table = table_for(self.heuristic, primitives, ends, query.budget.spent)
            search = table_search(table, primitives, ends)
            search.ratio = 1 / (1 + self.weight)
            search.bound = self.suboptimality or 0.0
            query.lap("predict")
            states = run_search(query, search, primitives.poses)
            if query.keeps_tree:
                query.guidance = _on_cells(table, primitives, problem)
            if states is not None:
                poses = primitives.poses(states[turns(states)])
                path = _without_repeats(np.vstack([problem.start, poses, problem.goal]))
                query.offer(query.shortened(path))
        query.budget.target = math.inf  # The default planner's first path will do.
        fall_back(query, InformedRRTstarPlanner())


def _on_cells(table: CostTable, primitives: Primitives, problem: MapProblem) -> Array:
    """Return the least cost ``[y, x]`` of any heading, in the map's units; NaN without any."""
    costs, (x, y), pitch = np.full(primitives.valid.shape, np.nan), table.corner, primitives.pitch
    least = np.where(np.isfinite(lowest := table.costs.min(axis=0)), lowest, np.nan)
    costs[y : y + len(least), x : x + least.shape[1]] = least * pitch * problem.map.resolution
    return costs[np.ix_(*(np.arange(n) // pitch for n in problem.map.occupancy.shape))]


def _without_repeats(points: Array) -> Array:
    """Drop each inner point that is the same as the next, or as the first."""
    kept = np.abs(np.diff(points, axis=0, append=np.inf)).max(axis=1) > 1e-9
    kept &= np.abs(points - points[0]).max(axis=1) > 1e-9
    kept[[0, -1]] = True
    return points[kept]
