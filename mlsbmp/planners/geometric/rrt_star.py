"""The optimal planners: ``rrtstar`` and ``informed-rrtstar``, and the same loop with learning.

``neural-rrtstar`` takes its samples from a sampler, and ``learned-informed-rrtstar`` chooses,
orders and postpones them by a cost-to-go. Only the straight-line bound removes nodes for good.
"""

import math
import sys

import numpy as np

from mlsbmp.native.calls import Clock
from mlsbmp.native.structs import F64, view
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.geometric.rrt_star_loop import grow, plant
from mlsbmp.planners.geometric.rrt_star_tree import RRTStarTree, prune, trace
from mlsbmp.planners.geometric.sample_stream import SampleStream
from mlsbmp.protocols import Array

KERNELS = (plant, grow, prune, trace)

_RANGE = 0.2  # The longest extension, as a share of the space's extent. It is OMPL's.
_PRUNE_AFTER, _PRUNE_FROM = 0.95, 1024  # A fall of the cost, and a number of nodes.
_FULL = 0.75  # A tree that pruning leaves fuller than this keeps only its best path.


def rrt_star(query: Query, informed: bool) -> None:
    """Improve a path until the budget is spent, its target is met, or it is a straight line."""
    star_tree = RRTStarTree.borrow(*query.workspace.shape)
    try:
        _optimise(query, star_tree, informed)
        query.vertices = star_tree.added
        query.lap("search")
        if query.keeps_tree:
            query.tree = _edges(star_tree)
        if star_tree.last < 0:
            return
        d = query.space.dimension
        trace(star_tree, d, path := np.empty((trace(star_tree, d, np.empty((0, d))), d)))
    finally:
        star_tree.give_back()
    path = path[::-1].copy()
    query.offer_shortened(query.polished(path), path)


def _optimise(query: Query, star_tree: RRTStarTree, informed: bool) -> None:
    check, metric, budget = query.validator.motion_check, query.workspace.metric, query.budget
    star_tree.ends, star_tree.starts, star_tree.end_count = (
        view(F64, query.ends.copy()),
        query.starts,
        len(query.ends),
    )
    star_tree.step = max(query.parameters.get("step", _RANGE) * query.space.extent, 1e-9)
    star_tree.informed, watch = informed, query.watch()
    if watch:  # The budget itself goes on, for the shortening and the proof.
        query.clock = Clock.asking(lambda: budget.spent() or watch())
    star_tree.sight = math.inf if check.compiled else star_tree.step
    plant(star_tree, metric, check, query.clock)
    least = min(star_tree.nodes[i].rest for i in range(query.starts))
    enough, feed = (
        min(max(budget.target, least * (1 + 1e-12)), sys.float_info.max),
        SampleStream(query, informed),
    )
    best = pruned_at = math.inf
    query.lap("prepare")
    batch, at = None, 0
    while True:
        if star_tree.best < best:
            best = star_tree.best
            query.note(best, star_tree.added)
            feed.note(best)
        if best <= enough or query.exhausted or (budget.converges and feed.converged):
            return
        if watch and watch():
            return
        if (
            star_tree.tree.count == star_tree.capacity
            or star_tree.index.leaves == star_tree.index.most_leaves
        ):
            prune(star_tree, metric, best)
            if (
                max(
                    star_tree.tree.count / star_tree.capacity,
                    star_tree.index.leaves / star_tree.index.most_leaves,
                )
                > _FULL
            ):
                prune(star_tree, metric, 0.0)
        elif informed and best < _PRUNE_AFTER * pruned_at and star_tree.tree.count > _PRUNE_FROM:
            prune(star_tree, metric, pruned_at := best)
        if batch is None or at == len(batch.states):
            batch, at = feed.batch(best), 0
            query.lap("sample")
        states = batch.states[: at + query.samples_left]
        first, at = at, grow(star_tree, metric, check, query.clock, states, batch.ahead, at)
        query.count_sample(at - first)
        query.learned_samples += int(np.count_nonzero(batch.learned[first:at]))
        query.fallbacks += int(np.count_nonzero(batch.replaced[first:at]))
        query.lap("search")


def _edges(star_tree: RRTStarTree) -> Array:
    count, d = star_tree.tree.count, star_tree.shape[0]
    states = np.ctypeslib.as_array(star_tree.tree.states, (count, d))
    parents = np.ctypeslib.as_array(star_tree.tree.parents, (count,))
    return np.stack([states[parents], states], axis=1)[parents >= 0]
