"""Putting our planner and our stand-ins into a script."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.adapter import OmplPlanner
from mlsbmp.bridge.attach.components import Components
from mlsbmp.bridge.attach.injection import Injection, needs_both_ways
from mlsbmp.bridge.attach.planner import Attached
from mlsbmp.bridge.attach.stepping_aside import (
    QUICK,
    QUICK_CHECK,
    is_bad_cast,
    may_run_alone,
    unreadable,
)
from mlsbmp.bridge.constrained_space import is_constrained, script_space
from mlsbmp.bridge.ends import can_sample
from mlsbmp.bridge.interceptor import CheckerInterceptor, set_up_again
from mlsbmp.bridge.user_validator import steps_through
from mlsbmp.bridge.validity import GeometryChecker
from mlsbmp.errors import InputError
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core import lazy_search, tree_search
from mlsbmp.planners.core.components import binds
from mlsbmp.samplers.mixture import learns


def wire(setup: Any, planner: Any, components: Components) -> Attached:
    """Put our planner around the given or the present one. If it raises, nothing has changed."""
    present = og.SimpleSetup.getPlanner(setup)
    attached = present if isinstance(present, Attached) else Attached(setup.getSpaceInformation())
    is_set = present is attached
    present = attached.planner if is_set else present
    ours = planner is None and (present is None or attached.chose_planner)
    if ours:  # The choice depends on the goal, which may be set later.
        planner = _default_planner(setup, components, present, attached)
    elif planner is None:
        planner = present
    connect(attached, setup, setup.getProblemDefinition(), planner, components)
    if not is_set or planner is not present:
        og.SimpleSetup.setPlanner(setup, attached)
    attached.chose_planner = ours
    return attached


def connect(
    attached: Attached,
    owner: Any,
    definition: Any,
    planner: Any,
    components: Components,
) -> None:
    """Put ``attached`` around a planner, and our stand-ins in its space.

    Args:
        attached: Our planner.
        owner: The ``SimpleSetup``; or the ``SpaceInformation``, if the script has no setup.
        definition: The problem, or None if it is yet to come.
        planner: The user's planner.
        components: What to attach. If any is refused, nothing has changed.
    """
    si = attached.getSpaceInformation()
    checker = si.getStateValidityChecker()
    if _leaves_alone(attached, definition, planner, components):
        return
    original = attached.geometry if checker is attached.checker else checker
    is_new = attached.components is not components
    if is_new or checker is not attached.checker or planner is not attached.planner:
        attached.injection = _prepared(si, definition, planner, components)

    if attached.planner is not planner:
        attached.surround(planner)
        if definition is not None:
            planner.setProblemDefinition(definition)
    if is_new:
        proxy = components.by_role.get("proxy")
        attached.proxy = None if binds(proxy) else proxy
    attached.components = components
    attached.geometry = original if isinstance(original, GeometryChecker) else None
    if attached.geometry:  # The space may still prove motions for another of our checkers.
        attached.geometry.install_validator(si)
    if checker is not attached.checker:
        attached.interceptor = None
    compiled = isinstance(planner, OmplPlanner) and isinstance(checker, GeometryChecker)
    if learns(components.by_role.get("sampler")) or not compiled:
        _take_over(owner, attached, attached.injection)
    attached.checker = si.getStateValidityChecker()


def _leaves_alone(
    attached: Attached, definition: Any, planner: Any, components: Components
) -> bool:
    """Put ``attached`` around a planner and change nothing else, if that is best. Say if it is.

    Any stand-in would take a good part of the time of a quick checker. Whether it is quick is found
    out when it is first needed.
    """
    si = attached.getSpaceInformation()
    checker, parts, reason = si.getStateValidityChecker(), components.by_role, None
    is_plain = not (checker is None or attached.interceptor or isinstance(checker, GeometryChecker))
    if components.may_step_aside and is_plain and not parts.keys() - {"experience"}:
        is_quick = attached.check_seconds < QUICK_CHECK
        if is_quick and may_run_alone(planner) and _is_fresh(planner, definition):
            reason = QUICK
        elif not (parts or isinstance(planner, OmplPlanner)):
            reason = unreadable(si)
    attached.alone = None
    if reason is None:
        if attached.has_run_alone:
            attached.graph.clear()  # Nothing is known of the query that it was grown for.
        attached.has_run_alone = False
        return False
    if parts and components is not attached.components:
        components.check(planner, script_space(si), definition or ob.ProblemDefinition(si))
    load(*lazy_search.KERNELS, ask_python)
    if attached.planner is not planner:
        attached.surround(planner)
        if definition is not None:
            planner.setProblemDefinition(definition)
    attached.components, attached.alone, attached.checker = components, reason, None
    return True


def _is_fresh(planner: Any, definition: Any) -> bool:
    has_problem = planner.getProblemDefinition() is not None  # Until then the count is undefined.
    has_tree = has_problem and planner.getPlannerInputStates().getSeenStartStatesCount() > 0
    return not (has_tree or (definition is not None and definition.hasSolution()))


def solved_by(attached: Attached, wire_up: Callable[[], object], solve: Callable[[], Any]) -> Any:
    """Wire a script up and solve; again, with our stand-ins, if OMPL cannot call its checker."""
    wire_up()
    try:
        return solve()
    except RuntimeError as error:
        if not (attached.alone == QUICK and is_bad_cast(error)):
            raise
    attached.components = replace(attached.components, may_step_aside=False)
    wire_up()
    return solve()


def _prepared(si: Any, definition: Any, planner: Any, components: Components) -> Injection | None:
    """Refuse what cannot work, do the work of first use, and return the way of the samples."""
    space, has_checker = script_space(si), si.getStateValidityChecker() is not None
    if isinstance(planner, og.AORRTC) and has_checker and definition is not None:
        planner.setProblemDefinition(definition)
        planner.setup()  # One that was never set up crashes when it is freed.
    injection = components.check(planner, space, definition or ob.ProblemDefinition(si))
    if not has_checker:
        raise InputError("the space has no validity checker yet; set one before attaching")
    components.prepare(planner, si)
    _ = space.compiled  # Which loads its kernels.
    load(*(lazy_search if components.is_lazy else tree_search).KERNELS, ask_python)
    return injection


def _take_over(owner: Any, attached: Attached, injection: Injection | None) -> None:
    si, planner = attached.getSpaceInformation(), attached.planner
    attached.interceptor = interceptor = attached.interceptor or CheckerInterceptor.of(owner)
    if injection is Injection.VALID_SAMPLER and interceptor.take_samples(si):
        attached.graph.has_old_sampler = planner.milestoneCount() > 0
    writes = injection in (Injection.OVERWRITE, Injection.STEER) or attached.graph.has_old_sampler
    on_proxy = "proxy" in attached.components.by_role
    interceptor.take_motions(si, always=on_proxy or writes or needs_both_ways(planner))
    set_up_again(si)


def _default_planner(setup: Any, components: Components, present: Any, attached: Attached) -> Any:
    """Choose a planner for a setup that has none; the present one, if that is of the same kind."""
    si, goal = setup.getSpaceInformation(), setup.getGoal()
    if (allocate := setup.getPlannerAllocator()) is not None:
        return present if type(made := allocate(si)) is type(present) else made
    kind: Any = og.RRTConnect if goal is None or can_sample(goal) else og.RRT
    is_geometry = isinstance(si.getStateValidityChecker(), GeometryChecker)
    if components.by_role.keys() & {"cost_to_go", "stop"}:
        kind = og.RRTstar
    elif (
        components.is_lazy
        and not attached.has_timed_out  # Ours would start afresh; OMPL's keeps its trees.
        and (
            is_geometry or not (components.may_step_aside and attached.check_seconds < QUICK_CHECK)
        )
        and kind is og.RRTConnect
        and (is_geometry or steps_through(si))
        and not is_constrained(si)
        and (isinstance(present, OmplPlanner) or not unreadable(si))
    ):
        name = "clearance-rrt" if is_geometry else "rrt-connect"
        is_same = isinstance(present, OmplPlanner) and present.method.name == name
        return present if is_same else OmplPlanner(si, name)
    return present if type(present) is kind else kind(si)
