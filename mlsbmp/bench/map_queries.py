"""Long queries on the public maps, with their 8-connected optima."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, unknown
from mlsbmp.maps.map import Map
from mlsbmp.maps.movingai import read_scenarios
from mlsbmp.maps.ros import read_fields
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.search.astar import grid_path

ROS, ROS_DISC = "ros", "ros-disc"
DISC = 0.2
CAR: dict[str, Any] = {
    "footprint": [(-0.15, -0.175), (0.45, -0.175), (0.45, 0.175), (-0.15, 0.175)],
    "car": "reeds-shepp",
    "turning_radius": 0.6,
}

_ROS_MAPS = "rosmaps/*/*.yaml"
_LONGEST = 0.1  # The share of a scenario file's queries that count as long.
_RIVALS = 10  # On a ROS map, a query is the longest of so many pairs, as the crow flies.
_LARGE = 0.02  # The least share of a map's free space that a part with queries has.
_CAR_DOORS, _CAR_ENDS = 0.3, 0.5  # Radii of discs that pass where it must, and fit at its ends.

_load = functools.cache(Map.load)


@dataclass(frozen=True)
class MapQuery:
    """A problem on a map, with the cost that planners race to, and its number in the suite."""

    name: str
    problem: MapProblem
    optimum: float
    number: int = 0

    def again(self) -> MapProblem:
        """Return a new problem, on a map that has been planned on before."""
        old = self.problem
        _ = old.grids.is_cut_off(), old.grids.coarse, old.grids.fine, old.map.grid.planes
        return MapProblem(old.robot, old.map, old.start, old.goal)

    def anew(self) -> MapProblem:
        """Return the problem on a map that has only what the motion check needs."""
        old = self.problem
        world = Map(*old.map.__reduce__()[1])
        _ = world.grid.planes
        return MapProblem(old.robot, world, old.start, old.goal)


def against_grid(name: str, problem: MapProblem) -> MapQuery:
    """Return a query whose optimum is that of grid A*, which must have a path."""
    path, _ = grid_path(problem)
    assert path is not None
    return MapQuery(name, problem, problem.space.length(path) * (1 + 1e-12))


def families_in(data: Path) -> list[str]:
    """Return the names of the families of maps that the public data holds."""
    found = sorted({file.parent.name for file in data.glob("movingai/*/*.scen")})
    found += [ROS, ROS_DISC] if any(data.glob(_ROS_MAPS)) else []
    if not found:
        raise InputError(f"{data}: holds neither movingai/*/*.scen nor rosmaps/*/*.yaml")
    return found


def long_queries(data: Path, family: str, count: int, seed: int) -> list[MapQuery]:
    """Return queries from a family's maps in turn."""
    if family not in (families := families_in(data)):
        raise unknown("family", family, families)
    if family in (ROS, ROS_DISC):
        streams = [_on_ros_map(f, DISC * (family == ROS_DISC), seed) for f in ros_maps(data)]
    else:
        streams = [of_scenarios(f, seed) for f in sorted(data.glob(f"movingai/{family}/*.scen"))]
    return [next(stream) for stream in itertools.islice(itertools.cycle(streams), count)]


def car_queries(data: Path, count: int, seed: int) -> list[MapQuery]:
    """Return queries with random headings. Any path will do, and a few may have none."""
    rng, queries = np.random.default_rng(seed), []
    streams = [(f, far_pairs(_load(f), _CAR_DOORS, _CAR_ENDS, seed)) for f in ros_maps(data)]
    for file, pairs in itertools.islice(itertools.cycle(streams), count):
        ends = np.column_stack([next(pairs), rng.uniform(-np.pi, np.pi, 2)])
        problem = Problem.on_map(_load(file), *ends, **CAR)
        queries.append(MapQuery(file.parent.name, problem, math.inf))
    return queries


def files_in(data: Path, pattern: str) -> list[Path]:
    """Return the files of the public data that match a pattern, of which there must be some."""
    if not (files := sorted(data.glob(pattern))):
        raise InputError(f"{data}: holds no {pattern}; see docs/reference/benchmarks.md")
    return files


def ros_maps(data: Path) -> list[Path]:
    """Return the ROS maps' files, but for those of mode ``scale``, which are masks of speeds."""
    files = files_in(data, _ROS_MAPS)
    return [file for file in files if read_fields(file)[0].get("mode") != "scale"]


def of_scenarios(file: Path, seed: int) -> Iterator[MapQuery]:
    """Yield the longest tenth of a MovingAI ``.scen`` file's queries, shuffled, without end."""
    scenarios = sorted(read_scenarios(file), key=lambda scenario: -scenario.optimum)
    longest, found = scenarios[: math.ceil(_LONGEST * len(scenarios))], []
    for index in np.random.default_rng(seed).permutation(len(longest)):
        scenario = longest[index]
        world = _load(file.with_name(scenario.map_name))
        problem = Problem.on_map(world, scenario.start, scenario.goal)
        if not any(map(problem.validator().state_fault, (problem.start, problem.goal))):
            found.append(against_grid(scenario.map_name, problem))  # The files round their optima.
            yield found[-1]
    if not found:
        raise InputError(f"{file}: holds no long query with a free start and goal")
    yield from itertools.cycle(found)


def _on_ros_map(file: Path, radius: float, seed: int) -> Iterator[MapQuery]:
    for start, goal in far_pairs(world := _load(file), radius, radius, seed):
        yield against_grid(file.parent.name, Problem.on_map(world, start, goal, radius))


def far_pairs(world: Map, through: float, at_ends: float, seed: int) -> Iterator[np.ndarray]:
    """Yield (2, 2) cell centres that a disc can travel between, from each large part in turn."""
    rng = np.random.default_rng(seed)
    graph, roomy = world.grid_for(through).portals, ~world.grid_for(at_ends).blocked
    sizes = np.bincount(graph.region_table["part"])
    parts = [graph.cells_of(int(part)) for part in np.flatnonzero(sizes >= _LARGE * sizes.sum())]
    parts = [cells[roomy[tuple(cells.astype(int).T[::-1])]] for cells in parts]
    for cells in itertools.cycle([cells for cells in parts if len(cells) > 1]):
        pairs = rng.choice(cells, (_RIVALS, 2))
        yield world.to_world(pairs[np.linalg.norm(pairs[:, 0] - pairs[:, 1], axis=1).argmax()])
