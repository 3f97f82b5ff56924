"""The arm proxy's clearance, at sixteen states at once."""

import math

from mlsbmp.collision.arm.model import ArmModel
from mlsbmp.collision.arm.pair_net import net_clearance
from mlsbmp.geometry.vectors import Vector, dot, fetch, minus, transform, untransform
from mlsbmp.native.calls import STATE
from mlsbmp.native.kernels import OUT_ROW, ROWS, inline, kernel, routine
from mlsbmp.native.lanes import (
    WIDTH,
    Lanes,
    first_bit,
    lane,
    maximum,
    minimum,
    ramp,
    root,
    smallest,
    splat,
)
from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, Ptr, Struct, data, stack_lanes
from mlsbmp.protocols import Array
from mlsbmp.robots.kinematics import PLACED, place_between, place_states
from mlsbmp.scenes.obstacles import (
    Obstacles,
    overlapping,
    passes,
    roughly_within,
    signed_distance,
    span,
    within,
)

RELAXED_OBSTACLES = 8
"""How many obstacles can each have a row of relaxations. Further ones share the last row."""

MEASURE, _FIRST_HIT, _RELAX = range(3)
_MOST_BATCHES = 256
_NET_ROOM = 0.1  # A network is relaxed as a whole, so it gets only this share of the usual room.


class ClearanceField(Struct):
    """A robot's fitted model among obstacles.

    Spheres stick out, so they can block a start or goal that is truly free. *Relaxing* shrinks just
    the spheres at fault, and only as the obstacles or the spheres that they meet see them.
    """

    _fields_ = (
        ("model", POINTER(ArmModel)),
        ("obstacles", POINTER(Obstacles)),
        ("margin", F64),
        # Per net, per couple, then rows of one per sphere; row 0 is zero.
        ("relaxed", POINTER(F32)),
        ("rows", POINTER(I32)),  # Per obstacle: its row of ``relaxed``.
        ("rows_used", I64),
    )


@inline
def relaxations(field: Ptr, obstacle: int) -> Ptr:
    """Return by how much each sphere is shrunk, as an obstacle sees it."""
    model = field.model
    start = model.net_count + model.couple_count + field.rows[obstacle] * model.sphere_count
    return field.relaxed + start


@inline
def may_reach(box: Ptr, middle: Vector, radius: Lanes) -> bool:
    """Say whether any of sixteen spheres may reach an obstacle."""
    if not within(box, middle, radius):
        return False
    return not box.has_grids or roughly_within(box, middle, radius) != 0


@routine
def from_obstacles(field: Ptr, placed: Ptr, best: Lanes, mode: int) -> Lanes:
    """Return the lesser of ``best`` and the clearance from the obstacles."""
    model, obstacles = field.model, field.obstacles
    reach = maximum(best, 0.0) + field.margin
    for g in range(model.group_count):
        group = model.groups + g
        frame = placed + PLACED * group.frame
        middle, radius = transform(frame, fetch(group.bound.centre)), reach + group.bound.radius
        low, high = span(middle, radius)
        for block in range(0, obstacles.count, WIDTH):
            near = overlapping(obstacles, block, low, high)
            while near:
                j = block + first_bit(near)
                box, near = obstacles.boxes + j, near & (near - 1)
                if not may_reach(box, middle, radius) or passes(obstacles, j, group.column):
                    continue
                for c in range(group.first, group.first + group.count):
                    cluster = model.clusters + c
                    centre = transform(frame, fetch(cluster.bound.centre))
                    if not may_reach(box, centre, reach + cluster.bound.radius):
                        continue
                    relaxed = relaxations(field, j)
                    for s in range(cluster.first, cluster.first + cluster.count):
                        centre = transform(frame, fetch(model.spheres[s].centre))
                        size = model.spheres[s].radius - relaxed[s]
                        if not within(box, centre, reach + size):
                            continue
                        gap = signed_distance(box, centre, reach + size) - size - field.margin
                        if mode == _RELAX:
                            if not field.rows[j]:
                                field.rows_used = min(field.rows_used + 1, RELAXED_OBSTACLES)
                                field.rows[j] = field.rows_used
                                relaxed = relaxations(field, j)
                            relaxed[s] += max(model.room - smallest(gap), 0.0)
                            continue
                        best = minimum(best, gap)
                        if mode == _FIRST_HIT and best < 0.0:
                            return best
                        reach = maximum(best, 0.0) + field.margin
    return best


@routine
def from_itself(field: Ptr, placed: Ptr, best: Lanes, mode: int) -> Lanes:
    """Return the lesser of ``best`` and the clearance between the robot's own frames."""
    model, r = field.model, 0
    while r < model.rule_count:
        rule = model.rules + r
        reach = (splat(model.room) if mode == _RELAX else maximum(best, 0.0)) + rule.margin
        is_near = _may_meet(rule, placed, reach)
        r += 1 if is_near else 1 + rule.heads
        if is_near and not rule.heads:
            best = minimum(best, _rule_gap(field, rule, placed, reach, mode))
            if mode == _FIRST_HIT and best < 0.0:
                return best
    for n in range(model.net_count):
        net = model.nets + n
        gap = net_clearance(
            model.weights + net.weights, model.slots + net.first, net.count + 0, placed
        )
        gap += field.relaxed[n] - net.margin
        if mode == _RELAX:
            field.relaxed[n] += max(_NET_ROOM * model.room - smallest(gap), 0.0)
        best = minimum(best, gap)
    return best


@inline
def _may_meet(rule: Ptr, placed: Ptr, gap: Lanes) -> bool:
    """Say whether the spheres around a rule's two sides come within a gap, in any lane."""
    a = transform(placed + PLACED * rule.a, fetch(rule.bound_a.centre))
    offset = minus(a, transform(placed + PLACED * rule.b, fetch(rule.bound_b.centre)))
    reach = gap + (rule.bound_a.radius + rule.bound_b.radius)
    return (dot(offset, offset) < reach * reach) != 0


@inline
def _rule_gap(field: Ptr, rule: Ptr, placed: Ptr, reach: Lanes, mode: int) -> Lanes:
    """Return the clearance of a rule's couples, wherever their gap is less than ``reach``."""
    model, relaxed = field.model, field.relaxed + (field.model.net_count + rule.first)
    a, b = placed + PLACED * rule.a, placed + PLACED * rule.b
    middle, around_b = transform(b, fetch(rule.bound_b.centre)), reach + rule.bound_b.radius
    middle, last, near, centre = untransform(a, middle), -1, 0, middle
    couples, least = model.couples + 2 * rule.first, splat(math.inf)
    for k in range(rule.count):  # Couples are sorted by their first sphere.
        first, second = model.spheres + couples[2 * k], model.spheres + couples[2 * k + 1]
        if couples[2 * k] != last:
            offset, limit = minus(middle, fetch(first.centre)), around_b + first.radius
            last, near = couples[2 * k] + 0, dot(offset, offset) < limit * limit
            if near:
                centre = untransform(b, transform(a, fetch(first.centre)))
        if near:
            offset = minus(centre, fetch(second.centre))
            gap = root(dot(offset, offset)) - (
                first.radius + second.radius + rule.margin - relaxed[k]
            )
            if mode == _RELAX:
                relaxed[k] += max(model.room - smallest(gap), 0.0)
            least = minimum(least, gap)
    return least


@kernel(ClearanceField, STATE, STATE)
def score_motion(field: Ptr, a: Ptr, b: Ptr) -> bool:
    """Say whether states along a motion are clear. Each batch spans the whole motion."""
    model, d = field.model, field.model.arm.dimension
    placed, strides = stack_lanes(PLACED * model.arm.frame_count), 0.0
    for k in range(d):
        strides += ((b[k] - a[k]) * model.levers[k]) ** 2
    batches = int(min(math.sqrt(strides) / WIDTH + 1, _MOST_BATCHES))
    for batch in range(batches):
        start = (batches - batch) / (batches * WIDTH)
        place_between(model.arm, a, b, start, 1 / WIDTH, ramp(), placed)
        if from_obstacles(field, placed, splat(0.0), _FIRST_HIT) < 0.0:
            return False
        if from_itself(field, placed, splat(0.0), _FIRST_HIT) < 0.0:
            return False
    return True


@kernel(ClearanceField, ROWS, OUT_ROW)
def measure(field: Ptr, states: Array, out: Array) -> None:
    """Write the clearance of each state. If ``out`` is empty, relax the field to clear them."""
    model = field.model
    placed, d = stack_lanes(PLACED * model.arm.frame_count), model.arm.dimension
    mode, cap = (MEASURE, model.span) if len(out) else (_RELAX, model.room)
    for first in range(0, len(states), WIDTH):
        count = min(WIDTH, len(states) - first)
        place_states(model.arm, data(states) + first * d, count, placed)
        best = from_itself(field, placed, from_obstacles(field, placed, splat(cap), mode), mode)
        for i in range(min(count, len(out))):
            data(out)[first + i] = lane(best, i)
