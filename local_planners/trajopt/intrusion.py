"""How far a vehicle's body is inside a margin around the obstacles, for the optimiser to reduce."""

import math

from mlsbmp.maps.boxes import separation
from mlsbmp.maps.raster import CLEAR, capsule_hit, is_blocked
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import Ptr, stack_doubles
from mlsbmp.verify.planar_model import in_cells

_CELL = 0.71  # A blocked cell counts as a disc of this radius.


@inline
def _outside(corners: Ptr, count: int, x: float, y: float) -> float:
    """Return how far a point is beyond the farthest side of a convex polygon, or from a point."""
    if count == 1:
        return math.sqrt((x - corners[0]) ** 2 + (y - corners[1]) ** 2)
    least, most, area = math.inf, -math.inf, 0.0
    for i in range(count):
        a, b = corners + 2 * i, corners + 2 * ((i + 1) % count)
        along_x, along_y = b[0] - a[0], b[1] - a[1]
        length = math.sqrt(along_x**2 + along_y**2 + 1e-300)
        right = (along_y * (x - a[0]) - along_x * (y - a[1])) / length
        least, most, area = min(least, right), max(most, right), area + a[0] * b[1] - a[1] * b[0]
    return most if area > 0 else -least


@routine
def intrusion(body: Ptr, x: float, y: float, yaw: float, margin: float) -> float:
    """Return the root of the summed squares of all depths within a margin, in the world's units.

    ``body`` is the ``PlanarCollisionModel`` of one of the vehicle's bodies, at the given pose.
    """
    x, y = in_cells(body, x, y)
    room, squares, on_map = body.radius + margin * body.scale, 0.0, body.box_count < 0
    if on_map and capsule_hit(body.planes, x, y, x, y, room + body.reach + _CELL) == CLEAR:
        return 0.0
    cos, sin = math.cos(yaw - body.yaw), math.sin(yaw - body.yaw)
    placed = stack_doubles(2 * body.firsts[body.pieces])
    for piece in range(body.pieces):
        corners = body.corners + 2 * body.firsts[piece]
        count = body.firsts[piece + 1] - body.firsts[piece]
        low_x, high_x, low_y, high_y = math.inf, -math.inf, math.inf, -math.inf
        for i in range(count):
            a = x + corners[2 * i] * cos - corners[2 * i + 1] * sin
            b = y + corners[2 * i] * sin + corners[2 * i + 1] * cos
            placed[2 * i], placed[2 * i + 1] = a, b
            low_x, high_x = min(low_x, a), max(high_x, a)
            low_y, high_y = min(low_y, b), max(high_y, b)
        for k in range(body.box_count):
            squares += max(room - separation(body.boxes + k, placed, count, room), 0.0) ** 2
        if on_map and abs(x) + abs(y) < 1e9:
            far = room + _CELL
            for row in range(math.floor(low_y - far), math.floor(high_y + far) + 1):
                for column in range(math.floor(low_x - far), math.floor(high_x + far) + 1):
                    if is_blocked(body.planes.rows, column, row):
                        outside = _outside(placed, count, column + 0.5, row + 0.5)
                        squares += max(far - outside, 0.0) ** 2
    return math.sqrt(squares) / body.scale
