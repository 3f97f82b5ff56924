"""Quickest trajectories between two states in empty space, which the controller learns from.

The optimiser is SciPy's SLSQP (Kraft 1988). Its unknowns are the duration and a few controls that
are held in turn; the states and their derivatives come from a compiled rollout.
"""

import math

import numpy as np

from mlsbmp.dynamics.equations import TRAILER, Plant, rate
from mlsbmp.dynamics.signature import DynamicsSignature
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.native.kernels import BOOL, FLOAT, OUT_ROWS, ROW, kernel, load
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.protocols import Array

KNOTS, SUBSTEPS = 12, 4
STEPS = KNOTS * SUBSTEPS
LONGEST = 6.0
"""The longest duration of a trajectory, in times to cross the steering radius."""

_NUDGE = 1e-6
_EFFORT = 0.02  # Against 1 for the duration. It makes the optimum unique where a control is idle.
_EAGERNESS = 2.0  # Scales the cost, and so the first steps, which must not leave what is feasible.
_MET = 2e-3  # The tolerance on the goal and the limits, after scaling.
_ITERATIONS = 80


@kernel(Plant, ROW, FLOAT, BOOL, OUT_ROWS, OUT_ROWS)
def shoot(
    plant: Ptr, unknowns: Array, unit: float, derive: bool, states: Array, out: Array
) -> None:
    """Fill in the states after the first; if asked, also their derivatives at the knots' ends.

    The unknowns are each knot's controls from -1 to 1, and then the duration, in ``unit`` seconds.
    """
    n, m, size = plant.n, plant.m, len(unknowns)
    given, now, moved = stack_doubles(n + m), stack_doubles(n), stack_doubles(n)
    slopes, change = stack_doubles(n * size), stack_doubles(n * size)
    for k in range(n * size):
        slopes[k] = 0.0
    h = unknowns[size - 1] * unit / STEPS
    for t in range(STEPS):
        x, first = data(states) + t * n, t // SUBSTEPS * m
        for k in range(n + m):
            limits = plant.controls + max(k - n, 0)
            share = (1 + unknowns[first + max(k - n, 0)]) / 2
            given[k] = x[k] if k < n else limits.low + share * (limits.high - limits.low)
        rate(plant, given, given + n, now)
        for i in range(n):
            x[n + i] = x[i] + h * now[i]
        if not derive:
            continue
        for k in range(n * size):
            change[k] = 0.0
        for k in range(n + m):
            limits = plant.columns + k if k < n else plant.controls + (k - n)
            before = given[k]
            given[k] += _NUDGE if 2 * before < limits.low + limits.high else -_NUDGE
            rate(plant, given, given + n, moved)
            for i in range(n):
                slope = h * (moved[i] - now[i]) / (given[k] - before)
                if k >= n:
                    change[i * size + first + k - n] += slope * (limits.high - limits.low) / 2
                elif slope != 0:
                    for j in range(size):
                        change[i * size + j] += slope * slopes[k * size + j]
            given[k] = before
        for i in range(n):
            change[i * size + size - 1] += now[i] * unit / STEPS
        for k in range(n * size):
            slopes[k] += change[k]
            data(out)[t // SUBSTEPS * n * size + k] = slopes[k]


class OptimalControl:
    """Solves two-point boundary problems for one vehicle.

    Attributes:
        unit: The seconds in which durations are counted: the time to cross the steering radius.
        size: How many unknowns there are.
    """

    def __init__(self, vehicle: Vehicle, signature: DynamicsSignature) -> None:
        load(shoot)
        self._plant = vehicle.plant(np.zeros((2, 2)))
        self.unit = signature.steering_radius / signature.speed
        (n, m), self._angles = signature.sizes, signature.angles
        self.size, self._states = KNOTS * m + 1, np.empty((STEPS + 1, n))
        self._slopes = np.empty((KNOTS * n, self.size))
        around = np.array([[-1, 1]] * 2) * signature.steering_radius / 3
        low, high = np.vstack([around, vehicle.state_bounds]).T
        self._scales = 2 / (high - low)
        self._scales[self._angles] = 0.5
        # Each row gives a number that has to stay from -1 to 1.
        limited = [k for k in range(2, n) if k not in self._angles]
        self._rows = np.diag(self._scales)[limited]
        self._middles = ((low + high) / 2 * self._scales)[limited]
        if vehicle.kind == TRAILER:
            self._rows, self._middles = np.array([[0, 0, 1, -1]]) / vehicle.hitch, np.zeros(1)
        self._limits = vehicle.control_bounds.T
        self._known: tuple[bytes, bool] = b"", False

    def states(self, start: Array, unknowns: Array, derive: bool = False) -> Array:
        """Return the (STEPS + 1, n) states, which last until the next call."""
        key = start.tobytes() + unknowns.tobytes()
        if key != self._known[0] or derive > self._known[1]:
            self._states[0], self._known = start, (key, derive)
            shoot(self._plant, unknowns, self.unit, derive, self._states, self._slopes)
        return self._states

    def miss(self, start: Array, goal: Array, unknowns: Array) -> Array:
        """Return the (n,) scaled difference between the last state and the goal."""
        error = self.states(start, unknowns)[-1] - goal
        for k in self._angles:
            error[k] = (error[k] + math.pi) % (2 * math.pi) - math.pi
        return error * self._scales

    def room(self, start: Array, unknowns: Array) -> Array:
        """Return numbers that are negative where a state is past a limit."""
        knots = self.states(start, unknowns)[SUBSTEPS::SUBSTEPS]
        shares = (knots @ self._rows.T - self._middles).ravel()
        return np.concatenate([1 - shares, 1 + shares])

    def unknowns(self, controls: Array, duration: float) -> Array:
        """Return the unknowns nearest to (k, m) controls that are held in turn for a duration."""
        (low, high), at = self._limits, (np.arange(STEPS) + 0.5) * len(controls) / STEPS
        knots = controls[at.astype(int)].reshape(KNOTS, SUBSTEPS, -1).mean(axis=1)
        scaled = ((2 * knots - low - high) / (high - low)).clip(-1, 1)
        return np.append(scaled, min(duration, LONGEST))

    def solve(self, start: Array, goal: Array, guess: Array) -> Array | None:
        """Return the unknowns of a locally quickest trajectory, or None."""
        from scipy.optimize import minimize  # Kept off the start-up of planning.

        effort = _EFFORT / (self.size - 1)

        def slopes(z: Array) -> Array:
            self.states(start, z, True)
            return self._slopes.reshape(KNOTS, -1, self.size)

        def room_jacobian(z: Array) -> Array:
            rows = (self._rows @ slopes(z)).reshape(-1, self.size)
            return np.concatenate([-rows, rows])

        def cost_gradient(z: Array) -> Array:
            gradient = 2 * effort * z
            gradient[-1] = 1.0
            return _EAGERNESS * gradient

        arrives = {"type": "eq", "fun": lambda z: self.miss(start, goal, z)}
        arrives["jac"] = lambda z: slopes(z)[-1] * self._scales[:, None]
        within = {"type": "ineq", "fun": lambda z: self.room(start, z), "jac": room_jacobian}
        found = minimize(
            lambda z: _EAGERNESS * (z[-1] + effort * z[:-1] @ z[:-1]),
            guess,
            jac=cost_gradient,
            method="SLSQP",
            bounds=[(-1, 1)] * (self.size - 1) + [(0.01, LONGEST)],
            constraints=[arrives, within] if len(self._rows) else [arrives],
            options={"maxiter": _ITERATIONS, "ftol": 1e-4 * _EAGERNESS},
        ).x
        met = np.abs(self.miss(start, goal, found)).max() < _MET
        return found if met and self.room(start, found).min(initial=0) > -_MET else None
