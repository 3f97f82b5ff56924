"""``kino-rrt``: a tree of random controls (LaValle and Kuffner 2001), without learning."""

from collections.abc import Iterator

from mlsbmp.planners.control import random_controls
from mlsbmp.planners.control.goal_connection import first_trajectory, reset_tree
from mlsbmp.planners.control.motion_tree import Rollout
from mlsbmp.planners.control.planner import ControlPlanner
from mlsbmp.planners.control.search import ControlSearch


class KinoRRTPlanner(ControlPlanner):
    """A tree of random controls, closed by optimisation. The default if a vehicle has no model."""

    name = "kino-rrt"
    kernels = (*ControlPlanner.kernels, random_controls.grow)

    def attempts(self, search: ControlSearch) -> Iterator[Rollout | None]:
        while True:
            reset_tree(search)
            yield first_trajectory(search, random_controls.grow)
