"""The weights of a map's cells for one robot, which are worked out a tile at a time.

A path costs the integral of the weight along it. A tile also has each cell's *gap*, which is the
distance from its centre to the nearest obstacle; and for each block of 8 x 8 cells, the connected
*regions* in which the robot's disc fits. Lengths are in cells.
"""

import ctypes
import math

from mlsbmp.maps.blocks import FULL, flooded
from mlsbmp.maps.occupancy import LETHAL, MOST_COST
from mlsbmp.maps.raster import TOUCH, Bits, first_blocked, last_blocked
from mlsbmp.native.calls import by_address
from mlsbmp.native.kernels import INT, inline, kernel, routine
from mlsbmp.native.lanes import (
    WIDTH,
    Lanes,
    count_bits,
    first_bit,
    maximum,
    minimum,
    ramp,
    root,
    smallest,
    splat,
    where,
)
from mlsbmp.native.structs import (
    F32,
    F64,
    I32,
    I64,
    POINTER,
    U8,
    Ptr,
    Struct,
    at_address,
    floats,
    stack_lanes,
    store_lanes,
)

TILE, REGIONS = 32, 4
"""The cells along a tile's side; and the most regions of a block, which are its largest."""

_WEIGHT_PER_COST = 2 / MOST_COST  # As in Nav2's 2-D planner.
_CRAMPED = 2.0  # What touching an obstacle adds to the weight, if some room is preferred.
_CENTRING = 0.008  # How much a region's seat prefers the middle of its block to a low weight.
_FAR = 1e6


class BlockRegion(Struct):
    """Cells of a block, as in ``maps.blocks``. Its *seat* is a cheap one near the middle."""

    _fields_ = (("cells", I64), ("seat", I32), ("weight", F32))


class WeightedBlock(Struct):
    _fields_ = (
        ("count", I64),
        ("weight", F32),  # That of all its cells, if they are alike and the disc fits; or else 0.
        ("gap", F32),  # The least.
        ("regions", BlockRegion * REGIONS),
    )


class CostTile(Struct):
    _fields_ = (
        ("blocks", WeightedBlock * 16),
        ("weights", F32 * (TILE * TILE)),
        ("gaps", F32 * (TILE * TILE)),
    )


class CostTiles(Struct):
    """A map's costs, a robot's size, and the tiles that have been worked out."""

    _fields_ = (
        ("bits", Bits),
        ("across", I64),  # Tiles in a row.
        ("addresses", POINTER(I64)),  # Of each tile, or of the memory for it.
        ("is_ready", POINTER(U8)),
        ("plain", I64),  # The address of a tile without anything in or near it, or 0.
        ("fill", ctypes.c_void_p),
        ("rows", POINTER(I64)),  # The addresses of the map's rows, if it ``is_graded``.
        ("cell_costs", POINTER(U8)),
        ("keepout", POINTER(U8)),
        ("slowing", POINTER(U8)),
        *((name, I64) for name in ("is_graded", "has_keepout", "has_slowing")),
        ("sight", I64),  # How far obstacles are looked for. No gap is given as larger.
        ("inflation", POINTER(U8)),  # Nav2's cost, by the square of a distance up to the sight.
        ("radius", F64),  # Of the disc.
        ("room", F64),  # The gap beyond that from which on an obstacle adds no weight; or 0.
    )


_tile_pointer, _bytes_pointer = at_address(CostTile), at_address(U8)


@routine
def _along_row(bits: Ptr, left: int, y: int, sight: int, out: Ptr) -> bool:
    """Write how far each column of a tile is from a row's blocked cells, if one is in sight."""
    end = min(left + TILE, bits.width)
    word = (bits.words[y * bits.stride + (left >> 6)] >> (left & 63)) & ((1 << (end - left)) - 1)
    before = last_blocked(bits, y, max(left - sight, 0), left - 1) if left else -1
    after = (
        first_blocked(bits, y, end, min(end + sight, bits.width) - 1) if end < bits.width else -1
    )
    if not word and before < 0 and after < 0:
        return False
    first, last = before - left if before >= 0 else -_FAR, after - left if after >= 0 else _FAR
    for half in range(2):
        columns = ramp() + half * WIDTH
        nearest, rest = minimum(columns - first, last - columns), word
        while rest:  # One run of blocked cells at a time.
            begin = first_bit(rest)
            stop = first_bit(~rest & (-1 << begin))
            nearest = minimum(nearest, maximum(begin - columns, columns - (stop - 1)))
            rest &= -1 << stop
        out[half] = maximum(nearest, 0.0)
    return True


@routine
def _distances(tiles: Ptr, left: int, bottom: int, to_centres: Ptr, to_sides: Ptr) -> bool:
    """Write the squared distances to the centre and to the side of the nearest blocked cell.

    Returns:
        Whether any is in sight.
    """
    bits, sight, along, is_near = tiles.bits, tiles.sight, stack_lanes(2), False
    for k in range(2 * TILE):
        to_centres[k] = to_sides[k] = splat(sight * sight)
    for y in range(max(bottom - sight, 0), min(bottom + TILE + sight, bits.height)):
        if left >= bits.width or not _along_row(bits, left, y, sight, along):
            continue
        is_near = True
        for half in range(2):
            side = maximum(along[half] - 0.5, 0.0)
            centre, side = along[half] * along[half], side * side
            for row in range(max(y - sight - bottom, 0), min(y + sight + 1 - bottom, TILE)):
                rise, k = splat(abs(bottom + row - y)), 2 * row + half
                to_centres[k] = minimum(to_centres[k], centre + rise * rise)
                rise = maximum(rise - 0.5, 0.0)
                to_sides[k] = minimum(to_sides[k], side + rise * rise)
    return is_near


@routine
def _own_costs(tiles: Ptr, left: int, bottom: int, costs: Ptr, slowing: Ptr) -> bool:
    """Write what the map and its masks say of each of a tile's cells. Say if any is not 0."""
    width, some = tiles.bits.width, 0
    for k in range(2 * TILE):
        costs[k] = slowing[k] = splat(0.0)
    if not (tiles.is_graded or tiles.has_keepout or tiles.has_slowing):
        return False
    for y in range(bottom, min(bottom + TILE, tiles.bits.height)):
        for x in range(left, min(left + TILE, width)):
            cost, slower = 0, tiles.slowing[y * width + x] + 0 if tiles.has_slowing else 0
            if tiles.is_graded:
                cost = tiles.cell_costs[_bytes_pointer(tiles.rows[y], width)[x]] + 0
            if tiles.has_keepout:
                cost = max(cost, tiles.keepout[y * width + x] + 0)
            at, some = (y - bottom) * TILE + x - left, some | cost | slower
            floats(costs)[at], floats(slowing)[at] = cost, slower
    return some != 0


@routine
def _sum_up(block: Ptr, weights: Ptr, fits: int, is_even: bool) -> None:
    """Fill in a block, given its first weight and the cells in which the disc fits."""
    block.count, block.weight = 0, weights[0] * is_even
    while fits:
        part, region = flooded(fits), block.regions + min(block.count, REGIONS - 1)
        fits &= ~part
        if block.count == REGIONS:
            for k in range(REGIONS):
                if count_bits(block.regions[k].cells) < count_bits(region.cells):
                    region = block.regions + k
            if count_bits(part) <= count_bits(region.cells):
                continue
        block.count, region.cells, best = min(block.count + 1, REGIONS), part, math.inf
        part = 1 << 27 if is_even else part
        while part:
            bit, part = first_bit(part), part & (part - 1)
            weight = weights[(bit >> 3) * TILE + (bit & 7)]
            score = weight * (1 + _CENTRING * (((bit & 7) - 3.4) ** 2 + ((bit >> 3) - 3.4) ** 2))
            if score < best:
                best, region.seat, region.weight = score, bit, weight


@inline
def _room_at(tiles: Ptr, squares: Lanes, costs: Lanes) -> tuple[int, Lanes]:
    """Return the cells in which the disc fits, and their gaps, given the squares of those.

    A square is a multiple of a quarter, so single precision holds it exactly.
    """
    inscribed = (costs > MOST_COST) & (costs < LETHAL)
    fits = squares > math.floor(4 * (tiles.radius + 2 * TOUCH) ** 2) / 4
    return fits & ~inscribed, minimum(root(squares), where(inscribed, tiles.radius, math.inf))


@inline
def _weight(tiles: Ptr, costs: Lanes, gaps: Lanes) -> Lanes:
    weights = 1 + _WEIGHT_PER_COST * costs
    if not tiles.room:
        return weights
    cramped = maximum(minimum(1 - (gaps - tiles.radius) * (1 / tiles.room), 1.0), 0.0)
    return weights + _CRAMPED * cramped * cramped


@kernel(CostTiles, INT)
def fill(tiles: Ptr, index: int) -> None:
    """Work out one tile."""
    left, bottom, bits = index % tiles.across * TILE, index // tiles.across * TILE, tiles.bits
    to_centres, to_sides = stack_lanes(2 * TILE), stack_lanes(2 * TILE)
    costs, slowing = stack_lanes(2 * TILE), stack_lanes(2 * TILE)
    is_plain = not _distances(tiles, left, bottom, to_centres, to_sides)
    is_plain &= not _own_costs(tiles, left, bottom, costs, slowing)
    is_plain &= (
        min(left, bottom, bits.width - left - TILE, bits.height - bottom - TILE) >= tiles.sight
    )
    tiles.is_ready[index] = 1
    if is_plain and tiles.plain:
        tiles.addresses[index] = tiles.plain
        return
    if is_plain:
        tiles.plain = tiles.addresses[index]
    tile, stack = _tile_pointer(tiles.addresses[index], 1), stack_lanes(1)
    for part in range(8):  # Two blocks side by side.
        half, first, fits, uneven, least = part & 1, 8 * (part >> 1), (0, 0), 0, splat(math.inf)
        columns = ramp() + (left + half * WIDTH + 0.5)
        to_edge = minimum(columns, bits.width - columns)
        weights = tile.weights + (first * TILE + half * WIDTH)
        for row in range(8):
            k, y = 2 * (first + row) + half, bottom + first + row + 0.5
            room = maximum(minimum(to_edge, min(y, bits.height - y)), 0.0)
            fit, gap = _room_at(tiles, minimum(to_sides[k], room * room), costs[k])
            for i in range(WIDTH):
                floats(stack)[i] = tiles.inflation[int(floats(to_centres + k)[i])]
            weight = _weight(tiles, minimum(maximum(costs[k], stack[0]), MOST_COST), gap)
            weight = weight / (1 - 0.01 * slowing[k])
            store_lanes(tile.weights + k * WIDTH, weight)
            store_lanes(tile.gaps + k * WIDTH, gap)
            corner = where(255, weights[0], weights[8])
            uneven, least = uneven | (weight < corner) | (weight > corner), minimum(least, gap)
            fits = fits[0] | (fit & 255) << 8 * row, fits[1] | (fit >> 8) << 8 * row
        for side in range(2):
            block, lanes = tile.blocks + (2 * part + side), 255 << 8 * side
            block.gap, is_even = smallest(where(lanes, least, math.inf)), not uneven & lanes
            _sum_up(block, weights + 8 * side, fits[side], is_even and fits[side] == FULL)


_fill = by_address(fill)


@inline
def tile_at(tiles: Ptr, x: int, y: int) -> Ptr:
    """Return the tile of a cell, which may lie just beyond the map's last row or column."""
    index = (y >> 5) * tiles.across + (x >> 5)
    if not tiles.is_ready[index]:
        _fill(tiles.fill, (tiles, index))
    return _tile_pointer(tiles.addresses[index], 1)


@inline
def block_in(tile: Ptr, x: int, y: int) -> Ptr:
    """Return the block of a cell, given its tile."""
    return tile.blocks + ((y >> 1 & 12) | (x >> 3 & 3))


@inline
def in_tile(x: int, y: int) -> int:
    """Return the index of a cell among its tile's weights and gaps."""
    return (y & 31) * TILE + (x & 31)


@inline
def weight_at(tiles: Ptr, x: int, y: int) -> float:
    """Return a cell's weight."""
    return tile_at(tiles, x, y).weights[in_tile(x, y)]
