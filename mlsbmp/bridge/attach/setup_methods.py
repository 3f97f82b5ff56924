"""The methods of a ``SimpleSetup`` that ``attach`` replaces."""

import contextlib
import functools
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.attach.lazy_answers import LazyStates
from mlsbmp.bridge.attach.planner import Attached
from mlsbmp.bridge.attach.wiring import solved_by, wire
from mlsbmp.bridge.constrained_space import scorer_in, script_space
from mlsbmp.bridge.ends import minimises_length
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.user_validator import UserValidator
from mlsbmp.collision.query_proxy import ProxyScorer
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.repair import verified
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.problem.endpoints import Endpoints
from mlsbmp.protocols import Array

_LAZY_TRIES = 3


@functools.cache
def attached_class(kind: type) -> type:
    """Return the subclass that a setup of some class becomes."""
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
        self._attached().graph.fill(plannerData)

    def setPlanner(self, planner: Any) -> None:
        wire(self, planner, self._attached().components)

    def setPlannerAllocator(self: Any, allocator: Callable[[Any], Any]) -> None:
        self.setPlanner(allocator(self.getSpaceInformation()))

    def setup(self: Any) -> None:
        self._before.setup(self)
        with contextlib.suppress(RuntimeError):  # It may have no start yet.
            self.getPlanner().checkValidity()  # Which sets it up, unless it is.

    def solve(self: Any, *arguments: Any, **keywords: Any) -> Any:
        attached = self._attached()
        attached.time_checker(self.getProblemDefinition())
        seconds = arguments[0] if arguments else keywords.get("time")
        attached.seconds = max(0.0, float(seconds)) if isinstance(seconds, Real) else None
        if attached.seconds is not None and self._before.solve is og.SimpleSetup.solve:
            # Our planner keeps the time itself, so OMPL need not start a thread to watch it.
            arguments, keywords = (ob.plannerNonTerminatingCondition(), *arguments[1:]), {}
        try:
            return solved_by(
                attached,
                lambda: wire(self, None, attached.components),  # The checker may be another.
                lambda: self._before.solve(self, *arguments, **keywords),
            )
        finally:
            attached.seconds = None

    def simplifySolution(self: Any, duration: Any = 0.0, *, ptc: Any = None) -> None:
        """Simplify on the proxy, or as OMPL does; keep the outcome only if it is valid."""
        limit, attached = duration if ptc is None else ptc, self._attached()
        if not self.haveSolutionPath():
            self._before.simplifySolution(self, limit)
            return
        path = self.getSolutionPath()
        if not attached.alone:
            space, proxy = script_space(self.getSpaceInformation()), attached.proxy
            before = space.from_path(path)
            if attached.shortened is not None and np.array_equal(before, attached.shortened):
                return
            if proxy is not None and minimises_length(self.getProblemDefinition()):
                budget = Budget.until((limit or math.inf) if isinstance(limit, Real) else limit)
                scorer = scorer_in(space, proxy, before[[0, -1]], attached.interceptor)
                path.assign(space.to_path(_shortened_on(scorer, space, before, budget)))
                return
            if attached.was_lazy and _simplified_lazily(self, limit, space, attached.interceptor):
                return
        _simplified(self, limit, contextlib.nullcontext())


def _simplified(setup: Any, limit: Any, checking: contextlib.AbstractContextManager) -> bool:
    """Run OMPL's simplifier in a context. Keep its path only if that is valid, and say if it is."""
    valid, before = False, og.PathGeometric(path := setup.getSolutionPath())
    try:
        with checking:
            setup._before.simplifySolution(setup, limit)
        valid = path.check()  # OMPL only warns when its simplifier leaves a path in contact.
    finally:
        if not valid:
            path.assign(before)
    return valid


def _simplified_lazily(setup: Any, limit: Any, space: OmplSpace, interceptor: Any) -> bool:
    """Run OMPL's simplifier on lazy checks, which are closer at each try."""
    states = LazyStates(space, space.resolution, interceptor.timed, None, 0)
    interceptor.layout = space
    try:
        for _ in range(_LAZY_TRIES if not limit else 1):
            if _simplified(setup, limit, interceptor.answered_by(states)):
                return True
            states.contradicted_at(interceptor.last_rejected())
    finally:
        interceptor.layout = None
    return False


def _shortened_on(scorer: ProxyScorer, space: OmplSpace, path: Array, budget: Budget) -> Array:
    ends = path[[0, -1]]
    query_proxy = scorer.for_query()
    with Query(None, UserValidator(space), Endpoints(space, ends), budget, 0) as query:
        trees = TreeSearch(query)
        short = trees.shortened(query_proxy.motion_check, path)
        found = None if np.array_equal(short, path) else verified(trees, query_proxy, short)
        if found is None:  # The proxy is of no use here.
            found = trees.shortened(query.validator.motion_check, path)
            found = None if query.offer(found) else found
    return found if found is not None and space.length(found) < space.length(path) else path
