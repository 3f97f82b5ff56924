"""Leaving a script as it is, where lazy checks cannot pay or cannot be used."""

import math
from time import perf_counter
from typing import Any

from ompl import geometric as og

from mlsbmp.bridge.constrained_space import script_space
from mlsbmp.errors import InputError

QUICK = "attach stepped aside, since the checker is too quick for lazy checks to pay"

_QUICK, _CLEARLY_SLOW = 2e-6, 300e-6  # Seconds for one check.
_TRIALS = 4
# On a first query these need no help to keep a time limit, or to return a valid path.
_SELF_RELIANT = (og.RRT, og.RRTConnect, og.KPIECE1, og.BKPIECE1, og.LBKPIECE1)


def is_quick(si: Any) -> bool:
    """Time a space's checker on a few random states. One that OMPL cannot call is not quick."""
    state, sampler, least = si.allocState(), si.allocStateSampler(), math.inf
    for _ in range(_TRIALS):
        sampler.sampleUniform(state)
        began = perf_counter()
        try:
            si.isValid(state)
        except RuntimeError as error:
            if "bad_cast" not in str(error):  # Which OMPL makes of a numpy.bool_.
                raise
            return False
        if (least := min(least, perf_counter() - began)) < _QUICK or least > _CLEARLY_SLOW:
            break
    return least < _QUICK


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
