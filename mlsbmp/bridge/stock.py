"""OMPL's own planners by name, on any test of states and motions."""

import contextlib
import math
import operator
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og
from ompl import util as ou

from mlsbmp.bridge.map_tests import map_tests
from mlsbmp.bridge.objective import objective_of
from mlsbmp.bridge.poses import to_ompl
from mlsbmp.bridge.spaces import Layout, OmplSpace
from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.verify.validator import Validator

PLANNERS = tuple(
    name
    for name, member in vars(og).items()
    if isinstance(member, type) and issubclass(member, ob.Planner)
)
_log_lock = threading.Lock()
_log_levels: list[Any] = []  # What each open block found. The first is the user's.


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Keep OMPL from logging in the block. The blocks of several threads may end in any order."""
    with _log_lock:
        _log_levels.append(ou.getLogLevel())
        ou.setLogLevel(ou.LOG_NONE)
    try:
        yield
    finally:
        with _log_lock:
            ou.setLogLevel(_log_levels.pop())


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed what OMPL builds in the block, and silence it: it logs reseeding as an error."""
    with silenced():
        ou.RNG.setSeed(seed % (2**32 - 1) + 1)  # It refuses 0.
        yield


def drawn_seed(seed: int | None) -> int:
    """Return a given seed, or one from OMPL's random numbers, which ``RNG.setSeed`` governs."""
    return ou.RNG().uniformInt(0, 2**30) if seed is None else seed


class GeometricSetup(og.SimpleSetup):
    """A ``SimpleSetup`` whose paths may be kept. OMPL's own frees them when they are dropped."""

    def getSolutionPath(self) -> Any:
        path = self.getProblemDefinition().getSolutionPath()  # This getter shares the ownership.
        return super().getSolutionPath() if path is None else path


def setup_in(space: Space, start: Any, goal: Any) -> Any:
    """Return a ``SimpleSetup`` that lacks only its checker and planner."""
    setup = GeometricSetup(to_ompl(space))
    setup.setStartAndGoalStates(
        *map(OmplSpace(setup.getSpaceInformation()).to_state, (start, goal))
    )
    return setup


def box_setup(bounds: Array, start: Any, goal: Any) -> Any:
    """Return such a setup in R^d."""
    return setup_in(Space(bounds), start, goal)


class _MotionTest(ob.MotionValidator):
    def __init__(self, si: Any, test: Callable[[Any, Any], bool]) -> None:
        super().__init__(si)
        self._test = test

    def checkMotion(self, a: Any, b: Any) -> bool:
        return self._test(a, b)


class _ArmChecker(ob.StateValidityChecker):
    """A test of states that says which robot they are of, as ``ValidityChecker`` does."""

    def __init__(self, si: Any, test: Callable[[Any], bool], robot: Robot) -> None:
        super().__init__(si)
        self._test, self.robot = test, robot

    def isValid(self, state: Any) -> bool:
        return self._test(state)


def validated_setup(
    space: Space, ends: Array, validator: Any, starts: int = 1, robot: Any = None
) -> Any:
    """Return a setup whose checks a validator answers, from some of the ends to the others.

    With an arm's ``robot``, models that were made for its looser limits are accepted.
    """
    setup = setup_in(space, *ends[[0, -1]])
    states = OmplSpace(si := setup.getSpaceInformation(), sets_up=False)
    for start in ends[1:starts]:
        setup.addStartState(states.to_state(start))
    if len(ends) > starts + 1:
        goals = ob.GoalStates(si)
        for goal in ends[starts:][::-1]:
            goals.addState(OmplSpace(si).to_state(goal))
        setup.setGoal(goals)
    if hasattr(validator, "install_in"):  # It has OMPL's own objects, which are quicker.
        validator.install_in(setup)
        return setup
    read = operator.itemgetter(slice(0, space.dimension)) if space.flat else Layout(si, False).read

    def test(*states: Any) -> bool:
        return not validator.fault(np.array([*map(read, states)]))

    state_test, motion_test = map_tests(validator) if hasattr(validator, "joins") else (test, test)
    setup.setStateValidityChecker(_ArmChecker(si, state_test, robot) if robot else state_test)
    si.setMotionValidator(_MotionTest(si, motion_test))
    return setup


def stock_setup(
    name: str,
    space: Space,
    ends: Array,
    validator: Validator,
    target: float = 0.0,
    settings: Iterable[tuple[str, Any]] = (),
    problem: Any = None,
    starts: int = 1,
) -> Any:
    """Return such a setup with a stock planner, which is content with a path of a target cost.

    ``settings`` are the planner's setters, with their values. The ``problem`` may have an arm, or
    an objective of OMPL's.
    """
    robot = problem.robot if problem and isinstance(problem.robot, Robot) else None
    setup = validated_setup(space, ends, validator, starts, robot)
    si = setup.getSpaceInformation()
    if problem and not problem.minimises_length:
        setup.setOptimizationObjective(problem.objective)
    elif problem and problem.motion_cost and not name.startswith("PRM"):  # PRM would hang.
        setup.setOptimizationObjective(objective_of(si, problem.motion_cost, target))
    elif target:
        objective = ob.PathLengthOptimizationObjective(si)
        objective.setCostThreshold(ob.Cost(math.nextafter(target, math.inf)))
        setup.setOptimizationObjective(objective)
    setup.setPlanner(planner := getattr(og, name)(si))
    for setter, value in settings:
        getattr(planner, setter)(value)
    setup.setup()  # An AORRTC that was never set up crashes when it is freed.
    return setup
