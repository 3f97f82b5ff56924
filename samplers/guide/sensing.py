"""What the guide's network is told about a limb, in the workspace and in units of its length.

Vectors are given along three axes: level from the shoulder toward the wrist, to the left, and up.
Nothing depends on the order, the number or the kinds of the joints.
"""

import math

import numpy as np

from mlsbmp.collision.arm.kernels import ClearanceField
from mlsbmp.collision.arm.penalty import rates_along
from mlsbmp.geometry.vectors import Vector, fetch, minus, put, transform
from mlsbmp.native import structs
from mlsbmp.native.kernels import ROWS, SINGLES, inline, kernel, routine
from mlsbmp.native.lanes import WIDTH, lane, minimum, splat, where
from mlsbmp.native.structs import F32x16, Ptr, stack_lanes
from mlsbmp.protocols import Array
from mlsbmp.robots.kinematics import PLACED, place_between
from mlsbmp.samplers.guide.control_points import FOREARM, POINTS, TIP, WRIST, GuidedLimb
from mlsbmp.scenes.obstacles import PROBE, nearest_gap

_PROBES = POINTS + 3
_NEAR, _FAR = 0.08, 0.22  # The radii of the distance probes.
INPUTS = WIDTH * _PROBES + 7 * POINTS + 7
"""Each probe's nearness to obstacles; each point's position, velocity and radius; the target."""


BALL = (F32x16 * 3)(*(F32x16(*row) for row in PROBE))


class Surroundings(structs.Struct):
    """A robot's proxy among obstacles, with nothing relaxed; and the shape of a distance probe."""

    _fields_ = (("field", structs.POINTER(ClearanceField)), ("ball", F32x16 * 3))


@inline
def _position(limb: Ptr, placed: Ptr, point: int) -> Vector:
    at = limb.points + point
    return transform(placed + PLACED * at.frame, fetch(at.centre))


@inline
def _along_axes(v: Vector, x: float, y: float, scale: float) -> tuple[float, float, float]:
    """Return the first lane of a vector along the axes, of which the first is (x, y, 0)."""
    a, b, c = lane(v[0], 0) * scale, lane(v[1], 0) * scale, lane(v[2], 0) * scale
    return a * x + b * y, b * x - a * y, c


@routine
def sense(around: Ptr, limb: Ptr, state: Ptr, target: Ptr, out: Ptr, jacobian: Ptr) -> None:
    """Write the network's inputs, and a row for each of the limb's joints.

    Such a row has the velocities of the control points for a radian of that joint, and then that
    joint's part of the unit vector toward the target.
    """
    arm, n, unit, width = around.field.model.arm, limb.count, 1 / limb.length, 3 * POINTS + 1
    placed, there = stack_lanes(PLACED * arm.frame_count), stack_lanes(PLACED * arm.frame_count)
    place_between(arm, state, state, 0.0, 0.0, splat(0.0), placed)
    place_between(arm, target, target, 0.0, 0.0, splat(0.0), there)
    base, rates = placed + PLACED * limb.shoulder, stack_lanes(arm.dimension)
    shoulder = base[3], base[7], base[11]
    x, y, _ = _along_axes(minus(_position(limb, placed, WRIST), shoulder), 1.0, 0.0, unit)
    size = math.sqrt((x + 1e-9) ** 2 + y * y)
    x, y = (x + 1e-9) / size, y / size

    u, v, w = fetch(around.ball)
    for i in range(_PROBES):
        point = i if i < POINTS else (TIP, WRIST, FOREARM)[i - POINTS]
        reach = (_NEAR if i < POINTS else _FAR) * limb.length
        at, radius = _position(limb, placed, point), reach + limb.points[point].radius
        probe = at[0] + (u * x - v * y) * radius, at[1] + (u * y + v * x) * radius
        gap = nearest_gap(around.field.obstacles, (*probe, at[2] + w * radius), splat(radius))
        structs.store_lanes(out + WIDTH * i, minimum((radius - gap) * (2 / radius), 3.0))
    out += WIDTH * _PROBES

    far = 1e-12
    for j in range(n):
        jacobian[(j + 1) * width - 1] = (
            target[limb.joints[j]] - state[limb.joints[j]]
        ) / limb.units[j]
        far += jacobian[(j + 1) * width - 1] ** 2
    far = math.sqrt(far)
    for j in range(n):
        jacobian[(j + 1) * width - 1] /= far
    # Each of three lanes takes one axis.
    axes = where(1, x, where(2, -y, 0.0)), where(1, y, where(2, x, 0.0)), where(4, 1.0, 0.0)
    for i in range(POINTS):
        at, velocity = _position(limb, placed, i), splat(0.0)
        rates_along(arm, placed, limb.points[i].frame, at, axes, rates)
        for j in range(n):
            rate = rates[limb.joints[j]] * (limb.units[j] * unit)
            put(jacobian + (j * width + 3 * i), (lane(rate, 0), lane(rate, 1), lane(rate, 2)))
            velocity += rate * (3 * jacobian[(j + 1) * width - 1])
        # The hand's points lie close together, so they are told by their offsets from the wrist.
        origin = _position(limb, placed, WRIST) if i < WRIST else shoulder
        put(out, _along_axes(minus(at, origin), x, y, (6 if i < WRIST else 2.5) * unit))
        put(out + 3, (lane(velocity, 0), lane(velocity, 1), lane(velocity, 2)))
        out[6] = 20 * unit * limb.points[i].radius - 1
        out += 7
    for i in range(2):
        way = minus(_position(limb, there, WRIST * i), _position(limb, placed, WRIST * i))
        put(out + 3 * i, _along_axes(way, x, y, 1.5 * unit))
    out[6] = min(far / 2, 3.0) - 1


@kernel(Surroundings, GuidedLimb, ROWS, ROWS, SINGLES, SINGLES)
def sense_all(
    around: Ptr, limb: Ptr, states: Array, targets: Array, out: np.ndarray, jacobians: np.ndarray
) -> None:
    """Write a row of inputs and a row with the Jacobian, for (n, d) states and their targets."""
    d, data = around.field.model.arm.dimension, structs.data
    for i in range(len(states)):
        rows = data(out) + i * INPUTS, data(jacobians) + i * jacobians.shape[1]
        sense(around, limb, data(states) + i * d, data(targets) + i * d, *rows)
