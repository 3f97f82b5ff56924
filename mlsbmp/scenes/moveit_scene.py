"""MoveIt's PlanningScene message as obstacles. What cannot be represented is refused."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body, Mesh, Primitive, Shape
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.values import number, numbers
from mlsbmp.yaml_file import Message, items, only, part, parts, text

_SCENE_KEYS = (
    "name robot_state robot_model_name fixed_frame_transforms allowed_collision_matrix "
    "link_padding link_scale object_colors world is_diff"
)
_OBJECT_KEYS = (
    "header pose id type primitives primitive_poses meshes mesh_poses planes plane_poses "
    "subframe_names subframe_poses operation"
)
_OPERATIONS = {  # ROS 2 writes the byte itself.
    spelt: word
    for k, word in enumerate(("add", "remove", "append", "move"))
    for spelt in (str(k), chr(k))
}
_PRIMITIVES = {"1": "box", "2": "sphere", "3": "cylinder", "4": "cone", "5": "prism"}


def vector_in(value: Any, keys: str) -> Any:
    """ROS writes {x: , y: , z: }; MotionBenchMaker writes a list."""
    if not isinstance(value, Mapping):
        return value
    only(value, " ".join(keys))
    return [value.get(key, 0) for key in keys]


def _pose(message: Message) -> Array:
    """Read a Pose or a Transform."""
    transform = "translation" in message or "rotation" in message
    keys = ("translation", "rotation") if transform else ("position", "orientation")
    only(message, " ".join(keys))
    position = vector_in(message.get(keys[0], (0, 0, 0)), "xyz")
    orientation = numbers(vector_in(message.get(keys[1], (0, 0, 0, 1)), "xyzw"), (4,), keys[1])
    # All zeros is a field that was never set, which MoveIt takes for no rotation.
    return poses.from_quaternion(position, orientation if orientation.any() else (0, 0, 0, 1))


def frame_in(message: Message) -> str:
    only(header := part(message, "header"), "seq stamp frame_id")
    return str(header.get("frame_id") or "").strip().removeprefix("/")


def base_pose(robot: Robot, state: Message, default: Array) -> Array:
    """Return where a RobotState's virtual joint puts the root link in the world."""
    only(state, "joint_state multi_dof_joint_state attached_collision_objects is_diff")
    joints = part(state, "multi_dof_joint_state")
    names, transforms = items(joints, "joint_names"), parts(joints, "transforms")
    with located("multi_dof_joint_state"):
        if len(names) != len(transforms) or len(names) > 1:
            raise InputError("must have at most one joint name, with one transform")
        if not names:
            return default
        if robot.srdf.virtual_joint not in (None, names[0]):
            raise unknown("virtual joint", names[0], [str(robot.srdf.virtual_joint)])
        return _pose(transforms[0])


def read_scene(message: Message, robot: Robot, base: Array) -> Scene:
    """Return the obstacles in the frame of the robot's root, which is at ``base`` in the world."""
    only(message, _SCENE_KEYS)
    if "world" not in message:
        raise InputError("has no 'world', so it is not a MoveIt planning scene")
    for key, field, neutral in (("link_padding", "padding", 0), ("link_scale", "scale", 1)):
        for entry in parts(message, key):
            if number(entry.get(field, neutral), key) != neutral:
                link = entry.get("link_name")
                raise InputError(f"{key} of {link!r} is not supported; ask for a margin instead")
    only(world := part(message, "world"), "collision_objects octomap")
    octomap = part(world, "octomap")
    if octomap.get("data") or part(octomap, "octomap").get("data"):
        raise InputError("world: octomaps are not supported; give their points as a cloud")

    frames, scene = fixed_frames(message, robot, np.linalg.inv(base)), Scene()
    for index, item in enumerate(parts(world, "collision_objects")):
        name = text(item.get("id"), f"the id of collision object {index + 1}")
        with located(f"object {name!r}"):
            operation_of(item, "add", "append")
            for body in (bodies := bodies_of(name, item, frames)):
                scene.add(body)
            for key, pose in bodies[0].frames().items():
                frames.setdefault(key, pose)
    return scene


def operation_of(item: Message, *choices: str) -> str:
    """Return what is to be done with a CollisionObject, if it is among some choices."""
    only(item, _OBJECT_KEYS)
    given = str(item.get("operation") or 0).lower()
    if (word := _OPERATIONS.get(given, given)) not in choices:
        raise InputError(f"operation {word!r} is not supported, only {' and '.join(choices)}")
    return word


def bodies_of(name: str, item: Message, frames: Mapping[str, Array]) -> list[Body]:
    """Return the shapes of a CollisionObject, or of a BoundingVolume with a header."""
    if frame_in(item) not in frames:
        raise unknown("fixed frame", frame_in(item), filter(None, frames))
    origin, shapes = frames[frame_in(item)] @ _pose(part(item, "pose")), [*_shapes(item)]
    names, places = items(item, "subframe_names"), parts(item, "subframe_poses")
    if len(names) != len(places):
        raise InputError(f"has {len(names)} subframe_names but {len(places)} subframe_poses")
    inner = {text(key, "a subframe"): _pose(own) for key, own in zip(names, places, strict=True)}
    # As in MoveIt, a single shape's pose stands in for that of an object which has none.
    alone = len(shapes) == 1 and np.array_equal(origin, frames[frame_in(item)])
    bodies = [Body(name, shape, origin @ pose, subframes=inner) for shape, pose in shapes]
    return bodies if alone else [replace(b, handle=np.linalg.inv(b.pose) @ origin) for b in bodies]


def with_objects(frames: Mapping[str, Array], scene: Scene) -> dict[str, Array]:
    """Return fixed frames with those of the obstacles, and their subframes."""
    own = {name: pose for body in scene.bodies[::-1] for name, pose in body.frames().items()}
    return {**own, **frames}


def fixed_frames(message: Message, robot: Robot, world: np.ndarray) -> dict[str, Array]:
    """Return the pose in the root's frame of each frame that does not move."""
    skeleton = robot.skeleton
    links = skeleton.urdf.link_poses(dict.fromkeys(skeleton.limits, 0.0))
    frames = {"": world, robot.srdf.world: world}
    frames |= {name: pose for name, pose in links.items() if skeleton.frame_of[name] == 0}
    with located("fixed_frame_transforms"):
        # MoveIt stores these the other way round from tf: the child is the planning frame.
        for fixed in parts(message, "fixed_frame_transforms"):
            parent = str(fixed.get("child_frame_id") or "").removeprefix("/")
            if parent == "world" or parent in frames:
                pose = frames.get(parent, world) @ _pose(part(fixed, "transform"))
                if frame_in(fixed) not in links:
                    frames.setdefault(frame_in(fixed), pose)
    return frames


def _shapes(item: Message) -> Iterator[tuple[Shape, Array]]:
    if items(item, "planes"):
        raise InputError("planes are not supported; use a large box")
    if not (parts(item, "primitives") or parts(item, "meshes")):
        raise InputError("has no primitives and no meshes")
    for key, poses_key, read in (
        ("primitives", "primitive_poses", _primitive),
        ("meshes", "mesh_poses", _mesh),
    ):
        shapes, placements = parts(item, key), parts(item, poses_key)
        if len(shapes) == 1 and not placements and "pose" in item:  # MoveIt allows this too.
            placements = [{}]
        if len(shapes) != len(placements):
            raise InputError(f"has {len(shapes)} {key} but {len(placements)} {poses_key}")
        yield from zip(map(read, shapes), map(_pose, placements), strict=True)


def _primitive(message: Message) -> Shape:
    only(message, "type dimensions polygon")
    kind = text(message.get("type"), "a primitive's type").lower()
    dimensions = functools.partial(numbers, message.get("dimensions"))
    match _PRIMITIVES.get(kind, kind):
        case "box":
            return Primitive.box(dimensions((3,), "box dimensions"))
        case "sphere":
            return Primitive.sphere(*dimensions((1,), "sphere dimensions"))
        case "cylinder":
            height, radius = dimensions((2,), "cylinder dimensions [height, radius]")
            return Primitive.cylinder(radius, height)
        case other:
            raise unknown("shape", other, ("box", "sphere", "cylinder"))


def _mesh(message: Message) -> Shape:
    only(message, "vertices triangles")
    vertices = [vector_in(vertex, "xyz") for vertex in items(message, "vertices")]
    rows = items(message, "triangles")
    faces = [row.get("vertex_indices") if isinstance(row, Mapping) else row for row in rows]
    return Mesh.from_arrays(vertices, faces)
