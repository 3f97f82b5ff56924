"""MoveIt's files together: where the robot stands is in either message."""

import numpy as np

from mlsbmp.errors import located
from mlsbmp.files import FilePath
from mlsbmp.protocols import Array
from mlsbmp.robots.orientation import Orientation
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit_constraints import read_limits
from mlsbmp.scenes.moveit_request import joint_state, read_request
from mlsbmp.scenes.moveit_scene import base_pose, fixed_frames, read_scene
from mlsbmp.scenes.scene import Scene
from mlsbmp.yaml_file import Message, part, read_message


def _open_scene(robot: Robot, scene: FilePath) -> tuple[Message, Array, dict[str, float]]:
    """Return the message, the pose of the robot's root in the world, and its joint values."""
    with located(scene):
        world = read_message(scene)
        with located("robot_state"):
            state = part(world, "robot_state")
            return world, base_pose(robot, state, np.eye(4)), joint_state(state)


def read_scene_alone(robot: Robot, scene: FilePath) -> tuple[Robot, Scene]:
    """Return the robot, with its other joints held as the scene has them, and the scene."""
    world, base, current = _open_scene(robot, scene)
    with located(scene):
        robot = robot.using(held={name: current[name] for name in robot.held if name in current})
        return robot, read_scene(world, robot, base)


def read_query(
    robot: Robot, scene: FilePath, request: FilePath
) -> tuple[Robot, Scene, Array, Array, list[Orientation]]:
    """Return the robot as the request plans it, the scene, the start, the goal and its limits."""
    world, base, current = _open_scene(robot, scene)
    with located(request):
        query = read_message(request)
        robot, start, goal = read_request(query, robot, current)
        with located("start_state"):
            base = base_pose(robot, part(query, "start_state"), base)
    with located(scene):
        obstacles = read_scene(world, robot, base)
    with located(request), located("path_constraints"):
        along = part(query, "path_constraints")
        frames = fixed_frames(world, robot, np.linalg.inv(base)) if any(along.values()) else {}
        return robot, obstacles, start, goal, read_limits(along, robot, frames)
