"""``astar``: plain A* on the cells of a map, for a point or a disc."""

from collections.abc import Callable

import numpy as np

from mlsbmp.problem import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.search.best_first import GridSearch

_REACH = 2  # Cells, within which an end is joined to a cell's centre.


def grid_path(
    problem: MapProblem, should_stop: Callable[[], bool] = lambda: False, expansions: int = 2**62
) -> tuple[Array | None, int]:
    """Return the shortest 8-connected path through cell centres, and the cells expanded.

    There may be none although the robot has a path: a disc can fit a door but no centre in it.
    """
    world, verifier = problem.map, problem.verifier()
    grid, entries = world.grid_for(problem.robot.radius), []
    for end in (problem.start, problem.goal):
        centres = grid.nearest_free(world.to_cells(end), _REACH)
        entries.append(
            next((c for c in centres if verifier.joins(*end, 0, *world.to_world(c), 0)), None)
        )
    first, last = entries
    if first is None or last is None:
        return None, 0
    search = GridSearch(grid, first).run(last, should_stop, expansions)
    if (corners := search.path_to(last)) is None:
        return None, search.expansions
    inner = world.to_world(corners)
    ends = np.array([problem.start, problem.goal])
    apart = np.linalg.norm(inner[:, None] - ends, axis=2).min(axis=1) > 1e-9 * world.resolution
    return np.vstack([ends[0], inner[apart], ends[1]]), search.expansions
