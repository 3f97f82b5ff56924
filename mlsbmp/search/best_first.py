"""A* on a grid's free cells, with moves to eight neighbours that cut no corner.

With ``any_angle`` it is Lazy Theta* (Nash, Koenig and Tovey 2010): a cell's parent may be any
cell in sight, so paths are taut. The map models are trained on those paths.
"""

import ctypes
import math
from collections.abc import Callable

import numpy as np

from mlsbmp.maps.cost_tiles import CostTiles, weight_at
from mlsbmp.maps.grid import Grid
from mlsbmp.maps.raster import CLEAR, Planes, capsule_hit, is_blocked
from mlsbmp.native.calls import Clock, spend
from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import INT, OUT_ROWS, inline, kernel, load, routine
from mlsbmp.native.structs import F64, I32, I64, POINTER, U8, Ptr, Struct, as_table, reserve, view
from mlsbmp.protocols import Array

_NEW, _OPEN, _CLOSED = range(3)
_DIAGONAL = math.sqrt(2)
_TIES = 1 + 1e-9  # Of equally good cells, the one nearer to the goal goes first.
_SIGHT_MARGIN = 0.2  # Cells that a line of sight keeps from obstacles.
_DONE, _NEEDS_ROOM = range(2)


class GridSearch(Struct):
    """One search from a cell. Cells are numbered ``y * width + x``, and costs are in cells.

    Args:
        grid: The blocked cells.
        start: The (2,) x and y, in cells.
        any_angle: Whether it is Lazy Theta* instead of A*.
        tiles: For A*, the cells' weights. A step costs its length times the mean of two.

    Attributes:
        enough: The search pauses once it has shown that no path to the goal costs less than this.
    """

    _fields_ = (
        ("planes", POINTER(Planes)),
        ("states", POINTER(U8)),
        ("costs", POINTER(F64)),
        ("parents", POINTER(I32)),
        ("heap", Heap),
        ("any_angle", I64),
        ("expansions", I64),
        ("tiles", POINTER(CostTiles)),
        ("has_weights", I64),
        ("enough", F64),
    )

    heap: Heap

    def __init__(
        self, grid: Grid, start: Array, any_angle: bool = False, tiles: CostTiles | None = None
    ) -> None:
        load(*KERNELS)
        count, self._width = grid.width * grid.height, grid.width
        self._states, self._shape = np.zeros(count, np.uint8), (grid.height, grid.width)
        costs, parents = reserve(F64, count), reserve(I32, count)
        planes = grid.planes if any_angle else Planes(grid.bits)  # Only sight lines need columns.
        heap = Heap.holding(16 * (grid.width + grid.height))
        states = view(U8, self._states)
        super().__init__(ctypes.pointer(planes), states, costs, parents, heap, any_angle)
        self.enough = math.inf
        if tiles is not None:
            self.tiles, self.has_weights = ctypes.pointer(tiles), 1
        cell = self._cell(start)
        self._states[cell], self.costs[cell], self.parents[cell] = _OPEN, 0.0, cell
        self.heap.entries[0].key, self.heap.entries[0].item, self.heap.count = 0.0, cell, 1

    def run(
        self,
        goal: Array | None = None,
        should_stop: Callable[[], bool] = lambda: False,
        expansions: int = 2**62,
    ) -> "GridSearch":
        """Search until the goal's cell is reached; without a goal, until every cell is."""
        cell, clock = -1 if goal is None else self._cell(goal), Clock.asking(should_stop)
        while _search(self, clock, cell, expansions) == _NEEDS_ROOM:
            self.heap = self.heap.doubled()
        return self

    @property
    def has_enough(self) -> bool:
        """Whether it has paused because of ``enough``."""
        return bool(self.heap.count) and self.heap.entries[0].key >= _TIES * self.enough

    def distances(self) -> Array:
        """Return the cost ``[y, x]`` of each cell, infinite if it was not reached."""
        costs = as_table(self.costs, len(self._states))
        return np.where(self._states == _CLOSED, costs, np.inf).reshape(self._shape)

    def path_to(self, goal: Array) -> Array | None:
        """Return the (n, 2) centres of the cells where the path to a goal begins, turns or ends."""
        if self._states[cell := self._cell(goal)] != _CLOSED:
            return None
        corners = np.empty((_trace(self, cell, np.empty((0, 2))), 2))
        _trace(self, cell, corners)
        return corners[::-1].copy()

    def _cell(self, point: Array) -> int:
        x, y = math.floor(point[0]), math.floor(point[1])
        if not (0 <= x < self._width and 0 <= y < self._shape[0]):
            raise IndexError(f"{point} is outside the grid")
        return y * self._width + x


@inline
def _can_move(bits: Ptr, x: int, y: int, dx: int, dy: int) -> bool:
    if is_blocked(bits, x + dx, y + dy):
        return False
    return not (dx and dy) or not (is_blocked(bits, x + dx, y) or is_blocked(bits, x, y + dy))


@routine
def _confirm_parent(search: Ptr, cell: int) -> None:
    """If a cell's parent is out of sight, take its best neighbour instead."""
    bits = search.planes.rows
    (y, x), (py, px) = divmod(cell, bits.width), divmod(search.parents[cell], bits.width)
    if capsule_hit(search.planes, x + 0.5, y + 0.5, px + 0.5, py + 0.5, _SIGHT_MARGIN) == CLEAR:
        return
    search.costs[cell] = math.inf
    for move in range(9):
        dx, dy = move % 3 - 1, move // 3 - 1
        near = cell + dy * bits.width + dx
        if move != 4 and _can_move(bits, x, y, dx, dy) and search.states[near] == _CLOSED:
            cost = search.costs[near] + (_DIAGONAL if dx and dy else 1.0)
            if cost < search.costs[cell]:
                search.costs[cell], search.parents[cell] = cost, near


@kernel(GridSearch, Clock, INT, INT)
def _search(search: Ptr, clock: Ptr, goal: int, expansions: int) -> int:
    """Expand cells until the goal, the budget or the clock ends it, or the heap needs room."""
    bits, heap, states, costs = search.planes.rows, search.heap, search.states, search.costs
    goal_y, goal_x = divmod(goal, bits.width)
    while heap.count and search.expansions < expansions and not clock.stopped:
        if heap.entries[0].key >= _TIES * search.enough:
            break
        if heap.count + 8 > heap.capacity:
            return _NEEDS_ROOM
        cell = pop(heap)
        if states[cell] == _CLOSED:
            continue
        if search.any_angle:
            _confirm_parent(search, cell)
        states[cell] = _CLOSED
        if cell == goal:
            break
        search.expansions += 1
        spend(clock, int(search.expansions & 7 == 0))
        y, x = divmod(cell, bits.width)
        parent = search.parents[cell] + 0 if search.any_angle else cell
        py, px = divmod(parent, bits.width) if search.any_angle else (y, x)
        weight = weight_at(search.tiles, x, y) if search.has_weights else 1.0
        for move in range(9):
            dx, dy = move % 3 - 1, move // 3 - 1
            near = cell + dy * bits.width + dx
            if not _can_move(bits, x, y, dx, dy) or states[near] == _CLOSED:
                continue
            across, down = abs(x + dx - goal_x), abs(y + dy - goal_y)
            if search.any_angle:
                cost = costs[parent] + math.sqrt((x + dx - px) ** 2 + (y + dy - py) ** 2)
                estimate = math.sqrt(across * across + down * down)
            else:
                step = _DIAGONAL if dx and dy else 1.0
                if search.has_weights:
                    step *= (weight + weight_at(search.tiles, x + dx, y + dy)) / 2
                cost = costs[cell] + step
                estimate = max(across, down) + (_DIAGONAL - 1) * min(across, down)
            if states[near] == _NEW or cost < costs[near] - 1e-9:
                states[near], costs[near], search.parents[near] = _OPEN, cost, parent
                push(heap, cost + (estimate * _TIES if goal >= 0 else 0.0), near)
    return _DONE


@kernel(GridSearch, INT, OUT_ROWS)
def _trace(search: Ptr, cell: int, out: Array) -> int:
    """Return how many corners the way back from a cell has, and write those that fit."""
    count, last_step, width = 0, 2**40, search.planes.rows.width
    while last_step:
        parent = search.parents[cell] + 0
        (y, x), (py, px) = divmod(cell, width), divmod(parent, width)
        step = (py - y) * 4 * width + px - x
        if step != last_step:
            if count < len(out):
                out[count, 0], out[count, 1] = x + 0.5, y + 0.5
            count += 1
        cell, last_step = parent, step
    return count


KERNELS = (_search, _trace)
