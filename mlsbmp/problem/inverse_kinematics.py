"""``inverse_kinematics``."""

from typing import Any

import numpy as np

from mlsbmp._support.values import instance, non_negative, whole
from mlsbmp.errors import InputError
from mlsbmp.problem.reach import ReachProblem
from mlsbmp.protocols import Array, never
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene

MOST_STATES = 128


def inverse_kinematics(
    robot: Robot,
    scene: Scene,
    goal: Any,
    near: Any = None,
    count: int = 1,
    *,
    margin: float = 0.0,
    constraint: Any = None,
    seed: int = 0,
) -> Array:
    """Return free states that reach a pose, the nearest to some state first.

    Args:
        robot: The arm.
        scene: Its obstacles; ``Scene()`` for none.
        goal: A ``PoseGoal``, several joined by ``&``, or a list of which any will do.
        near: The state to stay near. By default it is the middle of the joints' limits.
        count: The most states to return, up to 128. They differ by at least 0.1 in some joint.
        margin: The clearance in metres that they must keep.
        constraint: What they must keep besides, as in ``Problem.for_arm``.
        seed: Seeds the attempts.

    Returns:
        (k, d) states. There are none if the pose seems out of reach, or is blocked.
    """
    near = instance(robot, Robot, "robot").bounds.mean(axis=1) if near is None else near
    if not 0 < (count := whole(count, "count")) <= MOST_STATES:
        raise InputError(f"count must be from 1 to {MOST_STATES}, got {count}")
    problem = ReachProblem(robot, scene, near, goal, constraint).with_margin(
        non_negative(margin, "margin")
    )
    states = problem.goal_states(count, whole(seed, "seed"), never)
    return np.reshape(states[:count], (-1, len(problem.start)))
