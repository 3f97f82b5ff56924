"""Collision-aware inverse kinematics: damped Newton steps from ever more random seeds.

Some attempts aim at the middle of each tolerance. The others only push in what lies outside a
random share of it, so an arm of few joints, or one that is hemmed in, can use all the room it has.
A constraint of the whole path gives way to the goal, where their middles are at odds.
"""

import math

from mlsbmp.geometry.solids import CYLINDER, Solid
from mlsbmp.geometry.vectors import Vector, advance, dot, fetch, untransform
from mlsbmp.native.calls import Clock, MotionCheck, motion_free, spend
from mlsbmp.native.kernels import INT, ROW, inline, kernel, routine
from mlsbmp.native.random import Random, uniform
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, stack_doubles
from mlsbmp.protocols import Array
from mlsbmp.robots.links import column, descend, locate
from mlsbmp.robots.orientation import UNLIMITED
from mlsbmp.verify.orientation_proof import Limit, angles_at, room_at

MOST_FOUND = 256
MOVES, PERIODIC = 1, 2

_MOST_STEPS, _ARRIVED = 64, 1e-6
_EXACT, _NEARBY = 16, 12  # The first attempts: they aim at the middle, and begin near the start.
_NEARLY_ALL = 0.998  # Of a tolerance.
_LEVER = 0.2  # An angle counts as the arc at this share of the robot's size.
_SAME = 0.1  # States nearer than this in every joint are one.
_SLACK = 2e-7  # For each joint, as a share of the robot's size.


class Part(Struct):
    """A limit on how a link is turned, or else a region for its point."""

    _fields_ = (("limit", Limit), ("placed", I64), ("region", Solid), ("ball", I64))


class Aim(Struct):
    _fields_ = (
        ("parts", POINTER(Part)),
        ("count", I64),
        ("own", I64),  # So many are the goal's. The rest hold along the path.
        ("bounds", POINTER(F64)),
        ("roles", POINTER(I64)),  # For each joint: whether it ``MOVES`` a part; is ``PERIODIC``.
    )


class Inverse(Struct):
    """A search for states that reach any of some aims."""

    _fields_ = (
        ("aims", POINTER(Aim)),
        ("aim_count", I64),
        ("dimension", I64),
        ("random", Random),
        ("states", POINTER(F64)),  # The start, the nearest miss, the first blocked; those found.
        ("attempts", I64),
        ("found", I64),
        ("blocked", I64),  # How many reached an aim, and were not valid.
        ("aim", I64),  # That of the last one found.
        ("missed", I64),  # That of the nearest miss.
        ("least", F64),
    )


@inline
def _outside(region: Ptr, point: Vector, share: float) -> Vector:
    """Return the way to a point from a share of the region, both in the region's frame."""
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
def _holds(aim: Ptr, state: Ptr, d: int) -> bool:
    pose, rates = stack_doubles(12), stack_doubles(6 * d)
    for k in range(d):
        if not aim.bounds[2 * k] <= state[k] <= aim.bounds[2 * k + 1]:
            return False
    for i in range(aim.count):
        part = aim.parts + i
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
    """Write the errors of a point that is ``off`` a convex set, and count them.

    Within a radius there is one, its distance, so that other parts can slide it along the surface.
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
            for k in range(d):
                rows[count * d + k] = slopes[j * d + k]
            errors[count], count = off[j], count + 1
    return count


@routine
def _errors(aim: Ptr, state: Ptr, d: int, shares: Ptr, errors: Ptr, rows: Ptr) -> int:
    """Write what is outside a share of the tolerances, in metres, and its derivatives. Count it."""
    pose, rates, angles = stack_doubles(12), stack_doubles(6 * d), stack_doubles(3)
    slopes, count = stack_doubles(3 * d), 0
    for i in range(aim.count):
        part = aim.parts + i
        share = shares[int(i >= aim.own)] * _usable(part, 2 * _ARRIVED)
        limit, region, most = part.limit, part.region, part.limit.tolerances
        if part.placed:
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
            turn, radius = fetch(angles), share * most[0]
            left = lever * max(1.0 - radius / (math.sqrt(dot(turn, turn)) + 1e-300), 0.0)
            off = advance((0.0, 0.0, 0.0), turn, left)
            count += _inward(off, slopes, d, lever * radius, errors + count, rows + count * d)
            continue
        for j in range(3):
            if most[j] < UNLIMITED and abs(angles[j]) >= share * most[j]:
                for k in range(d):
                    rows[count * d + k] = slopes[j * d + k]
                errors[count] = lever * (angles[j] - math.copysign(share * most[j], angles[j]))
                count += 1
    return count


@routine
def _approach(aim: Ptr, state: Ptr, d: int, shares: Ptr) -> float:
    """Move a state toward an aim until it is there or stuck, and return its squared error.

    The two ``shares`` are those of the goal's tolerances, and of the path's.
    """
    errors, rows = stack_doubles(3 * aim.count), stack_doubles(3 * aim.count * d)
    earlier = total = math.inf
    for step in range(_MOST_STEPS + 1):
        count, total = _errors(aim, state, d, shares, errors, rows), 0.0
        for i in range(count):
            total += errors[i] ** 2
        if total < _ARRIVED**2 or step == _MOST_STEPS:
            break
        if step % 4 == 0:
            if total > 0.8 * earlier:  # Another seed is the better bet.
                break
            earlier = total
        descend(rows, errors, count, aim.bounds, d, state)
    return total


@routine
def _attempt(aim: Ptr, state: Ptr, d: int, share: float, yields: bool) -> float:
    """Approach a share of the tolerances; failing that, with all the room that the path's have.

    If the goal's are to yield too, try once more from that compromise, with all of theirs.
    """
    shares, other = stack_doubles(2), stack_doubles(d)
    shares[0] = shares[1] = share
    error, shares[1] = _approach(aim, state, d, shares), _NEARLY_ALL
    if aim.own < aim.count and not _holds(aim, state, d):
        error = _approach(aim, state, d, shares)
    if yields and not _holds(aim, state, d):
        for k in range(d):
            other[k] = state[k]
        shares[0] = _NEARLY_ALL
        _approach(aim, other, d, shares)
        for k in range(d if _holds(aim, other, d) else 0):
            state[k] = other[k]
    return error


@routine
def _seed(inverse: Ptr, aim: Ptr, turn: int, state: Ptr) -> None:
    """Joints that the aim leaves open mostly stay as they start."""
    spread, restless = min(turn / _NEARBY, 1.0), turn > 4 * _EXACT and turn % 4 == 0
    for k in range(inverse.dimension):
        low, high = aim.bounds[2 * k], aim.bounds[2 * k + 1]
        state[k] = min(max(inverse.states[k], low), high)
        if aim.roles[k] & MOVES or restless:
            state[k] += spread * (low + uniform(inverse.random) * (high - low) - state[k])


@inline
def _unwind(inverse: Ptr, aim: Ptr, state: Ptr) -> None:
    """Take off whole turns, where that brings a joint nearer to its start."""
    for k in range(inverse.dimension):
        turns = math.floor((state[k] - inverse.states[k]) / (2 * math.pi) + 0.5)
        value = state[k] - 2 * math.pi * turns
        if aim.roles[k] & PERIODIC and aim.bounds[2 * k] <= value <= aim.bounds[2 * k + 1]:
            state[k] = value


@inline
def _is_known(inverse: Ptr, state: Ptr) -> bool:
    d = inverse.dimension
    for i in range(inverse.found):
        other, k = inverse.states + (3 + i) * d, 0
        while k < d and abs(other[k] - state[k]) < _SAME:
            k += 1
        if k == d:
            return True
    return False


@kernel(Inverse, MotionCheck, Clock, INT)
def find_state(inverse: Ptr, check: Ptr, clock: Ptr, last: int) -> bool:
    """Add a new valid state to those found, unless the attempts reach a count first."""
    d = inverse.dimension
    state, wound = inverse.states + (3 + inverse.found) * d, stack_doubles(d)
    while inverse.attempts < last and inverse.found < MOST_FOUND and not clock.stopped:
        turn, index = inverse.attempts // inverse.aim_count, inverse.attempts % inverse.aim_count
        aim, inverse.attempts = inverse.aims + index, inverse.attempts + 1
        spend(clock, 20)
        _seed(inverse, aim, turn, state)
        share = 0.0 if turn < _EXACT or turn % 3 == 0 else uniform(inverse.random) ** 0.5
        error = _attempt(aim, state, d, _NEARLY_ALL * share, turn >= _EXACT and not share)
        for k in range(d):
            wound[k] = state[k]
        _unwind(inverse, aim, state)
        if turn >= 4 * _EXACT and _is_known(inverse, state):  # The long way round may be the only.
            for k in range(d):
                state[k] = wound[k]
        kept = inverse.states + d
        if _holds(aim, state, d):
            if _is_known(inverse, state):
                continue
            if motion_free(check, clock, state, state):
                inverse.found, inverse.aim = inverse.found + 1, index
                return True
            inverse.blocked += not clock.stopped
            if inverse.blocked > 1 or clock.stopped:
                continue
            kept += d
        elif share or not error < inverse.least:
            continue
        else:
            inverse.least, inverse.missed = error, index
        for k in range(d):
            kept[k] = state[k]
    return False


@kernel(Aim, ROW)
def holds(aim: Ptr, state: Array) -> bool:
    return _holds(aim, data(state), len(state))


KERNELS = (find_state, holds)
