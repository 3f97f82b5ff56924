"""``ensemble``: the planners that a selector picks, in slices of time or side by side.

It returns the first path that one of them has proven. Whatever the selector says, a complete
planner has a share of every round, and rounds grow until the time is up.
"""

import math
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from time import perf_counter
from typing import Any

from mlsbmp._support.parallel.job import Job
from mlsbmp._support.values import instance
from mlsbmp.errors import InputError, ModelError, located
from mlsbmp.planners.core import methods as registry
from mlsbmp.planners.core.answers import timeout
from mlsbmp.planners.core.entry import Entry
from mlsbmp.planners.core.foreign import Rejected, run_own
from mlsbmp.planners.core.request import Request
from mlsbmp.planners.core.solving import prepare, solve, with_margin_in_robot
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.result import Result, Stats, Status
from mlsbmp.selection.features import kind_of
from mlsbmp.selection.selector import Pick, Selector

STAND_IN = "the default planner"

_HEADROOM, _GROWTH = 2.0, 4.0  # The first round over what is expected; each over the last.
_STAND_INS_SHARE, _FIRST_SECONDS = 0.25, 0.05
_COUNTS = [own.name for own in fields(Stats) if own.type is int]
_pools: "weakref.WeakKeyDictionary[Selector, dict]" = weakref.WeakKeyDictionary()


def answer(problem: Problem, request: Request) -> Result:
    """Run any of our planners."""
    if registry.find(request.planner, problem, request.given)[0] != registry.ENSEMBLE:
        return solve(problem, request)
    try:
        _ = problem.goal  # The selector looks at one.
    except InputError:
        return solve(problem, replace(request, planner=None, parameters=None, given={}))
    selector, pool, workers = ready(problem, request)
    began = chosen = perf_counter()
    if isinstance(problem, MapProblem):  # As ever, what is derived from a map is not limited.
        problem, request = with_margin_in_robot(problem, request)
        _, chosen = problem.grids.coarse, perf_counter()
    turns = _Turns(problem, request, pool, chosen + request.time_limit)
    picks = selector.choose(problem, request.time_limit * workers, request.margin)
    stages, results = {"prepare": chosen - began, "choose": perf_counter() - chosen}, list[Result]()
    for name, result in (
        turns.side_by_side(picks, workers) if workers > 1 else turns.in_slices(picks)
    ):
        stages[name] = stages.get(name, 0.0) + result.stats.seconds
        results.append(result)
        if result.status is not Status.TIMEOUT:
            break
    counts: dict[str, Any] = {
        key: sum(getattr(own.stats, key) for own in results) for key in _COUNTS
    }
    counts["fallbacks"] += STAND_IN in stages
    stats = Stats(perf_counter() - began, stages=stages, **counts)
    if results[-1].status is Status.TIMEOUT:
        return timeout(problem, stats, request)
    return replace(result, stats=stats, message=f"solved by {name}" if result else result.message)


def ready(problem: Problem, request: Request) -> tuple[Selector, dict[str, Entry], int]:
    """Return the selector, its planners and the workers, with all compiled, fitted and loaded."""
    workers = prepare(problem, request)[1].get("workers", 1)
    if (selector := request.given.get("selector")) is None:
        selector = Selector.shipped()
    names = instance(selector, Selector, "selector").memory_for(problem).planners
    known = _pools.setdefault(selector, {})
    key = kind_of(problem), isinstance(problem, ArmProblem) and problem.robot.fingerprint
    if key not in known:
        pool = {name: _member(selector, name) for name in names} | {STAND_IN: Entry.of("default")}
        for entry in pool.values():
            if entry.own is None:
                solve(problem, entry.asking(0.0, 0, None))
        selector.choose(problem, 0.0)
        known[key] = pool
    return selector, known[key], workers


def _member(selector: Selector, name: str) -> Entry:
    if selector.planners[name] is None:
        raise ModelError(
            f"the selector's planner {name!r} has code or a model of yours, which its file does "
            f"not hold: give selector.using({{{name!r}: ...}}), or train it without that planner"
        )
    with located(f"the selector's planner {name!r}"):
        if (entry := Entry.of(selector.planners[name])).request.planner == registry.ENSEMBLE:
            raise InputError("is an ensemble itself")
    return entry


def is_complete(entry: Entry) -> bool:
    name = entry.request.planner
    known = entry.own is None and (name is None or registry.METHODS[name].complete)
    return known and entry.request.given.get("fallback", True)


class _Turns(Job):
    """The runs of one query. A task is a planner's name, seconds, a seed and iterations."""

    def __init__(self, problem: Problem, request: Request, pool: dict, deadline: float) -> None:
        self._problem, self._request, self._pool, self._deadline = problem, request, pool, deadline

    def _left(self) -> float:
        return max(self._deadline - perf_counter(), 0.0)

    def __call__(self, task: tuple[str, float, int, int | None]) -> Result:
        (name, *limits), asked, began = task, self._request, perf_counter()
        own = {key: getattr(asked, key) for key in ("simplify", "margin", "padded", "keep_tree")}
        request = (entry := self._pool[name]).asking(*limits, target_cost=math.inf, **own)
        if entry.own is None:
            return solve(self._problem, request)
        try:
            return run_own(entry.own, self._problem, request)
        except Rejected:
            return timeout(self._problem, Stats(perf_counter() - began, fallbacks=1), request)

    def seconds(self, task: Any) -> float:
        return task[1] + 1.0

    def failed(self, task: Any, failure: Any) -> Result:
        return timeout(self._problem, Stats(failure.seconds, fallbacks=1), self._request)

    def _backed(self, picks: Sequence[Pick], always: bool = False) -> list[Pick]:
        """Add the default planner, if no pick is complete with a fair share of the time."""
        total = sum(pick.seconds for pick in picks)
        sure = sum(pick.seconds for pick in picks if is_complete(self._pool[pick.planner]))
        if sure > _STAND_INS_SHARE * total and not always:
            return list(picks)
        share = _STAND_INS_SHARE / (1 - _STAND_INS_SHARE)
        return [*picks, Pick(STAND_IN, share * total or _FIRST_SECONDS)]

    def in_slices(self, picks: Sequence[Pick]) -> Iterator[tuple[str, Result]]:
        """With a number of iterations, share out those, so that no clock decides the path."""
        turns, scale, seed = self._backed(picks), _HEADROOM, self._request.seed
        iterations = self._request.iterations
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

        names = [pick.planner for pick in sorted(picks, key=lambda own: -own.seconds)][:workers]
        if len(names) < workers or not any(is_complete(self._pool[name]) for name in names):
            names = [*names[: workers - 1], STAND_IN]
        seed, iterations = self._request.seed, self._request.iterations
        tasks = (
            (names[k % len(names)], self._left(), (seed + k // len(names)) % 2**63, iterations)
            for k in range(workers)
        )
        with Pool(self, workers) as pool:
            for task, result in pool.map(tasks):
                if result.status is not Status.TIMEOUT:
                    pool.close()
                yield task[0], result
