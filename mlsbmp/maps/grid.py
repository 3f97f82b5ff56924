"""An occupancy grid stored as one bit for each cell."""

import functools
import math
from collections.abc import Iterator

import numpy as np

from mlsbmp.maps.portals import Portals
from mlsbmp.maps.raster import TOUCH, Bits, Planes
from mlsbmp.native.structs import I64, view

_COARSE_ENOUGH = 100  # A grid with no more cells on a side is not halved again.
_KEPT = 0.8  # The share of the free space that a coarser grid has to keep.
# Transposing 8 x 8 bits swaps single bits, then squares of 2 x 2, then those of 4 x 4.
_SWAPS = np.array([(7, 0x00AA00AA00AA00AA), (14, 0x0000CCCC0000CCCC), (28, 0xF0F0F0F0)], np.uint64)
_ONE, _LAST = np.uint64(1), np.uint64(63)


def _blocked_rows(width: int, height: int) -> np.ndarray:
    """Return all-blocked bytes for a grid, padded to whole 64-bit words and blocks of 8 rows."""
    return np.full((-(-height // 8) * 8, (width // 64 + 1) * 8), 255, np.uint8)


@functools.cache
def _halves() -> np.ndarray:
    """Return a table from the bits of 16 cells in a row to those of the 8 that cover them."""
    cells = np.unpackbits(np.arange(2**16, dtype="<u2").view(np.uint8), bitorder="little")
    return np.packbits(cells[::2] | cells[1::2], bitorder="little")


class Grid:
    """The cells that are blocked for a point. What is derived from them is cached."""

    def __init__(self, words: np.ndarray, width: int, height: int) -> None:
        self.words, self.width, self.height = words, width, height
        self.bits = Bits(view(I64, words), words.shape[1], width, height)

    @classmethod
    def of(cls, blocked: np.ndarray) -> "Grid":
        """Return the grid of booleans ``[y, x]`` that are true where a cell is blocked."""
        height, width = blocked.shape
        rows = _blocked_rows(width, height)
        rows[:height, : -(-width // 8)] = ~np.packbits(~blocked, axis=1, bitorder="little")
        return cls(rows.view("<u8"), width, height)

    @property
    def blocked(self) -> np.ndarray:
        """The cells as booleans ``[y, x]``."""
        rows = self.words[: self.height].view(np.uint8)
        return np.unpackbits(rows, axis=1, count=self.width, bitorder="little").view(bool)

    @functools.cached_property
    def planes(self) -> Planes:
        """The bits by rows and by columns, which collision tests take."""
        return Planes(self.bits, self._transposed.bits)

    @functools.cached_property
    def _transposed(self) -> "Grid":
        down, across = len(self.words) // 8, -(-self.width // 8)
        by_rows = self.words.view(np.uint8)[:, :across].reshape(down, 8, across)
        blocks = np.ascontiguousarray(by_rows.transpose(2, 0, 1)).view("<u8")
        for shift, mask in _SWAPS:
            swapped = (blocks ^ (blocks >> shift)) & mask
            blocks ^= swapped ^ (swapped << shift)
        rows = _blocked_rows(self.height, self.width)
        rows[:, :down] = blocks.view(np.uint8).transpose(0, 2, 1).reshape(-1, down)
        return Grid(rows.view("<u8"), self.height, self.width)

    def patched(self, x: int, y: int, blocked: np.ndarray) -> "Grid":
        """Return a copy that has a block of booleans from column x and row y on."""
        (height, width), words = blocked.shape, self.words.copy()
        part = words.view(np.uint8)[y : y + height, x >> 3 : (x + width + 7) >> 3]
        cells = np.unpackbits(part, axis=1, bitorder="little")
        cells[:, x & 7 : (x & 7) + width] = blocked
        part[:] = np.packbits(cells, axis=1, bitorder="little")
        grid = Grid(words, self.width, self.height)
        if "_transposed" in vars(self):
            grid._transposed = self._transposed.patched(y, x, blocked.T)
        return grid

    def is_blocked(self, x: int, y: int) -> bool:
        """Say whether one of its cells is blocked."""
        return bool(int(self.words[y, x >> 6]) >> (x & 63) & 1)

    @functools.cached_property
    def portals(self) -> Portals:
        """The graph of the grid's free regions and the openings between them."""
        return Portals.of(self.bits)

    @functools.cached_property
    def coarser(self) -> list["Grid"]:
        """Grids of a half, a quarter, ... the size, for as long as most free space stays free."""
        grids, free = [self], self._free_count()
        while max(grids[-1].width, grids[-1].height) > _COARSE_ENOUGH:
            if (half := grids[-1]._halved())._free_count() * 4 ** len(grids) < _KEPT * free:
                break
            grids.append(half)
        return grids[1:]

    def _free_count(self) -> int:
        return int(np.bitwise_count(~self.words).sum())

    def _halved(self) -> "Grid":
        """Return the grid of 2 x 2 cells, which are blocked if any of them is."""
        width, height = -(-self.width // 2), -(-self.height // 2)
        pairs = (self.words[::2] | self.words[1::2]).view("<u2")
        rows = _blocked_rows(width, height)
        rows[: len(pairs), : pairs.shape[1]] = _halves().take(pairs)
        return Grid(rows.view("<u8"), width, height)

    @staticmethod
    @functools.lru_cache(maxsize=64)
    def disc(radius: float, anywhere: bool) -> tuple[int, ...]:
        """Return how many cells sideways a blocked cell rules out a disc's centre, row by row.

        The first number is for the blocked cell's row, the second for the rows next to it, and so
        on. ``radius`` is in cells. With ``anywhere``, a cell is ruled out only if all of it is
        within the radius, and otherwise if its centre is.
        """
        reach, inset = (radius, 0.0) if anywhere else (radius + 2 * TOUCH, 0.5)
        rises = (max(row - inset, 0.0) for row in range(int(reach + inset) + 1))
        return tuple(int(math.sqrt(max(reach**2 - rise**2, 0.0)) + inset) for rise in rises)

    def dilated(self, reaches: tuple[int, ...]) -> "Grid":
        """Return the grid with each blocked cell, and the outside, grown by a ``disc``."""
        wide, out, width = self.words.copy(), self.words.copy(), 0
        for rise, reach in reversed(list(enumerate(reaches))):
            for _ in range(width, reach):
                # Each row ends in a blocked cell, which thus also comes before the next row.
                line = wide.reshape(-1)
                up, down = line[:-1] >> _LAST, line[1:] << _LAST
                line |= (line << _ONE) | (line >> _ONE)
                line[1:] |= up
                line[:-1] |= down
                line[0] |= _ONE
            width = reach
            out[rise:] |= wide[: max(len(wide) - rise, 0)]
            out[: max(len(wide) - rise, 0)] |= wide[rise:]
        out[: len(reaches) - 1] = out[max(self.height - len(reaches) + 1, 0) :] = ~np.uint64(0)
        return Grid(out, self.width, self.height)

    def nearest_free(self, point: np.ndarray, reach: float) -> Iterator[np.ndarray]:
        """Yield the (2,) centres of free cells within some cells of a point, nearest first."""
        x, y, far = math.floor(point[0]), math.floor(point[1]), math.ceil(reach)
        if 0 <= x < self.width and 0 <= y < self.height and not self.is_blocked(x, y):
            yield np.array([x + 0.5, y + 0.5])
        rows = slice(max(y - far, 0), max(min(y + far + 1, self.height), 0))
        columns = slice(max(x - far, 0), max(min(x + far + 1, self.width), 0))
        ys, xs = np.mgrid[rows, columns].reshape(2, -1)
        free = (self.words[ys, xs >> 6] >> (xs & 63).astype(np.uint64)) & _ONE == 0
        free &= (xs != x) | (ys != y)
        centres = np.column_stack([xs[free], ys[free]]) + 0.5
        yield from centres[np.argsort(np.linalg.norm(centres - point, axis=1), kind="stable")]
