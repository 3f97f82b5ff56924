"""What the optimiser minimises: missing the goal, passing a limit, and nearing an obstacle."""

import math

from mlsbmp.dynamics.equations import TRAILER, difference
from mlsbmp.local_planners.trajopt.intrusion import intrusion
from mlsbmp.maps.curves import wrapped
from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import Ptr, stack_doubles

_MARGIN = 0.02  # Times the size of a body.
_INSET = 0.004  # The share of a limit's range that states aim to stay inside it.
_OBSTACLES, _LIMITS = 3.0, 3.0  # Against 1 for missing the goal.
_NUDGE = 1e-6


@inline
def _add(
    n: int, value: float, slopes: Ptr, columns: Ptr, count: int, gradient: Ptr, hessian: Ptr
) -> None:
    """Add the Gauss-Newton terms of a residual that depends on some columns."""
    for i in range(count):
        gradient[int(columns[i])] += value * slopes[i]
        for j in range(count):
            hessian[int(columns[i]) * n + int(columns[j])] += slopes[i] * slopes[j]


@routine
def penalty(
    propagator: Ptr, x: Ptr, stride: float, derive: bool, gradient: Ptr, hessian: Ptr
) -> float:
    """Return half the summed squares for one state. If asked, add their derivatives.

    ``stride`` is the length of the longest step.
    """
    plant, n, total = propagator.plant, propagator.plant.n, 0.0
    slopes, columns = stack_doubles(3), stack_doubles(3)
    for k in range(n):
        column = plant.columns + k
        inset = min(_INSET * (column.high - column.low), _INSET / column.weight)
        nearest = min(max(x[k], column.low + inset), column.high - inset)
        past = 0.0 if column.wraps else x[k] - nearest
        if past != 0:
            slopes[0], columns[0] = _LIMITS * column.weight, k
            total += (slopes[0] * past) ** 2
            _add(n, slopes[0] * past, slopes, columns, int(derive), gradient, hessian)
    if plant.kind == TRAILER:
        bend, most = wrapped(x[2] - x[3]), plant.hitch * (1 - 2 * _INSET)
        past = bend - min(max(bend, -most), most)
        slopes[0], slopes[1], columns[0], columns[1] = _LIMITS, -_LIMITS, 2, 3
        total += (_LIMITS * past) ** 2
        _add(n, _LIMITS * past, slopes, columns, 2 * int(derive and past != 0), gradient, hessian)
    for k in range(propagator.body_count):
        body, heading = propagator.bodies[k].planar_model, propagator.bodies[k].heading
        yaw = x[heading] if heading >= 0 else 0.0
        size = (body.reach + body.radius) / body.scale
        # Only states are looked at, and the step between two of them cuts a corner by this much.
        margin = _MARGIN * size + math.sqrt(size * size + stride * stride / 4) - size
        depth = intrusion(body, x[0], x[1], yaw, margin)
        total += (_OBSTACLES * depth) ** 2
        if derive and depth > 0:
            for i in range(3):
                dx, dy, turn = _NUDGE * (i == 0), _NUDGE * (i == 1), _NUDGE * (i == 2)
                moved = intrusion(body, x[0] + dx, x[1] + dy, yaw + turn, margin)
                slopes[i] = _OBSTACLES * (moved - depth) / _NUDGE
                columns[i] = i if i < 2 else heading
            _add(n, _OBSTACLES * depth, slopes, columns, 2 + (heading >= 0), gradient, hessian)
    return total / 2


@routine
def miss(plant: Ptr, x: Ptr, goal: Ptr, derive: bool, gradient: Ptr, hessian: Ptr) -> float:
    """Return half the weighted squares of a state's difference from the goal.

    If asked, add their derivatives to the gradient and the Hessian.
    """
    total = 0.0
    for k in range(plant.n):
        weight, error = plant.columns[k].weight ** 2, difference(plant, x, goal, k)
        total += weight * error * error
        if derive:
            gradient[k] += weight * error
            hessian[k * plant.n + k] += weight
    return total / 2
