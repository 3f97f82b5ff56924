"""Running OMPL's own planners on any test of states and motions."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og
from ompl import util as ou

from mlsbmp.bridge.guard import Guard
from mlsbmp.bridge.states import box_space, from_path, to_state
from mlsbmp.protocols import Array

PLANNERS = tuple(
    name
    for name, member in vars(og).items()
    if isinstance(member, type) and issubclass(member, ob.Planner)
)

_SLICE = 0.05  # Seconds.


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed what OMPL builds in the block, and silence it: it logs reseeding as an error."""
    level = ou.getLogLevel()
    ou.setLogLevel(ou.LOG_NONE)
    try:
        ou.RNG.setSeed(seed % (2**32 - 1) + 1)  # It refuses 0.
        yield
    finally:
        ou.setLogLevel(level)


class _Validator(ob.MotionValidator):
    def __init__(self, si: Any, test: Callable[..., bool]) -> None:
        super().__init__(si)
        self._test = test

    def checkMotion(self, a: Any, b: Any) -> bool:
        return self._test(a, b)


class StockRun:
    """One stock planner on one problem. Make and use it inside ``seeded``.

    Args:
        name: One of ``PLANNERS``.
        bounds: The (d, 2) box to plan in.
        ends: The start and the goal.
        accepts: Says whether a (1, d) state, or the motion between (2, d) states, is valid.
    """

    def __init__(
        self, name: str, bounds: Array, ends: Array, accepts: Callable[[Array], bool]
    ) -> None:
        self._dimension, self._guard = d, guard = len(bounds), Guard()

        def test(*states: Any) -> bool:
            return guard.call(accepts, np.array([state[0:d] for state in states]))

        self._setup = og.SimpleSetup(box_space(bounds))
        si = self._setup.getSpaceInformation()
        self._setup.setStateValidityChecker(test)
        si.setMotionValidator(_Validator(si, test))
        self._setup.setStartAndGoalStates(*(to_state(si, end) for end in ends))
        self._setup.setPlanner(getattr(og, name)(si))
        self._threaded = name.startswith("PRM")

    def solve(self, should_stop: Callable[[], bool]) -> Array | None:
        """Return an exact solution. An optimising planner goes on until it is stopped."""
        setup, stop = self._setup, self._or_tripped(should_stop)
        with self._guard.running():
            if self._threaded:  # Its second thread deadlocks on a condition written in Python.
                while not (stop() or setup.haveExactSolutionPath()):
                    setup.solve(_SLICE)
            else:
                setup.solve(ob.PlannerTerminationCondition(stop))
        return self._path()

    def simplify(self, should_stop: Callable[[], bool]) -> Array | None:
        with self._guard.running():
            stop = ob.PlannerTerminationCondition(self._or_tripped(should_stop))
            self._setup.simplifySolution(stop)
        return self._path()

    def _or_tripped(self, should_stop: Callable[[], bool]) -> Callable[[], bool]:
        guard = self._guard
        return lambda: guard.tripped or should_stop()

    def _path(self) -> Array | None:
        if not self._setup.haveExactSolutionPath():
            return None
        return from_path(self._setup.getProblemDefinition().getSolutionPath(), self._dimension)
