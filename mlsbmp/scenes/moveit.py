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
from mlsbmp.scenes.moveit_loads import Stance, apply_attachments
from mlsbmp.scenes.moveit_matrix import allow_contacts
from mlsbmp.scenes.moveit_request import Pace, joint_state, read_goal, read_pace, read_start
from mlsbmp.scenes.moveit_scene import base_pose, fixed_frames, read_scene, with_objects
from mlsbmp.scenes.scene import MAX_OBSTACLES, Scene
from mlsbmp.yaml_file import Message, part, read_message


def _open_scene(robot: Robot, scene: FilePath) -> tuple[Message, Array, dict[str, float]]:
    """Return the message, the pose of the robot's root in the world, and its joint values."""
    with located(scene):
        world = read_message(scene, ("dimensions", MAX_OBSTACLES))
        with located("robot_state"):
            state = part(world, "robot_state")
            return world, base_pose(robot, state, np.eye(4)), joint_state(state)


def _values(robot: Robot, state: Array) -> dict[str, float]:
    return {**robot.held, **dict(zip(robot.joint_names, state.tolist(), strict=True))}


def _furnished(
    world: Message, robot: Robot, base: Array, *stances: Stance
) -> tuple[Robot, Scene, dict[str, Array]]:
    """Return the robot with its loads and exemptions, the obstacles, and the fixed frames."""
    scene, frames = read_scene(world, robot, base), fixed_frames(world, robot, np.linalg.inv(base))
    for stance in stances:
        robot = apply_attachments(stance, robot, scene, frames)
    return allow_contacts(world, robot, scene), scene, frames


def read_scene_alone(
    robot: Robot, scene: FilePath, held: Mapping[str, float], state: Array | None
) -> tuple[Robot, Scene, Array]:
    """Return the robot as the scene has it but for some held joints, the scene, and the state.

    That is the given one, or else the scene's.
    """
    world, base, current = _open_scene(robot, scene)
    with located(scene):
        stated = current.keys() & robot.held.keys() - held.keys()
        robot = robot.using(held={name: current[name] for name in sorted(stated)})
        if state is None:
            rest = zip(robot.joint_names, np.clip(0.0, *robot.bounds.T), strict=True)
            state = robot.state([current.get(name, value) for name, value in rest])
        own = Stance(part(world, "robot_state"), _values(robot, state) | current, np.eye(4))
        return *_furnished(world, robot, base, own)[:2], state


def read_query(
    robot: Robot, scene: FilePath, request: FilePath
) -> tuple[Robot, Scene, Array, Any, list[Orientation], Pace]:
    """Return the robot as the request plans it, the scene, the start, the goal, the limits along
    the path, and how fast it asks to move."""
    world, stood, current = _open_scene(robot, scene)
    with located(request):
        query = read_message(request)
        robot, start = read_start(query, robot, current)
        with located("start_state"):
            base = base_pose(robot, state := part(query, "start_state"), stood)
    joints = _values(robot, start)
    before = Stance(part(world, "robot_state"), joints | current, np.linalg.inv(base) @ stood)
    both = state.get("attached_collision_objects")
    with located(f"{scene} with {request}" if both else scene):
        robot, obstacles, frames = _furnished(
            world, robot, base, before, Stance(state, joints, np.eye(4))
        )
    frames = with_objects(frames, obstacles)
    with located(request):
        goal = read_goal(query, robot, start, frames)
        with located("path_constraints"):
            limits = read_limits(part(query, "path_constraints"), robot, frames)
        return robot, obstacles, start, goal, limits, read_pace(query)
