"""A user's own validity checker and motion validator, as the validator."""

import itertools
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.interceptor import validator_in_force
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.user_checker import world_revision
from mlsbmp.native.calls import MotionCheck, python_check
from mlsbmp.protocols import Array
from mlsbmp.verify.validator import OUT_OF_TIME, Deadline, Fault

# Where along a rejected motion to look for the state at fault, coarsely at first.
_FRACTIONS = sorted(np.arange(1, 17) / 16, key=lambda t: t.as_integer_ratio()[1])
# OMPL's default, which has no class of its own in Python, and its equals for cars.
_STEPPING = (ob.MotionValidator, ob.DubinsMotionValidator, ob.ReedsSheppMotionValidator)
_REJECTED = "the validity checker rejects it"
_REMEMBERED = 100_000


def steps_through(si: Any) -> bool:
    """Say whether a space judges a motion as OMPL does by default: by evenly spaced states."""
    validator = validator_in_force(si)  # It is None until the space has been set up.
    return validator is None or type(validator) in _STEPPING


class UserValidator:
    """Valid is what a ``SpaceInformation`` says, at its own resolution, during one query.

    What it has accepted is not asked again, so proving a repaired path costs only the new edges.
    An edit of the scene of one of our checkers makes it forget.

    Args:
        space: The space.
        interceptor: What stands in for the user's checker, if anything does.
        accepted: That of another validator with the same checks, to share with it.

    Attributes:
        accepted: The states and motions that it need not ask about again.
        resolution: The distance between the states that it tests along a motion; None if the user
            has a motion validator of their own.
        deadline: Once it has passed, the proof of a path that was checked lazily is given up.
        rejected: The state at which the last rejected motion failed, if that is known.
    """

    rejected: list[float] | None = None

    def __init__(
        self, space: OmplSpace, interceptor: Any = None, accepted: set[bytes] | None = None
    ) -> None:
        self._space, self.checks, si = space, 0, space.si
        self._last_rejected = interceptor.last_rejected if interceptor else lambda: None
        self._test = interceptor.timed if interceptor else si.isValid
        self._a, self._b, self._between = si.allocState(), si.allocState(), si.allocState()
        self.accepted = set() if accepted is None else accepted
        self._answers: dict[tuple, bool] = {}  # To ``state_test``.
        self._revision, self.deadline = world_revision(si), Deadline()
        self.resolution = space.resolution if steps_through(si) else None

    def state_test(self, state: Array) -> bool:
        """Ask the checker about a (d,) state that is within the bounds, but never twice."""
        if (valid := self._answers.get(key := tuple(state.tolist()))) is None:
            self.checks += 1
            valid = self._test(self._space.write(self._between, state))
            if len(self._answers) < _REMEMBERED:
                self._answers[key] = valid
        return valid

    @property
    def motion_check(self) -> MotionCheck:
        # Not kept: a cycle through this object would keep the user's space alive.
        return python_check(self._motion_valid, self._space.dimension)

    def install_in(self, setup: Any) -> None:
        """Give another setup in the same space the user's checker, motion validator and sampler."""
        si = self._space.si
        setup.setStateValidityChecker(si.getStateValidityChecker())
        if type(si.allocValidStateSampler()) is not ob.UniformValidStateSampler:
            allocate = si.allocValidStateSampler
            setup.getSpaceInformation().setValidStateSamplerAllocator(lambda _: allocate())
        # One of OMPL's would go round the new setup's checker, which gets a default of its own.
        if not type(motions := si.getMotionValidator()).__module__.startswith("ompl."):
            setup.getSpaceInformation().setMotionValidator(motions)

    def state_fault(self, state: Array) -> Fault | None:
        if (revision := world_revision(self._space.si)) != self._revision:
            self.accepted.clear()
            self._answers, self._revision = {}, revision
        return None if self._valid(state) else Fault(_REJECTED)

    def fault(self, path: Array) -> Fault | None:
        if fault := self.state_fault(path[0]):
            return fault
        self._last_rejected()
        for edge, (a, b) in enumerate(itertools.pairwise(path)):
            if self._answers and self.resolution:
                if fault := self._stepping_fault(edge, a, b):
                    return fault
            elif not self._motion_valid(a, b):
                return Fault("the motion validator rejects it", None, edge, self._locate(a, b))
        return None

    def _stepping_fault(self, edge: int, a: Array, b: Array) -> Fault | None:
        """Test the states that OMPL's motion validator would, but for those that have been."""
        if (key := a.tobytes() + b.tobytes()) in self.accepted:
            return None
        if not self._valid(b):
            return Fault(_REJECTED, None, edge, 1.0)
        space, between, answers, test = self._space, self._between, self._answers, self._test
        first, last = space.write(self._a, a), space.write(self._b, b)
        steps = space.ompl_space.validSegmentCount(first, last)
        interpolate, read = space.ompl_space.interpolate, space.read
        for step in range(1, steps):
            interpolate(first, last, step / steps, between)
            if (valid := answers.get(tuple(read(between)))) is None:
                if self.deadline():
                    return OUT_OF_TIME
                valid = test(between)
                self.checks += 1
            if not valid:
                return Fault(_REJECTED, None, edge, step / steps)
        self.accepted.add(key)
        return None

    def _locate(self, a: Array, b: Array) -> float:
        """Return the fraction of a rejected motion at which it fails."""
        space = self._space
        self.rejected = rejected = self._last_rejected()
        if rejected is not None:
            points = space.embedded(np.vstack([space.along(a, b), rejected]))
            return float(np.linalg.norm(points[:-1] - points[-1], axis=1).argmin()) / (
                len(points) - 2
            )
        states = zip(_FRACTIONS, space.interpolate(a, b, _FRACTIONS), strict=True)
        return float(next((t for t, state in states if not self._valid(state)), 0.5))

    def _valid(self, state: Array) -> bool:
        if (key := state.tobytes()) in self.accepted:
            return True
        si, written = self._space.si, self._space.write(self._b, state)
        if self._answers.get(tuple(state.tolist())) and si.satisfiesBounds(written):
            return True
        return self._note(key, si.satisfiesBounds(written) and si.isValid(written))

    def _motion_valid(self, a: Array, b: Array) -> bool:
        if (key := a.tobytes() + b.tobytes()) in self.accepted:
            return True
        if not (self._valid(b) and self._valid(a)):
            return False
        if (a == b).all():
            return True
        space = self._space
        ends = space.write(self._a, a), space.write(self._b, b)
        if (valid := space.si.checkMotion(*ends)) and self.resolution:
            self.checks += max(space.ompl_space.validSegmentCount(*ends) - 1, 0)  # Its states.
        return self._note(key, valid)

    def _note(self, key: bytes, valid: bool) -> bool:
        self.checks += 1
        if valid and len(self.accepted) < _REMEMBERED:
            self.accepted.add(key)
        return valid
