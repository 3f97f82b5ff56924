"""``kino-rrtstar`` (Zheng and Tsiotras 2021): RRT* on a learned cost and a learned controller.

The cost chooses which neighbours to try, and the controller makes the edges. A node is the state
that was reached, at the cost that it took. A rewired edge ends only near its node; the optimiser
closes those gaps. Rewiring begins after the first trajectory, which it would only delay. A share of
random controls keeps it complete. It is not claimed to be optimal.
"""

import math

from mlsbmp.local_planners.pilot import Pilot, expected
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import INT, kernel, routine
from mlsbmp.native.structs import Ptr, stack_doubles, stack_integers
from mlsbmp.planners.piloting import (
    fall_back,
    keep,
    land,
    pilots_turn,
    promises,
    rate_turn,
    soonest,
    spans_apart,
    steer_from,
    steps_of,
)
from mlsbmp.planners.random_controls import FULL, PAUSED
from mlsbmp.planners.trail import Trail, begin, has_room, join, near
from mlsbmp.verify.course import Course

_EXTENSION = 0.4  # In times to cross a span.
_NEAREST, _NEIGHBOURS, _PARENTS, _REWIRES = 10, 22, 3, 3
_GAP = 0.08  # The most that a rewired edge may leave.


@routine
def _move(trail: Ptr, node: int, parent: int, count: int, extra: float) -> None:
    """Give a node another edge, and pass its gain down to all that hangs from it."""
    edges, parents = trail.edges, trail.tree.parents
    above, before = edges + parents[node], edges[node].cost
    if above.child == node:
        above.child = edges[node].sibling
    else:
        elder = above.child
        while edges[elder].sibling != node:
            elder = edges[elder].sibling
        edges[elder].sibling = edges[node].sibling
    join(trail, node, parent, count, extra)
    gain, at = before - edges[node].cost, edges[node].child
    while at >= 0 and at != node:
        edges[at].cost -= gain
        if edges[at].child >= 0:
            at = edges[at].child
            continue
        while at != node and edges[at].sibling < 0:
            at = parents[at] + 0
        at = node if at == node else edges[at].sibling


@routine
def _rewire(
    trail: Ptr, pilot: Ptr, course: Ptr, clock: Ptr, parent: int, node: int, steps: float
) -> None:
    plant, saved = course.plant, trail.edges[node].cost - trail.edges[parent].cost
    target, most = trail.tree.states + node * plant.n, min(saved - 1, 1.3 * steps + 2 * pilot.hold)
    count = steer_from(trail, pilot, course, clock, parent, target, most)
    extra = pilot.gap * pilot.unit / plant.dt / 2
    if count and pilot.gap < _GAP and count + extra < saved:
        _move(trail, node, parent, count, extra)


@routine
def _improve(trail: Ptr, pilot: Ptr, course: Ptr, clock: Ptr, node: int) -> None:
    """Try the parents that promise most, and then this node as a parent. Costs are directed."""
    n, edges, nodes = course.plant.n, trail.edges, stack_integers(_NEIGHBOURS)
    x, steps = trail.tree.states + node * n, stack_doubles(_NEIGHBOURS)
    nearest, least_gain = near(trail, x, _NEAREST, nodes), pilot.hold + 1
    for outward in range(2):
        # A neighbour is seldom far enough away to gain from: so also its own branch, and the best.
        count, other = nearest, trail.landed if outward else node
        while count < _NEIGHBOURS and other >= 0:
            if spans_apart(pilot, x, trail.tree.states + other * n) < 1:
                nodes[count], count = other, count + 1
            other = trail.tree.parents[other] + 0
        for k in range(count):
            a, b = (node, nodes[k]) if outward else (nodes[k], node)
            steps[k] = math.inf
            if edges[a].cost + least_gain < edges[b].cost:
                spend(clock, pilot.cost)
                steps[k] = expected(
                    pilot, course, trail.tree.states + a * n, trail.tree.states + b * n
                )
        for _ in range(_REWIRES if outward else _PARENTS):
            best, most = -1, 1.0 * least_gain
            for k in range(count):
                gain = (edges[nodes[k]].cost - edges[node].cost) * (2 * outward - 1) - steps[k]
                if gain > most:
                    best, most = k, gain
            if best < 0:
                break
            a, b = (node, nodes[best]) if outward else (nodes[best], node)
            _rewire(trail, pilot, course, clock, a, b, steps[best])
            steps[best] = math.inf


@kernel(Trail, Pilot, Pilot, Course, Clock, INT)
def grow(trail: Ptr, pilot: Ptr, lander: Ptr, course: Ptr, clock: Ptr, samples: int) -> int:
    """Return a node for the optimiser; or ``PAUSED`` or ``FULL``."""
    plant, target = course.plant, stack_doubles(course.plant.n)
    if trail.tree.count == 0:
        begin(trail)
        if land(trail, lander, course, clock, 0) > 0:
            return trail.landed
    for _ in range(samples):
        if not has_room(trail):
            return FULL
        if clock.stopped:
            break
        trail.samples, node = trail.samples + 1, -1
        if pilots_turn(trail):
            parent, _ = soonest(trail, pilot, course, clock, target)
            most = steps_of(pilot, plant, _EXTENSION)
            count = steer_from(trail, pilot, course, clock, parent, target, most)
            rate_turn(trail, count > pilot.hold)
            count = count if pilot.gap < _GAP else pilot.steps // (1 + pilot.blocked)
            node = keep(trail, plant.n, parent, count * (count > pilot.hold), 1)
        if node < 0:
            node = fall_back(trail, course, clock)
        if (
            node >= 0
            and trail.bound < math.inf
            and promises(trail, pilot, plant, trail.tree.states + node * plant.n)
        ):
            _improve(trail, pilot, course, clock, node)
        node = land(trail, lander, course, clock, node)
        if node >= 0:
            return node
    return PAUSED
