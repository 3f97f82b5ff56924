"""A smooth cost for coming near to things, on the arm proxy, with its first two derivatives.

A sphere that reaches into its margin by a depth r costs r cubed. The second derivatives are Gauss
and Newton's, which leave out the curvature of the distance itself.
"""

from mlsbmp.collision.arm.kernels import MEASURE, from_itself, may_reach, relaxations
from mlsbmp.geometry.vectors import Vector, copy, cross, dot, fetch, minus, transform
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.lanes import WIDTH, Lanes, first_bit, maximum, splat
from mlsbmp.native.structs import Ptr, stack_doubles, stack_lanes
from mlsbmp.robots.kinematics import PLACED, place_states
from mlsbmp.robots.links import column
from mlsbmp.scenes.obstacles import overlapping, passes, signed_distance, span, within

_STEP = 2e-3  # Of finite differences: in radians, or as a share of the robot's span.


@routine
def _add(depth: Lanes, row: Ptr, d: int, sums: Ptr) -> None:
    """Add one depth's terms, given the derivatives of its clearance by the joints."""
    sums[0] += depth * depth * depth
    at = 1 + d
    for k in range(d):
        scaled = 6.0 * depth * row[k]
        sums[1 + k] -= 0.5 * depth * scaled
        for j in range(k + 1):
            sums[at + j] += scaled * row[j]
        at += k + 1


@inline
def rates_along(arm: Ptr, placed: Ptr, frame: int, point: Vector, normal: Vector, row: Ptr) -> None:
    """Write how fast each joint moves a point of a frame along a normal."""
    for k in range(arm.dimension):
        row[k] = splat(0.0)
    while frame:
        joint, pose = arm.frames + frame, placed + PLACED * frame
        way = column(pose, 2)
        if not joint.sliding:
            way = cross(way, minus(point, column(pose, 3)))
        row[joint.variable] += dot(way, normal) * joint.multiplier
        frame = joint.parent + 0


@routine
def _near_obstacles(field: Ptr, placed: Ptr, more: Lanes, relaxed: Lanes, sums: Ptr) -> None:
    model, obstacles, reach = field.model, field.obstacles, more + field.margin
    row, step = stack_lanes(model.arm.dimension), _STEP * model.span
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
                shrunk = relaxations(field, j)
                for c in range(group.first, group.first + group.count):
                    cluster = model.clusters + c
                    centre = transform(frame, fetch(cluster.bound.centre))
                    if not may_reach(box, centre, reach + cluster.bound.radius):
                        continue
                    for s in range(cluster.first, cluster.first + cluster.count):
                        x, y, z = centre = transform(frame, fetch(model.spheres[s].centre))
                        size = reach + model.spheres[s].radius - relaxed * shrunk[s]
                        if not within(box, centre, size):
                            continue
                        far = size + 2 * step
                        gap = signed_distance(box, centre, far)
                        if not gap < size:
                            continue
                        normal = (
                            (signed_distance(box, (x + step, y, z), far) - gap) * (1 / step),
                            (signed_distance(box, (x, y + step, z), far) - gap) * (1 / step),
                            (signed_distance(box, (x, y, z + step), far) - gap) * (1 / step),
                        )
                        rates_along(model.arm, placed, group.frame + 0, centre, normal, row)
                        _add(maximum(size - gap, 0.0), row, model.arm.dimension, sums)


@routine
def penalties(field: Ptr, states: Ptr, more: Lanes, relaxed: Lanes, sums: Ptr) -> None:
    """Write the costs of sixteen states, d derivatives, and the lower triangle of the second ones.

    Args:
        field: The robot among its obstacles, with the margin.
        states: The states, one after another.
        more: What to add to the margin at each.
        relaxed: The share of the field's relaxation that holds at each.
        sums: Where to write.
    """
    arm, d = field.model.arm, field.model.arm.dimension
    placed, row, moved = (
        stack_lanes(PLACED * arm.frame_count),
        stack_lanes(d),
        stack_doubles(WIDTH * d),
    )
    for k in range(1 + d + d * (d + 1) // 2):
        sums[k] = splat(0.0)
    place_states(arm, states, WIDTH, placed)
    _near_obstacles(field, placed, more, relaxed, sums)
    far = more + 4 * _STEP * field.model.span
    gap = from_itself(field, placed, far, MEASURE)
    if gap < more:
        for k in range(d):
            copy(states, moved, WIDTH * d)
            for i in range(WIDTH):
                moved[i * d + k] += _STEP
            place_states(arm, moved, WIDTH, placed)
            row[k] = (from_itself(field, placed, far, MEASURE) - gap) * (1 / _STEP)
        _add(maximum(more - gap, 0.0), row, d, sums)
