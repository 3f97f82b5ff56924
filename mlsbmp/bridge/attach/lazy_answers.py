"""A stock planner's questions, answered by lazy checks; and samples from what those have found."""

import random
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.bridge.interceptor import CheckerInterceptor
from mlsbmp.bridge.spaces import Layout
from mlsbmp.collision.online.check import STEPPING, LazyCheck
from mlsbmp.collision.online.experience import Experience
from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array

_PATIENCE, _STUCK_SHARE = 8, 0.7  # Uniform samples before the first other one; and the share after.
_MOST_OVERHEAD = 20e-6  # The seconds that it may take us to answer one question.
_RECALLED = 3  # Earlier paths.


class LazyStates:
    """Answers ``isValid`` from the online model where that is sure, and else from the checker.

    Motions stay with the script's own validator or propagator, which asks about their states.

    Args:
        space: Reads the states.
        resolution: About how far apart those of a motion are.
        test: The checker, on OMPL's states.
        experience: What earlier queries have taught, or None.
        seed: Seeds the model's random steps.

    Attributes:
        lazy: The online model.
    """

    def __init__(
        self,
        space: Layout,
        resolution: float,
        test: Callable[[Any], bool],
        experience: Experience | None,
        seed: int,
    ) -> None:
        asked = self._asked = [None]  # A list, so that the model need not refer to this object.
        # Only neighbours matter here, so a space without compiled motions may count as a box.
        box = space if space.flat or space.compiled else Space.described(space.description())
        self.lazy = LazyCheck(box, lambda _: test(asked[0]), resolution, experience, seed)
        self._read = space.read
        self.lazy.trust(STEPPING)

    def state_valid(self, state: Any) -> bool:
        """Say whether one of OMPL's states seems valid."""
        self._asked[0], self.lazy.ends[:] = state, self._read(state)
        try:
            return self.lazy.ends_seem_joined()
        finally:
            self._asked[0] = None  # It is OMPL's to free.

    def motion_valid(self, a: Any, b: Any, exact: Callable[[Any, Any], Any]) -> bool:
        return bool(exact(a, b))

    def sample_valid(self, state: Any, uniform: Any) -> bool:
        return bool(uniform.sample(state))

    def contradicted_at(self, state: list[float] | None) -> None:
        """Learn from a path that has failed, at some state if that is known."""
        if state is not None:
            self.lazy.learn(np.array(state), False)
        self.lazy.distrust()
        self.lazy.trust(STEPPING)


class LazyAnswers:
    """Answers a running planner, and keeps account of whether that pays.

    Args:
        lazy: The online model.
        space: Reads the states.
        interceptor: Times the checker.
        states: If the script's own validator has to judge motions, what answers that.
        may_step_aside: False if it is to count as paying in any case.

    Attributes:
        judges_motions: Whether ``motion_valid`` is to be asked in place of the script's validator.
    """

    def __init__(
        self,
        lazy: LazyCheck,
        space: Layout,
        interceptor: CheckerInterceptor,
        states: LazyStates | None,
        may_step_aside: bool,
    ) -> None:
        self._may_step_aside = may_step_aside
        self.lazy, self._read, self._interceptor = lazy, space.read, interceptor
        self.judges_motions = states is None
        if states:
            self.state_valid = states.state_valid  # type: ignore[method-assign]
        self.begin()

    def state_valid(self, state: Any) -> bool:
        """Say whether one of OMPL's states seems valid."""
        self.lazy.ends[:] = self._read(state)
        return self.lazy.ends_seem_joined()

    def motion_valid(self, a: Any, b: Any) -> bool:
        """Say whether the motion between two of OMPL's states seems valid."""
        self.lazy.ends[:] = self._read(a), self._read(b)
        return self.lazy.ends_seem_joined()

    def begin(self, gain: float = 1.0) -> None:
        """Start the account, for a planner's run. Each spared check counts ``gain`` times."""
        self._gain = gain
        self._began = perf_counter(), self._interceptor.seconds, self.lazy.state.spared

    def pays(self, questions: int) -> bool:
        """Say whether the spared checks would have taken longer than the questions' answers did."""
        if not self._may_step_aside:
            return True
        interceptor, (began, checking, spared) = self._interceptor, self._began
        overhead = perf_counter() - began - (interceptor.seconds - checking)
        # What is left may be the planner's own time, as when it searches a large tree.
        overhead = min(overhead, questions * _MOST_OVERHEAD)
        return (
            self.lazy.state.spared - spared
        ) * interceptor.seconds_a_check * self._gain > overhead


class OnlineSamples:
    """The waypoints of similar earlier paths; then samples about the states where a tree is stuck.

    Attributes:
        drawn: How many were handed out.
        is_on: Whether it hands out any.
    """

    def __init__(self, lazy: LazyCheck, start: Array, goals: Array, seed: int) -> None:
        self._lazy, self.drawn, self.is_on = lazy, 0, True
        self._random, self._patience = random.Random(seed), _PATIENCE
        paths = lazy.recalled(start, goals[0], _RECALLED) if len(goals) else []
        # Each is given twice, since two trees take turns; and the last is given first.
        self._recalled = [state for path in paths[::-1] for state in path[1:-1].repeat(2, axis=0)]

    @property
    def rng(self) -> Any:
        return self._random

    def draw(self) -> Array | None:
        if not self.is_on:
            return None
        if self._recalled:
            self.drawn += 1
            return self._recalled.pop()
        self._patience -= 1
        if self._patience > 0 or self._random.random() > _STUCK_SHARE:
            return None
        if not self._lazy.draw_near_stuck(sample := np.empty(self._lazy.ends.shape[1])):
            return None
        self.drawn += 1
        return sample
