"""Reading the runs that an experiment has stored."""

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.files import FilePath, as_path
from mlsbmp.errors import InputError, unknown
from mlsbmp.experiments import store
from mlsbmp.experiments.outcome import COUNTS, IMPORTED, Outcome, Run
from mlsbmp.problem.probing import PROBES, ProbedFeatures
from mlsbmp.result import Improvement, Stats


class StoredProblem(NamedTuple):
    """What an experiment's folder keeps of a problem.

    Attributes:
        name: Its name in the experiment.
        scene: A fingerprint, which problems with equal obstacles share.
        kind: The kind of problem, as the selector of planners tells them apart.
        direct: The distance from start to goal, were there no obstacles.
        expected: An estimate of the least cost, by which stopping rules scale theirs.
        features: The numbers from which a selector predicts each planner's time.
        user_features: By name, those from the experiment's ``features``, if it had that.
        feature_seconds: How long both took to find.
        probes: What the short probe and the long one have found, if they could be made.
    """

    name: str
    scene: str
    kind: str | None
    direct: float | None
    expected: float | None
    features: list[float] | None
    user_features: dict[str, float] | None
    feature_seconds: float
    probes: dict[str, ProbedFeatures]


class StoredRuns:
    """Reads an experiment's database as it is asked, also while more runs are added to it."""

    def __init__(self, folder: FilePath) -> None:
        self.folder = as_path(folder)
        self._file = self.folder / store.FILE
        if not self._file.is_file():
            inside = sorted(str(file.parent) for file in self.folder.glob(f"*/{store.FILE}"))
            cure = " or ".join(inside) or "a folder of results"
            raise InputError(f"{folder}: holds no {store.FILE}; name {cure}")
        len(self)  # Refuses a file of another format at once.

    def _rows(self, query: str, *values: Any) -> Iterator[tuple]:
        with store.reading(self._file) as connection:
            yield from connection.execute(query, values)

    def __len__(self) -> int:
        return next(self._rows("SELECT count(*) FROM runs"))[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r}, {len(self):,} runs)"

    @property
    def planners(self) -> dict[str, Any]:
        """Each planner's options, in which code and models stand as fingerprints."""
        rows = self._rows("SELECT name, definition FROM planners ORDER BY id")
        planners = {name: json.loads(definition) for name, definition in rows}
        for options in planners.values():
            options.pop(store.FROM_PROBLEMS, None)
        return planners

    @property
    def definitions(self) -> dict[str, str]:
        """Each problem's fingerprint, by which a name keeps its meaning."""
        return dict(self._rows("SELECT name, definition FROM problems"))

    @property
    def imported(self) -> int:
        """How many of the runs come from logs, so that their paths were not verified here."""
        machines = f"SELECT id FROM machines WHERE json_type(facts, '$.{IMPORTED}') NOT NULL"
        return next(self._rows(f"SELECT count(*) FROM runs WHERE machine IN ({machines})"))[0]

    @property
    def portable(self) -> set[str]:
        """The planners that their options describe in full."""
        return {name for (name,) in self._rows("SELECT name FROM planners WHERE portable")}

    @property
    def machines(self) -> dict[int, dict[str, Any]]:
        """The hardware and the versions, by the number that a run has for them."""
        return {k: json.loads(facts) for k, facts in self._rows("SELECT id, facts FROM machines")}

    @property
    def budgets(self) -> list[tuple[float, int | None]]:
        """Each time limit in seconds, with its limit on iterations or None."""
        rows = self._rows("SELECT DISTINCT time_limit, iteration_limit FROM runs ORDER BY 1, 2")
        return [(seconds, iterations or None) for seconds, iterations in rows]

    @property
    def extras(self) -> list[str]:
        """The names of the further numbers that a built-in suite has measured, or a log had."""
        return [key for (key,) in self._rows("SELECT DISTINCT key FROM runs, json_each(extra)")]

    @property
    def period(self) -> tuple[float, float]:
        """When the first run began and the last one ended, in seconds since 1970."""
        query = "SELECT ifnull(min(finished - seconds), 0), ifnull(max(finished), 0) FROM runs"
        return next(self._rows(query))

    def time_range(self, budget: tuple[float, int | None]) -> tuple[float, float]:
        """Return times, in seconds, between which the solved runs of a budget had their paths."""
        query = """SELECT min(first_seconds), max(seconds) FROM runs
            WHERE first_seconds NOT NULL AND time_limit = ? AND iteration_limit = ?"""
        soonest, latest = next(self._rows(query, budget[0], budget[1] or 0))
        return max(soonest or budget[0] / 100, 1e-6), max(latest or budget[0], 1e-6)

    def least_costs(self) -> Iterator[tuple[str, float]]:
        """Yield each problem, in order, with the least cost that any run has reached."""
        least = "SELECT min(cost) FROM runs WHERE problem = id"
        rows = self._rows(f"SELECT name, ({least}) FROM problems ORDER BY id")
        return ((name, math.inf if cost is None else cost) for name, cost in rows)

    def problems(self) -> Iterator[StoredProblem]:
        """Yield what is kept of each problem, in the order in which they were added."""
        query = "SELECT name, scene, kind, direct, expected, features FROM problems ORDER BY id"
        for *facts, features in self._rows(query):
            if not isinstance(known := json.loads(features), dict):  # Format 1 has a bare list.
                known = {"problem": (known, 0.0)}
            plain, user = (known.get(key, (None, 0.0)) for key in ("problem", "user"))
            probes = {key: ProbedFeatures(*known[key]) for key in PROBES if key in known}
            yield StoredProblem._make([*facts, plain[0], user[0], plain[1] + user[1], probes])

    def runs(
        self,
        planner: str | None = None,
        budget: tuple[float, int | None] | None = None,
        group: str | None = None,
    ) -> Iterator[Run]:
        """Yield the runs by problem; only those of a planner, a budget or a group, if given."""
        if planner is not None and planner not in self.planners:
            raise unknown("planner", planner, self.planners)
        tests: list[tuple[str, tuple]] = [("1", ())]
        if planner is not None:
            tests.append(("planners.name = ?", (planner,)))
        if budget is not None:
            tests.append(("time_limit = ? AND iteration_limit = ?", (budget[0], budget[1] or 0)))
        if group is not None:  # Trimming all but slashes off the end leaves the group and a slash.
            trimmed = "rtrim(problems.name, replace(problems.name, '/', ''))"
            tests.append((f"{trimmed} IN (?, ?)", (f"{group}/", group or "")))
        query = f"""
            SELECT problems.name, planners.name, time_limit, iteration_limit, seed, machine,
                {store.OUTCOME_COLUMNS}
            FROM problems CROSS JOIN runs ON problems.id = problem
                CROSS JOIN planners ON planners.id = planner
            WHERE {" AND ".join(test for test, _ in tests)}
            ORDER BY problems.id, planner, time_limit, iteration_limit, seed"""
        for row in self._rows(query, *(value for _, values in tests for value in values)):
            problem, name, seconds, iterations, seed, machine = row[:6]
            yield Run(problem, name, seconds, iterations or None, seed, machine, _outcome(row[6:]))


def _outcome(row: tuple) -> Outcome:
    status, seconds, message, cost, stages, extra, progress, width, path, controls = row[:10]
    cpu_seconds, stats_seconds, *counts = row[10:]
    steps = np.frombuffer(progress, "<f8").reshape(-1, 4).tolist()
    curve = [Improvement(at, int(k), int(n), best) for at, k, n, best in steps]
    counted = {name: n for name, n in zip(COUNTS, counts, strict=True) if n is not None}
    uncounted = tuple(name for name in COUNTS if name not in counted)
    stats = Stats(stats_seconds or seconds, stages=json.loads(stages), progress=curve, **counted)
    path = np.frombuffer(path, "<f8").reshape(-1 if path else 0, width)
    if controls is not None:
        shape = max(len(path) - 1, 0), -1 if controls else 0
        controls = np.frombuffer(controls, "<f8").reshape(shape)
    cost = math.inf if cost is None else cost
    found = cost, stats, path, controls, json.loads(extra)
    return Outcome(status, seconds, message, *found, cpu_seconds, uncounted)
