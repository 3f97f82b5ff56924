"""MoveIt's files together: where the robot stands is in either message."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.errors import located
from mlsbmp.files import FilePath
from mlsbmp.protocols import Array
from mlsbmp.robots.orientation import Orientation
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit_constraints import read_limits
from mlsbmp.scenes.moveit_contacts import allow_contacts, attach_objects
from mlsbmp.scenes.moveit_request import Scales, joint_state, read_goal, read_scales, read_start
from mlsbmp.scenes.moveit_scene import base_pose, fixed_frames, read_scene
from mlsbmp.scenes.scene import MAX_OBSTACLES, Scene
from mlsbmp.yaml_file import Message, part, read_message


def _open_scene(robot: Robot, scene: FilePath) -> tuple[Message, Array, dict[str, float]]:
    """Return the message, the pose of the robot's root in the world, and its joint values."""
    with located(scene):
        world = read_message(scene, ("dimensions", MAX_OBSTACLES))
        with located("robot_state"):
            state = part(world, "robot_state")
            return world, base_pose(robot, state, np.eye(4)), joint_state(state)


def _furnished(
    world: Message, robot: Robot, base: Array, state: Array, *later: Message
) -> tuple[Robot, Scene, dict[str, Array]]:
    """Return the robot with its loads and exemptions, the obstacles, and the fixed frames."""
    scene, frames = read_scene(world, robot, base), fixed_frames(world, robot, np.linalg.inv(base))
    robot = attach_objects([part(world, "robot_state"), *later], robot, state, scene, frames)
    return allow_contacts(world, robot, scene), scene, frames


def read_scene_alone(
    robot: Robot, scene: FilePath, held: Mapping[str, float]
) -> tuple[Robot, Scene, Array]:
    """Return the robot as the scene has it but for some held joints, the scene, and the state."""
    world, base, current = _open_scene(robot, scene)
    current |= held
    with located(scene):
        robot = robot.using(held={name: current[name] for name in robot.held if name in current})
        rest = zip(robot.joint_names, np.clip(0.0, *robot.bounds.T), strict=True)
        state = robot.state([current.get(name, value) for name, value in rest])
        return *_furnished(world, robot, base, state)[:2], state


def read_query(
    robot: Robot, scene: FilePath, request: FilePath
) -> tuple[Robot, Scene, Array, Any, list[Orientation], Scales]:
    """Return the robot as the request plans it, the scene, the start, the goal, the limits along
    the path, and the shares of the joints' velocity and acceleration limits that it asks for."""
    world, base, current = _open_scene(robot, scene)
    with located(request):
        query = read_message(request)
        robot, start = read_start(query, robot, current)
        with located("start_state"):
            base = base_pose(robot, state := part(query, "start_state"), base)
    both = state.get("attached_collision_objects")
    with located(f"{scene} with {request}" if both else scene):
        robot, obstacles, frames = _furnished(world, robot, base, start, state)
    with located(request):
        goal = read_goal(query, robot, start, frames)
        with located("path_constraints"):
            limits = read_limits(part(query, "path_constraints"), robot, frames)
        return robot, obstacles, start, goal, limits, read_scales(query)
