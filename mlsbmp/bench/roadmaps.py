"""Long drives on the ROS maps: planning afresh, and on a roadmap that earlier queries have left."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mlsbmp.api import plan
from mlsbmp.bench.dynobench import first_seconds, median
from mlsbmp.bench.map_judge import MapJudge
from mlsbmp.bench.map_queries import far_pairs, ros_maps
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError
from mlsbmp.local_planners.crew import shipped_for
from mlsbmp.maps.map import Map
from mlsbmp.planners.drivers import DRIVERS
from mlsbmp.planners.roadmap import Roadmap
from mlsbmp.problem import MapProblem, VehicleProblem
from mlsbmp.progress import track
from mlsbmp.result import Result
from mlsbmp.routes import follow

_SERVED = 10
_DOORS = 0.3  # The radius of a disc that can travel between a query's ends.


def measure(
    data: Path, vehicle: Vehicle, count: int, executions: int, limit: float, seed: int
) -> dict[str, Any]:
    """Return medians over all maps. A kept roadmap has served ten other queries."""
    if not (files := ros_maps(data)):
        raise InputError(f"{data}: holds no rosmaps/*/*.yaml")
    runs, gains, arrivals = defaultdict(list), defaultdict[str, Any](lambda: defaultdict(list)), []
    for file in files:
        world = Map.load(file)
        problems, judge = _queries(vehicle, world, seed), MapJudge(world)
        first, *_ = earlier = list(itertools.islice(problems, _SERVED))
        names = [
            name
            for name, own in DRIVERS.items()
            if name == "kino-rrt" or (own.kind and shipped_for(own.kind, vehicle, first.start[:2]))
        ]
        kept = {name: Roadmap() for name in names if DRIVERS[name].keeps}
        for name, roadmap in kept.items():
            for problem in earlier:
                plan(problem, name, limit, seed, roadmap=roadmap)
        for k in track(range(count), file.parent.name):
            problem = next(problems)
            results = {name: plan(problem, name, limit, seed + k) for name in names}
            for name, roadmap in kept.items():
                results[f"{name} kept"] = again = plan(
                    problem, name, limit, seed + k, roadmap=roadmap
                )
                gain = first_seconds(results[name], limit) / first_seconds(again, limit)
                gains[name]["all"].append(gain)
                gains[name][file.parent.name].append(gain)
                if again.route is not None:
                    arrivals.append(
                        np.mean([follow(problem, again.route, own)[1] for own in range(executions)])
                    )
            quickest = min(result.cost for result in results.values())
            for name, result in results.items():
                contact = result.solved and touches(judge, problem, result)
                ratio = result.cost / quickest if result else math.inf
                runs[name].append(
                    (result.solved, contact, 1e3 * first_seconds(result, limit), ratio)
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


def touches(judge: MapJudge, problem: VehicleProblem, result: Result) -> bool:
    assert isinstance(problem.scene, Map)
    for shape, column in problem.robot.bodies:
        poses = result.path[:, [0, 1] if column is None else [0, 1, column]]
        own = MapProblem(shape, problem.scene, poses[0], poses[-1])
        if judge.touches(own, own.space.wrapped(poses)):
            return True
    return False


def _summary(runs: list[tuple]) -> dict[str, Any]:
    solved, contacts, first, ratios = zip(*runs, strict=True)
    return {
        "runs": len(runs),
        "solved": sum(solved),
        "touch": sum(contacts),
        "first_ms": median(first),
        "times_quickest": median(ratios),
    }
