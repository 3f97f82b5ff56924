"""Graphs that repeat from cell to cell. A state is a cell and a layer, such as a heading."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from mlsbmp.maps.raster import is_blocked
from mlsbmp.native.kernels import inline
from mlsbmp.native.structs import F64, I32, I64, POINTER, Ptr, Struct, table


class Step(NamedTuple):
    """A move of a lattice.

    Attributes:
        dx: The cells that it goes along x.
        dy: The cells that it goes along y.
        layer: The layer that it ends in.
        cost: Its cost.
        swept: The cells that must be free, relative to the one where it begins.
    """

    dx: int
    dy: int
    layer: int
    cost: float
    swept: Sequence[tuple[int, int]]


class LatticeMove(Struct):
    """A ``Step`` for compiled code. Its cells are ``swept[first:last]`` of the lattice."""

    _fields_ = (*((name, I32) for name in ("dx", "dy", "layer", "first", "last")), ("cost", F64))


class LatticeLayer(Struct):
    """One layer's moves, ``moves[first:last]``, and its x and y from the cell's centre."""

    _fields_ = (("first", I32), ("last", I32), ("x", F64), ("y", F64))


class Lattice(Struct):
    """The moves of each layer, and a lower bound on the cost of any path.

    Between cells that are x by y apart, the bound is
    ``longer * max(x, y) + shorter * min(x, y) + straight * hypot(x, y)``.
    """

    _fields_ = (
        ("count", I64),
        ("layers", POINTER(LatticeLayer)),
        ("moves", POINTER(LatticeMove)),
        ("swept", POINTER(I32)),
        ("most_moves", I64),
        ("longer", F64),
        ("shorter", F64),
        ("straight", F64),
        ("slack", F64),  # How far from its cell's centre a state can be, along x or y.
    )

    @classmethod
    def of(
        cls,
        steps: Sequence[Sequence[Step]],
        bound: tuple[float, float, float],
        offsets: Sequence[tuple[float, float]] | None = None,
    ) -> "Lattice":
        """Make a lattice.

        Args:
            steps: The moves from each layer.
            bound: The weights ``longer``, ``shorter`` and ``straight`` of its lower bound.
            offsets: Where each layer's states lie, from their cell's centre. By default they lie on
                it.
        """
        layers, moves, swept = list[LatticeLayer](), list[LatticeMove](), list[int]()
        for layer_steps, offset in zip(steps, offsets or [(0, 0)] * len(steps), strict=True):
            layers.append(LatticeLayer(len(moves), len(moves) + len(layer_steps), *offset))
            for step in layer_steps:
                first = len(swept)
                swept += [along for cell in step.swept for along in cell]
                moves.append(
                    LatticeMove(step.dx, step.dy, step.layer, first, len(swept), step.cost)
                )
        tables = table(LatticeLayer, layers), table(LatticeMove, moves), table(I32, swept or [0])
        slack = max(abs(layer.x) for layer in layers)
        return cls(len(layers), *tables, max(map(len, steps)), *bound, slack)


@functools.cache
def cells(diagonal: float = math.sqrt(2), cuts_corners: bool = False) -> Lattice:
    """Return moves to eight neighbours. One that cuts corners needs only its last cell free."""
    steps = []
    for dy, dx in ((y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y):
        beside = [(dx, 0), (0, dy)] if dx and dy and not cuts_corners else []
        steps.append(Step(dx, dy, 0, diagonal if dx and dy else 1.0, [(dx, dy), *beside]))
    return Lattice.of([steps], (1.0, diagonal - 1, 0.0))


@functools.cache
def touched(a: tuple[float, float], b: tuple[float, float]) -> list[tuple[int, int]]:
    """Return the cells that a line touches, the last first. The origin is a cell's centre."""
    (dx, dy), found = (b[0] - a[0], b[1] - a[1]), []
    spans = (range(round(min(ends)), round(max(ends)) + 1) for ends in zip(a, b, strict=True))
    for x, y in itertools.product(*spans):
        if abs((x - a[0]) * dy - (y - a[1]) * dx) <= (abs(dx) + abs(dy)) / 2 + 1e-9 and (x or y):
            found.append((x, y))
    return sorted(found, key=lambda cell: math.dist(cell, b))


@inline
def is_open(lattice: Ptr, bits: Ptr, move: Ptr, x: int, y: int) -> bool:
    """Say whether all cells are free that a move from a cell sweeps."""
    for k in range(move.first, move.last, 2):
        if is_blocked(bits, x + lattice.swept[k], y + lattice.swept[k + 1]):
            return False
    return True


@inline
def lower_bound(lattice: Ptr, across: float, down: float) -> float:
    """Return the least cost of going so far along x and y, neither of them negative."""
    sides = lattice.longer * max(across, down) + lattice.shorter * min(across, down)
    return sides + lattice.straight * math.sqrt(across * across + down * down)
