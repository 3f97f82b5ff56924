"""A pose goal for compiled code, and damped Newton steps toward it.

Where the goal and a constraint on the whole path cannot both be at the middles of their tolerances,
the constraint gives way first.
"""

import math

from mlsbmp.geometry.solids import CYLINDER, Solid
from mlsbmp.geometry.vectors import Vector, advance, copy, dot, fetch, untransform
from mlsbmp.native.kernels import ROW, inline, kernel, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, stack_doubles
from mlsbmp.protocols import Array
from mlsbmp.robots.links import column, descend, locate
from mlsbmp.robots.orientation import UNLIMITED
from mlsbmp.verify.orientation_proof import Limit, angles_at, room_at

MOVES, PERIODIC = 1, 2
_MOST_STEPS, _ARRIVED = 64, 1e-6
NEARLY_ALL = 0.998  # The greatest share of a tolerance that is used.
_LEVER = 0.2  # An angle counts as the arc at this share of the robot's size.
_WIDE, OF_WIDE = 0.1, 0.9  # A tolerance above this angle is used, to this share, to get nearer.
_ROUND = 2 * math.pi - 0.05  # A joint with so wide a range may go round to its other limit.
_SLACK = 2e-7  # The error of single precision for each joint, as a share of the robot's size.


class Part(Struct):
    """One condition on a link: a ``region`` for its point if ``placed``, or else a ``limit``.

    With ``ball``, the limit is on the total angle, and not on each of three.
    """

    _fields_ = (("limit", Limit), ("placed", I64), ("region", Solid), ("ball", I64))


class Target(Struct):
    """One pose goal: the parts that have to hold, and the bounds of the joints."""

    _fields_ = (
        ("parts", POINTER(Part)),
        ("count", I64),
        ("goal_count", I64),  # The first so many parts are the goal's, the rest the path's.
        ("bounds", POINTER(F64)),
        ("roles", POINTER(I64)),  # For each joint: whether it ``MOVES`` a part; is ``PERIODIC``.
        ("drive", POINTER(F64)),  # What to add to the start for a base to bring the link near.
    )


@inline
def _outside(region: Ptr, point: Vector, share: float) -> Vector:
    """Return the vector to a point from a region that is shrunk to a share of its size.

    It is zero for a point inside. Both are in the region's frame.
    """
    (x, y, z), (a, b, c) = point, fetch(region.half)
    z = z - min(max(z, -share * c), share * c)
    if region.kind == CYLINDER:
        left = max(1.0 - share * a / (math.hypot(x, y) + 1e-300), 0.0)
        return x * left, y * left, z
    x, y = x - min(max(x, -share * a), share * a), y - min(max(y, -share * b), share * b)
    left = max(1.0 - share * region.rounding / (math.sqrt(x * x + y * y + z * z) + 1e-300), 0.0)
    return x * left, y * left, z * left


@inline
def _usable(part: Ptr, spare: float) -> float:
    """Return the share of a part's tolerances that is left after rounding, and some metres."""
    link, region, most = part.limit.link, part.region, part.limit.tolerances
    narrowest = _LEVER * link.arm.size * min(most[0], most[1], most[2])
    if part.placed:
        narrowest = min(region.half[0], region.half[1], region.half[2]) + region.rounding
    return max(1.0 - (_SLACK * (link.count + 1) * link.arm.size + spare) / narrowest, 0.5)


@routine
def is_met(target: Ptr, state: Ptr, d: int) -> bool:
    """Say whether a state is within a target's bounds, and meets all of its parts."""
    pose, rates = stack_doubles(12), stack_doubles(6 * d)
    for k in range(d):
        if not target.bounds[2 * k] <= state[k] <= target.bounds[2 * k + 1]:
            return False
    for i in range(target.count):
        part = target.parts + i
        link, region = part.limit.link, part.region
        if part.placed:
            locate(link, state, pose, rates)
            off = _outside(region, untransform(region.pose, column(pose, 3)), _usable(part, 0.0))
            if not dot(off, off) <= 0.0:
                return False
        elif not room_at(part.limit, state) > 0:
            return False
        elif part.ball and part.limit.tolerances[0] < UNLIMITED:
            angles_at(part.limit, state, pose, rates)
            most = part.limit.tolerances[0] - _SLACK * (link.count + 1)
            if not dot(fetch(pose), fetch(pose)) < most * most:
                return False
    return True


@routine
def _inward(off: Vector, slopes: Ptr, d: int, radius: float, errors: Ptr, rows: Ptr) -> int:
    """Write the errors of a point that is ``off`` a convex set, and their rows; count them.

    Within ``radius`` of the set the only error is the distance, so that other parts can slide the
    point along the surface. Farther out, each coordinate is an error.
    """
    size = math.sqrt(dot(off, off))
    if size < radius:
        for k in range(d if size else 0):
            rows[k] = dot(off, (slopes[k], slopes[d + k], slopes[2 * d + k])) / size
        errors[0] = size
        return int(size > 0)
    count = 0
    for j in range(3):
        if off[j] != 0.0 or not radius:
            copy(slopes + j * d, rows + count * d, d)
            errors[count], count = off[j], count + 1
    return count


@routine
def errors_of(target: Ptr, state: Ptr, d: int, shares: Ptr, errors: Ptr, rows: Ptr) -> int:
    """Write the errors beyond a share of the tolerances, and their rows; return their number.

    Errors are in metres. A row holds an error's derivatives by the joints.
    """
    pose, rates, angles = stack_doubles(12), stack_doubles(6 * d), stack_doubles(3)
    slopes, count = stack_doubles(3 * d), 0
    for i in range(target.count):
        part = target.parts + i
        share = shares[int(i >= target.goal_count)] * _usable(part, 2 * _ARRIVED)
        limit, region, most = part.limit, part.region, part.limit.tolerances
        wide = max(share, shares[2] * (i < target.goal_count))
        if part.placed:
            narrowest = min(region.half[0], region.half[1], region.half[2]) + region.rounding
            share = wide if narrowest > _WIDE * _LEVER * limit.link.arm.size else share
            locate(limit.link, state, pose, rates)
            off = _outside(region, untransform(region.pose, column(pose, 3)), share)
            for j in range(3):
                for k in range(d):
                    slopes[j * d + k] = dot(column(region.pose, j), fetch(rates + 6 * k))
            radius = share * (region.half[0] + region.rounding)
            count += _inward(off, slopes, d, radius, errors + count, rows + count * d)
            continue
        angles_at(limit, state, angles, slopes)
        lever = _LEVER * limit.link.arm.size
        for k in range(3 * d):
            slopes[k] *= lever
        if part.ball and most[0] < UNLIMITED:
            turn, radius = fetch(angles), (wide if most[0] > _WIDE else share) * most[0]
            left = lever * max(1.0 - radius / (math.sqrt(dot(turn, turn)) + 1e-300), 0.0)
            off = advance((0.0, 0.0, 0.0), turn, left)
            count += _inward(off, slopes, d, lever * radius, errors + count, rows + count * d)
            continue
        for j in range(3):
            used = (wide if most[j] > _WIDE else share) * most[j]
            if most[j] < UNLIMITED and abs(angles[j]) >= used:
                copy(slopes + j * d, rows + count * d, d)
                errors[count] = lever * (angles[j] - math.copysign(used, angles[j]))
                count += 1
    return count


@routine
def approach(target: Ptr, state: Ptr, d: int, shares: Ptr) -> float:
    """Move a state toward a target until it is there or stuck, and return its squared error.

    ``shares`` holds the share to use of the goal's tolerances, of the path constraint's, and of
    those of the goal that are wide.
    """
    errors, rows = stack_doubles(3 * target.count), stack_doubles(3 * target.count * d)
    earlier = total = math.inf
    for step in range(_MOST_STEPS + 1):
        count, total = errors_of(target, state, d, shares, errors, rows), 0.0
        for i in range(count):
            total += errors[i] ** 2
        if total < _ARRIVED**2 or step == _MOST_STEPS:
            break
        if step % 4 == 0:
            if total > 0.8 * earlier:  # Another seed is the better bet.
                break
            earlier = total
        descend(rows, errors, count, target.bounds, d, state)
        for k in range(d if shares[2] == 0 else 0):  # At one of its limits, a joint may go round.
            low, high = target.bounds[2 * k], target.bounds[2 * k + 1]
            if target.roles[k] & PERIODIC and high - low > _ROUND and not low < state[k] < high:
                state[k] = min(
                    max(
                        state[k] + math.copysign(2 * math.pi, low + high - 2 * state[k]), low + 1e-9
                    ),
                    high - 1e-9,
                )
    return total


@routine
def attempt(target: Ptr, state: Ptr, d: int, share: float, yields: bool) -> float:
    """Move a state into a share of a target's tolerances, and return its squared error.

    If that fails, allow the path constraint nearly all of its tolerances. If that fails too and the
    goal ``yields``, allow the goal nearly all of its tolerances too.
    """
    shares, other = stack_doubles(3), stack_doubles(d)
    shares[0], shares[1], shares[2] = share, share, 0.0
    error, shares[1] = approach(target, state, d, shares), NEARLY_ALL
    if target.goal_count < target.count and not is_met(target, state, d):
        error = approach(target, state, d, shares)
    if yields and not is_met(target, state, d):
        copy(state, other, d)
        shares[0] = NEARLY_ALL
        approach(target, other, d, shares)
        if is_met(target, other, d):
            copy(other, state, d)
    return error


@kernel(Target, ROW)
def holds(target: Ptr, state: Array) -> bool:
    return is_met(target, data(state), len(state))
