"""Planners against each other: in pairs, on each problem, and against an oracle.

A run's time is that to its first path. A failure counts as twice the time limit.
"""

import math
from collections import Counter
from typing import Any

import numpy as np
from scipy import special

from mlsbmp.experiments.intervals import TAIL, mean_interval, share_interval, units_of
from mlsbmp.experiments.outcome import finite, group_of
from mlsbmp.experiments.scores import oracle, penalised
from mlsbmp.experiments.summary import PlannerRuns, Summary
from mlsbmp.protocols import Array

_LEAST_LEAD = math.log(1.05)  # Less than this is a tie, however sure.
_SHORTEST = 1e-6


def _times(summary: Summary, column: PlannerRuns) -> Array:
    return np.maximum(penalised(column.first, summary.budget[0]), _SHORTEST)


def _figure(key: str, values: Any) -> dict[str, Any]:
    estimate, *ends = map(finite, values)
    return {key: estimate, f"{key}_interval": ends}


def paired(summary: Summary, planner: str, baseline: str) -> dict[str, Any]:
    """Return what ``Results.compare`` does."""
    a, b = summary.columns[planner], summary.columns[baseline]
    seeds = np.unique(np.concatenate([a.seeds, b.seeds]))
    keys = (runs.problems * len(seeds) + np.searchsorted(seeds, runs.seeds) for runs in (a, b))
    _, i, j = np.intersect1d(next(keys), next(keys), assume_unique=True, return_indices=True)
    problems = a.problems[i]
    row: dict[str, Any] = {"planner": planner, "baseline": baseline}
    row |= {"time_limit": summary.budget[0], "iteration_limit": summary.budget[1]}
    row |= {"pairs": len(i), "problems": len(np.unique(problems))}
    lead = np.isfinite(a.first[i]).astype(float) - np.isfinite(b.first[j])
    halves = share_interval((lead + 1) / 2, units_of(problems)) if len(i) else [math.nan] * 3
    row |= _figure("success_difference", 2 * np.array(halves) - 1)
    times = _times(summary, a)[i] / _times(summary, b)[j]
    row |= _figure("time_ratio", _mean_ratio(times, problems, row["problems"]))
    both = np.isfinite(a.ratios[i]) & np.isfinite(b.ratios[j])
    costs = a.ratios[i][both] / b.ratios[j][both]
    return row | _figure("cost_ratio", _mean_ratio(costs, problems[both], row["problems"]))


def _mean_ratio(ratios: Array, problems: np.ndarray, count: int) -> Array:
    """Return a geometric mean in which each problem counts once, with its interval."""
    units = np.unique(problems, return_inverse=True)[1] if count > 1 else np.arange(len(ratios))
    with np.errstate(over="ignore"):
        return np.exp(mean_interval(np.bincount(units, np.log(ratios)) / np.bincount(units)))


def against_best(summary: Summary) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Return each planner paired with the best single one, and where each wins."""
    wins = Contest(summary).figures()
    baseline = wins["best"] or next(iter(summary.columns))
    return [paired(summary, name, baseline) for name in summary.columns], wins


class Contest:
    """All planners at one budget, on the problems that all of them have run on.

    Attributes:
        problems: The numbers of those problems.
        best: The planner with the least mean time, or None if there are no such problems.
    """

    def __init__(self, summary: Summary) -> None:
        self._summary, self._planners = summary, [*summary.columns]
        runs = self._sums(lambda column: np.ones(len(column.first)))
        self.problems = np.flatnonzero(runs.all(axis=1))
        self._runs = runs[self.problems]
        self._seconds = self._means(lambda column: _times(summary, column))
        self._logs = self._means(lambda column: np.log(_times(summary, column)))
        self.best = self._planners[self._seconds.sum(axis=0).argmin()] if self._runs.size else None

    def _sums(self, values_of: Any) -> np.ndarray:
        """Return the sum of a value of the runs, for each problem and planner."""
        columns, count = self._summary.columns.values(), self._summary.problems
        return np.array([np.bincount(c.problems, values_of(c), count) for c in columns]).T

    def _means(self, values_of: Any) -> Array:
        return self._sums(values_of)[self.problems] / self._runs

    def figures(self) -> dict[str, Any]:
        """Return what ``Results.wins`` does."""
        summary, winners = self._summary, self._problem_winners()
        names = [*self._planners, None]
        row: dict[str, Any] = {"time_limit": summary.budget[0]}
        row["iteration_limit"] = summary.budget[1]
        pairs = zip(self.problems, winners, strict=True)
        row["problems"] = {summary.names[problem]: names[k] for problem, k in pairs}
        row["groups"] = {group: names[k] for group, k in self._group_winners(winners).items()}
        counts = Counter(row["problems"].values())
        row["wins"] = {name: counts[name] for name in self._planners}
        return row | {"best": self.best} | self._oracle()

    def _problem_winners(self) -> np.ndarray:
        """Return the planner that clearly leads all others on each problem, or -1.

        The test is Welch's. Where a planner has one run, how much its lead varies between problems
        stands in for the noise, which is at most that.
        """
        logs, runs, count = self._logs, self._runs, len(self.problems)
        if not count:
            return np.empty(0, int)
        squares = self._means(lambda column: np.log(_times(self._summary, column)) ** 2)
        quickest, rows = logs.argmin(axis=1), np.arange(count)
        leads = logs - logs[rows, quickest, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            noise = np.maximum(squares - logs**2, 1e-12) / (runs - 1)  # The variance of each mean.
            weight = noise**2 / (runs - 1)
            variance = noise + noise[rows, quickest, None]
            freedom = variance**2 / (weight + weight[rows, quickest, None])
            centred = logs - logs.mean(axis=0)
            spread = centred.T @ centred / (count - 1)
            between = np.diag(spread)[quickest, None] + np.diag(spread) - 2 * spread[quickest]
            single = (runs == 1) | (runs[rows, quickest, None] == 1)
            variance = np.where(single, np.maximum(between, 0), variance)
            needed = special.stdtrit(np.where(single, count - 1, freedom), 1 - TAIL) * variance**0.5
        clear = (leads > needed) & (leads > _LEAST_LEAD)
        clear[rows, quickest] = True
        return np.where(clear.all(axis=1), quickest, -1)

    def _group_winners(self, winners: np.ndarray) -> dict[str, int]:
        """Return the planner that wins all of each group's problems, or leads clearly over them."""
        members: dict[str, list[int]] = {}
        for k, problem in enumerate(self.problems):
            members.setdefault(group_of(self._summary.names[problem]), []).append(k)
        found = {}
        for group, rows in sorted(members.items()):
            logs = self._logs[rows]
            quickest = int(logs.sum(axis=0).argmin())
            leads = np.delete(logs - logs[:, [quickest]], quickest, axis=1).T
            intervals = map(mean_interval, leads)
            clear = all(mean > _LEAST_LEAD and low > 0 for mean, low, _ in intervals)
            found[group] = quickest if clear or (winners[rows] == quickest).all() else -1
        return found

    def _oracle(self) -> dict[str, Any]:
        """Return the mean times of the best planner and of one that is chosen for each problem."""
        columns = self._summary.columns.values()
        times = np.concatenate([_times(self._summary, column) for column in columns])
        offsets = np.cumsum([0, *(len(column.first) for column in columns)])[:-1]
        starts = np.array([np.searchsorted(c.problems, self.problems) for c in columns]).T + offsets
        seeds = self._runs.min(axis=1).astype(int)
        held_out = bool((seeds > 1).any())
        best, chosen = [], []
        for first, count in zip(starts, seeds, strict=True):
            if count > 1 or not held_out:
                table = times[first + np.arange(count)[:, None]]
                best.append(table[:, self._planners.index(self.best or "")].mean())
                chosen.append(oracle(table))
        means = {"best_seconds": best, "oracle_seconds": chosen}
        row = {key: finite(mean_interval(np.array(values))[0]) for key, values in means.items()}
        gap = mean_interval(np.subtract(best, chosen))
        return row | _figure("gap_seconds", gap) | {"held_out": held_out}
