"""Reading a forward-driving car's poses that were rounded to six decimals or single precision.

The waypoints along a turn lie on the car's turning circle. Rounding puts half of them a micrometre
inside it, where only a full loop reaches them exactly. The shortest curve jumps like that only
where it has two pieces or fewer, so those curves are tried for one that ends within the rounding.
"""

import math

from mlsbmp._support.rounding import DECIMALS_ERROR, SINGLE_ERROR
from mlsbmp.maps.curves import Words, drive, solve, wrapped
from mlsbmp.native.kernels import FLOAT, OUT_ROWS, ROWS, inline, kernel, routine
from mlsbmp.native.structs import Ptr, data, stack, stack_doubles
from mlsbmp.protocols import Array

_SINGLE_REACH = 4096.0  # Farther out, single precision is too coarse to hold a path.
_MOST_SLACK = 0.01  # In turning radii.
_LOOP = 1.0  # A curve that is longer than another by so many turning radii has a loop.

_stack_words = stack(Words)


@inline
def _forward(angle: float, slack: float) -> float:
    """Return the turn by an angle in one direction; none if it is barely the other way."""
    angle = wrapped(angle)
    return angle + 2 * math.pi if angle < -slack else max(angle, 0.0)


@routine
def _slack(a: Ptr, b: Ptr, radius: float) -> float:
    """Return by how many turning radii the rounding of both poses can make a curve miss b."""
    farthest = max(abs(a[0]), abs(a[1]), abs(b[0]), abs(b[1]))
    place = DECIMALS_ERROR + (SINGLE_ERROR * farthest if farthest < _SINGLE_REACH else 0.0)
    heading = DECIMALS_ERROR + SINGLE_ERROR * 2 * math.pi
    apart = math.hypot(b[0] - a[0], b[1] - a[1])
    return min((3 * place + heading * apart) / radius + 2 * heading, _MOST_SLACK)


@routine
def _find_end(a: Ptr, b: Ptr, radius: float, out: Ptr) -> None:
    """If b needs a loop, write the end of the shortest curve of two pieces that nearly hits it."""
    found, end = _stack_words(1), stack_doubles(3)
    found.reverses = 0
    solve(found, a, b, radius)
    longest = found.length - _LOOP
    if longest <= 0:
        return
    dx, dy, slack = (b[0] - a[0]) / radius, (b[1] - a[1]) / radius, _slack(a, b, radius)
    x, left = dx * math.cos(a[2]) + dy * math.sin(a[2]), dy * math.cos(a[2]) - dx * math.sin(a[2])
    for form in range(6):
        side = 1.0 - 2 * (form & 1)  # A first turn to the right is one to the left, mirrored.
        y, turn = side * left, side * (b[2] - a[2])
        sin, cos = math.sin(turn), math.cos(turn)
        if form < 2:  # A line, then a turn.
            steering, lengths = (0.0, side), (max(x - sin, 0.0), _forward(turn, slack))
        elif form < 4:  # A turn, then a line.
            line = max(x * cos + (y - 1) * sin, 0.0)
            steering, lengths = (side, 0.0), (_forward(turn, slack), line)
        else:  # A turn, then one to the other side.
            first = math.atan2(y - 1 - cos, x + sin) + math.pi / 2
            steering = side, -side
            lengths = _forward(first, slack), _forward(first - turn, slack)
        drive(a, steering[0], lengths[0], radius, end)
        drive(end, steering[1], lengths[1], radius, end)
        miss = max(math.hypot(end[0] - b[0], end[1] - b[1]) / radius, abs(wrapped(end[2] - b[2])))
        if miss <= slack and lengths[0] + lengths[1] < longest:
            longest = lengths[0] + lengths[1]
            out[0], out[1], out[2] = end[0], end[1], wrapped(end[2])


@kernel(ROWS, FLOAT, OUT_ROWS)
def skip_loops(path: Array, radius: float, ends: Array) -> None:
    """Change those of a path's (n - 1, 3) later poses that only rounding puts behind a loop."""
    for edge in range(len(ends)):
        _find_end(data(path) + 3 * edge, data(path) + 3 * (edge + 1), radius, data(ends) + 3 * edge)
