"""``ompl:<name>`` and ``attached:<name>``: a stock OMPL planner, under our validator.

Each of OMPL's planners has a ``Planner`` of both sorts, whose parameters are its setters. The first
runs as it does in a script, with OMPL's simplifier. The second runs as it does after ``attach``.
"""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import Any, ClassVar

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.attach.anytime import ANYTIME
from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.attach.injection import INJECTIONS, has_informed_samples
from mlsbmp.bridge.attach.stepping_aside import may_run_alone
from mlsbmp.bridge.bare_run import BareRun
from mlsbmp.bridge.ends import can_sample, lists_states
from mlsbmp.bridge.poses import has_ompl_form, to_ompl
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import PLANNERS, seeded, silenced, stock_setup
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.bridge.user_validator import UserValidator
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core import lazy_search, tree_search
from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.repair import verified
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array

KERNELS = (*tree_search.KERNELS, ask_python)
_SHARE, _MAY_BE_ZERO = re.compile("bias|fraction|threshold|score"), re.compile("bias|prune|range")
# PRMstar refuses its setter, and ordered samples that are not informed crash OMPL.
_UNUSABLE = re.compile(r"PRMstar |\w+ ordered_sampling|SORRTstar (focus_search|informed_sampling)")
# The others get some states of a script's goal region: they hang or fail on the region itself.
_TAKE_ANY_GOAL = (og.RRT, og.RRTstar, og.KPIECE1)
_TAKE_SAMPLED_GOALS = (*_TAKE_ANY_GOAL, og.RRTConnect, og.BKPIECE1, og.LBKPIECE1)


class _StockPlanner(Planner):
    """Each time that the stock planner asks whether to stop counts as an iteration."""

    reports_checks = True
    kernels = KERNELS
    ompl_class: ClassVar[type]
    setters: ClassVar[dict[str, str]]
    """The method of OMPL's that sets each parameter."""
    _projection: Any = None  # In place of the space's.

    @property
    def complete(self) -> bool:  # type: ignore[override]
        """It is, unless it draws a fixed number of samples, or only ever samples the goal."""
        return self.ompl_class not in (og.FMT, og.BFMT) and getattr(self, "goal_bias", 0) != 1

    def unsuited(self, problem: Problem) -> str | None:
        if reason := super().unsuited(problem):
            return reason
        space, kind = problem.space, self.ompl_class
        if not has_ompl_form(space):
            return f"{self.name} cannot plan in a {type(space).__name__}; use rrt-connect"
        objective = getattr(problem, "objective", None)
        if (
            issubclass(kind, og.PRM)
            and objective
            and not type(objective).__module__.startswith("ompl.")
        ):
            return f"{self.name} hangs on an objective written in Python; use RRTstar"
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
            parts = {r: part for r in self.roles if (part := self.component(r)) is not None}
            limit = TimeLimit(budget.spent, budget.deadline, frees_graph=True)
            is_script = isinstance(query.validator, UserValidator)
            if (
                is_script
                and not (parts or self._is_lazy(query))
                and may_run_alone(setup.getPlanner())
            ):
                self._solve_bare(query, setup, should_stop, limit)
            else:
                self._solve_attached(query, setup, should_stop, limit, parts)

    def _is_lazy(self, query: Query) -> bool:
        return False

    def _solve_bare(
        self, query: Query, setup: Any, should_stop: Callable[[], bool], limit: TimeLimit
    ) -> None:
        run = BareRun(setup, query.problem.checker(), query.validator)
        query.lap("prepare")
        run.solve(should_stop, limit)
        query.lap("search")
        if setup.haveExactSolutionPath():
            path = _path_in(setup, query)
            setup.getPlanner().clear()  # Now, since simplifying may take all the time that is left.
            run.prove(short := self._short(setup, query, path) if query.simplify else path)
            if query.offer(short):
                # The part of a motion that KPIECE has kept is checked at other states when alone.
                verified(TreeSearch(query, uses_sampler=False), None, path)
        query.exact_checks += run.checks

    def _solve_attached(
        self,
        query: Query,
        setup: Any,
        should_stop: Callable[[], bool],
        limit: TimeLimit,
        parts: dict[str, Any],
    ) -> None:
        budget, lazy = query.budget, self._is_lazy(query)
        if not lazy:
            parts.pop("experience", None)
        attached = attach(setup, **parts, seed=query.seed, lazy=lazy)
        attached.within, attached.limit = query, limit
        query.lap("prepare")
        now = perf_counter()
        # Lazy checks finish a first path after a condition has held, but not after a time limit.
        if timed := lazy and budget.iterations == budget.ENDLESS and budget.deadline is not None:
            attached.seconds = max(budget.deadline - now, 0.0)
            og.SimpleSetup.solve(setup, ob.plannerNonTerminatingCondition())
        else:
            setup.solve(ob.PlannerTerminationCondition(should_stop))
        query.lap("search")
        stats = attached.stats
        query.absorb(replace(stats, iterations=stats.iterations * timed, exact_checks=0))
        query.progress += stats.progress
        # It is offered at once, as the time may run out on the proof of a simplified one.
        if setup.haveExactSolutionPath() and not query.offer(path := _path_in(setup, query)):
            attached.graph.clear()  # Now, since simplifying may take all the time that is left.
            if query.simplify and not np.array_equal(
                short := self._short(setup, query, path), path
            ):
                query.offer(short, replaces=True)
        if attached.interceptor and isinstance(query.validator, UserValidator):
            query.exact_checks += attached.interceptor.all_checks  # Our validator saw none of them.

    def _setup(self, query: Query, line: Array) -> Any:
        name, endpoints, space = self.ompl_class.__name__, query.endpoints, query.space
        values = ((setter, getattr(self, key)) for key, setter in self.setters.items())
        settings = [(setter, value) for setter, value in values if value is not None]
        if name.startswith("PRM"):  # It hangs on several goals.
            ends, starts = line, 1
        else:
            ends, starts = endpoints.states, endpoints.start_count
        # OMPL's lengths have no weights, so one this short is surely short enough.
        target = query.budget.target / (space.weights.max() if space.is_weighted else 1.0)
        given = target, settings, query.problem, starts
        setup = stock_setup(name, space, ends, query.validator, *given)
        if isinstance(query.validator, UserValidator):
            self._follow_script(setup, query)
        return setup

    def _follow_script(self, setup: Any, query: Query) -> None:
        """Give the planner what it would have in the script: its projection, and the whole goal."""
        planner, states = setup.getPlanner(), setup.getStateSpace()
        if hasattr(planner, "setProjectionEvaluator"):
            projection = self._projection or planner.getProjectionEvaluator()
            if type(projection) is ob.RealVectorRandomLinearProjectionEvaluator:
                projection = type(projection)(states, projection.getDimension())  # For this seed.
            planner.setProjectionEvaluator(projection)
            planner.setup()
        goal = query.problem.ompl_goal
        takers = _TAKE_SAMPLED_GOALS if can_sample(goal) else _TAKE_ANY_GOAL
        if not lists_states(goal) and self.ompl_class in takers:
            setup.setGoal(goal)

    def _short(self, setup: Any, query: Query, path: Array) -> Array:
        """Return OMPL's simplification; or ours, which takes a moment, if the time is up."""
        if query.budget.spent() or query.problem.motion_cost:  # OMPL's would go by the length.
            return query.shortened(path) if query.problem.minimises_length else path
        until = ob.PlannerTerminationCondition(query.budget.spent)
        if self.component("proxy") is not None or self._is_lazy(query):
            setup.simplifySolution(until)
        else:  # The setup's own call would finish a round, however late it gets.
            setup.getPathSimplifier().simplify(setup.getSolutionPath(), until, atLeastOnce=False)
        query.lap("shortcut")
        return _path_in(setup, query)


class _AttachedPlanner(_StockPlanner):
    """It never steps aside for a quick checker, since the clock would then decide its path."""

    def prepare_for(self, problem: Problem) -> None:
        super().prepare_for(problem)
        if problem.is_black_box:
            load(*lazy_search.KERNELS)

    def _is_lazy(self, query: Query) -> bool:
        """Like ``attach``, it leaves alone a validator that proves whole motions."""
        return isinstance(query.validator, UserValidator)


def _path_in(setup: Any, query: Query) -> Array:
    path = Layout(setup.getSpaceInformation()).from_path(setup.getSolutionPath())
    if not ((contains := query.endpoints.contains) and contains(path[-1])):
        # OMPL is content with a rounding error from a goal.
        path[-1] = min(query.goals, key=lambda goal: query.space.distance(path[-1], goal))
    return path


def _planner_class(name: str, is_attached: bool) -> type:
    """Return the class for a stock planner, with a field for each setter: ``goal_bias``, say.

    The bindings' ``params()`` cannot be called, so the setters' signatures are read.
    """
    kind, setters = getattr(og, name), {}
    roles = ["sampler", "cost_to_go"] * (kind in INJECTIONS) + ["stop"] * issubclass(kind, ANYTIME)
    fields: dict[str, Any] = dict.fromkeys([*roles, "experience" if is_attached else "proxy"])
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
    prefix, base = ("attached", _AttachedPlanner) if is_attached else ("ompl", _StockPlanner)
    declared: dict[str, Any] = {"name": f"{prefix}:{name}", "ompl_class": kind, "setters": setters}
    how = "as attach runs it, on lazy checks" if is_attached else "on our validator"
    declared |= {"__doc__": f"OMPL's {name}, {how}.", "__module__": __name__}
    declared["reproducible"] = not issubclass(kind, og.PRM)  # It searches in a second thread.
    annotations = {"__annotations__": dict.fromkeys(fields, Any)}
    return type("Attached" * is_attached + name, (base,), declared | fields | annotations)


for _name in PLANNERS:
    globals()[_name] = _planner_class(_name, is_attached=False)
    globals()[f"Attached{_name}"] = _planner_class(_name, is_attached=True)
