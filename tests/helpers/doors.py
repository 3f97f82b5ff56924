"""An OMPL script whose wall has a door that can be moved, under each kind of checker."""

import itertools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp import Map, Robot, Scene, bridge
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import box_setup

NEAR, FAR, SHUT = 0.4, -0.6, 9.0  # Where along y the door is. The wall stands at x = 0.
HALF_WALL, HALF_DOOR, HALF_CUBE = 0.1, 0.2, 0.05
SQUARE = np.array([[-1.0, 1.0], [-1.0, 1.0]])


def boxes_around(door):
    """Return the middles and half sizes of the two parts of the wall."""
    return [((0.0, door + side * (10 + HALF_DOOR)), (HALF_WALL, 10.0)) for side in (-1, 1)]


def clearance(boxes, q):
    return np.min([(np.abs(q - np.array(at)) - half).max(axis=-1) for at, half in boxes], axis=0)


class Doors:
    """The script. ``boxes`` are the obstacles that a point has to avoid.

    Args:
        checker: "function", "scene" for ``ValidityChecker``, or "map" for ``MapChecker``.
    """

    def __init__(self, checker="function"):
        self.start, self.goal, self.kind = [-0.7, 0.0], [0.7, 0.0], checker
        self.setup = box_setup(SQUARE, self.start, self.goal)
        self.si, self.definition = (
            self.setup.getSpaceInformation(),
            self.setup.getProblemDefinition(),
        )
        self.space, self.solver = OmplSpace(self.si), self.setup
        self.replace_checker(boxes_around(NEAR))

    def replace_checker(self, boxes):
        self.boxes = live = list(boxes)
        if self.kind == "function":
            self.checker = lambda q: (
                not any(
                    abs(q[0] - at[0]) <= half[0] and abs(q[1] - at[1]) <= half[1]
                    for at, half in live
                )
            )
        elif self.kind == "map":
            self.checker = bridge.MapChecker(self.si, self._map())
        else:
            cube = Robot.from_urdf(Path(__file__).with_name("cube.urdf"))
            self.checker = bridge.ValidityChecker(self.si, cube, self._furnished(Scene()))
        self.setup.setStateValidityChecker(self.checker)

    def edit_world(self, boxes):
        """Change the obstacles behind the checker that is installed."""
        self.boxes[:] = boxes
        if self.kind == "map":
            self.checker.map = self._map()
        elif self.kind == "scene":
            self._furnished(self.checker.scene.remove("box"))

    def _furnished(self, scene):
        for at, half in self.boxes:
            scene.add_box("box", (*(2 * (np.array(half) - HALF_CUBE)), 1), (*at, 0))
        return scene

    def _map(self):
        centres = np.linspace(-0.975, 0.975, 40)
        occupied = clearance(self.boxes, np.stack(np.meshgrid(centres, centres), -1)) < 0
        return Map.from_array(occupied=occupied, resolution=0.05, origin=(-1, -1, 0))

    def components(self, role):
        """Return arguments of ``attach``. They know the world as it is now, and never learn."""
        boxes = list(self.boxes)
        component = SimpleNamespace(
            sample=lambda n, rng: rng.uniform(-1, 1, (n, 2)),
            clearance=lambda q: clearance(boxes, q) - 0.01,
            estimate=lambda q, goal: np.linalg.norm(q - goal, axis=1),
            should_stop=lambda so_far: len(so_far.costs) > 1,
        )
        return {role: component}

    def solve(self, polls=200):
        asked = itertools.count()
        return self.solver.solve(ob.PlannerTerminationCondition(lambda: next(asked) >= polls))

    def solve_until_found(self):
        """Solve for ever longer. No attempt may leave a wrong path, exact or approximate."""
        for polls in 200 * 2 ** np.arange(10):
            status = self.solve(int(polls))
            self.assert_nothing_wrong(status)
            if self.definition.hasExactSolution():
                return
        raise AssertionError("no path was found")

    def path(self):
        return self.space.from_path(self.definition.getSolutionPath())

    def assert_nothing_wrong(self, status=None):
        exact = self.definition.hasExactSolution()
        assert status is None or exact == (status == ob.PlannerStatus.EXACT_SOLUTION)
        if not self.definition.hasSolution():
            return
        path = self.path()
        assert path[0].tolist() == self.start
        assert not exact or np.allclose(path[-1], self.goal)
        edges = [np.linspace(a, b, 200) for a, b in itertools.pairwise(path)]
        # A checker that samples an edge lets it cut a corner, by less than its resolution.
        assert clearance(self.boxes, np.concatenate([path, *edges])).min() > -0.03


class Fence(ob.MotionValidator):
    """Rejects the motions that touch some boxes."""

    def __init__(self, si, boxes):
        super().__init__(si)
        self.boxes = boxes

    def checkMotion(self, a, b):
        (ax, ay), (bx, by) = a[0:2], b[0:2]
        states = np.array([ax, ay]) + _FRACTIONS * np.array([bx - ax, by - ay])
        return bool(clearance(self.boxes, states).min() > 0)


_FRACTIONS = np.linspace(0, 1, 101)[:, None]
STOCK = {name: getattr(og, name) for name in bridge.stock.PLANNERS}
