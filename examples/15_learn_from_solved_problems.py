"""Train the arm sampler on problems in cages, and solve new ones with fewer samples.

It needs the extra "train". The training is cut short here; leave out steps and scenes for real use.
"""

import numpy as np

import mlsbmp
from mlsbmp import demo

# These stand for your own problems. A few are enough, as training varies them.
cages, rng = mlsbmp.HardProblems(demo.shelf_problem().robot, ["cage"]), np.random.default_rng(0)
problems = [cages.draw(rng) for _ in range(40)]
solved = [(problem, mlsbmp.plan(problem, iterations=20_000)) for problem in problems[:20]]
model = mlsbmp.train("arm-sampler", solved, steps=300, scenes=24)
model.save("cages.safetensors")

for label, sampler in (("plain", None), ("learned", model)):
    results = [mlsbmp.plan(problem, time_limit=0.2, sampler=sampler) for problem in problems[20:]]
    samples = np.median([result.stats.iterations for result in results])
    print(
        f"{label}: solved {sum(map(bool, results))} of 20, with a median of {samples:.0f} samples"
    )
