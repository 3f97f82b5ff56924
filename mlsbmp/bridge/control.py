"""Between vehicles and ``ompl.control``."""

import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import control as oc

from mlsbmp._support.values import instance
from mlsbmp.bridge.spaces import Layout, OmplSpace, box_space
from mlsbmp.dynamics.signature import DynamicsSignature
from mlsbmp.dynamics.system import MAX_SYSTEM_STATES
from mlsbmp.dynamics.vehicle import MAX_CONTROLS, MAX_STATES, Vehicle
from mlsbmp.errors import InputError
from mlsbmp.maps.boxes import Boxes
from mlsbmp.maps.map import Map
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array

_LONGEST_HOLD = 10  # Steps, as OMPL has it by default.
_FINEST_GOAL = _ROUNDING = 1e-9
_SHORT_STEP = 1e-4  # As a share of the script's.


class VehicleChecker(ob.StateValidityChecker):
    """Checks the states of a problem's vehicle. With it, our planners for vehicles run compiled.

    ``ompl.control`` has no check for motions: it propagates one step, and asks about the state
    that results. So the checker also propagates, and then answers for the whole of that step.

    Attributes:
        problem: Gives the vehicle and the obstacles, and may be assigned.
    """

    def __init__(self, si: Any, problem: VehicleProblem) -> None:
        super().__init__(si)
        self._layout, self._states = Layout(si), si.getStateSpace()
        self.problem = problem

    @property
    def problem(self) -> VehicleProblem:
        return self._problem

    @problem.setter
    def problem(self, problem: VehicleProblem) -> None:
        dimension = instance(problem, VehicleProblem, "problem").robot.dimension
        if dimension != self._layout.dimension:
            raise InputError(
                f"the vehicle has {dimension} states, and the space {self._layout.dimension}"
            )
        self._problem, self._validator = problem, problem.validator()
        self._last_step: tuple[list[float], list[float]] | None = None

    @property
    def scene(self) -> Map | Boxes:
        """The obstacles, which may be assigned."""
        return self._problem.scene

    @scene.setter
    def scene(self, scene: Map | Boxes) -> None:
        self.problem = replace(self._problem, scene=scene)

    @property
    def world_revision(self) -> tuple:
        return (self._problem,)

    @property
    def compiled_problem(self) -> VehicleProblem | None:
        """The problem whose compiled steps answer as this checker does; a subclass's may not."""
        return self._problem if type(self) is VehicleChecker else None

    @property
    def checks(self) -> int:
        return self._validator.checks

    def propagate(self, start: Any, control: Any, seconds: float, result: Any) -> None:
        """Serve as OMPL's state propagator."""
        vehicle, before = self._problem.robot, self._layout.read(start)
        u, steps = (
            [control[i] for i in range(len(vehicle.control_bounds))],
            round(seconds / vehicle.dt),
        )
        self._states.copyFromReals(result, after := self._validator.advanced(before, u, steps))
        self._last_step = (before, after) if steps == 1 else None

    def isValid(self, state: Any) -> bool:
        values, step, self._last_step = self._layout.read(state), self._last_step, None
        if step and step[1] == values:
            return self._validator.allows(*step)
        return self._validator.allows(values)


class ControlSetup(oc.SimpleSetup):
    """A ``SimpleSetup`` whose paths may be kept. OMPL's own frees them when they are dropped."""

    def getSolutionPath(self) -> Any:
        path = self.getProblemDefinition().getSolutionPath()  # This getter shares the ownership.
        return super().getSolutionPath() if path is None else path


def control_setup(problem: VehicleProblem, margin: float = 0.0) -> Any:
    """Return an ``ompl.control.SimpleSetup`` with a problem's equations, distance and goal."""
    vehicle, bounds = problem.robot.padded(margin), problem.space.bounds
    problem = VehicleProblem(vehicle, problem.scene, problem.start, problem.goal, problem.tolerance)
    states = ob.CompoundStateSpace()
    firsts = [k for k in range(vehicle.dimension + 1) if k - 1 not in vehicle.joined]
    for k, last in itertools.pairwise(firsts):
        part = ob.SO2StateSpace() if k in vehicle.angles else box_space(bounds[k:last])
        states.addSubspace(part, vehicle.weights[k])
    controls = oc.RealVectorControlSpace(states, len(vehicle.control_bounds))
    controls.setBounds(box_space(vehicle.control_bounds).getBounds())
    setup = ControlSetup(controls)
    checker = VehicleChecker(si := setup.getSpaceInformation(), problem)
    setup.setStatePropagator(checker.propagate)
    setup.setStateValidityChecker(checker)
    si.setPropagationStepSize(vehicle.dt)
    si.setMinMaxControlDuration(1, _LONGEST_HOLD)
    ends = problem.space.wrapped(np.array([problem.start, problem.goal]))
    setup.setStartAndGoalStates(*map(OmplSpace(si).to_state, ends), problem.tolerance)
    return setup


class _Propagated(Vehicle):
    """A user's propagator and checker. Its distance is never less than that of their space."""

    joined, most_states = (), MAX_SYSTEM_STATES

    def __init__(self, space: OmplSpace) -> None:
        si, controls = space.si, space.si.getControlSpace()
        if space.rotations or not isinstance(controls, oc.RealVectorControlSpace):
            raise InputError("a vehicle needs a RealVectorControlSpace, and states without SO3")
        if not (
            2 <= space.dimension <= self.most_states and controls.getDimension() <= MAX_CONTROLS
        ):
            raise InputError(
                f"a vehicle has 2 to {self.most_states} states and at most {MAX_CONTROLS} controls"
            )
        a, b, control = si.allocState(), si.allocState(), si.allocControl()
        hold, angles = _least_hold(si), list(space.angles)
        dt, last_step = hold * si.getPropagationStepSize(), list[Array]()

        def written(state: Array) -> Any:
            return space.write(a, space.wrapped(state[None])[0])

        def dynamics(state: Array, u: Array) -> Array:
            si.propagate(written(state), filled(control, u), hold, b)
            change = space.read(b) - state
            change[angles] = (change[angles] + math.pi) % (2 * math.pi) - math.pi
            if hold > 1:
                last_step[:] = state.copy(), u.copy(), state + change
            return change / dt

        def is_valid(state: Array) -> bool:
            """A state that a step has just led to also answers for the states within that step."""
            step, last_step[:] = last_step[:], []
            if step and np.allclose(step[2], state, rtol=_ROUNDING, atol=_ROUNDING):
                before, u, _ = step
                return si.propagateWhileValid(written(before), filled(control, u), hold, b) == hold
            return bool(si.isValid(written(state)))

        limits = control_limits(si)
        super().__init__(
            dynamics, space.bounds[2:], limits, dt, weights=np.maximum(space.weights, 1e-6)
        )
        self.angles, self.bodies = space.angles, []
        self.optimised = space.dimension <= MAX_STATES
        self.is_valid = is_valid


def _least_hold(si: Any) -> int:
    """Return for how many steps a control has to be held. Our planners take that as one step."""
    return max(si.getMinControlDuration(), 1)  # It is 0 until the space is set up.


def _known_problem(si: Any) -> VehicleProblem | None:
    """Return the problem of our checker, if our compiled steps are those of the space."""
    problem = getattr(si.getStateValidityChecker(), "compiled_problem", None)
    if problem is None or _least_hold(si) > 1:
        return None
    return problem if _allows(si, problem.robot.control_bounds.T) else None


def control_limits(si: Any) -> Array:
    """Return the (m, 2) limits of a space's controls; none, unless those are real vectors."""
    if not isinstance(controls := si.getControlSpace(), oc.RealVectorControlSpace):
        return np.empty((0, 2))
    bounds = controls.getBounds()
    return np.array([bounds.low, bounds.high]).T


def _allows(si: Any, controls: Array) -> bool:
    """Say whether (n, m) controls are within the limits that a space has now."""
    low, high = control_limits(si).T
    return bool(((low - _ROUNDING <= controls) & (controls <= high + _ROUNDING)).all())


def _controls_of(path: Any, si: Any) -> Array:
    """Return the (n, m) controls of a ``PathControl``."""
    n, m = path.getControlCount(), len(control_limits(si))
    return np.reshape([path.getControl(k)[i] for k in range(n) for i in range(m)], (n, m))


def filled(control: Any, values: Array) -> Any:
    """Write (m,) values into one of OMPL's controls, and return it."""
    for i, value in enumerate(values.tolist()):
        control[i] = value
    return control


def vehicle_in(space: OmplSpace) -> Vehicle:
    """Return the vehicle of a user's control space."""
    known = _known_problem(space.si)
    return known.robot if known else _Propagated(space)


def mismatch(signature: DynamicsSignature, space: OmplSpace) -> str | None:
    """Describe a model's vehicle by how it differs from a script's; None if it does not.

    A model that was trained on the script knows its steps. A shipped one knows derivatives, which a
    propagator with a better integrator than Euler's shows only over a short step.
    """
    si, position = space.si, space.bounds[:2].mean(axis=1)
    if (other := signature.difference(vehicle_in(space), position)) is None:
        return None
    step, least = si.getPropagationStepSize(), si.getMinControlDuration()
    try:
        si.setPropagationStepSize(_SHORT_STEP * step)
        si.setMinControlDuration(1)
        return signature.difference(_Propagated(space), position) and other
    finally:
        si.setPropagationStepSize(step)
        si.setMinControlDuration(least)


def problem_in(space: OmplSpace, start: Array, goal: Array, tolerance: float) -> VehicleProblem:
    """Return a query in a user's control space as a problem."""
    if tolerance < _FINEST_GOAL:
        raise InputError(
            "no controls end exactly at a goal: give setStartAndGoalStates a threshold"
        )
    known = _known_problem(space.si)
    scene = known.scene if known else Boxes(space.bounds[:2])
    return VehicleProblem(vehicle_in(space), scene, start, goal, tolerance)


def to_path(space: OmplSpace, start: Array, controls: Array) -> Any:
    """Return the ``PathControl`` along which the space's own propagator takes some controls."""
    si = space.si
    path, state, after, control = (
        oc.PathControl(si),
        space.to_state(start),
        si.allocState(),
        si.allocControl(),
    )
    path.append(state)
    hold = _least_hold(si)
    for u in controls:
        si.propagate(state, filled(control, u), hold, after)
        path.append(after, control, hold * si.getPropagationStepSize())
        state, after = after, state
    return path


def replays(path: Any, space: OmplSpace, starts: list[list[float]], goal: Any) -> bool:
    """Say whether a space's propagator and checker bear out a ``PathControl`` from a start.

    Unless the goal is None, the path also has to end there.
    """
    return bool(
        (count := path.getStateCount())
        and space.read(path.getState(0)) in starts
        and (goal is None or goal.isSatisfied(path.getState(count - 1)))
        and _allows(space.si, _controls_of(path, space.si))  # OMPL's check does not ask.
        and path.check()
    )


def drives_to_goal(path: Any, space: OmplSpace, starts: list[list[float]], goal: Any) -> bool:
    """Say whether a ``PathControl`` leads from a start to a goal, and keeps within the bounds."""
    states = map(path.getState, range(path.getStateCount()))
    return all(map(space.si.satisfiesBounds, states)) and replays(path, space, starts, goal)
