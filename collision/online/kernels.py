"""Choosing which states of a motion to check, by the nearest states whose outcome is known."""

import ctypes
import math

import numpy as np

from mlsbmp.native.calls import STATE, call_python
from mlsbmp.native.kernels import INT, ROW, ROWS, inline, kernel, routine
from mlsbmp.native.lanes import WIDTH, first_bit, maximum, minimum, splat
from mlsbmp.native.structs import (
    F64,
    I64,
    POINTER,
    F32x16,
    Ptr,
    Struct,
    data,
    floats,
    stack_doubles,
    stack_lanes,
)
from mlsbmp.planners.core.metric import Metric, blend, copy, distance, embedded
from mlsbmp.protocols import Array

BLOCKED, FREE = range(2)
MOST_PROBES = 512
_FAR = 1e30


class Outcomes(Struct):
    """Embedded states that had one outcome, in a ring: a new one replaces the oldest.

    They are stored sixteen at a time, as ``width`` numbers and then the square of a distance that
    is added to theirs. That is zero for those of the present query, and infinite in an empty place.
    """

    _fields_ = (("blocks", POINTER(F32x16)), ("added", I64), ("capacity", I64))


class Probe(Struct):
    """A state on a path that may be checked."""

    _fields_ = (("edge", I64), ("fraction", F64))


class LazyState(Struct):
    """The outcomes so far, how far they are trusted, and the probes of the present path."""

    _fields_ = (
        ("metric", Metric),
        ("width", I64),
        ("origin", POINTER(F64)),  # Taken from each embedding, so that singles are precise enough.
        ("scale", POINTER(F64)),  # Then it is multiplied by this.
        ("known", Outcomes * 4),  # Blocked and free: of this query, and then of earlier ones.
        ("resolution", F64),
        ("pitch", F64),  # The distance between probes.
        ("reach", F64),  # A free state vouches for those within this distance,
        ("ratio", F64),  # and within this share of their distance from a blocked state.
        ("veto", F64),  # A state this many times nearer to a blocked one counts as blocked.
        ("ask", ctypes.py_object),  # Returns whether ``state`` is free.
        ("state", POINTER(F64)),
        ("probes", POINTER(Probe)),
        ("points", POINTER(F32x16)),  # Their embeddings.
        ("gaps", POINTER(F32x16)),  # Their squared distances from each outcome.
        ("skipped", I64),
        ("fault", Probe),
    )


@inline
def _place(lazy: Ptr, state: Ptr, out: Ptr, stride: int) -> None:
    point = embedded(lazy.metric, state)
    for k in range(lazy.width):
        out[k * stride] = (point[k] - lazy.origin[k]) * lazy.scale[k]


@inline
def _column(blocks: Ptr, rows: int, i: int) -> Ptr:
    """Return the first number of one of some stored points. The others follow ``WIDTH`` apart."""
    return floats(blocks + i // WIDTH * rows) + i % WIDTH


@routine
def _remember(outcomes: Ptr, width: int, point: Ptr) -> None:
    if not outcomes.capacity:
        return
    i = outcomes.added % outcomes.capacity
    if outcomes.added < outcomes.capacity and i % WIDTH == 0:
        for k in range(width + 1):
            outcomes.blocks[i // WIDTH * (width + 1) + k] = splat(_FAR if k == width else 0.0)
    stored = _column(outcomes.blocks, width + 1, i)
    for k in range(width):
        stored[k * WIDTH] = point[k * WIDTH]
    stored[width * WIDTH] = 0.0
    outcomes.added += 1


@routine
def _approach(lazy: Ptr, outcome: int, point: Ptr, doubt: float, first: int, end: int) -> None:
    """Lower the distances of some probes from an outcome to those from one point."""
    gaps = lazy.gaps + outcome * (MOST_PROBES // WIDTH)
    for block in range(first // WIDTH, (end + WIDTH - 1) // WIDTH):
        total = splat(doubt)
        for k in range(lazy.width):
            offset = lazy.points[block * lazy.width + k] - point[k * WIDTH]
            total += offset * offset
        gaps[block] = minimum(gaps[block], total)


@routine
def _recall(lazy: Ptr, first: int, end: int) -> None:
    """Find the distances of one edge's probes from the outcomes that are near enough to count."""
    width = lazy.width
    start, along, length = stack_lanes(width), stack_lanes(width), 1e-30
    a, b = _column(lazy.points, width, first), _column(lazy.points, width, end - 1)
    for k in range(width):
        step = b[k * WIDTH] - a[k * WIDTH]
        start[k], along[k], length = splat(a[k * WIDTH]), splat(step), length + step * step
    bulge = 0.0  # How far the embedding of the edge strays from a straight line.
    for i in range(first + 1, end - 1 if lazy.metric.curved else 0, 2):
        point, share, square = _column(lazy.points, width, i), (i - first) / (end - 1 - first), 0.0
        for k in range(0, width * WIDTH, WIDTH):
            square += (point[k] - a[k] - share * (b[k] - a[k])) ** 2
        bulge = max(bulge, square)
    for which in range(4):
        outcomes, outcome = lazy.known + which, which % 2
        near = (math.sqrt(bulge) + lazy.reach / (1.0 if outcome == FREE else lazy.ratio)) ** 2
        for block in range((min(outcomes.added, outcomes.capacity) + WIDTH - 1) // WIDTH):
            stored = outcomes.blocks + block * (width + 1)
            total, ahead = stored[width], splat(0.0)
            for k in range(width):
                offset = stored[k] - start[k]
                total, ahead = total + offset * offset, ahead + offset * along[k]
            part = minimum(maximum(ahead * (1 / length), splat(0.0)), splat(1.0))
            found = total + part * (part * length - ahead * 2.0) < near
            while found:
                point, found = floats(stored) + first_bit(found), found & (found - 1)
                _approach(lazy, outcome, point, point[width * WIDTH], first, end)


@routine
def _lay_probes(lazy: Ptr, path: Ptr, edges: int) -> int:
    """Put probes along a path, on states that OMPL would check, and return how many."""
    metric, d, count = lazy.metric, lazy.metric.dimension, 0
    for block in range(2 * MOST_PROBES // WIDTH):
        lazy.gaps[block] = splat(_FAR)
    for edge in range(edges):
        a, b, first = path + edge * d, path + (edge + 1) * d, count
        steps = int(min(math.ceil(distance(metric, a, b) / lazy.resolution), 1e9))
        room = (MOST_PROBES - count) // (edges - edge) - 2
        stride = max(int(lazy.pitch / lazy.resolution), steps // room + 1)
        for j in range(0, steps + stride, stride):
            probe = lazy.probes + count
            probe.edge, probe.fraction = edge, min(j, steps) / max(steps, 1)
            _locate(lazy, path, probe)
            _place(lazy, lazy.state, _column(lazy.points, lazy.width, count), WIDTH)
            count += 1
        for i in range(first, count):  # Those of the last edge's block may have been touched.
            floats(lazy.gaps)[i] = floats(lazy.gaps)[MOST_PROBES + i] = _FAR
        _recall(lazy, first, count)
    return count


@inline
def _locate(lazy: Ptr, path: Ptr, probe: Ptr) -> None:
    d = lazy.metric.dimension
    a = path + probe.edge * d
    if 0 < probe.fraction < 1:
        blend(lazy.metric, a, a + d, probe.fraction, lazy.state)
    else:
        copy(a + int(probe.fraction) * d, d, lazy.state)


@routine
def _seems_free(lazy: Ptr, path: Ptr, edges: int) -> bool:
    """Check the most doubtful probe of a path, until one is blocked or none is in doubt."""
    count = _lay_probes(lazy, path, edges)
    from_blocked, from_free = floats(lazy.gaps), floats(lazy.gaps) + MOST_PROBES
    reach, ratio = np.float32(lazy.reach**2), np.float32(lazy.ratio**2)
    for _ in range(count):
        worst, doubt = -1, np.float32(1.0)
        for i in range(count):
            trusted = min(reach, ratio * from_blocked[i]) + np.float32(1e-20)
            if from_free[i] > doubt * trusted:
                worst, doubt = i, from_free[i] / trusted
        if worst < 0:
            break
        lazy.fault.edge, lazy.fault.fraction = lazy.probes[worst].edge, lazy.probes[worst].fraction
        if from_blocked[worst] <= lazy.veto**2 * min(from_free[worst], reach):
            lazy.skipped += 1
            return False
        _locate(lazy, path, lazy.probes + worst)
        outcome, point = int(call_python(lazy.ask)), _column(lazy.points, lazy.width, worst)
        _remember(lazy.known + outcome, lazy.width, point)
        if outcome == BLOCKED:
            return False
        _approach(lazy, FREE, point, 0.0, 0, count)
    return True


@kernel(LazyState, STATE, STATE)
def motion_seems_free(lazy: Ptr, a: Ptr, b: Ptr) -> bool:
    """Say whether a motion passes the checks that the outcomes so far call for."""
    d = lazy.metric.dimension
    ends = stack_doubles(2 * d)
    copy(a, d, ends)
    copy(b, d, ends + d)
    return _seems_free(lazy, ends, 1)


@kernel(LazyState, ROWS)
def path_seems_free(lazy: Ptr, path: Array) -> bool:
    """Say so of (n, d) waypoints, of which there are at most ``MOST_PROBES`` / 8."""
    return _seems_free(lazy, data(path), len(path) - 1)


@kernel(LazyState, ROW, INT)
def learn(lazy: Ptr, state: Array, outcome: int) -> None:
    """Remember the outcome of a check that was made elsewhere."""
    _place(lazy, data(state), floats(lazy.points), WIDTH)
    _remember(lazy.known + outcome, lazy.width, floats(lazy.points))
