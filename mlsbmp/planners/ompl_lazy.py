"""The lazy roadmap planners as ``ompl.base.Planner`` objects."""

from typing import Any

from mlsbmp.bridge.adapter import OwnPlanner
from mlsbmp.lazy import search
from mlsbmp.lazy.roadmap import LazyRoadmap
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.geometric.lazy import LAZY_PRM, equipment, lazy_search
from mlsbmp.protocols import CostToGo, EdgeSelector


class StrOLL(OwnPlanner):
    """``stroll``: checks the edges of a roadmap in the order that a learned policy chooses.

    Args:
        si: The ``SpaceInformation``, with any validity checker.
        edge_selector: A model of ``stroll``, or any object with ``score(features)``. By default
            the shipped policy.
        roadmap: One to use, and to keep as dense as it has to become. By default the policy's.
        seed: Seeds the nodes that are added. By default it is drawn from OMPL's random numbers.
        simplify: Whether the path is shortened, which costs further checks.
    """

    _name, takes_sampler = "stroll", False

    def __init__(
        self,
        si: Any,
        edge_selector: EdgeSelector | None = None,
        *,
        roadmap: LazyRoadmap | None = None,
        seed: int | None = None,
        simplify: bool = True,
    ) -> None:
        super().__init__(si, f"mlsbmp-{self._name}", lazy_search, None, seed, simplify)
        self._selector, self._roadmap = edge_selector, roadmap
        load(*search.KERNELS)

    def _equip(self, query: Query, cost_to_go: CostToGo | None) -> None:
        query.lazy = equipment(query.space, None, self._roadmap, self._selector)


class LazyPRM(StrOLL):
    """``lazy-prm``, whose ``selector`` is forward, backward, alternating, prior or posterior."""

    _name = "lazy-prm"

    def __init__(
        self,
        si: Any,
        selector: str = "alternating",
        *,
        roadmap: LazyRoadmap | None = None,
        seed: int | None = None,
        simplify: bool = True,
    ) -> None:
        rule = LAZY_PRM["selector"].value(selector, "selector")
        super().__init__(si, rule, roadmap=roadmap, seed=seed, simplify=simplify)
