"""The verifier as OMPL's validity checker and motion validator.

Neither keeps its ``SpaceInformation``: that cycle could never be collected. Both return a real
``bool``, as the bindings take nothing else.
"""

from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.states import bounds_of, box_space, to_state
from mlsbmp.errors import InputError
from mlsbmp.problem import Problem
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.verifier import Verifier


class ValidityChecker(ob.StateValidityChecker):
    """Checks states of a robot on its true geometry. With it, our planners run compiled.

    Args:
        si: A space with one real number for each of ``robot.joint_names``.
        robot: The robot.
        scene: The obstacles, taken as they are now.
        margin: The clearance in metres that moving links must keep from obstacles.
    """

    def __init__(self, si: Any, robot: Robot, scene: Scene, margin: float = 0.0) -> None:
        super().__init__(si)
        self.dimension = len(bounds_of(si))
        if self.dimension != len(robot.bounds):
            raise InputError(
                f"the space has {self.dimension} dimensions, "
                f"but the robot plans for {len(robot.bounds)} joints"
            )
        self.scene = scene.copy()
        self.verifier = Verifier(robot, self.scene, margin)

    def isValid(self, state: Any) -> bool:
        return self.verifier.accepts(np.array([state[0 : self.dimension]]))


class MotionValidator(ob.MotionValidator):
    """Proves whole motions free, where OMPL's own validator tests states along them."""

    def __init__(self, si: Any, checker: ValidityChecker) -> None:
        super().__init__(si)
        self.verifier, self._dimension = checker.verifier, checker.dimension

    def checkMotion(self, a: Any, b: Any) -> bool:
        return self.verifier.accepts(np.array([a[0 : self._dimension], b[0 : self._dimension]]))


def simple_setup(problem: Problem, margin: float = 0.0) -> Any:
    """Return an ``ompl.geometric.SimpleSetup`` for a problem, on the true geometry."""
    setup = og.SimpleSetup(box_space(problem.bounds))
    si = setup.getSpaceInformation()
    checker = ValidityChecker(si, problem.robot, problem.scene, margin)
    si.setStateValidityChecker(checker)
    si.setMotionValidator(MotionValidator(si, checker))
    setup.setStartAndGoalStates(to_state(si, problem.start), to_state(si, problem.goal))
    return setup


def own_checker(si: Any) -> tuple[ValidityChecker | None, bool]:
    """Return a space's checker if it is ours, and whether our verifier then is the whole truth."""
    checker, validator = si.getStateValidityChecker(), si.getMotionValidator()
    if not isinstance(checker, ValidityChecker):
        return None, False
    # A proven edge also passes OMPL's default validator, which shows as the plain base class.
    implied = type(validator) is ob.MotionValidator or (
        type(validator) is MotionValidator and validator.verifier is checker.verifier
    )
    return checker, implied and type(checker) is ValidityChecker
