"""Random problems for the built-in systems."""

import numpy as np

from mlsbmp._support.values import whole
from mlsbmp.dynamics.worlds import SIDE, WORLDS, World
from mlsbmp.errors import unknown
from mlsbmp.problem.base import Problem
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.verify.propagator import Replayer

_APART = SIDE / 2


def world_verifier(world: World) -> Replayer:
    return Replayer(world, world.obstacles, world.obstacles.bounds, lambda: False)


def free_state(world: World, validator: Replayer, rng: np.random.Generator) -> Array:
    while not validator.allows((state := world.state(rng)).tolist()):
        pass
    return state


def random_problem(name: str, seed: int = 0) -> VehicleProblem:
    """Return a solvable one for ``pictures`` or ``snake``, with its ends at least 4 m apart."""
    if name not in list(WORLDS):
        raise unknown("system", name, WORLDS)
    rng = np.random.default_rng([whole(seed, "seed"), 6])
    while True:
        validator = world_verifier(world := WORLDS[name](rng))
        start, goal = free_state(world, validator, rng), free_state(world, validator, rng)
        if np.hypot(*(start - goal)[:2]) >= _APART and world.joins(start, goal):
            return Problem.for_system(world, start, goal, world.tolerance)
