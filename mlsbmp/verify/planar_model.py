"""A shape among obstacles in the plane, as compiled code sees it."""

import ctypes
import math

import numpy as np

from mlsbmp.maps.boxes import Boxes, PlanarBox
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.occupancy import in_words
from mlsbmp.maps.poses import CarSteering
from mlsbmp.maps.raster import OUTSIDE, Planes
from mlsbmp.native.kernels import inline
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, table, view
from mlsbmp.protocols import Array


class PlanarCollisionModel(Struct):
    """A shape on a map or among boxes. Lengths are in cells, but for origin and steering."""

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
        ("steering", CarSteering),
        ("corners", POINTER(F64)),
        ("firsts", POINTER(I64)),  # The first corner of each convex piece, then their number.
        ("pieces", I64),
        ("boxes", POINTER(PlanarBox)),
        ("box_count", I64),  # -1 on a map.
        ("hit", I64),  # The cell or box at which the last test failed.
    )


@inline
def in_cells(planar_model: Ptr, x: float, y: float) -> tuple[float, float]:
    x, y = x - planar_model.x, y - planar_model.y
    return x * planar_model.cos + y * planar_model.sin, y * planar_model.cos - x * planar_model.sin


def planar_model_for(
    robot: MobileRobot, scene: Map | Boxes, turns: bool = True
) -> PlanarCollisionModel:
    """Return a shape that moves freely. Unless it ``turns``, its footprint is left out."""
    if isinstance(scene, Map):
        (x, y, yaw), scale = scene.origin.tolist(), 1 / scene.resolution
        frame = x, y, yaw, math.cos(yaw) * scale, math.sin(yaw) * scale, scale
        planar_model = PlanarCollisionModel(ctypes.pointer(scene.grid.planes), *frame, box_count=-1)
    else:
        planar_model = PlanarCollisionModel(cos=1.0, scale=(scale := 1.0), box_count=len(scene))
        planar_model.boxes = view(PlanarBox, np.column_stack([scene.centres, scene.sizes / 2]))
    planar_model.radius, planar_model.reach = robot.radius * scale, robot.reach * scale
    if turns:
        planar_model.corners = table(F64, np.concatenate(robot.pieces).ravel() * scale)
        planar_model.firsts = table(I64, np.cumsum([0, *map(len, robot.pieces)]))
        planar_model.pieces = len(robot.pieces)
    return planar_model


def spot(world: Map, point: Array) -> str:
    return f"({point[0]:.10g}, {point[1]:.10g}){' m' * (world.units == 'm')}"


def centre_of(world: Map, cell: int) -> Array:
    return world.to_world((cell % world.width + 0.5, cell // world.width + 0.5))


def contact(scene: Map | Boxes, hit: int) -> str:
    """Say what a shape has hit."""
    if hit < 0:
        return "touches the edge of the map" if hit == OUTSIDE else "grazes too closely to prove"
    if isinstance(scene, Boxes):
        return "touches the box at ({:g}, {:g})".format(*scene.centres[hit])
    where = spot(scene, centre_of(scene, hit).round(6))
    return f"touches {in_words(scene.occupancy.flat[hit])} at {where}"
