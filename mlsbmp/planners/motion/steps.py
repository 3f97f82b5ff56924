"""The steps of a sequence: moves, and what the gripper does between them."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from mlsbmp._support.values import is_list, non_negative
from mlsbmp.errors import InputError, shown
from mlsbmp.protocols import Array
from mlsbmp.robots.pose_goal import Straight, Through
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene


class Situation(NamedTuple):
    """The robot with its loads, the scene, and the robot's (d,) state, between two steps.

    After a move that ends along a line, ``heading`` is the last edge of that.
    """

    robot: Robot
    scene: Scene
    state: Array
    heading: Array | None = None


@dataclass(frozen=True)
class Move:
    """A step that moves the arm.

    Attributes:
        goal: A goal as ``Problem.for_arm`` takes it; or a ``Straight`` or a ``Through``, for a
            Cartesian move. Of several goals, one is taken with which the later steps work.
        constraint: As in ``Problem.for_arm``, and so are ``retreat``, ``approach`` and ``ranked``.
        allow: Pairs of names that may touch during this step.
        margin: The clearance in metres that this step must keep; by default the sequence's.
    """

    goal: Any
    constraint: Any = None
    _: KW_ONLY
    retreat: Straight | Through | None = None
    approach: Straight | None = None
    ranked: bool = False
    allow: Iterable[tuple[str, str]] = ()
    margin: float | None = None

    def __post_init__(self) -> None:
        pairs = [*self.allow] if is_list(self.allow) else [self.allow]
        for pair in pairs:
            if not (is_list(pair) and len([*pair]) == 2):
                raise InputError(f"allow must hold pairs of names, got {shown(pair)}")
        vars(self)["allow"] = tuple(map(tuple, pairs))
        if self.margin is not None:
            vars(self)["margin"] = non_negative(self.margin, "margin")
        if self.is_cartesian and not (self.retreat is None and self.approach is None):
            raise InputError(
                "a Cartesian move has no retreat or approach; make those further steps"
            )

    @property
    def is_cartesian(self) -> bool:
        """Whether the goal is a move along lines, and not a place to get to."""
        return isinstance(self.goal, Straight | Through)

    def scene_for(self, scene: Scene) -> Scene:
        """Return a copy of a scene, with the contacts of this step allowed."""
        scene = scene.copy()
        for pair in self.allow:
            scene.allow(*pair)
        return scene


@dataclass(frozen=True)
class Grasp:
    """A step in which the arm is at rest, and an obstacle becomes its load.

    Attributes:
        name: The obstacle's name.
        link: The link that carries it.
        held: The values of the gripper's joints once it has closed, by name.
        mass: The load's, in kilograms.
        touch_links: The other links that it may touch, as in ``Robot.carrying``.
        seconds: How long the arm waits for the gripper.
    """

    name: str
    link: str
    _: KW_ONLY
    held: Mapping[str, float] | None = None
    mass: float = 0.0
    touch_links: Iterable[str] | None = None
    seconds: float = 0.0

    def __post_init__(self) -> None:
        vars(self)["seconds"] = non_negative(self.seconds, "seconds")

    def after(self, before: Situation) -> Situation:
        """Return the situation once the gripper has acted."""
        robot, scene = _gripping(before.robot, self.held), before.scene.copy()
        given = self.name, robot, self.link, before.state, self.touch_links
        return Situation(scene.attach(*given, mass=self.mass), scene, before.state)


@dataclass(frozen=True)
class Release:
    """A step in which the arm is at rest, and a load becomes an obstacle where it is.

    Attributes:
        name: The load's name.
        held: The values of the gripper's joints once it has opened, by name.
        seconds: How long the arm waits for the gripper.
    """

    name: str
    _: KW_ONLY
    held: Mapping[str, float] | None = None
    seconds: float = 0.0

    def __post_init__(self) -> None:
        vars(self)["seconds"] = non_negative(self.seconds, "seconds")

    def after(self, before: Situation) -> Situation:
        """Return the situation once the gripper has acted."""
        robot = (scene := before.scene.copy()).detach(self.name, before.robot, before.state)
        return Situation(_gripping(robot, self.held), scene, before.state)


def _gripping(robot: Robot, held: Any) -> Robot:
    if (changed := robot.using(held=held)).joint_names != robot.joint_names:
        planned = ", ".join(name for name in robot.joint_names if name in changed.held)
        raise InputError(
            f"held names {planned}, which is planned; leave it out by group= or joints="
        )
    return changed
