"""Planner Ensemble (Choudhury et al. 2015): which planners to run on a query, and for how long.

What is learned: a random forest from a query's features to each planner's time. The training
problems that share its leaves with a query stand in for that query, so a planner's chance is the
share of them that it solved in the time. A wrong model picks slow planners; ``ensemble`` still
gives a complete one its turn.

We depart from the paper, whose planners all run for the whole budget, by choosing their times too,
and by choosing again after each failure. As in SATzilla (Xu et al. 2008), the costly features are
found only once a short first try has failed.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from mlsbmp._support.values import instance, non_negative
from mlsbmp.errors import InputError, ModelError, unknown
from mlsbmp.models.network import Network
from mlsbmp.problem.base import Problem
from mlsbmp.problem.features import look_around
from mlsbmp.problem.probing import LONG, probe
from mlsbmp.problem.user_features import checked_function, user_features
from mlsbmp.protocols import Array, never
from mlsbmp.selection.forest import descend
from mlsbmp.selection.recorded_runs import Pick, RecordedRuns, weigh
from mlsbmp.selection.schedule import least_loss

WIDTHS = {"arm": 17, "map": 22, "heading": 22, "vehicle": 9}
"""How many features each of our kinds of problem has."""
KINDS = {
    "arm": "arms",
    "map": "points and discs on maps",
    "heading": "footprints and cars on maps",
    "vehicle": "vehicles with dynamics",
    "other": "scripts and problems of other kinds",
}
KERNELS = (descend, look_around, least_loss, weigh)


class Selector(Network):
    """Chooses the planners of ``ensemble``, as ``train("ensemble", results)`` returns it.

    Attributes:
        planners: The pool, by the planners' names in the experiment that it learned from. The file
            cannot hold a planner that has the user's code or components. Such a one is None here,
            until ``using`` supplies it.
        features: The experiment's ``features`` function, once ``using`` has supplied it.
    """

    name = "ensemble"
    role = "selector"
    planner = "ensemble"
    inputs = "problem-features-1"

    def __init__(self, arrays: Mapping[str, np.ndarray], details: dict, command: str) -> None:
        super().__init__(arrays, details, command)
        self.planners: dict[str, Any] = dict(details["planners"])
        self.features: Callable[[Problem], Any] | None = None

    def __reduce__(self) -> tuple:
        return *super().__reduce__(), {"planners": self.planners, "features": self.features}

    def using(
        self,
        planners: Mapping[str, Any] | None = None,
        *,
        features: Callable[[Problem], Any] | None = None,
    ) -> Self:
        """Return a copy of the selector with the code that its file cannot hold.

        Args:
            planners: By name, the planners as they were given to the experiment.
            features: The function that was given to the experiment as ``features``.

        Raises:
            InputError: If a name is not in the pool.
        """
        if not isinstance(planners := {} if planners is None else planners, Mapping):
            raise InputError("using takes a mapping from names to planners")
        other = type(self)(self.arrays, self.details, self.command)
        for name in planners:
            if name not in self.planners:
                raise unknown("planner", name, self.planners)
        other.planners = self.planners | dict(planners)
        other.features = checked_function(features) or self.features
        return other

    @functools.cached_property
    def runs_by_kind(self) -> dict[str, RecordedRuns]:
        """The training runs for each kind of problem that it knows."""
        kinds, policies = self.details["kinds"], self.details.get("policies", {})
        return {
            kind: RecordedRuns(
                self.arrays, kind, names, **policies.get(kind, {"width": WIDTHS.get(kind)})
            )
            for kind, names in kinds.items()
        }

    def try_out(self) -> None:
        if any(set(runs.planners) - set(self.planners) for runs in self.runs_by_kind.values()):
            raise ValueError("it names planners that it lacks")

    def runs_for(self, problem: Problem) -> RecordedRuns:
        """Return the training runs for a problem's kind, or raise a ``ModelError``."""
        if (kind := instance(problem, Problem, "problem").kind) not in self.runs_by_kind:
            if (from_logs := self.runs_by_kind.get(Problem.kind)) and from_logs.width == 0:
                return from_logs  # A log does not say what kind of problem it was.
            known = " and ".join(KINDS.get(other, other) for other in self.runs_by_kind)
            raise ModelError(
                f"the selector knows {known}, but no "
                f"{KINDS.get(kind, kind)}; run 'mlsbmp bench run EXPERIMENT.yaml --out FOLDER' "
                "on such problems, then 'mlsbmp train ensemble --results FOLDER --out MODEL'"
            )
        return self.runs_by_kind[kind]

    def features_of(self, problem: Problem) -> Array:
        """Return what it sees of a problem without probing it: its features, and the user's."""
        if (width := self.runs_for(problem).width) == 0:  # It has learned from logs alone.
            return np.empty(0)
        x = problem.features()
        if names := self.details.get("user_features", {}).get(problem.kind):
            if self.features is None:
                raise ModelError(
                    "the selector has learned from features of yours, whose code its file does "
                    "not hold: give selector.using(features=...)"
                )
            if [*(found := user_features(self.features, problem))] != names:
                raise ModelError(f"the selector has learned your features {names}, not {[*found]}")
            x = np.concatenate([x, [*found.values()]])
        if width not in (None, len(x)):
            raise ModelError(f"the selector has learned from {width} features, and got {len(x)}")
        return x

    def probed(
        self,
        problem: Problem,
        validator: Any = None,
        should_stop: Callable[[], bool] = never,
        timed: bool = True,
    ) -> Array | None:
        """Return a problem's features from probing, if it uses those and they can be found.

        Args:
            problem: The query.
            validator: Makes the checks; by default a new one.
            should_stop: True once the time is up.
            timed: Whether the speed of the checks may count. If not, no clock decides the result.
        """
        runs = self.runs_for(problem)
        if not (runs.probe and (found := probe(problem, runs.probe, validator, should_stop))):
            return None
        if runs.probe == LONG and not timed:
            return np.array([*found.features[:-1], runs.check_speed])
        return np.array(found.features)

    def chances(self, problem: Problem, time_limit: float) -> dict[str, float]:
        """Return each planner's chance of solving a problem in time.

        Args:
            problem: The query.
            time_limit: In seconds.

        Raises:
            ModelError: If the selector was not trained on this kind of problem.
        """
        runs, seconds = self.runs_for(problem), non_negative(time_limit, "time_limit", math.inf)
        chances = runs.chances(self.features_of(problem), self.probed(problem), seconds)
        return dict(zip(runs.planners, chances.tolist(), strict=True))

    def choose(self, problem: Problem, time_limit: float, margin: float = 0.0) -> list[Pick]:
        """Return the planners that it would run in turn until one has a path, with their seconds.

        A planner comes more than once where starting it afresh pays.

        Args:
            problem: The query.
            time_limit: The seconds that they may take together.
            margin: An arm's clearance from obstacles, in metres.

        Raises:
            ModelError: If the selector was not trained on this kind of problem.
        """
        runs, seconds = self.runs_for(problem), non_negative(time_limit, "time_limit", math.inf)
        problem = problem.with_margin(non_negative(margin, "margin"))
        picks, seconds = list[Pick](), min(seconds, runs.horizon)
        for pick in runs.picks(
            lambda: self.features_of(problem),
            lambda: self.probed(problem, timed=False),
            lambda: seconds - sum(earlier.seconds for earlier in picks) - 1e-12,
        ):
            picks.append(pick)
        return picks
