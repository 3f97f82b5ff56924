"""The vehicle that a controller or policy is trained for, and states to try it from."""

from pathlib import Path
from typing import Any

import numpy as np
from ompl import control as oc

from mlsbmp.bridge.control import vehicle_in
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.dynamics.dynobench import named_or_read
from mlsbmp.dynamics.signature import DynamicsSignature
from mlsbmp.dynamics.system import System
from mlsbmp.dynamics.vehicle import MAX_STATES, Vehicle
from mlsbmp.errors import InputError
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array

_AROUND_ZERO = np.array([[-1.0, 1.0]] * 2)


class VehicleSource:
    """A vehicle without its scene, around the middle of its area.

    Args:
        source: A ``Vehicle``, its name or model file, a problem, or a control ``SimpleSetup``.
    """

    def __init__(self, source: Any) -> None:
        area = _AROUND_ZERO
        if isinstance(source, str | Path):
            source = named_or_read(source)
        elif isinstance(source, VehicleProblem):
            source, area = source.robot, source.space.bounds[:2]
        elif isinstance(source, oc.SimpleSetup):
            if not (si := source.getSpaceInformation()).isSetup():
                si.setup()
            source, area = vehicle_in(space := OmplSpace(si)), space.bounds[:2]
        if not isinstance(source, Vehicle) or isinstance(source, System):
            raise InputError(
                "the source must be a Vehicle, its name or model file, a problem for one, or an "
                f"ompl.control.SimpleSetup; got {source!r}"
            )
        if source.dimension > MAX_STATES:
            raise InputError(f"steering takes at most {MAX_STATES} states; for more there is l2rrt")
        self.signature, self.origin = DynamicsSignature.of(source, area), area.mean(axis=1)
        self.vehicle = source.unchecked()

    def state(self, rng: np.random.Generator) -> Array:
        """Return a random state at the origin: often at rest or at a limit, and seldom tumbling."""
        vehicle, signature = self.vehicle, self.signature
        low, high = vehicle.state_bounds.T
        calm = vehicle.at_rest
        share = rng.choice([0.0, rng.random(), 1.0], p=[0.2, 0.5, 0.3])
        drawn = np.clip(rng.uniform(low - 0.1 * (high - low), high + 0.1 * (high - low)), low, high)
        state = np.concatenate([self.origin, calm + share * (drawn - calm)])
        if signature.heading >= 0:
            if signature.hitch is not None:
                state[2:4] = 0.0, signature.hitch * share * rng.uniform(-0.98, 0.98)
            state[signature.angles] += rng.uniform(-np.pi, np.pi)
        elif rng.random() < 0.15:
            state[signature.angles] = rng.uniform(-np.pi, np.pi, len(signature.angles))
        return state
