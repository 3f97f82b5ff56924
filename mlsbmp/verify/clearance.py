"""Proving an arm's whole path, and measuring its clearance by lowering a margin until it holds.

A path's *comfort* says from 0 to 1 how much it has of the clearance that is wanted.
"""

from typing import NamedTuple

from mlsbmp.native.calls import Clock, MotionCheck, motion_free
from mlsbmp.native.kernels import INT, OUT_ROW, ROWS, inline, kernel, shared
from mlsbmp.native.structs import Ptr, data
from mlsbmp.protocols import Array
from mlsbmp.verify.proof import RUNG, ArmWorld, measure_motion

Margins = tuple[float, float, float]
"""Metres to keep in general, near a path's start, and near its goal."""

VALID, PAST_LIMITS = -1, -2
_TIGHT = RUNG**4  # The share of the clearance that is sought if an end does not have all of it.


class Clearances(NamedTuple):
    """The proven clearance of a valid path.

    Attributes:
        margins: What it keeps in general, near its start, and near its goal.
        ends: What the start itself has, and the goal.
    """

    margins: Margins
    ends: tuple[float, float]


@shared
def sought(ends: tuple[float, float], wanted: float) -> float:
    """Return the margin to keep away from a path's ends, given what those have."""
    return wanted if min(ends) >= wanted else wanted * _TIGHT


@shared
def comfort_of(margins: Margins, ends: tuple[float, float], wanted: float) -> float:
    """Return from 0 to 1 how well some margins do, beside what is wanted and the ends allow."""
    comfort = margins[0] / sought(ends, wanted) if wanted else 1.0
    for end in range(2):
        comfort = min(comfort, margins[1 + end] / ends[end] if ends[end] else 1.0)
    return min(comfort, 1.0)


@inline
def _within(limits: Array, path: Array) -> bool:
    states, d = data(path), len(limits)
    for i in range(len(path) * d):
        limit = data(limits) + 2 * (i % d)
        if not limit[0] <= states[i] <= limit[1]:
            return False
    return True


# It does not take the world, whose type numba would need 2 µs to recognise in each call.
@kernel(MotionCheck, Clock, ROWS, ROWS)
def first_failure(check: Ptr, clock: Ptr, limits: Array, path: Array) -> int:
    """Return the first waypoint that is not proven to be reached."""
    states, d = data(path), len(limits)
    if not _within(limits, path):
        return PAST_LIMITS
    for i in range(len(path)):
        if not motion_free(check, clock, states + max(i - 1, 0) * d, states + i * d):
            return i
    return VALID


@kernel(ArmWorld, MotionCheck, ROWS, ROWS, INT, OUT_ROW, releases_gil=True)
def measure_path(
    world: Ptr, check: Ptr, limits: Array, path: Array, count: int, found: Array
) -> int:
    """Do the same while lowering the margins.

    ``found`` gets the margins of the two ends, unless it has them already, as its first number is
    not negative; and then the edge and the fraction of it at which a margin has last failed.
    """
    states, d, usual = data(path), len(limits), world.margins[0]
    found[2], found[3] = 0.0, 0.0
    if not _within(limits, path):
        return PAST_LIMITS
    for end in range(2):
        world.margins[1 + end] = usual if found[0] < 0 else found[end]
    for end in range(2 if found[0] < 0 else 0):
        state = states + end * (len(path) - 1) * d
        world.margins[1 + end] = usual * (1 - 1e-12)  # Only a lower margin makes a zone.
        is_free = motion_free(check, world.clock, state, state)
        if is_free:
            world.margins[1 + end] = usual
        else:
            if usual > world.floors[0]:  # A hard margin is lowered only as far as it has to be.
                world.margins[1 + end] = max(usual * _TIGHT, world.floors[1 + end])
            is_free = measure_motion(world, check, state, state)
        found[end] = world.margins[1 + end] = max(world.margins[1 + end], world.floors[1 + end])
        if not (is_free or (end and count)):
            return 0
    if count > 1:  # More room than this adds neither to the comfort nor to the clearance.
        world.margins[0] = max(sought((found[0], found[1]), usual), world.floors[0])
    for i in range(1, count):
        is_free = measure_motion(world, check, states + (i - 1) * d, states + i * d)
        if not is_free or world.tightest >= 0:
            found[2], found[3] = i - 1, world.tightest if is_free else world.fraction
        if not is_free:
            return i
    return VALID
