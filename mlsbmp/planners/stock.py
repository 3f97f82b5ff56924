"""``ompl:<name>``: a stock OMPL planner and its simplifier, under our verifier."""

import math

import numpy as np

from mlsbmp.bridge.stock import StockRun, seeded
from mlsbmp.planners.query import Query
from mlsbmp.protocols import Array


def stock(name: str, query: Query) -> Array | None:
    """Run a stock planner. Each time that it asks whether to stop counts as an iteration."""

    def should_stop() -> bool:
        if query.exhausted:
            return True
        query.count_sample()
        return False

    if math.dist(*query.ends) < 1e-6 and query.fault(query.ends) is None:
        return query.ends  # The informed planners fail on an ellipse whose foci coincide.
    truth, attempt = query.truth, 0
    while True:
        with seeded(query.seed + attempt):
            run = StockRun(name, query.bounds, query.ends, lambda q: truth.path_fault(q) is None)
            query.lap("prepare")
            paths = [run.solve(should_stop)]
            query.lap("search")
            if paths[0] is not None and query.simplify and not query.budget.spent():
                paths.insert(0, run.simplify(query.budget.spent))
                query.lap("shortcut")
        for path in paths:
            if path is not None and query.fault(path := _joined(path, query.ends)) is None:
                return path
        if should_stop():
            return None
        attempt += 1


def _joined(path: Array, ends: Array) -> Array:
    """Add the ends that a path lacks. AORRTC leaves out the start if it can see the goal."""
    path = np.concatenate([ends[:1], path, ends[1:]])
    return path[np.append(True, np.diff(path, axis=0).any(axis=1))]
