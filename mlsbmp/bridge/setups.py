"""Setups with our checkers: making one for a problem, and recognising one."""

from typing import Any

from mlsbmp.bridge.control import control_setup
from mlsbmp.bridge.map_checker import MapChecker
from mlsbmp.bridge.stock import setup_in
from mlsbmp.bridge.validity import OwnChecker, ValidityChecker
from mlsbmp.problem import MapProblem, Problem, VehicleProblem
from mlsbmp.values import instance


def simple_setup(problem: Problem, margin: float = 0.0) -> Any:
    """Return a ``SimpleSetup`` on a problem's true geometry: ``ompl.control``'s for a vehicle."""
    if isinstance(problem, VehicleProblem):
        return control_setup(problem, margin)
    setup = setup_in(instance(problem, Problem, "problem").space, problem.start, problem.goal)
    si, robot = setup.getSpaceInformation(), problem.robot
    if isinstance(problem, MapProblem):
        checker: OwnChecker = MapChecker(
            si, problem.map, robot.padded(margin).radius, robot.footprint
        )
    else:
        constraint = getattr(problem, "constraint", None)
        checker = ValidityChecker(si, robot, problem.scene.copy(), margin, constraint)
    setup.setStateValidityChecker(checker)
    return setup


def own_checker(si: Any) -> tuple[OwnChecker | None, bool]:
    """Return a space's checker if it is ours, and whether our verifier then is the whole truth."""
    checker = si.getStateValidityChecker()
    if not isinstance(checker, OwnChecker):
        return None, False
    return checker, checker.install_validator(si) and type(checker) in (ValidityChecker, MapChecker)
