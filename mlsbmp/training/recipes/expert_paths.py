"""Making an arm's planned paths fit to be imitated."""

import numpy as np

from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.collision.query_proxy import central_differences
from mlsbmp.protocols import Array

ROOMY = 0.04
"""The clearance that is enough, as a share of the robot's span."""
_SPACING, _PUSH, _PUSHES = 0.1, 0.03, 12  # The first two are in the caller's unit of length.


def lengths_along(path: Array) -> Array:
    """Return how far each of (n, d) waypoints is from the first, along the path."""
    return np.append(0.0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())


def states_along(path: Array, lengths: Array, wanted: Array) -> Array:
    """Return the states at some lengths along a path, given those of its waypoints."""
    return np.stack([np.interp(wanted, lengths, column) for column in path.T], axis=-1)


def centred(path: Array, proxy: ArmProxy, unit: float) -> Array:
    """Return a path in short steps, pushed away from obstacles.

    A shortened path grazes them, so half of all the errors in imitating it would collide.
    """
    lengths, roomy = lengths_along(path), ROOMY * proxy.robot.skeleton.span
    count = min(int(lengths[-1] / (_SPACING * unit)) + 3, 400)
    points = states_along(path, lengths, np.linspace(0, lengths[-1], count))
    inner, (low, high) = points[1:-1], proxy.robot.accepted.T
    now = proxy.clearance(inner)
    for _ in range(_PUSHES):
        need = np.clip(1 - proxy.from_obstacles(inner) / roomy, 0, 1)
        slope, near = np.zeros_like(inner), need > 0
        slope[near] = central_differences(proxy.from_obstacles, inner[near], 0.02 * unit)
        slope *= (need * _PUSH * unit / (np.linalg.norm(slope, axis=1) + 1e-3))[:, None]
        moved = np.clip(inner + slope + 0.15 * (points[2:] + points[:-2] - 2 * inner), low, high)
        after = proxy.clearance(moved)
        better = after > np.minimum(now, 0.1 * roomy)
        inner[better], now[better] = moved[better], after[better]
    return points
