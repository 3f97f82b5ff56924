"""Objects that a robot carries. Each becomes an extra link, fixed to the link that holds it."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mlsbmp._support.values import is_list, names, non_negative, one_of
from mlsbmp.errors import InputError
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.shapes import Body
from mlsbmp.models.file import digest
from mlsbmp.protocols import Array
from mlsbmp.robots.skeleton import Skeleton
from mlsbmp.robots.urdf import MAX_BODIES
from mlsbmp.robots.urdf_joints import Joint


@dataclass(frozen=True, eq=False)
class Load:
    """An object that a link carries.

    Attributes:
        name: Its name, which is also that of its frame.
        link: The link that carries it.
        pose: The 4x4 pose of its frame in that link.
        bodies: Its shapes, with their poses in its frame.
        touch_links: The other links that it may touch. None stands for those that no planned joint
            moves against it.
        mass: In kilograms, spread evenly over its shapes.
    """

    name: str
    link: str
    pose: Array
    bodies: tuple[Body, ...]
    touch_links: tuple[str, ...] | None
    mass: float = 0.0

    @property
    def may_touch(self) -> tuple[str, ...]:
        """The links that it is named as allowed to touch: its carrier and its ``touch_links``."""
        return self.link, *(self.touch_links or ())

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of its link, its shapes and their poses in that link, to five decimals."""
        places = np.array([self.pose @ body.pose for body in self.bodies]).round(5) + 0.0  # No -0.
        return digest(self.link, [body.fingerprint for body in self.bodies], places)


def loads_of(
    shapes: Iterable[Body],
    link: str,
    touch_links: Iterable[str] | None,
    skeleton: Skeleton,
    mass: float,
) -> list[Load]:
    """Return a load for each name among some shapes. They share the mass equally."""
    touches = None if touch_links is None else tuple(names(touch_links, "touch_links"))
    bodies = defaultdict(list)
    for name in (link, *(touches or ())):
        one_of(name, skeleton.frame_of, "link")
    for body in shapes if is_list(shapes) else [shapes]:
        if not isinstance(body, Body):
            raise InputError(f"what is carried must be an mlsbmp.Scene, got {shapes!r}")
        if isinstance(body.shape, Cloud):
            raise InputError(f"{body.name!r} is a point cloud; carry a box or a mesh around it")
        for name in body.frames().keys() & skeleton.frame_of.keys():
            raise InputError(f"the robot has a link or a load named {name!r} already")
        bodies[body.name].append(body)
    if not 0 < sum(map(len, bodies.values())) <= MAX_BODIES:
        raise InputError(f"what is carried must have from 1 to {MAX_BODIES} shapes")
    loads, each = [], non_negative(mass, "mass") / len(bodies)
    for name, parts in bodies.items():
        inverse = np.linalg.inv(pose := parts[0].pose @ parts[0].handle)
        inner = tuple(replace(body, pose=inverse @ body.pose) for body in parts)
        loads.append(Load(name, link, pose, inner, touches, each))
    return loads


def with_loads(skeleton: Skeleton, loads: Iterable[Load]) -> Skeleton:
    """Return the skeleton with a fixed link for each load. The loads' bodies come last."""
    urdf, axis = skeleton.urdf, np.eye(3)[0]
    for load in loads:
        if load.link not in urdf.links:
            raise InputError(f"{load.name!r} is fixed to {load.link!r}, which is not carried")
        joints = [
            Joint(f" {name}", "fixed", load.link, name, load.pose @ pose, axis, (0, 0), "")
            for name, pose in load.bodies[0].frames().items()
        ]
        urdf = replace(urdf, joints=(*urdf.joints, *joints), bodies=(*urdf.bodies, *load.bodies))
    return skeleton if urdf is skeleton.urdf else Skeleton(urdf)
