"""Search one map with each of the three learned heuristics, and draw what each expanded."""

import mlsbmp
from mlsbmp import demo
from mlsbmp.viz.map_picture import draw_plan

disc = demo.office_problem()
box = [(-0.15, -0.2), (0.55, -0.2), (0.55, 0.2), (-0.15, 0.2)]
car = mlsbmp.Problem.on_map(
    disc.map, (0, 0, 1.57), (27.5, -0.1, 0), footprint=box, car="reeds-shepp", turning_radius=0.6
)

for planner, problem, options in [
    ("astar", disc, {}),
    ("neural-astar", disc, {}),
    ("learned-astar", car, {}),
    ("loha", disc, {"suboptimality": 32}),  # At most 32 times the quickest drive.
]:
    result = mlsbmp.plan(problem, planner, keep_tree=True, **options)
    print(f"{planner}: {result.status}, {result.cost:.2f} m, {result.stats.iterations} expansions")
    draw_plan(problem, result, f"{planner}.png")
