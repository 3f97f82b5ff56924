"""Results as tidy tables: a row for each run, and a row for each better path."""

import csv
import math
from collections.abc import Iterator
from typing import Any

from mlsbmp import files
from mlsbmp.experiments.outcome import COUNTS, Run, group_of
from mlsbmp.experiments.results import Results

Table = tuple[list[str], Iterator[list[Any]]]

_KEY = ["problem", "planner", "time_limit", "iteration_limit", "seed"]
_FORMULA = tuple("=+-@")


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


def _as_text(cell: Any) -> Any:
    """A spreadsheet takes text that begins like a formula for one, unless an apostrophe leads."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA) else cell


def write(results: Results) -> None:
    for name, (columns, rows) in ("runs", run_rows(results)), ("progress", progress_rows(results)):
        with (
            files.replacing(results.folder / f"{name}.csv") as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            # Quoted, so that a spreadsheet that splits at semicolons finds no formula either.
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerow(columns)
            writer.writerows(map(_as_text, row) for row in rows)
