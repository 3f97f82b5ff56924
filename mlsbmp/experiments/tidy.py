"""Results as tidy tables: a row for each run, and a row for each better path."""

import math
from collections.abc import Iterator
from typing import Any

from mlsbmp._support import files
from mlsbmp.experiments.outcome import COUNTS, Run, group_of
from mlsbmp.experiments.results import Results

Table = tuple[list[str], Iterator[list[Any]]]

_KEY = ["problem", "planner", "time_limit", "iteration_limit", "seed"]


def _key(run: Run) -> list[Any]:
    return [run.problem, run.planner, run.time_limit, run.iteration_limit, run.seed]


def run_rows(results: Results) -> Table:
    machines, extras = results.machines, results.extras
    facts = list(dict.fromkeys(key for own in machines.values() for key in own))

    def row(run: Run) -> list[Any]:
        own, machine = run.outcome, machines.get(run.machine, {})
        found = (value if math.isfinite(value) else None for value in (own.first_seconds, own.cost))
        return [
            *(*_key(run), group_of(run.problem), own.status, own.solved, own.seconds, *found),
            *(getattr(own.stats, name) for name in COUNTS),
            *(*map(own.extra.get, extras), own.message, *map(machine.get, facts)),
        ]

    outcome = "group", "status", "solved", "seconds", "first_seconds", "cost"
    return [*_KEY, *outcome, *COUNTS, *extras, "message", *facts], map(row, results.runs())


def progress_rows(results: Results) -> Table:
    rows = (
        [*_key(run), step.seconds, step.iterations, step.cost]
        for run in results.runs()
        for step in run.outcome.curve
    )
    return [*_KEY, "seconds", "iterations", "cost"], rows


def write(results: Results) -> None:
    for name, table in ("runs", run_rows(results)), ("progress", progress_rows(results)):
        files.write_csv(results.folder / f"{name}.csv", *table)
