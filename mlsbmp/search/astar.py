"""Plain A* on a map's cells for a point or a disc, and how a query's ends join those cells."""

from collections.abc import Callable
from typing import cast

import numpy as np

from mlsbmp.maps.grid import Grid
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.search.best_first import GridSearch
from mlsbmp.verify.map_verifier import MapVerifier

_REACH = 2  # Cells, within which an end is joined to a cell's centre.


def entries(problem: MapProblem) -> tuple[Grid, Array | None]:
    """Join a query's start and goal to the centres of free cells nearby.

    Returns:
        The robot's grid, and the (2, 2) centres in cells; None for those if an end cannot be
        joined.
    """
    world, verifier = problem.map, cast(MapVerifier, problem.query_validator())
    grid, found = world.grid_for(problem.robot.radius), []
    reach = _REACH + 2 * problem.margin / world.resolution  # A start may lie within the margin.
    for end in (problem.start, problem.goal):
        centres = grid.nearest_free(world.to_cells(end), reach)
        joined = (c for c in centres if verifier.joins(*end, 0, *world.to_world(c), 0))
        found.append(next(joined, None))
    return grid, None if found[0] is None or found[1] is None else np.array(found)


def between_ends(problem: MapProblem, corners: Array) -> Array:
    """Return the path from the start to the goal by way of (n, 2) points in cells."""
    inner, ends = problem.map.to_world(corners), np.array([problem.start, problem.goal])
    gaps = np.linalg.norm(inner[:, None] - ends, axis=2).min(axis=1)
    return np.vstack([ends[0], inner[gaps > 1e-9 * problem.map.resolution], ends[1]])


def grid_path(
    problem: MapProblem, should_stop: Callable[[], bool] = lambda: False, expansions: int = 2**62
) -> tuple[Array | None, int]:
    """Return the cheapest 8-connected path through cell centres, and the cells expanded.

    There may be none although the robot has a path: a disc can fit a door but no centre in it.
    """
    grid, centres = entries(problem)
    if centres is None:
        return None, 0
    search = GridSearch(grid, centres[0], tiles=problem.tiles)
    search.run(centres[1], should_stop, expansions)
    corners = search.path_to(centres[1])
    return None if corners is None else between_ends(problem, corners), search.expansions
