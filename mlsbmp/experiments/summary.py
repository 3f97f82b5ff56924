"""The statistics of the runs at one budget. A run takes a few numbers of memory, and no curve."""

import bisect
import collections
import functools
import math
from array import array
from typing import Any

import numpy as np

from mlsbmp.experiments.intervals import share_interval, units_of
from mlsbmp.experiments.outcome import UNSUITED, Outcome, budget_name, finite, group_of
from mlsbmp.experiments.stored_runs import StoredRuns
from mlsbmp.protocols import Array

_TIMES = 96
_EXCESS = np.concatenate([[0.0], np.geomspace(1e-5, 100, 700), [np.inf]])  # Over the best cost.
_EDGES = _EXCESS[:-2].tolist()
_RESAMPLES, _MOST_DRAWS, _FEWEST_RESAMPLES = 1000, 10**7, 200
_MOST_EXAMPLES = 5
_FEWEST_UNITS = 5  # Not even the whole range of fewer holds their median 9 times in 10.


class PlannerRuns:
    """One planner's runs.

    Attributes:
        failures: How many ended with each status but ``solved``.
        examples: The first few different failures that have a message, each with its run.
    """

    def __init__(self, times: Array) -> None:
        self._times, self._numbers, self._seeds = times.tolist(), array("d"), array("q")
        self._changes = np.zeros((len(times) + 1, len(_EXCESS)), np.int64)
        self.failures, self.examples = collections.Counter[str](), dict[tuple, tuple]()

    def add(self, outcome: Outcome, problem: int, group: int, best: float, run: tuple) -> None:
        """Add a run, with the numbers of its problem and group, and its problem's least cost."""
        ratio = _ratio(outcome.cost, best)
        seconds = outcome.seconds
        checks = math.nan if "exact_checks" in outcome.uncounted else outcome.stats.exact_checks
        if outcome.status == UNSUITED:
            seconds = checks = math.nan
        self._numbers.extend((problem, group, outcome.first_seconds, seconds, ratio, checks))
        self._seeds.append(run[1])
        if not outcome.solved:
            self.failures[outcome.status] += 1
            if (
                outcome.status != "timeout"
                and outcome.message
                and len(self.examples) < _MOST_EXAMPLES
            ):
                self.examples.setdefault((outcome.status, outcome.message), run)
            return
        # Each step of the curve moves the run from one bin to another, from its time onward.
        earlier = len(_EXCESS) - 1
        for step in outcome.curve:
            excess = _ratio(step.cost, best) - 1
            now = bisect.bisect_left(_EDGES, excess) + (excess == math.inf)
            at = bisect.bisect_left(self._times, step.seconds)
            self._changes[at, earlier] -= 1
            self._changes[at, now] += 1
            earlier = now

    def close(self) -> None:
        """Set the arrays that have a number for each run, once all runs are added."""
        columns = np.frombuffer(self._numbers).reshape(-1, 6).T
        self.problems, self.groups = columns[:2].astype(int)
        self.first, self.seconds, self.ratios, self.checks = columns[2:]
        self.seeds = np.frombuffer(self._seeds, np.int64)

    def cost_quantile(self, share: float) -> Array:
        """Return a quantile of the cost over the best known, at each time. No path is infinite."""
        below = self._changes[:-1].cumsum(axis=0).cumsum(axis=1)
        below[:, -1] += len(self.first)
        return 1 + _EXCESS[(below >= share * below[:, -1:]).argmax(axis=1)]

    @functools.cached_property
    def estimates(self) -> Array:
        """The estimate and its 95% interval, as three rows.

        The columns are the share solved, the median time to a path, the mean cost ratio of the
        solved runs, and then the share solved by each time.
        """
        units = units_of(self.problems)
        times = (np.finfo(float).max, *self._times)
        shares = np.array([share_interval(self.first <= at, units) for at in times]).T
        return np.hstack([shares[:, :1], self._bootstrap(units), shares[:, 1:]])

    def _bootstrap(self, units: np.ndarray) -> Array:
        """Return the median time and the mean cost ratio, over their percentile intervals."""
        order = np.argsort(self.first)
        first, units, costed = self.first[order], units[order], np.isfinite(self.ratios[order])
        ratios = self.ratios[order][costed]

        def statistics(weights: np.ndarray) -> tuple[float, float]:
            below, counts = np.concatenate([[0], weights.cumsum()]), weights[costed]
            middle = [np.searchsorted(below, below[-1] / 2, side) - 1 for side in ("left", "right")]
            cost = counts @ ratios / counts.sum() if counts.any() else math.nan
            return first[middle].mean(), cost

        whole = statistics(np.ones(len(units), int))
        if units.max() + 1 < _FEWEST_UNITS:
            return np.vstack([whole, np.full((2, 2), math.nan)])
        rng, count = np.random.default_rng(0), units.max() + 1
        resamples = np.clip(_MOST_DRAWS // len(units), _FEWEST_RESAMPLES, _RESAMPLES)
        draws = (rng.integers(count, size=count) for _ in range(resamples))
        weights = (np.bincount(draw, minlength=count)[units] for draw in draws)
        samples = np.sort([*map(statistics, weights)], axis=0)  # NaN comes last.
        known = np.maximum((~np.isnan(samples)).sum(axis=0) - 1, 0)
        ends = np.take_along_axis(samples, np.rint([0.025 * known, 0.975 * known]).astype(int), 0)
        return np.vstack([whole, ends])


def _ratio(cost: float, best: float) -> float:
    if cost == math.inf:  # There is no path, or its log does not tell the cost.
        return cost
    return cost / best if best else 1.0 if cost == 0 else math.inf


class Summary:
    """The runs at one budget, by planner. A cost is divided by the least found for its problem.

    Attributes:
        names: Of the problems, by the numbers that the runs have for them.
        groups: The number of each group.
    """

    def __init__(self, results: StoredRuns, budget: tuple[float, int | None]) -> None:
        self.budget, self.groups, self.names = budget, dict[str, int](), list[str]()
        soonest, latest = results.time_range(budget)
        self.times = np.geomspace(soonest / 1.5, latest * 1.05, _TIMES)
        columns = {name: PlannerRuns(self.times) for name in results.planners}
        least, problem, self.problems = results.least_costs(), None, 0
        for run in results.runs(budget=budget):
            if run.problem != problem:
                problem, self.problems = run.problem, self.problems + 1
                self.names.append(problem)
                best = next(cost for name, cost in least if name == problem)
                group = self.groups.setdefault(group_of(problem), len(self.groups))
            columns[run.planner].add(
                run.outcome, self.problems - 1, group, best, (problem, run.seed)
            )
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
                row[key], *row[f"{key}_interval"] = map(finite, column.estimates[:, k])
            for key, values in (("seconds", column.seconds), ("exact_checks", column.checks)):
                known, none = values[~np.isnan(values)], column.failures[UNSUITED] == len(values)
                row[f"median_{key}"] = (
                    float(np.median(known)) if len(known) else 0.0 if none else None
                )
            rows.append(row | {"failures": dict(column.failures)})
        return rows

    def by_group(self) -> dict[str, dict[str, tuple[float, float]]]:
        """Return, for each group and planner, the share solved and the median time to a path."""
        table = {group: dict[str, tuple[float, float]]() for group in sorted(self.groups)}
        groups = [*self.groups]
        for name, column in self.columns.items():
            order = np.lexsort((column.first, column.groups))
            found, starts, counts = np.unique(
                column.groups[order], return_index=True, return_counts=True
            )
            first = column.first[order]
            medians = (first[starts + (counts - 1) // 2] + first[starts + counts // 2]) / 2
            shares = np.add.reduceat(np.isfinite(first), starts) / counts
            for k, share, median in zip(found, shares.tolist(), medians.tolist(), strict=True):
                table[groups[k]][name] = share, median
        return table
