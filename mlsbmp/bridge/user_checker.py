"""Getting at what is behind a space's validity checker: its Python function, or our scene.

The bindings accept nothing but a real ``bool`` from a checker, so one that returns ``numpy.bool_``
can only be used by calling it directly.
"""

import contextlib
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ompl import base as ob

from mlsbmp.bridge.spaces import space_information
from mlsbmp.errors import InputError


class _Entered(BaseException):
    pass


def _entry(function: Callable[[Any], Any], state: Any) -> object:
    """Return the code that a call would run, with what it is bound to, without running it."""
    seen: list[object] = []

    def stop(frame: FrameType, event: str, argument: Any) -> None:
        seen.extend([frame.f_code, *map(id, frame.f_locals.values())])
        raise _Entered

    tracer = sys.gettrace()
    with contextlib.suppress(_Entered):
        try:
            sys.settrace(stop)
            function(state)
        finally:
            sys.settrace(tracer)
    return seen or object()


def checker_function(owner: Any) -> Callable[[Any], Any]:
    """Return the validity test of a ``SimpleSetup`` or ``SpaceInformation``, on OMPL's states."""
    si = space_information(owner)
    if (checker := si.getStateValidityChecker()) is None:
        raise InputError(
            "the space has no validity checker yet; call setStateValidityChecker first"
        )
    if type(checker) is ob.StateValidityChecker:
        # The setters leave their argument in "_svc", on whichever object they were called. It may
        # have been replaced since through the other, so make sure that it is the one in use.
        state = si.allocState()
        si.allocStateSampler().sampleUniform(state)
        for function in (vars(holder).get("_svc") for holder in (owner, si)):
            if callable(function) and _entry(function, state) == _entry(checker.isValid, state):
                return function
    return checker.isValid


def world_revision(si: Any) -> object:
    """Return a value that changes with the obstacles of our checkers; None for other checkers."""
    return getattr(si.getStateValidityChecker(), "world_revision", None)
