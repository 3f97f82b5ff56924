"""``attach``: learned components in a user's own ``SimpleSetup``."""

import functools
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from ompl import geometric as og

from mlsbmp.bridge.ends import can_sample
from mlsbmp.bridge.routes import Route, needs_both_ways
from mlsbmp.bridge.spaces import Layout, OmplSpace
from mlsbmp.bridge.switchboard import Switchboard
from mlsbmp.bridge.user_truth import UserTruth
from mlsbmp.bridge.validity import ValidityChecker
from mlsbmp.collision.guide import ProxyScorer
from mlsbmp.errors import InputError
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.attached import Attached, Components, minimises_length
from mlsbmp.planners.budget import Budget
from mlsbmp.planners.ompl_planners import OwnPlanner
from mlsbmp.planners.query import Query
from mlsbmp.planners.repair import verified
from mlsbmp.planners.search import KERNELS
from mlsbmp.protocols import Array, Proxy, Sampler
from mlsbmp.samplers.mixture import uniform_share_of
from mlsbmp.values import whole


def attach(
    setup: Any,
    sampler: Sampler | None = None,
    proxy: Proxy | None = None,
    *,
    uniform_share: float | None = None,
    seed: int | None = None,
) -> Attached:
    """Make a ``SimpleSetup``'s own planner use a sampler, a proxy, or both.

    The setup is then used as before. Every exact solution has passed the user's own checker, also
    after ``simplifySolution``. Attaching again replaces the components.

    Args:
        setup: An ``ompl.geometric.SimpleSetup`` that has its validity checker.
        sampler: Any object with ``sample(n, rng)``.
        proxy: Any object with ``clearance(q)``.
        uniform_share: The share of samples that the planner still draws in its own way. By
            default the sampler's own ``uniform_share``, or else 0.2.
        seed: Seeds the sampler. By default it is drawn from OMPL's random numbers.

    Returns:
        An object whose ``stats`` describe the last ``solve``.
    """
    if not isinstance(setup, og.SimpleSetup):
        raise InputError(
            f"attach needs an ompl.geometric.SimpleSetup, got a {type(setup).__name__}"
        )
    seed = None if seed is None else whole(seed, "seed")
    components = Components(sampler, proxy, uniform_share_of(sampler, uniform_share), seed)
    attached = _wire(setup, None, components)
    if not hasattr(setup, "_attached"):
        setup.__class__ = _attached_class(setup.__class__)
    return attached


def _wire(setup: Any, planner: Any, components: Components) -> Attached:
    """Put our planner around the given or the present one. If it raises, nothing has changed."""
    si, base = setup.getSpaceInformation(), og.SimpleSetup
    space, present = Layout(si), base.getPlanner(setup)
    if planner is None:
        planner = present.planner if isinstance(present, Attached) else present
    planner = _default_planner(setup, space, components) if planner is None else planner
    if isinstance(planner, og.AORRTC) and si.getStateValidityChecker() is not None:
        planner.setProblemDefinition(setup.getProblemDefinition())
        planner.setup()  # One that was never set up crashes when it is freed.
    route = components.check(planner, space, setup.getProblemDefinition())
    load(*KERNELS, ask_python)

    board, checker = None, si.getStateValidityChecker()
    if isinstance(present, Attached) and present.checker is checker:
        board = present.board
    compiled = isinstance(planner, OwnPlanner) and isinstance(checker, ValidityChecker)
    if hasattr(components.sampler, "observe") or not compiled:
        board = _take_over(
            setup, board, route, components.proxy is not None or needs_both_ways(planner)
        )

    if isinstance(present, Attached) and present.planner is planner:
        attached = present
        # A roadmap holds on to the valid-state sampler that it first got.
        if route is Route.VALID_SAMPLER and present.components.sampler is None:
            planner.clear()
    else:
        attached = present if isinstance(present, Attached) else Attached(si)
        attached.surround(planner)
        base.setPlanner(setup, attached)
    attached.components, attached.board = components, board
    attached.checker = si.getStateValidityChecker()
    return attached


def _take_over(
    setup: Any, board: Switchboard | None, route: Route | None, motions: bool
) -> Switchboard:
    si, states = setup.getSpaceInformation(), setup.getStateSpace()
    projection = si.isSetup() and states.hasDefaultProjection() and states.getDefaultProjection()
    board = board or Switchboard(setup)
    board.take_motions(si, always=motions or route is Route.OVERWRITE)
    if route is Route.VALID_SAMPLER:
        board.take_samples(si)
    if not si.isSetup():
        si.setup()
        if projection:  # Setting up again replaces one that the user has registered.
            states.registerDefaultProjection(projection)
    return board


def _default_planner(setup: Any, space: Layout, components: Components) -> Any:
    si, goal = setup.getSpaceInformation(), setup.getGoal()
    if (allocate := setup.getPlannerAllocator()) is not None:
        return allocate(si)
    two_trees = (goal is None or can_sample(goal)) and (space.flat or components.sampler is None)
    return og.RRTConnect(si) if two_trees else og.RRT(si)


@functools.cache
def _attached_class(kind: type) -> type:
    # OMPL's classes allow one base only, and the user's may be a subclass already.
    methods = {name: item for name, item in vars(_AttachedSetup).items() if callable(item)}
    return type(kind.__name__, (kind,), {**methods, "__slots__": (), "_before": kind})


class _AttachedSetup:
    """What changes about a setup. It holds no state, so it cannot put the setup in a cycle."""

    def _attached(self) -> Attached:
        return og.SimpleSetup.getPlanner(self)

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
        _wire(self, None, self._attached().components)  # The checker may have been replaced.
        return self._before.solve(self, *arguments, **keywords)

    def simplifySolution(self: Any, duration: Any = 0.0, *, ptc: Any = None) -> None:
        """Simplify on the proxy, or as OMPL does; keep the outcome only if it is valid."""
        limit, attached = duration if ptc is None else ptc, self._attached()
        if not self.haveSolutionPath():
            self._before.simplifySolution(self, limit)
            return
        space, path = OmplSpace(self.getSpaceInformation()), self.getSolutionPath()
        before, proxy = space.from_path(path), attached.components.proxy
        if attached.shortened is not None and np.array_equal(before, attached.shortened):
            return
        if proxy is not None and minimises_length(self.getProblemDefinition()):
            budget = Budget.until((limit or math.inf) if isinstance(limit, Real) else limit)
            path.assign(space.to_path(_shortened_on(proxy, space, before, budget)))
            return
        valid = False
        try:
            self._before.simplifySolution(self, limit)
            valid = path.check()  # OMPL only warns when its simplifier leaves a path in contact.
        finally:
            if not valid:
                path.assign(space.to_path(before))


def _shortened_on(proxy: Proxy, space: OmplSpace, path: Array, budget: Budget) -> Array:
    ends = path[[0, -1]]
    guide = ProxyScorer(proxy, space, ends).guide()
    with Query(UserTruth(space), proxy, space, ends, 1, budget, 0) as query:
        short = query.shortened(guide.motion_check, path)
        found = None if np.array_equal(short, path) else verified(query, guide, short)
        if found is None:  # The proxy is of no use here.
            found = query.shortened(query.truth.motion_check, path)
            found = None if query.fault(found) else found
    return found if found is not None and space.length(found) < space.length(path) else path
