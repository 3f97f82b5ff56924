"""An arm's problem whose goal is a pose or a set, or that has straight moves at its ends."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from mlsbmp._support.values import flag, instance, non_negative
from mlsbmp.errors import InputError
from mlsbmp.goals.goal_set import GoalSet
from mlsbmp.goals.lines import Line
from mlsbmp.goals.source import GoalSource, Preference
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.endpoints import Alternative, Endpoints, Refusal
from mlsbmp.problem.wide_joints import WideJoints
from mlsbmp.protocols import Array
from mlsbmp.result import Status
from mlsbmp.robots.pose_goal import Straight, Through
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.verify.validator import Validator
from mlsbmp.verify.verifier import Verifier

_FEW_GOALS, _MANY_GOALS = 4, 16  # To begin with: if more can follow, and if none can.
_RANK_SHARE = 0.1  # The share of a round of searches after which a ranked goal is passed over.


@dataclass(frozen=True, eq=False)
class ReachProblem(ArmProblem):
    """An arm's problem whose goal is a pose or a set, or that has straight moves at its ends.

    Attributes:
        goals: The states and poses, of which a path has to reach any.
        goal: One valid goal state, found on first use. If there is none, using it is an error.
        ranked: Whether a goal is taken only if those before it cannot be reached.
        lines: The retreat and the approach, for this robot.
    """

    retreat: Straight | Through | None = None
    approach: Straight | None = None
    ranked: bool = False
    insists: ClassVar[bool] = True
    """Whether the present query makes many thousands of attempts at a pose before it gives up."""
    goals: GoalSet = field(init=False, repr=False)
    lines: tuple[Line | None, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        (robot, start), fields = self._checked(), vars(self)
        fields["goals"] = goals = GoalSet(robot, fields.pop("goal"), start, self.constraint)
        fields["ranked"] = flag(self.ranked, "ranked")
        retreat = None if self.retreat is None else Line.of(robot, self.retreat, "retreat")
        approach = self.approach
        approach = None if approach is None else instance(approach, Straight, "approach")
        fields["lines"] = retreat, approach and Line(robot, approach)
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
        retreat, _ = self.lines
        head = retreat.follow(self.start, validator.fault) if retreat else self.start[None]
        if isinstance(head, str):
            status = Status.TIMEOUT if should_stop() else Status.INVALID_START
            return Refusal(status, f"retreat: {head}")
        ends_for = functools.partial(self._ends_for, head, validator, seed, should_stop, more_later)
        if isinstance(found := ends_for(self.goals), Refusal) or not self.ranked:
            return found
        others = found.alternatives

        def by_rank(every: Endpoints) -> Iterator[Alternative]:
            for index in range(len(self.goals.goals)):
                if isinstance(ends := ends_for(self.goals.only(index), False), Endpoints):
                    yield Alternative(ends, _RANK_SHARE, 1)
            yield from others(every) if others else [Alternative(every, 1.0, 2**40)]

        found.alternatives = by_rank
        return found

    def _ends_for(
        self,
        head: Array,
        validator: Validator,
        seed: int,
        should_stop: Callable[[], bool],
        more_later: bool,
        goals: GoalSet,
        insists: bool = True,
    ) -> Endpoints | Refusal:
        """Return the endpoints from the end of a retreat to some of the goals."""
        given = goals, head[-1], validator, self.lines[1], seed, should_stop
        source = GoalSource(*given, self.preference())
        states = source.first(
            _FEW_GOALS if more_later else _MANY_GOALS, not more_later, insists and self.insists
        )
        if not states:
            reason, nearest = source.failure()
            if source.stopped:
                return Refusal(Status.TIMEOUT, f"goal: none was found in time; so far {reason}")
            return Refusal(Status.INVALID_GOAL, f"goal: {reason}", nearest)
        # A planner that aims for one goal takes the last.
        found = _ReachEndpoints(self, head, states if more_later else states[::-1], source)
        if more_later:
            found.more_goals, found.held_back = source.more, source.below
        if self.robot.wide:
            found.alternatives = WideJoints(self, validator, source.turned, more_later).searches
        return found

    def goal_states(
        self, count: int, seed: int, should_stop: Callable[[], bool], index: int | None = None
    ) -> list[Array]:
        """Return the valid states nearest to the start that reach any goal, or that of an index."""
        goals = self.goals if index is None else self.goals.only(index)
        given = goals, self.start, self.validator(self.margin), None, seed, should_stop
        return GoalSource(*given).first(count, True, index is None)

    def preference(self) -> Preference:
        """Return what makes one goal state better than another, for the present query."""
        room = None
        if self.comfort > self.margin and self.goals.posed:
            (room := Verifier(self.robot, self.scene)).require((0.0,) * 3, (self.comfort,) * 3)
        return (self.goal_preference or Preference(self.robot.weights))._replace(room=room)

    def whole_path(self, given: Any) -> tuple[Array, dict[str, Any]]:
        """Straight moves are taken only from a ``Result`` that has them."""
        lines = list(getattr(given, "lines", ()))
        moves = [move for move in (self.retreat, self.approach) if any(getattr(move, "by", [move]))]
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
        source = GoalSource(self.goals, self.start, self.validator())
        if not (found := source.first(1)):
            raise InputError(f"goal: {source.failure()[0]}")
        return vars(self).setdefault(name, found[0])

    def __repr__(self) -> str:
        return f"ReachProblem({self.robot!r}, {self.scene!r}, {self.start!r}, {self.goals.goals!r})"

    def __reduce__(self) -> tuple:
        given = self.robot, self.scene, self.start, self.goals.goals, self.constraint
        ranked = (True,) * self.ranked  # Stored experiments know the problem without it.
        return (
            ReachProblem,
            (*given, self.retreat, self.approach, *ranked),
            {"scaling": self.scaling},
        )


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
