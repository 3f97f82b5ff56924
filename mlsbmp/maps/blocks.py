"""Sets of cells in a block of 8 x 8, as the bits of one word: bit 8 y + x."""

from mlsbmp.native.kernels import inline
from mlsbmp.native.structs import Ptr

SIDE = 8
FULL, FIRST_COLUMN = -1, 0x0101010101010101
_NOT_FIRST, _NOT_LAST = ~FIRST_COLUMN, 0x7F7F7F7F7F7F7F7F


@inline
def free_cells(bits: Ptr, column: int, row: int) -> int:
    """Return the free cells of one of a grid's blocks."""
    words, blocked = bits.words + (row * SIDE * bits.stride + (column >> 3)), 0
    for y in range(SIDE):
        blocked |= ((words[y * bits.stride] >> (8 * (column & 7))) & 255) << (8 * y)
    return ~blocked


@inline
def _wider(cells: int) -> int:
    return cells | ((cells << 1) & _NOT_FIRST) | ((cells >> 1) & _NOT_LAST)


@inline
def _taller(cells: int) -> int:
    return cells | (cells << 8) | ((cells >> 8) & (2**56 - 1))


@inline
def grown(cells: int, free: int) -> int:
    """Return cells with the free ones that share a side with them."""
    return free & (_wider(cells) | _taller(cells))


@inline
def flooded(free: int) -> int:
    """Return the free cells that are connected to the one with the lowest bit."""
    reached, before = free if free == FULL else free & -free, 0
    while reached != before:
        reached, before = grown(reached, free), reached
    return reached


@inline
def detour(free: int, first: int, last: int) -> float:
    """Return how many cells obstacles add to the 8-connected way between two connected cells.

    ``first`` and ``last`` are the two cells' bits.
    """
    across, down = abs((first & 7) - (last & 7)), abs((first >> 3) - (last >> 3))
    by_sides = by_corners = 1 << first
    straight, slanted = -across - down, -max(across, down)
    for _ in range(64):
        if (by_sides >> last) & 1:
            break
        straight, slanted = straight + 1, slanted + 1 - ((by_corners >> last) & 1)
        by_sides = grown(by_sides, free)
        across_first = _taller(free & _wider(by_corners))
        by_corners = free & (across_first | _wider(free & _taller(by_corners)))
    return 0.414 * straight + 0.586 * slanted
