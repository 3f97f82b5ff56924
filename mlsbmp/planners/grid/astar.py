"""``astar`` as a strategy."""

from mlsbmp.planners.core.query import Query
from mlsbmp.planners.geometric.rrt_connect import rrt_connect
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.search.astar import grid_path


def astar(query: Query) -> None:
    """Search the grid; where its centres hold no path, sample as ``rrt-connect`` does."""
    assert isinstance(query.problem, MapProblem)
    query.lap("prepare")
    path, expansions = grid_path(query.problem, query.budget.spent, query.samples_left)
    query.count_sample(expansions)
    query.lap("search")
    if path is not None:
        query.offer(query.polished(path))
    if not (query.solution or query.exhausted):
        query.fallbacks += 1
        rrt_connect(query)
