"""The interface of whatever decides if states, paths and controls are valid."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mlsbmp.native.calls import MotionCheck, python_check
from mlsbmp.protocols import Array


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


class Validator(Protocol):
    """Decides what is valid for one problem. Only what it accepts can become a solved result.

    A subclass has to define ``fault``, and ``dimension`` if it keeps the default ``motion_check``.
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
