"""Grids of rough distances to a mesh or a cloud, as far as a robot reaches.

They are in the shape's own coordinates and are kept with it, so a shape can move without new ones.
"""

import weakref
from typing import NamedTuple

import numpy as np

from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.nearest_grid import grids_of, in_blocks
from mlsbmp.geometry.shapes import Body, Primitive
from mlsbmp.geometry.surface import points_on
from mlsbmp.native.structs import Ptr
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot

_CELLS_A_SPAN, _SPARE, _KEPT = 56, 1.15, 3
_ROUGHER = 1.6  # Cells may be so much larger or smaller than a robot would have them.


class DistanceField(NamedTuple):
    box: Array
    pitch: float
    grids: Ptr


_served: "weakref.WeakKeyDictionary[Body, tuple[object, DistanceField]]" = (
    weakref.WeakKeyDictionary()
)


def _reach_of(robot: Robot | None) -> tuple[Array, Array, float]:
    """Return the centre and half sides of a box that it stays in, and a size for the cells."""
    if robot is None:  # Enough for an arm of a metre and a half, on a pedestal or not.
        return np.array([0.0, 0.0, 0.5]), np.array([1.5, 1.5, 2.0]), 0.02
    skeleton = robot.skeleton
    frames = robot.arm.frames[1 : robot.arm.frame_count]
    shoulders = np.array([frame.origin[9:] for frame in frames if not frame.parent])
    shoulders += skeleton.anchor
    low, high = shoulders.min(axis=0), shoulders.max(axis=0)
    return (low + high) / 2, (high - low) / 2 + skeleton.span, robot.model.span / _CELLS_A_SPAN


def distance_field_of(body: Body, robot: Robot | None) -> DistanceField:
    """Return one that serves a robot, or a usual arm; and make it if there is none."""
    if robot and (known := _served.get(body)) and known[0] is robot.skeleton:
        return known[1]
    shape = body.shape
    assert not isinstance(shape, Primitive)
    centre, half, pitch = _reach_of(robot)
    centre = (centre - body.pose[:3, 3]) @ body.pose[:3, :3] - shape.middle
    ways = np.array([[-1.0], [1.0]]) * (half @ np.abs(body.pose[:3, :3]))
    wanted = np.clip(centre + ways, -shape.half, shape.half)
    for survey in shape.surveys:
        covers = (survey.box[0] <= wanted[0]).all() and (survey.box[1] >= wanted[1]).all()
        if covers and pitch / _ROUGHER <= survey.pitch <= pitch * _ROUGHER:
            break
    else:
        box = np.clip(centre + ways * (_SPARE if robot else 1.0), -shape.half, shape.half)
        if isinstance(shape, Cloud):
            leaves = shape.leaves
        else:
            leaves = in_blocks(points_on(shape.triangles() - shape.middle, pitch / 2.5, box))
        survey = DistanceField(box, pitch, grids_of(leaves, box, pitch))
        shape.surveys[:] = [survey, *shape.surveys[: _KEPT - 1]]
    if robot:
        _served[body] = robot.skeleton, survey
    return survey
