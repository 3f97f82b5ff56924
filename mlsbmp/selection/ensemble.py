"""``ensemble``: the planners that a selector picks, in slices of time or side by side.

It returns the first path that one of them has proven. Whatever the selector says, a complete
planner has a share of every round, and rounds grow until the time is up.
"""

import math
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

from mlsbmp._support.parallel.job import Job
from mlsbmp._support.values import instance
from mlsbmp.errors import InputError, ModelError, located
from mlsbmp.planners.core.choice import Entry
from mlsbmp.planners.core.components import binds
from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.solving import delegate, rejection, solve, unsolved
from mlsbmp.problem.base import Problem
from mlsbmp.problem.endpoints import Refusal
from mlsbmp.result import Result, Stats, Status
from mlsbmp.selection.selector import KERNELS, Pick, Selector

STAND_IN = "the default planner"

_HEADROOM, _GROWTH = 2.0, 4.0  # The first round over what is expected; each over the last.
_STAND_INS_SHARE, _FIRST_SECONDS = 0.25, 0.05
_pools: "weakref.WeakKeyDictionary[Any, dict]" = weakref.WeakKeyDictionary()


class EnsemblePlanner(Planner):
    """Runs the planners that a learned selector picks for the query.

    Attributes:
        selector: A model from ``train("ensemble")``; by default the shipped one.
        workers: With more than one, the planners run side by side in that many processes.
    """

    name = "ensemble"
    uses_endpoints = False
    kernels = KERNELS

    selector: Any = None
    workers: int = parameter(1, 1, 1024)

    def unsuited(self, problem: Problem) -> str | None:
        return None

    def prepare_for(self, problem: Problem) -> None:
        super().prepare_for(problem)
        if _has_a_goal(problem) and not binds(self.selector):
            self._pool(problem)

    def _pool(self, problem: Problem) -> tuple[Selector, dict[str, Entry]]:
        """Return the selector and its planners, with all of them compiled, fitted and loaded."""
        selector = Selector.shipped() if self.selector is None else self.selector
        if not hasattr(selector, "runs_for") or isinstance(selector, type):
            instance(selector, Selector, "selector")
        names, known = selector.runs_for(problem).planners, _pools.setdefault(selector, {})
        if (family := problem.family) not in known:
            pool = {name: _member(selector, name) for name in names}
            pool[STAND_IN] = Entry.of("default")
            for entry in pool.values():
                if not entry.is_foreign:
                    solve(problem, entry.planner_for(problem), entry.asking(0.0, 0, None))
            selector.choose(problem, 0.0)
            known[family] = pool
        return selector, known[family]

    def solve(self, query: Query) -> None:
        problem, budget = query.problem, query.budget
        if not _has_a_goal(problem):  # The default planner says why.
            turns = _Turns(query, {STAND_IN: Entry.of("default")})
            runs = iter([(STAND_IN, turns((STAND_IN, budget.seconds, query.seed, None)))])
        else:
            selector, pool = self._pool(problem)
            turns = _Turns(query, pool)
            picks = selector.choose(problem, budget.seconds * self.workers)
            if problem.derive() and budget.deadline is not None:
                budget.restart(budget.seconds)
            query.lap("choose")
            if self.workers > 1:
                runs = turns.side_by_side(picks, self.workers)
            else:
                runs = turns.in_slices(picks)
        for name, result in runs:
            query.lap(name)
            if result.status is not Status.TIMEOUT:
                _adopt(query, name, result)
                break
        query.fallbacks += STAND_IN in query.lap.stages


def _has_a_goal(problem: Problem) -> bool:
    """Say whether there is a goal state for the selector to look at. A pose may have none."""
    try:
        return problem.goal is not None
    except InputError:
        return False


def _adopt(query: Query, name: str, result: Result) -> None:
    """End a query with the result of one of the planners."""
    query.tree, query.route, query.guidance = result.tree, result.route, result.guidance
    if not result:
        query.refusal = Refusal(result.status, result.message, result.nearest)
    elif not query.solution and (fault := query.offer(result)):  # It is from another process.
        query.refusal = rejection(fault)
    query.remark = f" by {name}"


def _member(selector: Selector, name: str) -> Entry:
    if selector.planners[name] is None:
        raise ModelError(
            f"the selector's planner {name!r} has code or a model of yours, which its file does "
            f"not hold: give selector.using({{{name!r}: ...}}), or train it without that planner"
        )
    with located(f"the selector's planner {name!r}"):
        if (entry := Entry.of(selector.planners[name])).options["planner"] == EnsemblePlanner.name:
            raise InputError("is an ensemble itself")
    return entry


class _Turns(Job):
    """The runs of one query. A task is a planner's name, seconds, a seed and iterations."""

    def __init__(self, query: Query, pool: dict[str, Entry]) -> None:
        self._query, self._pool, budget = query, pool, query.budget
        self._iterations = None if budget.iterations == budget.ENDLESS else budget.iterations

    def _left(self) -> float:
        budget = self._query.budget
        return 0.0 if budget.spent() else max((budget.deadline or math.inf) - perf_counter(), 0.0)

    def _is_complete(self, name: str) -> bool:
        planner = self._pool[name].planner_for(self._query.problem)
        return planner.complete and getattr(planner, "fallback", True)

    def __call__(self, task: tuple[str, float, int, int | None]) -> Result:
        (name, seconds, seed, iterations), query = task, self._query
        entry, problem = self._pool[name], query.problem
        # The first path will do, and the margin is the problem's by now.
        asked: dict[str, Any] = {"simplify": query.simplify, "keep_tree": query.keeps_tree}
        asked["margin"] = 0.0
        request = entry.asking(seconds, seed, iterations, target_cost=math.inf, **asked)
        result = delegate(query, entry.planner_for(problem), request)
        if result.status is Status.INVALID_PATH:
            query.fallbacks += 1
            return replace(result, status=Status.TIMEOUT)
        return result

    def seconds(self, task: Any) -> float:
        return task[1] + 1.0

    def failed(self, task: Any, failure: Any) -> Result:
        stats = Stats(failure.seconds, fallbacks=1)
        return unsolved(self._query.problem, Refusal(Status.TIMEOUT, "it failed"), stats)

    def _backed(self, picks: Sequence[Pick], always: bool = False) -> list[Pick]:
        """Add the default planner, if no pick is complete with a fair share of the time."""
        total = sum(pick.seconds for pick in picks)
        sure = sum(pick.seconds for pick in picks if self._is_complete(pick.planner))
        if sure > _STAND_INS_SHARE * total and not always:
            return list(picks)
        share = _STAND_INS_SHARE / (1 - _STAND_INS_SHARE)
        return [*picks, Pick(STAND_IN, share * total or _FIRST_SECONDS)]

    def in_slices(self, picks: Sequence[Pick]) -> Iterator[tuple[str, Result]]:
        """With a number of iterations, share out those, so that no clock decides the path."""
        turns, scale, seed = self._backed(picks), _HEADROOM, self._query.seed
        iterations = self._iterations
        while True:
            total = sum(pick.seconds for pick in turns)
            last = iterations is not None or self._left() < _GROWTH * scale * total
            for k, (name, seconds) in enumerate(turns):
                share = seconds / sum(pick.seconds for pick in turns[k:])
                if iterations is None:
                    limit = share * self._left() if last else min(scale * seconds, self._left())
                    yield name, self((name, limit, seed, None))
                else:
                    result = self((name, self._left(), seed, round(share * iterations)))
                    iterations = max(iterations - result.stats.iterations, 0)
                    yield name, result
                if not self._left():
                    return
            if iterations is not None:
                return
            turns, scale, seed = self._backed(picks, True), _GROWTH * scale, (seed + 1) % 2**63

    def side_by_side(self, picks: Sequence[Pick], workers: int) -> Iterator[tuple[str, Result]]:
        """Give each planner a forked process and all the time. Spare workers take other seeds."""
        from mlsbmp._support.parallel.pool import Pool

        names = [pick.planner for pick in sorted(picks, key=lambda pick: -pick.seconds)][:workers]
        if len(names) < workers or not any(self._is_complete(name) for name in names):
            names = [*names[: workers - 1], STAND_IN]
        seed, iterations = self._query.seed, self._iterations
        turns = (divmod(k, len(names)) for k in range(workers))
        tasks = ((names[k], self._left(), (seed + turn) % 2**63, iterations) for turn, k in turns)
        with Pool(self, workers) as pool:
            for task, result in pool.map(tasks):
                if result.status is not Status.TIMEOUT:
                    pool.close()
                self._query.absorb(result.stats)  # That was done in another process.
                yield task[0], result
