"""``attach`` for a ``SimpleSetup`` of ``ompl.control``: what it takes, and what it replaces."""

import functools
from collections.abc import Callable
from numbers import Real
from typing import Any

from ompl import control as oc

from mlsbmp.bridge.adapter import OmplPlanner
from mlsbmp.bridge.attach.components import Components
from mlsbmp.bridge.attach.control_planner import AttachedControl
from mlsbmp.bridge.attach.control_propagator import PropagatorInterceptor
from mlsbmp.bridge.attach.control_steering import check_steering, sensor_for
from mlsbmp.bridge.ends import can_sample
from mlsbmp.bridge.interceptor import CheckerInterceptor, set_up_again
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.collision.online import check as lazy_check
from mlsbmp.errors import InputError
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.components import binds, check_component

_STOCK = (oc.RRT, oc.EST, oc.KPIECE1, oc.Syclop)
_NEED_SAMPLES = ("sampler", "cost_to_go")
_OUR_STEERED = "mlsbmp.planners.KinoRRTstar, RLRRT, PRMRL or RoGuE"


def attach_control(setup: Any, components: Components) -> AttachedControl:
    """Make the planner of an ``ompl.control.SimpleSetup`` use some components."""
    attached = _wire(setup, None, components)
    if not hasattr(setup, "_attached"):
        setup.__class__ = _attached_class(setup.__class__)
    return attached


def _wire(setup: Any, planner: Any, components: Components) -> AttachedControl:
    """Put our planner around the given or the present one. If it refuses, both stay as they are."""
    si, parts = setup.getSpaceInformation(), components.by_role
    if si.getStateValidityChecker() is None:
        raise InputError("the setup has no validity checker yet; set one before attaching")
    present = oc.SimpleSetup.getPlanner(setup)
    attached = present if isinstance(present, AttachedControl) else AttachedControl(si)
    present = attached.planner if present is attached else present
    space = OmplSpace(si)
    _set_up(setup)
    chosen = planner is None and (present is None or attached.chose_planner)
    if chosen:
        planner = _default_planner(setup, components)
        planner = present if type(planner) is type(present) else planner
    planner = present if planner is None else planner
    _check(planner, components, space, setup.getGoal())
    is_new = attached.components is not components
    is_stock = not isinstance(planner, OmplPlanner)
    if is_stock and (is_new or planner is not attached.planner):
        components.prepare(planner, si)
        load(*lazy_check.KERNELS * components.is_lazy)
        sensor_for(parts.get("steering"), space)  # Which compiles, before any clock starts.

    if attached.planner is not planner:
        attached.surround(planner)
        oc.SimpleSetup.setPlanner(setup, attached)
        planner.setProblemDefinition(setup.getProblemDefinition())
    attached.components, attached.chose_planner = components, chosen
    if is_stock and si.getStateValidityChecker() is not attached.checker:
        attached.interceptor = CheckerInterceptor.of(setup)
        set_up_again(si)
        attached.checker = si.getStateValidityChecker()
    installed = attached.propagator and attached.propagator.is_installed_in
    if is_stock and "steering" in parts and not (installed and installed(si)):
        attached.propagator = PropagatorInterceptor(setup)
    return attached


def _set_up(setup: Any) -> None:
    """Set the space up, which gives it a step size and durations if the script has set none."""
    if not (si := setup.getSpaceInformation()).isSetup():
        try:
            si.setup()
        except RuntimeError as error:
            raise InputError(f"the setup is not ready to be attached to: {error}") from error


def _default_planner(setup: Any, components: Components) -> Any:
    si = setup.getSpaceInformation()
    if (allocate := setup.getPlannerAllocator()) is not None:
        return allocate(si)
    as_in_ompl = not components.by_role.keys() & {"steering", *_NEED_SAMPLES}
    projects = setup.getStateSpace().hasDefaultProjection()
    return oc.KPIECE1(si) if as_in_ompl and projects else oc.RRT(si)


def _check(planner: Any, components: Components, space: OmplSpace, goal: Any) -> None:
    """Refuse a component that is unfit, or cannot reach the planner; and name those that it can."""
    kind, ours = type(planner).__name__, isinstance(planner, OmplPlanner)
    for role, component in components.by_role.items():
        if role == "stop":
            raise InputError(f"{kind} returns its first trajectory, so there is nothing to stop")
        if ours and role not in planner.method.roles:
            cure = _OUR_STEERED if role == "steering" else "ompl.control.RRT"
            raise InputError(f"our {kind} takes no {role}; use {cure}")
        if not ours and role in _NEED_SAMPLES and not isinstance(planner, oc.RRT):
            raise InputError(
                f"a {role} cannot reach {kind}, as only RRT grows toward states that Python can "
                f"choose; use ompl.control.RRT, or for a learned search {_OUR_STEERED}"
            )
        if not ours and role == "steering" and not isinstance(planner, _STOCK):
            raise InputError(
                f"a steering cannot reach {kind}, which draws its controls in its own way; use "
                f"ompl.control.RRT, or {_OUR_STEERED}"
            )
        if binds(component):  # What it returns for each query is checked then.
            continue
        check_component(role, component, space)
        if role == "steering":
            check_steering(component, space)
    if "cost_to_go" in components.by_role and not (goal is None or can_sample(goal)):
        raise InputError("a cost_to_go needs a goal that can be sampled, such as a state")


@functools.cache
def _attached_class(kind: type) -> type:
    """Return the subclass that a setup of some class becomes. OMPL's allow one base only."""
    methods = {name: item for name, item in vars(_AttachedControlSetup).items() if callable(item)}
    return type(kind.__name__, (kind,), {**methods, "__slots__": (), "_before": kind})


class _AttachedControlSetup:
    """What changes about a setup. It holds no state, so it cannot put the setup in a cycle."""

    def _attached(self) -> AttachedControl:
        return oc.SimpleSetup.getPlanner(self)

    def getPlanner(self) -> Any:
        return self._attached().planner

    def getPlannerData(self, plannerData: Any) -> None:
        plannerData.clear()
        self.getPlanner().getPlannerData(plannerData)

    def setPlanner(self, planner: Any) -> None:
        _wire(self, planner, self._attached().components)

    def setPlannerAllocator(self: Any, allocator: Callable[[Any], Any]) -> None:
        self.setPlanner(allocator(self.getSpaceInformation()))

    def solve(self: Any, *arguments: Any, **keywords: Any) -> Any:
        attached = _wire(self, None, self._attached().components)  # The checker may be another.
        attached.time_checker(self.getProblemDefinition())
        seconds = arguments[0] if arguments else keywords.get("time")
        attached.seconds = max(0.0, float(seconds)) if isinstance(seconds, Real) else None
        try:
            return self._before.solve(self, *arguments, **keywords)
        finally:
            attached.seconds = None
