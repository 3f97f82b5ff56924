"""Our planners as ``ompl.base.Planner`` objects, for ``SimpleSetup`` and ``Benchmark``."""

from collections.abc import Callable
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import util as ou

from mlsbmp.bridge.states import bounds_of, to_path, valid_ends
from mlsbmp.bridge.user_truth import UserTruth
from mlsbmp.bridge.validity import own_checker
from mlsbmp.collision.arm_proxy import ArmProxy
from mlsbmp.errors import InputError
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.budget import Budget
from mlsbmp.planners.clearance_rrt import clearance_rrt, prepare_for
from mlsbmp.planners.query import KERNELS, Query, Strategy
from mlsbmp.planners.rrt_connect import rrt_connect
from mlsbmp.protocols import Proxy
from mlsbmp.result import Stats
from mlsbmp.values import non_negative, whole
from mlsbmp.verify.truth import Truth
from mlsbmp.verify.verifier import Verifier


class _Planner(ob.Planner):
    """Runs a strategy on R^d, from any valid start to any of up to 32 sampled goals.

    Attributes:
        stats: The times and counts of the last ``solve``.
    """

    def __init__(
        self, si: Any, name: str, strategy: Strategy, seed: int | None, simplify: bool
    ) -> None:
        super().__init__(si, name)
        bounds_of(si)  # Refuses a space that is not R^d.
        self._strategy, self._simplify = strategy, simplify
        self._seed = None if seed is None else whole(seed, "seed")
        self._solves, self.stats = 0, Stats()
        load(*KERNELS, ask_python)

    def clear(self) -> None:
        super().clear()
        self._solves = 0

    def solve(self, until: float | Callable[[], bool]) -> Any:
        """Plan for some seconds, or until a termination condition holds."""
        si, began = self.getSpaceInformation(), perf_counter()
        if isinstance(until, Real):
            budget = Budget.lasting(non_negative(until, "the time limit", np.inf))
        else:
            budget = Budget(until)  # type: ignore[arg-type]
        if (definition := self.getProblemDefinition()) is None:
            raise InputError("the planner has no problem definition")
        if not si.isSetup():
            si.setup()
        bounds = bounds_of(si)
        if not isinstance(definition.getGoal(), ob.GoalSampleableRegion):
            return ob.PlannerStatus(ob.PlannerStatus.UNRECOGNIZED_GOAL_TYPE)
        starts, goals = valid_ends(self, budget.spent)
        if not starts:
            return ob.PlannerStatus(ob.PlannerStatus.INVALID_START)
        if not goals:
            return ob.PlannerStatus(ob.PlannerStatus.INVALID_GOAL)

        checker, sufficient = own_checker(si)
        truth: Truth = UserTruth(si)
        if checker and sufficient:
            robot = checker.robot
            truth = Verifier(robot, checker.scene, checker.margin, budget.overdue)
            bounds = np.clip(bounds, robot.accepted[:, :1], robot.accepted[:, 1:])
        seed = ou.RNG().uniformInt(0, 2**30) if self._seed is None else self._seed + self._solves
        self._solves += 1
        ends, proxy = np.array(starts + goals), self._proxy_for(si)
        with Query(
            truth, bounds, ends, len(starts), budget, seed, self._simplify, proxy, began
        ) as query:
            path = self._strategy(query)
            self.stats = query.stats()
        if path is None:
            return ob.PlannerStatus(ob.PlannerStatus.TIMEOUT)
        definition.addSolutionPath(to_path(si, path), False, 0.0, self.getName())
        return ob.PlannerStatus(True, False)

    def _proxy_for(self, si: Any) -> Proxy | None:
        return None


class RRTConnect(_Planner):
    """``rrt-connect``: the compiled loop on exact checks.

    Args:
        si: The ``SpaceInformation``, with any validity checker.
        seed: Seeds the samples. By default it is drawn from OMPL's random numbers.
        simplify: Whether the path is shortened before it is verified.
    """

    def __init__(self, si: Any, *, seed: int | None = None, simplify: bool = True) -> None:
        super().__init__(si, "mlsbmp-rrt-connect", rrt_connect, seed, simplify)


class ClearanceRRT(_Planner):
    """``clearance-rrt``: plans on a proxy, and returns only what the space's checker accepts.

    Args:
        si: The ``SpaceInformation``, with any validity checker.
        proxy: Any object with ``clearance(q)``. By default an ``ArmProxy`` if the checker is a
            ``bridge.ValidityChecker``; with any other, exact checks stand in, as a fallback.
        seed: Seeds the samples. By default it is drawn from OMPL's random numbers.
        simplify: Whether the path is shortened before it is verified.
    """

    def __init__(
        self, si: Any, proxy: Proxy | None = None, *, seed: int | None = None, simplify: bool = True
    ) -> None:
        super().__init__(si, "mlsbmp-clearance-rrt", clearance_rrt, seed, simplify)
        self._proxy = proxy
        self._prepare(si)

    def setup(self) -> None:
        super().setup()
        self._prepare(self.getSpaceInformation())

    def _prepare(self, si: Any) -> None:
        """Fit the robot before the clock starts, whenever its checker turns up."""
        if checker := own_checker(si)[0]:
            prepare_for(checker.robot, self._proxy)

    def _proxy_for(self, si: Any) -> Proxy | None:
        if self._proxy is None and (checker := own_checker(si)[0]):
            return ArmProxy(checker.robot, checker.scene, checker.margin)
        return self._proxy
