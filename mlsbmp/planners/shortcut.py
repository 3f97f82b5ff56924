"""Shortening a path, on any motion check."""

import os

from mlsbmp.native.calls import Clock, MotionCheck, motion_free
from mlsbmp.native.kernels import ROWS, kernel, routine
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.planners.tree import blend, distance, uniform
from mlsbmp.planners.workspace import MOST_WAYPOINTS, Workspace
from mlsbmp.protocols import Array

_ROUNDS = int(os.environ.get("ROUNDS", 2))
_GAIN = float(os.environ.get("GAIN", 0.005))
_CUT = float(os.environ.get("CUT", 0.5))
_HALVE = int(os.environ.get("HALVE", 1))
_LOOK = 16


@routine
def _skip_waypoints(workspace: Ptr, check: Ptr, clock: Ptr) -> None:
    """From each waypoint that is kept, go to the farthest one in sight."""
    d, path, kept, at = workspace.dimension, workspace.path, 1, 0
    while at < workspace.length - 1:
        to = workspace.length - 1
        while to > at + 1 and not motion_free(check, clock, path + (kept - 1) * d, path + to * d):
            to -= 1 + (to - at) // _LOOK
        blend(path + to * d, path + to * d, 0.0, d, path + kept * d)
        kept, at = kept + 1, to
    workspace.length = kept


@routine
def _move(corner: Ptr, to: Ptr, d: int, least: float, check: Ptr, clock: Ptr) -> bool:
    """Move a waypoint, if that is free and saves at least some length."""
    before, after = corner + -d, corner + d
    old = distance(before, corner, d) + distance(corner, after, d)
    if old - distance(before, to, d) - distance(to, after, d) < least:
        return True
    if not (motion_free(check, clock, before, to) and motion_free(check, clock, to, after)):
        return False
    blend(to, to, 0.0, d, corner)
    return True


@routine
def _straighten(corner: Ptr, d: int, least: float, check: Ptr, clock: Ptr) -> None:
    """Draw a waypoint toward the line between its neighbours, one joint at a time.

    An obstacle usually pins only some of the joints; the others are wandering for nothing.
    """
    before, after, to = corner + -d, corner + d, stack_doubles(d)
    for k in range(d - 1, -1, -1):
        blend(corner, corner, 0.0, d, to)
        first, second = distance(before, corner, d), distance(corner, after, d)
        first = max(first * first - (corner[k] - before[k]) ** 2, 0.0) ** 0.5
        second = max(second * second - (corner[k] - after[k]) ** 2, 0.0) ** 0.5
        to[k] = before[k] + (after[k] - before[k]) * first / (first + second + 1e-300)
        for _ in range(1 + _HALVE):
            if _move(corner, to, d, least, check, clock):
                break
            to[k] = 0.5 * (to[k] + corner[k])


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
            blend(enter, enter, 0.0, d, corner)
            blend(leave, leave, 0.0, d, corner + d)
            workspace.length += 1
            return True
    return False


@kernel(Workspace, MotionCheck, Clock, ROWS)
def shorten(workspace: Ptr, check: Ptr, clock: Ptr, waypoints: Array) -> None:
    """Leave a path that is no longer than a free one, and has the same ends."""
    d, path, total = workspace.dimension, workspace.path, 0.0
    workspace.length = len(waypoints)
    for k in range(len(waypoints) * d):
        path[k] = data(waypoints)[k]
    _skip_waypoints(workspace, check, clock)
    for i in range(1, workspace.length):
        total += distance(path + (i - 1) * d, path + i * d, d)
    least = _GAIN * total
    for turn in range(_ROUNDS):
        if turn:
            i = 1
            while i < workspace.length - 1:
                i += 1 + int(_cut_corner(workspace, i, _CUT * least * 4, check, clock))
        for i in range(1, workspace.length - 1):
            _straighten(path + i * d, d, least, check, clock)
        _skip_waypoints(workspace, check, clock)
