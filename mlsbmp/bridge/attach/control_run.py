"""One ``solve`` of a stock control planner, with learned samples, controls and checks."""

import contextlib
from collections.abc import Callable
from typing import Any

from mlsbmp.bridge.attach.control_propagator import PropagatorInterceptor
from mlsbmp.bridge.attach.control_steering import SteeredExtensions
from mlsbmp.bridge.attach.injection import Injection
from mlsbmp.bridge.attach.injectors import SampleSource
from mlsbmp.bridge.attach.stock_run import StockRun
from mlsbmp.bridge.interceptor import CheckerInterceptor
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.time_limit import TimeLimit

StateTest = Callable[[Any], bool]
"""Answers ``isValid`` for an OMPL state, in place of the script's checker. It may be wrong, and it
may ask the script's checker through ``si.isValid`` or the interceptor's ``exact``."""

# Of every so many turns of so many iterations, the last is on the script's checker. The tree then
# also grows where the test wrongly sees an obstacle.
_TURNS, _TURN = 8, 256


class ControlRun(StockRun):
    """Runs a control planner once.

    Args:
        planner: The user's planner.
        space: Its space.
        interceptor: The stand-in for its checker.
        ends: The known starts and goals.
        samples: Learned samples, for RRT; or None.
        steered: The steering, with the stand-in for the propagator; or None. It has the samples.
        test: What answers in place of the script's checker, or None.
    """

    def __init__(
        self,
        planner: Any,
        space: OmplSpace,
        interceptor: CheckerInterceptor,
        ends: list[list[float]],
        samples: SampleSource | None,
        steered: tuple[SteeredExtensions, PropagatorInterceptor] | None,
        test: StateTest | None,
    ) -> None:
        self._extensions = steered[0] if steered else None
        self._propagator = steered[1] if steered else None
        if self._extensions:
            samples = self._extensions if self._extensions.leads else None
        injected = (samples, Injection.GOAL) if samples else None
        super().__init__(planner, space, interceptor, ends, injected, None)
        self._test = test

    def solve(self, should_stop: Callable[[], bool], limit: TimeLimit, allowance: float) -> Any:
        with contextlib.ExitStack() as undo:
            if self._extensions and self._propagator:
                self._propagator.listener = self._extensions
                undo.callback(setattr, self._propagator, "listener", None)
                undo.callback(self._extensions.finish)
                if self._extensions.leads:  # They apply the goal bias, so as to know each target.
                    undo.callback(self._planner.setGoalBias, self._planner.getGoalBias())
                    self._planner.setGoalBias(0.0)
            return super().solve(should_stop, limit, allowance)

    def _is_over(self) -> bool:
        if not (is_over := super()._is_over()) and self._extensions:
            self._guard.call(self._extensions.begin)
        return is_over

    def _state_valid(self, state: Any) -> bool:
        # Before the first poll the planner asks about its starts. Whether the script allows states
        # out of bounds, which a propagator does reach, only its checker knows.
        if (
            self._test
            and self.polls
            and self.polls // _TURN % _TURNS < _TURNS - 1
            and self._space.si.satisfiesBounds(state)
        ):
            self.questions += 1
            valid = not self.is_cut_off() and self._ask_proxy(self._test, state)
        else:
            valid = super()._state_valid(state)
        if self._extensions and not valid:
            self._extensions.blocked = True
        return valid
