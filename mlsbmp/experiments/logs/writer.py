"""Results in the log format of OMPL's ``Benchmark``, which ``ompl_benchmark_statistics`` reads.

One of its experiments has one budget, and Planner Arena shows one at a time; so each group of
problems gets a log for each budget. The users' text never goes where that tool would split it,
or put it into SQL: a run has its problem's number, and the setup lists the names.
"""

import contextlib
import itertools
import json
import re
import shutil
import tempfile
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import IO, Any

from mlsbmp._support import files
from mlsbmp.experiments.outcome import (
    APPROXIMATE,
    COUNTS,
    INVALID,
    LATE,
    UNKNOWN,
    UNSUITED,
    Run,
    group_of,
)
from mlsbmp.experiments.stored_runs import StoredRuns
from mlsbmp.models.file import digest

# OMPL's statuses in its order, which Planner Arena relies on; then ours that it has no word for.
STATUS_WORDS = {
    UNKNOWN: "Unknown status",
    "invalid_start": "Invalid start",
    "invalid_goal": "Invalid goal",
    UNSUITED: "Unrecognized goal type",
    "timeout": "Timeout",
    APPROXIMATE: "Approximate solution",
    "solved": "Exact solution",
    "crashed": "Crash",
    "error": "Abort",
    "no_path": "Infeasible",
    INVALID: "Invalid path",
    LATE: "Late",
    "hung": "Hung",
    "memory": "Out of memory",
}
_CODES = {status: code for code, status in enumerate(STATUS_WORDS)}
_PROPERTIES = (
    *("problem INTEGER", "seed INTEGER", "status ENUM"),
    *("solved BOOLEAN", "correct solution BOOLEAN"),
    *("time REAL", "first solution time REAL", "solution length REAL", "best cost REAL"),
    *("solution segments INTEGER", "cpu time REAL"),
    *(f"{name.replace('_', ' ')} INTEGER" for name in COUNTS),
)
_PROGRESS = ("time REAL", "iterations INTEGER", "best cost REAL")
_IN_MEMORY = 2**20


def write(results: StoredRuns) -> None:
    """Write a log for each group of problems and each budget, into the subfolder ``ompl``."""
    budgets = results.budgets
    for group in dict.fromkeys(group_of(problem.name) for problem in results.problems()):
        plain = re.sub(r"[^\w.-]+", "-", group.replace("/", "."), flags=re.ASCII).strip(".-")[:100]
        if not re.fullmatch(r"[a-z0-9_-]+(/[a-z0-9_-]+)*|", group) or group == "all":
            plain += f"+{digest(group)[:6]}"  # No two groups share a file, whatever its case.
        for seconds, iterations in budgets:
            name = f"{plain or 'all'}@{seconds!r}s" + (f"{iterations}it" if iterations else "")
            _write_one(results, name, seconds, results.runs(None, (seconds, iterations), group))


class _LogSection:
    """One planner's lines. The format wants their count first, so they wait in temporary files."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._runs, self._progress = (
            stack.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY, "w+"))  # noqa: SIM115
            for _ in range(2)
        )
        self.count = 0

    def add(self, run: Run, problem: int) -> None:
        outcome, solved = run.outcome, run.outcome.solved
        correct = 1 if solved else 0 if outcome.status == INVALID else None
        segments = len(outcome.path) - 1 if len(outcome.path) else None
        values = (
            *(problem, run.seed, _CODES[outcome.status], int(solved), correct),
            *(outcome.seconds, outcome.first_seconds, outcome.cost, outcome.cost, segments),
            *(outcome.cpu_seconds, *map(outcome.count, COUNTS)),
        )
        _lines(self._runs, "".join("; " if value is None else f"{value}; " for value in values))
        steps = {step.seconds: step for step in outcome.curve}.values()  # A time is a key there.
        _lines(self._progress, "".join(f"{s.seconds},{s.iterations},{s.cost},;" for s in steps))
        self.count += 1

    def copy(self, name: str, options: dict[str, Any], log: IO[str]) -> None:
        common = [f"{key} = {json.dumps(value)}" for key, value in options.items()]
        _lines(log, name, f"{len(common)} common properties", *common)
        tables = (_PROPERTIES, self._runs), (_PROGRESS, self._progress)
        for what, (names, lines) in zip(("properties", "progress properties"), tables, strict=True):
            _lines(log, f"{len(names)} {what} for each run", *names, f"{self.count} runs")
            lines.seek(0)
            shutil.copyfileobj(lines, log)
        _lines(log, ".")


def _lines(log: IO[str], *lines: str) -> None:
    print(*lines, sep="\n", file=log)


def _write_one(results: StoredRuns, name: str, limit: float, runs: Iterable[Run]) -> None:
    with contextlib.ExitStack() as stack:
        sections, problems, used = dict[str, _LogSection](), list[str](), set[int]()
        total, seed = 0.0, 2**63
        for problem, its_runs in itertools.groupby(runs, lambda run: run.problem):
            for run in its_runs:
                if run.planner not in sections:
                    sections[run.planner] = _LogSection(stack)
                sections[run.planner].add(run, len(problems))
                total, seed = total + run.outcome.seconds, min(seed, run.seed)
                used.add(run.machine)
            problems.append(f"problem {len(problems)}: {problem}")
        if not sections:
            return
        machines = [facts for k, facts in results.machines.items() if k in used]
        draft = stack.enter_context(files.replacing(results.folder / "ompl" / f"{name}.log"))
        log = stack.enter_context(draft.open("w", encoding="utf-8"))
        _lines(
            log,
            f"OMPL version {machines[0].get('ompl') or '0.0.0'}",
            *(f"Experiment {name}", "0 experiment properties"),
            f"Running on {machines[0]['host'] or 'unknown'}",
            f"Starting at {datetime.fromtimestamp(results.period[0], UTC):%Y-%m-%d %H:%M:%S}",
            *("<<<|", *problems, "|>>>", "<<<|", *map(json.dumps, machines), "|>>>"),
            *(f"{seed} is the random seed", f"{limit} seconds per run", "nan MB per run"),
            f"{max(section.count for section in sections.values())} runs per planner",
            *(f"{total} seconds spent to collect the data", "1 enum type"),
            *("|".join(["status", *STATUS_WORDS.values()]), f"{len(sections)} planners"),
        )
        planners = results.planners
        for planner, section in sections.items():
            section.copy(planner, planners[planner], log)
