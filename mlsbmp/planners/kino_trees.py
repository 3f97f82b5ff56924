"""The planners for vehicles that need no roadmap: ``kino-rrt``, ``kino-rrtstar`` and ``rl-rrt``."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mlsbmp.local_planners import rollout
from mlsbmp.local_planners.optimiser import optimise
from mlsbmp.local_planners.shortcuts import cut_corners
from mlsbmp.planners import kino_rrt_star, random_controls, rl_rrt, trail
from mlsbmp.planners.arrival import Grow, arrival, first_trajectory, grown, replant
from mlsbmp.planners.drive import Drive, Trajectory
from mlsbmp.planners.hasten import Ways, hastened
from mlsbmp.planners.trail import Trail

Attempts = Callable[[Drive, Trail], Iterator[Trajectory | None]]
"""Yields the outcome of one attempt after another."""

SHARED_KERNELS = (*trail.KERNELS, optimise)
PILOT_KERNELS = (*SHARED_KERNELS, *rollout.KERNELS, cut_corners)

_LONGER = 1.3  # Each tree of RRT* is rewired for so many more samples than the last.
_GAIN, _SAMPLE_WORK, _HOPEFUL = 0.99, 2, 6
_LEAST_SAMPLES = 100  # That an attempt counts as. A pilot may need none, and a budget has to end.


def drive_by(attempts: Attempts, drive: Drive) -> None:
    """Try until the budget is spent or its target is met, and keep the quickest trajectory."""
    if drive.offer(np.empty((0, drive.truth.plant.m))):
        return
    outcomes = attempts(drive, own := Trail.borrow(drive))
    drive.lap("prepare")
    quickens = drive.simplify and drive.problem.robot.optimised
    cost, gained, ways = math.inf, 0, Ways()
    try:
        while not drive.over:
            least = min(drive.samples + _LEAST_SAMPLES, drive.budget.iterations)
            if (found := next(outcomes)) and quickens and ways.is_due(found):
                hastened(drive, found)
            if drive.crew and not drive.budget.spent():
                drive.samples = max(drive.samples, least)
            work = drive.work + _SAMPLE_WORK * drive.samples
            if drive.cost < _GAIN * cost:
                cost, gained = drive.cost, work
            patience = (
                bool(drive.crew) * drive.patience * (_HOPEFUL if drive.cost > drive.hoped else 1)
            )
            if drive.best and drive.budget.settles and work >= gained + patience:
                return
    finally:
        own.give_back()


def piloted(kernel: Any, drive: Drive, own: Trail) -> Grow:
    return functools.partial(
        kernel, own, drive.crew.pilot, drive.crew.lander, drive.truth.course, drive.clock
    )


def random_trees(drive: Drive, own: Trail) -> Iterator[Trajectory | None]:
    while True:
        replant(drive, own)
        yield first_trajectory(
            drive,
            own,
            functools.partial(random_controls.grow, own, drive.truth.course, drive.clock),
        )


def policy_trees(drive: Drive, own: Trail) -> Iterator[Trajectory | None]:
    while True:
        replant(drive, own)
        yield first_trajectory(drive, own, piloted(rl_rrt.grow, drive, own))


def rewired_trees(drive: Drive, own: Trail) -> Iterator[Trajectory | None]:
    """Yield each tree's first trajectory, and then its best after some rewiring.

    A new tree may take another way round, which the optimiser can make more of.
    """
    grow, effort = piloted(kino_rrt_star.grow, drive, own), 100.0
    while True:
        replant(drive, own)
        before = drive.samples
        yield (found := first_trajectory(drive, own, grow))
        if found is None:
            continue
        own.reach, own.bound, effort = 0.0, _GAIN * len(found.controls), _LONGER * effort
        best, last = -1, drive.samples + max(effort, drive.samples - before)
        while drive.samples < last and not drive.over:
            node = grown(drive, own, grow, math.ceil(min(last - drive.samples, 256)))
            if node == random_controls.FULL:
                effort /= _LONGER**2
                break
            best = max(best, node)
            if best >= 0:
                own.bound = own.edges[best].cost - 1
        if best >= 0:
            own.landed = best
            yield arrival(drive, own, best) or arrival(drive, own, best)
