"""A path that is ready to be timed, and the proof of a spline along it."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mlsbmp.goals.lines import Line
from mlsbmp.protocols import Array
from mlsbmp.timing.corners import without_noise
from mlsbmp.timing.splines import bezier_points
from mlsbmp.verify.clearance import Clearances, Margins
from mlsbmp.verify.tubes import CurveProver
from mlsbmp.verify.validator import Fault

_KEPT, _ROOM = 0.78, 2e-4  # The share of a clearance that rounding keeps, less so many metres.


class Course(NamedTuple):
    """A valid path, with all that its trajectory has to keep to.

    Attributes:
        path: The (n, d) waypoints, no two in a row alike.
        tolerances: For each, how far its corner may be cut, as ``reaches_of`` takes it. The robot
            stops where it is 0, as it is at both ends.
        legs: Waypoints, the first of them 0, each with what proves the motion from there on.
        lines: The first and the last waypoint of each Cartesian move.
        passing: How near the trajectory has to come to every waypoint, in their order.
    """

    path: Array
    tolerances: Array
    legs: Sequence[tuple[int, CurveProver]]
    lines: Sequence[tuple[int, int, Line]] = ()
    passing: float = math.inf

    @classmethod
    def stopping_at(
        cls,
        lines: Sequence[tuple[int, int, Line]],
        waypoints: Array,
        prover: CurveProver,
        precision: float,
        passing: float,
    ) -> "Course":
        """Return the course that stops at both ends of each line, without noise below some size."""
        moves = {(first, last): line for first, last, line in lines}
        stops = sorted({0, len(waypoints) - 1, *itertools.chain(*moves)})
        parts, tolerances, kept = [waypoints[:1]], [np.zeros(1)], []
        for first, last in itertools.pairwise(stops):
            line, begins = moves.get((first, last)), sum(map(len, parts)) - 1
            part = without_noise(waypoints[first : last + 1], -1.0 if line else precision)
            if len(part) > 1:
                inner = line.corner_tolerances(part) if line else np.full(len(part) - 2, math.inf)
                parts.append(part[1:])
                tolerances.append(np.append(np.minimum(inner, passing), 0.0))
                kept += [(begins, begins + len(part) - 1, line)] if line else []
        return cls(np.concatenate(parts), np.concatenate(tolerances), [(0, prover)], kept, passing)

    def then(self, other: "Course", tolerance: float) -> "Course":
        """Return it followed by a course that begins at its end, with a tolerance for the joint."""
        shift = len(self.path) - 1
        between = [tolerance if shift and len(other.path) > 1 else 0.0]
        return Course(
            np.concatenate([self.path, other.path[1:]]),
            np.concatenate([self.tolerances[:-1], between, other.tolerances[1:]]),
            [*self.legs, *((first + shift, prover) for first, prover in other.legs)],
            [*self.lines, *((a + shift, b + shift, line) for a, b, line in other.lines)],
        )

    def end_tolerance(self, end: int) -> float:
        """Return how far a corner at its start (0) or its end (-1) could be cut."""
        at = end % len(self.path)
        return min((x.least_tolerance for *ends, x in self.lines if at in ends), default=math.inf)

    def line_corners(self) -> list[int]:
        """Return the waypoints at which Cartesian moves begin, end or turn sharply."""
        turns = ((a, b, a + line.turns(self.path[a : b + 1])) for a, b, line in self.lines)
        return [k for a, b, inner in turns for k in (a, b, *inner.tolist())]

    def provers_at(self, waypoint: int) -> list[CurveProver]:
        """Return what proves the edges before and after an inner waypoint: one prover, or two."""
        around = ([p for first, p in self.legs if first <= k][-1] for k in (waypoint - 1, waypoint))
        return [*dict.fromkeys(around)]

    def faults(self, controls: Array, places: Array) -> Iterator[Fault]:
        """Yield the faults of a B-spline, at most one from each waypoint to the next.

        Args:
            controls: Its (m, d) control points.
            places: For each of them, its position along the path, counted in waypoints.
        """
        points, count, knots = bezier_points(controls), len(controls) - 3, places[1:-1]
        firsts = [0, *knots_at(places, [first for first, _ in self.legs[1:]]), count]
        for _, prover in self.legs:
            prover.verifier.restore()
        for (_, prover), (first, last) in zip(self.legs, itertools.pairwise(firsts), strict=True):
            last = min(last, count)
            while first < last and (fault := prover.fault(points[3 * first : 3 * last + 1], 3)):
                yield replace(fault, edge=(edge := first + fault.edge))
                first = max(int(np.searchsorted(knots, knots[edge] + 1)), edge + 1)

    @property
    def clearance(self) -> float:
        """The clearance in metres that the last spline without a fault has been proven to keep."""
        return min(prover.verifier.clearance for _, prover in self.legs)


def knots_at(places: Array, waypoints: Any) -> list[int]:
    """Return the knots at which a spline with some places passes some waypoints."""
    around = np.searchsorted(places[1:-1], np.add.outer([-0.25, 0.25], waypoints))
    return (np.maximum(around.sum(axis=0) - 1, 0) // 2).tolist()


def floors_below(measured: Clearances, floors: Margins, comfort: float) -> Margins:
    """Return what a trajectory has to keep of its path's clearance, and at least some floors.

    Nothing is given up of a clearance that is at most half of the comfort that was wanted.
    """
    least, (usual, *zones) = floors[0], measured.margins
    usual = max(_KEPT * usual - _ROOM, min(usual, comfort / 2), least)
    # Next to an end the trajectory stays on the path, so it can keep what that has.
    start, goal = (
        max(min(zone, usual), floor) for zone, floor in zip(zones, floors[1:], strict=True)
    )
    return usual, start, goal
