"""The outer loop of the planners for vehicles that have a roadmap: ``prm-rl`` and ``rogue``."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from mlsbmp._support.values import instance
from mlsbmp.planners.control import rl_rrt
from mlsbmp.planners.control.goal_connection import (
    first_trajectory,
    replant,
)
from mlsbmp.planners.control.motion_tree import MotionTree
from mlsbmp.planners.control.planner import SteeredPlanner, with_controllers
from mlsbmp.planners.control.roadmap import KERNELS, LEVELS, Roadmap
from mlsbmp.planners.control.routing import Routing, spread_lengths
from mlsbmp.planners.control.search import ControlSearch, Rollout
from mlsbmp.planners.control.wavefront import RoadmapGraph
from mlsbmp.planners.core.query import Query

SEARCHES, SAMPLES = 60, 1500
"""Searches of the roadmap, and samples, in the first attempt. Each that fails doubles them."""
_UNGUIDED, _HOPE = 3, 0.97
_SLOWER = 1.3  # Than the shortest route at speed, a good trajectory is at most; and some seconds.
_SMALL = 1000  # With fewer landmarks, it is made denser for a better route too.


class RoadmapPlanner(SteeredPlanner):
    """A planner for vehicles that follows routes through a roadmap.

    Attributes:
        roadmap: A ``Roadmap`` to use and add to; by default a new one for each query.
    """

    kernels: ClassVar[tuple] = (*SteeredPlanner.kernels, *KERNELS, rl_rrt.grow, spread_lengths)

    roadmap: Roadmap | None = None

    @abstractmethod
    def along_route(
        self,
        search: ControlSearch,
        motion_tree: MotionTree,
        graph: RoadmapGraph,
        routing: Routing,
        effort: int,
    ) -> Rollout | None:
        """Make one attempt with the roadmap's help, of so many times the first one's effort."""

    def search_for(self, query: Query) -> ControlSearch:
        roadmap = Roadmap() if self.roadmap is None else instance(self.roadmap, Roadmap, "roadmap")
        roadmap.admit(search := ControlSearch(query, self._controllers, roadmap), self.name)
        return search

    def attempts(self, search: ControlSearch, motion_tree: MotionTree) -> Iterator[Rollout | None]:
        """After a failure the roadmap grows denser; after a success its costs are shaken.

        The optimiser may make more of a tight way than its edges suggest, so every other route is
        chosen by little but its length. Now and then a tree grows without the roadmap.
        """
        roadmap: Roadmap = search.roadmap
        effort, routing, since = 1, None, 0
        for turn in itertools.count():
            if (
                roadmap.level < min(effort.bit_length(), LEVELS)
                and (routing is None or routing.is_cut_off or effort > 2)
            ) or (since == _UNGUIDED and roadmap.level == 1 and len(roadmap.states) < _SMALL):
                roadmap.densify(search)
                routing = None
            replant(search, motion_tree)
            if search.query.solution and turn % _UNGUIDED == _UNGUIDED - 1:
                yield unguided(search, motion_tree, 1)
                continue
            if (graph := roadmap.graph(search)) is not None:
                graph.shaken = int(search.rng.integers(1, 2**62)) if since > 1 else 0
                graph.hope = _HOPE if since % 2 else 0.0
                routing = routing or Routing(search, graph, roadmap.states)
                found = self.along_route(search, motion_tree, graph, routing, effort)
                if since == 1 and search.patience:
                    controller, length = (
                        search.controllers.controller,
                        routing.shortest(*roadmap.sights),
                    )
                    search.hoped = (_SLOWER * length / controller.span + 0.5) * controller.unit
            else:
                found = unguided(search, motion_tree, effort)
            since += bool(search.query.solution)
            effort = effort if search.query.solution else min(2 * effort, 1 << 20)
            yield found


def unguided(search: ControlSearch, motion_tree: MotionTree, effort: float) -> Rollout | None:
    """Grow a tree without the roadmap, for some multiple of the first attempt's samples."""
    return first_trajectory(
        search, motion_tree, with_controllers(rl_rrt.grow, search, motion_tree), SAMPLES * effort
    )
