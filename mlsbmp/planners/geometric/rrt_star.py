"""The optimal planners: ``rrtstar`` and ``informed-rrtstar``, and the same loop with learning.

``neural-rrtstar`` takes its samples from a sampler, and ``learned-informed-rrtstar`` chooses,
orders and postpones them by a cost-to-go. Only the straight-line bound removes nodes for good.
"""

import ctypes
import math
import sys
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from mlsbmp.collision.online.check import OPTIMISING, tests_states
from mlsbmp.collision.online.experience import Experience
from mlsbmp.native.calls import Clock, MotionCheck
from mlsbmp.native.kernels import load
from mlsbmp.native.structs import F64, view
from mlsbmp.planners.core import lazy_search
from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.geometric.rrt_star_loop import grow, plant
from mlsbmp.planners.geometric.rrt_star_tree import RRTStarTree, prune, trace
from mlsbmp.planners.geometric.sample_stream import SampleStream
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array, CostToGo, Sampler, Stop

_PRUNE_AFTER, _PRUNE_FROM = 0.95, 1024  # A fall of the cost, and a number of nodes.
_FULL = 0.75  # A tree that pruning leaves fuller than this keeps only its best path.


_HOW_TO_TRAIN = {
    "sampler": "for an arm run 'mlsbmp train arm-sampler --source FILE.py:NAME --out MODEL', with "
    "problems or a Robot for NAME; give it the model, or any object with sample(n, rng), as "
    "sampler= or --weights",
    "cost_to_go": "run 'mlsbmp train cost-to-go --source FILE.py:NAME --out MODEL', with a problem "
    "or a SimpleSetup for NAME, and give it the model as cost_to_go= or --weights",
}


class RRTstarPlanner(Planner):
    """RRT* on uniform samples. It improves a path until the budget is spent, or it is straight.

    Attributes:
        sampler: Takes the place of most uniform samples.
        cost_to_go: Chooses and orders the samples.
        stop: Ends it before the budget is spent.
        experience: What a black-box checker has taught in earlier queries. This one adds to it.
        lazy: Whether a black-box checker is asked only about the states that are in doubt, until
            there is a finished path.
        step: The longest extension, as a share of the space's extent. The default is OMPL's.
        uniform_share: The least share of the samples that is uniform; by default the sampler's own.
    """

    name = "rrtstar"
    optimal = True
    kernels = (plant, grow, prune, trace)
    informed: ClassVar[bool] = False
    """Whether it samples and keeps only what could shorten its path."""
    runs_unlearned: ClassVar[bool] = False
    """Whether it plans on, as a counted fallback, if it lacks the component that it ``needs``."""

    sampler: Sampler | None = None
    cost_to_go: CostToGo | None = None
    stop: Stop | None = None
    experience: Experience | None = None
    lazy: bool = True
    step: float = parameter(0.2, 1e-4, 1)
    uniform_share: float | None = parameter(None, 0.01, 0.99, kind=float)

    def unsuited(self, problem: Problem) -> str | None:
        if (reason := super().unsuited(problem)) or not (role := self.needs) or self.runs_unlearned:
            return reason
        if getattr(self, role) is None and problem.default_component(role) is None:
            return f"this planner has a shipped model only for maps; {_HOW_TO_TRAIN[role]}"
        return None

    def prepare_for(self, problem: Problem) -> None:
        super().prepare_for(problem)
        if self.lazy and problem.is_black_box:
            load(*lazy_search.KERNELS)

    def solve(self, query: Query) -> None:
        query.fallbacks += bool(self.needs and getattr(self, self.needs) is None)
        star_tree = RRTStarTree.borrow(*query.workspace.shape)
        try:
            if self.lazy and tests_states(query.validator, query.space):
                with (search := lazy_search.LazySearch(query, self.experience)).in_time():
                    self._solve_lazily(search, star_tree)
            else:
                for _ in _optimise(self, query, star_tree, query.validator.motion_check):
                    query.note(star_tree.best)
                if star_tree.last >= 0:
                    path = _best_path(star_tree)
                    query.offer_shortened(query.shortened(path), path)
            if query.keeps_tree and star_tree.tree.count:
                query.tree = _edges(star_tree)
        finally:
            star_tree.give_back()

    def _solve_lazily(self, search: lazy_search.LazySearch, star_tree: RRTStarTree) -> None:
        """Verify the tree's path ever more seldom, and start afresh if that has misled it."""
        query, lazy = search.query, search.lazy
        query.workspace.thrift = lazy_search.POLISHING
        search.from_experience()
        is_misled = True
        while is_misled and not query.done:
            verified_at, verified, is_misled = 0, math.inf, False
            lazy.trust(OPTIMISING)
            for _ in _optimise(self, query, star_tree, lazy.motion_check):
                if query.samples >= 1.5 * verified_at:
                    verified_at, verified = query.samples, star_tree.best
                    if is_misled := not search.holds_up(_best_path(star_tree)):
                        break
                    lazy.trust(OPTIMISING)
            else:
                if star_tree.best < verified:
                    is_misled = not search.holds_up(_best_path(star_tree))
                is_misled |= star_tree.best <= query.budget.target
            if is_misled and not query.done:
                search.distrust()
        search.close()


class InformedRRTstarPlanner(RRTstarPlanner):
    """RRT* on uniform samples among those that could shorten the path."""

    name = "informed-rrtstar"
    informed = True


class NeuralRRTstarPlanner(InformedRRTstarPlanner):
    """RRT* that samples where a network expects the path. The default on plain maps in cells."""

    name = "neural-rrtstar"
    needs = "sampler"


class LearnedInformedRRTstarPlanner(InformedRRTstarPlanner):
    """Informed RRT* that chooses and orders samples by a learned cost-to-go."""

    name = "learned-informed-rrtstar"
    needs = "cost_to_go"


def _optimise(
    planner: RRTstarPlanner, query: Query, star_tree: RRTStarTree, check: MotionCheck
) -> Iterator[None]:
    """Grow a new tree until it is enough, and yield each time that it has a better path."""
    metric, budget, earlier = query.workspace.metric, query.budget, query.vertices
    ends, starts = query.endpoints.states, query.endpoints.start_count
    star_tree.ends = view(F64, ends.copy())
    star_tree.starts, star_tree.end_count = starts, len(ends)
    star_tree.step = max(planner.step * query.space.extent, 1e-9)
    star_tree.informed = informed = planner.informed
    star_tree.has_costs = bool(costs := query.problem and query.problem.motion_cost)
    if costs:
        star_tree.costs = ctypes.pointer(costs.compiled(query.space.dimension))
    if stop_rule := query.stop_rule:  # The budget goes on, for the shortening and the proof.
        query.clock = Clock.asking(lambda: budget.spent() or stop_rule())
    star_tree.sight = math.inf if check.compiled else star_tree.step
    plant(star_tree, metric, check, query.clock)
    least = min(star_tree.nodes[i].rest for i in range(starts))
    enough = min(max(budget.target, least * (1 + 1e-12)), sys.float_info.max)
    stream = SampleStream(query, informed, planner.cost_to_go, planner.uniform_share)
    best = pruned_at = math.inf
    query.lap("prepare")
    batch, at = None, 0
    while True:
        query.vertices = earlier + star_tree.added
        if star_tree.best < best:
            best = star_tree.best
            yield
            stream.note(best)
        if best <= enough or query.done or (budget.converges and stream.converged):
            return
        if stop_rule and stop_rule():
            return
        index = star_tree.index
        if star_tree.tree.count == star_tree.capacity or index.leaves == index.most_leaves:
            prune(star_tree, metric, best)
            of_nodes = star_tree.tree.count / star_tree.capacity
            of_leaves = star_tree.index.leaves / star_tree.index.most_leaves
            if max(of_nodes, of_leaves) > _FULL:
                prune(star_tree, metric, 0.0)
        elif informed and best < _PRUNE_AFTER * pruned_at and star_tree.tree.count > _PRUNE_FROM:
            prune(star_tree, metric, pruned_at := best)
        if batch is None or at == len(batch.states):
            batch, at = stream.batch(best), 0
            query.lap("sample")
        states = batch.states[: at + query.samples_left]
        first, at = at, grow(star_tree, metric, check, query.clock, states, batch.ahead, at)
        query.samples += at - first
        query.learned_samples += int(np.count_nonzero(batch.learned[first:at]))
        query.fallbacks += int(np.count_nonzero(batch.replaced[first:at]))
        query.lap("search")


def _best_path(star_tree: RRTStarTree) -> Array:
    d = star_tree.shape[0]
    trace(star_tree, d, path := np.empty((trace(star_tree, d, np.empty((0, d))), d)))
    return path[::-1].copy()


def _edges(star_tree: RRTStarTree) -> Array:
    count, d = star_tree.tree.count, star_tree.shape[0]
    states = np.ctypeslib.as_array(star_tree.tree.states, (count, d))
    parents = np.ctypeslib.as_array(star_tree.tree.parents, (count,))
    return np.stack([states[parents], states], axis=1)[parents >= 0]
