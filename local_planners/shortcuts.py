"""Cutting a trajectory's detours with the controller, in one sweep from its start."""

import math

from mlsbmp.dynamics.equations import difference
from mlsbmp.local_planners.pilot import FARTHEST, Pilot, expected
from mlsbmp.local_planners.rollout import ARRIVED, steer
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import OUT_ROWS, ROWS, kernel
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data
from mlsbmp.protocols import Array
from mlsbmp.verify.course import Course

_GAIN = 0.95
_LONGEST, _SHORTEST, _RATIO = 5.0, 0.25, 0.8  # Of a stretch, in times to cross a span.


@kernel(Pilot, Course, Clock, ROWS, ROWS, OUT_ROWS, OUT_ROWS)
def cut_corners(
    pilot: Ptr,
    course: Ptr,
    clock: Ptr,
    states: Array,
    controls: Array,
    new_states: Array,
    new_controls: Array,
) -> int:
    """Write a guess with fewer steps and small gaps, and return how many steps it has."""
    plant, n, m, total = course.plant, course.plant.n, course.plant.m, len(controls)
    unit, old, at, written = pilot.unit / plant.dt, data(states), 0, 0
    while True:
        x, u = data(new_states) + written * n, data(new_controls) + written * m
        for k in range(n):  # A shortcut may turn the other way round.
            turns = written > 0 and plant.columns[k].wraps
            x[k] = (
                x[k - n] + difference(plant, old + at * n, x + -n, k) if turns else old[at * n + k]
            )
        if at == total:
            return written
        length, count = min(_LONGEST * unit * (1 - uniform(pilot.random) / 4), total - at), 0
        looks = at == 0 or uniform(pilot.random) * unit < 10
        while looks and length >= max(_SHORTEST * unit, 3) and not (count or clock.stopped):
            span, length = int(length), _RATIO * length
            target = old + (at + span) * n
            if math.hypot(target[0] - x[0], target[1] - x[1]) > 2 * FARTHEST * pilot.span:
                continue
            spend(clock, pilot.cost)
            if expected(pilot, course, x, target) < _GAIN * span - 1:
                count = steer(pilot, course, clock, x, u, target, int(_GAIN * span))
                if count and pilot.gap < ARRIVED and count + pilot.gap * unit / 2 < _GAIN * span:
                    at += span
                else:
                    count = 0
        if count == 0:
            for i in range(m):
                u[i] = data(controls)[at * m + i]
            at, count = at + 1, 1
        written += count
