"""A problem for an arm, whose goal is a state."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlsbmp._support.values import instance, non_negative
from mlsbmp.geometry.space import Space
from mlsbmp.goals.goal_set import nearest_goal
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.robots.joint_space import JointSpace
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.scenes.moveit_request import VelocityScaling
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.constrained import under
from mlsbmp.verify.constraints import constraint_of
from mlsbmp.verify.validator import Validator
from mlsbmp.verify.verifier import Verifier


@dataclass(frozen=True, eq=False)
class ArmProblem(Problem):
    """A problem for an arm.

    Attributes:
        goal: As given, but with each continuous joint at the turn that lies nearest the start.
        space: The joints' limits. One that has none gets a window around the start and the goal.
        scaling: How fast a request asked to move.
    """

    robot: Robot
    scene: Scene
    constraint: Any = None
    scaling: VelocityScaling = field(default_factory=VelocityScaling, init=False, repr=False)

    def scaled(self, scaling: VelocityScaling) -> "ArmProblem":
        vars(self)["scaling"] = scaling
        return self

    def __post_init__(self) -> None:
        robot = self._checked()
        start, goal = robot.state(self.start, "the start"), robot.state(self.goal, "the goal")
        goal = nearest_goal(robot, goal, start, self.constraint)
        self._settle(start, goal, self.space_for([start, goal]))

    def _checked(self) -> Robot:
        robot = instance(self.robot, Robot, "robot")
        vars(self)["constraint"] = constraint_of(self.constraint, len(robot.bounds), robot)
        vars(self)["scene"] = instance(self.scene, Scene, "scene").copy()
        return robot

    def space_for(self, states: list[Array], turning: float = 1.0, sliding: float = 1.0) -> Space:
        """Return where to search between some states, with the windows so many times as wide."""
        room = sliding * self._sliding_room(states) if self.robot.wide else 0.0
        return JointSpace.around(self.robot, states, turning, room)

    def _sliding_room(self, states: list[Array]) -> float:
        """Return how many metres beyond some states a slide without limits is first searched."""
        return 2 * self.robot.skeleton.size

    def reaches(self, state: Any, tolerance: float = ROUNDING) -> bool:
        """Say whether a state is the goal, give or take whole turns of continuous joints."""
        turned = self.robot.nearest_turn(self.robot.state(state), self.goal)
        return bool(np.abs(turned - self.goal).max() <= non_negative(tolerance, "tolerance"))

    def long_ways(self, start: Array, goal: Array) -> Iterator[Array]:
        """Yield the (d,) whole turns to add to a goal for each other way round to it.

        Those in which few joints go the long way come first.
        """
        joints = [k for k in self.robot.continuous if abs(goal[k] - start[k]) > ROUNDING]
        for count in range(1, len(joints) + 1):
            for chosen in map(list, itertools.combinations(joints, count)):
                turns = np.zeros(len(goal))
                turns[chosen] = 2 * np.pi * np.sign(start - goal)[chosen]
                yield turns

    def validator(self, margin: float, should_stop: Callable[[], bool]) -> Validator:
        validator = Verifier(self.robot, self.scene, margin, should_stop)
        return under(validator, self.constraint, len(self.start), should_stop)

    def __reduce__(self) -> tuple:
        given = self.robot, self.scene, self.start, self.goal, self.constraint
        return ArmProblem, given, {"scaling": self.scaling}
