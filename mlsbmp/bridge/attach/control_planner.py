"""The planner that stands around a script's control planner, once components are attached."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge import control
from mlsbmp.bridge.adapter import OmplPlanner
from mlsbmp.bridge.attach.control_propagator import PropagatorInterceptor
from mlsbmp.bridge.attach.control_run import ControlRun, StateTest
from mlsbmp.bridge.attach.control_steering import SteeredExtensions, check_steering
from mlsbmp.bridge.attach.cost_to_go_samples import CostToGoSamples
from mlsbmp.bridge.attach.injectors import SampleSource
from mlsbmp.bridge.attach.lazy_answers import LazyStates
from mlsbmp.bridge.attach.planner import LAZILY, Attached
from mlsbmp.bridge.attach.stepping_aside import QUICK
from mlsbmp.bridge.ends import can_sample, valid_ends
from mlsbmp.bridge.script_problem import ScriptProblem
from mlsbmp.bridge.solutions import Solutions
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.stock import drawn_seed
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.bridge.user_validator import UserValidator
from mlsbmp.collision.query_proxy import ProxyScorer
from mlsbmp.errors import InputError
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.components import binds, bound
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.endpoints import Endpoints
from mlsbmp.result import Stats
from mlsbmp.samplers.mixture import learns, uniform_share_of

_GOAL_SAMPLES = 8
_QUICK_CHECK = 15e-6  # Seconds. Here each state is a call into the model, which takes a few µs.
_TRIES = 3  # Searches whose trajectory may fail the replay, before the script's checker takes over.


class AttachedControl(Attached):
    """What ``attach`` returns for a setup of ``ompl.control``.

    Attributes:
        planner: The user's planner.
        stats: The last ``solve``'s times and counts; ``exact_checks`` counts calls of the checker.
    """

    propagator: PropagatorInterceptor | None = None
    interceptor: Any
    _dynamics: tuple | None = None  # Those that the planner's tree was grown for.

    def _solve(self, budget: Budget) -> Any:
        definition, interceptor = self.getProblemDefinition(), self.interceptor
        self.planner.setProblemDefinition(definition)
        seed, self._solves = drawn_seed(self.components.seed) + self._solves, self._solves + 1
        self._how = "it planned as it does alone"
        if isinstance(self.planner, OmplPlanner):
            return self._solve_ours(budget, seed)
        space, solutions = OmplSpace(self.getSpaceInformation()), Solutions(definition)
        before, interceptor.layout = interceptor.checks, space
        try:
            status = solutions.solve(
                lambda: self._solve_query(solutions, budget, space, seed), budget.spent
            )
        finally:
            interceptor.layout = interceptor.observer = interceptor.slow_answers = None
        self.stats = replace(
            self.stats, exact_checks=interceptor.checks - before + self.timing_checks
        )
        return status

    def _solve_query(
        self, solutions: Solutions, budget: Budget, space: OmplSpace, seed: int
    ) -> Any:
        definition, parts = self.getProblemDefinition(), self.components.by_role
        self.stats = Stats()
        if not (starts := valid_ends(self, space, 0, budget.spent)[0]):
            return ob.PlannerStatus(ob.PlannerStatus.INVALID_START)
        if (goal := definition.getGoal()) is None:
            raise InputError("the setup has no goal yet; set one before solving")
        goals = _goal_samples(goal, space) if parts else []
        if any(map(binds, parts.values())):
            problem = ScriptProblem(space.si).between(starts, goals, definition)
            parts = {role: bound(role, component, problem) for role, component in parts.items()}
            if "steering" in parts:
                check_steering(parts["steering"], space)
        earlier = self._earlier_trajectory(solutions, space, starts)
        endpoints = Endpoints(space, np.array(starts + goals), len(starts))
        with Query(None, UserValidator(space), endpoints, budget, seed) as query:
            samples = self._samples(query, parts)
            if query.mixture and learns(query.mixture.sampler):
                self.interceptor.report_to(query.mixture.note)
            states = self._lazy_states(space, parts.get("experience"), seed)
            test = states.state_valid if states else self._proxy_test(query, parts)
            status = self._search(query, parts, samples, test, states)
            if states:
                states.lazy.keep(None)
            self.graph.note_goal(space)
            if query.mixture:
                query.mixture.report()
            if isinstance(samples, CostToGoSamples):
                query.absorb(Stats(learned_samples=samples.drawn, fallbacks=samples.replaced))
            self.stats = query.stats()
        if earlier is not None:
            solutions.add(earlier, self.getName())
        return solutions.status() if definition.hasExactSolution() else status

    def _earlier_trajectory(
        self, solutions: Solutions, space: OmplSpace, starts: list[list[float]]
    ) -> Any:
        """Take the last exact solution out of the problem, and return it if it still is one.

        The planner's tree is cleared if it is known to be for another query or another system.
        """
        definition, si = self.getProblemDefinition(), space.si
        dynamics = (
            (si.getPropagationStepSize(), si.getMinControlDuration(), si.getMaxControlDuration()),
            control.control_limits(si).tolist(),
        )
        self.graph.prepare_for(space, starts, None)
        changed, self._dynamics = self._dynamics not in (None, dynamics), dynamics
        path, exact = definition.getSolutionPath(), definition.hasExactSolution()
        holds = solutions.review(lambda path: self._holds(path, space, starts))
        if changed or (path is not None and not holds):
            self.graph.clear()
        definition.clearSolutionPaths()
        return path if holds and exact else None

    def _holds(self, path: Any, space: OmplSpace, starts: list[list[float]]) -> bool:
        """Replay the problem's solution. An approximate one need not end at the goal."""
        definition = self.getProblemDefinition()
        goal = definition.getGoal() if definition.hasExactSolution() else None
        return control.replays(path, space, starts, goal)

    def _lazy_states(self, space: OmplSpace, experience: Any, seed: int) -> LazyStates | None:
        """Return the lazy checks, if they are wanted and may pay."""
        if not self.components.is_lazy:
            return None
        if self.checks_within(_QUICK_CHECK):
            self._how = QUICK
            return None
        self._how = LAZILY
        return LazyStates(space, space.resolution, self.interceptor.timed, experience, seed)

    def _proxy_test(self, query: Query, parts: Mapping[str, Any]) -> StateTest | None:
        """Return the proxy's answer to ``isValid``, if there is a proxy."""
        if "proxy" not in parts:
            return None
        space: Any = query.space
        ends = query.endpoints.states
        free = [space.si.isValid(space.to_state(end)) for end in ends]
        scorer = ProxyScorer(parts["proxy"], space, ends[free])
        return lambda state: scorer.state_free(np.array(space.read(state)))

    def _search(
        self,
        query: Query,
        parts: Mapping[str, Any],
        samples: SampleSource | None,
        test: StateTest | None,
        states: LazyStates | None,
    ) -> Any:
        """Run the planner until what it finds passes the replay, and return OMPL's status."""
        definition, budget, planner = self.getProblemDefinition(), query.budget, self.planner
        space: Any = query.space
        ends, steered = query.endpoints.states.tolist(), None
        starts = ends[: query.endpoints.start_count]
        if "steering" in parts and self.propagator:
            share = uniform_share_of(None, self.components.uniform_share)
            given = parts["steering"], planner, space, samples, share, query.seed
            steered = SteeredExtensions(*given), self.propagator
        query.lap("prepare")
        while True:
            run = ControlRun(planner, space, self.interceptor, ends, samples, steered, test)
            limit = TimeLimit(budget.spent, budget.deadline, frees_graph=test is not None)
            try:
                status = run.solve(budget.spent, limit, math.inf)
            finally:
                if test:  # Its tree has states that the script's checker has not seen.
                    self.graph.clear()
            query.lap("search")
            query.samples += run.polls
            query.proxy_checks += run.questions
            path = definition.getSolutionPath()
            # The time is up, and an approximate trajectory is not worth a replay on a slow checker.
            is_dropped = test and not definition.hasExactSolution()
            holds = path is None or (not is_dropped and self._holds(path, space, starts))
            query.lap("proof")
            if holds:
                break
            self.graph.clear()
            definition.clearSolutionPaths()
            status = ob.PlannerStatus(ob.PlannerStatus.TIMEOUT)
            if run.stopped or budget.spent():
                break
            query.fallbacks += 1
            if states:
                states.contradicted_at(self.interceptor.last_rejected())
            test = test if query.fallbacks < _TRIES else None
        query.fallbacks += steered[0].random if steered else 0
        return status


def _goal_samples(goal: Any, space: OmplSpace) -> list[list[float]]:
    """Return some of a goal's states. They need not be valid: a trajectory only ends near one."""
    state, samples = space.si.allocState(), []
    for _ in range(min(goal.maxSampleCount(), _GOAL_SAMPLES) if can_sample(goal) else 0):
        goal.sampleGoal(state)
        samples.append(space.read(state))
    return samples
