"""Approximate distances to a set of points, from grids that hold the nearest point to each cell.

The distance to a point that is nearly the nearest is right to second order, so cells can be ten
times as large as in a grid of distances. A grid knows only the points within a few cells (its
*sight*), so there are ``GRIDS`` of them, each with cells twice as large as the one before. A cell
is one float: 0 for no point, or else a byte for each coordinate of the point's offset.
"""

import math

import numpy as np
from numba import types

from mlsbmp.geometry.vectors import Vector
from mlsbmp.native import structs
from mlsbmp.native.kernels import SINGLES, inline, kernel, load, routine
from mlsbmp.native.lanes import WIDTH, Lanes, largest, maximum, minimum, root, splat, where
from mlsbmp.native.structs import F32, I64, POINTER, Ptr, Struct, data, load_lanes, store_lanes
from mlsbmp.protocols import Array

GRIDS = 4
_REACH, _SEEN = 4, 4.5  # In cells: how far a pass looks along an axis, and a grid then sees.
_UNITS, _ZERO = 24, 128  # The units of an offset in one cell, and the byte for an offset of 0.
_BORDER = 2
_MOST_CELLS, _LONGEST = 2**23, 60 * WIDTH
_ASIDE = 0.12  # In cells, squared: the typical sideways miss of the truly nearest point.
_WHOLE = 12582912.0  # Adding 1.5 * 2^23 rounds to a whole number.


class NearestGrid(Struct):
    _fields_ = (
        ("cells", POINTER(F32)),  # x runs fastest, in whole blocks of sixteen.
        ("size", I64 * 3),
        ("low", F32 * 3),  # The centre of the first cell.
        ("pitch", F32),
        ("scale", F32),  # Cells in a metre.
    )


@inline
def _unpacked(value: Lanes) -> Vector:
    """Return the x, y and z offsets that cells hold, in ``_UNITS``."""
    z = value * 2.0**-16 - 0.5 + _WHOLE - _WHOLE
    value -= z * 65536.0
    y = value * 2.0**-8 - 0.5 + _WHOLE - _WHOLE
    return value - y * 256.0 - _ZERO, y - _ZERO, z - _ZERO


@inline
def _cell(grid: Ptr, k: int, coordinate: Lanes) -> tuple[Lanes, Lanes]:
    """Return the nearest cell along an axis, and its offset from a coordinate."""
    at = (coordinate - grid.low[k]) * grid.scale
    cell = minimum(maximum(at, 0.0), grid.size[k] - 1) + _WHOLE - _WHOLE
    return cell, cell - at


@inline
def distance_on(grid: Ptr, point: Vector) -> Lanes:
    """Return the distances of sixteen points; infinite where they are too far for this grid."""
    i, x = _cell(grid, 0, point[0])
    j, y = _cell(grid, 1, point[1])
    k, z = _cell(grid, 2, point[2])
    value = structs.gather(grid.cells, i + (j + k * grid.size[1]) * grid.size[0])
    dx, dy, dz = _unpacked(value)
    x, y, z = x + dx * (1 / _UNITS), y + dy * (1 / _UNITS), z + dz * (1 / _UNITS)
    gap = root(maximum(x * x + y * y + z * z - _ASIDE, 0.0)) * grid.pitch
    return where(value > 0.0, gap, math.inf)


@inline
def grid_for(grids: Ptr, reach: Lanes) -> int:
    """Return the index of the finest grid that sees as far as ``reach``, or else of the last."""
    level, farthest = 0, largest(reach)
    while level < GRIDS - 1 and farthest > sight(grids + level):
        level += 1
    return level


@inline
def sight(grid: Ptr) -> float:
    """Return the distance in metres up to which a grid knows the nearest point."""
    return (_SEEN - 0.5) * grid.pitch


@kernel(NearestGrid, SINGLES, types.int32[::1], types.int64[::1])
def _seed(grid: Ptr, leaves: Array, keys: Array, rows: Array) -> None:
    """Give each of the eight cells around each point that point, if it is the cell's nearest.

    A key has the point's nearness in its top byte and its offset below, so the greatest key wins.
    """
    nx, ny, nz = grid.size[0], grid.size[1], grid.size[2]
    scale = grid.scale * _UNITS
    for block in range(len(leaves)):
        for n in range(WIDTH):
            x = (leaves[block, n] - grid.low[0]) * scale + 0.5
            y = (leaves[block, WIDTH + n] - grid.low[1]) * scale + 0.5
            z = (leaves[block, 2 * WIDTH + n] - grid.low[2]) * scale + 0.5
            if not (x >= 0 and y >= 0 and z >= 0 and x + y + z < 1e9):
                continue
            i, j, k = int(x * (1 / _UNITS)), int(y * (1 / _UNITS)), int(z * (1 / _UNITS))
            if i >= nx - 1 or j >= ny - 1 or k >= nz - 1:
                continue
            dx, dy, dz = int(x) - _UNITS * i, int(y) - _UNITS * j, int(z) - _UNITS * k
            first = (dx * dx >> 4 << 24) - dx - _ZERO
            second = ((dx - _UNITS) ** 2 >> 4 << 24) - dx + _UNITS - _ZERO
            used = 1 << (i >> 4) | 1 << (i + 1 >> 4)
            for corner in range(4):
                row = (k + (corner >> 1)) * ny + j + (corner & 1)
                v, w = dy - _UNITS * (corner & 1), dz - _UNITS * (corner >> 1)
                key = 127 - (v * v + w * w >> 4) << 24 | w + _ZERO << 16 | v + _ZERO << 8
                pair = data(keys) + (row * nx + i)
                pair[0], pair[1] = max(pair[0], key - first), max(pair[1], key - second)
                data(rows)[row] |= used


@kernel(NearestGrid, types.int32[::1], types.int64[::1], SINGLES)
def _thin(grid: Ptr, keys: Array, rows: Array, leaves: Array) -> int:
    """Write the points of the cells with even indices, and return their number.

    Each point was offered to one such cell, so these few stand for all in the next grid.
    """
    nx, ny, count = grid.size[0], grid.size[1], 0
    for k in range(0, grid.size[2], 2):
        for j in range(0, ny, 2):
            for first in range(0, nx, WIDTH):
                for i in range(first, first + WIDTH * (rows[k * ny + j] >> (first >> 4) & 1), 2):
                    key = keys[(k * ny + j) * nx + i]
                    if key:
                        slot = data(leaves) + (3 * WIDTH * (count >> 4) + count % WIDTH)
                        for axis, cell in enumerate((i, j, k)):
                            offset = ((key >> 8 * axis & 255) - _ZERO) / _UNITS
                            slot[WIDTH * axis] = grid.low[axis] + (cell + offset) * grid.pitch
                        count += 1
    return count


@inline
def _take(line: Ptr, length: int, value: Lanes, axis: int) -> None:
    """Store cells in a line's three tables, which are ``length`` apart.

    The tables hold the packed cell, its offset along the axis, and its squared offset across it.
    """
    x, y, z = _unpacked(value)
    along = x if axis == 0 else y if axis == 1 else z
    store_lanes(line, value)
    store_lanes(line + length, along)
    store_lanes(line + 2 * length, x * x + y * y + z * z - along * along)


@inline
def _nearest(line: Ptr, length: int, step: int, byte: int) -> Lanes:
    """Return, packed, the nearest of the points that the cells within ``_REACH`` on a line hold."""
    best, value = splat(((_SEEN + 0.5) * _UNITS) ** 2), splat(0.0)
    for k in range(-_REACH, _REACH + 1):
        cells = line + k * step
        along = load_lanes(cells + length) + _UNITS * k
        square = load_lanes(cells + 2 * length) + along * along
        better = square < best
        best = minimum(square, best)
        value = where(better, load_lanes(cells) + _UNITS * k * byte, value)
    return value


@routine
def _along_rows(grid: Ptr, keys: Ptr, rows: Ptr) -> None:
    """Let each cell take the nearest point of its neighbours along x."""
    nx, blocks = grid.size[0], grid.size[0] // WIDTH
    length = nx + 2 * WIDTH
    line = structs.floats(structs.stack_lanes(3 * (blocks + 2)))
    for block in range(blocks + 2):
        _take(line + WIDTH * block, length, splat(0.0), 0)
    for row in range(grid.size[1] * grid.size[2]):
        if not rows[row]:
            continue
        for i in range(nx):
            line[WIDTH + i] = keys[row * nx + i] & 0xFFFFFF
        for block in range(1, blocks + 1):
            _take(line + WIDTH * block, length, load_lanes(line + WIDTH * block), 0)
        near, rows[row] = rows[row] | rows[row] << 1 | rows[row] >> 1, 0
        for block in range(blocks):
            if near >> block & 1:
                value = _nearest(line + WIDTH * (block + 1), length, 1, 1)
                store_lanes(grid.cells + (row * nx + WIDTH * block), value)
                rows[row] |= int((value > 0.0) != 0) << block


@routine
def _across_rows(grid: Ptr, rows: Ptr, axis: int) -> None:
    """Let each cell take the nearest point of its neighbours along y (axis 1) or z (axis 2)."""
    nx, ny, count = grid.size[0], grid.size[1], grid.size[axis]
    step, other = (1, ny) if axis == 1 else (ny, 1)
    length = WIDTH * (count + 2 * _REACH)
    line = structs.floats(structs.stack_lanes(3 * (count + 2 * _REACH)))
    for i in range(count + 2 * _REACH):
        _take(line + WIDTH * i, length, splat(0.0), axis)
    line += WIDTH * _REACH
    for sheet in range(grid.size[3 - axis]):
        masks, used = rows + sheet * other, 0
        for i in range(count):
            used |= masks[i * step]
        for block in range(nx // WIDTH):
            if not used >> block & 1:
                continue
            cells, last = grid.cells + (sheet * other * nx + WIDTH * block), -3 * _REACH
            for i in range(count + _REACH):  # Results follow behind what has been read.
                if i < count and masks[i * step] >> block & 1:
                    _take(line + WIDTH * i, length, load_lanes(cells + i * step * nx), axis)
                    last = i
                elif i < count:
                    store_lanes(line + (WIDTH * i + 2 * length), splat(math.inf))
                j = i - _REACH
                if j >= 0 and last >= j - _REACH:
                    value = _nearest(line + WIDTH * j, length, WIDTH, 1 << 8 * axis)
                    store_lanes(cells + j * step * nx, value)
                    masks[j * step] |= int((value > 0.0) != 0) << block


@kernel(NearestGrid, types.int32[::1], types.int64[::1])
def _spread(grid: Ptr, keys: Array, rows: Array) -> None:
    """Pass the seeded points on along each axis.

    ``rows`` has, for each row of cells, a bit for each block of sixteen that holds a point.
    """
    _along_rows(grid, data(keys), data(rows))
    for axis in range(1, 3):
        _across_rows(grid, data(rows), axis)


KERNELS = (_seed, _thin, _spread)


def grids_of(leaves: np.ndarray, box: Array, pitch: float) -> Ptr:
    """Return ``GRIDS`` grids for the points in ``leaves`` that lie in a box.

    ``box`` has the (2, 3) lowest and highest corners. ``pitch`` is the side in metres of the finest
    cells, which is enlarged if there would be too many.
    """
    load(*KERNELS)
    sides, grids = np.maximum(box[1] - box[0], 0.0), (NearestGrid * GRIDS)()
    while (sides / pitch + 2 * WIDTH).prod() > _MOST_CELLS or sides.max() > _LONGEST * pitch:
        pitch *= 1.1
    for level in range(GRIDS):
        nx, ny, nz = (int(side / pitch) + 2 * _BORDER + 2 for side in sides.tolist())
        nx += -nx % WIDTH
        keys, rows = np.zeros(nx * ny * nz, np.int32), np.zeros(ny * nz, np.int64)
        corner = box[0] - _BORDER * pitch
        grid = NearestGrid(structs.view(F32, keys), (nx, ny, nz), (*corner,), pitch, 1 / pitch)
        _seed(grid, leaves, keys, rows)
        most = min(len(leaves), nx * (ny + 1) * (nz + 1) // (8 * WIDTH)) + 1
        leaves = np.full((most, 3 * WIDTH), np.nan, np.float32)
        leaves = leaves[: _thin(grid, keys, rows, leaves) // WIDTH + 1]
        _spread(grid, keys, rows)
        grids[level], pitch = grid, 2 * pitch
    return grids
