"""Random steps that the online model asks for: past a contact, and out of where a tree is stuck."""

import math

from mlsbmp.collision.online.kernels import MOST_STUCK, LazyState, seem_joined
from mlsbmp.native.kernels import FLOAT, OUT_ROW, ROWS, kernel, routine
from mlsbmp.native.random import Random, normal, uniform
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.planners.core.metric import blend, distance
from mlsbmp.protocols import Array

_TRIES = 8
_AROUND_STUCK = 0.07  # As a share of each column's range.
_LONGEST = 8.0  # Times its step: the most that a bend may add. A car may have to drive a loop.


@routine
def _displace(metric: Ptr, limits: Ptr, state: Ptr, step: Ptr, size: float, out: Ptr) -> None:
    """Write a state that is moved by ``size`` times a step, in shares of each column's range."""
    for k in range(metric.dimension):
        out[k] = state[k] + size * step[k] * (limits[2 * k + 1] - limits[2 * k])
    for k in range(metric.dimension):
        if metric.rotations >> min(k, 63) & 1:
            norm = math.sqrt(out[k] ** 2 + out[k + 1] ** 2 + out[k + 2] ** 2 + out[k + 3] ** 2)
            for j in range(k, k + 4):
                out[j] /= norm
        margin = 1e-12 * (limits[2 * k + 1] - limits[2 * k])  # An angle has to be below pi.
        out[k] = min(max(out[k], limits[2 * k]), limits[2 * k + 1] - margin)


@kernel(LazyState, Random, ROWS, OUT_ROW)
def draw_near_stuck(lazy: Ptr, random: Ptr, bounds: Array, out: Array) -> bool:
    """Write a sample about a state from which a motion was blocked; or say that none was."""
    if not lazy.stuck_count:
        return False
    d = lazy.metric.dimension
    step, which = stack_doubles(d), int(uniform(random) * min(lazy.stuck_count, MOST_STUCK))
    for k in range(d):
        step[k] = normal(random)
    size = _AROUND_STUCK * (0.3 + 1.4 * uniform(random))
    _displace(lazy.metric, data(bounds), lazy.stuck + which * d, step, size, data(out))
    return True


@kernel(LazyState, Random, ROWS, ROWS, FLOAT, FLOAT, OUT_ROW)
def bend(
    lazy: Ptr, random: Ptr, bounds: Array, around: Array, fraction: float, size: float, out: Array
) -> bool:
    """Find a waypoint beside a contact, by way of which two others seem joined.

    ``around`` holds those two, and then the ends of the edge at a fraction of which the contact is.
    """
    metric, d, limits = lazy.metric, lazy.metric.dimension, data(bounds)
    before, after, corner = data(around), data(around) + d, data(out)
    contact, step, travel = stack_doubles(d), stack_doubles(d), stack_doubles(d)
    blend(metric, before + 2 * d, before + 3 * d, fraction, contact)
    for k in range(d):
        travel[k] = (after[k] - before[k]) / (limits[2 * k + 1] - limits[2 * k] + 1e-300)
    length = distance(metric, before, contact) + distance(metric, contact, after)
    for attempt in range(_TRIES):
        along, square = 0.0, 1e-300
        for k in range(d if attempt % 2 == 0 else 0):
            step[k] = normal(random)
            along, square = along + step[k] * travel[k], square + travel[k] ** 2
        norm = 1e-300
        for k in range(d):  # Across the way of travel; and then to the other side.
            step[k] = -step[k] if attempt % 2 else step[k] - travel[k] * along / square
            norm += step[k] ** 2
        _displace(metric, limits, contact, step, size * math.sqrt(d / norm), corner)
        size *= 1.12
        added = distance(metric, before, corner) + distance(metric, corner, after) - length
        if (
            added < _LONGEST * size * lazy.extent
            and seem_joined(lazy, corner, corner)
            and seem_joined(lazy, before, corner)
            and seem_joined(lazy, corner, after)
        ):
            return True
    return False
