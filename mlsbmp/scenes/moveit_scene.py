"""MoveIt's PlanningScene message as obstacles and loads. What cannot be represented is refused."""

import itertools
from dataclasses import replace

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import number
from mlsbmp._support.yaml_file import Message, only, part, parts, read_message, text
from mlsbmp.errors import InputError, located
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes import moveit_fields as fields
from mlsbmp.scenes.moveit_frames import Frames
from mlsbmp.scenes.moveit_loads import apply_attachments
from mlsbmp.scenes.moveit_objects import CollisionObject, has_shapes, operation_of, read_object
from mlsbmp.scenes.moveit_state import RobotState
from mlsbmp.scenes.scene import MAX_OBSTACLES

_KEYS = (
    "name robot_state robot_model_name fixed_frame_transforms allowed_collision_matrix "
    "link_padding link_scale object_colors world is_diff"
)


def open_scene(file: FilePath) -> Message:
    """Return the PlanningScene in a file. A diff, or an unsupported feature, is refused."""
    scene = read_message(file, ("dimensions", MAX_OBSTACLES))
    only(scene, _KEYS)
    if fields.is_diff(scene):
        raise InputError(
            "has is_diff set, so it lists only the changes to a scene that is not in the file; "
            "save the whole scene, or set is_diff to false if the file does hold all of it"
        )
    if "world" not in scene:
        raise InputError("has no 'world', so it is not a MoveIt planning scene")
    for key, field, neutral in (("link_padding", "padding", 0), ("link_scale", "scale", 1)):
        for entry in parts(scene, key):
            only(entry, f"link_name {field}")
            if number(entry.get(field, neutral), key) != neutral:
                link = entry.get("link_name")
                raise InputError(f"{key} of {link!r} is not supported; ask for a margin instead")
    only(world := part(scene, "world"), "collision_objects octomap")
    octomap = part(world, "octomap")
    if octomap.get("data") or part(octomap, "octomap").get("data"):
        raise InputError("world: octomaps are not supported; give their points as a cloud")
    return scene


def read_objects(
    scene: Message, robot: Robot, state: RobotState, start: RobotState, frames: Frames
) -> tuple[Robot, dict[str, CollisionObject]]:
    """Return the robot with a scene's attached objects, and the scene's obstacles by id.

    Args:
        scene: The message.
        robot: The robot.
        state: The scene's state, at which the frames of links are taken.
        start: Where the robot starts. It grasps there if the scene's state names no joint.
        frames: The fixed frames.
    """
    grasp = state if state.joints else replace(start, base=state.base or start.base)
    attached = parts(part(scene, "robot_state"), "attached_collision_objects")
    obstacles: dict[str, CollisionObject] = {}

    def needs_no_obstacle(message: Message) -> bool:
        item = part(message, "object")
        known = (frames.planning, *frames.fixed, *robot.skeleton.frame_of)
        return has_shapes(item) and fields.header_frame(item) in known

    # Loads come first, as in MoveIt, so that an obstacle can be given in the frame of one.
    early = [*itertools.takewhile(needs_no_obstacle, attached)]
    robot = apply_attachments(early, robot, grasp, frames, obstacles, in_scene=True)

    unnamed = robot.skeleton.limits.keys() - state.joints.keys()
    why = "which the scene's robot_state lacks; give it, or use a fixed frame"
    known = frames.with_links(robot, state.link_poses(robot), unnamed, why)
    known = replace(known, obstacles=obstacles)
    for index, item in enumerate(parts(part(scene, "world"), "collision_objects")):
        with located(f"object {item.get('id') or index + 1!r}"):
            _apply(item, obstacles, known)

    late = attached[len(early) :]
    return apply_attachments(late, robot, grasp, frames, obstacles, in_scene=True), obstacles


def _apply(item: Message, obstacles: dict[str, CollisionObject], frames: Frames) -> None:
    """Change the obstacles as one CollisionObject message says."""
    operation = operation_of(item)
    if operation == "remove" and not item.get("id"):
        obstacles.clear()
        return
    name = text(item.get("id"), "its id")
    if operation in ("remove", "move") and name not in obstacles:
        raise InputError(f"has the operation {operation!r}, but no object before it has its id")
    if operation == "remove":
        del obstacles[name]
    elif operation == "move":
        obstacles[name] = _moved(obstacles[name], item, frames)
    elif operation == "append" and name in obstacles:
        obstacles[name] = _appended(obstacles[name], item, frames)
    else:
        header = frames.pose_of(fields.header_frame(item))
        obstacles[name] = read_object(item, header, in_scene=True)


def _moved(obstacle: CollisionObject, item: Message, frames: Frames) -> CollisionObject:
    """Return an object moved to a message's pose, and its shapes to the message's shape poses.

    As in MoveIt, any shapes in the message are passed over.
    """
    pose = frames.pose_of(fields.header_frame(item)) @ fields.pose(part(item, "pose"))
    keys = "primitive_poses", "mesh_poses", "plane_poses"
    if not (places := [fields.pose(place) for key in keys for place in parts(item, key)]):
        return replace(obstacle, pose=pose)
    if len(places) != len(obstacle.shapes):
        raise InputError(f"moves {len(places)} shapes, but has {len(obstacle.shapes)}")
    shapes = tuple(zip((shape for shape, _ in obstacle.shapes), places, strict=True))
    return replace(obstacle, pose=pose, shapes=shapes)


def _appended(obstacle: CollisionObject, item: Message, frames: Frames) -> CollisionObject:
    """Return an object with a message's shapes, which are placed in the frame that it has."""
    header = frames.pose_of(fields.header_frame(item))
    added = read_object(item, header, in_scene=True)
    states_a_pose = not np.array_equal(added.pose, header)
    if states_a_pose and not np.allclose(added.pose, obstacle.pose, rtol=0, atol=1e-9):
        raise InputError(
            "appends shapes at a pose that MoveIt would drop in favour of the object's; list all "
            "shapes in one message, or repeat the object's pose and give the shapes' poses in it"
        )
    return CollisionObject(obstacle.pose, obstacle.shapes + added.shapes, added.subframes)
