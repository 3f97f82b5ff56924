"""What users run today: OMPL's RRTConnect and simplifier over a python-fcl callback."""

import math
from time import perf_counter

import numpy as np
from ompl import geometric as og

from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import box_setup, seeded
from mlsbmp.problem.base import Problem
from mlsbmp.result import Result, Stats, Status
from mlsbmp.testing.arm_judge import FclChecker

RESOLUTION = 1 / 32
"""Radians between the states that the baseline checks along an edge."""


def plan_stock(problem: Problem, time_limit: float, seed: int) -> Result:
    """Plan as a stock script would. Its path is not verified, and its setup is not timed."""
    checker, d = FclChecker(problem.robot, problem.scene), len(problem.start)
    with seeded(seed):
        setup = box_setup(problem.space.bounds, problem.start, problem.goal)
        si = setup.getSpaceInformation()
        setup.setStateValidityChecker(lambda state: checker.is_free(np.array(state[0:d])))
        si.setStateValidityCheckingResolution(RESOLUTION / si.getMaximumExtent())
        setup.setPlanner(og.RRTConnect(si))
        setup.setup()
        began = perf_counter()
        setup.solve(time_limit)
        searched, solved = perf_counter(), setup.haveExactSolutionPath()
        if solved:
            setup.simplifySolution()
        ended = perf_counter()
    stages = {"search": searched - began, "shortcut": ended - searched}
    stats, names = Stats(ended - began, 0, checker.calls, stages=stages), problem.robot.joint_names
    if not solved:
        return Result(Status.TIMEOUT, "no path found", np.empty((0, d)), math.inf, stats, names)
    path = setup.getProblemDefinition().getSolutionPath()
    return Result(
        Status.SOLVED, "not verified", Layout(si).from_path(path), path.length(), stats, names
    )
