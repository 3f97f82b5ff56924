"""The shortest curves of a car (Dubins 1957; Reeds and Shepp 1990), for a turning radius of 1.

A *word* is five pieces, each a steering (1 left, 0 straight, -1 right) and a signed length. Several
words can be equally short: a Reeds-Shepp car can turn on the spot in more than one way. All of
them are kept, since another program may choose any.
"""

import math

from mlsbmp.native.kernels import inline, routine
from mlsbmp.native.structs import F64, I64, Ptr, Struct

PIECES = 5
PRICED = 2
"""In place of ``Words.reverses``, asks for the cheapest words under its prices."""
_MOST_WORDS = 44
_ON_PIECE = 1e-8  # A pose that is so near to a line or a turn is at its end.
_TIE, _TINY = 1e-7, 1e-6
_QUARTER = math.pi / 2


class Word(Struct):
    _fields_ = (("steering", F64 * PIECES), ("lengths", F64 * PIECES))


class Prices(Struct):
    """What a car pays for besides length. Lengths are in turning radii."""

    _fields_ = (
        ("reversing", F64),  # The factor on a length in reverse.
        ("gear_change", F64),
        ("least_leg", F64),  # The shortest way to drive in one gear.
    )


class Words(Struct):
    """The shortest words found so far, and the symmetry under which more are being offered."""

    _fields_ = (
        ("words", Word * (_MOST_WORDS + 1)),
        ("count", I64),
        ("length", F64),
        ("reverses", I64),  # 0, 1, or ``PRICED``.
        ("prices", Prices),
        ("mirror", F64),  # -1 swaps left and right.
        ("gear", F64),  # -1 swaps forward and backward.
        ("backwards", I64),  # Whether the pieces come in the opposite order.
    )


@inline
def wrapped(angle: float) -> float:
    """Return an angle in [-pi, pi)."""
    return angle - 2 * math.pi * math.floor(angle / (2 * math.pi) + 0.5)


@inline
def _arc(found: Ptr, angle: float) -> float:
    """Return the shortest turn by an angle. Rounding must not make a full circle of no turn."""
    angle = wrapped(angle)
    return angle + 2 * math.pi if angle < -_TINY / 2 and not found.reverses else angle


@routine
def _same(a: Ptr, b: Ptr) -> bool:
    """Say whether two equally long words steer and drive alike all the way."""
    i, j, done, different = 0, 0, 0.0, 0.0
    end_a, end_b = abs(a.lengths[0]), abs(b.lengths[0])
    while True:
        until = min(end_a, end_b)
        if a.steering[i] != b.steering[j] or a.lengths[i] * b.lengths[j] < 0:
            different += until - done
        done = until
        i, j = (i + 1, j) if end_a <= end_b else (i, j + 1)
        if max(i, j) == PIECES:
            return different < _TINY
        if end_a <= end_b:
            end_a += abs(a.lengths[i])
        else:
            end_b += abs(b.lengths[j])


@routine
def _price(prices: Ptr, sign: float, lengths: tuple[float, ...]) -> float:
    """Return what a word costs, given its lengths times a sign; infinity if a leg is too short."""
    total, leg = 0.0, 0.0
    for k in range(PIECES):
        length = sign * lengths[k]
        if length * leg < 0:
            total, leg = (
                total + prices.gear_change if abs(leg) >= prices.least_leg else math.inf,
                0.0,
            )
        total, leg = total + (length if length > 0 else -length * prices.reversing), leg + length
    return total if abs(leg) >= prices.least_leg else math.inf


@routine
def _offer(found: Ptr, turns: int, a: float, b: float, c: float, d: float, e: float) -> None:
    """Keep a word if none is shorter. ``turns`` has a decimal digit a piece: 1 L, 2 S, 3 R."""
    length = abs(a) + abs(b) + abs(c) + abs(d) + abs(e)
    if found.reverses == PRICED and length <= found.length:
        length = _price(found.prices, found.gear, (a, b, c, d, e))
    if not length <= found.length + _TIE or length == math.inf:
        return
    if length < found.length - _TIE:
        found.count, found.length = 0, length
    word, lengths = found.words + found.count, (a, b, c, d, e)
    for k in range(PIECES - 1, -1, -1):
        at = PIECES - 1 - k if found.backwards else k
        word.steering[at] = found.mirror * (2 - turns % 10)
        word.lengths[at] = found.gear * lengths[k]
        turns //= 10
    for other in range(found.count):
        if _same(found.words + other, word):
            return
    found.count += 1


@routine
def _offer_all(found: Ptr, x: float, y: float, phi: float, sin: float, cos: float) -> None:
    """Offer the words that begin with a left turn."""
    # From the centre of that turn to those of the goal's left turn, and of its right turn.
    far, at = math.sqrt((x - sin) ** 2 + (y - 1 + cos) ** 2), math.atan2(y - 1 + cos, x - sin)
    wide, to = math.sqrt((x + sin) ** 2 + (y - 1 - cos) ** 2), math.atan2(y - 1 - cos, x + sin)
    at = at if far > _TIE else 0.0
    tangent = math.sqrt(max(wide * wide - 4, 0.0))
    if not found.backwards:
        _offer(found, 12122, _arc(found, at), far, _arc(found, phi - at), 0.0, 0.0)
        if wide >= 2 - _TIE:
            t = to + math.atan2(2, tangent)
            _offer(found, 12322, _arc(found, t), tangent, _arc(found, t - phi), 0.0, 0.0)
    if far <= 4:
        u = -2 * math.asin(far / 4)
        t = at + u / 2 + math.pi
        _offer(found, 13122, _arc(found, t), _arc(found, u), _arc(found, phi - t + u), 0.0, 0.0)
    if not found.reverses:
        return
    if far >= 2:
        line = math.sqrt(far * far - 4)
        t = at + math.atan2(line, -2)
        _offer(found, 13212, wrapped(t), -_QUARTER, 2 - line, wrapped(phi - _QUARTER - t), 0.0)
    t = to + _QUARTER
    _offer(found, 13232, wrapped(t), -_QUARTER, 2 - wide, wrapped(t + _QUARTER - phi), 0.0)
    if found.backwards:
        return
    if wide <= 2:
        u = math.acos((2 + wide) / 4)
        _offer(found, 13132, wrapped(t + u), u, -u, wrapped(t - u - phi), 0.0)
        return
    if wide * wide <= 20:
        u = math.acos((20 - wide * wide) / 16)
        t += math.asin(min(2 * math.sin(u) / wide, 1.0))
        _offer(found, 13132, wrapped(t), -u, -u, wrapped(t - phi), 0.0)
    t = to + math.atan2(tangent, -2)
    _offer(found, 13213, wrapped(t), -_QUARTER, 4 - tangent, -_QUARTER, wrapped(t - phi))


@routine
def solve(found: Ptr, a: Ptr, b: Ptr, radius: float) -> None:
    """Find the shortest words from one pose x, y, yaw to another, for some turning radius."""
    dx, dy, phi = (b[0] - a[0]) / radius, (b[1] - a[1]) / radius, b[2] - a[2]
    x, y = dx * math.cos(a[2]) + dy * math.sin(a[2]), dy * math.cos(a[2]) - dx * math.sin(a[2])
    sin, cos = math.sin(phi), math.cos(phi)
    found.count, found.length = 0, math.inf
    # Most edges of a planned path are one piece. Up to a quarter turn, no other word is as short.
    turn = wrapped(phi)
    is_line = abs(y) + abs(turn) < _ON_PIECE
    side = math.copysign(1.0, x * turn)
    is_arc = abs(turn) <= _QUARTER and abs(x - side * sin) + abs(y - side * (1 - cos)) < _ON_PIECE
    if (is_line or is_arc) and (x > 0 or found.reverses == 1):
        found.mirror, found.gear, found.backwards = side, 1.0, 0
        _offer(
            found, 22222 if is_line else 12222, x if is_line else side * turn, 0.0, 0.0, 0.0, 0.0
        )
        return
    for symmetry in range(8 if found.reverses else 2):
        found.mirror, found.gear = 1 - 2 * (symmetry & 1), 1 - (symmetry & 2)
        found.backwards, sign = symmetry >> 2, found.mirror * found.gear
        u, v = (x * cos + y * sin, x * sin - y * cos) if found.backwards else (x, y)
        _offer_all(found, found.gear * u, found.mirror * v, sign * phi, sign * sin, cos)


@routine
def drive(pose: Ptr, steering: float, length: float, radius: float, out: Ptr) -> None:
    """Write the pose after one piece of a word. ``out`` may be ``pose``."""
    turn = steering * length
    chord = radius * (2 * math.sin(length / 2) if steering else length)
    heading = pose[2] + turn / 2
    out[0], out[1] = pose[0] + chord * math.cos(heading), pose[1] + chord * math.sin(heading)
    out[2] = pose[2] + turn
