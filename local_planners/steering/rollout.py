"""A rollout: a controller drives the true equations toward a target, among the true obstacles."""

import math

from mlsbmp.dynamics.equations import past_limit, step
from mlsbmp.local_planners.steering.controller import CONTROL, Controller, ask, gap_to, respond
from mlsbmp.maps.curves import wrapped
from mlsbmp.native.calls import STATE, Clock, call_kernel, spend
from mlsbmp.native.kernels import OUT_ROWS, ROW, inline, kernel, routine
from mlsbmp.native.structs import Ptr, address, data, stack_doubles
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator, step_free

ARRIVED, REACHED = 0.15, 0.25
"""The gaps within which a controller has come to a whole state, and to a position."""

_EXACT, _PASSING = 0.01, 2 * ARRIVED  # A rollout ends within the first, or leaving the second.
_NUDGE, _INSIDE = 1e-3, 1e-6


@inline
def _limited(plant: Ptr, x: Ptr, column: int) -> float:
    return wrapped(x[2] - x[3]) if column == plant.n else x[column]


@routine
def step_within(plant: Ptr, x: Ptr, u: Ptr, out: Ptr) -> None:
    """Take a step, with the control changed as little as keeps a speed, say, within its limits."""
    slopes, moved = stack_doubles(plant.m), stack_doubles(plant.n)
    step(plant, x, u, out)
    for _ in range(4):
        column = past_limit(plant, out)
        if column < 2:
            return
        low, high = -plant.hitch, plant.hitch
        if column < plant.n:
            low, high = plant.columns[column].low, plant.columns[column].high
        value, inset, squares = _limited(plant, out, column), _INSIDE * (high - low), 0.0
        excess = value - min(max(value, low + inset), high - inset)
        for i in range(plant.m):
            own, before = plant.controls + i, u[i]
            nudge = _NUDGE if 2 * before < own.low + own.high else -_NUDGE
            u[i] += nudge * (own.high - own.low)
            step(plant, x, u, moved)
            slopes[i], u[i] = (_limited(plant, moved, column) - value) / nudge, before
            if before == (own.low if slopes[i] * excess > 0 else own.high):
                slopes[i] = 0.0
            squares += slopes[i] ** 2
        if not 1e-18 < squares < math.inf:
            return
        for i in range(plant.m):
            own = plant.controls + i
            change = excess * slopes[i] / squares * (own.high - own.low)
            u[i] = min(max(u[i] - change, own.low), own.high)
        step(plant, x, u, out)


@inline
def has_arrived(controller: Ptr) -> bool:
    return controller.gap < (ARRIVED if controller.whole else _PASSING)


@kernel(Controller, STATE, STATE)
def roll_out(controller: Ptr, states: Ptr, target: Ptr) -> bool:
    propagator, clock = controller.propagator, controller.clock
    plant, n, m = propagator.plant, propagator.plant.n, propagator.plant.m
    best, enough = 0, _EXACT if controller.whole else REACHED
    controller.gap, controller.steps, controller.blocked = (
        gap_to(controller, plant, states, target),
        0,
        False,
    )
    for t in range(controller.most):
        if controller.gap < enough or clock.stopped:
            break
        x, u = states + t * n, controller.controls + t * m
        if t % controller.hold == 0:
            spend(clock, controller.cost)
            ask(controller, propagator, CONTROL, x, target)
        for i in range(m):
            u[i] = controller.said[i]
        spend(clock, propagator.cost)
        step_within(plant, x, u, x + n)
        if not step_free(propagator, x, x + n):
            controller.blocked = True
            break
        gap, controller.steps = gap_to(controller, plant, x + n, target), t + 1
        if gap < controller.gap:
            controller.gap, best = gap, t + 1
        elif controller.gap < _PASSING and t >= best + 2 * controller.hold:
            break
    controller.nearest = best
    return True


@inline
def steer(
    controller: Ptr, propagator: Ptr, clock: Ptr, states: Ptr, controls: Ptr, target: Ptr, most: int
) -> int:
    """Drive from the first of the states, and return after how many steps it came nearest.

    Those steps are valid. ``controller.gap`` is what was left there. It may have taken more,
    ``controller.steps`` in all, and ``controller.blocked`` says whether the next one failed.
    """
    controller.propagator, controller.clock, controller.controls, controller.most = (
        propagator,
        clock,
        controls,
        most,
    )
    call_kernel(controller.roll_out, address(controller), states, target)
    return controller.nearest


@kernel(Controller, Propagator, Clock, OUT_ROWS, OUT_ROWS, ROW)
def steer_once(
    controller: Ptr, propagator: Ptr, clock: Ptr, states: Array, controls: Array, target: Array
) -> int:
    return steer(
        controller, propagator, clock, data(states), data(controls), data(target), len(controls)
    )


KERNELS = (respond, roll_out)
