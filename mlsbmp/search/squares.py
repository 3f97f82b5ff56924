"""A map as Neural A*'s encoder sees it: in squares of 2 ** shift cells a side."""

import math
import weakref

import numpy as np

from mlsbmp.maps.field import PortalField, spread
from mlsbmp.maps.grid import Grid
from mlsbmp.native.kernels import load

_SHARE, _SLACK = 0.02, 8.0  # A rough route may be longer than the best by this share, and cells.
_SOFTNESS = 4.0  # The cells of detour that make a route e times fainter.
_free_by_grid: weakref.WeakKeyDictionary[Grid, tuple[int, np.ndarray]] = weakref.WeakKeyDictionary()


def shift_for(shape: tuple[int, ...], side: int) -> int:
    """Return how often to halve a map, so that its longer side is about ``side`` squares."""
    return max(math.ceil(math.log2(max(shape[:2]) / (1.25 * side))), 0)


def free_shares(grid: Grid, shift: int) -> np.ndarray:
    """Return how much of each square is free, from 0 to 255, as a picture of one channel."""
    if shift < 3:
        counts, left = (~grid.blocked).astype(np.int32), shift
        counts = np.pad(counts, [(0, -side % 2**shift) for side in counts.shape])
    else:  # Eight cells at a time.
        counts, left = np.bitwise_count(~grid.words.view(np.uint8)), shift - 3
        counts = counts[: grid.height, : -(-grid.width // 8)]
        counts = np.pad(counts, [(0, -grid.height % 2**shift), (0, -counts.shape[1] % 2**left)])
    rows = counts.reshape(-1, 2**shift, counts.shape[1]).sum(axis=1, dtype=np.int32)
    squares = rows.reshape(len(rows), -1, 2**left).sum(axis=2)
    return (squares * 255 // 4**shift).astype(np.uint8)[None]


def rough_routes(grid: Grid, ends: np.ndarray, shift: int) -> np.ndarray:
    """Return, from 0 to 255, how good the best route through each square is on the coarse graph."""
    load(spread)
    graph = grid.portals
    forth, back = (PortalField.at(graph, end + 0.5) for end in ends)
    near = forth.toward(back.toward(forth, _SHARE, _SLACK), _SHARE, _SLACK).order_table
    blocks = np.zeros((graph.down, graph.across), np.uint8)
    if len(near) and forth.length < math.inf:
        totals = forth.mark_table["cost"][near] + back.mark_table["cost"][near]
        values = (255 * np.exp((totals.min() - totals) / _SOFTNESS)).astype(np.uint8)
        for regions in (graph.portal_table[key][near] for key in ("before", "after")):
            np.maximum.at(blocks.ravel(), graph.region_table["block"][regions], values)
    blocks[ends[:, 1] >> 3, ends[:, 0] >> 3] = 255
    for axis, side in enumerate((grid.height, grid.width)):
        blocks = np.maximum.reduceat(blocks, np.arange(0, side, 2**shift) >> 3, axis)
    return blocks


def pictures_of(grid: Grid, ends: np.ndarray, shift: int, routed: bool) -> np.ndarray:
    """Return (n, 2, h, w) free shares and routes for (n, 2, 2) ends; or (1, 1, h, w) shares."""
    if (kept := _free_by_grid.get(grid)) is None or kept[0] != shift:
        kept = _free_by_grid[grid] = shift, free_shares(grid, shift)
    free = kept[1]
    return np.array([(*free, rough_routes(grid, q, shift)) for q in ends] if routed else [free])
