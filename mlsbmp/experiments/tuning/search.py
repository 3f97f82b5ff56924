"""The search for one planner's parameters, by Optuna's tree-structured Parzen estimator.

The best of many noisy trials is mostly the luckiest. So a few finalists, and the planner as it was
given, run again with new seeds, and only those runs decide among them.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mlsbmp._support import extras
from mlsbmp.errors import InputError
from mlsbmp.experiments import scores
from mlsbmp.experiments.outcome import UNSUITED, Outcome
from mlsbmp.experiments.tuning.ranges import Range, with_parameters
from mlsbmp.planners.core.choice import Entry
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array

Runner = Callable[[Mapping[str, Entry], Sequence[int]], Mapping[str, Sequence[Outcome]]]
"""Runs planners with some seeds. It returns each one's outcomes, by problem and then by seed."""

MOST_VARIANTS = 3
_FIRST_SEED = 2**30  # Far from the seeds of the test.
_AT_ONCE, _FEWEST_RUNS = 4, 24  # The trials that run together; and the runs of each.
_BEST_FINALISTS, _OTHER_FINALISTS, _FINAL_ROUNDS = 3, 2, 3
_LEAST_GAIN = 0.05  # Of a further variant, in the mean logarithm.
_NO_PATH = 10.0  # It counts as a path of so many times the space's extent.


class ParameterSearch:
    """Tunes a planner for its time to a path; or for its cost, if it goes on until the limit.

    Args:
        name: The planner's name in the experiment.
        entry: The planner.
        problems: Those to tune on.
        limit: The seconds of a run.
        run: Makes runs on those problems.

    Attributes:
        for_cost: Whether it is the cost that is minimised; None until the first runs have shown it.
    """

    def __init__(
        self, name: str, entry: Entry, problems: Sequence[Problem], limit: float, run: Runner
    ) -> None:
        self._name, self._entry, self._limit, self._run = name, entry, limit, run
        self._worst = np.array([[_NO_PATH * (p.space.extent or 1.0)] for p in problems])
        self._works = False
        self._seeds = math.ceil(_FEWEST_RUNS / len(problems))
        planner, stops = entry.planner_for(problems[0]), {"target_cost", "stop"} & {*entry.options}
        improves = planner.optimal or "stop" in planner.roles
        self.for_cost: bool | None = True if improves and not stops else None

    def variants(self, ranges: Mapping[str, Range], trials: int) -> list[dict[str, Any]]:
        """Return the best parameters, and then any that are better on some of the problems."""
        tried, losses = self._trials(ranges, trials)
        ranked = sorted(tried, key=lambda label: _score(losses[label]))
        finalists = ranked[:_BEST_FINALISTS]
        for _ in range(min(_OTHER_FINALISTS, len(ranked) - len(finalists))):
            finalists.append(_complement(losses, finalists, _lucky_oracle)[0])
        tried = {self._name: {}} | {label: tried[label] for label in finalists}
        losses = self._losses(tried, range(self._seeds, (1 + _FINAL_ROUNDS) * self._seeds))
        kept = [min(tried, key=lambda label: _score(losses[label]))]
        while len(kept) < min(MOST_VARIANTS, len(tried)):
            label, gain = _complement(losses, kept, scores.oracle)
            if gain < _LEAST_GAIN or label == self._name:  # That is in the experiment anyway.
                break
            kept.append(label)
        return [tried[label] for label in kept]

    def _trials(self, ranges: Mapping[str, Range], count: int) -> tuple[dict, dict[str, Array]]:
        """Return each trial's parameters and its losses, by its label."""
        optuna = extras.imported("optuna")
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(n_startup_trials=2 * _AT_ONCE, seed=0)
        study = optuna.create_study(sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
        tried, losses = dict[str, dict[str, Any]](), dict[str, Array]()
        for first in range(0, count, _AT_ONCE):
            batch = [study.ask() for _ in range(min(_AT_ONCE, count - first))]
            values = [{key: ranges[key].suggested(t, key) for key in ranges} for t in batch]
            labels = [self._label(parameters) for parameters in values]
            tried |= (new := {k: v for k, v in zip(labels, values, strict=True) if k not in tried})
            losses |= self._losses(new, range(self._seeds)) if new else {}
            for trial, label in zip(batch, labels, strict=True):
                study.tell(trial, _score(losses[label]))
        return tried, losses

    def _label(self, parameters: Mapping[str, Any]) -> str:
        words = " ".join(itertools.starmap("{}={}".format, parameters.items()))
        return f"{self._name}: {words}"

    def _losses(self, tried: Mapping[str, dict], seeds: range) -> dict[str, Array]:
        """Run some settings, and return their (problems, seeds) times or costs."""
        entries = {label: with_parameters(self._entry, tried[label]) for label in tried}
        found, losses = self._run(entries, [_FIRST_SEED + seed for seed in seeds]), {}
        self._require_working(outcome for outcomes in found.values() for outcome in outcomes)
        if self.for_cost is None:  # A user's planner may go on improving without saying so.
            ended = [o.seconds for outcomes in found.values() for o in outcomes if o.solved]
            self.for_cost = bool(ended) and min(ended) > 0.9 * self._limit and len(ended) > 2
        for label, outcomes in found.items():
            if self.for_cost:
                costs = np.reshape([o.cost for o in outcomes], (-1, len(seeds)))
                losses[label] = costs.clip(1e-9, self._worst)
            else:
                seconds = [o.seconds if o.solved else math.inf for o in outcomes]
                losses[label] = scores.penalised(np.reshape(seconds, (-1, len(seeds))), self._limit)
        return losses

    def _require_working(self, outcomes: Iterable[Outcome]) -> None:
        """Refuse to go on if the first trials have all failed for a fault, and not for time."""
        for outcome in outcomes:
            self._works = self._works or outcome.status not in ("error", "crashed", UNSUITED)
        if not self._works:
            failure = f"every run of tuning ended as {outcome.status}: {outcome.message}"
            raise InputError(f"planner {self._name!r}: {failure}")


def _score(losses: Array) -> float:
    """The mean minds the hard problems, and the geometric mean the typical ones. Both count."""
    return float(np.log(losses.mean()) + np.log(losses).mean()) / 2


def _lucky_oracle(losses: Array) -> float:
    return float(losses.mean(axis=0).min())


def _complement(
    losses: Mapping[str, Array], kept: list[str], oracle: Callable[[Array], float]
) -> tuple[str, float]:
    """Return the setting that adds most to some kept ones, and its gain in the mean logarithm."""

    def together(labels: list[str]) -> float:
        logs = np.log(np.stack([losses[label] for label in labels], axis=2))
        return float(np.mean([oracle(problem) for problem in logs]))

    after = {label: together([*kept, label]) for label in losses if label not in kept}
    best = min(after, key=after.__getitem__)
    return best, together(kept) - after[best]
