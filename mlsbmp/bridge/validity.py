"""The verifier as OMPL's validity checker and motion validator.

Neither keeps its ``SpaceInformation``: that cycle could never be collected. Both return a real
``bool``, as the bindings take nothing else.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.map_tests import map_tests
from mlsbmp.bridge.poses import planar_space
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import setup_in
from mlsbmp.errors import InputError
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.poses import PoseSpace
from mlsbmp.problem import MapProblem, Problem
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.spaces import Space
from mlsbmp.values import instance, non_negative
from mlsbmp.verify.map_verifier import MapVerifier
from mlsbmp.verify.truth import Truth
from mlsbmp.verify.verifier import Verifier


class OwnChecker(ob.StateValidityChecker):
    """A checker on geometry that is ours."""

    def accepts(self, *states: Any) -> bool:
        """Say whether a state, or the motion through several, is proven free."""
        raise NotImplementedError

    def verifier(self, should_stop: Callable[[], bool]) -> Truth:
        raise NotImplementedError

    def search_space(self, states: Space) -> Space:
        """Return OMPL's space as one that our planners search without calling back."""
        raise NotImplementedError

    def isValid(self, state: Any) -> bool:
        return self.accepts(state)

    def install_validator(self, si: Any) -> bool:
        """Have a space prove motions for this checker, unless its validator is the user's own."""
        current = si.getMotionValidator()
        if type(current) is _ProvingValidator and current.checker is not self:
            si.setMotionValidator(_ProvingValidator(si, self, current.default))
        elif type(current) is ob.MotionValidator:  # OMPL's default shows as the plain base class.
            si.setMotionValidator(_ProvingValidator(si, self, current))
        return type(si.getMotionValidator()) is _ProvingValidator


class ValidityChecker(OwnChecker):
    """Checks states of a robot on its true geometry. With it, our planners run compiled.

    Making one also gives the space a motion validator that proves whole edges, unless the space has
    one of the user's own.

    Args:
        si: A space with one real number for each of ``robot.joint_names``.
        robot: The robot.
        scene: The obstacles. Later changes to the scene, or to ``checker.scene``, are followed.
        margin: The clearance in metres that moving links must keep from obstacles.
    """

    def __init__(self, si: Any, robot: Robot, scene: Scene, margin: float = 0.0) -> None:
        super().__init__(si)
        self.robot, self.scene = instance(robot, Robot, "robot"), instance(scene, Scene, "scene")
        self.margin = non_negative(margin, "margin")
        if not (space := Layout(si)).flat or space.dimension != len(robot.bounds):
            raise InputError(
                f"the robot needs a RealVectorStateSpace for its {len(robot.bounds)} joints, "
                f"not a {type(si.getStateSpace()).__name__} of {space.dimension} dimensions"
            )
        self._made_for: tuple | None = None
        self.install_validator(si)

    def accepts(self, *states: Any) -> bool:
        if (now := (self.robot, self.scene, len(self.scene), self.margin)) != self._made_for:
            self._verifier, self._made_for = Verifier(self.robot, self.scene, self.margin), now
        d = len(self.robot.bounds)
        return self._verifier.path_fault(np.array([state[0:d] for state in states])) is None

    def verifier(self, should_stop: Callable[[], bool]) -> Verifier:
        return Verifier(self.robot, self.scene, self.margin, should_stop)

    def search_space(self, states: Space) -> Space:
        return Space(np.clip(states.bounds, *self.robot.accepted.T[:, :, None]))


class MapChecker(OwnChecker):
    """Checks states of a robot on a map. With it, our planners run compiled.

    Making one also gives the space a motion validator that proves whole edges, unless the space has
    one of the user's own. For a car, those are the curves of the space.

    Args:
        si: R^2, SE2, a Dubins or a Reeds-Shepp space, in the map's frame and units.
        map: The map.
        radius: Of a disc; with a footprint, a padding around it.
        footprint: (n, 2) corners in the robot's frame.
    """

    def __init__(self, si: Any, map: Map, radius: float = 0.0, footprint: Any = None) -> None:
        super().__init__(si)
        self._map, self._space = instance(map, Map, "map"), planar_space(si)
        if footprint is not None and self._space.flat:
            raise InputError("a footprint needs a heading: use SE2, Dubins or Reeds-Shepp space")
        car = (self._space.car, self._space.radius) if isinstance(self._space, PoseSpace) else ()
        self._robot = MobileRobot(radius, footprint, *(car if car and car[0] else ()))
        self._state_free, self._motion_free = map_tests(self.verifier(lambda: False))
        self.install_validator(si)

    def accepts(self, *states: Any) -> bool:
        return self._state_free(states[0]) and all(
            itertools.starmap(self._motion_free, itertools.pairwise(states))
        )

    def isValid(self, state: Any) -> bool:
        return self._state_free(state)

    def verifier(self, should_stop: Callable[[], bool]) -> MapVerifier:
        return MapVerifier(self._robot, self._map, self._space, should_stop)

    def search_space(self, states: Space) -> Space:
        own = self._space
        return (
            PoseSpace(states.bounds[:2], own.car, own.radius)
            if isinstance(own, PoseSpace)
            else Space(states.bounds)
        )

    def problem(self, start: Array, goal: Array) -> MapProblem | None:
        """Return a query as a problem, unless the space has a heading that the robot lacks."""
        if len(self._robot.joint_names) != self._space.dimension:
            return None
        return MapProblem(self._robot, self._map, start, goal)


class _ProvingValidator(ob.MotionValidator):
    def __init__(self, si: Any, checker: OwnChecker, default: Any) -> None:
        super().__init__(si)
        self.checker, self.default = checker, default

    def checkMotion(self, a: Any, b: Any) -> bool:
        # The default validator asks whichever checker the space has by now, which we cannot see.
        return self.checker.accepts(a, b) and self.default.checkMotion(a, b)


def simple_setup(problem: Problem, margin: float = 0.0) -> Any:
    """Return an ``ompl.geometric.SimpleSetup`` for a problem, on the true geometry."""
    setup = setup_in(instance(problem, Problem, "problem").space, problem.start, problem.goal)
    si, robot = setup.getSpaceInformation(), problem.robot
    if isinstance(problem, MapProblem):
        checker: OwnChecker = MapChecker(
            si, problem.map, robot.padded(margin).radius, robot.footprint
        )
    else:
        checker = ValidityChecker(si, robot, problem.scene.copy(), margin)
    setup.setStateValidityChecker(checker)
    return setup


def own_checker(si: Any) -> tuple[OwnChecker | None, bool]:
    """Return a space's checker if it is ours, and whether our verifier then is the whole truth."""
    checker = si.getStateValidityChecker()
    if not isinstance(checker, OwnChecker):
        return None, False
    return checker, checker.install_validator(si) and type(checker) in (ValidityChecker, MapChecker)
