"""``ompl:<name>``: a stock OMPL planner and its simplifier, under our validator.

There is a ``Planner`` for each of OMPL's, under the same name, whose parameters are its setters.
"""

import math
import re
from dataclasses import replace
from time import perf_counter
from typing import Any, ClassVar

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.attach.anytime import ANYTIME
from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.attach.injection import INJECTIONS, has_informed_samples
from mlsbmp.bridge.poses import has_ompl_form, to_ompl
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import PLANNERS, seeded, silenced, stock_setup
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.native.calls import ask_python
from mlsbmp.planners.core import tree_search
from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array

_SHARE, _MAY_BE_ZERO = re.compile("bias|fraction|threshold|score"), re.compile("bias|prune|range")
# PRMstar refuses its setter, and ordered samples that are not informed crash OMPL.
_UNUSABLE = re.compile(r"PRMstar |\w+ ordered_sampling|SORRTstar (focus_search|informed_sampling)")


class _StockPlanner(Planner):
    """Each time that the stock planner asks whether to stop counts as an iteration."""

    complete = False  # A goal bias of 1, or a fixed number of samples, can see to that.
    reports_checks = True
    kernels = (*tree_search.KERNELS, ask_python)
    setters: ClassVar[dict[str, str]]
    """The method of OMPL's that sets each parameter."""

    proxy: Any = None

    def unsuited(self, problem: Problem) -> str | None:
        if reason := super().unsuited(problem):
            return reason
        space, kind = problem.space, getattr(og, self.name.removeprefix("ompl:"))
        if not has_ompl_form(space):
            return f"{self.name} cannot plan in a {type(space).__name__}; use rrt-connect"
        if space.flat:
            return None
        states = to_ompl(space)
        if "KPIECE" in self.name and type(states) in (ob.CompoundStateSpace, ob.TimeStateSpace):
            with silenced():
                states.setup()
            if not states.hasDefaultProjection():
                return f"{self.name} needs a default projection, which this space lacks"
        informed = issubclass(kind, og.InformedRRTstar | og.BITstar | og.AORRTC)
        if informed and problem.minimises_length and not has_informed_samples(states):
            where = type(states).__name__
            return f"{self.name} has no informed samples in a {where}; use informed-rrtstar"
        return None

    def solve(self, query: Query) -> None:
        def should_stop() -> bool:
            if query.done:
                return True
            query.samples += 1
            return False

        line, budget = np.array([query.start, query.goal]), query.budget
        if math.dist(*line) < 1e-6 and not query.offer(line):
            return  # The informed planners fail on an ellipse whose foci coincide.
        with seeded(query.seed):
            setup = self._setup(query, line)
            roles = ("sampler", "proxy", "cost_to_go", "stop")
            parts = map(self.component, roles)
            attached = attach(setup, *parts, seed=query.seed, lazy=False)
            attached.bound_to = query.problem
            attached.limit = TimeLimit(budget.spent, budget.deadline, frees_graph=True)
            query.lap("prepare")
            before = perf_counter() - budget.began
            setup.solve(ob.PlannerTerminationCondition(should_stop))
            query.lap("search")
            stats = attached.stats
            # A script's checker is called directly, so our validator has not counted those calls.
            unseen = stats.exact_checks * hasattr(query.validator, "install_in")
            query.absorb(replace(stats, iterations=0, exact_checks=unseen))
            for step in stats.progress:
                query.progress.append(step._replace(seconds=before + step.seconds))
            # It is offered at once, as the time may run out on the proof of a simplified one.
            if not setup.haveExactSolutionPath() or query.offer(path := _path_in(setup, query)):
                return
            attached.graph.clear()  # Now, since simplifying may take all the time that is left.
            if query.simplify and not np.array_equal(
                short := self._short(setup, query, path), path
            ):
                query.offer(short, replaces=True)

    def _setup(self, query: Query, line: Array) -> Any:
        name, endpoints = self.name.removeprefix("ompl:"), query.endpoints
        values = ((setter, getattr(self, key)) for key, setter in self.setters.items())
        settings = [(setter, value) for setter, value in values if value is not None]
        if name.startswith("PRM"):  # It hangs on several goals.
            ends, starts = line, 1
        else:
            ends, starts = endpoints.states, endpoints.start_count
        given = query.budget.target, settings, query.problem, starts
        return stock_setup(name, query.space, ends, query.validator, *given)

    def _short(self, setup: Any, query: Query, path: Array) -> Array:
        """Return OMPL's simplification; or ours, which takes a moment, if the time is up."""
        if query.budget.spent():
            return query.shortened(path) if query.problem.minimises_length else path
        until = ob.PlannerTerminationCondition(query.budget.spent)
        if self.proxy is None:  # The setup's own call would finish a round, however late it gets.
            setup.getPathSimplifier().simplify(setup.getSolutionPath(), until, atLeastOnce=False)
        else:
            setup.simplifySolution(until)
        query.lap("shortcut")
        return _path_in(setup, query)


def _path_in(setup: Any, query: Query) -> Array:
    path = Layout(setup.getSpaceInformation()).from_path(setup.getSolutionPath())
    # OMPL is content with a rounding error from a goal.
    path[-1] = min(query.goals, key=lambda goal: query.space.distance(path[-1], goal))
    return path


def _planner_class(name: str) -> type:
    """Return the class for a stock planner, with a field for each setter: ``goal_bias``, say.

    The bindings' ``params()`` cannot be called, so the setters' signatures are read.
    """
    kind, setters = getattr(og, name), {}
    roles = ["sampler", "cost_to_go"] * (kind in INJECTIONS) + ["stop"] * issubclass(kind, ANYTIME)
    fields: dict[str, Any] = dict.fromkeys(roles)
    for setter in sorted(set(dir(kind)) - set(dir(ob.Planner))):
        signature = getattr(kind, setter).__doc__ or ""
        if found := re.match(r"set(\w+)\(self, \w+: (bool|int|float)\)", signature):
            key = "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z][a-z]+", found[1])).lower()
            least, most = 0 if _MAY_BE_ZERO.search(key) else 1e-9, 1 if _SHARE.search(key) else 1e9
            if not _UNUSABLE.match(f"{name} {key}"):
                setters[key] = setter
                fields[key] = {
                    "bool": parameter(None, kind=bool),
                    "int": parameter(None, 1, 10**6, kind=int),
                    "float": parameter(None, least, most, kind=float),
                }[found[2]]
    declared: dict[str, Any] = {"name": f"ompl:{name}", "setters": setters, "__module__": __name__}
    declared |= {"__doc__": f"OMPL's {name}, on our validator."}
    declared["reproducible"] = not issubclass(kind, og.PRM)  # It searches in a second thread.
    annotations = {"__annotations__": dict.fromkeys(fields, Any)}
    return type(name, (_StockPlanner,), declared | fields | annotations)


globals().update({name: _planner_class(name) for name in PLANNERS})
