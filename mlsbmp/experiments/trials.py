"""An experiment's runs, as the job that workers do."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

from mlsbmp._support import first_use
from mlsbmp._support.parallel.job import Failure, Job
from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.collision.clearance_net import ClearanceNet
from mlsbmp.collision.query_proxy import check_proxy
from mlsbmp.errors import InputError, located
from mlsbmp.experiments.machine import this_machine
from mlsbmp.experiments.outcome import INVALID, LATE, UNSUITED, Measured, Outcome
from mlsbmp.heuristics.focus import check_cost_to_go
from mlsbmp.maps.map import Map
from mlsbmp.models.network import Network
from mlsbmp.planners.core import methods as registry
from mlsbmp.planners.core.entry import Entry
from mlsbmp.planners.core.foreign import Rejected, is_late, run_own
from mlsbmp.planners.core.request import Request
from mlsbmp.planners.core.solving import equip, load_for
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.robots.robot import Robot
from mlsbmp.samplers.mixture import check_sampler
from mlsbmp.selection.ensemble import answer, ready
from mlsbmp.selection.features import features, kind_of

_CHECKS: dict[str, Any] = {
    "sampler": check_sampler,
    "proxy": check_proxy,
    "cost_to_go": check_cost_to_go,
}
_UNCHANGING = (Network, ClearanceNet, ArmProxy, Problem, Robot, Map)
_WARM_UP = 0.005
_LONGEST_MESSAGE = 500


class Trial(NamedTuple):
    """One run. The problem and the planner are places in the job's lists."""

    problem: int
    planner: int
    time_limit: float
    iterations: int | None
    seed: int


def _sort(problem: Any) -> Any:
    """Return what problems share that need the same code and the same fitted model."""
    if not isinstance(problem, Problem):
        return None
    robot = problem.robot
    return kind_of(problem), robot.fingerprint if isinstance(problem, ArmProblem) else type(robot)


def _check(problem: Problem, request: Request) -> None:
    if registry.find(request.planner, problem, request.given)[0] == registry.ENSEMBLE:
        ready(problem, request)
        return
    parts = {**request.given, **equip(problem, request)[2]}
    for role, check in _CHECKS.items():
        if parts.get(role) is not None:
            check(parts[role], problem.space)


class Trials(Job):
    """A task's result is its outcome, with the machine that it ran on."""

    def __init__(
        self,
        problems: Sequence[Any],
        planners: dict[str, Entry | Measured],
        hang_after: float,
        megabytes: float | None,
    ) -> None:
        self._problems, self._names, self._planners = problems, [*planners], [*planners.values()]
        self._hang_after, self.megabytes = hang_after, megabytes
        self._warm: set[tuple] = set()

    def prepare(self) -> None:
        """Refuse what would fail in every run, and compile and fit what the workers need."""
        this_machine()
        samples = [own for own in {_sort(p): p for p in self._problems}.values() if _sort(own)]
        for problem in samples:
            load_for(problem)
        for name, entry in zip(self._names, self._planners, strict=True):
            if isinstance(entry, Measured):
                continue
            suited = [problem for problem in samples if not entry.misfit(problem)]
            with located(f"planner {name!r}"):
                if not suited:
                    raise InputError(entry.misfit(samples[0]))
                for problem in suited if entry.own is None else ():
                    _check(problem, entry.request)

    def seconds(self, task: Trial) -> float:
        return 2 * task.time_limit + self._hang_after

    def failed(self, task: Trial, failure: Failure) -> tuple[Outcome, str]:
        return Outcome(failure.kind, failure.seconds, _line(failure.message)), this_machine()

    def __call__(self, task: Trial) -> tuple[Outcome, str]:
        problem, planner = self._problems[task.problem], self._planners[task.planner]
        if isinstance(planner, Entry) and (reason := planner.misfit(problem)):
            return Outcome(UNSUITED, 0.0, reason), this_machine()
        # A fresh process is slow at first. A user's code is not called more than it has to be.
        if (key := (task.planner, _sort(problem))) not in self._warm:
            self._warm.add(key)
            if isinstance(planner, Measured) or planner.own is None:
                self._run(
                    problem, planner, task._replace(time_limit=min(task.time_limit, _WARM_UP))
                )
        before, outcome = first_use.count, self._run(problem, planner, task)
        if first_use.count != before:
            outcome = self._run(problem, planner, task)
        return outcome, this_machine()

    def _run(self, problem: Any, planner: Entry | Measured, task: Trial) -> Outcome:
        if isinstance(planner, Measured):
            return planner.run(problem, task.time_limit, task.seed)
        own, given = _fresh(planner.own), {k: _fresh(v) for k, v in planner.request.given.items()}
        request = planner.asking(task.time_limit, task.seed, task.iterations, given=given)
        if isinstance(problem, MapProblem):
            problem = _on_used_map(problem, request.margin)
        began = perf_counter()
        try:
            result = answer(problem, request) if own is None else run_own(own, problem, request)
        except Rejected as error:
            return Outcome(INVALID, perf_counter() - began, _line(str(error)))
        outcome = Outcome.of(replace(result, message=_line(result.message)), perf_counter() - began)
        if outcome.solved and is_late(outcome.first_seconds, task.time_limit):
            return Outcome(
                LATE, outcome.seconds, "its path came after the limit", stats=result.stats
            )
        return outcome


def _fresh(item: Any) -> Any:
    """Return a copy of a planner or a component, so that no run inherits another's state."""
    if item is None or isinstance(item, _UNCHANGING):
        return item
    attributes = getattr(item, "__dict__", {}).values()
    try:
        return copy.deepcopy(
            item, {id(own): own for own in attributes if isinstance(own, _UNCHANGING)}
        )
    except Exception:  # It holds something of OMPL's or FCL's, say.
        return item


def _on_used_map(problem: MapProblem, margin: float) -> MapProblem:
    """Return it anew, with its map prepared, so that no planner pays for coming first."""
    padded = replace(problem, robot=problem.robot.padded(margin))
    if not any(map(padded.validator().state_fault, (problem.start, problem.goal))):
        _ = padded.grids.is_cut_off(), padded.grids.snug, problem.map.grid.planes
        features(padded)
    return replace(problem)


def _line(message: str) -> str:
    text = "".join(own if own.isprintable() else " " for own in message[:_LONGEST_MESSAGE])
    return " ".join(text.split())
