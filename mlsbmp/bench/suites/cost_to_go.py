"""A learned cost-to-go for the built-in 7-joint arm, which moves things about in its shelf."""

import functools
from types import SimpleNamespace

import numpy as np

from mlsbmp import demo
from mlsbmp.api import plan
from mlsbmp.bench.command import ModelFile, Queries, suite
from mlsbmp.bench.models import loaded_or_trained
from mlsbmp.bench.race import race_ours, race_stock, summary
from mlsbmp.bench.runner import Case, Figures, SuiteRunner
from mlsbmp.bridge.setups import simple_setup
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.testing.arm_judge import FclChecker
from mlsbmp.training.cell import Cell
from mlsbmp.verify.check import check

# The least and greatest joint values at either end: over the table, and in the shelf.
_OUTSIDE = np.array([[-1.5, 0.0, -0.4, 1.2, -0.5, 0.2, -1.5], [1.5, 0.8, 0.4, 2.0, 0.5, 1.2, 1.5]])
_INSIDE = np.array([[-0.6, 0.4, -0.4, 0.5, -1.5, -0.9, -1.5], [0.6, 1.3, 0.4, 1.7, 1.5, 0.5, 1.5]])
_DEPTH = 0.68  # The least x of a hand in the shelf.
_REFERENCES, _ALLOWANCE = 8, 1.05


class ShelfQueries:
    """From over the table to a place in the shelf that is not in a straight line from there."""

    def __init__(self) -> None:
        shelf = demo.shelf_problem()
        self.robot, self.scene, self.setup = shelf.robot, shelf.scene, simple_setup(shelf)

    def draw(self, rng: np.random.Generator) -> Array:
        """Return a free start and goal, as (2, 7)."""
        while True:
            start, goal = rng.uniform(*_OUTSIDE), rng.uniform(*_INSIDE)
            free = not any(check(self.robot, self.scene, [end]) for end in (goal, start))
            deep = free and self.robot.link_poses(goal)["hand"][0, 3] > _DEPTH
            if deep and check(self.robot, self.scene, [start, goal]):
                return np.array([start, goal])

    def case(self, rng: np.random.Generator, number: int) -> Case:
        """Return a query whose target is a little above the best cost of some shortened paths."""
        while True:
            problem = Problem.for_arm(self.robot, self.scene, *self.draw(rng))
            best = min(
                plan(problem, seed=k, iterations=10**5, clearance=0).cost
                for k in range(_REFERENCES)
            )
            if best < np.inf:
                return Case(problem, number, _ALLOWANCE * best)


@suite(time_limit=2.0)
def command(runner: SuiteRunner, model: ModelFile = None, queries: Queries = 40) -> Figures:
    """Train a cost-to-go for the built-in arm at its shelf, and race to a short path."""
    shelf, line = ShelfQueries(), f"mlsbmp bench cost-to-go --seed {runner.seed}"
    source = Cell(shelf.setup, draw_query=shelf.draw)
    trained = loaded_or_trained(model, "cost-to-go", source, runner.seed, command=line)
    straight = SimpleNamespace(estimate=lambda q, goal: np.linalg.norm(q - goal, axis=1))
    learned = functools.partial(race_ours, "learned-informed-rrtstar")
    variants = {
        "learned-informed-rrtstar": functools.partial(learned, cost_to_go=trained),
        "the same on straight lines": functools.partial(learned, cost_to_go=straight),
        "informed-rrtstar": functools.partial(race_ours, "informed-rrtstar"),
    }
    for name in ("InformedRRTstar", "BITstar"):
        variants[f"ompl:{name}"] = functools.partial(race_stock, name)
        variants[f"ompl:{name} + model"] = functools.partial(race_stock, name, cost_to_go=trained)
    rng, judge = np.random.default_rng([runner.seed, 7]), FclChecker(shelf.robot, shelf.scene)
    cases = {str(k): shelf.case(rng, k) for k in range(queries)}
    found = runner.run(cases, variants)
    collisions = {name: sum(not judge.path_free(run.path) for run in found[name]) for name in found}
    figures = {name: summary(runs, collisions[name]) for name, runs in found.items()}
    return {"variants": figures, "training": getattr(trained, "report", {})}
