"""A vehicle among its obstacles: whether a step is allowed, and replaying controls.

Between two states, each body is taken to move evenly from one pose to the next, and all of that
motion is proven free.
"""

import ctypes
from collections.abc import Callable

import numpy as np

from mlsbmp._support.rounding import rounding_error
from mlsbmp.dynamics.equations import TRAILER, Plant, apart, past_limit, step
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.maps.boxes import Boxes
from mlsbmp.maps.curves import wrapped
from mlsbmp.maps.map import Map
from mlsbmp.native import structs
from mlsbmp.native.calls import Clock, call_kernel, call_python, spend
from mlsbmp.native.kernels import INT, OUT_ROW, OUT_ROWS, ROW, ROWS, kernel, load, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, data, stack_doubles, table, view
from mlsbmp.protocols import Array, never
from mlsbmp.verify.map_proof import prove_poses
from mlsbmp.verify.planar_model import PlanarCollisionModel, contact, planar_model_for
from mlsbmp.verify.validator import OUT_OF_TIME, Fault

_IN_PYTHON = 300  # The cost of a user's step. It may be slow, so the clock is polled after each.


class VehicleBody(Struct):
    """A vehicle's body, with the columns of a state for its heading (or -1) and for its x."""

    _fields_ = (("planar_model", POINTER(PlanarCollisionModel)), ("heading", I64), ("place", I64))


class Propagator(Struct):
    """A vehicle's equations together with its collision check, for compiled code."""

    _fields_ = (
        ("plant", POINTER(Plant)),
        ("bodies", POINTER(VehicleBody)),
        ("body_count", I64),
        ("proof", ctypes.c_void_p),
        ("ask", ctypes.py_object),  # In place of bodies: a user's verdict on the state ``asked``.
        ("asked", POINTER(F64)),
        ("cost", I64),  # Rough microseconds of a step with its check.
        ("checks", I64),
        ("column", I64),  # The column that the last failed step took past its limit, or -1.
        ("body", I64),  # If there is no such column, the body that touched something.
    )


@routine
def step_free(propagator: Ptr, a: Ptr, b: Ptr) -> bool:
    """Say whether the step from a valid state to the next is within the limits and free."""
    propagator.checks += 1
    propagator.column = past_limit(propagator.plant, b)
    if propagator.column >= 0:
        return False
    if propagator.body_count == 0:
        for k in range(propagator.plant.n):
            propagator.asked[k] = b[k]
        return call_python(propagator.ask)
    first, last = stack_doubles(3), stack_doubles(3)
    for k in range(propagator.body_count):
        body = propagator.bodies + k
        first[0], first[1] = a[body.place], a[body.place + 1]
        last[0], last[1] = b[body.place], b[body.place + 1]
        first[2], last[2] = (a[body.heading], b[body.heading]) if body.heading >= 0 else (0.0, 0.0)
        if not call_kernel(propagator.proof, structs.address(body.planar_model), first, last):
            propagator.body = k
            return False
    return True


@kernel(Propagator, Clock, ROWS, OUT_ROWS)
def _replay(propagator: Ptr, clock: Ptr, controls: Array, states: Array) -> int:
    """Fill in the states after the first, and return the first that is not reached; or -1."""
    plant, x = propagator.plant, data(states)
    if not step_free(propagator, x, x):
        return 0
    for k in range(len(controls)):
        step(plant, x, data(controls) + k * plant.m, x + plant.n)
        spend(clock, propagator.cost)
        if clock.stopped or not step_free(propagator, x, x + plant.n):
            return k + 1
        x += plant.n
    return -1


@kernel(Plant, ROWS)
def _apart(plant: Ptr, ends: Array) -> float:
    return apart(plant, data(ends), data(ends) + plant.n)


@kernel(Propagator, ROWS)
def _allows(propagator: Ptr, states: Array) -> bool:
    last = data(states) + (len(states) - 1) * propagator.plant.n
    return step_free(propagator, data(states), last)


@kernel(Plant, OUT_ROW, INT)
def _advance(plant: Ptr, given: Array, steps: int) -> None:
    """Take some steps from a state, in place. ``given`` holds the state and then the control."""
    x, after = data(given), stack_doubles(plant.n)
    for _ in range(steps):
        step(plant, x, x + plant.n, after)
        for k in range(plant.n):
            x[k] = wrapped(after[k]) if plant.columns[k].wraps else after[k]


@kernel(Propagator, ROW, ROW, OUT_ROW)
def _step(propagator: Ptr, state: Array, control: Array, after: Array) -> bool:
    step(propagator.plant, data(state), data(control), data(after))
    return step_free(propagator, data(state), data(after))


KERNELS = (prove_poses, _step, _replay, _apart, _allows, _advance)


class Replayer:
    """The verifier for vehicles. Use one per thread.

    Args:
        vehicle: The vehicle.
        scene: The vehicle's obstacles.
        area: (2, 2) limits of x and y.
        should_stop: Polled during a replay. Once it is true, nothing more is called valid.
    """

    def __init__(
        self, vehicle: Vehicle, scene: Boxes | Map, area: Array, should_stop: Callable[[], bool]
    ) -> None:
        load(*KERNELS)
        self.vehicle, self._scene, self._clock = vehicle, scene, Clock.asking(should_stop)
        self.plant = vehicle.plant(area)
        self._planar_models = [planar_model_for(shape, scene) for shape, _ in vehicle.bodies]
        bodies = []
        for k, (_, heading) in enumerate(vehicle.bodies):
            model = ctypes.pointer(self._planar_models[k])
            place = vehicle.places[k] if vehicle.places else 0
            bodies.append(VehicleBody(model, -1 if heading is None else heading, place))
        calls_python = vehicle.dynamics is not None or vehicle.is_valid is not None
        cost = 1 + _IN_PYTHON * calls_python + len(bodies) // 4
        cost += len(scene) // 64 if isinstance(scene, Boxes) else 1
        parts = ctypes.pointer(self.plant), table(VehicleBody, bodies), len(bodies)
        self.propagator = Propagator(*parts, prove_poses.address, cost=cost)
        if (is_valid := vehicle.is_valid) is not None:
            asked = np.empty(vehicle.dimension)
            self.propagator.ask, self.propagator.asked = lambda: is_valid(asked), view(F64, asked)

    @classmethod
    def in_the_open(cls, vehicle: Vehicle, middle: Array, radius: float) -> "Replayer":
        """Return a replayer without obstacles, for 100 steering radii around a (2,) position."""
        area = middle[:, None] + 100 * radius * np.array([-1, 1])
        return cls(vehicle.unchecked(), Boxes([(0, 1)] * 2), area, never)

    @property
    def checks(self) -> int:
        """How many steps have been checked."""
        return self.propagator.checks

    def distance(self, a: Array, b: Array) -> float:
        """Return the vehicle's weighted distance between two states."""
        return _apart(self.plant, np.array([a, b]))

    def allows(self, *states: list[float]) -> bool:
        """Say whether a state is valid; or given two, the step from a valid one to the next."""
        return _allows(self.propagator, np.array(states, float))

    def advanced(self, state: list[float], control: list[float], steps: int) -> list[float]:
        """Return the state after some steps, with its angles wrapped, valid or not."""
        _advance(self.plant, given := np.array(state + control), steps)
        return given.tolist()[: len(state)]

    def stepped(self, state: Array, control: Array) -> Array | None:
        """Return the state after one step from a valid one, if that step is allowed."""
        after = np.empty_like(state)
        return after if _step(self.propagator, state, control, after) else None

    def state_fault(self, state: Array) -> Fault | None:
        """Return what is wrong with an (n,) state, or None if it is valid."""
        return self.replay(state, np.empty((0, self.plant.m)))[1]

    def replay(self, start: Array, controls: Array) -> tuple[Array, Fault | None]:
        """Return the states that (n, m) controls lead through, up to a fault, and that fault."""
        low, high = self.vehicle.control_bounds.T
        # Stored controls that were at a limit can lie just past it.
        least, most = low - rounding_error(low), high + rounding_error(high)
        wrong = np.argwhere(~((least <= controls) & (controls <= most)))
        allowed = controls[: wrong[0, 0]] if len(wrong) else controls
        states = np.empty((len(allowed) + 1, self.plant.n))
        states[0] = start
        if (failed := _replay(self.propagator, self._clock, allowed, states)) >= 0:
            if self._clock.stopped:
                return states[: failed + 1], OUT_OF_TIME
            fault = Fault(self._reason(states[failed]), None, max(failed - 1, 0), min(failed, 1.0))
            return states[: failed + 1], fault
        if len(wrong):
            row, k = wrong[0].tolist()
            limits = f"{low[k]:g} to {high[k]:g}"
            reason = f"control {k} = {controls[row, k]:.7g} is outside its limits, {limits}"
            return states, Fault(reason, None, row)
        return states, None

    def _reason(self, state: Array) -> str:
        plant, k = self.plant, self.propagator.column
        if k < 0 and not self._planar_models:
            return "the validity checker rejects it"
        if k < 0:
            is_trailer = self.propagator.body and plant.kind == TRAILER
            body = "the trailer" if is_trailer else "the vehicle"
            return f"{body} {contact(self._scene, self._planar_models[self.propagator.body].hit)}"
        if k == plant.n:
            return f"the trailer is at more than {plant.hitch:.4g} rad to the car"
        limits = f"{plant.columns[k].low:g} to {plant.columns[k].high:g}"
        return f"{self.vehicle.joint_names[k]} = {state[k]:.7g} is outside its limits, {limits}"
