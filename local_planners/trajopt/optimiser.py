"""Closing the gaps of a trajectory by local optimisation of its controls.

A guess is a run of states and controls that need not follow from each other, nor end at the goal.
Iterative LQR over such gaps (after Mastalli et al. 2020) looks for controls that do, with the same
number of steps. It stops at the first that are valid, as it has no other aim.
"""

import math

import numpy as np

from mlsbmp.dynamics.equations import apart, difference, step
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.local_planners.trajopt.penalties import miss, penalty
from mlsbmp.local_planners.trajopt.riccati import backward, linearise
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import FLOAT, INT, ROW, kernel, routine
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, as_table, data, reserve
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator, step_free

_GAPS = 30.0  # How much more a gap counts than missing the goal by as much.
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-2, 1e-7, 1e2
_HALVINGS = 5
_REVIEW, _PROGRESS = 10, 0.85  # It gives up unless so many iterations cut the cost to this share.


class OptimiserState(Struct):
    """The trajectory that is being optimised, and a candidate for the next."""

    _fields_ = (
        ("steps", I64),
        ("stride", F64),  # About the longest distance of a step.
        ("states", POINTER(F64)),
        ("controls", POINTER(F64)),
        ("new_states", POINTER(F64)),
        ("new_controls", POINTER(F64)),
        ("slopes", POINTER(F64)),  # Each step's Jacobian.
        ("gaps", POINTER(F64)),
        ("gains", POINTER(F64)),
    )


def straight_states(vehicle: Vehicle, a: Array, b: Array, steps: int) -> Array:
    """Return a guess of evenly spaced states, which turn the short way."""
    change, angles = b - a, list(vehicle.angles)
    change[angles] = (change[angles] + np.pi) % (2 * np.pi) - np.pi
    return a + np.linspace(0, 1, steps + 1)[:, None] * change


def closed(
    propagator: Propagator,
    clock: Clock,
    states: Array,
    controls: Array,
    goal: Array,
    tolerance: float,
    iterations: int = 100,
) -> tuple[Array, Array] | None:
    """Return valid states and controls from the first of (k + 1, n) states to a goal, or None."""
    (steps, m), n = controls.shape, states.shape[1]
    sizes = n, m, n, m, (n + m) * n, n, m * (n + 1)
    stride = np.quantile(np.hypot(*np.diff(states[:, :2], axis=0).T), 0.9)  # Gaps are longer still.
    work = OptimiserState(steps, stride, *(reserve(F64, (steps + 1) * size) for size in sizes))
    as_table(work.states, states.size)[:] = states.ravel()
    as_table(work.controls, controls.size)[:] = controls.ravel()
    if not optimise(work, propagator, clock, goal, tolerance, iterations):
        return None
    found = as_table(work.states, states.size), as_table(work.controls, controls.size)
    return found[0].reshape(states.shape).copy(), found[1].reshape(controls.shape).copy()


@routine
def _cost(work: Ptr, propagator: Ptr, states: Ptr, goal: Ptr, open_share: float) -> float:
    """Return the cost of some states, with a share of each gap still open."""
    plant, n = propagator.plant, propagator.plant.n
    total = miss(plant, states + work.steps * n, goal, False, goal, goal)
    for t in range(work.steps):
        total += penalty(propagator, states + (t + 1) * n, work.stride, False, goal, goal)
        for k in range(n):
            total += _GAPS * (open_share * plant.columns[k].weight * work.gaps[t * n + k]) ** 2 / 2
    return total


@routine
def _forward(work: Ptr, propagator: Ptr, clock: Ptr, share: float) -> None:
    """Roll out a share of the change, which closes that share of each gap."""
    plant, n, m = propagator.plant, propagator.plant.n, propagator.plant.m
    for k in range(n):
        work.new_states[k] = work.states[k]
    for t in range(work.steps):
        spend(clock, propagator.cost)
        if clock.stopped:
            return
        x, u, old = work.new_states + t * n, work.new_controls + t * m, work.states + t * n
        for i in range(m):
            gains = work.gains + (t * m + i) * (n + 1)
            value = work.controls[t * m + i] + share * gains[n]
            for k in range(n):
                value += gains[k] * difference(plant, x, old, k)
            value = value if math.isfinite(value) else work.controls[t * m + i]
            u[i] = min(max(value, plant.controls[i].low), plant.controls[i].high)
        step(plant, x, u, x + n)
        for k in range(n * (share < 1)):
            x[n + k] -= (1 - share) * work.gaps[t * n + k]


@routine
def _is_valid(work: Ptr, propagator: Ptr, clock: Ptr, goal: Ptr, tolerance: float) -> bool:
    n = propagator.plant.n
    if not apart(propagator.plant, work.states + work.steps * n, goal) < tolerance:
        return False
    for t in range(work.steps):
        if not step_free(propagator, work.states + t * n, work.states + (t + 1) * n):
            return False
        spend(clock, propagator.cost)
        if clock.stopped:
            return False
    return True


@kernel(OptimiserState, Propagator, Clock, ROW, FLOAT, INT)
def optimise(
    work: Ptr, propagator: Ptr, clock: Ptr, target: Array, tolerance: float, iterations: int
) -> bool:
    """Iterate until the trajectory is valid and ends at the target; say whether it did."""
    plant, n, m, goal = propagator.plant, propagator.plant.n, propagator.plant.m, data(target)
    damping, cost, reviewed, moved, whole = _FIRST_DAMPING, math.inf, math.inf, True, False
    for iteration in range(iterations):
        if moved:
            for t in range(work.steps):
                spend(clock, propagator.cost)
                if clock.stopped:
                    return False
                x, slopes = work.states + t * n, work.slopes + t * (n + m) * n
                linearise(plant, x, work.controls + t * m, x + n, slopes, work.gaps + t * n)
            cost = _cost(work, propagator, work.states, goal, 1.0) if iteration == 0 else cost
        if iteration % _REVIEW == 0:
            if not cost < _PROGRESS * reviewed:
                return False
            reviewed = cost
        backward(work, propagator, clock, goal, damping)
        moved, share = False, 2.0
        while not moved and share > 0.5**_HALVINGS:
            share /= 2
            _forward(work, propagator, clock, share)
            new = _cost(work, propagator, work.new_states, goal, 1 - share)
            moved = new < cost or new == 0
        if clock.stopped or damping > _MOST_DAMPING:
            return False
        factor = 0.3 if share == 1 else 1.0 if share == 0.5 else 3.0 if moved else 10.0
        damping = max(damping * factor, _LEAST_DAMPING)
        if moved:
            cost, whole = new, whole or share == 1
            work.states, work.new_states = work.new_states, work.states
            work.controls, work.new_controls = work.new_controls, work.controls
            if whole and _is_valid(work, propagator, clock, goal, tolerance):
                return True
    return False
