"""``chomp``: a trajectory optimiser on the proxy's gradients, after CHOMP (Ratliff et al. 2009).

A straight line is bent out of the obstacles by the smoothest change that, to first order, clears
its blocked points. We depart from the paper by solving for that step, where it takes one of a fixed
rate, and by leaving the shortening to the end. A descent that is stuck starts again from a random
bend. Descents alternate with searches on exact checks, so the planner is complete unless that
fallback is turned off.
"""

import numpy as np

from mlsbmp.collision.query_proxy import ProxyScorer, QueryProxy
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.repair import verified
from mlsbmp.planners.geometric.clearance_rrt import query_proxy_for
from mlsbmp.planners.geometric.rrt_connect import exact_attempt
from mlsbmp.protocols import Array

WAYPOINTS, BEND = 16, 0.1

_POINTS_AN_EDGE, _STEPS, _FIRST_SAMPLES = 3, 24, 64
_LONGEST_STEP = 0.04  # As a share of the space's extent.
_DAMPING, _OVERSHOOT = 0.02, 1.3
_RELAXED = 0.15  # The share of the path over which a blocked start or goal is made up for.


def chomp(query: Query) -> None:
    assert query.proxy is not None
    query_proxy, scorer = (
        query_proxy_for(query, query.proxy),
        ProxyScorer(query.proxy, query.space, query.ends),
    )
    rng, bend, samples = np.random.default_rng(query.seed), 0.0, _FIRST_SAMPLES
    knots = np.linspace(0, 1, query.parameters.get("waypoints", WAYPOINTS))
    line = query.space.interpolate(query.ends[0], query.ends[-1], knots)
    while not query.exhausted:
        detour = np.sin(np.pi * knots[:, None] * [1, 2]) @ rng.normal(0, bend, (2, line.shape[1]))
        detour[[0, -1]] = 0
        path = _descended(query, query_proxy, scorer, query.space.clipped(line + detour))
        query.lap("search")
        if path is not None:
            verified(query, query_proxy, query.shortened(query_proxy.motion_check, path))
        if not query.solution and query.fallback:
            query.fallbacks += 1
            exact_attempt(query, samples)
            samples = min(2 * samples, 2**40)
        if query.solution:
            return
        bend = (
            query.parameters.get("bend", BEND) * np.ptp(query.space.bounds, axis=1) * rng.random()
        )


def _descended(
    query: Query, query_proxy: QueryProxy, scorer: ProxyScorer, path: Array
) -> Array | None:
    """Return a path that the proxy calls clear, if gradient steps reach one."""
    path[[0, -1]], edges = query.ends[[0, -1]], len(path) - 1
    knots, at = np.linspace(0, 1, edges + 1), np.linspace(0, 1, edges * _POINTS_AN_EDGE + 1)
    blend = np.maximum(1 - edges * np.abs(at[:, None] - knots), 0.0)
    # The inverse of the squared velocity's matrix: how a push at one time moves all the others.
    spread = np.minimum(knots[:, None], knots) - np.outer(knots, knots)
    spread, longest = spread @ blend.T, _LONGEST_STEP * query.space.extent
    coupling, relaxed = blend @ spread, np.maximum(1 - np.array([at, 1 - at]) / _RELAXED, 0.0)
    for _ in range(min(_STEPS, query.samples_left)):
        query.count_sample()
        query.proxy_checks += edges
        gaps = scorer.clearance(points := blend @ path) - scorer.threshold
        if not np.isfinite(gaps).all() or query.budget.spent():
            return None
        short = np.minimum(gaps[[0, -1]], 0.0) @ relaxed - gaps
        short[[0, -1]] = -np.inf
        if not (short >= 0).any():
            return path
        near = (
            np.flatnonzero(short > -query_proxy.push / 2)
            if query_proxy.push
            else np.flatnonzero(short >= 0)
        )
        slopes = query_proxy.gradient(points[near])
        system = coupling[np.ix_(near, near)] * (slopes @ slopes.T)
        if not 0 < (scale := system.trace() / len(near)) < np.inf:
            return None
        system += _DAMPING * scale * np.eye(len(near))
        pushes = np.linalg.solve(system, _OVERSHOOT * short[near] + query_proxy.push)
        step = spread[:, near] @ (np.maximum(pushes, 0.0)[:, None] * slopes)
        step *= longest / max(np.linalg.norm(step, axis=1).max(), longest)
        path[1:-1] = query.space.clipped(path + step)[1:-1]
    return None
