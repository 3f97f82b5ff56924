"""How learned samples get into each stock planner, as OMPL has no hook for a state sampler.

Each way runs the user's own planner object on the user's own space, so nothing has to be copied.
"""

import math
from enum import Enum
from typing import Any

from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.attach.injectors import GoalPoser, Injector, Overwriter, Pinner, Steerer
from mlsbmp.bridge.attach.sampler_stand_ins import SamplerSwapper
from mlsbmp.bridge.ends import can_sample, minimises_length
from mlsbmp.bridge.spaces import Layout
from mlsbmp.errors import InputError

_MOST_FOCI = 100_000


class Injection(Enum):
    """Each value is the class that does it."""

    PIN = Pinner
    """Shrink the bounds of R^n to the sample when the planner asks whether to stop, which it does
    just before it draws; restore them at its next check, or use of the goal."""
    STEER = Steerer
    """Pin the parts that are R^n. Angles have no bounds to pin, so when the planner asks about its
    motion toward what it drew, overwrite the new state with the step toward the whole sample. The
    planner stores and costs that state only afterwards."""
    GOAL = GoalPoser
    """Pose as the goal, under a goal bias of 1, for one draw. Sound for one tree only."""
    OVERWRITE = Overwriter
    """Overwrite each fresh sample of a batch planner as it is handed to the checker."""
    VALID_SAMPLER = Injector
    """OMPL's valid-state sampler, which only roadmaps use."""
    SWAP = SamplerSwapper
    """Stand in for the samplers that a planner in Python keeps as attributes, or allocates."""


# In R^n, also under a constraint; and in other spaces.
INJECTIONS: dict[type, tuple[Injection, Injection]] = {
    og.RRT: (Injection.PIN, Injection.GOAL),
    og.RRTstar: (Injection.PIN, Injection.GOAL),
    og.InformedRRTstar: (Injection.PIN, Injection.GOAL),
    og.KPIECE1: (Injection.GOAL, Injection.GOAL),
    og.PRM: (Injection.VALID_SAMPLER, Injection.VALID_SAMPLER),
    og.PRMstar: (Injection.VALID_SAMPLER, Injection.VALID_SAMPLER),
    og.RRTConnect: (Injection.PIN, Injection.STEER),
    og.AORRTC: (Injection.PIN, Injection.STEER),
    og.BITstar: (Injection.OVERWRITE, Injection.OVERWRITE),
    ob.Planner: (Injection.SWAP, Injection.SWAP),
}


def stock_class(planner: Any) -> type:
    """Return the class of OMPL's that a planner is, or is derived from."""
    return next(kind for kind in type(planner).__mro__ if kind.__module__.startswith("ompl."))


def _equivalent(planner: Any) -> str:
    """Return the name of our planner that does a stock planner's job."""
    if _is_informed(planner):
        return "mlsbmp.planners.InformedRRTstar"
    optimal = isinstance(planner, og.RRTstar | og.FMT | og.BFMT)
    return f"mlsbmp.planners.{'RRTstar' if optimal else 'RRTConnect'}"


def _is_informed(planner: Any) -> bool:
    return isinstance(planner, og.BITstar | og.AORRTC) or (
        isinstance(planner, og.RRTstar) and planner.getInformedSampling()
    )


def injection_for(planner: Any, space: Layout, role: str) -> Injection:
    """Return how samples get into a planner, or raise and name the planners that take them."""
    if (ways := INJECTIONS.get(stock_class(planner))) is None:
        able = ", ".join(kind.__name__ for kind in INJECTIONS if kind is not ob.Planner)
        raise InputError(
            f"a {role} cannot reach {type(planner).__name__}; "
            f"use {_equivalent(planner)}, or OMPL's {able}"
        )
    if orders_samples(planner):
        raise InputError(
            f"a {role} cannot reach ordered sampling; "
            f"call setOrderedSampling(False), or use {_equivalent(planner)}"
        )
    return ways[not isinstance(space.ompl_space, ob.RealVectorStateSpace)]


def has_informed_samples(space: Any) -> bool:
    """Say whether OMPL can sample an ellipse in one of its spaces. The cars' are kinds of SE2."""
    known = ob.RealVectorStateSpace | ob.SE2StateSpace | ob.SE3StateSpace | ob.ConstrainedStateSpace
    return isinstance(space, known)


def refuse_unfit_space(planner: Any, definition: Any) -> None:
    """Refuse a space in which OMPL's informed planners fail, with or without components."""
    if not _is_informed(planner):
        return
    space = planner.getSpaceInformation().getStateSpace()
    if minimises_length(definition) and not has_informed_samples(space):
        raise InputError(
            f"OMPL's {type(planner).__name__} has no informed samples in a "
            f"{type(space).__name__}; use {_equivalent(planner)}"
        )


def needs_both_ways(planner: Any) -> bool:
    """A roadmap travels an edge both ways, and a Dubins car or a geodesic then takes two curves."""
    if not isinstance(planner, og.PRM):
        return False
    space = planner.getSpaceInformation().getStateSpace()
    return isinstance(space, ob.ConstrainedStateSpace) or not space.hasSymmetricInterpolate()


def longest_to_improve(planner: Any) -> float:
    """Return the length of a path from which on a planner must not search for a better one.

    AORRTC's second search crashes for a Dubins car, and hangs under a constraint. It also crashes
    at a distance of 256 or more, counting the cost as a further coordinate: it rounds the radius of
    its search for neighbours to single precision, and may then find none.
    """
    if not isinstance(planner, og.AORRTC):
        return math.inf
    space = planner.getSpaceInformation().getStateSpace()
    fails = isinstance(space, ob.ConstrainedStateSpace) or not space.hasSymmetricDistance()
    return 0.0 if fails else 256 / math.sqrt(2)


def needs_valid_goal(planner: Any) -> bool:
    """FMT and BFMT stop sampling a goal at its first invalid state. With none, FMT can crash."""
    return isinstance(planner, og.FMT | og.BFMT)


def orders_samples(planner: Any) -> bool:
    """Say whether a planner draws informed samples in ordered batches, as SORRTstar does."""
    return isinstance(planner, og.RRTstar) and planner.getOrderedSampling()


def refuse_endless_goal(planner: Any, definition: Any) -> None:
    """An informed planner draws all of a goal's samples before it first looks at the time."""
    if not (_is_informed(planner) and minimises_length(definition)):
        return
    if not can_sample(goal := definition.getGoal()):
        return
    if (count := goal.maxSampleCount()) > _MOST_FOCI:
        raise InputError(
            f"{type(planner).__name__} would first draw all {count:,} samples of the goal; have "
            f"maxSampleCount return at most {_MOST_FOCI:,}, or use RRTstar"
        )


def refuse_deadlock(planner: Any, definition: Any) -> None:
    """PRM's second thread waits for ever on any call into Python, which these would make."""
    if not isinstance(planner, og.PRM):
        return
    goal, objective = definition.getGoal(), definition.getOptimizationObjective()
    single = type(goal) is ob.GoalState or (
        type(goal) is ob.GoalStates and goal.maxSampleCount() < 2
    )
    if not (goal is None or single):
        raise InputError("PRM hangs in Python on any goal but a single state; use RRT or RRTstar")
    if objective is not None and not type(objective).__module__.startswith("ompl."):
        raise InputError("PRM hangs on an objective written in Python; use RRTstar")
