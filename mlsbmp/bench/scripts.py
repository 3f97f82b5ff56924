"""Plain OMPL scripts, as users write them today: the baselines of the suites."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.stock import box_setup
from mlsbmp.protocols import Array

_RESOLUTION = 1 / 32  # Radians between the states that a script checks along an edge.


def arm_script(bounds: Array, start: Array, goal: Array, is_free: Callable[[Array], bool]) -> Any:
    """Return a ``SimpleSetup`` with RRTConnect, within (d, 2) bounds, on a checker of states."""
    setup, joints = box_setup(bounds, start, goal), len(start)
    si = setup.getSpaceInformation()
    setup.setStateValidityChecker(lambda state: is_free(np.array(state[0:joints])))
    si.setStateValidityCheckingResolution(_RESOLUTION / si.getMaximumExtent())
    setup.setPlanner(og.RRTConnect(si))
    return setup


def timed_solve(setup: Any, limit: float) -> float:
    """Set a script up, and return the seconds that its ``solve`` then takes."""
    setup.setup()
    began = perf_counter()
    setup.solve(ob.timedPlannerTerminationCondition(limit))
    return perf_counter() - began
