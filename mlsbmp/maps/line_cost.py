"""The integral of a layer's weights along a line, or along a piece of a car's curve."""

import math

from mlsbmp.maps.cost_tiles import TILE, block_in, in_tile, tile_at
from mlsbmp.native.kernels import routine
from mlsbmp.native.structs import Ptr

DIAGONAL = 0.72
"""More than the farthest that a point of a cell is from its centre."""
CHORD = 0.2
"""The radians of a turn that one chord stands for."""
_INSIDE, _AT_CORNER = 1e-9, 1e-5


@routine
def line_cost(tiles: Ptr, ax: float, ay: float, bx: float, by: float) -> tuple[float, float]:
    """Return the cost of a line, and the least gap of its cells. Off the map, infinity and 0."""
    right, top = tiles.bits.width - _INSIDE, tiles.bits.height - _INSIDE
    if not (_INSIDE < ax < right and _INSIDE < bx < right):
        return math.inf, 0.0
    if not (_INSIDE < ay < top and _INSIDE < by < top):
        return math.inf, 0.0
    dx, dy, x, y = bx - ax, by - ay, int(ax), int(ay)
    per_x, per_y = 1 / dx if dx else 1e300, 1 / dy if dy else 1e300
    east, north, length = int(dx >= 0), int(dy >= 0), math.sqrt(dx * dx + dy * dy)
    done, total, least = 0.0, 0.0, math.inf
    while True:  # Across one square of equal weights: a cell, a block or a tile.
        tile = tile_at(tiles, x, y)
        block = block_in(tile, x, y)
        weight, gap, last = block.weight, block.gap, 7
        if not weight:
            weight, gap, last = tile.weights[in_tile(x, y)], tile.gaps[in_tile(x, y)], 0
        elif tiles.addresses[(y >> 5) * tiles.across + (x >> 5)] == tiles.plain:
            last = TILE - 1
        side_x, side_y = (x & ~last) + east * (last + 1), (y & ~last) + north * (last + 1)
        leaves_x, leaves_y = (side_x - ax) * per_x, (side_y - ay) * per_y
        leaves = min(leaves_x, leaves_y, 1.0)
        total, done, least = total + weight * (leaves - done), leaves, min(least, gap)
        if leaves >= 1:
            return total * length, least
        if tiles.is_graded and abs(leaves_x - leaves_y) * length < _AT_CORNER:
            least = min(least, tiles.radius)  # It may touch an inscribed cell that it never enters.
        crosses_x = leaves_x <= leaves_y
        along_x = min(max(int(ax + dx * leaves), x & ~last), x | last) if last else x
        along_y = min(max(int(ay + dy * leaves), y & ~last), y | last) if last else y
        x = side_x + east - 1 if crosses_x else along_x
        y = along_y if crosses_x else side_y + north - 1


@routine
def piece_cost(
    tiles: Ptr, pose: Ptr, steering: float, length: float, radius: float
) -> tuple[float, float]:
    """Do the same for a piece of a curve, as ``curves.drive`` takes it. A turn goes by chords."""
    chords = int(abs(length * steering) / CHORD) + 1
    x, y, turn = pose[0], pose[1], steering * length / chords
    chord = radius * (2 * math.sin(length / chords / 2) if steering else length)
    dx, dy = chord * math.cos(pose[2] + turn / 2), chord * math.sin(pose[2] + turn / 2)
    cos, sin = (math.cos(turn), math.sin(turn)) if chords > 1 else (1.0, 0.0)
    total, least = 0.0, math.inf
    for _ in range(chords):
        cost, gap = line_cost(tiles, x, y, x + dx, y + dy)
        total, least, x, y = total + cost, min(least, gap), x + dx, y + dy
        dx, dy = dx * cos - dy * sin, dy * cos + dx * sin
    return total * (abs(length * radius / (chords * chord)) if chord else 1.0), least
