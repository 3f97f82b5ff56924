"""Newton's method on the control points of a curve, for a short duration away from obstacles.

Each edge between two control points is given a time: the p-norm of the times that the joints need
for its length and for its change of direction. The sum of the squares of those times stands for
the duration. With p = 2 and no limit on acceleration, it stands for the length.
"""

import math

from mlsbmp.collision.arm.kernels import ClearanceField
from mlsbmp.collision.arm.penalty import penalties
from mlsbmp.geometry.vectors import copy
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.kernels import INT, inline, kernel, routine
from mlsbmp.native.lanes import WIDTH, first_bit, lane
from mlsbmp.native.structs import (
    F64,
    I64,
    POINTER,
    Ptr,
    Struct,
    floats,
    stack_doubles,
    stack_lanes,
)
from mlsbmp.robots.orientation import UNLIMITED
from mlsbmp.verify.orientation_proof import Limit, angles_at

_EVENING = 0.02  # The weight of the 2-norm, which keeps the joints that have time from wandering.
_AT_LIMITS = 100.0
_FREE_TILT, _TILTING = 0.4, 0.05  # The share of an angle's tolerance that is free, and the weight.
_LONGEST_STEP = 0.5
_RELAXED = 0.5  # Within this distance of an end, in joint space, spheres at fault there shrink.


class CurveCost(Struct):
    """A curve, and what it is shaped for."""

    _fields_ = (
        ("field", POINTER(ClearanceField)),
        ("clock", POINTER(Clock)),
        ("bounds", POINTER(F64)),
        ("is_timed", I64),  # If so, p is 8 and the curve is a quadratic B-spline; else a polyline.
        ("rates", POINTER(F64)),  # The joints' top speeds and accelerations; or else their weights.
        ("limits", POINTER(Limit)),  # On the orientations of links.
        ("limit_count", I64),
        ("depth_weight", F64),  # Of a centimetre of depth all along it, against its own cost.
        ("least_edges", I64),
        ("density", F64),  # Samples in each of the proxy's strides.
        ("converged", F64),  # The share of the cost that a step has to promise.
        ("room", POINTER(F64)),  # For 3 d + 3 times the most control points.
        ("points", POINTER(F64)),
        ("edges", I64),
        (
            "samples",
            POINTER(F64),
        ),  # Each is a place, counted in points, and a further margin there.
        ("sample_count", I64),  # A multiple of sixteen.
        (
            "paces",
            POINTER(F64),
        ),  # For each joint, the weight of a difference; then of a second one.
        ("weight", F64),  # Of the proxy's cost at one sample.
        ("nearness", F64),  # The proxy's part of the last cost.
    )


@inline
def _basis(curve: Ptr, at: float, edges: int) -> tuple[int, tuple[float, float, float]]:
    """Return the middle one of the three control points that count at a place, and their shares."""
    middle = min(max(int(at + 0.5), 1), edges - 1)
    t = at - middle
    if curve.is_timed and abs(t) <= 0.5:
        return middle, ((0.5 - t) ** 2 / 2, 0.75 - t * t, (0.5 + t) ** 2 / 2)
    return middle, (max(-t, 0.0), 1 - abs(t), max(t, 0.0))


# The second derivatives are kept as a band: row r has the 3 d columns that end on the diagonal.
@inline
def _band(band: Ptr, d: int, row: int) -> Ptr:
    """Return a pointer that is indexed by the column."""
    return band + ((row + 1) * (3 * d - 1))


@routine
def _effort(curve: Ptr, points: Ptr, edges: int, d: int, slopes: Ptr, band: Ptr) -> float:
    """Return the cost of the duration or the length, and add its derivatives."""
    z, w, pull, total = stack_doubles(2 * d), stack_doubles(2 * d), stack_doubles(3 * d), 0.0
    for i in range(edges + 1):
        here, square = points + i * d, 1e-30
        for k in range(d):
            ahead = here[d + k] - here[k] if i < edges else 0.0
            back = here[k - d] - here[k] if i else 0.0
            z[k], z[d + k] = ahead * curve.paces[k], (ahead + back) * curve.paces[d + k]
            square += z[k] * z[k] + z[d + k] * z[d + k]
        norm, eighth = square, 0.0
        if curve.is_timed:
            for k in range(2 * d):
                eighth += (z[k] * z[k]) ** 4
            norm = math.sqrt(math.sqrt(eighth)) + 1e-30
        total += norm + _EVENING * square
        for k in range(2 * d):
            w[k] = (z[k] * z[k] / norm) ** 3 if curve.is_timed else 1.0
        # The points before, at and after this one, as they count in the two differences.
        first, bend = (0.0, -1.0, 1.0), (1.0, -2.0 if 0 < i < edges else -1.0, 1.0)
        steep, low, high = 7.0 if curve.is_timed else 1.0, int(i == 0), 3 - int(i == edges)
        for k in range(d):
            by_first, by_bend = curve.paces[k] * (i < edges), curve.paces[d + k]
            for a in range(low, high):
                u, v, row = first[a] * by_first, bend[a] * by_bend, (i + a - 1) * d + k
                pull[a * d + k] = w[k] * z[k] * u + w[d + k] * z[d + k] * v
                slopes[row] += 2 * (pull[a * d + k] + _EVENING * (z[k] * u + z[d + k] * v))
                u, v = 2 * u * (steep * w[k] + _EVENING), 2 * v * (steep * w[d + k] + _EVENING)
                for b in range(low, a + 1):
                    term = u * first[b] * by_first + v * bend[b] * by_bend
                    _band(band, d, row)[row - (a - b) * d] += term
        for a in range(low * d, high * d if curve.is_timed else 0):
            columns, scaled = _band(band, d, (i - 1) * d + a) + (i - 1) * d, 12 * pull[a] / norm
            for b in range(low * d, a + 1):
                columns[b] -= scaled * pull[b]
    return total


@routine
def _add_sample(
    sums: Ptr, d: int, weight: float, first: int, shares: Ptr, slopes: Ptr, band: Ptr
) -> None:
    """Add the derivatives in one lane of the proxy's sums to three control points."""
    square, at = stack_doubles(d * d), sums + WIDTH * (1 + d)
    for k in range(d):
        for j in range(k + 1):
            square[k * d + j] = square[j * d + k] = at[0]
            at += WIDTH
    for a in range(3):
        row, share = (first + a) * d, weight * shares[a]
        for k in range(d if share else 0):
            slopes[row + k] += share * sums[WIDTH * (1 + k)]
        for b in range(a + 1):
            both = share * shares[b]
            for k in range(d if both else 0):
                columns, terms = _band(band, d, row + k) + (first + b) * d, square + k * d
                for j in range(d if b < a else k + 1):
                    columns[j] += both * terms[j]


@routine
def _nearness(curve: Ptr, points: Ptr, edges: int, slopes: Ptr, band: Ptr) -> float:
    """Return the proxy's cost at the samples, and add its derivatives."""
    d, total = curve.field.model.arm.dimension, 0.0
    states, shares, samples = stack_doubles(WIDTH * d), stack_doubles(3), curve.samples
    given, sums = stack_lanes(2), stack_lanes(1 + d + d * (d + 1) // 2)
    for batch in range(0, curve.sample_count, WIDTH):
        for i in range(WIDTH):
            middle, (a, b, c) = _basis(curve, samples[2 * (batch + i)], edges)
            here, from_start, from_goal = points + middle * d, 0.0, 0.0
            for k in range(d):
                states[i * d + k] = value = a * here[k - d] + b * here[k] + c * here[d + k]
                from_start += (value - points[k]) ** 2
                from_goal += (value - points[edges * d + k]) ** 2
            floats(given)[i] = samples[2 * (batch + i) + 1]
            floats(given + 1)[i] = max(1 - min(from_start, from_goal) / _RELAXED**2, 0.0)
        spend(curve.clock, 8 + curve.field.model.rule_count)
        if curve.clock.stopped:
            return math.inf
        penalties(curve.field, states, given[0], given[1], sums)
        near = sums[0] > 0.0
        while near:
            i, near = first_bit(near), near & (near - 1)
            middle, (shares[0], shares[1], shares[2]) = _basis(
                curve, samples[2 * (batch + i)], edges
            )
            total += curve.weight * lane(sums[0], i)
            _add_sample(floats(sums) + i, d, curve.weight, middle - 1, shares, slopes, band)
    return total


@routine
def _tilts(curve: Ptr, points: Ptr, edges: int, slopes: Ptr, band: Ptr) -> float:
    """Return the cost of using much of the limits on orientations, and add its derivatives."""
    d, total = curve.field.model.arm.dimension, 0.0
    state, shares, angles, rows = (
        stack_doubles(d),
        stack_doubles(3),
        stack_doubles(3),
        stack_doubles(3 * d),
    )
    for half in range(1, 2 * edges):
        middle, (shares[0], shares[1], shares[2]) = _basis(curve, half / 2, edges)
        first = (middle - 1) * d
        for k in range(d):
            at = points + (first + k)
            state[k] = shares[0] * at[0] + shares[1] * at[d] + shares[2] * at[2 * d]
        for i in range(curve.limit_count):
            angles_at(curve.limits + i, state, angles, rows)
            for j in range(3):
                most = curve.limits[i].tolerances[j]
                if most >= UNLIMITED or abs(angles[j]) <= _FREE_TILT * most:
                    continue
                past = angles[j] - math.copysign(_FREE_TILT * most, angles[j])
                weight = _TILTING / (most * most)
                total += weight * past * past
                for a in range(3 * d):
                    rate = 2 * weight * shares[a // d] * rows[j * d + a % d]
                    slopes[first + a] += rate * past
                    for b in range(a + 1):
                        _band(band, d, first + a)[first + b] += (
                            rate * shares[b // d] * rows[j * d + b % d]
                        )
    return total


@routine
def _cost(curve: Ptr, points: Ptr, edges: int, slopes: Ptr, band: Ptr) -> float:
    """Return the whole cost, and write its derivatives."""
    d, total = curve.field.model.arm.dimension, 0.0
    for k in range((edges + 1) * d * 3 * d):
        band[k] = 0.0
    for row in range((edges + 1) * d):
        k = row % d
        past = points[row] - min(max(points[row], curve.bounds[2 * k]), curve.bounds[2 * k + 1])
        total, slopes[row] = total + _AT_LIMITS * past * past, 2 * _AT_LIMITS * past
        _band(band, d, row)[row] = 2 * _AT_LIMITS if past else 0.0
    curve.nearness = _nearness(curve, points, edges, slopes, band)
    if curve.limit_count:
        total += _tilts(curve, points, edges, slopes, band)
    return total + curve.nearness + _effort(curve, points, edges, d, slopes, band)


@routine
def _solve(band: Ptr, slopes: Ptr, d: int, end: int, reach: int, damping: float, step: Ptr) -> None:
    """Write Newton's step for the rows from d to ``end``, by Cholesky's method.

    A point is coupled to the ``reach`` columns before its own.
    """
    for row in range(d, end):
        ours, first = _band(band, d, row), max(row - row % d - reach, d)
        ours[row] += damping
        step[row] = -slopes[row]
        for j in range(first, row + 1):
            theirs, rest = _band(band, d, j), ours[j]
            for k in range(first, j):
                rest -= ours[k] * theirs[k]
            ours[j] = rest * theirs[j] if j < row else 1 / math.sqrt(max(rest, 1e-12))
            step[row] = step[row] - ours[j] * step[j] if j < row else step[row] * ours[j]
    for row in range(end - 1, d - 1, -1):
        ours = _band(band, d, row)
        step[row] *= ours[row]
        for j in range(max(row - row % d - reach, d), row):
            step[j] -= ours[j] * step[row]


@kernel(CurveCost, INT, releases_gil=True)
def descend(curve: Ptr, rounds: int) -> float:
    """Move the inner control points, working out their cost at most so often. Return that cost."""
    d, edges, kept, slopes = curve.field.model.arm.dimension, curve.edges, curve.points, curve.room
    size, reach = (edges + 1) * d, 2 * d if curve.is_timed or curve.limit_count else d
    step, trial, band = slopes + size, slopes + 2 * size, slopes + 3 * size
    cost, damping = _cost(curve, kept, edges, slopes, band), 1e-3
    nearness = curve.nearness
    while rounds > 0 and not curve.clock.stopped:
        _solve(band, slopes, d, size - d, reach, damping, step)
        longest, promise = 1e-30, 0.0
        for k in range(d, size - d):
            longest, promise = max(longest, abs(step[k])), promise - step[k] * slopes[k]
        share, found = min(1.0, _LONGEST_STEP / longest), math.inf
        if not promise > curve.converged * cost:
            break
        while rounds > 0 and not found < cost:
            copy(kept, trial, size)
            for k in range(d, size - d):
                trial[k] += share * step[k]
            found, rounds = _cost(curve, trial, edges, slopes, band), rounds - 1
            damping *= 0.5 if found < cost else 4.0
            share *= 0.3
        if found < cost:
            copy(trial, kept, size)
            cost, nearness = found, curve.nearness
    for k in range(d, size - d):
        kept[k] = min(max(kept[k], curve.bounds[2 * (k % d)]), curve.bounds[2 * (k % d) + 1])
    curve.nearness = nearness
    return cost
