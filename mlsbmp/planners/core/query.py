"""One query: searches, the validator that judges their paths, and the counts."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.native.calls import Clock
from mlsbmp.planners.core.stopping import TerminationCondition
from mlsbmp.planners.core.tree_search import Search
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array, CostToGo, Proxy, Stop
from mlsbmp.result import Improvement, Stats
from mlsbmp.verify.constrained import Constrained
from mlsbmp.verify.solution import Solution
from mlsbmp.verify.validator import Fault, Validator

_ASTRAY = Fault("the path does not lead from a start to a goal")


class Query(Search):
    """What a planner works on.

    Args:
        validator: What decides validity.
        proxy: The proxy, for planners that use one.
        search: The arguments of ``Search``.

    Attributes:
        solution: The latest valid path that was offered. It is all that becomes of the query.
        offered_goal: The one of ``ends`` that it leads to, before any approach.
        straight_moves: Given a path, returns the waypoints that go before it and after it.
        details: Whether a car's solution gets the waypoints that a user needs to follow it.
        problem: What is being solved, if it came through ``plan``, or has a stop and is on our map.
        cost_to_go: The estimate, for planners that use one.
        stop: The rule that ends an optimal planner early.
        heuristic: The model of a search on a lattice, whose bound is ``suboptimality``.
        lazy: What ``lazy.equipment`` gave a lazy roadmap planner.
        guidance: The costs ``[y, x]`` that it gave, if ``keeps_tree``.
        fallback: Whether an optimiser may resort to sampling.
        tree: The (n, 2, d) edges that an optimal planner leaves, if ``keeps_tree``.
    """

    problem: Problem | None = None
    cost_to_go: CostToGo | None = None
    stop: Stop | None = None
    heuristic: Any = None
    lazy: Any = None
    suboptimality: float | None = None
    guidance: Array | None = None
    offered_goal: Array
    straight_moves: Callable[[Array], tuple[Array, Array]] | None = None
    keeps_tree, fallback, details = False, True, False
    tree: Array | None = None

    def __init__(self, validator: Validator, proxy: Proxy | None, *search: Any) -> None:
        super().__init__(*search)
        self.validator, self.proxy, self.solution = validator, proxy, Solution(validator.fault)
        self.repairs = self.fallbacks = self.proxy_checks = self.learned_samples = self.vertices = 0
        self.progress: list[Improvement] = []

    def follow_constraint(self, manifold: Manifold | None) -> None:
        """If the validator has a constraint, plan in steps that keep it."""
        if isinstance(self.validator, Constrained):
            self.keep_to(self.validator.constraint, manifold)

    @property
    def direct(self) -> float:
        """The least distance from a start to a goal."""
        starts, goals = self.ends[: self.starts], self.ends[self.starts :]
        return min((self.space.distance(a, b) for a in starts for b in goals), default=0.0)

    def watch(self) -> TerminationCondition | None:
        """Return what asks its rule about the paths from now on, if it has a rule."""
        if self.stop is None:
            return None
        return TerminationCondition(
            self.stop, self.progress, self.budget.began, self.direct, self.problem
        )

    def note(self, cost: float, vertices: int) -> None:
        """Record that an optimal planner has a better path."""
        seconds = perf_counter() - self.budget.began
        self.progress.append(Improvement(seconds, self.samples, vertices, cost))

    def polished(self, path: Array) -> Array:
        """Shorten a path on the validator, in the time that is left for its proof if need be."""
        budget = self.budget
        self.clock = Clock.asking(lambda: budget.overdue(0.5))
        return self.shortened(self.validator.motion_check, path)

    def offer(self, path: Array) -> Fault | None:
        """Verify a path from a start to a goal, which becomes the solution if it is valid.

        This is the only way to a solved result, and the only proof that the path gets.

        Returns:
            What is wrong with the path, if anything.
        """
        ends = self.ends.tolist()
        starts, goals = ends[: self.starts], ends[self.starts :]
        joins = len(path) and path[0].tolist() in starts and path[-1].tolist() in goals
        if not (fault := self._offer_whole(path) if joins else _ASTRAY):
            self.offered_goal = path[-1].copy()
        self.lap("proof")
        return fault

    def _offer_whole(self, path: Array) -> Fault | None:
        """Offer a path as the user will get it, and place any fault on the path as it came."""
        if self.straight_moves:
            before, after = self.straight_moves(path)
            fault = self.solution.offer(np.concatenate([before, path, after]))
            last = max(len(path) - 2, 0)
            return fault and replace(fault, edge=min(max(fault.edge - len(before), 0), last))
        detailed = self.space.detailed(path) if self.details else path
        if detailed is not path and not self.solution.offer(detailed):
            return None
        return self.solution.offer(path)

    def offer_shortened(self, short: Array, path: Array) -> bool:
        """Offer a shortened path, or failing that the one it came from; say if either is valid.

        A checker that samples its edges can reject a part of an edge that it accepted whole.
        """
        return not self.offer(short) or (short is not path and not self.offer(path))

    def absorb(self, inner: Stats) -> None:
        """Count what a planner that ran inside this query did with its components."""
        self.repairs += inner.repairs
        self.fallbacks += inner.fallbacks
        self.proxy_checks += inner.proxy_checks
        self.learned_samples += inner.learned_samples

    def stats(self) -> Stats:
        mixture, (learned, replaced) = self.mixture, self.advice_counts
        return Stats(
            perf_counter() - self.budget.began,
            self.samples,
            self.validator.checks,
            self.proxy_checks + (self.proxy_check.calls if self.proxy_check else 0),
            self.repairs,
            self.fallbacks + replaced + (mixture.replaced if mixture else 0),
            self.learned_samples + learned + (mixture.drawn if mixture else 0),
            self.lap.stages,
            self.vertices,
            self.progress,
        )


Strategy = Callable[[Query], object]
"""A planner's logic: it offers paths until it is content, or the query is exhausted."""
