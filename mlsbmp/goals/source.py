"""The goal states of one query, found as the planner asks for them."""

from collections.abc import Callable

import numpy as np

from mlsbmp.goals.goal_set import GoalSet
from mlsbmp.goals.inverse import MOST_FOUND, Inverse, find_state
from mlsbmp.goals.lines import Line
from mlsbmp.native.calls import Clock
from mlsbmp.native.random import Random
from mlsbmp.native.structs import F64, view
from mlsbmp.protocols import Array
from mlsbmp.verify.validator import Validator

# The attempts after which a pose counts as out of reach; and as blocked, if any has reached it.
_OUT_OF_REACH, _BLOCKED = 4096, 65_536
_APART = 0x2545F4914F6CDD1D  # Mixed into the seed, to differ from the planner's random numbers.


class GoalSource:
    """Supplies the valid states at which a search may end.

    Each reaches a goal; or, if a straight approach has to end the path, begins that approach.

    Args:
        goals: The goals.
        start: The (d,) start. The first states are sought near it.
        validator: Decides which states and motions are valid.
        approach: The straight move that has to end a path, if any.
        seed: Seeds the attempts at inverse kinematics.
        should_stop: Polled during those attempts.
    """

    def __init__(
        self,
        goals: GoalSet,
        start: Array,
        validator: Validator,
        approach: Line | None,
        seed: int,
        should_stop: Callable[[], bool],
    ) -> None:
        self._goals, self._validator, self._approach = goals, validator, approach
        self._check, self._clock = validator.motion_check, Clock.asking(should_stop)
        self._states = np.empty((MOST_FOUND + 4, len(start)))
        self._states[:3] = start
        self._inverse = Inverse(goals.targets, len(goals.posed), len(start), Random(seed ^ _APART))
        self._inverse.states, self._inverse.least = view(F64, self._states), np.inf
        self._tails: dict[bytes, tuple[int, Array]] = {}
        self._refused: tuple[str, Array] | None = None

    @property
    def endless(self) -> bool:
        """Whether some goal is a pose, for which ``more`` can find further states."""
        return bool(self._goals.posed)

    def first(self, wanted: int, attempts: int) -> list[Array]:
        """Return the valid goal states, and up to ``wanted`` found for poses in some attempts.

        If there are none, keep trying until there is one, or until the poses seem out of reach.
        """
        found, inverse = [], self._inverse
        for index, state in self._goals.states.items():
            if fault := self._validator.state_fault(state):
                self._refused = self._refused or (self._about(index) + fault.reason, state)
            else:
                found += self._entered(index, state)
        found += self.more(wanted, attempts)
        while not found and self.endless and not self._clock.stopped:
            most = _BLOCKED if inverse.blocked or inverse.found else _OUT_OF_REACH
            if (left := most + 64 * inverse.target_count - inverse.attempts) <= 0:
                break
            found = self.more(1, min(left, _OUT_OF_REACH))
        return found

    def more(self, wanted: int, attempts: int) -> list[Array]:
        """Return up to ``wanted`` new states, from at most ``attempts`` more attempts."""
        inverse, found = self._inverse, list[Array]()
        last = inverse.attempts + attempts * self.endless
        while len(found) < wanted and find_state(inverse, self._check, self._clock, last):
            state = self._states[2 + inverse.found].copy()
            if not (entered := self._entered(self._goals.posed[inverse.target], state)):
                inverse.found -= inverse.found > MOST_FOUND // 2  # Keep room for usable states.
                inverse.attempts += 16  # Following a line takes as long.
            found += entered
        return found

    def _entered(self, index: int, state: Array) -> list[Array]:
        """Return the state where the approach to a goal state begins, in a list; or no state."""
        approach = self._approach
        tail = approach.follow(state, self._validator.fault, True) if approach else state[None]
        if isinstance(tail, str):
            reason = f"{self._about(index)}backing out along the approach, {tail}"
            self._refused = self._refused or (reason, state)
            return []
        self._tails[tail[0].tobytes()] = index, tail
        return [tail[0]]

    def _about(self, index: int) -> str:
        count = len(self._goals.goals)
        return f"none of the {count} can be reached; for goal {index}, " if count > 1 else ""

    def tail(self, state: Array) -> tuple[int, Array]:
        """Return the index of the goal that a supplied state leads to, and the waypoints to it."""
        return self._tails[state.tobytes()]

    def turned(self, state: Array, turns: Array) -> Array:
        """Return a supplied state with (d,) whole turns added, and record it as supplied too."""
        index, tail = self.tail(state)
        tail = tail + turns
        self._tails[tail[0].tobytes()] = index, tail
        return tail[0]

    @property
    def stopped(self) -> bool:
        """Whether ``should_stop`` has ended the attempts."""
        return bool(self._clock.stopped)

    def failure(self) -> tuple[str, Array]:
        """Return why no state was found, and the state that came nearest."""
        inverse, goals = self._inverse, self._goals
        if self._refused:
            return self._refused
        state = self._states[2].copy()
        if inverse.blocked and (fault := self._validator.state_fault(state)):
            about = self._about(goals.reached_by(state) or 0)
            count = f"all {inverse.blocked:,} states that were found for the pose are invalid"
            return f"{about}{count}; in the first, {fault.reason}", state
        index, state = goals.posed[inverse.missed], self._states[1].copy()
        miss = goals.miss(index, state)
        return f"{self._about(index)}the pose is out of reach; the nearest miss has {miss}", state
