"""A* over the regions of a cost layer, which can be resumed to find the cost from any place.

A step leads from the seat of a region to that of a neighbour. Such steps zigzag, so lengths are
smoothed as in ``maps.field``: as if the search dragged a point behind it on a rope.
"""

from mlsbmp.maps.blocks import FIRST_COLUMN, SIDE
from mlsbmp.maps.cost_tiles import REGIONS, TILE, CostTiles, block_in, in_tile, tile_at
from mlsbmp.maps.field import apart
from mlsbmp.native.calls import Clock, by_address, spend
from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import INT, inline, kernel, routine
from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, Ptr, Struct

OFF_ROUTE = 0.07
"""The share by which a step costs more if there is a route to keep to, and it leaves that."""
_LONGEST_ROPE, _HELD_ROPE, _PAY_OUT = 32.0, 5.0, 0.85  # In the open, beside obstacles, each step.
_BLOCKED = 4.0  # The weight of the middle of a step, if the disc does not fit there.


class RegionMark(Struct):
    """The search's record of a region, whose number is its block's plus k times all blocks."""

    _fields_ = (
        ("cost", F32),
        ("x", F32),  # The end of the rope.
        ("y", F32),
        ("parent", I32),
        ("stamp", I32),  # The search's own once it has a cost, and 1 more once that is final.
        ("kept", I32),  # The search's stamp, if this is the first of a block on the old route.
    )


class RegionSearch(Struct):
    """One search from a source, in the order of the cost plus the distance to (x, y)."""

    _fields_ = (
        ("tiles", POINTER(CostTiles)),
        ("marks", POINTER(RegionMark)),
        ("heap", Heap),
        ("stamp", I64),  # Even, and greater than that of any earlier search on these marks.
        ("across", I64),  # Blocks in a row.
        ("blocks", I64),
        *((name, F64) for name in ("x", "y", "source_x", "source_y")),
        ("greed", F64),  # The factor on that distance.
        ("keeps", I64),  # Whether there is an old route.
        ("expansions", I64),
        ("most", I64),
        ("dearest", F64),  # It gives up on routes that cost more than this.
    )


@inline
def place_of(search: Ptr, number: int) -> tuple[Ptr, int, int]:
    """Return a region, and the column and the row at which its block begins."""
    k, block = (0, number) if number < search.blocks else divmod(number, search.blocks)
    y, x = divmod(block, search.across)
    x, y = SIDE * x, SIDE * y
    return block_in(tile_at(search.tiles, x, y), x, y).regions + k, x, y


@inline
def seat_of(search: Ptr, number: int) -> tuple[float, float]:
    """Return the centre of a region's seat."""
    region, x, y = place_of(search, number)
    return x + (region.seat & 7) + 0.5, y + (region.seat >> 3) + 0.5


@inline
def region_of(search: Ptr, x: int, y: int) -> int:
    """Return the number of the region that holds a cell, or -1."""
    tiles = search.tiles
    if not (0 <= x < tiles.bits.width and 0 <= y < tiles.bits.height):
        return -1
    block = block_in(tile_at(tiles, x, y), x, y)
    for k in range(block.count):
        if block.regions[k].cells >> ((y & 7) * 8 + (x & 7)) & 1:
            return k * search.blocks + (y >> 3) * search.across + (x >> 3)
    return -1


@inline
def facing(cells: int, dx: int, dy: int) -> int:
    """Return the cells of a neighbouring block that some cells can step into."""
    if dx:
        cells = (cells >> 7) & FIRST_COLUMN if dx > 0 else (cells & FIRST_COLUMN) << 7
    if dy:
        cells = (cells >> 56) & 255 if dy > 0 else cells << 56
    return cells


@routine
def begin(search: Ptr, source: int, x: float, y: float) -> None:
    """Start from a point of a region."""
    mark, search.heap.count = search.marks + source, 0
    seat_x, seat_y = seat_of(search, source)
    mark.cost, mark.parent, mark.stamp = apart(seat_x - x, seat_y - y), -1, search.stamp
    search.source_x, search.source_y = x, y
    push(search.heap, 0.0, source)


@inline
def _expand(search: Ptr, number: int) -> None:
    tiles, marks, stamp, heap = search.tiles, search.marks, search.stamp, search.heap
    mark, (region, left, bottom) = marks + number, place_of(search, number)
    x, y = left + (region.seat & 7), bottom + (region.seat >> 3)
    end_x, end_y = search.source_x, search.source_y
    if mark.parent >= 0:
        end_x, end_y = float(marks[mark.parent].x), float(marks[mark.parent].y)
    own = block_in(tile_at(tiles, x, y), x, y)
    length = apart(x + 0.5 - end_x, y + 0.5 - end_y)
    rope = min(length * _PAY_OUT, _LONGEST_ROPE if own.weight else _HELD_ROPE)
    share, hauled = rope / (length + 1e-9), mark.cost - rope
    end_x, end_y = x + 0.5 + (end_x - x - 0.5) * share, y + 0.5 + (end_y - y - 0.5) * share
    mark.x, mark.y, sides = end_x, end_y, 0
    for way in range(8):  # The four sides first: a corner is passed only between two open ones.
        dx, dy = (1, 0, -1, 0, 1, -1, -1, 1)[way], (0, 1, 0, -1, 1, 1, -1, -1)[way]
        column, row, entries = left + SIDE * dx, bottom + SIDE * dy, facing(region.cells, dx, dy)
        if not entries or column < 0 or row < 0:
            continue
        if way >= 4 and not (sides >> (1 - dx) & 1 and sides >> (2 - dy) & 1):
            continue
        block = block_in(tile_at(tiles, column, row), column, row)
        first = (row >> 3) * search.across + (column >> 3)
        for k in range(block.count):
            other, after = block.regions + k, marks + (first + k * search.blocks)
            if not other.cells & entries:
                continue
            sides |= 1 << way
            if after.stamp > stamp:
                continue
            to_x, to_y = column + (other.seat & 7), row + (other.seat >> 3)
            weight = (region.weight + other.weight) / 2
            if not (own.weight and block.weight):
                tile = tile_at(tiles, (x + to_x) >> 1, (y + to_y) >> 1)
                at = in_tile((x + to_x) >> 1, (y + to_y) >> 1)
                least = 0.0 if tile.gaps[at] > tiles.radius else _BLOCKED
                weight = (weight + max(tile.weights[at], least)) / 2
            if search.keeps and marks[first].kept != stamp:
                weight *= 1 + OFF_ROUTE
            cost = hauled + apart(to_x + 0.5 - end_x, to_y + 0.5 - end_y)
            cost += apart(to_x - x, to_y - y) * (weight - 1) if weight != 1 else 0.0
            if (after.stamp < stamp or cost < after.cost - 1e-2) and heap.count < heap.capacity:
                after.cost, after.parent, after.stamp = cost, number, stamp
                ahead = apart(to_x + 0.5 - search.x, to_y + 0.5 - search.y)
                push(heap, cost + search.greed * ahead, first + k * search.blocks)


@kernel(RegionSearch, Clock, INT)
def settle(search: Ptr, clock: Ptr, target: int) -> bool:
    """Search on until a region has its final cost, and say whether it has."""
    marks, stamp = search.marks, search.stamp
    while marks[target].stamp <= stamp:
        if not search.heap.count or search.expansions >= search.most or clock.stopped:
            return False
        if search.heap.entries[0].key > search.dearest:
            return False
        number = pop(search.heap)
        if marks[number].stamp == stamp:
            marks[number].stamp, search.expansions = stamp + 1, search.expansions + 1
            _expand(search, number)
            spend(clock, int(search.expansions & 1))
    return True


call_settle = by_address(settle)


def sizes_for(tiles: CostTiles) -> tuple[int, int, int]:
    """Return the blocks in a row, all blocks, and the regions that a layer can have."""
    across = tiles.across * TILE // SIDE
    blocks = across * (tiles.bits.height // TILE + 1) * TILE // SIDE
    return across, blocks, REGIONS * blocks
