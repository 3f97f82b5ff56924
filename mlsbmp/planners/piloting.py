"""Growing a tree by a pilot's rollouts: what all the learned planners for vehicles do alike."""

import math

from mlsbmp.local_planners.pilot import FARTHEST, expected
from mlsbmp.local_planners.rollout import steer
from mlsbmp.native.calls import spend
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, stack_integers
from mlsbmp.planners.metric import copy
from mlsbmp.planners.random_controls import draw, explore, within_reach
from mlsbmp.planners.trail import LONGEST_EDGE, SPARE_NODES, add, near

_RANDOM_SHARE = 0.25  # Of the extensions, which use random controls whatever the pilot is worth.
_FORGIVEN, _MOST_OWED = 3, 256
_SHORTLIST, _DRAWS = 6, 20


@inline
def steps_of(pilot: Ptr, plant: Ptr, units: float) -> int:
    """Return the steps in some times that it takes to cross a span."""
    return int(min(max(units * pilot.unit / plant.dt, 2.0), LONGEST_EDGE))


@inline
def spans_apart(pilot: Ptr, a: Ptr, b: Ptr) -> float:
    return math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) / pilot.span


@inline
def promises(trail: Ptr, pilot: Ptr, plant: Ptr, x: Ptr) -> bool:
    """Say whether two straight runs at speed, by way of a position, beat the bound."""
    spans = spans_apart(pilot, trail.start, x) + spans_apart(pilot, x, trail.goal)
    return spans * pilot.unit < trail.bound * plant.dt


@routine
def steer_from(
    trail: Ptr, pilot: Ptr, course: Ptr, clock: Ptr, node: int, target: Ptr, most: float
) -> int:
    """Roll out into the trail's scratch states, and the controls after those in use."""
    n, m = course.plant.n, course.plant.m
    copy(trail.tree.states + node * n, n, trail.states)
    controls, steps = trail.controls + trail.used * m, int(min(most, LONGEST_EDGE))
    return steer(pilot, course, clock, trail.states, controls, target, steps)


@routine
def keep(trail: Ptr, n: int, node: int, count: int, pieces: int) -> int:
    """Add the first steps of the last rollout as a chain of nodes. Return its end, or -1."""
    pieces = min(pieces, count, SPARE_NODES // 2)
    for k in range(pieces):
        first, last = count * k // pieces, count * (k + 1) // pieces
        node = add(trail, trail.states + last * n, node, last - first)
    return node if count else -1


@routine
def soonest(trail: Ptr, pilot: Ptr, course: Ptr, clock: Ptr, target: Ptr) -> tuple[int, float]:
    """Draw a target. Return the node that expects to get there first, and in how many steps.

    It is one through which the bound could be beaten, brought to within a span of the tree.
    """
    plant, nodes, calm = course.plant, stack_integers(_SHORTLIST), uniform(trail.random)
    for _ in range(_DRAWS):
        draw(trail, plant, target)
        if promises(trail, pilot, plant, target):
            break
    for k in range(2, plant.n):
        own = plant.columns + k
        if not (own.wraps and pilot.heading >= 0):
            rest = 0.0 if own.wraps else min(max(0.0, own.low), own.high)
            target[k] = rest + calm * (target[k] - rest)
    if math.isfinite(plant.hitch):
        target[3] = target[2]
    count = near(trail, target, _SHORTLIST, nodes)
    x, best, least = trail.tree.states + nodes[0] * plant.n, nodes[0], math.inf
    share = min(1 / spans_apart(pilot, x, target), 1.0)
    target[0], target[1] = x[0] + share * (target[0] - x[0]), x[1] + share * (target[1] - x[1])
    for k in range(count):
        spend(clock, pilot.cost)
        steps = expected(pilot, course, trail.tree.states + nodes[k] * plant.n, target)
        steps *= 1 + trail.tree.uses[nodes[k]] / 4  # The nearest may be facing a wall.
        if steps < least:
            best, least = nodes[k], steps
    trail.tree.uses[best] += 1
    return best, least / (0.75 + trail.tree.uses[best] / 4)


@inline
def pilots_turn(trail: Ptr) -> bool:
    trail.owed = max(trail.owed - 1, -1)
    return trail.owed < 0 and uniform(trail.random) > _RANDOM_SHARE


@inline
def rate_turn(trail: Ptr, gained: bool) -> None:
    """The longer a pilot gets nowhere, the more random extensions come before its next turn."""
    trail.misses = 0 if gained else trail.misses + 1
    trail.owed = min(max(trail.misses - _FORGIVEN, 0), _MOST_OWED)


@routine
def fall_back(trail: Ptr, course: Ptr, clock: Ptr) -> int:
    trail.fallbacks += 1
    return explore(trail, course, clock)


@routine
def land(trail: Ptr, lander: Ptr, course: Ptr, clock: Ptr, node: int) -> int:
    """Return a node for the optimiser: one steered to the goal, this one if it is near, or -1."""
    plant, x = course.plant, trail.tree.states + node * course.plant.n
    if node >= 0 and lander.span and spans_apart(lander, x, trail.goal) < FARTHEST:
        steps, cost = expected(lander, course, x, trail.goal), trail.edges[node].cost
        if steps < steps_of(lander, plant, 3.0) and cost + steps < trail.bound:
            most = 1.3 * steps + steps_of(lander, plant, 0.2)
            count = steer_from(trail, lander, course, clock, node, trail.goal, most)
            if count and lander.gap < trail.landing and cost + count < trail.bound:
                trail.landed = add(trail, trail.states + count * plant.n, node, count)
                return trail.landed
    return node if within_reach(trail, plant, node) else -1
