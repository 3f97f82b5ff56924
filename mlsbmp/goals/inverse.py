"""Collision-aware inverse kinematics: damped Newton steps from increasingly random seeds.

Some attempts aim at the middle of each tolerance. The others only correct what lies outside a
random share of it, so that an arm of few joints, or one among obstacles, can use the whole
tolerance. Where the goal and a constraint on the whole path cannot both be at their middles, the
constraint gives way first.

A solution can then be made cheaper, by steps toward the start that keep the goal.
"""

import math

from mlsbmp.geometry.solids import CYLINDER, Solid
from mlsbmp.geometry.vectors import Vector, advance, copy, dot, fetch, put, untransform
from mlsbmp.native.calls import Clock, MotionCheck, motion_free, spend
from mlsbmp.native.kernels import INT, ROW, inline, kernel, routine
from mlsbmp.native.random import Random, uniform
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, stack_doubles
from mlsbmp.protocols import Array
from mlsbmp.robots.links import column, descend, locate
from mlsbmp.robots.orientation import UNLIMITED
from mlsbmp.verify.orientation_proof import Limit, angles_at, room_at
from mlsbmp.verify.proof import ArmWorld, clear_state

MOST_FOUND = 256
MOVES, PERIODIC = 1, 2

_MOST_STEPS, _ARRIVED = 64, 1e-6
_EXACT, _NEARBY = 16, 4  # So many first attempts aim at the middle, and begin near the start.
_NEARLY_ALL = 0.998  # The greatest share of a tolerance that is used.
_LEVER = 0.2  # An angle counts as the arc at this share of the robot's size.
_WIDE, _OF_WIDE = 0.1, 0.9  # A tolerance above this angle is used, to this share, to get nearer.
_CHEAPENINGS, _HOPELESS = 12, 2.0  # A state so many times as far as the nearest is left as it is.
_ROUND = 2 * math.pi - 0.05
_SAME = 0.1  # States nearer than this in every joint are one.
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


class Inverse(Struct):
    """A search for valid states that reach any of some targets."""

    _fields_ = (
        ("targets", POINTER(Target)),
        ("target_count", I64),
        ("dimension", I64),
        ("random", Random),
        ("states", POINTER(F64)),  # The start, the nearest miss, the first blocked; those found.
        ("attempts", I64),
        ("found", I64),
        ("blocked", I64),  # How many states reached a target, but were not valid.
        ("target", I64),  # The target of the last state found.
        ("missed", I64),  # The target of the nearest miss.
        ("least", F64),  # The squared error of that miss.
        ("weights", POINTER(F64)),  # Of the joints, in a state's distance from the start.
        ("power", F64),  # Of the norm that this distance is.
        ("world", POINTER(ArmWorld)),  # For clearances. It has no zones.
        ("room", POINTER(MotionCheck)),  # That world's.
        ("comfort", F64),
        ("cheapest", F64),  # The least distance so far; or 0 if states are not to be made cheaper.
        ("in_sight", I64),  # Whether a state has to be one straight move from the start.
        ("cost", F64),  # The distance of the last state found.
        ("clearance", F64),  # Its clearance, up to the comfort.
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
def _holds(target: Ptr, state: Ptr, d: int) -> bool:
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
def _errors(target: Ptr, state: Ptr, d: int, shares: Ptr, errors: Ptr, rows: Ptr) -> int:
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
def _approach(target: Ptr, state: Ptr, d: int, shares: Ptr) -> float:
    """Move a state toward a target until it is there or stuck, and return its squared error.

    ``shares`` holds the share to use of the goal's tolerances, of the path constraint's, and of
    those of the goal that are wide.
    """
    errors, rows = stack_doubles(3 * target.count), stack_doubles(3 * target.count * d)
    earlier = total = math.inf
    for step in range(_MOST_STEPS + 1):
        count, total = _errors(target, state, d, shares, errors, rows), 0.0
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
def _attempt(target: Ptr, state: Ptr, d: int, share: float, yields: bool) -> float:
    """Move a state into a share of a target's tolerances, and return its squared error.

    If that fails, allow the path constraint nearly all of its tolerances. If that fails too and the
    goal ``yields``, allow the goal nearly all of its tolerances too.
    """
    shares, other = stack_doubles(3), stack_doubles(d)
    shares[0], shares[1], shares[2] = share, share, 0.0
    error, shares[1] = _approach(target, state, d, shares), _NEARLY_ALL
    if target.goal_count < target.count and not _holds(target, state, d):
        error = _approach(target, state, d, shares)
    if yields and not _holds(target, state, d):
        copy(state, other, d)
        shares[0] = _NEARLY_ALL
        _approach(target, other, d, shares)
        if _holds(target, other, d):
            copy(other, state, d)
    return error


@routine
def _seed(inverse: Ptr, target: Ptr, turn: int, state: Ptr) -> None:
    """Write the state that an attempt begins at. Joints that the target leaves free mostly stay."""
    spread, restless = min(turn / _NEARBY, 1.0), turn > 4 * _EXACT and turn % 4 == 0
    for k in range(inverse.dimension):
        low, high = target.bounds[2 * k], target.bounds[2 * k + 1]
        state[k] = min(max(inverse.states[k] + target.drive[k], low), high)
        if target.roles[k] & MOVES or restless:
            state[k] += spread * (low + uniform(inverse.random) * (high - low) - state[k])
    distance = _distance(inverse, state)
    if 0 < inverse.cheapest < distance:  # A cheaper state is likelier to be found from nearer by.
        for k in range(inverse.dimension):
            state[k] += (1 - inverse.cheapest / distance) * (inverse.states[k] - state[k])


@inline
def _unwind(inverse: Ptr, target: Ptr, state: Ptr) -> None:
    """Take off whole turns, where that brings a joint nearer to its start."""
    for k in range(inverse.dimension):
        turns = math.floor((state[k] - inverse.states[k]) / (2 * math.pi) + 0.5)
        value = state[k] - 2 * math.pi * turns
        if target.roles[k] & PERIODIC and target.bounds[2 * k] <= value <= target.bounds[2 * k + 1]:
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


@routine
def _distance(inverse: Ptr, state: Ptr) -> float:
    total = 0.0
    for k in range(inverse.dimension):
        total += abs((state[k] - inverse.states[k]) * inverse.weights[k]) ** inverse.power
    return total ** (1 / inverse.power)


@inline
def _is_valid(inverse: Ptr, state: Ptr, check: Ptr, clock: Ptr) -> bool:
    if inverse.in_sight and _distance(inverse, state) > _HOPELESS * inverse.cheapest:
        return False
    is_free = motion_free(check, clock, state, state)
    return is_free and (not inverse.in_sight or motion_free(check, clock, inverse.states, state))


@routine
def _toward_start(inverse: Ptr, target: Ptr, state: Ptr, shares: Ptr, way: Ptr) -> None:
    """Write the steepest way to the start among those that keep a target, to first order."""
    d, cost, square = inverse.dimension, inverse.cost, 1e-300
    errors, rows = stack_doubles(3 * target.count), stack_doubles(3 * target.count * d)
    for k in range(d):
        off = (inverse.states[k] - state[k]) * inverse.weights[k] / cost
        way[k] = off * abs(off) ** (inverse.power - 2) * inverse.weights[k]
        square += way[k] ** 2
    count, moved = _errors(target, state, d, shares, errors, rows), stack_doubles(d)
    for k in range(d):  # A small step, which is all but undamped.
        moved[k] = state[k] + 1e-3 * way[k] / math.sqrt(square)
    for i in range(count):
        errors[i] = 0.0
        for k in range(d):
            errors[i] += rows[i * d + k] * (moved[k] - state[k])
    descend(rows, errors, count, target.bounds, d, moved)
    for k in range(d):
        way[k] = (moved[k] - state[k]) * 1e3 * cost / math.sqrt(square)


@routine
def _cheapen(inverse: Ptr, target: Ptr, state: Ptr, share: float, check: Ptr, clock: Ptr) -> None:
    """Move a valid state nearer to the start, within a target, without losing any clearance."""
    d, world = inverse.dimension, inverse.world
    shares, way, other, step = stack_doubles(3), stack_doubles(d), stack_doubles(d), 1.0
    shares[0], shares[1], shares[2], is_new = share, max(share, _OF_WIDE), _OF_WIDE, True
    for _ in range(_CHEAPENINGS if 1e-6 < inverse.cost < _HOPELESS * inverse.cheapest else 0):
        if is_new:
            _toward_start(inverse, target, state, shares, way)
        square = 0.0
        for k in range(d):
            square += (step * way[k]) ** 2
        if square < 0.02**2:
            break
        for k in range(d):
            other[k] = state[k] + step * way[k] / max(math.sqrt(square / 0.5), 1.0)
            other[k] = min(max(other[k], target.bounds[2 * k]), target.bounds[2 * k + 1])
        _approach(target, other, d, shares)
        cost = _distance(inverse, other)
        is_new = cost < inverse.cost and _holds(target, other, d)
        is_new = is_new and _is_valid(inverse, other, check, clock)
        if is_new and inverse.comfort:
            is_new = motion_free(inverse.room, world.clock, other, other)
        if is_new:
            copy(other, state, d)
            inverse.cost = cost
        else:
            step *= 0.35 / max(math.sqrt(square / 0.5), 1.0)
    inverse.cheapest = min(inverse.cheapest, inverse.cost)


@inline
def _measure(inverse: Ptr, state: Ptr) -> None:
    world, inverse.cost = inverse.world, _distance(inverse, state)
    if inverse.comfort:
        put(world.margins, (inverse.comfort, inverse.comfort, inverse.comfort))
        clear_state(world, inverse.room, state)
        inverse.clearance = world.margins[0]


@kernel(Inverse, MotionCheck, Clock, INT)
def find_state(inverse: Ptr, check: Ptr, clock: Ptr, last: int) -> bool:
    """Find a new valid state and return True, unless the count of attempts reaches ``last``."""
    d = inverse.dimension
    state, wound = inverse.states + (3 + inverse.found) * d, stack_doubles(d)
    while inverse.attempts < last and inverse.found < MOST_FOUND and not clock.stopped:
        turn, index = divmod(inverse.attempts, inverse.target_count)
        target, inverse.attempts = inverse.targets + index, inverse.attempts + 1
        spend(clock, 20)
        _seed(inverse, target, turn, state)
        is_exact = turn < _EXACT or turn % 3 == 0 or 0 < inverse.cheapest < math.inf
        share = 0.0 if is_exact else uniform(inverse.random) ** 0.5
        error = _attempt(target, state, d, _NEARLY_ALL * share, turn >= _EXACT and turn % 3 == 0)
        copy(state, wound, d)
        _unwind(inverse, target, state)
        if turn >= 4 * _EXACT and _is_known(inverse, state):  # Only the long way may be free.
            copy(wound, state, d)
        kept = inverse.states + d
        if _holds(target, state, d):
            if _is_known(inverse, state):
                continue
            if _is_valid(inverse, state, check, clock):
                _measure(inverse, state)
                _cheapen(inverse, target, state, _NEARLY_ALL * share, check, clock)
                if _is_known(inverse, state):
                    continue
                inverse.found, inverse.target = inverse.found + 1, index
                return True
            inverse.blocked += not clock.stopped
            if inverse.blocked > 1 or clock.stopped:
                continue
            kept += d
        elif share or not error < inverse.least:
            continue
        else:
            inverse.least, inverse.missed = error, index
        copy(state, kept, d)
    return False


@kernel(Target, ROW)
def holds(target: Ptr, state: Array) -> bool:
    return _holds(target, data(state), len(state))


KERNELS = (find_state, holds)
