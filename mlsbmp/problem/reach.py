"""An arm's problem whose goal is a pose or a set, or that has straight moves at its ends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlsbmp._support.values import instance, non_negative
from mlsbmp.errors import InputError
from mlsbmp.goals.goal_set import GoalSet
from mlsbmp.goals.lines import Line
from mlsbmp.goals.source import GoalSource
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.problem.wide_joints import WideJoints
from mlsbmp.protocols import Array, never
from mlsbmp.result import Status
from mlsbmp.robots.pose_goal import Straight
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.verify.validator import Validator

# The goals to begin with, and the attempts at them: if more can follow, and if none can.
_FEW_GOALS, _MANY_GOALS = (2, 12), (16, 512)


@dataclass(frozen=True, eq=False)
class ReachProblem(ArmProblem):
    """An arm's problem whose goal is a pose or a set, or that has straight moves at its ends.

    Attributes:
        goals: The states and poses, of which a path has to reach any.
        goal: One valid goal state, found on first use. If there is none, using it is an error.
        lines: The retreat and the approach, for this robot.
    """

    retreat: Straight | None = None
    approach: Straight | None = None
    goals: GoalSet = field(init=False, repr=False)
    lines: tuple[Line | None, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        (robot, start), fields = self._checked(), vars(self)
        fields["goals"] = goals = GoalSet(robot, fields.pop("goal"), start, self.constraint)
        moves = {"retreat": self.retreat, "approach": self.approach}.items()
        fields["lines"] = tuple(
            None if move is None else Line(robot, instance(move, Straight, what))
            for what, move in moves
        )
        space = self.space_for([start, *goals.states.values(), *goals.middles()])
        goals.bound(space.bounds)
        start.flags.writeable = space.bounds.flags.writeable = False
        fields.update(start=start, space=space)

    def _sliding_room(self, states: list[Array]) -> float:
        return super()._sliding_room(states) + self.goals.farthest(states[0])

    def reaches(self, state: Any, tolerance: float = ROUNDING) -> bool:
        tolerance = non_negative(tolerance, "tolerance")
        return self.goals.reached_by(self.robot.state(state), tolerance) is not None

    def definition(self) -> Any:
        return self.__reduce__()[1]

    def endpoints(
        self, validator: Validator, seed: int, more_later: bool, should_stop: Callable[[], bool]
    ) -> Endpoints | Refusal:
        """Make the retreat, and find goal states from which the approach can be made."""
        if fault := validator.state_fault(self.start):
            return self._refusal("start", fault)
        retreat, approach = self.lines
        head = retreat.follow(self.start, validator.fault) if retreat else self.start[None]
        if isinstance(head, str):
            status = Status.TIMEOUT if should_stop() else Status.INVALID_START
            return Refusal(status, f"retreat: {head}")
        source = GoalSource(self.goals, head[-1], validator, approach, seed, should_stop)
        if not (goals := source.first(*(_FEW_GOALS if more_later else _MANY_GOALS))):
            reason, nearest = source.failure()
            if source.stopped:
                return Refusal(Status.TIMEOUT, f"goal: none was found in time; so far {reason}")
            return Refusal(Status.INVALID_GOAL, f"goal: {reason}", nearest)
        if not more_later:  # A planner that aims for one goal takes the last.
            goals.sort(key=lambda goal: -self.space.distance(head[-1], goal))
        found = _ReachEndpoints(self, head, goals, source)
        if more_later and source.endless:
            found.more_goals = source.more
        if self.robot.wide:
            found.alternatives = WideJoints(self, validator, source.turned, more_later).searches
        return found

    def whole_path(self, given: Any) -> tuple[Array, dict[str, Any]]:
        """Straight moves are taken only from a ``Result`` that has them."""
        lines = list(getattr(given, "lines", ()))
        moves = [move for move in (self.retreat, self.approach) if move and any(move.by)]
        if [move for _, _, move in lines] != moves:
            raise InputError("only a Planner, or plan, makes an approach or a retreat")
        path, _ = super().whole_path(given)
        if (reached := self.goals.reached_by(path[-1])) is None:
            raise InputError("the path does not end at a goal")
        return path, {"reached": reached, "lines": lines}

    def _ends_of(self, path: Array) -> tuple[Array, Array]:
        return self.start, path[-1]

    def __getattr__(self, name: str) -> Array:
        if name != "goal":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        source = GoalSource(self.goals, self.start, self.validator(), None, 0, never)
        if not (found := source.first(1, 1)):
            raise InputError(f"goal: {source.failure()[0]}")
        return vars(self).setdefault(name, found[0])

    def __repr__(self) -> str:
        return f"ReachProblem({self.robot!r}, {self.scene!r}, {self.start!r}, {self.goals.goals!r})"

    def __reduce__(self) -> tuple:
        given = self.robot, self.scene, self.start, self.goals.goals, self.constraint
        return ReachProblem, (*given, self.retreat, self.approach), {"scaling": self.scaling}


class _ReachEndpoints(Endpoints):
    """A planner joins the retreat's last state to the first of an approach."""

    def __init__(
        self, problem: ReachProblem, head: Array, goals: list[Array], source: GoalSource
    ) -> None:
        states = np.array([head[-1], *goals])
        # A straight move may have led a continuous joint out of the problem's window.
        space = problem.space_for([problem.start, *states]) if any(problem.lines) else problem.space
        super().__init__(space, states)
        self._problem, self._head, self._source = problem, head, source

    def extended(self, path: Array) -> tuple[Array, int, dict[str, Any]]:
        reached, tail = self._source.tail(path[-1])
        if any(self._problem.lines):
            path = np.concatenate([self._head[:-1], path, tail[1:]])
        retreat = 0, len(self._head) - 1, self._problem.retreat
        approach = len(path) - len(tail), len(path) - 1, self._problem.approach
        lines = [line for line in (retreat, approach) if line[0] < line[1]]
        return path, len(self._head) - 1, {"reached": reached, "lines": lines}
