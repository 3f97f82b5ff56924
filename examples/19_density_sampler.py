"""The density sampler in a stock OMPL script: a disc in corridors that wind through rock."""

import math

from ompl import base as ob
from ompl import geometric as og
from ompl import util as ou

import mlsbmp
from mlsbmp.samplers import DensitySampler

ou.setLogLevel(ou.LOG_ERROR)
hits = 0


def is_valid(state):
    global hits
    free = abs(state.getY() - 5 - 3 * math.sin(state.getX())) < 0.5
    hits += not free
    return free


def make_setup():
    space, bounds = ob.SE2StateSpace(), ob.RealVectorBounds(2)
    bounds.setLow(0.0)
    bounds.setHigh(10.0)
    space.setBounds(bounds)
    setup = og.SimpleSetup(space)
    setup.setStateValidityChecker(is_valid)
    si = setup.getSpaceInformation()
    start, goal = si.allocState(), si.allocState()
    for state, x in ((start, 0.0), (goal, 3 * math.pi)):
        state.setX(x)
        state.setY(5.0)
        state.setYaw(0.0)
    setup.setStartAndGoalStates(start, goal)
    setup.setPlanner(og.PRM(si))
    return setup


for label in ("before", "after"):
    setup, hits = make_setup(), 0
    if label == "after":
        mlsbmp.attach(setup, sampler=DensitySampler(setup))  # The one line.
    setup.solve(10.0)
    wasted = hits
    setup.simplifySolution()
    print(f"{label}: valid {setup.getSolutionPath().check()}, {wasted} checks hit the rock")
