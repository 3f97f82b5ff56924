"""Bending a path away from the contact that its proof has found, by the true geometry.

Spheres stick out by more than the room that a gripper has around a can, so they cannot tell which
of its fingers is too near. The convex hulls of the two bodies can.
"""

import math

import numpy as np

from mlsbmp.collision.arm.penalty import rates_along
from mlsbmp.geometry.distance import aim
from mlsbmp.geometry.gjk import piece_gap, support
from mlsbmp.geometry.solids import CLOUD, HULL
from mlsbmp.geometry.vectors import fetch, rotate, transform, unrotate
from mlsbmp.native.kernels import FLOAT, INT, OUT_ROWS, ROWS, kernel, routine
from mlsbmp.native.lanes import WIDTH, lane, ramp
from mlsbmp.native.structs import Ptr, data, stack_doubles, stack_lanes
from mlsbmp.protocols import Array
from mlsbmp.robots.kinematics import PLACED, place_between, relative_pose
from mlsbmp.verify.proof import ArmWorld

# In radians: how far along the edge the worst place is sought; the longest nudge; and the distance
# within which a waypoint is moved, in place of a new one.
_AHEAD, _LONGEST, _BESIDE = 0.2, 0.15, 0.02


@routine
def _worst_place(world: Ptr, a: Ptr, b: Ptr, placed: Ptr, slope: Ptr) -> tuple[int, float]:
    """Return the lane in which two hulls are nearest, and their gap. Write its gradient."""
    pose, direction, arm = stack_doubles(12), stack_doubles(3), world.arm
    hull_a = a.pieces + HULL * (a.pieces.children == 1)
    hull_b = b.pieces + HULL * (b.pieces.children == 1)
    worst, least, away = 0, math.inf, (0.0, 0.0, 0.0)
    for k in range(WIDTH):
        relative_pose(placed, k, a, b, pose)
        if not k:
            aim(b, pose, direction)
        gap = piece_gap(a, hull_a, b, hull_b, pose, 1, least, 0.0, direction)
        if gap < least:
            worst, least, away = k, gap, fetch(direction)
    relative_pose(placed, worst, a, b, pose)
    nearest = support(a, hull_a, unrotate(pose, (-away[0], -away[1], -away[2])))
    point = transform(placed + PLACED * a.frame, transform(a.pose, nearest))
    normal = rotate(placed + PLACED * b.frame, rotate(b.pose, away))
    ours, theirs = stack_lanes(arm.dimension), stack_lanes(arm.dimension)
    rates_along(arm, placed, a.frame + 0, point, normal, ours)
    rates_along(arm, placed, b.frame + 0, point, normal, theirs)
    for k in range(arm.dimension):
        slope[k] = lane(ours[k] - theirs[k], worst)
    return worst, least


@kernel(ArmWorld, ROWS, OUT_ROWS, INT, FLOAT, FLOAT)
def nudge(
    world: Ptr, limits: Array, path: np.ndarray, edge: int, fraction: float, spare: float
) -> int:
    """Move or add a waypoint near the place at which a proof has just failed.

    Args:
        world: The proof's, with the two bodies at fault.
        limits: The (d, 2) values that the joints may have.
        path: The waypoints, and then room for one more.
        edge: The one that failed.
        fraction: Where on it.
        spare: The metres to gain beyond the margin that was missed.

    Returns:
        The count of the waypoints; or 0 if the hulls overlap, or one body is a cloud.
    """
    arm, d, count = world.arm, path.shape[1], len(path) - 1
    a, b, first = arm.solids + world.first, arm.solids + world.second, data(path) + edge * d
    if world.second >= arm.solid_count:
        b = world.obstacles.solids + (world.second - arm.solid_count)
    if b.kind == CLOUD:
        return 0
    placed, slope = stack_lanes(PLACED * arm.frame_count), stack_doubles(d)
    square, along, steepness = 1e-300, 0.0, 0.0
    for k in range(d):
        square += (first[d + k] - first[k]) ** 2
    reach = _AHEAD / math.sqrt(square)
    begin = max(fraction - reach / 4, 0.0)
    step = (min(fraction + reach, 1.0) - begin) / (WIDTH + 1)
    place_between(arm, first, first + d, begin + step, step, ramp(), placed)
    worst, gap = _worst_place(world, a, b, placed, slope)
    for k in range(d):
        along += slope[k] * (first[d + k] - first[k]) / square
    for k in range(d):  # Going along the edge would gain nothing.
        slope[k] -= along * (first[d + k] - first[k])
        steepness += slope[k] ** 2
    size = (max(world.required - gap, 0.0) + spare) / (steepness + 1e-300)
    if not (gap > 0 and size * math.sqrt(steepness) < _LONGEST):
        return 0

    fraction = begin + (worst + 1) * step
    near = edge + int(fraction > 0.5)
    if not (0 < near < count - 1 and (edge + fraction - near) ** 2 * square < _BESIDE**2):
        for k in range((count - edge) * d - 1, d - 1, -1):
            first[d + k] = first[k]
        for k in range(d):
            first[d + k] = first[k] + fraction * (first[d + k] - first[k])
        near, count = edge + 1, count + 1
    for k in range(d):
        path[near, k] = min(max(path[near, k] + size * slope[k], limits[k, 0]), limits[k, 1])
    return count
