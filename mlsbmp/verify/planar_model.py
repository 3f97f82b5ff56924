"""A shape among obstacles in the plane, as compiled code sees it."""

import ctypes
import functools
import math

import numpy as np

from mlsbmp.maps.boxes import Boxes, PlanarBox
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.poses import CarSteering
from mlsbmp.maps.raster import OUTSIDE, Planes
from mlsbmp.native.kernels import inline
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, table, view
from mlsbmp.protocols import Array

MOST_INSCRIBED = 16
"""The cells that a start may have to go, to get out of a costmap's inscribed ones."""


class PlanarCollisionModel(Struct):
    """A shape on a map or among boxes.

    Lengths are in cells, except for the map's origin (x, y, yaw) and the steering.
    """

    _fields_ = (
        ("planes", POINTER(Planes)),
        ("x", F64),
        ("y", F64),
        ("yaw", F64),
        ("cos", F64),  # Divided by the resolution.
        ("sin", F64),
        ("scale", F64),
        ("radius", F64),
        ("reach", F64),
        *((name, F64) for name in ("back", "front", "side")),  # A box around the footprint.
        ("steering", CarSteering),
        ("corners", POINTER(F64)),
        ("firsts", POINTER(I64)),  # The first corner of each convex piece, then their number.
        ("pieces", I64),
        ("boxes", POINTER(PlanarBox)),
        ("box_count", I64),  # -1 on a map.
        ("inscribed", POINTER(Planes)),  # The cells that the origin may not enter,
        ("has_inscribed", I64),  # if there are any.
        ("far_planes", POINTER(Planes)),  # The obstacles without those around a start,
        ("relief", F64),  # which the robot may come nearer to by so much.
        ("hit", I64),  # The cell or box at which the last test failed.
    )


@inline
def in_cells(model: Ptr, x: float, y: float) -> tuple[float, float]:
    """Convert a position from the world's frame to cells."""
    x, y = x - model.x, y - model.y
    return x * model.cos + y * model.sin, y * model.cos - x * model.sin


@inline
def from_cells(model: Ptr, x: float, y: float) -> tuple[float, float]:
    """Convert a position from cells to the world's frame."""
    x, y = x / (model.scale * model.scale), y / (model.scale * model.scale)
    return model.x + (x * model.cos - y * model.sin), model.y + (y * model.cos + x * model.sin)


def planar_model_for(
    robot: MobileRobot, scene: Map | Boxes, turns: bool = True
) -> PlanarCollisionModel:
    """Return the model of a robot that moves freely. Unless it ``turns``, it has no footprint."""
    if isinstance(scene, Map):
        (x, y, yaw), scale = scene.origin.tolist(), 1 / scene.resolution
        frame = x, y, yaw, math.cos(yaw) * scale, math.sin(yaw) * scale, scale
        model = PlanarCollisionModel(ctypes.pointer(scene.grid.planes), *frame, box_count=-1)
        if scene.inscribed:
            model.inscribed, model.has_inscribed = ctypes.pointer(scene.inscribed.planes), 1
    else:
        model = PlanarCollisionModel(cos=1.0, scale=(scale := 1.0), box_count=len(scene))
        model.boxes = view(PlanarBox, np.column_stack([scene.centres, scene.sizes / 2]))
    model.radius, model.reach = robot.radius * scale, robot.reach * scale
    if turns:
        corners = tuple(piece.tobytes() for piece in robot.pieces)
        model.corners, model.firsts, model.back, model.front, model.side = _outline(corners, scale)
        model.pieces = len(corners)
    return model


@functools.lru_cache(maxsize=32)
def _outline(pieces: tuple[bytes, ...], scale: float) -> tuple:
    """Return a model's ``corners``, ``firsts``, ``back``, ``front`` and ``side``."""
    corners = np.frombuffer(b"".join(pieces)) * scale
    firsts = np.cumsum([0, *(len(piece) // 16 for piece in pieces)])
    box = corners[::2].min(), corners[::2].max(), np.abs(corners[1::2]).max()
    return table(F64, corners), table(I64, firsts), *map(float, box)


def spot(world: Map, point: Array) -> str:
    """Format a position for a message, in the map's units."""
    return f"({point[0]:.10g}, {point[1]:.10g}){' m' * (world.units == 'm')}"


def centre_of(world: Map, cell: int) -> Array:
    """Return the position of the centre of the cell ``y * width + x``."""
    return world.to_world((cell % world.width + 0.5, cell // world.width + 0.5))


def contact(scene: Map | Boxes, hit: int) -> str:
    """Describe, for a message, the cell or box that a model's ``hit`` names."""
    if hit < 0:
        return "touches the edge of the map" if hit == OUTSIDE else "grazes too closely to prove"
    if isinstance(scene, Boxes):
        return "touches the box at ({:g}, {:g})".format(*scene.centres[hit])
    where = spot(scene, centre_of(scene, hit).round(6))
    return f"touches {scene.obstacle_at(hit % scene.width, hit // scene.width)} at {where}"
