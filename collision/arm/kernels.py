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


class ClearanceField(Struct):
    """A robot's fitted model among obstacles.

    Spheres stick out, so they can block a start or goal that is truly free. *Relaxing* shrinks just
    the spheres at fault, and only as the obstacles at fault see them.
    """

    _fields_ = (
        ("model", POINTER(ArmModel)),
        ("obstacles", POINTER(Obstacles)),
        ("margin", F64),
        ("relaxed", POINTER(F32)),  # Per rule, per net, then rows of one per sphere. Row 0 is zero.
        ("rows", POINTER(I32)),  # Per obstacle: its row of ``relaxed``.
        ("rows_used", I64),
    )


@inline
def relaxations(field: Ptr, obstacle: int) -> Ptr:
    """Return by how much each sphere is shrunk, as an obstacle sees it."""
    model = field.model
    start = model.rule_count + model.net_count + field.rows[obstacle] * model.sphere_count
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
    model = field.model
    for r in range(model.rule_count + model.net_count):
        if r < model.rule_count:
            rule = model.rules + r
            gap = _rule_gap(model, rule, placed, maximum(best, 0.0) + rule.margin) - rule.margin
        else:
            net = model.nets + (r - model.rule_count)
            weights, slots = model.weights + net.weights, model.slots + net.first
            gap = net_clearance(weights, slots, net.count + 0, placed) - net.margin
        gap += field.relaxed[r]
        if mode == _RELAX:
            field.relaxed[r] += max(model.room - smallest(gap), 0.0)
        else:
            best = minimum(best, gap)
    return best


@inline
def _rule_gap(model: Ptr, rule: Ptr, placed: Ptr, gap: Lanes) -> Lanes:
    """Return the lesser of a positive ``gap`` and the least between a rule's couples."""
    a, b = placed + PLACED * rule.a, placed + PLACED * rule.b
    middle = transform(b, fetch(rule.bound_b.centre))
    offset = minus(transform(a, fetch(rule.bound_a.centre)), middle)
    around_b = gap + rule.bound_b.radius
    reach = around_b + rule.bound_a.radius
    if not dot(offset, offset) < reach * reach:
        return splat(math.inf)
    middle, last, near, centre = untransform(a, middle), -1, 0, middle
    couples, least = model.couples + 2 * rule.first, splat(math.inf)
    for k in range(rule.count):  # Couples are sorted by their first sphere.
        first, second = model.spheres + couples[2 * k], model.spheres + couples[2 * k + 1]
        if couples[2 * k] != last:
            offset, reach = minus(middle, fetch(first.centre)), around_b + first.radius
            last, near = couples[2 * k] + 0, dot(offset, offset) < reach * reach
            if near:
                centre = untransform(b, transform(a, fetch(first.centre)))
        if near:
            offset = minus(centre, fetch(second.centre))
            least = minimum(least, root(dot(offset, offset)) - (first.radius + second.radius))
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
        best = from_obstacles(field, placed, from_itself(field, placed, splat(cap), mode), mode)
        for i in range(min(count, len(out))):
            data(out)[first + i] = lane(best, i)
