"""Putting our planner and our stand-ins into a ``SimpleSetup``."""

from typing import Any

from ompl import geometric as og

from mlsbmp.bridge.adapter import OmplPlanner
from mlsbmp.bridge.attach.components import Components
from mlsbmp.bridge.attach.injection import Injection, needs_both_ways
from mlsbmp.bridge.attach.planner import Attached
from mlsbmp.bridge.ends import can_sample
from mlsbmp.bridge.interceptor import CheckerInterceptor
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.validity import GeometryChecker
from mlsbmp.errors import InputError
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.components import binds
from mlsbmp.planners.core.tree_search import KERNELS
from mlsbmp.samplers.mixture import learns


def wire(setup: Any, planner: Any, components: Components) -> Attached:
    """Put our planner around the given or the present one. If it raises, nothing has changed."""
    si, base = setup.getSpaceInformation(), og.SimpleSetup
    space, present = Layout(si), base.getPlanner(setup)
    attached = present if isinstance(present, Attached) else Attached(si)
    present = attached.planner if present is attached else present
    ours = planner is None and (present is None or attached.chose_planner)
    if ours:  # The choice depends on the goal, which may be set later.
        planner = _default_planner(setup, space, components)
        planner = present if type(planner) is type(present) else planner
    elif planner is None:
        planner = present
    if isinstance(planner, og.AORRTC) and si.getStateValidityChecker() is not None:
        planner.setProblemDefinition(setup.getProblemDefinition())
        planner.setup()  # One that was never set up crashes when it is freed.
    injection = components.check(planner, space, setup.getProblemDefinition())
    if si.getStateValidityChecker() is None:
        raise InputError("the setup has no validity checker yet; set one before attaching")
    checker = si.getStateValidityChecker()
    original = attached.geometry if checker is attached.checker else checker
    is_new = getattr(attached, "components", None) is not components
    if is_new or checker is not attached.checker or planner is not attached.planner:
        components.prepare(planner, si)
    load(*KERNELS, ask_python)

    if attached.planner is not planner:
        attached.surround(planner)
        base.setPlanner(setup, attached)
        planner.setProblemDefinition(setup.getProblemDefinition())
    if is_new:
        proxy = components.by_role.get("proxy")
        attached.proxy = None if binds(proxy) else proxy
    attached.components, attached.chose_planner = components, ours
    attached.geometry = original if isinstance(original, GeometryChecker) else None
    if attached.geometry:  # The space may still prove motions for another of our checkers.
        attached.geometry.install_validator(si)
    if checker is not attached.checker:
        attached.interceptor = None
    compiled = isinstance(planner, OmplPlanner) and isinstance(checker, GeometryChecker)
    if learns(components.by_role.get("sampler")) or not compiled:
        _take_over(setup, attached, injection)
    attached.checker = si.getStateValidityChecker()
    return attached


def _take_over(setup: Any, attached: Attached, injection: Injection | None) -> None:
    si, states, planner = setup.getSpaceInformation(), setup.getStateSpace(), attached.planner
    projection = si.isSetup() and states.hasDefaultProjection() and states.getDefaultProjection()
    attached.interceptor = interceptor = attached.interceptor or CheckerInterceptor(setup)
    if injection is Injection.VALID_SAMPLER and interceptor.take_samples(si):
        attached.graph.has_old_sampler = planner.milestoneCount() > 0
    overwrites = injection is Injection.OVERWRITE or attached.graph.has_old_sampler
    on_proxy = "proxy" in attached.components.by_role
    interceptor.take_motions(si, always=on_proxy or overwrites or needs_both_ways(planner))
    if not si.isSetup():
        si.setup()
        if projection:  # Setting up again replaces one that the user has registered.
            states.registerDefaultProjection(projection)


def _default_planner(setup: Any, space: Layout, components: Components) -> Any:
    si, goal = setup.getSpaceInformation(), setup.getGoal()
    if (allocate := setup.getPlannerAllocator()) is not None:
        return allocate(si)
    if components.by_role.keys() & {"cost_to_go", "stop"}:
        return og.RRTstar(si)
    two_trees = (goal is None or can_sample(goal)) and (
        space.flat or "sampler" not in components.by_role
    )
    return og.RRTConnect(si) if two_trees else og.RRT(si)
