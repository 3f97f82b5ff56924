"""``ompl:<name>``: a stock OMPL planner and its simplifier, under our verifier."""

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
            # OMPL calls a path exact if it ends within a threshold of the goal.
            if path is not None and not np.array_equal(path[-1], query.ends[-1]):
                path = np.concatenate([path, query.ends[-1:]])
            if path is not None and query.fault(path) is None:
                return path
        if should_stop():
            return None
        attempt += 1
