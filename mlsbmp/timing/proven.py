"""Finding the quickest trajectory along a course that can be proven free.

Candidates that cut the corners less and less are tried in order of duration.
"""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array
from mlsbmp.timing import corners, grid, schedule, splines
from mlsbmp.timing.course import Course
from mlsbmp.timing.limits import Limits
from mlsbmp.timing.section import TooTightError, time_section
from mlsbmp.verify import tubes
from mlsbmp.verify.validator import Fault

KERNELS = (*corners.KERNELS, *grid.KERNELS, *schedule.KERNELS, *splines.KERNELS, *tubes.KERNELS)

_SHRINK, _TRIES = 0.6, 9
_FLOWING = 1.1  # A motion may take so much longer, if that saves its stops.
_SMALLEST = 1e-3  # A bend of a smaller reach is no quicker than a stop.


class Draft(NamedTuple):
    """A motion within the limits, as a uniform cubic B-spline.

    Attributes:
        controls: Its (m, d) control points.
        places: For each of them, its position along the path, counted in waypoints.
        windows: The width in periods of the moving average, by the rest that it is used from.
        reaches: For each waypoint, how far the path bends before and after it.
        missed: The corners that it does not pass within the course's tolerance.
    """

    controls: Array
    places: Array
    windows: dict[int, int]
    reaches: Array
    missed: list[int]


class Timer:
    """Times one course within some limits."""

    def __init__(self, course: Course, limits: Limits) -> None:
        load(*KERNELS)
        self._course, self._limits = course, limits
        self._reaches = corners.reaches_of(course.path, course.tolerances)
        self._sections: dict[tuple, Draft] = {}
        self._faults: dict[bytes, list[Fault]] = {}

    def widest(self) -> Draft:
        """Return the motion with each corner cut as far as its tolerance allows, not yet proven."""
        return self.draft(self.halting(self._reaches))

    def quickest(self) -> Draft:
        """Return a proven motion, which passes each corner within the tolerance."""
        reaches = self._reaches.copy()
        for corner in np.flatnonzero(reaches[:, 0]).tolist():
            reaches[corner] *= self._free_share(corner)
        reaches = self.halting(reaches)
        drafts = self._rounding_less(reaches), self._averaging_less(reaches)
        for draft in heapq.merge(*drafts, key=lambda draft: len(draft.controls)):
            if not draft.missed and not (faults := self._faults_of(draft)):
                return draft
        # The last candidate stays on the proven edges, except for rounding.
        raise TooTightError(
            f"the path is too tight to time: {faults[0].reason}; plan with a margin"
        )

    def halting(self, reaches: Array) -> Array:
        """Return some (n, 2) bends; without those at the corners of lines if stops are far quicker.

        A low limit on jerk, or a long period, makes it slow to take a corner within a tolerance.
        """
        if not reaches[halts := self._course.line_corners()].any():
            return reaches
        (stopping := reaches.copy())[halts] = 0.0
        with_stops, without = (len(self.draft(x).controls) for x in (stopping, reaches))
        return stopping if _FLOWING * with_stops < without else reaches

    def _free_share(self, corner: int) -> float:
        """Return the greatest share of a corner's reach, of those tried, whose bend is free."""
        provers = self._course.provers_at(corner)
        for share in (_SHRINK**k for k in range(_TRIES)):
            bend = corners.bend_at(self._course.path, corner, share * self._reaches[corner])
            if any(prover.bend_is_free(bend) for prover in provers):
                return share
        return 0.0

    def _faults_of(self, draft: Draft) -> list[Fault]:
        if (key := draft.controls.tobytes()) not in self._faults:
            self._faults[key] = [*self._course.faults(draft.controls, draft.places)]
        return self._faults[key]

    def _failing(self, draft: Draft) -> Array:
        """Return the places of the corners that a draft misses, or else those of its faults."""
        if draft.missed:
            return np.array(draft.missed, float)
        return draft.places[[fault.edge + 1 for fault in self._faults_of(draft)]]

    def _rounding_less(self, reaches: Array) -> Iterator[Draft]:
        """Yield candidates with ever sharper corners where the last one failed, down to stops."""
        reaches = reaches.copy()
        while True:
            yield (draft := self.draft(reaches))
            if not len(rounded := np.flatnonzero(reaches[:, 0])):
                return
            nearest = np.searchsorted((rounded[1:] + rounded[:-1]) / 2, self._failing(draft))
            some = np.unique(rounded[nearest])
            factor = _SHRINK if draft.missed else _SHRINK**2
            reaches[some] *= factor * (reaches[some].min(axis=1, keepdims=True) > _SMALLEST)

    def _averaging_less(self, reaches: Array) -> Iterator[Draft]:
        """Yield candidates with ever narrower moving averages where the last one failed.

        The average that keeps a jerk limit cuts corners. A narrower one cuts less, but is slower.
        """
        widest: dict[int, int] = {}
        while True:
            yield (draft := self.draft(reaches, widest))
            rests = np.array([*draft.windows])
            for first in rests[np.searchsorted(rests, self._failing(draft), "right") - 1].tolist():
                if draft.windows[first] == 1:
                    return
                widest[first] = int(schedule.NARROWER * draft.windows[first])

    def draft(self, reaches: Array, widest: dict[int, int] | None = None) -> Draft:
        """Return the motion with some (n, 2) bends and limits on its windows, not yet proven."""
        parts = [Draft(self._course.path[[0, 0, 0]], np.zeros(3), {0: 1}, reaches, [])]
        for a, b in itertools.pairwise(np.flatnonzero(reaches[:, 0] == 0).tolist()):
            key = a, widest.get(a, 0) if widest else 0, reaches[a : b + 1].tobytes()
            if key not in self._sections:
                self._sections[key] = self._section(a, reaches[a : b + 1], key[1])
            parts.append(self._sections[key])
        controls, places, windows, _, missed = zip(*parts, strict=True)
        joined = {first: width for some in windows for first, width in some.items()}
        lost = [*itertools.chain(*missed)]
        return Draft(np.concatenate(controls), np.concatenate(places), joined, reaches.copy(), lost)

    def _section(self, first: int, reaches: Array, widest: int) -> Draft:
        """Time the course from one rest to the next, but for the three points of the first rest."""
        course = self._course
        controls, places, window = time_section(course, first, reaches, self._limits, widest)
        path = course.path[first : first + len(reaches)]
        missed = splines.missed_corners(path, course.passing, controls, places, window)
        lost = [first + k for k in missed]
        return Draft(controls[3:], first + places[3:], {first: window}, reaches, lost)
