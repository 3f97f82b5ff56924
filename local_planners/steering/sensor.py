"""A policy's range readings, for a planner that asks the policy from Python."""

from typing import Any

import numpy as np

from mlsbmp.dynamics.signature import DynamicsSignature
from mlsbmp.local_planners.steering.controller import SIGHT
from mlsbmp.local_planners.steering.ranges import RAYS, read_ranges
from mlsbmp.native.kernels import OUT_ROW, ROW, kernel, load
from mlsbmp.native.structs import Ptr, data
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator


@kernel(Propagator, ROW, ROW, OUT_ROW)
def _read(propagator: Ptr, state: Array, yaw_and_reach: Array, out: Array) -> None:
    read_ranges(propagator, data(state), yaw_and_reach[0], yaw_and_reach[1], data(out))


class RangeSensor:
    """Reads the ranges among a problem's obstacles, as a policy expects them."""

    def __init__(self, problem: VehicleProblem, policy: Any) -> None:
        load(_read)
        if not isinstance(signature := getattr(policy, "signature", None), DynamicsSignature):
            signature = DynamicsSignature.of(problem.robot, problem.space.bounds[:2])
        self._heading, self._reach = signature.heading, SIGHT * signature.steering_radius
        self._validator = problem.validator()

    def __call__(self, state: Array) -> Array:
        """Return the (32,) readings at an (n,) state."""
        yaw, out = state[self._heading] if self._heading >= 0 else 0.0, np.empty(RAYS)
        _read(self._validator.propagator, state, np.array([yaw, self._reach]), out)
        return out
