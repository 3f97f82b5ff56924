"""Scripts for rigid bodies and points in generated scenes, behind quick checkers.

Lengths are in metres. Each scene is 10 m long, and a query leads from one end of it to the other.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import fcl
import numpy as np
import shapely
from scipy.spatial.transform import Rotation
from trimesh import creation

from mlsbmp.bench.scripts import CountingChecker, ScriptQuery
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.protocols import Array

_CUBE, _SQUARE = np.array([[-5.0, 5.0]] * 3), np.array([[-5.0, 5.0]] * 2)
_ROOMS = np.array([[-5.0, 5.0], [-3.0, 3.0], [0.0, 2.6]])
_FAR = 8.0  # Walls reach this far, so that no body gets around them.
_ENDS = 3.0, 5.0  # How far along x a start and a goal are from the middle.


def box_triangles(*corners: Sequence[Sequence[float]]) -> Array:
    """Return the (n, 3, 3) triangles of boxes, each given by its lowest and its highest corner."""
    return np.concatenate([creation.box(bounds=box).triangles for box in corners])


def _wall(thickness: float, ys: tuple[float, float], zs: tuple[float, float]) -> Array:
    """Return a wall across x = 0, with an opening over a range of y and of z."""
    x, (left, right), (low, high) = thickness / 2, ys, zs
    sides = [(-x, -_FAR, -_FAR), (x, left, _FAR)], [(-x, right, -_FAR), (x, _FAR, _FAR)]
    return box_triangles(
        *sides, [(-x, left, -_FAR), (x, right, low)], [(-x, left, high), (x, right, _FAR)]
    )


def _ell() -> Array:
    return box_triangles(
        [(-0.6, -0.6, -0.2), (1.4, -0.2, 0.2)], [(-0.6, -0.2, -0.2), (-0.2, 1.4, 0.2)]
    )


def _rocks(rng: np.random.Generator, count: int) -> Array:
    """Return rocks that are each too small to hold the L: FCL takes a mesh for its surface."""
    rock = creation.icosahedron().triangles.reshape(-1, 3)
    rocks = [
        turn.apply(rock * rng.uniform(0.5, 1.1, 3)) + rng.uniform((-3, -5, -5), (3, 5, 5))
        for turn in Rotation.from_quat(rng.normal(size=(count, 4)))
    ]
    return np.reshape(rocks, (-1, 3, 3))


def _clutter() -> tuple[Array, Array]:
    """An L among 40 rocks."""
    return _ell(), _rocks(np.random.default_rng(0), 40)


def _window() -> tuple[Array, Array]:
    """An L, and a wall with a window that is a quarter wider than the L's arms are long."""
    return _ell(), _wall(0.4, (0.5, 3.0), (-3.0, -0.5))


def _piano() -> tuple[Array, Array]:
    """A grand piano, and two rooms with a door that is narrower than the piano."""
    case = [(-0.9, -0.7, 0.0), (0.0, 0.7, 0.3)], [(0.0, -0.7, 0.0), (0.9, 0.1, 0.3)]
    feet = (-0.8, -0.6), (-0.8, 0.5), (0.7, -0.3)
    legs = ([(x, y, -0.5), (x + 0.1, y + 0.1, 0.0)] for x, y in feet)
    slabs = ([(-_FAR, -_FAR, z), (_FAR, _FAR, z + 0.2)] for z in (-0.2, 2.6))
    return box_triangles(*case, *legs), np.vstack(
        [box_triangles(*slabs), _wall(0.2, (0.5, 1.85), (0.0, 2.4))]
    )


def _thin_wall() -> tuple[Array, Array]:
    """A short bar, and a sheet with one small hole.

    The free states of the two sides lie near each other, which misleads a model of neighbours, and
    checks that are coarser than OMPL's default step over the sheet.
    """
    return box_triangles([(-0.4, -0.1, -0.1), (0.4, 0.1, 0.1)]), _wall(0.02, (1.0, 2.0), (1.0, 2.0))


@dataclass(frozen=True)
class RandomScene:
    """An L and its obstacles, of one of the ``FAMILIES``. A call returns the triangles of both."""

    family: str
    seed: tuple[int, ...]

    def __call__(self) -> tuple[Array, Array]:
        size, obstacles = FAMILIES[self.family]
        return size * _ell(), obstacles(np.random.default_rng([*self.seed, *self.family.encode()]))


def _walls(
    rng: np.random.Generator, places: Sequence[float], sides: tuple[float, float], thickness: float
) -> Array:
    """Return walls at some values of x, each with a window whose sides are in a range."""
    walls = []
    for x in places:
        window = rng.uniform(*sides, 2)
        (left, bottom), (right, top) = (low := rng.uniform(-4.5, 4.5 - window)), low + window
        walls.append(_wall(thickness, (left, right), (bottom, top)) + np.array([x, 0, 0]))
    return np.vstack(walls)


def _shelves(rng: np.random.Generator) -> Array:
    """Return boards at both ends of the scene, so that a body starts and ends between two."""
    heights = np.arange(-6, 6, rng.uniform(1.0, 1.8))
    return box_triangles(
        *([(x, -_FAR, z), (x + 5, _FAR, z + 0.2)] for x in (-7, 2) for z in heights)
    )


FAMILIES: dict[str, tuple[float, Callable[[np.random.Generator], Array]]] = {
    "rocks": (1.0, lambda rng: _rocks(rng, int(rng.integers(60, 180)))),
    "window": (1.0, lambda rng: _walls(rng, [0], (1.8, 3.0), 0.4)),
    "shelves": (1.0, _shelves),
    "tunnel": (1.0, lambda rng: _walls(rng, [0], (2.0, 2.8), 4.0)),
    "rooms": (0.2, lambda rng: _walls(rng, [-2, 0, 2], (1.8, 3.0), 0.2)),
    "hole": (0.2, lambda rng: _walls(rng, [0], (0.7, 1.2), 0.2)),
}
"""The size of the L, as a share of 2 m, and what draws the obstacles."""


@functools.cache
def _fcl_models(scene: Callable[[], tuple[Array, Array]]) -> list[Any]:
    models = []
    for triangles in scene():
        models.append(model := fcl.BVHModel())
        model.beginModel(3 * len(triangles), len(triangles))
        model.addSubModel(triangles.reshape(-1, 3), np.arange(3 * len(triangles)).reshape(-1, 3))
        model.endModel()
    return models


class FclBody:
    """Tests a body's mesh against the obstacles' by python-fcl. ``scene`` returns the two."""

    def __init__(self, scene: Callable[[], tuple[Array, Array]]) -> None:
        self._body, self._obstacles = map(fcl.CollisionObject, _fcl_models(scene))
        self._request, self.calls = fcl.CollisionRequest(), 0

    def is_valid(self, state: Any) -> bool:
        self.calls += 1
        turn = state.rotation()
        self._body.setQuatRotation(np.array((turn.w, turn.x, turn.y, turn.z)))
        self._body.setTranslation(np.array((state.getX(), state.getY(), state.getZ())))
        return not fcl.collide(self._body, self._obstacles, self._request, fcl.CollisionResult())


class _Comparisons:
    """A checker that takes a few comparisons, and so about a microsecond."""

    def __init__(self) -> None:
        self.calls = 0


class _LevelThroughWindow(_Comparisons):
    """In SE3: a wall with a window, which a body passes only if it is about level."""

    def is_valid(self, state: Any) -> bool:
        self.calls += 1
        x, y, z, turn = state.getX(), state.getY(), state.getZ(), state.rotation()
        return abs(x) > 0.5 or (1 < y < 3.5 and -3.5 < z < -1 and turn.x**2 + turn.y**2 < 0.4)


class _Slalom(_Comparisons):
    """In the plane: three walls, with gaps on alternate sides."""

    def is_valid(self, state: Any) -> bool:
        self.calls += 1
        x, y = state[0], state[1]
        return not ((abs(x) < 0.3 and y > -3) or (1.7 < abs(x) < 2.3 and y < 3))


class _Slit(_Comparisons):
    """In the plane: a wall that is little thicker than OMPL's default step, with a narrow slit."""

    def is_valid(self, state: Any) -> bool:
        self.calls += 1
        x, y = state[0], state[1]
        return abs(x) > 0.1 or 3.0 < y < 3.1


class _DiscAmongPolygons:
    """In the plane: a disc of 0.2 m among 30 triangles, by shapely's distance."""

    def __init__(self) -> None:
        rng, self.calls = np.random.default_rng(0), 0
        corners = rng.uniform((-3, -5), (3, 5), (30, 1, 2)) + rng.uniform(-0.8, 0.8, (30, 3, 2))
        self._obstacles = shapely.union_all(shapely.polygons(corners))

    def is_valid(self, state: Any) -> bool:
        self.calls += 1
        return self._obstacles.distance(shapely.Point(state[0], state[1])) > 0.2


SCENES: dict[str, tuple[Callable[[], CountingChecker], Array]] = {
    "clutter": (functools.partial(FclBody, _clutter), _CUBE),
    "window": (functools.partial(FclBody, _window), _CUBE),
    "piano": (functools.partial(FclBody, _piano), _ROOMS),
    "thin-wall": (functools.partial(FclBody, _thin_wall), _CUBE),
    "cheap-se3": (_LevelThroughWindow, _CUBE),
    "cheap-plane": (_Slalom, _SQUARE),
    "cheap-slit": (_Slit, _SQUARE),
    "polygons": (_DiscAmongPolygons, _SQUARE),
}
"""Each scene's checker and bounds. Those with three rows of bounds are in SE3."""


def _ends(bounds: Array, rng: np.random.Generator) -> Array:
    """Return a random start and goal, at opposite ends of a scene."""
    ends = rng.uniform(bounds[:, 0], bounds[:, 1], (2, len(bounds)))
    ends[:, 0] = rng.uniform(*_ENDS, 2) * (-1, 1)
    if len(bounds) == 3:
        ends = np.hstack([ends, Rotation.from_quat(rng.normal(size=(2, 4))).as_quat()])
    return ends


def body_queries(scene: str, count: int, seed: int = 0) -> dict[str, ScriptQuery]:
    """Return random queries across one of the ``SCENES``, which no direct motion solves."""
    (new_checker, bounds), rng = SCENES[scene], np.random.default_rng([seed, *scene.encode()])
    drawn = (ScriptQuery(new_checker, bounds, _ends(bounds, rng)) for _ in itertools.count())
    usable = filter(ScriptQuery.needs_a_detour, drawn)
    return {f"{scene}/{k}": next(usable) for k in range(count)}


def random_body_queries(count: int, seed: int) -> dict[str, ScriptQuery]:
    """Return ``count`` such queries for each of the ``FAMILIES``, each in a scene of its own."""
    found, rng = dict[str, ScriptQuery](), np.random.default_rng(seed)
    for k, family in itertools.product(range(count), FAMILIES):
        new_checker = functools.partial(FclBody, RandomScene(family, (seed, k)))
        setup, checker = ScriptQuery(new_checker, _CUBE, _ends(_CUBE, rng)).script(None)
        to_state = OmplSpace(setup.getSpaceInformation()).to_state
        while (name := f"{family}/{seed}-{k}") not in found:
            # Each end is drawn on its own, since two are seldom free at once between shelves.
            drawn = ((_ends(_CUBE, rng)[end] for _ in itertools.count()) for end in (0, 1))
            ends = [next(q for q in states if checker.is_valid(to_state(q))) for states in drawn]
            if (query := ScriptQuery(new_checker, _CUBE, np.array(ends))).needs_a_detour():
                found[name] = query
    return found
