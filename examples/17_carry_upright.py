"""Carry a cup past a post without spilling: by the ready constraint, and by a test of your own."""

import numpy as np

import mlsbmp
from mlsbmp import demo

robot = mlsbmp.Robot.from_urdf(demo.URDF, srdf=demo.SRDF, group="arm")
scene = mlsbmp.Scene().add_box("post", size=(0.1, 0.1, 0.8), position=(0.6, 0.0, 0.4))
start, goal = ([turn, 0.6, 0, 1.4, 0, np.pi / 2 - 2, 0] for turn in (-0.9, 0.9))

upright = mlsbmp.Upright("hand", axis=(-1, 0, 0), tolerance=0.02)
problem = mlsbmp.Problem.for_arm(robot, scene, start, goal, upright)
shown = [mlsbmp.plan(problem, seed=seed) for seed in range(4)]
print(f"projection: {shown[0].message}, length {shown[0].cost:.2f}")


def is_level(q):
    """Stands for a function that only says yes or no."""
    return problem.constraint(q)


# Those paths are the demonstrations. The charts that are fitted to them replace the projection.
charts = mlsbmp.Manifold.fit(shown, is_level)
charts.save("level.safetensors")
blind = mlsbmp.Problem.for_arm(robot, scene, start, goal, is_level)
result = mlsbmp.plan(blind, time_limit=60, manifold=charts)
print(f"charts: {result.message}, length {result.cost:.2f}, {charts.report}")
