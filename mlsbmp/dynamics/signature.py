"""A vehicle's dynamics signature: what a learned model stores of the vehicle that it is for.

It is found by evaluating the vehicle's equations, so the same equations count as one vehicle
whether they are built in, a function or an OMPL propagator. The body and the distance weights are
not compared.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mlsbmp.dynamics.equations import rates_at
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array

_TRIED, _KEPT = 256, 12  # The states and controls that are evaluated, and stored as probes.
_STEPS, _BODIES = 60, 5  # The steering radius is so many steps at speed, or so many body lengths.
_ALIKE = 1e-3  # The relative difference up to which two vehicles count as the same.
_STORED_AS = {"steering_radius": "span"}  # The key in model files.


def rates(vehicle: Vehicle, rows: Array) -> Array:
    """Return the (k, n) derivatives for (k, n + m) states and controls."""
    load(rates_at)
    out = np.empty((len(rows), vehicle.dimension))
    rates_at(vehicle.plant(np.zeros((2, 2))), np.ascontiguousarray(rows), out)
    return out


def _alike(a: Array, b: Array) -> bool:
    return bool((np.abs(a - b) <= _ALIKE * np.abs(b).max(axis=0) + 1e-9).all())


def _limits(vehicle: Vehicle) -> Array:
    return np.vstack([vehicle.state_bounds, vehicle.control_bounds])


@dataclass(frozen=True)
class DynamicsSignature:
    """A vehicle's limits, scale and symmetries, and a few values of its equations.

    Attributes:
        limits: The lower and upper limit of each state after x and y, and then of each control.
        angles: The columns of a state that wrap around.
        hitch: The greatest angle between a trailer and its car; None without a trailer.
        heading: The column by which the vehicle can be turned without changing how it moves; or -1.
        anywhere: Whether the vehicle moves the same way at every position.
        speed: Nearly its greatest speed (the 98th percentile), in m/s.
        steering_radius: The distance in metres over which a model steers the vehicle.
        probes: Rows of a state, a control and their derivative.
    """

    limits: list[list[float]]
    angles: list[int]
    hitch: float | None
    heading: int
    anywhere: bool
    speed: float
    steering_radius: float
    probes: list[list[float]]

    @classmethod
    def of(cls, vehicle: Vehicle, area: Array) -> "DynamicsSignature":
        """Return a vehicle's signature, from evaluating it within (2, 2) limits of x and y."""
        rng, angles = np.random.default_rng(0), list(vehicle.angles)
        low, high = _limits(vehicle).T
        # Not up to the limits, at which a propagator may clip.
        drawn = low + (high - low) * rng.uniform(0.05, 0.95, (_TRIED, len(low)))
        rows = np.hstack([np.tile(area.mean(axis=1), (_TRIED, 1)), drawn])
        found, turned, moved = rates(vehicle, rows), rows.copy(), rows.copy()
        turned[:, angles] += math.pi / 2
        moved[:, :2] += np.ptp(area, axis=1) * rng.uniform(-0.3, 0.3, (_TRIED, 2))
        expected = np.column_stack([-found[:, 1], found[:, 0], found[:, 2:]])
        speed = max(float(np.quantile(np.hypot(found[:, 0], found[:, 1]), 0.98)), 1e-9)
        body = max((shape.reach + shape.radius for shape, _ in vehicle.bodies[:1]), default=0.0)
        hitch = vehicle.hitch if math.isfinite(vehicle.hitch) else None
        heading = angles[0] if angles and _alike(rates(vehicle, turned), expected) else -1
        anywhere = _alike(rates(vehicle, moved), found)
        radius = max(_STEPS * vehicle.dt * speed, 2 * _BODIES * body)
        limits, probes = _limits(vehicle).tolist(), np.hstack([rows, found])[:_KEPT].tolist()
        return cls(limits, angles, hitch, heading, anywhere, speed, radius, probes)

    @property
    def sizes(self) -> tuple[int, int]:
        """The number of values in a state, and in a control."""
        n = len(self.probes[0]) - 2 - len(self.limits)
        return n, len(self.limits) + 2 - n

    def described(self) -> dict[str, Any]:
        """Return the signature as a model file stores it."""
        return {_STORED_AS.get(name, name): value for name, value in asdict(self).items()}

    @classmethod
    def from_described(cls, stored: dict[str, Any]) -> "DynamicsSignature":
        """Return the signature that a model file stores."""
        names = {key: name for name, key in _STORED_AS.items()}
        return cls(**{names.get(key, key): value for key, value in dict(stored).items()})

    def difference(self, vehicle: Vehicle, position: Array) -> str | None:
        """Describe the signature's vehicle by how it differs from another; None if it does not.

        Args:
            vehicle: The other vehicle.
            position: An x and y at which its equations are defined.
        """
        (n, m), limits = self.sizes, _limits(vehicle)
        if (n, m) != (sizes := (vehicle.dimension, len(vehicle.control_bounds))):
            return f"one with {n} states and {m} controls, not {sizes[0]} and {sizes[1]}"
        if self.angles != list(vehicle.angles):
            return f"one whose angles are the columns {self.angles}, not {list(vehicle.angles)}"
        names = (*vehicle.joint_names[2:], *(f"control {k}" for k in range(m)))
        for name, (low, high), given in zip(names, self.limits, limits, strict=True):
            if np.abs(given - (low, high)).max() > _ALIKE * (high - low):
                other = f"{given[0]:g} to {given[1]:g}"
                return f"one whose {name} is from {low:g} to {high:g}, not {other}"
        if not math.isclose(self.hitch or math.inf, vehicle.hitch, rel_tol=_ALIKE):
            return "one with another limit on its hitch"
        rows, expected = np.hsplit(np.array(self.probes), [n + m])
        rows[:, :2] = position if self.anywhere else rows[:, :2]
        return None if _alike(rates(vehicle, rows), expected) else "one with other equations"
