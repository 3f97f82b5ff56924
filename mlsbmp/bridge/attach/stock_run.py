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

from mlsbmp.bridge.attach.guard import Guard
from mlsbmp.bridge.attach.injection import (
    Injection,
    cannot_improve,
    needs_both_ways,
    needs_valid_goal,
    orders_samples,
)
from mlsbmp.bridge.ends import can_sample, lists_states
from mlsbmp.bridge.interceptor import CheckerInterceptor
from mlsbmp.bridge.slow_checks import Cutoff, SlowAnswers
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.bridge.user_checker import world_revision
from mlsbmp.protocols import Array

_TINY = 1e-9
_SECONDS_BETWEEN_POLLS = 0.01
_POLLS_BETWEEN_ESTIMATES = 64


class SampleSource(Protocol):
    """A stream of samples."""

    learned_share: float

    @property
    def rng(self) -> np.random.Generator: ...

    def draw(self) -> Array | None:
        """Return a learned state, or None when it is the uniform share's turn."""

    def learned(self) -> Array:
        """Return the sampler's next state, or a uniform one in place of a bad one."""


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

    Attributes:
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
    ) -> None:
        self._planner, self._space, self._ends = planner, space, ends
        self._interceptor = interceptor
        self._samples = injected[0] if injected else None
        self._injection = injected[1] if injected else None
        self._scorer, self._guard = scorer, Guard()
        self._definition = planner.getProblemDefinition()
        self._goal = self._definition.getGoal()
        self._path_at_cutoff: Array | None = None
        self._pinned = self._in_motion = self._in_proxy = self._goal_is_next = False
        self._solutions = self._definition.getSolutionCount()
        self._halt: Any = None
        self._polled_at = perf_counter()
        self._two_way, self._first_path_only = needs_both_ways(planner), cannot_improve(planner)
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
        remembers = self._scorer is None and world_revision(self._space.si) is None
        interceptor.slow_answers = SlowAnswers(self._space.read) if remembers else None
        if self._injection is Injection.PIN:
            self._reals = self._space.si.getStateSpace()
            # Made anew, as getBounds returns a view that pinning would change.
            self._bounds, self._point = (ob.RealVectorBounds(self._space.dimension) for _ in "ab")
            self._bounds.low, self._bounds.high = self._space.bounds.T.tolist()
        self._interceptor.listener = self
        poll: Any = weakref.WeakMethod(self._poll)  # AORRTC keeps its termination condition.
        try:
            with guard.running(), self._posing_as_goal(), self._undoing_aorrtc():
                if not isinstance(self._planner, og.PRM):
                    return self._planner.solve(ob.PlannerTerminationCondition(lambda: poll()()))
                # Its second thread would deadlock on a condition in Python, so checks raise a flag.
                self._halt = ob.plannerNonTerminatingCondition()
                return self._planner.solve(self._halt)
        finally:
            self._unpin()
            interceptor.listener = None
            if self._definition.getGoal() is not self._goal:
                self._definition.setGoal(self._goal)
            if interceptor.slow_answers:
                interceptor.slow_answers.start_recalling()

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
        self.stopped = (
            self.stopped
            or self.is_out_of_time
            or (self._first_path_only and self._definition.hasExactSolution())
            or self.polls + self.questions > self._allowance
            or self._guard.call(self._should_stop)
            or self._guard.tripped
        )
        if not self.stopped:
            self._cutoff.begin_iteration()
        return self.stopped

    def _poll(self) -> bool:
        unused = self._pinned  # The last poll was followed by no check, so this one may not be.
        self._unpin()
        if self._may_get_stuck and self._planner.bestCost().value() < math.inf:
            # Only now, so that the planner itself goes on testing states with the real goal.
            self._definition.setGoal(_SamplersGoal(self, self._space.si, self._goal))
            self._may_get_stuck = False
        if not (self._is_over() or unused) and self._injection is Injection.PIN:
            self._guard.call(self._pin)
        return self.stopped or self._guard.tripped

    def _poll_for_prm(self) -> None:
        if self._halt is not None:
            self._polled_at = perf_counter()
            if self._is_over():
                self._halt.terminate()

    def _pin(self) -> None:
        # After each solution AORRTC reads its start again, which has to be within the bounds.
        restarting = isinstance(self._planner, og.AORRTC)
        if restarting and self._definition.getSolutionCount() != self._solutions:
            return
        if (sample := self._sample()) is not None:
            self._point.low = self._point.high = sample.tolist()
            self._pinned = True
            self._reals.setBounds(self._point)

    def _unpin(self) -> None:
        if self._pinned:
            self._reals.setBounds(self._bounds)
            self._pinned = False

    def _sample(self) -> Array | None:
        return self._samples.draw() if self._samples else None

    def state_valid(self, state: Any) -> bool:
        """Answer the planner about a state."""
        if self._in_proxy:  # The proxy itself is asking the user's checker.
            return self._interceptor.exact(state)
        self._poll_for_prm()
        self._unpin()
        return self._guard.call(self._state_valid, state)

    def _state_valid(self, state: Any) -> bool:
        is_goal, self._goal_is_next = self._goal_is_next, False
        if perf_counter() > self._cutoff.next_tick and self.is_cut_off():
            return self._is_end(state) and self._interceptor.exact(state)
        if (
            self._in_motion
            or is_goal
            or not (self._scorer or self._injection is Injection.OVERWRITE)
        ):
            return self._interceptor.exact(state)
        self.questions += 1
        if (values := self._space.read(state)) in self._ends:
            return True
        if self._injection is Injection.OVERWRITE and (sample := self._sample()) is not None:
            values = self._space.read(self._space.write(state, sample))
        if self._scorer:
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
        self._unpin()
        self.questions += 1
        if perf_counter() > self._cutoff.next_tick and self.is_cut_off():
            return False
        if self._two_way and not self._motion_valid(b, a, validator):
            return False
        return self._motion_valid(a, b, validator)

    def _motion_valid(self, a: Any, b: Any, validator: Callable[[Any, Any], Any]) -> bool:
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
            if (sample := self._sample()) is None:
                return uniform.sample(state)
            return self.state_valid(self._space.write(state, sample))

        valid = self._guard.call(draw)
        self._poll_for_prm()
        return valid

    @contextlib.contextmanager
    def _posing_as_goal(self) -> Iterator[None]:
        """Put a stand-in for the goal in the problem, if the injection needs one."""
        real, planner, samples = self._goal, self._planner, self._samples
        if needs_valid_goal(planner) and can_sample(real) and real.maxSampleCount() > 1:
            self._definition.setGoal(_ValidFirstGoal(self, self._space.si, real))
        as_sampler = self._injection is Injection.GOAL
        watched = can_sample(real) and self._injection in (Injection.PIN, Injection.OVERWRITE)
        if not (as_sampler or watched) or isinstance(planner, og.PRM):
            yield
            return
        goal, bias = _Goal(self, self._space.si, real), planner.getGoalBias() if as_sampler else 0.0
        if samples and as_sampler:
            to_goal = bias if can_sample(real) else 0.0
            planner.setGoalBias(raised := to_goal + (1 - to_goal) * samples.learned_share)
            goal.learned = samples, 1 - to_goal / raised
        self._definition.setGoal(goal)
        try:
            yield
        finally:
            if as_sampler:
                planner.setGoalBias(bias)


class _Goal(ob.GoalSampleableRegion):
    """The user's goal, with learned states among its samples if ``learned`` gives their share."""

    def __init__(self, run: StockRun, si: Any, real: Any) -> None:
        super().__init__(si)
        self._run, self._real, self._reached = run, real, 0
        self._region = isinstance(real, ob.GoalRegion)
        self._most = real.maxSampleCount() if can_sample(real) else 0
        self.setThreshold(real.getThreshold() if self._region else _TINY)
        self.learned: tuple[SampleSource, float] | None = None

    def distanceGoal(self, state: Any) -> float:
        self._run._unpin()
        if self._region:
            distance = float(self._real.distanceGoal(state))
        else:
            distance = 0.0 if self._real.isSatisfied(state) else 2 * _TINY
        self._reached += distance < self.getThreshold()
        return math.inf if math.isnan(distance) else distance

    def maxSampleCount(self) -> int:
        return 2**31 if self.learned else int(self._real.maxSampleCount())

    def couldSample(self) -> bool:
        run = self._run
        run._solutions = run._definition.getSolutionCount()  # AORRTC has read its start.
        return bool(self.learned or self._real.couldSample())

    def sampleGoal(self, state: Any) -> None:
        self._run._unpin()
        if self.learned:
            samples, share = self.learned
            # RRTstar itself stops sampling the goal once it has reached all of it.
            if self._reached >= self._most or samples.rng.random() < share:
                self._run._space.write(state, samples.learned())
                return
        self._real.sampleGoal(state)
        self._run._goal_is_next = not self.learned and self._run._injection is Injection.OVERWRITE


class _ValidFirstGoal(_Goal):
    """The user's goal, whose first samples are those that are known to be valid."""

    def __init__(self, run: StockRun, si: Any, real: Any) -> None:
        super().__init__(run, si, real)
        self._valid = [end for end in run._ends if real.isSatisfied(run._space.to_state(end))]

    def sampleGoal(self, state: Any) -> None:
        if self._valid:
            self._run._space.write(state, np.array(self._valid.pop()))
        else:
            super().sampleGoal(state)


class _SamplersGoal(_Goal):
    """The goal as OMPL's ordered sampler sees it, through which that sampler can be stopped.

    It draws batch after batch, without a look at the time, until it has a sample whose distances
    from the start and to the goal promise a shorter path. Near the best path, next to none does.
    """

    def distanceGoal(self, state: Any) -> float:
        return 0.0 if self._run.is_cut_off() else super().distanceGoal(state)
