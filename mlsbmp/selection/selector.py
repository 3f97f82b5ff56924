"""Planner Ensemble (Choudhury et al. 2015): which planners to run on a query, and for how long.

What is learned: a random forest from a query's features to each planner's time. The training
problems that share its leaves with a query stand in for that query, so a planner's chance is the
share of them that it solved in the time, and the chance of several together is read off in the same
way. A wrong model picks slow planners; ``ensemble`` still gives a complete one its turn.

We depart from the paper, whose planners all run for the whole budget, by choosing their times too.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from mlsbmp._support.values import instance, non_negative
from mlsbmp.errors import InputError, ModelError, unknown
from mlsbmp.models.network import Network
from mlsbmp.native.kernels import INDEX_ROW, OUT_ROW, kernel, load
from mlsbmp.problem.base import Problem
from mlsbmp.problem.features import look_around
from mlsbmp.protocols import Array
from mlsbmp.selection.forest import Forest, descend
from mlsbmp.selection.schedule import EDGES, MOST_PLANNERS, choose

WIDTHS = {"arm": 17, "map": 22, "heading": 22, "vehicle": 9}
"""How many features each of our kinds of problem has."""
KINDS = {
    "arm": "arms",
    "map": "points and discs on maps",
    "heading": "footprints and cars on maps",
    "vehicle": "vehicles with dynamics",
    "other": "scripts and problems of other kinds",
}


@kernel(INDEX_ROW, INDEX_ROW, INDEX_ROW, INDEX_ROW, OUT_ROW)
def _weigh(leaves: Array, firsts: Array, members: Array, spans: Array, out: Array) -> None:
    """Share out a weight of 1 evenly among the leaves, their problems, and those problems' rows."""
    for leaf in leaves:
        count = len(leaves) * (firsts[leaf + 1] - firsts[leaf])
        for at in range(firsts[leaf], firsts[leaf + 1]):
            first, last = spans[members[at]], spans[members[at] + 1]
            for row in range(first, last):
                out[row] += 1 / (count * (last - first))


KERNELS = (descend, look_around, choose, _weigh)


class Pick(NamedTuple):
    """A planner to run, by its name in the selector's pool, and for how many seconds."""

    planner: str
    seconds: float


class RecordedRuns:
    """The training runs for one kind of problem, and the forest that finds those like a query."""

    def __init__(self, arrays: Mapping[str, np.ndarray], kind: str, planners: list[str]) -> None:
        self.planners, self._forest = planners, Forest(arrays, kind, WIDTHS.get(kind))
        parts = (arrays[f"{kind}.{key}"] for key in ("firsts", "members", "spans", "bins"))
        self._firsts, self._members, self._spans, self._bins = (a.astype(np.int64) for a in parts)
        if not (  # The kernels check no bounds.
            _ascends(self._firsts, self._forest.size, len(self._members))
            and _ascends(self._spans, len(self._spans) - 1, len(self._bins))
            and self._members.ndim == 1
            and 0 <= self._members.min() <= self._members.max() < len(self._spans) - 1
            and self._bins.shape[1:] == (len(planners),)
            and 0 <= self._bins.min() <= self._bins.max() <= len(EDGES)
            and len(planners) <= MOST_PLANNERS
        ):
            raise ValueError(f"the runs of {kind} do not fit its trees")
        load(*KERNELS)

    def _alike(self, x: Array) -> tuple[np.ndarray, Array]:
        """Return the rows of the runs that share a leaf with some features, and their weights."""
        weights = np.zeros(len(self._bins))
        _weigh(self._forest.leaves(x), self._firsts, self._members, self._spans, weights)
        return (rows := weights.nonzero()[0]), weights[rows]

    def chances(self, x: Array, seconds: float) -> Array:
        rows, weights = self._alike(x)
        return weights @ (self._bins[rows] < np.searchsorted(EDGES, seconds, "right"))

    def picks(self, x: Array, seconds: float) -> list[Pick]:
        (rows, weights), out = self._alike(x), np.empty((2, len(self.planners)))
        choose(self._bins, rows, weights, EDGES, seconds, out, np.empty(len(rows)))
        chosen = zip(*out.tolist(), self.planners, strict=True)
        return [Pick(name, time) for time, _, name in sorted(chosen) if time]


def _ascends(starts: np.ndarray, count: int, total: int) -> bool:
    fits = starts.shape == (count + 1,) and starts[0] == 0 and starts[-1] == total
    return bool(fits and (np.diff(starts) >= 0).all())


class Selector(Network):
    """Chooses the planners of ``ensemble``, as ``train("ensemble", results)`` returns it.

    Attributes:
        planners: The pool, by the planners' names in the experiment that it learned from. The file
            cannot hold a planner that has the user's code or components. Such a one is None here,
            until ``using`` supplies it.
    """

    name = "ensemble"
    role = "selector"
    planner = "ensemble"
    inputs = "problem-features-1"

    def __init__(self, arrays: Mapping[str, np.ndarray], details: dict, command: str) -> None:
        super().__init__(arrays, details, command)
        self.planners: dict[str, Any] = dict(details["planners"])

    def __reduce__(self) -> tuple:
        return *super().__reduce__(), {"planners": self.planners}

    def using(self, planners: Mapping[str, Any]) -> Self:
        """Return a copy of the selector with some of its planners supplied.

        Args:
            planners: By name, the planners as they were given to the experiment.

        Raises:
            InputError: If a name is not in the pool.
        """
        if not isinstance(planners, Mapping):
            raise InputError("using takes a mapping from names to planners")
        other = type(self)(self.arrays, self.details, self.command)
        for name in planners:
            if name not in self.planners:
                raise unknown("planner", name, self.planners)
        other.planners = self.planners | dict(planners)
        return other

    @functools.cached_property
    def runs_by_kind(self) -> dict[str, RecordedRuns]:
        """The training runs for each kind of problem that it knows."""
        kinds = self.details["kinds"]
        return {kind: RecordedRuns(self.arrays, kind, names) for kind, names in kinds.items()}

    def try_out(self) -> None:
        if any(set(runs.planners) - set(self.planners) for runs in self.runs_by_kind.values()):
            raise ValueError("it names planners that it lacks")

    def runs_for(self, problem: Problem) -> RecordedRuns:
        """Return the training runs for a problem's kind, or raise a ``ModelError``."""
        if (kind := instance(problem, Problem, "problem").kind) not in self.runs_by_kind:
            known = " and ".join(KINDS.get(other, other) for other in self.runs_by_kind)
            raise ModelError(
                f"the selector knows {known}, but no "
                f"{KINDS.get(kind, kind)}; run 'mlsbmp bench run EXPERIMENT.yaml --out FOLDER' "
                "on such problems, then 'mlsbmp train ensemble --results FOLDER --out MODEL'"
            )
        return self.runs_by_kind[kind]

    def chances(self, problem: Problem, time_limit: float) -> dict[str, float]:
        """Return each planner's chance of solving a problem in time.

        Args:
            problem: The query.
            time_limit: In seconds.

        Raises:
            ModelError: If the selector was not trained on this kind of problem.
        """
        runs, seconds = self.runs_for(problem), non_negative(time_limit, "time_limit", math.inf)
        chances = runs.chances(problem.features(), seconds).tolist()
        return dict(zip(runs.planners, chances, strict=True))

    def choose(self, problem: Problem, time_limit: float, margin: float = 0.0) -> list[Pick]:
        """Return the planners to run in turn, with the seconds that each is expected to need.

        Args:
            problem: The query.
            time_limit: The seconds that they may take together.
            margin: An arm's clearance from obstacles, in metres.

        Raises:
            ModelError: If the selector was not trained on this kind of problem.
        """
        runs, seconds = self.runs_for(problem), non_negative(time_limit, "time_limit", math.inf)
        return runs.picks(problem.with_margin(non_negative(margin, "margin")).features(), seconds)
