"""Proving a motion free on a map, or among boxes.

A disc sweeps a capsule, which is tested exactly. A polygon stays within the convex hull of its two
placements, grown by the most that a corner can stray from its chord: A h^2 / 8 over a time h, for
an acceleration of at most A. Where that hull is not free, the interval is halved.
"""

import math

from mlsbmp.maps.boxes import separation
from mlsbmp.maps.curves import PIECES, drive, solve
from mlsbmp.maps.poses import FREELY, REEDS_SHEPP, stack_words, turn_between
from mlsbmp.maps.raster import CLEAR, TOUCH, capsule_hit, polygon_hit
from mlsbmp.native.calls import STATE
from mlsbmp.native.kernels import inline, kernel, routine
from mlsbmp.native.structs import Ptr, stack_doubles
from mlsbmp.verify.planar_model import PlanarCollisionModel, in_cells

_LONGEST_TURN = 0.6  # Radians that one interval covers.
_MOST_INTERVALS = 2000  # A motion that grazes too closely for so many counts as blocked.
_LEAST_STRAY = 1e-9
_FREE_MOVE = 2.0  # Given in place of a car's steering, for a robot that moves freely.


@kernel(PlanarCollisionModel, STATE, STATE)
def prove_disc(model: Ptr, a: Ptr, b: Ptr) -> bool:
    """Prove a disc's straight motion between two positions free on a map."""
    (ax, ay), (bx, by) = in_cells(model, a[0], a[1]), in_cells(model, b[0], b[1])
    return line_free(model, ax, ay, bx, by, model.radius)


@routine
def line_free(model: Ptr, ax: float, ay: float, bx: float, by: float, radius: float) -> bool:
    """Prove the straight motion of a disc of any radius on a map. All lengths are in cells."""
    model.hit = capsule_hit(model.planes, ax, ay, bx, by, max(radius - model.relief, 0.0))
    if model.relief and model.hit == CLEAR:
        model.hit = capsule_hit(model.far_planes, ax, ay, bx, by, radius)
    if model.has_inscribed and model.hit == CLEAR:
        model.hit = capsule_hit(model.inscribed, ax, ay, bx, by, 0.0)
    return model.hit == CLEAR


@routine
def _wrap(points: Ptr, count: int, hull: Ptr) -> int:
    """Write the convex hull of some points (Andrew 1979), and return how many corners it has."""
    for i in range(1, count):
        x, y, at = points[2 * i], points[2 * i + 1], 2 * i
        while at and (points[at - 2] > x or (points[at - 2] == x and points[at - 1] > y)):
            points[at], points[at + 1], at = points[at - 2], points[at - 1], at - 2
        points[at], points[at + 1] = x, y
    size, kept = 0, 1
    for step in range(2 * count - 1):
        point = points + 2 * (step if step < count else 2 * count - 2 - step)
        kept = size if step == count else kept
        while size > kept:
            a, b = hull + 2 * (size - 2), hull + 2 * (size - 1)
            if (b[0] - a[0]) * (point[1] - a[1]) > (b[1] - a[1]) * (point[0] - a[0]):
                break
            size -= 1
        hull[2 * size], hull[2 * size + 1], size = point[0], point[1], size + 1
    return size - 1


@routine
def _cell_hit(planes: Ptr, corners: Ptr, count: int, radius: float) -> int:
    if count == 2:
        return capsule_hit(planes, corners[0], corners[1], corners[2], corners[3], radius)
    return polygon_hit(planes, corners, count, radius)


@routine
def _hit(model: Ptr, corners: Ptr, count: int, radius: float) -> int:
    """Return a cell or box within a radius of a convex polygon or a segment, or ``CLEAR``."""
    for k in range(model.box_count):
        if not separation(model.boxes + k, corners, count, radius + TOUCH) > radius + TOUCH:
            return k
    if model.box_count >= 0:
        return CLEAR
    hit = _cell_hit(model.planes, corners, count, max(radius - model.relief, 0.0))
    if model.relief and hit == CLEAR:
        return _cell_hit(model.far_planes, corners, count, radius)
    return hit


@routine
def disc_passes(model: Ptr, a: Ptr, b: Ptr, radius: float) -> bool:
    """Say whether a disc of some radius can move straight between two positions in the world.

    Only the model's obstacles are used, not its shape.
    """
    line = stack_doubles(4)
    line[0], line[1] = in_cells(model, a[0], a[1])
    line[2], line[3] = in_cells(model, b[0], b[1])
    return _hit(model, line, 2, radius * model.scale) == CLEAR


@inline
def _capsule_around(model: Ptr, a: Ptr, b: Ptr, turns: tuple[float, ...], line: Ptr) -> float:
    """Write the axis of a capsule that holds the footprint at two poses, and return its radius."""
    ends, is_forward = stack_doubles(8), (b[0] - a[0]) * turns[0] + (b[1] - a[1]) * turns[1] >= 0
    for k in range(4):  # The hindmost end of its middle line, then the foremost, then the others.
        at_b, along = k & 1, model.front if (k == 1 or k == 2) == is_forward else model.back
        pose = b if at_b else a
        ends[2 * k] = pose[0] + along * turns[2 * at_b]
        ends[2 * k + 1] = pose[1] + along * turns[2 * at_b + 1]
    line[0], line[1], line[2], line[3] = ends[0], ends[1], ends[2], ends[3]
    dx, dy, square = ends[2] - ends[0], ends[3] - ends[1], 0.0
    for k in range(2, 4):
        x, y = ends[2 * k] - ends[0], ends[2 * k + 1] - ends[1]
        share = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-300), 0.0), 1.0)
        square = max(square, (x - share * dx) ** 2 + (y - share * dy) ** 2)
    return model.side + math.sqrt(square)


@routine
def _span_free(model: Ptr, a: Ptr, b: Ptr, stray: float) -> bool:
    """Say whether each piece's convex hull over two poses, grown by ``stray``, is free.

    The poses and ``stray`` are in cells.
    """
    radius = model.radius + stray
    line = stack_doubles(4)
    line[0], line[1], line[2], line[3] = a[0], a[1], b[0], b[1]
    if model.has_inscribed:
        model.hit = _cell_hit(model.inscribed, line, 2, stray)
        if model.hit != CLEAR:
            return False
    model.hit = _hit(model, line, 2, radius + model.reach)
    if model.hit == CLEAR or model.reach == 0:
        return model.hit == CLEAR
    most = model.firsts[model.pieces]
    points, hull = stack_doubles(4 * most), stack_doubles(8 * most)
    turns = (math.cos(a[2]), math.sin(a[2]), math.cos(b[2]), math.sin(b[2]))
    if model.front - model.back > model.side:
        model.hit = _hit(model, line, 2, radius + _capsule_around(model, a, b, turns, line))
        if model.hit == CLEAR:
            return True
    for piece in range(model.pieces):
        count = 0
        for corner in range(model.firsts[piece], model.firsts[piece + 1]):
            x, y = model.corners[2 * corner], model.corners[2 * corner + 1]
            out, count = points + 2 * count, count + 2
            out[0], out[1] = a[0] + x * turns[0] - y * turns[1], a[1] + x * turns[1] + y * turns[0]
            out[2], out[3] = b[0] + x * turns[2] - y * turns[3], b[1] + x * turns[3] + y * turns[2]
        model.hit = _hit(model, hull, _wrap(points, count, hull), radius)
        if model.hit != CLEAR:
            return False
    return True


@inline
def _pose_at(
    model: Ptr, a: Ptr, b: Ptr, steering: float, length: float, t: float, out: Ptr
) -> None:
    if steering == _FREE_MOVE:
        for k in range(3):
            out[k] = a[k] + t * (b[k] - a[k])
    else:
        drive(a, steering, t * length, model.steering.radius * model.scale, out)


@routine
def piece_free(model: Ptr, a: Ptr, b: Ptr, steering: float, length: float) -> bool:
    """Test one piece of a car's curve, or a free move, between poses in cells."""
    turn, arm = abs(b[2] - a[2]), model.reach
    if steering != _FREE_MOVE:
        arm += model.steering.radius * model.scale
    if arm * turn * turn < _LEAST_STRAY:
        return _span_free(model, a, b, _LEAST_STRAY)
    first, last = stack_doubles(3), stack_doubles(3)
    done, longest = 0.0, _LONGEST_TURN / turn
    step = longest
    for _ in range(_MOST_INTERVALS):
        step = min(step, 1 - done)
        _pose_at(model, a, b, steering, length, done, first)
        _pose_at(model, a, b, steering, length, done + step, last)
        if _span_free(model, first, last, arm * (turn * step) ** 2 / 8):
            if step == 1 - done:
                return True
            done, step = done + step, min(2 * step, longest)
        elif _span_free(model, last, last, 0.0):
            step /= 2
        else:
            return False
    model.hit = CLEAR
    return False


@kernel(PlanarCollisionModel, STATE, STATE)
def prove_poses(model: Ptr, start: Ptr, end: Ptr) -> bool:
    """Prove the motion from a free pose x, y, yaw to another; for a car, every shortest curve."""
    a, b = stack_doubles(3), stack_doubles(3)
    b[0], b[1] = in_cells(model, end[0], end[1])
    b[2] = end[2] - model.yaw
    (x, y), yaw = in_cells(model, start[0], start[1]), start[2] - model.yaw
    # Most long motions are blocked at their end, which is the quickest to test.
    is_short = 0.01 < abs(b[0] - x) + abs(b[1] - y) < model.reach
    if not (math.isfinite(start[2] + end[2]) and (is_short or _span_free(model, b, b, 0.0))):
        return False
    if start[0] == end[0] and start[1] == end[1] and start[2] == end[2]:
        return True
    if model.steering.kind == FREELY:
        a[0], a[1], a[2], b[2] = x, y, yaw, yaw + turn_between(start, end)
        return piece_free(model, a, b, _FREE_MOVE, 0.0)
    found = stack_words(1)
    found.reverses = model.steering.kind == REEDS_SHEPP
    solve(found, start, end, model.steering.radius)
    for index in range(found.count):
        word = found.words + index
        b[0], b[1], b[2] = x, y, yaw
        for k in range(PIECES):
            if word.lengths[k] != 0:
                a[0], a[1], a[2] = b[0], b[1], b[2]
                radius = model.steering.radius * model.scale
                drive(a, word.steering[k], word.lengths[k], radius, b)
                if not piece_free(model, a, b, word.steering[k], word.lengths[k]):
                    return False
    return found.count > 0
