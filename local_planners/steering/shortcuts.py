"""Shortcutting a trajectory with a controller, in one pass from its start."""

import math

from mlsbmp.dynamics.equations import difference
from mlsbmp.local_planners.steering.controller import FARTHEST, Controller, expected
from mlsbmp.local_planners.steering.rollout import ARRIVED, steer
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import OUT_ROWS, ROWS, kernel
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Propagator

_GAIN = 0.95  # A shortcut may take at most this share of the steps that it replaces.
_LONGEST, _SHORTEST = 5.0, 0.25  # The stretches that are tried, in the controller's time units.
_RATIO = 0.8  # Each is this much of the one tried before.


@kernel(Controller, Propagator, Clock, ROWS, ROWS, OUT_ROWS, OUT_ROWS)
def cut_corners(
    controller: Ptr,
    propagator: Ptr,
    clock: Ptr,
    states: Array,
    controls: Array,
    new_states: Array,
    new_controls: Array,
) -> int:
    """Write a guess with fewer steps and small gaps, and return how many steps it has."""
    plant, n, m, total = propagator.plant, propagator.plant.n, propagator.plant.m, len(controls)
    unit, old, at, written = controller.unit / plant.dt, data(states), 0, 0
    while True:
        x, u = data(new_states) + written * n, data(new_controls) + written * m
        for k in range(n):
            x[k] = old[at * n + k]
            if written > 0 and plant.columns[k].wraps:  # A shortcut may turn the other way round.
                x[k] = x[k - n] + difference(plant, old + at * n, x + -n, k)
        if at == total:
            return written
        length, count = min(_LONGEST * unit * (1 - uniform(controller.random) / 4), total - at), 0
        looks = at == 0 or uniform(controller.random) * unit < 10
        while looks and length >= max(_SHORTEST * unit, 3) and not (count or clock.stopped):
            stretch, length = int(length), _RATIO * length
            target = old + (at + stretch) * n
            if math.hypot(target[0] - x[0], target[1] - x[1]) > 2 * FARTHEST * controller.radius:
                continue
            spend(clock, controller.cost)
            if expected(controller, propagator, x, target) < _GAIN * stretch - 1:
                count = steer(controller, propagator, clock, x, u, target, int(_GAIN * stretch))
                quicker = count + controller.gap * unit / 2 < _GAIN * stretch
                if count and controller.gap < ARRIVED and quicker:
                    at += stretch
                else:
                    count = 0
        if count == 0:
            for i in range(m):
                u[i] = data(controls)[at * m + i]
            at, count = at + 1, 1
        written += count
