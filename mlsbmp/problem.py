"""A planning problem."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlsbmp.files import FilePath
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit import read_query
from mlsbmp.scenes.scene import Scene
from mlsbmp.spaces import Space
from mlsbmp.values import instance


@dataclass(frozen=True, eq=False)
class Problem:
    """Move a robot through a scene from ``start`` to ``goal``, in ``robot.joint_names`` order.

    Make one with ``for_arm`` or ``from_moveit``. ``space`` is the box to search, in which
    a continuous joint gets half a turn beyond either end.
    """

    robot: Robot
    scene: Scene
    start: Array
    goal: Array
    space: Space = field(init=False, repr=False)

    def __post_init__(self) -> None:
        instance(self.robot, Robot, "robot")
        object.__setattr__(self, "scene", instance(self.scene, Scene, "scene").copy())
        for name in ("start", "goal"):
            state = self.robot.state(getattr(self, name), f"the {name}")
            state.flags.writeable = False
            object.__setattr__(self, name, state)
        object.__setattr__(self, "space", Space(self._enclosing_bounds()))
        self.space.bounds.flags.writeable = False

    @classmethod
    def for_arm(cls, robot: Robot, scene: Scene, start: Any, goal: Any) -> "Problem":
        """Make a problem on a copy of the scene. A state is d numbers, or a mapping by joint."""
        return cls(robot, scene, start, goal)

    @classmethod
    def from_moveit(cls, robot: Robot, scene: FilePath, request: FilePath) -> "Problem":
        """Read MoveIt's PlanningScene and MotionPlanRequest messages from YAML files.

        The problem's robot holds the joints that are not planned at the request's start state.
        """
        return cls(*read_query(instance(robot, Robot, "robot"), scene, request))

    def __reduce__(self) -> tuple:
        return Problem, (self.robot, self.scene, self.start, self.goal)

    def _enclosing_bounds(self) -> Array:
        ends = np.sort([self.start, self.goal], axis=0).T
        bounds = self.robot.bounds.copy()
        bounds[self.robot.continuous] = ends[self.robot.continuous] + [-np.pi, np.pi]
        # Ends past a limit by rounding are valid, so OMPL must not find them out of bounds.
        bounds[:, 0] = np.minimum(bounds[:, 0], ends[:, 0])
        bounds[:, 1] = np.maximum(bounds[:, 1], ends[:, 1])
        return np.clip(bounds, self.robot.accepted[:, :1], self.robot.accepted[:, 1:])
