"""Our optimal planners as ``ompl.base.Planner`` objects."""

import functools
import math
from typing import Any

from ompl import base as ob

from mlsbmp.bridge.adapter import ClearanceRRT as ClearanceRRT
from mlsbmp.bridge.adapter import OwnPlanner
from mlsbmp.bridge.adapter import RRTConnect as RRTConnect
from mlsbmp.bridge.ends import minimises_length
from mlsbmp.bridge.map_checker import MapChecker
from mlsbmp.bridge.setups import own_checker
from mlsbmp.errors import InputError
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.defaults import component_for
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.geometric import rrt_star
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array, CostToGo, Sampler


class RRTstar(OwnPlanner):
    """``rrtstar``: shortens a path until it is told to stop, or meets the objective's threshold.

    Each ``solve`` grows a new tree.

    Args:
        si: The ``SpaceInformation``, with any validity checker.
        sampler: Any object with ``sample(n, rng)``.
        cost_to_go: Any object with ``estimate(q, goal)``.
        seed: Seeds the samples. By default it is drawn from OMPL's random numbers.
        simplify: Whether the best path is shortened before it is verified.
    """

    optimal = True
    _name, _informed, _needs = "rrtstar", False, ""

    def __init__(
        self,
        si: Any,
        *,
        sampler: Sampler | None = None,
        cost_to_go: CostToGo | None = None,
        seed: int | None = None,
        simplify: bool = True,
    ) -> None:
        strategy = functools.partial(rrt_star.rrt_star, informed=self._informed)
        super().__init__(si, f"mlsbmp-{self._name}", strategy, sampler, seed, simplify)
        self._cost_to_go = cost_to_go
        load(*rrt_star.KERNELS)

    def bestCost(self) -> Any:
        """Return the cost of the last ``solve``'s best path, before it was shortened."""
        return ob.Cost(self.stats.progress[-1].cost if self.stats.progress else math.inf)

    def _on_map(self, ends: Array) -> MapProblem | None:
        checker = own_checker(self.getSpaceInformation())[0]
        return checker.problem(ends[0], ends[-1]) if isinstance(checker, MapChecker) else None

    def _component(self, role: str, given: Any, ends: Array) -> Any:
        if problem := self._on_map(ends):
            return component_for(problem, role, given, self._needs == role)
        return super()._component(role, given, ends)

    def _equip(self, query: Query, cost_to_go: CostToGo | None) -> None:
        definition = self.getProblemDefinition()
        if not minimises_length(definition):
            raise InputError(
                f"{self._name} minimises length; for another objective, attach to OMPL's RRTstar"
            )
        if objective := definition.getOptimizationObjective():
            query.budget.target = objective.getCostThreshold().value()
        if query.stop is not None and len(query.ends) == 2:
            query.problem = self._on_map(query.ends)
        given = self._cost_to_go if cost_to_go is None else cost_to_go
        query.cost_to_go = self._component("cost_to_go", given, query.ends)
        lacking = {"sampler": query.mixture is None, "cost_to_go": query.cost_to_go is None}
        query.fallbacks += lacking.get(self._needs, False)


class InformedRRTstar(RRTstar):
    """``informed-rrtstar``: once it has a path, it samples and keeps only what could improve it."""

    _name, _informed = "informed-rrtstar", True


class NeuralRRTstar(InformedRRTstar):
    """``neural-rrtstar``. With a ``bridge.MapChecker`` its sampler is the shipped one by default.

    With another checker and no sampler, uniform samples stand in, as a fallback.
    """

    _name, _needs = "neural-rrtstar", "sampler"


class LearnedInformedRRTstar(InformedRRTstar):
    """``learned-informed-rrtstar``. With a ``bridge.MapChecker`` it has the shipped cost-to-go.

    With another checker and no cost-to-go, the straight line stands in, as a fallback.
    """

    _name, _needs = "learned-informed-rrtstar", "cost_to_go"
