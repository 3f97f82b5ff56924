"""The goal states of one query, found as the planner asks for them."""

import ctypes
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.goals.goal_set import GoalSet
from mlsbmp.goals.inverse import MOST_FOUND, Inverse, find_state
from mlsbmp.goals.lines import Line
from mlsbmp.native.calls import Clock
from mlsbmp.native.random import Random
from mlsbmp.native.structs import F64, view
from mlsbmp.protocols import Array, never
from mlsbmp.verify.validator import Validator
from mlsbmp.verify.verifier import Verifier

# The attempts after which a pose counts as out of reach; and as blocked, if any has reached it.
_OUT_OF_REACH, _BLOCKED = 4096, 65_536
_APART = 0x2545F4914F6CDD1D  # Mixed into the seed, to differ from the planner's random numbers.
_SURVEY, _FOR_EACH = 40, 4  # The attempts at finding the cheapest states: at least, and for a pose.
_FAR = 3.0
_AS_GOOD, _DOUBLING = 1.25, 40  # States so much dearer are supplied at once; see ``more``.
_CRAMPED = 0.14  # By this share a state without any clearance counts as dearer.


class Preference(NamedTuple):
    """Which goal states are the better ones.

    Attributes:
        weights: The (d,) factors of the joints in a state's distance from the start.
        power: That of the norm which this distance is.
        room: Measures a state's clearance up to its ``wanted``, or is None.
        objection: Returns why a valid (d,) state will not do, or None.
    """

    weights: Array
    power: float = 2.0
    room: Verifier | None = None
    objection: Callable[[Array], str | None] | None = None


class GoalSource:
    """Supplies the valid states at which a search may end, the cheapest first.

    Each reaches a goal; or, if a straight approach has to end the path, begins that approach.

    Args:
        goals: The goals.
        start: The (d,) start. The first states are sought near it.
        validator: Decides which states and motions are valid.
        approach: The straight move that has to end a path, if any.
        seed: Seeds the attempts at inverse kinematics.
        should_stop: Polled during those attempts.
        preference: What makes a state cheap; by default a short way from the start.
    """

    def __init__(
        self,
        goals: GoalSet,
        start: Array,
        validator: Validator,
        approach: Line | None = None,
        seed: int = 0,
        should_stop: Callable[[], bool] = never,
        preference: Preference | None = None,
    ) -> None:
        preference = preference or Preference(goals.robot.weights)
        self._goals, self._validator, self._approach = goals, validator, approach
        self._check, self._clock = validator.motion_check, Clock.asking(should_stop)
        self._states = np.empty((MOST_FOUND + 4, len(start)))
        self._states[:3], self._preference = start, preference
        inverse = Inverse(goals.targets, len(goals.posed), len(start), Random(seed ^ _APART))
        inverse.states, inverse.least = view(F64, self._states), np.inf
        inverse.weights, inverse.power = view(F64, preference.weights.copy()), preference.power
        if room := preference.room:
            inverse.world, inverse.room = map(ctypes.pointer, (room.world, room.motion_check))
            inverse.comfort = room.wanted[0]
        self._inverse, self._tails = inverse, dict[bytes, tuple[int, Array]]()
        self._refused: tuple[str, Array] | None = None
        self._waiting: list[tuple[float, int, Array]] = []  # Costs, goals and their states.
        self._least, self._patience = math.inf, 0

    def first(self, wanted: int, at_once: bool = False, insists: bool = True) -> list[Array]:
        """Return up to ``wanted`` of the cheapest states for poses, and the goals that are states.

        Args:
            wanted: How many.
            at_once: Whether to include states that are far dearer than the cheapest.
            insists: If there is none, keep trying until the poses seem out of reach.
        """
        inverse, (weights, power, *_) = self._inverse, self._preference
        for index, state in self._goals.states.items():
            if fault := self._validator.state_fault(state):
                self._refused = self._refused or (self._about(index) + fault.reason, state)
            else:
                cost = np.linalg.norm((state - self._states[0]) * weights, power)
                self._waiting.append((float(cost), index, state))
        wanted, inverse.cheapest = wanted + len(self._waiting), math.inf
        self._seek(MOST_FOUND, max(_SURVEY, _FOR_EACH * inverse.target_count, 8 * wanted * at_once))
        if _FAR < inverse.cheapest < math.inf and power == 2:  # Much room is left for a nearer one.
            self._seek(MOST_FOUND, _SURVEY)
        found = self._supplied(wanted, math.inf if at_once else _AS_GOOD)
        most = _BLOCKED if insists else _OUT_OF_REACH // 16
        while not found and self._goals.posed and not self._clock.stopped:
            most_now = most if inverse.blocked or inverse.found else min(most, _OUT_OF_REACH)
            if (left := most_now + 64 * inverse.target_count - inverse.attempts) <= 0:
                break
            self._seek(1, min(left, _OUT_OF_REACH))
            found = self._supplied(wanted, math.inf)
        inverse.cheapest = 0.0  # From now on, variety matters more.
        return found

    def more(self, wanted: int, attempts: int) -> list[Array]:
        """Return up to ``wanted`` new states, from at most ``attempts`` more attempts.

        Dear states are held back until the search for a path to the cheap ones has taken a while.
        """
        self._patience += attempts
        self._seek(wanted, attempts)
        return self._supplied(wanted, _AS_GOOD * 2 ** min((self._patience / _DOUBLING) ** 2, 64))

    def below(self, cost: float, wanted: int) -> list[Array]:
        """Return up to ``wanted`` further states that cost less than something.

        If that is finite, those in sight of the start are also sought anew.
        """
        if cost < math.inf:
            self._inverse.cheapest, self._inverse.in_sight = cost, 1
            self._seek(wanted, _SURVEY)
            self._inverse.cheapest, self._inverse.in_sight = 0.0, 0
        return self._supplied(wanted, cost / (self._least or 1e-9))

    def _seek(self, wanted: int, attempts: int) -> None:
        inverse, before = self._inverse, len(self._waiting)
        last = inverse.attempts + attempts * bool(self._goals.posed)
        while len(self._waiting) < before + wanted:
            if not find_state(inverse, self._check, self._clock, last):
                break
            lack = 1 - inverse.clearance / inverse.comfort if inverse.comfort else 0.0
            state, index = self._states[2 + inverse.found].copy(), self._goals.posed[inverse.target]
            self._waiting.append((inverse.cost * (1 + _CRAMPED * lack), index, state))

    def _supplied(self, wanted: int, factor: float) -> list[Array]:
        """Return the cheapest waiting states that cost at most a factor more than any so far."""
        waiting, found, inverse = self._waiting, list[Array](), self._inverse
        waiting.sort(key=lambda row: -row[0])
        while waiting and len(found) < wanted and waiting[-1][0] <= factor * (self._least or 1e-9):
            cost, index, state = waiting.pop()
            if entered := self._entered(index, state):
                found, self._least = found + entered, min(self._least, cost)
            elif index not in self._goals.states:
                inverse.found -= inverse.found > MOST_FOUND // 2  # Keep room for usable states.
                inverse.attempts += 16  # Following a line takes as long.
        return found

    def _entered(self, index: int, state: Array) -> list[Array]:
        """Return the state where the approach to a goal state begins, in a list; or no state."""
        approach, objection = self._approach, self._preference.objection
        if objection and (reason := objection(state)):
            self._refused = self._refused or (self._about(index) + reason, state)
            return []
        tail = approach.follow(state, self._validator.fault, True) if approach else state[None]
        if isinstance(tail, str):
            reason = f"{self._about(index)}backing out along the approach, {tail}"
            self._refused = self._refused or (reason, state)
            return []
        self._tails[tail[0].tobytes()] = index, tail
        return [tail[0]]

    def _about(self, index: int) -> str:
        count = len(self._goals.states) + len(self._goals.posed)
        return f"none of the {count} can be reached; for goal {index}, " if count > 1 else ""

    def tail(self, state: Array) -> tuple[int, Array]:
        """Return the index of the goal that a supplied state leads to, and the waypoints to it."""
        if (known := self._tails.get(state.tobytes())) is not None:
            return known
        # A user's planner may have solved the inverse kinematics itself.
        if self._approach or (index := self._goals.reached_by(state)) is None:
            raise InputError("the path does not end at one of the query's goal states")
        return index, state[None]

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
