"""The interface of whatever decides if states, paths and controls are valid."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Protocol

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.native.calls import MotionCheck, python_check
from mlsbmp.protocols import Array, never


@dataclass(frozen=True)
class Fault:
    """What is wrong with a path, and where.

    Attributes:
        reason: In words, such as "panda_hand touches shelf_top".
        bodies: The two bodies, if it is a contact on geometry that mlsbmp has read.
        edge: The index of the waypoint from which the faulty motion starts.
        fraction: How far along that motion the fault lies, from 0 to 1.
    """

    reason: str
    bodies: tuple[str, str] | None = None
    edge: int = 0
    fraction: float = 0.0


OUT_OF_TIME = Fault("the proof ran out of time")
_BETWEEN_LOOKS = 0.005  # Seconds.


class Deadline:
    """Says between checks whether to give up, and asks ``is_past`` only every few milliseconds."""

    def __init__(self, is_past: Callable[[], bool] = never) -> None:
        self.is_past, self._next_look = is_past, perf_counter() + _BETWEEN_LOOKS

    def __call__(self) -> bool:
        if (now := perf_counter()) < self._next_look:
            return False
        if self.is_past():
            return True
        self._next_look = now + _BETWEEN_LOOKS
        return False


class Validator(Protocol):
    """Decides what is valid for one problem. Only what it accepts can become a solved result.

    A subclass has to define ``fault``. ``plan`` adds a check of the space's bounds. One that
    judges a motion by states at some distance apart may give that distance as ``resolution``. Our
    planners then check lazily, through ``state_fault``, and ask ``fault`` about the last path only.
    """

    @abstractmethod
    def fault(self, path: Array) -> Fault | None:
        """Return what is wrong with (n, d) waypoints and the motions between them, if anything.

        For a vehicle with dynamics it is given the (n, m) controls instead.
        """

    def state_fault(self, state: Array) -> Fault | None:
        """Return what is wrong with a (d,) state, if anything."""
        return self.fault(state[None])

    @property
    def motion_check(self) -> MotionCheck:
        """Its verdict on one motion, in the form that compiled planners call."""
        if "_motion_check" not in (kept := vars(self)):
            kept["_motion_check"] = python_check(
                lambda a, b: not self.fault(np.array([a, b])),
                self.dimension,  # type: ignore[attr-defined]
            )
        return kept["_motion_check"]

    @property
    def checks(self) -> int:
        """How many states and motions have been checked."""
        return self.motion_check.calls


def bounds_fault(space: Space, path: Array) -> Fault | None:
    """Return the first of (n, d) waypoints that is out of bounds. Angles have none."""
    (low, high), reals = space.bounds[space.reals].T, path[:, space.reals]
    if not len(outside := np.argwhere(~((low <= reals) & (reals <= high)))):
        return None
    row = int(outside[0, 0])
    return Fault("a state is out of bounds", None, max(row - 1, 0), min(row, 1))


class Bounded(Validator):
    """A user's validator, which also rejects what lies outside a space. It forwards the rest."""

    def __init__(self, inner: Any, space: Space) -> None:
        if not callable(getattr(inner, "fault", None)):
            raise InputError(f"validator() must return a Validator, got a {type(inner).__name__}")
        self._inner, self._space, self.dimension = inner, space, space.dimension
        kept = getattr(type(inner), "motion_check", Validator.motion_check)
        if kept is not Validator.motion_check:  # It may be compiled.
            self._motion_check = inner.motion_check

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def fault(self, path: Array) -> Fault | None:
        fault = bounds_fault(self._space, path) or self._inner.fault(path)
        if not (fault is None or isinstance(fault, Fault)):
            raise InputError(f"fault() must return a Fault or None, got a {type(fault).__name__}")
        return fault

    def state_fault(self, state: Array) -> Fault | None:
        if not hasattr(self._inner, "state_fault"):
            return self.fault(state[None])
        return bounds_fault(self._space, state[None]) or self._inner.state_fault(state)
