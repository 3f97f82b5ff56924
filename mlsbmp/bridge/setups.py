"""Setups with our checkers: making one for a problem, and recognising one."""

from typing import Any

from mlsbmp._support.values import instance
from mlsbmp.bridge.control import control_setup
from mlsbmp.bridge.long_ways import space_with_long_ways
from mlsbmp.bridge.map_checker import MapChecker
from mlsbmp.bridge.pose_goals import GoalSetSetup
from mlsbmp.bridge.poses import to_ompl
from mlsbmp.bridge.stock import setup_in
from mlsbmp.bridge.validity import OwnChecker, ValidityChecker
from mlsbmp.errors import InputError
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.problem.reach import ReachProblem
from mlsbmp.problem.vehicle import VehicleProblem


def simple_setup(problem: Problem, margin: float = 0.0) -> Any:
    """Return a ``SimpleSetup`` for a whole problem: ``ompl.control``'s for a vehicle.

    Args:
        problem: Any problem without a retreat or an approach, which OMPL cannot express.
        margin: The clearance to keep, as in ``plan``.
    """
    if isinstance(problem := instance(problem, Problem, "problem"), VehicleProblem):
        return control_setup(problem, margin)
    if isinstance(problem, MapProblem):
        setup, robot = setup_in(problem.space, problem.start, problem.goal), problem.robot
        shape = robot.padded(margin).radius, robot.footprint
        setup.setStateValidityChecker(MapChecker(setup, problem.map, *shape))
        return setup
    return _arm_setup(instance(problem, ArmProblem, "problem"), margin)


def _arm_setup(problem: ArmProblem, margin: float) -> Any:
    if isinstance(problem, ReachProblem):
        _refuse_straight_moves(problem)
    wider = space_with_long_ways(problem, margin)
    if several := wider is not None or isinstance(problem, ReachProblem):
        setup = GoalSetSetup(to_ompl(wider or problem.space))
    else:
        setup = setup_in(problem.space, problem.start, problem.goal)
    scene = problem.scene.copy()
    checker = ValidityChecker(setup, problem.robot, scene, margin, problem.constraint)
    setup.setStateValidityChecker(checker)
    if several:
        setup.set_goals(problem, checker, all_ways=wider is not None)
    return setup


def _refuse_straight_moves(problem: ReachProblem) -> None:
    if moves := [name for name in ("retreat", "approach") if getattr(problem, name) is not None]:
        raise InputError(
            f"a SimpleSetup cannot hold the problem's {' and '.join(moves)}; use mlsbmp.plan, "
            "whose planners include OMPL's, or make the straight moves with mlsbmp.move_straight"
        )


def own_checker(si: Any) -> tuple[OwnChecker | None, bool]:
    """Return a space's checker if it is ours, and whether our verifier then is the whole truth."""
    checker = si.getStateValidityChecker()
    if not isinstance(checker, OwnChecker):
        return None, False
    return checker, checker.install_validator(si) and type(checker) in (ValidityChecker, MapChecker)
