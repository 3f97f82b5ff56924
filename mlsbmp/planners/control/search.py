"""One query for a vehicle: its budget, its verifier, the best trajectory so far, and the counts."""

import math
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.local_planners.trajopt.optimiser import closed
from mlsbmp.native.calls import Clock
from mlsbmp.planners.core.budget import Budget, Laps
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Improvement, Stats
from mlsbmp.verify.propagator import Replayer

PATIENCE = 12_000
"""The default planner's: about the work of three trajectories across a room."""

_INSIDE = 1 - 1e-6  # Of the tolerance, so that another program's rounding cannot cross it.


@dataclass(frozen=True, eq=False)
class Rollout:
    """(k + 1, n) states, and the (k, m) controls between them."""

    states: Array
    controls: Array

    def resampled(self, steps: int, first: int = 0) -> "Rollout":
        """Return a guess that passes through all after some step in another number of steps."""
        count = len(self.controls)
        at = np.append(np.arange(first, dtype=float), np.linspace(first, count, steps + 1))
        states = np.column_stack(
            [np.interp(at, np.arange(count + 1), own) for own in self.states.T]
        )
        return Rollout(states, self.controls[((at[:-1] + at[1:]) / 2).astype(int)])


class Drive:
    """What a planner for vehicles works on.

    Attributes:
        controllers: The learned local planners, if the planner has any.
        roadmap: One that the user keeps between queries.
        tree: The edges of a latent tree.
        patience: For how much work without a gain it goes on, before it has settled.
        hoped: A cost that seems within reach. Above it, it is more patient.
        hint: What to add to the message, if there is no trajectory.
        work: Steps that the optimiser was given.
        route: The positions that a policy was sent along, or a latent plan.
    """

    controllers: Any = None
    roadmap: Any = None
    tree: Array | None = None
    route: Array | None = None
    patience = work = proxy_checks = 0
    hoped, hint = math.inf, ""

    def __init__(
        self,
        problem: VehicleProblem,
        validator: Replayer,
        budget: Budget,
        seed: int,
        simplify: bool,
    ) -> None:
        self.problem, self.validator, self.budget, self.simplify = (
            problem,
            validator,
            budget,
            simplify,
        )
        self.rng, self.clock = np.random.default_rng(seed), Clock.asking(budget.spent)
        self._best: Rollout | None = None
        self.samples = self.vertices = self.repairs = self.fallbacks = 0
        self.tolerance, self.progress = _INSIDE * problem.tolerance, list[Improvement]()
        self.lap = Laps(budget.began)

    @property
    def best(self) -> Rollout | None:
        """The quickest trajectory that ``offer`` has replayed from the start and found valid."""
        return self._best

    @property
    def cost(self) -> float:
        return len(self.best.controls) * self.problem.robot.dt if self.best else math.inf

    @property
    def satisfied(self) -> bool:
        return self.best is not None and self.cost <= self.budget.target * (1 + 1e-12)

    @property
    def samples_left(self) -> int:
        return self.budget.iterations - self.samples

    @property
    def over(self) -> bool:
        return self.satisfied or self.samples_left <= 0 or self.budget.spent()

    def offer(self, controls: Array) -> Rollout | None:
        """Replay controls from the start. Return them if valid, and keep the quickest."""
        states, fault = self.validator.replay(self.problem.start, controls)
        self.lap("proof")
        if fault or not self.validator.distance(states[-1], self.problem.goal) < self.tolerance:
            return None
        found = Rollout(states, controls.copy())
        if self.best is None or len(controls) < len(self.best.controls):
            self._best, seconds = found, perf_counter() - self.budget.began
            self.progress.append(Improvement(seconds, self.samples, self.vertices, self.cost))
        return found

    def repair(self, guess: Rollout, stage: str, first: int = 0) -> Rollout | None:
        """Optimise a guess's controls from some step on, and offer the outcome."""
        own = guess.states[first:], guess.controls[first:]
        found = closed(
            self.validator.propagator, self.clock, *own, self.problem.goal, self.tolerance
        )
        self.repairs, self.work = self.repairs + 1, self.work + len(own[1])
        self.lap(stage)
        return found and self.offer(np.vstack([guess.controls[:first], found[1]]))

    def stats(self) -> Stats:
        return Stats(
            perf_counter() - self.budget.began,
            self.samples,
            self.validator.checks,
            self.proxy_checks,
            repairs=self.repairs,
            fallbacks=self.fallbacks,
            stages=self.lap.stages,
            vertices=self.vertices,
            progress=self.progress,
        )
