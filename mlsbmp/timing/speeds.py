"""Whether a trajectory keeps the robot's limits on velocity, acceleration and jerk.

Its points are judged by the differences between them, which no smooth motion through them can stay
below; and the curves that controllers draw between them are judged at every instant. Differences
over short times magnify the rounding of a stored trajectory, so each test allows for that.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mlsbmp._support.rounding import rounding_error
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.timing.curves import halves, interpolations
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.validator import Fault

_KINDS = ("position", "velocity", "acceleration", "jerk")
_CURVES = {3: "cubic", 5: "quintic"}
_SPARE = 1 + 2e-6  # The factor allowed on a limit. A motion timed to be at it is off by less.
_HALVINGS = 12  # After so many, a curve's control points are within 1e-6 of its values.


class _Excess(NamedTuple):
    """Where a derivative of some order, 1 for the velocity, is past a joint's limit."""

    edge: int
    fraction: float
    order: int
    joint: int
    value: float
    source: str


def speed_fault(robot: Robot, trajectory: Trajectory) -> Fault | None:
    """Return the first place at which a trajectory in the robot's joint order is too fast."""
    stated = robot.motion_limits
    unlimited = np.full(len(robot.bounds), np.inf)
    limits = np.array([unlimited, stated.velocity, stated.acceleration, stated.jerk])
    columns = trajectory.positions, trajectory.velocities, trajectory.accelerations
    errors, found = np.zeros((3, len(robot.bounds))), list[_Excess]()
    for order, values in enumerate(columns):
        if values is not None:
            errors[order] = _error(trajectory.times, values, limits[order + 1])
            found += _of_points(trajectory.times, values, order, errors[order], _SPARE * limits)
    for controls in interpolations(trajectory):
        found += _of_curves(trajectory.times, controls, errors, _SPARE * limits)
    if not found:
        return None
    first = min(found, key=lambda excess: (excess.edge, excess.order))
    value = f"the {_KINDS[first.order]} of {robot.joint_names[first.joint]} is {first.value:.6g}"
    reason = f"{value} {first.source}, past its limit of {limits[first.order, first.joint]:g}"
    return Fault(reason, None, first.edge, first.fraction)


def _error(times: Array, values: Array, fastest: Array) -> Array:
    """Return by how much each column of (n, d) values may be off, as they and times are rounded."""
    rates = np.abs(np.diff(values, axis=0)) / np.diff(times)[:, None]
    rate = np.minimum(rates.max(axis=0, initial=0), fastest)
    return rounding_error(values).max(axis=0) + rate * rounding_error(times[-1])


def _of_points(
    times: Array, values: Array, given: int, error: Array, limits: Array
) -> Iterator[_Excess]:
    """Yield the excesses in one derivative's values, and in the higher ones that they imply.

    ``given`` is the order of the values, 0 for positions. Higher orders come from divided
    differences. Every second point, every fourth and so on are judged too, since rounding hides
    less there.
    """
    for stride in 2 ** np.arange(max(len(times) - 1, 1).bit_length()):
        when, rates = times[::stride], values[::stride]
        doubt = np.broadcast_to(error, rates.shape)
        for order in range(given, len(_KINDS)):
            if steps := order - given:
                factor = steps / (when[steps:] - when[:-steps])[:, None]
                rates, doubt = factor * np.diff(rates, axis=0), factor * (doubt[1:] + doubt[:-1])
            for row, joint in np.argwhere(np.abs(rates) - doubt > limits[order])[:1].tolist():
                point = row * int(stride)
                edge = min(point, max(len(times) - 2, 0))
                source = "between its points" if steps else "at a point"
                value = abs(rates[row, joint])
                yield _Excess(edge, float(point - edge), order, joint, value, source)
                return


def _of_curves(times: Array, controls: Array, errors: Array, limits: Array) -> Iterator[_Excess]:
    """Judge the derivatives of (n - 1, k, d) Bezier curves from each point to the next."""
    spans, degree = np.diff(times)[:, None], controls.shape[1] - 1
    doubt = errors[0] + errors[1] * spans + errors[2] * spans**2  # A control point's error.
    for order in range(1, len(_KINDS)):
        factor = math.perm(degree, order) / spans**order
        rates = np.diff(controls, order, axis=1) * factor[:, None]
        if past := _first_past(rates, limits[order] + 2**order * factor * doubt):
            edge, fraction, joint, value = past
            source = f"on the {_CURVES[degree]} through its points"
            yield _Excess(edge, fraction, order, joint, value, source)


def _first_past(controls: Array, most: Array) -> tuple[int, float, int, float] | None:
    """Return where (n, k, d) Bezier curves pass (n, d) limits: edge, fraction, joint and value."""
    edges, joints = np.nonzero(np.abs(controls).max(axis=1) > most)
    pieces, begins, span = controls[edges, :, joints][..., None], np.zeros(len(edges)), 1.0
    found = None
    for _ in range(_HALVINGS):
        # A curve passes through its outer control points, and stays within the hull of all.
        sizes, limit = np.abs(pieces[..., 0]), most[edges, joints]
        undecided = sizes.max(axis=1) > limit
        for k, end in np.argwhere(sizes[:, [0, -1]] > limit[:, None])[:1].tolist():
            found = int(edges[k]), float(begins[k] + end * span), int(joints[k]), sizes[k, -end]
            undecided &= edges < edges[k]
        if not undecided.any():
            break
        pieces, span = halves(pieces[undecided]).reshape(-1, *pieces.shape[1:]), span / 2
        edges, joints = edges[undecided].repeat(2), joints[undecided].repeat(2)
        begins = np.add.outer(begins[undecided], [0, span]).ravel()
    return found
