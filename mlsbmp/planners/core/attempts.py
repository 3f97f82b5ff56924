"""Sharing a query's budget among alternative searches, each of which is a query of its own.

An attempt that has found a path may use all that is left of the budget.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from time import perf_counter

from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.endpoints import Alternative, Endpoints

_SAMPLES, _SECONDS = 40_000, 8.0  # Of the first round.


def attempts(
    alternatives: Iterator[Alternative],
    whole: Budget,
    seed: int,
    by_samples: bool,
    new_query: Callable[[Endpoints, Budget, int], Query],
) -> Iterator[Query]:
    """Yield queries to be solved in turn, until one has a path or the budget is spent.

    Each continues the counts of the one before it.

    Args:
        alternatives: The searches.
        whole: The budget for them all.
        seed: That of the first.
        by_samples: Whether the planner stops at its first path, and its samples are quick.
        new_query: Makes a query from its endpoints, budget and seed.
    """
    before: Query | None = None
    counted = whole.iterations < Budget.ENDLESS
    for number, (endpoints, share, length) in enumerate(alternatives):
        query = new_query(endpoints, budget := copy.copy(whole), (seed + number) % 2**63)
        if before:
            query.absorb(replace(before.stats(), exact_checks=before.exact_checks))
            query.lap = before.lap
        samples = min(whole.iterations, _SAMPLES * length) if by_samples else whole.iterations
        samples = min(query.samples + max(int(share * samples), 1), whole.iterations)
        if by_samples:
            budget.iterations = samples
        # Where samples decide, the clock cuts in only as the time limit itself would.
        seconds = whole.seconds if by_samples or counted else min(whole.seconds, _SECONDS * length)
        budget.or_when(_has_failed(query, samples, perf_counter() + share * seconds))
        yield (before := query)
        gave_up = query.refusal or (number > 0 and not query.done)  # As an optimiser may.
        if query.solution or gave_up or whole.spent() or query.samples >= whole.iterations:
            return


def _has_failed(query: Query, samples: int, deadline: float) -> Callable[[], bool]:
    return lambda: (query.samples >= samples or perf_counter() > deadline) and not query.solution
