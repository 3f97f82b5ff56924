"""Growing a tree by a controller's rollouts: what the learned planners for vehicles share."""

import math

from mlsbmp.local_planners.steering.controller import FARTHEST, expected
from mlsbmp.local_planners.steering.rollout import steer
from mlsbmp.native.calls import spend
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, stack_integers
from mlsbmp.planners.control.motion_tree import LONGEST_EDGE, SPARE_NODES, add, near
from mlsbmp.planners.control.random_controls import draw, explore, within_reach
from mlsbmp.planners.core.metric import copy

_RANDOM_SHARE = (
    0.25  # Of the extensions, which use random controls whatever the controller is worth.
)
_FORGIVEN, _MOST_OWED = 3, 256
_SHORTLIST, _DRAWS = 6, 20


@inline
def steps_of(controller: Ptr, plant: Ptr, units: float) -> int:
    """Return the steps in some times that it takes to cross a span."""
    return int(min(max(units * controller.unit / plant.dt, 2.0), LONGEST_EDGE))


@inline
def spans_apart(controller: Ptr, a: Ptr, b: Ptr) -> float:
    return math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) / controller.span


@inline
def promises(motion_tree: Ptr, controller: Ptr, plant: Ptr, x: Ptr) -> bool:
    """Say whether two straight runs at speed, by way of a position, beat the bound."""
    spans = spans_apart(controller, motion_tree.start, x) + spans_apart(
        controller, x, motion_tree.goal
    )
    return spans * controller.unit < motion_tree.bound * plant.dt


@routine
def steer_from(
    motion_tree: Ptr,
    controller: Ptr,
    propagator: Ptr,
    clock: Ptr,
    node: int,
    target: Ptr,
    most: float,
) -> int:
    """Roll out into the trail's scratch states, and the controls after those in use."""
    n, m = propagator.plant.n, propagator.plant.m
    copy(motion_tree.tree.states + node * n, n, motion_tree.states)
    controls, steps = motion_tree.controls + motion_tree.used * m, int(min(most, LONGEST_EDGE))
    return steer(controller, propagator, clock, motion_tree.states, controls, target, steps)


@routine
def keep(motion_tree: Ptr, n: int, node: int, count: int, pieces: int) -> int:
    """Add the first steps of the last rollout as a chain of nodes. Return its end, or -1."""
    pieces = min(pieces, count, SPARE_NODES // 2)
    for k in range(pieces):
        first, last = count * k // pieces, count * (k + 1) // pieces
        node = add(motion_tree, motion_tree.states + last * n, node, last - first)
    return node if count else -1


@routine
def soonest(
    motion_tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, target: Ptr
) -> tuple[int, float]:
    """Draw a target. Return the node that expects to get there first, and in how many steps.

    It is one through which the bound could be beaten, brought to within a span of the tree.
    """
    plant, nodes, calm = propagator.plant, stack_integers(_SHORTLIST), uniform(motion_tree.random)
    for _ in range(_DRAWS):
        draw(motion_tree, plant, target)
        if promises(motion_tree, controller, plant, target):
            break
    for k in range(2, plant.n):
        own = plant.columns + k
        if not (own.wraps and controller.heading >= 0):
            rest = 0.0 if own.wraps else min(max(0.0, own.low), own.high)
            target[k] = rest + calm * (target[k] - rest)
    if math.isfinite(plant.hitch):
        target[3] = target[2]
    count = near(motion_tree, target, _SHORTLIST, nodes)
    x, best, least = motion_tree.tree.states + nodes[0] * plant.n, nodes[0], math.inf
    share = min(1 / spans_apart(controller, x, target), 1.0)
    target[0], target[1] = x[0] + share * (target[0] - x[0]), x[1] + share * (target[1] - x[1])
    for k in range(count):
        spend(clock, controller.cost)
        steps = expected(
            controller, propagator, motion_tree.tree.states + nodes[k] * plant.n, target
        )
        steps *= 1 + motion_tree.tree.uses[nodes[k]] / 4  # The nearest may be facing a wall.
        if steps < least:
            best, least = nodes[k], steps
    motion_tree.tree.uses[best] += 1
    return best, least / (0.75 + motion_tree.tree.uses[best] / 4)


@inline
def controllers_turn(motion_tree: Ptr) -> bool:
    motion_tree.owed = max(motion_tree.owed - 1, -1)
    return motion_tree.owed < 0 and uniform(motion_tree.random) > _RANDOM_SHARE


@inline
def rate_turn(motion_tree: Ptr, gained: bool) -> None:
    """The longer a controller fails, the more random extensions come before its next turn."""
    motion_tree.misses = 0 if gained else motion_tree.misses + 1
    motion_tree.owed = min(max(motion_tree.misses - _FORGIVEN, 0), _MOST_OWED)


@routine
def fall_back(motion_tree: Ptr, propagator: Ptr, clock: Ptr) -> int:
    motion_tree.fallbacks += 1
    return explore(motion_tree, propagator, clock)


@routine
def land(motion_tree: Ptr, goal_controller: Ptr, propagator: Ptr, clock: Ptr, node: int) -> int:
    """Return a node for the optimiser: one steered to the goal, this one if it is near, or -1."""
    plant, x = propagator.plant, motion_tree.tree.states + node * propagator.plant.n
    if (
        node >= 0
        and goal_controller.span
        and spans_apart(goal_controller, x, motion_tree.goal) < FARTHEST
    ):
        steps, cost = (
            expected(goal_controller, propagator, x, motion_tree.goal),
            motion_tree.edges[node].cost,
        )
        if steps < steps_of(goal_controller, plant, 3.0) and cost + steps < motion_tree.bound:
            most = 1.3 * steps + steps_of(goal_controller, plant, 0.2)
            count = steer_from(
                motion_tree, goal_controller, propagator, clock, node, motion_tree.goal, most
            )
            if (
                count
                and goal_controller.gap < motion_tree.landing
                and cost + count < motion_tree.bound
            ):
                motion_tree.landed = add(
                    motion_tree, motion_tree.states + count * plant.n, node, count
                )
                return motion_tree.landed
    return node if within_reach(motion_tree, plant, node) else -1
