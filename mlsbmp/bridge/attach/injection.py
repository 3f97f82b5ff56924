"""How learned samples get into each stock planner, as OMPL has no hook for a state sampler.

Each way runs the user's own planner object on the user's own space, so nothing has to be copied.
"""

from enum import Enum, auto
from typing import Any

from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.ends import can_sample, minimises_length
from mlsbmp.errors import InputError

_MOST_FOCI = 100_000


class Injection(Enum):
    PIN = auto()
    """Shrink the bounds of R^n to the sample when the planner asks whether to stop, which it does
    just before it draws; restore them at its next check, or use of the goal."""
    GOAL = auto()
    """Pose as a goal that can be sampled, under a high goal bias. Sound for one tree only."""
    OVERWRITE = auto()
    """Overwrite each fresh sample of a batch planner as it is handed to the checker."""
    VALID_SAMPLER = auto()
    """OMPL's valid-state sampler, which only roadmaps use."""


# In R^n, and in other spaces.
INJECTIONS: dict[type, tuple[Injection, Injection | None]] = {
    og.RRT: (Injection.PIN, Injection.GOAL),
    og.RRTstar: (Injection.PIN, Injection.GOAL),
    og.KPIECE1: (Injection.GOAL, Injection.GOAL),
    og.PRM: (Injection.VALID_SAMPLER, Injection.VALID_SAMPLER),
    og.PRMstar: (Injection.VALID_SAMPLER, Injection.VALID_SAMPLER),
    og.RRTConnect: (Injection.PIN, None),
    og.InformedRRTstar: (Injection.PIN, None),
    og.AORRTC: (Injection.PIN, None),
    og.BITstar: (Injection.OVERWRITE, None),
}


def stock_class(planner: Any) -> type:
    """Return the class of OMPL's that a planner is, or is derived from."""
    return next(kind for kind in type(planner).__mro__ if kind.__module__.startswith("ompl."))


def injection_for(planner: Any, flat: bool, role: str) -> Injection:
    """Return how samples get into a planner, or raise and name the planners that take them."""
    column = 0 if flat else 1
    if (injection := INJECTIONS.get(stock_class(planner), (None, None))[column]) is None:
        able = ", ".join(kind.__name__ for kind, ways in INJECTIONS.items() if ways[column])
        raise InputError(
            f"a {role} cannot reach {type(planner).__name__}{'' if flat else ' outside R^n'}; "
            f"use {able}, or a planner of mlsbmp.planners"
        )
    if isinstance(planner, og.RRTstar):
        if orders_samples(planner):
            raise InputError(f"a {role} cannot reach ordered sampling; setOrderedSampling(False)")
        if planner.getInformedSampling() and not flat:
            raise InputError(
                f"a {role} cannot reach informed sampling outside R^n; "
                "use RRTstar with setSampleRejection(True)"
            )
    return injection


def needs_both_ways(planner: Any) -> bool:
    """A roadmap travels an edge both ways, and a Dubins car then takes two different curves."""
    space = planner.getSpaceInformation().getStateSpace()
    return isinstance(planner, og.PRM) and not space.hasSymmetricInterpolate()


def cannot_improve(planner: Any) -> bool:
    """AORRTC's search for a second path crashes where distance has a direction, as for Dubins."""
    space = planner.getSpaceInformation().getStateSpace()
    return isinstance(planner, og.AORRTC) and not space.hasSymmetricDistance()


def needs_valid_goal(planner: Any) -> bool:
    """FMT and BFMT stop sampling a goal at its first invalid state. With none, FMT can crash."""
    return isinstance(planner, og.FMT | og.BFMT)


def orders_samples(planner: Any) -> bool:
    """Say whether a planner draws informed samples in ordered batches, as SORRTstar does."""
    return isinstance(planner, og.RRTstar) and planner.getOrderedSampling()


def refuse_endless_goal(planner: Any, definition: Any) -> None:
    """An informed planner draws all of a goal's samples before it first looks at the time."""
    informed = isinstance(planner, og.BITstar | og.AORRTC) or (
        isinstance(planner, og.RRTstar) and planner.getInformedSampling()
    )
    if not (informed and can_sample(goal := definition.getGoal()) and minimises_length(definition)):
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
