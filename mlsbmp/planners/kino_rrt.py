"""``kino-rrt``: a tree of random controls, whose last gap to the goal is closed by optimisation."""

import math

import numpy as np

from mlsbmp.dynamics.equations import embed
from mlsbmp.local_planners.optimiser import optimise
from mlsbmp.planners.drive import Drive, Trajectory
from mlsbmp.planners.hasten import hastened, straight_run
from mlsbmp.planners.random_controls import FULL, grow
from mlsbmp.planners.trail import LONGEST_EDGE, Trail
from mlsbmp.protocols import Array

KERNELS = (embed, grow, optimise)

_HOLD, _LEAST_STEPS = 2.0, 20  # A control is held for up to these seconds, or steps if more.
_FIRST_REACH = 0.3  # The share of the area's diagonal, or of 8 m, from which a gap is first tried.
_PAUSE, _WIDER, _NARROWER = 256, 1.1, 0.8  # The reach grows after so many samples without a try.
# Seconds before a gap whose controls may change, and seconds that are added: least and most.
_TAIL, _RUN_IN = (5.0, 25.0), (1.5, 15.0)
_BLIND = (
    0.3,
    8.0,
)  # Both, where the optimiser cannot feel the obstacles and so should change little.
_MOST_STEPS = 400


def kino_rrt(drive: Drive) -> None:
    """Grow new trees until the budget is spent or its target is met, and keep the quickest."""
    if drive.offer(np.empty((0, drive.truth.plant.m))):
        return
    trail = Trail.borrow(drive.truth, int(drive.rng.integers(2**63)))
    drive.lap("prepare")
    try:
        while not (drive.satisfied or drive.samples_left <= 0 or drive.budget.spent()):
            if (found := _first_trajectory(drive, trail)) and drive.simplify:
                hastened(drive, found)
            if found and drive.budget.settles:
                return
    finally:
        trail.give_back()


def _first_trajectory(drive: Drive, trail: Trail) -> Trajectory | None:
    problem, trail.tree.count = drive.problem, 0
    ends = np.array([problem.start, problem.goal])
    longest = int(min(max(_HOLD / problem.robot.dt, _LEAST_STEPS), LONGEST_EDGE))
    diagonal = min(math.hypot(*np.ptp(problem.space.bounds[:2], axis=1)), 8.0)
    reach = max(_FIRST_REACH * diagonal * problem.robot.weights[0], drive.tolerance)
    while drive.samples_left > 0 and not drive.budget.spent():
        before = trail.tree.count
        node = grow(
            trail,
            drive.truth.course,
            drive.clock,
            ends,
            longest,
            reach,
            min(_PAUSE, drive.samples_left),
        )
        drive.samples, drive.vertices = trail.samples, drive.vertices + trail.tree.count - before
        drive.lap("search")
        if node == FULL:
            break
        if node < 0:
            reach = min(_WIDER * reach, 1e9)
        elif found := _arrival(drive, trail.controls_to(node)):
            return found
        else:
            reach = max(_NARROWER * reach, drive.tolerance)
    return None


def _arrival(drive: Drive, controls: Array) -> Trajectory | None:
    """Return controls that end near the goal as a trajectory that reaches it."""
    goal, (states, fault) = drive.problem.goal, drive.truth.replay(drive.problem.start, controls)
    if fault:
        return None
    if drive.truth.distance(states[-1], goal) < drive.tolerance:
        return drive.offer(controls)
    ranges = (_TAIL, _RUN_IN) if drive.problem.robot.bodies else (_BLIND, _BLIND)
    seconds = np.exp(drive.rng.uniform(*np.log(ranges).T))
    steps = seconds / max(drive.problem.robot.dt, np.max(seconds) / _MOST_STEPS)
    tail, run_in = (np.ceil(steps) + 2).astype(int).tolist()
    run = straight_run(drive, states[-1], goal, run_in)
    guess = Trajectory(np.vstack([states[:-1], run.states]), np.vstack([controls, run.controls]))
    return drive.mend(guess, "repair", max(len(controls) - tail, 0))
