"""The public data as named problems of mixed kinds, for choosing and stopping planners."""

from pathlib import Path

from mlsbmp.bench import map_queries, mbm_problems
from mlsbmp.problem.base import Problem

UNSEEN_SEED = 1_000_000
"""For generated test problems: far from the seeds that anyone trains or tunes on."""


def on_maps(data: Path, count: int, seed: int) -> dict[str, Problem]:
    """Return ``count`` long queries from each family of maps."""
    return {
        f"map/{family}/{k}": query.problem
        for family in map_queries.families_in(data)
        for k, query in enumerate(map_queries.long_queries(data, family, count, seed))
    }


def mixed(data: Path, count: int, seed: int) -> dict[str, Problem]:
    """Return ``on_maps``, half of ``count`` from each arm scenario, and 3 ``count`` for a car."""
    problems = on_maps(data, count, seed)
    for robot in mbm_problems.single_arms_in(data):
        read = mbm_problems.read_problems(data, robot, limit=-(-count // 2))
        problems |= {f"arm/{robot}/{name}": problem for name, problem in read.items()}
    cars = map_queries.car_queries(data, 3 * count, seed)
    return problems | {f"heading/{query.name}/{k}": query.problem for k, query in enumerate(cars)}
