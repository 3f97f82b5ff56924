"""Goals that stand in for the user's during one run of a stock planner."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.ends import can_sample
from mlsbmp.bridge.spaces import OmplSpace

_TINY = 1e-9


class ForwardingGoal(ob.GoalSampleableRegion):
    """Any goal, as one that has a distance and can be asked for samples."""

    def __init__(self, si: Any, real: Any) -> None:
        super().__init__(si)
        self._real, self._is_region = real, isinstance(real, ob.GoalRegion)
        self.setThreshold(real.getThreshold() if self._is_region else _TINY)

    def distanceGoal(self, state: Any) -> float:
        if not self._is_region:
            return 0.0 if self._real.isSatisfied(state) else 2 * _TINY
        distance = float(self._real.distanceGoal(state))
        return math.inf if math.isnan(distance) else distance

    def maxSampleCount(self) -> int:
        return int(self._real.maxSampleCount()) if can_sample(self._real) else 0

    def couldSample(self) -> bool:
        return can_sample(self._real) and bool(self._real.couldSample())

    def sampleGoal(self, state: Any) -> None:
        self._real.sampleGoal(state)


class ValidFirstGoal(ForwardingGoal):
    """The user's goal, whose first samples are those among the ``ends``, which are valid."""

    def __init__(self, space: OmplSpace, real: Any, ends: list[list[float]]) -> None:
        super().__init__(space.si, real)
        self._write = space.write
        self._valid = [end for end in ends if real.isSatisfied(space.to_state(end))]

    def sampleGoal(self, state: Any) -> None:
        if self._valid:
            self._write(state, np.array(self._valid.pop()))
        else:
            super().sampleGoal(state)


class OrderedSamplersGoal(ForwardingGoal):
    """The goal as OMPL's ordered sampler sees it, through which that sampler can be stopped.

    It draws batch after batch, without a look at the time, until it has a sample whose distances
    from the start and to the goal promise a shorter path. Near the best path, next to none does.
    """

    def __init__(self, si: Any, real: Any, is_cut_off: Callable[[], bool]) -> None:
        super().__init__(si, real)
        self._is_cut_off = is_cut_off

    def distanceGoal(self, state: Any) -> float:
        return 0.0 if self._is_cut_off() else super().distanceGoal(state)
