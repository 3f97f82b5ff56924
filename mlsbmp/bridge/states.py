"""Between arrays and OMPL's spaces, states and paths.

States come from ``si.allocState()`` and are left to the collector: freeing one, or listing one
without a slice, crashes the process.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.errors import InputError
from mlsbmp.protocols import Array

_MOST_GOALS, _GOAL_TRIES = 32, 256


def box_space(bounds: Array) -> Any:
    """Return R^d within (d, 2) bounds."""
    space, box = ob.RealVectorStateSpace(len(bounds)), ob.RealVectorBounds(len(bounds))
    for k, (low, high) in enumerate(bounds.tolist()):
        box.setLow(k, low)
        box.setHigh(k, high)
    space.setBounds(box)
    return space


def bounds_of(si: Any) -> Array:
    """Return the (d, 2) bounds of a space, which has to be R^d."""
    space = si.getStateSpace()
    if not isinstance(space, ob.RealVectorStateSpace):
        raise InputError(f"the space must be a RealVectorStateSpace, not {type(space).__name__}")
    box = space.getBounds()
    bounds = np.column_stack([box.low, box.high])
    if not np.isfinite(bounds).all():
        raise InputError(f"the bounds of the space must be finite, got {bounds.tolist()}")
    return bounds


def to_state(si: Any, values: Array) -> Any:
    state = si.allocState()
    state[0 : len(values)] = values.tolist()
    return state


def to_path(si: Any, waypoints: Array) -> Any:
    path = og.PathGeometric(si)
    for values in waypoints:
        path.append(to_state(si, values))
    return path


def from_path(path: Any, dimension: int) -> Array:
    return np.array([path.getState(i)[0:dimension] for i in range(path.getStateCount())])


def valid_ends(planner: Any, should_stop: Callable[[], bool]) -> tuple[list, list]:
    """Return a planner's valid starts, and some of its valid goals, as lists of numbers.

    The problem definition's own getters hand Python a state that it then frees.
    """
    inputs, d = planner.getPlannerInputStates(), planner.getSpaceInformation().getStateDimension()
    inputs.restart()
    starts, goals, tries = list[list[float]](), list[list[float]](), 0
    while (state := inputs.nextStart()) is not None:
        starts.append(state[0:d])
    while starts and inputs.haveMoreGoalStates() and len(goals) < _MOST_GOALS:
        if (state := inputs.nextGoal()) is not None:
            goals.append(state[0:d])
        tries += 1
        if (goals and tries >= _GOAL_TRIES) or should_stop():
            break
    return starts, goals
