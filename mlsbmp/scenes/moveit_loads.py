"""The attached objects of MoveIt's RobotState."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry.shapes import Body
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit_scene import bodies_of, operation_of, with_objects
from mlsbmp.scenes.scene import Scene
from mlsbmp.yaml_file import Message, items, only, part, parts, text


@dataclass(frozen=True)
class Stance:
    """Where a RobotState has the robot. What it attaches is grasped there, not at a later start.

    Attributes:
        message: The RobotState.
        joints: The value of each independent joint.
        root: The pose of its root link in the frame of the obstacles.
    """

    message: Message
    joints: Mapping[str, float]
    root: Array

    def links(self, robot: Robot) -> dict[str, Array]:
        found = robot.skeleton.urdf.link_poses(self.joints)
        return {name: self.root @ pose for name, pose in found.items()}


def apply_attachments(
    stance: Stance, robot: Robot, scene: Scene, frames: Mapping[str, Array]
) -> Robot:
    """Return the robot with a state's loads. Obstacles are taken from the scene, or put there."""
    for message in parts(stance.message, "attached_collision_objects"):
        only(message, "link_name object touch_links detach_posture weight")
        item = part(message, "object")
        with located(f"attached object {item.get('id') or ''!r}"):
            operation, links = operation_of(item, "add", "append", "remove"), stance.links(robot)
            if operation == "remove":
                robot = _detached(message, robot, scene, links)
            else:
                known = {**with_objects(frames, scene), **links}
                robot = _attached(message, operation == "append", robot, scene, known)
    return robot


def _placed(robot: Robot, name: str, links: Mapping[str, Array]) -> list[Body]:
    return [replace(body, pose=links[name] @ body.pose) for body in robot.loads[name].bodies]


def _attached(
    message: Message, appends: bool, robot: Robot, scene: Scene, frames: Mapping[str, Array]
) -> Robot:
    name, known = text(part(message, "object").get("id"), "its id"), robot.skeleton.frame_of
    if (link := text(message.get("link_name"), "link_name")) not in known:
        raise unknown("link", link, known)
    # Links that the URDF lacks are usual here, and can only have been allowed more.
    touches = [text(own, "a touch link") for own in items(message, "touch_links")]
    shaped = any(message["object"].get(key) for key in ("primitives", "meshes", "planes"))
    bodies = [] if shaped else [body for body in scene if body.name == name]
    if name in robot.loads:
        if appends or not (shaped or bodies):
            bodies = _placed(robot, name, frames)
            touches += robot.loads[name].touch_links or ()
        robot = robot.without(name)
    if shaped or not bodies:
        bodies += bodies_of(name, message["object"], {**frames, "": frames[link]})
    if name in scene.names:
        scene.remove(name)
    inverse, known = np.linalg.inv(frames[link]), robot.skeleton.frame_of
    return robot.carrying(
        [replace(body, pose=inverse @ body.pose) for body in bodies],
        link,
        [own for own in touches if own in known] if touches else None,
    )


def _detached(message: Message, robot: Robot, scene: Scene, links: Mapping[str, Array]) -> Robot:
    """A load stays where it is let go. Without an id, all are: of one link, if that is named."""
    given = message["object"].get("id"), message.get("link_name")
    name, link = (str(own or "").strip() for own in given)
    if name and name not in robot.loads:
        raise InputError("is to be removed, but is not attached")
    for load in [*robot.loads.values()][::-1]:  # One may hang from another.
        if load.name == name or (not name and link in ("", load.link)):
            for body in _placed(robot, load.name, links):
                scene.add(body)
            robot = robot.without(load.name)
    return robot
