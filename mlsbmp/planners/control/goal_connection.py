"""Growing a tree until the optimiser has made one of its branches reach the goal."""

import math
from collections.abc import Callable

import numpy as np

from mlsbmp.local_planners.steering.rollout import ARRIVED
from mlsbmp.planners.control.motion_tree import Rollout
from mlsbmp.planners.control.random_controls import FULL
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.planners.control.shortening import straight_run

Grow = Callable[..., int]
"""A kernel that grows a tree, and returns a node near the goal, ``PAUSED`` or ``FULL``.

It takes the tree, any controllers, the propagator, the clock, and the most samples to draw.
"""

_FIRST_REACH = 0.3  # The tree's first reach, as a share of the area's diagonal, or of 8 m.
_WITH_GOAL_CONTROLLER = 0.2  # A factor on that reach, since a controller closes most gaps.
_PAUSE, _WIDER, _NARROWER = 256, 1.1, 0.8  # The reach grows after so many samples without a try.
# The least and most seconds before a gap whose controls may change, and that are added to it.
_TAIL, _RUN_IN = (5.0, 25.0), (1.5, 15.0)
_BLIND = 0.3, 8.0  # In place of both with a user's checker, whose obstacles have no gradient.
_MOST_STEPS = 400


def reset_tree(search: ControlSearch) -> None:
    """Empty the tree, and set how near the goal its branches have to come."""
    tree, problem = search.tree, search.problem
    diagonal = min(math.hypot(*np.ptp(problem.space.bounds[:2], axis=1)), 8.0)
    reach = _FIRST_REACH * diagonal * problem.robot.weights[0]
    if search.controllers and search.controllers.goal_controller.radius:
        reach *= _WITH_GOAL_CONTROLLER
    tree.nodes.count, tree.seen, tree.goal_node, tree.bound = 0, 0, -1, math.inf
    tree.reach = max(reach * problem.robot.optimised, search.tolerance)
    tree.goal_gap = 2 * ARRIVED


def grown(search: ControlSearch, grow: Grow, samples: int) -> int:
    """Grow the tree by up to some samples, count what that did, and return what ``grow`` does."""
    tree, query, steering = search.tree, search.query, search.controllers
    controllers = (steering.controller, steering.goal_controller) if steering else ()
    drawn, nodes = tree.samples, tree.nodes.count
    samples = min(samples, query.samples_left)
    node = grow(tree, *controllers, search.propagator, search.clock, samples)
    query.samples += tree.samples - drawn
    query.vertices += tree.nodes.count - nodes
    query.fallbacks = tree.fallbacks
    query.lap("search")
    return node


def first_trajectory(
    search: ControlSearch, grow: Grow, samples: float = math.inf
) -> Rollout | None:
    """Return the first trajectory to the goal within some samples, unless the tree fills up."""
    tree, query = search.tree, search.query
    last = query.samples + samples
    while query.samples < last and query.samples_left > 0 and not query.budget.spent():
        if (node := grown(search, grow, _PAUSE)) == FULL:
            break
        if node < 0:
            if search.problem.robot.optimised:
                tree.reach = min(_WIDER * tree.reach, 1e9)
                tree.goal_gap = min(_WIDER * tree.goal_gap, 4 * ARRIVED)
        elif found := goal_connection(search, node):
            return found
        elif node == tree.goal_node:
            tree.goal_gap *= _NARROWER
        else:
            tree.reach = max(_NARROWER * tree.reach, search.tolerance)
    return None


def goal_connection(search: ControlSearch, node: int) -> Rollout | None:
    """Return the branch to a node near the goal, optimised so that it reaches the goal."""
    problem, rng = search.problem, search.rng
    branch, whole = search.tree.branch(search.propagator, search.clock, node)
    if search.clock.stopped:
        return None
    steps, dt, blind = len(branch.controls), problem.robot.dt, not problem.robot.bodies
    if whole and search.validator.distance(branch.states[-1], problem.goal) < search.tolerance:
        return search.offer(branch.controls)
    if node == search.tree.goal_node:
        # A controller's quickest controls are at their limits, so the optimiser needs more time.
        unit, tail = search.controllers.goal_controller.unit / dt, steps
        if whole:
            tail = min(math.ceil(unit * rng.uniform(0.7, 2) * (0.5 if blind else 1)), steps)
        slower = math.ceil(tail * rng.uniform(0.02, 0.08) + unit * rng.uniform(0.02, 0.1))
        return search.repair(branch.resampled(tail + slower, steps - tail), "repair", steps - tail)
    seconds = np.exp(rng.uniform(*np.log((_BLIND, _BLIND) if blind else (_TAIL, _RUN_IN)).T))
    tail, run_in = map(int, np.ceil(seconds / max(dt, seconds.max() / _MOST_STEPS)) + 2)
    run = straight_run(search, branch.states[-1], problem.goal, run_in)
    return search.repair(branch.spliced(run, steps, steps), "repair", max(steps - tail, 0) * whole)
