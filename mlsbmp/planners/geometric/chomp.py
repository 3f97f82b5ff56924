"""``chomp``: a trajectory optimiser on the proxy's gradients, after CHOMP (Ratliff et al. 2009).

A straight line is bent out of the obstacles by the smoothest change that, to first order, clears
its blocked points. We depart from the paper by solving for that step, where it takes one of a fixed
rate, and by leaving the shortening to the end. A descent that is stuck starts again from a random
bend. Descents alternate with searches on exact checks, so the planner is complete unless that
fallback is turned off.
"""

from typing import Any

import numpy as np

from mlsbmp.collision.query_proxy import ProxyScorer, QueryProxy, query_proxy_of
from mlsbmp.native.calls import ask_python
from mlsbmp.planners.core import tree_search
from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.repair import verified
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.planners.geometric.clearance_rrt import search_on
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array

_POINTS_AN_EDGE, _STEPS = 3, 24  # The points checked on each edge, and the steps of one descent.
_FIRST_SAMPLES = 64  # For the first search on exact checks. Each later one gets twice as many.
_LONGEST_STEP = 0.04  # The longest step of a waypoint, as a share of the space's extent.
_DAMPING, _OVERSHOOT = 0.02, 1.3
_RELAXED = 0.15  # The share of the path that is relaxed next to an end that the proxy blocks.


class ChompPlanner(Planner):
    """Bends a straight line out of the obstacles, along the proxy's gradients.

    Attributes:
        proxy: By default one that is fitted to an arm.
        fallback: Whether searches on exact checks alternate with the descents.
        waypoints: How many the path has while it is bent.
        bend: The size of the random bend of a new descent, as a share of each joint's range.
    """

    name = "chomp"
    needs = "proxy"
    kernels = (*tree_search.KERNELS, ask_python)

    proxy: Any = None
    fallback: bool = True
    waypoints: int = parameter(16, 3, 256)
    bend: float = parameter(0.1, 0, 1)

    def unsuited(self, problem: Problem) -> str | None:
        has_proxy = self.proxy is not None or problem.default_component("proxy") is not None
        if problem.kinodynamic or (has_proxy and problem.space.flat):
            return super().unsuited(problem)
        return f"{self.name} plans for an arm, or with a proxy of yours for a point or a disc"

    def solve(self, query: Query) -> None:
        space, trees = query.space, TreeSearch(query)
        search_on(trees, proxy := query_proxy_of(self.proxy, query.space, query.endpoints.states))
        scorer = ProxyScorer(self.proxy, space, query.endpoints.states)
        knots, bend, samples = np.linspace(0, 1, self.waypoints), 0.0, _FIRST_SAMPLES
        line = space.interpolate(query.start, query.goal, knots)
        while not (query.solution or query.done):
            waves = query.rng.normal(0, bend, (2, space.dimension))
            detour = np.sin(np.pi * knots[:, None] * [1, 2]) @ waves
            detour[[0, -1]] = 0
            path = _descended(query, proxy, scorer, space.clipped(line + detour))
            query.lap("search")
            if path is not None:
                verified(trees, proxy, trees.shortened(proxy.motion_check, path))
            if not query.solution and self.fallback:
                query.fallbacks += 1
                trees.exact_attempt(samples)
                samples = min(2 * samples, 2**40)
            bend = self.bend * np.ptp(space.bounds, axis=1) * query.rng.random()
        query.proxy_checks += proxy.motion_check.calls


def _descended(query: Query, proxy: QueryProxy, scorer: ProxyScorer, path: Array) -> Array | None:
    """Return a path that the proxy calls clear, if gradient steps reach one."""
    path[[0, -1]], edges = (query.start, query.goal), len(path) - 1
    knots, at = np.linspace(0, 1, edges + 1), np.linspace(0, 1, edges * _POINTS_AN_EDGE + 1)
    blend = np.maximum(1 - edges * np.abs(at[:, None] - knots), 0.0)
    # The inverse of the squared velocity's matrix: how a push at one time moves all the others.
    spread = np.minimum(knots[:, None], knots) - np.outer(knots, knots)
    spread, longest = spread @ blend.T, _LONGEST_STEP * query.space.extent
    coupling, relaxed = blend @ spread, np.maximum(1 - np.array([at, 1 - at]) / _RELAXED, 0.0)
    for _ in range(min(_STEPS, query.samples_left)):
        query.samples += 1
        query.proxy_checks += edges
        gaps = scorer.clearance(points := blend @ path) - scorer.threshold
        if not np.isfinite(gaps).all() or query.budget.spent():
            return None
        short = np.minimum(gaps[[0, -1]], 0.0) @ relaxed - gaps
        short[[0, -1]] = -np.inf
        if not (short >= 0).any():
            return path
        near = np.flatnonzero(short > -proxy.push / 2 if proxy.push else short >= 0)
        slopes = proxy.gradient(points[near])
        system = coupling[np.ix_(near, near)] * (slopes @ slopes.T)
        if not 0 < (scale := system.trace() / len(near)) < np.inf:
            return None
        system += _DAMPING * scale * np.eye(len(near))
        pushes = np.linalg.solve(system, _OVERSHOOT * short[near] + proxy.push)
        step = spread[:, near] @ (np.maximum(pushes, 0.0)[:, None] * slopes)
        step *= longest / max(np.linalg.norm(step, axis=1).max(), longest)
        path[1:-1] = query.space.clipped(path + step)[1:-1]
    return None
