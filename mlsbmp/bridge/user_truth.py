"""A user's own validity checker and motion validator, as the truth."""

import itertools
from typing import Any

import numpy as np

from mlsbmp.native.calls import MotionCheck, python_check
from mlsbmp.protocols import Array
from mlsbmp.verify.truth import Fault

# Where along a rejected motion to look for the state at fault, coarsely at first.
_FRACTIONS = sorted(np.arange(1, 33) / 32, key=lambda t: t.as_integer_ratio()[1])


class UserTruth:
    """Valid is what a ``SpaceInformation`` on R^d says, at its own resolution."""

    def __init__(self, si: Any) -> None:
        self._si, self._d = si, si.getStateDimension()
        self._a, self._b = si.allocState(), si.allocState()
        self.checks = 0

    @property
    def motion_check(self) -> MotionCheck:
        # Not kept: a cycle through this object would keep the user's space alive.
        return python_check(self._motion_valid, self._d)

    def state_fault(self, state: Array) -> Fault | None:
        return None if self._valid(state) else Fault("the validity checker rejects it")

    def path_fault(self, path: Array) -> Fault | None:
        if fault := self.state_fault(path[0]):
            return fault
        for edge, (a, b) in enumerate(itertools.pairwise(path)):
            if not self._motion_valid(a, b):
                at = next((t for t in _FRACTIONS if not self._valid(a + t * (b - a))), 0.5)
                return Fault("the motion validator rejects it", None, edge, float(at))
        return None

    def _valid(self, state: Array) -> bool:
        self.checks += 1
        self._b[0 : self._d] = state.tolist()
        return self._si.satisfiesBounds(self._b) and self._si.isValid(self._b)

    def _motion_valid(self, a: Array, b: Array) -> bool:
        self._a[0 : self._d] = a.tolist()
        return self._valid(b) and self._si.checkMotion(self._a, self._b)
