"""Reusing the paths of earlier queries, as Lightning does (Berenson et al. 2012).

A path whose ends are near the new ones is shifted to them. It is then repaired by Newton's method,
where Lightning searches anew between the parts that are still free.
"""

import math
from typing import Any

import numpy as np

from mlsbmp.collision.online.experience import Experience, PathTable
from mlsbmp.native.kernels import FLOAT, OUT_ROWS, ROWS, inline, kernel, load
from mlsbmp.native.structs import Ptr, data
from mlsbmp.planners.core.metric import Metric, copy, distance
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.motion.room import free_part
from mlsbmp.planners.motion.shaping import Shaper
from mlsbmp.protocols import Array

NEAR = 0.12
"""How far both ends together may be from those of a path, as a share of the space's extent."""
HOPELESS = 0.3
"""A shaped path for which the proxy's cost is higher than this is not worth a proof."""


@inline
def _waypoint(table: Ptr, d: int, way: int, i: int) -> Ptr:
    """Return a waypoint of a way, which is a path forward if it is even, and else backward."""
    path = way // 2
    return table.states + (path * table.most + (table.lengths[path] - 1 - i if way % 2 else i)) * d


@kernel(PathTable, Metric, ROWS, FLOAT, FLOAT, OUT_ROWS)
def similar_path(
    table: Ptr, metric: Ptr, ends: Array, above: float, below: float, out: np.ndarray
) -> tuple[int, float]:
    """Write the path whose ends are nearest to (2, d) states, shifted to those.

    Returns:
        Its count of waypoints, and how far its ends were, which is between ``above`` and ``below``.
        The count is 0 if there is no such path.
    """
    d, chosen, start, path = metric.dimension, -1, data(ends), data(out)
    for way in range(2 * table.count):
        gap = distance(metric, start, _waypoint(table, d, way, 0))
        gap += distance(metric, start + d, _waypoint(table, d, way, table.lengths[way // 2] - 1))
        if above < gap < below:
            chosen, below = way, gap
    if chosen < 0:
        return 0, math.inf
    count, total, passed = table.lengths[chosen // 2], 1e-300, 0.0
    first, last = _waypoint(table, d, chosen, 0), _waypoint(table, d, chosen, count - 1)
    for i in range(1, count):
        old = _waypoint(table, d, chosen, i)
        total += distance(metric, _waypoint(table, d, chosen, i - 1), old)
    for i in range(1, count - 1):
        old = _waypoint(table, d, chosen, i)
        passed += distance(metric, _waypoint(table, d, chosen, i - 1), old) / total
        for k in range(d):
            shift = (1 - passed) * (start[k] - first[k]) + passed * (start[d + k] - last[k])
            path[i * d + k] = old[k] + shift
    copy(start, d, path)
    copy(start + d, d, path + (count - 1) * d)
    return count, below


class PathRecall:
    """Reuses an ``Experience``'s paths for an arm's planner that takes its steps in Python."""

    def offer_recalled(self, query: Query, experience: Experience) -> None:
        """Offer the earlier path that is most like one to any of the goals, if there is one."""
        space, trees, best = query.space, query.workspace, None
        table, below = experience.path_table(space), NEAR * space.extent
        for goal in query.goals if table.count else ():
            ends = np.array([query.start, goal])
            count, gap = similar_path(table, trees.metric, ends, -1.0, below, trees.waypoints)
            if count:
                best, below = trees.waypoints[:count].copy(), gap
        if best is None:
            return
        problem = query.problem.modelled
        wanted = max(problem.comfort, problem.margin)
        shape = Shaper(problem, space.bounds, wanted, query.budget.spent).shaped(best)
        query.lap("repair")
        if shape.nearness < HOPELESS:
            query.offer(shape.points)

    def remember(self, query: Query, experience: Experience) -> None:
        """Add a solved query's path, without any straight moves at its ends."""
        experience.path_table(query.space)
        experience.add(free_part(query))

    def prepare_for(self, problem: Any) -> None:
        """Do the work of first use."""
        load(similar_path)
        Shaper.prepare_for(problem.modelled)


RECALL = PathRecall()
