"""Plan for a disc robot on a ROS map: with mlsbmp.plan, then with stock OMPL's RRTstar.

Usage: python 06_disc_on_a_ros_map.py [map.yaml start_x start_y goal_x goal_y]
"""

import sys

from ompl import geometric as og
from ompl import util as ou

import mlsbmp
from mlsbmp import demo
from mlsbmp.samplers import NeuralSampler
from mlsbmp.viz.map_picture import draw_plan

ou.setLogLevel(ou.LOG_WARN)

file, *ends = sys.argv[1:] or (demo.OFFICE, 0.0, 0.0, 28.0, -0.2)
problem = mlsbmp.Problem.on_map(mlsbmp.Map.load(file), ends[:2], ends[2:], radius=0.25)

result = mlsbmp.plan(problem, keep_tree=True)
if not result:
    sys.exit(result.message)
print(f"{result.cost:.2f} m in {result.stats.seconds * 1e3:.1f} ms")
draw_plan(problem, result, "disc.png", NeuralSampler(problem).prediction())

# The same sampler in an OMPL script. The setup could as well have a checker of your own.
setup = mlsbmp.bridge.simple_setup(problem)
setup.setPlanner(og.RRTstar(setup.getSpaceInformation()))
mlsbmp.attach(setup, sampler=NeuralSampler(problem))
for _ in range(20):
    setup.solve(0.25)
    if setup.haveExactSolutionPath():
        break
length = setup.getSolutionPath().length()
print(f"stock RRTstar with the sampler: solved {setup.haveExactSolutionPath()}, {length:.2f} m")
