"""Limits on orientations in compiled code: proving them along a motion, and projecting on them.

A state's *room* is at most the angle by which a link may still turn. Along a motion, a link turns
no faster than S, the sum of its joints' rates, and its axes accelerate by at most S². So an
interval of length h holds if the rooms at its ends add up to more than S h; or, where the allowed
directions form a convex cone, if each is above S² h² / 8.
"""

import math

from mlsbmp.geometry.vectors import advance, copy, cross, dot, fetch, put, unrotate
from mlsbmp.native.calls import STATE
from mlsbmp.native.kernels import OUT_ROW, OUT_ROWS, ROW, inline, kernel, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, stack_doubles
from mlsbmp.protocols import Array
from mlsbmp.robots.links import Link, column, descend, locate
from mlsbmp.robots.orientation import CONE, EULER, UNLIMITED

_SLACK = 2e-7  # A bound on the angular error of single precision, for each joint.
_SHORTEST, _MOST_STEPS = 1e-9, 16
_AIMED, _CONTENT = 0.3, 0.55  # As shares of a tolerance: where a projection heads, and stops.


class Limit(Struct):
    """One ``Upright`` or ``Orientation``, in the form that its ``terms`` give."""

    _fields_ = (("link", Link), ("kind", I64), ("wanted", F64 * 12), ("tolerances", F64 * 3))


class OrientationLimits(Struct):
    _fields_ = (
        ("limits", POINTER(Limit)),
        ("count", I64),
        ("dimension", I64),
        ("bounds", POINTER(F64)),
        ("spare", F64),  # An angle that has to be left over.
        ("broken", I64),  # The last limit that failed, and the fraction of the motion where.
        ("fraction", F64),
    )


@routine
def _turn(limit: Ptr, state: Ptr, turn: Ptr, rates: Ptr) -> None:
    """Write the link's turn from the wanted one, as a pose; and the joints' rates."""
    locate(limit.link, state, turn, rates)
    for k in range(3):
        turn[k], turn[4 + k], turn[8 + k] = unrotate(limit.wanted, column(turn, k))


@routine
def _rotation_vector(turn: Ptr) -> tuple[float, float, float]:
    axis = (turn[9] - turn[6]) / 2, (turn[2] - turn[8]) / 2, (turn[4] - turn[1]) / 2
    sine, cosine = math.sqrt(dot(axis, axis)), (turn[0] + turn[5] + turn[10] - 1) / 2
    angle = math.atan2(sine, cosine)
    if cosine < 0:  # Near half a turn, the symmetric part gives the axis more exactly.
        k = 0 if turn[0] >= max(turn[5], turn[10]) else 1 if turn[5] >= turn[10] else 2
        along = advance(column(turn, k), fetch(turn + 4 * k), 1.0)
        along = advance(along, (1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)), -2 * cosine)
        axis, sine = along, math.copysign(math.sqrt(dot(along, along)), dot(along, axis))
    return advance((0.0, 0.0, 0.0), axis, angle / sine if sine else 1.0)


@inline
def _wedge(along: float, across: float, tolerance: float) -> float:
    return along * math.sin(tolerance) - abs(across) * math.cos(tolerance)


@routine
def room_at(limit: Ptr, state: Ptr) -> float:
    """Return a lower bound on the angle by which a link may still turn; negative if too far."""
    turn, most, room = stack_doubles(12), limit.tolerances, 4.0
    _turn(limit, state, turn, stack_doubles(6 * limit.link.arm.dimension))
    if limit.kind == CONE:
        room = _wedge(turn[10], math.hypot(turn[2], turn[6]), most[0])
    elif limit.kind == EULER:
        if most[0] < UNLIMITED:
            room = _wedge(turn[10], turn[6], most[0])
        if most[1] < math.pi / 2:
            room = min(room, math.sin(most[1]) - abs(turn[2]))
        if most[2] < UNLIMITED:
            room = min(room, _wedge(turn[0], turn[1], most[2]))
    else:  # A rotation vector changes at most pi / 2 times as fast as the link turns.
        vector = _rotation_vector(turn)
        for k in range(3):
            if most[k] < UNLIMITED:
                room = min(room, (most[k] - abs(vector[k])) * 2 / math.pi)
    return room - _SLACK * (limit.link.count + 1)


@inline
def _is_convex(limit: Ptr) -> bool:
    first, last = limit.tolerances[0], limit.tolerances[2]
    wide = math.pi / 2 < first < UNLIMITED or math.pi / 2 < last < UNLIMITED
    return limit.kind == CONE or (limit.kind == EULER and not wide)


@kernel(OrientationLimits, STATE, STATE)
def prove_kept(limits: Ptr, a: Ptr, b: Ptr) -> bool:
    """Prove that every limit holds all along a motion, at both of its ends too."""
    d = limits.dimension
    state = stack_doubles(d)
    for i in range(limits.count):
        limit, speed = limits.limits + i, 0.0
        for k in range(limit.link.count):
            frame = limit.link.arm.frames + limit.link.frames[k]
            if not frame.sliding:
                speed += abs(frame.multiplier * (b[frame.variable] - a[frame.variable]))
        limits.broken, limits.fraction = i, 0.0
        room, at, convex = room_at(limit, a) - limits.spare, 0.0, _is_convex(limit)
        if not room > 0:
            return False
        step = 1.0 if not speed else (math.sqrt(5 * room) if convex else 1.6 * room) / speed
        while at < 1 and speed:
            step = min(step, 1 - at)
            limits.fraction = at + step
            for k in range(d):
                state[k] = a[k] + limits.fraction * (b[k] - a[k])
            later, turned = room_at(limit, state) - limits.spare, speed * step
            if not later > 0 or turned < _SHORTEST < speed * (1 - at):
                return False
            if room + later > turned or (convex and min(room, later) > turned * turned / 8):
                at, room = limits.fraction if step < 1 - at else 1.0, later
                step = max(math.sqrt(5 * room) * convex, 1.6 * room) / speed
            else:
                step /= 2
    return True


@routine
def angles_at(limit: Ptr, state: Ptr, angles: Ptr, rows: Ptr) -> None:
    """Write the three angles that have tolerances, and their derivatives by the joints."""
    d = limit.link.arm.dimension
    turn, rates, axes = stack_doubles(12), stack_doubles(6 * d), stack_doubles(9)
    _turn(limit, state, turn, rates)
    for k in range(9):
        axes[k] = 0.0
    if limit.kind == CONE:
        side = math.hypot(turn[2], turn[6])
        put(angles, (math.atan2(side, turn[10]), 0.0, 0.0))
        put(axes, (-turn[6] / side, turn[2] / side, 0.0) if side else (1.0, 0.0, 0.0))
    elif limit.kind == EULER:
        roll, flat = math.atan2(-turn[6], turn[10]), math.hypot(turn[6], turn[10]) + 1e-9
        put(angles, (roll, math.atan2(turn[2], flat), math.atan2(-turn[1], turn[0])))
        put(axes + 3, (0.0, math.cos(roll), math.sin(roll)))
        put(axes + 6, (0.0, -axes[5] / flat, axes[4] / flat))
        put(axes, advance((1.0, 0.0, 0.0), fetch(axes + 6), -turn[2]))
    else:
        vector = _rotation_vector(turn)
        put(angles, vector)
        half = math.sqrt(dot(vector, vector)) / 2 + 1e-4
        for k in range(3):
            unit = 1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)
            once = cross(vector, unit)
            bend = (1 - half / math.tan(half)) / (4 * half * half)
            put(axes + 3 * k, advance(advance(unit, once, 0.5), cross(vector, once), bend))
    for k in range(d):
        spin = unrotate(limit.wanted, fetch(rates + (6 * k + 3)))
        for i in range(3):
            rows[i * d + k] = dot(fetch(axes + 3 * i), spin)


@kernel(OrientationLimits, STATE, STATE)
def project(limits: Ptr, state: Ptr, unused: Ptr) -> bool:
    """Move a state well inside every tolerance, by Newton's steps. Say whether that worked."""
    d, angles = limits.dimension, stack_doubles(3)
    rows, errors = stack_doubles(3 * d * (limits.count + 1)), stack_doubles(3 * limits.count)
    for _ in range(_MOST_STEPS):
        count, content = 0, True
        for i in range(limits.count):
            limit, slopes = limits.limits + i, rows + 3 * d * limits.count
            angles_at(limit, state, angles, slopes)
            for j in range(3):
                most = limit.tolerances[j]
                if most < UNLIMITED and abs(angles[j]) > _AIMED * most:
                    content = content and abs(angles[j]) < _CONTENT * most
                    errors[count] = angles[j] - math.copysign(_AIMED * most, angles[j])
                    copy(slopes + j * d, rows + count * d, d)
                    count += 1
        if content:
            return True
        descend(rows, errors, count, limits.bounds, d, state)
    return False


@kernel(OrientationLimits, ROW, OUT_ROW, OUT_ROWS)
def measure(limits: Ptr, state: Array, angles: Array, rows: Array) -> None:
    """Write each limit's three angles at a state, and their derivatives by the joints."""
    for i in range(limits.count):
        slopes = data(rows) + 3 * i * limits.dimension
        angles_at(limits.limits + i, data(state), data(angles) + 3 * i, slopes)


KERNELS = (prove_kept, project, measure)
