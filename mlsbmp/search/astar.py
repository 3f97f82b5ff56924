"""``astar``: plain A* on the cells of a map, for a point or a disc; and the ways onto them."""

from collections.abc import Callable

import numpy as np

from mlsbmp.maps.grid import Grid
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.search.best_first import GridSearch

_REACH = 2  # Cells, within which an end is joined to a cell's centre.


def entries(problem: MapProblem) -> tuple[Grid, Array | None]:
    """Return the robot's grid, and the (2, 2) centres that the start and goal can be joined to."""
    world, verifier = problem.map, problem.validator()
    grid, found = world.grid_for(problem.robot.radius), []
    for end in (problem.start, problem.goal):
        centres = grid.nearest_free(world.to_cells(end), _REACH)
        found.append(
            next((c for c in centres if verifier.joins(*end, 0, *world.to_world(c), 0)), None)
        )
    return grid, None if found[0] is None or found[1] is None else np.array(found)


def between_ends(problem: MapProblem, corners: Array) -> Array:
    """Return the path from the start to the goal by way of (n, 2) points in cells."""
    inner, ends = problem.map.to_world(corners), np.array([problem.start, problem.goal])
    apart = (
        np.linalg.norm(inner[:, None] - ends, axis=2).min(axis=1) > 1e-9 * problem.map.resolution
    )
    return np.vstack([ends[0], inner[apart], ends[1]])


def grid_path(
    problem: MapProblem, should_stop: Callable[[], bool] = lambda: False, expansions: int = 2**62
) -> tuple[Array | None, int]:
    """Return the shortest 8-connected path through cell centres, and the cells expanded.

    There may be none although the robot has a path: a disc can fit a door but no centre in it.
    """
    grid, centres = entries(problem)
    if centres is None:
        return None, 0
    search = GridSearch(grid, centres[0]).run(centres[1], should_stop, expansions)
    corners = search.path_to(centres[1])
    return None if corners is None else between_ends(problem, corners), search.expansions
