"""The corners of a path: which waypoints matter to its shape, and how far each may be rounded."""

import bisect
import itertools
from typing import NamedTuple

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.robots.pose_goal import Straight

APART = 1e-9
"""Waypoints that are nearer to each other than this count as one."""

_AIM = 0.9  # The share of the tolerance for a corner's parabola. Smoothing takes some more.


class Corners(NamedTuple):
    """A path without the waypoints that add nothing to it.

    Attributes:
        path: (n, d) waypoints, no two in a row alike.
        moves: The straight move that an edge is a part of, by the edge's first waypoint.
        rests: The waypoints at which the robot has to rest: the ends, and those of straight moves.
        tolerance: How near a trajectory has to come to each waypoint.
    """

    path: Array
    moves: dict[int, Straight]
    rests: list[int]
    tolerance: float

    @classmethod
    def of(
        cls, path: Array, lines: list[tuple[int, int, Straight]], precision: float, tolerance: float
    ) -> "Corners":
        """Leave out each waypoint that the edge between two others passes within some precision.

        Otherwise the noise on a dense path, or a waypoint that is all but repeated, would be a
        sharp corner to brake for.

        Args:
            path: (n, d) waypoints.
            lines: The first and last waypoint of each straight move, all of whose waypoints stay.
            precision: The distance in joint space that counts as noise.
            tolerance: How near a trajectory has to come to each of the given waypoints.
        """
        fixed = {0, len(path) - 1, *(k for a, b, _ in lines for k in range(a, b + 1))}
        kept = [0]
        for at, last in itertools.pairwise(sorted(fixed)):
            while at < last:
                at += _longest_edge(path[at : last + 1], precision)
                if np.linalg.norm(path[at] - path[kept[-1]]) > APART:
                    kept.append(at)
        spans = [[bisect.bisect(kept, end) - 1 for end in line[:2]] for line in lines]
        moves = {k: line[2] for span, line in zip(spans, lines, strict=True) for k in range(*span)}
        rests = [0, len(kept) - 1, *itertools.chain(*spans)]
        return cls(path[kept], moves, rests, max(tolerance - precision, 0.0))

    def radii(self) -> Array:
        """Return for each waypoint the greatest distance from it at which the path may bend."""
        steps = np.diff(self.path, axis=0)
        lengths = np.linalg.norm(steps, axis=1)
        radii = np.minimum(np.append(lengths, 0), np.append(0, lengths)) / 2
        # A parabola passes its corner at a quarter of its radius times the change of direction.
        turns = np.linalg.norm(np.diff(steps / lengths[:, None], axis=0), axis=1)
        radii[1:-1] = np.minimum(radii[1:-1], 4 * _AIM * self.tolerance / np.maximum(turns, APART))
        radii[self.rests] = 0
        return radii


def distances_to(point: Array, polyline: Array) -> Array:
    """Return how near each straight line between (n, d) states comes to a point."""
    steps, offsets = np.diff(polyline, axis=0), point - polyline[:-1]
    shares = ((offsets * steps).sum(axis=1) / ((steps**2).sum(axis=1) + 1e-300)).clip(0, 1)
    return np.linalg.norm(offsets - shares[:, None] * steps, axis=1)


def _longest_edge(path: Array, precision: float) -> int:
    """Return a far waypoint that the path leads to in a straight line, without turning back."""

    def strays(last: int) -> bool:
        offsets = path[1 : last + 1] - path[0]
        shares = (offsets @ offsets[-1] / (offsets[-1] @ offsets[-1] + 1e-300)).clip(0, 1)
        passed = np.maximum.accumulate(shares)[:, None] * offsets[-1]
        return bool(((offsets - passed) ** 2).sum(axis=1).max() > precision**2)

    straight, bent = 1, 2
    while bent < len(path) and not strays(bent):
        straight, bent = bent, 2 * bent
    return straight + bisect.bisect(range(straight + 1, min(bent, len(path))), False, key=strays)
