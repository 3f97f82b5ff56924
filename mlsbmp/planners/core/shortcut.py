"""Shortening a path, on any motion check."""

import math

from mlsbmp.native.calls import Clock, MotionCheck, motion_free
from mlsbmp.native.kernels import ROWS, kernel, routine
from mlsbmp.native.random import uniform
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.planners.core.metric import blend, copy, distance, path_length
from mlsbmp.planners.core.workspace import MOST_WAYPOINTS, Workspace
from mlsbmp.protocols import Array

_ROUNDS = 3
# The least gain, as a share of the path's length, that is worth checking a move or a cut for.
_MOVE_GAIN, _CUT_GAIN = 0.003, 0.006
_STRAYING, _HALVINGS = 0.001, 3  # Of a part of the state, as such a share; and the tries to end it.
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
    for k in range(-1 if metric.curved or metric.weighted else d - 1, -1, -1):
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


@routine
def _even_out(
    metric: Ptr, path: Ptr, edges: int, first: int, end: int, least: float, check: Ptr, clock: Ptr
) -> None:
    """Let one part of the state, the columns ``first`` to ``end``, go straight along some edges.

    This is the partial shortcut of Geraerts and Overmars (2007). The part keeps pace with the rest.
    It has to stray by ``least``; how much length that saves, beside a long drive, does not matter.
    """
    d = metric.dimension
    new, state, marks = stack_doubles((edges + 1) * d), stack_doubles(d), stack_doubles(edges + 1)
    copy(path, (edges + 1) * d, new)
    marks[0], strays = 0.0, 0.0
    for i in range(edges):
        copy(path + (i + 1) * d, d, state)
        copy(path + (i * d + first), end - first, state + first)
        marks[i + 1] = marks[i] + distance(metric, path + i * d, state) + 1e-300
    for i in range(1, edges):
        blend(metric, path, path + edges * d, marks[i] / marks[edges], state)
        copy(state + first, end - first, new + (i * d + first))
        strays = max(strays, distance(metric, path + i * d, new + i * d))
    for _ in range(_HALVINGS if edges == 2 else 1):
        saved, free = 0.0, 0
        for i in range(edges if strays > least else 0):
            saved += distance(metric, path + i * d, path + (i + 1) * d)
            saved -= distance(metric, new + i * d, new + (i + 1) * d)
        if saved <= 0:
            return
        while free < edges and motion_free(check, clock, new + free * d, new + (free + 1) * d):
            free += 1
        if free == edges:
            copy(new + d, (edges - 1) * d, path + d)
            return
        blend(metric, path + d, new + d, 0.5, new + d)
        strays /= 2


@routine
def _even_out_parts(workspace: Ptr, least: float, check: Ptr, clock: Ptr) -> None:
    """Try that for each part, along the whole path and then along ever shorter stretches."""
    metric, count = workspace.metric, workspace.length - 1
    for part in range(workspace.part_count - 1, -1, -1):
        first, end, edges = workspace.parts[part], workspace.parts[part + 1], min(count, _LOOK)
        while edges > 1:
            for at in range(0, count - edges + edges // 2, edges // 2):
                stretch = workspace.path + min(at, count - edges) * metric.dimension
                _even_out(metric, stretch, edges, first, end, least, check, clock)
            edges = (edges + 1) // 2


@kernel(Workspace, MotionCheck, Clock, ROWS, releases_gil=True)
def shorten(workspace: Ptr, check: Ptr, clock: Ptr, waypoints: Array) -> None:
    """Shortcut a free path's waypoints, and leave the result in the workspace."""
    metric, path = workspace.metric, workspace.path
    d = metric.dimension
    workspace.length = len(waypoints)
    copy(data(waypoints), waypoints.size, path)
    _skip_waypoints(workspace, check, clock)
    total = path_length(metric, path, workspace.length) * workspace.thrift
    for turn in range(_ROUNDS):
        i = 1
        while turn and i < workspace.length - 1:
            i += 1 + int(_cut_corner(workspace, i, _CUT_GAIN * total, check, clock))
        for i in range(1, workspace.length - 1):
            _straighten(metric, path + i * d, _MOVE_GAIN * total, check, clock)
        _even_out_parts(workspace, _STRAYING * total, check, clock)
        _skip_waypoints(workspace, check, clock)
