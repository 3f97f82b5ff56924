"""The outer loop that the planners for vehicles share, and the binding of their controllers."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from mlsbmp.dynamics.system import System
from mlsbmp.local_planners.steering import rollout
from mlsbmp.local_planners.steering.controllers import NOT_FOR_A_SYSTEM, Controllers
from mlsbmp.local_planners.steering.shortcuts import cut_corners
from mlsbmp.local_planners.trajopt.optimiser import optimise
from mlsbmp.planners.control.motion_tree import KERNELS, MotionTree, Rollout
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.planners.control.shortening import HomotopyClasses, shortened
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.protocols import Steering, Stop

GAIN = 0.99
"""A trajectory counts as quicker if its cost falls by this factor."""
_SAMPLE_WORK = 2  # A sample counts as so many of the optimiser's steps.
_HOPEFUL = 6  # The factor on the patience while the cost is above the expected one.
_LEAST_SAMPLES = 100  # An attempt counts as so many: it may need none, and a budget has to end.


class ControlPlanner(Planner):
    """Makes one attempt at a trajectory after another, and has the optimiser shorten them.

    Attributes:
        stop: Ends it before the budget is spent.
    """

    kinodynamic = optimal = True
    kernels: ClassVar[tuple] = (*KERNELS, optimise)

    stop: Stop | None = None

    @abstractmethod
    def attempts(self, search: ControlSearch) -> Iterator[Rollout | None]:
        """Yield the outcome of one attempt after another, without end."""

    def search_for(self, query: Query) -> ControlSearch:
        """Return what its attempts work with."""
        return ControlSearch(query)

    def solve(self, query: Query) -> None:
        search, budget = self.search_for(query), query.budget
        if query.stop_rule:  # The best trajectory is proven already, so the budget may simply end.
            budget.or_when(query.stop_rule)
        if search.offer(np.empty((0, search.validator.plant.m))):
            return
        ends, seed = (search.problem.start, search.problem.goal), int(search.rng.integers(2**63))
        search.tree = MotionTree.borrow(search.validator.plant, *ends, seed)
        outcomes = self.attempts(search)
        query.lap("prepare")
        shortens = query.simplify and search.problem.robot.optimised
        cost, gained, classes = math.inf, 0, HomotopyClasses()
        try:
            while not query.done:
                least = min(query.samples + _LEAST_SAMPLES, budget.iterations)
                if (found := next(outcomes)) and shortens and classes.is_due(found):
                    shortened(search, found)
                if search.controllers and not budget.spent():
                    query.samples = max(query.samples, least)
                work = search.work + _SAMPLE_WORK * query.samples
                if query.solution.cost < GAIN * cost:
                    cost, gained = query.solution.cost, work
                hope = _HOPEFUL if query.solution.cost > search.expected_cost else 1
                patience = search.patience * hope if search.controllers else 0
                if query.solution and budget.converges and work >= gained + patience:
                    return
        finally:
            search.tree.give_back()


class SteeredPlanner(ControlPlanner):
    """A planner for vehicles whose edges come from a learned controller or policy.

    Attributes:
        steering: A model or any ``Steering``; by default the shipped one for the vehicle.
    """

    kernels: ClassVar[tuple] = (*ControlPlanner.kernels, *rollout.KERNELS, cut_corners)
    shipped_kind: ClassVar[str] = "steering"
    """The name of the model that it takes from those that are shipped."""

    steering: Steering | None = None
    _controllers: Any = None

    def unsuited(self, problem: Any) -> str | None:
        return NOT_FOR_A_SYSTEM if isinstance(problem.robot, System) else super().unsuited(problem)

    def bind(self, problem: Any) -> Self:
        ready = super().bind(problem)
        steering, kind = ready.steering, self.shipped_kind
        ready._controllers = Controllers.of(problem, steering, kind, problem.margin)
        return ready

    def search_for(self, query: Query) -> ControlSearch:
        return ControlSearch(query, self._controllers)
