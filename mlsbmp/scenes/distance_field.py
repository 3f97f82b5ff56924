"""Distance fields: grids of approximate distances to a mesh or a cloud, as far as a robot reaches.

A field is in the shape's frame and is kept with the shape, so moving the shape needs no new field.
"""

import weakref
from typing import NamedTuple

import numpy as np

from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.nearest_grid import grids_of
from mlsbmp.geometry.shapes import Body, Primitive
from mlsbmp.geometry.surface import point_blocks_on
from mlsbmp.native.structs import Ptr
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot

_CELLS_A_SPAN = 56  # The finest cells that fit in the robot's span.
_SPARE = 1.15  # A field covers so many times the robot's reach, so that the shape can move.
_SMALL = 28  # A shape that reaches no more cells from its middle is covered whole.
_FEW_CELLS, _MANY_CELLS, _COARSER = 2**16, 2**20, 4
_KEPT = 3  # Fields for each shape.
_ROUGHER = 1.6  # A field serves if its cells are within this factor of the wanted size.


class DistanceField(NamedTuple):
    """The ``NearestGrid``s of a shape, the (2, 3) corners that they cover, and the finest pitch.

    One that covers the whole shape serves wherever that is moved.
    """

    box: Array
    pitch: float
    grids: Ptr
    is_whole: bool


_served = weakref.WeakKeyDictionary[Body, tuple[object, DistanceField]]()  # With the skeleton.


def _reach_of(robot: Robot | None) -> tuple[Array, Array]:
    """Return the centre and half sides of a box that a robot stays in."""
    if robot is None:  # Enough for an arm of a metre and a half, on a pedestal or not.
        return np.array([0.0, 0.0, 0.5]), np.array([1.5, 1.5, 2.0])
    skeleton = robot.skeleton
    frames = robot.arm.frames[1 : robot.arm.frame_count]
    shoulders = np.array([frame.origin[9:] for frame in frames if not frame.parent])
    shoulders += skeleton.anchor
    low, high = shoulders.min(axis=0), shoulders.max(axis=0)
    return (low + high) / 2, (high - low) / 2 + skeleton.span


def _whole_pitch(half: Array, pitch: float) -> float:
    """Return the cells' size for a robot that may go anywhere, and so needs a whole shape's field.

    A large shape gets somewhat coarser cells than ``pitch``, and a vast one whatever it takes.
    """
    volume = float(np.prod(2 * half + 8 * pitch))
    few, many = ((volume / cells) ** (1 / 3) for cells in (_FEW_CELLS, _MANY_CELLS))
    return max(min(few, _COARSER * pitch), pitch, many)


def distance_field_of(body: Body, robot: Robot | None) -> DistanceField:
    """Return a field of a mesh or cloud that covers a robot's reach, and make it if need be.

    Without a robot, the field is for an arm of the usual size.
    """
    if robot and (known := _served.get(body)) and known[0] is robot.skeleton:
        return known[1]
    shape = body.shape
    assert not isinstance(shape, Primitive)
    pitch = robot.model.span / _CELLS_A_SPAN if robot else 0.02
    if roams := bool(robot and robot.skeleton.roams):
        pitch = _whole_pitch(shape.half, pitch)
    fields = [f for f in shape.distance_fields if pitch / _ROUGHER <= f.pitch <= pitch * _ROUGHER]
    if whole := next((field for field in fields if field.is_whole), None):
        return whole
    centre, half = _reach_of(robot)
    centre = (centre - body.pose[:3, 3]) @ body.pose[:3, :3] - shape.middle
    ways = np.array([[-1.0], [1.0]]) * (half @ np.abs(body.pose[:3, :3]))
    wanted = np.clip(centre + ways, -shape.half, shape.half)
    for field in () if roams else fields:
        if (field.box[0] <= wanted[0]).all() and (field.box[1] >= wanted[1]).all():
            break
    else:
        box = np.clip(centre + ways * (_SPARE if robot else 1.0), -shape.half, shape.half)
        if is_whole := roams or bool(shape.half.max() <= _SMALL * pitch):
            box = np.array([-shape.half, shape.half])
        if isinstance(shape, Cloud):
            leaves = shape.leaves
        else:
            leaves = point_blocks_on(shape.triangles() - shape.middle, pitch / 2, box)
        field = DistanceField(box, pitch, grids_of(leaves, box, pitch), is_whole)
        shape.distance_fields[:] = [field, *shape.distance_fields[: _KEPT - 1]]
    if robot:
        _served[body] = robot.skeleton, field
    return field
