"""``ensemble``: the planners that a selector picks, in slices of time or side by side.

It returns the first path that one of them has proven. In the first round, the selector chooses
again after each slice. Later rounds repeat its planners for longer, until the time is up. Whatever
the selector says, a complete planner has a share of every round.
"""

import collections
import itertools
import math
import weakref
from collections.abc import Iterable, Iterator, Sequence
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
from mlsbmp.selection.recorded_runs import Pick
from mlsbmp.selection.selector import KERNELS, Selector

STAND_IN = "the default planner"

_GROWTH = 4.0  # Of each round over the last.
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
                if not (entry.is_foreign or (one := entry.planner_for(problem)).unsuited(problem)):
                    solve(problem, one, entry.asking(0.0, 0, None))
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
            if problem.derive() and budget.deadline is not None:
                budget.restart(budget.seconds)
            if self.workers == 1 and budget.iterations == budget.ENDLESS:
                runs = turns.by_the_clock(selector)
            else:
                picks = turns.merged(selector.choose(problem, budget.seconds * self.workers))
                query.lap("choose")
                alone = self.workers == 1
                runs = (
                    turns.by_iterations(picks) if alone else turns.side_by_side(picks, self.workers)
                )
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


def _shares_of_the_rest(turns: Sequence[Pick]) -> list[float]:
    """Return each pick's share of the seconds that it and the later ones have."""
    return [
        pick.seconds / sum(later.seconds for later in turns[k:]) for k, pick in enumerate(turns)
    ]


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

    def _suits(self, name: str) -> bool:
        problem = self._query.problem
        return not self._pool[name].planner_for(problem).unsuited(problem)

    def merged(self, picks: Iterable[Pick]) -> list[Pick]:
        """Return one pick for each planner that suits the problem, with all of its seconds."""
        seconds = collections.defaultdict[str, float](float)
        for pick in picks:
            seconds[pick.planner] += pick.seconds
        return [
            Pick(name, seconds[name]) for name in seconds if seconds[name] and self._suits(name)
        ]

    def _backed(self, picks: Sequence[Pick], always: bool = False) -> list[Pick]:
        """Add the default planner, if no pick is complete with a fair share of the time."""
        total = sum(pick.seconds for pick in picks)
        sure = sum(pick.seconds for pick in picks if self._is_complete(pick.planner))
        if sure > _STAND_INS_SHARE * total and not always:
            return list(picks)
        share = _STAND_INS_SHARE / (1 - _STAND_INS_SHARE)
        return [*picks, Pick(STAND_IN, share * total or _FIRST_SECONDS)]

    def by_the_clock(self, selector: Selector) -> Iterator[tuple[str, Result]]:
        """Run slices of time, each with a new seed."""
        seeds = (seed % 2**63 for seed in itertools.count(self._query.seed))
        tried = list[Pick]()
        for name, seconds in itertools.chain(
            self._first_round(selector, tried), self._later(tried)
        ):
            self._query.lap("choose")
            yield name, self((name, min(seconds, self._left()), next(seeds), None))
            if not self._left():
                return

    def _first_round(self, selector: Selector, tried: list[Pick]) -> Iterator[Pick]:
        """Yield the selector's picks as the earlier ones fail, and add them to ``tried``."""
        query, runs = self._query, selector.runs_for(self._query.problem)
        alone = runs.single and self._is_complete(runs.single) and self._suits(runs.single)
        length = self._left() if alone or self._left() < 2 * runs.horizon else runs.horizon
        end, owed = perf_counter() + length, _STAND_INS_SHARE * length  # To complete planners.
        for name, seconds in runs.picks(
            lambda: selector.features_of(query.problem),
            lambda: selector.probed(query.problem, query.validator, query.budget.spent),
            lambda: end - perf_counter(),
            self._suits,
        ):
            if seconds <= 0:  # Choosing has taken the rest of the time.
                break
            if self._is_complete(name):
                owed -= seconds
            elif (seconds := min(seconds, end - perf_counter() - max(owed, 0.0))) <= 0:
                break
            tried.append(Pick(name, min(seconds, runs.horizon)))
            yield Pick(name, seconds)
        if owed > 0 or not tried:
            yield Pick(STAND_IN, max(end - perf_counter(), owed, 0.0))

    def _later(self, tried: Sequence[Pick]) -> Iterator[Pick]:
        """Yield ever longer rounds. The last one shares out all the time that is left."""
        turns, scale = self._backed(self.merged(tried), True), 1.0
        while True:
            scale *= _GROWTH
            last = self._left() < _GROWTH * scale * sum(pick.seconds for pick in turns)
            for (name, seconds), share in zip(turns, _shares_of_the_rest(turns), strict=True):
                yield Pick(name, share * self._left() if last else scale * seconds)

    def by_iterations(self, picks: Sequence[Pick]) -> Iterator[tuple[str, Result]]:
        """Share out the iterations in place of the time, so that no clock decides the path."""
        turns, iterations = self._backed(picks), self._query.budget.iterations
        for (name, _), share in zip(turns, _shares_of_the_rest(turns), strict=True):
            result = self((name, self._left(), self._query.seed, round(share * iterations)))
            iterations = max(iterations - result.stats.iterations, 0)
            yield name, result
            if not self._left():
                return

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
