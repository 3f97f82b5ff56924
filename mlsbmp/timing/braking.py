"""Coming to rest from a moving state, and beginning another motion meanwhile."""

import math
from collections.abc import Iterator

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.native.kernels import INDEX_ROW, INT, OUT_ROWS, ROWS, inline, kernel, load, routine
from mlsbmp.native.structs import Ptr, stack_doubles
from mlsbmp.protocols import Array
from mlsbmp.timing.limits import Limits
from mlsbmp.timing.schedule import MAX_POINTS
from mlsbmp.timing.splines import joint_past

_GENTLER, _TRIES = 0.9, 16


def braking(state: Array, limits: Limits, kept: Limits, names: list[str]) -> Array | str:
    """Return the control points of the quickest stop, or why no stop keeps the limits.

    The joints come to rest together, so that they move nearly along a line; but one that would
    pass a position limit stops as soon as it can.

    Args:
        state: The (3, d) positions, velocities and accelerations that the spline begins with.
        limits: How hard to brake.
        kept: What has to hold: those limits, or wider ones if the state is past them.
        names: The joints' names.
    """
    load(*KERNELS)
    period, (q, v, a) = limits.period, state
    middle, bend = q - a * (period**2 / 6), a * (period**2 / 2)
    first = np.array([middle - v * period + bend, middle, middle + v * period + bend])
    steps = limits.rates * [[period], [period**2], [period**3]]
    steps[2] = np.minimum(steps[2], 4 * steps[1] + 2 * np.abs(bend))
    for tries in range(_TRIES):
        fewest = np.array([_periods(first, steps, k, MAX_POINTS) for k in range(len(q))])
        if not fewest.all():
            raise InputError(f"stopping would take more than {MAX_POINTS:,} points")
        controls, counts = np.empty((fewest.max() + 4, len(q))), np.full(len(q), fewest.max())
        _brake(first, steps, counts, controls)
        if (late := (controls.clip(*limits.ranges.T) != controls).any(axis=0)).any():
            _brake(first, steps, np.where(late, -fewest, counts), controls)
        if (joint := joint_past(controls, kept.rates, period)) >= 0:
            speeds = f"a velocity of {v[joint]:.4g} and an acceleration of {a[joint]:.4g}"
            return f"with {speeds}, {names[joint]} passes its limits before it can stop"
        if kept.allows(controls):
            return controls
        shares = limits.torque_shares(controls)
        used = np.abs(np.diff(controls[1:], 2, axis=0)).mean(axis=0) * 2
        gentler = (
            np.minimum(steps[1], used + 1e-3 * steps[1]) * _GENTLER / max(shares.max(), 1) ** 0.5
        )
        steps[1] = np.where((shares > 1) | (tries > 2), gentler, steps[1])  # First those at fault.
    if kept.link_share(controls) > shares.max():
        return "a link passes its limit on speed before it can stop"
    return f"{names[shares.argmax()]} passes its limit on effort before it can stop"


def overlapped(
    brake: Array, motion: Array, most: int, limits: Limits
) -> Iterator[tuple[Array, int]]:
    """Yield splines that begin with a stop and end as a motion from there, the quickest first.

    Each is the sum of the two, with the motion beginning some periods before the stop is over. The
    last one has no overlap.

    Args:
        brake: The control points of the stop.
        motion: Those of a motion from the rest that the stop ends in.
        most: The most periods of the motion that may be changed.
        limits: What the sums have to keep.

    Yields:
        The control points of the sum as far as it differs from the motion, and the overlap.
    """
    overlap = min(len(brake) - 3, len(motion) - 3, most)
    while overlap > 0:
        head = brake.copy()
        head[-overlap - 3 :] += motion[: overlap + 3] - motion[0]
        head[-3:] = motion[overlap : overlap + 3]
        if joint_past(head, limits.rates, limits.period) >= 0:
            overlap -= 1 + overlap // 16
        elif not limits.allows(head):
            overlap = 3 * overlap // 4
        else:
            yield head, overlap
            overlap //= 2
    yield brake, 0


@inline
def _change(given: Ptr, count: int, k: int, level: float) -> float:
    """Return the k-th of some second differences that keep near a level, and then are zero."""
    first, most, jerk = given[1], given[2], given[3]
    low = max(first - jerk * k, -jerk * (count + 1 - k), min(-most, first + jerk * k))
    high = min(first + jerk * k, jerk * (count + 1 - k), max(most, first - jerk * k))
    return min(max(level + given[4] * k, low), high)


@routine
def _left(given: Ptr, count: int, level: float) -> float:
    """Return the difference between two control points that is left after those."""
    step = given[0]
    for k in range(1, count + 1):
        step += _change(given, count, k, level)
    return step


@inline
def _read(first: Array, steps: Array, joint: int, given: Ptr) -> float:
    """Write a joint's two differences and its limits, and return a level that no change reaches."""
    given[0] = first[2, joint] - first[1, joint]
    given[1] = given[0] - (first[1, joint] - first[0, joint])
    given[2], given[3], given[4] = steps[1, joint], steps[2, joint], 0.0
    return given[2] + abs(given[1])


@kernel(ROWS, ROWS, INT, INT)
def _periods(first: Array, steps: Array, joint: int, most: int) -> int:
    """Return the fewest changes with which a joint comes to rest; 0 if far more than ``most``."""
    given, enough, too_few = stack_doubles(5), 0, 0
    far = _read(first, steps, joint, given)
    while not enough or enough - too_few > 1:
        count = (enough + too_few) // 2 if enough else 2 * too_few + 1
        if count > 2 * most:
            return 0
        stops = abs(given[1]) <= given[3] * (count + 1)
        stops = stops and _left(given, count, -far) <= 0 and _left(given, count, far) >= 0
        enough, too_few = (count, too_few) if stops else (enough, count)
    return enough


@kernel(ROWS, ROWS, INDEX_ROW, OUT_ROWS)
def _brake(first: Array, steps: Array, counts: Array, controls: Array) -> None:
    """Stop each joint in so many changes; if the count is negative, in the least distance."""
    given = stack_doubles(5)
    for joint in range(first.shape[1]):
        high, count = _read(first, steps, joint, given), abs(counts[joint])
        if counts[joint] < 0:  # The level rises, so that the hardest braking comes first.
            given[4], high = math.copysign(given[3], given[0]), high + count * given[3]
        low, step = -high, given[0]
        for _ in range(64):
            level = (low + high) / 2
            low, high = (level, high) if _left(given, count, level) < 0 else (low, level)
        for k in range(3):
            controls[k, joint] = first[k, joint]
        for k in range(1, len(controls) - 2):
            step = step + _change(given, count, k, high) if k < count else 0.0
            controls[k + 2, joint] = controls[k + 1, joint] + step


KERNELS = (_periods, _brake)
