"""Where the paths of one query may begin and end."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array
from mlsbmp.result import Status
from mlsbmp.verify.validator import OUT_OF_TIME, Fault


class Refusal(NamedTuple):
    """Why a query has no solution: a ``Result``'s status, message and nearest state."""

    status: Status
    message: str
    nearest: Array | None = None

    @classmethod
    def of_end(cls, end: str, fault: Fault) -> "Refusal":
        """Return the refusal for an invalid "start" or "goal"."""
        status = Status.TIMEOUT if fault is OUT_OF_TIME else Status(f"invalid_{end}")
        return cls(status, f"{end}: {fault.reason}")

    def with_margin(self, margin: float) -> "Refusal":
        """Say of a contact that it may be the margin's, where that is part of the robot's shape."""
        if not (margin and "touches" in self.message):
            return self
        return self._replace(message=f"{self.message}, with its margin of {margin:g}")


class Alternative(NamedTuple):
    """One of several searches that a query makes in turn, in rounds that grow longer.

    Attributes:
        endpoints: The ends and the space of this search.
        share: Its share of its round.
        length: How many times as long that round is as the first.
    """

    endpoints: "Endpoints"
    share: float
    length: int


class Endpoints:
    """The valid starts and goals of one query, and the space in which to join them.

    Attributes:
        space: Where to search.
        states: The (n, d) starts, and then the goals.
        start_count: How many of the states are starts.
        more_goals: If goals can be sampled, takes how many are wanted and how many attempts to
            make, and returns further valid ones.
        held_back: If some goals are supplied only later, takes a distance from the start and a
            count, and returns the nearest goals within both.
        contains: If the goal is a region, says whether a (d,) state lies in it.
        alternatives: If this space or these goals may not be enough, yields further searches.
    """

    more_goals: Callable[[int, int], list[Array]] | None = None
    held_back: Callable[[float, int], list[Array]] | None = None
    contains: Callable[[Array], bool] | None = None
    alternatives: Callable[["Endpoints"], Iterator[Alternative]] | None = None

    def __init__(self, space: Space, states: Array, start_count: int = 1) -> None:
        self.space, self.states, self.start_count = space, states, start_count

    @functools.cached_property
    def direct(self) -> float:
        """The least distance from a start to a goal, were there no obstacles."""
        starts, goals = self.states[: self.start_count], self.states[self.start_count :]
        return min((self.space.distance(a, b) for a in starts for b in goals), default=0.0)

    def are_joined_by(self, path: Array) -> bool:
        """Say whether a path leads from exactly one of the starts to exactly one of the goals."""
        states, count = self.states.tolist(), self.start_count
        return path[0].tolist() in states[:count] and path[-1].tolist() in states[count:]

    def extended(self, path: Array) -> tuple[Array, int, dict[str, Any]]:
        """Return the whole path of which a planner has found the part between these endpoints.

        Returns:
            The whole path, the number of waypoints that were put before the given ones, and the
            fields of ``Result`` that describe the additions.
        """
        return path, 0, {}
