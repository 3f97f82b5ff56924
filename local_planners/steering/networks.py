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
"""A controller makes about so many while the vehicle crosses a span."""
HORIZON = 3.0
"""The time that a policy is given, and that a failure counts as, in times to cross a span."""


def bare_controller(
    signature: DynamicsSignature, dt: float, whole: bool, senses: bool
) -> Controller:
    """Return a controller that has nobody to answer for it yet."""
    load(*rollout.KERNELS)
    unit = signature.span / signature.speed
    return Controller(
        senses=senses,
        whole=whole,
        heading=signature.heading,
        span=signature.span,
        unit=unit,
        hold=int(min(max(round(unit / DECISIONS / dt), 1), 1e6)),
        cost=1 + 3 * senses,
        respond=rollout.respond.address,
        roll_out=rollout.roll_out.address,
    )


class LocalPlanner(Network):
    """What the two share: networks named ``control`` and ``time``, and what vehicle they fit."""

    senses: ClassVar[bool]

    @functools.cached_property
    def signature(self) -> DynamicsSignature:
        return DynamicsSignature(**self.details["vehicle"])

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest(*(self.arrays[name] for name in sorted(self.arrays)))

    @classmethod
    def input_count(cls, own: DynamicsSignature) -> int:
        return input_count(own.sizes[0], len(own.angles), own.heading, not cls.senses, cls.senses)

    def controller(self, dt: float) -> Controller:
        """Return it for compiled code. Use one per thread."""
        controller = bare_controller(self.signature, dt, not self.senses, self.senses)
        controller.control, controller.time = self._networks
        controller.modes, controller.outline[:] = (
            self.details["modes"],
            self.details.get("outline", [0] * RAYS),
        )
        return controller

    def described(self, rows: Array) -> np.ndarray:
        """Return the networks' inputs for rows of a state, a target and any ranges."""
        load(describe_rows)
        out = np.empty((len(rows), self.input_count(self.signature)), np.float32)
        describe_rows(self.controller(1.0), self._limits, np.ascontiguousarray(rows), out)
        return out

    def try_out(self) -> None:
        own, (n, m) = self.signature, self.signature.sizes
        limits, probes = np.array(own.limits, float), np.array(own.probes, float)
        if not (
            2 <= n <= MAX_STATES
            and 1 <= m <= MAX_CONTROLS
            and (limits.shape[1:], probes.ndim) == ((2,), 2)
            and own.angles == [k for k in range(2, n) if k in own.angles]
            and own.heading in (-1, *own.angles)
            and 0 < own.span / max(own.speed, 1e-12) < 1e9
        ):
            raise ValueError("its vehicle is not described")
        _ = self._networks, np.array(self.details.get("outline", [0] * RAYS), float).reshape(RAYS)

    def _answers(self, states: Any, targets: Any, ranges: Any = None) -> Array:
        n, m = self.signature.sizes
        states = numbers(states, (None, n), "the states", FARTHEST)
        targets = numbers(targets, (len(states), None), "the targets", FARTHEST)
        if targets.shape[1] not in (n, 2 if self.senses else n):
            raise InputError(
                f"a target has {2 if self.senses else n} numbers, got {targets.shape[1]}"
            )
        rows = [states, targets, np.zeros((len(states), n - targets.shape[1]))]
        if self.senses:
            readings = answer(ranges, "the ranges")
            if readings.shape != (len(states), RAYS) or not (readings >= 0).all():
                raise InputError(
                    f"the ranges must be {len(states)} x {RAYS} distances, none negative or NaN; "
                    "for a ray without a return, give infinity"
                )
            rows.append(np.minimum(readings, SIGHT * self.signature.span))
        load(answer_rows)
        answer_rows(
            self.controller(1.0),
            self._limits,
            np.hstack(rows),
            out := np.empty((len(states), m + 1)),
        )
        return out

    @functools.cached_property
    def _networks(self) -> tuple[Perceptron, Perceptron]:
        inputs, outputs = self.input_count(self.signature), self.signature.sizes[1] + 1
        control = Perceptron.of(self.arrays, "control", (inputs, self.details["modes"] * outputs))
        return control, Perceptron.of(self.arrays, "time", (inputs, 1))

    @functools.cached_property
    def _limits(self) -> Plant:
        own, (n, m) = self.signature, self.signature.sizes
        rows = [
            StateColumn(*row, 1.0, k in own.angles)
            for k, row in enumerate([[0, 0]] * 2 + own.limits)
        ]
        return Plant(
            n=n, m=m, columns=table(StateColumn, rows[:n]), controls=table(StateColumn, rows[n:])
        )


class SteeringNet(LocalPlanner):
    """Steers one vehicle from state to state, as if there were no obstacles."""

    name = "steering"
    role = "steering"
    inputs = "pilot-1"
    senses = False

    def control(self, states: Any, targets: Any) -> Array:
        """Return the (k, m) controls to apply at (k, n) states, toward (k, n) targets."""
        return self._answers(states, targets)[:, :-1]

    def duration(self, states: Any, targets: Any) -> Array:
        """Return the (k,) least seconds from states to targets. The way back may differ."""
        return self._answers(states, targets)[:, -1]


class PolicyNet(LocalPlanner):
    """Drives one vehicle to a position nearby, around what its range readings show.

    Ranges are (k, 32) distances from the vehicle's position, counter-clockwise from its heading.
    """

    name = "policy"
    role = "steering"
    inputs = "pilot-1"
    senses = True

    def for_body(self, vehicle: Vehicle) -> "PolicyNet":
        """Return it for a vehicle whose body is not the one that it was trained with."""
        own = outline(instance(vehicle, Vehicle, "vehicle")).tolist()
        return PolicyNet(self.arrays, {**self.details, "outline": own}, self.command)

    def control(self, states: Any, targets: Any, ranges: Any) -> Array:
        """Return the (k, m) controls to apply at (k, n) states, toward (k, 2) positions."""
        return self._answers(states, targets, ranges)[:, :-1]

    def duration(self, states: Any, targets: Any, ranges: Any) -> Array:
        """Return (k,) expected seconds, in which a failure counts as a long time."""
        return self._answers(states, targets, ranges)[:, -1]


KINDS: dict[str, type[LocalPlanner]] = {kind.name: kind for kind in (SteeringNet, PolicyNet)}
