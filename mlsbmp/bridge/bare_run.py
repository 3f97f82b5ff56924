"""A stock planner on a script's checker, at the cost that it has in the script itself."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

from ompl import base as ob

from mlsbmp.bridge.spaces import Layout, OmplSpace
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.bridge.user_validator import UserValidator
from mlsbmp.protocols import Array

_POLLS_BETWEEN_ESTIMATES = 64


class _CountedChecker:
    """Counts the calls of a checker. Past a deadline it rejects, which ends a long iteration."""

    def __init__(self, test: Callable[[Any], Any]) -> None:
        self._test, self.calls, self.deadline = test, 0, math.inf

    def is_valid(self, state: Any) -> bool:
        if perf_counter() > self.deadline:
            return False
        self.calls += 1
        return bool(self._test(state))


class _RememberedMotions(ob.MotionValidator):
    """Keeps the motions that another validator passes, so that a proof need not ask it again."""

    def __init__(self, si: Any, read: Callable[[Any], list[float]]) -> None:
        super().__init__(si)
        self._check, self._read = si.getMotionValidator().checkMotion, read
        self.passed, self.recalls = list[tuple](), set[tuple]()
        self.deadline, self.calls = math.inf, 0

    def checkMotion(self, a: Any, b: Any) -> bool:
        if self.recalls and (*self._read(a), *self._read(b)) in self.recalls:
            return True
        self.calls += 1
        if perf_counter() > self.deadline or not self._check(a, b):
            return False
        self.passed.append((*self._read(a), *self._read(b)))
        return True


class BareRun:
    """Runs a planner that needs none of ``attach``'s help, and counts its checks.

    Args:
        setup: A new one with the planner, and with the script's checks.
        test: The script's checker.
        validator: The query's. It is spared whatever this run has proven.
    """

    def __init__(self, setup: Any, test: Callable[[Any], Any], validator: UserValidator) -> None:
        self._setup, self._checker = setup, _CountedChecker(test)
        si = setup.getSpaceInformation()
        setup.setStateValidityChecker(self._checker.is_valid)
        self._validator = UserValidator(OmplSpace(si, sets_up=False), accepted=validator.accepted)
        self._motions: _RememberedMotions | None = None
        self._counts_motions = validator.resolution is None  # The script has a validator for them.
        # KPIECE keeps the valid part of a motion, which a validator in Python cannot report.
        if self._counts_motions or not hasattr(setup.getPlanner(), "setMinValidPathFraction"):
            self._motions = _RememberedMotions(si, Layout(si, False).read)
            si.setMotionValidator(self._motions)

    @property
    def checks(self) -> int:
        """How often the script's checker and motion validator have been called."""
        return self._checker.calls + (
            self._motions.calls if self._motions and self._counts_motions else 0
        )

    def solve(self, should_stop: Callable[[], bool], limit: TimeLimit) -> None:
        """Search until there is a path, a condition holds, or the graph has to be freed."""
        planner, polls = self._setup.getPlanner(), 0

        def is_over() -> bool:
            nonlocal polls
            polls += 1
            estimates = not polls % _POLLS_BETWEEN_ESTIMATES
            return should_stop() or (estimates and limit.is_near(planner, polls))

        self._end_checks_at(limit.deadline or math.inf)
        self._setup.solve(ob.PlannerTerminationCondition(is_over))
        self._end_checks_at(math.inf)

    def _end_checks_at(self, deadline: float) -> None:
        self._checker.deadline = deadline
        if self._motions:
            self._motions.deadline = deadline

    def prove(self, path: Array) -> None:
        """Check what is unchecked of a path, so that the query's validator has its answers."""
        if motions := self._motions:
            motions.recalls = set(motions.passed)
        self._validator.fault(path)
