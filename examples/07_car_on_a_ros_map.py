"""Drive a car with a rectangular footprint across a ROS map, with and without a reverse gear."""

import math

import mlsbmp
from mlsbmp import demo
from mlsbmp.viz.map_picture import draw_plan

office = mlsbmp.Map.load(demo.OFFICE)
# Metres from the middle of the rear axle; x is forward.
footprint = [(-0.15, -0.2), (0.55, -0.2), (0.55, 0.2), (-0.15, 0.2)]
start, goal = (0.0, 0.0, math.pi / 2), (27.5, -0.1, 0.0)

for car in ("reeds-shepp", "dubins"):
    problem = mlsbmp.Problem.on_map(
        office, start, goal, footprint=footprint, car=car, turning_radius=0.6
    )
    result = mlsbmp.plan(problem, margin=0.02)
    print(f"{car}: {result.message}, {result.cost:.2f} m in {result.stats.seconds:.3f} s")
    draw_plan(problem, result, f"{car}.png")
