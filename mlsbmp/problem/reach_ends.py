"""The ends of a query whose goal is a pose or a set, or that has straight moves at its ends."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlsbmp.goals.source import GoalSource
from mlsbmp.problem.reach import ReachProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result, Status
from mlsbmp.verify.validator import OUT_OF_TIME, Validator

# The goals to begin with, and the attempts at them: for a planner that is fed more, and for others.
_FED, _UNFED = (2, 12), (16, 512)


class Refusal(NamedTuple):
    status: Status
    message: str
    nearest: Array | None = None


class Reach:
    """Finds the ends that a planner is to join, and completes its path.

    Attributes:
        ends: The start, and then goals.
        space: Where to search. A line may have led a continuous joint out of the problem's.
    """

    def __init__(self, problem: ReachProblem, validator: Validator) -> None:
        self.problem, self._validator, self._head = problem, validator, problem.start[None]

    def begin(self, seed: int, fed: bool, should_stop: Callable[[], bool]) -> Refusal | None:
        """Find the first ends, or return why there are none."""
        problem, validator = self.problem, self._validator
        if fault := validator.state_fault(problem.start):
            status = Status.TIMEOUT if fault is OUT_OF_TIME else Status.INVALID_START
            return Refusal(status, f"start: {fault.reason}")
        if problem.lines[0]:
            if isinstance(head := problem.lines[0].follow(problem.start, validator.fault), str):
                status = Status.TIMEOUT if should_stop() else Status.INVALID_START
                return Refusal(status, f"retreat: {head}")
            self._head = head
        start, approach = self._head[-1], problem.lines[1]
        self.source = GoalSource(problem.goals, start, validator, approach, seed, should_stop)
        if not (goals := self.source.first(*(_FED if fed else _UNFED))):
            reason, nearest = self.source.failure()
            if self.source.stopped:
                return Refusal(Status.TIMEOUT, f"goal: none was found in time; so far {reason}")
            return Refusal(Status.INVALID_GOAL, f"goal: {reason}", nearest)
        if not fed:  # Those that aim for one goal take the last.
            goals.sort(key=lambda own: -problem.space.distance(start, own))
        self.ends = np.array([start, *goals])
        self.space = (
            problem.space_for([problem.start, *self.ends]) if any(problem.lines) else problem.space
        )
        return None

    def straight_moves(self, path: Array) -> tuple[Array, Array]:
        """Return the retreat's waypoints before a path, and the approach's after it."""
        return self._head[:-1], self.source.tail(path[-1])[1][1:]

    def annotated(self, result: Result, last: Array) -> Result:
        """Return a solved result that names its goal and its straight moves.

        Args:
            result: Its path has those moves already.
            last: The state at which the planner's own part of the path ended.
        """
        (index, tail), count = self.source.tail(last), len(result.path)
        retreat = 0, len(self._head) - 1, self.problem.retreat
        approach = count - len(tail), count - 1, self.problem.approach
        lines = [line for line in (retreat, approach) if line[0] < line[1]]
        return replace(result, reached=index, lines=lines)
