"""Blocked cells as bits."""

import functools
import math

import numpy as np

from mlsbmp.maps.portals import Portals
from mlsbmp.maps.raster import TOUCH, Bits, Planes
from mlsbmp.native.structs import I64, view

_COARSE_ENOUGH, _KEPT = 100, 0.8  # Cells a side; a share of the free space.
_ONE, _LAST = np.uint64(1), np.uint64(63)


def _packed(blocked: np.ndarray) -> np.ndarray:
    """Return rows of 64-bit words, filled up with blocked cells to whole words and 8 rows."""
    height, width = blocked.shape
    rows = np.full((-(-height // 8) * 8, (width // 64 + 1) * 8), 255, np.uint8)
    rows[:height, : -(-width // 8)] = ~np.packbits(~blocked, axis=1, bitorder="little")
    return rows.view("<u8")


@functools.cache
def _halves() -> np.ndarray:
    """Return, for each 16 cells, the 8 that cover them."""
    cells = np.unpackbits(np.arange(2**16, dtype="<u2").view(np.uint8), bitorder="little")
    return np.packbits(cells[::2] | cells[1::2], bitorder="little")


class Grid:
    """The cells that are blocked, for a point. Whatever is derived from them is kept."""

    def __init__(self, words: np.ndarray, width: int, height: int) -> None:
        self.words, self.width, self.height = words, width, height
        self.bits = Bits(view(I64, words), words.shape[1], width, height)

    @classmethod
    def of(cls, blocked: np.ndarray) -> "Grid":
        return cls(_packed(blocked), *blocked.shape[::-1])

    @property
    def blocked(self) -> np.ndarray:
        """The cells as booleans ``[y, x]``."""
        rows = self.words[: self.height].view(np.uint8)
        return np.unpackbits(rows, axis=1, count=self.width, bitorder="little").view(bool)

    @functools.cached_property
    def planes(self) -> Planes:
        return Planes(self.bits, Grid.of(np.ascontiguousarray(self.blocked.T)).bits)

    @functools.cached_property
    def portals(self) -> Portals:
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
        rows = np.full((-(-height // 8) * 8, (width // 64 + 1) * 8), 255, np.uint8)
        rows[: len(pairs), : pairs.shape[1]] = _halves().take(pairs)
        return Grid(rows.view("<u8"), width, height)

    @staticmethod
    @functools.lru_cache(maxsize=64)
    def disc(radius: float, anywhere: bool) -> tuple[int, ...]:
        """Return how far sideways a blocked cell rules out a disc: in its row, the next, and so on.

        With ``anywhere``, a cell is ruled out only if all of it is within the radius.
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

    def nearest_free(self, point: np.ndarray, reach: float) -> np.ndarray:
        """Return the (n, 2) centres of free cells within some cells of a point, nearest first."""
        (x, y), far = np.floor(point).astype(int).tolist(), math.ceil(reach)
        ys, xs = np.mgrid[
            max(y - far, 0) : max(min(y + far + 1, self.height), 0),
            max(x - far, 0) : max(min(x + far + 1, self.width), 0),
        ].reshape(2, -1)
        free = (self.words[ys, xs >> 6] >> (xs & 63).astype(np.uint64)) & _ONE == 0
        centres = np.column_stack([xs[free], ys[free]]) + 0.5
        return centres[np.argsort(np.linalg.norm(centres - point, axis=1), kind="stable")]
