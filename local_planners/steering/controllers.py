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
NOT_FOR_A_SYSTEM = "learned steering is for a Vehicle; for a System use l2rrt or kino-rrt"


@functools.cache
def _shipped(method: str) -> list[LocalPlanner]:
    return [KINDS[method].shipped(robot) for robot in robots_with(method)]


def shipped_for(method: str, vehicle: Vehicle, position: Array) -> LocalPlanner | None:
    """Return the shipped model for a vehicle, which is tried at a position."""
    fitting = (m for m in _shipped(method) if not m.signature.difference(vehicle, position))
    return next(fitting, None)


def needed_for(method: str, vehicle: Vehicle, position: Array) -> LocalPlanner:
    """Return the shipped model for a vehicle, or raise an error that says how to train one."""
    if (model := shipped_for(method, vehicle, position)) is None:
        raise InputError(
            f"no {method} model is shipped for this vehicle; run 'mlsbmp train {method} --model "
            "FILE --out MODEL' (for a vehicle in a script, --source FILE.py:NAME), and give the "
            "model as steering= or --weights"
        )
    return model


@dataclass(frozen=True)
class Controllers:
    """A query's controllers, for one thread.

    Attributes:
        controller: The one that makes the edges.
        goal_controller: One that steers to whole states, such as the goal. Its steering radius is 0
            if there is none.
        model: The model or the user's object behind ``controller``.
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
            raise InputError(NOT_FOR_A_SYSTEM)
        model = needed_for(kind, problem.robot, problem.start[:2]) if given is None else given
        controller = goal_controller = _controller(model, problem, problem.robot.padded(margin))
        if not controller.whole:
            network = shipped_for(SteeringNet.name, problem.robot, problem.start[:2])
            goal_controller = network.controller(problem.robot.dt) if network else Controller()
        return cls(controller, goal_controller, model)

    def fingerprint(self, problem: VehicleProblem) -> str:
        """Return what a roadmap knows the controller by.

        For a user's object that is its answers, unless they are random, and the vehicle's
        equations.
        """
        if isinstance(self.model, LocalPlanner):
            return self.model.fingerprint
        probes = np.array(DynamicsSignature.of(problem.robot, problem.space.bounds[:2]).probes)
        states, shifts = probes[:, : problem.robot.dimension], np.linspace(-0.5, 0.5, len(probes))
        targets = states[::-1].copy()
        targets[:, :2] += self.controller.radius * np.column_stack([shifts, shifts**2])
        given = [states, targets]
        if self.controller.senses:
            ranges = np.full((len(states), RAYS), self.controller.radius / 4)
            given = [states, targets[:, :2], ranges]
        calls = [[rows[k : k + 1] for rows in given] for k in range(len(states))]

        def answers() -> str:
            replies = (self.model.control(*map(np.copy, arguments)) for arguments in calls)
            return digest(*(answer(reply, "a control") for reply in replies))

        first, second = answers(), answers()
        return digest(probes, first if first == second else type(self.model).__qualname__)


def _controller(model: Any, problem: VehicleProblem, vehicle: Vehicle) -> Controller:
    """Return a model or a user's object for compiled code, if it suits the vehicle."""
    if not isinstance(model, Steering):
        needed = "a method control(states, targets)"
        raise ModelError(f"steering must have {needed}; got {type(model).__name__}")
    # An object that wraps a model may hand on its signature, and so its steering radius.
    if not isinstance(signature := getattr(model, "signature", None), DynamicsSignature):
        signature = DynamicsSignature.of(vehicle, problem.space.bounds[:2])
    elif other := signature.difference(vehicle, problem.start[:2]):
        name = getattr(model, "name", "steering")
        raise ModelError(f"the {name} model is for another vehicle: {other}")
    if isinstance(model, LocalPlanner):  # Its networks run in compiled code.
        controller = model.controller(vehicle.dt)
    else:
        senses = bool(getattr(model, "senses", False))
        controller = bare_controller(signature, vehicle.dt, senses)
        _answer_in_python(controller, model, vehicle)
    if controller.senses:
        controller.outline[:] = outline(vehicle)
    return controller


def _answer_in_python(controller: Controller, model: Any, vehicle: Vehicle) -> None:
    """Make a controller call a user's object. Without ``duration``, it goes by the distance."""
    n, m = vehicle.dimension, len(vehicle.control_bounds)
    speed = controller.radius / controller.unit
    message = np.zeros(1 + 2 * n + RAYS + m)
    _, state, target, ranges, reply = np.split(message[None], np.cumsum([1, n, n, RAYS]), axis=1)
    given = (state, target[:, :2], ranges) if controller.senses else (state, target)

    def ask() -> None:
        name, shape = ("control", (1, m)) if message[0] == CONTROL else ("duration", (1,))
        if not hasattr(model, name):
            reply[0, 0] = np.hypot(*(target - state)[0, :2]) / speed
            return
        said = answer(getattr(model, name)(*map(np.copy, given)), f"steering.{name}'s answer")
        if said.shape != shape:
            raise ModelError(f"steering.{name} must return the shape {shape}, not {said.shape}")
        reply[0, : said.size] = said.ravel()

    controller.ask, controller.message, controller.cost = ask, view(F64, message), _PYTHON_COST
