"""``kino-rrt``: a tree of random controls (LaValle and Kuffner 2001), without learning."""

import functools
from collections.abc import Iterator

from mlsbmp.planners.control import random_controls
from mlsbmp.planners.control.goal_connection import first_trajectory, replant
from mlsbmp.planners.control.motion_tree import MotionTree
from mlsbmp.planners.control.planner import ControlPlanner
from mlsbmp.planners.control.search import ControlSearch, Rollout


class KinoRRTPlanner(ControlPlanner):
    """A tree of random controls, closed by optimisation. The default if a vehicle has no model."""

    name = "kino-rrt"
    kernels = (*ControlPlanner.kernels, random_controls.grow)

    def attempts(self, search: ControlSearch, motion_tree: MotionTree) -> Iterator[Rollout | None]:
        while True:
            replant(search, motion_tree)
            yield first_trajectory(
                search,
                motion_tree,
                functools.partial(
                    random_controls.grow, motion_tree, search.validator.propagator, search.clock
                ),
            )
