"""The starts, goals and objective of an OMPL problem."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.spaces import Layout, OmplSpace
from mlsbmp.bridge.stock import silenced
from mlsbmp.problem.endpoints import Endpoints
from mlsbmp.protocols import never

_GOAL_TRIES, _RECORDED_STATES = 256, 32


def can_sample(goal: Any) -> bool:
    """Say whether a goal hands out its states."""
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


class _AcceptsAll(ob.StateValidityChecker):
    def isValid(self, state: Any) -> bool:
        return True


def all_starts(definition: Any, space: OmplSpace) -> list[list[float]]:
    """Return a problem's starts that lie within the bounds, whether they are valid or not."""
    si, reader = space.si, ob.Planner(space.si, "reader")
    reader.setProblemDefinition(definition)
    with silenced():
        if len(starts := valid_ends(reader, space, 0, never)[0]) < definition.getStartStateCount():
            checker = si.getStateValidityChecker()
            si.setStateValidityChecker(_AcceptsAll(si))  # OMPL shows only the starts that pass.
            try:
                starts = valid_ends(reader, space, 0, never)[0]
            finally:
                si.setStateValidityChecker(checker)
                si.setup()
    return starts


def minimises_length(definition: Any) -> bool:
    """Say whether a problem's objective is the path's length, as it is by default."""
    objective = definition.getOptimizationObjective()
    return objective is None or type(objective) is ob.PathLengthOptimizationObjective


def lists_states(goal: Any) -> bool:
    """Say whether a goal is OMPL's own for one state or several, rather than a user's class."""
    return type(goal) in (ob.GoalState, ob.GoalStates)


def endpoints_of(space: Any, states: OmplSpace, starts: list, goals: list, goal: Any) -> Endpoints:
    """Return a script's valid ends in a space to search, with its goal's region if it has one."""
    endpoints = Endpoints(space, np.array(starts + goals), len(starts))
    if not lists_states(goal):
        endpoints.contains = lambda state: bool(goal.isSatisfied(states.to_state(state)))
    return endpoints


def least_length(goal: Any, space: OmplSpace, starts: list[list[float]]) -> float:
    """Return a length that no path to a goal is shorter than."""
    if not lists_states(goal):  # A user's distanceGoal may be in any units.
        return 0.0
    nearest = min(goal.distanceGoal(space.to_state(start)) for start in starts)
    return max(nearest - goal.getThreshold(), 0.0)


class GoalRecord:
    """A goal as it was at one time, to tell whether a tree that was grown toward it still serves.

    The same object may have been given other states since, and its states may have become valid or
    invalid. So this keeps some of those states, with what the goal and the checker said of them.
    """

    def __init__(self, goal: Any, space: OmplSpace) -> None:
        self._goal, self._states = goal, list[list[float]]()
        if type(goal) is ob.GoalStates:
            count = min(goal.getStateCount(), _RECORDED_STATES)
            self._states = [space.read(goal.getState(k)) for k in range(count)]
        elif can_sample(goal) and goal.maxSampleCount():
            goal.sampleGoal(state := space.si.allocState())
            self._states = [space.read(state)]
        self._answers = self._ask(space)

    def describes(self, goal: Any, space: OmplSpace) -> bool:
        return goal is self._goal and self._ask(space) == self._answers

    def _ask(self, space: OmplSpace) -> list:
        goal, si = self._goal, space.si
        answers: list = [
            (bool(goal.isSatisfied(state)), si.satisfiesBounds(state) and si.isValid(state))
            for state in map(space.to_state, self._states)
        ]
        return (
            [*answers, goal.maxSampleCount(), goal.getThreshold()]
            if lists_states(goal)
            else answers
        )
