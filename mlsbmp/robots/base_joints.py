"""Planar and floating joints, each as a chain of joints that have one value.

A planar joint ``NAME`` has MoveIt's variables ``NAME/x``, ``NAME/y`` and ``NAME/theta``. A floating
one has MoveIt's ``NAME/trans_x`` to ``NAME/trans_z``, and in place of its quaternion the angles
``NAME/yaw``, ``NAME/pitch`` and ``NAME/roll``. All are continuous, so any rotation can be reached.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mlsbmp.geometry import poses
from mlsbmp.robots.urdf_joints import UNLIMITED, Joint

VARIABLES = {
    "planar": ("x", "y", "theta"),
    "floating": ("trans_x", "trans_y", "trans_z", "yaw", "pitch", "roll"),
}


def parts_of(joint: Joint) -> list[Joint]:
    """Return the joints that stand for a planar or a floating one; any other stands for itself.

    The links between them are named as they are. The joint's limits bound its translation.
    """
    if joint.kind not in VARIABLES:
        return [joint]
    x, y, z = poses.with_z_along(joint.axis)[:3, :3].T
    slides, turns = ((x, y), (z,)) if joint.kind == "planar" else ((x, y, z), (z, y, x))
    names = [f"{joint.name}/{variable}" for variable in VARIABLES[joint.kind]]
    links, parts = [joint.parent, *names[:-1], joint.child], []
    for k, (name, axis) in enumerate(zip(names, (*slides, *turns), strict=True)):
        part = replace(joint, name=name, driver=name, part_of=joint.name, kind="prismatic")
        if k >= len(slides):
            part = replace(part, kind="continuous", limits=UNLIMITED, soft_limits=UNLIMITED)
        origin = np.eye(4) if k else joint.origin
        parts.append(replace(part, parent=links[k], child=links[k + 1], origin=origin, axis=axis))
    return parts


def with_parts(names: Iterable[str], joints: Sequence[Joint]) -> list[str]:
    """Return joints' names, with that of each planar or floating joint replaced by its parts'."""
    return [
        part
        for name in names
        for part in [joint.name for joint in joints if joint.part_of == name] or [name]
    ]


def values_from_moveit(name: str, given: Sequence[float]) -> dict[str, float]:
    """Return the values of a joint's parts, for MoveIt's three variables or its seven."""
    values, kind = [*given], "planar" if len(given) == 3 else "floating"
    if kind == "floating":
        turn = poses.from_quaternion(given[:3], given[3:])
        yaw = math.atan2(turn[1, 0], turn[0, 0])
        rest = poses.about_axis(np.eye(3)[2], -yaw) @ turn  # Whatever the yaw, at a pitch of 90°.
        values[3:] = yaw, math.atan2(-rest[2, 0], rest[0, 0]), math.atan2(-rest[1, 2], rest[1, 1])
    return {f"{name}/{key}": value for key, value in zip(VARIABLES[kind], values, strict=True)}
