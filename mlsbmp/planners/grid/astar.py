"""``astar``, and what all planners on a map's cells share."""

from typing import ClassVar

from mlsbmp.planners.core import tree_search
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.search import best_first
from mlsbmp.search.astar import grid_path


class GridPlanner(Planner):
    """A planner that needs a map. Its query's ``problem.modelled`` is a ``MapProblem``."""

    takes_headings: ClassVar[bool] = False
    """Whether it also plans for a footprint or a car."""

    def unsuited(self, problem: Problem) -> str | None:
        if reason := super().unsuited(problem):
            return reason
        on_map = isinstance(problem.modelled, MapProblem)
        if not (on_map and (self.takes_headings or problem.space.flat)):
            robots = "" if self.takes_headings else " for a point or a disc"
            return f"{self.name} plans{robots} on a map only"
        return None


class AStarPlanner(GridPlanner):
    """A* on a map's cells, for a point or a disc.

    Where the cells' centres hold no path, it samples as ``rrt-connect`` does.
    """

    name = "astar"
    kernels = (*best_first.KERNELS, *tree_search.KERNELS)

    def solve(self, query: Query) -> None:
        query.lap("prepare")
        path, expansions = grid_path(query.problem.modelled, query.budget.spent, query.samples_left)
        query.samples += expansions
        query.lap("search")
        if path is not None:
            query.offer(query.shortened(path))
        if not (query.solution or query.done):
            query.fallbacks += 1
            tree_search.TreeSearch(query).solve()


def fall_back(query: Query, planner: Planner) -> None:
    """Go on with a complete planner, if there is no solution yet and the budget allows."""
    if not (query.solution or query.done):
        query.fallbacks += 1
        planner.solve(query)
