"""Adding the runs of benchmark logs to a folder of results."""

import collections
import contextlib
import functools
import json
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from time import time
from typing import Any, NamedTuple

from mlsbmp._support.files import as_path
from mlsbmp._support.values import instance, is_list
from mlsbmp.errors import InputError, located, shown, unknown
from mlsbmp.experiments import store
from mlsbmp.experiments.facts import facts_of
from mlsbmp.experiments.identity import fingerprint
from mlsbmp.experiments.logs.planners import exported_options, logged_options
from mlsbmp.experiments.logs.runs import outcomes
from mlsbmp.experiments.logs.syntax import Log, LoggedPlanner, read_logs
from mlsbmp.experiments.names import CONTROLS, LONGEST_NAME
from mlsbmp.experiments.outcome import IMPORTED, Outcome, group_of
from mlsbmp.experiments.stored_runs import StoredRuns
from mlsbmp.models.file import digest
from mlsbmp.problem.base import Problem

_FROM_LOG = "log "  # How the definition of a problem begins that we know only from a log.


class _LogPlan(NamedTuple):
    """A log, with the names that it has in the results.

    Attributes:
        problems: Each problem's name, with its definition. Another's log has one.
        planners: Each planner's name, its options, and whether they describe it in full.
        ours: Whether we wrote it.
    """

    log: Log
    problems: list[tuple[str, str]]
    planners: list[tuple[str, dict[str, Any], bool]]
    ours: bool


def import_logs(files: Any, folder: Path, problems: Any) -> None:
    """Add all the runs that a folder does not hold yet, or else none; see ``from_ompl_logs``."""
    store.check_folder(folder)
    plans = []
    for path in _paths(files):
        with located(path):
            plans += [_checked_plan(log) for log in read_logs(path)]
    if not any(planner.runs.lines for plan in plans for planner in plan.log.planners):
        raise InputError("the logs hold no runs")
    earlier = StoredRuns(folder) if (folder / store.FILE).exists() else None
    stored = {} if earlier is None else earlier.definitions
    _name_problems(plans, stored)
    _name_planners(plans, {} if earlier is None else earlier.planners)
    given = _given_problems(problems, [name for plan in plans for name, _ in plan.problems])
    with store.opened(folder) as kept, kept.at_once():
        for plan in plans:
            ids = [_enter(kept, *problem, given, stored) for problem in plan.problems]
            _add_runs(kept, plan, ids)


def _paths(files: Any) -> list[Path]:
    paths = []
    for path in map(as_path, files if is_list(files) else [files]):
        if not (inside := sorted(path.glob("*.log")) if path.is_dir() else [path]):
            raise InputError(f"{path}: holds no .log files")
        paths += inside
    if not paths:
        raise InputError("there must be at least one log")
    return paths


def _checked_plan(log: Log) -> _LogPlan:
    listed = re.findall(r"^problem \d+: (.+)", log.setup, re.MULTILINE)
    if listed and all({"problem", "seed"} <= {*p.runs.columns} for p in log.planners):
        planners = [(planner.name, *exported_options(planner)) for planner in log.planners]
        plan = _LogPlan(log, [(_line(name), _FROM_LOG) for name in listed], planners, True)
    else:
        values = " ".join(f"{key}={value}" for key, value in log.parameters.items())
        name = _line(f"{log.experiment}/{values.replace('/', '_')}" if values else log.experiment)
        ends = re.split(r"\n(?:Optimi|Average|There are)", log.setup.partition("Start states:")[2])
        states = re.sub(r"\b0x\w+|memory address = \w+", "", ends[0])
        planners = [("", *options) for options in logged_options(log)]
        plan = _LogPlan(log, [(name, _FROM_LOG + (states and digest(states)))], planners, False)
    for planner in log.planners:
        collections.deque(_runs(plan, planner), 0)  # So that nothing is written if one is bad.
    return plan


def _runs(plan: _LogPlan, planner: LoggedPlanner) -> Iterator[tuple[int, int | None, Outcome]]:
    """Yield each run's place among the problems, its seed if it has one, and its outcome."""
    for values, outcome in outcomes(plan.log, planner, plan.ours):
        if not plan.ours:
            yield 0, None, outcome
            continue
        problem, seed = values.get("problem", -1), values.get("seed", -1)
        if not (0 <= problem < len(plan.problems) and 0 <= seed < 2**63):
            raise InputError(f"a run of {planner.name!r} has no problem or seed; export it again")
        yield int(problem), int(seed), outcome


def _line(text: str) -> str:
    """Return a text as a name: one that prints, and is not too long."""
    name = CONTROLS.sub(" ", text)
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 8]} #{digest(name)[:6]}"


def _name_problems(plans: list[_LogPlan], stored: dict[str, str]) -> None:
    """Keep experiments apart that have one name, but another start or goal."""
    taken = {name: mark for name, mark in stored.items() if mark.startswith(_FROM_LOG)}
    for plan in plans:
        for k, (name, mark) in enumerate(plan.problems):
            holder = taken.setdefault(name, mark)
            if holder == mark or _FROM_LOG in (holder, mark):  # One of them does not tell its ends.
                plan.problems[k] = name, holder
            else:
                plan.problems[k] = _line(f"{name} #{digest(mark)[:6]}"), mark


def _name_planners(plans: list[_LogPlan], stored: dict[str, Any]) -> None:
    """Name each planner with the settings that tell it from its namesakes."""
    every = [*stored.values(), *(options for plan in plans for _, options, _ in plan.planners)]
    variants = collections.defaultdict(list)
    for options in every:
        if isinstance(settings := options.get("parameters", {}), dict):
            variants[str(options.get("planner"))].append(settings)

    @functools.cache
    def is_common(planner: str, key: str) -> bool:
        return len({repr(settings.get(key)) for settings in variants[planner]}) == 1

    taken = {name: json.dumps(options) for name, options in stored.items()}
    names = {definition: name for name, definition in reversed(taken.items())}
    for plan in plans:
        for k, (name, options, portable) in enumerate(plan.planners):
            definition = json.dumps(options)
            if not plan.ours and not (name := names.get(definition, "")):
                planner, settings = options["planner"], options.get("parameters", {})
                telling = [key for key in settings if portable or not is_common(planner, key)]
                name = " ".join([planner, *(f"{key}={settings[key]}" for key in telling)])
            name = _line(name)
            if taken.setdefault(name, definition) != definition:
                name = _line(f"{name} #{digest(definition)[:6]}")
            plan.planners[k] = name, options, portable


def _given_problems(problems: Any, names: list[str]) -> dict[str, tuple[str, tuple]]:
    """Return the definition and the facts of each problem that the user gave, by its name."""
    if not isinstance(problems, Mapping | None):
        raise InputError(f"problems must map experiments' names to problems, got {shown(problems)}")
    known, given = dict.fromkeys(names), {}
    for name, problem in (problems or {}).items():
        instance(problem, Problem, f"problem {shown(name)}")
        matches = [name] if name in known else [n for n in known if group_of(n) == name]
        if len(matches) != 1:
            raise unknown("experiment", name, matches or known)
        given[matches[0]] = fingerprint(problem), facts_of(matches[0], problem)
    return given


def _enter(kept: store.Store, name: str, mark: str, given: dict, stored: dict[str, str]) -> int:
    """Return a problem's id. One that was known only from logs is replaced by the user's."""
    definition, facts = given.get(name, (mark, (name, "other", None, None, "null")))
    if not stored.get(name, _FROM_LOG).startswith(_FROM_LOG):
        if name not in given:
            raise InputError(
                f"{kept.folder}: has a problem named {name!r}, and a log cannot show that it is "
                "the same; use a new folder, or give that problem in problems="
            )
    elif name in given:
        kept.redefine_problem(name, definition, facts)
    return kept.number("problem", name, definition, lambda: facts)


def _add_runs(kept: store.Store, plan: _LogPlan, problems: list[int]) -> None:
    log, machine, began = plan.log, _machine(plan), _timestamp(plan.log.started)
    limit = re.search(r"@\S+s(\d{1,18})it$", log.experiment) if plan.ours else None
    budget = log.time_limit, int(limit[1]) if limit else 0
    for place, (name, options, portable) in enumerate(plan.planners):
        planner, section = log.planners[place], (log.experiment, log.host, log.started, place)
        number = kept.number(
            "planner", name, json.dumps(options), functools.partial(tuple, [portable])
        )
        for k, (problem, seed, outcome) in enumerate(_runs(plan, planner)):
            key = problems[problem], number, *budget
            if seed is None:
                origin = digest(log.parameters, section, k, planner.runs.lines[k][1])
            else:  # A later export has the run on another line.
                origin = digest(key, seed, outcome.seconds)
            kept.add_logged(key, seed, origin, outcome, machine, began + outcome.seconds)


def _machine(plan: _LogPlan) -> str:
    """Return what a log says of its hardware and its versions, as JSON."""
    log, facts = plan.log, dict[str, Any]()
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        facts |= json.loads(log.hardware)  # Ours has this, if one machine made all its runs.
    cpu = re.search(r"^model name\s*:\s*(.+)", log.hardware, re.MULTILINE | re.IGNORECASE)
    facts |= {"host": log.host} | ({"cpu": cpu[1]} if cpu else {})
    facts |= {"ompl": log.version} if log.library == "OMPL" else {}
    source = "mlsbmp" if plan.ours else f"{log.library} {log.version}".strip()
    return json.dumps(facts | {IMPORTED: source})


def _timestamp(date: str) -> float:
    """Return when a log's runs began, as if its clock showed UTC; or now, if it does not say."""
    try:
        return min(max(datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp(), 0), time())
    except ValueError:
        return time()
