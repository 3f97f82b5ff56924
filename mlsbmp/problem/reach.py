"""An arm's problem whose goal is a pose or a set, or that has straight moves at its ends."""

from dataclasses import dataclass, field
from typing import Any

from mlsbmp._support.values import instance, non_negative
from mlsbmp.errors import InputError
from mlsbmp.goals.goal_set import GoalSet
from mlsbmp.goals.lines import Line
from mlsbmp.goals.source import GoalSource
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.robots.pose_goal import Straight
from mlsbmp.robots.urdf_joints import ROUNDING


@dataclass(frozen=True, eq=False)
class ReachProblem(ArmProblem):
    """An arm's problem whose goal is a pose or a set, or that has straight moves at its ends.

    Attributes:
        goals: What ``plan`` has to reach one of.
        goal: For whatever needs a single state: a valid one. If there is none, it is an error.
        lines: The retreat and the approach, for this robot.
    """

    retreat: Straight | None = None
    approach: Straight | None = None
    goals: GoalSet = field(init=False, repr=False)
    lines: tuple[Line | None, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        robot, fields = self._checked(), vars(self)
        start = robot.state(self.start, "the start")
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

    def __getattr__(self, name: str) -> Array:
        if name != "goal":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        source = GoalSource(self.goals, self.start, self.validator(0.0, bool), None, 0, bool)
        if not (found := source.first(1, 1)):
            raise InputError(f"goal: {source.failure()[0]}")
        return vars(self).setdefault(name, found[0])

    def __repr__(self) -> str:
        return f"ReachProblem({self.robot!r}, {self.scene!r}, {self.start!r}, {self.goals.goals!r})"

    def __reduce__(self) -> tuple:
        given = self.robot, self.scene, self.start, self.goals.goals, self.constraint
        return ReachProblem, (*given, self.retreat, self.approach), {"scaling": self.scaling}
