"""A problem for a vehicle with dynamics, which is solved by controls."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import FARTHEST, instance, non_negative, numbers
from mlsbmp.dynamics import dynobench
from mlsbmp.dynamics.catalogue import NAMED, built_in
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError, located
from mlsbmp.geometry.space import Space
from mlsbmp.maps.boxes import Boxes
from mlsbmp.maps.map import Map
from mlsbmp.problem.base import TOLERANCE, Problem
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.problem.solution import ControlSolution
from mlsbmp.protocols import Array, never
from mlsbmp.registry import declared
from mlsbmp.result import Result
from mlsbmp.verify.propagator import KERNELS, Replayer
from mlsbmp.verify.validator import Fault, Validator


@dataclass(frozen=True, eq=False)
class VehicleProblem(Problem):
    """A problem that is solved by controls, whose cost is their duration.

    Attributes:
        tolerance: How near the goal the vehicle has to end, by its own distance.
        space: The limits of its states.
    """

    robot: Vehicle
    scene: Map | Boxes
    start: Array
    goal: Array
    tolerance: float = TOLERANCE

    kind = "vehicle"
    validates_bounds, is_black_box = True, False
    kernels = KERNELS
    kinodynamic = True
    solution_class = ControlSolution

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
        self._set_ends(start, goal, space)

    @property
    def direct(self) -> float:
        return math.dist(self.start[:2], self.goal[:2])

    @property
    def area(self) -> float:
        """The area of the box that x and y stay in."""
        return float(np.ptp(self.space.bounds[:2], axis=1).prod())

    def __reduce__(self) -> tuple:
        return VehicleProblem, (self.robot, self.scene, self.start, self.goal, self.tolerance)

    def validator(  # type: ignore[override]
        self, margin: float = 0.0, should_stop: Callable[[], bool] = never
    ) -> "ControlValidator":
        return ControlValidator(self, margin, should_stop)

    def controls(self, values: Any) -> Array:
        """Return checked (k, m) controls for its vehicle."""
        width = len(self.robot.control_bounds)
        rows = np.empty((0, width)) if isinstance(values, list) and not values else values
        return numbers(rows, (None, width), "the controls")

    def replay(self, controls: Any, margin: float = 0.0) -> tuple[Array, Fault | None]:
        """Return the states that (k, m) controls lead through, and what is wrong, if anything."""
        validator = self.validator(margin)
        fault = validator.fault(self.controls(controls))
        return validator.replayed, fault

    def features(self) -> Array:
        from mlsbmp.problem.features import of_vehicle

        return of_vehicle(self)

    def default_planner(self, components: Mapping[str, Any]) -> str:
        return declared("planners.control.default:default_planner")(self, components)

    def endpoints(
        self, validator: Validator, seed: int, more_later: bool, should_stop: Callable[[], bool]
    ) -> Endpoints | Refusal:
        found = super().endpoints(validator, seed, more_later, should_stop)
        if isinstance(found, Refusal):
            return found.with_margin(self.margin)
        found.direct = self.direct
        return found

    def result_fields(self) -> dict[str, Any]:
        no_controls = np.empty((0, len(self.robot.control_bounds)))
        return {"joint_names": self.joint_names, "controls": no_controls, "dt": self.robot.dt}

    def describe(self, result: Result) -> str:
        steps = len(result.path) - 1
        return f"{steps} steps, duration {result.cost:.3f} s, replayed and proven free"

    def save_picture(self, result: Result, file: FilePath, sampler: Any = None) -> None:
        from mlsbmp.viz.vehicle_picture import draw_trajectory

        draw_trajectory(self, result, file)

    def simple_setup(self, margin: float = 0.0) -> Any:
        from mlsbmp.bridge.control import control_setup

        return control_setup(self, margin)


class ControlValidator(Replayer):
    """Replays controls from a problem's start. They are valid if they arrive without a fault.

    Attributes:
        replayed: The states that the last controls led through, up to any fault.
    """

    replayed: Array

    def __init__(
        self, problem: VehicleProblem, margin: float, should_stop: Callable[[], bool]
    ) -> None:
        area = problem.space.bounds[:2]
        super().__init__(problem.robot.padded(margin), problem.scene, area, should_stop)
        self._problem = problem

    def fault(self, controls: Array) -> Fault | None:
        """Return what is wrong with (k, m) controls, if anything."""
        problem = self._problem
        self.replayed, fault = self.replay(problem.start, controls)
        if fault or (gap := self.distance(self.replayed[-1], problem.goal)) < problem.tolerance:
            return fault
        reason = f"it ends {gap:.4g} from the goal, and the tolerance is {problem.tolerance:g}"
        return Fault(reason, None, max(len(controls) - 1, 0), 1.0)


def read_dynobench(
    file: FilePath, model: FilePath | Vehicle | None, tolerance: float
) -> VehicleProblem:
    """Read a Dynobench problem, for a given vehicle or the built-in one that the file names."""
    vehicle = model if isinstance(model, Vehicle | None) else dynobench.read_vehicle(model)
    with located(file):
        scene, name, start, goal = dynobench.read_problem(file)
        named = vehicle and vehicle.dynamics is None and name in NAMED
        if vehicle and named and built_in(name).kind != vehicle.kind:
            raise InputError(f"is for a {name}, but the model has other equations")
        return VehicleProblem(vehicle or built_in(name), scene, start, goal, tolerance)
