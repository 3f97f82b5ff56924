"""``plan_many``."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from mlsbmp import api
from mlsbmp._support import first_use
from mlsbmp._support.garbage import uncollected
from mlsbmp._support.parallel.job import Failure, Job
from mlsbmp._support.parallel.place import Place
from mlsbmp._support.parallel.pool import cores
from mlsbmp._support.values import instance, is_list
from mlsbmp.errors import Error, InputError, located, shown, unknown
from mlsbmp.planners.core.solving import prepared
from mlsbmp.problem.base import Problem
from mlsbmp.result import Result

_TRIAL, _WORTH_FORKING = 0.003, 0.05  # Seconds.
_TASKS_EACH, _LONGEST_TASK = 4, 64
_CHANGED = "experience", "roadmap"


def plan_many(
    problems: Iterable[Problem],
    workers: int | None = None,
    *,
    scheduler: Any = None,
    **options: Any,
) -> list[Result]:
    """Plan for many problems on all cores. Each result is the one that ``plan`` gives.

    Args:
        problems: What to solve.
        workers: How many processes plan. By default one for each core; but a batch that takes less
            than about 50 ms is planned in this process, as it is with 1.
        scheduler: Instead, a Dask scheduler's address or file, a cluster, or a client.
        **options: Those of ``plan``, for every problem. ``time_limit`` is for each.

    Returns:
        The results, in the order of the problems.

    Raises:
        InputError: As ``plan`` does, with the index of the problem; and for an ``experience`` or a
            ``roadmap``, which each query would change for the next.
    """
    if not is_list(problems):
        raise InputError(f"problems must be a list of problems, got {shown(problems)}")
    for name in sorted(options.keys() - api.DEFAULTS.keys()):
        raise unknown("option", name, api.DEFAULTS)
    for name in (name for name in _CHANGED if options.get(name) is not None):
        raise InputError(
            f"{name} is changed by each query; call plan for one problem after another"
        )
    place, given = Place(workers, scheduler), [instance(x, Problem, "a problem") for x in problems]
    job, results, began = _Batch(given, options), list[Result](), first_use.clock()
    while len(results) < len(given) and scheduler is None:
        done, taken = len(results), first_use.clock() - began
        is_short = taken < _TRIAL or taken * (len(given) - done) < _WORTH_FORKING * done
        if not (workers == 1 or (workers is None and (is_short or cores() == 1))):
            break
        results += job(range(done, done + 1))
    if len(results) < len(given):
        with place.running(job) as results_of, uncollected():
            tasks = _tasks(len(results), len(given), workers or cores())
            found = {task.start: _checked(task, outcome) for task, outcome in results_of(tasks)}
        results += [result for first in sorted(found) for result in found[first]]
    return results


@dataclass
class _Batch(Job):
    """Problems and the options of ``plan``. A task is a range of their indices."""

    problems: list[Problem]
    options: dict[str, Any]

    def parts(self) -> dict[str, Any]:
        return {f"problem {k}": problem for k, problem in enumerate(self.problems)} | self.options

    def prepare(self) -> None:
        for problem in {problem.family: problem for problem in self.problems}.values():
            problem, planner, request = api.task_of(
                api.DEFAULTS | self.options | {"problem": problem}
            )
            problem = prepared(problem, planner, request.margin)
            if request.finish:
                request.finish.prepare_for(problem)

    def __call__(self, task: range) -> list[Result]:
        results = []
        for index in task:
            with located(f"problem {index}"):
                results.append(api.plan(self.problems[index], **self.options))
        return results


def _tasks(first: int, end: int, workers: int) -> Iterator[range]:
    """Yield ever shorter ranges, so that the workers finish together."""
    while first < end:
        count = min(max((end - first) // (_TASKS_EACH * workers), 1), _LONGEST_TASK)
        yield range(first, first := first + count)


def _checked(task: range, outcome: list[Result] | Failure) -> list[Result]:
    if isinstance(outcome, Failure):
        which = f"problem {task[0]}" + f" to {task[-1]}" * (len(task) > 1)
        raise outcome.error or Error(f"{which}: {outcome.message}")
    return outcome
