"""A planning problem."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, located
from mlsbmp.files import FilePath
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit_request import joint_state, read_request
from mlsbmp.scenes.moveit_scene import base_pose, read_scene
from mlsbmp.scenes.scene import Scene
from mlsbmp.scenes.yaml_file import part, read_message


@dataclass(frozen=True, eq=False)
class Problem:
    """Move a robot through a scene from ``start`` to ``goal``, in ``robot.joint_names`` order.

    Make one with ``for_arm`` or ``from_moveit``.
    """

    robot: Robot
    scene: Scene
    start: Array
    goal: Array

    def __post_init__(self) -> None:
        for name, kind in (("robot", Robot), ("scene", Scene)):
            if not isinstance(value := getattr(self, name), kind):
                raise InputError(f"{name} must be an mlsbmp.{kind.__name__}, got {value!r}")
        object.__setattr__(self, "scene", self.scene.copy())
        for name in ("start", "goal"):
            state = self.robot.state(getattr(self, name), f"the {name}")
            state.flags.writeable = False
            object.__setattr__(self, name, state)

    @classmethod
    def for_arm(cls, robot: Robot, scene: Scene, start: Any, goal: Any) -> "Problem":
        """Make a problem on a copy of the scene. A state is d numbers, or a mapping by joint."""
        return cls(robot, scene, start, goal)

    @classmethod
    def from_moveit(cls, robot: Robot, scene: FilePath, request: FilePath) -> "Problem":
        """Read MoveIt's PlanningScene and MotionPlanRequest messages from YAML files.

        The problem's robot holds the joints that are not planned at the request's start state.
        """
        with located(scene):
            world = read_message(scene)
            with located("robot_state"):
                state = part(world, "robot_state")
                base, current = base_pose(robot, state, np.eye(4)), joint_state(state)
        with located(request):
            query = read_message(request)
            robot, start, goal = read_request(query, robot, current)
            with located("start_state"):
                base = base_pose(robot, part(query, "start_state"), base)
        with located(scene):
            return cls(robot, read_scene(world, robot, base), start, goal)

    @property
    def bounds(self) -> Array:
        """The (d, 2) box to search. A continuous joint gets half a turn beyond either end."""
        if not (turning := self.robot.continuous):
            return self.robot.bounds
        bounds = self.robot.bounds.copy()
        bounds[turning, 0] = np.minimum(self.start, self.goal)[turning] - np.pi
        bounds[turning, 1] = np.maximum(self.start, self.goal)[turning] + np.pi
        return bounds
