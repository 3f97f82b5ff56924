"""A problem for an arm, whose goal is a state."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import instance, non_negative, shallow_copy
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.goals.goal_set import nearest_goal
from mlsbmp.problem.base import Problem
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.problem.wide_joints import WideJoints
from mlsbmp.protocols import Array, never
from mlsbmp.registry import declared
from mlsbmp.result import Result
from mlsbmp.robots import sampling
from mlsbmp.robots.joint_space import JointSpace
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.spacing import COMFORT, spacing_of
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.scenes.moveit_request import VelocityScaling
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify import constrained, verifier
from mlsbmp.verify.constraints import constraint_of
from mlsbmp.verify.validator import Fault, Validator


@dataclass(frozen=True, eq=False)
class ArmProblem(Problem):
    """A problem for an arm.

    Attributes:
        goal: As given, but with each continuous joint at the turn that lies nearest the start.
        space: The joints' limits. One that has none gets a window around the start and the goal.
        scaling: The share of its speed limits at which a MoveIt request asked to move.
    """

    robot: Robot
    scene: Scene
    start: Array
    goal: Array
    constraint: Any = None
    scaling: VelocityScaling = field(default_factory=VelocityScaling, init=False, repr=False)

    goal_preference: ClassVar[Any] = None
    """How the present query ranks goal states, if not by their distance: a ``Preference``."""
    heading: ClassVar[Array | None] = None
    """In a sequence, the last edge of a Cartesian move that has led to the start."""
    kind = "arm"
    validates_bounds, is_black_box = True, False
    kernels = (*verifier.KERNELS, *sampling.KERNELS)

    def scaled(self, scaling: VelocityScaling) -> "ArmProblem":
        """Set the velocity scaling, and return the problem."""
        vars(self)["scaling"] = scaling
        return self

    def starting_at(self, start: Array) -> "ArmProblem":
        """Return the same problem from another (d,) start."""
        if getattr(self, "retreat", None):
            raise InputError("a retreat begins at rest; give it no start_velocity")
        return self._remade(self.robot, start)

    def within(self, ranges: Array) -> "ArmProblem":
        """Return the same problem for a robot that keeps (d, 2) ranges of accepted values too."""
        if ranges is self.robot.accepted or np.array_equal(ranges, self.robot.accepted):
            return self
        limits = dict(
            zip(self.robot.joint_names, ranges + np.array([1, -1]) * ROUNDING, strict=True)
        )
        return self._remade(self.robot.using(limits=limits), self.start)

    def _remade(self, robot: Robot, start: Array) -> "ArmProblem":
        kind, (_, scene, _, *rest), _ = self.__reduce__()
        return kind(robot, scene, start, *rest).scaled(self.scaling).with_margin(self.margin)

    def __post_init__(self) -> None:
        robot, start = self._checked()
        goal = nearest_goal(robot, robot.state(self.goal, "the goal"), start, self.constraint)
        self._set_ends(start, goal, self.space_for([start, goal]))

    def _checked(self) -> tuple[Robot, Array]:
        """Check the fields but for the goal, and return the robot and the start."""
        start = instance(self.robot, Robot, "robot").state(self.start, "the start")
        vars(self)["robot"] = robot = self.robot.near(start)
        vars(self)["constraint"] = constraint_of(self.constraint, len(robot.bounds), robot)
        vars(self)["scene"] = instance(self.scene, Scene, "scene").copy()
        return robot, start

    def space_for(self, states: list[Array], turning: float = 1.0, sliding: float = 1.0) -> Space:
        """Return where to search between some states, with the windows so many times as wide."""
        room = sliding * self._sliding_room(states) if self.robot.wide else 0.0
        return JointSpace.around(self.robot, states, turning, room)

    def _sliding_room(self, states: list[Array]) -> float:
        """Return how many metres beyond some states a slide without limits is first searched."""
        return 2 * self.robot.skeleton.size

    def reaches(self, state: Any, tolerance: float = ROUNDING) -> bool:
        """Say whether a state is the goal, give or take whole turns of continuous joints."""
        turned = self.robot.nearest_turn(self.robot.state(state), self.goal)
        return bool(np.abs(turned - self.goal).max() <= non_negative(tolerance, "tolerance"))

    def long_ways(self, start: Array, goal: Array) -> Iterator[Array]:
        """Yield the (d,) whole turns to add to a goal for each other way round to it.

        Those in which few joints go the long way come first.
        """
        joints = [k for k in self.robot.continuous if abs(goal[k] - start[k]) > ROUNDING]
        for count in range(1, len(joints) + 1):
            for chosen in map(list, itertools.combinations(joints, count)):
                turns = np.zeros(len(goal))
                turns[chosen] = 2 * np.pi * np.sign(start - goal)[chosen]
                yield turns

    def validator(self, margin: float = 0.0, should_stop: Callable[[], bool] = never) -> Validator:
        proofs = verifier.Verifier(self.robot, self.scene, margin, should_stop)
        return constrained.under(proofs, self.constraint, len(self.start), should_stop)

    def query_validator(self, should_stop: Callable[[], bool] = never) -> Validator:
        validator = super().query_validator(should_stop)
        if isinstance(proofs := constrained.verifier_in(validator), verifier.Verifier):
            proofs.begin_at(self.start, self.comfort)
        return validator

    def with_comfort(self, clearance: float | None) -> Self:
        return shallow_copy(self, comfort=COMFORT if clearance is None else clearance)

    def finisher(self) -> Any:
        return declared("planners.motion.finishing:FINISHER")

    @property
    def family(self) -> tuple:
        return self.kind, self.robot.fingerprint

    def features(self) -> Array:
        from mlsbmp.problem.features import of_arm

        return of_arm(self)

    def default_planner(self, components: Mapping[str, Any]) -> str:
        return "clearance-rrt"

    def default_component(self, role: str) -> Any:
        if role == "guide" and self.constraint is None:
            return declared("samplers.guide.model:ArmGuide").shipped()
        if role == "recall":
            return declared("planners.arm.recall:RECALL")
        return declared("collision.arm.proxy:FITTED_PROXY") if role == "proxy" else None

    def one_call(self) -> Any:
        """Return what plans for it in one call of compiled code, unless it needs more than that."""
        is_plain = self.constraint is None and not self.robot.arm.long_count
        return declared("planners.arm.one_call") if is_plain else None

    def prepare(self) -> None:
        _ = self.robot.lasting_contact
        if most := max(self.margin, self.comfort):
            spacing_of(self.robot if self.margin else self.robot.template, most)
        constrained.prepare(self.constraint)

    def endpoints(
        self, validator: Validator, seed: int, more_later: bool, should_stop: Callable[[], bool]
    ) -> Endpoints | Refusal:
        found = super().endpoints(validator, seed, more_later, should_stop)
        if self.robot.wide and isinstance(found, Endpoints):
            found.alternatives = WideJoints(self, validator, np.add, more_later).searches
        return found

    def _refusal(self, end: str, fault: Fault) -> Refusal:
        """A robot that touches itself where it stands is more likely described wrongly."""
        refusal, robot, skeleton = super()._refusal(end, fault), self.robot, self.robot.model
        links = fault.bodies or ()
        touches_itself = links and skeleton.frame_of.keys() >= {*links} and "touch" in fault.reason
        if end != "start" or not touches_itself:
            return refusal
        cure = f"if they may touch, give exempt=[{links}]"
        drivers = skeleton.drivers(*(skeleton.frame_of[link] for link in links))
        if unset := [f"{j} = {robot.held[j]:g}" for j in sorted(drivers & robot.held_by_default)]:
            cure = f"if {', '.join(unset)} is wrong, give held=; {cure}"
        return refusal._replace(message=f"{refusal.message}; {cure}")

    @property
    def _waypoints_owner(self) -> Robot:
        return self.robot

    def _ends_of(self, path: Array) -> tuple[Array, Array]:
        return self.start, self.robot.nearest_turn(self.goal, path[-1])

    def result_fields(self) -> dict[str, Any]:
        robot = self.robot
        loads = {name: load.fingerprint for name, load in robot.loads.items()}
        return {"joint_names": list(robot.joint_names), "held": dict(robot.held), "loads": loads}

    def clearance_of(self, path: Array, validator: Validator) -> float:
        if not isinstance(proofs := constrained.verifier_in(validator), verifier.Verifier):
            return self.margin
        return min(
            found.margins if proofs.measures and (found := proofs.measured(path)) else proofs.floors
        )

    def describe(self, result: Result) -> str:
        return f"{super().describe(result)}, proven free of {len(self.scene)} obstacles"

    def save_picture(self, result: Result, file: FilePath, sampler: Any = None) -> None:
        from mlsbmp.viz.arm_picture import draw_path

        if result:
            draw_path(self, result.path, file)

    def simple_setup(self, margin: float = 0.0) -> Any:
        from mlsbmp.bridge.arm_setup import arm_setup

        return arm_setup(self, margin)

    def __reduce__(self) -> tuple:
        given = self.robot, self.scene, self.start, self.goal, self.constraint
        return ArmProblem, given, {"scaling": self.scaling}
