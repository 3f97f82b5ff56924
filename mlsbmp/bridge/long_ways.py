"""The goals of an arm that lie the long way round a continuous joint.

To OMPL such a joint is a real number, so each way round is a goal of its own. Planners take
whichever they reach first, so the long ones are only added where the short one seems blocked.
"""

import itertools
from collections.abc import Iterable

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.stock import silenced, stock_setup
from mlsbmp.geometry.space import Space
from mlsbmp.goals.source import GoalSource
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.reach import ReachProblem
from mlsbmp.protocols import Array

_TRIAL_ITERATIONS = 4000
_MOST_WAYS = 31  # With the short one, as many goals as our planners take.
POSE_STATES = 16
"""How many states inverse kinematics is to find for a setup."""


def long_ways(problem: ArmProblem, goals: Iterable[Array]) -> list[Array]:
    """Return the same goals with whole turns added, at most a few dozen."""
    turned = (goal + turns for goal in goals for turns in problem.long_ways(problem.start, goal))
    return list(itertools.islice(turned, _MOST_WAYS))


def space_with_long_ways(problem: ArmProblem, margin: float) -> Space | None:
    """Return a space that has room for the long ways, if a brief search finds no short one."""
    if not problem.robot.continuous:
        return None
    validator, start = problem.validator(margin, lambda: False), problem.start
    if isinstance(problem, ReachProblem):
        goals = GoalSource(problem.goals, start, validator).first(POSE_STATES, at_once=True)
    else:
        goals = [] if validator.state_fault(problem.goal) else [problem.goal]
    if validator.state_fault(start) or not long_ways(problem, goals):
        return None
    if any(validator.fault(np.array([start, goal])) is None for goal in goals):
        return None
    with silenced():
        trial = stock_setup("RRTConnect", problem.space, np.array([start, *goals]), validator)
        polls = itertools.count()
        trial.solve(ob.PlannerTerminationCondition(lambda: next(polls) >= _TRIAL_ITERATIONS))
    if trial.haveExactSolutionPath():
        return None
    bounds, joints = problem.space.bounds.copy(), problem.robot.continuous
    bounds[joints] += [-2 * np.pi, 2 * np.pi]
    return Space(bounds)
