"""A validator that also holds paths to a constraint."""

import ctypes
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mlsbmp.native.calls import STATE, MotionCheck, ask_python, call_kernel, let_python_move
from mlsbmp.native.kernels import kernel, load
from mlsbmp.native.structs import POINTER, Ptr, Struct
from mlsbmp.protocols import Array
from mlsbmp.verify.constraints import Constraint
from mlsbmp.verify.validator import OUT_OF_TIME, Fault, Validator


class _Both(Struct):
    _fields_ = (("kept", POINTER(MotionCheck)), ("free", POINTER(MotionCheck)))


@kernel(_Both, STATE, STATE)
def check_both(both: Ptr, a: Ptr, b: Ptr) -> bool:
    if not call_kernel(both.kept.function, both.kept.subject, a, b):
        return False
    both.free.calls += 1
    return call_kernel(both.free.function, both.free.subject, a, b)


class Constrained:
    """Valid is what is free and keeps the constraint, along whole motions."""

    def __init__(
        self,
        validator: Validator,
        constraint: Constraint,
        dimension: int,
        should_stop: Callable[[], bool],
    ) -> None:
        self._should_stop = should_stop
        load(check_both)
        self.validator, self.constraint, self._dimension = validator, constraint, dimension

    @property
    def motion_check(self) -> MotionCheck:
        kept, free = self.constraint.motion_check(self._dimension), self.validator.motion_check
        both = _Both(ctypes.pointer(kept), ctypes.pointer(free))
        check = MotionCheck.of(check_both, both, kept.cost + free.cost, bool(free.directed))
        check.parts = kept, free
        return check

    @property
    def checks(self) -> int:
        return self.validator.checks

    def state_fault(self, state: Array) -> Fault | None:
        return self.validator.state_fault(state) or self.constraint.fault(state, state)

    def fault(self, path: Array) -> Fault | None:
        contact = self.validator.fault(path)
        if contact and contact.bodies is None and not contact.edge:
            return contact  # Its states may be ones that the constraint cannot take.
        ends = path[: contact.edge + 1] if contact else path
        if fault := self.constraint.fault(path[0], path[0]):
            return fault
        for edge, (a, b) in enumerate(itertools.pairwise(ends)):
            if fault := self.constraint.fault(a, b, self._should_stop):
                return fault if fault is OUT_OF_TIME else replace(fault, edge=edge)
        return contact


def prepare(constraint: Constraint | None) -> None:
    """Load what checking a constraint needs, if there is one."""
    if constraint is not None:
        load(check_both, ask_python, let_python_move)


def under(
    validator: Validator,
    constraint: Constraint | None,
    dimension: int,
    should_stop: Callable[[], bool] = bool,
) -> Validator:
    """Return a validator that also checks a constraint, if there is one."""
    if constraint is None:
        return validator
    return Constrained(validator, constraint, dimension, should_stop)


def verifier_in(validator: Any) -> Any:
    """Return the validator that ``under`` was given."""
    return validator.validator if isinstance(validator, Constrained) else validator
