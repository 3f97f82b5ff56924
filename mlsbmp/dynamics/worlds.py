"""The built-in systems, ``pictures`` and ``snake``, in random scenes of 8 m by 8 m."""

from typing import Any, ClassVar

import numpy as np

from mlsbmp.dynamics import equations
from mlsbmp.dynamics.snake import LINK, RADIUS, SEGMENTS
from mlsbmp.dynamics.system import System
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.protocols import Array

SIDE, PIXELS, _CELLS = 8.0, 32, 128
_PIXEL_CENTRES = (np.arange(PIXELS) + 0.5) * SIDE / PIXELS


class World(System):
    """A built-in system on a map of 128 by 128 cells.

    Its ``scene`` is a picture of 32 by 32 pixels, each with the share of it that is solid.
    """

    tolerance: ClassVar[float]
    obstacles: Map

    def __init__(
        self, blocked: np.ndarray, limits: list, controls: int, dt: float, weights: Any = None
    ) -> None:
        by_pixel = blocked.reshape(PIXELS, -1, PIXELS, _CELLS // PIXELS)
        scene = by_pixel.mean(axis=(1, 3), dtype=np.float32)
        bounds = [(-1, 1)] * controls
        super().__init__(None, limits, bounds, dt, is_free=None, scene=scene, weights=weights)
        self.obstacles = Map.from_array(occupied=blocked, resolution=SIDE / _CELLS)

    def state(self, rng: np.random.Generator) -> Array:
        """Return a random state at rest, which may touch an obstacle."""
        raise NotImplementedError

    def joins(self, a: Array, b: Array) -> bool:
        """Say whether there is a way between two free states."""
        return True


class Pictures(World):
    """A disc whose velocity is its control, among discs and squares, seen as 32 by 32 greys."""

    name, kind, tolerance = "pictures", equations.INTEGRATOR1, 0.25
    stepped, optimised, radius = False, True, 0.15

    def __init__(self, rng: np.random.Generator) -> None:
        x, y = (np.indices((_CELLS, _CELLS)) + 0.5) * SIDE / _CELLS
        blocked = np.maximum(np.abs(x - SIDE / 2), np.abs(y - SIDE / 2)) > SIDE / 2 - SIDE / PIXELS
        for _ in range(rng.integers(6, 13)):
            (a, b), size = rng.uniform(0, SIDE, 2), rng.uniform(0.4, 1.0)
            round_ = rng.random() < 0.5
            blocked |= (np.hypot if round_ else np.maximum)(np.abs(x - a), np.abs(y - b)) < size
        super().__init__(blocked, [(0, SIDE)] * 2, 2, 0.2)
        self.bodies, self.joint_names = [(MobileRobot(self.radius), None)], ["x", "y"]

    def observe(self, state: Array) -> np.ndarray:
        """Return a 32 by 32 picture in which obstacles are grey, and the robot is a white spot."""
        across, down = np.exp(-(((_PIXEL_CENTRES - state[:, None]) / 0.3) ** 2))
        return (np.maximum(0.5 * self.scene, down[:, None] * across) * 255 + 0.5).astype(np.uint8)

    def state(self, rng: np.random.Generator) -> Array:
        return rng.uniform(0, SIDE, 2)

    def joins(self, a: Array, b: Array) -> bool:
        from scipy import ndimage  # Kept off the import of the demo problems.

        parts = ndimage.label(~self.obstacles.grid_for(self.radius).blocked)[0]
        first, last = parts[tuple(self.obstacles.to_cells([a, b]).astype(int).T[::-1])]
        return first == last != 0


class Snake(World):
    """A snake of 52 states and 8 controls in a maze of 4 by 4 rooms. Its middle has to arrive."""

    name, kind, tolerance = "snake", equations.SNAKE, 0.3
    places = tuple(range(0, 2 * SEGMENTS, 2))

    def __init__(self, rng: np.random.Generator) -> None:
        limits = [(0.0, SIDE)] * (2 * SEGMENTS) + [(-3.0, 3.0)] * (2 * SEGMENTS)
        super().__init__(_maze(rng), limits, 8, 0.2, [1, 1] + [1e-3] * (len(limits) - 2))
        self.bodies = [(MobileRobot(RADIUS), None)] * SEGMENTS
        order = np.roll(np.arange(SEGMENTS), -(SEGMENTS // 2))
        self.joint_names = [f"{v}{axis}{k}" for v in ("", "v") for k in order for axis in "xy"]

    def state(self, rng: np.random.Generator) -> Array:
        turns = rng.uniform(-np.pi, np.pi) + rng.normal(0, 0.05) * np.arange(SEGMENTS)
        points = np.roll(np.cumsum(LINK * np.exp(1j * turns)), -(SEGMENTS // 2))
        points += complex(*rng.uniform(0, SIDE, 2)) - points[0]
        return np.append(points.view(float), np.zeros(2 * SEGMENTS))


def _maze(rng: np.random.Generator, rooms: int = 4, wall: int = 4) -> np.ndarray:
    """Knock through walls between rooms that are not yet joined, and a few more."""
    plan, part = np.ones((2 * rooms + 1,) * 2, bool), np.arange(rooms**2).reshape(rooms, rooms)
    plan[1::2, 1::2] = False
    walls = [(y, x) for y in range(1, 2 * rooms) for x in range(1, 2 * rooms) if (x + y) % 2]
    for y, x in rng.permutation(walls):
        a, b = part[(y - 1) // 2, (x - 1) // 2], part[y // 2, x // 2]
        if a != b or rng.random() < 0.1:
            plan[y, x], part[part == a] = False, b
    sides = np.resize([wall, (_CELLS - wall) // rooms - wall], len(plan))
    return plan.repeat(sides, 0).repeat(sides, 1)


WORLDS: dict[str, Any] = {"pictures": Pictures, "snake": Snake}
