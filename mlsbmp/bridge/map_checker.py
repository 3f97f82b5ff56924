"""A map as OMPL's validity checker."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.values import instance
from mlsbmp.bridge.map_tests import map_tests
from mlsbmp.bridge.objective import objective_of
from mlsbmp.bridge.poses import planar_space
from mlsbmp.bridge.spaces import Motions, space_information
from mlsbmp.bridge.stock import setup_in
from mlsbmp.bridge.validity import GeometryChecker
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.poses import PoseSpace
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.verify.map_verifier import MapVerifier

_SAME = 1e-6  # In turning radii.
_SPLITS = 8


class MapChecker(GeometryChecker):
    """Checks states of a robot on a map. With it, our planners run compiled.

    Making one also gives the space a motion validator that proves whole edges, unless the space has
    one of the user's own. For a car, those are the curves of the space.

    Args:
        si: R^2, SE2, a Dubins or a Reeds-Shepp space, in the map's frame and units.
        map: The map. To switch to another, assign ``checker.map``, or ``checker.scene``.
        radius: Of a disc; with a footprint, a padding around it.
        footprint: (n, 2) corners in the robot's frame.
    """

    def __init__(self, si: Any, map: Map, radius: float = 0.0, footprint: Any = None) -> None:
        super().__init__(si := space_information(si))
        self._space = planar_space(si)
        if footprint is not None and self._space.flat:
            raise InputError("a footprint needs a heading: use SE2, Dubins or Reeds-Shepp space")
        car = (self._space.car, self._space.radius) if isinstance(self._space, PoseSpace) else ()
        self._robot = MobileRobot(radius, footprint, *(car if car and car[0] else ()))
        self.map = map
        self._theirs = Motions(si)
        self.install_validator(si)

    @property
    def map(self) -> Map:
        return self._map

    @map.setter
    def map(self, world: Map) -> None:
        verifier = MapVerifier(self._robot, instance(world, Map, "map"), self._space)
        self._state_free, self._motion_free = map_tests(verifier)
        self._map = world

    scene = map

    @property
    def world_revision(self) -> tuple:
        return (self._map,)

    def accepts(self, *states: Any) -> bool:
        return self._state_free(states[0]) and all(
            self._motion_free(a, b) and self._agree(*map(self._theirs.read, (a, b)))
            for a, b in itertools.pairwise(states)
        )

    def _agree(self, a: Any, b: Any) -> bool:
        """Say whether OMPL takes a shortest curve. It can miss one with a piece of no length."""
        if not self._robot.car:
            return True
        a, b = np.array([a, b])
        return (
            self._theirs.distance(a, b) - self._space.distance(a, b)
            < _SAME * self._space.weights[2]
        )

    def for_ompl(self, path: Array) -> Array | None:
        """Split the edges that OMPL gets wrong, which rounds them differently."""
        for attempt in range(_SPLITS):
            wrong = [k for k, edge in enumerate(itertools.pairwise(path)) if not self._agree(*edge)]
            if not wrong:
                return None if attempt and self.validator(lambda: False).fault(path) else path
            cuts = [self._space.interpolate(path[k], path[k + 1], [0.4])[0] for k in wrong]
            path = np.insert(path, np.add(wrong, 1), cuts, axis=0)
        return None

    def isValid(self, state: Any) -> bool:
        return self._state_free(state)

    def validator(self, should_stop: Callable[[], bool]) -> MapVerifier:
        return MapVerifier(self._robot, self._map, self._space, should_stop)

    def search_space(self, states: Space) -> Space:
        if isinstance(poses := self._space, PoseSpace):
            return PoseSpace(states.bounds[:2], poses.car, poses.radius)
        return Space(states.bounds)

    def as_problem(self, start: Array, goal: Array) -> MapProblem:
        """Return a query as a problem, without a heading that the robot has no use for."""
        width = len(self._robot.joint_names)
        return MapProblem(self._robot, self._map, start[:width], goal[:width])


def map_setup(problem: MapProblem, robot: MobileRobot) -> Any:
    """Return a ``SimpleSetup`` for a problem on a map, with a ``MapChecker`` for some robot."""
    setup = setup_in(problem.space, problem.start, problem.goal)
    setup.setStateValidityChecker(MapChecker(setup, problem.map, robot.radius, robot.footprint))
    if problem.motion_cost:
        setup.setOptimizationObjective(
            objective_of(setup.getSpaceInformation(), problem.motion_cost)
        )
    return setup
