"""A user's function as one of our planners."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from time import perf_counter
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp._support.seeds import global_seeds
from mlsbmp.bridge.stock import seeded
from mlsbmp.errors import InputError, shown
from mlsbmp.planners.core.budget import Budget, is_late
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.solving import rejection
from mlsbmp.problem.base import Problem
from mlsbmp.registry import declared
from mlsbmp.result import Result


def foreign_planner(code: Callable, parameters: Any) -> Planner:
    """Return a function or an OMPL class as a planner, or refuse parameters that it lacks."""
    if not isinstance(settings := {} if parameters is None else parameters, Mapping):
        raise InputError(f"parameters must be a mapping, got {shown(parameters)}")
    by_class = isinstance(code, type) and issubclass(code, ob.Planner)
    kind = (
        declared("planners.geometric.ompl_class:OmplClassPlanner") if by_class else FunctionPlanner
    )
    planner = kind(_code=code, _settings=dict(settings))
    vars(planner)["name"] = getattr(code, "__name__", type(code).__name__)
    vars(planner)["counts_iterations"] = "iterations" in planner.keywords(1).keys() - settings
    try:
        signature = inspect.signature(code)
    except ValueError:  # Compiled code may not have one.
        return planner
    try:
        signature.bind(*[None] * (1 if by_class else 3), **planner.keywords(None))
    except TypeError as error:
        form = "(si, **parameters)" if by_class else "(problem, time_limit, seed, **parameters)"
        raise InputError(f"it is called with {form}, and takes {signature}: {error}") from None
    return planner


class FunctionPlanner(Planner):
    """Calls ``function(problem, time_limit, seed)``, and verifies what it returns or yields."""

    complete = uses_endpoints = False
    _code: Any
    _settings: dict[str, Any]

    def unsuited(self, problem: Problem) -> str | None:
        return None

    def keywords(self, iterations: int | None) -> dict[str, Any]:
        """Add the limit for a function that asks for it, unless it is None and has a default."""
        with contextlib.suppress(ValueError, KeyError):
            asked = inspect.signature(self._code).parameters["iterations"]
            if iterations is not None or asked.default is asked.empty:
                return {"iterations": iterations, **self._settings}
        return self._settings

    def solve(self, query: Query) -> None:
        budget = query.budget
        with global_seeds(query.seed), seeded(query.seed):
            answer = self._call(query)
            query.records_offers = anytime = isinstance(answer, Iterator)
            for found in answer if anytime else [answer]:
                if not (query.solution and is_late(perf_counter() - budget.began, budget.seconds)):
                    _offer(query, found)
                if budget.spent() or (query.refusal and query.last_fault):
                    break

    def _call(self, query: Query) -> Any:
        budget = query.budget
        iterations = None if budget.iterations == Budget.ENDLESS else budget.iterations
        return self._code(query.problem, budget.seconds, query.seed, **self.keywords(iterations))


def _offer(query: Query, found: Any) -> None:
    """Offer one answer: None, a ``Result``, waypoints or controls. A wrong one ends the query."""
    if isinstance(found, Result):
        query.absorb(found.stats)
        query.lap.stages |= found.stats.stages
        query.progress += [] if query.records_offers else found.stats.progress
        if not (found or query.solution):
            query.give_up(found.message, found.status)
        found = found or None
    empty = isinstance(found, list | tuple | np.ndarray) and np.size(np.array(found, object)) == 0
    if found is not None and not (empty and not query.problem.kinodynamic):
        fault = query.offer(found)
        query.refusal = rejection(fault) if fault else None
