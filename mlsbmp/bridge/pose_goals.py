"""An arm's goal sets and pose goals as OMPL's goals."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.long_ways import POSE_STATES, long_ways
from mlsbmp.bridge.spaces import Layout, OmplSpace
from mlsbmp.bridge.stock import GeometricSetup
from mlsbmp.bridge.validity import ValidityChecker
from mlsbmp.errors import InputError
from mlsbmp.goals.source import GoalSource
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.reach import ReachProblem
from mlsbmp.protocols import Array

_OUTSIDE = 1e-9  # The least distance of a state that reaches no goal. It is above the threshold.


class PoseGoals(ob.GoalSampleableRegion):
    """Satisfied by every state that reaches one of a problem's goals.

    Its samples are valid states from inverse kinematics, nearest to the start first. Once the
    checker's scene has changed, those that collide are replaced.
    """

    def __init__(
        self, si: Any, problem: ReachProblem, checker: ValidityChecker, all_ways: bool
    ) -> None:
        super().__init__(si)
        self._problem, self._checker, self._layout = problem, checker, Layout(si)
        self._revision, self._drawn = checker.world_revision, 0
        self._all_ways = all_ways
        source = self._source(checker.validator(lambda: False))
        if not (found := source.first(POSE_STATES, at_once=True)):
            raise InputError(f"goal: {source.failure()[0]}")
        self._states = _nearest_first(problem, found, all_ways)

    def _source(self, validator: Any) -> GoalSource:
        return GoalSource(self._problem.goals, self._problem.start, validator)

    def _samples(self) -> Array:
        if (revision := self._checker.world_revision) != self._revision:
            validator, problem = self._checker.validator(lambda: False), self._problem
            known = np.unique([*self._states, *problem.goals.states.values()], axis=0)
            valid = [state for state in known if validator.state_fault(state) is None]
            posed = max(len(valid) - len(problem.goals.states), 0)
            found = self._source(validator).first(POSE_STATES - posed, at_once=True, insists=False)
            found = [state for state in found if not (known == state).all(axis=1).any()]
            valid += list(_nearest_first(problem, found, self._all_ways)) if found else []
            # With no valid one, the old ones make a planner report an invalid goal.
            self._states = _nearest_first(problem, valid, False) if valid else self._states
            self._revision, self._drawn = revision, 0
        return self._states

    def distanceGoal(self, state: Any) -> float:
        values = np.array(self._layout.read(state))
        if self._problem.goals.reached_by(values) is not None:
            return 0.0
        return max(float(np.linalg.norm(self._states - values, axis=1).min()), _OUTSIDE)

    def maxSampleCount(self) -> int:
        return len(self._samples())

    def couldSample(self) -> bool:
        return True

    def sampleGoal(self, state: Any) -> None:
        samples = self._samples()
        self._layout.write(state, samples[self._drawn % len(samples)])
        self._drawn += 1


def _nearest_first(problem: ArmProblem, states: list[Array], all_ways: bool) -> Array:
    """Return goal states in order; with ``all_ways`` also those that lie the long way round."""

    def ordered(goals: list[Array]) -> list[Array]:
        return sorted(np.unique(goals, axis=0), key=lambda goal: math.dist(problem.start, goal))

    goals = ordered(states)
    return np.array(ordered(goals + long_ways(problem, goals)) if all_ways else goals)


def _goal_of(si: Any, problem: ArmProblem, checker: ValidityChecker, all_ways: bool) -> Any:
    if not isinstance(problem, ReachProblem):
        states = [problem.goal]
    elif problem.goals.posed:
        return PoseGoals(si, problem, checker, all_ways)
    else:
        states = list(problem.goals.states.values())
    goal, space = ob.GoalStates(si), OmplSpace(si)
    for state in _nearest_first(problem, states, all_ways):
        goal.addState(space.to_state(state))
    return goal


class GoalSetSetup(GeometricSetup):
    """A ``SimpleSetup`` for a goal set or a pose goal.

    PRM deadlocks on any goal but one state. So while it is the planner, it gets the nearest valid
    one of the goal's samples; if any can be seen from the start, the nearest of those.
    """

    def set_goals(self, problem: ArmProblem, checker: ValidityChecker, all_ways: bool) -> None:
        """Set the start and the goals; with ``all_ways`` also those that lie the long way round."""
        si, self._start = self.getSpaceInformation(), problem.start
        self._all_goals = self._given_goal = _goal_of(si, problem, checker, all_ways)
        self.addStartState(OmplSpace(si).to_state(problem.start))
        self.setGoal(self._all_goals)

    def setPlanner(self, planner: Any) -> None:
        super().setPlanner(planner)
        self._fit_goal_to(planner)

    def setPlannerAllocator(self, allocator: Callable[[Any], Any]) -> None:
        self.setPlanner(allocator(self.getSpaceInformation()))

    def solve(self, *arguments: Any, **keywords: Any) -> Any:
        self._fit_goal_to(self.getPlanner())  # The nearest goal may be blocked by now.
        return super().solve(*arguments, **keywords)

    def _fit_goal_to(self, planner: Any) -> None:
        if self.getGoal() is not self._given_goal:  # The user has set one of their own.
            return
        goal = self._nearest_goal() if isinstance(planner, og.PRM) else self._all_goals
        if goal is not self._given_goal:
            self._given_goal = goal
            self.setGoal(goal)

    def _nearest_goal(self) -> Any:
        si = self.getSpaceInformation()
        space, state, samples = OmplSpace(si), si.allocState(), []
        for _ in range(self._all_goals.maxSampleCount()):
            self._all_goals.sampleGoal(state)
            samples.append(space.read(state))
        samples.sort(key=lambda values: math.dist(self._start, values))
        if not si.isSetup():
            si.setup()
        start, states = space.to_state(self._start), list(map(space.to_state, samples))
        valid = list(itertools.islice(filter(si.isValid, states), POSE_STATES)) or states
        goal = ob.GoalState(si)
        goal.setState(next((end for end in valid if si.checkMotion(start, end)), valid[0]))
        return goal
