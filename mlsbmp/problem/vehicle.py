"""A problem for a vehicle with dynamics, which is solved by controls."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp._support.values import FARTHEST, instance, non_negative, numbers
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.maps.boxes import Boxes
from mlsbmp.maps.map import Map
from mlsbmp.problem.base import TOLERANCE, Problem
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Replayer
from mlsbmp.verify.validator import Fault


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

    def validator(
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
        validator, steps = self.validator(margin), self.controls(controls)
        states, fault = validator.replay(self.start, steps)
        if (
            fault is None
            and not (gap := validator.distance(states[-1], self.goal)) < self.tolerance
        ):
            reason = f"it ends {gap:.4g} from the goal, and the tolerance is {self.tolerance:g}"
            fault = Fault(reason, None, max(len(steps) - 1, 0), 1.0)
        return states, fault
