"""Our planners for vehicles as ``ompl.base.Planner`` objects, for ``ompl.control.SimpleSetup``."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import control as oc

from mlsbmp.bridge.control import problem_in, to_path
from mlsbmp.bridge.ends import can_sample, valid_ends
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import drawn_seed
from mlsbmp.errors import InputError
from mlsbmp.native.kernels import load
from mlsbmp.planners import kino_rrt
from mlsbmp.planners.budget import Budget
from mlsbmp.planners.drive import Drive
from mlsbmp.result import Stats
from mlsbmp.values import whole
from mlsbmp.verify import course


class KinoRRT(ob.Planner):
    """``kino-rrt``. Like OMPL's control RRT it returns its first solution, as a ``PathControl``.

    Args:
        si: The ``ompl.control.SpaceInformation``, with any propagator and validity checker.
        seed: Seeds the samples. By default it is drawn from OMPL's random numbers.
        simplify: Whether the trajectory is made quicker before it is returned.

    Attributes:
        stats: The times and counts of the last ``solve``.
    """

    def __init__(self, si: Any, *, seed: int | None = None, simplify: bool = True) -> None:
        if not isinstance(si, oc.SpaceInformation):
            raise InputError("KinoRRT needs the SpaceInformation of an ompl.control.SimpleSetup")
        super().__init__(si, "mlsbmp-kino-rrt")
        self._seed, self._simplify = None if seed is None else whole(seed, "seed"), simplify
        self._solves, self.stats = 0, Stats()
        load(*course.KERNELS, *kino_rrt.KERNELS)

    def clear(self) -> None:
        super().clear()
        self._solves = 0

    def solve(self, until: float | Callable[[], bool]) -> Any:
        """Plan for at most some seconds, or until a termination condition holds."""
        si, budget = self.getSpaceInformation(), Budget.until(until)
        if (definition := self.getProblemDefinition()) is None:
            raise InputError("the planner has no problem definition")
        if not si.isSetup():
            si.setup()
        if not can_sample(goal := definition.getGoal()):
            return ob.PlannerStatus(ob.PlannerStatus.UNRECOGNIZED_GOAL_TYPE)
        space = OmplSpace(si)
        starts, goals = valid_ends(self, space, 1, budget.spent)
        if not (starts and goals):
            return ob.PlannerStatus(
                ob.PlannerStatus.INVALID_GOAL if starts else ob.PlannerStatus.INVALID_START
            )
        problem = problem_in(space, np.array(starts[0]), np.array(goals[0]), goal.getThreshold())
        seed, self._solves, budget.settles = (
            drawn_seed(self._seed) + self._solves,
            self._solves + 1,
            True,
        )
        kino_rrt.kino_rrt(
            drive := Drive(
                problem, problem.verifier(0.0, budget.overdue), budget, seed, self._simplify
            )
        )
        self.stats = drive.stats()
        if (
            drive.best is not None
        ):  # The user's own propagator, checker and goal have the last word.
            path = to_path(space, problem.start, drive.best.controls)
            if path.check() and goal.isSatisfied(path.getState(path.getStateCount() - 1)):
                definition.addSolutionPath(path, False, 0.0, self.getName())
                return ob.PlannerStatus(True, False)
        return ob.PlannerStatus(ob.PlannerStatus.TIMEOUT)
