"""Growing a tree by a controller's rollouts: what the learned planners for vehicles share."""

import math

from mlsbmp.local_planners.steering.controller import FARTHEST, expected
from mlsbmp.local_planners.steering.rollout import steer
from mlsbmp.native.calls import spend
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, stack_integers
from mlsbmp.planners.control.motion_tree import LONGEST_EDGE, SPARE_NODES, add, near, state_of
from mlsbmp.planners.control.random_controls import draw, explore, within_reach
from mlsbmp.planners.core.metric import copy

_RANDOM_SHARE = 0.25  # This share of extensions is random, however good the controller is.
_FORGIVEN, _MOST_DUE = 3, 256  # Misses before random extensions are due, and the most that are.
_SHORTLIST, _DRAWS = 6, 20  # Nodes that compete for a target, and tries at drawing a useful one.


@inline
def steps_of(controller: Ptr, plant: Ptr, units: float) -> int:
    """Return the steps in some of a controller's time units, within the limits of an edge."""
    return int(min(max(units * controller.unit / plant.dt, 2.0), LONGEST_EDGE))


@inline
def radii_apart(controller: Ptr, a: Ptr, b: Ptr) -> float:
    """Return the distance between two states' positions, in steering radii."""
    return math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2) / controller.radius


@inline
def can_improve(tree: Ptr, controller: Ptr, plant: Ptr, x: Ptr) -> bool:
    """Say whether straight runs at full speed, by way of a position, would beat the bound."""
    radii = radii_apart(controller, tree.start, x) + radii_apart(controller, x, tree.goal)
    return radii * controller.unit < tree.bound * plant.dt


@routine
def steer_from(
    tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int, target: Ptr, most: float
) -> int:
    """Steer from a node, into the tree's scratch states and the controls after those in use."""
    copy(state_of(tree, node), propagator.plant.n, tree.states)
    controls, steps = tree.controls + tree.used * propagator.plant.m, int(min(most, LONGEST_EDGE))
    return steer(controller, propagator, clock, tree.states, controls, target, steps)


@routine
def add_rollout(tree: Ptr, n: int, node: int, count: int, pieces: int) -> int:
    """Add the first steps of the last rollout as a chain of nodes. Return its end, or -1."""
    pieces = min(pieces, count, SPARE_NODES // 2)
    for k in range(pieces):
        first, last = count * k // pieces, count * (k + 1) // pieces
        node = add(tree, tree.states + last * n, node, last - first)
    return node if count else -1


@routine
def select_node(
    tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, target: Ptr
) -> tuple[int, float]:
    """Draw a target. Return the node that expects to get there first, and in how many steps.

    The target is one through which the bound could be beaten, if such a one turns up. It is moved
    to within one steering radius of the tree.
    """
    plant, nodes = propagator.plant, stack_integers(_SHORTLIST)
    scale = uniform(tree.random)  # Scales the target's speeds: slow states are easier to reach.
    for _ in range(_DRAWS):
        draw(tree, plant, target)
        if can_improve(tree, controller, plant, target):
            break
    for k in range(2, plant.n):
        column = plant.columns + k
        if not (column.wraps and controller.heading >= 0):
            rest = 0.0 if column.wraps else min(max(0.0, column.low), column.high)
            target[k] = rest + scale * (target[k] - rest)
    if math.isfinite(plant.hitch):
        target[3] = target[2]
    count = near(tree, target, _SHORTLIST, nodes)
    x, best, least = state_of(tree, nodes[0]), nodes[0], math.inf
    share = min(1 / radii_apart(controller, x, target), 1.0)
    target[0], target[1] = x[0] + share * (target[0] - x[0]), x[1] + share * (target[1] - x[1])
    for k in range(count):
        spend(clock, controller.cost)
        steps = expected(controller, propagator, state_of(tree, nodes[k]), target)
        steps *= 1 + tree.nodes.uses[nodes[k]] / 4  # The nearest may be facing a wall.
        if steps < least:
            best, least = nodes[k], steps
    tree.nodes.uses[best] += 1
    return best, least / (0.75 + tree.nodes.uses[best] / 4)


@inline
def controllers_turn(tree: Ptr) -> bool:
    """Say whether the next extension is the controller's, and not a random one."""
    tree.random_due = max(tree.random_due - 1, -1)
    return tree.random_due < 0 and uniform(tree.random) > _RANDOM_SHARE


@inline
def record_progress(tree: Ptr, gained: bool) -> None:
    """Note how an extension went. The longer a controller fails, the rarer its turns."""
    tree.misses = 0 if gained else tree.misses + 1
    tree.random_due = min(max(tree.misses - _FORGIVEN, 0), _MOST_DUE)


@routine
def fall_back(tree: Ptr, propagator: Ptr, clock: Ptr) -> int:
    """Make one random extension, and count it as a fallback."""
    tree.fallbacks += 1
    return explore(tree, propagator, clock)


@routine
def try_goal(tree: Ptr, controller: Ptr, propagator: Ptr, clock: Ptr, node: int) -> int:
    """Return a node for the optimiser to connect to the goal, or -1.

    That is a new one, if the goal ``controller`` can steer from the given node to near the goal;
    or else the given node, if it is within reach.
    """
    plant, x = propagator.plant, state_of(tree, node)
    if node >= 0 and controller.radius and radii_apart(controller, x, tree.goal) < FARTHEST:
        steps, cost = expected(controller, propagator, x, tree.goal), tree.edges[node].cost
        if steps < steps_of(controller, plant, 3.0) and cost + steps < tree.bound:
            most = 1.3 * steps + steps_of(controller, plant, 0.2)
            count = steer_from(tree, controller, propagator, clock, node, tree.goal, most)
            if count and controller.gap < tree.goal_gap and cost + count < tree.bound:
                tree.goal_node = add(tree, tree.states + count * plant.n, node, count)
                return tree.goal_node
    return node if within_reach(tree, plant, node) else -1
