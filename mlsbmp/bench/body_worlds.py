"""Generated worlds for a rigid body: offices, mazes, walls with holes, and a hole to twist through.

Lengths are in metres. Bodies and obstacles are boxes, each given by its lowest and highest corner.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlsbmp.protocols import Array

_WALL, _CEILING = 0.15, 2.6


class BodyWorld(NamedTuple):
    """The (n, 2, 3) boxes of a body and of its obstacles, and where the body's origin may be.

    Attributes:
        bounds: The (3, 2) limits of that origin.
        ends: Two such limits, within which a start and a goal are drawn.
    """

    body: Array
    obstacles: Array
    bounds: Array
    ends: Array


def _wall(axis: int, at: float, outline: Array, hole: Array | None = None) -> list[Array]:
    """Return a wall across the x or the y axis.

    Its ``outline`` and its ``hole`` are (2, 2) ranges: along the other of those axes, and of z.
    """
    (left, right), (low, high) = outline
    pieces = outline[None]
    if hole is not None:
        (first, last), (bottom, top) = hole
        sides = [(left, first), (low, high)], [(last, right), (low, high)]
        pieces = np.array([*sides, [(first, last), (low, bottom)], [(first, last), (top, high)]])
    across = (at - _WALL / 2, at + _WALL / 2)
    return [np.insert(piece, axis, across, 0).T for piece in pieces if np.ptp(piece, 1).all()]


def _building(
    cells: int, side: float, rng: np.random.Generator, door: Callable[[float], Array | None]
) -> tuple[list[Array], Array, Array]:
    """Return the walls of a square of rooms, its bounds, and those of two opposite corners' rooms.

    The rooms are joined as a random tree. ``door`` takes where a wall begins, and gives its hole.
    """
    size, groups = cells * side, np.arange(cells * cells).reshape(cells, cells)
    boxes = [np.array([(0, 0, z), (size, size, z + _WALL)]) for z in (-_WALL, _CEILING)]
    for axis, at in itertools.product(range(2), (0, size)):
        boxes += _wall(axis, at, np.array([(0, size), (0, _CEILING)]))
    for axis, i, j in rng.permutation([*itertools.product((0, 1), range(1, cells), range(cells))]):
        first, second = (groups.T if axis else groups)[i - 1 : i + 1, j]
        outline = np.array([(j * side, (j + 1) * side), (0, _CEILING)])
        groups[groups == first] = second
        if first == second:
            boxes += _wall(axis, i * side, outline)
        elif (hole := door(j * side)) is not None:
            boxes += _wall(axis, i * side, outline, hole)
    corners = [[(low, low + side)] * 2 + [(0, _CEILING)] for low in (0, size - side)]
    return boxes, np.array([(0, size), (0, size), (0, _CEILING)]), np.array(corners)


def _table(half_x: float, half_y: float, height: float) -> Array:
    top = [(-half_x, -half_y, height - 0.05), (half_x, half_y, height)]
    feet = itertools.product((-half_x, half_x - 0.06), (-half_y, half_y - 0.06))
    return np.array([top, *([(x, y, 0), (x + 0.06, y + 0.06, height - 0.05)] for x, y in feet)])


def office(rng: np.random.Generator) -> BodyWorld:
    """A chair, and nine rooms with doors, desks and cupboards."""

    def door(first: float) -> Array:
        left = first + rng.uniform(1.2, 1.8)
        return np.array([(left, left + rng.uniform(0.9, 1.2)), (0, 2.1)])

    boxes, bounds, ends = _building(3, 4.0, rng, door)
    for x, y in 4.0 * np.array([*itertools.product(range(3), repeat=2)]):
        boxes += [
            *_table(0.8, 0.4, 0.75) + np.append(rng.uniform(1.5, 2.5, 2) + np.array([x, y]), 0)
        ]
        corner = np.array([x, y]) + rng.choice([0.1, 3.1], 2)
        boxes.append(np.array([(*corner, 0), (*corner + 0.8, 2.0)]))
    chair = [*_table(0.25, 0.25, 0.48), [(-0.25, 0.2, 0.48), (0.25, 0.25, 1.0)]]
    return BodyWorld(np.array(chair) - (0, 0, 0.5), np.array(boxes), bounds, ends)


def maze(rng: np.random.Generator) -> BodyWorld:
    """An L with arms of 1.2 m, in a maze of five by five cells of 2 m."""
    boxes, bounds, ends = _building(5, 2.0, rng, lambda first: None)
    ell = [[(-0.4, -0.4, -0.1), (0.8, -0.2, 0.1)], [(-0.4, -0.2, -0.1), (-0.2, 0.8, 0.1)]]
    return BodyWorld(np.array(ell), np.array(boxes), bounds, ends)


def _holes(
    rng: np.random.Generator, body: list, places: tuple, sides: tuple[float, float]
) -> BodyWorld:
    boxes = list[Array]()
    for x in places:
        size = rng.uniform(*sides, size=2)
        low = rng.uniform(-3, 3 - size)
        boxes += _wall(0, x, np.array([(-6.0, 6.0)] * 2), np.column_stack([low, low + size]))
    ends = np.array([[along, (-4, 4), (-4, 4)] for along in ((-6, -4), (4, 6))])
    return BodyWorld(np.array(body), np.array(boxes), np.array([(-6.0, 6), (-4, 4), (-4, 4)]), ends)


def holes(rng: np.random.Generator) -> BodyWorld:
    """An L with arms of 2 m, and two walls, each with a hole of 1.6 to 2.2 m a side."""
    ell = [[(-0.6, -0.6, -0.2), (1.4, -0.2, 0.2)], [(-0.6, -0.2, -0.2), (-0.2, 1.4, 0.2)]]
    return _holes(rng, ell, (-1.8, 1.8), (1.6, 2.2))


def twist(rng: np.random.Generator) -> BodyWorld:
    """Three bars of 1.8 m along three axes, end to end, and a hole of 1.1 to 1.3 m a side.

    The hole is smaller than any silhouette of the body, which has to turn while it is in the hole.
    """
    middle = [(-0.9, -0.15, -0.15), (0.9, 0.15, 0.15)]
    arms = [(-0.9, 0.15, -0.15), (-0.6, 1.65, 0.15)], [(0.6, -0.15, 0.15), (0.9, 0.15, 1.65)]
    return _holes(rng, [middle, *arms], (0.0,), (1.1, 1.3))


WORLDS = {world.__name__: world for world in (office, maze, holes, twist)}
