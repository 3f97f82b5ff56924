"""Finding the quickest trajectory along a path that can be proven free.

Candidates that cut the corners less and less are tried in order of duration.
"""

import functools
import heapq
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mlsbmp.errors import Error
from mlsbmp.goals.lines import Line
from mlsbmp.protocols import Array
from mlsbmp.timing import schedule
from mlsbmp.timing.corners import Corners, distances_to
from mlsbmp.timing.curves import THIN, curve_fault, trajectory_fault
from mlsbmp.timing.limits import Limits
from mlsbmp.timing.link_speeds import LinkSpeeds
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.constraints import Constraint
from mlsbmp.verify.validator import Fault
from mlsbmp.verify.verifier import Verifier

_SHRINK, _TRIES = 0.6, 9
_SMALLEST = 1e-3  # A bend of a smaller radius is no quicker than a stop.
_SLOWER, _FINER = 1.3, 8
_SPARE = 1.002  # Covers what a link's speed can rise by between the instants that are tested.


class _Draft(NamedTuple):
    """A candidate trajectory.

    Attributes:
        trajectory: The trajectory.
        places: For each control point, its position along the path, counted in waypoints.
        windows: For each control point, the width in periods of the moving average that smoothed
            it.
        missed: The corners that the trajectory does not pass within their tolerance.
    """

    trajectory: Trajectory
    places: Array
    windows: Array
    missed: list[int]


class _Section(NamedTuple):
    """The control points from one rest to the next. The other fields are as in ``_Draft``."""

    controls: Array
    places: Array
    windows: Array
    missed: np.ndarray


def _spline(controls: Array, period: float) -> Any:
    from scipy.interpolate import BSpline  # Kept off the start-up.

    return BSpline(np.arange(-3, len(controls) + 1) * period, controls, 3)


def _driven(controls: Array) -> tuple[Array, Array]:
    """Return ``_FINER`` states a period: on a spline, and on the chords between its knots."""
    knots = np.arange(len(controls) - 2)
    fine = np.linspace(0, knots[-1], _FINER * knots[-1] + 1)
    curve = _spline(controls, 1.0)(fine)
    return curve, np.column_stack([np.interp(fine, knots, joint) for joint in curve[::_FINER].T])


def _missed(
    path: Array, tolerance: float, controls: Array, places: Array, window: int
) -> np.ndarray:
    """Return the corners of a path that a spline, or its chords, do not pass near to in turn."""
    missed = set[int]()
    for states in _driven(controls) if tolerance < math.inf else ():
        reached = 0
        for k in range(1, len(path) - 1):
            # Only the states around a corner count, since a path may come by the same place again.
            first, last = np.searchsorted(places, [k - 0.75, k + 0.75])
            first, last = max(_FINER * (first - window - 2), reached), _FINER * (last + window)
            near = np.flatnonzero(distances_to(path[k], states[first:last]) <= tolerance)
            if len(near):
                reached = first + near[0]
            else:
                missed.add(k)
    return np.array(sorted(missed), int)


def _excess(links: LinkSpeeds, controls: Array, period: float) -> float:
    """Return the greatest share of a link's limit on a spline, and on the chords of its knots."""
    count, curve = len(controls) - 3, _spline(controls, period)
    fine = np.linspace(0, count * period, _FINER * count + 1)
    knots = curve(fine[::_FINER])
    chords = np.diff(knots, axis=0) / period
    cases = (curve(fine), curve(fine, 1)), (knots[:-1], chords), (knots[1:], chords)
    return _SPARE * max(links.used(*case).max() for case in cases)


class Timer:
    """Times a valid path, given as its ``corners``, with a point every ``period`` seconds."""

    def __init__(
        self,
        validator: Verifier,
        constraint: Constraint | None,
        corners: Corners,
        limits: Limits,
        period: float,
    ) -> None:
        self._validator, self._constraint, self._corners = validator, constraint, corners
        self._path, self._limits, self._period = corners.path, limits, period
        self._section = functools.cache(self._time_section)
        self._faults: dict[bytes, Fault | None] = {}

    def quickest(self) -> Trajectory:
        """Return a proven trajectory that passes each corner within the tolerance."""
        widest = enumerate(self._corners.radii())
        radii = np.array([radius and self._free_radius(k, radius) for k, radius in widest])
        drafts = self._rounding_less(radii), self._averaging_less(radii)
        for draft in heapq.merge(*drafts, key=lambda draft: draft.trajectory.duration):
            if not draft.missed and not (fault := self._fault(draft)):
                return draft.trajectory
        assert fault  # The last candidate stays on the proven edges, except for rounding.
        raise Error(f"the path is too tight to time: {fault.reason}; plan with a margin")

    def _free_radius(self, corner: int, radius: float) -> float:
        """Return the greatest radius tried, up to ``radius``, at which a corner's bend is free."""
        for _ in range(_TRIES):
            bend = schedule.bends(self._path[corner - 1 : corner + 2], np.array([radius]))
            if not curve_fault(self._validator, self._constraint, bend, 4 * THIN):
                return radius
            radius *= _SHRINK
        return 0.0

    def _fault(self, draft: _Draft) -> Fault | None:
        trajectory = draft.trajectory
        if (key := trajectory.positions.tobytes()) not in self._faults:
            self._faults[key] = trajectory_fault(self._validator, self._constraint, trajectory)
        return self._faults[key]

    def _rounding_less(self, radii: Array) -> Iterator[_Draft]:
        """Yield candidates with ever sharper corners, until the robot stops at every one.

        Each sharpens the corners that the last one missed, or else the corner nearest to its fault.
        """
        radii = radii.copy()
        while True:
            yield (draft := self._draft(radii, {}))
            if draft.missed:
                radii[draft.missed] *= _SHRINK * (radii[draft.missed] > _SMALLEST)
            elif (fault := self._fault(draft)) and len(rounded := np.flatnonzero(radii)):
                k = rounded[np.abs(rounded - draft.places[fault.edge + 1]).argmin()]
                radii[k] *= _SHRINK**2 * (radii[k] > _SMALLEST)
            else:
                return

    def _averaging_less(self, radii: Array) -> Iterator[_Draft]:
        """Yield candidates with ever narrower moving averages where the last one failed.

        The average that keeps a jerk limit cuts corners. A narrower one cuts less, but is slower.
        """
        widest: dict[int, int] = {}
        while True:
            yield (draft := self._draft(radii, widest))
            if draft.missed:
                at = int(np.searchsorted(draft.places, draft.missed[0]))
            elif fault := self._fault(draft):
                at = fault.edge + 1
            else:
                return
            if draft.windows[at] == 1:
                return
            rests = np.flatnonzero(radii[:-1] == 0)
            first = rests[np.searchsorted(rests, draft.places[at], "right") - 1]
            widest[first] = int(schedule.NARROWER * draft.windows[at])

    def _draft(self, radii: Array, widest: dict[int, int]) -> _Draft:
        sections = [_Section(self._path[[0, 0, 0]], np.zeros(3), np.ones(3), np.empty(0, int))]
        for a, b in itertools.pairwise(np.flatnonzero(radii == 0).tolist()):
            sections.append(self._section(a, widest.get(a), *radii[a + 1 : b]))
        controls, places, windows, missed = map(np.concatenate, zip(*sections, strict=True))
        self._limits.require(controls, self._period)
        points = schedule.spline_through(controls, self._period)
        times = np.array([round(k * self._period, 9) for k in range(len(controls) - 2)])
        trajectory = Trajectory(self._validator.robot.joint_names, times, *points)
        return _Draft(trajectory, places, windows, missed.tolist())

    def _time_section(self, first: int, widest: int | None, *inner: float) -> _Section:
        """Time the path from the rest at waypoint ``first``, given its corners' radii."""
        path = self._path[first : first + len(inner) + 2]
        limits, period, moves = self._limits, self._period, self._corners.moves
        line = Line(self._validator.robot, moves[first]) if first in moves else None
        slower = 1.0
        while True:  # The quicker it is, the more its samples' averages cut across a line's bends.
            sampled = schedule.samples(path, np.array(inner), limits, period, slower, widest)
            states, places, window = sampled
            # A control point that comes three times brings the spline to rest on it.
            rows = [0, 0, *range(len(states)), -1, -1]
            controls, places = states[rows], places[rows]
            if limits.links and (excess := _excess(limits.links, controls, period)) > 1:
                slower *= _SPARE * excess
            elif line and not all(map(line.keeps, _driven(controls))):
                slower *= _SLOWER
            else:
                break
        missed = _missed(path, self._corners.tolerance, controls, places, window)
        windows = np.full(len(rows) - 3, window)
        return _Section(controls[3:], first + places[3:], windows, first + missed)
