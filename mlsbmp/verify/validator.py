"""What decides whether states and paths are valid."""

from dataclasses import dataclass
from typing import Protocol

from mlsbmp.native.calls import MotionCheck
from mlsbmp.protocols import Array


@dataclass(frozen=True)
class Fault:
    """What is wrong, and where: ``fraction`` of the way from waypoint ``edge`` to the next.

    Attributes:
        reason: In words, such as "panda_hand touches shelf_top".
        bodies: The two bodies, if it is a contact on our own geometry.
    """

    reason: str
    bodies: tuple[str, str] | None = None
    edge: int = 0
    fraction: float = 0.0


OUT_OF_TIME = Fault("the proof ran out of time")


class Validator(Protocol):
    """Our verifier, or a user's own OMPL checker and motion validator."""

    @property
    def motion_check(self) -> MotionCheck:
        """Its verdict on a motion, for compiled code."""

    @property
    def checks(self) -> int:
        """How many states and motions have been checked."""

    def state_fault(self, state: Array) -> Fault | None:
        """Return what is wrong with a (d,) state, if anything."""

    def fault(self, path: Array) -> Fault | None:
        """Return what is wrong with (n, d) waypoints joined by straight lines, if anything."""
