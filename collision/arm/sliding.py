"""Moving a rigid body toward a pose while it slides along the obstacles, by its fitted spheres.

Each sphere near an obstacle gives one linear limit on a small motion: it may not come closer than
a little room. The motion taken is the one within those limits that is nearest to the wanted one,
found by projected Gauss-Seidel sweeps as in a physics engine. So a wall turns the body, and the
edges of a door guide it in. The step is only a proposal, which the planner then checks.
"""

import math

from mlsbmp.geometry.vectors import Vector, advance, cross, dot, fetch, minus, put
from mlsbmp.native.calls import STATE
from mlsbmp.native.kernels import inline, kernel, routine
from mlsbmp.native.lanes import WIDTH, first_bit, lane, splat
from mlsbmp.native.structs import F64, I64, POINTER, F32x16, Ptr, Struct, stack_doubles, stack_lanes
from mlsbmp.robots.rigid_body import turned
from mlsbmp.scenes.obstacles import Obstacles, overlapping, passes, signed_distance, span, within

_MOST_CONTACTS, _SWEEPS = 48, 4
_CONTACT = 9  # Numbers: the normal, its moment, the gap, the inverse mass, and the impulse.
_LEAST = 0.25  # A step that gives less than this share of the wanted one is stuck.
_ZERO = (0.0, 0.0, 0.0)


class SlidingBody(Struct):
    """A body's spheres among obstacles."""

    _fields_ = (
        ("spheres", POINTER(F32x16)),  # For each sixteen: x, y, z and the radius; NaN for none.
        ("blocks", I64),
        ("column", I64),  # The body's, in the table of what may touch an obstacle.
        ("obstacles", POINTER(Obstacles)),
        ("bounds", POINTER(F64)),  # (3, 2) limits of the origin.
        ("room", F64),  # The clearance that the spheres try to keep.
        ("step", F64),  # About how far a sphere moves in one step.
        ("gyration", F64),  # The length that a radian counts as.
    )


@routine
def _find_contacts(body: Ptr, state: Ptr, contacts: Ptr) -> int:
    """Write a contact for each sphere and obstacle that a step could bring together."""
    obstacles, count, slope = body.obstacles, 0, stack_lanes(3)
    origin, turn = minus(fetch(state), fetch(obstacles.anchor)), state + 3
    x_axis, y_axis = turned(turn, (1.0, 0.0, 0.0)), turned(turn, (0.0, 1.0, 0.0))
    z_axis, near = cross(x_axis, y_axis), body.step + body.room
    for block in range(body.blocks):
        (x, y, z), radius = fetch(body.spheres + 4 * block), body.spheres[4 * block + 3]
        arm = (
            x * x_axis[0] + y * y_axis[0] + z * z_axis[0],
            x * x_axis[1] + y * y_axis[1] + z * z_axis[1],
            x * x_axis[2] + y * y_axis[2] + z * z_axis[2],
        )
        at, reach = (arm[0] + origin[0], arm[1] + origin[1], arm[2] + origin[2]), radius + near
        (low, high), nudge = span(at, reach), splat(0.25 * body.step)
        for first in range(0, obstacles.count, WIDTH):
            around = overlapping(obstacles, first, low, high)
            while around:
                j = first + first_bit(around)
                box, around = obstacles.boxes + j, around & (around - 1)
                if not within(box, at, reach) or passes(obstacles, j, body.column):
                    continue
                far = signed_distance(box, at, reach)
                bits = (far < reach) & (radius > 0.0)
                for k in range(3 if bits else 0):
                    way = 1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)
                    slope[k] = signed_distance(box, advance(at, way, nudge), reach + nudge)
                    slope[k] -= signed_distance(box, advance(at, way, 0.0 - nudge), reach + nudge)
                while bits and count < _MOST_CONTACTS:
                    i, bits = first_bit(bits), bits & (bits - 1)
                    normal = _in_lane(fetch(slope), i)
                    size = math.sqrt(dot(normal, normal))
                    if size > 0.1 * body.step:
                        contact = contacts + _CONTACT * count
                        put(contact, advance(_ZERO, normal, 1 / size))
                        moment = cross(_in_lane(arm, i), fetch(contact))
                        put(contact + 3, advance(_ZERO, moment, 1 / body.gyration))
                        contact[6] = lane(far, i) - lane(radius, i) - body.room
                        contact[6] *= 0.5 if contact[6] < 0 else 1.0  # It backs off gently.
                        contact[7] = 1 / (1 + dot(fetch(contact + 3), fetch(contact + 3)))
                        contact[8], count = 0.0, count + 1
    return count


@inline
def _in_lane(v: Vector, i: int) -> Vector:
    return 1.0 * lane(v[0], i), 1.0 * lane(v[1], i), 1.0 * lane(v[2], i)


@routine
def _yield_to(contacts: Ptr, count: int, move: Ptr) -> None:
    """Change a move, a translation and a rotation vector, so that it keeps the contacts' gaps."""
    for _ in range(_SWEEPS):
        for i in range(count):
            contact = contacts + _CONTACT * i
            gap = contact[6] + dot(fetch(contact), fetch(move))
            gap += dot(fetch(contact + 3), fetch(move + 3))
            push = max(-gap * contact[7], -contact[8])
            if push:
                contact[8] += push
                for k in range(6):
                    move[k] += push * contact[k]


@inline
def _length(move: Ptr) -> float:
    return math.sqrt(dot(fetch(move), fetch(move)) + dot(fetch(move + 3), fetch(move + 3)))


@kernel(SlidingBody, STATE, STATE)
def slide(body: Ptr, state: Ptr, target: Ptr) -> bool:
    """Move a pose a step toward another, along what is in the way. Say whether it has got on."""
    move, contacts = stack_doubles(6), stack_doubles(_CONTACT * _MOST_CONTACTS)
    now, then = fetch(state + 3), fetch(target + 3)
    cosine = dot(now, then) + state[6] * target[6]
    axis = advance(advance(cross(now, then), then, state[6]), now, -target[6])
    sine = math.sqrt(dot(axis, axis)) + 1e-300
    angle = math.copysign(2 * math.atan2(sine, abs(cosine)), cosine)
    put(move, minus(fetch(target), fetch(state)))
    put(move + 3, advance(_ZERO, axis, angle * body.gyration / sine))
    share = min(body.step / (_length(move) + 1e-300), 1.0)
    for k in range(6):
        move[k] *= share
    wanted, shift, turn = _length(move), fetch(move), fetch(move + 3)
    _yield_to(contacts, _find_contacts(body, state, contacts), move)
    gain = dot(shift, fetch(move)) + dot(turn, fetch(move + 3))
    if not gain > (_LEAST * wanted) ** 2:
        return False
    share = min(body.step / _length(move), 1.0)
    for k in range(3):
        state[k] = min(max(state[k] + share * move[k], body.bounds[2 * k]), body.bounds[2 * k + 1])
    half = advance(_ZERO, fetch(move + 3), share * 0.5 / body.gyration)
    new, last = advance(advance(cross(half, now), half, state[6]), now, 1.0), -dot(half, now)
    scale = 1 / math.sqrt(dot(new, new) + (last + state[6]) ** 2)
    put(state + 3, advance(_ZERO, new, scale))
    state[6] = (last + state[6]) * scale
    return True
