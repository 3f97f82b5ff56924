"""Range readings: how far the obstacles are along rays all around a vehicle."""

import math

import numpy as np

from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.maps.raster import is_blocked
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import Ptr, stack_doubles
from mlsbmp.protocols import Array
from mlsbmp.verify.planar_model import in_cells
from mlsbmp.verify.propagator import step_free

RAYS = 32
"""How many rays there are. They are spread evenly, counter-clockwise, from straight ahead."""

_COS, _SIN = math.cos(2 * math.pi / RAYS), math.sin(2 * math.pi / RAYS)
_TRIES = 6  # The points checked along a ray, where only a user's checker knows the obstacles.


def outline(vehicle: Vehicle) -> Array:
    """Return how far a vehicle's first body reaches along each ray."""
    if not vehicle.bodies:
        return np.zeros(RAYS)
    shape, turns = vehicle.bodies[0][0], np.exp(-2j * np.pi * np.arange(RAYS) / RAYS)
    reach = np.zeros(RAYS)
    for piece in shape.pieces:
        a = turns[:, None] * (piece @ [1, 1j])  # Each ray is now the x axis.
        b = np.roll(a, 1, axis=1)
        crosses = (a.imag * b.imag <= 0) & (a.imag != b.imag)
        at = a.real + (b - a).real * a.imag / np.where(crosses, (a - b).imag, 1)
        reach = np.maximum(reach, np.where(crosses, at, 0).max(axis=1))
    return reach + shape.radius


@inline
def _through_cells(bits: Ptr, x: float, y: float, cos: float, sin: float, most: float) -> float:
    """Return how far a ray gets on a grid before a blocked cell, in cells and up to ``most``."""
    column, row, along_x, along_y = math.floor(x), math.floor(y), 1 / abs(cos), 1 / abs(sin)
    right, up = 1 if cos > 0 else -1, 1 if sin > 0 else -1
    next_x, next_y = abs(column + (cos > 0) - x) * along_x, abs(row + (sin > 0) - y) * along_y
    length = 0.0
    while length < most and not is_blocked(bits, column, row):
        sideways, length = next_x < next_y, min(next_x, next_y)
        column, row = column + right * sideways, row + up * (not sideways)
        next_x, next_y = next_x + along_x * sideways, next_y + along_y * (not sideways)
    return min(length, most)


@routine
def _among_boxes(propagator: Ptr, x: Ptr, rays: Ptr, most: float, out: Ptr) -> None:
    """Write the readings among boxes. ``rays`` holds their directions, and is overwritten.

    The limits of x and y count as walls, at the farthest that the body can reach.
    """
    planar_model, area = propagator.bodies[0].planar_model, propagator.plant.columns
    reach, radius = planar_model.reach, planar_model.radius
    for k in range(RAYS):
        out[k] = most
        for i in range(2):
            rays[2 * k + i] = 1 / rays[2 * k + i]
            limit = area[i].high if rays[2 * k + i] > 0 else area[i].low
            out[k] = min(out[k], (limit - x[i]) * rays[2 * k + i] + reach + radius)
    for index in range(planar_model.box_count):
        box = planar_model.boxes + index
        dx, dy = box.x - x[0], box.y - x[1]
        if abs(dx) - box.half_x < most and abs(dy) - box.half_y < most:
            for k in range(RAYS):
                a, b = rays[2 * k], rays[2 * k + 1]
                enters = max(dx * a - box.half_x * abs(a), dy * b - box.half_y * abs(b), 0.0)
                leaves = min(dx * a + box.half_x * abs(a), dy * b + box.half_y * abs(b))
                out[k] = min(out[k], enters if enters <= leaves else most)


@routine
def read_ranges(propagator: Ptr, x: Ptr, yaw: float, most: float, out: Ptr) -> None:
    """Write the readings from the position of a state, up to a distance."""
    rays, moved = stack_doubles(2 * RAYS), stack_doubles(propagator.plant.n)
    on_map = propagator.body_count > 0 and propagator.bodies[0].planar_model.box_count < 0
    yaw -= propagator.bodies[0].planar_model.yaw if on_map else 0.0
    cos, sin = math.cos(yaw), math.sin(yaw)
    for k in range(RAYS):
        rays[2 * k], rays[2 * k + 1] = cos if cos else 1e-30, sin if sin else 1e-30
        cos, sin = cos * _COS - sin * _SIN, sin * _COS + cos * _SIN
    if on_map:
        planar_model = propagator.bodies[0].planar_model
        (a, b), scale = in_cells(planar_model, x[0], x[1]), planar_model.scale
        for k in range(RAYS):
            cos, sin = rays[2 * k], rays[2 * k + 1]
            out[k] = _through_cells(planar_model.planes.rows, a, b, cos, sin, most * scale) / scale
    elif propagator.body_count:
        _among_boxes(propagator, x, rays, most, out)
    else:
        for k in range(propagator.plant.n):
            moved[k] = x[k]
        for k in range(RAYS):
            out[k] = 0.0
            for tried in range(1, _TRIES + 1):
                length = most * (tried / _TRIES) ** 2
                moved[0], moved[1] = x[0] + length * rays[2 * k], x[1] + length * rays[2 * k + 1]
                if not step_free(propagator, moved, moved):
                    break
                out[k] = length
