"""The optimal planners: ``rrtstar`` and ``informed-rrtstar``, and the same loop with learning.

``neural-rrtstar`` takes its samples from a sampler, and ``learned-informed-rrtstar`` chooses,
orders and postpones them by a cost-to-go. Only the straight-line bound removes nodes for good.
"""

import math
import sys

import numpy as np

from mlsbmp.native.calls import Clock
from mlsbmp.native.structs import F64, view
from mlsbmp.planners.feed import Feed
from mlsbmp.planners.query import Query
from mlsbmp.planners.star_loop import grow, plant
from mlsbmp.planners.star_tree import Star, prune, trace
from mlsbmp.protocols import Array

KERNELS = (plant, grow, prune, trace)

_RANGE = 0.2  # The longest extension, as a share of the space's extent. It is OMPL's.
_PRUNE_AFTER, _PRUNE_FROM = 0.95, 1024  # A fall of the cost, and a number of nodes.
_FULL = 0.75  # A tree that pruning leaves fuller than this keeps only its best path.


def rrt_star(query: Query, informed: bool) -> None:
    """Improve a path until the budget is spent, its target is met, or it is a straight line."""
    star = Star.borrow(*query.workspace.shape)
    try:
        _optimise(query, star, informed)
        query.vertices = star.added
        query.lap("search")
        if query.keeps_tree:
            query.tree = _edges(star)
        if star.last < 0:
            return
        d = query.space.dimension
        trace(star, d, path := np.empty((trace(star, d, np.empty((0, d))), d)))
    finally:
        star.give_back()
    path = path[::-1].copy()
    query.offer_shortened(query.polished(path), path)


def _optimise(query: Query, star: Star, informed: bool) -> None:
    check, metric, budget = query.truth.motion_check, query.workspace.metric, query.budget
    star.ends, star.starts, star.end_count = (
        view(F64, query.ends.copy()),
        query.starts,
        len(query.ends),
    )
    star.step = max(query.parameters.get("step", _RANGE) * query.space.extent, 1e-9)
    star.informed, watch = informed, query.watch()
    if watch:  # The budget itself goes on, for the shortening and the proof.
        query.clock = Clock.asking(lambda: budget.spent() or watch())
    star.sight = math.inf if check.compiled else star.step
    plant(star, metric, check, query.clock)
    least = min(star.nodes[i].rest for i in range(query.starts))
    enough, feed = (
        min(max(budget.target, least * (1 + 1e-12)), sys.float_info.max),
        Feed(query, informed),
    )
    best = pruned_at = math.inf
    query.lap("prepare")
    batch, at = None, 0
    while True:
        if star.best < best:
            best = star.best
            query.note(best, star.added)
            feed.note(best)
        if best <= enough or query.exhausted or (budget.settles and feed.settled):
            return
        if watch and watch():
            return
        if star.tree.count == star.capacity or star.index.leaves == star.index.most_leaves:
            prune(star, metric, best)
            if (
                max(star.tree.count / star.capacity, star.index.leaves / star.index.most_leaves)
                > _FULL
            ):
                prune(star, metric, 0.0)
        elif informed and best < _PRUNE_AFTER * pruned_at and star.tree.count > _PRUNE_FROM:
            prune(star, metric, pruned_at := best)
        if batch is None or at == len(batch.states):
            batch, at = feed.batch(best), 0
            query.lap("sample")
        states = batch.states[: at + query.samples_left]
        first, at = at, grow(star, metric, check, query.clock, states, batch.ahead, at)
        query.count_sample(at - first)
        query.learned_samples += int(np.count_nonzero(batch.learned[first:at]))
        query.fallbacks += int(np.count_nonzero(batch.replaced[first:at]))
        query.lap("search")


def _edges(star: Star) -> Array:
    count, d = star.tree.count, star.shape[0]
    states = np.ctypeslib.as_array(star.tree.states, (count, d))
    parents = np.ctypeslib.as_array(star.tree.parents, (count,))
    return np.stack([states[parents], states], axis=1)[parents >= 0]
