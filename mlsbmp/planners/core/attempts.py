"""The searches that one query makes, for a robot with joints that have no near limits.

Such a joint is searched in a window around its start and goal, and a continuous one toward the turn
of its goal that lies nearest. That may be too little, so attempts on it alternate with attempts
that also have the long way round, or wider windows. Each round of attempts is twice as long as the
last. An attempt that has found a path may use all that is left of the budget.
"""

import copy
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.verify.validator import Validator

_SAMPLES, _SECONDS = 40_000, 8.0  # Of the first round. Half of a round is its first attempt's.
_GROWTH, _GROWTHS = 4.0, 4  # Of a sliding joint's window; and how often in the first round.
_MOST_GOALS = 256  # That lie the long way round.

Turner = Callable[[Array, Array], Array]


@dataclass(slots=True)
class Attempt:
    """One search.

    Attributes:
        space: Where to search.
        ends: The start, and then the goals.
        seed: Seeds its samples.
        budget: The query's, or a copy that ends sooner.
        before: The query of the attempt before it, whose counts it continues.
        ends_by: The time and the count of samples by which it has to have a path.
        query: Its own, once it has begun.
    """

    space: Space
    ends: Array
    seed: int
    budget: Budget
    before: Query | None = None
    ends_by: tuple[float, int] | None = None
    query: Query | None = None

    def begin(self, query: Query) -> None:
        """Make a new query on this attempt's budget go on where the one before it ended."""
        self.query = query
        if self.before:
            query.absorb(stats := self.before.stats())
            query.count_sample(stats.iterations)
            query.lap = self.before.lap
        if self.ends_by:
            deadline, samples = self.ends_by

            def failed() -> bool:
                late = query.samples >= samples or perf_counter() > deadline
                return late and not query.solution

            self.budget.or_when(failed)


def attempts(
    problem: ArmProblem, first: Attempt, validator: Validator, turned: Turner, by_samples: bool
) -> Iterator[Attempt]:
    """Yield attempts, each to be begun and run, until one has a path or the budget is spent.

    Args:
        problem: Its robot has ``wide`` joints.
        first: The whole query as one attempt.
        validator: What decides validity.
        turned: Returns one of the goals with some (d,) whole turns added.
        by_samples: Whether the planner stops at its first path, and its samples are quick.
    """
    whole, before, used = first.budget, None, 0
    counted = whole.iterations < Budget.ENDLESS
    searches = _searches(problem, first, validator, turned)
    for number, (space, ends, share, length) in enumerate(searches):
        samples = min(whole.iterations, _SAMPLES * length) if by_samples else whole.iterations
        samples = min(used + max(int(share * samples), 1), whole.iterations)
        # Where samples decide, the clock cuts in only as the time limit itself would.
        seconds = whole.seconds if by_samples or counted else min(whole.seconds, _SECONDS * length)
        budget, seed = copy.copy(whole), (first.seed + number) % 2**63
        if by_samples:
            budget.iterations = samples
        ends_by = perf_counter() + share * seconds, samples
        yield (attempt := Attempt(space, ends, seed, budget, before, ends_by))
        if (before := attempt.query) is None or before.solution:
            return
        used = before.samples
        gave_up = number > 0 and not before.exhausted  # As an optimiser may.
        if gave_up or whole.spent() or used >= whole.iterations:
            return


def _searches(
    problem: ArmProblem, first: Attempt, validator: Validator, turned: Turner
) -> Iterator[tuple[Space, Array, float, int]]:
    """Yield a space, its ends, its share of its round, and the length of that round."""
    yield first.space, first.ends, 0.5, 1
    others = _long_ways(problem, first.ends, validator, turned)
    for index in itertools.count():
        ends, length = np.array([*first.ends, *others]), 2 ** min(index, 32)
        # Without other goals, a wider window for the joints that turn is all that is new.
        turning = 2.0 ** min(index + (not others), 16)
        spaces: list[Space] = []
        for k in range(min(_GROWTHS + index, 16) + 1):
            space = problem.space_for([problem.start, *ends], turning, _GROWTH**k)
            if not (spaces and np.array_equal(space.bounds, spaces[-1].bounds)):
                spaces.append(space)
        for space in spaces:
            yield space, ends, 0.5 / len(spaces), length
        yield first.space, first.ends, 0.5, 2 * length
        others = others[-1:] + others[:-1]


def _long_ways(
    problem: ArmProblem, ends: Array, validator: Validator, turned: Turner
) -> list[Array]:
    """Return the valid goals that lie the long way round, with the most promising one last.

    That is the one which a planner takes if it aims for a single goal.
    """
    start = ends[0]
    ways = ((goal, turns) for goal in ends[:0:-1] for turns in problem.long_ways(start, goal))
    goals = [turned(*way) for way in itertools.islice(ways, _MOST_GOALS)]
    goals = [goal for goal in goals if not validator.state_fault(goal)]

    def promise(goal: Array) -> tuple[bool, float]:
        return not validator.fault(np.array([start, goal])), -problem.space.distance(start, goal)

    return sorted(goals, key=promise)
