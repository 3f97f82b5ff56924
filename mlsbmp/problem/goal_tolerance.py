"""How far from its goal a path on a map may end."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import is_list, non_negative, numbers
from mlsbmp.errors import InputError
from mlsbmp.protocols import Array

_RINGS, _YAW_STEP = 40, 0.2  # The most places that are tried along a radius; and radians.
_ROUNDING = 1e-9


class GoalTolerance(NamedTuple):
    """A distance in the map's units, and an angle in radians."""

    distance: float = 0.0
    yaw: float = 0.0

    @classmethod
    def of(cls, given: Any, has_heading: bool) -> "GoalTolerance":
        """Check a distance, or a pair of a distance and an angle."""
        if type(given) is float and given == 0:
            return cls()
        pair = numbers(given, (2,), "tolerance (distance, yaw)") if is_list(given) else (given, 0.0)
        distance, yaw = (non_negative(value, "tolerance") for value in pair)
        if yaw and not has_heading:
            raise InputError("a point or a disc has no heading, so its tolerance is one distance")
        return cls(distance, min(yaw, math.pi))

    def admits(self, goal: Array, state: Array) -> bool:
        """Say whether a (d,) state is near enough to the goal."""
        turn = abs(math.remainder(state[2] - goal[2], math.tau)) if len(goal) > 2 else 0.0
        is_near = math.dist(state[:2], goal[:2]) <= self.distance + _ROUNDING
        return is_near and turn <= self.yaw + _ROUNDING

    def around(self, goal: Array, spacing: float) -> Iterator[Array]:
        """Yield the (k, d) states that would do at one place after another, the nearest first."""
        steps = math.ceil(self.yaw / _YAW_STEP)
        turns = sorted(np.linspace(-self.yaw, self.yaw, 2 * steps + 1), key=abs, reverse=True)
        states = np.tile(goal, (len(turns), 1))
        states[:, 2:] += np.array(turns)[:, None]
        yield states
        rings = min(math.ceil(2 * self.distance / spacing), _RINGS)
        for ring in range(1, rings + 1):
            for offset in np.exp(2j * np.pi * np.arange(8 * ring) / (8 * ring)) * ring / rings:
                yield (
                    states + (self.distance * np.array([offset.real, offset.imag, 0]))[: len(goal)]
                )
