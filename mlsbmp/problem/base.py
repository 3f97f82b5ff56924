"""A planning problem: for an arm, a mobile robot on a map, or a vehicle with dynamics."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import instance
from mlsbmp.dynamics import dynobench
from mlsbmp.dynamics.catalogue import NAMED, built_in
from mlsbmp.dynamics.system import System
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError, located
from mlsbmp.geometry.space import Space
from mlsbmp.goals.goal_set import is_goal_set
from mlsbmp.maps.boxes import Boxes
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.protocols import Array
from mlsbmp.robots.pose_goal import Straight
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.moveit import read_query
from mlsbmp.scenes.scene import Scene

if TYPE_CHECKING:
    from mlsbmp.problem.arm import ArmProblem
    from mlsbmp.problem.on_map import MapProblem
    from mlsbmp.problem.vehicle import VehicleProblem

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
        from mlsbmp.problem.arm import ArmProblem
        from mlsbmp.problem.reach import ReachProblem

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
        robot, obstacles, start, goal, limits, scaling = query
        lines = {"retreat": retreat, "approach": approach}
        return Problem.for_arm(robot, obstacles, start, goal, limits, **lines).scaled(scaling)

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
        from mlsbmp.problem.on_map import MapProblem

        return MapProblem(MobileRobot(radius, footprint, car, turning_radius), map, start, goal)

    @staticmethod
    def for_vehicle(
        vehicle: Vehicle, scene: Map | Boxes, start: Any, goal: Any, tolerance: float = TOLERANCE
    ) -> "VehicleProblem":
        """Make a problem that is solved by controls, which end within a tolerance of the goal."""
        from mlsbmp.problem.vehicle import VehicleProblem

        return VehicleProblem(vehicle, scene, start, goal, tolerance)

    @staticmethod
    def for_system(system: System, start: Any, goal: Any, tolerance: float) -> "VehicleProblem":
        """Make the same for a simulator, whose scene is its own."""
        from mlsbmp.problem.vehicle import VehicleProblem

        return VehicleProblem(
            system, instance(system, System, "system").obstacles, start, goal, tolerance
        )

    @staticmethod
    def from_dynobench(
        problem: FilePath, model: FilePath | Vehicle | None = None, tolerance: float = TOLERANCE
    ) -> "VehicleProblem":
        """Read Dynobench's files. Without a model, the vehicle is the built-in one they name."""
        from mlsbmp.problem.vehicle import VehicleProblem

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

    def validator(self, margin: float, should_stop: Callable[[], bool]) -> Any:
        raise NotImplementedError

    def _settle(self, start: Array, goal: Array, space: Space) -> None:
        start.flags.writeable = goal.flags.writeable = space.bounds.flags.writeable = False
        vars(self).update(start=start, goal=goal, space=space)
