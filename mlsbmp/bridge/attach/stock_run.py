"""One ``solve`` of a stock planner, with learned samples, and a proxy answering its checks."""

import contextlib
import math
import weakref
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, Protocol

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.attach.goal_stand_ins import OrderedSamplersGoal, ValidFirstGoal
from mlsbmp.bridge.attach.guard import Guard
from mlsbmp.bridge.attach.injection import (
    Injection,
    longest_to_improve,
    needs_both_ways,
    needs_valid_goal,
    orders_samples,
)
from mlsbmp.bridge.attach.injectors import Injector, SampleSource
from mlsbmp.bridge.attach.lazy_answers import LazyAnswers
from mlsbmp.bridge.ends import can_sample, lists_states
from mlsbmp.bridge.interceptor import CheckerInterceptor
from mlsbmp.bridge.slow_checks import Cutoff, SlowAnswers
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.bridge.user_checker import world_revision
from mlsbmp.protocols import Array

_SECONDS_BETWEEN_POLLS, _SECONDS_ALONE = 0.01, 0.25
_POLLS_BETWEEN_ESTIMATES = 64


class Scorer(Protocol):
    """A proxy's verdicts."""

    def state_free(self, q: Array) -> bool: ...

    def motion_free(self, a: Array, b: Array) -> bool: ...


class StockRun:
    """Runs a planner once.

    Args:
        planner: The user's planner.
        space: Its space.
        interceptor: The interceptor that is installed in that space.
        ends: The known starts and goals, which no proxy judges and no sample overwrites.
        injected: The samples, with their way into the planner; or None.
        scorer: The proxy, or None for the user's checker.
        lazy: In place of a proxy, the lazy checks.

    Attributes:
        is_unpaid: Whether it was stopped since those cost more than they spared.
        stopped: Whether the planner was told to stop, rather than stopping by itself.
        is_out_of_time: Whether that was to keep the time limit, which may not be reached yet.
    """

    def __init__(
        self,
        planner: Any,
        space: OmplSpace,
        interceptor: CheckerInterceptor,
        ends: list[list[float]],
        injected: tuple[SampleSource, Injection] | None,
        scorer: Scorer | None,
        lazy: LazyAnswers | None = None,
    ) -> None:
        self._lazy, self.is_unpaid = lazy, False
        self._planner, self._space, self._ends = planner, space, ends
        self._interceptor = interceptor
        samples, kind = (injected[0], injected[1].value) if injected else (None, Injector)
        self._injector: Injector = kind(planner, space, ends, samples)
        self._scorer, self._guard = scorer, Guard()
        self._definition = planner.getProblemDefinition()
        self._goal = self._definition.getGoal()
        self._path_at_cutoff: Array | None = None
        self._in_motion = self._in_proxy = False
        self._halt: Any = None
        self._polled_at = perf_counter()
        self._two_way, self._longest = needs_both_ways(planner), longest_to_improve(planner)
        self._rough_cost = 0.0
        # Toward a state in R^n, all informed samples are good enough until no shorter path exists.
        self._may_get_stuck = orders_samples(planner) and not (
            space.flat and lists_states(self._goal)
        )
        self.polls = self.questions = 0
        self.stopped = self.is_out_of_time = False

    def solve(self, should_stop: Callable[[], bool], limit: TimeLimit, allowance: float) -> Any:
        """Return OMPL's status.

        Args:
            should_stop: Asked whenever the planner asks.
            limit: If it is reached in the middle of a long iteration, the rest of its checks fail.
            allowance: The polls and checks after which the run stops.
        """
        guard, interceptor = self._guard, self._interceptor
        self._should_stop, self._limit, self._allowance = should_stop, limit, allowance
        self._cutoff = Cutoff(lambda: guard.call(limit.is_reached))
        # Our checkers are quick, and their scene may be edited during the run.
        exact = not (self._scorer or self._lazy)
        # A quick checker is left alone, since anything around it would take as long as it does.
        alone = exact and interceptor.is_quick and self._needs_no_answers()
        remembers = exact and not alone and world_revision(self._space.si) is None
        interceptor.slow_answers = SlowAnswers(self._space.read) if remembers else None
        goal = self._goal
        if needs_valid_goal(self._planner) and can_sample(goal) and goal.maxSampleCount() > 1:
            self._definition.setGoal(ValidFirstGoal(self._space, goal, self._ends))
        interceptor.listener = None if alone else self
        interceptor.direct_until = math.inf if alone else 0.0
        if self._needs_no_answers() and allowance == math.inf and not interceptor.observer:
            interceptor.direct_if_quick_until = limit.deadline or 0.0
        poll: Any = weakref.WeakMethod(self._poll)  # AORRTC keeps its termination condition.
        try:
            with guard.running(), self._injector.installed(), self._undoing_aorrtc():
                if alone and limit.deadline and type(self._planner) in (og.RRT, og.RRTConnect):
                    return self._solve_until(limit.deadline)
                if not isinstance(self._planner, og.PRM):
                    return self._planner.solve(ob.PlannerTerminationCondition(lambda: poll()()))
                # Its second thread would deadlock on a condition in Python, so checks raise a flag.
                self._halt = ob.plannerNonTerminatingCondition()
                return self._planner.solve(self._halt)
        finally:
            interceptor.listener = None
            interceptor.direct_until = interceptor.direct_if_quick_until = 0.0
            if self._definition.getGoal() is not self._goal:
                self._definition.setGoal(self._goal)
            if interceptor.slow_answers:
                interceptor.slow_answers.start_recalling()

    def _needs_no_answers(self) -> bool:
        injects = type(self._injector) is not Injector
        return not (injects or isinstance(self._planner, og.PRM | og.AORRTC) or self._may_get_stuck)

    def _solve_until(self, deadline: float) -> Any:
        """Let OMPL itself watch the time. The planner goes on with its trees after each pause."""
        while True:
            seconds = min(max(deadline - perf_counter(), 0.0), _SECONDS_ALONE)
            status = self._planner.solve(ob.timedPlannerTerminationCondition(seconds))
            timed_out = status == ob.PlannerStatus.TIMEOUT or (
                status == ob.PlannerStatus.APPROXIMATE_SOLUTION
            )
            if not timed_out or self._is_over():
                return status

    @contextlib.contextmanager
    def _undoing_aorrtc(self) -> Iterator[None]:
        """Undo what AORRTC does to the user's objective, and to its path once checks fail."""
        definition = self._definition
        if not isinstance(self._planner, og.AORRTC):
            yield
            return
        objective = definition.getOptimizationObjective()
        threshold = objective.getCostThreshold().value()
        try:
            yield
        finally:
            objective.setCostThreshold(ob.Cost(threshold))  # It has put its best cost there.
        # Its simplifier moves waypoints that it finds invalid.
        if self._path_at_cutoff is not None:
            definition.clearSolutionPaths()
            path = self._space.to_path(self._path_at_cutoff)
            definition.addSolutionPath(path, False, 0.0, self._planner.getName())

    def is_cut_off(self) -> bool:
        """Say whether the time has run out in the middle of an iteration."""
        if self._cutoff.reached:
            return True
        if not self._cutoff():
            return False
        self.stopped = self.is_out_of_time = True
        if isinstance(self._planner, og.AORRTC) and self._definition.hasExactSolution():
            self._path_at_cutoff = self._space.from_path(self._definition.getSolutionPath())
        return True

    def _is_over(self) -> bool:
        self.polls += 1
        if not self.polls % _POLLS_BETWEEN_ESTIMATES:
            self.is_out_of_time |= self._limit.is_near(self._planner, self.polls)
            self.is_unpaid = self._lazy is not None and not self._lazy.pays(self.questions)
        self.stopped = (
            self.stopped
            or self.is_unpaid
            or self.is_out_of_time
            or (self._longest < math.inf and self._has_a_path_too_long())
            or self.polls + self.questions > self._allowance
            or self._guard.call(self._should_stop)
            or self._guard.tripped
        )
        if not self.stopped:
            self._cutoff.begin_iteration()
        return self.stopped

    def _has_a_path_too_long(self) -> bool:
        """Go by the simplified path. AORRTC changes its cost once it has that one."""
        if not self._definition.hasExactSolution():
            return False
        path, cost = self._definition.getSolutionPath(), self._planner.bestCost().value()
        self._rough_cost = self._rough_cost or cost
        if self._longest and cost == self._rough_cost and path.getStateCount() > 2:
            return False
        if cost < self._longest:
            self._longest = math.inf  # Later paths are shorter still.
        return cost >= self._longest

    def _poll(self) -> bool:
        self._injector.before_poll()
        if self._may_get_stuck and self._planner.bestCost().value() < math.inf:
            # Only now, so that the planner itself goes on testing states with the real goal.
            goal = OrderedSamplersGoal(self._space.si, self._goal, self.is_cut_off)
            self._definition.setGoal(goal)
            self._may_get_stuck = False
        if not self._is_over():
            self._guard.call(self._injector.before_draw)
        return self.stopped or self._guard.tripped

    def _poll_for_prm(self) -> None:
        if self._halt is not None:
            self._polled_at = perf_counter()
            if self._is_over():
                self._halt.terminate()

    def state_valid(self, state: Any) -> bool:
        """Answer the planner about a state."""
        if self._in_proxy:  # The proxy itself is asking the user's checker.
            return self._interceptor.exact(state)
        self._poll_for_prm()
        self._injector.before_check()
        return self._guard.call(self._state_valid, state)

    def _state_valid(self, state: Any) -> bool:
        if perf_counter() > self._cutoff.next_tick and self.is_cut_off():
            return self._is_end(state) and self._interceptor.exact(state)
        injector = self._injector
        if injector.target is not None and injector.postpones(state):
            return True
        if self._in_motion or not (self._scorer or self._lazy or injector.overwrites):
            return self._interceptor.exact(state)
        self.questions += 1
        injector.overwrite(state)
        if self._lazy and not injector.was_goal:
            return self._lazy.state_valid(state)
        if (values := self._space.read(state)) in self._ends:
            return True
        if self._scorer and not injector.was_goal:
            return self._ask_proxy(self._scorer.state_free, np.array(values))
        return self._interceptor.exact(state)

    def _ask_proxy(self, question: Callable[..., bool], *states: Array) -> bool:
        self._in_proxy = True
        try:
            return question(*states)
        finally:
            self._in_proxy = False

    def _is_end(self, state: Any) -> bool:
        """A planner never asks again about a start or a goal that it was told is invalid."""
        return self._space.read(state) in self._ends or bool(self._goal.isSatisfied(state))

    def motion_valid(self, a: Any, b: Any, validator: Callable[[Any, Any], Any]) -> bool:
        """Answer the planner about a motion. ``validator`` is the user's."""
        if self._in_proxy:
            return bool(validator(a, b))
        # While PRM expands its roadmap, a third of the time, it asks about motions alone.
        # Polls count against the allowance, so not every motion brings one.
        if self._halt is not None and perf_counter() > self._polled_at + _SECONDS_BETWEEN_POLLS:
            self.is_out_of_time |= self._limit.is_near(self._planner, self.polls)
            self._poll_for_prm()
        self._injector.before_check()
        self.questions += 1
        if perf_counter() > self._cutoff.next_tick and self.is_cut_off():
            return False
        if self._injector.target is not None and not self._guard.call(self._steered, a, b):
            return False
        if self._two_way and not self._motion_valid(b, a, validator):
            return False
        return self._motion_valid(a, b, validator)

    def _steered(self, a: Any, b: Any) -> bool:
        """Turn a motion toward the sample. Say whether its new state may still be valid."""
        unchecked = self._injector.steer(a, b)
        return unchecked is None or self._state_valid(unchecked)

    def _motion_valid(self, a: Any, b: Any, validator: Callable[[Any, Any], Any]) -> bool:
        if lazy := self._lazy:
            answer = lazy.motion_valid if lazy.judges_motions else validator
            return self._guard.call(answer, a, b)
        if self._scorer:
            ends = np.array([self._space.read(a), self._space.read(b)])
            return self._guard.call(self._ask_proxy, self._scorer.motion_free, *ends)
        self._in_motion = True
        if self._interceptor.slow_answers is None:
            valid = self._guard.call(validator, a, b)
        else:
            valid = self._guard.call(self._interceptor.ask, validator, a, b)
        self._in_motion = False
        return valid

    def sample_valid(self, state: Any, uniform: Any) -> bool:
        """Draw a roadmap a state: a learned one, or else one from its ``uniform`` sampler."""

        def draw() -> bool:
            if (sample := self._injector.draw()) is None:
                return uniform.sample(state)
            return self.state_valid(self._space.write(state, sample))

        valid = self._guard.call(draw)
        self._poll_for_prm()
        return valid
