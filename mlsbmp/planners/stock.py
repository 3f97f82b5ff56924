"""``ompl:<name>``: a stock OMPL planner and its simplifier, under our verifier."""

import math
from time import perf_counter

from ompl import base as ob

from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import seeded, stock_setup
from mlsbmp.planners.attach import attach
from mlsbmp.planners.parameters import of_stock
from mlsbmp.planners.query import Query


def stock(name: str, query: Query) -> None:
    """Run a stock planner. Each time that it asks whether to stop counts as an iteration."""

    def should_stop() -> bool:
        if query.exhausted:
            return True
        query.count_sample()
        return False

    if math.dist(*(line := query.ends[[0, -1]])) < 1e-6 and not query.offer(line):
        return  # The informed planners fail on an ellipse whose foci coincide.
    truth, sampler = query.truth, query.mixture.sampler if query.mixture else None
    with seeded(query.seed):
        settings = [(of_stock(name)[key].setter, value) for key, value in query.parameters.items()]
        ends = line if name in ("PRM", "PRMstar") else query.ends  # They hang on several goals.
        setup = stock_setup(name, query.space, ends, truth, query.budget.target, settings)
        attached = attach(
            setup, sampler, query.proxy, query.cost_to_go, query.stop, seed=query.seed
        )
        problem = query.problem
        attached.as_problem = lambda start, goal: problem
        query.lap("prepare")
        before = perf_counter() - query.budget.began
        setup.solve(ob.PlannerTerminationCondition(should_stop))
        query.lap("search")
        query.absorb(attached.stats)
        query.progress = [
            own._replace(seconds=before + own.seconds) for own in attached.stats.progress
        ]
        if not setup.haveExactSolutionPath():
            return
        if query.simplify and not query.budget.spent():
            setup.simplifySolution(ob.PlannerTerminationCondition(query.budget.spent))
            query.lap("shortcut")
        path = Layout(setup.getSpaceInformation()).from_path(setup.getSolutionPath())
    goals = query.ends[1:]  # OMPL is content with a rounding error from one.
    path[-1] = min(goals, key=lambda goal: query.space.distance(path[-1], goal))
    query.offer(path)
