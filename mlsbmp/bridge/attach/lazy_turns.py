"""One query for a stock planner that is attached with lazy checks.

The planner searches on the lazy checks, and its path is repaired, shortened and verified. If that
comes to nothing, it is cleared and searches on closer checks, in the end on all of them. An optimal
planner is paused ever more seldom, and goes on unless its path has proved to be far from valid.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.attach.anytime import ANYTIME
from mlsbmp.bridge.attach.injection import INJECTIONS, needs_both_ways, orders_samples, stock_class
from mlsbmp.bridge.attach.lazy_answers import LazyAnswers, LazyStates, OnlineSamples
from mlsbmp.bridge.attach.stock_run import StockRun
from mlsbmp.bridge.attach.turns import Turns
from mlsbmp.bridge.ends import can_sample, minimises_length
from mlsbmp.bridge.interceptor import set_up_again
from mlsbmp.collision.online.check import OPTIMISING, SEARCHING, STEPPING, Progress, tests_states
from mlsbmp.collision.online.experience import Experience
from mlsbmp.collision.query_proxy import ProxyScorer
from mlsbmp.native.calls import Clock
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.lazy_search import MISLED, POLISHING, LazySearch
from mlsbmp.protocols import Array, Proxy, never

LAZY = "lazy checks"
"""What a ``KeptGraph`` was grown on."""
_STEERED_GAIN = 4.0  # About how many times fewer iterations a planner needs on our samples.
_APPROXIMATE_SECONDS, _APPROXIMATE_SHARE = 0.06, 0.25  # For its check; and of the time limit.
_GOAL_SAMPLES = 10
_RESUMABLE = (og.RRT, og.RRTConnect, *ANYTIME, og.PRM, og.KPIECE1, og.BKPIECE1, og.LBKPIECE1)
_FIRST_PAUSE, _HEAD_START = 64, 2048  # Iterations and checks.


class LazyTurns(Turns):
    """Takes the arguments of ``Turns``, with no proxy; and two that ``attach`` was given.

    The last is the ``progress`` of the ``solve`` before, if that found no path.

    Attributes:
        stepped_aside: Whether the lazy checks were given up, as they cost more than they spared.
    """

    def __init__(
        self,
        *arguments: Any,
        experience: Experience | None,
        may_step_aside: bool,
        progress: Progress | None,
    ) -> None:
        super().__init__(*arguments)
        query, space, interceptor = self._query, self._space, self._interceptor
        self._search: LazySearch | None = None
        states = None
        if tests_states(query.validator, space):
            self._search = LazySearch(query, experience)
        else:
            states = LazyStates(space, space.resolution, interceptor.timed, experience, query.seed)
        self._lazy = states.lazy if states else self._search.lazy  # type: ignore[union-attr]
        self._resumes = progress is not None and not self._graph.is_empty
        if progress and self._resumes:
            self._lazy.resume(progress)
        may_step_aside = may_step_aside and issubclass(stock_class(self._planner), _RESUMABLE)
        self._answers = LazyAnswers(self._lazy, space, interceptor, states, may_step_aside)
        self._samples: OnlineSamples | None = None
        self._last_path, self._holds = np.empty(0), False  # The planner's, and how it has fared.
        self._is_gaining = False  # Whether shortening the best path once more may pay.
        self.stepped_aside = False
        planner = self._planner
        self._pauses = isinstance(planner, (*ANYTIME, og.PRM))
        # In the plane, uniform samples reach a tree that is boxed in often enough.
        steers = isinstance(planner, og.RRT | og.RRTConnect | og.RRTstar) and space.dimension > 2
        if self._search and steers and not (self._injected or orders_samples(planner)):
            self._samples = OnlineSamples(self._lazy, query.start, query.goals, query.seed)
            self._injected = self._samples, INJECTIONS[stock_class(planner)][not space.flat]

    def take(self) -> Any:
        query, lazy, si = self._query, self._lazy, self._space.si
        query.simplify = query.simplify and minimises_length(self._definition)
        query.records_offers = False
        if self._search:
            self._interceptor.take_motions(si, always=True)
            set_up_again(si)
            self._search.goals = self._goal_samples()
            if not self._pauses:
                self._search.from_head_start(self._search_on)
            elif len(query.goals):  # An optimal planner would not return from the proxy.
                self._search.from_head_start()
        status = self._improve()
        if self._samples:
            query.learned_samples += self._samples.drawn
        query.proxy_checks += lazy.motion_check.calls
        lazy.keep(self.best)
        return status

    @property
    def progress(self) -> Progress | None:
        """What the next ``solve`` can go on from, if this one has found no path."""
        return self._lazy.progress() if self.best is None else None

    def _goal_samples(self) -> Array:
        """Return further states of a goal that has several. They may be invalid."""
        goal, space = self._definition.getGoal(), self._space
        count = min(goal.maxSampleCount(), _GOAL_SAMPLES) if can_sample(goal) else 0
        state, found = space.si.allocState(), []
        for _ in range(count if count > 1 and self._query.simplify else 0):
            goal.sampleGoal(state)
            if space.si.satisfiesBounds(state) and goal.isSatisfied(state):
                found.append(space.read(state))
        return np.reshape(found, (-1, space.dimension))

    def _search_on(self, proxy: Proxy) -> Array | None:
        """Return the planner's path on the head start's proxy, which has yet to be verified."""
        self._restart()
        scorer = ProxyScorer(proxy, self._space, self._query.endpoints.states)
        self._run(scorer, _HEAD_START)
        path = self._planners_path()
        self._restart()
        if path is not None:
            self._query.endpoints.states, self._query.endpoints.start_count = path[[0, -1]], 1
        return path

    def _improve(self) -> Any:
        query, follower, pauses = self._query, self._follower, self._pauses
        allowance, progress = _FIRST_PAUSE if pauses else math.inf, []
        status = ob.PlannerStatus(ob.PlannerStatus.TIMEOUT)
        if self._search:
            self._keep(self._search.path)
            query.workspace.thrift = POLISHING if follower else query.workspace.thrift
        # The head start may have solved it.
        is_done = not pauses and self._search is not None and self._search.path is not None
        inherited = not self._graph.is_empty
        while not is_done:
            run, status = self._run_lazily(allowance)
            gave_up = not (run.stopped or self._definition.hasExactSolution())
            before, holds = self.best, self._finish()
            if follower and self.best is not before:
                progress.append(query.improvement(self._space.length(self.best)))
            is_done = bool(holds and not (run.stopped or follower)) or self._is_content()
            if query.budget.spent() or run.is_out_of_time:
                break
            if gave_up and not inherited:
                break  # Lazy checks hide no passage, so it would have on exact ones too.
            inherited = False
            if not is_done and (holds is False or not run.stopped or self._is_at_its_best()):
                self._start_afresh()
            allowance *= 1.5
        query.progress[:] = progress
        return self._concluded(status)

    def _is_content(self) -> bool:
        if (follower := self._follower) is None or self.best is None:
            return False
        return follower.content or self._space.length(self.best) <= follower.short_enough

    def _start_afresh(self) -> None:
        self._query.fallbacks += 1
        self._lazy.distrust()
        self._restart()
        if self._follower:
            self._follower.forget()

    def _run_lazily(self, allowance: float) -> tuple[StockRun, Any]:
        searching = OPTIMISING if self._follower else SEARCHING
        self._lazy.trust(searching if self._search else STEPPING)
        if not self.stepped_aside:
            self._answers.begin(_STEERED_GAIN if self._samples and self._samples.is_on else 1.0)
            run, status = self._run(None, allowance, self._answers, LAZY)
            if not run.is_unpaid:
                return run, status
            self.stepped_aside = True
            if self._samples:
                self._injected = None
            if not (self._injected or needs_both_ways(self._planner)):
                self._interceptor.release_motions(self._space.si)
        return self._run(None, allowance, None, self._graph.grown_on)

    def _finish(self) -> bool | None:
        """Make a valid path of the planner's, and say whether that is about as good.

        Returns:
            None if the planner has no path.
        """
        path, search = self._planners_path(), self._search
        if path is None or np.array_equal(path, self._last_path):
            if search and self._follower and self.best is not None and self._is_gaining:
                self._finished(shortest := self.best)
                self._is_gaining = self.best is not shortest
            return None if path is None else self._holds
        if self._samples:
            self._samples.is_on = False  # They help to find a path, not to improve it.
        before, self._last_path = self.best, path
        found = self._finished(path)
        self._is_gaining |= self.best is not before
        length = self._space.length
        self._holds = found is not None and not (
            self._follower and length(found) > MISLED * length(path)
        )
        return self._holds

    def _finished(self, path: Array) -> Array | None:
        query, search = self._query, self._search
        query.endpoints.states, query.endpoints.start_count = path[[0, -1]], 1
        with self._time_for_a_first_path():
            if search:
                with search.in_time():
                    found = search.path if search.finished(path) else None
            else:
                self._interceptor.last_rejected()
                found = None if query.offer(path) else path
                if found is None and (rejected := query.validator.rejected) is not None:
                    self._lazy.learn(np.array(rejected), False)
        self._keep(found)
        return found

    @contextlib.contextmanager
    def _time_for_a_first_path(self) -> Iterator[None]:
        """Let a first path be finished although the time is up, if it might else never be.

        A termination condition may count iterations, or wait for a solution, which the planner's
        path seems to be. And a script may solve again and again for too short a time.
        """
        query, budget = self._query, self._query.budget
        if self.best is not None or not (budget.deadline is None or self._resumes):
            yield
            return
        self._definition.clearSolutionPaths()
        budget.ask_again()
        clock, query.budget = query.clock, Budget(never)
        query.clock = Clock.asking(never)
        if self._search:  # Only its searches are held to the time.
            self._search.hurries = budget.spent
        try:
            yield
        finally:
            query.budget, query.clock = budget, clock
            if self._search:
                self._search.hurries = never

    def _keep(self, path: Array | None) -> None:
        if path is not None and (self.best is None or self._is_cheaper(path, self.best)):
            self.best = path
            self.shortened = path if self._search and self._query.simplify else None

    def _concluded(self, status: Any) -> Any:
        """Leave the best path in the problem; or the valid part of an approximate one."""
        definition, space = self._definition, self._space
        if self.best is None and definition.hasSolution():
            is_approximate, goal = definition.hasApproximateSolution(), definition.getGoal()
            path = (
                self._valid_part(space.from_path(definition.getSolutionPath()))
                if is_approximate and not self._limit.frees_graph  # Such a caller drops it.
                else []
            )
            definition.clearSolutionPaths()
            status = ob.PlannerStatus(ob.PlannerStatus.TIMEOUT)
            if len(path) > 1 and isinstance(goal, ob.GoalRegion):
                gap = goal.distanceGoal(space.to_state(path[-1]))
                definition.addSolutionPath(
                    space.to_path(np.array(path)), True, gap, self._planner.getName()
                )
                status = ob.PlannerStatus(True, True)
        return self._conclude(status, exact=True)

    def _valid_part(self, path: Array) -> Any:
        """Return as many of a path's first waypoints as can be verified in a moment."""
        validator, budget = self._query.validator, self._query.budget
        seconds = min(_APPROXIMATE_SECONDS, _APPROXIMATE_SHARE * budget.seconds)
        if budget.deadline is not None:
            validator.deadline.is_past = lambda: budget.past_by(seconds)
        edges = (path[k : k + 2] for k in range(len(path) - 1))
        valid = [
            *itertools.takewhile(
                lambda edge: not (validator.deadline() or validator.fault(edge)), edges
            )
        ]
        validator.deadline.is_past = never
        return path[: len(valid) + 1]
