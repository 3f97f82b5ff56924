"""The public data as named problems of mixed kinds, for choosing and stopping planners."""

from pathlib import Path

from mlsbmp.bench import map_queries, mbm
from mlsbmp.problem.base import Problem


def on_maps(data: Path, count: int, seed: int) -> dict[str, Problem]:
    """Return so many long queries of each family."""
    return {
        f"map/{family}/{k}": query.problem
        for family in map_queries.families_in(data)
        for k, query in enumerate(map_queries.long_queries(data, family, count, seed))
    }


def mixed(data: Path, count: int, seed: int) -> dict[str, Problem]:
    """Add those of each arm scenario, up to half as many, and three times as many for a car."""
    problems = on_maps(data, count, seed)
    for robot in mbm.single_arms_in(data):
        read = mbm.read_problems(data, robot, limit=-(-count // 2))
        problems |= {f"arm/{robot}/{name}": problem for name, problem in read.items()}
    cars = map_queries.car_queries(data, 3 * count, seed)
    return problems | {f"heading/{query.name}/{k}": query.problem for k, query in enumerate(cars)}
