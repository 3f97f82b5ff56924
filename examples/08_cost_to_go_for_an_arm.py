"""Learn a cost-to-go for a 7-joint arm in one scene, and reach a short path with fewer vertices.

It needs the extra "train". The training is cut short here; leave out steps and scenes for real use.
"""

import mlsbmp
from mlsbmp import demo

problem = demo.shelf_problem()
# Queries are drawn around this problem's ends. A list of problems in the scene gives more places.
model = mlsbmp.train("cost-to-go", problem, steps=600, scenes=40)
model.save("shelf.safetensors")

target = 1.2 * mlsbmp.plan(problem).cost
for label, planner, parts in (
    ("straight line", "informed-rrtstar", {}),
    ("learned", "learned-informed-rrtstar", {"cost_to_go": model}),
):
    result = mlsbmp.plan(problem, planner, 3.0, target_cost=target, simplify=False, **parts)
    print(f"{label}: {result.status}, cost {result.cost:.2f}, {result.stats.vertices} vertices")
