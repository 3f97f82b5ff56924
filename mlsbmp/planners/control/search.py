"""What the planners for vehicles work with during one query."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp.local_planners.trajopt.optimiser import closed
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array

_PATIENCE = 12_000  # The default planner's: about the work of three trajectories across a room.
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
            [np.interp(at, np.arange(count + 1), column) for column in self.states.T]
        )
        return Rollout(states, self.controls[((at[:-1] + at[1:]) / 2).astype(int)])


class ControlSearch:
    """One planner's search for controls, with the optimiser that closes gaps in them.

    Attributes:
        query: Has the budget, and takes the counts and the solutions.
        controllers: The learned local planners, if the planner has any.
        roadmap: The planner's roadmap, if it has one.
        tolerance: How near the goal to aim.
        patience: For how much work without a gain it goes on, before its cost has converged.
        hoped: A cost that seems within reach. Above it, it is more patient.
        work: Steps that the optimiser was given.
    """

    work = 0
    hoped = math.inf

    def __init__(self, query: Query, controllers: Any = None, roadmap: Any = None) -> None:
        self.query, self.controllers, self.roadmap = query, controllers, roadmap
        self.problem: VehicleProblem = query.problem
        self.validator, self.rng, self.clock = query.validator, query.rng, query.clock
        self.tolerance = _INSIDE * self.problem.tolerance
        self.patience = _PATIENCE if query.budget.converges and query.simplify else 0
        if query.budget.first_will_do:
            self.patience = 0
        if controllers:
            controllers.controller.random.state = self.rng.integers(2**63)

    def offer(self, controls: Array) -> Rollout | None:
        """Offer controls to the query. Return them with their states, if they are valid."""
        return (
            None
            if self.query.offer(controls)
            else Rollout(self.validator.replayed, controls.copy())
        )

    def repair(self, guess: Rollout, stage: str, first: int = 0) -> Rollout | None:
        """Optimise a guess's controls from some step on, and offer the outcome."""
        states, controls = guess.states[first:], guess.controls[first:]
        goal, propagator = self.problem.goal, self.validator.propagator
        found = closed(propagator, self.clock, states, controls, goal, self.tolerance)
        self.query.repairs += 1
        self.work += len(controls)
        self.query.lap(stage)
        return found and self.offer(np.vstack([guess.controls[:first], found[1]]))
