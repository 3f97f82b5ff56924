"""A learned cost-to-go for the built-in 7-joint arm, which moves things about in its shelf."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from mlsbmp import demo
from mlsbmp.api import plan
from mlsbmp.bench.race import run_own, run_stock, summary
from mlsbmp.bench.site import Case, SuiteRunner
from mlsbmp.bridge.setups import simple_setup
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array, CostToGo
from mlsbmp.testing.arm_judge import FclChecker
from mlsbmp.training.cell import Cell
from mlsbmp.verify.check import check

# The least and greatest joint values at either end: over the table, and in the shelf.
_OUTSIDE = np.array([[-1.5, 0.0, -0.4, 1.2, -0.5, 0.2, -1.5], [1.5, 0.8, 0.4, 2.0, 0.5, 1.2, 1.5]])
_INSIDE = np.array([[-0.6, 0.4, -0.4, 0.5, -1.5, -0.9, -1.5], [0.6, 1.3, 0.4, 1.7, 1.5, 0.5, 1.5]])
_DEPTH = 0.68  # The least x of a hand in the shelf.
_JUDGE_STEP = 0.01
_REFERENCES, _ALLOWANCE = 8, 1.05


class ShelfQueries:
    """From over the table to a place in the shelf that is not in a straight line from there."""

    def __init__(self) -> None:
        shelf = demo.shelf_problem()
        self.robot, self.scene, self._setup = shelf.robot, shelf.scene, simple_setup(shelf)

    def draw(self, rng: np.random.Generator) -> Array:
        while True:
            start, goal = rng.uniform(*_OUTSIDE), rng.uniform(*_INSIDE)
            if (
                not any(check(self.robot, self.scene, [end]) for end in (goal, start))
                and self.robot.link_poses(goal)["hand"][0, 3] > _DEPTH
                and check(self.robot, self.scene, [start, goal])
            ):
                return np.array([start, goal])

    def training_source(self) -> Cell:
        return Cell(self._setup, draw_query=self.draw)

    def race(self, rng: np.random.Generator) -> tuple[ArmProblem, float]:
        """Return a query, and a cost a little above that of the best of some shortened paths."""
        while True:
            problem = Problem.for_arm(self.robot, self.scene, *self.draw(rng))
            if (
                best := min(
                    plan(problem, seed=k, iterations=10**5).cost for k in range(_REFERENCES)
                )
            ) < np.inf:
                return problem, _ALLOWANCE * best


def measure(
    queries: ShelfQueries, model: CostToGo, count: int, limit: float, seed: int, site: SuiteRunner
) -> dict[str, Any]:
    """Race to the same costs on new queries, also with straight lines in the model's place."""
    rng = np.random.default_rng([seed, 7])
    races, judge = (
        [queries.race(rng) for _ in range(count)],
        FclChecker(queries.robot, queries.scene),
    )
    straight = SimpleNamespace(estimate=lambda q, goal: np.linalg.norm(q - goal, axis=1))
    learned = functools.partial(run_own, planner="learned-informed-rrtstar")
    variants: dict[str, Callable[..., Outcome]] = {
        "learned-informed-rrtstar": functools.partial(learned, cost_to_go=model),
        "the same on straight lines": functools.partial(learned, cost_to_go=straight),
        "informed-rrtstar": functools.partial(run_own, planner="informed-rrtstar"),
    }
    for name in ("InformedRRTstar", "BITstar"):
        variants[f"ompl:{name}"] = functools.partial(run_stock, planner=name)
        variants[f"ompl:{name} + model"] = functools.partial(
            run_stock, planner=name, cost_to_go=model
        )
    cases = {str(k): Case(problem, k, target) for k, (problem, target) in enumerate(races)}
    runners = {name: functools.partial(_lap, run) for name, run in variants.items()}
    figures = {
        name: summary(laps, sum(not judge.path_free(lap.path, _JUDGE_STEP) for lap in laps))
        for name, laps in site.run(cases, runners, limit, [seed]).items()
    }
    return {"variants": figures, "training": getattr(model, "report", {})}


def _lap(run: Callable[..., Outcome], case: Case, limit: float, seed: int) -> Outcome:
    return run(case.problem, target=case.target, limit=limit, seed=seed + case.number)
