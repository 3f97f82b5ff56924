"""The learned local planners: a steering controller, and a policy that avoids obstacles.

The controller (after Zheng and Tsiotras 2021) learns the first control and the duration of quickest
trajectories in empty space. Where several ways are about as quick, one regression would average
them, so it has a few modes and follows the likeliest. The policy (Faust et al. 2018) is learned by
reinforcement, and its time to reach a position (Chiang et al. 2019) from its own rollouts.

If either is wrong, planning takes longer and nothing else.
"""

import functools
from typing import Any, ClassVar

import numpy as np

from mlsbmp._support.values import FARTHEST, answer, instance, numbers
from mlsbmp.dynamics.equations import Plant, StateColumn
from mlsbmp.dynamics.signature import DynamicsSignature
from mlsbmp.dynamics.vehicle import MAX_CONTROLS, MAX_STATES, Vehicle
from mlsbmp.errors import InputError
from mlsbmp.local_planners.steering import rollout
from mlsbmp.local_planners.steering.controller import (
    SIGHT,
    Controller,
    answer_rows,
    describe_rows,
    input_count,
)
from mlsbmp.local_planners.steering.ranges import RAYS, outline
from mlsbmp.models.file import digest
from mlsbmp.models.network import Network
from mlsbmp.native.kernels import load
from mlsbmp.native.perceptron import Perceptron
from mlsbmp.native.structs import table
from mlsbmp.protocols import Array

DECISIONS = 30
"""About how many decisions a controller makes while the vehicle crosses its steering radius."""
HORIZON = 3.0
"""The time that a policy is given, and that a failure counts as, in times to cross that radius."""


def bare_controller(signature: DynamicsSignature, dt: float, senses: bool) -> Controller:
    """Return a controller without networks. One that senses aims at positions, not whole states."""
    load(*rollout.KERNELS)
    unit = signature.steering_radius / signature.speed
    return Controller(
        senses=senses,
        whole=not senses,
        heading=signature.heading,
        radius=signature.steering_radius,
        unit=unit,
        hold=int(min(max(round(unit / DECISIONS / dt), 1), 1e6)),
        cost=1 + 3 * senses,
        respond=rollout.respond.address,
        roll_out=rollout.roll_out.address,
    )


class LocalPlanner(Network):
    """The base of ``SteeringNet`` and ``PolicyNet``: networks named ``control`` and ``time``.

    Attributes:
        senses: Whether it takes range readings, and aims at positions instead of whole states.
    """

    senses: ClassVar[bool]

    @functools.cached_property
    def signature(self) -> DynamicsSignature:
        """The limits, scale and dynamics of the vehicle that it was trained for."""
        return DynamicsSignature.from_described(self.details["vehicle"])

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of its weights."""
        return digest(*(self.arrays[name] for name in sorted(self.arrays)))

    @classmethod
    def input_count(cls, signature: DynamicsSignature) -> int:
        """Return how many inputs its networks have for a vehicle."""
        n, angles = signature.sizes[0], len(signature.angles)
        return input_count(n, angles, signature.heading, not cls.senses, cls.senses)

    def controller(self, dt: float) -> Controller:
        """Return the model for compiled code, with steps of ``dt`` seconds. Use one per thread."""
        controller = bare_controller(self.signature, dt, self.senses)
        controller.control, controller.time = self._networks
        controller.modes = self.details["modes"]
        controller.outline[:] = self.details.get("outline", [0] * RAYS)
        return controller

    def described(self, rows: Array) -> np.ndarray:
        """Return the networks' inputs for rows of a state, a target and any ranges."""
        load(describe_rows)
        out = np.empty((len(rows), self.input_count(self.signature)), np.float32)
        describe_rows(self.controller(1.0), self._limits, np.ascontiguousarray(rows), out)
        return out

    def try_out(self) -> None:
        signature, (n, m) = self.signature, self.signature.sizes
        limits, probes = np.array(signature.limits, float), np.array(signature.probes, float)
        if not (
            2 <= n <= MAX_STATES
            and 1 <= m <= MAX_CONTROLS
            and (limits.shape[1:], probes.ndim) == ((2,), 2)
            and signature.angles == [k for k in range(2, n) if k in signature.angles]
            and signature.heading in (-1, *signature.angles)
            and 0 < signature.steering_radius / max(signature.speed, 1e-12) < 1e9
        ):
            raise ValueError("its vehicle is not described")
        _ = self._networks, np.array(self.details.get("outline", [0] * RAYS), float).reshape(RAYS)

    def _answers(self, states: Any, targets: Any, ranges: Any = None) -> Array:
        n, m = self.signature.sizes
        states = numbers(states, (None, n), "the states", FARTHEST)
        targets = numbers(targets, (len(states), None), "the targets", FARTHEST)
        if targets.shape[1] not in (n, 2 if self.senses else n):
            wanted = 2 if self.senses else n
            raise InputError(f"a target has {wanted} numbers, got {targets.shape[1]}")
        rows = [states, targets, np.zeros((len(states), n - targets.shape[1]))]
        if self.senses:
            readings = answer(ranges, "the ranges")
            if readings.shape != (len(states), RAYS) or not (readings >= 0).all():
                raise InputError(
                    f"the ranges must be {len(states)} x {RAYS} distances, none negative or NaN; "
                    "for a ray without a return, give infinity"
                )
            rows.append(np.minimum(readings, SIGHT * self.signature.steering_radius))
        load(answer_rows)
        out = np.empty((len(states), m + 1))
        answer_rows(self.controller(1.0), self._limits, np.hstack(rows), out)
        return out

    @functools.cached_property
    def _networks(self) -> tuple[Perceptron, Perceptron]:
        inputs, outputs = self.input_count(self.signature), self.signature.sizes[1] + 1
        control = Perceptron.of(self.arrays, "control", (inputs, self.details["modes"] * outputs))
        return control, Perceptron.of(self.arrays, "time", (inputs, 1))

    @functools.cached_property
    def _limits(self) -> Plant:
        """The vehicle's limits without its equations, which is all that the inputs need."""
        (n, m), angles = self.signature.sizes, self.signature.angles
        limits = [[0.0, 0.0], [0.0, 0.0], *self.signature.limits]
        rows = [StateColumn(low, high, 1.0, k in angles) for k, (low, high) in enumerate(limits)]
        columns, controls = table(StateColumn, rows[:n]), table(StateColumn, rows[n:])
        return Plant(n=n, m=m, columns=columns, controls=controls)


class SteeringNet(LocalPlanner):
    """Steers one vehicle from state to state, as if there were no obstacles.

    ``train("steering", ...)`` and ``shipped_model("steering", vehicle)`` return one, and ``plan``
    takes it as ``steering=``.
    """

    name = "steering"
    role = "steering"
    inputs = "pilot-1"
    senses = False

    def control(self, states: Any, targets: Any) -> Array:
        """Return the controls that steer from some states toward their targets.

        Args:
            states: (k, n) states of the vehicle.
            targets: (k, n) states to reach.

        Returns:
            (k, m) controls, within the vehicle's limits.
        """
        return self._answers(states, targets)[:, :-1]

    def duration(self, states: Any, targets: Any) -> Array:
        """Return the estimated least times from some states to their targets.

        Args:
            states: (k, n) states of the vehicle.
            targets: (k, n) states to reach.

        Returns:
            (k,) seconds. The way back may take another time.
        """
        return self._answers(states, targets)[:, -1]


class PolicyNet(LocalPlanner):
    """Drives one vehicle to a position nearby, around what its range readings show.

    ``train("policy", ...)`` and ``shipped_model("policy", vehicle)`` return one, and ``plan`` takes
    it as ``steering=``.
    """

    name = "policy"
    role = "steering"
    inputs = "pilot-1"
    senses = True

    def for_body(self, vehicle: Vehicle) -> "PolicyNet":
        """Return the policy for a vehicle whose body is not the one that it was trained with.

        Args:
            vehicle: A vehicle with the same dynamics. Its outline is taken off the range readings.
        """
        reach = outline(instance(vehicle, Vehicle, "vehicle")).tolist()
        return PolicyNet(self.arrays, {**self.details, "outline": reach}, self.command)

    def control(self, states: Any, targets: Any, ranges: Any) -> Array:
        """Return the controls that drive from some states toward their targets.

        Args:
            states: (k, n) states of the vehicle.
            targets: (k, 2) positions to reach.
            ranges: (k, 32) distances to the obstacles from the vehicle's position, along rays
                spread evenly counter-clockwise from its heading. Infinity is a ray without a
                return.

        Returns:
            (k, m) controls, within the vehicle's limits.

        Raises:
            InputError: If a shape is wrong, or a range is negative or NaN.
        """
        return self._answers(states, targets, ranges)[:, :-1]

    def duration(self, states: Any, targets: Any, ranges: Any) -> Array:
        """Return the times that the policy expects to take from some states to their targets.

        Args:
            states: (k, n) states of the vehicle.
            targets: (k, 2) positions to reach.
            ranges: (k, 32) range readings, as for ``control``.

        Returns:
            (k,) seconds, in which a likely failure counts as a long time.
        """
        return self._answers(states, targets, ranges)[:, -1]


KINDS: dict[str, type[LocalPlanner]] = {kind.name: kind for kind in (SteeringNet, PolicyNet)}
