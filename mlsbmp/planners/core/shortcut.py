"""Shortening a path, on any motion check."""

import math

from mlsbmp.native.calls import Clock, MotionCheck, motion_free
from mlsbmp.native.kernels import ROWS, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.planners.core.metric import blend, copy, distance
from mlsbmp.planners.core.workspace import MOST_WAYPOINTS, Workspace
from mlsbmp.protocols import Array

_ROUNDS = 3
# The least gain, as a share of the path's length, that is worth checking a move or a cut for.
_MOVE_GAIN, _CUT_GAIN = 0.003, 0.006
_LOOK = 16  # Waypoints farther ahead than this are tried ever more sparsely.


@routine
def _skip_waypoints(workspace: Ptr, check: Ptr, clock: Ptr) -> None:
    """From each waypoint that is kept, go to the farthest one in sight."""
    d, path, kept, at = workspace.metric.dimension, workspace.path, 1, 0
    while at < workspace.length - 1:
        to = workspace.length - 1
        while to > at + 1 and not motion_free(check, clock, path + (kept - 1) * d, path + to * d):
            to -= 1 + (to - at) // _LOOK
        copy(path + to * d, d, path + kept * d)
        kept, at = kept + 1, to
    workspace.length = kept


@routine
def _move(
    metric: Ptr, corner: Ptr, to: Ptr, tries: int, least: float, check: Ptr, clock: Ptr
) -> None:
    """Move a waypoint, or half as far at each further try, if that is free and saves enough."""
    d = metric.dimension
    before, after = corner + -d, corner + d
    old = distance(metric, before, corner) + distance(metric, corner, after)
    for _ in range(tries):
        if old - distance(metric, before, to) - distance(metric, to, after) <= least:
            return
        if motion_free(check, clock, before, to) and motion_free(check, clock, to, after):
            copy(to, d, corner)
            return
        blend(metric, corner, to, 0.5, to)


@routine
def _straighten(metric: Ptr, corner: Ptr, least: float, check: Ptr, clock: Ptr) -> None:
    """Draw a waypoint toward the line between its neighbours: as a whole, then joint by joint.

    An obstacle usually pins only some of the joints; the others are wandering for nothing.
    """
    d = metric.dimension
    before, after, to = corner + -d, corner + d, stack_doubles(d)
    first, second = distance(metric, before, corner), distance(metric, corner, after)
    blend(metric, before, after, first / (first + second + 1e-300), to)
    blend(metric, corner, to, 0.5, to)
    _move(metric, corner, to, 1, least, check, clock)
    for k in range(-1 if metric.curved else d - 1, -1, -1):
        # The best value shares the joint's travel between the edges as the other joints do.
        first, second = distance(metric, before, corner) ** 2, distance(metric, corner, after) ** 2
        first = math.sqrt(max(first - (corner[k] - before[k]) ** 2, 0.0))
        second = math.sqrt(max(second - (corner[k] - after[k]) ** 2, 0.0))
        copy(corner, d, to)
        to[k] = before[k] + (after[k] - before[k]) * first / (first + second + 1e-300)
        _move(metric, corner, to, 2, least, check, clock)


@routine
def _cut_corner(workspace: Ptr, i: int, least: float, check: Ptr, clock: Ptr) -> bool:
    """Replace a waypoint by one on each of its edges, if that is free and saves enough."""
    metric, path = workspace.metric, workspace.path
    d = metric.dimension
    corner, enter, leave = path + i * d, stack_doubles(d), stack_doubles(d)
    share = 1.0
    for _ in range(3):
        share *= 0.6
        back = share * (0.7 + 0.6 * uniform(workspace.random))
        blend(metric, corner + -d, corner, 1 - back, enter)
        blend(metric, corner, corner + d, share * (0.7 + 0.6 * uniform(workspace.random)), leave)
        old = distance(metric, enter, corner) + distance(metric, corner, leave)
        if old - distance(metric, enter, leave) <= least or workspace.length == MOST_WAYPOINTS:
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
    """Shortcut a free path's waypoints, and leave the result in the workspace."""
    metric, path, total = workspace.metric, workspace.path, 0.0
    d = metric.dimension
    workspace.length = len(waypoints)
    copy(data(waypoints), waypoints.size, path)
    _skip_waypoints(workspace, check, clock)
    for i in range(1, workspace.length):
        total += distance(metric, path + (i - 1) * d, path + i * d)
    total *= workspace.thrift
    for turn in range(_ROUNDS):
        i = 1
        while turn and i < workspace.length - 1:
            i += 1 + int(_cut_corner(workspace, i, _CUT_GAIN * total, check, clock))
        for i in range(1, workspace.length - 1):
            _straighten(metric, path + i * d, _MOVE_GAIN * total, check, clock)
        _skip_waypoints(workspace, check, clock)
