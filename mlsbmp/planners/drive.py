"""One query for a vehicle: its budget, its verifier, the best trajectory so far, and the counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from mlsbmp.local_planners.optimiser import closed
from mlsbmp.native.calls import Clock
from mlsbmp.planners.budget import Budget
from mlsbmp.problem import VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Improvement, Stats
from mlsbmp.verify.course import Replayer

_INSIDE = 1 - 1e-6  # Of the tolerance, so that another program's rounding cannot cross it.


@dataclass(frozen=True, eq=False)
class Trajectory:
    """(k + 1, n) states, and the (k, m) controls between them."""

    states: Array
    controls: Array


class Drive:
    """What a planner for vehicles works on.

    Attributes:
        best: The quickest trajectory that has been replayed from the start and found valid.
    """

    def __init__(
        self, problem: VehicleProblem, truth: Replayer, budget: Budget, seed: int, simplify: bool
    ) -> None:
        self.problem, self.truth, self.budget, self.simplify = problem, truth, budget, simplify
        self.rng, self.clock = np.random.default_rng(seed), Clock.asking(budget.spent)
        self.best: Trajectory | None = None
        self.samples = self.vertices = self.repairs = 0
        self.tolerance, self._progress = _INSIDE * problem.tolerance, list[Improvement]()
        self._stages, self._lap = dict[str, float](), budget.began

    @property
    def cost(self) -> float:
        return len(self.best.controls) * self.problem.robot.dt if self.best else math.inf

    @property
    def satisfied(self) -> bool:
        return self.best is not None and self.cost <= self.budget.target * (1 + 1e-12)

    @property
    def samples_left(self) -> int:
        return self.budget.iterations - self.samples

    def lap(self, stage: str) -> None:
        """Count the time since the last lap toward a stage."""
        now = perf_counter()
        self._stages[stage], self._lap = self._stages.get(stage, 0.0) + now - self._lap, now

    def offer(self, controls: Array) -> Trajectory | None:
        """Replay controls from the start. Return them if valid, and keep the quickest."""
        states, fault = self.truth.replay(self.problem.start, controls)
        self.lap("proof")
        if fault or not self.truth.distance(states[-1], self.problem.goal) < self.tolerance:
            return None
        found = Trajectory(states, controls)
        if self.best is None or len(controls) < len(self.best.controls):
            self.best, seconds = found, perf_counter() - self.budget.began
            self._progress.append(Improvement(seconds, self.samples, self.vertices, self.cost))
        return found

    def mend(self, guess: Trajectory, stage: str, first: int = 0) -> Trajectory | None:
        """Optimise a guess's controls from some step on, and offer the outcome."""
        own = guess.states[first:], guess.controls[first:]
        found = closed(self.truth.course, self.clock, *own, self.problem.goal, self.tolerance)
        self.repairs += 1
        self.lap(stage)
        return found and self.offer(np.vstack([guess.controls[:first], found[1]]))

    def stats(self) -> Stats:
        return Stats(
            perf_counter() - self.budget.began,
            self.samples,
            self.truth.checks,
            repairs=self.repairs,
            stages=self._stages,
            vertices=self.vertices,
            progress=self._progress,
        )


Driver = Callable[[Drive], None]
"""The logic of a planner for vehicles: it offers trajectories until the query is over."""
