"""From an experiment to its report, to a selector that is trained on its results.

It is cut short here. A few hundred problems of each kind make a better selector.
"""

import math

import mlsbmp
from mlsbmp.experiments.generated import mixed_problems


def straight_line(problem, time_limit, seed):
    """A planner of your own. The experiment verifies what it returns."""
    return [problem.start, problem.goal]


first_path = {"target_cost": math.inf, "simplify": False}
planners = {
    "clearance-rrt": {"planner": "clearance-rrt", **first_path},
    "short steps": {"planner": "rrt-connect", "parameters": {"step": 0.02}, **first_path},
    "chomp": {"planner": "chomp", "fallback": False, **first_path},
    "neural-rrtstar": {"planner": "neural-rrtstar", **first_path},
    "astar": {"planner": "astar", **first_path},
    "stock": {"planner": "ompl:RRTConnect", **first_path},
    "straight": straight_line,
}
kinds = ("arm", "map")
experiment = mlsbmp.Experiment(mixed_problems(10, 0, kinds), planners, seeds=1, time_limit=0.02)
results = experiment.run("selection")  # Run it again, and it finds these runs done.
results.show()
print("the pictures are in", results.folder / "report.html")

mlsbmp.train("ensemble", results, planners=list(planners)[:-1], out="selector.safetensors")
selector = mlsbmp.load_model("selector.safetensors")
for name, problem in mixed_problems(1, 1, kinds).items():  # New scenes.
    picks = [pick.planner for pick in selector.choose(problem, 0.02)]
    result = mlsbmp.plan(problem, "ensemble", 1.0, selector=selector)
    print(f"{name}: picks {picks}; ensemble: {result.message}")
