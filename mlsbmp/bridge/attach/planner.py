"""The planner that stands around a user's own, once components are attached."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.adapter import OmplPlanner, PythonPlanner
from mlsbmp.bridge.attach.components import Components
from mlsbmp.bridge.attach.cost_to_go_samples import CostToGoSamples
from mlsbmp.bridge.attach.injection import Injection, needs_valid_goal
from mlsbmp.bridge.attach.kept_graph import KeptGraph
from mlsbmp.bridge.attach.lazy_turns import LAZY, LazyTurns
from mlsbmp.bridge.attach.stepping_aside import QUICK, QUICK_CHECK, seconds_of_a_check
from mlsbmp.bridge.attach.turns import Turns
from mlsbmp.bridge.constrained_space import script_space
from mlsbmp.bridge.ends import can_sample, endpoints_of, minimises_length, valid_ends
from mlsbmp.bridge.interceptor import CheckerInterceptor
from mlsbmp.bridge.script_problem import ScriptProblem
from mlsbmp.bridge.solutions import Solutions, answers_query, misses_by_its_claim
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import drawn_seed
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.bridge.user_validator import UserValidator
from mlsbmp.bridge.validity import GeometryChecker
from mlsbmp.collision.online.check import Progress
from mlsbmp.errors import InputError
from mlsbmp.heuristics.focus import Focus
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.components import binds, bound
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.request import Request
from mlsbmp.protocols import Array
from mlsbmp.result import Stats
from mlsbmp.samplers.mixture import Mixture, learns, uniform_share_of

_KNOWN_GOALS = 8
LAZILY = "it checked lazily"


class Attached(PythonPlanner):
    """What ``attach`` returns.

    Attributes:
        planner: The user's planner.
        stats: The last ``solve``'s times and counts; ``exact_checks`` counts calls of the checker.
        summary: Which planner the last ``solve`` ran, and how it checked, in words.
    """

    components = Components({}, None, None)
    graph: KeptGraph

    def __init__(self, si: Any) -> None:
        super().__init__(si, "attached")
        self.stats = Stats()
        self.planner: Any = None
        self._how = "nothing has been solved yet"
        self.chose_planner = self.has_run_alone = False
        self.alone: str | None = None  # Why nothing of ours is in the script, if nothing is.
        self.check_seconds, self.timing_checks = 0.0, 0  # As it was timed for this ``solve``.
        self.progress: Progress | None = None  # Of lazy checks that have yet to lead to a path.
        self.has_timed_out = False
        self.injection: Injection | None = None
        self.proxy: Any = None  # The attached one, as it was bound for the last query.
        self.shortened: Array | None = None
        self.interceptor: CheckerInterceptor | None = None
        self.checker: Any = None  # The interceptor as OMPL has it, to notice when it is replaced.
        self.geometry: Any = None  # The checker behind the interceptor, if it shows its geometry.
        self.within: Query | None = None  # The query of ``plan``, which has bound the components.
        # OMPL turns seconds into a condition, which looks at the time as seldom as every 0.1 s.
        self.seconds: float | None = None
        self.limit: TimeLimit | None = None  # Set by a caller that frees the graph afterwards.
        self._handed_out: Any = None
        self._solves = 0

    @property
    def summary(self) -> str:
        chosen = (
            "No planner was set, so attach chose " if self.chose_planner else "Your planner is "
        )
        return f"{chosen}{self.planner.getName()}; {self._how}."

    @property
    def was_lazy(self) -> bool:
        """Whether the last ``solve`` ran the script's planner on lazy checks to its end."""
        return self._how.startswith(LAZILY) and not isinstance(self.planner, OmplPlanner)

    def surround(self, planner: Any) -> None:
        """Take a planner as the one that does the planning."""
        if self.planner is not None and self.graph.grown_on is not None:
            self.graph.clear()  # Nothing would remember that the old one's graph is unverified.
        self.planner = planner
        self.setName(planner.getName())
        self.graph = KeptGraph(planner)

    def clear(self) -> None:
        super().clear()
        self.graph.clear()
        if definition := self.getProblemDefinition():
            definition.clearSolutionPaths()
        self._solves, self.has_timed_out = 0, False

    def solve(self, until: float | Callable[[], bool]) -> Any:
        if self.alone:
            self._how, self.has_run_alone, began = self.alone, True, perf_counter()
            if self.seconds is not None:  # The setup's own condition may be 0.1 s late.
                until = ob.timedPlannerTerminationCondition(min(self.seconds, 1e9))
            status = self.planner.solve(until)
            self.stats = Stats(perf_counter() - began)
            return status
        definition, budget = self.getProblemDefinition(), Budget.until(until)
        if self.within:  # A stopping rule has to see the times that the result will record.
            budget.began = self.within.budget.began
        if self.seconds is not None:
            budget.restart(self.seconds)
        try:
            status = self._solve(budget)
        except BaseException:
            definition.clearSolutionPaths()  # What the planner left there may be unverified.
            raise
        # While this object lives, the bindings return it for the path too. It owns the path, so
        # the user can keep that when a later solve drops it. The setup's own getter would not.
        self._handed_out = definition.getSolutionPath()
        self.has_timed_out = (
            status == ob.PlannerStatus.TIMEOUT or definition.hasApproximateSolution()
        )
        return status

    def _solve(self, budget: Budget) -> Any:
        si, definition = self.getSpaceInformation(), self.getProblemDefinition()
        space, interceptor = script_space(si), self.interceptor
        injection = self.components.check(self.planner, space, definition)
        self.planner.setProblemDefinition(definition)
        seed, self._solves = drawn_seed(self.components.seed) + self._solves, self._solves + 1
        self._how = "it planned as it does alone"
        if interceptor is None:  # One of our planners, on our own geometry.
            return self._solve_ours(budget, seed)
        before, interceptor.layout = interceptor.checks, space
        if learns(self.components.by_role.get("sampler")):
            interceptor.keep_checks()
        try:
            if isinstance(self.planner, OmplPlanner):
                status = self._solve_ours(budget, seed)
            else:
                solutions = Solutions(definition)
                given = solutions, budget, space, interceptor, seed, injection
                status = solutions.solve(lambda: self._solve_stock(*given), budget.spent)
        finally:
            interceptor.layout = interceptor.observer = interceptor.slow_answers = None
        self.stats = replace(
            self.stats, exact_checks=interceptor.checks - before + self.timing_checks
        )
        self._how += f", and made {self.stats.exact_checks:,} checks"
        return status

    def _solve_ours(self, budget: Budget, seed: int) -> Any:
        planner, parts = self.planner, self.components
        request = Request(mixing=(seed, parts.uniform_share))
        method = planner.method.using(parts.by_role)
        status = planner.solve_with(budget, method, request, self.interceptor)
        self.stats, self.shortened = planner.stats, planner.shortened
        self._how = LAZILY if self.stats.proxy_checks and self.interceptor else self._how
        self.proxy = planner.bound_proxy if "proxy" in parts.by_role else None
        return status

    def _solve_stock(
        self,
        solutions: Solutions,
        budget: Budget,
        space: OmplSpace,
        interceptor: CheckerInterceptor,
        seed: int,
        injection: Injection | None,
    ) -> Any:
        definition, parts = self.getProblemDefinition(), self.components.by_role
        unbound = self.within is None and any(map(binds, parts.values()))
        # PRM would wait for a valid goal without calling back, and a proxy is relaxed around them.
        wanted = isinstance(self.planner, og.PRM) or needs_valid_goal(self.planner)
        wanted = wanted or unbound or bool(parts.keys() - {"sampler"})
        most = _KNOWN_GOALS if wanted and can_sample(definition.getGoal()) else 0
        starts, goals = valid_ends(self, space, most, budget.spent)
        self.stats, self.shortened = Stats(), None
        if not starts:
            return ob.PlannerStatus(ob.PlannerStatus.INVALID_START)
        if most and not goals:
            return ob.PlannerStatus(ob.PlannerStatus.INVALID_GOAL)
        if (goal := definition.getGoal()) is None:
            raise InputError("the problem has no goal yet; set one before solving")
        problem = self.within.problem if self.within else None
        if problem is None and (unbound or "stop" in parts):
            problem = ScriptProblem(space.si).between(starts, goals, definition)
            parts = {role: bound(role, component, problem) for role, component in parts.items()}
        accepted = getattr(self.within.validator, "accepted", None) if self.within else None
        validator, self.proxy = UserValidator(space, interceptor, accepted), parts.get("proxy")
        if self.graph.grown_on is LAZY and not definition.hasExactSolution():
            definition.clearSolutionPaths()  # Checking an approximate one may take all the time.
        earlier = self._earlier_path(solutions, space, validator, starts)
        # Informed planners fail on an ellipse whose foci coincide.
        arrived = [start for start in starts if goal.isSatisfied(space.to_state(start))]
        if arrived and minimises_length(definition):
            solutions.add(space.to_path(np.array([arrived[0]] * 2)), self.getName())
            return solutions.status()
        # Our own checkers prove whole motions, and are quicker at that than any choice of states.
        is_lazy = self.components.is_lazy and not self.geometry
        if is_lazy:
            self._how = QUICK
        interceptor.is_quick = is_lazy and self.checks_within(QUICK_CHECK)
        is_lazy = is_lazy and (not interceptor.is_quick or self.graph.grown_on is LAZY)
        self.graph.prepare_for(space, starts, LAZY if is_lazy else self.proxy)
        endpoints = endpoints_of(space, space, starts, goals, goal)
        simplify = self.within is None or self.within.simplify
        with Query(None, validator, endpoints, budget, seed, simplify) as query:
            query.stop, query.problem = parts.get("stop"), problem
            samples = self._samples(query, parts)
            if query.mixture and learns(query.mixture.sampler):
                interceptor.report_to(query.mixture.note)
            limit = self.limit or TimeLimit(budget.spent, budget.deadline)
            injected = (samples, injection) if samples and injection else None
            given = self.planner, self.graph, query, self.proxy, interceptor, injected, limit
            turns = (
                LazyTurns(
                    *given,
                    experience=parts.get("experience"),
                    may_step_aside=self.components.may_step_aside,
                    progress=self.progress,
                )
                if is_lazy
                else Turns(*given)
            )
            turns.best = earlier
            query.lap("prepare")
            status = turns.take()
            self.graph.note_goal(space)
            if isinstance(turns, LazyTurns):
                self._how, self.progress = QUICK if turns.stepped_aside else LAZILY, turns.progress
            if query.mixture:
                query.mixture.report()
            if isinstance(samples, CostToGoSamples):
                query.absorb(Stats(learned_samples=samples.drawn, fallbacks=samples.replaced))
            self.stats, self.shortened = query.stats(), turns.shortened
        return status

    def time_checker(self, definition: Any) -> None:
        """Time the checker for the coming ``solve``, if lazy checks depend on that."""
        si, self.check_seconds, self.timing_checks = self.getSpaceInformation(), math.inf, 0
        checker = self.geometry or si.getStateValidityChecker()
        if self.components.may_step_aside and not isinstance(checker, GeometryChecker | None):
            self.check_seconds, self.timing_checks = seconds_of_a_check(si, definition)

    def checks_within(self, seconds: float) -> bool:
        """Say whether lazy checks may be left out, as a check is quick or has yet to be timed."""
        return self.components.may_step_aside and self.check_seconds < seconds

    def _samples(self, query: Query, parts: Mapping[str, Any]) -> Mixture | CostToGoSamples | None:
        """Return the learned samples for a stock planner, if it gets any."""
        space, endpoints = query.space, query.endpoints
        share = uniform_share_of(parts.get("sampler"), self.components.uniform_share)
        if "sampler" in parts:
            query.mixture = Mixture(parts["sampler"], space, query.seed, share)
        if "cost_to_go" not in parts:
            return query.mixture
        source = query.mixture.usable if query.mixture else None
        bounded = minimises_length(self.getProblemDefinition())
        focus = Focus(
            parts["cost_to_go"], space, endpoints.states, endpoints.start_count, source, bounded
        )
        return CostToGoSamples(focus, self.planner, query.seed, share)

    def _earlier_path(
        self,
        solutions: Solutions,
        space: OmplSpace,
        validator: UserValidator,
        starts: list[list[float]],
    ) -> Array | None:
        """Return the last exact solution, if it still is one. If it collides, clear the graph."""
        definition = self.getProblemDefinition()
        exact, path = definition.hasExactSolution(), definition.getSolutionPath()
        waypoints = None if path is None else space.from_path(path)

        def still_answers(path: Any) -> bool:
            ranks_rightly = definition.hasExactSolution() or misses_by_its_claim(path, definition)
            return ranks_rightly and answers_query(path, definition, space, starts, validator)

        kept = solutions.review(still_answers)
        if waypoints is not None and not kept and len(waypoints) and validator.fault(waypoints):
            self.graph.clear()
        if not (kept and exact):
            return None
        if path is self._handed_out:  # OMPL may rank it above a better one from the planner.
            definition.clearSolutionPaths()
        return waypoints
