"""Attach and solve 2,500 times; print the peak memory in bytes after 500 and at the end."""

import itertools
import resource
import sys
from types import SimpleNamespace

import numpy as np
from ompl import geometric as og
from ompl import util as ou

import mlsbmp
from mlsbmp.bridge.stock import box_setup
from mlsbmp.planners import ClearanceRRT

ou.setLogLevel(ou.LOG_NONE)


def is_valid(state):
    return np.bool_(abs(state[0] - 0.5) > 0.05 or state[1] > 0.5)


def make(planner):
    setup = box_setup(np.array([[0.0, 1.0], [0.0, 1.0]]), (0.2, 0.3), (0.8, 0.3))
    setup.setStateValidityChecker(is_valid)
    setup.getSpaceInformation().setStateValidityCheckingResolution(0.05)
    setup.setPlanner(planner(setup.getSpaceInformation()))
    return setup


sampler = SimpleNamespace(sample=lambda n, rng: rng.random((n, 2)))
proxy = SimpleNamespace(clearance=lambda q: np.maximum(abs(q[:, 0] - 0.5) - 0.06, q[:, 1] - 0.51))
planners = (og.RRTConnect, og.RRT, og.KPIECE1, og.PRM, ClearanceRRT)
kept = {planner: make(planner) for planner in planners}  # Still there when the process ends.
mlsbmp.attach(anytime := make(og.AORRTC), sampler)
anytime.solve(0.01)
choices = itertools.product(
    planners, [False, True], [(sampler, None), (None, proxy), (sampler, proxy)]
)
for cycle, (planner, fresh, components) in zip(range(1, 2501), itertools.cycle(choices)):
    setup = make(planner) if fresh else kept[planner]
    setup.clear()
    mlsbmp.attach(setup, *components)
    setup.solve(0.99)
    if not setup.haveExactSolutionPath():  # Only on a very busy machine.
        setup.solve(60.0)
    assert setup.getSolutionPath().check()
    if cycle in (500, 2500):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(peak * (1 if sys.platform == "darwin" else 1024))
