"""Plan in a depot with keep-out zones and speed limits, and again after a pallet appears.

Give the files of Nav2's depot: ``depot.yaml depot_keepout.yaml depot_speed.yaml``. Without them,
it draws a depot of the same size.
"""

import json
import sys
from pathlib import Path

import numpy as np

import mlsbmp
from mlsbmp.viz.map_picture import draw_plan

if len(sys.argv) == 4:
    depot = mlsbmp.Map.load(sys.argv[1], keepout=sys.argv[2], speed=sys.argv[3])
else:
    shelves, keepout = np.zeros((2, 300, 600), bool)
    for column in range(120, 500, 100):
        shelves[60:130, column : column + 30] = shelves[170:240, column : column + 30] = True
    keepout[130:170, 220:250] = True
    slowing = np.zeros(shelves.shape, int)
    slowing[:, 480:] = 50
    depot = mlsbmp.Map.from_array(occupied=shelves, resolution=0.05)
    depot = depot.with_masks(keepout=keepout, speed=slowing)

query = {"start": (2, 7.5), "goal": (28.5, 8), "radius": 0.22, "inflation": (0.7, 3.0)}
problem = mlsbmp.Problem.on_map(depot, **query, tolerance=0.5)
first = mlsbmp.plan(problem)
print(f"first: {first.message}, cost {first.cost:.2f} in {1e3 * first.stats.seconds:.1f} ms")

corner = depot.to_cells(first.path[len(first.path) // 2]) - 8
changed = depot.updated(corner, occupied=np.ones((16, 16), bool))
problem = mlsbmp.Problem.on_map(changed, **query, tolerance=0.5, previous=first)
second = mlsbmp.plan(problem)
print(f"with a pallet: {second.message}, cost {second.cost:.2f}")

draw_plan(problem, second, "depot.png")
Path("depot_path.json").write_text(json.dumps(problem.ros_path(second)))
