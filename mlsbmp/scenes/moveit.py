"""MoveIt's PlanningScene and MotionPlanRequest files, read together as MoveIt reads them.

Everything is first placed in MoveIt's planning frame, with the robot at the scene's state. The
request's start state is laid over that one, and the result is given in the root link's frame there.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mlsbmp._support.files import FilePath
from mlsbmp._support.yaml_file import Message, part, parts
from mlsbmp.errors import located
from mlsbmp.protocols import Array
from mlsbmp.robots.orientation import Orientation
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes import moveit_request
from mlsbmp.scenes.moveit_constraints import ConstraintReader
from mlsbmp.scenes.moveit_frames import Frames, read_fixed_frames
from mlsbmp.scenes.moveit_loads import apply_attachments
from mlsbmp.scenes.moveit_matrix import allow_contacts
from mlsbmp.scenes.moveit_objects import CollisionObject
from mlsbmp.scenes.moveit_scene import open_scene, read_objects
from mlsbmp.scenes.moveit_state import RobotState, VirtualJoint, default_values
from mlsbmp.scenes.scene import Scene


def read_scene_alone(
    robot: Robot, scene_file: FilePath, held: Mapping[str, float], start: Array | None
) -> tuple[Robot, Scene, Array]:
    """Read a scene without a request.

    Args:
        robot: The robot, with the joints that are planned.
        scene_file: The PlanningScene.
        held: The joints that stay as the robot holds them, whatever the scene's state says.
        start: A state of the planned joints; by default the scene's.

    Returns:
        The robot as the scene holds and loads it, the obstacles, and the start.
    """
    with located(scene_file):
        scene = open_scene(scene_file)
        frames, state = _frames_and_state(scene, robot, VirtualJoint.of(robot))
        with located("robot_state"):
            robot = state.hold(robot, keep=held)
        if start is None:
            values = default_values(robot) | dict(state.joints)
            start = robot.state([values[name] for name in robot.joint_names])
        at_start = replace(state, joints=dict(zip(robot.joint_names, start.tolist(), strict=True)))
        robot, objects = read_objects(scene, robot, state, at_start, frames)
        obstacles = _obstacles(objects, state.root)
        return allow_contacts(scene, robot, obstacles), obstacles, start


def read_query(
    robot: Robot, scene_file: FilePath, request_file: FilePath
) -> tuple[Robot, Scene, Array, Any, list[Orientation], moveit_request.VelocityScaling]:
    """Read a scene and a request.

    Returns:
        The robot as the request plans it, the obstacles, the start, the goal, the constraints along
        the path, and how fast to move.
    """
    with located(scene_file):
        scene = open_scene(scene_file)
    with located(request_file):
        request = moveit_request.open_request(request_file)
        robot = moveit_request.with_planned_joints(request, robot)
        robot = moveit_request.within_workspace(request, robot)
        start_message = part(request, "start_state")
        with located("start_state"):
            virtual = VirtualJoint.of(robot).completed_by(start_message, robot)
    with located(scene_file):
        frames, scene_state = _frames_and_state(scene, robot, virtual)
    with located(request_file), located("start_state"):
        state = scene_state.updated(start_message, robot, frames)
        planned = {name: state.joints[name] for name in robot.joint_names if name in state.joints}
        start = robot.state(planned, "it, like the scene's robot_state,")

    with located(scene_file):
        robot, objects = read_objects(scene, robot, scene_state, state, frames)
    with located(request_file), located("start_state"):
        attached = parts(start_message, "attached_collision_objects")
        robot = apply_attachments(attached, robot, state, frames, objects, in_scene=False)
    with located(f"the start state of {request_file} over {scene_file}"):
        robot = state.hold(robot)
    with located(scene_file):
        obstacles = _obstacles(objects, state.root)
        robot = allow_contacts(scene, robot, obstacles)

    why = "which is planned; use a frame that does not move"
    frames = frames.with_links(robot, state.link_poses(robot), robot.joint_names, why)
    reader = ConstraintReader(robot, start, replace(frames, obstacles=objects), state.root)
    with located(request_file):
        goal = moveit_request.read_goal(request, reader)
        with located("path_constraints"):
            along = reader.orientations(part(request, "path_constraints"))
        return robot, obstacles, start, goal, along, moveit_request.read_scaling(request)


def _frames_and_state(
    scene: Message, robot: Robot, virtual: VirtualJoint
) -> tuple[Frames, RobotState]:
    """Return a scene's fixed frames, and its state of the robot."""
    with located("robot_state"):
        virtual = virtual.completed_by(message := part(scene, "robot_state"), robot)
    frames = read_fixed_frames(scene, robot, virtual.planning_frame(robot), virtual.parent)
    with located("robot_state"):
        return frames, RobotState(virtual).updated(message, robot, frames)


def _obstacles(objects: Mapping[str, CollisionObject], root: Array) -> Scene:
    """Return objects as a scene in the root link's frame, given that link's pose."""
    return Scene(body for name, item in objects.items() for body in item.bodies(name, root))
