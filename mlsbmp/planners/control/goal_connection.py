"""Growing a tree until the optimiser has made one of its branches reach the goal."""

import math
from collections.abc import Callable

import numpy as np

from mlsbmp.local_planners.steering.rollout import ARRIVED
from mlsbmp.planners.control.motion_tree import MotionTree
from mlsbmp.planners.control.random_controls import FULL
from mlsbmp.planners.control.search import ControlSearch, Rollout
from mlsbmp.planners.control.shortening import straight_run

Grow = Callable[[int], int]
"""Draws up to some samples, and returns a node that is near the goal, ``PAUSED`` or ``FULL``."""

_FIRST_REACH = 0.3  # The share of the area's diagonal, or of 8 m, from which a gap is first tried.
_WITH_GOAL_CONTROLLER = 0.2  # Of that.
_PAUSE, _WIDER, _NARROWER = 256, 1.1, 0.8  # The reach grows after so many samples without a try.
# Seconds before a gap whose controls may change, and seconds that are added: least and most.
_TAIL, _RUN_IN = (5.0, 25.0), (1.5, 15.0)
_BLIND = (
    0.3,
    8.0,
)  # Both, where the optimiser cannot feel the obstacles and so should change little.
_MOST_STEPS = 400


def replant(search: ControlSearch, motion_tree: MotionTree) -> None:
    """Empty the tree."""
    problem = search.problem
    diagonal = min(math.hypot(*np.ptp(problem.space.bounds[:2], axis=1)), 8.0)
    reach = _FIRST_REACH * diagonal * problem.robot.weights[0]
    reach *= (
        _WITH_GOAL_CONTROLLER
        if search.controllers and search.controllers.goal_controller.span
        else 1.0
    )
    motion_tree.tree.count, motion_tree.seen, motion_tree.landed, motion_tree.bound = (
        0,
        0,
        -1,
        math.inf,
    )
    motion_tree.reach, motion_tree.landing = (
        max(reach * problem.robot.optimised, search.tolerance),
        2 * ARRIVED,
    )


def grown(search: ControlSearch, motion_tree: MotionTree, grow: Grow, samples: int) -> int:
    """Call ``grow``, and count what it did."""
    before = motion_tree.samples, motion_tree.tree.count
    node = grow(min(samples, search.query.samples_left))
    search.query.samples += motion_tree.samples - before[0]
    search.query.vertices, search.query.fallbacks = (
        search.query.vertices + motion_tree.tree.count - before[1],
        motion_tree.fallbacks,
    )
    search.query.lap("search")
    return node


def first_trajectory(
    search: ControlSearch, motion_tree: MotionTree, grow: Grow, samples: float = math.inf
) -> Rollout | None:
    """Return the first that reaches the goal within some samples, unless the tree fills up."""
    last = search.query.samples + samples
    while (
        search.query.samples < last
        and search.query.samples_left > 0
        and not search.query.budget.spent()
    ):
        if (node := grown(search, motion_tree, grow, _PAUSE)) == FULL:
            break
        if node < 0 and search.problem.robot.optimised:
            motion_tree.reach = min(_WIDER * motion_tree.reach, 1e9)
            motion_tree.landing = min(_WIDER * motion_tree.landing, 4 * ARRIVED)
        elif node < 0:
            continue
        elif found := goal_connection(search, motion_tree, node):
            return found
        elif node == motion_tree.landed:
            motion_tree.landing *= _NARROWER
        else:
            motion_tree.reach = max(_NARROWER * motion_tree.reach, search.tolerance)
    return None


def goal_connection(search: ControlSearch, motion_tree: MotionTree, node: int) -> Rollout | None:
    """Return the branch to a node near the goal as a trajectory that reaches it."""
    (branch, whole), problem = (
        motion_tree.branch(search.validator.propagator, search.clock, node),
        search.problem,
    )
    if search.clock.stopped:
        return None
    steps, dt, feels = len(branch.controls), problem.robot.dt, bool(problem.robot.bodies)
    if whole and search.validator.distance(branch.states[-1], problem.goal) < search.tolerance:
        return search.offer(branch.controls)
    if (
        node == motion_tree.landed
    ):  # Quickest controls are at their limits, so the optimiser needs time.
        unit = search.controllers.goal_controller.unit / dt
        tail = (
            min(math.ceil(unit * search.rng.uniform(0.7, 2) * (1 if feels else 0.5)), steps)
            if whole
            else steps
        )
        slower = math.ceil(
            tail * search.rng.uniform(0.02, 0.08) + unit * search.rng.uniform(0.02, 0.1)
        )
        return search.repair(branch.resampled(tail + slower, steps - tail), "repair", steps - tail)
    seconds = np.exp(search.rng.uniform(*np.log((_TAIL, _RUN_IN) if feels else (_BLIND, _BLIND)).T))
    tail, run_in = (
        (np.ceil(seconds / max(dt, seconds.max() / _MOST_STEPS)) + 2).astype(int).tolist()
    )
    run = straight_run(search, branch.states[-1], problem.goal, run_in)
    guess = Rollout(
        np.vstack([branch.states[:-1], run.states]), np.vstack([branch.controls, run.controls])
    )
    return search.repair(guess, "repair", max(steps - tail, 0) * whole)
