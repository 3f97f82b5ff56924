"""Train the arm sampler on problems in deep shelves, and solve new ones with fewer samples.

It needs the extra "train". The training is cut short here; leave out steps and scenes for real use.
"""

import numpy as np

import mlsbmp
from mlsbmp import demo

# These stand for your own problems. A few are enough, as training varies them.
shelves = mlsbmp.HardProblems(demo.shelf_problem().robot, ["cubbies"], opening=0.85)
problems = [shelves.draw(seed) for seed in range(80)]
solved = [(problem, mlsbmp.plan(problem, iterations=20_000)) for problem in problems[:60]]
model = mlsbmp.train("arm-sampler", solved, steps=800, scenes=64)
model.save("shelves.safetensors")

for label, sampler in (("plain", None), ("learned", model)):
    results = [mlsbmp.plan(problem, time_limit=0.2, sampler=sampler) for problem in problems[60:]]
    samples = np.median([result.stats.iterations for result in results])
    print(f"{label}: solved {sum(map(bool, results))} of 20, at a median of {samples:.0f} samples")
