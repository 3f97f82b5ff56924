"""The planners for vehicles that need no roadmap: ``kino-rrt``, ``kino-rrtstar`` and ``rl-rrt``."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mlsbmp.local_planners.steering import rollout
from mlsbmp.local_planners.steering.shortcuts import cut_corners
from mlsbmp.local_planners.trajopt.optimiser import optimise
from mlsbmp.planners.control import kino_rrt_star, motion_tree, random_controls, rl_rrt
from mlsbmp.planners.control.goal_connection import (
    Grow,
    first_trajectory,
    goal_connection,
    grown,
    replant,
)
from mlsbmp.planners.control.motion_tree import MotionTree
from mlsbmp.planners.control.search import Drive, Rollout
from mlsbmp.planners.control.shortening import HomotopyClasses, shortened

Attempts = Callable[[Drive, MotionTree], Iterator[Rollout | None]]
"""Yields the outcome of one attempt after another."""

SHARED_KERNELS = (*motion_tree.KERNELS, optimise)
CONTROLLER_KERNELS = (*SHARED_KERNELS, *rollout.KERNELS, cut_corners)

_LONGER = 1.3  # Each tree of RRT* is rewired for so many more samples than the last.
_GAIN, _SAMPLE_WORK, _HOPEFUL = 0.99, 2, 6
_LEAST_SAMPLES = (
    100  # That an attempt counts as. A controller may need none, and a budget has to end.
)


def drive_by(attempts: Attempts, drive: Drive) -> None:
    """Try until the budget is spent or its target is met, and keep the quickest trajectory."""
    if drive.offer(np.empty((0, drive.validator.plant.m))):
        return
    outcomes = attempts(drive, own := MotionTree.borrow(drive))
    drive.lap("prepare")
    quickens = drive.simplify and drive.problem.robot.optimised
    cost, gained, ways = math.inf, 0, HomotopyClasses()
    try:
        while not drive.over:
            least = min(drive.samples + _LEAST_SAMPLES, drive.budget.iterations)
            if (found := next(outcomes)) and quickens and ways.is_due(found):
                shortened(drive, found)
            if drive.controllers and not drive.budget.spent():
                drive.samples = max(drive.samples, least)
            work = drive.work + _SAMPLE_WORK * drive.samples
            if drive.cost < _GAIN * cost:
                cost, gained = drive.cost, work
            patience = (
                bool(drive.controllers)
                * drive.patience
                * (_HOPEFUL if drive.cost > drive.hoped else 1)
            )
            if drive.best and drive.budget.converges and work >= gained + patience:
                return
    finally:
        own.give_back()


def with_controllers(kernel: Any, drive: Drive, own: MotionTree) -> Grow:
    return functools.partial(
        kernel,
        own,
        drive.controllers.controller,
        drive.controllers.goal_controller,
        drive.validator.propagator,
        drive.clock,
    )


def random_trees(drive: Drive, own: MotionTree) -> Iterator[Rollout | None]:
    while True:
        replant(drive, own)
        yield first_trajectory(
            drive,
            own,
            functools.partial(random_controls.grow, own, drive.validator.propagator, drive.clock),
        )


def policy_trees(drive: Drive, own: MotionTree) -> Iterator[Rollout | None]:
    while True:
        replant(drive, own)
        yield first_trajectory(drive, own, with_controllers(rl_rrt.grow, drive, own))


def rewired_trees(drive: Drive, own: MotionTree) -> Iterator[Rollout | None]:
    """Yield each tree's first trajectory, and then its best after some rewiring.

    A new tree may take another way round, which the optimiser can make more of.
    """
    grow, effort = with_controllers(kino_rrt_star.grow, drive, own), 100.0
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
            yield goal_connection(drive, own, best) or goal_connection(drive, own, best)
