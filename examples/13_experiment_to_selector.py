"""From an OMPL script through an experiment, tuning and a report, to a planner selector.

A ladder is carried across yards of two sorts. An argument sets how many there are of each.
Tuning needs Optuna: pip install ".[tune]".
"""

import functools
import math
import sys

import numpy as np
from ompl import base as ob
from ompl import geometric as og
from ompl import util as ou

import mlsbmp

ou.setLogLevel(ou.LOG_ERROR)
RUNGS = np.linspace(-1.0, 1.0, 9)[:, None]  # Metres from the ladder's middle.


def make_setup(side, gap, seed):
    """Your script: a square yard with a post about every `gap` metres."""
    rng, ticks = np.random.default_rng(seed), np.arange(2.5, side - 2.4, gap)
    posts = np.array([(x, y) for x in ticks for y in np.arange(-1, side + 1, gap)])
    posts += rng.uniform(-0.25, 0.25, posts.shape) * gap

    def is_valid(state):
        along = (math.cos(state.getYaw()), math.sin(state.getYaw()))
        rungs = (state.getX(), state.getY()) + RUNGS * along
        return bool(np.square(rungs[:, None] - posts).sum(axis=2).min() > (0.25 * gap) ** 2)

    space, bounds = ob.SE2StateSpace(), ob.RealVectorBounds(2)
    bounds.setLow(0.0)
    bounds.setHigh(side)
    space.setBounds(bounds)
    setup = og.SimpleSetup(space)
    setup.setStateValidityChecker(is_valid)
    si = setup.getSpaceInformation()
    start, goal = si.allocState(), si.allocState()
    for state, x in ((start, 0.0), (goal, side)):
        state.setX(x)
        state.setY(rng.uniform(0, side))
        state.setYaw(math.pi / 2)
    setup.setStartAndGoalStates(start, goal)
    return setup


def yards(seeds):
    """Name each function that makes a setup. The part before the slash is its group."""
    sorts = {"cramped": (7.0, 1.0), "wide": (20.0, 3.0)}
    return {
        f"{sort}/{seed}": functools.partial(make_setup, *sorts[sort], seed)
        for seed in seeds
        for sort in sorts
    }


first_path = {"target_cost": math.inf, "simplify": False}
planners = {
    "stock": {"planner": "ompl:RRTConnect", "tune": ["range"], **first_path},
    "BIT*": {"planner": "ompl:BITstar", **first_path},
    "attached": {"planner": "attached:RRTConnect", **first_path},
}
count = int(sys.argv[1]) if len(sys.argv) > 1 else 40
experiment = mlsbmp.Experiment(yards(range(count)), planners, 3, 0.1, tuning_trials=8)
results = experiment.run("yards")  # Run it again, and it finds these runs done.
results.show()
print("the pictures are in", results.folder / "report.html")

mlsbmp.train("ensemble", results, out="selector.safetensors")
selector = mlsbmp.load_model("selector.safetensors")
print(selector.report["other"]["verdict"])
for name, make in yards([1000, 1001]).items():  # New yards.
    result = mlsbmp.plan(mlsbmp.Problem.from_ompl(make), selector=selector)
    print(f"{name}: {result.message}, in {1e3 * result.stats.seconds:.0f} ms")
