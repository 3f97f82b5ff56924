"""What the columns of a logged run mean."""

import itertools
import math
import re
from collections.abc import Iterator

from mlsbmp.errors import InputError
from mlsbmp.experiments.logs.syntax import Log, LoggedPlanner
from mlsbmp.experiments.logs.writer import STATUS_WORDS
from mlsbmp.experiments.outcome import APPROXIMATE, COUNTS, INVALID, UNKNOWN, Outcome
from mlsbmp.result import Improvement, Stats

_Values = dict[str, float]

# OMPL's name for each column, and then MoveIt's and Robowflex's.
_TIME, _SOLVED = ("time", "total_time"), ("solved", "success")
_CORRECT = ("correct_solution", "final_path_correct", "path_interpolate_correct", "correct")
_LENGTH = ("solution_length", "path_plan_length", "length", "final_path_length")
_SIMPLIFIED = ("simplified_solution_length", "final_path_length", "path_simplify_length")
_STATUS_OF = {word: status for status, word in STATUS_WORDS.items()}
_LONGEST, _MOST = 1e9, 1e18  # Seconds, and counts.


def outcomes(log: Log, planner: LoggedPlanner, ours: bool) -> Iterator[tuple[_Values, Outcome]]:
    """Yield the numbers of each of a planner's runs, with the outcome that they stand for."""
    table, progress = planner.runs, planner.progress
    for names in (_TIME, (*_SOLVED, "status")):
        if table.lines and not set(names) & set(table.columns):
            raise InputError(f"{planner.name!r} has no property {names[0]!r}; leave this log out")
    named = re.search(r"^Optimization Objective:(.*)@", log.setup, re.MULTILINE)
    # Of OMPL's minimax objectives some are maximised, and the log does not say which.
    by_length = not named or named[1].strip() in ("Path Length", "Minimax")
    for index, (line, _) in enumerate(table.lines):
        values, samples = table.run(index), progress.samples(index) if progress else []
        status = _status(values, log.statuses)
        seconds = _first(values, _TIME, math.nan if status == "solved" else log.time_limit)
        if not 0 <= seconds < _LONGEST:
            raise InputError(f"line {line}: the run has no time; correct it, or leave this log out")
        if status == UNKNOWN and "status" not in values and seconds >= 0.9 * log.time_limit:
            status = "timeout"
        steps = _steps(samples, seconds)
        if ours:
            yield values, _exported(values, status, seconds, steps)
        else:
            yield values, _logged(values, status, seconds, steps, by_length)


def _first(values: _Values, names: tuple[str, ...], default: float) -> float:
    return next((values[name] for name in names if name in values), default)


def _count(values: _Values, name: str) -> int:
    return int(min(max(values.get(name, 0), 0), _MOST))


def _status(values: _Values, words: list[str]) -> str:
    code = _count(values, "status")
    status = _STATUS_OF.get(words[code] if code < len(words) else "", UNKNOWN)
    if status == UNKNOWN and words and code in (8, 9):  # OMPL has no words for its last two.
        status = [*STATUS_WORDS][code]
    if values.get("approximate_solution") or status == APPROXIMATE:
        return APPROXIMATE
    if _first(values, _SOLVED, status == "solved"):
        return "solved" if _first(values, _CORRECT, True) else INVALID
    if values.get("crashed"):
        return "crashed"
    return UNKNOWN if status == "solved" else status


def _steps(samples: list[_Values], seconds: float) -> list[Improvement]:
    """Return the samples of a run's progress at which the cost of its path had changed."""
    steps: list[Improvement] = []
    for sample in sorted(samples, key=lambda sample: sample.get("time", 0)):
        cost, at = sample.get("best_cost"), min(sample.get("time", -1), seconds)
        if cost is not None and at >= 0 and not (steps and cost == steps[-1].cost):
            steps.append(Improvement(at, _count(sample, "iterations"), 0, cost))
    return steps


def _exported(values: _Values, status: str, seconds: float, steps: list[Improvement]) -> Outcome:
    """Return the outcome of a run in a log that we wrote."""
    counts: dict = {name: _count(values, name) for name in COUNTS if name in values}
    first = values.get("first_solution_time", math.inf)
    if first < (steps[0].seconds if steps else math.inf):  # That path's cost is not known.
        steps = [Improvement(min(max(first, 0), seconds), 0, 0, math.inf), *steps]
    return Outcome(
        status,
        seconds,
        cost=values.get("best_cost", math.inf),
        stats=Stats(seconds, progress=steps, **counts),
        cpu_seconds=values.get("cpu_time"),
        uncounted=tuple(name for name in COUNTS if name not in counts),
    )


def _logged(
    values: _Values, status: str, seconds: float, steps: list[Improvement], by_length: bool
) -> Outcome:
    """Return the outcome of another's run. A cost that its log does not tell is infinite."""
    names = {"iterations": "iterations", "vertices": "graph_states"}
    counts: dict = {name: _count(values, key) for name, key in names.items() if key in values}
    searched = min(max(values.get("path_plan_time", seconds), 0), seconds)
    seconds += min(max(values.get("simplification_time", 0), 0), _LONGEST)
    cost, progress = math.inf, []
    if status == "solved":
        found = _first(values, _LENGTH, math.inf) if by_length else math.inf
        if found == math.inf and (steps or not by_length):
            found = values.get("best_cost", steps[-1].cost if steps else math.inf)
        costs = [*(step.cost for step in steps), found]
        falls = all(a >= 0.99 * b for a, b in itertools.pairwise(costs))
        if not falls or not math.isclose(values.get("best_cost", found), found, rel_tol=0.01):
            # The planner went by another measure, so only the time of its first path is of use.
            steps = [step._replace(cost=math.inf) for step in steps[:1]]
            found = _first(values, _LENGTH, math.inf) if by_length else math.inf
        cost, progress = found if found >= 0 else math.inf, steps
        if not steps or cost < steps[-1].cost * (1 - 1e-5):  # A log has six digits.
            progress = [*steps, Improvement(searched, counts.get("iterations", 0), 0, cost)]
        if by_length and values.get("simplified_correct_solution", True):
            cost = min(cost, abs(_first(values, _SIMPLIFIED, math.inf)))
    return Outcome(
        status,
        seconds,
        "the log says that its path is not correct" if status == INVALID else "",
        cost,
        Stats(seconds, progress=progress, **counts),
        extra={f"logged_{name}": value for name, value in values.items()},
        uncounted=tuple(name for name in COUNTS if name not in counts),
    )
