"""Choosing which states of a motion to check, by the nearest states whose outcome is known."""

import ctypes
import math

import numpy as np

from mlsbmp.native.calls import STATE, call_python
from mlsbmp.native.kernels import FLOAT, INT, ROW, ROWS, inline, kernel, routine
from mlsbmp.native.lanes import WIDTH, first_bit, maximum, minimum, splat, where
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
MOST_PROBES, MOST_STUCK = 512, 32
_FAR = 1e30


class Outcomes(Struct):
    """Embedded states that had one outcome, in a ring: a new one replaces the oldest.

    They are stored sixteen at a time, as ``width`` numbers and then the square of a distance that
    is added to theirs. That is zero for those of the present query, and infinite in an empty place.
    """

    _fields_ = (("blocks", POINTER(F32x16)), ("added", I64), ("capacity", I64))


class Probe(Struct):
    """A state on a path that may be checked. An edge's first has the number of its ``steps``."""

    _fields_ = (("edge", I64), ("fraction", F64), ("steps", I64))


class LazyState(Struct):
    """The outcomes so far, how far they are trusted, and the probes of the present path."""

    _fields_ = (
        ("metric", Metric),
        ("width", I64),
        ("origin", POINTER(F64)),  # Taken from each embedding, so that singles are precise enough.
        ("known", Outcomes * 4),  # Blocked and free: of this query, and then of earlier ones.
        ("resolution", F64),
        ("extent", F64),  # Of the space. This and all distances here are in the metric's units.
        ("turning", F64),  # What angles count by in the embedding, against the metric.
        ("reach", F64),  # A free state vouches for those within this distance,
        ("ratio", F64),  # and within this share of their distance from a blocked state.
        (
            "ask",
            ctypes.py_object,
        ),  # Says if ``state`` is free; or, to give no answer, makes it NaN.
        ("state", POINTER(F64)),
        ("probes", POINTER(Probe)),
        ("points", POINTER(F32x16)),  # Their embeddings.
        ("gaps", POINTER(F32x16)),  # Their squared distances from each outcome.
        ("fault", Probe),  # The last one that was blocked.
        ("spared", I64),  # How many more states a check at the full resolution would have had.
        ("stuck", POINTER(F64)),  # The last states from which a motion was blocked, in a ring.
        ("stuck_count", I64),
    )

    calls_python = True


@inline
def _place(lazy: Ptr, state: Ptr, out: Ptr, stride: int) -> None:
    point = embedded(lazy.metric, state)
    for k in range(lazy.width):
        out[k * stride] = point[k] - lazy.origin[k]


@inline
def _column(blocks: Ptr, rows: int, i: int) -> Ptr:
    """Return the first number of one of some stored points. The others follow ``WIDTH`` apart."""
    return floats(blocks + i // WIDTH * rows) + i % WIDTH


@routine
def _remember(outcomes: Ptr, width: int, point: Ptr, doubt: float) -> None:
    if not outcomes.capacity:
        return
    i = outcomes.added % outcomes.capacity
    if outcomes.added < outcomes.capacity and i % WIDTH == 0:
        for k in range(width + 1):
            outcomes.blocks[i // WIDTH * (width + 1) + k] = splat(_FAR if k == width else 0.0)
    stored = _column(outcomes.blocks, width + 1, i)
    for k in range(width):
        stored[k * WIDTH] = point[k * WIDTH]
    stored[width * WIDTH] = doubt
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
def _embedded_step(lazy: Ptr, a: Ptr, b: Ptr, steps: int) -> float:
    """Return about how far the embedding moves in one of the steps of a motion."""
    if not lazy.metric.curved or lazy.turning == 1 or not steps:
        return lazy.resolution
    first, square = stack_doubles(lazy.width), 0.0
    copy(embedded(lazy.metric, a), lazy.width, first)
    last = embedded(lazy.metric, b)
    for k in range(lazy.width):
        square += (last[k] - first[k]) ** 2
    return max(math.sqrt(square) / steps, lazy.turning * lazy.resolution)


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
        pitch = lazy.reach / 2 / (_embedded_step(lazy, a, b, steps) + 1e-300)
        stride = max(int(min(pitch, steps + 1.0)), steps // room + 1)
        for j in range(0, steps + stride, stride):
            probe = lazy.probes + count
            probe.edge, probe.fraction = edge, min(j, steps) / max(steps, 1)
            _locate(lazy, path, probe)
            _place(lazy, lazy.state, _column(lazy.points, lazy.width, count), WIDTH)
            count += 1
        lazy.probes[first].steps = max(steps, 1)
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
def _seems_free(lazy: Ptr, path: Ptr, count: int) -> bool:
    """Check the most doubtful of a path's probes, until one is blocked or none is in doubt."""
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
        lazy.spared -= 1
        _locate(lazy, path, lazy.probes + worst)
        outcome, point = int(call_python(lazy.ask)), _column(lazy.points, lazy.width, worst)
        if not math.isnan(lazy.state[0]):
            _remember(lazy.known + outcome, lazy.width, point, 0.0)
        if outcome == BLOCKED:
            return False
        _approach(lazy, FREE, point, 0.0, 0, count)
    return True


@routine
def seem_joined(lazy: Ptr, a: Ptr, b: Ptr) -> bool:
    """Say whether a motion passes the checks that the outcomes so far call for."""
    d = lazy.metric.dimension
    ends = stack_doubles(2 * d)
    copy(a, d, ends)
    copy(b, d, ends + d)
    count, from_free = _lay_probes(lazy, ends, 1), floats(lazy.gaps) + MOST_PROBES
    node = b if from_free[count - 1] < from_free[0] else a  # The end that is in a planner's tree.
    if _seems_free(lazy, ends, count):
        lazy.spared += lazy.probes[0].steps
        return True
    lazy.spared += 1
    copy(node, d, lazy.stuck + lazy.stuck_count % MOST_STUCK * d)
    lazy.stuck_count += 1
    return False


@kernel(LazyState, STATE, STATE)
def motion_seems_free(lazy: Ptr, a: Ptr, b: Ptr) -> bool:
    """Do ``seem_joined`` as a ``MotionCheck``."""
    return seem_joined(lazy, a, b)


@kernel(LazyState)
def message_seems_free(lazy: Ptr) -> bool:
    """Say whether the two states that follow ``state`` seem joined."""
    d = lazy.metric.dimension
    return seem_joined(lazy, lazy.state + d, lazy.state + 2 * d)


@kernel(LazyState, ROWS)
def path_seems_free(lazy: Ptr, path: Array) -> bool:
    """Say whether (n, d) waypoints pass their checks. There are at most ``MOST_PROBES`` / 8."""
    return _seems_free(lazy, data(path), _lay_probes(lazy, data(path), len(path) - 1))


@kernel(LazyState, ROW)
def set_origin(lazy: Ptr, state: Array) -> None:
    """Measure embeddings from that of a state."""
    copy(embedded(lazy.metric, data(state)), lazy.width, lazy.origin)


@kernel(LazyState, ROW, INT)
def learn(lazy: Ptr, state: Array, outcome: int) -> None:
    """Remember the outcome of a check that was made elsewhere."""
    _place(lazy, data(state), floats(lazy.points), WIDTH)
    _remember(lazy.known + outcome, lazy.width, floats(lazy.points), 0.0)


@kernel(LazyState, INT, FLOAT, FLOAT)
def absorb(lazy: Ptr, outcome: int, radius: float, doubt: float) -> None:
    """Add this query's states of one outcome to the earlier ones, as if ``doubt`` further away.

    Earlier states of the other outcome that lie within a radius of them are forgotten.
    """
    width, new, contrary = lazy.width, lazy.known + outcome, lazy.known + (3 - outcome)
    for i in range(min(new.added, new.capacity)):
        point = _column(new.blocks, width + 1, i)
        for block in range((min(contrary.added, contrary.capacity) + WIDTH - 1) // WIDTH):
            stored, total = contrary.blocks + block * (width + 1), splat(0.0)
            for k in range(width):
                offset = stored[k] - point[k * WIDTH]
                total += offset * offset
            stored[width] = where(total < radius * radius, splat(_FAR), stored[width])
        _remember(lazy.known + (2 + outcome), width, point, doubt * doubt)
