"""A problem for a mobile robot on an occupancy map."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlsbmp._support.values import FARTHEST, instance, numbers
from mlsbmp.maps.grid_pyramid import GridPyramid
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.problem.base import Problem
from mlsbmp.verify.map_verifier import MapVerifier


@dataclass(frozen=True, eq=False)
class MapProblem(Problem):
    """Its ``space`` is a box around the free cells. Headings are wrapped to [-pi, pi)."""

    robot: MobileRobot
    scene: Map

    def __post_init__(self) -> None:
        robot, world = instance(self.robot, MobileRobot, "robot"), instance(self.scene, Map, "map")
        names = robot.joint_names
        ends = np.array(
            [
                numbers(state, (len(names),), f"the {what} ({', '.join(names)})", FARTHEST)
                for what, state in (("start", self.start), ("goal", self.goal))
            ]
        )
        # The origin of a footprint's frame need not lie inside it.
        space = robot.space(world.bounds + np.array([-robot.reach, robot.reach]))
        start, goal = space.wrapped(ends)
        self._settle(start, goal, space)

    @property
    def map(self) -> Map:
        return self.scene

    def validator(
        self, margin: float = 0.0, should_stop: Callable[[], bool] = lambda: False
    ) -> MapVerifier:
        return MapVerifier(
            self.robot.padded(margin) if margin else self.robot, self.scene, self.space, should_stop
        )

    @functools.cached_property
    def grids(self) -> GridPyramid:
        return GridPyramid(self.robot, self.scene, np.array([self.start, self.goal]))
