"""What ``plan`` does to an arm's first path: try cheaper goals, and move it away from things."""

import numpy as np

from mlsbmp.native.kernels import load
from mlsbmp.planners.core import tree_search
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.motion.room import free_part, make_room
from mlsbmp.planners.motion.shaping import Shaper
from mlsbmp.problem.arm import ArmProblem

_MORE_GOALS = 32
_DETOUR = 1.1  # A path so much longer than the way to its nearest goal is worth another goal.


class Finisher:
    """Improves a solution. Whatever it offers is proven, and it never loses the one it is given."""

    def prepare_for(self, problem: ArmProblem) -> None:
        """Do the work of first use."""
        if problem.comfort > problem.margin:
            load(*tree_search.KERNELS)
            Shaper.prepare_for(problem)

    def __call__(self, query: Query, planner: Planner) -> None:
        take_cheaper_goal(query)
        make_room(query)


FINISHER = Finisher()


def take_cheaper_goal(query: Query) -> None:
    """Go straight to a goal that has been held back, if that is free and shorter than the path."""
    endpoints, start = query.endpoints, query.start
    if endpoints.held_back is None or len(path := free_part(query)) < 3:
        return
    length = query.space.length(path)
    if length < _DETOUR * min(query.space.distance(start, goal) for goal in query.goals):
        return
    for goal in endpoints.held_back(length, _MORE_GOALS):
        endpoints.states = np.vstack([endpoints.states, goal])
        if query.is_free(start, goal) and not query.offer(np.array([start, goal])):
            return
