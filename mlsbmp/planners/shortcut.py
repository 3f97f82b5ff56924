"""Shortening a path, on any motion check."""

import math

from mlsbmp.native.calls import Clock, MotionCheck, motion_free
from mlsbmp.native.kernels import ROWS, kernel, routine
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.planners.tree import blend, copy, distance, uniform
from mlsbmp.planners.workspace import MOST_WAYPOINTS, Workspace
from mlsbmp.protocols import Array

_ROUNDS = 3
# The least gain, as a share of the path's length, that is worth checking a move or a cut for.
_MOVE_GAIN, _CUT_GAIN = 0.003, 0.006
_LOOK = 16  # Waypoints farther ahead than this are tried ever more sparsely.


@routine
def _skip_waypoints(workspace: Ptr, check: Ptr, clock: Ptr) -> None:
    """From each waypoint that is kept, go to the farthest one in sight."""
    d, path, kept, at = workspace.dimension, workspace.path, 1, 0
    while at < workspace.length - 1:
        to = workspace.length - 1
        while to > at + 1 and not motion_free(check, clock, path + (kept - 1) * d, path + to * d):
            to -= 1 + (to - at) // _LOOK
        copy(path + to * d, d, path + kept * d)
        kept, at = kept + 1, to
    workspace.length = kept


@routine
def _move(corner: Ptr, to: Ptr, d: int, tries: int, least: float, check: Ptr, clock: Ptr) -> None:
    """Move a waypoint, or half as far at each further try, if that is free and saves enough."""
    before, after = corner + -d, corner + d
    old = distance(before, corner, d) + distance(corner, after, d)
    for _ in range(tries):
        if old - distance(before, to, d) - distance(to, after, d) <= least:
            return
        if motion_free(check, clock, before, to) and motion_free(check, clock, to, after):
            copy(to, d, corner)
            return
        blend(corner, to, 0.5, d, to)


@routine
def _straighten(corner: Ptr, d: int, least: float, check: Ptr, clock: Ptr) -> None:
    """Draw a waypoint toward the line between its neighbours: as a whole, then joint by joint.

    An obstacle usually pins only some of the joints; the others are wandering for nothing.
    """
    before, after, to = corner + -d, corner + d, stack_doubles(d)
    first, second = distance(before, corner, d), distance(corner, after, d)
    blend(before, after, first / (first + second + 1e-300), d, to)
    blend(corner, to, 0.5, d, to)
    _move(corner, to, d, 1, least, check, clock)
    for k in range(d - 1, -1, -1):
        # The best value shares the joint's travel between the edges as the other joints do.
        first, second = distance(before, corner, d) ** 2, distance(corner, after, d) ** 2
        first = math.sqrt(max(first - (corner[k] - before[k]) ** 2, 0.0))
        second = math.sqrt(max(second - (corner[k] - after[k]) ** 2, 0.0))
        copy(corner, d, to)
        to[k] = before[k] + (after[k] - before[k]) * first / (first + second + 1e-300)
        _move(corner, to, d, 2, least, check, clock)


@routine
def _cut_corner(workspace: Ptr, i: int, least: float, check: Ptr, clock: Ptr) -> bool:
    """Replace a waypoint by one on each of its edges."""
    d, path = workspace.dimension, workspace.path
    corner, enter, leave = path + i * d, stack_doubles(d), stack_doubles(d)
    share = 1.0
    for _ in range(3):
        share *= 0.6
        blend(corner, corner + -d, share * (0.7 + 0.6 * uniform(workspace.random)), d, enter)
        blend(corner, corner + d, share * (0.7 + 0.6 * uniform(workspace.random)), d, leave)
        old = distance(enter, corner, d) + distance(corner, leave, d)
        if old - distance(enter, leave, d) <= least or workspace.length == MOST_WAYPOINTS:
            return False
        if motion_free(check, clock, enter, leave):
            for k in range(workspace.length * d - 1, (i + 1) * d - 1, -1):
                path[k + d] = path[k]
            copy(enter, d, corner)
            copy(leave, d, corner + d)
            workspace.length += 1
            return True
    return False


@kernel(Workspace, MotionCheck, Clock, ROWS)
def shorten(workspace: Ptr, check: Ptr, clock: Ptr, waypoints: Array) -> None:
    """Leave a path that is no longer than a free one, and has the same ends."""
    d, path, total = workspace.dimension, workspace.path, 0.0
    workspace.length = len(waypoints)
    for k in range(waypoints.size):
        path[k] = data(waypoints)[k]
    _skip_waypoints(workspace, check, clock)
    for i in range(1, workspace.length):
        total += distance(path + (i - 1) * d, path + i * d, d)
    for turn in range(_ROUNDS):
        i = 1
        while turn and i < workspace.length - 1:
            i += 1 + int(_cut_corner(workspace, i, _CUT_GAIN * total, check, clock))
        for i in range(1, workspace.length - 1):
            _straighten(path + i * d, d, _MOVE_GAIN * total, check, clock)
        _skip_waypoints(workspace, check, clock)
