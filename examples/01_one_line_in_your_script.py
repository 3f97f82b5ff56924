"""A plain OMPL script, before and after one line: a ladder is carried between pillars."""

import math
import time

import numpy as np
from ompl import base as ob
from ompl import geometric as og
from ompl import util as ou

import mlsbmp

ou.setLogLevel(ou.LOG_ERROR)
PILLARS = np.array([(x, y + x % 4 / 2) for x in (2, 4, 6, 8) for y in range(0, 11, 2)])
RUNGS = np.linspace(-1.0, 1.0, 21)[:, None]  # Metres from the ladder's middle.
checks = 0


def is_valid(state):
    global checks
    checks += 1
    along = (math.cos(state.getYaw()), math.sin(state.getYaw()))
    rungs = (state.getX(), state.getY()) + RUNGS * along
    return bool(np.linalg.norm(rungs[:, None] - PILLARS, axis=2).min() > 0.4)


def make_setup():
    space, bounds = ob.SE2StateSpace(), ob.RealVectorBounds(2)
    bounds.setLow(0.0)
    bounds.setHigh(10.0)
    space.setBounds(bounds)
    setup = og.SimpleSetup(space)
    setup.setStateValidityChecker(is_valid)
    si = setup.getSpaceInformation()
    start, goal = si.allocState(), si.allocState()
    for state, place in ((start, 0.5), (goal, 9.5)):
        state.setX(place)
        state.setY(place)
        state.setYaw(math.pi / 2)
    setup.setStartAndGoalStates(start, goal)
    setup.setPlanner(og.RRTConnect(si))
    return setup


# The first `attach` of a process loads compiled code, so the second one shows the usual time.
for label in ("before", "after", "after, again"):
    setup, checks, began = make_setup(), 0, time.perf_counter()
    if label != "before":
        mlsbmp.attach(setup)  # The one line.
    setup.solve(10.0)
    setup.simplifySolution()
    spent = f"{checks} checks, {1e3 * (time.perf_counter() - began):.0f} ms"
    path = setup.getSolutionPath()
    print(f"{label}: valid {path.check()}, {spent}, length {path.length():.1f}")
