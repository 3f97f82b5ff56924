"""Leaving a script as it is, where lazy checks cannot pay or cannot be used."""

import math
from time import perf_counter
from typing import Any

from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.constrained_space import script_space
from mlsbmp.errors import InputError

QUICK = "attach stepped aside, since the checker is too quick for lazy checks to pay"

QUICK_CHECK = 2e-6
"""The seconds of a check below which lazy checks do not pay."""

_CLEARLY_SLOW = 30e-6  # Seconds.
_FRACTIONS = (0.0, 0.3, 0.5, 0.7)
# On a first query these need no help to keep a time limit, or to return a valid path.
_SELF_RELIANT = (og.RRT, og.RRTConnect, og.KPIECE1, og.BKPIECE1, og.LBKPIECE1)


def is_bad_cast(error: RuntimeError) -> bool:
    """Say whether OMPL has failed on a checker's answer that is no ``bool``, such as numpy's."""
    return "bad_cast" in str(error)


def seconds_of_a_check(si: Any, definition: Any) -> tuple[float, int]:
    """Time a space's checker on a few states from the start toward the goal.

    It draws no random numbers, so a seeded script that is left alone plans as it did before.

    Returns:
        The mean time, which is infinite if OMPL cannot call the checker or there is no valid start;
        and the number of calls.
    """
    (reader := ob.Planner(si, "reader")).setProblemDefinition(definition)
    (inputs := reader.getPlannerInputStates()).restart()
    times: list[float] = []
    try:
        if (start := inputs.nextStart()) is None:
            return math.inf, inputs.getSeenStartStatesCount()
        state, end = si.allocState(), si.cloneState(start)
        if type(goal := definition.getGoal()) is ob.GoalState:
            goal.sampleGoal(end)
        for fraction in _FRACTIONS:
            si.getStateSpace().interpolate(start, end, fraction, state)
            times.append(_timed(si, state))
            if times[-1] > _CLEARLY_SLOW:
                return times[-1], inputs.getSeenStartStatesCount() + len(times)
            times.append(_timed(si, state))  # The first call may have run cold.
    except RuntimeError as error:
        if not is_bad_cast(error):
            raise
        return math.inf, len(times) + 1
    mean = sum(map(min, times[::2], times[1::2])) / len(_FRACTIONS)
    return mean, inputs.getSeenStartStatesCount() + len(times)


def _timed(si: Any, state: Any) -> float:
    began = perf_counter()
    si.isValid(state)
    return perf_counter() - began


def may_run_alone(planner: Any) -> bool:
    """Say whether a planner's first query is right without anything of ours around it."""
    return type(planner) in _SELF_RELIANT


def unreadable(si: Any) -> str | None:
    """Say why the states of a space are no rows of numbers, if they are not."""
    try:
        script_space(si)
    except InputError as error:
        return f"attach stepped aside, since {error}"
    return None
