"""Leaving a script as it is, where lazy checks cannot pay or cannot be used."""

import math
from time import perf_counter
from typing import Any

from ompl import geometric as og

from mlsbmp.bridge.constrained_space import script_space
from mlsbmp.errors import InputError

QUICK = "attach stepped aside, since the checker is too quick for lazy checks to pay"

QUICK_CHECK = 2e-6
"""The seconds of a check below which lazy checks do not pay."""

_CLEARLY_SLOW = (300e-6, 40e-6, 20e-6, 0.0)  # Seconds, at each call. The first ones run cold.
# On a first query these need no help to keep a time limit, or to return a valid path.
_SELF_RELIANT = (og.RRT, og.RRTConnect, og.KPIECE1, og.BKPIECE1, og.LBKPIECE1)


def is_bad_cast(error: RuntimeError) -> bool:
    """Say whether OMPL has failed on a checker's answer that is no ``bool``, such as numpy's."""
    return "bad_cast" in str(error)


def seconds_of_a_check(si: Any) -> tuple[float, int]:
    """Time a space's checker on a few random states.

    Returns:
        The least time, which is infinite if OMPL cannot call the checker; and the number of calls.
    """
    state, sampler, least = si.allocState(), si.allocStateSampler(), math.inf
    for calls, clearly_slow in enumerate(_CLEARLY_SLOW, 1):
        sampler.sampleUniform(state)
        began = perf_counter()
        try:
            si.isValid(state)
        except RuntimeError as error:
            if not is_bad_cast(error):
                raise
            return math.inf, calls
        if not QUICK_CHECK <= (least := min(least, perf_counter() - began)) <= clearly_slow:
            break
    return least, calls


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
