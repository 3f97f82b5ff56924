"""What a selector knows of one kind of problem, and the choices that it makes from that."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from mlsbmp.native.kernels import FLOAT, INDEX_ROW, OUT_ROW, kernel, load
from mlsbmp.problem.probing import PROBES
from mlsbmp.protocols import Array
from mlsbmp.selection.forest import Forest
from mlsbmp.selection.schedule import EDGES, MOST_PLANNERS, SWITCH, Runtimes

_GROWTH = 0.25  # A slice has at least this share of all earlier ones, so there are few.
_MOST_SPENT = 8  # If planners give up early, their slices add up to at most so many limits.
_SURPRISE = 1e-3  # No failure is taken to be less likely.
_ANY, _IMAGINED = 0.1, 0.001  # The weight that all training problems share; and the imagined ones.


@kernel(INDEX_ROW, INDEX_ROW, INDEX_ROW, FLOAT, OUT_ROW)
def weigh(leaves: Array, firsts: Array, members: Array, total: float, out: Array) -> None:
    """Share out a total weight evenly among the leaves, and then among each leaf's problems."""
    for leaf in leaves:
        count = len(leaves) * (firsts[leaf + 1] - firsts[leaf])
        for at in range(firsts[leaf], firsts[leaf + 1]):
            out[members[at]] += total / count


class Pick(NamedTuple):
    """A planner to run, by its name in the selector's pool, and for how many seconds."""

    planner: str
    seconds: float


class _Neighbours:
    """A forest, with the training problems in each of its leaves."""

    def __init__(self, arrays: Mapping, name: str, width: int | None, count: int) -> None:
        self._forest = Forest(arrays, name, width)
        parts = (arrays[f"{name}.{key}"].astype(np.int64) for key in ("firsts", "members"))
        self._firsts, self._members = parts
        if not (  # The kernel checks no bounds.
            _ascends(self._firsts, self._forest.size, len(self._members), 0)
            and self._members.ndim == 1
            and 0 <= self._members.min() <= self._members.max() < count
        ):
            raise ValueError(f"the runs of {name} do not fit its trees")
        load(weigh)

    def add_weights(self, x: Array, total: float, weights: Array) -> Array:
        """Share out a total among the training problems, by how like some features each one is."""
        weigh(self._forest.leaves(x), self._firsts, self._members, total, weights)
        return weights


def _ascends(starts: np.ndarray, count: int, total: int, least: int) -> bool:
    fits = starts.shape == (count + 1,) and starts[0] == 0 and starts[-1] == total
    return bool(fits and (np.diff(starts) >= least).all())


class RecordedRuns:
    """The training runs for one kind of problem, and the forests that find those like a query.

    Args:
        arrays: The selector's.
        kind: The kind of problem.
        planners: The names of the planners that have solved some.
        width: How many features a query has before it is probed, if that is known.
        limit: The runs' time limit, if that is known.
        single: The planner to use on every query, if choosing does not pay.
        probe: The one of ``probing.PROBES`` that a query gets, if any.
        probe_after: The seconds without a path after which it does.
        check_speed: The last of the long probe's features, as it typically was in training.
    """

    def __init__(
        self,
        arrays: Mapping[str, np.ndarray],
        kind: str,
        planners: list[str],
        width: int | None = None,
        limit: float = 0.0,
        single: str | None = None,
        probe: str | None = None,
        probe_after: float = 0.0,
        check_speed: float = 0.0,
    ) -> None:
        self.planners, self.width, self.single = planners, width, single
        self.probe, self.probe_after = probe, max(float(probe_after), 0.0) if probe else None
        self.check_speed = float(check_speed)
        self._spans, self._bins = (arrays[f"{kind}.{k}"].astype(int) for k in ("spans", "bins"))
        if not (
            _ascends(self._spans, count := len(self._spans) - 1, len(self._bins), 1)
            and self._bins.shape[1:] == (len(planners),)
            and 0 <= self._bins.min() <= self._bins.max() <= len(EDGES)
            and len(planners) <= MOST_PLANNERS
            and single in (None, *planners)
            and probe in (None, *PROBES)
        ):
            raise ValueError(f"the runs of {kind} do not fit its planners")
        self._alike = _Neighbours(arrays, kind, width, count)
        if probe:
            self._probed_alike = _Neighbours(arrays, f"{kind}.{probe}", None, count)
        self._runtimes = Runtimes(self._bins, self._spans, min(float(limit), EDGES[-1]))
        self.horizon = self._runtimes.horizon
        imagined = np.full(len(planners), _IMAGINED / len(planners))
        self._least_weights = np.append(np.full(count, _ANY / count), imagined)

    def _weights(self, x: Array, probed: Array | None, total: float, least: Array) -> Array:
        if probed is None:
            return self._alike.add_weights(x, total, least)
        return self._probed_alike.add_weights(np.concatenate([x, probed]), total, least)

    def _prior(self, x: Array, probed: Array | None = None) -> Array:
        return self._weights(x, probed, 1 - _ANY - _IMAGINED, self._least_weights.copy())

    def chances(self, x: Array, probed: Array | None, seconds: float) -> Array:
        """Return the share of the similar problems that each planner has solved in time."""
        counts, in_time = np.diff(self._spans), np.searchsorted(EDGES, seconds, "right")
        weights = self._weights(x, probed, 1.0, np.zeros(len(counts)))
        return (weights / counts).repeat(counts) @ (self._bins < in_time)

    def picks(
        self,
        features: Callable[[], Array],
        probe: Callable[[], Array | None],
        left: Callable[[], float],
        suits: Callable[[str], Any] = bool,
    ) -> Iterator[Pick]:
        """Yield what to run. Asking for a further pick says that the last one found no path.

        That makes the problems on which it would have failed weigh more, so the choice changes.

        Args:
            features: Returns the query's features.
            probe: Returns those from probing it, or None if it cannot be probed.
            left: Returns the seconds that are left.
            suits: Says by its name whether a planner can plan for the query.
        """
        if self.single is not None and suits(self.single):
            yield Pick(self.single, left())
            return
        x, runtimes, barred = features(), self._runtimes, np.zeros(len(self.planners))
        prior, wait, suited = self._prior(x), self.probe_after, len(self.planners)
        unsolved: Any = 1.0  # Each problem's chance of all the failures so far.
        spent, most = 0.0, _MOST_SPENT * min(left(), self.horizon)
        while spent < most and suited:
            if wait == 0:
                prior, wait = self._prior(x, probe()), None
            if (seconds := left()) <= (SWITCH if spent else 0.0):
                return
            weights = prior * unsolved if spent else prior
            if wait and 2 * wait < seconds:  # The planner that most often makes probing needless.
                planner, seconds = int((weights @ runtimes.unsolved(wait) + barred).argmin()), wait
            else:
                planner, seconds = runtimes.best_slice(weights, seconds, _GROWTH * spent, barred)
            if not suits(name := self.planners[planner]):
                barred[planner], suited = np.inf, suited - 1
                continue
            yield Pick(name, seconds)
            spent += seconds
            unsolved *= runtimes.unsolved(seconds)[:, planner].astype(float) + _SURPRISE
            wait = 0 if seconds == wait else None
