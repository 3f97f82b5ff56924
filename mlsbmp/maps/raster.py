"""Exact tests of convex shapes against blocked cells, a row of bits at a time.

Cells are closed squares, and all that is outside the grid is blocked. Lengths are in cells.
"""

import math

from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.lanes import first_bit, leading_zeros
from mlsbmp.native.structs import I64, POINTER, Ptr, Struct

TOUCH = 1e-6
"""Shapes that come this near count as touching. It covers rounding, and closes diagonal gaps."""


class Bits(Struct):
    _fields_ = (("words", POINTER(I64)), ("stride", I64), ("width", I64), ("height", I64))


class Planes(Struct):
    """The cells by rows and by columns, so that a line is scanned across its shorter extent."""

    _fields_ = (("rows", Bits), ("columns", Bits))


CLEAR, OUTSIDE = -1, -2
"""What a test returns when it has no blocked cell to name. A cell is named ``y * width + x``."""


@inline
def is_blocked(bits: Ptr, x: int, y: int) -> bool:
    if not (0 <= x < bits.width and 0 <= y < bits.height):
        return True
    return (bits.words[y * bits.stride + (x >> 6)] >> (x & 63)) & 1 == 1


@inline
def first_blocked(bits: Ptr, row: int, low: int, high: int) -> int:
    """Return the first blocked cell of a row from ``low`` to ``high``, or -1."""
    words, at = bits.words + row * bits.stride, low >> 6
    word = words[at] & (-1 << (low & 63))
    while word == 0 and at < high >> 6:
        at += 1
        word = words[at]
    found = at * 64 + first_bit(word)
    return found if found <= high else -1


@inline
def last_blocked(bits: Ptr, row: int, low: int, high: int) -> int:
    """Return the last blocked cell of a row from ``low`` to ``high``, or -1."""
    words, at = bits.words + row * bits.stride, high >> 6
    word = words[at] & ~(-2 << (high & 63))
    while word == 0 and at > low >> 6:
        at -= 1
        word = words[at]
    found = at * 64 + 63 - leading_zeros(word)
    return found if found >= low else -1


@inline
def _bulge(radius: float, rise: float) -> float:
    return math.sqrt(max(radius * radius - rise * rise, 0.0))


@routine
def capsule_hit(planes: Ptr, ax: float, ay: float, bx: float, by: float, radius: float) -> int:
    """Return a blocked cell within a radius of a segment; or else ``CLEAR`` or ``OUTSIDE``."""
    bits, r = planes.rows, radius + TOUCH
    right, top = bits.width - r, bits.height - r
    if not (r < ax < right and r < bx < right and r < ay < top and r < by < top):
        return OUTSIDE
    steep = abs(by - ay) > abs(bx - ax)
    if steep:
        bits, ax, ay, bx, by = planes.columns, ay, ax, by, bx
    if by < ay:
        ax, ay, bx, by = bx, by, ax, ay
    # Mirrored if need be, the segment rises to the right. Each side of the capsule is then an arc,
    # a line and an arc, and reaches farthest in a row at the height nearest to that side's end.
    mirrored = bx < ax
    if mirrored:
        ax, bx = -ax, -bx
    length = math.sqrt((bx - ax) ** 2 + (by - ay) ** 2)
    lift, shift = (r * (bx - ax) / length, r * (by - ay) / length) if length > 0 else (r, 0.0)
    slope = (bx - ax) / max(by - ay, 1e-100)
    for row in range(int(ay - r), min(int(by + r), bits.height - 1) + 1):
        y = min(max(by, row), row + 1.0)
        if y >= by - lift:
            high = bx + _bulge(r, y - by)
        elif y >= ay - lift:
            high = min(ax + shift + (y - ay + lift) * slope, bx + r)
        else:
            high = ax + _bulge(r, y - ay)
        y = min(max(ay, row), row + 1.0)
        if y <= ay + lift:
            low = ax - _bulge(r, y - ay)
        elif y <= by + lift:
            low = min(max(ax - shift + (y - ay - lift) * slope, ax - r), bx)
        else:
            low = bx - _bulge(r, y - by)
        if mirrored:
            low, high = -high, -low
        found = first_blocked(bits, row, max(int(low), 0), min(int(high), bits.width - 1))
        if found >= 0:
            return found * bits.height + row if steep else row * bits.width + found
    return CLEAR


@routine
def polygon_hit(planes: Ptr, corners: Ptr, count: int, radius: float) -> int:
    """Return a blocked cell within a radius of a convex polygon; or else ``CLEAR`` or ``OUTSIDE``.

    ``corners`` holds x and y of each corner, in order.
    """
    lowest, highest = math.inf, -math.inf
    for i in range(count):
        a, b = corners + 2 * i, corners + 2 * ((i + 1) % count)
        hit = capsule_hit(planes, a[0], a[1], b[0], b[1], radius)
        if hit != CLEAR:
            return hit
        lowest, highest = min(lowest, a[1]), max(highest, a[1])
    # A cell that the outline does not touch is inside only if its centre is.
    for row in range(int(lowest) + 1, int(highest)):
        y, low, high = row + 0.5, math.inf, -math.inf
        b = corners + 2 * (count - 1)
        for i in range(count):
            a, b = b, corners + 2 * i
            if (a[1] < y) != (b[1] < y):
                x = a[0] + (b[0] - a[0]) * (y - a[1]) / (b[1] - a[1])
                low, high = min(low, x), max(high, x)
        found = first_blocked(planes.rows, row, int(low), int(high))
        if found >= 0:
            return row * planes.rows.width + found
    return CLEAR
