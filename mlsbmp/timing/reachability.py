"""The quickest progress along a path, by reachability analysis (TOPP-RA, Pham and Pham 2018).

On an interval the parameter's acceleration u is constant, and each limit bounds u by a line in the
rate x at the interval's beginning. A backward pass finds the greatest x from which the path's end
can be reached at rest, and a forward pass then takes the greatest u that stays within that.

We depart from the paper by imposing each limit at both ends of an interval, and by solving its
linear programs of two variables by Newton's method on the gap between the bounds.
"""

import math

from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import Ptr, stack_doubles
from mlsbmp.timing.grid import slope

_KEPT = 0.05  # The least share of its rate that an interval passes on, so that none stands still.


@inline
def _line(lines: Ptr, by_u: float, by_x: float, lowest: float, highest: float) -> None:
    """Write ``lowest <= by_u * u + by_x * x <= highest`` as u's two bounds at 0 and their slope."""
    inverse = 1 / math.copysign(max(abs(by_u), 1e-9 * abs(by_x), 1e-100), by_u)
    low, high = lowest * inverse, highest * inverse
    lines[0], lines[1], lines[2] = min(low, high), max(low, high), -by_x * inverse


@routine
def _lines(
    grid: Ptr, i: int, pushes: Ptr, torques: Ptr, efforts: Ptr, count: int, lines: Ptr
) -> int:
    """Write the bounds of an interval, and return their number. ``count`` joints have efforts."""
    d, interval, found = grid.dimension, grid.intervals + i, 0
    piece, width = grid.pieces + 3 * d * interval.piece, interval.ends[1] - interval.ends[0]
    for end in range(2):
        for k in range(d):
            bend = piece[2 * d + k]
            if bend or not end:
                by_u = slope(piece, d, k, interval.ends[end]) + 2 * width * end * bend
                _line(lines + 3 * found, by_u, bend, -pushes[k], pushes[k])
                found += 1
        for k in range(count):
            if efforts[k] < math.inf:
                terms = torques + (3 * d * (2 * i + end) + k)
                by_u, still = terms[0] + 2 * width * end * terms[d], terms[2 * d]
                _line(lines + 3 * found, by_u, terms[d], -efforts[k] - still, efforts[k] - still)
                found += 1
    return found


@inline
def _greatest_rate(lines: Ptr, count: int, x: float, width: float, after: float) -> float:
    """Return the greatest rate up to x that allows some u, and a next rate up to ``after``."""
    kept = _KEPT if after else 0.0
    for _ in range(64):
        low, low_slope = 0.0, (kept - 1) / (2 * width)
        high, high_slope = after / (2 * width), -1 / (2 * width)
        lowest, highest = low_slope * x, high + high_slope * x
        for j in range(count):
            line = lines + 3 * j
            if line[0] + line[2] * x > lowest:
                low, low_slope, lowest = line[0], line[2], line[0] + line[2] * x
            if line[1] + line[2] * x < highest:
                high, high_slope, highest = line[1], line[2], line[1] + line[2] * x
        crossing = (high - low) / (low_slope - high_slope)
        if lowest <= highest or not crossing < x:
            break
        x = crossing
    return max(x, 0.0)


@routine
def quickest(grid: Ptr, pushes: Ptr, torques: Ptr, efforts: Ptr, count: int) -> float:
    """Write each interval's rates and its time, and return the seconds from rest to rest.

    Args:
        grid: The path.
        pushes: The joints' greatest accelerations.
        torques: At each end of each interval, the joints' torques for a u of 1, those for an x of
            1, and those at rest. The first two are without gravity.
        efforts: The joints' greatest torques.
        count: The number of joints if there are torques, and else 0.
    """
    lines, after = stack_doubles(12 * grid.dimension), 0.0
    for i in range(grid.count - 1, -1, -1):
        interval = grid.intervals + i
        interval.rates[1] = after = min(after / interval.scale, interval.most[1])
        found = _lines(grid, i, pushes, torques, efforts, count, lines)
        width, most = interval.ends[1] - interval.ends[0], min(interval.most[0], 1e100)
        after = _greatest_rate(lines, found, most, width, after)
    x, seconds = 0.0, 0.0
    for i in range(grid.count):
        interval, u = grid.intervals + i, math.inf
        for j in range(_lines(grid, i, pushes, torques, efforts, count, lines)):
            u = min(u, lines[3 * j + 1] + lines[3 * j + 2] * x)
        width = interval.ends[1] - interval.ends[0]
        after = min(max(x + 2 * width * u, _KEPT * x), interval.rates[1])
        interval.rates[0], interval.rates[1] = x, after
        interval.seconds = seconds = seconds + 2 * width / (math.sqrt(x) + math.sqrt(after))
        x = after * interval.scale
    return seconds
