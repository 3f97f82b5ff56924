"""Results as tidy tables: a row for each run, and a row for each better path."""

from collections.abc import Iterator
from typing import Any

from mlsbmp._support import files
from mlsbmp.experiments.outcome import COUNTS, Run, finite, group_of
from mlsbmp.experiments.stored_runs import StoredRuns

_Rows = tuple[list[str], Iterator[list[Any]]]

_KEY = ["problem", "planner", "time_limit", "iteration_limit", "seed"]


def _key(run: Run) -> list[Any]:
    return [run.problem, run.planner, run.time_limit, run.iteration_limit, run.seed]


def run_rows(results: StoredRuns) -> _Rows:
    """Return the names of the columns, and a row for each run."""
    machines, extras = results.machines, results.extras
    facts = list(dict.fromkeys(key for machine in machines.values() for key in machine))

    def row(run: Run) -> list[Any]:
        outcome, machine = run.outcome, machines.get(run.machine, {})
        found = map(finite, (outcome.first_seconds, outcome.cost))
        return [
            *(*_key(run), group_of(run.problem), outcome.status, outcome.solved, outcome.seconds),
            *(*found, *map(outcome.count, COUNTS), outcome.cpu_seconds),
            *(*map(outcome.extra.get, extras), outcome.message, *map(machine.get, facts)),
        ]

    outcome = "group", "status", "solved", "seconds", "first_seconds", "cost"
    columns = [*_KEY, *outcome, *COUNTS, "cpu_seconds", *extras, "message", *facts]
    return columns, map(row, results.runs())


def progress_rows(results: StoredRuns) -> _Rows:
    """Return the names of the columns, and a row for each better path of each run."""
    steps = ((run, step) for run in results.runs() for step in run.outcome.curve)
    rows = ([*_key(run), step.seconds, step.iterations, finite(step.cost)] for run, step in steps)
    return [*_KEY, "seconds", "iterations", "cost"], rows


def write(results: StoredRuns) -> None:
    """Write ``runs.csv`` and ``progress.csv`` into the results' folder."""
    for name, table in ("runs", run_rows(results)), ("progress", progress_rows(results)):
        files.write_csv(results.folder / f"{name}.csv", *table)
