"""The ways of ``injection.py`` at work: each puts learned samples into one run of a planner."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.attach.goal_stand_ins import ForwardingGoal
from mlsbmp.bridge.constrained_space import ConstrainedSpace
from mlsbmp.bridge.ends import can_sample, lists_states, minimises_length
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.protocols import Array

_DEFAULT_RANGE = 0.2  # OMPL's, as a share of the space's extent.


class SampleSource(Protocol):
    """A stream of samples."""

    @property
    def rng(self) -> np.random.Generator: ...

    def draw(self) -> Array | None:
        """Return a learned state, or None when it is the uniform share's turn."""


class Injector:
    """Is told each step of a planner's run. This one only draws samples, when it is asked to.

    Args:
        planner: The user's planner, with its problem definition.
        space: Its space.
        ends: The known starts and goals.
        samples: The learned samples, if there are any.

    Attributes:
        overwrites: Whether a fresh sample has to go through ``overwrite`` before it is checked.
        was_goal: Whether the state that is being checked is a sample of the goal.
        target: The sample toward which the next motion has to go through ``steer``, if any.
    """

    overwrites = was_goal = False
    target: Array | None = None

    def __init__(
        self, planner: Any, space: OmplSpace, ends: list[list[float]], samples: SampleSource | None
    ) -> None:
        self._planner, self._space, self._ends, self._samples = planner, space, ends, samples
        self._definition = planner.getProblemDefinition()

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Run the planner in this block. The caller puts the user's goal back afterwards."""
        yield

    def draw(self) -> Array | None:
        """Return a learned state of the space, or None when the planner is to draw its own."""
        sample = self._samples.draw() if self._samples else None
        if sample is not None and isinstance(self._space, ConstrainedSpace):
            return self._space.clipped(sample[None])[0]
        return sample

    def before_poll(self) -> None:
        """The planner is asking whether to stop."""

    def before_draw(self) -> None:
        """It has been told to go on, and is about to draw a sample."""

    def before_check(self) -> None:
        """It is asking about a state or a motion."""

    def overwrite(self, state: Any) -> None:
        """Put a learned sample in place of a fresh one."""

    def postpones(self, state: Any) -> bool:
        """Say whether a state is yet to be steered, and has to be checked after that."""
        return False

    def steer(self, a: Any, b: Any) -> Any:
        """Turn a motion toward ``target``. Return the state whose check was postponed, if any."""


class _GoalWatcher(Injector):
    """Hears of each use of the goal too, since goal states are none of the planner's samples."""

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        goal = self._definition.getGoal()
        if can_sample(goal) and not isinstance(self._planner, og.PRM):
            self._definition.setGoal(_WatchedGoal(self._space.si, goal, self))
        try:
            yield
        finally:
            self.before_goal()

    def before_goal(self) -> None:
        """The planner is measuring or sampling the goal."""

    def after_goal_sample(self) -> None:
        """It has drawn a goal state, which it checks next."""

    def after_starts(self) -> None:
        """It has read its starts, at the beginning of a search."""


class _WatchedGoal(ForwardingGoal):
    def __init__(self, si: Any, real: Any, watcher: _GoalWatcher) -> None:
        super().__init__(si, real)
        self._watcher = watcher

    def distanceGoal(self, state: Any) -> float:
        self._watcher.before_goal()
        return super().distanceGoal(state)

    def couldSample(self) -> bool:
        self._watcher.after_starts()
        return super().couldSample()

    def sampleGoal(self, state: Any) -> None:
        self._watcher.before_goal()
        super().sampleGoal(state)
        self._watcher.after_goal_sample()


class Overwriter(_GoalWatcher):
    """``Injection.OVERWRITE``."""

    overwrites = True
    _goal_is_next = False

    def after_goal_sample(self) -> None:
        self._goal_is_next = True

    def before_check(self) -> None:
        self.was_goal, self._goal_is_next = self._goal_is_next, False

    def overwrite(self, state: Any) -> None:
        if self.was_goal or self._space.read(state) in self._ends:
            return
        if (sample := self.draw()) is not None:
            self._space.write(state, sample)


def _boxes(space: Any, first: int = 0) -> Iterator[tuple[Any, slice]]:
    """Yield the parts of one of OMPL's spaces that are R^n, with their columns."""
    if isinstance(space, ob.RealVectorStateSpace):
        yield space, slice(first, first + space.getDimension())
    elif isinstance(space, ob.CompoundStateSpace):
        for part in map(space.getSubspace, range(space.getSubspaceCount())):
            yield from _boxes(part, first)
            first += _width(part)


def _width(space: Any) -> int:
    if isinstance(space, ob.CompoundStateSpace):
        return sum(_width(space.getSubspace(k)) for k in range(space.getSubspaceCount()))
    return space.getDimension() + isinstance(space, ob.SO3StateSpace)


class Pinner(_GoalWatcher):
    """``Injection.PIN``."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._boxes = []
        for part, columns in _boxes(self._space.ompl_space):
            # Made anew, as getBounds returns a view that pinning would change.
            bounds, point = (ob.RealVectorBounds(part.getDimension()) for _ in "ab")
            bounds.low, bounds.high = self._space.bounds[columns].T.tolist()
            self._boxes.append((part, columns, bounds, point))
        self._pinned: Array | None = None
        self._unchecked: Array | None = None  # What was pinned from one poll to the next.
        self._restarts = isinstance(self._planner, og.AORRTC)
        self._solutions = self._definition.getSolutionCount()

    def before_poll(self) -> None:
        self._unchecked = self._pinned
        self.before_check()

    def before_draw(self) -> None:
        if self._unchecked is not None:  # The last poll was followed by no check; so may this be.
            return
        # After each solution AORRTC reads its start again, which has to be within the bounds.
        if self._restarts and self._definition.getSolutionCount() != self._solutions:
            return
        if (sample := self.draw()) is not None:
            self._pinned, values = sample, sample.tolist()
            for part, columns, _, point in self._boxes:
                point.low = point.high = values[columns]
                part.setBounds(point)

    def before_check(self) -> None:
        if self._pinned is not None:
            self._pinned = None
            for part, _, bounds, _ in self._boxes:
                part.setBounds(bounds)

    def before_goal(self) -> None:
        self.before_check()

    def after_starts(self) -> None:
        self._solutions = self._definition.getSolutionCount()


class Steerer(Pinner):
    """``Injection.STEER``.

    Only the motion toward a sample may be steered, never one that is to join the two trees.
    RRTConnect checks that motion first after each poll. AORRTC polls before it joins and after it
    has drawn, so it is steered when it has made no check between two polls.
    """

    _is_postponed = False

    def before_poll(self) -> None:
        super().before_poll()
        self.target, self._is_postponed = None, False

    def before_draw(self) -> None:
        super().before_draw()
        self.target = self._unchecked if self._restarts else self._pinned

    def before_goal(self) -> None:
        super().before_goal()
        self.target = None

    def postpones(self, state: Any) -> bool:
        # The goal's tree asks about its new state alone, and then about the motion from there.
        self._is_postponed = not self._is_postponed and self._space.read(state) not in self._ends
        if not self._is_postponed:
            self.target = None
        return self._is_postponed

    def steer(self, a: Any, b: Any) -> Any:
        space, target, self.target = self._space, self.target, None
        assert target is not None
        nearest, new = (b, a) if self._is_postponed else (a, b)
        origin = np.array(space.read(nearest))
        reach = self._planner.getRange() or _DEFAULT_RANGE * space.extent
        if (distance := space.distance(origin, target)) > reach:
            target = space.interpolate(origin, target, [reach / distance])[0]
        space.write(new, target)
        return new if self._is_postponed else None


class GoalPoser(Injector):
    """``Injection.GOAL``. The planner draws the real goal as often as its goal bias says."""

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        planner, real = self._planner, self._definition.getGoal()
        self._bias, self._real = planner.getGoalBias(), real
        self._goal = _SampleAsGoal(self._space, real)
        informed = isinstance(planner, og.RRTstar) and planner.getInformedSampling()
        self._is_informed = informed and lists_states(real) and minimises_length(self._definition)
        self._definition.setGoal(self._goal)
        try:
            yield
        finally:
            planner.setGoalBias(self._bias)

    def before_draw(self) -> None:
        assert self._samples is not None
        to_goal = can_sample(self._real) and self._samples.rng.random() < self._bias
        sample = None if to_goal else self.draw()
        if sample is not None and self._is_informed and not self._may_shorten(sample):
            sample = None
        self._goal.sample = sample
        self._planner.setGoalBias(float(to_goal or sample is not None))

    def _may_shorten(self, sample: Array) -> bool:
        if not (best := self._planner.bestCost().value()) < math.inf:
            return True
        space, starts = self._space, self._ends[: self._definition.getStartStateCount()]
        to_come = min(space.distance(np.array(start), sample) for start in starts)
        return to_come + self._real.distanceGoal(space.to_state(sample)) < best


class _SampleAsGoal(ForwardingGoal):
    """The user's goal; but while it has a ``sample``, that is what it hands out."""

    sample: Array | None = None

    def __init__(self, space: OmplSpace, real: Any) -> None:
        super().__init__(space.si, real)
        self._write = space.write

    def maxSampleCount(self) -> int:
        # RRTstar stops drawing from a goal once it has reached that many of its states.
        return super().maxSampleCount() if self.sample is None else 2**31

    def sampleGoal(self, state: Any) -> None:
        if self.sample is None:
            super().sampleGoal(state)
        else:
            self._write(state, self.sample)
