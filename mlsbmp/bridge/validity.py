"""The verifier as OMPL's validity checker and motion validator.

Neither keeps its ``SpaceInformation``: that cycle could never be collected. Both return a real
``bool``, as the bindings take nothing else.
"""

from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import box_setup
from mlsbmp.errors import InputError
from mlsbmp.problem import Problem
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.values import instance, non_negative
from mlsbmp.verify.verifier import Verifier


class ValidityChecker(ob.StateValidityChecker):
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

    def install_validator(self, si: Any) -> bool:
        """Have a space prove motions for this checker, unless its validator is the user's own."""
        current = si.getMotionValidator()
        if type(current) is _ProvingValidator and current.checker is not self:
            si.setMotionValidator(_ProvingValidator(si, self, current.default))
        elif type(current) is ob.MotionValidator:  # OMPL's default shows as the plain base class.
            si.setMotionValidator(_ProvingValidator(si, self, current))
        return type(si.getMotionValidator()) is _ProvingValidator

    def accepts(self, *states: Any) -> bool:
        """Say whether a state, or the motion through several, is proven free."""
        if (now := (self.robot, self.scene, len(self.scene), self.margin)) != self._made_for:
            self._verifier, self._made_for = Verifier(self.robot, self.scene, self.margin), now
        d = len(self.robot.bounds)
        return self._verifier.path_fault(np.array([state[0:d] for state in states])) is None

    def isValid(self, state: Any) -> bool:
        return self.accepts(state)


class _ProvingValidator(ob.MotionValidator):
    def __init__(self, si: Any, checker: ValidityChecker, default: Any) -> None:
        super().__init__(si)
        self.checker, self.default = checker, default

    def checkMotion(self, a: Any, b: Any) -> bool:
        # The default validator asks whichever checker the space has by now, which we cannot see.
        return self.checker.accepts(a, b) and self.default.checkMotion(a, b)


def simple_setup(problem: Problem, margin: float = 0.0) -> Any:
    """Return an ``ompl.geometric.SimpleSetup`` for a problem, on the true geometry."""
    setup = box_setup(problem.space.bounds, problem.start, problem.goal)
    si = setup.getSpaceInformation()
    setup.setStateValidityChecker(ValidityChecker(si, problem.robot, problem.scene.copy(), margin))
    return setup


def own_checker(si: Any) -> tuple[ValidityChecker | None, bool]:
    """Return a space's checker if it is ours, and whether our verifier then is the whole truth."""
    checker = si.getStateValidityChecker()
    if not isinstance(checker, ValidityChecker):
        return None, False
    return checker, checker.install_validator(si) and type(checker) is ValidityChecker
