"""Our planners for vehicles as ``ompl.base.Planner`` objects, for ``ompl.control.SimpleSetup``."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from ompl import base as ob
from ompl import control as oc

from mlsbmp._support.values import flag, instance, whole
from mlsbmp.bridge.control import drives_to_goal, problem_in, to_path
from mlsbmp.bridge.ends import can_sample, valid_ends
from mlsbmp.bridge.solutions import Solutions
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import drawn_seed
from mlsbmp.errors import InputError, ModelError
from mlsbmp.latent.model import LatentModel
from mlsbmp.native.kernels import load
from mlsbmp.planners.control.drivers import DRIVERS, Driver
from mlsbmp.planners.control.kino_trees import drive_by
from mlsbmp.planners.control.roadmap import Roadmap
from mlsbmp.planners.control.search import Drive
from mlsbmp.planners.core.budget import Budget
from mlsbmp.protocols import Array, Steering
from mlsbmp.result import Stats
from mlsbmp.verify import propagator


class _ControlPlanner(ob.Planner):
    """Like OMPL's control RRT, it returns its first solution, as a ``PathControl``.

    Args:
        si: The ``ompl.control.SpaceInformation``, with any propagator and validity checker.
        steering: A model or object of your own. By default the shipped one for those equations.
        roadmap: For ``PRMRL`` and ``RoGuE``. By default they keep their own until ``clear``.
        seed: Seeds the samples. By default it is drawn from OMPL's random numbers.
        simplify: Whether the trajectory is made quicker; by default unless a roadmap is given.

    Attributes:
        stats: The times and counts of the last ``solve``.
        roadmap: The one in use, if any.
    """

    _driver: ClassVar[Driver]

    def __init__(
        self,
        si: Any,
        *,
        steering: Steering | None = None,
        roadmap: Roadmap | None = None,
        seed: int | None = None,
        simplify: bool | None = None,
    ) -> None:
        driver, name = self._driver, type(self).__name__
        if not isinstance(si, oc.SpaceInformation):
            raise InputError(f"{name} needs the SpaceInformation of an ompl.control.SimpleSetup")
        for role, given in (("steering", steering), ("roadmap", roadmap)):
            if given is not None and role not in driver.components:
                raise InputError(f"{name} takes no {role}")
        super().__init__(si, f"mlsbmp-{driver.name}")
        self._seed = None if seed is None else whole(seed, "seed")
        self._simplify = roadmap is None if simplify is None else flag(simplify, "simplify")
        self._steering, self._given = steering, roadmap and instance(roadmap, Roadmap, "roadmap")
        self._forget()
        self.stats = Stats()
        load(*propagator.KERNELS, *driver.kernels)

    def clear(self) -> None:
        super().clear()
        self._forget()

    def _forget(self) -> None:
        self._solves, self.roadmap = 0, (self._given or Roadmap()) if self._driver.keeps else None

    def _run(self, drive: Drive) -> None:
        controllers = self._driver.controllers(drive.problem, self._steering)
        try:
            self._driver.equip(drive, controllers, self.roadmap)
        except ModelError:
            if self._given:
                raise
            self.roadmap = Roadmap()  # The setup has changed since its own was made.
            self._driver.equip(drive, controllers, self.roadmap)
        drive_by(self._driver.attempts, drive)

    def solve(self, until: float | Callable[[], bool]) -> Any:
        """Plan for at most some seconds, or until a termination condition holds."""
        budget = Budget.until(until)
        if (definition := self.getProblemDefinition()) is None:
            raise InputError("the planner has no problem definition")
        solutions = Solutions(definition)
        return solutions.solve(lambda: self._search(solutions, budget), budget.spent)

    def _search(self, solutions: Solutions, budget: Budget) -> Any:
        si, definition = self.getSpaceInformation(), self.getProblemDefinition()
        self.stats = Stats()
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
        solutions.review(lambda path: drives_to_goal(path, space, starts, goal))
        seed, self._solves, budget.converges = (
            drawn_seed(self._seed) + self._solves,
            self._solves + 1,
            True,
        )
        drive = Drive(problem, problem.validator(0.0, budget.overdue), budget, seed, self._simplify)
        self._run(drive)
        self.stats = drive.stats()
        # The user's own propagator, checker and goal have the last word.
        if drive.best is not None:
            path = to_path(space, problem.start, drive.best.controls)
            if drives_to_goal(path, space, starts, goal):
                solutions.add(path, self.getName())
        return solutions.status()


class KinoRRT(_ControlPlanner):
    """``kino-rrt``."""

    _driver = DRIVERS["kino-rrt"]


class KinoRRTstar(_ControlPlanner):
    """``kino-rrtstar``."""

    _driver = DRIVERS["kino-rrtstar"]


class RLRRT(_ControlPlanner):
    """``rl-rrt``."""

    _driver = DRIVERS["rl-rrt"]


class PRMRL(_ControlPlanner):
    """``prm-rl``."""

    _driver = DRIVERS["prm-rl"]


class RoGuE(_ControlPlanner):
    """``rogue``."""

    _driver = DRIVERS["rogue"]


class L2RRT(_ControlPlanner):
    """``l2rrt``. With a ``System``'s setup from ``bridge.simple_setup``, it needs no more.

    Args:
        si: The ``ompl.control.SpaceInformation``.
        latent: A model from ``train``.
        observe: Takes a state's numbers, and returns what the model sees. By default those numbers.
        scene: The vector or picture of the obstacles.
        confidence: As in ``plan``.
        fallback: Likewise.
        seed: As for the other planners.
    """

    _driver = DRIVERS["l2rrt"]

    def __init__(
        self,
        si: Any,
        latent: LatentModel | None = None,
        *,
        observe: Callable[[Array], Any] | None = None,
        scene: Any = None,
        confidence: float | None = None,
        fallback: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(si, seed=seed)
        self._parts: dict[str, Any] = {
            "latent": latent,
            "confidence": confidence,
            "fallback": flag(fallback, "fallback"),
        }
        self._parts |= {"observe": observe, "scene": scene}

    def _run(self, drive: Drive) -> None:
        self._driver.ready(drive.problem, self._parts)(drive)
