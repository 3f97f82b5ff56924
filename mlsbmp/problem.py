"""A planning problem: for an arm, a mobile robot on a map, or a vehicle with dynamics."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlsbmp.dynamics import dynobench
from mlsbmp.dynamics.catalogue import NAMED, built_in
from mlsbmp.dynamics.system import System
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError, located
from mlsbmp.files import FilePath
from mlsbmp.goals.goal_set import GoalSet, is_goal_set, nearest_goal
from mlsbmp.goals.lines import Line
from mlsbmp.goals.source import GoalSource
from mlsbmp.maps.boxes import Boxes
from mlsbmp.maps.charts import Charts
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.protocols import Array
from mlsbmp.robots.joint_space import JointSpace
from mlsbmp.robots.pose_goal import Straight
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.scenes.moveit import read_query
from mlsbmp.scenes.moveit_request import Pace
from mlsbmp.scenes.scene import Scene
from mlsbmp.spaces import Space
from mlsbmp.values import FARTHEST, instance, non_negative, numbers
from mlsbmp.verify.constrained import under
from mlsbmp.verify.constraints import constraint_of
from mlsbmp.verify.course import Replayer
from mlsbmp.verify.map_verifier import MapVerifier
from mlsbmp.verify.truth import Fault, Truth
from mlsbmp.verify.verifier import Verifier

TOLERANCE = 0.03
"""How near its goal a vehicle has to end by default. It is Dynobench's."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Move a robot through a scene from ``start`` to ``goal``, in ``robot.joint_names`` order.

    Make one with ``for_arm``, ``from_moveit``, ``on_map``, ``for_vehicle``, ``for_system`` or
    ``from_dynobench``. ``space`` is where to search.
    """

    robot: Any
    scene: Any
    start: Array
    goal: Array
    space: Space = field(init=False, repr=False)

    @staticmethod
    def for_arm(
        robot: Robot,
        scene: Scene,
        start: Any,
        goal: Any,
        constraint: Any = None,
        *,
        retreat: Straight | None = None,
        approach: Straight | None = None,
    ) -> "ArmProblem":
        """Make a problem on a copy of the scene. A state is d numbers, or a mapping by joint.

        The ``goal`` is a state, a ``PoseGoal``, or a list of those, of which any will do. The path
        begins with the ``retreat`` and ends with the ``approach``.

        A ``constraint`` has to hold along the whole path. It is an ``Upright``, an ``Orientation``,
        a list of those, a function that tests a state, or a ``Constraint``, ours or OMPL's.
        """
        if retreat is not None or approach is not None or is_goal_set(goal):
            return ReachProblem(robot, scene, start, goal, constraint, retreat, approach)
        return ArmProblem(robot, scene, start, goal, constraint)

    @staticmethod
    def from_moveit(
        robot: Robot,
        scene: FilePath,
        request: FilePath,
        *,
        retreat: Straight | None = None,
        approach: Straight | None = None,
    ) -> "ArmProblem":
        """Read MoveIt's PlanningScene and MotionPlanRequest messages from YAML files.

        The problem's robot holds the joints that are not planned at the request's start state,
        and carries the attached objects.
        """
        query = read_query(instance(robot, Robot, "robot"), scene, request)
        robot, obstacles, start, goal, limits, pace = query
        lines = {"retreat": retreat, "approach": approach}
        return Problem.for_arm(robot, obstacles, start, goal, limits, **lines).paced(pace)

    @staticmethod
    def on_map(
        map: Map,
        start: Any,
        goal: Any,
        radius: float = 0.0,
        *,
        footprint: Any = None,
        car: str | None = None,
        turning_radius: float | None = None,
    ) -> "MapProblem":
        """Make a problem in the map's frame and units. The options are those of ``MobileRobot``.

        A state is x, y; with a footprint or a car it is x, y, yaw.
        """
        return MapProblem(MobileRobot(radius, footprint, car, turning_radius), map, start, goal)

    @staticmethod
    def for_vehicle(
        vehicle: Vehicle, scene: Map | Boxes, start: Any, goal: Any, tolerance: float = TOLERANCE
    ) -> "VehicleProblem":
        """Make a problem that is solved by controls, which end within a tolerance of the goal."""
        return VehicleProblem(vehicle, scene, start, goal, tolerance)

    @staticmethod
    def for_system(system: System, start: Any, goal: Any, tolerance: float) -> "VehicleProblem":
        """Make the same for a simulator, whose scene is its own."""
        return VehicleProblem(
            system, instance(system, System, "system").obstacles, start, goal, tolerance
        )

    @staticmethod
    def from_dynobench(
        problem: FilePath, model: FilePath | Vehicle | None = None, tolerance: float = TOLERANCE
    ) -> "VehicleProblem":
        """Read Dynobench's files. Without a model, the vehicle is the built-in one they name."""
        vehicle = model if isinstance(model, Vehicle | None) else dynobench.read_vehicle(model)
        with located(problem):
            scene, name, start, goal = dynobench.read_problem(problem)
            if (
                vehicle
                and vehicle.dynamics is None
                and name in NAMED
                and built_in(name).kind != vehicle.kind
            ):
                raise InputError(f"is for a {name}, but the model has other equations")
            return VehicleProblem(vehicle or built_in(name), scene, start, goal, tolerance)

    def __reduce__(self) -> tuple:
        return type(self), (self.robot, self.scene, self.start, self.goal)

    @property
    def direct(self) -> float:
        """The distance from start to goal, were there no obstacles."""
        return self.space.distance(self.start, self.goal)

    def verifier(self, margin: float, should_stop: Callable[[], bool]) -> Any:
        raise NotImplementedError

    def _settle(self, start: Array, goal: Array, space: Space) -> None:
        start.flags.writeable = goal.flags.writeable = space.bounds.flags.writeable = False
        vars(self).update(start=start, goal=goal, space=space)


@dataclass(frozen=True, eq=False)
class ArmProblem(Problem):
    """A problem for an arm.

    Attributes:
        goal: As given, but with each continuous joint at the turn that lies nearest the start.
        space: The joints' limits. One that has none gets a window around the start and the goal.
        pace: How fast a request asked to move.
    """

    robot: Robot
    scene: Scene
    constraint: Any = None
    pace: Pace = field(default_factory=Pace, init=False, repr=False)

    def paced(self, pace: Pace) -> "ArmProblem":
        vars(self)["pace"] = pace
        return self

    def __post_init__(self) -> None:
        robot = self._checked()
        start, goal = robot.state(self.start, "the start"), robot.state(self.goal, "the goal")
        goal = nearest_goal(robot, goal, start, self.constraint)
        self._settle(start, goal, self.space_for([start, goal]))

    def _checked(self) -> Robot:
        robot = instance(self.robot, Robot, "robot")
        vars(self)["constraint"] = constraint_of(self.constraint, len(robot.bounds), robot)
        vars(self)["scene"] = instance(self.scene, Scene, "scene").copy()
        return robot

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

    def verifier(self, margin: float, should_stop: Callable[[], bool]) -> Truth:
        truth = Verifier(self.robot, self.scene, margin, should_stop)
        return under(truth, self.constraint, len(self.start), should_stop)

    def __reduce__(self) -> tuple:
        given = self.robot, self.scene, self.start, self.goal, self.constraint
        return ArmProblem, given, {"pace": self.pace}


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
        source = GoalSource(self.goals, self.start, self.verifier(0.0, bool), None, 0, bool)
        if not (found := source.first(1, 1)):
            raise InputError(f"goal: {source.failure()[0]}")
        return vars(self).setdefault(name, found[0])

    def __repr__(self) -> str:
        return f"ReachProblem({self.robot!r}, {self.scene!r}, {self.start!r}, {self.goals.goals!r})"

    def __reduce__(self) -> tuple:
        given = self.robot, self.scene, self.start, self.goals.goals, self.constraint
        return ReachProblem, (*given, self.retreat, self.approach), {"pace": self.pace}


@dataclass(frozen=True, eq=False)
class MapProblem(Problem):
    """Its ``space`` is a box around the free cells. Headings are wrapped to [-pi, pi)."""

    robot: MobileRobot
    scene: Map

    def __post_init__(self) -> None:
        robot, world = instance(self.robot, MobileRobot, "robot"), instance(self.scene, Map, "map")
        names = robot.joint_names
        ends = np.array(
            [
                numbers(state, (len(names),), f"the {what} ({', '.join(names)})", FARTHEST)
                for what, state in (("start", self.start), ("goal", self.goal))
            ]
        )
        # The origin of a footprint's frame need not lie inside it.
        space = robot.space(world.bounds + np.array([-robot.reach, robot.reach]))
        start, goal = space.wrapped(ends)
        self._settle(start, goal, space)

    @property
    def map(self) -> Map:
        return self.scene

    def verifier(
        self, margin: float = 0.0, should_stop: Callable[[], bool] = lambda: False
    ) -> MapVerifier:
        return MapVerifier(
            self.robot.padded(margin) if margin else self.robot, self.scene, self.space, should_stop
        )

    @functools.cached_property
    def charts(self) -> Charts:
        return Charts(self.robot, self.scene, np.array([self.start, self.goal]))


@dataclass(frozen=True, eq=False)
class VehicleProblem(Problem):
    """Its cost is the duration. ``space`` has the limits of its states."""

    robot: Vehicle
    scene: Map | Boxes
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        vehicle = instance(self.robot, Vehicle, "vehicle")
        if not isinstance(self.scene, Map | Boxes):
            raise InputError(
                f"the scene must be an mlsbmp.Map or dynamics.Boxes, got {self.scene!r}"
            )
        vars(self)["tolerance"] = non_negative(self.tolerance, "tolerance")
        if not self.tolerance:
            raise InputError("tolerance must be positive: no controls end exactly at a goal")
        names = ", ".join(vehicle.joint_names)
        start, goal = (
            numbers(state, (vehicle.dimension,), f"the {what} ({names})", FARTHEST)
            for what, state in (("start", self.start), ("goal", self.goal))
        )
        reach = vehicle.bodies[0][0].reach if isinstance(self.scene, Map) else 0.0
        space = Space(
            np.vstack([self.scene.bounds + np.array([-reach, reach]), vehicle.state_bounds])
        )
        space.angles, space.weights, space.flat = vehicle.angles, vehicle.weights, False
        self._settle(start, goal, space)

    @property
    def direct(self) -> float:
        return math.dist(self.start[:2], self.goal[:2])

    @property
    def area(self) -> float:
        """That of the box which x and y stay in."""
        return float(np.ptp(self.space.bounds[:2], axis=1).prod())

    def __reduce__(self) -> tuple:
        return VehicleProblem, (self.robot, self.scene, self.start, self.goal, self.tolerance)

    def verifier(
        self, margin: float = 0.0, should_stop: Callable[[], bool] = lambda: False
    ) -> Replayer:
        return Replayer(self.robot.padded(margin), self.scene, self.space.bounds[:2], should_stop)

    def controls(self, values: Any) -> Array:
        """Return checked (k, m) controls for its vehicle."""
        width = len(self.robot.control_bounds)
        rows = np.empty((0, width)) if isinstance(values, list) and not values else values
        return numbers(rows, (None, width), "the controls")

    def replay(self, controls: Any, margin: float = 0.0) -> tuple[Array, Fault | None]:
        """Return the states that (k, m) controls lead through, and what is wrong, if anything."""
        truth, steps = self.verifier(margin), self.controls(controls)
        states, fault = truth.replay(self.start, steps)
        if fault is None and not (gap := truth.distance(states[-1], self.goal)) < self.tolerance:
            reason = f"it ends {gap:.4g} from the goal, and the tolerance is {self.tolerance:g}"
            fault = Fault(reason, None, max(len(steps) - 1, 0), 1.0)
        return states, fault
