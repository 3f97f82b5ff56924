"""The controllers of a query: from the user's model or object, or the shipped ones that fit."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp._support.values import answer
from mlsbmp.dynamics.signature import DynamicsSignature
from mlsbmp.dynamics.system import System
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError, ModelError
from mlsbmp.local_planners.steering.controller import CONTROL, Controller
from mlsbmp.local_planners.steering.networks import (
    KINDS,
    LocalPlanner,
    SteeringNet,
    bare_controller,
)
from mlsbmp.local_planners.steering.ranges import RAYS, outline
from mlsbmp.models.file import digest
from mlsbmp.models.shipped import robots_with
from mlsbmp.native.structs import F64, view
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array, Steering

_PYTHON_COST = 64


@functools.cache
def _shipped(method: str) -> list[LocalPlanner]:
    return [KINDS[method].shipped(robot) for robot in robots_with(method)]


def shipped_for(method: str, vehicle: Vehicle, position: Array) -> LocalPlanner | None:
    """Return the shipped model for a vehicle, which is tried at a position."""
    return next(
        (m for m in _shipped(method) if not m.signature.difference(vehicle, position)), None
    )


def needed_for(method: str, vehicle: Vehicle, position: Array) -> LocalPlanner:
    if (model := shipped_for(method, vehicle, position)) is None:
        raise InputError(
            f"no {method} model is shipped for this vehicle; run 'mlsbmp train {method} --model "
            "FILE --out MODEL' (for a vehicle in a script, --source FILE.py:NAME), and give the "
            "model as steering= or --weights"
        )
    return model


@dataclass(frozen=True)
class Controllers:
    """The controllers for one thread.

    Attributes:
        controller: It makes the edges.
        goal_controller: It steers to whole states, such as the goal. Its span is 0 if there is
            none.
        model: What the controller is made of.
    """

    controller: Controller
    goal_controller: Controller
    model: Any

    @classmethod
    def of(
        cls, problem: VehicleProblem, given: Any, kind: str, margin: float = 0.0
    ) -> "Controllers":
        """Take what a user gave, or else the shipped model of a kind."""
        if isinstance(problem.robot, System):
            raise InputError(
                "learned steering is for a Vehicle; for a System use l2rrt or kino-rrt"
            )
        model = needed_for(kind, problem.robot, problem.start[:2]) if given is None else given
        controller = goal_controller = _controller(model, problem, problem.robot.padded(margin))
        if not controller.whole:
            network = shipped_for(SteeringNet.name, problem.robot, problem.start[:2])
            goal_controller = network.controller(problem.robot.dt) if network else Controller()
        return cls(controller, goal_controller, model)

    def fingerprint(self, problem: VehicleProblem) -> str:
        """A user's object is known by its answers, unless they are random, and by the equations."""
        if isinstance(self.model, LocalPlanner):
            return self.model.fingerprint
        probes = np.array(DynamicsSignature.of(problem.robot, problem.space.bounds[:2]).probes)
        states, shifts = probes[:, : problem.robot.dimension], np.linspace(-0.5, 0.5, len(probes))
        targets = states[::-1].copy()
        targets[:, :2] += self.controller.span * np.column_stack([shifts, shifts**2])
        given = [states, targets]
        if self.controller.senses:
            given = [states, targets[:, :2], np.full((len(states), RAYS), self.controller.span / 4)]
        first, second = (
            digest(
                *(
                    answer(
                        self.model.control(*(own[k : k + 1].copy() for own in given)), "a control"
                    )
                    for k in range(len(states))
                )
            )
            for _ in range(2)
        )
        return digest(probes, first if first == second else type(self.model).__qualname__)


def _controller(model: Any, problem: VehicleProblem, vehicle: Vehicle) -> Controller:
    if isinstance(model, LocalPlanner):
        if other := model.signature.difference(vehicle, problem.start[:2]):
            raise ModelError(f"the {model.name} model is for another vehicle: {other}")
        controller = model.controller(vehicle.dt)
    elif isinstance(model, Steering):
        senses = bool(getattr(model, "senses", False))
        controller = bare_controller(
            DynamicsSignature.of(vehicle, problem.space.bounds[:2]), vehicle.dt, not senses, senses
        )
        _answer_in_python(controller, model, vehicle)
    else:
        raise ModelError(
            f"steering must have a method control(states, targets); got {type(model).__name__}"
        )
    if controller.senses:
        controller.outline[:] = outline(vehicle)
    return controller


def _answer_in_python(controller: Controller, model: Any, vehicle: Vehicle) -> None:
    n, m, speed = vehicle.dimension, len(vehicle.control_bounds), controller.span / controller.unit
    message = np.zeros(1 + 2 * n + RAYS + m)
    _, state, target, ranges, reply = np.split(message[None], np.cumsum([1, n, n, RAYS]), axis=1)
    given = (state, target[:, :2], ranges) if controller.senses else (state, target)

    def ask() -> None:
        name, shape = ("control", (1, m)) if message[0] == CONTROL else ("duration", (1,))
        if not hasattr(model, name):
            reply[0, 0] = np.hypot(*(target - state)[0, :2]) / speed
            return
        said = answer(
            getattr(model, name)(*(own.copy() for own in given)), f"steering.{name}'s answer"
        )
        if said.shape != shape:
            raise ModelError(f"steering.{name} must return the shape {shape}, not {said.shape}")
        reply[0, : said.size] = said.ravel()

    controller.ask, controller.message, controller.cost = ask, view(F64, message), _PYTHON_COST
