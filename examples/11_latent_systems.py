"""Plan from 32 x 32 pictures, and for a snake of 52 states, with the shipped latent models."""

import mlsbmp
from mlsbmp import demo
from mlsbmp.viz.latent_picture import draw_latent

for name in ("pictures", "snake"):
    problem = demo.random_problem(name, seed=1)
    result = mlsbmp.plan(problem, "l2rrt", time_limit=30, keep_tree=True)
    stats = result.stats
    print(f"{name}: {result.message}; {stats.exact_checks} true steps, {stats.repairs} new plans")
    draw_latent(problem, result, f"{name}.png")
