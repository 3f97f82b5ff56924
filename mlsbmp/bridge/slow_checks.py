"""Keeping a time limit when the user's checker is slow.

A planner asks whether to stop once in an iteration, which can make thousands of checks. The check
of the finished path makes hundreds more.
"""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

_TICK, _TICKS = 0.015, 2  # Seconds. One long pause alone may be the operating system's doing.
_SLOW = 2e-4  # Seconds for one check.
_MOST_REMEMBERED = 200_000
_CLEARLY_QUICK = -256
_DIGITS = 12  # An edge's states differ by rounding when it is travelled the other way.


class Cutoff:
    """Notices that the time is up in the middle of a long iteration.

    It does not ask during short ones, so a condition that counts its calls still counts iterations.

    Attributes:
        reached: Whether it has noticed.
        next_tick: The time until which a call is sure to say no, and can be spared.
    """

    def __init__(self, time_is_up: Callable[[], bool]) -> None:
        self._time_is_up, self.reached = time_is_up, False
        self.begin_iteration()

    def begin_iteration(self) -> None:
        self.next_tick, self._ticks = perf_counter() + _TICK, 0

    def __call__(self) -> bool:
        if not self.reached and (now := perf_counter()) > self.next_tick:
            self._ticks += 1
            self.reached = self._ticks >= _TICKS and self._time_is_up()
            self.next_tick = -math.inf if self.reached else now + _TICK
        return self.reached


class SlowAnswers:
    """What a slow checker or validator has accepted during one run of a planner.

    The planner's path consists of those states and motions, so checking it need not ask again.

    Args:
        read: Returns the numbers of a state.
    """

    def __init__(self, read: Callable[[Any], list[float]]) -> None:
        self._read, self._accepted = read, set[tuple[float, ...]]()
        self._slow_less_quick, self._recalling = 0, False

    @property
    def is_needless(self) -> bool:
        """Whether the checks have proved so quick that timing them is a waste."""
        return self._slow_less_quick < _CLEARLY_QUICK

    def start_recalling(self) -> None:
        """Answer from memory from now on, if most checks were slow."""
        self._recalling = self._slow_less_quick > 0

    def ask(self, test: Callable[..., Any], *states: Any) -> bool:
        """Return a test's answer for a state, or for the motion between two."""
        if self._recalling:
            return self._key(states) in self._accepted or bool(test(*states))
        began = perf_counter()
        valid = bool(test(*states))
        slow = perf_counter() - began > _SLOW
        self._slow_less_quick += 1 if slow else -1
        if slow and valid and len(self._accepted) < _MOST_REMEMBERED:
            self._accepted.add(self._key(states))
        return valid

    def _key(self, states: tuple) -> tuple[float, ...]:
        return tuple(round(x, _DIGITS) for state in states for x in self._read(state))
