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
"""The gaps, by ``gap_to``, within which a whole state counts as reached, and a position."""

_EXACT = 0.01  # A rollout to a whole state ends within this gap,
_PASSING = 2 * ARRIVED  # and any rollout once it has been within this one and is moving away.
_NUDGE, _INSIDE = 1e-3, 1e-6


@inline
def _limited(plant: Ptr, x: Ptr, column: int) -> float:
    """Return the number that a limit applies to: a state's column, or for column n the hitch."""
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
            limits, before = plant.controls + i, u[i]
            nudge = _NUDGE if 2 * before < limits.low + limits.high else -_NUDGE
            u[i] += nudge * (limits.high - limits.low)
            step(plant, x, u, moved)
            slopes[i], u[i] = (_limited(plant, moved, column) - value) / nudge, before
            if before == (limits.low if slopes[i] * excess > 0 else limits.high):
                slopes[i] = 0.0
            squares += slopes[i] ** 2
        if not 1e-18 < squares < math.inf:
            return
        for i in range(plant.m):
            limits = plant.controls + i
            change = excess * slopes[i] / squares * (limits.high - limits.low)
            u[i] = min(max(u[i] - change, limits.low), limits.high)
        step(plant, x, u, out)


@inline
def has_arrived(controller: Ptr) -> bool:
    """Say whether the controller's last rollout came near enough to its target."""
    return controller.gap < (ARRIVED if controller.whole else _PASSING)


@kernel(Controller, STATE, STATE)
def roll_out(controller: Ptr, states: Ptr, target: Ptr) -> bool:
    """Do the work of ``steer``, whose other arguments are in the controller."""
    propagator, clock = controller.propagator, controller.clock
    plant, n, m = propagator.plant, propagator.plant.n, propagator.plant.m
    best, enough = 0, _EXACT if controller.whole else REACHED
    controller.gap = gap_to(controller, plant, states, target)
    controller.steps, controller.blocked = 0, False
    for t in range(controller.most):
        if controller.gap < enough or clock.stopped:
            break
        x, u = states + t * n, controller.controls + t * m
        if t % controller.hold == 0:
            spend(clock, controller.cost)
            ask(controller, propagator, CONTROL, x, target)
        for i in range(m):
            u[i] = controller.reply[i]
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

    The states and controls of those steps are written, and are valid. ``controller.gap`` is the gap
    that was left there. The rollout may have gone on, for ``controller.steps`` in all, and
    ``controller.blocked`` says whether the step after those failed.
    """
    controller.propagator, controller.clock = propagator, clock
    controller.controls, controller.most = controls, most
    call_kernel(controller.roll_out, address(controller), states, target)
    return controller.nearest


@kernel(Controller, Propagator, Clock, OUT_ROWS, OUT_ROWS, ROW)
def steer_once(
    controller: Ptr, propagator: Ptr, clock: Ptr, states: Array, controls: Array, target: Array
) -> int:
    """Call ``steer`` from Python, for as many steps as ``controls`` has room for."""
    x, u = data(states), data(controls)
    return steer(controller, propagator, clock, x, u, data(target), len(controls))


KERNELS = (respond, roll_out)
