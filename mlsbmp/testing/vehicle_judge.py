"""An independent judge of controls: the equations of motion in numpy, and shapely's geometry."""

import math

import numpy as np
import shapely

from mlsbmp.dynamics import equations
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.maps.map import Map
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.testing.map_judge import map_judge, outlines

_SLACK = 1e-8  # How far past a limit rounding may take a number.


def _wrapped(angle: Array) -> Array:
    return (angle + math.pi) % (2 * math.pi) - math.pi


def _snake_step(state: Array, u: Array) -> Array:
    """Return the built-in snake's next state. Its 13 points and speeds are complex numbers here."""
    p, v = np.roll(np.ascontiguousarray(state).view(complex).reshape(2, 13), 6, axis=1)
    h, bending = 0.2 / 12, np.diff(np.eye(13), 2, axis=0)
    for _ in range(12):
        v[::4] += h * 28 * (u[::2] + 1j * u[1::2])
        v -= h * 700 * (bending.T @ (bending @ p))
        before, p = p, p + h * v / (1 + 12 * h)
        for first in (0, 1, 0, 1):
            link = p[first + 1 :: 2] - p[first:-1:2]
            pull = (1 - 0.1 / np.abs(link)) * link / 2
            p[first:-1:2] += pull
            p[first + 1 :: 2] -= pull
        v = (p - before) / h
    return np.roll([p, v], -6, axis=1).ravel().view(float)


def _derivative(vehicle: Vehicle, x: Array, u: Array) -> list[float]:
    """Return the derivative of a built-in vehicle's state, by Dynobench's equations."""
    match vehicle.kind:
        case equations.INTEGRATOR1:
            return [*u]
        case equations.INTEGRATOR2:
            return [*x[2:], *u]
        case equations.UNICYCLE1:
            return [u[0] * math.cos(x[2]), u[0] * math.sin(x[2]), u[1]]
        case equations.UNICYCLE2:
            return [x[3] * math.cos(x[2]), x[3] * math.sin(x[2]), x[4], *u]
        case equations.TRAILER:
            wheelbase, hitch, _ = vehicle.constants
            turns = math.tan(u[1]) / wheelbase, math.sin(x[2] - x[3]) / hitch
            return [u[0] * rate for rate in (math.cos(x[2]), math.sin(x[2]), *turns)]
    mass, inertia, arm = vehicle.constants
    first, second = u * mass * 9.81 / 2  # The thrusts of a quadrotor in the plane.
    lift, spin = (first + second) / mass, arm * (first - second) / inertia
    return [*x[3:], -lift * math.sin(x[2]), lift * math.cos(x[2]) - 9.81, spin]


def replay(problem: VehicleProblem, controls: Array) -> Array:
    """Return the (k + 1, n) states that (k, m) controls lead through from the start."""
    vehicle, states = problem.robot, [problem.start.copy()]
    for control in np.array(controls, float):
        state = states[-1].copy()
        if vehicle.dynamics is not None:
            answer = vehicle.dynamics(state, control)
        elif vehicle.kind == equations.SNAKE:
            answer = _snake_step(state, control)
        else:
            answer = _derivative(vehicle, state, control)
        answer = np.array(answer, float)
        states.append(answer if vehicle.stepped else states[-1] + vehicle.dt * answer)
    return np.array(states)


def _touches(problem: VehicleProblem, states: Array) -> bool:
    """Test each body: on a map along its whole way, and among boxes at the states, as Dynobench."""
    vehicle, scene = problem.robot, problem.scene
    for k, (body, heading) in enumerate(vehicle.bodies):
        x = vehicle.places[k] if vehicle.places else 0
        poses = states[:, [x, x + 1] if heading is None else [x, x + 1, heading]]
        if isinstance(scene, Map):
            drive = MapProblem(body, scene, poses[0], poses[-1])
            touching = map_judge(scene).touches(drive, drive.space.wrapped(poses))
        else:
            corners = np.hstack([scene.centres - scene.sizes / 2, scene.centres + scene.sizes / 2])
            boxes = shapely.STRtree(shapely.box(*corners.T))
            touching = boxes.query(outlines(body, poses), "dwithin", body.radius).size > 0
        if touching:
            return True
    return vehicle.is_valid is not None and not all(map(vehicle.is_valid, states))


def _within(values: Array, bounds: Array) -> bool:
    return bool(((bounds[:, 0] - _SLACK <= values) & (values <= bounds[:, 1] + _SLACK)).all())


def controls_fault(problem: VehicleProblem, controls: Array) -> str | None:
    """Return why (k, m) controls do not solve a problem, or None if they do."""
    vehicle, states = problem.robot, replay(problem, controls)
    angles, error = list(vehicle.angles), states[-1] - problem.goal
    states[:, angles], error[angles] = _wrapped(states[:, angles]), _wrapped(error[angles])
    # Numbers that are joined, as x and y are, share a Euclidean norm; the norms are added.
    breaks = [k + 1 for k in range(len(error) - 1) if k not in vehicle.joined]
    miss = sum(np.linalg.norm(part) for part in np.split(vehicle.weights * error, breaks))
    if not _within(np.reshape(controls, (-1, len(vehicle.control_bounds))), vehicle.control_bounds):
        return "a control is outside its limits"
    if not _within(states, problem.space.bounds):
        return "a state is outside its limits"
    if vehicle.kind == equations.TRAILER and (
        np.abs(_wrapped(states[:, 2] - states[:, 3])).max() > vehicle.hitch + _SLACK
    ):
        return "the trailer turns too far from the car"
    if not miss < problem.tolerance:
        return f"the controls end {miss:.4g} from the goal"
    return "the vehicle touches an obstacle" if _touches(problem, states) else None


def vehicle_fault(problem: VehicleProblem, result: Result) -> str | None:
    """Return what is wrong with a result's controls or with the states that it lists."""
    if result.controls is None or len(result.controls) != len(result.path) - 1:
        return "it does not have one control for each step of its path"
    drift, angles = replay(problem, result.controls) - result.path, list(problem.robot.angles)
    drift[:, angles] = _wrapped(drift[:, angles])
    if not np.abs(drift).max() < 1e-6:
        return "its path is not what its controls lead through"
    return controls_fault(problem, result.controls)
