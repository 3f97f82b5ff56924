"""The starts, goals and objective of an OMPL problem."""

from collections.abc import Callable
from typing import Any

from ompl import base as ob

from mlsbmp.bridge.spaces import Layout

_GOAL_TRIES = 256


def can_sample(goal: Any) -> bool:
    return isinstance(goal, ob.GoalSampleableRegion)


def valid_ends(
    planner: Any, space: Layout, most_goals: int, should_stop: Callable[[], bool]
) -> tuple[list, list]:
    """Return a planner's valid starts, and some of its valid goals, as lists of numbers.

    The problem definition's own getters hand Python a state that it then frees.
    """
    inputs = planner.getPlannerInputStates()
    inputs.restart()
    starts, goals, tries = list[list[float]](), list[list[float]](), 0
    while (state := inputs.nextStart()) is not None:
        starts.append(space.read(state))
    while starts and len(goals) < most_goals and inputs.haveMoreGoalStates():
        if (state := inputs.nextGoal()) is not None:
            goals.append(space.read(state))
        tries += 1
        if (goals and tries >= _GOAL_TRIES) or should_stop():
            break
    return starts, goals


def minimises_length(definition: Any) -> bool:
    objective = definition.getOptimizationObjective()
    return objective is None or type(objective) is ob.PathLengthOptimizationObjective
