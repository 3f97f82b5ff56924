"""A problem's ``MotionCost`` as an objective of OMPL's."""

import math
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.spaces import Motions
from mlsbmp.problem.motion_cost import MotionCost


class _Weighted(ob.PathLengthOptimizationObjective):
    """It keeps the heuristics and the informed samples of length, which is a lower bound."""

    def __init__(self, si: Any, costs: MotionCost) -> None:
        super().__init__(si)
        self._read, self._costs = Motions(si).read, costs

    def motionCost(self, a: Any, b: Any) -> Any:
        return ob.Cost(self._costs.of_motion(np.array(self._read(a)), np.array(self._read(b))))


def objective_of(si: Any, costs: MotionCost, target: float = 0.0) -> Any:
    """Return the objective, which is content with a path of a target cost."""
    objective = _Weighted(si, costs)
    objective.setCostThreshold(ob.Cost(math.nextafter(target, math.inf)))
    return objective
