"""Putting our planner and our stand-ins into a ``SimpleSetup``."""

from typing import Any

from ompl import geometric as og

from mlsbmp.bridge.ends import can_sample
from mlsbmp.bridge.map_checker import MapChecker
from mlsbmp.bridge.routes import Route, needs_both_ways
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.switchboard import Switchboard
from mlsbmp.bridge.validity import OwnChecker
from mlsbmp.errors import InputError
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.attached import Attached, Components
from mlsbmp.planners.defaults import prepare_sampler
from mlsbmp.planners.ompl_planners import OwnPlanner
from mlsbmp.planners.search import KERNELS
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
    route = components.check(planner, space, setup.getProblemDefinition())
    if si.getStateValidityChecker() is None:
        raise InputError("the setup has no validity checker yet; set one before attaching")
    checker = si.getStateValidityChecker()
    original = attached.own_checker if checker is attached.checker else checker
    prepare_sampler(components.sampler, original)
    load(*KERNELS, ask_python)

    if attached.planner is not planner:
        attached.surround(planner)
        base.setPlanner(setup, attached)
        planner.setProblemDefinition(setup.getProblemDefinition())
    attached.components, attached.chose_planner = components, ours
    attached.own_checker = original if isinstance(original, OwnChecker) else None
    if attached.own_checker:  # The space may still prove motions for another of our checkers.
        attached.own_checker.install_validator(si)
    if checker is not attached.checker:
        attached.board = None
        attached.as_problem = checker.problem if isinstance(checker, MapChecker) else None
    compiled = isinstance(planner, OwnPlanner) and isinstance(checker, OwnChecker)
    if learns(components.sampler) or not compiled:
        _take_over(setup, attached, route)
    attached.checker = si.getStateValidityChecker()
    return attached


def _take_over(setup: Any, attached: Attached, route: Route | None) -> None:
    si, states, planner = setup.getSpaceInformation(), setup.getStateSpace(), attached.planner
    projection = si.isSetup() and states.hasDefaultProjection() and states.getDefaultProjection()
    attached.board = board = attached.board or Switchboard(setup)
    if route is Route.VALID_SAMPLER and board.take_samples(si):
        attached.graph.has_old_sampler = planner.milestoneCount() > 0
    overwrites = route is Route.OVERWRITE or attached.graph.has_old_sampler
    on_proxy = attached.components.proxy is not None
    board.take_motions(si, always=on_proxy or overwrites or needs_both_ways(planner))
    if not si.isSetup():
        si.setup()
        if projection:  # Setting up again replaces one that the user has registered.
            states.registerDefaultProjection(projection)


def _default_planner(setup: Any, space: Layout, components: Components) -> Any:
    si, goal = setup.getSpaceInformation(), setup.getGoal()
    if (allocate := setup.getPlannerAllocator()) is not None:
        return allocate(si)
    if components.cost_to_go is not None or components.stop is not None:
        return og.RRTstar(si)
    two_trees = (goal is None or can_sample(goal)) and (space.flat or components.sampler is None)
    return og.RRTConnect(si) if two_trees else og.RRT(si)
