"""The statistics of the runs at one budget. A run takes a few numbers of memory, and no curve."""

import collections
import functools
import math
from array import array
from typing import Any

import numpy as np

from mlsbmp.experiments.outcome import UNSUITED, Outcome, budget_name, group_of
from mlsbmp.experiments.stored_runs import StoredRuns
from mlsbmp.protocols import Array

_TIMES = 96
_EXCESS = np.concatenate([[0.0], np.geomspace(1e-5, 100, 700), [np.inf]])  # Over the best cost.
_RESAMPLES, _MOST_DRAWS, _FEWEST_RESAMPLES = 1000, 10**7, 200
_MOST_EXAMPLES = 5


class PlannerRuns:
    """One planner's runs.

    Attributes:
        failures: How many ended with each status but ``solved``.
        examples: The first few different failures that have a message, each with its run.
    """

    def __init__(self, times: Array) -> None:
        self._times, self._numbers = times, array("d")
        self._curves = np.zeros((len(times), len(_EXCESS)), np.int64)
        self.failures, self.examples = collections.Counter[str](), dict[tuple, tuple]()

    def add(self, outcome: Outcome, problem: int, group: int, best: float, run: tuple) -> None:
        """Add a run, with the numbers of its problem and group, and its problem's least cost."""
        ratio = _ratio(outcome.cost, best)
        seconds, checks = outcome.seconds, float(outcome.stats.exact_checks)
        if outcome.status == UNSUITED:
            seconds = checks = math.nan
        self._numbers.extend((problem, group, outcome.first_seconds, seconds, ratio, checks))
        if not outcome.solved:
            self.failures[outcome.status] += 1
            self._curves[:, -1] += 1
            if outcome.status != "timeout" and len(self.examples) < _MOST_EXAMPLES:
                self.examples.setdefault((outcome.status, outcome.message), run)
            return
        times = [step.seconds for step in outcome.curve]
        excess = [_ratio(step.cost, best) - 1 for step in outcome.curve]
        bins = np.append(np.searchsorted(_EXCESS[:-2], excess), len(_EXCESS) - 1)
        self._curves[np.arange(_TIMES), bins[np.searchsorted(times, self._times, "right") - 1]] += 1

    def close(self) -> None:
        """Set the arrays that have a number for each run, once all runs are added."""
        columns = np.frombuffer(self._numbers).reshape(-1, 6).T
        self.problems, self.groups, self.first, self.seconds, self.ratios, self.checks = columns

    def cost_quantile(self, share: float) -> Array:
        """Return a quantile of the cost over the best known, at each time. No path is infinite."""
        below = self._curves.cumsum(axis=1)
        return 1 + _EXCESS[(below >= share * below[:, -1:]).argmax(axis=1)]

    @functools.cached_property
    def estimates(self) -> Array:
        """The estimate and its 95% interval, as three rows.

        The columns are the share solved, the median time to a path, the mean cost ratio of the
        solved runs, and then the share solved by each time. Whole problems are drawn anew, since a
        problem's seeds are not independent; with only one problem, its runs are.
        """
        order = np.argsort(self.first)
        first, ratios = self.first[order], self.ratios[order]
        units = np.unique(self.problems[order], return_inverse=True)[1]
        units = units if units.any() else np.arange(len(units))
        solved, reached = np.isfinite(first).sum(), np.searchsorted(first, self._times, "right")

        def statistics(weights: np.ndarray) -> Array:
            below = np.concatenate([[0], weights.cumsum()])
            middle = [np.searchsorted(below, below[-1] / 2, side) - 1 for side in ("left", "right")]
            cost = weights[:solved] @ ratios[:solved] / below[solved] if below[solved] else math.nan
            scalars = below[solved] / below[-1], first[middle].mean(), cost
            return np.concatenate([scalars, below[reached] / below[-1]])

        rng, count = np.random.default_rng(0), units.max() + 1
        resamples = np.clip(_MOST_DRAWS // len(units), _FEWEST_RESAMPLES, _RESAMPLES)
        draws = (rng.integers(count, size=count) for _ in range(resamples))
        weights = (np.bincount(draw, minlength=count)[units] for draw in draws)
        samples = np.sort([*map(statistics, weights)], axis=0)  # NaN comes last.
        known = np.maximum((~np.isnan(samples)).sum(axis=0) - 1, 0)
        ends = np.take_along_axis(samples, np.rint([0.025 * known, 0.975 * known]).astype(int), 0)
        return np.vstack([statistics(np.ones(len(units), int)), ends])


def _ratio(cost: float, best: float) -> float:
    return cost / best if best else 1.0 if cost == 0 else math.inf


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


class Summary:
    """The runs at one budget, by planner. A cost is divided by the least found for its problem."""

    def __init__(self, results: StoredRuns, budget: tuple[float, int | None]) -> None:
        self.budget, self.groups = budget, dict[str, int]()
        soonest, latest = results.time_range(budget)
        self.times = np.geomspace(soonest / 1.5, latest * 1.05, _TIMES)
        columns = {name: PlannerRuns(self.times) for name in results.planners}
        least, problem, self.problems = results.least_costs(), None, 0
        for run in results.runs(budget=budget):
            if run.problem != problem:
                problem, self.problems = run.problem, self.problems + 1
                best = next(cost for name, cost in least if name == problem)
                group = self.groups.setdefault(group_of(problem), len(self.groups))
            columns[run.planner].add(run.outcome, self.problems, group, best, (problem, run.seed))
        for column in columns.values():
            column.close()
        self.columns = {name: column for name, column in columns.items() if len(column.first)}

    @property
    def title(self) -> str:
        count = f"{self.problems:,} problem{'s' * (self.problems > 1)}"
        return f"{count}, within {budget_name(*self.budget)}"

    @property
    def caution(self) -> str:
        """Name the planners that have not run on every problem, whose figures do not compare."""
        counts = {name: len(np.unique(column.problems)) for name, column in self.columns.items()}
        short = [f"{name} on {count:,}" for name, count in counts.items() if count < self.problems]
        return f"Not every planner has run on all these problems: {'; '.join(short)}." * bool(short)

    def figures(self) -> list[dict[str, Any]]:
        """Return a row of ``Results.summary`` for each planner."""
        rows = []
        for name, column in self.columns.items():
            row: dict[str, Any] = {"planner": name, "time_limit": self.budget[0]}
            row |= {"iteration_limit": self.budget[1], "runs": len(column.first)}
            row["solved"] = len(column.first) - column.failures.total()
            for k, key in enumerate(("success", "median_first_seconds", "mean_cost_ratio")):
                row[key], *row[f"{key}_interval"] = map(_finite, column.estimates[:, k])
            made = ~np.isnan(column.seconds)
            for key, values in (("seconds", column.seconds), ("exact_checks", column.checks)):
                row[f"median_{key}"] = float(np.median(values[made])) if made.any() else 0.0
            rows.append(row | {"failures": dict(column.failures)})
        return rows

    def by_group(self) -> dict[str, dict[str, tuple[float, float]]]:
        """Return, for each group and planner, the share solved and the median time to a path."""
        table = {group: dict[str, tuple[float, float]]() for group in sorted(self.groups)}
        for group, k in self.groups.items():
            for name, column in self.columns.items():
                if len(first := column.first[column.groups == k]):
                    table[group][name] = float(np.isfinite(first).mean()), float(np.median(first))
        return table
