"""Long drives on the ROS maps: planning afresh, and on a roadmap that earlier queries have left."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mlsbmp.api import plan
from mlsbmp.bench.dynobench import first_seconds, median
from mlsbmp.bench.map_queries import far_pairs, ros_maps
from mlsbmp.bench.site import Case, SuiteRunner
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError
from mlsbmp.experiments.outcome import Outcome
from mlsbmp.local_planners.steering.controllers import shipped_for
from mlsbmp.maps.map import Map
from mlsbmp.planners.control.drivers import DRIVERS
from mlsbmp.planners.control.roadmap import Roadmap
from mlsbmp.planners.control.routes import follow
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.testing.judges import judge

_SERVED = 10
_DOORS = 0.3  # The radius of a disc that can travel between a query's ends.


def measure(
    data: Path,
    vehicle: Vehicle,
    count: int,
    executions: int,
    limit: float,
    seed: int,
    site: SuiteRunner,
) -> dict[str, Any]:
    """Return medians over all maps. A kept roadmap has served at least ten other queries."""
    if not (files := ros_maps(data)):
        raise InputError(f"{data}: holds no rosmaps/*/*.yaml")
    runs, gains = defaultdict(list), defaultdict[str, Any](lambda: defaultdict(list))
    arrivals = list[float]()
    for file in files:
        world, where = Map.load(file), file.parent.name
        problems = list(itertools.islice(_queries(vehicle, world, seed), _SERVED + count))
        earlier, start = tuple(problems[:_SERVED]), problems[0].start[:2]
        cases = {
            f"{where}/{k}": Case((own, earlier), k) for k, own in enumerate(problems[_SERVED:])
        }
        names = [
            name
            for name, own in DRIVERS.items()
            if name == "kino-rrt" or (own.kind and shipped_for(own.kind, vehicle, start))
        ]
        keepers = [name for name in names if DRIVERS[name].keeps]
        runners = {name: functools.partial(_run, name, False, 0) for name in names}
        runners |= {
            f"{name} kept": functools.partial(_run, name, True, executions) for name in keepers
        }
        found = site.run(cases, runners, limit, [seed])
        for row in zip(*found.values(), strict=True):
            results, quickest = dict(zip(found, row, strict=True)), min(own.cost for own in row)
            for name in keepers:
                gain = first_seconds(results[name], limit) / first_seconds(
                    results[f"{name} kept"], limit
                )
                gains[name]["all"].append(gain)
                gains[name][where].append(gain)
            arrivals += [own.extra["arrive"] for own in row if "arrive" in own.extra]
            for name, own in results.items():
                ratio = own.cost / quickest if own.solved else math.inf
                runs[name].append(
                    (own.solved, own.extra["touch"], 1e3 * first_seconds(own, limit), ratio)
                )
    figures: dict[str, Any] = {"variants": {name: _summary(own) for name, own in runs.items()}}
    for name, own in gains.items():
        figures[f"{name}_times_sooner_when_kept"] = {
            where: median(values) for where, values in own.items()
        }
    if arrivals:
        figures["noisy_executions"] = {
            "routes": len(arrivals),
            "arrive": float(np.mean(arrivals)),
            "on_the_worst_route": float(np.min(arrivals)),
        }
    return figures


@functools.lru_cache(4)
def _served(name: str, earlier: tuple[VehicleProblem, ...], limit: float, seed: int) -> Roadmap:
    """Return the roadmap that this process keeps for a map."""
    roadmap = Roadmap()
    for problem in earlier:
        plan(problem, name, limit, seed, roadmap=roadmap)
    return roadmap


def _run(name: str, kept: bool, executions: int, case: Case, limit: float, seed: int) -> Outcome:
    problem, earlier = case.problem
    roadmap = _served(name, earlier, limit, seed) if kept else None
    result = plan(problem, name, limit, seed + case.number, roadmap=roadmap)
    extra: dict[str, Any] = {"touch": bool(judge(problem, result))}
    if executions and result.route is not None:
        extra["arrive"] = np.mean([follow(problem, result.route, k)[1] for k in range(executions)])
    return Outcome.of(result, **extra)


def _queries(vehicle: Vehicle, world: Map, seed: int) -> Iterator[VehicleProblem]:
    """Yield queries from rest to rest, with room to face any way at their ends."""
    rng, room = (
        np.random.default_rng(seed),
        max(shape.reach + shape.radius for shape, _ in vehicle.bodies),
    )
    for pair in far_pairs(world, _DOORS, room + 0.2, seed):
        ends = np.column_stack([pair, np.tile(vehicle.at_rest, (2, 1))])
        ends[:, list(vehicle.angles)] = rng.uniform(-np.pi, np.pi, (2, 1))
        yield VehicleProblem(vehicle, world, *ends)


def _summary(runs: list[tuple]) -> dict[str, Any]:
    solved, contacts, first, ratios = zip(*runs, strict=True)
    return {
        "runs": len(runs),
        "solved": sum(solved),
        "touch": sum(contacts),
        "first_ms": median(first),
        "times_quickest": median(ratios),
    }
