"""``ompl:<name>``: a stock OMPL planner and its simplifier, under our verifier."""

import math
from time import perf_counter
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import seeded, stock_setup
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.planners.core.parameters import of_stock
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array


def stock(name: str, query: Query) -> None:
    """Run a stock planner. Each time that it asks whether to stop counts as an iteration."""

    def should_stop() -> bool:
        if query.exhausted:
            return True
        query.count_sample()
        return False

    if math.dist(*(line := query.ends[[0, -1]])) < 1e-6 and not query.offer(line):
        return  # The informed planners fail on an ellipse whose foci coincide.
    budget, sampler = query.budget, query.mixture.sampler if query.mixture else None
    with seeded(query.seed):
        settings = [(of_stock(name)[key].setter, value) for key, value in query.parameters.items()]
        ends = line if name in ("PRM", "PRMstar") else query.ends  # They hang on several goals.
        robot = problem.robot if isinstance(problem := query.problem, ArmProblem) else None
        setup = stock_setup(
            name, query.space, ends, query.validator, budget.target, settings, robot
        )
        attached = attach(
            setup, sampler, query.proxy, query.cost_to_go, query.stop, seed=query.seed
        )
        attached.as_problem = lambda start, goal: problem
        attached.limit = TimeLimit(budget.spent, budget.deadline, frees_graph=True)
        query.lap("prepare")
        before = perf_counter() - budget.began
        setup.solve(ob.PlannerTerminationCondition(should_stop))
        query.lap("search")
        query.absorb(attached.stats)
        query.progress = [
            step._replace(seconds=before + step.seconds) for step in attached.stats.progress
        ]
        # It is offered at once, as the time may run out on the proof of a simplified one.
        if not setup.haveExactSolutionPath() or query.offer(path := _path_in(setup, query)):
            return
        attached.graph.clear()  # Now, since simplifying may take all the time that is left.
        if query.simplify and not np.array_equal(short := _simplified(setup, query, path), path):
            query.offer(short)


def _simplified(setup: Any, query: Query, path: Array) -> Array:
    """Return OMPL's simplification; or ours, which takes a moment, if the time is up."""
    if query.budget.spent():
        return query.polished(path)
    until = ob.PlannerTerminationCondition(query.budget.spent)
    if query.proxy is None:  # The setup's own call would finish a round, however late it gets.
        setup.getPathSimplifier().simplify(setup.getSolutionPath(), until, atLeastOnce=False)
    else:
        setup.simplifySolution(until)
    query.lap("shortcut")
    return _path_in(setup, query)


def _path_in(setup: Any, query: Query) -> Array:
    path = Layout(setup.getSpaceInformation()).from_path(setup.getSolutionPath())
    goals = query.ends[1:]  # OMPL is content with a rounding error from one.
    path[-1] = min(goals, key=lambda goal: query.space.distance(path[-1], goal))
    return path
