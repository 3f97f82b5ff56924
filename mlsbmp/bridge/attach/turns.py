"""One query for an attached stock planner.

With a proxy, the planner runs on the proxy; its path is shortened, verified and repaired as in
``clearance-rrt``; and turns on the user's checker alternate with those, both ever longer. Without a
proxy there is one turn, unless a graph from an earlier query proves to be out of date.
"""

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.attach.anytime import ANYTIME, Follower
from mlsbmp.bridge.attach.injection import Injection, stock_class
from mlsbmp.bridge.attach.injectors import SampleSource
from mlsbmp.bridge.attach.kept_graph import KeptGraph
from mlsbmp.bridge.attach.lazy_answers import LazyAnswers
from mlsbmp.bridge.attach.stock_run import StockRun
from mlsbmp.bridge.constrained_space import scorer_in
from mlsbmp.bridge.ends import least_length, minimises_length
from mlsbmp.bridge.interceptor import CheckerInterceptor
from mlsbmp.bridge.solutions import answers_query, is_cheaper
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.collision.query_proxy import ProxyScorer
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.repair import verified
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.protocols import Array, Proxy

_FIRST_ALLOWANCE = 4096  # Iterations and checks.
_EXACT_SHARE = 0.125  # Of the proxy's allowance, while the proxy's paths hold.
_AS_SHORT = 1 + 1e-6


class Turns:
    """Runs a planner until there is a verified path that is good enough, or the budget is spent.

    Args:
        planner: The user's planner.
        graph: What it has kept.
        query: The ends, the budget, and the user's checker as the validator.
        proxy: The attached one, if there is one.
        interceptor: The interceptor that is installed in the query's space.
        injected: The samples, with their way into the planner; or None.
        limit: What is known of the time limit.

    Attributes:
        best: The best verified path. To begin with it may be set to one from an earlier ``solve``.
        shortened: The last path that was shortened on the proxy.
    """

    def __init__(
        self,
        planner: Any,
        graph: KeptGraph,
        query: Query,
        proxy: Proxy | None,
        interceptor: CheckerInterceptor,
        injected: tuple[SampleSource, Injection] | None,
        limit: TimeLimit,
    ) -> None:
        self._planner, self._graph, self._query, self._proxy = planner, graph, query, proxy
        space: Any = query.space
        ends = query.endpoints.states
        self._space, self._interceptor, self._injected = space, interceptor, injected
        # A graph that was grown on a proxy is freed at the end of its turn.
        self._limit = limit if proxy is None else replace(limit, frees_graph=True)
        self._definition, self._ends = planner.getProblemDefinition(), ends.tolist()
        self._starts = self._ends[: query.endpoints.start_count]
        self._scorer = None if proxy is None else scorer_in(space, proxy, ends, interceptor)
        self._follower: Follower | None = None
        if isinstance(planner, ANYTIME) and minimises_length(self._definition):
            objective = self._definition.getOptimizationObjective()
            threshold = objective.getCostThreshold().value() if objective else 0.0
            least = least_length(self._definition.getGoal(), space, self._starts)
            self._follower = Follower(planner, query, max(_AS_SHORT * least, threshold))
        self.best: Array | None = None
        self.shortened: Array | None = None

    @functools.cached_property
    def _trees(self) -> TreeSearch:
        """The search for detours. The attached sampler is the stock planner's, so it gets none."""
        return TreeSearch(self._query, uses_sampler=False)

    def take(self) -> Any:
        """Plan, leave only what is valid in the problem definition, and return OMPL's status."""
        query, follower, scorer = self._query, self._follower, self._scorer
        on_proxy, trusted = scorer, False
        allowance = _FIRST_ALLOWANCE if scorer else math.inf
        inherited = not (scorer or self._graph.is_empty)
        # An optimising planner must not spend all its time on an old graph that may be wrong.
        on_trial = inherited and self.best is None and isinstance(self._planner, (*ANYTIME, og.PRM))
        while True:
            share = _EXACT_SHARE if trusted and not on_proxy else 1.0
            run, status = self._run(on_proxy, _FIRST_ALLOWANCE if on_trial else allowance * share)
            misled = inherited and not self._planners_path_holds()
            path = self._verified(on_proxy, finished=not run.stopped or self._is_at_its_best())
            if path is not None and (self.best is None or self._is_cheaper(path, self.best)):
                self.best = path
            trusted = path is not None if on_proxy else trusted
            if misled:
                self._restart()
                status = ob.PlannerStatus(ob.PlannerStatus.TIMEOUT)
            if follower and (misled or self.best is None):
                follower.forget()
            # A planner that gives up by itself on a graph of this query has the last word.
            gave_up = not (on_proxy or run.stopped or self._definition.hasExactSolution())
            done = not misled and self._is_done(run, path)
            if query.budget.spent() or run.is_out_of_time or done or (gave_up and not inherited):
                return self._conclude(status, exact=not on_proxy)
            if not (on_trial and run.stopped and not misled):
                self._restart()
                inherited = False
            on_trial = False
            if scorer:
                query.fallbacks += bool(on_proxy)
                on_proxy, allowance = (None, allowance) if on_proxy else (scorer, 4 * allowance)

    def _run(
        self,
        scorer: ProxyScorer | None,
        allowance: float,
        lazy: LazyAnswers | None = None,
        grown_on: object = None,
    ) -> tuple[StockRun, Any]:
        query, graph, injected = self._query, self._graph, self._injected
        graph.grown_on = (self._proxy or scorer) if scorer else grown_on
        if isinstance(self._planner, og.AORRTC):  # Solving again would crash it.
            self._definition.clearSolutionPaths()
            self._planner.setup()
        elif stock_class(self._planner) is ob.Planner:  # Stock planners see to this themselves.
            self._planner.checkValidity()
        if injected and graph.has_old_sampler:
            injected = injected[0], Injection.OVERWRITE
        given = self._planner, self._space, self._interceptor, self._ends, injected
        run = StockRun(*given, scorer, lazy)
        status = run.solve(self._follower or query.budget.spent, self._limit, allowance)
        if self._follower:
            self._follower.look()
        query.lap("search")
        query.samples += run.polls
        query.proxy_checks += run.questions if scorer or lazy else 0
        return run, status

    def _is_at_its_best(self) -> bool:
        return bool(self._follower and self._follower.is_short_enough)

    def _is_done(self, run: StockRun, path: Array | None) -> bool:
        if path is not None and not run.stopped:
            return True
        if (follower := self._follower) is None or self.best is None:
            return False
        return follower.content or self._space.length(self.best) <= follower.short_enough

    def _restart(self) -> None:
        self._graph.clear()
        self._definition.clearSolutionPaths()

    def _planners_path_holds(self) -> bool:
        definition = self._definition
        return not definition.hasSolution() or answers_query(
            definition.getSolutionPath(),
            definition,
            self._space,
            self._starts,
            self._query.validator,
        )

    def _planners_path(self) -> Array | None:
        """Return the planner's exact solution, if it has one that reaches the goal."""
        definition, space = self._definition, self._space
        if not definition.hasExactSolution():
            return None
        path = space.from_path(definition.getSolutionPath())
        if path[0].tolist() not in self._starts:  # AORRTC leaves it out if it can see the goal.
            path = np.vstack([self._starts[0], path])
        return path if definition.getGoal().isSatisfied(space.to_state(path[-1])) else None

    def _verified(self, scorer: ProxyScorer | None, finished: bool) -> Array | None:
        """Return the planner's exact solution, once the user's checker has accepted it."""
        definition, query = self._definition, self._query
        if (path := self._planners_path()) is None:
            return None
        query.endpoints.states, query.endpoints.start_count = path[[0, -1]], 1
        if scorer is None:
            query.simplify = False
            return verified(self._trees, None, path)
        query_proxy = scorer.for_query()
        # A short path is cheaper to verify, and simplifySolution then has nothing left to do.
        query.simplify = finished and minimises_length(definition)
        found = verified(
            self._trees, query_proxy, query.shortened_on(query_proxy.motion_check, path)
        )
        query.proxy_checks += query_proxy.motion_check.calls
        self.shortened = found if query.simplify else None
        return found

    def _is_cheaper(self, a: Array, b: Array) -> bool:
        return is_cheaper(self._definition, self._space.to_path(a), self._space.to_path(b))

    def _conclude(self, status: Any, exact: bool) -> Any:
        """Leave in the problem only what has been verified."""
        definition, space, best = self._definition, self._space, self.best
        if best is None and exact and not definition.hasExactSolution():
            # The path that the status speaks of may have been rejected and dropped since.
            if (definition.hasSolution() or not status) and self._planners_path_holds():
                return status
            definition.clearSolutionPaths()  # AORRTC's approximate path can be the goal alone.
            return ob.PlannerStatus(ob.PlannerStatus.TIMEOUT)
        if best is None:
            self._restart()
            return ob.PlannerStatus(ob.PlannerStatus.TIMEOUT)
        present = definition.hasExactSolution() and space.from_path(definition.getSolutionPath())
        if not np.array_equal(present, best):
            definition.clearSolutionPaths()
            definition.addSolutionPath(space.to_path(best), False, 0.0, self._planner.getName())
        return ob.PlannerStatus(True, False)
