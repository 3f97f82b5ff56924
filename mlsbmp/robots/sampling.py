"""Distances between bodies and poses of frames at many states, as data to fit models to."""

from collections.abc import Sequence

import numpy as np

from mlsbmp.geometry.distance import PRECISION, aim, nested, solid_gap
from mlsbmp.geometry.vectors import dot, fetch, minus, transform
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import FLOAT, INDEX_ROWS, OUT_ROW, OUT_ROWS, ROWS, kernel, load
from mlsbmp.native.lanes import WIDTH, lane, root
from mlsbmp.native.structs import Ptr, data, stack_doubles, stack_lanes
from mlsbmp.protocols import Array, never
from mlsbmp.robots.kinematics import PLACED, Arm, place_states, relative_pose
from mlsbmp.robots.skeleton import BodyPair


@kernel(Arm, ROWS, INDEX_ROWS, FLOAT, Clock, OUT_ROW)
def _measure(arm: Ptr, states: Array, pairs: Array, cap: float, clock: Ptr, out: Array) -> None:
    """Write the least distance over some pairs of solids at each state; see ``pair_distances``."""
    placed = stack_lanes(PLACED * arm.frame_count)
    pose, direction = stack_doubles(12), stack_doubles(3)
    touch = 2.0 * arm.slack
    for first in range(0, len(states), WIDTH):
        count, found = min(WIDTH, len(states) - first), data(out) + first
        place_states(arm, data(states) + first * arm.dimension, count, placed)
        for i in range(count):
            found[i] = max(cap, touch)
        for p in range(len(pairs)):
            a, b = arm.solids + data(pairs)[2 * p], arm.solids + data(pairs)[2 * p + 1]
            centre_a = transform(placed + PLACED * a.frame, fetch(a.centre))
            centre_b = transform(placed + PLACED * b.frame, fetch(b.centre))
            offset = minus(centre_a, centre_b)
            apart = root(dot(offset, offset)) - (a.radius + b.radius)
            for i in range(count):
                if found[i] > 0.0 and lane(apart, i) < found[i]:
                    relative_pose(placed, i, a, b, pose)
                    aim(b, pose, direction)
                    gap = solid_gap(a, b, pose, 1, found[i], touch, False, direction, clock)
                    if gap < touch or nested(a, b, pose):
                        found[i] = 0.0
                    elif gap < found[i]:
                        found[i] = gap / PRECISION


@kernel(Arm, ROWS, OUT_ROWS)
def _place(arm: Ptr, states: Array, out: Array) -> None:
    """Write the placed frames of each state as one row."""
    size = PLACED * arm.frame_count
    placed = stack_lanes(size)
    for first in range(0, len(states), WIDTH):
        count = min(WIDTH, len(states) - first)
        place_states(arm, data(states) + first * arm.dimension, count, placed)
        for i in range(count):
            for k in range(size):
                data(out)[(first + i) * size + k] = lane(placed[k], i)


KERNELS = (_measure, _place)


def pair_distances(arm: Arm, states: Array, pairs: Sequence[BodyPair], cap: float = 0.0) -> Array:
    """Return the least distance over some pairs of bodies at each of (n, d) states.

    It is 0 exactly where a pair touches, never much above ``cap``, and right to within a tenth.
    """
    load(_measure)
    out, indices = np.empty(len(states)), np.array(pairs, dtype=np.int64).reshape(-1, 2)
    _measure(arm, np.ascontiguousarray(states), indices, cap, Clock.asking(never), out)
    return out


def placed_frames(arm: Arm, states: Array) -> Array:
    """Return the (n, frames, PLACED) frames at (n, d) states, just as the planner places them."""
    load(_place)
    out = np.empty((len(states), PLACED * arm.frame_count))
    _place(arm, np.ascontiguousarray(states), out)
    return out.reshape(len(states), -1, PLACED)
