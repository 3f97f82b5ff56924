"""Random problems for the built-in systems."""

import numpy as np

from mlsbmp.dynamics.worlds import SIDE, WORLDS, World
from mlsbmp.errors import unknown
from mlsbmp.problem import Problem, VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.values import whole
from mlsbmp.verify.course import Replayer

_APART = SIDE / 2


def world_verifier(world: World) -> Replayer:
    return Replayer(world, world.obstacles, world.obstacles.bounds, lambda: False)


def free_state(world: World, truth: Replayer, rng: np.random.Generator) -> Array:
    while not truth.allows((state := world.state(rng)).tolist()):
        pass
    return state


def random_problem(name: str, seed: int = 0) -> VehicleProblem:
    """Return a solvable one for ``pictures`` or ``snake``, with its ends at least 4 m apart."""
    if name not in list(WORLDS):
        raise unknown("system", name, WORLDS)
    rng = np.random.default_rng([whole(seed, "seed"), 6])
    while True:
        truth = world_verifier(world := WORLDS[name](rng))
        start, goal = free_state(world, truth, rng), free_state(world, truth, rng)
        if np.hypot(*(start - goal)[:2]) >= _APART and world.joins(start, goal):
            return Problem.for_system(world, start, goal, world.tolerance)
