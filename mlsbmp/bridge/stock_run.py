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

from mlsbmp.bridge.ends import can_sample
from mlsbmp.bridge.guard import Guard
from mlsbmp.bridge.routes import Route, needs_both_ways
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.switchboard import Switchboard
from mlsbmp.protocols import Array

_TINY = 1e-9
_SECONDS_BETWEEN_POLLS = 0.01


class Feed(Protocol):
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
        board: The switchboard that is installed in that space.
        ends: The known starts and goals, which no proxy judges and no sample overwrites.
        feed: The samples, with their route; or None.
        scorer: The proxy, or None for the user's checker.
    """

    def __init__(
        self,
        planner: Any,
        space: OmplSpace,
        board: Switchboard,
        ends: list[list[float]],
        feed: tuple[Feed, Route] | None,
        scorer: Scorer | None,
    ) -> None:
        self._planner, self._space, self._board, self._ends = planner, space, board, ends
        self._feed, self._route = feed[0] if feed else None, feed[1] if feed else None
        self._scorer, self._guard = scorer, Guard()
        self._definition = planner.getProblemDefinition()
        self._pinned = self._in_motion = self._goal_is_next = False
        self._solutions = self._definition.getSolutionCount()
        self._halt: Any = None
        self._polled_at = perf_counter()
        self._two_way = needs_both_ways(planner)
        self.polls = self.questions = 0
        self.stopped = False

    def solve(self, should_stop: Callable[[], bool], allowance: float) -> Any:
        """Return OMPL's status. The run stops after ``allowance`` polls and checks."""
        self._should_stop, self._allowance = should_stop, allowance
        if self._route is Route.PIN:
            self._reals = self._space.si.getStateSpace()
            # Made anew, as getBounds returns a view that pinning would change.
            self._bounds, self._point = (ob.RealVectorBounds(self._space.dimension) for _ in "ab")
            self._bounds.low, self._bounds.high = self._space.bounds.T.tolist()
        self._board.listener = self
        poll: Any = weakref.WeakMethod(self._poll)  # AORRTC keeps its termination condition.
        try:
            with self._guard.running(), self._posing_as_goal():
                if not isinstance(self._planner, og.PRM):
                    return self._planner.solve(ob.PlannerTerminationCondition(lambda: poll()()))
                # Its second thread would deadlock on a condition in Python, so checks raise a flag.
                self._halt = ob.plannerNonTerminatingCondition()
                return self._planner.solve(self._halt)
        finally:
            self._unpin()
            self._board.listener = None

    def _is_over(self) -> bool:
        self.polls += 1
        self.stopped = (
            self.stopped
            or self.polls + self.questions > self._allowance
            or self._guard.call(self._should_stop)
            or self._guard.tripped
        )
        return self.stopped

    def _poll(self) -> bool:
        unused = self._pinned  # The last poll was followed by no check, so this one may not be.
        self._unpin()
        if not (self._is_over() or unused) and self._route is Route.PIN:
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
        return self._feed.draw() if self._feed else None

    def state_valid(self, state: Any) -> bool:
        self._poll_for_prm()
        self._unpin()
        return self._guard.call(self._state_valid, state)

    def _state_valid(self, state: Any) -> bool:
        is_goal, self._goal_is_next = self._goal_is_next, False
        if self._in_motion or is_goal or not (self._scorer or self._route is Route.OVERWRITE):
            return self._board.truth(state)
        self.questions += 1
        if (values := self._space.read(state)) in self._ends:
            return True
        if self._route is Route.OVERWRITE and (sample := self._sample()) is not None:
            values = self._space.read(self._space.write(state, sample))
        if self._scorer:
            return self._scorer.state_free(np.array(values))
        return self._board.truth(state)

    def motion_valid(self, a: Any, b: Any, truth: Callable[[Any, Any], Any]) -> bool:
        # While PRM expands its roadmap, a third of the time, it asks about motions alone.
        # Polls count against the allowance, so not every motion brings one.
        if self._halt is not None and perf_counter() > self._polled_at + _SECONDS_BETWEEN_POLLS:
            self._poll_for_prm()
        self._unpin()
        self.questions += 1
        if self._two_way and not self._motion_valid(b, a, truth):
            return False
        return self._motion_valid(a, b, truth)

    def _motion_valid(self, a: Any, b: Any, truth: Callable[[Any, Any], Any]) -> bool:
        if self._scorer:
            ends = np.array([self._space.read(a), self._space.read(b)])
            return self._guard.call(self._scorer.motion_free, *ends)
        self._in_motion = True
        valid = self._guard.call(truth, a, b)
        self._in_motion = False
        return valid

    def sample_valid(self, state: Any, uniform: Any) -> bool:
        def draw() -> bool:
            if (sample := self._sample()) is None:
                return uniform.sample(state)
            return self.state_valid(self._space.write(state, sample))

        valid = self._guard.call(draw)
        self._poll_for_prm()
        return valid

    @contextlib.contextmanager
    def _posing_as_goal(self) -> Iterator[None]:
        """Put a stand-in for the goal in the problem, if the route needs one."""
        real, planner, feed = self._definition.getGoal(), self._planner, self._feed
        as_sampler = self._route is Route.GOAL
        watched = can_sample(real) and self._route in (Route.PIN, Route.OVERWRITE)
        if not (as_sampler or watched) or isinstance(planner, og.PRM):
            yield
            return
        goal, bias = _Goal(self, self._space.si, real), planner.getGoalBias() if as_sampler else 0.0
        if feed and as_sampler:
            to_goal = bias if can_sample(real) else 0.0
            planner.setGoalBias(raised := to_goal + (1 - to_goal) * feed.learned_share)
            goal.learned = feed, 1 - to_goal / raised
        self._definition.setGoal(goal)
        try:
            yield
        finally:
            self._definition.setGoal(real)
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
        self.learned: tuple[Feed, float] | None = None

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
            feed, share = self.learned
            # RRTstar itself stops sampling the goal once it has reached all of it.
            if self._reached >= self._most or feed.rng.random() < share:
                self._run._space.write(state, feed.learned())
                return
        self._real.sampleGoal(state)
        self._run._goal_is_next = not self.learned and self._run._route is Route.OVERWRITE
