"""What the planners for vehicles work with during one query."""

import math
from typing import Any

import numpy as np

from mlsbmp.local_planners.trajopt.optimiser import closed
from mlsbmp.planners.control.motion_tree import MotionTree, Rollout
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array

_PATIENCE = 12_000  # The default planner's: about the work of three trajectories across a room.
_INSIDE = 1 - 1e-6  # Of the tolerance, so that another program's rounding cannot cross it.


class ControlSearch:
    """One planner's search for controls, with the optimiser that closes gaps in them.

    Attributes:
        query: Has the budget, and takes the counts and the solutions.
        controllers: The learned local planners, if the planner has any.
        controller: The one of those that makes the edges.
        roadmap: The planner's roadmap, if it has one.
        tree: The tree, while a planner makes its attempts.
        tolerance: How near the goal to aim.
        patience: For how much work without a gain it goes on, before its cost has converged.
        expected_cost: A cost that seems within reach. Above it, the search is more patient.
        work: How many steps the optimiser has been given.
    """

    work = 0
    expected_cost = math.inf
    tree: MotionTree

    def __init__(self, query: Query, controllers: Any = None, roadmap: Any = None) -> None:
        self.query, self.controllers, self.roadmap = query, controllers, roadmap
        self.problem: VehicleProblem = query.problem
        self.validator, self.rng, self.clock = query.validator, query.rng, query.clock
        self.propagator = self.validator.propagator
        self.tolerance = _INSIDE * self.problem.tolerance
        converges = query.budget.converges and not query.budget.first_will_do
        self.patience = _PATIENCE if converges and query.simplify else 0
        if controllers:
            self.controller = controllers.controller
            self.controller.random.state = self.rng.integers(2**63)

    def offer(self, controls: Array) -> Rollout | None:
        """Offer controls to the query. Return them with their states, if they are valid."""
        fault = self.query.offer(controls)
        return None if fault else Rollout(self.validator.replayed, controls.copy())

    def repair(self, guess: Rollout, stage: str, first: int = 0) -> Rollout | None:
        """Optimise a guess's controls from some step on, and offer the outcome."""
        states, controls = guess.states[first:], guess.controls[first:]
        goal = self.problem.goal
        found = closed(self.propagator, self.clock, states, controls, goal, self.tolerance)
        self.query.repairs += 1
        self.work += len(controls)
        self.query.lap(stage)
        return found and self.offer(np.vstack([guess.controls[:first], found[1]]))
