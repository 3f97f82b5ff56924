"""The stand-in for a script's propagator, through which a steering's controls reach its planner.

The bindings let Python write no control sampler. But a stock planner hands the propagator the very
control that it has just drawn and will store in its tree, so the control can be replaced there.
"""

from collections.abc import Callable
from typing import Any, Protocol

from ompl import control as oc

from mlsbmp.bridge.spaces import Layout

Propagate = Callable[[Any, Any, float, Any], None]


class StepListener(Protocol):
    """Sees each step that a running planner propagates."""

    def before_step(self, state: Any, control: Any) -> None: ...

    def after_step(self, result: Any) -> None: ...


class PropagatorInterceptor:
    """The stand-in propagator. Making one installs it in a ``SimpleSetup``.

    Attributes:
        listener: Who sees the steps while a planner runs. Between runs they are only passed on.
    """

    def __init__(self, setup: Any) -> None:
        self._propagate = _propagator_function(setup)
        self.listener: StepListener | None = None
        self._was_called = False
        # The bindings report this entry to the collector as held by OMPL, which it will not be.
        vars(setup.getSpaceInformation()).pop("_prop", None)
        setup.setStatePropagator(self.propagate)

    def propagate(self, state: Any, control: Any, seconds: float, result: Any) -> None:
        if (listener := self.listener) is None:
            self._was_called = True
            self._propagate(state, control, seconds, result)
        else:
            listener.before_step(state, control)
            self._propagate(state, control, seconds, result)
            listener.after_step(result)

    def is_installed_in(self, si: Any) -> bool:
        """Say whether the script has set no other propagator since."""
        self._was_called = False
        si.propagate(*_some_step(si), 1, si.allocState())
        return self._was_called


def _some_step(si: Any) -> tuple[Any, Any]:
    """Return a state within the bounds, and a control within the limits."""
    state, control = si.allocState(), si.allocControl()
    si.allocStateSampler().sampleUniform(state)
    for k, low in enumerate(si.getControlSpace().getBounds().low):
        control[k] = low
    return state, control


def _propagator_function(setup: Any) -> Propagate:
    """Return a setup's propagator in a form that Python can call, which OMPL's getter does not."""
    si = setup.getSpaceInformation()
    read, (state, control) = Layout(si).read, _some_step(si)
    expected, result = si.allocState(), si.allocState()
    si.propagate(state, control, 1, expected)
    # The setters leave their argument in "_prop", on whichever object they were called. It may have
    # been replaced since through the other. Only by it can the collector free the script's objects.
    for function in (vars(holder).get("_prop") for holder in (setup, si)):
        if callable(function):
            function(state, control, si.getPropagationStepSize(), result)
            if read(result) == read(expected):
                return function
    private = oc.SpaceInformation(si.getStateSpace(), si.getControlSpace())
    private.setStatePropagator(si.getStatePropagator())

    def propagate(state: Any, control: Any, seconds: float, result: Any) -> None:
        private.setPropagationStepSize(seconds)
        private.propagate(state, control, 1, result)

    return propagate
