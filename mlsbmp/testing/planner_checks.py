"""``check_planner``: the promises that every planner keeps."""

import ctypes
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mlsbmp._support.values import non_negative
from mlsbmp.api import plan
from mlsbmp.errors import InputError, ModelError
from mlsbmp.planners.core.choice import Entry
from mlsbmp.problem.base import Problem
from mlsbmp.result import Result
from mlsbmp.testing.models import bad_models
from mlsbmp.testing.problems import CLOSED, IN_THE_WALL, KINDS, START
from mlsbmp.testing.promises import promised, require, require_valid, suited

_MARGIN, _FEW_ITERATIONS = 0.1, 50
_SHORT_LIMIT, _OVERRUN, _FIRST_TRY = 0.05, 1.0, 1.0  # Seconds.
_HAVE_NO_PROTOCOL = ("heuristic", "latent", "selector")
"""Roles in which each planner takes its own kind of model, and may refuse the others."""


def check_planner(planner: Any, problems: Any = None, *, time_limit: float = 60.0) -> list[str]:
    """Check that a planner keeps the promises that ours keep.

    On each problem it has to find a path that the independent ``judge`` accepts; give the same path
    for the same seed; and keep a time limit and an iteration limit. With each of ``bad_models`` in
    each of its roles, a planner that is ``complete`` has to find a path all the same. On the
    built-in problems it is also given a margin, equal ends, invalid ends and a closed door.

    Args:
        planner: Whatever ``plan`` takes: a name, a ``Planner``, a function or an OMPL class.
        problems: Easy problems of yours; or names of the built-in ones, which are "arm", "map",
            "script", "vehicle" and "system". By default all of those that the planner does not
            refuse; for a function, all that have no dynamics.
        time_limit: The seconds after which a query counts as unsolved.

    Returns:
        The names of the problems that it was checked on.

    Raises:
        ContractError: At the first broken promise. It is an ``AssertionError``.
        InputError: If the planner suits none of the built-in problems.
    """
    entry, time_limit = Entry.of(planner), non_negative(time_limit, "time_limit")

    def probe(problem: Problem) -> None:
        if entry.is_foreign and problem.kinodynamic:
            raise InputError("a function gets a problem with dynamics only if you name one")
        plan(problem, planner, 0.0)

    chosen = suited(problems, "the planner", probe)
    for name, problem in chosen.items():
        _PlannerChecks(entry, name, problem, time_limit).run()
    return list(chosen)


class _PlannerChecks:
    """The checks of one planner on one problem."""

    def __init__(self, entry: Entry, name: str, problem: Problem, time_limit: float) -> None:
        self._name, self._problem, self._time_limit = name, problem, time_limit
        self._planner = entry.planner_for(problem)

    def run(self) -> None:
        problem, planner = self._problem, self._planner
        with self._promise("it solves an easy problem"):
            require_valid(problem, first := self._first_path(problem))
        enough = 2 * first.stats.iterations + 200
        self._check_limits()
        if planner.reproducible:
            with self._promise("the same seed and iterations give the same path"):
                self._check_seed(enough)
        if self._name in KINDS:
            self._check_special_cases()
        for role in planner.roles:
            for name, model in bad_models(role, problem).items():
                with self._promise(f"a bad {role} costs only time", f" with {name!r}"):
                    self._check_bad_model(role, model, enough)

    def _promise(self, promise: str, detail: str = "") -> Any:
        return promised(promise, f"{self._planner.name}, on {self._name!r}{detail},")

    def _first_path(self, problem: Problem, **options: Any) -> Result:
        """Plan until there is a path. One that uses all its time anyway first gets a little."""
        options |= {"planner": self._planner, "target_cost": math.inf}
        if not self._planner.counts_iterations:
            result = plan(problem, time_limit=_FIRST_TRY, **options)
            if result.status != "timeout":
                return result
        return plan(problem, time_limit=self._time_limit, **options)

    def _check_limits(self) -> None:
        closed = self._name in KINDS
        problem = KINDS[self._name](door=CLOSED) if closed else self._problem
        with self._promise("it keeps its time limit"), _ended_after(self._time_limit):
            began = time.thread_time()  # Which a busy machine does not lengthen.
            result = plan(problem, self._planner, _SHORT_LIMIT)
            seconds = min(time.thread_time() - began, result.stats.seconds)
            require(seconds < _SHORT_LIMIT + _OVERRUN, f"of {_SHORT_LIMIT} s it took {seconds:.1f}")
        with self._promise("a problem without a path ends unsolved"):
            require(not (closed and result), "it has solved one with a closed door")
        if self._planner.counts_iterations:
            with self._promise("it keeps its iteration limit"), _ended_after(self._time_limit):
                stats = plan(problem, self._planner, math.inf, iterations=_FEW_ITERATIONS).stats
                made = stats.iterations
                require(made <= _FEW_ITERATIONS, f"it made {made} of {_FEW_ITERATIONS}")

    def _check_seed(self, iterations: int) -> None:
        problem, counts = self._problem, self._planner.counts_iterations
        seconds = self._time_limit if counts else _FIRST_TRY
        a, b = (plan(problem, self._planner, seconds, 1, iterations=iterations) for _ in range(2))
        require_valid(problem, a, solved=False)
        if max(a.stats.seconds, b.stats.seconds) < seconds / 2:  # Or else the clock had a say.
            require(np.array_equal(a.path, b.path), f"the costs are {a.cost} and {b.cost}")

    def _check_special_cases(self) -> None:
        make = KINDS[self._name]
        with self._promise("it solves a problem whose start is its goal"):
            require_valid(problem := make(goal=START), self._first_path(problem))
        for end in ("start", "goal"):
            with self._promise(f"an invalid {end} is a status"):
                result = plan(make(**{end: IN_THE_WALL}), self._planner, _SHORT_LIMIT)
                knows = self._planner.uses_endpoints  # Otherwise any status but solved will do.
                right = result.status == f"invalid_{end}" if knows else not result
                require(right, f"it ends as {result.status}")
        if self._name != "script":  # There the checker decides the clearance.
            with self._promise("it keeps a margin"):
                result = self._first_path(self._problem, margin=_MARGIN)
                require_valid(self._problem.with_margin(0.9 * _MARGIN), result)

    def _check_bad_model(self, role: str, model: Any, iterations: int) -> None:
        problem, planner = self._problem, self._planner
        # A stop is asked only once there is a path, so the planner has to go on from its first.
        must_solve = planner.complete and getattr(planner, "fallback", True) and role != "stop"
        try:
            if must_solve:
                result = self._first_path(problem, **{role: model})
            else:
                options = {"iterations": iterations, role: model}
                result = plan(problem, planner, self._time_limit, **options)
        except ModelError:
            if role in _HAVE_NO_PROTOCOL:
                return
            raise
        require_valid(problem, result, must_solve)


class _Endless(BaseException):
    """Raised inside a planner that does not return. Its own ``except Exception`` lets it pass."""


@contextmanager
def _ended_after(seconds: float) -> Iterator[None]:
    """Fail a block that is still running after some seconds, once it next runs Python code."""
    thread, exception = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(_Endless)
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    timer = threading.Timer(seconds, interrupt, (thread, exception))
    try:
        timer.start()
        yield
    except _Endless:
        raise AssertionError(f"it was still running after {seconds:g} s") from None
    finally:
        timer.cancel()
        timer.join()
