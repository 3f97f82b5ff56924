"""The outer loop of the planners for vehicles that have a roadmap: ``prm-rl`` and ``rogue``."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from mlsbmp._support.values import instance
from mlsbmp.planners.control import rl_rrt
from mlsbmp.planners.control.goal_connection import first_trajectory, reset_tree
from mlsbmp.planners.control.motion_tree import Rollout
from mlsbmp.planners.control.planner import SteeredPlanner
from mlsbmp.planners.control.roadmap import KERNELS, LEVELS, Roadmap
from mlsbmp.planners.control.routing import Routing, spread_lengths
from mlsbmp.planners.control.search import ControlSearch
from mlsbmp.planners.core.query import Query

SEARCHES, SAMPLES = 60, 1500
"""Searches of the roadmap, and samples, in the first attempt. Each that fails doubles them."""
_UNGUIDED = 3  # Once there is a trajectory, one in so many trees grows without the roadmap.
_OPTIMISM = 0.97  # How far every other search moves the edges' costs toward their mere length.
_SLOWER = 1.3  # A good trajectory takes about this times the shortest route at full speed.
_SMALL = 1000  # A roadmap with fewer landmarks is made denser for a better route too.


class RoadmapPlanner(SteeredPlanner):
    """A planner for vehicles that follows routes through a roadmap.

    Attributes:
        roadmap: A ``Roadmap`` to use and add to; by default a new one for each query.
    """

    kernels: ClassVar[tuple] = (*SteeredPlanner.kernels, *KERNELS, rl_rrt.grow, spread_lengths)

    roadmap: Roadmap | None = None

    @abstractmethod
    def along_route(self, search: ControlSearch, routing: Routing, effort: int) -> Rollout | None:
        """Make one attempt with the roadmap's help, of so many times the first one's effort."""

    def search_for(self, query: Query) -> ControlSearch:
        roadmap = Roadmap() if self.roadmap is None else instance(self.roadmap, Roadmap, "roadmap")
        roadmap.admit(search := ControlSearch(query, self._controllers, roadmap), self.name)
        return search

    def attempts(self, search: ControlSearch) -> Iterator[Rollout | None]:
        """After a failure the roadmap grows denser; after a success its costs are perturbed.

        The optimiser may make more of a tight route than its edges suggest, so every other route is
        chosen by little but its length. Now and then a tree grows without the roadmap.
        """
        roadmap, query, controller = search.roadmap, search.query, search.controller
        effort, routing, since_solved = 1, None, 0
        for turn in itertools.count():
            sparse = roadmap.level < min(effort.bit_length(), LEVELS)
            stuck = routing is None or routing.is_cut_off or effort > 2
            small = roadmap.level == 1 and len(roadmap.states) < _SMALL
            if (sparse and stuck) or (small and since_solved == _UNGUIDED):
                roadmap.densify(search)
                routing = None
            reset_tree(search)
            if query.solution and turn % _UNGUIDED == _UNGUIDED - 1:
                yield unguided(search, 1)
                continue
            if (graph := roadmap.graph(search)) is not None:
                graph.shuffle = int(search.rng.integers(1, 2**62)) if since_solved > 1 else 0
                graph.optimism = _OPTIMISM if since_solved % 2 else 0.0
                routing = routing or Routing(search, graph, roadmap.states)
                found = self.along_route(search, routing, effort)
                if since_solved == 1 and search.patience:
                    length = _SLOWER * routing.shortest(*roadmap.sight_lines)
                    search.expected_cost = (length / controller.radius + 0.5) * controller.unit
            else:
                found = unguided(search, effort)
            since_solved += bool(query.solution)
            effort = effort if query.solution else min(2 * effort, 1 << 20)
            yield found


def unguided(search: ControlSearch, effort: float) -> Rollout | None:
    """Grow a tree without the roadmap, for some multiple of the first attempt's samples."""
    return first_trajectory(search, rl_rrt.grow, SAMPLES * effort)
