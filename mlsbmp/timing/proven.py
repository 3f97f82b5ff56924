"""The quickest trajectory along a path that can be proven, among ever more careful ones."""

import functools
import heapq
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mlsbmp.errors import Error
from mlsbmp.goals.lines import Line
from mlsbmp.protocols import Array
from mlsbmp.timing import schedule
from mlsbmp.timing.curves import THIN, curve_fault, trajectory_fault
from mlsbmp.timing.limits import Limits
from mlsbmp.timing.link_speeds import LinkSpeeds
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.constraints import Constraint
from mlsbmp.verify.truth import Fault
from mlsbmp.verify.verifier import Verifier

_SHRINK, _TRIES = 0.6, 9
_SMALLEST = 1e-3  # A bend of a smaller radius is no quicker than a stop.
_SLOWER, _FINER = 1.3, 8
_SPARE = 1.002  # Covers what a link's speed can rise by between the instants that are tested.


class _Draft(NamedTuple):
    """A trajectory; and at each control point, its waypoint and its moving average's window."""

    trajectory: Trajectory
    places: Array
    windows: Array


def _keeps(line: Line, controls: Array) -> bool:
    """Say whether a spline, and the chords between its knots, stay on a line."""
    positions, velocities, _ = schedule.spline_through(controls, 1.0)
    times = np.arange(len(positions), dtype=float)
    fine = np.linspace(0, times[-1], _FINER * (len(times) - 1) + 1)
    return all(
        line.keeps(Trajectory([], times, positions, own).at(fine)) for own in (velocities, None)
    )


def _excess(links: LinkSpeeds, controls: Array, period: float) -> float:
    """Return the greatest share of a link's limit on a spline, and on the chords of its knots."""
    from scipy.interpolate import BSpline  # Kept off the start-up.

    count = len(controls) - 3
    curve = BSpline(np.arange(-3, count + 4) * period, controls, 3)
    fine = np.linspace(0, count * period, _FINER * count + 1)
    knots = curve(fine[::_FINER])
    chords = np.diff(knots, axis=0) / period
    cases = (curve(fine), curve(fine, 1)), (knots[:-1], chords), (knots[1:], chords)
    return _SPARE * max(links.used(*own).max() for own in cases)


class Timer:
    """Times a path without repeats, whose straight moves are given by their edges."""

    def __init__(
        self,
        truth: Verifier,
        constraint: Constraint | None,
        path: Array,
        moves: dict[int, Any],
        limits: Limits,
        period: float,
    ) -> None:
        self._truth, self._constraint, self._path = truth, constraint, path
        self._moves, self._limits, self._period = moves, limits, period
        self._section = functools.cache(self._time_section)
        self._faults: dict[bytes, Fault | None] = {}

    def quickest(self, radii: Array) -> Trajectory:
        """Return a proven trajectory that rounds each corner by some radius at the most."""
        radii = np.array([own and self._free_radius(k, own) for k, own in enumerate(radii)])
        drafts = self._rounding_less(radii), self._averaging_less(radii)
        for draft in heapq.merge(*drafts, key=lambda own: own.trajectory.duration):
            if not (fault := self._fault(draft)):
                return draft.trajectory
        assert fault  # The last that rounds less is on the proven edges, but for rounding.
        raise Error(f"the path is too tight to time: {fault.reason}; plan with a margin")

    def _free_radius(self, corner: int, radius: float) -> float:
        for _ in range(_TRIES):
            bend = schedule.bends(self._path[corner - 1 : corner + 2], np.array([radius]))
            if not curve_fault(self._truth, self._constraint, bend, 4 * THIN):
                return radius
            radius *= _SHRINK
        return 0.0

    def _fault(self, draft: _Draft) -> Fault | None:
        if (key := draft.trajectory.positions.tobytes()) not in self._faults:
            self._faults[key] = trajectory_fault(self._truth, self._constraint, draft.trajectory)
        return self._faults[key]

    def _rounding_less(self, radii: Array) -> Iterator[_Draft]:
        """Sharpen the corner that is nearest to each fault, until the robot stops at all."""
        radii = radii.copy()
        while True:
            yield (draft := self._draft(radii, {}))
            if not (fault := self._fault(draft)) or not len(rounded := np.flatnonzero(radii)):
                return
            k = rounded[np.abs(rounded - draft.places[fault.edge + 1]).argmin()]
            radii[k] *= _SHRINK**2 * (radii[k] > _SMALLEST)

    def _averaging_less(self, radii: Array) -> Iterator[_Draft]:
        """A jerk limit's moving average cuts corners; a narrower one, at less speed, cuts less."""
        widest: dict[int, int] = {}
        while True:
            yield (draft := self._draft(radii, widest))
            if not (fault := self._fault(draft)) or draft.windows[fault.edge + 1] == 1:
                return
            rests = np.flatnonzero(radii[:-1] == 0)
            first = rests[np.searchsorted(rests, draft.places[fault.edge + 1], "right") - 1]
            widest[first] = int(schedule.NARROWER * draft.windows[fault.edge + 1])

    def _draft(self, radii: Array, widest: dict[int, int]) -> _Draft:
        parts = [(self._path[[0, 0, 0]], np.zeros(3), np.ones(3))]
        for a, b in itertools.pairwise(np.flatnonzero(radii == 0).tolist()):
            parts.append(self._section(a, widest.get(a), *radii[a + 1 : b]))
        controls, places, windows = (np.concatenate(own) for own in zip(*parts, strict=True))
        self._limits.require(controls, self._period)
        points = schedule.spline_through(controls, self._period)
        times = np.array([round(k * self._period, 9) for k in range(len(controls) - 2)])
        return _Draft(Trajectory(self._truth.robot.joint_names, times, *points), places, windows)

    def _time_section(
        self, first: int, widest: int | None, *inner: float
    ) -> tuple[Array, Array, Array]:
        """Return the control points from one rest to the next, their places and their window."""
        own, limits, period = self._path[first : first + len(inner) + 2], self._limits, self._period
        line = Line(self._truth.robot, self._moves[first]) if first in self._moves else None
        slower = 1.0
        while True:  # The quicker it is, the more its samples' averages cut across a line's bends.
            states, places, window = schedule.samples(
                own, np.array(inner), limits, period, slower, widest
            )
            # A control point that comes three times brings the spline to rest on it.
            rows = [0, 0, *range(len(states)), -1, -1]
            if limits.links and (excess := _excess(limits.links, states[rows], period)) > 1:
                slower *= _SPARE * excess
            elif line and not _keeps(line, states[rows]):
                slower *= _SLOWER
            else:
                return states[rows[3:]], first + places[rows[3:]], np.full(len(rows) - 3, window)
