"""What a robot pays on a map, and the layer of weights that a map keeps for that."""

import ctypes
import math
import mmap
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import numbers, shallow_copy
from mlsbmp.errors import InputError
from mlsbmp.maps.cost_tiles import TILE, CostTile, CostTiles, fill, weight_at
from mlsbmp.maps.map import Map
from mlsbmp.maps.occupancy import MOST_COST
from mlsbmp.native.kernels import INT, SINGLES, kernel, load
from mlsbmp.native.structs import I64, U8, Ptr, view

MOST_SIGHT = 1000
"""The most cells that an inflation, a clearance or a robot's disc may reach."""
_LAYERS_KEPT, _MOST_PATCHES = 6, 256
_MOST_REACH = 64  # Cells. Beyond that, knowing a footprint's gaps costs more than it saves.
_TILE_BYTES = ctypes.sizeof(CostTile)


class Inflation(NamedTuple):
    """Nav2's inflation layer. At a distance d from an obstacle, it costs 252 exp(-k (d - r)).

    Attributes:
        radius: The distance beyond which it costs nothing.
        decay: k, which Nav2 calls ``cost_scaling_factor``.
        inscribed: r, the radius of the largest disc around the robot's origin that lies within it.
    """

    radius: float
    decay: float
    inscribed: float

    @classmethod
    def of(cls, given: Any, inscribed: float) -> "Inflation":
        """Check a user's radius and decay."""
        radius, decay = numbers(given, (2,), "inflation (radius, decay)").tolist()
        if min(radius, decay) < 0:
            raise InputError(f"inflation's radius and decay must not be negative, got {given!r}")
        return cls(radius, decay, inscribed)


class LayerSizes(NamedTuple):
    """What the weights of a layer are for. Lengths are in the map's units.

    Attributes:
        radius: Of the disc for which routes are sought.
        reach: Of the disc that holds the robot.
        inflation: Nav2's, if it is wanted.
        room: Nearer to an obstacle than this, the disc pays a little more; or 0.
    """

    radius: float
    reach: float
    inflation: Inflation | None = None
    room: float = 0.0


class CostLayer:
    """The weights of one map's cells. Making it costs little, as tiles are filled on demand.

    Attributes:
        tiles: What compiled code reads, and fills.
    """

    def __init__(self, world: Map, sizes: LayerSizes) -> None:
        load(fill)
        radius, reach, inflation, room = self._sizes = sizes
        scale = 1 / world.resolution
        self._shape = world.height // TILE + 1, world.width // TILE + 1
        inflated = math.ceil(inflation.radius * scale - 1e-9) if inflation else 0  # As in Nav2.
        sight = max(
            inflated + 1,
            math.ceil(max((radius + room) * scale, min(reach * scale, _MOST_REACH))) + 2,
        )
        if sight > MOST_SIGHT:
            raise InputError(
                f"the inflation, the clearance or the robot reaches {sight:,} cells of the map, "
                f"past the limit of {MOST_SIGHT:,}"
            )
        self._inflation = np.zeros(sight**2 + 1, np.uint8)
        if inflation:
            beyond = np.sqrt(np.arange(inflated**2 + 1)) / scale - inflation.inscribed
            self._inflation[: len(beyond)] = MOST_COST * np.exp(-inflation.decay * beyond.clip(0))
        self._memory: tuple[mmap.mmap, ...] = ()
        self._addresses = self._new_tiles(self._shape)
        self._is_ready = np.zeros(self._shape, np.uint8)
        tiles = CostTiles(across=self._shape[1], fill=fill.address, sight=sight)
        tiles.radius, tiles.room = radius * scale, room * scale
        self._show(world, tiles)

    @staticmethod
    def of(world: Map, sizes: LayerSizes) -> "CostLayer":
        """Return the layer that a map keeps for some sizes."""
        if (layer := world.layers.get(sizes)) is None:
            if len(world.layers) >= _LAYERS_KEPT:
                world.layers = {}
            layer = world.layers[sizes] = CostLayer(world, sizes)
        return layer

    def _new_tiles(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the addresses of memory for some tiles. The system provides it as it is used."""
        memory = mmap.mmap(-1, math.prod(shape) * _TILE_BYTES, mmap.MAP_PRIVATE)
        self._memory += (memory,)
        first = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        return np.arange(first, first + len(memory), _TILE_BYTES).reshape(shape)

    def _show(self, world: Map, tiles: CostTiles) -> None:
        """Point compiled code at a map, and at this layer's tables."""
        tiles.bits, tiles.inflation = world.grid.bits, view(U8, self._inflation)
        tiles.addresses, tiles.is_ready = view(I64, self._addresses), view(U8, self._is_ready)
        if world.is_graded:
            tiles.rows, tiles.is_graded = view(I64, world.cells.addresses), 1
            tiles.cell_costs = view(U8, world.cell_costs)
        if world.has_mask_costs:
            for name, mask in world.masks._asdict().items():
                if mask is not None:
                    setattr(tiles, name, view(U8, mask))
                    setattr(tiles, f"has_{name}", 1)
        tiles.owners = world.cells, self._memory
        self.tiles = tiles

    def patched(self, world: Map, left: int, bottom: int, right: int, top: int) -> "CostLayer":
        """Return the layer of a map that differs from its own in a box of cells.

        The two share the tiles that are out of sight of that box.
        """
        whole, *patches = map(len, self._memory)
        if len(patches) >= _MOST_PATCHES or sum(patches) > whole:
            return CostLayer(world, self._sizes)  # So that the old tiles do not pile up.
        sight, other = self.tiles.sight, shallow_copy(self)
        rows, columns = (
            slice(max(low - sight, 0) // TILE, (high + sight) // TILE + 1)
            for low, high in ((bottom, top), (left, right))
        )
        other._is_ready, other._addresses = self._is_ready.copy(), self._addresses.copy()
        other._is_ready[rows, columns] = 0
        other._addresses[rows, columns] = other._new_tiles(other._is_ready[rows, columns].shape)
        other._show(world, CostTiles.from_buffer_copy(self.tiles))
        return other

    def weights(self, step: int = 1) -> np.ndarray:
        """Return the weight ``[y, x]`` of each cell, or of every so many along each side."""
        load(_copy_weights)
        bits = self.tiles.bits
        out = np.empty((-(-bits.height // step), -(-bits.width // step)), np.float32)
        _copy_weights(self.tiles, step, out)
        return out


@kernel(CostTiles, INT, SINGLES)
def _copy_weights(tiles: Ptr, step: int, out: np.ndarray) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = weight_at(tiles, step * x, step * y)
