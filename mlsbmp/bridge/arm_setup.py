"""An arm's problem as a ``SimpleSetup``."""

from typing import Any

from mlsbmp.bridge.long_ways import space_with_long_ways
from mlsbmp.bridge.pose_goals import GoalSetSetup
from mlsbmp.bridge.poses import to_ompl
from mlsbmp.bridge.stock import setup_in
from mlsbmp.bridge.validity import ValidityChecker
from mlsbmp.errors import InputError
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.reach import ReachProblem


def arm_setup(problem: ArmProblem, margin: float) -> Any:
    """Return a setup with a ``ValidityChecker``, and with every goal that the problem allows."""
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
