"""``lazy-prm`` and ``stroll``: LazySP with a fixed rule, or with a learned policy."""

import functools
import json
import sys
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from mlsbmp._support import first_use
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.lazy import loop, search
from mlsbmp.lazy.policy import EdgePolicy
from mlsbmp.lazy.roadmap import MAX_NODES, LazyRoadmap
from mlsbmp.lazy.search import LazySPSearch
from mlsbmp.models.network import kind_of
from mlsbmp.planners.core import tree_search
from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.problem.base import Problem

_TREES_FROM = 2048  # Once the roadmap is to grow by so many nodes, RRT-Connect is tried first,
_TREES_SAMPLES = 4  # with so many samples for each of them.


def robot_in(problem: Any) -> str | None:
    """Return what a roadmap remembers of a problem's arm, if it has one."""
    return getattr(getattr(problem, "robot", None), "signature", None)


@functools.lru_cache(maxsize=8)
def _laid_out(description: str) -> LazyRoadmap:
    """Return the default roadmap for a space, by its description as JSON."""
    with first_use.working():
        (roadmap := LazyRoadmap()).lay_out(Space.described(json.loads(description)), None, 0)
    return roadmap


class _LazyPlanner(Planner):
    """The base of the two planners. An iteration is an edge's check or a tree's sample."""

    kernels = (*search.KERNELS, *tree_search.KERNELS)

    roadmap: Any = None
    _graph: Any = None  # The roadmap that a query uses, which may be none of the user's.

    @abstractmethod
    def _selector(self) -> Any:
        """Return the name of a rule, or an object with ``score``."""

    def prepare_for(self, problem: Problem) -> None:
        super().prepare_for(problem)
        if "scipy.spatial" not in sys.modules:
            with first_use.working():
                import scipy.spatial  # noqa: F401  Growing needs it, and must not wait for it.

    def bind(self, problem: Problem) -> Self:
        ready = super().bind(problem)
        selector, roadmap = ready._selector(), ready.roadmap
        is_rule = isinstance(selector, str) and selector in loop.RULES
        scores = callable(getattr(selector, "score", None)) and not isinstance(selector, type)
        if not (is_rule or scores):
            raise InputError(
                "an edge selector is a model of stroll, an object with score(features), or one of "
                f"{', '.join(loop.RULES)}; got {kind_of(selector)}"
            )
        if not isinstance(roadmap, LazyRoadmap | None):
            raise InputError(f"roadmap must be an mlsbmp.LazyRoadmap, got {kind_of(roadmap)}")
        trained = getattr(selector, "trained_roadmap", None)
        ready._graph = _roadmap_for(problem.space, robot_in(problem), roadmap, trained)
        if selector in ("prior", "posterior") and not ready._graph.blocked.shape[1]:
            raise InputError(
                f"the {selector} selector needs a roadmap that has seen some worlds: "
                "give roadmap=mlsbmp.train('stroll', problems).roadmap"
            )
        return ready

    def solve(self, query: Query) -> None:
        _search(query, self._graph, self._selector(), keeps=self.roadmap is not None)


class StrollPlanner(_LazyPlanner):
    """A lazy roadmap, whose edges are checked in the order that a learned policy chooses.

    Attributes:
        edge_selector: A model, or any object with ``score(features)``; by default the shipped one.
        roadmap: A ``LazyRoadmap`` to use and add to; by default the policy's.
    """

    name = "stroll"

    edge_selector: Any = None

    def _selector(self) -> Any:
        return EdgePolicy.shipped() if self.edge_selector is None else self.edge_selector


class LazyPRMPlanner(_LazyPlanner):
    """A lazy roadmap, whose edges are checked in the order that a fixed rule gives.

    Attributes:
        selector: The rule.
        roadmap: A ``LazyRoadmap`` to use and add to.
    """

    name = "lazy-prm"

    selector: str = parameter("alternating", choices=tuple(loop.RULES))

    def _selector(self) -> Any:
        return self.selector


def _roadmap_for(space: Space, robot: str | None, given: Any, trained: Any) -> LazyRoadmap:
    """Return the user's roadmap, laid out if it is new; or the policy's; or an even one."""
    if given is not None and given.is_empty:
        if trained is None or given.size:
            with first_use.working():
                given.lay_out(space, robot, 0)
        else:
            trained.check_fits(space, robot)
            vars(given).update(vars(trained))
    roadmap = given or trained or _laid_out(json.dumps(space.description()))
    roadmap.check_fits(space, robot)
    if not space.flat:
        roadmap.lengths(space, roadmap.nodes, roadmap.edges)
    return roadmap


def _search(query: Query, roadmap: LazyRoadmap, selector: Any, keeps: bool) -> None:
    """Search, and grow the roadmap while it has no path.

    A limit on the iterations also holds for the added nodes. If it ``keeps`` them, a roadmap that
    has led to a path stays as dense.
    """
    rng = np.random.default_rng([query.seed, len(roadmap.nodes)])
    check = query.validator.motion_check
    ends = query.endpoints.states, query.endpoints.start_count
    lazy, trees = LazySPSearch(roadmap, query.space, *ends, selector), TreeSearch(query)
    query.lap("prepare")
    added = 0
    while not query.solution:
        before, lazy.selector.fallbacks = lazy.selector.checks, 0
        outcome = lazy.run(check, query.clock, query.samples_left)
        query.samples += lazy.selector.checks - before
        query.fallbacks += lazy.selector.fallbacks
        query.lap("search")
        if outcome == loop.SOLVED:
            _offer(query, lazy)
        if not query.solution and (query.done or outcome == loop.STOPPED):
            break
        if outcome == loop.NO_PATH and not _bridged(trees, lazy):
            if len(lazy.nodes) > 4 * MAX_NODES:  # Other nodes, since memory forbids more.
                lazy = LazySPSearch(roadmap, query.space, *ends, selector)
            if (added := added + lazy.growth) > query.budget.iterations:
                query.samples += query.samples_left
                break
            lazy.grow(rng, query.budget.spent)
            query.lap("grow")
    query.vertices = len(lazy.nodes)
    if query.keeps_tree:
        query.tree = lazy.free_edges()
    if keeps and query.solution:
        lazy.keep()


def _bridged(trees: TreeSearch, lazy: LazySPSearch) -> bool:
    """Once more nodes have not helped, add a path from RRT-Connect, which is better at gaps."""
    if lazy.growth < _TREES_FROM:
        return False
    trees.query.fallbacks += 1
    check = trees.query.validator.motion_check
    if (path := trees.search(check, _TREES_SAMPLES * lazy.growth)) is None:
        return False
    lazy.add_path(path)
    return True


def _offer(query: Query, lazy: LazySPSearch) -> None:
    """Offer the search's path and then a shortened one; or block the edge that is at fault."""
    states = lazy.states_of(arcs := lazy.arcs)
    path = np.concatenate([states[:1, 0], states[:, 1]])
    moves = np.flatnonzero((path[1:] != path[:-1]).any(axis=1))  # An end may be a node too.
    moves = moves if len(moves) else np.array([0])
    path = path[np.append(0, moves + 1)]
    if fault := query.offer(path):  # An edge that was checked the other way round, say.
        lazy.block(arcs[moves[min(fault.edge, len(moves) - 1)]])
    elif (short := query.shortened(path)) is not path:
        query.offer(short)
