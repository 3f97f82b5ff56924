"""Timing a course from one rest to the next, within all limits."""

import numpy as np

from mlsbmp.errors import Error
from mlsbmp.protocols import Array
from mlsbmp.timing import splines
from mlsbmp.timing.course import Course
from mlsbmp.timing.grid import PathGrid
from mlsbmp.timing.limits import Limits
from mlsbmp.timing.schedule import Schedule, schedule_of

_SLOWER_LINE, _SLOWER_WHOLE = 1.3, 1.05
_EFFORT = 0.996  # The share of the limits on torque that is aimed at.
_TIGHTENINGS, _MOST_TRIES = 3, 200
_NO_TERMS = np.empty((0, 0))


class TooTightError(Error):
    """A valid path leaves no room for any trajectory that can be proven."""


def time_section(
    course: Course, first: int, reaches: Array, limits: Limits, widest: int
) -> Schedule:
    """Return the quickest motion from the rest at a waypoint, with places that count from there.

    Args:
        course: The whole course.
        first: That waypoint.
        reaches: For it and the others up to the next rest, how far the path bends around each.
        limits: What to keep.
        widest: The most periods that the moving average may span; 0 for any number.

    Raises:
        OverloadError: If a joint cannot hold the robot somewhere on the way.
    """
    path, torques = course.path[first : first + len(reaches)], limits.torques
    grid, slower, terms = PathGrid.along(path, reaches, limits.rates), 1.0, _NO_TERMS
    efforts, tightenings = _EFFORT * torques.efforts if torques else limits.rates[0], _TIGHTENINGS
    spans = ((max(a - first, 0), min(b - first, len(path) - 1), x) for a, b, x in course.lines)
    lines = [(a, b, x) for a, b, x in spans if a < b]
    if limits.links:
        grid.limit(limits.links.used(*grid.derivatives()[:2]))
    for _ in range(_MOST_TRIES):
        found = schedule_of(
            path, grid, limits.rates, (terms, efforts), limits.period, slower, widest
        )
        if (share := limits.link_share(found.controls)) > 1:
            slower *= 1.002 * share
        elif strayed := [(a, b) for a, b, x in lines if not x.keeps(*_around(found, path, a, b))]:
            for a, b in strayed:  # The quicker it is, the more the average cuts across its bends.
                grid.slow_down(a - 0.5, b + 0.5, _SLOWER_LINE)
        elif not torques or (shares := limits.torque_shares(found.controls)).max() <= 1:
            return found
        elif terms is _NO_TERMS:  # Most motions are within the limits without them.
            terms = torques.terms(grid)
        elif tightenings:
            holding = np.abs(terms[:, -len(efforts) :]).max(axis=0)
            tighter = efforts * np.minimum(_EFFORT / np.maximum(shares, 1e-9), 1.0)
            efforts, tightenings = np.maximum(tighter, (holding + efforts) / 2), tightenings - 1
        else:
            slower *= _SLOWER_WHOLE
    raise TooTightError("the path cannot be timed within its tolerances and the limits on torque")


def _around(found: Schedule, path: Array, first: int, last: int) -> tuple[Array, Array]:
    """Return the part of a spline that covers some waypoints, and the waypoints beside that."""
    places = found.places
    begin = int(np.searchsorted(places, first - 0.5 + 1e-6)) - 2 if first else 0
    end = int(np.searchsorted(places, last + 0.5 - 1e-6)) + 2 if last < len(path) - 1 else None
    controls = found.controls[max(begin, 0) : end]
    return splines.driven(controls), path[max(first - 1, 0) : last + 2]
