"""The interface of a planning problem, and the calls that make the built-in kinds.

Each kind's module is imported when it is first made, so a script loads only the kind that it uses.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import FARTHEST, flag, instance, numbers, one_of, shallow_copy
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.problem.solution import Solution
from mlsbmp.protocols import Array, never
from mlsbmp.result import Result
from mlsbmp.verify.matching import waypoints_for
from mlsbmp.verify.validator import Bounded, Fault, Validator

if TYPE_CHECKING:
    from mlsbmp import Map, Robot, Scene, Straight, System, Through, Vehicle
    from mlsbmp.maps.boxes import Boxes
    from mlsbmp.problem.arm import ArmProblem
    from mlsbmp.problem.body import BodyProblem
    from mlsbmp.problem.on_map import MapProblem
    from mlsbmp.problem.vehicle import VehicleProblem

TOLERANCE = 0.03
"""How near its goal a vehicle has to end by default. It is Dynobench's."""
_ROUNDING = 1e-6  # Ends that went through single precision, as a share of their size.


class Problem(ABC):
    """Get from ``start`` to ``goal`` in a space, by motions that a validator accepts.

    Make one with ``for_arm``, ``from_moveit``, ``from_mujoco``, ``for_body``, ``on_map``,
    ``for_vehicle``, ``for_system``, ``from_dynobench`` or ``from_ompl``. For a kind of your own,
    write a subclass that defines ``validator``; every other method has a default.

    Args:
        space: A ``Space``, or the (d, 2) bounds of a box.
        start: d numbers.
        goal: d numbers.

    Attributes:
        space: Where to search.
        start: The (d,) state that paths begin at.
        goal: The (d,) state that paths end at. If several would do, it is one of them.
        robot: The robot, if the problem has a description of it; otherwise None.
        scene: The obstacles, if the problem has a description of them; otherwise None.
        constraint: What the validator holds whole paths to, besides being free; or None.
        margin: The clearance that the present query was asked to keep.
        comfort: The clearance that it was asked to keep wherever it can.
        motion_cost: A ``MotionCost``, if a path's cost is not its length; or None.
    """

    space: Space
    start: Array
    goal: Array
    robot: Any
    scene: Any
    margin = comfort = 0.0
    constraint: Any = None
    motion_cost: Any = None

    kind: ClassVar[str] = "other"
    """Problems of one kind have the same features. Results and selectors store this name."""
    kernels: ClassVar[tuple] = ()
    """The compiled code that every query needs."""
    expectation_kernels: ClassVar[tuple] = ()
    """The compiled code that ``expected_cost`` needs."""
    solution_class: ClassVar[type[Solution]] = Solution
    kinodynamic: ClassVar[bool] = False
    """Whether it is solved by controls, and not by a path."""
    validates_bounds: ClassVar[bool] = False
    """Whether its validator rejects states outside the space. If not, a query adds that check."""
    is_black_box = True
    """Whether its validator may test states, so that the code for lazy checks has to be loaded."""
    minimises_length = True
    """Whether a shorter path is a better one."""
    good_enough = 0.0
    """A cost at which optimal planners stop, unless they are given another."""
    report_checks: Callable[[Any], None] | None = None
    """If single checks can be overheard, takes what is to be told each state and its outcome."""

    def __init__(self, space: Any, start: Any, goal: Any) -> None:
        self.robot = self.scene = None
        space = space if isinstance(space, Space) else Space.within(space)
        start = numbers(start, (space.dimension,), "the start", FARTHEST)
        self._set_ends(start, numbers(goal, (space.dimension,), "the goal", FARTHEST), space)

    @staticmethod
    def for_arm(
        robot: "Robot",
        scene: "Scene",
        start: Any,
        goal: Any,
        constraint: Any = None,
        *,
        retreat: "Straight | Through | None" = None,
        approach: "Straight | None" = None,
        ranked: bool = False,
    ) -> "ArmProblem":
        """Make a problem for an arm, on a copy of the scene.

        Args:
            robot: The arm.
            scene: Its obstacles.
            start: d numbers in the order of ``robot.joint_names``, a mapping by joint, or the name
                of a posture in the SRDF.
            goal: Such a state, a ``PoseGoal``, or a list of those, of which any will do.
            constraint: What has to hold along the whole path: an ``Upright``, an ``Orientation``, a
                list of those, a function that tests a state, or a ``Constraint``, ours or OMPL's.
            retreat: A Cartesian move that the path begins with.
            approach: A straight move that the path ends with.
            ranked: Whether a list of goals is in order of preference. Otherwise the one with the
                cheapest path is sought.
        """
        from mlsbmp.goals.goal_set import is_goal_set
        from mlsbmp.problem.arm import ArmProblem
        from mlsbmp.problem.reach import ReachProblem

        if (
            flag(ranked, "ranked")
            or retreat is not None
            or approach is not None
            or is_goal_set(goal)
        ):
            return ReachProblem(robot, scene, start, goal, constraint, retreat, approach, ranked)
        return ArmProblem(robot, scene, start, goal, constraint)

    @staticmethod
    def from_moveit(
        robot: "Robot",
        scene: FilePath,
        request: FilePath,
        *,
        retreat: "Straight | None" = None,
        approach: "Straight | None" = None,
    ) -> "ArmProblem":
        """Read MoveIt's PlanningScene and MotionPlanRequest messages from YAML files.

        The problem's robot holds the joints that are not planned at the request's start state,
        and carries the attached objects.
        """
        from mlsbmp.robots.robot import Robot
        from mlsbmp.scenes.moveit import read_query

        query = read_query(instance(robot, Robot, "robot"), scene, request)
        robot, obstacles, start, goal, limits, scaling = query
        lines: dict[str, Any] = {"retreat": retreat, "approach": approach}
        return Problem.for_arm(robot, obstacles, start, goal, limits, **lines).scaled(scaling)

    @staticmethod
    def from_mujoco(
        model: Any,
        data: Any = None,
        joints: Iterable[str] | None = None,
        *,
        goal: Any,
        constraint: Any = None,
        retreat: "Straight | None" = None,
        approach: "Straight | None" = None,
        **options: Any,
    ) -> "ArmProblem":
        """Make a problem that starts where a MuJoCo simulation is. The rest of it is the scene.

        Args:
            model: An ``MjModel``, or an MJCF file.
            data: The ``MjData``.
            joints: The names of the joints to plan; by default those with an actuator.
            goal: As in ``for_arm``. A ``PoseGoal`` names a body or a site, and is in the world's
                frame. A name is that of a keyframe.
            constraint: As in ``for_arm``.
            retreat: Likewise.
            approach: Likewise.
            **options: The others of ``mlsbmp.read_mujoco``, such as ``tip`` and ``carrying``.
        """
        from mlsbmp.scenes.mujoco.world import read_mujoco

        for name in options:
            one_of(name, read_mujoco.__kwdefaults__ or (), "option")
        cell = read_mujoco(model, data, joints, **options)
        return Problem.for_arm(*cell, goal, constraint, retreat=retreat, approach=approach)

    @staticmethod
    def for_body(body: Any, scene: "Scene", start: Any, goal: Any, bounds: Any) -> "BodyProblem":
        """Make a problem for a rigid body that moves freely, on a copy of the scene.

        Lengths may be in any unit. Between two waypoints the body's origin moves along a straight
        line, while the body turns the short way round, as in OMPL's ``SE3StateSpace``.

        Args:
            body: A ``Scene`` in the body's own frame.
            scene: The obstacles.
            start: The pose of that frame: x, y, z, qx, qy, qz, qw.
            goal: Likewise.
            bounds: The lowest and the highest x, y and z of the body's origin, as three pairs.
        """
        from mlsbmp.problem.body import BodyProblem

        return BodyProblem(body, scene, start, goal, bounds)

    @staticmethod
    def on_map(
        map: "Map",
        start: Any,
        goal: Any,
        radius: float = 0.0,
        *,
        footprint: Any = None,
        car: str | None = None,
        turning_radius: float | None = None,
        reverse_cost: float | None = None,
        gear_change_cost: float | None = None,
        inflation: Any = None,
        tolerance: Any = 0.0,
        previous: Any = None,
    ) -> "MapProblem":
        """Make a problem in the map's frame and units.

        A state is x, y; with a footprint or a car it is x, y, yaw.

        Args:
            map: The obstacles, and any costs.
            start: A state.
            goal: A state.
            radius: This and the next five describe the robot, as in ``MobileRobot``.
            footprint: The corners of a polygon.
            car: "dubins" or "reeds-shepp".
            turning_radius: A car's.
            reverse_cost: The factor on a length in reverse.
            gear_change_cost: The length that a change of gear counts as.
            inflation: Nav2's ``inflation_radius`` and ``cost_scaling_factor``, such as (0.7, 3.0).
            tolerance: If the goal is blocked or cut off, the path ends at the nearest place within
                this distance. A pair also gives the radians by which the last heading may differ.
            previous: An earlier ``Result`` or its waypoints. The default planner keeps to that
                route unless another is clearly better.
        """
        from mlsbmp.maps.mobile_robot import MobileRobot
        from mlsbmp.problem.on_map import MapProblem

        gears = {"reverse_cost": reverse_cost, "gear_change_cost": gear_change_cost}
        robot = MobileRobot(radius, footprint, car, turning_radius, **gears)
        return MapProblem(robot, map, start, goal, inflation, tolerance, previous)

    @staticmethod
    def for_vehicle(
        vehicle: "Vehicle",
        scene: "Map | Boxes",
        start: Any,
        goal: Any,
        tolerance: float = TOLERANCE,
    ) -> "VehicleProblem":
        """Make a problem that is solved by controls, which end within a tolerance of the goal."""
        from mlsbmp.problem.vehicle import VehicleProblem

        return VehicleProblem(vehicle, scene, start, goal, tolerance)

    @staticmethod
    def for_system(system: "System", start: Any, goal: Any, tolerance: float) -> "VehicleProblem":
        """Make a problem that is solved by controls, for a simulator that has its own scene."""
        from mlsbmp.dynamics.system import System

        scene = instance(system, System, "system").obstacles
        return Problem.for_vehicle(system, scene, start, goal, tolerance)

    @staticmethod
    def from_dynobench(
        problem: FilePath, model: "FilePath | Vehicle | None" = None, tolerance: float = TOLERANCE
    ) -> "VehicleProblem":
        """Read Dynobench's files. Without a model, the vehicle is the built-in one they name."""
        from mlsbmp.problem.vehicle import read_dynobench

        return read_dynobench(problem, model, tolerance)

    @staticmethod
    def from_ompl(setup: Any) -> "Problem":
        """Make a problem of a geometric OMPL script: its space, checker, starts and goal.

        The script's validity checker and motion validator decide what is valid, at the script's
        resolution. The starts and the goal are taken as they are now; the checker is asked anew
        by each query.

        Args:
            setup: An ``ompl.geometric.SimpleSetup``, or a function without arguments that returns
                one. Only a problem that was made from a function can be sent to Dask's workers.
        """
        from mlsbmp.bridge.script_problem import SetupProblem

        return SetupProblem(setup)

    @abstractmethod
    def validator(self, margin: float = 0.0, should_stop: Callable[[], bool] = never) -> Validator:
        """Return what decides validity during one query.

        Args:
            margin: The clearance to keep. A problem that cannot keep one should raise.
            should_stop: True once the query's time is up; a slow validator may then reject.
        """

    def query_validator(self, should_stop: Callable[[], bool] = never) -> Validator:
        """Return the validator for the present margin, such that it also keeps the bounds."""
        validator = self.validator(self.margin, should_stop)
        return validator if self.validates_bounds else Bounded(validator, self.space)

    @property
    def joint_names(self) -> list[str]:
        """The names of a state's numbers."""
        names, count = list(getattr(self.robot, "joint_names", ())), self.space.dimension
        return names if len(names) == count else [f"q{k}" for k in range(count)]

    @property
    def direct(self) -> float:
        """The distance from start to goal, were there no obstacles."""
        return self.space.distance(self.start, self.goal)

    @property
    def expected_cost(self) -> float:
        """A rough cost of the best path among the obstacles; NaN if none is cheap to find."""
        return math.nan

    @property
    def modelled(self) -> "Problem":
        """The same query as a problem with a robot and a scene, if a script's checker has those."""
        return self

    @property
    def family(self) -> tuple:
        """What problems share that need the same compiled code and the same fitted models."""
        return self.kind, type(self), type(self.robot)

    def features(self) -> Array:
        """Return numbers that are cheap to find and tell problems of its kind apart."""
        return np.array([self.space.dimension, self.direct / (self.space.extent or 1.0)])

    def definition(self) -> Any:
        """Return the values by which an experiment tells whether it is still the same problem."""
        return type(self), {**vars(self), "space": self.space.description()}

    def default_planner(self, components: Mapping[str, Any]) -> str:
        """Name the planner for a query that names none, and is given components by their role."""
        return "rrt-connect" if "proxy" not in components else "clearance-rrt"

    def default_component(self, role: str) -> Any:
        """Return the model for a planner that needs one in some role and is given none."""
        return None

    def with_margin(self, margin: float) -> Self:
        """Return it for a query that has to keep at least some clearance."""
        return shallow_copy(self, margin=margin) if margin > self.margin else self

    def with_comfort(self, clearance: float | None) -> Self:
        """Return it for a query that prefers some clearance, or by default the usual one."""
        if clearance:
            raise InputError("clearance is for an arm or a map; give a margin instead")
        return self

    def finisher(self) -> Any:
        """Return what ``plan`` improves a first path with, if anything: see ``Request.finish``."""
        return None

    def prepare(self) -> None:
        """Do the work that only the first query needs, before its clock starts."""
        return

    def derive(self) -> bool:
        """Work out what the scene keeps for later queries too, and say whether there is any.

        That work does not count toward a time limit.
        """
        return False

    def for_trial(self, margin: float) -> Self:
        """Return it such that no planner of an experiment gains or loses by coming first."""
        return self

    def endpoints(
        self, validator: Validator, seed: int, more_later: bool, should_stop: Callable[[], bool]
    ) -> Endpoints | Refusal:
        """Return the valid starts and goals of one query, or why there is no need to search.

        Args:
            validator: The query's.
            seed: Seeds any sampling of goals.
            more_later: Whether the planner asks for more goals as it runs, so a few will do.
            should_stop: True once the query's time is up.
        """
        for end, state in (("start", self.start), ("goal", self.goal)):
            if fault := validator.state_fault(state):
                return self._refusal(end, fault)
        return Endpoints(self.space, np.array((self.start, self.goal)))

    def reachable(self, endpoints: Endpoints, validator: Validator) -> Endpoints | Refusal:
        """Return those endpoints or others that would do, unless it is certain that none is joined.

        Like ``derive``, this may look at the whole scene.
        """
        return endpoints

    def _refusal(self, end: str, fault: Fault) -> Refusal:
        return Refusal.of_end(end, fault)

    def whole_path(self, given: Any) -> tuple[Array, dict[str, Any]]:
        """Return waypoints or a ``Result`` from elsewhere as a path between the exact ends.

        Returns:
            The (n, d) path, which has yet to be validated, and further fields for its ``Result``.

        Raises:
            InputError: If it is no path, or does not lead from the start to a goal.
        """
        space = self.space
        path = space.wrapped(waypoints_for(self._waypoints_owner, given))
        path = path if len(path) > 1 else path.repeat(2, axis=0)
        for at, name, end in zip((0, -1), ("start", "goal"), self._ends_of(path), strict=True):
            if path[at].tolist() == end.tolist():
                continue
            if space.rotations:
                gap = np.ptp(space.embedded(np.array([path[at], end])), axis=0).max()
            else:
                gap = np.abs(space.wrapped((path[at] - end)[None])).max()
            if not gap <= _ROUNDING * min(max(np.abs(end).max(), 1.0), 1e3):
                raise InputError(f"the path misses the {name} by {gap:.3g}")
            path[at] = end
        return path, {}

    @property
    def _waypoints_owner(self) -> Any:
        return self

    def _ends_of(self, path: Array) -> tuple[Array, Array]:
        """Return the exact start and goal that a path is meant to join."""
        return self.start, self.goal

    def result_fields(self) -> dict[str, Any]:
        """Return the fields that every ``Result`` for it has, whether solved or not."""
        return {"joint_names": self.joint_names}

    def path_fields(self, path: Array) -> dict[str, Any]:
        """Return further fields of a solved ``Result``, which its path determines."""
        return {}

    def clearance_of(self, path: Array, validator: Validator) -> float:
        """Return the clearance that a query's validator has proven of its solution."""
        return self.margin

    def describe(self, result: Result) -> str:
        """Return a few words on a solved result, for the command line."""
        return f"{len(result.path)} waypoints, length {result.cost:.3f}"

    def save_picture(self, result: Result, file: FilePath, sampler: Any = None) -> None:
        """Draw a result to a picture file; if possible, with what a sampler has predicted."""
        raise InputError(f"a {type(self).__name__} has no picture")

    def simple_setup(self, margin: float = 0.0) -> Any:
        """Return a new OMPL ``SimpleSetup`` for the problem, which lacks only its planner."""
        from mlsbmp.bridge.stock import validated_setup

        ends = np.array((self.start, self.goal))
        return validated_setup(self.space, ends, self.with_margin(margin).query_validator())

    def _set_ends(self, start: Array, goal: Array, space: Space) -> None:
        start.flags.writeable = goal.flags.writeable = space.bounds.flags.writeable = False
        vars(self).update(start=start, goal=goal, space=space)
