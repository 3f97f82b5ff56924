"""The attached objects of MoveIt's RobotState, as loads."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from mlsbmp._support.values import non_negative, one_of
from mlsbmp._support.yaml_file import Message, items, only, part, text, typed
from mlsbmp.errors import InputError, located
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes import moveit_fields as fields
from mlsbmp.scenes.moveit_frames import Frames
from mlsbmp.scenes.moveit_objects import CollisionObject, has_shapes, operation_of, read_object
from mlsbmp.scenes.moveit_state import RobotState


def apply_attachments(
    messages: Iterable[Message],
    robot: Robot,
    state: RobotState,
    frames: Frames,
    obstacles: dict[str, CollisionObject],
    *,
    in_scene: bool,
) -> Robot:
    """Return the robot after some AttachedCollisionObject messages.

    Args:
        messages: The messages.
        robot: The robot before them.
        state: Where the robot is. An object is grasped there, and moves with its link from then on.
        frames: The fixed frames.
        obstacles: The world's objects. What is picked up is taken out; what is let go is put in.
        in_scene: Whether the messages are a scene's, rather than a start state's.
    """
    for message in messages:
        only(message, "link_name object touch_links detach_posture weight")
        item = part(message, "object")
        with located(f"attached object {item.get('id') or ''!r}"):
            operation, links = operation_of(item), state.link_poses(robot)
            supported = ("add",) if in_scene else ("add", "append", "remove")
            if operation not in supported:
                choices = f"only {', '.join(supported)}"
                raise InputError(f"operation {operation!r} is not supported here, {choices}")
            if operation == "remove":
                robot = _detached(message, robot, links, obstacles)
                continue
            name = text(item.get("id"), "its id")
            load: CollisionObject | None
            if has_shapes(item):
                known = replace(frames, obstacles=obstacles, links=links)
                load = read_object(item, known.pose_of(_frame(item)), in_scene=in_scene)
            else:
                load = obstacles.pop(name, None)
            robot = _attached(message, load, robot, links)
    return robot


def _frame(item: Message) -> str:
    if not (frame := fields.header_frame(item)):
        effect = "MoveIt would place it in the planning frame and not in its link's"
        raise InputError(f"has no header.frame_id, so {effect}; name the frame")
    return frame


def _carried(robot: Robot, name: str, links: Mapping[str, Array]) -> CollisionObject:
    """Return a load as an object in the planning frame."""
    bodies = robot.loads[name].bodies
    shapes = tuple((body.shape, body.pose) for body in bodies)
    return CollisionObject(links[name], shapes, bodies[0].subframes)


def _joined(first: CollisionObject, second: CollisionObject) -> CollisionObject:
    """Return one object with the frame of the first, and the shapes and subframes of both."""
    change = np.linalg.inv(first.pose) @ second.pose
    shapes = tuple((shape, change @ pose) for shape, pose in second.shapes)
    subframes = {name: change @ pose for name, pose in second.subframes.items()}
    return CollisionObject(first.pose, first.shapes + shapes, {**first.subframes, **subframes})


def _attached(
    message: Message, load: CollisionObject | None, robot: Robot, links: Mapping[str, Array]
) -> Robot:
    """Return the robot with an object attached. Without a ``load``, one of that id is moved."""
    item = message["object"]
    name, link = text(item["id"], "its id"), text(message.get("link_name"), "link_name")
    one_of(link, links, "link")
    touch_links = [text(other, "a touch link") for other in items(message, "touch_links")]
    mass = non_negative(typed(message.get("weight")) or 0.0, "weight")
    if name in robot.loads:
        if load is None or operation_of(item) == "append":
            carried = _carried(robot, name, links)
            load = _joined(carried, load) if load else carried
            touch_links += robot.loads[name].touch_links or ()
            mass = mass or robot.loads[name].mass
        robot = robot.without(name)
    if load is None:
        raise InputError("has no primitives and no meshes, and no obstacle has its id")
    # Links that the URDF lacks are usual here, and skipping one allows nothing more.
    touch_links = [other for other in touch_links if other in robot.skeleton.frame_of]
    return robot.carrying(load.bodies(name, links[link]), link, touch_links or None, mass=mass)


def _detached(
    message: Message,
    robot: Robot,
    links: Mapping[str, Array],
    obstacles: dict[str, CollisionObject],
) -> Robot:
    """Return the robot without a load, which becomes an obstacle where it is.

    A message without an id lets go of all loads, or of all on its link if it names one.
    """
    name = str(part(message, "object").get("id") or "").strip()
    link = str(message.get("link_name") or "").strip()
    if name and name not in robot.loads:
        raise InputError("is to be removed, but is not attached")
    if link:
        one_of(link, links, "link")
    for load in [*robot.loads.values()][::-1]:  # One may hang from another.
        if load.name == name or (not name and link in ("", load.link)):
            dropped, namesake = _carried(robot, load.name, links), obstacles.get(load.name)
            obstacles[load.name] = _joined(namesake, dropped) if namesake else dropped
            robot = robot.without(load.name)
    return robot
