"""Problems to train on: ``mlsbmp train cvae --source queries.py:office --out cvae.safetensors``."""

import numpy as np

import mlsbmp


def office(count=1000, seed=0):
    """Return a disc's queries between random free places of the demo's office."""
    demo = mlsbmp.demo.office_problem()
    places = demo.space.sample(10 * count, np.random.default_rng(seed))
    free = [q for q in places if not mlsbmp.check(demo.robot, demo.map, [q])]
    pairs = np.reshape(free[: 2 * count], (-1, 2, 2))
    return [mlsbmp.Problem.on_map(demo.map, *ends, demo.robot.radius) for ends in pairs]
