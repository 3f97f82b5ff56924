"""The space of poses x, y, yaw, with the motions of a car or of a robot that moves freely."""

import functools
import math
from typing import Any

import numpy as np

from mlsbmp.geometry.space import BLEND, DISTANCE, Space
from mlsbmp.geometry.vectors import copy
from mlsbmp.maps.curves import PIECES, Words, drive, solve, wrapped
from mlsbmp.maps.rounded_poses import skip_loops
from mlsbmp.native.calls import STATE
from mlsbmp.native.kernels import OUT_ROW, OUT_ROWS, ROW, ROWS, inline, kernel, load, routine
from mlsbmp.native.structs import F64, I64, Ptr, Struct, data, stack, stack_doubles
from mlsbmp.protocols import Array

CARS = ("dubins", "reeds-shepp")
FREELY, DUBINS, REEDS_SHEPP = range(3)
_ARC_STEP = 0.1  # Radians between the waypoints of a car's turn.
SHORTEST_PIECE = 1e-4
"""In turning radii. A shorter piece of a curve gets no waypoint."""


class CarSteering(Struct):
    _fields_ = (
        ("kind", I64),
        ("radius", F64),  # A car's turning radius; otherwise the length that a radian counts as.
    )


stack_words = stack(Words)


@inline
def turn_between(a: Ptr, b: Ptr) -> float:
    """Return the shorter turn. Like OMPL, keep the sign of exactly half a turn."""
    turn = b[2] - a[2]
    return turn if abs(turn) <= math.pi else wrapped(turn)


@routine
def _move(steering: Ptr, a: Ptr, b: Ptr, t: float, out: Ptr) -> float:
    """Return the length of a motion, and write the pose a fraction t along it, unless t < 0."""
    if steering.kind == FREELY:
        turn = turn_between(a, b)
        out[0], out[1] = a[0] + t * (b[0] - a[0]), a[1] + t * (b[1] - a[1])
        out[2] = wrapped(a[2] + t * turn)
        return math.sqrt((b[0] - a[0]) ** 2 + (b[1] - a[1]) ** 2) + steering.radius * abs(turn)
    found = stack_words(1)
    found.reverses = steering.kind == REEDS_SHEPP
    solve(found, a, b, steering.radius)
    if t >= 0:
        word, left = found.words + 0, t * found.length
        out[0], out[1], out[2] = a[0], a[1], a[2]
        for k in range(PIECES * (found.count > 0)):
            step = min(left, abs(word.lengths[k]))
            drive(out, word.steering[k], math.copysign(step, word.lengths[k]), steering.radius, out)
            left -= step
        out[2] = wrapped(out[2])
    return found.length * steering.radius


@kernel(CarSteering, STATE, STATE)
def answer(steering: Ptr, message: Ptr, reply: Ptr) -> bool:
    """Answer a compiled planner's request: a distance, an interpolation or an embedding.

    ``message`` holds the kind of request (see ``geometry.space``), a fraction, and two poses.
    """
    a, b = message + 2, message + 5
    if message[0] == DISTANCE:
        reply[0] = _move(steering, a, b, -1.0, reply)
    elif message[0] == BLEND:
        _move(steering, a, b, message[1], reply)
    else:
        reply[0], reply[1] = a[0], a[1]
        reply[2], reply[3] = steering.radius * math.cos(a[2]), steering.radius * math.sin(a[2])
    return True


@kernel(CarSteering, ROWS, ROW, OUT_ROWS)
def _interpolate(steering: Ptr, ends: Array, fractions: Array, out: Array) -> float:
    for i in range(len(fractions)):
        _move(steering, data(ends), data(ends) + 3, fractions[i], data(out) + 3 * i)
    return _move(steering, data(ends), data(ends) + 3, -1.0, stack_doubles(3))


@kernel(CarSteering, ROWS, OUT_ROWS)
def _detail(steering: Ptr, path: Array, out: Array) -> int:
    """Return how many waypoints ``PoseSpace.detailed`` gives, and write those that fit."""
    found, pose, count = stack_words(1), stack_doubles(3), 0
    found.reverses, word = steering.kind == REEDS_SHEPP, found.words + 0
    for edge in range(len(path)):
        begin, end, first = data(path) + 3 * max(edge - 1, 0), data(path) + 3 * edge, count
        solve(found, begin, end, steering.radius)
        copy(begin, pose, 3)
        for k in range(PIECES * (found.count > 0)):
            turn, length = word.steering[k], word.lengths[k]
            steps = (1 + int(abs(length * turn) / _ARC_STEP)) * (abs(length) > SHORTEST_PIECE)
            for step in range(1, steps + 1):
                if count < len(out):
                    drive(pose, turn, length * step / steps, steering.radius, data(out) + 3 * count)
                    out[count, 2] = wrapped(out[count, 2])
                count += 1
            drive(pose, turn, length, steering.radius, pose)
        count = max(count, first + 1)
        if count <= len(out):
            copy(end, data(out) + 3 * (count - 1), 3)
    return count


@kernel(CarSteering, ROWS, OUT_ROW)
def _distances(steering: Ptr, pairs: Array, out: Array) -> None:
    spare = stack_doubles(3)
    for i in range(len(pairs)):
        out[i] = _move(steering, data(pairs) + 6 * i, data(pairs) + (6 * i + 3), -1.0, spare)


KERNELS = (answer, _interpolate, _detail, _distances)


class PoseSpace(Space):
    """SE2, Dubins or Reeds-Shepp space, with the same distances and motions as OMPL's.

    There is one exception, for paths that were rounded: see ``edge_ends``. Compiled planners do
    without it, so the paths that they return are exact.

    Args:
        bounds: (2, 2) limits of x and y.
        car: ``dubins``, ``reeds-shepp`` or None.
        radius: A car's turning radius; otherwise the length that a radian of turning counts as.
    """

    angles, flat = (2,), False

    def __init__(self, bounds: Array, car: str | None, radius: float) -> None:
        load(*KERNELS, *[skip_loops] * (car == "dubins"))
        super().__init__(np.vstack([bounds, (-math.pi, math.pi)]))
        self.car, self.radius, self.weights[2] = car, radius, radius
        self.steering = CarSteering(FREELY if car is None else 1 + CARS.index(car), radius)
        self.compiled, self.straight = (answer, self.steering), 2

    @functools.cached_property
    def extent(self) -> float:
        return math.hypot(*np.ptp(self.bounds[:2], axis=1)) + math.pi * self.radius

    def distance(self, a: Array, b: Array) -> float:
        return _interpolate(self.steering, self._edge(a, b), np.empty(0), np.empty((0, 3)))

    def distances(self, a: Array, b: Array) -> Array:
        """Return the distance from each of (n, 3) states to the same row of others."""
        _distances(self.steering, np.ascontiguousarray(np.hstack([a, b])), out := np.empty(len(a)))
        return out

    def length(self, path: Array) -> float:
        path = np.ascontiguousarray(path, float)
        return sum(self.distances(path[:-1], self.edge_ends(path)).tolist(), 0.0)

    def interpolate(self, a: Array, b: Array, fractions: Any) -> Array:
        return self._between(self._edge(a, b), np.ravel(fractions))

    def edge_ends(self, path: Array) -> Array:
        """Return the (n - 1, 3) poses at which the edges of a contiguous path end.

        Those are its later waypoints. But where a Dubins car would have to drive a loop to make up
        for the rounding of two waypoints, the edge ends within that rounding, without the loop.
        """
        ends = path[1:].copy()
        if self.car == "dubins":
            skip_loops(path, self.radius, ends)
        return ends

    def _edge(self, a: Array, b: Array) -> Array:
        edge = np.array([a, b], float)
        if self.car == "dubins":
            edge[1:] = self.edge_ends(edge)
        return edge

    def _between(self, edge: Array, fractions: Any) -> Array:
        out = np.empty((len(fractions), 3))
        _interpolate(self.steering, edge, np.array(fractions, float), out)
        return out

    def detailed(self, path: Array) -> Array:
        """Return a car's path with a waypoint at each change of steering, and along its turns."""
        if self.car is None:
            return path
        path, out = np.ascontiguousarray(path, float), np.empty((4 * len(path) + 256, 3))
        if (count := _detail(self.steering, path, out)) > len(out):
            _detail(self.steering, path, out := np.empty((count, 3)))
        return out[:count].copy()

    def gears(self, path: Array) -> np.ndarray:
        """Return for each edge of a car's ``detailed`` path: 1 if it is forward, -1 in reverse."""
        if self.car == "dubins":
            return np.ones(len(path) - 1, int)
        steps, yaws = path[1:] - path[:-1], path[:-1, 2]
        return np.where(steps[:, 0] * np.cos(yaws) + steps[:, 1] * np.sin(yaws) < 0, -1, 1)
