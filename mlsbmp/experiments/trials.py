"""An experiment's runs, as the job that workers do."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from time import perf_counter, process_time
from typing import Any, NamedTuple

from mlsbmp._support import first_use
from mlsbmp._support.parallel.job import Failure, Job
from mlsbmp._support.seeds import global_seeds
from mlsbmp._support.values import shallow_copy
from mlsbmp.errors import InputError, located
from mlsbmp.experiments.black_boxes import behaviour, is_black_box, memory_of
from mlsbmp.experiments.machine import this_machine
from mlsbmp.experiments.outcome import LATE, UNSUITED, Measured, Outcome
from mlsbmp.maps.map import Map
from mlsbmp.models.network import Network
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.budget import is_late
from mlsbmp.planners.core.choice import Entry
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.solving import check_observer, prepared, solve
from mlsbmp.problem.base import Problem
from mlsbmp.robots.robot import Robot

_UNCHANGING = (Network, Problem, Robot, Map)
_WARM_UP, _OTHER_SEED = 0.005, 0x5BD1E995
_LONGEST_MESSAGE = 500
_ANOTHER = (
    "a worker makes another problem of it; its function has to make the same one at each call, so "
    "seed its random numbers, bind a loop's variables with functools.partial, and give the workers "
    "the same files"
)


class Trial(NamedTuple):
    """One run. The problem and the planner are places in the job's lists."""

    problem: int
    planner: int
    time_limit: float
    iterations: int | None
    seed: int


def _family(problem: Any) -> Any:
    """A built-in suite's cases are no problems, and have none."""
    return getattr(problem, "family", None)


class Trials(Job):
    """A task's result is its outcome, with the machine that it ran on."""

    def __init__(
        self,
        problems: Mapping[str, Any],
        planners: dict[str, Entry | Measured],
        hang_after: float,
        megabytes: float | None,
    ) -> None:
        self._problem_names, self._problems = [*problems], [*problems.values()]
        self._names, self._planners = [*planners], [*planners.values()]
        self._hang_after, self.megabytes = hang_after, megabytes
        self._warm: set[tuple] = set()
        self._memories: dict[int, Callable[[], int]] = {}  # Those of the problems' checkers.
        self._expected: dict[int, str] = {}  # Once it has been sent: how the black boxes behaved.

    def __getstate__(self) -> dict[str, Any]:
        expected = {k: behaviour(p) for k, p in enumerate(self._problems) if is_black_box(p)}
        return vars(self) | {"_expected": expected}

    def parts(self) -> dict[str, Any]:
        problems = zip(self._problem_names, self._problems, strict=True)
        planners = zip(self._names, self._planners, strict=True)
        return {f"problem {name!r}": problem for name, problem in problems} | {
            f"planner {name!r}": planner for name, planner in planners
        }

    def prepare(self) -> None:
        """Refuse what would fail in every run, and compile and fit what the workers need."""
        this_machine()
        for place, expected in self._expected.items():
            if behaviour(self._problems[place]) != expected:
                raise InputError(f"problem {self._problem_names[place]!r}: {_ANOTHER}")
        samples = [p for family, p in {_family(p): p for p in self._problems}.items() if family]
        for problem in samples:
            load(*problem.kernels)
            problem.prepare()
        for name, entry in zip(self._names, self._planners, strict=True):
            if isinstance(entry, Entry):
                with located(f"planner {name!r}"):
                    _prepare(entry, samples)

    def seconds(self, task: Trial) -> float:
        return 2 * task.time_limit + self._hang_after

    def failed(self, task: Trial, failure: Failure) -> tuple[Outcome, str]:
        return Outcome(failure.kind, failure.seconds, _line(failure.message)), this_machine()

    def __call__(self, task: Trial) -> tuple[Outcome, str]:
        problem, planner = self._problems[task.problem], self._planners[task.planner]
        reason = isinstance(planner, Entry) and planner.planner_for(problem).unsuited(problem)
        if reason:
            return Outcome(UNSUITED, 0.0, reason), this_machine()
        memory = self._memories.get(task.problem) or memory_of(problem)
        self._memories[task.problem], held = memory, memory()
        # A fresh process is slow at first. A user's code is not called more than it has to be.
        if (key := (task.planner, _family(problem))) not in self._warm:
            self._warm.add(key)
            if isinstance(planner, Measured) or not planner.is_foreign:
                brief = task._replace(time_limit=min(task.time_limit, _WARM_UP))
                if is_black_box(problem):  # Or its checker might remember the answers for the run.
                    brief = brief._replace(seed=task.seed ^ _OTHER_SEED)
                self._run(problem, planner, brief)
        before, outcome = first_use.count, self._run(problem, planner, task)
        if first_use.count != before:
            outcome = self._run(problem, planner, task)
        self.needs_new_process = memory() != held  # A checker's cache would help the next planner.
        return outcome, this_machine()

    def _run(self, problem: Any, planner: Entry | Measured, task: Trial) -> Outcome:
        if isinstance(planner, Measured):
            return planner.run(problem, task.time_limit, task.seed)
        request = planner.asking(task.time_limit, task.seed, task.iterations)
        problem, chosen = problem.for_trial(request.margin), _fresh(planner.planner_for(problem))
        with global_seeds(task.seed):
            cpu_began, began = process_time(), perf_counter()
            result = solve(problem, chosen, request)
            seconds, cpu_seconds = perf_counter() - began, process_time() - cpu_began
        outcome = Outcome.of(replace(result, message=_line(result.message)), seconds)
        if outcome.solved and is_late(outcome.first_seconds, task.time_limit):
            message = "its path came after the limit"
            outcome = Outcome(LATE, outcome.seconds, message, stats=result.stats)
        return replace(outcome, cpu_seconds=cpu_seconds)


def _prepare(entry: Entry, problems: Sequence[Problem]) -> None:
    """Prepare and bind a planner once for each problem that it suits. It has to suit one."""
    planners = [_fresh(entry.planner_for(problem)) for problem in problems]
    reasons = [planner.unsuited(p) for planner, p in zip(planners, problems, strict=True)]
    if all(reasons):
        raise InputError(reasons[0])
    for planner, problem, reason in zip(planners, problems, reasons, strict=True):
        if not reason:
            problem = prepared(problem, planner, entry.request.margin)
            check_observer(problem, planner.bind(problem))


def _fresh(planner: Planner) -> Planner:
    """Return a planner with copies of its components, so that no run inherits another's state."""
    return shallow_copy(planner, **{key: _copied(part) for key, part in vars(planner).items()})


def _copied(item: Any) -> Any:
    if isinstance(item, _UNCHANGING):
        return item
    attributes = getattr(item, "__dict__", {}).values()
    shared = {id(part): part for part in attributes if isinstance(part, _UNCHANGING)}
    try:
        return copy.deepcopy(item, shared)
    except Exception:  # It holds something of OMPL's or FCL's, say.
        return item


def _line(message: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in message[:_LONGEST_MESSAGE])
    return " ".join(text.split())
