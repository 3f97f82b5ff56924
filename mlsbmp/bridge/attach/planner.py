"""The planner that stands around a user's own, once components are attached."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.adapter import ClearanceRRT, OwnPlanner, PythonPlanner
from mlsbmp.bridge.attach.anytime import ANYTIME
from mlsbmp.bridge.attach.cost_to_go_samples import CostToGoSamples
from mlsbmp.bridge.attach.injection import (
    Injection,
    injection_for,
    needs_valid_goal,
    refuse_deadlock,
    refuse_endless_goal,
)
from mlsbmp.bridge.attach.kept_graph import KeptGraph
from mlsbmp.bridge.attach.turns import Turns
from mlsbmp.bridge.ends import can_sample, minimises_length, valid_ends
from mlsbmp.bridge.interceptor import CheckerInterceptor
from mlsbmp.bridge.solutions import Solutions, answers_query, misses_by_its_claim
from mlsbmp.bridge.spaces import Layout, OmplSpace
from mlsbmp.bridge.stock import drawn_seed
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.bridge.user_validator import UserValidator
from mlsbmp.collision.query_proxy import check_proxy
from mlsbmp.errors import InputError
from mlsbmp.heuristics.focus import Focus, check_cost_to_go
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.defaults import for_ends
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.stopping import prepare_stop
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array, CostToGo, Proxy, Sampler, Stop
from mlsbmp.result import Stats
from mlsbmp.samplers.arm.network import ArmPathNet
from mlsbmp.samplers.arm.sampler import ArmSampler
from mlsbmp.samplers.mixture import Mixture, check_sampler, learns

_KNOWN_GOALS = 8


@dataclass(frozen=True)
class Components:
    sampler: Sampler | None
    proxy: Proxy | None
    cost_to_go: CostToGo | None
    stop: Stop | None
    uniform_share: float
    seed: int | None

    def check(self, planner: Any, space: Layout, definition: Any) -> Injection | None:
        """Refuse what cannot work, and return the route of the samples into a stock planner."""
        refuse_deadlock(planner, definition)
        refuse_endless_goal(planner, definition)
        ours, kind = isinstance(planner, OwnPlanner), type(planner).__name__
        if self.proxy is not None:
            check_proxy(self.proxy, space)
            if ours and not isinstance(planner, ClearanceRRT):
                raise InputError(f"our {kind} takes no proxy; use mlsbmp.planners.ClearanceRRT")
        if self.cost_to_go is not None:
            check_cost_to_go(self.cost_to_go, space)
            if ours and not planner.optimal:
                raise InputError(
                    f"our {kind} takes no cost_to_go; use mlsbmp.planners.InformedRRTstar"
                )
            if not ((goal := definition.getGoal()) is None or can_sample(goal)):
                raise InputError("a cost_to_go needs a goal that can be sampled, such as a state")
        if self.stop is not None:
            prepare_stop(self.stop, space.dimension <= 3)
            if not (planner.optimal if ours else isinstance(planner, ANYTIME)):
                raise InputError(
                    f"{kind} has no cost to watch; a stop takes RRTstar, InformedRRTstar, "
                    "SORRTstar, BITstar, AORRTC, or an optimal planner of mlsbmp.planners"
                )
            if not minimises_length(definition):
                raise InputError("a stop watches the path's length, but the objective is another")
        if self.sampler is not None:
            if ours and not planner.takes_sampler:
                raise InputError(f"our {kind} takes no sampler; use mlsbmp.planners.RRTConnect")
            if not isinstance(self.sampler, ArmPathNet):
                check_sampler(self.sampler, space)
        if ours or (self.sampler is None and self.cost_to_go is None):
            return None
        return injection_for(
            planner, space.flat, "cost_to_go" if self.sampler is None else "sampler"
        )


class Attached(PythonPlanner):
    """What ``attach`` returns.

    Attributes:
        planner: The user's planner.
        stats: The last ``solve``'s times and counts; ``exact_checks`` counts calls of the checker.
    """

    components: Components

    def __init__(self, si: Any) -> None:
        super().__init__(si, "attached")
        self.stats = Stats()
        self.planner: Any = None
        self.chose_planner = False
        self.shortened: Array | None = None
        self.interceptor: CheckerInterceptor | None = None
        self.checker: Any = None  # The board as OMPL has it, to notice when it is replaced.
        self.as_problem: Callable[[Array, Array], Problem | None] | None = None  # On our maps.
        self.own_checker: Any = None  # The one behind the board, if it is ours.
        # OMPL turns seconds into a condition, which looks at the time as seldom as every 0.1 s.
        self.seconds: float | None = None
        self.limit: TimeLimit | None = None  # Set by a caller that frees the graph afterwards.
        self._handed_out: Any = None
        self._solves = 0

    def surround(self, planner: Any) -> None:
        self.planner = planner
        self.setName(planner.getName())
        self.graph = KeptGraph(planner)

    def clear(self) -> None:
        super().clear()
        self.graph.clear()
        if definition := self.getProblemDefinition():
            definition.clearSolutionPaths()
        self._solves = 0

    def solve(self, until: float | Callable[[], bool]) -> Any:
        definition, budget = self.getProblemDefinition(), Budget.until(until)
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
        return status

    def _solve(self, budget: Budget) -> Any:
        si, definition = self.getSpaceInformation(), self.getProblemDefinition()
        space, parts, interceptor = OmplSpace(si), self.components, self.interceptor
        injection = parts.check(self.planner, space, definition)
        self.planner.setProblemDefinition(definition)
        seed, self._solves = drawn_seed(parts.seed) + self._solves, self._solves + 1
        mixture = None
        if (sampler := self._applied(parts.sampler, space, budget)) is not None:
            mixture = Mixture(sampler, space, seed, parts.uniform_share)
        if interceptor is None:  # Ours, on our own geometry.
            return self._solve_own(budget, mixture)
        before, interceptor.layout = interceptor.checks, space
        interceptor.observer = mixture.note if mixture and learns(parts.sampler) else None
        try:
            if isinstance(self.planner, OwnPlanner):
                status = self._solve_own(budget, mixture)
            else:
                solutions = Solutions(definition)
                given = solutions, budget, space, interceptor, seed, mixture, injection
                status = solutions.solve(lambda: self._solve_stock(*given), budget.spent)
            if mixture:
                mixture.report()
        finally:
            interceptor.layout = interceptor.observer = interceptor.slow_answers = None
        self.stats = replace(self.stats, exact_checks=interceptor.checks - before)
        return status

    def _applied(self, sampler: Any, space: OmplSpace, budget: Budget) -> Any:
        """Return an arm's sampler as it applies to the present ends, if there are any."""
        if not isinstance(sampler, ArmPathNet | ArmSampler):
            return sampler
        if not can_sample(self.getProblemDefinition().getGoal()):
            raise InputError("an arm's sampler needs a goal that can be sampled, such as a state")
        starts, goals = valid_ends(self, space, 1, budget.spent)
        return for_ends(sampler, self.own_checker, starts[0], goals[0]) if goals else None

    def _solve_own(self, budget: Budget, mixture: Mixture | None) -> Any:
        parts = self.components
        status = self.planner.solve_with(
            budget, mixture, parts.proxy, parts.cost_to_go, parts.stop, self.interceptor
        )
        self.stats, self.shortened = self.planner.stats, self.planner.shortened
        return status

    def _solve_stock(
        self,
        solutions: Solutions,
        budget: Budget,
        space: OmplSpace,
        interceptor: CheckerInterceptor,
        seed: int,
        mixture: Mixture | None,
        injection: Injection | None,
    ) -> Any:
        definition, parts = self.getProblemDefinition(), self.components
        # PRM would wait for a valid goal without calling back, and a proxy is eased around them.
        wanted = (
            isinstance(self.planner, og.PRM)
            or needs_valid_goal(self.planner)
            or any(part is not None for part in (parts.proxy, parts.cost_to_go, parts.stop))
        )
        most = _KNOWN_GOALS if wanted and can_sample(definition.getGoal()) else 0
        starts, goals = valid_ends(self, space, most, budget.spent)
        self.stats, self.shortened = Stats(), None
        if not starts:
            return ob.PlannerStatus(ob.PlannerStatus.INVALID_START)
        if most and not goals:
            return ob.PlannerStatus(ob.PlannerStatus.INVALID_GOAL)
        if (goal := definition.getGoal()) is None:
            raise InputError("the setup has no goal yet; set one before solving")
        ends, validator = np.array(starts + goals), UserValidator(space, interceptor.last_rejected)
        earlier = self._earlier_path(solutions, space, validator, starts)
        # Informed planners fail on an ellipse whose foci coincide.
        arrived = [start for start in starts if goal.isSatisfied(space.to_state(start))]
        if arrived and minimises_length(definition):
            solutions.add(space.to_path(np.array([arrived[0]] * 2)), self.getName())
            return solutions.status()
        self.graph.prepare_for(space, starts, parts.proxy)
        samples: Mixture | CostToGoSamples | None = mixture
        if parts.cost_to_go is not None:
            source, bounded = mixture.usable if mixture else None, minimises_length(definition)
            focus = Focus(parts.cost_to_go, space, ends, len(starts), source, bounded)
            samples = CostToGoSamples(focus, self.planner, space, seed, parts.uniform_share)
        with Query(validator, parts.proxy, space, ends, len(starts), budget, seed) as query:
            query.stop = parts.stop
            if parts.stop is not None and self.as_problem and len(ends) == 2:
                query.problem = self.as_problem(*ends)
            samples_in = (samples, injection) if samples and injection else None
            limit = self.limit or TimeLimit(budget.spent, budget.deadline)
            turns = Turns(self.planner, self.graph, query, space, interceptor, samples_in, limit)
            turns.best = earlier
            query.lap("prepare")
            status = turns.take()
            self.graph.note_goal(space)
            if samples:
                query.learned_samples += samples.drawn
                query.fallbacks += samples.replaced
            self.stats, self.shortened = query.stats(), turns.shortened
        return status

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
